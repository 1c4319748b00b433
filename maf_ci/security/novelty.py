"""Separates the hits that a change brings from those that it inherits, and gives each a lasting fingerprint."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from maf_ci.security.layout import neighbours, unit_of
from maf_ci.security.source import Hit


def unmatched(new: Sequence[Hit], old: Sequence[Hit]) -> tuple[list[Hit], list[Hit]]:
    """The hits that a file gained, and those that it lost.

    Each old hit accounts for one new hit on the same code: first one between the same neighbours, then one on the
    same lines anywhere, then one on a reformatted copy.
    """
    for key in (_with_neighbours, _alone, _in_any_layout):
        if new and old:
            new, old = _without(new, old, key), _without(old, new, key)
    return list(new), list(old)


class Trace(NamedTuple):
    """What a hit takes along when its code moves to another file."""

    code: Hashable
    neighbours: frozenset[Hashable]

    @classmethod
    def of(cls, hit: Hit) -> "Trace":
        # A secret's value identifies it wherever it stands. A call such as `eval(text)` needs its surroundings.
        return cls(_in_any_layout(hit), frozenset() if hit.content else neighbours(hit))


class Departures:
    """The hits that files have lost. Each accounts for one that another file gains."""

    def __init__(self) -> None:
        self._neighbours: dict[Hashable, list[frozenset[Hashable]]] = defaultdict(list)

    def add(self, hits: Iterable[Hit]) -> None:
        for trace in map(Trace.of, hits):
            self._neighbours[trace.code].append(trace.neighbours)

    def claim(self, trace: Trace) -> bool:
        """Uses up one on the same code that shares a neighbour, if there is one."""
        candidates = self._neighbours[trace.code]
        for index, around in enumerate(candidates):
            if around == trace.neighbours or around & trace.neighbours:
                del candidates[index]
                return True
        return False


def fingerprinted(hits: Sequence[Hit]) -> Iterator[tuple[Hit, str]]:
    """For all the hits of one file. Repeats of the same code are numbered from the top."""
    return _numbered(hits, lambda hit: hit.identity)


def fingerprinted_in_any_layout(hits: Sequence[Hit]) -> Iterator[tuple[Hit, str]]:
    """Like `fingerprinted`, but these also survive a formatter."""
    return _numbered(hits, _form)


def _numbered(hits: Sequence[Hit], identify: Callable[[Hit], str]) -> Iterator[tuple[Hit, str]]:
    seen: Counter[str] = Counter()
    for hit in sorted(hits, key=lambda hit: hit.line):
        identity = identify(hit)
        seen[identity] += 1
        name = f"{hit.source.path}\0{identity}\0{seen[identity]}"
        yield hit, hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:32]


def _without(hits: Sequence[Hit], others: Sequence[Hit], key: Callable[[Hit], Hashable]) -> list[Hit]:
    available = Counter(map(key, others))
    left = []
    for hit in hits:
        name = key(hit)
        available[name] -= 1
        if available[name] < 0:
            left.append(hit)
    return left


def _alone(hit: Hit) -> Hashable:
    # The severity differs when a file moves out of the tests.
    return hit.identity, hit.severity


def _with_neighbours(hit: Hit) -> Hashable:
    return _alone(hit), hit.source.digest(hit.line - 1, hit.last_line + 1)


def _in_any_layout(hit: Hit) -> Hashable:
    return _form(hit), hit.severity


def _form(hit: Hit) -> str:
    # Without a grammar, removing quotes could turn text into code, and a suppression would then cover that code.
    if hit.category == "suppression":
        return hit.identity
    return f"{hit.scanner}\0{hit.rule}\0{unit_of(hit).form}"
