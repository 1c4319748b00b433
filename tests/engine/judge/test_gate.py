import pytest

from maf_ci.core.errors import ConfigError
from maf_ci.engine.agent.diff_parts import PART_CHARACTERS
from maf_ci.engine.agent.review import read_findings
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute, review_change
from maf_ci.workspace import mechanisms
from tests.engine.rig import DONE, FIX, GREEN, finding, project, prompts, request_for, run
from tests.support import CLEAN_REVIEW, FIXED_CALC, call, commit

TOKEN = "ghp_" + "x7Kq2Lm9Zp4Rt8Vw1Bn6Cd3Fg5Hj0SaYeUiO"
SHELL = "import subprocess\n\n\ndef show(name):\n    subprocess.run(f'cat {name}', shell=True)\n"


def test_severity_decides_and_a_blocked_run_has_no_commit(tmp_path):
    result = run(project(tmp_path), coder=[FIX, DONE, DONE], security=[finding("HIGH")])
    assert (result.outcome, result.exit_status, result.commit) == ("blocked", 1, None)
    assert [one.severity for one in result.findings] == ["high"]


def test_a_lesser_finding_is_reported_and_passes(tmp_path):
    result = run(project(tmp_path), coder=[FIX, DONE], security=[finding("medium")])
    assert (result.outcome, len(result.findings)) == ("fixed", 1)


def test_a_blocking_finding_goes_back_to_the_coder(tmp_path):
    safer = call("fs.write", path="calc.py", content="def add(a, b):\n    return b + a\n")
    result = run(project(tmp_path), coder=[FIX, DONE, safer, DONE], security=[finding(), CLEAN_REVIEW])
    assert (result.outcome, result.findings) == ("fixed", [])
    assert "critical injection at calc.py:2" in prompts(result, "coder")[1]


def test_an_unreadable_review_is_an_error(tmp_path):
    result = run(project(tmp_path), coder=[FIX, DONE], security=[{"text": "Looks fine."}] * 2 + [CLEAN_REVIEW])
    assert (result.outcome, result.exit_status, result.commit) == ("error", 3, None)
    assert "review" in result.record.gates[0].skipped


@pytest.mark.parametrize("secret", [TOKEN, "q8Zr2Lw9" + "Xv4Nb7Tk"], ids=["a known format", "generic"])
def test_a_written_secret_blocks_and_is_stored_nowhere(tmp_path, secret):
    repo = project(tmp_path)
    leak = call("fs.write", path="calc.py", content=f"{FIXED_CALC}DB_PASSWORD = '{secret}'\n")
    result = run(repo, coder=[leak, DONE, DONE])
    assert (result.outcome, result.finished.patch_withheld) == ("blocked", True)
    assert not [path for path in repo.glob(".maf/**/*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert secret not in result.diff


def test_the_diff_is_gated_even_when_the_backend_fails(tmp_path):
    result = run(project(tmp_path), coder=[FIX], security=[finding("low")])
    assert (result.outcome, result.exit_status, len(result.findings)) == ("error", 3, 1)
    assert "coder" in result.finished.reason


def test_the_reviewer_can_read_and_cannot_write(tmp_path):
    looks = [call("fs.read", path="test_calc.py"), call("fs.write", path="x", content=""), CLEAN_REVIEW]
    roles = {"roles": [{"role": "security", "allowedTools": ["fs.read", "fs.write"]}]}
    result = run(project(tmp_path, roles=roles), coder=[FIX, DONE], security=looks)
    assert [one.decision.verdict for one in result.tool_calls if one.role == "security"] == ["Allow", "Deny"]


def test_a_large_diff_is_reviewed_whole(tmp_path):
    lines = [f"line number {number}\n" for number in range(PART_CHARACTERS // 10)]
    result = run(project(tmp_path), coder=[FIX, call("fs.write", path="big.txt", content="".join(lines)), DONE])
    parts = prompts(result, "security")
    assert (result.outcome, len(parts) > 1) == ("fixed", True)
    assert {f"+{line}" for line in lines} <= {line for part in parts for line in part.splitlines(keepends=True)}


def test_a_finding_in_the_pull_request_is_fixed_under_green_checks(tmp_path):
    repo = project(tmp_path, GREEN)
    commit(repo, {"show.py": SHELL})
    assert run(repo, coder=[DONE], base="HEAD~1").outcome == "not-fixed"
    safe = call("fs.write", path="show.py", content="def show(name):\n    print(name)\n")
    result = run(repo, coder=[safe, DONE], base="HEAD~1")
    assert (result.outcome, result.findings) == ("fixed", [])
    assert "show.py" in prompts(result, "coder")[0]


def test_a_review_without_a_model_says_so_and_runs_no_check(tmp_path):
    repo = project(tmp_path)
    commit(repo, {"show.py": SHELL})
    result = execute(RunRequest(directory=repo, command="review", base="HEAD~1"))
    assert (result.outcome, result.record.checks_before) == ("blocked", ())
    assert "no model" in result.finished.reason


def test_two_trees_can_be_reviewed(tmp_path):
    repo = project(tmp_path)
    commit(repo, GREEN)
    found = review_change(request_for(repo, security=[finding()]), "HEAD~1^{tree}", "HEAD")
    assert [one.place for one in found] == ["calc.py:2"]


def test_an_echoed_empty_list_hides_no_finding():
    assert len(read_findings(f'{finding()["text"]} The diff says {{"findings": []}}')) == 1


@pytest.mark.parametrize(
    "reply",
    [
        '{"passed": true}',
        '{"findings": null}',
        '{"findings": ["x"]}',
        finding("terrible")["text"],
        finding(rationale="\ud800")["text"],
        '{"findings": []} {"findings": [{"severity": "critical", ',
    ],
)
def test_a_review_that_is_not_whole_is_refused(reply):
    with pytest.raises(ValueError, match="finding"):
        read_findings(reply)


def test_a_review_runs_no_command_and_so_needs_no_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(mechanisms, "_working", lambda name, guarded: None)
    repo = project(tmp_path)
    commit(repo, {"notes.txt": "More.\n"})
    assert run(repo, command="review", base="HEAD~").outcome == "no-change"
    with pytest.raises(ConfigError, match="gives no sandbox"):
        run(repo)
