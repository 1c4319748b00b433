"""Proofs in the merge gate: whose commits need one, and which commits one covers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from maf_ci.attest import history
from maf_ci.attest.conditions import PROVE_AGAIN, Problem
from maf_ci.attest.history import Commit
from maf_ci.attest.verify import Attestation
from maf_ci.workspace.repo import Repo


@dataclass(frozen=True)
class Cover:
    """What the proof of a branch's head does for the branch's commits. It covers them when there are no problems."""

    problems: tuple[Problem, ...]
    scripted: bool = False


def needs_proof(email: str, globs: Sequence[str]) -> bool:
    """Brackets also stand for themselves, as in `*[bot]@users.noreply.github.com`."""
    spellings = [spelling for glob in globs for spelling in (glob, glob.replace("[", "[[]"))]
    return any(fnmatchcase(email.casefold(), spelling.strip().casefold()) for spelling in spellings)


def branches_in(
    repo: Repo, base: str, commits: Sequence[Commit], is_plain_merge: Callable[[Commit], bool]
) -> Iterator[tuple[str, Sequence[Commit]]]:
    """Each branch that the range brings to `base`, as what it was made against and its commits. The head is last.

    A pull request is one branch. A merge queue, or a push of merged pull requests, adds merges onto the base, and
    each of those brings a branch of its own.
    """
    if not commits:
        return
    yield base, commits
    by_sha = {commit.sha: commit for commit in commits}
    merges = []
    commit: Commit | None = commits[-1]
    while commit:
        if not is_plain_merge(commit):
            return
        merges.append(commit)
        commit = by_sha.get(commit.parents[0])
    for merge in merges:
        branch = history.commits_between(repo, *merge.parents)
        if branch:
            yield merge.parents[0], branch


def range_problems(repo: Repo, proof: Attestation, base: str, head: Commit) -> Iterator[Problem]:
    """A proof of fewer commits leaves some unjudged, and one of more compared the head with other tests."""
    merge_base = repo.merge_base(base, head.sha)
    if proof.evidence.parent != merge_base:
        cause = f"The head's proof starts at {proof.evidence.parent[:12]}, and this branch at {merge_base[:12]}."
        yield Problem("proof", cause, PROVE_AGAIN)


def no_proof(head: Commit, stale: Commit | None) -> Problem:
    if stale:
        cause = f"The proof is stale: it is of {stale.sha[:12]}, and the head is now {head.sha[:12]}."
        return Problem("proof", cause, PROVE_AGAIN)
    remedy = "Comment `/maf prove`, or run `maf prove`. If that was done elsewhere, fetch the notes."
    return Problem("proof", f"Its author's commits need a proof, and the head {head.sha[:12]} has none.", remedy)
