"""How each harness has done over time, and which runs stand out. Reads the logs, and calls no model."""

import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from maf_ci.core.chat import Usage
from maf_ci.core.errors import MafError
from maf_ci.core.events import RunFinished, StationReported
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from maf_ci.core.verdicts import DELIVERABLE

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_WINDOW, _LEAST_HISTORY, _Z_LIMIT = 50, 5, 3
_SMALLEST_SPREAD = {"tokens": 1000, "seconds": 10, "denied calls": 1}
"""Runs that were all alike would otherwise make any difference an anomaly."""


@dataclass
class Period:
    """The outcomes, denials and usage of one harness's runs in one day, week or month."""

    harness: str
    period: str
    outcomes: Counter[str] = field(default_factory=Counter)
    denials: Counter[str] = field(default_factory=Counter)
    usage: Usage | None = None

    @property
    def success_rate(self) -> float | None:
        """The share of successes among the runs that had work to do and reached a verdict on it."""
        delivered = sum(self.outcomes[outcome] for outcome in DELIVERABLE)
        judged = delivered + self.outcomes["not-fixed"] + self.outcomes["blocked"]
        return delivered / judged if judged else None

    def as_json(self) -> dict[str, Any]:
        return {
            "harness": self.harness,
            "period": self.period,
            "runs": self.outcomes.total(),
            "outcomes": dict(self.outcomes),
            "successRate": self.success_rate,
            "denials": dict(self.denials),
            "usage": (self.usage or Usage()).as_json(),
        }


@dataclass
class Audit:
    """The figures of each period, and the runs that stand out."""

    periods: list[Period]
    anomalies: list[tuple[str, str]]
    """Each is a run's id and what stands out."""


def audit(store: Store, by: str = "week", since: float = 0) -> Audit:
    """Holds one log at a time. Runs before `since` count only as the history that later ones are compared with."""
    periods: dict[tuple[str, str], Period] = {}
    history: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))
    anomalies = []
    for run_id in store.run_ids():
        try:
            record = store.record(run_id)
        except MafError as error:
            anomalies.append((run_id, error.cause))
            continue
        started = record.started
        harness = f"{started.harness_id}@{started.harness_sha[:12]}"
        odd = [*_irregularities(record), *_outliers(record, harness, history)]
        if started.at < since or started.command in ("review", "ask", "prove"):
            continue
        anomalies += [(run_id, text) for text in odd]
        key = harness, datetime.fromtimestamp(started.at, UTC).strftime(PERIODS[by])
        period = periods.setdefault(key, Period(*key))
        period.outcomes[record.finished.outcome if record.finished else "unfinished"] += 1
        period.denials.update(call.decision.rule_id for call in record.refused_calls)
        usage = record.usage()
        if usage.model_calls:
            period.usage = Usage.total(filter(None, (period.usage, usage)))
    return Audit(list(periods.values()), anomalies)


def _irregularities(record: RunRecord) -> Iterator[str]:
    if not record.finished:
        yield "It has not ended."
    elif record.finished.patch_withheld:
        yield "Its patch holds a secret."
    if not record.governed:
        yield "A role ran outside the policy."
    yield from (report.summary for report in record.all(StationReported) if report.data.get("halted"))


def _outliers(record: RunRecord, harness: str, history: dict[tuple[str, str], deque[float]]) -> Iterator[str]:
    """Each run is compared only with earlier ones, so that an outlier cannot hide by widening the spread."""
    usage = record.usage()
    if not usage.model_calls or record.started.command in ("review", "ask", "prove"):
        return
    # The wait for an approval or a resume is no part of the work.
    pairs = zip(record.events, record.events[1:], strict=False)
    seconds = sum(later.at - earlier.at for earlier, later in pairs if not isinstance(earlier, RunFinished))
    for name, value in (("tokens", usage.tokens), ("seconds", seconds), ("denied calls", len(record.refused_calls))):
        earlier = history[harness, name]
        if len(earlier) >= _LEAST_HISTORY:
            mean = statistics.fmean(earlier)
            spread = max(statistics.pstdev(earlier), _SMALLEST_SPREAD[name])
            z = (value - mean) / spread
            if z >= _Z_LIMIT:
                yield f"{value:,.0f} {name}, where this harness averages {mean:,.0f} (z = {z:.1f})."
        earlier.append(value)
