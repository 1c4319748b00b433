"""The repository's fixers, run on a model's change so that layout never costs another attempt."""

from functools import partial

from maf_ci.core.errors import ConfigError
from maf_ci.core.events import CommandRan
from maf_ci.core.signals import CheckResult
from maf_ci.engine.judge.facts import Measurement
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.work.autofix import MAX_ROUNDS
from maf_ci.engine.work.remaining import Remaining


class Tidy:
    """Runs the `fix` command of each check that a model's change fails."""

    def __init__(self, commands: Commands, changes: Changes, journal: Journal) -> None:
        self._commands = commands
        self._changes = changes
        self._journal = journal

    def run(self, role: str, remaining: Remaining, untidy: Measurement) -> Measurement:
        """Gives the checks on the tree that it leaves. That is the model's own, if the fixers broke anything."""
        changes = self._changes
        start, measured = changes.tree, untidy
        if start == changes.authored_from:
            return untidy
        fixable = {spec.name for spec in self._commands.suite.specs if spec.fix}
        for _ in range(MAX_ROUNDS):
            before = changes.tree
            for result in remaining.failing:
                if result.name in fixable:
                    self._journal.once(f"tidy/{result.name}", partial(self._run_fixer, role, result))
            if changes.tree == before:
                break
            measured = remaining.remeasure()
        # A check such as `prettier --check . && eslint .` shows its next failure only once the first is gone.
        targets = fixable & {one.check for one in untidy.problems}
        if _faults(measured, targets) <= _faults(untidy, targets):
            return measured
        self._journal.say("The fixers' changes were undone, since they broke a check.")
        changes.undo(start)
        return remaining.remeasure()

    def _run_fixer(self, role: str, result: CheckResult) -> CommandRan:
        changes = self._changes
        before, written = changes.tree, set(changes.paths(changes.authored_from))
        try:
            command = self._commands.run_fixer(result)
        except ConfigError as error:
            # The model can still do by hand what the fixer would have done.
            return CommandRan(name=result.name, command="", failure=str(error))
        # The role may have edited the fixer, which therefore gets no more rights than the role has used.
        beyond = [
            path
            for path, ruling in changes.rulings(role, before).items()
            if ruling.verdict == "Deny" or path not in written
        ]
        if beyond or changes.unreadable(before):
            changes.undo(before)
        return CommandRan(name=result.name, command=command, changed_files=tuple(changes.paths(before)))


def _faults(measured: Measurement, besides: set[str]) -> set[object]:
    problems = [one for one in measured.problems if one.check not in besides]
    return {*problems, *measured.comparison.missing, *measured.rewrote}
