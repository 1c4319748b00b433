"""Settings for the confinement of the repository's code."""

from typing import Literal

from pydantic import Field, PositiveInt

from maf_ci.core.model import Strict


class SandboxSettings(Strict):
    required: bool | None = Field(None, description="Refuse to run unconfined. True by default in the action.")
    network: Literal["allow", "deny"] = Field("allow", description="`deny` leaves checks only their own loopback.")
    mechanism: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = Field(
        "auto", description="`auto` takes the strongest that works on the host."
    )
    readable: tuple[str, ...] = Field((), description="More paths that commands may read, such as a toolchain.")
    writable: tuple[str, ...] = Field((), description="More paths that commands may write, such as a package cache.")
    max_processes: PositiveInt = Field(1024, description="A command that has more at once is stopped.")
