"""A check that ends alike on both sides, because it never gets to the tests, proves nothing about a change."""

import json
import os
import shutil
from pathlib import Path

import pytest

from maf_ci.report.proof import points, status_line
from maf_ci.report.view import headline
from tests.engine.judge.proof.rig import BROKEN_ADD, CALC, UNITTEST, branch, prove, suite
from tests.engine.rig import PYTEST_CHECK

stacks = pytest.mark.stacks
NO_DATABASE = "open('data.db')"
LINTER = "import calc\nprint('calc: the style is bad')\nraise SystemExit(1)\n"
UNRELATED = "import unittest\n\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        pass\n"
ENDS_EARLY, BROKE = "ends early", "is not seen to test anything"


def dying(how):
    return {"test_a.py": suite(top="import os", add="pass", half=how)}


def makefile(prerequisites, recipe):
    return (
        f"check: {prerequisites}\n\t{recipe}\nstyle:\n\tfalse\n"
        "second:\n\t@echo second\n\tpython -m unittest test_calc\n"
        "first:\n\t@echo first\n\tpython -m unittest test_a\n"
    )


def said(result):
    return {point.text: point.kind for point in points(result.record)}


BLIND = [
    pytest.param("python -m unittest", dying("os.abort()"), "ends early, at `test_a.py::Calc::test_half`", id="abort"),
    pytest.param("python -m unittest", dying("os._exit(0)"), ENDS_EARLY, id="exit 0", marks=stacks),
    pytest.param(
        PYTEST_CHECK["run"], dying("import pytest; pytest.exit('no')"), ENDS_EARLY, id="pytest.exit", marks=stacks
    ),
    pytest.param("python lint.py && python -m unittest", {"lint.py": LINTER}, BROKE, id="a step before the runner"),
    pytest.param(
        "sh ci.sh",
        {"ci.sh": "ruff check --select F old.py && python -m unittest\n", "old.py": "import os\n"},
        BROKE,
        id="a linter behind a script",
    ),
    pytest.param(
        "python lint.py && python test_calc.py",
        {"lint.py": "print('calc.py:1: error: bad  [misc]')\nraise SystemExit(1)\n"},
        BROKE,
        id="a linter before a test script",
        marks=stacks,
    ),
    pytest.param(
        "python -m unittest test_a && false && python -m unittest test_calc",
        {"test_a.py": UNRELATED},
        ENDS_EARLY,
        id="a step between two runners",
    ),
    *(
        pytest.param(
            f"python -m unittest test_a && {step} && python -m unittest test_calc",
            {"test_a.py": UNRELATED},
            ENDS_EARLY,
            id=f"{step} between two runners",
        )
        for step in ("cd absent", "echo a | grep b", "if true; then false; fi", "A=$(false)")
    ),
    pytest.param(
        "make check",
        {"test_a.py": UNRELATED, "Makefile": makefile("first style second", "echo done")},
        ENDS_EARLY,
        id="a step between two runners, and one after",
    ),
    pytest.param(
        "python -m unittest",
        {"test_calc.py": suite(add="raise OSError('/a: closed unexpectedly')", half="raise OSError('/b: closed')")},
        BROKE,
        id="one exception in every test",
    ),
    pytest.param(
        "python -m unittest",
        {"test_a.py": UNRELATED, "test_calc.py": suite(top="import absent")},
        "No test that passes is about `calc.py`",
        id="its only test file does not load",
    ),
    pytest.param(
        "python -m unittest",
        {"test_calc.py": suite(add="self.skipTest('')", half="self.skipTest('')")},
        "runs no test",
        id="all skipped",
    ),
]


@pytest.mark.parametrize(("command", "base", "why"), BLIND)
def test_a_break_behind_such_a_check_is_not_proved(tmp_path, command, base, why):
    checks = [{"name": "ci", "run": command}, {"name": "style", "run": "true"}]
    result = prove(branch(tmp_path, {"calc.py": BROKEN_ADD}, base, checks))
    assert (result.outcome, result.finished.reasons) == ("not-proved", ("unchecked",))
    assert why in result.finished.experiments[-1].summary
    shown = [text for text, kind in said(result).items() if kind == "shown"]
    assert not any(text.startswith(("On the head", "The tests ran every")) for text in shown)


@stacks
def test_tox_that_stops_at_its_linter_is_such_a_check(tmp_path):
    tox = "[tox]\nskipsdist = true\n[testenv]\ndeps = ruff\n"
    tox += "commands =\n  ruff check --select F old.py\n  python -m unittest\n"
    config = '{"setup": "pip install tox && tox -e py --notest", "checks": [{"name": "ci", "run": "tox -e py"}]}'
    base = {"tox.ini": tox, "old.py": "import os\n", ".maf/config.yaml": config, ".gitignore": ".tox\n"}
    result = prove(branch(tmp_path, {"calc.py": BROKEN_ADD}, base))
    assert (result.outcome, result.finished.reasons) == ("not-proved", ("unchecked",))
    assert "old.py:F401" in result.finished.inherited[0]


@pytest.mark.parametrize(
    "base",
    [
        pytest.param({"test_calc.py": suite(add=NO_DATABASE)}, id="one test of two lacks its data"),
        pytest.param({"test_calc.py": suite(add="self.fail()", half="self.fail()")}, id="assertions", marks=stacks),
    ],
)
def test_failures_that_hide_no_test_are_only_inherited(tmp_path, base):
    result = prove(branch(tmp_path, {"calc.py": f"{CALC}\n\nLIMIT = 1\n"}, base))
    assert result.outcome == "proved"
    assert [kind for text, kind in said(result).items() if text.startswith("On the head")] == ["not-shown"]


@pytest.mark.parametrize(
    "hidden",
    [
        pytest.param(suite(top="import absent"), id="it does not load"),
        pytest.param(
            f"{suite()}\n    @classmethod\n    def setUpClass(cls):\n        {NO_DATABASE}\n", id="its set-up fails"
        ),
    ],
)
def test_a_hidden_file_is_named_and_stops_no_change_that_other_tests_are_about(tmp_path, hidden):
    result = prove(branch(tmp_path, {"calc.py": f"{CALC}\n\nLIMIT = 1\n"}, {"test_extra.py": hidden}))
    assert result.outcome == "proved"
    remark = "Tests in `test_extra.py` may not have run, as loading or setting them up fails."
    assert said(result)[remark] == "not-shown"


@pytest.mark.parametrize("hidden", ["import absent  # score", "import absent, shop.core"])
def test_a_file_is_tested_by_those_who_import_its_names_from_the_package(tmp_path, hidden):
    base = {"calc.py": "from shop.core import *\n", "shop/core.py": CALC, "test_extra.py": hidden}
    assert prove(branch(tmp_path, {"shop/core.py": f"{CALC}\n\nLIMIT = 1\n"}, base)).outcome == "proved"


GO = {
    "go.mod": "module example.com/m\n",
    "m_test.go": 'package m\n\nimport "testing"\n\nfunc TestM(t *testing.T) {}\n',
    "sub/a.go": "package sub\n",
    "sub/a_test.go": 'package sub\n\nimport "testing"\n\nfunc TestA(t *testing.T) {}\n',
}
ABSENT = "package sub\n\nvar _ = absent\n"


@stacks
def test_a_go_package_is_untested_only_if_none_of_its_tests_builds(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(shutil.which('go')).resolve().parent}:{os.environ['PATH']}")
    # Without the sandbox the proofs share a build cache.
    settings = {"setup": "", "sandbox": {"mechanism": "none"}, "env": {"GOCACHE": str(tmp_path / "cache")}}

    def outcome(name, commands, base):
        checks = [{"name": f"test{at}", "run": run} for at, run in enumerate(commands)]
        base = GO | base | {".maf/config.yaml": json.dumps(settings | {"checks": checks})}
        return prove(branch(tmp_path / name, {"sub/a.go": "package sub\n\nconst A = 1\n"}, base)).outcome

    assert outcome("broken", ["go test ./..."], {"sub/b_test.go": ABSENT}) == "not-proved"
    tagged = {"sub/b_test.go": f"//go:build slow\n\n{ABSENT}"}
    assert outcome("tagged", ["go test ./...", "go test -tags slow ./..."], tagged) == "proved"
    vetted = {"sub/a_test.go": None, "sub/old.go": "package sub\n\nfunc old(a int) { a = a }\n"}
    assert outcome("vetted", ["go test ./... && go vet ./..."], vetted) == "proved"


STILL_PROVED = [
    pytest.param(
        "python -m unittest && cd . && python -m unittest && ruff check --select F old.py",
        {"old.py": "import os\n"},
        id="a red linter after runners in two folders",
    ),
    pytest.param(
        "make check",
        {"test_a.py": UNRELATED, "Makefile": makefile("first second", "false")},
        id="a red recipe after its prerequisites",
    ),
    pytest.param("ruff format --check tests", {"tests/old.py": "x=1\n"}, id="a red formatter of the tests"),
    pytest.param("python -m unittest && python -m unittest && false", {}, id="a red step after the last runner"),
    pytest.param(
        f"{PYTEST_CHECK['run']} -p xdist -n 1", dying("os._exit(1)"), id="a worker that xdist replaces", marks=stacks
    ),
]


@pytest.mark.parametrize(("command", "base"), STILL_PROVED)
def test_a_red_check_that_hides_no_test_stops_no_proof(tmp_path, command, base):
    checks = [{"name": "unit", "run": "python -m unittest test_calc"}, {"name": "other", "run": command}]
    result = prove(branch(tmp_path, {"calc.py": f"{CALC}\n\nLIMIT = 1\n"}, base, checks))
    assert (result.outcome, len(result.finished.inherited)) == ("proved", 1), result.finished.reason


def test_a_package_with_no_tests_is_not_held_to_its_siblings(tmp_path):
    checks = [{"name": "web", "cwd": "web", "run": "node --test"}]
    assert prove(branch(tmp_path, {"web/a.js": "2\n"}, {"web/a.js": "1\n"}, checks)).outcome == "proved"


def test_a_change_that_mends_the_crash_is_proved(tmp_path):
    base = {"calc.py": CALC.replace("return a + b", "__import__('os').abort()")}
    assert prove(branch(tmp_path, {"calc.py": CALC}, base)).outcome == "proved"


def test_a_check_that_its_paths_leave_out_is_named(tmp_path):
    checks = [UNITTEST, {"name": "web", "run": "false", "paths": ["/web/"]}]
    result = prove(branch(tmp_path, {"README.md": "Sums.\n"}, checks=checks))
    assert said(result)["Not run, as the change touches none of their paths: `web`."] == "not-shown"


def test_nothing_is_compiled_for_a_check_that_its_paths_leave_out(tmp_path, monkeypatch):
    go = tmp_path / "bin/go"
    go.parent.mkdir()
    go.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    go.chmod(0o755)
    monkeypatch.setenv("PATH", f"{go.parent}:{os.environ['PATH']}")
    checks = [UNITTEST, {"name": "go", "run": "go test ./...", "paths": ["/svc/"]}]
    base = {".maf/config.yaml": json.dumps({"checks": checks, "sandbox": {"mechanism": "none"}})}
    assert prove(branch(tmp_path, {"README.md": "Sums.\n"}, base)).outcome == "proved"
    assert not (tmp_path / "ran").exists()


def test_a_test_that_only_fails_to_load_is_called_weak_evidence_everywhere(tmp_path):
    head = {"calc.py": f"{CALC}\n\nLIMIT = 1\n", "test_calc.py": suite(top="from calc import LIMIT", new="pass")}
    result = prove(branch(tmp_path, head))
    assert headline(result.record) == "Proved, on weak evidence"
    assert status_line(result.record) == "Proved, on weak evidence: 1 test cannot load without the change."
    assert not any(text.startswith("Red without") for text in said(result))


def test_a_regression_is_not_called_old_and_nothing_is_said_of_evidence_that_was_not_sought(tmp_path):
    result = prove(branch(tmp_path, {"calc.py": BROKEN_ADD}))
    assert result.finished.reason.startswith("The change brings failures that the base does not have: tests: test_calc")
    assert not any(text.startswith("No test fails") for text in said(result))
