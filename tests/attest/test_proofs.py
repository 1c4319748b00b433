import pytest

from maf_ci.attest.keys import load_signer
from maf_ci.attest.notes import attach_note
from maf_ci.attest.proofs import needs_proof
from maf_ci.core import events as ev
from maf_ci.core.proof import Proof
from maf_ci.core.store import Store
from maf_ci.workspace.repo import Repo
from tests.attest.runs import GREEN, attested_commit, make_record, store_run
from tests.attest.test_merge_gate import LONG, judge, on_main, squash
from tests.support import commit, git


@pytest.fixture
def pr(root, signer):
    """A branch with one commit, whose author needs a proof."""
    commit(root, {"long.txt": LONG, ".maf/verify.yaml": "requireProof: ['TEST@*']\n"})
    git(root, "checkout", "-qb", "pr")
    commit(root, {"notes.txt": "mine\n"})
    return root


def proved(root, signer, base="main", outcome="proved"):
    head, tree = git(root, "rev-parse", "HEAD", "HEAD^{tree}").split()
    parent = git(root, "merge-base", base, head)
    record = make_record(
        parent=parent,
        tree=tree,
        started={"command": "prove", "head": head},
        finished={"outcome": outcome, "commit": head, "proof": Proof()},
        before=(GREEN,),
        extra=[ev.GateRan(subject="pull-request", tree=tree)],
    )
    bundle = store_run(Store(root.parent / "state"), record, Repo(root).patch(parent, tree), signer)
    attach_note(Repo(root), head, bundle)
    return bundle


@pytest.mark.parametrize(
    ("glob", "expected"),
    [("*", True), ("*[bot]@users.noreply.github.com", True), ("*[BOT]@*", True), ("[0-9]*", True), ("bot@*", False)],
)
def test_a_glob_may_spell_a_bots_brackets_as_they_are(glob, expected):
    assert needs_proof("1+agent[bot]@users.noreply.github.com", [glob]) == expected


def test_listed_authors_need_a_proof_of_the_head_and_others_do_not(pr, signer):
    git(pr, "commit", "-q", "--allow-empty", "--author=Other <other@example.com>", "-m", "Theirs")
    assert judge(pr) == (["unattested", "unattested"], ["proof"])
    proved(pr, signer)
    assert judge(pr) == (["proved", "proved"], [])
    git(pr, "commit", "-q", "--allow-empty", "--author=Other <other@example.com>", "-m", "Later")
    assert judge(pr)[1] == ["proof"]


def test_only_a_good_trusted_proof_of_this_very_range_counts(pr, signer):
    proved(pr, signer, outcome="not-proved")
    assert judge(pr)[1] == ["outcome"]
    proved(pr, load_signer(None, throwaway=True))
    assert judge(pr)[1] == ["signature"]
    earlier = proved(pr, signer)
    attach_note(Repo(pr), commit(pr, {"more.txt": "more\n"}), earlier)
    assert judge(pr)[1] == ["proof", "proof"]
    proved(pr, signer, base="HEAD~1")
    assert judge(pr)[1] == ["proof", "proof"]


def test_a_proof_outlasts_a_moving_base_and_its_merge_but_not_an_update_of_the_branch(pr, signer):
    proved(pr, signer)
    on_main(pr, {"other.txt": "other\n"})
    assert judge(pr) == (["proved"], [])
    git(pr, "checkout", "-qb", "queue", "main")
    git(pr, "merge", "-q", "--no-edit", "pr")
    assert judge(pr) == (["proved", "merge"], [])
    git(pr, "checkout", "-q", "pr")
    git(pr, "merge", "-q", "--no-edit", "main")
    assert judge(pr) == (["unattested", "merge"], ["proof"])


def test_a_squash_passes_by_the_proof_of_its_original_head(pr, signer):
    commit(pr, {"more.txt": "more\n"})
    proved(pr, signer)
    squash(pr)
    assert judge(pr)[1] == ["proof"]
    assert judge(pr, original_head=lambda _: "pr") == (["squashed"], [])


@pytest.mark.parametrize("line", [0, 8], ids=["elsewhere", "beside the fix"])
def test_a_rebased_fix_passes_again_once_it_is_proved(root, signer, line):
    commit(root, {"long.txt": LONG})
    git(root, "checkout", "-qb", "pr")
    attested_commit(root, signer, {"long.txt": LONG.replace("line 10\n", "fixed\n")})
    on_main(root, {"long.txt": LONG.replace(f"line {line}\n", "moved on\n")})
    git(root, "rebase", "-q", "main")
    assert judge(root)[1]
    proved(root, signer)
    assert judge(root) == (["proved"], [])


def test_a_proof_keeps_the_bundle_of_the_fix_that_it_judges(root, signer):
    git(root, "checkout", "-qb", "pr")
    attested_commit(root, signer)
    proved(root, signer, outcome="not-proved")
    proved(root, signer)
    commit(root, {"more.txt": "more\n"})
    assert judge(root) == (["verified", "unattested"], [])


def test_a_proof_never_shows_that_maf_wrote_a_commit(root, signer):
    git(root, "checkout", "-qb", "pr")
    commit(root, {"a.txt": "a\n"})
    proved(root, signer)
    assert judge(root, require_all=True) == (["unattested"], ["requireAll"])
    commit(root, {"b.txt": "b\n"}, "Forged\n\nMaf-Run: 1")
    proved(root, signer)
    assert judge(root) == (["proved", "unverified"], ["bundle"])


def test_a_real_runs_trailer_and_a_proof_do_not_show_that_maf_wrote_another_change(root, signer):
    git(root, "checkout", "-qb", "pr")
    fix = attested_commit(root, signer)
    on_main(root, {"other.txt": "other\n"})
    git(root, "rebase", "-q", "main")
    proved(root, signer)
    assert judge(root, require_all=True) == (["proved"], [])
    commit(root, {"b.txt": "b\n"}, f"Forged\n\nMaf-Run: {fix.run_id}")
    proved(root, signer)
    assert judge(root, require_all=True) == (["proved", "unattested"], ["requireAll"])
