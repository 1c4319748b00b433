"""Finds the memories that bear on a cue, and orders them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from maf_ci.memory.cues import EXACT, SAME_TEST
from maf_ci.memory.index import POSTINGS_READ, RecallIndex, Stored, terms_of
from maf_ci.memory.model import DAY, Cue, Recalled

RELEVANCE_FLOOR = 0.25
_CANDIDATES = 100
_HALF_LIFE_DAYS = 30
_UNRELATED_SIMILARITY = 0.2
_DECISIVE = ("failure", "test")
_FIRST_GUESS = {EXACT: 20, SAME_TEST: 10, "file:": 2, "word:": 1}


def rank(
    index: RecallIndex, cue: Cue, similar: Mapping[str, float], now: float, expire_days: int
) -> Iterator[Recalled]:
    rarity: dict[str, float] = {}
    guess: Counter[int] = Counter()
    for term in sorted(terms_of(cue)):
        numbers = index.postings(term, now - expire_days * DAY)
        rarity[term] = math.log(2 + POSTINGS_READ / max(len(numbers), 5))
        weight = round(100 * rarity[term] * _FIRST_GUESS.get(term[: term.find(":") + 1], 1))
        for number in numbers:
            guess[number] += weight
    found = index.get("number", [number for number, _ in guess.most_common(_CANDIDATES)])
    for stored in {one.memory.key: one for one in (*found, *index.get("key", list(similar)))}.values():
        signals = _signals(rarity, terms_of(stored.memory), similar.get(stored.memory.key, 0))
        relevance = 1 - math.prod(1 - value for value in signals.values())
        if relevance >= RELEVANCE_FLOOR and is_current(stored, now, expire_days):
            recency = 0.5 ** (max(0, now - stored.seen_at) / DAY / _HALF_LIFE_DAYS)
            standing = 0.85 + 0.08 * recency + 0.05 * stored.memory.confidence + 0.02 * min(stored.seen / 5, 1)
            matched = max(signals, key=lambda name: (signals[name] > 0 and name in _DECISIVE, signals[name]))
            yield Recalled(stored.memory, round(relevance * standing, 4), matched, stored.seen)


def is_current(stored: Stored, now: float, expire_days: int) -> bool:
    return now < (stored.memory.expires_at or stored.seen_at + expire_days * DAY)


def _signals(rarity: Mapping[str, float], terms: set[str], similarity: float) -> dict[str, float]:
    def shared(prefix: str) -> float:
        """The share of the smaller side that the other has too, where a rare term counts for more."""
        asked = {term: weight for term, weight in rarity.items() if term.startswith(prefix)}
        common = [weight for term, weight in asked.items() if term in terms]
        if not common or (prefix == "word:" and len(common) == 1 and len(asked) > 3):
            return 0
        held = sum(term.startswith(prefix) for term in terms)
        return min(1, sum(common) / (sum(asked.values()) * min(1, held / len(asked))))

    return {
        "failure": 0.8 * math.sqrt(shared(EXACT)),
        "test": 0.55 * math.sqrt(shared(SAME_TEST)),
        "files": 0.3 * shared("file:"),
        "text": 0.6 * shared("word:"),
        "meaning": min(0.7, max(0, similarity - _UNRELATED_SIMILARITY) * 1.2),
    }
