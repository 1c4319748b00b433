"""One golden test across its attempts, and the verdict that pytest's reports add up to."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from maf_ci.core.chat import Usage
from maf_ci.core.errors import MafError
from maf_ci.core.text import shorten
from maf_ci.goldens.recording import Unplayable
from maf_ci.goldens.results import CaseAttempt
from maf_ci.goldens.runner import OUTPUT_CHARACTERS
from maf_ci.goldens.session_folder import Outcome, Verdict
from maf_ci.goldens.trial import Trial
from maf_ci.goldens.verifiers import Check, GoldenRun, tidied
from maf_ci.security.redaction import Redactor


@dataclass
class Attempt:
    """One run of the test, from its setup to its teardown."""

    reports: list[pytest.TestReport] = field(default_factory=list)
    """Those of its subtests too."""
    trial: Trial | None = None
    fault: MafError | None = None
    """What kept it from a verdict."""

    @property
    def verdict(self) -> Verdict:
        if self.fault:
            return "stale" if isinstance(self.fault, Unplayable) else "error"
        if any(report.failed for report in self.reports):
            return "failed"
        # A subtest that is skipped leaves its test passed.
        skipped = [report for report in self.reports if report.skipped and not is_subtest(report)]
        if skipped:
            return "xfailed" if hasattr(skipped[0], "wasxfail") else "skipped"
        return "passed"

    @property
    def runs(self) -> list[GoldenRun]:
        return self.trial.runs if self.trial else []

    @property
    def messages(self) -> str:
        """Why it did not pass, in pytest's words."""
        return "\n".join(_message(report) for report in self.reports if not report.passed)

    def stored(self, number: int) -> CaseAttempt:
        redactor = self.trial.bench.redactor if self.trial else Redactor.for_environment()
        return CaseAttempt(
            attempt=number,
            passed=self.verdict == "passed",
            error=shorten(redactor.text(str(self.fault or "")), OUTPUT_CHARACTERS),
            output=shorten(self.runs[-1].output, OUTPUT_CHARACTERS) if self.runs else "",
            outcomes=() if self.fault else tuple(tidied(check, redactor.text) for check in self._checks()),
            usage=self.trial.usage if self.trial else Usage(),
        )

    def _checks(self) -> list[Check]:
        if self.trial and self.trial.case_checks and all(self.trial.case_checks) == (self.verdict == "passed"):
            return self.trial.case_checks
        if self.verdict == "passed":
            return [Check(kind="pytest", passed=True)]
        # Evolve trusts a gain less where only a judge had failed the golden, so the verifier's kind is kept.
        last = self.trial.checks[-1] if self.trial and self.trial.checks else None
        kind = last.kind if last is not None and not last.passed else "pytest"
        return [Check(kind=kind, passed=False, detail=self.messages)]


@dataclass
class Golden:
    """A golden passes when `needed` of its `allowed` attempts do."""

    needed: int
    allowed: int
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def passes(self) -> int:
        return sum(attempt.verdict == "passed" for attempt in self.attempts)

    @property
    def settled(self) -> bool:
        """No further attempt could change the verdict, which is then that of the last."""
        if self.last.verdict not in ("passed", "failed"):
            return True
        return self.passes >= self.needed or self.passes + self.allowed - len(self.attempts) < self.needed

    @property
    def runs(self) -> list[GoldenRun]:
        return [run for attempt in self.attempts for run in attempt.runs]

    def outcome(self, report: Path | None) -> Outcome:
        tasks = [task for attempt in self.attempts if attempt.trial for task in attempt.trial.tasks]
        roles = {role for role, _ in tasks}
        return Outcome(
            verdict=self.last.verdict,
            attempts=tuple(attempt.stored(number) for number, attempt in enumerate(self.attempts, 1)),
            role=roles.pop() if len(roles) == 1 else "",
            prompt=shorten("\n".join(dict.fromkeys(text for _, text in tasks if text)), OUTPUT_CHARACTERS),
            adapter=next((backend.adapter for run in self.runs for backend in run.record.backends), ""),
            report=report,
        )


def is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def _message(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else getattr(report.longrepr, "errorstring", report.longreprtext)
    return message if report.when == "call" else f"In its {report.when}: {message}"
