"""`maf fix --base`, when the base has moved on."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from maf_ci.attest.history import commits_between
from maf_ci.attest.keys import load_signer
from maf_ci.attest.merge_gate import verify_range
from maf_ci.attest.merges import unmet_by_merge
from maf_ci.attest.verify import verify_bundle
from maf_ci.core.events import ChecksRan, ModelReplied
from maf_ci.engine.runs.entry import resume
from maf_ci.engine.runs.replay import replay
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import with_texts
from tests.engine.rig import DONE, FIX, GREEN, PYTEST_CHECK, plan, project, prompts, request_for, rule, run
from tests.merges import both_tips, diverge, parents
from tests.support import FIXED_CALC, call, commit, git, make_repo, write

SIGNER = load_signer(None, throwaway=True)
NAMES = {"names.txt": "ann\n"}
BOB, CAT = {"names.txt": "ann\nbob\n"}, {"names.txt": "ann\ncat\n"}
BOTH = call("fs.write", path="names.txt", content="ann\nbob\ncat\n")
QUICK = {"checks": [{"name": "names", "run": "grep -q ann names.txt"}], "memory": {"enabled": False}}


def diverged(tmp_path, branch, base, files=None, **config):
    return diverge(project(tmp_path, {**GREEN, **NAMES, **(files or {})}, **{**QUICK, **config}), branch, base)


def fix(repo, *coder, **fields):
    return run(repo, coder=[*coder, *[DONE] * 3], base="main", signer=SIGNER, **fields)


def gate(repo, result):
    return verify_range(Repo(repo), "main", result.commit, keys=[SIGNER.key])


def test_a_conflict_ends_in_a_merge_whose_attestation_holds_only_what_maf_wrote(tmp_path):
    # Had maf written these, the policy and the security gate would refuse them.
    brought = {".github/workflows/ci.yml": "on: push\n", "unsafe.py": "def run(text):\n    return eval(text)\n"}
    repo = diverged(tmp_path, BOB, {**CAT, **brought})

    result = fix(repo, BOTH, apply=True)

    assert (result.outcome, result.changed_files, result.findings) == ("fixed", ["names.txt"], [])
    assert parents(repo, result.commit) == both_tips(repo)
    assert git(repo, "show", f"{result.commit}:unsafe.py") == brought["unsafe.py"].strip()
    assert "merge main" in git(repo, "log", "-1", "--format=%s", result.commit)
    [prompt] = prompts(result, "coder")
    assert all(part in prompt for part in ("The base's reason", "The branch's reason", "bob\n|||||||", "cat\n>>>>>>>"))
    assert "git merge --ff-only" in result.not_applied and not git(repo, "status", "--porcelain")
    assert gate(repo, result).passed
    assert replay(Repo(repo), result.attestation, [SIGNER.key]).passed

    # The gate takes no signer's word for what the base brought.
    evidence = verify_bundle(result.attestation.read_bytes(), [SIGNER.key]).evidence
    assert (evidence.merge.commit, evidence.merge.conflicts) == (git(repo, "rev-parse", "main"), ("names.txt",))
    made = commits_between(Repo(repo), "main", result.commit)[-1]
    smuggled = replace(made, tree=with_texts(Repo(repo), made.tree, {"unsafe.py": "worse\n"}))
    whole = evidence.model_copy(update={"merge": evidence.merge.model_copy(update={"tree": made.tree})})
    for claimed, attested, cause in [
        (smuggled, evidence, "changes unsafe.py"),
        (made, whole, "did not start from"),
        (replace(made, parents=made.parents[::-1]), evidence, "parents are not"),
        (made, evidence.model_copy(update={"merge": None}), "merged nothing"),
    ]:
        [problem] = unmet_by_merge(Repo(repo), claimed, attested)
        assert cause in problem.cause


def test_markers_that_remain_are_never_a_fix(tmp_path):
    result = fix(diverged(tmp_path, BOB, CAT), call("fs.write", path="names.txt", content="ann\nbob\n=======\ncat\n"))
    assert (result.outcome, result.commit, result.finished.reasons[0]) == ("not-fixed", None, "conflicts-remain")
    assert "names.txt: it holds conflict markers" in prompts(result, "coder")[-1]


def test_a_fix_with_an_instruction_merges_too(tmp_path):
    repo = diverged(tmp_path, BOB, CAT)
    result = fix(repo, BOTH, instruction="Resolve the conflicts", replies={"planner": [plan(("a", "coder"))]})
    assert (result.outcome, parents(repo, result.commit)) == ("done", both_tips(repo))


def test_the_model_may_ask_which_side_is_meant(tmp_path):
    result = fix(diverged(tmp_path, BOB, CAT), {"text": "Is it Bob or Cat?"})
    assert result.finished.reasons == ("conflicts-remain", "needs-decision")


def test_a_denied_file_that_the_base_brings_is_kept_out_of_what_checks_print(tmp_path):
    checks = [{"name": "leaky", "run": "cat .env; grep -q ann names.txt"}]
    repo = diverged(tmp_path, BOB, {**CAT, ".env": "PLACE=behind-the-third-door\n"}, checks=checks)
    result = fix(repo, call("test.run"), BOTH)
    assert result.outcome == "fixed" and "[REDACTED:denied-file]" in result.tool_calls[0].result.output
    assert "third-door" not in (repo / ".maf/runs" / result.run_id / "events.jsonl").read_text()


def test_dropped_lines_are_quoted_only_from_files_that_the_role_may_read(tmp_path):
    base = {**CAT, "plan.txt": "behind the third door\n", "notes.txt": "in plain sight\n"}
    repo = diverged(tmp_path, BOB, base, policy=[rule("Deny", toolId="fs.read", pathGlob="./plan.txt")])
    emptying = [call("fs.write", path=path, content="") for path in ("plan.txt", "notes.txt")]
    told = "\n".join(prompts(fix(repo, BOTH, *emptying), "coder"))
    assert "- plan.txt: it leaves out 1 line" in told and "third door" not in told
    assert "such as ['in plain sight']" in told


def test_the_shell_knows_both_sides(tmp_path):
    both = call("shell.run", command="(git show HEAD^1:names.txt; git show HEAD^2:names.txt) | sort -u > names.txt")
    result = fix(diverged(tmp_path, BOB, CAT), both)
    assert git(tmp_path / "repo", "show", f"{result.commit}:names.txt") == "ann\nbob\ncat"


def test_a_run_that_is_interrupted_while_it_tries_the_merge_attests_none_of_the_base(tmp_path):
    stop = f"[ ! -e other.txt ] || {{ touch {tmp_path}/trying; sleep 60; }}"
    config = {"checks": [{"name": "slow", "run": stop}], "sandbox": {"mechanism": "none"}}
    repo = diverged(tmp_path, BOB, {"other.txt": "new\n"}, **config)
    command = [sys.executable, "-m", "maf_ci", "fix", "--base", "main", "--json"]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "trying").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["merged"]) == (130, None)
    assert (repo / ".maf/attestations" / f"{result['runId']}.patch").read_bytes() == b""


def test_a_branch_that_merges_cleanly_and_greenly_gets_no_commit(tmp_path):
    result = fix(diverged(tmp_path, BOB, {"other.txt": "new\n"}))
    assert (result.outcome, result.commit, result.changed_files) == ("no-change", None, [])
    assert not result.record.all(ModelReplied)


def test_a_check_that_asks_git_for_changes_sees_none_in_the_merge(tmp_path):
    repo = diverged(tmp_path, BOB, {"calc.py": "NEW = 1\n"}, checks=[{"name": "clean", "run": "git diff --quiet HEAD"}])
    assert fix(repo).outcome == "no-change"


def test_a_branch_that_fails_alone_is_fixed_without_a_trial_of_the_merge(tmp_path):
    checks = [{"name": "sign", "run": "grep -q + calc.py"}]
    repo = diverged(tmp_path, {"calc.py": "broken\n"}, CAT, checks=checks)
    result = fix(repo, FIX)
    assert (result.outcome, parents(repo, result.commit)) == ("fixed", both_tips(repo)[:1])
    assert [ran.stage for ran in result.record.all(ChecksRan)].count("before") == 1


def test_a_branch_that_fails_only_once_merged_is_fixed_in_a_merge(tmp_path):
    checks = [{"name": "known", "run": "! grep -vxFf names.txt invited.txt"}]
    repo = diverged(tmp_path, {"invited.txt": "ann\n"}, {"names.txt": "ann lee\n"}, {"invited.txt": ""}, checks=checks)
    result = fix(repo, call("fs.write", path="invited.txt", content="ann lee\n"))
    assert (result.outcome, result.finished.fixed, result.changed_files) == ("fixed", ("known",), ["invited.txt"])
    assert parents(repo, result.commit) == both_tips(repo) and gate(repo, result).passed
    assert [check.status for check in result.record.checks_before] == ["failed"]


def test_the_tests_of_both_sides_must_still_run_unless_one_side_removed_them(tmp_path):
    def tests(*names):
        return "from calc import add\n" + "".join(
            f"\n\ndef test_{name}():\n    assert add(0, 0) == 0\n" for name in names
        )

    files = {"test_calc.py": tests("first"), "test_old.py": tests("old")}
    base = {
        "test_calc.py": tests("first", "base"),
        "test_old.py": None,
        "test_red.py": "def test_red():\n    assert 0\n",
    }
    repo = diverged(tmp_path, {"test_calc.py": tests("first", "branch")}, base, files, checks=[PYTEST_CHECK])

    dropping = fix(repo, call("fs.write", path="test_calc.py", content=tests("first", "branch")))
    assert (dropping.outcome, dropping.commit) == ("needs-approval", None)
    assert "no longer run: tests: test_calc.py::test_base." in dropping.finished.reason
    assert "def test_base" in prompts(dropping, "coder")[-1]

    keeping = fix(repo, call("fs.write", path="test_calc.py", content=tests("first", "branch", "base")))
    assert (keeping.outcome, keeping.finished.inherited) == ("fixed", ("tests: test_red.py::test_red",))
    assert gate(repo, keeping).passed


def test_a_test_that_the_resolution_weakens_takes_an_approval(tmp_path):
    first, second = "def test_a():\n    assert 1 + 1 == 2\n", "def test_b():\n    assert 2 + 2 == 4\n"
    repo = diverged(tmp_path, {"test_new.py": first}, {"test_new.py": second})
    result = fix(repo, call("fs.write", path="test_new.py", content=first + second.replace("4", "4 or True")))
    assert result.outcome == "needs-approval" and "changes existing tests" in result.finished.reason


def test_what_a_conflicted_file_already_held_is_not_mafs_finding_but_what_it_adds_is(tmp_path):
    old = "def run(text):\n    return eval(text)\n"
    repo = diverged(tmp_path, {"a.py": f"{old}B = 1\n"}, {"a.py": f"{old}C = 1\n"}, {"a.py": old})
    resolved = f"{old}B = 1\nC = 1\n"
    assert fix(repo, call("fs.write", path="a.py", content=resolved)).outcome == "fixed"
    assert fix(repo, call("fs.write", path="a.py", content=f"{resolved}exec(input())\n")).outcome == "blocked"


def test_a_choice_of_a_binary_file_is_approved_and_resumed(tmp_path):
    files = {"logo.png": b"\0old", "gone.txt": "1\n"}
    repo = diverged(tmp_path, {"logo.png": b"\0b", "gone.txt": "2\n"}, {"logo.png": b"\0c", "gone.txt": None}, files)
    tips = both_tips(repo)
    stopped = fix(repo, {"text": "KEEP base: logo.png\n- KEEP branch: `gone.txt`"})
    assert stopped.outcome == "needs-approval"
    git(repo, "branch", "-f", "main", "main~")

    approvals = {stopped.record.pending_approval.id: "me"}
    result = resume(request_for(repo, approvals=approvals, signer=SIGNER), stopped.run_id)

    assert (result.outcome, parents(repo, result.commit)) == ("fixed", tips)
    assert [git(repo, "show", f"{result.commit}:{path}") for path in files] == ["\0c", "2"]
    assert "keeps this file, which the base deleted" in git(repo, "log", "-1", "--format=%b", result.commit)


def test_keeping_a_file_as_git_left_it_is_a_merge_with_an_empty_patch(tmp_path):
    repo = diverged(tmp_path, {"gone.txt": "2\n"}, {"gone.txt": None}, {"gone.txt": "1\n"})
    result = fix(repo, DONE, {"text": "KEEP branch: gone.txt"})
    assert (result.outcome, result.changed_files) == ("fixed", []) and gate(repo, result).passed


def test_uncommitted_work_and_line_ends_are_kept(tmp_path):
    repo = diverged(tmp_path, {"b.txt": "b\n"}, {"names.txt": "ann\r\ncat\r\n"}, {"names.txt": "ann\r\n"})
    write(repo, {"names.txt": "ann\r\nbob\r\n"})
    result = fix(repo, BOTH)
    assert Repo(repo).read(result.commit, "names.txt") == b"ann\r\nbob\r\ncat\r\n"
    assert git(repo, "rev-parse", f"{result.commit}^1^", f"{result.commit}^2").split() == both_tips(repo)
    assert (repo / "names.txt").read_bytes() == b"ann\r\nbob\r\n"


LOCKING = {"name": "lock", "run": "cat *.in | sort > all.lock", "outputs": ["all.lock"]}


def test_a_generator_rebuilds_a_lock_file_with_no_model(tmp_path):
    branch, base = {"b.in": "b\n", "all.lock": "b\n"}, {"c.in": "c\n", "all.lock": "c\n"}
    repo = diverged(tmp_path, branch, base, generate=[{**LOCKING, "run": "cat *.in | paste -sd, > all.lock"}])
    result = fix(repo)
    assert (result.outcome, git(repo, "show", f"{result.commit}:all.lock")) == ("fixed", "b,c")
    assert not result.record.all(ModelReplied) and gate(repo, result).passed


def test_a_lock_file_is_rebuilt_after_its_source_and_a_new_pin_takes_an_approval(tmp_path):
    branch, base = {"a.in": "b\n", "all.lock": "b\n"}, {"a.in": "c\n", "all.lock": "c\n"}
    repo = diverged(tmp_path, branch, base, generate=[LOCKING])
    result = fix(repo, call("fs.write", path="a.in", content="c\nb\nnew\n"))
    assert result.outcome == "needs-approval" and result.record.pending_approval.paths == ("all.lock",)
    assert git(repo, "show", f"{result.finished.tree}:all.lock") == "b\nc\nnew"


def test_a_rebuilt_snapshot_that_expects_something_new_takes_an_approval(tmp_path):
    path = "tests/__snapshots__/a.snap"
    updating = {"name": "snapshots", "run": f"printf 'b\\nc\\nsurprise\\n' > {path}", "outputs": [path]}
    result = fix(diverged(tmp_path, {path: "b\n"}, {path: "c\n"}, generate=[updating]))
    assert result.outcome == "needs-approval" and "expects 1 line that neither side did" in result.finished.reason


def test_a_generator_that_fails_is_no_merge(tmp_path):
    repo = diverged(
        tmp_path, {"all.lock": "b\n"}, {"all.lock": "c\n"}, generate=[{**LOCKING, "run": "echo no way; false"}]
    )
    result = fix(repo)
    assert (result.outcome, result.commit) == ("not-fixed", None) and "no way" in result.finished.reason


@pytest.mark.parametrize("path", [".github/workflows/ci.yml", ".env"])
def test_a_conflict_in_a_protected_file_is_refused_before_any_model(tmp_path, path):
    result = fix(diverged(tmp_path, {**BOB, path: "b\n"}, {**CAT, path: "c\n"}), BOTH)
    assert (result.outcome, result.finished.reasons) == ("not-fixed", ("cannot-merge",))
    assert f"forbids changing {path}" in result.finished.reason and not result.record.all(ModelReplied)


def test_a_submodule_that_both_sides_moved_takes_the_newer_commit_and_is_checked_there(tmp_path):
    library = make_repo(tmp_path / "library", {"version": "1\n"})
    pins = [git(library, "rev-parse", "HEAD"), *(commit(library, {"version": f"{number}\n"}) for number in (2, 3))]
    repo = project(tmp_path, {"calc.py": FIXED_CALC}, checks=[{"name": "same", "run": "grep -qf wanted lib/version"}])
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")

    def pin(number, **files):
        return lambda repo: (git(repo / "lib", "checkout", "-q", pins[number - 1]), write(repo, files))

    pin(1, wanted="[12]\n")(repo)
    commit(repo, {})
    diverge(repo, pin(2), pin(3, wanted="3\n"))

    result = fix(repo)

    assert (result.outcome, git(repo, "rev-parse", f"{result.commit}:lib")) == ("fixed", pins[2])
    assert not result.finished.inherited and gate(repo, result).passed
