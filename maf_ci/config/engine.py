"""Settings that bound a run and shape its commit."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from maf_ci.core.model import Strict


class Budget(Strict):
    max_cost_usd: PositiveFloat | None = Field(None, description="2 by default, where the price is known.")
    max_tokens: PositiveInt = 500_000
    max_minutes: PositiveFloat = 60
    max_recoveries: NonNegativeInt = Field(2, description="Further attempts that a node gets after its first.")


class Retry(Strict):
    """For transport failures only."""

    max_attempts: PositiveInt = 4
    backoff_ms: NonNegativeInt = 1000
    backoff_factor: float = Field(2, ge=1)
    jitter_ms: NonNegativeInt = 500


class DagSettings(Strict):
    max_concurrent: PositiveInt = 4
    retry: Retry = Field(default_factory=Retry)


class Timeouts(Strict):
    plan_ms: PositiveInt = 120_000
    security_review_ms: PositiveInt = 120_000
    model_ms: PositiveInt = 300_000
    setup_ms: PositiveInt = 1_200_000


class CommitSettings(Strict):
    message: str = Field("fix: {summary}", description="The subject line; `{summary}` says what was done.")
    sign_off: bool = Field(False, description="Add a DCO `Signed-off-by` trailer.")
