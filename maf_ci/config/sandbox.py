"""Settings for the confinement of the repository's code."""

from typing import Literal

from pydantic import Field

from maf_ci.core.model import Strict


class SandboxSettings(Strict):
    required: bool | None = Field(None, description="Refuse to run unconfined. True by default in the action.")
    network: Literal["allow", "deny"] = "allow"
