"""What is left to fix, and what to tell a model that is not there yet."""

from collections.abc import Sequence

from maf_ci.checks.describe import describe
from maf_ci.checks.integrity import Suspect
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import listed
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.facts import Measurement
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands

_SLOW_SUITE_SECONDS = 10


class Remaining:
    """The failures that remain. It asks the judge about the run's files while they are still being worked on."""

    def __init__(self, judge: Judge, baseline: Baseline, changes: Changes, commands: Commands) -> None:
        self.baseline = baseline
        self.failing = baseline.own(baseline.results)
        """What was last seen to fail, less what the run leaves alone."""
        self.last_described: Sequence[CheckResult] = ()
        """The results behind the latest objection."""
        self._judge = judge
        self._changes = changes
        self._commands = commands
        if self.has_open_conflicts:
            self.failing = ()
        elif baseline.has_conflicts:
            self.remeasure()

    @property
    def has_open_conflicts(self) -> bool:
        """Whether the work began with conflicts that only a model can resolve."""
        return bool(self._changes.merge and self._changes.merge.for_models)

    @property
    def has_problems(self) -> bool:
        return bool(self.failing or self.baseline.findings)

    def remeasure(self) -> Measurement:
        """Runs the checks on the current tree, and brings `failing` up to date."""
        measured = self._judge.measure(self.baseline)
        self.failing = self.baseline.own(measured.results)
        return measured

    def suspects(self) -> list[Suspect]:
        return self._judge.suspects(self.baseline)

    def quick_objection(self) -> str:
        """In a slow suite, the failing tests alone, so that a wrong attempt does not cost a full run."""
        commands = self._commands
        tests = [result for result in self.failing if any(one.test_id for one in result.failures)]
        if not (tests and self._changes.exist) or self.baseline.seconds < _SLOW_SUITE_SECONDS:
            return ""
        again = commands.measure("targeted", "targeted", lambda: commands.suite.rerun(tests)).results
        still_failing = self.last_described = self.baseline.own(again)
        return f"These still fail:\n\n{describe(still_failing)}" if still_failing else ""

    def objection(self, measured: Measurement) -> str:
        parts = []
        if measured.problems:
            opening = "The checks still fail."
            if measured.comparison.regressed:
                opening += f" Your change broke: {listed(measured.comparison.regressed)}."
            self.last_described = self.baseline.own(measured.results)
            parts.append(f"{opening}\n\n{describe(self.last_described)}")
        if measured.comparison.missing:
            parts.append(f"These ran before and must run and pass now: {listed(measured.comparison.missing)}.")
        if measured.rewrote:
            parts.append(f"Running the checks changed tracked files: {listed(measured.rewrote)}.")
        return "\n\n".join(parts)

    def is_worse(self, measured: Measurement) -> bool:
        # If setup failed in the baseline, no check ran, so nothing counts as a regression.
        # And to undo the resolution of a conflict would only bring its markers back.
        return measured.comparison.worse and not (self.baseline.failed_install or self.has_open_conflicts)
