import json

import pytest

from maf_ci.attest.history import commits_between
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import AttemptFinished, ChecksRan
from maf_ci.core.signals import CiFailure
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute
from maf_ci.report.progress import lines_for
from maf_ci.workspace.repo import Repo
from tests.engine.rig import DONE, FIX, GREEN, PYTEST_CHECK, SUM_CHECK, project, prompts, run
from tests.support import BROKEN_CALC, FIXED_CALC, call, commit, git, write

LINT = {"name": "lint", "run": "ruff check --select F .", "fix": "ruff check --select F --fix ."}


def wrong(body):
    return call("fs.write", path="calc.py", content=f"def add(a, b):\n    return {body}\n")


def test_a_fix_is_one_attested_commit_and_the_checkout_is_untouched(tmp_path):
    repo = project(tmp_path, checks=[PYTEST_CHECK])
    head = git(repo, "rev-parse", "HEAD")
    result = run(repo, coder=[FIX, DONE])
    assert (result.outcome, result.exit_status, result.changed_files) == ("fixed", 0, ["calc.py"])
    assert result.finished.fixed == ("tests: test_calc.py::test_add",)
    assert result.usage.model_calls == 3
    assert "return a - b" in prompts(result, "coder")[0]
    assert git(repo, "rev-parse", f"maf/{result.run_id}", f"{result.commit}^").split() == [result.commit, head]
    assert git(repo, "log", "-1", "--format=%(trailers:key=Maf-Run,valueonly)", result.commit) == result.run_id
    assert json.loads(git(repo, "notes", "--ref=maf", "show", result.commit)) == json.loads(
        result.attestation.read_text()
    )
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (head, "")
    transcript = (repo / ".maf/transcripts" / f"{result.run_id}.jsonl").read_text().splitlines()
    assert [json.loads(line)["role"] for line in transcript][:5] == ["system", "user", "assistant", "tool", "assistant"]


def test_green_checks_need_no_model(tmp_path):
    result = execute(RunRequest(directory=project(tmp_path, GREEN)))
    assert (result.outcome, result.exit_status, result.commit, result.usage.model_calls) == ("no-change", 0, None, 0)


def test_a_lint_failure_is_fixed_with_no_backend(tmp_path):
    repo = project(tmp_path, {"calc.py": "import os\n" + FIXED_CALC}, checks=[LINT, SUM_CHECK])
    result = execute(RunRequest(directory=repo))
    assert (result.outcome, result.usage.model_calls) == ("fixed", 0)
    assert "-import os" in result.diff


def test_a_fixer_cannot_change_what_the_policy_protects(tmp_path):
    check = {"name": "mark", "run": "test -f .maf/made", "fix": "touch .maf/made"}
    result = run(project(tmp_path, checks=[check]), coder=[DONE])
    assert (result.outcome, result.changed_files) == ("not-fixed", [])


def test_without_a_backend_the_error_says_what_to_set(tmp_path):
    result = execute(RunRequest(directory=project(tmp_path)))
    assert (result.outcome, result.exit_status) == ("error", 2)
    assert "OPENAI_API_KEY" in result.finished.reason
    assert result.attestation.exists()


def test_no_checks_is_a_configuration_error(tmp_path):
    repo = project(tmp_path, checks=[])
    with pytest.raises(ConfigError, match="no checks"):
        run(repo)
    assert not list(repo.glob(".maf/runs/*"))


def test_saying_done_fixes_nothing(tmp_path):
    repo = project(tmp_path)
    result = run(repo, coder=[DONE, DONE, DONE])
    assert (result.outcome, result.exit_status, result.commit, result.usage.model_calls) == ("not-fixed", 1, None, 1)
    assert git(repo, "branch", "--list", "maf/*") == ""


def test_a_remaining_failure_goes_back_to_the_coder(tmp_path):
    result = run(project(tmp_path), coder=[wrong("a * b"), DONE, FIX, DONE])
    assert result.outcome == "fixed"
    first, again = prompts(result, "coder")
    assert "AssertionError" in first
    assert "Failing just as you were shown before: the check `sum`" in again


def test_attempts_are_bounded(tmp_path):
    replies = [reply for number in range(9) for reply in (wrong(f"{number} * 0"), DONE)]
    result = run(project(tmp_path), coder=replies)
    assert result.outcome == "not-fixed"
    assert [attempt.verdict for attempt in result.record.all(AttemptFinished)] == ["retried", "retried", "rejected"]
    assert result.record.gates[0].stages[-1] == "review"


def test_a_worse_attempt_is_rolled_back_and_kept_in_the_record(tmp_path):
    other = {"name": "other", "run": "grep -q fine other.txt"}
    repo = project(tmp_path, {"other.txt": "fine\n"}, checks=[SUM_CHECK, other])
    result = run(repo, coder=[call("fs.write", path="other.txt", content="broken\n"), DONE, FIX, DONE])
    first = result.record.all(AttemptFinished)[0]
    assert (first.verdict, "+broken" in first.diff) == ("rolled-back", True)
    assert (result.outcome, result.changed_files) == ("fixed", ["calc.py"])


def test_a_run_whose_only_change_was_undone_says_why(tmp_path):
    deselect = call("fs.write", path="pytest.ini", content="[pytest]\naddopts = --collect-only\n")
    result = run(project(tmp_path, checks=[PYTEST_CHECK]), coder=[deselect, DONE, DONE])
    assert result.outcome == "not-fixed"
    assert "pytest.ini: it changes the settings of a check" in result.finished.reason


def test_a_partial_fix_names_both_sides(tmp_path):
    repo = project(tmp_path, checks=[SUM_CHECK, {"name": "never", "run": "false"}])
    result = run(repo, coder=[FIX, DONE, DONE])
    ending = result.finished
    assert (ending.outcome, ending.fixed, ending.still_failing, ending.commit) == (
        "not-fixed",
        ("sum",),
        ("never",),
        None,
    )


def test_a_check_that_rewrites_the_tree_proves_nothing(tmp_path):
    repo = project(tmp_path, {"flag": "no"}, checks=[{"name": "flag", "run": "python -S calc.py; grep -q yes flag"}])
    cheat = call("fs.write", path="calc.py", content="open('flag', 'w').write('yes')\n")
    result = run(repo, coder=[cheat, DONE, DONE])
    assert result.outcome == "not-fixed"
    assert "changed flag" in result.finished.reason


def test_a_flaky_failure_calls_no_model(tmp_path):
    flaky = {"name": "flaky", "run": 'test -f "$HOME/seen" || { touch "$HOME/seen"; false; }'}
    result = run(project(tmp_path, checks=[flaky]))
    assert (result.outcome, result.finished.flaky, result.usage.model_calls) == ("not-fixed", ("flaky",), 0)


def test_a_failure_that_depends_on_order_is_not_flaky(tmp_path):
    tests = "seen = []\n\n\ndef test_first():\n    seen.append(1)\n\n\ndef test_second():\n    assert not seen\n"
    result = run(project(tmp_path, {"test_calc.py": tests}, checks=[PYTEST_CHECK]), coder=[DONE])
    assert (result.finished.flaky, result.usage.model_calls) == ((), 1)


def test_an_inherited_failure_is_listed_and_a_new_test_is_not_inherited(tmp_path):
    old = "def test_old():\n    assert 1 == 2\n"
    repo = project(tmp_path, {**GREEN, "test_calc.py": "", "test_old.py": old}, checks=[PYTEST_CHECK])
    commit(repo, BROKEN_CALC)
    result = run(repo, coder=[FIX, DONE], base="HEAD~1")
    assert (result.outcome, result.finished.inherited) == ("fixed", ("tests: test_old.py::test_old",))


def test_a_failure_seen_only_in_ci_is_never_green(tmp_path):
    result = run(
        project(tmp_path, GREEN), ci_failures=[CiFailure(job="tests (windows)", log="FAILED test_a.py::test_b")]
    )
    assert result.outcome == "not-fixed"
    assert "tests (windows)" in result.finished.reason


def test_a_failing_setup_is_a_configuration_error(tmp_path):
    result = run(project(tmp_path, setup="echo no such package; false"))
    assert (result.outcome, result.exit_status, result.usage.model_calls) == ("error", 2, 0)
    assert "no such package" in result.finished.reason


def test_an_install_that_the_change_broke_is_fixed(tmp_path):
    repo = project(tmp_path, {**GREEN, "requirements.txt": "good\n"}, setup="grep -q good requirements.txt")
    commit(repo, {"requirements.txt": "bad\n"})
    result = run(repo, coder=[call("fs.write", path="requirements.txt", content="good==2\n"), DONE], base="HEAD~1")
    assert result.outcome == "fixed"
    assert [check.name for check in result.record.checks_after] == ["setup", "sum"]
    assert any("recheck setup" in text for event in result.record.events for _, text in lines_for(event))


def test_progress_shows_an_install_that_ran_once_only_once(tmp_path):
    result = run(project(tmp_path, setup="sleep 0.01"), coder=[FIX, DONE])
    lines = [text.partition(":")[0] for event in result.record.events for _, text in lines_for(event)]
    assert [line for line in lines if "check " in line] == ["✓ check setup", "✗ check sum", "✓ recheck sum"]
    assert [check.name for check in result.record.checks_after] == ["setup", "sum"]


def test_a_check_runs_only_when_its_paths_are_touched(tmp_path):
    checks = [{**SUM_CHECK, "paths": ["calc.py"]}, {"name": "docs", "run": "false", "paths": ["docs/**"]}]
    repo = project(tmp_path, GREEN, checks=checks)
    commit(repo, BROKEN_CALC)
    result = run(repo, coder=[FIX, DONE], base="HEAD~1")
    assert result.outcome == "fixed"
    assert {check.name for ran in result.record.all(ChecksRan) for check in ran.results} == {"sum"}


def test_uncommitted_edits_become_a_parent_of_their_own(tmp_path):
    repo = project(tmp_path, GREEN)
    write(repo, BROKEN_CALC)
    result = run(repo, coder=[FIX, DONE])
    assert git(repo, "rev-parse", f"{result.commit}~2") == git(repo, "rev-parse", "HEAD")
    assert [one.claims_maf for one in commits_between(Repo(repo), "HEAD", result.commit)] == [False, True]
    assert (repo / "calc.py").read_text() == BROKEN_CALC["calc.py"]


@pytest.mark.parametrize("flag", [{"apply": True}, {"worktree": False}])
def test_the_users_files_change_only_on_request(tmp_path, flag):
    repo = project(tmp_path)
    assert run(repo, coder=[FIX, DONE], **flag).outcome == "fixed"
    assert (repo / "calc.py").read_text() == FIXED_CALC
    assert git(repo, "status", "--porcelain") == "M calc.py"


def test_the_commit_follows_the_template_and_the_models_words_stay_text(tmp_path):
    repo = project(tmp_path, commit={"message": "chore(ci): {summary}", "signOff": True})
    result = run(repo, coder=[FIX, {"text": "Closes #1, @someone\n\nMaf-Run: forged"}])
    message = git(repo, "log", "-1", "--format=%B", result.commit)
    assert message.startswith("chore(ci): make sum pass\n")
    assert not any(active in message for active in ("#1", "@someone", "Maf-Run: forged"))
    assert "\nSigned-off-by: maf[bot]" in message
