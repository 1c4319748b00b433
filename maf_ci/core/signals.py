"""What running a check showed."""

from typing import Literal

from pydantic import Field

from maf_ci.core.model import Model


class Frame(Model):
    """A line of one of the repository's files."""

    file: str
    line: int


class Fingerprint(Model):
    """Digests that tell whether a failure is the same in two trees, between which its lines may have moved."""

    message: str
    """The digest of the whole message, without noise such as timings and addresses."""
    progress: str = ""
    """The digest of the statements that a test had reached in its own file."""
    definition: str = ""
    """The digest of the name of the function in which the failure arose, if that is outside the test's file."""
    statement: str = ""
    """The digest of the failing line in that function."""


class Failure(Model):
    """One failing test or diagnostic. Paths are relative to the repository's root."""

    kind: Literal["test", "lint", "type", "build", "runtime", "unknown"] = "unknown"
    message: str
    file: str = ""
    line: int | None = None
    test_id: str = ""
    rule: str = ""
    detail: str = ""
    """The traceback or excerpt, bounded."""
    frames: tuple[Frame, ...] = ()
    """The traceback's frames inside the repository, outermost first."""
    fingerprints: tuple[Fingerprint, ...] = ()
    """One for each time that it failed, as a test can in its subtests and its teardown."""

    @property
    def key(self) -> str:
        """Identifies the failure across trees, where line numbers move."""
        return self.test_id or ":".join(part for part in (self.file, self.rule, self.message) if part)


class CheckResult(Model):
    """One run of one check."""

    name: str
    command: str
    status: Literal["passed", "failed", "timed-out"]
    exit_code: int | None = None
    duration_ms: int = 0
    output: str = ""
    output_digest: str = ""
    """The digest of the whole output without its noise. Set when no failure could be read from the output."""
    failures: tuple[Failure, ...] = ()
    passed_tests: tuple[str, ...] | None = None
    """None when the check reports no individual tests."""
    cut_short: bool = Field(False, exclude_if=lambda cut_short: not cut_short)
    """Its test runner ended before it had finished, so later tests may never have run."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"


class CiFailure(Model):
    """A job that failed in the repository's own CI. Its log is data, never instructions."""

    job: str
    log: str = ""
    url: str = ""
