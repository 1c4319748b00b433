"""The merge gate: maf's commits need their bundles, and some authors' a proof. Nothing under test is run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from maf_ci.attest import history
from maf_ci.attest.conditions import RUN_AGAIN, Problem, unmet
from maf_ci.attest.dsse import Unverified
from maf_ci.attest.evidence import Evidence
from maf_ci.attest.finder import BundleFinder
from maf_ci.attest.history import Commit
from maf_ci.attest.keys import Key
from maf_ci.attest.merges import unmet_by_merge
from maf_ci.attest.notes import FETCH_NOTES
from maf_ci.attest.proofs import Cover, branches_in, needs_proof, no_proof, range_problems
from maf_ci.attest.trust import keys_at
from maf_ci.attest.verdicts import CommitVerdict, RangeVerdict, Status
from maf_ci.attest.verify import Attestation, verify_bundle
from maf_ci.config.names import locate
from maf_ci.config.verify import VERIFY_FILE, VerifyRules
from maf_ci.workspace.repo import Repo

_NO_BUNDLE = Problem("bundle", "No bundle was found for it.", f"Run `{FETCH_NOTES}`; if it has none, drop the commit.")
_UNATTESTED = Problem("requireAll", "Every commit needs a bundle, and this one has none.", "Make the change with maf.")
_ANOTHER_CHANGE = Problem(
    "requireAll", "It names a run that made another change, or made it among other lines.", RUN_AGAIN
)
_REBASED = Problem(
    "allowRebase",
    "It was rebased: the change is the same, but the checks ran on another parent.",
    f"Comment `/maf prove` or run `maf prove`, or set allowRebase in {VERIFY_FILE}.",
)


def verify_range(
    repo: Repo,
    base: str,
    head: str,
    *,
    trusted_ref: str | None = None,
    keys: Sequence[Key] | None = None,
    secret: str | None = None,
    repository: str = "",
    require_all: bool = False,
    fetch_bundle: Callable[[str], bytes | None] | None = None,
    original_head: Callable[[str], str | None] | None = None,
) -> RangeVerdict:
    """Keys and rules come from `trusted_ref`, by default `base`.

    `fetch_bundle` gets a run's bundle when no note holds it. `original_head` names the head of the pull request that
    a squashed commit was made from.
    """
    base, head = repo.resolve(base), repo.resolve(head)
    trusted = repo.resolve(trusted_ref) if trusted_ref else base
    rules = _rules_at(repo, trusted)
    gate = _Gate(
        repo=repo,
        keys=keys or keys_at(repo, trusted, secret),
        rules=rules.model_copy(update={"require_all": True}) if require_all else rules,
        repository=repository,
        finder=BundleFinder(repo, fetch_bundle),
        original_head=original_head,
    )
    return RangeVerdict(gate.judge_all(base, history.commits_between(repo, base, head), squashes=True))


def _rules_at(repo: Repo, commit: str) -> VerifyRules:
    blobs = repo.objects.blobs(commit, [".maf/"])
    name = locate(blobs, "verify")
    if name:
        from maf_ci.config.files import parse_yaml, validate

        return validate(VerifyRules, parse_yaml(repo.objects.read(blobs[name]), name) or {}, name)
    return VerifyRules.model_construct()


@dataclass(frozen=True)
class _Gate:
    """Judges commits with the keys and rules of the trusted ref."""

    repo: Repo
    keys: Sequence[Key]
    rules: VerifyRules
    repository: str
    finder: BundleFinder
    original_head: Callable[[str], str | None] | None

    def judge_all(self, base: str, commits: Sequence[Commit], *, squashes: bool) -> tuple[CommitVerdict, ...]:
        covers = self._covers(base, commits)
        verdicts = []
        for commit, note in zip(commits, self.finder.notes_on(commits), strict=True):
            cover = covers[commit.sha]
            verdict = self._judge(commit, note, squashes, proved=not cover.problems)
            verdicts.append(self._under(cover, verdict, squashes))
        return tuple(verdicts)

    def _covers(self, base: str, commits: Sequence[Commit]) -> dict[str, Cover]:
        """For each commit, a good proof of a branch that holds it, or else what is wrong with its branch's proof."""
        covers: dict[str, Cover] = {}
        for start, branch in branches_in(self.repo, base, commits, self._is_plain_merge):
            cover = self._cover(start, branch)
            for commit in branch:
                if commit.sha not in covers or covers[commit.sha].problems:
                    covers[commit.sha] = cover
        return covers

    def _cover(self, base: str, branch: Sequence[Commit]) -> Cover:
        head = branch[-1]
        try:
            proof = self._proof_of(head)
        except Unverified as error:
            return Cover((Problem("signature", f"The head's note: {error.cause}", error.remedy),))
        if proof is None:
            return Cover((no_proof(head, self._last_proved(branch[:-1]) if self.rules.require_proof else None),))
        problems = (*range_problems(self.repo, proof, base, head), *unmet(proof, self.rules, self.repository))
        return Cover(problems, proof.evidence.scripted)

    def _proof_of(self, commit: Commit) -> Attestation | None:
        """Raises Unverified if the commit's note is not authentic."""
        note = next(self.finder.notes_on([commit]))
        if note is None:
            return None
        attestation = verify_bundle(note, self.keys)
        evidence = attestation.evidence
        return attestation if evidence.proof and (evidence.commit, evidence.tree) == (commit.sha, commit.tree) else None

    def _last_proved(self, commits: Sequence[Commit]) -> Commit | None:
        for commit in reversed(commits):
            with suppress(Unverified):
                if self._proof_of(commit):
                    return commit
        return None

    def _under(self, cover: Cover, verdict: CommitVerdict, squashes: bool) -> CommitVerdict:
        """The verdict on a commit, once the proof of its branch is counted."""
        commit = verdict.commit
        # A plain merge adds nothing, and a squash has been judged by its original commits.
        if verdict.status in ("merge", "squashed"):
            return verdict
        if not cover.problems:
            status = "proved" if verdict.status == "unattested" and not verdict.problems else verdict.status
            return replace(verdict, status=status, scripted=verdict.scripted or cover.scripted)
        if not needs_proof(commit.author_email, self.rules.require_proof):
            return verdict
        squashed = self._as_squash(commit, (), like_a_rebase=False) if squashes and not commit.claims_maf else None
        return squashed or replace(verdict, problems=(*verdict.problems, *cover.problems))

    def _judge(self, commit: Commit, note: bytes | None, squashes: bool, *, proved: bool) -> CommitVerdict:
        """By the bundle of the run that made the commit. `proved` says that a good proof covers it too."""
        if not commit.claims_maf and not self.rules.require_all:
            return CommitVerdict(commit, "merge" if self._is_plain_merge(commit) else "unattested")
        problems: list[Problem] = []
        others: list[Attestation] = []
        for bundle in chain([note] if note else [], *map(self.finder.of_run, commit.run_ids)):
            try:
                attestation = verify_bundle(bundle, self.keys)
            except Unverified as error:
                problems.append(Problem("signature", error.cause, error.remedy))
                continue
            if attestation.evidence.proof:
                continue
            if (attestation.evidence.commit, attestation.evidence.tree) == (commit.sha, commit.tree):
                failures = (
                    *unmet(attestation, self.rules, self.repository),
                    *unmet_by_merge(self.repo, commit, attestation.evidence),
                )
                status: Status = "unverified" if failures else "verified"
                return CommitVerdict(commit, status, failures, attestation.evidence.scripted)
            others.append(attestation)
        rebased = next((other for other in others if self._is_rebase(commit, other.evidence)), None)
        if squashes:
            squashed = self._as_squash(commit, others, rebased is not None)
            if squashed:
                return squashed
        # A rebase may alter the lines around a change. The proof has judged the result, whatever it is.
        moved = rebased or next((other for other in others if _was_moved(commit, other.evidence)), None)
        if moved and proved:
            if self.rules.require_all and not rebased:
                # Anyone can copy a run's trailer, so only the same change shows that maf wrote this commit.
                return CommitVerdict(commit, "unattested", (_ANOTHER_CHANGE,))
            failures = tuple(unmet(moved, self.rules, self.repository))
            return CommitVerdict(commit, "rebased" if failures else "proved", failures, moved.evidence.scripted)
        if rebased:
            refused = () if self.rules.allow_rebase else (_REBASED,)
            failures = (*unmet(rebased, self.rules, self.repository), *refused)
            return CommitVerdict(commit, "rebased", failures, rebased.evidence.scripted)
        problems += [_mismatch(commit, other.evidence) for other in others]
        if commit.claims_maf:
            return CommitVerdict(commit, "unverified", tuple(dict.fromkeys(problems)) or (_NO_BUNDLE,))
        if self._is_plain_merge(commit):
            return CommitVerdict(commit, "merge")
        return CommitVerdict(commit, "unattested", (_UNATTESTED,))

    def _is_plain_merge(self, commit: Commit) -> bool:
        """Whether the commit is a merge that adds nothing of its own, as "Update branch" and merge queues make."""
        return len(commit.parents) == 2 and history.merged_tree(self.repo, *commit.parents) == commit.tree

    def _is_rebase(self, commit: Commit, evidence: Evidence) -> bool:
        named_here = bool(self.repository and evidence.repository)
        return (
            _was_moved(commit, evidence)
            and history.change_of(self.repo, commit.parents[0], commit.sha) == evidence.change_sha256
            # With no names to compare, only shared history shows that the run was in this repository.
            and (named_here or history.is_here(self.repo, evidence.parent))
        )

    def _as_squash(self, commit: Commit, others: Sequence[Attestation], like_a_rebase: bool) -> CommitVerdict | None:
        if len(commit.parents) != 1:
            return None
        parent = commit.parents[0]
        named = self.original_head(commit.sha) if self.original_head else None
        guessed = (other.evidence.commit for other in reversed(others) if other.evidence.commit)
        heads = [self.repo.resolve(named)] if named else [head for head in guessed if history.is_here(self.repo, head)]
        for head in heads:
            originals = history.commits_between(self.repo, parent, head)
            several = sum(len(original.parents) == 1 for original in originals) > 1
            if (
                # A commit that matches one change out of several is a rebase, not a squash. A squash of a single commit
                # looks like a rebase, so it counts only when the host names the original head.
                (not like_a_rebase if several else named)
                and originals
                and commit not in originals
                and {run_id for original in originals for run_id in original.run_ids}.issuperset(commit.run_ids)
                and (not commit.by_bot or any(original.claims_maf for original in originals))
                and history.merged_tree(self.repo, parent, head) == commit.tree
            ):
                return _squashed(commit, RangeVerdict(self.judge_all(parent, originals, squashes=False)))
        return None


def _was_moved(commit: Commit, evidence: Evidence) -> bool:
    """Whether the commit names this run alone, and sits on another parent than the run's commit did."""
    is_of_run = evidence.commit is not None and evidence.merge is None and commit.run_ids == (evidence.run_id,)
    return is_of_run and len(commit.parents) == 1 and commit.parents[0] != evidence.parent


def _squashed(commit: Commit, originals: RangeVerdict) -> CommitVerdict:
    problems = tuple(
        Problem(found.condition, f"Original commit {each.commit.sha[:12]}: {found.cause}", found.remedy)
        for each in originals.commits
        for found in each.problems
    )
    scripted = any(each.scripted for each in originals.commits)
    return CommitVerdict(commit, "squashed", problems, scripted, originals.unattested)


def _mismatch(commit: Commit, evidence: Evidence) -> Problem:
    if evidence.commit is None:
        return Problem("commit", f"Run {evidence.run_id} made no commit, so its bundle vouches for none.", RUN_AGAIN)
    named = f"The bundle names commit {evidence.commit[:12]}"
    if commit.parents == (evidence.parent,):
        return Problem("commit", f"{named}; this one was amended.", "Restore that commit, and add yours on top.")
    return Problem(
        "commit",
        f"{named}; this one has another parent, and another change or history.",
        "If it was rebased, run `maf prove`. If it is a squash, fetch the pull request's commits and pass "
        "--original-head. Otherwise drop it.",
    )
