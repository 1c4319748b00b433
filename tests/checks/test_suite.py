import pytest

from maf_ci.checks.compare import compare, failing
from maf_ci.checks.describe import describe
from maf_ci.core.errors import ConfigError
from tests.support import BROKEN_CALC, FIXED_CALC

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
    assert comparison.fixed == ("tests: test_calc.py::test_add",)


def test_a_fixer_changes_only_the_lines_that_failed(bench):
    untidy = "\n\n\ndef f():\n    return 1\n\n\nx   =   'untidy'\n"
    files = {"a.py": f"import os\nimport sys\n\nprint(sys){untidy}", "b.py": "y   =   2\n"}
    repo = bench(files, checks=check("ruff check --select F .", fix="ruff check --select F --fix . && ruff format ."))
    [result] = repo.run()
    assert [(one.file, one.line, one.rule) for one in result.failures] == [("a.py", 1, "F401")]
    repo.suite.autofix(result)
    assert repo.changed() == ["a.py"]
    assert (repo.root / "a.py").read_text() == f"import sys\n\nprint(sys){untidy}"


@pytest.mark.parametrize("command", ["no-such-runner -q", "python -m no_such_runner", "make test"])
def test_a_check_that_cannot_start_is_a_configuration_error(bench, command):
    with pytest.raises(ConfigError, match=r"cannot start.*`setup`"):
        bench(BROKEN_CALC, checks=check(command)).run()
