"""Settings that choose a model."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from maf_ci.core.model import Strict

ToolProtocol = Literal["auto", "native", "fenced"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Price(Strict):
    """What a million tokens of one model cost."""

    input_usd_per_mtok: NonNegativeFloat
    output_usd_per_mtok: NonNegativeFloat
    cache_read_usd_per_mtok: NonNegativeFloat | None = Field(None, description="The input price when absent.")
    cache_write_usd_per_mtok: NonNegativeFloat | None = Field(None, description="The input price when absent.")


class BackendSettings(Strict):
    """The settings that choose a model and say how to ask it."""

    adapter: str | None = Field(None, description="Picked from the keys and programs present when absent.")
    model: str | None = None
    base_url: str | None = None
    script: str | None = Field(None, description="The replies of the scripted adapter.")
    tool_protocol: ToolProtocol | None = Field(None, description="`auto`: native calls, unless the server has none.")
    context_tokens: PositiveInt | None = Field(None, description="The window that Ollama loads the model with.")
    effort: Effort | None = Field(None, description="How hard the model thinks. The model's own default when absent.")
    max_output_tokens: PositiveInt | None = Field(
        None, description="A fixed cap on one reply, thinking included. When absent, the cap grows as needed."
    )
    workspace_id: str | None = Field(None, description="For an Anthropic key that spans workspaces.")
    prices: dict[str, Price] = Field({}, description="By model name; these beat the built-in price list.")
