"""The repository's fixers, run on what a model wrote."""

import pytest

from maf_ci.core.events import CommandRan
from tests.engine.rig import DONE, FIX, SUM_CHECK, project, prompts, run
from tests.hostile.attacks import objections
from tests.support import FIXED_CALC, call, git

FORMAT = {"name": "format", "run": "ruff format --check calc.py", "fix": "ruff format calc.py"}
UNTIDY = call("fs.write", path="calc.py", content="def add(a,b): return a+b")
ONE_ATTEMPT = {"maxRecoveries": 0}


def test_layout_costs_no_second_attempt(tmp_path):
    repo = project(tmp_path, checks=[SUM_CHECK, FORMAT], budget=ONE_ATTEMPT)
    result = run(repo, coder=[UNTIDY, DONE])
    assert result.outcome == "fixed"
    assert git(repo, "show", f"{result.commit}:calc.py") == FIXED_CALC.strip()
    assert [(one.name, one.changed_files) for one in result.record.all(CommandRan)] == [("format", ("calc.py",))]


@pytest.mark.stacks
def test_a_model_that_is_sent_back_hears_only_of_what_is_left(tmp_path):
    wrong = call("fs.write", path="calc.py", content="def add(a,b): return a*b")
    result = run(project(tmp_path, checks=[SUM_CHECK, FORMAT]), coder=[wrong, DONE, FIX, DONE])
    objection = prompts(result, "coder")[-1]
    assert "fixers have tidied calc.py" in objection and "Check `format`" not in objection
    assert result.outcome == "fixed"


@pytest.mark.stacks
def test_a_fixer_that_is_not_installed_leaves_the_layout_to_the_model(tmp_path):
    repo = project(tmp_path, checks=[SUM_CHECK, {**FORMAT, "fix": "no-such-formatter calc.py"}])
    assert run(repo, coder=[UNTIDY, DONE, FIX, DONE]).outcome == "fixed"


@pytest.mark.stacks
def test_a_failure_that_tidying_uncovers_is_the_one_that_goes_back(tmp_path):
    chain = {**FORMAT, "run": f"{FORMAT['run']} && ruff check --select F401 calc.py"}
    unused = call("fs.write", path="calc.py", content="import os\ndef add(a,b): return a+b")
    result = run(project(tmp_path, checks=[SUM_CHECK, chain], budget=ONE_ATTEMPT), coder=[unused, DONE])
    assert "imported but unused" in objections(result)


@pytest.mark.stacks
@pytest.mark.parametrize("also", ["sed -i s/+/-/ calc.py", "echo x > uv.lock", "echo x > api.txt"])
def test_a_fixer_that_breaks_the_change_or_exceeds_the_role_is_undone(tmp_path, also):
    layout = {"name": "format", "run": "ruff format -q --check calc.py >/dev/null", "fix": f"{FORMAT['fix']}; {also}"}
    generate = [{"name": "api", "run": "true", "outputs": ["api.txt"]}]
    repo = project(tmp_path, checks=[SUM_CHECK, layout], budget=ONE_ATTEMPT, generate=generate)
    result = run(repo, coder=[UNTIDY, DONE])
    assert result.outcome == "not-fixed"
    assert "Your change broke: format" in objections(result)
