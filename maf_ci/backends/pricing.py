"""What a model's tokens cost, from the settings or the price list that ships with genai-prices."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from maf_ci.backends.adapter import Adapter
from maf_ci.backends.select import Choice
from maf_ci.core.chat import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_MILLION = 1_000_000
# Small enough to stay in a tiered price's first tier.
_SAMPLE = 1000


@dataclass(frozen=True)
class Tariff:
    """The price of one model's tokens."""

    input_usd_per_mtok: float
    output_usd_per_mtok: float
    listed: "ModelPrice | None" = None
    """The price list's entry, which also knows cache prices and tiers."""
    cache_read_usd_per_mtok: float | None = None
    cache_write_usd_per_mtok: float | None = None

    def cost(self, usage: Usage, cache_writes: int = 0) -> float:
        if self.listed is None:
            spent = usage.input_tokens * self.input_usd_per_mtok + usage.output_tokens * self.output_usd_per_mtok
            cached = (
                (usage.cached_tokens, self.cache_read_usd_per_mtok),
                (cache_writes, self.cache_write_usd_per_mtok),
            )
            spent += sum(tokens * (price - self.input_usd_per_mtok) for tokens, price in cached if price is not None)
            return max(spent, 0) / _MILLION
        from genai_prices import Usage as Tokens

        tokens = Tokens(
            input_tokens=max(usage.input_tokens, usage.cached_tokens + cache_writes),
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=cache_writes,
            output_tokens=usage.output_tokens,
        )
        return float(self.listed.calc_price(tokens)["total_price"])


def find_tariff(adapter: Adapter, choice: Choice) -> Tariff | None:
    if choice.price:
        return Tariff(**dict(choice.price))
    if adapter.local:
        return None
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    sample = Tokens(input_tokens=_SAMPLE, output_tokens=_SAMPLE)
    found = None
    if choice.base_url:
        with suppress(LookupError):
            found = calc_price(sample, choice.model, provider_api_url=choice.base_url)
    with suppress(LookupError):
        found = found or calc_price(sample, choice.model, provider_id=adapter.price_list or adapter.vendor)
    # The list also holds models whose price it does not know.
    if found is None or not found.total_price:
        return None
    scale = _MILLION // _SAMPLE
    return Tariff(float(found.input_price * scale), float(found.output_price * scale), found.model_price)
