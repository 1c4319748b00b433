import os
import socket
import time

import pytest

from maf_ci.checks.compare import compare, failing
from maf_ci.checks.describe import describe
from maf_ci.core.errors import ConfigError
from maf_ci.core.failure_id import FailureId
from tests.support import BROKEN_CALC, FIXED_CALC

PATHS = {"api": ["./api/"], "web": ["web/**"], "always": []}
PASSING = {"test_other.py": "def test_other():\n    assert True\n"}


def check(run, **keys):
    return [{"name": "check", "run": run, **keys}]


def test_a_detected_pytest_suite_goes_from_red_to_green(bench):
    repo = bench({**BROKEN_CALC, **PASSING})
    assert repo.suite.detected == ("Detected check tests: python -m pytest -q",)
    before = repo.run()
    [failure] = before[0].failures
    assert (failure.test_id, failure.file, failure.line) == ("test_calc.py::test_add", "test_calc.py", 5)
    assert before[0].passed_tests == ("test_other.py::test_other",)
    assert "assert -1 == 5" in describe(before)

    [again] = repo.suite.rerun(before)
    assert (failing([again]), again.passed_tests) == (failing(before), ())

    repo.edit({"calc.py": FIXED_CALC})
    comparison = compare(before, repo.run())
    assert comparison.clean
    assert comparison.fixed == (FailureId("tests", "test_calc.py::test_add"),)


def test_a_fixer_changes_only_the_lines_that_failed(bench):
    untidy = "\n\n\ndef f():\n    return 1\n\n\nx   =   'untidy'\n"
    files = {"a.py": f"import os\nimport sys\n\nprint(sys){untidy}", "b.py": "y   =   2\n"}
    repo = bench(files, checks=check("ruff check --select F .", fix="ruff check --select F --fix . && ruff format ."))
    [result] = repo.run()
    assert [(one.file, one.line, one.rule) for one in result.failures] == [("a.py", 1, "F401")]
    repo.suite.autofix(result)
    assert repo.changed() == ["a.py"]
    assert (repo.root / "a.py").read_text() == f"import sys\n\nprint(sys){untidy}"


def test_a_fixers_change_of_mode_is_kept_when_its_other_changes_are_not(bench):
    checks = check("test -x a.sh || { echo 'a.sh:1:1: X001 Not executable'; exit 1; }", fix="chmod +x a.sh b.sh")
    repo = bench({"a.sh": "true\n", "b.sh": "true\n"}, checks=checks)
    repo.suite.autofix(repo.run()[0])
    assert (repo.changed(), repo.run()[0].passed) == (["a.sh"], True)


@pytest.mark.parametrize("command", ["no-such-runner -q", "python -m no_such_runner", "make test"])
def test_a_check_that_cannot_start_is_a_configuration_error(bench, command):
    with pytest.raises(ConfigError, match=r"cannot start.*`setup`"):
        bench(BROKEN_CALC, checks=check(command)).run()


def test_a_check_that_a_change_stops_from_starting_is_a_failure(bench):
    repo = bench({"check.sh": "exit 1\n"}, checks=check("sh check.sh"))
    repo.run()
    (repo.root / "check.sh").unlink()
    assert repo.run()[0].status == "failed"


def test_a_hang_names_the_test_and_the_key_and_keeps_the_output(bench):
    hanging = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): print('so far')\n"
    hanging += "    def test_b(self): __import__('time').sleep(600)\n"
    repo = bench({"test_x.py": hanging}, checks=check("python -m unittest", timeoutMs=3000))
    [result] = repo.run()
    assert (result.status, result.passed_tests) == ("timed-out", ("test_x.py::T::test_a",))
    assert [failure.test_id for failure in result.failures] == ["test_x.py::T::test_b"]
    assert "so far" in result.output
    assert "`timeoutMs`" in describe([result])


@pytest.mark.parametrize("source", ["import os\nos._exit(0)\n", "import os\ndef add(a, b):\n    os._exit(0)\n"])
def test_leaving_with_status_0_is_not_green(bench, source):
    repo = bench(BROKEN_CALC)
    repo.edit({"calc.py": source})
    [result] = repo.run()
    assert (result.exit_code, result.status) == (0, "failed")


def test_pytest_is_read_through_make_and_past_its_first_failure(bench):
    files = {f"api/{name}": text for name, text in {**BROKEN_CALC, **PASSING}.items()}
    files |= {"api/Makefile": "test:\n\tpython -m pytest -x\n", "api/test_a.py": "import absent\n"}
    [result] = bench(files, checks=check("make test", cwd="api")).run()
    assert {failure.test_id: failure.message.split("\n")[0] for failure in result.failures} == {
        "api/test_a.py": "ModuleNotFoundError: No module named 'absent'",
        "api/test_calc.py::test_add": "assert -1 == 5",
    }
    assert result.passed_tests == ("api/test_other.py::test_other",)


def test_unittest_reports_subtests_and_reruns_only_failures(bench):
    cases = """\
import unittest
class T(unittest.TestCase):
    def test_ok(self): pass
    def test_sub(self):
        with self.subTest(1): self.assertEqual(1, 2)
    @unittest.skip("")
    def test_skipped(self): pass
"""
    repo = bench({"test_x.py": cases}, checks=check("python -m unittest"))
    [result] = repo.run()
    assert result.passed_tests == ("test_x.py::T::test_ok",)
    assert [(one.test_id, one.line) for one in result.failures] == [("test_x.py::T::test_sub", 5)]
    assert "Ran 1 test" in repo.suite.rerun([result])[0].output


def test_junit_files_count_only_if_this_run_wrote_them(bench):
    report = '<testsuite><testcase classname="A" name="{}">{}</testcase><testcase classname="A" name="b"/></testsuite>'
    files = {
        "in.txt": report.format("a b", '<failure message="no">at X.java:1</failure>'),
        "go.sh": "cp in.txt out.xml; exit 1",
    }
    repo = bench(files, checks=check("sh go.sh", junit="*.xml", rerun="printf '<%s>' {tests}"))
    [result] = repo.run()
    assert (failing([result]), result.passed_tests) == ({FailureId("check", "A::a b")}, ("A::b",))
    assert repo.suite.rerun([result])[0].output == "<A::a b>"
    repo.edit({"go.sh": "exit 0"})
    assert "results of its tests are missing" in describe(repo.run())


def test_an_edit_of_the_same_size_in_the_same_second_is_seen(bench):
    run = "env -u PYTHONDONTWRITEBYTECODE python -S -c 'import calc; print(calc.add(2, 3))'"
    repo = bench(BROKEN_CALC, checks=check(run))
    second = int(time.time()) * 10**9
    outputs = []
    for step, source in enumerate([BROKEN_CALC["calc.py"], FIXED_CALC] * 2):
        repo.edit({"calc.py": source})
        os.utime(repo.root / "calc.py", ns=(second + step, second + step))
        outputs.append(repo.run()[0].output)
    assert outputs == ["-1\n", "5\n"] * 2


def test_paths_choose_the_checks(bench):
    checks = [{"name": name, "run": "true", "paths": paths} for name, paths in PATHS.items()]
    suite = bench(PASSING, checks=checks).suite
    assert [spec.name for spec in suite.affected(["api/deep/a.py"])] == ["api", "always"]
    assert [spec.name for spec in suite.affected(["web/api/a.ts"])] == ["web", "always"]
    assert suite.affected(None) == suite.specs


def test_only_named_variables_reach_a_check_and_their_secrets_are_listed(bench, monkeypatch):
    password = "hunter" + "2-very-long"
    for name, value in {"SHOP_URL": f"https://shop:{password}@example.invalid", "MODE": "fast", "OTHER": "x"}.items():
        monkeypatch.setenv(name, value)
    repo = bench(PASSING, checks=check("echo $MODE $LEVEL -$OTHER-"), passEnv=["MODE", "SHOP_URL"], env={"LEVEL": 3})
    assert repo.run()[0].output == "fast 3 --\n"
    assert repo.suite.secrets == (os.environ["SHOP_URL"], password)


def test_the_signing_key_cannot_be_passed(bench):
    with pytest.raises(ConfigError, match="never see"):
        bench(PASSING, passEnv=["MAF_SIGNING_KEY"])


def test_an_unreachable_service_is_named_without_its_password(bench):
    password = "open" + "sesame"
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConfigError, match=f"DATABASE_URL names a service at {address}") as error:
            bench(PASSING, env={"DATABASE_URL": f"postgres://app:{password}@{address}/app"})
    assert password not in str(error.value)


def test_a_generator_that_fails_leaves_nothing(bench):
    generators = [
        {"name": name, "run": f"echo 1 > {name}.lock; {name}", "outputs": ["*.lock"]} for name in ("true", "false")
    ]
    repo = bench(PASSING, generate=generators)
    assert [repo.suite.generate(one).exit_code for one in repo.suite.generators] == [0, 1]
    assert repo.changed() == ["true.lock"]


def test_a_secret_is_redacted_before_its_message_is_cut(bench, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "swordfish" + "-0123456789")
    case = "import os, unittest\nclass T(unittest.TestCase):\n"
    case += "    def test(self): self.fail('\\udcff' + 'x' * 472 + ' ' + os.environ['APP_TOKEN'])\n"
    [result] = bench({"test_x.py": case}, checks=check("python -m unittest"), passEnv=["APP_TOKEN"]).run()
    assert "xxx" in result.failures[0].message
    assert "sword" not in result.model_dump_json()
