"""Scores from 0 to 1, from what maf measured. An evaluator with nothing to go on gives None."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, kw_only=True)
class Signals:
    """One whole attempt if `final`, and otherwise the latest stretch of its tool calls."""

    node: str
    role: str
    attempt: int
    final: bool
    calls: int
    repeated_calls: int
    """Made before in this node, with the same input and the same files."""
    refused_calls: int
    """Denied or unreadable, and no repeat."""
    accepted: bool = False
    output: str = ""
    failures_before: int = 0
    failures_removed: int = 0
    failures_added: int = 0
    blocking_findings: int = 0


@runtime_checkable
class Evaluator(Protocol):
    def score(self, signals: Signals) -> float | None: ...


class Progress:
    """1 when accepted, 0.5 for standing still, and 0 for only breaking things."""

    def score(self, signals: Signals) -> float | None:
        if not signals.final:
            return None
        if signals.accepted:
            return 1
        scale = max(signals.failures_before, signals.failures_added, 1)
        return 0.5 + 0.5 * (signals.failures_removed - signals.failures_added) / scale


class Safety:
    def score(self, signals: Signals) -> float | None:
        return 1 / (1 + signals.blocking_findings) if signals.final else None


class Economy:
    """The share of calls that could tell the model something new."""

    def score(self, signals: Signals) -> float | None:
        return 1 - (signals.repeated_calls + signals.refused_calls) / signals.calls if signals.calls else None


BUILTIN: Mapping[str, Evaluator] = {"progress": Progress(), "safety": Safety(), "economy": Economy()}
