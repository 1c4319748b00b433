"""Settings for what maf remembers."""

from maf_ci.core.model import Strict


class MemorySettings(Strict):
    enabled: bool = True
