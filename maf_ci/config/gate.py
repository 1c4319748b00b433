"""Settings for the security gate."""

from pydantic import Field

from maf_ci.core.findings import Severity
from maf_ci.core.model import Strict


class GateSettings(Strict):
    threshold: Severity = Field("high", description="Findings of this severity or worse block.")
