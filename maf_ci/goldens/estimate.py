"""What a run of goldens may cost, said before any model is called."""

from contextlib import suppress

from maf_ci.attest.trust import local_keys
from maf_ci.backends.pricing import find_tariff
from maf_ci.backends.select import Choice
from maf_ci.core.chat import Usage
from maf_ci.core.errors import MafError
from maf_ci.core.text import counted
from maf_ci.engine.agent.choosing import Chooser
from maf_ci.engine.runtime.budget import DEFAULT_MAX_COST_USD
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.results import FOLDER, read_results

# A guess at a handful of model calls, which serves until a result of the project's own is stored.
_ASSUMED = Usage(model_calls=1, input_tokens=50_000, output_tokens=3_000)
_MAX_RESULTS_READ = 10


def estimate(bench: Bench, cases: int, least_attempts: int, most_attempts: int) -> str:
    """The attempts are those of all the cases together."""
    fewest = f"{least_attempts:,} to " if least_attempts < most_attempts else ""
    work = f"{counted(cases, 'golden')}, {fewest}{counted(most_attempts, 'attempt')} in all"
    if bench.replaying:
        return f"{work}. The model is replayed, which costs nothing."
    choice = bench.choice()
    if choice.adapter == "scripted":
        return f"{work}. The model is scripted, which costs nothing."
    measured = _last_measured(bench, choice)
    each = measured or _ASSUMED
    basis = "as in the last result" if measured else "a guess until there is a result"
    tokens = f"{each.tokens:,} tokens an attempt ({basis})"
    start = f"{work}, with {choice.adapter} {choice.model}".strip()
    tariff = find_tariff(Chooser(bench.request, bench.project).registry.named(choice.adapter), choice)
    cost = tariff.cost(each) if tariff else each.cost_usd
    if cost is None:
        total = _span(each.tokens * least_attempts, each.tokens * most_attempts)
        return f"{start}. Estimated cost: {total} tokens, at {tokens}. For dollars, set `prices` in the config."
    low, high = f"${cost * least_attempts:,.2f}", f"${cost * most_attempts:,.2f}"
    budget = bench.project.settings.budget.max_cost_usd or DEFAULT_MAX_COST_USD
    cap = f", and all together at ${bench.spending.limit:g}" if bench.spending.limit else ""
    dollars = low if low == high else f"{low} to {high}"
    return f"{start}. Estimated cost: {dollars}, at {tokens}. Each run stops at ${budget:g}{cap}."


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _last_measured(bench: Bench, choice: Choice) -> Usage | None:
    """The mean attempt of the newest stored result of this model."""
    root, signer = bench.project.root, bench.request.signer
    stored = sorted((root / FOLDER).glob(f"*.{choice.adapter}.*"), key=lambda path: -path.lstat().st_mtime_ns)
    for path in stored[:_MAX_RESULTS_READ]:
        # A result that cannot be believed only leaves the estimate a guess.
        with suppress(MafError, OSError):
            results = read_results(path, [*local_keys(root, ()), *([signer.key] if signer else [])])
            count = sum(1 for task in results.tasks for one in task.attempts if one.usage.model_calls)
            usage = results.usage
            if results.model == choice.model and usage.tokens:
                return Usage(
                    input_tokens=usage.input_tokens // count,
                    cached_tokens=usage.cached_tokens // count,
                    output_tokens=usage.output_tokens // count,
                    cost_usd=usage.cost_usd / count if usage.cost_usd else None,
                )
    return None
