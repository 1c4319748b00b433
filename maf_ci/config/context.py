"""Settings for what a role sees, and for how long conversations are compressed."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from maf_ci.core.model import Strict

Selection = Literal["greedy", "knapsack", "optimal"]


class ContextSettings(Strict):
    """What a role's first prompt may hold."""

    budget_tokens: PositiveInt = Field(8000, description="For the failures, code and memories of a first prompt.")
    selection: Selection = Field("knapsack", description="How sources are chosen when they do not all fit.")
    coverage_timeout_ms: NonNegativeInt = Field(20_000, description="For tracing tests. 0 turns tracing off.")
    exclude: tuple[str, ...] = Field((), description="Files never put in a first prompt, in gitignore syntax.")


class LcmSettings(Strict):
    """When and how a long conversation is compressed."""

    mode: Literal["Upward", "Dolt", "off"] = "Upward"
    context_threshold: float = Field(0.75, gt=0, le=1)
    fresh_tail_count: int = Field(64, ge=0)
    window_tokens: PositiveInt = 120_000
    model: str | None = None
    operator: Literal["llm-map", "agentic-map"] = "llm-map"
    summary_timeout_ms: PositiveInt = 300_000
