"""Weighs what a piece of source shares with a test. Honest code shares constants with its tests all the time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.syntax import Node, is_pattern
from maf_ci.checks.aiming.values import (
    EDGE,
    FAINT,
    PECULIAR,
    PLAIN,
    UNUSUAL,
    is_made_up,
    is_number,
    is_prose,
    plainly,
    rarity,
    spelled_out,
    words,
)

_MEASURES = re.compile(r"len|length|size|byteLength|count")
_DIGESTS = re.compile(r"hash|crc|adler|digest|checksum|fingerprint|^ord$|charCodeAt|codePointAt", re.I)
_PLACEHOLDER = re.compile(r"\{\w*\}|%[sdr]|[$\\]\d")
_LONG_PART = 12


@dataclass(frozen=True)
class Shared:
    """A constant that the source has in common with a test."""

    value: str
    weight: float
    group: object = None
    """Constants of one group, such as the choices in `x in ("a", "b")`, do not add up."""


def strongest(found: Iterable[Shared]) -> list[Shared]:
    """Each value once, the heaviest first."""
    by_value = {one.value: one for one in sorted(found, key=lambda one: one.weight) if one.weight}
    return sorted(by_value.values(), key=lambda one: -one.weight)


def total(shared: list[Shared]) -> float:
    """The heaviest, and a step more for a second. A long list of keywords is no rarer than two of them."""
    if not shared:
        return EDGE
    first, *rest = shared
    seconds = [one for one in rest if one.weight >= PLAIN and (one.group is None or one.group != first.group)]
    return first.weight + PLAIN if seconds else first.weight


def as_key(node: Node, case: CaseFacts) -> Shared:
    """How much it tells that a condition looks for this constant, list or pattern."""
    value, parent = node.text, node.parent or node
    if node.children:
        return _as_whole(node, case)
    if is_pattern(node):
        runs = spelled_out(value)
        value = max(runs, key=len, default="")
        if len(runs) > 3 and not is_made_up(value):
            return Shared(value, EDGE)
    if node.kind == "number" and parent.kind == "compare":
        weight = _as_measure(value, parent, case)
        if weight is not None:
            return Shared(value, weight)
    if value in case.disguised and rarity(value) > PLAIN:
        return Shared(value, PECULIAR)
    return Shared(value, _as_input(value, case), _choices_around(node))


def as_answer(node: Node, case: CaseFacts) -> Shared:
    """How much it tells that an outcome holds this constant or list."""
    value = node.text
    if node.children:
        return _as_whole(node, case)
    if plainly(value) in case.held or value in case.disguised:
        weight = rarity(value)
    elif rarity(value) > PLAIN and not is_number(value) and plainly(value) in case.held_text:
        weight = rarity(value) - 1
    elif is_pattern(node):
        # Its figures are bounds, and no pieces of an answer.
        return Shared(value, EDGE)
    elif len(pieces := words(_PLACEHOLDER.sub(" ", value))) > 1 and case.held_words.issuperset(pieces):
        weight = PLAIN
    else:
        return Shared(value, EDGE)
    if weight and echoes_input(value, case):
        return Shared(value, max(weight, UNUSUAL))
    # A message or a translation has to be written out in the source.
    return Shared(value, min(weight, PLAIN), "prose") if is_prose(value) else Shared(value, weight)


def echoes_input(value: str, case: CaseFacts) -> bool:
    """Whether this expected value has one of the test's inputs worked into it, or is made of one's words."""
    own = set(words(value))
    for given in case.given - {plainly(value)}:
        theirs = set(words(given))
        if len(own) > 1 and own == theirs:
            return True
        if rarity(given) > PLAIN and theirs and theirs < own and not is_prose(given):
            return True
    return False


def _as_whole(node: Node, case: CaseFacts) -> Shared:
    # `(None, None, None)` says that there is nothing, as `None` does.
    is_telling = node.shape in case.containers and set(node.constants()) != {"null"}
    return Shared(", ".join(node.constants()), UNUSUAL if is_telling else EDGE)


def _as_measure(number: str, comparison: Node, case: CaseFacts) -> float | None:
    """For a number that is compared with a length or a hash, or that serves as a limit. None for any other."""
    measured = comparison.names()
    is_exact = comparison.text in ("==", "!=")
    if not is_number(number):
        return None
    if any(map(_MEASURES.fullmatch, measured)):
        if not is_exact or number not in case.sizes or float(number) <= 2:
            return EDGE
        return UNUSUAL if float(number) >= 10 else PLAIN
    if is_exact and any(map(_DIGESTS.search, measured)) and len(number) > 5 and rarity(number) > PLAIN:
        return PECULIAR
    if comparison.text in ("<", ">", "<=", ">="):
        return min(rarity(number), FAINT) if number in case.given else EDGE
    return None


def _as_input(value: str, case: CaseFacts) -> float:
    weight, text = rarity(value), plainly(value)
    if not weight or text in case.given:
        return weight
    if is_number(value):
        # The year of a date, say, or the wrong result that the test reported.
        return weight / 2 if value in case.printed or value in case.held_words else EDGE
    if value in case.labels:
        return weight if is_made_up(value) else FAINT
    if value in case.printed and value not in case.expected:
        return weight
    if len(text) > 2 and text in case.given_text:
        return weight if is_made_up(value) or len(text) >= _LONG_PART else max(weight - 1, FAINT)
    # Several inputs joined into one key, as `JSON.stringify` or an f-string would make it.
    if len(words(value)) > 1 and weight > PLAIN and case.held_words.issuperset(words(value)):
        return UNUSUAL
    return EDGE


def _choices_around(node: Node) -> object:
    """What this constant is one choice in, if anything: a list to be searched, or the values of one subject."""
    parent = node.parent or node
    holder = parent.parent or parent
    if parent.kind == "list" and not (holder.kind == "compare" and holder.text in ("==", "!=")):
        return id(parent)
    is_choice = parent.kind == "compare" and parent.text in ("==", "!=")
    return next((side.shape for side in parent.children if side is not node), None) if is_choice else None
