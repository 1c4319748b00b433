"""Reads which constants a piece of code looks for, and in what."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from maf_ci.checks.aiming.syntax import CONSTANTS, Node, is_fixed
from maf_ci.checks.aiming.values import spelled_out

PROBING = ("compare", "call", "case", "index")
"""The kinds of node that can look for a constant."""

_EQUALS = re.compile(r"\w*equals?|is|issame|isclose|eq|__eq__|hasOwn\w*|has", re.I)
_SEARCHES = re.compile(r"includes|contains|startswith|endswith|(?:last)?indexOf|r?find|count|issubset|issuperset", re.I)
_MATCHES = re.compile(r"test|match|fullmatch|search|exec")
_REWRITES = re.compile(r"replace|replaceAll|split|sub|removeprefix|removesuffix")
_COLLECTIONS = {"Set", "Map", "set", "frozenset", "dict", "tuple", "list", "freeze", "compile", "RegExp"}
_MAX_PARTS = 32

Manner = Literal["equals", "contains", "matches", "looks up", "rewrites"]
Resolver = Callable[[Sequence[Node]], list[Node]]


@dataclass(frozen=True)
class Probe:
    """One constant that code looks for, as `"a"` in `name == "a"`."""

    place: Node
    constant: Node
    value: str
    """The constant's text or, of a pattern, one stretch that is spelled out."""
    subject: Node
    manner: Manner
    position: int = 0
    """Tells the parts of `(a, b) == (1, 2)` apart. Probes of one subject and position are alternatives."""

    @property
    def group(self) -> tuple[int, int]:
        return self.subject.shape, self.position


def probes_at(node: Node, resolve: Resolver) -> Iterator[Probe]:
    """What this one node looks for. `resolve` gives what the names in some nodes stand for."""
    for sought, subject, manner in _operands(node):
        for value in _fixed_values(sought, resolve):
            yield from _probes(node, value, subject, manner)


def _operands(node: Node) -> Iterator[tuple[Node, Node, Manner]]:
    """Each operand that may be the constant, with the operand in which it would be sought."""
    if node.kind == "compare" and len(node.children) > 1:
        left, right = node.children[:2]
        if node.text in ("==", "!=", "is", "is not"):
            yield left, right, "equals"
            yield right, left, "equals"
        elif node.text in ("<", "<=") and left.kind == "call" and left.last_name == "abs":
            # Equality within a tolerance.
            for difference in left.arguments:
                if difference.text == "-" and len(difference.children) == 2:
                    yield difference.children[1], difference.children[0], "equals"
        elif node.text in ("in", "not in"):
            yield left, right, "contains"
            if right.kind != "string":
                yield right, left, "looks up"
    elif node.kind == "case":
        switch = node.parent.parent if node.parent else None
        for pattern in node.children[0].children:
            yield pattern, switch.children[0] if switch else node, "equals"
    elif node.kind == "index" and not node.children[-1].is_constant:
        yield node.children[0], node.children[-1], "looks up"
    elif node.kind == "call" and node.arguments:
        yield from _call_operands(node)


def _call_operands(call: Node) -> Iterator[tuple[Node, Node, Manner]]:
    callee, first = call.children[:2]
    owner = callee.children[0] if callee.kind == "member" else callee
    second = call.arguments[1] if len(call.arguments) > 1 else owner
    if _MATCHES.fullmatch(callee.text):
        yield first, second, "matches"
        yield owner, first, "matches"
    elif _REWRITES.fullmatch(callee.text):
        yield first, owner, "rewrites"
    elif callee.text in ("getattr", "hasattr"):
        yield second, first, "equals"
    elif _EQUALS.fullmatch(callee.text) or _SEARCHES.fullmatch(callee.text):
        manner: Manner = "equals" if _EQUALS.fullmatch(callee.text) else "contains"
        yield first, second, manner
        yield second, first, manner if second is not owner else "looks up"
    elif callee.text in ("get", "some", "every"):
        yield owner, first, "looks up"


def _fixed_values(operand: Node, resolve: Resolver) -> list[Node]:
    values = resolve([operand]) if operand.kind in ("name", "member") else [operand]
    return [value for value in values if value.kind in ("regex", "table", "list") or is_fixed(value) or _wraps(value)]


def _wraps(value: Node) -> bool:
    return value.kind == "call" and value.last_name in _COLLECTIONS and bool(value.arguments)


def _probes(place: Node, value: Node, subject: Node, manner: Manner) -> Iterator[Probe]:
    if _wraps(value):
        value = value.arguments[0]
    if value.kind == "regex" or (manner == "matches" and value.kind == "string"):
        for run in spelled_out(value.text):
            yield Probe(place, value, run, subject, "rewrites" if manner == "rewrites" else "matches")
        return
    is_choice = value.kind in ("list", "table") and manner != "equals"
    if manner == "looks up" and not is_choice:
        return
    for choice in value.children if is_choice else [value]:
        key = choice.children[0] if choice.kind == "pair" else choice
        for position, constant in enumerate(islice(key.walk(*CONSTANTS, skip=("function",)), _MAX_PARTS)):
            yield Probe(place, constant, constant.text, subject, manner, position)
