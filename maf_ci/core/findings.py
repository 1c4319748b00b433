"""The one finding type that secrets, scanners and reviewers share."""

from typing import Literal, get_args

from maf_ci.core.ids import digest
from maf_ci.core.model import Model

Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
ID_LENGTH = 7


class Finding(Model):
    """A problem that a scanner or a reviewing model found in a file."""

    severity: Severity
    category: str
    file: str
    line: int | None = None
    rationale: str
    remediation: str = ""
    source: str = "review"
    """`review` for a model's finding; otherwise the scanner's name."""
    fingerprint: str = ""
    """Stays the same when the finding's line moves."""

    def reaches(self, threshold: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(threshold)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @property
    def key(self) -> str:
        """Its name in the markers of comments."""
        return _key(self.fingerprint, self.file, self.category)

    @property
    def id(self) -> str:
        """The name that people type."""
        return self.key[:ID_LENGTH]


class KnownFinding(Model):
    """What is kept of a finding that has been posted, in order to know it again."""

    fingerprint: str
    severity: Severity
    category: str
    file: str
    source: str
    anchor: str
    """Names its line by that line's text. Empty if it is about the whole file."""
    is_job_secret: bool = False

    @property
    def key(self) -> str:
        return _key(self.fingerprint, self.file, self.category)

    @property
    def id(self) -> str:
        return self.key[:ID_LENGTH]


class Dismissal(KnownFinding):
    """A person's word that a finding does not count against one pull request."""

    code: str
    """A digest of the code that they accepted. With other code, the dismissal has lapsed."""
    by: str
    reason: str = ""


def _key(fingerprint: str, file: str, category: str) -> str:
    return digest(fingerprint or [file, category])[:16]
