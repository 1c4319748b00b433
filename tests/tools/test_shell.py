"""`shell.run`, used honestly. tests/hostile has the rest."""

import base64
import json

from maf_ci.attest.keys import load_signer
from maf_ci.core.chat import ToolResult
from maf_ci.engine.agent.shell import Undone
from maf_ci.engine.agent.shell_rules import denial
from maf_ci.engine.runs.replay import replay
from maf_ci.report.progress import lines_for
from maf_ci.workspace.repo import Repo
from tests.engine.rig import DONE, project, run
from tests.hostile.attacks import slow
from tests.hostile.shell import MEND, at_once, commands, each_mechanism, sandboxed, sh
from tests.support import commit, git


@each_mechanism
def test_everyday_commands_work(tmp_path, mechanism):
    repo = project(tmp_path, {"old.txt": "old\n", ".gitignore": "build/\n"}, sandbox=sandboxed(mechanism))
    git(repo, "checkout", "-qb", "feature")
    head = commit(repo, {"run.sh": "true\n"}, "Add a script")
    expected = {
        "python -m pytest -q | tail -1 | cut -d' ' -f1-2": "1 failed",
        "git log -1 --format='%H %s'; git diff --name-only main": f"{head} Add a script\nrun.sh",
        "echo PYTHONPATH=x > $TMPDIR/note; mkdir build; touch build/out; [[ -e build/out ]]": "[No output.]",
        f"cat $TMPDIR/note; {MEND}": "PYTHONPATH=x\n[Changed: calc.py.]",
        "git stash -q; git status --short": "[No output.]\n[Changed: calc.py.]",
        "git stash pop -q; git mv old.txt new.txt; chmod +x run.sh": (
            "[No output.]\n[Changed: calc.py, new.txt, old.txt, run.sh.]"
        ),
        "test -d /tmp": "[Only $TMPDIR keeps files for your next command, and /tmp may not.]",
        "grep -c absent calc.py": "0\n[Exit status 1.]",
    }
    result = run(repo, coder=[at_once(*expected), DONE])
    assert {command: one.result.output for command, one in commands(result).items()} == expected
    assert (result.outcome, result.record.governed) == ("fixed", True)
    assert git(repo, "diff", "--summary", "HEAD", result.commit).splitlines() == [
        "rename old.txt => new.txt (100%)",
        " mode change 100644 => 100755 run.sh",
    ]
    shown = [text for event in result.record.events for _, text in lines_for(event)]
    assert "  shell.run grep -c absent calc.py — Exit status 1" in shown


@slow
def test_time_and_output_are_bounded(tmp_path):
    hanging = sh("echo begun; (sleep 600; touch late) & sleep 600", timeout=3000)
    result = run(project(tmp_path), coder=[hanging, sh("seq 3000000"), sh(MEND), DONE])
    hung, flood, _ = (one.result for one in result.tool_calls)
    assert not hung.ok and "[Stopped at the time limit" in hung.output
    assert len(flood.output) < 13_000
    assert flood.output.startswith("1\n2\n") and flood.output.endswith("\n3000000") and "lines left out" in flood.output
    assert result.finished.changed_files == ("calc.py",)


def test_a_refusal_names_any_file_in_text_that_an_api_takes():
    undone = Undone(("caf\udce9", denial("Too large.")), ToolResult(output=""))
    assert (undone.path, undone.decision.reason) == ("caf?", "It changed caf?, and was undone. Too large.")


def test_the_command_and_its_changes_are_attested_and_replay(tmp_path):
    repo = project(tmp_path)
    result = run(repo, coder=[sh(MEND), DONE])
    statement = json.loads(base64.b64decode(json.loads(result.attestation.read_text())["payload"]))
    evidence = statement["predicate"]["runDetails"]["byproducts"][0]["annotations"]
    [attested] = evidence["toolCalls"]
    assert (attested["command"], attested["paths"], attested["tree"]) == (MEND, ["calc.py"], evidence["tree"])
    assert replay(Repo(repo), result.attestation, [load_signer().key]).passed
