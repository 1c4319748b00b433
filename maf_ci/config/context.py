"""Settings for what a role sees, and for how long conversations are compressed."""

from typing import Literal

from pydantic import Field, PositiveInt

from maf_ci.core.model import Strict


class ContextSettings(Strict):
    budget_tokens: PositiveInt = 8000


class LcmSettings(Strict):
    mode: Literal["Upward", "Dolt", "off"] = "Upward"
    context_threshold: float = Field(0.75, gt=0, le=1)
    fresh_tail_count: int = Field(64, ge=0)
    window_tokens: PositiveInt = 120_000
    model: str | None = None
    operator: Literal["llm-map", "agentic-map"] = "llm-map"
    summary_timeout_ms: PositiveInt = 120_000
