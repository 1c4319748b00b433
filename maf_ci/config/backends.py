"""Settings that choose a model."""

from maf_ci.core.model import Strict


class BackendSettings(Strict):
    adapter: str | None = None
    model: str | None = None
    base_url: str | None = None
    script: str | None = None
