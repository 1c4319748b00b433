"""pytest and unittest under maf's probes: patched libraries, narrowed runs, and failures that have no name."""

import pytest

from maf_ci.checks.compare import compare, failing
from maf_ci.checks.describe import describe
from maf_ci.checks.selection import Selection, narrowed_command

PYTEST = "python -m pytest -q"
OLD = {"test_old.py": "def test_old():\n    assert 1 == 2\n"}
PATCHES = """\
import os, sys, unittest
from unittest import mock

NAMES = "builtins.open io.open json.dumps json.JSONEncoder.encode os.path.relpath os.path.join os.path.abspath"
NAMES += " os.getcwd os.open os.write os.urandom time.time"

class T(unittest.TestCase):
    def patch(self):
        for name in NAMES.split():
            self.enterContext(mock.patch(name, side_effect=OSError) if name != "time.time" else mock.patch(name))
        self.enterContext(mock.patch.dict(os.environ, clear=True))
        os.chdir("/")

    def test_passes(self):
        self.patch()

    def test_subtest_fails(self):
        with mock.patch("json.dumps", side_effect=OSError), mock.patch("os.path.relpath"), self.subTest():
            self.assertEqual(1, 2)
"""
PATCHES_FOR_PYTEST = """\
import os, pytest

@pytest.mark.parametrize("name", "builtins.open json.dumps os.path.relpath os.path.join os.getcwd os.write".split())
def test_patched(monkeypatch, name):
    monkeypatch.chdir("/")
    monkeypatch.delenv("PATH")
    monkeypatch.setattr(name, None)
"""
CASES = """\
import unittest
class T(unittest.TestCase):
    def test_add(self): self.fail()
    def test_add_zero(self): pass
"""


def check(run):
    return [{"name": "t", "run": run}]


def unnamed(result):
    return [failure for failure in result.failures if not failure.test_id]


def ran(result):
    return {*result.passed_tests, *(failure.test_id for failure in result.failures)}


def test_pytest_is_read_while_tests_patch_the_standard_library(bench):
    [result] = bench({"test_x.py": PATCHES_FOR_PYTEST}, checks=check(PYTEST)).run()
    assert result.passed, result.output
    assert len(result.passed_tests) == 6


def test_unittest_is_read_while_tests_patch_the_standard_library(bench):
    left_in_place = "import builtins, json, os\nbuiltins.open = json.dumps = None\nos.environ.clear()\n"
    files = {"test_x.py": PATCHES, "test_y.py": left_in_place}
    [result] = bench(files, checks=check("python -m unittest")).run()
    assert result.passed_tests == ("test_x.py::T::test_passes",), result.output
    assert [one.test_id for one in result.failures] == ["test_x.py::T::test_subtest_fails"]


def test_a_check_sees_no_variable_that_changes_what_programs_print(bench):
    [result] = bench(OLD, checks=check("env")).run()
    names = {line.partition("=")[0] for line in result.output.splitlines()}
    assert "CI" in names
    assert not names & {"NO_COLOR", "COLUMNS", "TERM", "PYTHONUNBUFFERED", "npm_config_verify_deps_before_run"}


@pytest.mark.parametrize("runner", [PYTEST, "python -m unittest"])
@pytest.mark.parametrize(("setting", "seen"), [("", None), ("PYTHONPATH=src ", "src")])
def test_tests_see_only_the_projects_own_pythonpath(bench, runner, setting, seen):
    text = "import os, unittest\nclass T(unittest.TestCase):\n    def test_path(self):\n"
    text += f"        self.assertEqual(os.environ.get('PYTHONPATH'), {seen!r})\n"
    [result] = bench({"test_path.py": text}, checks=check(setting + runner)).run()
    assert result.passed_tests == ("test_path.py::T::test_path",), result.output


def test_tests_see_pythons_own_hook_for_exceptions(bench):
    case = "import sys\ndef test_a(): assert sys.excepthook is sys.__excepthook__\n"
    assert bench({"test_x.py": case}, checks=check(PYTEST)).run()[0].passed


def test_coloured_output_is_read(bench):
    files = {**OLD, "a.py": "import os\n"}
    run = f"FORCE_COLOR=1 ruff check --select F .; {PYTEST} --color=yes"
    [result] = bench(files, checks=check(run)).run()
    assert [(one.file, one.line) for one in result.failures] == [("test_old.py", 2), ("a.py", 1)]
    assert "\x1b" not in describe([result])


@pytest.mark.parametrize("run", [f"{PYTEST} tests", "python -m unittest discover -s tests"])
def test_only_the_wanted_tests_run(bench, run):
    repo = bench({"tests/test_a.py": CASES, "tests/test_b.py": CASES}, checks=check(run))
    only = ["tests/test_a.py::T::test_add", "tests/test_b.py"]
    assert ran(repo.suite.run_only("t", only)) == {
        "tests/test_a.py::T::test_add",
        "tests/test_b.py::T::test_add",
        "tests/test_b.py::T::test_add_zero",
    }
    assert len(ran(repo.suite.run_tests("add_zero", None))) == 2
    assert len(ran(repo.suite.run_tests("./tests/test_b.py::T", None))) == 2
    assert "No test ran" in describe([repo.suite.run_tests("absent; touch x", None)])


def test_a_threshold_that_the_command_checks_does_not_fail_a_narrowed_run(bench):
    run = "python -m unittest && echo 'Coverage failure: total of 9 is less than fail-under=90' && exit 2"
    assert bench({"test_a.py": CASES}, checks=check(run)).suite.run_tests("add_zero", None).passed


def test_a_case_named_by_the_time_is_rerun(bench):
    case = "import pytest, time\n@pytest.mark.parametrize('at', [time.time()])\ndef test_a(at): assert not at\n"
    repo = bench({"test_x.py": case, **OLD}, checks=check(PYTEST))
    before = repo.run()
    assert compare(before, repo.suite.rerun(before), failing(before)).clean


def test_a_test_that_passes_when_the_command_retries_it_has_passed(bench):
    case = "import os\ndef test_a(): assert os.getenv('AGAIN')\n"
    [result] = bench({"test_x.py": case}, checks=check(f"{PYTEST} || AGAIN=1 {PYTEST}")).run()
    assert (result.status, result.passed_tests) == ("passed", ("test_x.py::test_a",))


@pytest.mark.parametrize(
    "conftest",
    [
        "import atexit, os\natexit.register(os.abort)\n",
        "def pytest_unconfigure():\n    raise OSError('lost')\n",
        "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n",
        "import os\ndef pytest_runtestloop(session):\n    item = session.items[0]\n"
        "    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)\n    os._exit(1)\n",
    ],
    ids=["crash at exit", "error after the tests", "a plugin's verdict", "exit between tests"],
)
def test_an_inherited_test_does_not_excuse_a_failure_of_the_session(bench, conftest):
    repo = bench(OLD, checks=check(PYTEST))
    before = repo.run()
    assert not unnamed(before[0])
    repo.edit({"conftest.py": conftest})
    after = repo.run()
    assert len(unnamed(after[0])) == 1
    assert not compare(before, after, failing(before)).clean


@pytest.mark.parametrize(
    "run",
    [
        f"{PYTEST} && python -S after.py",
        "make test",
        "python -m unittest test_unit; s=$?; python -S after.py && exit $s",
    ],
)
def test_an_inherited_test_does_not_excuse_the_rest_of_the_command(bench, run):
    files = {**OLD, "test_unit.py": CASES, "after.py": "", "Makefile": f"test:\n\t{PYTEST}\n\tpython -S after.py\n"}
    repo = bench(files, checks=check(run))
    before = repo.run()
    assert not unnamed(before[0])
    repo.edit({"after.py": "raise SystemExit('3 links are dead')\n"})
    after = repo.run()
    [failure] = unnamed(after[0])
    assert "3 links are dead" in failure.detail
    assert "failed" not in failure.detail
    assert not compare(before, after, failing(before)).clean


def test_a_second_runner_is_read_although_the_first_fails(bench):
    repo = bench({**OLD, "test_unit.py": CASES}, checks=check(f"{PYTEST} test_old.py && python -m unittest test_unit"))
    [result] = repo.run()
    assert ran(result) == {"test_old.py::test_old", "test_unit.py::T::test_add", "test_unit.py::T::test_add_zero"}
    assert failing(repo.suite.rerun([result])) == failing([result])


@pytest.mark.parametrize(
    ("command", "selection", "narrowed"),
    [
        ("go test ./...", Selection(("m/a::TestA/x", "m/b::TestB")), "go test -run '^(TestA|TestB)$' ./..."),
        ("go test ./...", Selection(name="a(; b"), r"go test -run 'a\(;_b' ./..."),
        ("go test ./...", Selection(("a_test.go",)), "go test ./..."),
        ("cargo test", Selection(("calc::tests::adds",)), "cargo test -- --exact tests::adds"),
        ("cargo test -- --nocapture", Selection(name="add; x"), "cargo test -- --nocapture 'add; x'"),
        ("cargo test", Selection(name="--list"), "cargo test"),
        ("cargo test -F 'a;b' 2>&1 && x", Selection(name="add"), "cargo test -F 'a;b' -- add 2>&1 && x"),
        ("go vet && go test", Selection(name="Add"), "go vet && go test -run Add"),
        ("sh -c 'go test; cargo test'", Selection(name="a; b"), "sh -c 'go test; cargo test'"),
        ("make test", Selection(name="add"), "make test"),
    ],
)
def test_a_filter_is_never_shell_or_an_option(command, selection, narrowed):
    assert narrowed_command(command, selection) == narrowed


@pytest.mark.parametrize("arguments", ["tests/test_new.py", "tests.test_new", "discover -s tests", "discover"])
def test_a_module_that_unittest_cannot_import_is_named_by_its_file(bench, arguments):
    files = {"tests/__init__.py": "", "tests/test_new.py": "from os import absent\n"}
    [result] = bench(files, checks=check(f"python -m unittest {arguments}")).run()
    assert [failure.test_id for failure in result.failures] == ["tests/test_new.py"]
