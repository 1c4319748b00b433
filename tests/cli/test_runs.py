import json
import os
import pty
import re
import subprocess
import sys

from tests.engine.rig import DONE, FIX, GREEN, plan, project, request_for, rule
from tests.support import call, git, run_maf


def test_the_demo_shows_the_whole_path(tmp_path):
    done = run_maf("inprocess-demo", env={"TMPDIR": str(tmp_path)})
    shown = done.stderr + done.stdout
    assert done.returncode == 0, shown
    for sight in (
        "--fix . changed 1 file",
        "denied (keep-the-tests)",
        "secret was redacted",
        "scripted",
        "is verified",
    ):
        assert sight in shown


def test_json_is_one_object_with_the_contracts_keys(tmp_path):
    repo = project(tmp_path)
    done = run_maf("fix", "--json", "-a", "scripted", "--script", request_for(repo, coder=[FIX, DONE]).script, cwd=repo)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], result["branch"]) == (0, "fixed", f"maf/{result['runId']}")
    assert {"modelCalls", "inputTokens", "outputTokens", "costUsd"} <= result["usage"].keys()
    assert (result["findings"], len(result["commit"]), "scripted" in done.stderr) == ([], 40, True)
    assert run_maf("verify", result["attestation"], cwd=repo).returncode == 0


def test_json_is_one_object_when_no_run_starts(tmp_path):
    done = run_maf("fix", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], result["runId"], result["usage"]["modelCalls"]) == (2, "error", None, 0)
    assert "git init" in result["reason"]


def test_an_applied_change_is_not_offered_again(tmp_path):
    repo = project(tmp_path)
    shown = run_maf("fix", "--apply", "--script", request_for(repo, coder=[FIX, DONE]).script, cwd=repo).stdout
    assert "calc.py (in your files)" in shown and "cherry-pick" not in shown


def test_a_models_words_cannot_command_the_runner(tmp_path):
    repo = project(tmp_path, GREEN)
    replies = {"planner": [plan(("a", "reviewer"))], "reviewer": [{"text": "Hi\n::error::forged \x1b[2J"}]}
    done = run_maf("run", "Say", "hi", "--script", request_for(repo, replies=replies).script, cwd=repo)
    assert (done.returncode, "forged" in done.stdout) == (0, True)
    assert "\n::error" not in done.stdout
    assert "\x1b" not in done.stdout


def test_the_printed_command_approves_the_run(tmp_path):
    repo = project(tmp_path, policy=[rule("Escalate", pathGlob="calc.py", toolId="fs.write")])
    stopped = run_maf("fix", "-d", repo, "--script", request_for(repo, coder=[FIX, DONE]).script)
    command = next(line for line in stopped.stdout.splitlines() if line.startswith("Approve")).split()[2:]
    assert (stopped.returncode, run_maf(*command).returncode) == (1, 0)


def test_a_terminal_is_asked(tmp_path):
    repo = project(tmp_path, policy=[rule("Escalate", toolId="fs.delete")])
    script = request_for(repo, coder=[FIX, call("fs.delete", path="calc.py"), DONE]).script
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    command = [sys.executable, "-m", "maf_ci", "fix", "--json", "--script", script]
    done = subprocess.run(command, cwd=repo, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, check=False)
    assert json.loads(done.stdout)["outcome"] == "fixed"
    assert b"Approve request" in os.read(ours, 65536)


def test_bad_usage_names_the_cause(tmp_path):
    for arguments, cause in ((["fix"], "git"), (["run", "-d", project(tmp_path)], "no task")):
        done = run_maf(*arguments, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_the_printed_way_to_take_a_fix_keeps_the_attested_commit(tmp_path):
    repo = project(tmp_path)
    shown = run_maf("fix", "--script", request_for(repo, coder=[FIX, DONE]).script, cwd=repo).stdout
    branch, command = re.search(r"Branch +(\S+) \(git (.*)\)", shown).groups()
    git(repo, *command.split())
    assert git(repo, "rev-parse", "HEAD") == git(repo, "rev-parse", branch)
