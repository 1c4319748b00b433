"""maf's own part in resolving a merge: submodules, generated files, and the sides that a model chooses."""

import re
from functools import partial

from maf_ci.config.checks import Generator
from maf_ci.core.events import CommandRan, SideChosen
from maf_ci.core.text import listed
from maf_ci.engine.interface.seams import Verdict
from maf_ci.engine.judge.merging.dropped import Dropped, dropped_work
from maf_ci.engine.judge.merging.unresolved import unresolved
from maf_ci.engine.runtime.approvals import Approvals
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.merge import Merge
from maf_ci.engine.runtime.stops import CannotMerge
from maf_ci.engine.work.attempt import Attempt
from maf_ci.policy.builtin import LOCK_FILES
from maf_ci.policy.rules import MAF_ITSELF, Policy
from maf_ci.tools.excerpts import shortened
from maf_ci.workspace.files import WorkingFiles
from maf_ci.workspace.git.merges import BASE, BRANCH, Conflict
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.submodules import newer_pin
from maf_ci.workspace.trees import edited, read_texts, with_texts

_KEEP = re.compile(rf"^[ \t*`>-]*KEEP ({BRANCH}|{BASE})[*`]*: *`?(.+?)[*`\s]*$", re.MULTILINE | re.IGNORECASE)
# Generators lay a list out anew when it grows, so only what stands between its brackets and commas is compared.
_LOCK_VALUE = re.compile(r"[^\s,\[\]{}]+")
_SHOWN_LINES = 5


class Conflicts:
    """Does nothing in a run that merges nothing."""

    def __init__(
        self,
        repo: Repo,
        policy: Policy,
        files: WorkingFiles,
        commands: Commands,
        changes: Changes,
        approvals: Approvals,
        journal: Journal,
    ) -> None:
        self._repo = repo
        self._policy = policy
        self._files = files
        self._commands = commands
        self._changes = changes
        self._approvals = approvals
        self._journal = journal

    def settle_without_a_model(self) -> None:
        """Generated files wait for the models' conflicts, since their sources may be among those."""
        merge = self._changes.merge
        if not (merge and merge.conflicts):
            return
        for conflict in merge.submodules:
            self._journal.once(f"merge/submodule/{conflict.path}", partial(self._take_newer_pin, conflict))
        if merge.submodules:
            self._commands.follow_submodules()
        # Until then they hold all that git merged, and the base's side of each conflict, so that `setup` can read them.
        texts = {path: merge.marked[path].favouring_base() for path in merge.generated if path in merge.marked}
        self._files.reset(with_texts(self._repo, self._files.tree, texts))
        if not merge.for_models:
            failure = self._rebuild(merge)
            if failure:
                raise CannotMerge(f"{failure}\nMerge {merge.base.name} by hand.")

    def objection(self, attempt: Attempt, answer: str) -> Verdict | None:
        """Finishes what the attempt resolved, and says what it left open."""
        merge, state = self._changes.merge, attempt.state
        if not (merge and state.role.writes):
            return None
        self._keep_chosen_sides(merge, attempt, answer)
        if not state.last_writer:
            return None
        still_open = unresolved(self._repo, merge, self._files.tree, self._journal.record)
        if still_open:
            lines = [f"- {path}: {why}" for path, why in still_open.items()]
            return Verdict("recover", "The merge is not finished.\n\n" + "\n".join(lines))
        failure = self._rebuild(merge) if merge.for_models else ""
        if failure:
            return Verdict("recover", failure)
        if attempt.attempt == 1 and state.can_recover and self._files.tree != state.start_tree:
            return self._about_dropped_work(merge, state.role.role)
        return None

    def _take_newer_pin(self, conflict: Conflict) -> CommandRan:
        pin = newer_pin(self._repo, conflict)
        assert pin is not None
        self._files.reset(edited(self._repo, self._files.tree, (), {conflict.path: pin}))
        return CommandRan(name="the newer commit of a submodule", command="", changed_files=(conflict.path,))

    def _keep_chosen_sides(self, merge: Merge, attempt: Attempt, answer: str) -> None:
        choices = {one.path: one for one in merge.for_models if one.path not in merge.marked}
        for side, path in _KEEP.findall(answer):
            if path in choices:
                keep = partial(self._keep, choices[path], side.lower(), attempt.node.id)
                self._journal.once(f"{attempt.key}/keep/{side.lower()}/{path}", keep)

    def _keep(self, conflict: Conflict, side: str, node: str) -> SideChosen:
        entry = conflict.branch if side == BRANCH else conflict.base
        self._files.reset(
            edited(self._repo, self._files.tree, [conflict.path], {conflict.path: entry} if entry else {})
        )
        return SideChosen(node=node, path=conflict.path, side=side)

    def _rebuild(self, merge: Merge) -> str:
        """Gives what went wrong, if anything did."""
        for generator in dict.fromkeys(merge.generated.values()):
            ran = self._journal.once(f"merge/generate/{generator.name}", partial(self._generate, merge, generator))
            if ran.failure:
                return ran.failure
        self._accept_known_locks(merge)
        return ""

    def _generate(self, merge: Merge, generator: Generator) -> CommandRan:
        before = self._files.tree
        outputs = {
            one.path: one.base for one in merge.conflicts if merge.generated.get(one.path) == generator and one.base
        }
        # A generator may be unable to read a mixture of both sides. It then starts again from the base's file.
        for start in dict.fromkeys([before, edited(self._repo, before, (), outputs)]):
            self._files.reset(start)
            self._commands.install()
            with self._files.editing():
                result = self._commands.generate(generator.name)
            if result.ok:
                break
        denial = self._changes.undo_if_denied(MAF_ITSELF, before)
        failure = ""
        if denial or not result.ok:
            self._changes.undo(before)
            said = denial.reason if denial else result.output
            failure = f"`{generator.run}` could not rebuild {listed(list(outputs))}.\n\n{said}"
        changed = tuple(self._changes.paths(before))
        return CommandRan(name=generator.name, command=generator.run, changed_files=changed, failure=failure)

    def _accept_known_locks(self, merge: Merge) -> None:
        """A rebuilt lock file needs no approval if each name, version, address and hash in it is one of a side's."""
        rulings = self._changes.rulings(MAF_ITSELF, merge.tree)
        locks = [path for path in merge.generated if path in rulings and rulings[path].rule_id == LOCK_FILES]
        for path, text in read_texts(self._repo, self._files.tree, merge.marked.keys() & locks).items():
            _, branch, base = merge.marked[path].versions
            if set(_LOCK_VALUE.findall(text)) <= set(_LOCK_VALUE.findall(f"{branch} {base}")):
                self._approvals.cover([path])

    def _about_dropped_work(self, merge: Merge, role: str) -> Verdict | None:
        """Said once. A model that means it answers again, and a person then decides."""
        dropped = [one for one in dropped_work(self._repo, merge, self._files.tree) if one.needs_a_person and one.lines]
        if not dropped:
            return None
        items = [f"- {one.path}: it {one.what}{self._examples(merge, role, one)}" for one in dropped]
        advice = "Restore that work. If it must go, change nothing and say why: a person will then be asked."
        return Verdict("recover", "\n".join(["Your merge drops work of one side.", "", *items, advice]))

    def _examples(self, merge: Merge, role: str, dropped: Dropped) -> str:
        """Only lines that the role could read in the file. Out of their place, a key's lines look like no secret."""
        path = dropped.path
        if not self._policy.readable(role, path):
            return ""
        texts = [read_texts(self._repo, tree, [path]).get(path, "") for tree in (merge.tree, self._files.tree)]
        visible = {line.strip() for text in texts for line in self._journal.redactor.text(text).split("\n")}
        lines = [shortened(line) for line in dropped.lines if line in visible][:_SHOWN_LINES]
        return f", such as {lines}" if lines else ""
