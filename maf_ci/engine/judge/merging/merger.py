"""Decides whether a fix must merge its base. If so, the run starts from git's merge, and has a new baseline."""

from dataclasses import replace

from maf_ci.checks.compare import failing
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.events import BaseMerged
from maf_ci.core.text import listed
from maf_ci.engine.judge.baseline import Baseline, take_baseline
from maf_ci.engine.judge.merging.sides import Sides
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.merge import Base, Merge
from maf_ci.engine.runtime.stops import CannotMerge
from maf_ci.policy.rules import MAF_ITSELF, Policy
from maf_ci.workspace.git.merges import merge_commits
from maf_ci.workspace.repo import Change, Repo
from maf_ci.workspace.submodules import newer_pin

MAX_CONFLICTS = 200
_BY_HAND = "Merge it by hand."


class Merger:
    """`base` is None when the branch holds all of it. `refusal` is the caller's reason to make no merge commit."""

    def __init__(
        self,
        base: Base | None,
        refusal: str,
        role: str,
        repo: Repo,
        policy: Policy,
        commands: Commands,
        changes: Changes,
        journal: Journal,
    ) -> None:
        self._base = base
        self._refusal = refusal
        self._role = role
        self._repo = repo
        self._policy = policy
        self._commands = commands
        self._changes = changes
        self._journal = journal

    def merge_if_needed(self, branch: Baseline) -> Baseline:
        """Takes the branch's own baseline, and gives the one that the run goes on with."""
        base, repo = self._base, self._repo
        if base is None:
            return branch
        try:
            merged = merge_commits(repo.git, repo.paths(), base.branch, base.tip)
        except GitError as error:
            self._journal.say(f"maf could not try a merge with {base.name}. {error}", "warning")
            return branch
        if len(merged.conflicts) > MAX_CONFLICTS:
            count = f"{len(merged.conflicts):,} files, and maf resolves at most {MAX_CONFLICTS}"
            return self._without_merging(branch, f"The branch conflicts with {base.name} in {count}. {_BY_HAND}")
        merge = Merge.of(repo, base, merged, self._commands.suite.generators)
        own_start = self._changes.start
        try:
            return self._with_conflicts(merge, branch) if merge.conflicts else self._if_it_fails(merge, branch)
        except BaseException:
            # A run that stops before it is a merge must not attest the base's changes as its own.
            if self._changes.merge is None:
                self._changes.start_from(own_start)
            raise

    def _with_conflicts(self, merge: Merge, branch: Baseline) -> Baseline:
        obstacle = self._obstacle(merge)
        if obstacle:
            paths = listed([conflict.path for conflict in merge.conflicts])
            return self._without_merging(branch, f"The branch conflicts with {merge.base.name} in {paths}. {obstacle}")
        self._start_from(merge)
        # When the branch touches no check's paths, the merge must still pass some.
        branch = replace(branch, specs=branch.specs or self._commands.suite.specs)
        sides = self._commit_to(merge, branch)
        # Files with markers show nothing when they are checked, so the base's results stand for the start's.
        return Baseline(
            replace(branch.assignment, base=self._repo.resolve(merge.base.tip, "tree")),
            specs=branch.specs,
            results=sides.on_base,
            rewrote=branch.rewrote,
            flaky=branch.flaky,
            inherited=sides.inherited(),
            # CI cannot have run on this merge, so a job that failed there is only named.
            only_in_ci=tuple(job.model_copy(update={"log": ""}) for job in branch.only_in_ci),
            findings=branch.findings,
            sides=sides,
        )

    def _if_it_fails(self, merge: Merge, branch: Baseline) -> Baseline:
        """The trial costs a run of the checks, so a branch that fails alone gets it only if CI shows more."""
        own = failing(branch.own(branch.results))
        if merge.tree == self._changes.start or (own and not any(job.log for job in branch.only_in_ci)):
            return branch
        self._journal.say(f"Trying the checks on a merge with {merge.base.name}.")
        merged = self._try(merge, branch)
        new = sorted(failing(merged.own(merged.results)) - own - branch.flaky) if merged else []
        obstacle = self._obstacle(merge) if new else ""
        if merged and new and not obstacle:
            return replace(merged, findings=branch.findings, sides=self._commit_to(merge, branch))
        self._commands.start_from(merge.base.branch, self._repo.resolve(merge.base.branch, "tree"))
        if obstacle:
            return self._without_merging(branch, f"Once merged with {merge.base.name}, {listed(new)} fails. {obstacle}")
        return branch

    def _try(self, merge: Merge, branch: Baseline) -> Baseline | None:
        assignment = replace(branch.assignment, base=self._repo.resolve(merge.base.tip, "tree"))
        try:
            self._start_from(merge)
            return take_baseline(assignment, self._commands, self._changes, self._journal)
        except (ConfigError, GitError) as error:
            self._journal.say(f"The checks could not run on a merge with {merge.base.name}. {error}", "warning")
            return None

    def _start_from(self, merge: Merge) -> None:
        # Tools that ask git for the version or for the files must see both sides. No ref holds this commit.
        commit = self._repo.commit(merge.tree, merge.base.branch, "Merge the base\n", merge.base.tip)
        self._commands.start_from(commit, merge.tree)

    def _commit_to(self, merge: Merge, branch: Baseline) -> Sides:
        paths = tuple(conflict.path for conflict in merge.conflicts)
        self._journal.note("merge", BaseMerged(commit=merge.base.tip, name=merge.base.name, conflicts=paths))
        self._changes.merge = merge
        return Sides(self._repo, self._commands, self._changes, merge, branch.specs, branch.results)

    def _without_merging(self, branch: Baseline, why: str) -> Baseline:
        """What the branch needs for itself is still done. With nothing of that kind, the run has failed."""
        if not (branch.assignment.has_task or branch.own(branch.results) or branch.findings):
            raise CannotMerge(why)
        self._journal.say(why, "warning")
        return branch

    def _obstacle(self, merge: Merge) -> str:
        """Why maf cannot deliver this merge, with the remedy."""
        if self._refusal:
            return f"{self._refusal} {_BY_HAND}"
        history = self._repo.history
        boundary = history.shallow_boundary()
        if boundary and not boundary.isdisjoint(history.unshared(merge.base.branch, merge.base.tip)):
            return "This shallow clone lacks history that the merge needs. Run `git fetch --unshallow`."
        for conflict in merge.submodules:
            if newer_pin(self._repo, conflict) is None:
                return (
                    f"maf takes the newer commit of a submodule, but {conflict.path} is not checked out with both, "
                    f"or neither follows the other. {_BY_HAND}"
                )
        for conflict in merge.conflicts:
            role = self._role if conflict in merge.for_models else MAF_ITSELF
            ruling = self._policy.decide_change(role, Change(conflict.path, "M"))
            if ruling.verdict == "Deny":
                return f"The policy forbids changing {conflict.path}. {ruling.reason} {_BY_HAND}"
            if role != MAF_ITSELF and not self._policy.readable(role, conflict.path):
                return f"The policy keeps {conflict.path} from the model. {_BY_HAND}"
        return ""
