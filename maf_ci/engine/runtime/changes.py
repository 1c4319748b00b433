"""What a run has changed, and what the policy makes of it."""

import functools

from maf_ci.core.verdicts import Decision
from maf_ci.engine.runtime.merge import Merge
from maf_ci.policy.builtin import GENERATED
from maf_ci.policy.locks import is_known_lock, pins_the_same
from maf_ci.policy.rules import MAF_ITSELF, Policy
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.files import WorkingFiles
from maf_ci.workspace.repo import Change, Repo
from maf_ci.workspace.trees import read_texts


class Changes:
    """Compares the run's current tree with earlier ones. `since` is a tree, and by default the starting one."""

    def __init__(self, repo: Repo, files: WorkingFiles, policy: Policy, redactor: Redactor) -> None:
        self.start = files.tree
        self.authored_from = files.tree
        """The tree that the models began on. What came before is the work of the repository's own fixers."""
        self.merge: Merge | None = None
        """Set once the run is to merge its base. `start` is then git's own merge, which is no change of the run's."""
        self.starts = {files.tree}
        """Every tree that has been `start`. A resumed run makes them again."""
        self._repo = repo
        self._files = files
        self._policy = policy
        self._redactor = redactor
        self._compare = functools.cache(repo.changes)
        self._plain: dict[tuple[str, str], str] = {}

    @property
    def tree(self) -> str:
        return self._files.tree

    @property
    def exist(self) -> bool:
        return self.tree != self.start or self.has_conflicts

    @property
    def has_conflicts(self) -> bool:
        """Whether the run began on a merge with conflicts. To leave one as git left it may be to resolve it."""
        return bool(self.merge and self.merge.conflicts)

    @property
    def written_from(self) -> str:
        """The tree that the models' own lines were added to. Lines that they took from a side of a merge are in it."""
        if not (self.merge and self.merge.for_models):
            return self.authored_from
        trees = (self.authored_from, self.tree)
        if trees not in self._plain:
            self._plain[trees] = self.merge.nearest_plain(self._repo, *trees)
        return self._plain[trees]

    def start_from(self, tree: str) -> None:
        self._files.reset(tree)
        self.start = self.authored_from = tree
        self.starts.add(tree)

    def undo(self, since: str) -> None:
        self._files.reset(since)

    def between(self, old: str, new: str) -> list[Change]:
        return self._compare(old, new) if old != new else []

    def paths_between(self, old: str, new: str) -> list[str]:
        return [change.path for change in self.between(old, new)]

    def paths(self, since: str = "") -> list[str]:
        return self.paths_between(since or self.start, self.tree)

    def diff(self, since: str = "", role: str = "") -> str:
        """Redacted, and without the files that `role` may not read."""
        paths = [path for path in self.paths(since) if not role or self._policy.readable(role, path)]
        if not paths:
            return ""
        return self._redactor.text(self._repo.diff(since or self.start, self.tree, paths))

    def rulings(self, role: str, since: str, *, generator: bool = False, by: str = "") -> dict[str, Decision]:
        """The changed files that the policy does not simply allow.

        A generator may write its outputs. The role that called it may have edited it, so it answers for any other file.
        """
        self._policy.require_intended_reach(self.paths(since))
        rulings = {}
        for change in self.between(since, self.tree):
            policy = self.policy_for(change.path, since)
            decision = policy.decide_change(role, change, by)
            if generator and decision.rule_id.startswith(GENERATED):
                decision = policy.decide_change(MAF_ITSELF, change)
            if decision.verdict != "Allow":
                rulings[change.path] = decision
        return rulings

    def policy_for(self, path: str, since: str) -> Policy:
        """The rules that bind this file as it now is."""
        if is_known_lock(path):
            old, new = (read_texts(self._repo, tree, [path]).get(path) for tree in (since, self.tree))
            if old is not None and new is not None and pins_the_same(path, old, new):
                return self._policy.without_lock_rule()
        return self._policy

    def unreadable(self, since: str, *, outputs_of: str = "") -> dict[str, str]:
        """The new or changed files whose effect neither the gate nor the verdict can read, each with the reason.

        `outputs_of` is the role that ran a generator, whose declared outputs do not count.
        """
        if since == self.tree:
            return {}
        entries = self._repo.diffs.entries(since, self.tree)
        binary = set(self._repo.diffs.binary_paths(since, self.tree))
        # Only the repository's own files may move freely. One that the run wrote is no more readable for a new name.
        there_before = {change.old.id for change in self._repo.diffs.entries(self.start, self.tree)}
        reasons = {}
        for change in entries:
            if outputs_of and self._policy.decide(outputs_of, "fs.write", [change.path]).rule_id.startswith(GENERATED):
                continue
            if change.new.is_blob and not change.new.is_file:
                reasons[change.path] = "A symbolic link gives a file a second name, under which it was not examined."
            elif change.new.is_file and change.path in binary and change.new.id not in there_before:
                reasons[change.path] = "A model wrote this binary file, which no review can read."
        return reasons

    def undo_if_denied(self, role: str, since: str, *, generator: bool = False, by: str = "") -> Decision | None:
        """Holds what a command changed to the same rules as what tools write. Gives the denial, if there is one."""
        for path, decision in self.rulings(role, since, generator=generator, by=by).items():
            if decision.verdict == "Deny":
                self.undo(since)
                return decision.model_copy(update={"reason": f"It changed {path}, and was undone. {decision.reason}"})
        return None
