"""The repository's own fixers, which cost no model call."""

from functools import partial

from maf_ci.core.events import AttemptFinished, CommandRan
from maf_ci.core.signals import CheckResult
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.work.remaining import Remaining
from maf_ci.policy.rules import MAF_ITSELF

MAX_ROUNDS = 3


class Autofix:
    """Runs the `fix` command of each failing check, and undoes them all if they make things worse."""

    def __init__(self, judge: Judge, commands: Commands, changes: Changes, journal: Journal) -> None:
        self._judge = judge
        self._commands = commands
        self._changes = changes
        self._journal = journal

    def skip(self, baseline: Baseline) -> Remaining:
        """Gives all that fails, having fixed none of it."""
        return Remaining(self._judge, baseline, self._changes, self._commands)

    def run(self, baseline: Baseline) -> Remaining:
        """Gives what is left for the models."""
        remaining = Remaining(self._judge, baseline, self._changes, self._commands)
        start = self._changes.tree
        # One fixer's output can fail another's check, as a linter's does a formatter's.
        for _ in range(MAX_ROUNDS):
            if not self._one_round(remaining):
                break
        if self._changes.tree != start:
            self._undo_if_worse(remaining, start)
        self._changes.authored_from = self._changes.tree
        return remaining

    def _one_round(self, remaining: Remaining) -> bool:
        """Whether it changed anything."""
        before = self._changes.tree
        fixable = {spec.name for spec in self._commands.suite.specs if spec.fix}
        for result in remaining.failing:
            if result.name in fixable:
                self._journal.once(f"autofix/{result.name}", partial(self._run_fixer, result))
        if self._changes.tree == before:
            return False
        remaining.remeasure()
        return True

    def _run_fixer(self, result: CheckResult) -> CommandRan:
        before = self._changes.tree
        command = self._commands.run_fixer(result)
        denial = self._changes.undo_if_denied(MAF_ITSELF, before)
        if denial:
            self._journal.say(f"The fixer of {result.name} broke the policy. {denial.reason}", "warning")
        return CommandRan(name=result.name, command=command, changed_files=tuple(self._changes.paths(before)))

    def _undo_if_worse(self, remaining: Remaining, start: str) -> None:
        measured = remaining.remeasure()
        if not remaining.is_worse(measured):
            return
        reason, diff = remaining.objection(measured), self._changes.diff(start)
        undone = AttemptFinished(node="autofix", attempt=1, verdict="rolled-back", reason=reason, diff=diff)
        self._journal.note("autofix/undone", undone)
        self._changes.undo(start)
        remaining.remeasure()
