"""The one finding type that secrets, scanners and reviewers share."""

from typing import Literal, get_args

from maf_ci.core.ids import digest
from maf_ci.core.model import Model

Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
ID_LENGTH = 7


class _Identified(Model):
    """What a finding is known by."""

    severity: Severity
    category: str
    file: str
    fingerprint: str = ""
    """Stays the same when the finding's line moves."""

    @property
    def key(self) -> str:
        """Its name in the markers of comments."""
        return digest(self.fingerprint or [self.file, self.category])[:16]

    @property
    def id(self) -> str:
        """The name that people type."""
        return self.key[:ID_LENGTH]


class Finding(_Identified):
    """A problem that a scanner or a reviewing model found in a file."""

    line: int | None = None
    rationale: str
    remediation: str = ""
    source: str = "review"
    """`review` for a model's finding; otherwise the scanner's name."""

    def reaches(self, threshold: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(threshold)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class KnownFinding(_Identified):
    """What is kept of a finding that has been posted, in order to know it again."""

    source: str
    anchor: str
    """Names its line by that line's text. Empty if it is about the whole file."""
    is_job_secret: bool = False


class Dismissal(KnownFinding):
    """A person's word that a finding does not count against one pull request."""

    code: str
    """A digest of the code that they accepted. With other code, the dismissal has lapsed."""
    by: str
    reason: str = ""
