import json

import pytest

from maf_ci.attest.keys import create_key_pair
from maf_ci.core.errors import ConfigError
from tests.engine.judge.proof.rig import CALC, EXACT_HALF, branch, prove, suite
from tests.engine.rig import finding
from tests.support import commit, git, run_maf, write, write_script

FIX = {"calc.py": EXACT_HALF, "test_calc.py": suite(half="self.assertEqual(calc.half(7), 3.5)")}


def test_a_proof_is_the_heads_note_verifies_replays_and_says_who_did_not_write_it(tmp_path):
    repo = branch(tmp_path, FIX)
    write(repo, {"calc.py": "uncommitted = (\n"})
    done = run_maf("prove", "--base", "main", "--json", cwd=repo)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], result["branch"]) == (0, "proved", None)
    assert result["fixed"] == ["tests: test_calc.py::Calc::test_half"]
    assert "uncommitted files are no part of it" in done.stderr
    assert (repo / "calc.py").read_text() == "uncommitted = (\n"
    assert git(repo, "branch", "--format=%(refname:short)").split() == ["main", "pr"]

    bundle = result["attestation"]
    assert json.loads(git(repo, "notes", "--ref=maf", "show", "HEAD")) == json.loads((repo / bundle).read_text())
    verified = run_maf("verify", bundle, "--json", cwd=repo)
    evidence = json.loads(verified.stdout)
    assert (verified.returncode, evidence["proof"]["writtenByMaf"], evidence["models"]) == (0, False, [])
    assert [evidence["parent"], evidence["commit"]] == git(repo, "rev-parse", "main", "pr").split()
    assert "calc.half(7)" in str(result["proof"]) and "calc.half(7)" not in verified.stdout
    assert run_maf("replay", bundle, cwd=repo).returncode == 0


def test_a_person_approves_what_needs_it_and_no_check_runs_again(tmp_path):
    repo = branch(tmp_path, {"test_calc.py": suite(add=None)})
    waiting = run_maf("prove", "--base", "main", cwd=repo)
    assert waiting.returncode == 1
    bundle = next((repo / ".maf/attestations").glob("*.bundle.json"))
    assert run_maf("verify", bundle, cwd=repo).returncode == 1
    assert run_maf("verify", bundle, "--signature-only", cwd=repo).returncode == 0

    command = next(line for line in waiting.stdout.splitlines() if line.startswith("Approve")).split()[2:]
    done = run_maf(*command, "--json", cwd=repo)
    assert (done.returncode, json.loads(done.stdout)["outcome"]) == (0, "proved")
    assert "check tests" not in done.stderr
    assert json.loads(run_maf("verify", bundle, "--json", cwd=repo).stdout)["approvals"][0]["approved"]


def test_a_proof_opens_the_merge_gate_until_the_next_push(tmp_path):
    repo = branch(tmp_path, FIX)
    git(repo, "checkout", "-q", "main")
    create_key_pair(repo)
    commit(repo, {".maf/verify.yaml": "requireProof: ['*']\n"})
    git(repo, "rebase", "main", "pr")
    assert prove(repo).outcome == "proved"
    assert run_maf("verify", "--range", "main..", cwd=repo).stdout.endswith("Passed: 1 proved, 0 unattested.\n")
    commit(repo, {"notes.txt": "More.\n"})
    assert "The proof is stale" in run_maf("verify", "--range", "main..", cwd=repo).stdout


def test_the_scanners_and_a_configured_reviewer_can_block(tmp_path):
    injecting = {"calc.py": CALC + "\n\ndef run(text):\n    import os\n\n    os.system(f'ls {text}')\n"}
    scanned = prove(branch(tmp_path / "a", injecting))
    assert (scanned.outcome, scanned.finished.reasons, scanned.usage.model_calls) == ("not-proved", ("gate",), 0)
    reviewed = prove(branch(tmp_path / "b", FIX), script=write_script(tmp_path / "script.json", security=[finding()]))
    assert (reviewed.outcome, reviewed.finished.reasons, reviewed.usage.model_calls) == ("not-proved", ("gate",), 1)


def test_a_branch_with_no_commits_of_its_own_has_nothing_to_prove(tmp_path):
    repo = branch(tmp_path, FIX)
    git(repo, "checkout", "-q", "main")
    with pytest.raises(ConfigError, match="nothing to prove"):
        prove(repo)
