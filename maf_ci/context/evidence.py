"""What is known of a fault before any code is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maf_ci.context.spectrum import Spectrum
from maf_ci.core.findings import Finding
from maf_ci.core.signals import CheckResult

_MAX_PLACES = 50


@dataclass(frozen=True)
class FaultEvidence:
    """Everything that may point to the faulty code: the task, failures, findings, changed lines and coverage."""

    task: str
    failing: Sequence[CheckResult]
    findings: Sequence[Finding]
    changed: Mapping[str, Sequence[int]]
    spectrum: Spectrum


def failure_places(failing: Sequence[CheckResult], findings: Sequence[Finding]) -> list[str]:
    """The files that the failures and findings name."""
    failures = [failure for result in failing for failure in result.failures]
    paths = [path for failure in failures for path in (failure.file, *(frame.file for frame in failure.frames))]
    return list(dict.fromkeys(filter(None, [*paths, *(finding.file for finding in findings)])))[:_MAX_PLACES]
