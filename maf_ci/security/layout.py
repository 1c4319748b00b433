"""Describes flagged code in a way that no formatter changes, so that reformatting it brings no new finding."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from maf_ci.security.source import FileVersion, Hit, Region, Syntax

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SCRIPT_UNITS = ("call_expression", "new_expression", "assignment_expression", "variable_declarator", "pair")
# The kinds of node that give a flagged name, argument or string its meaning.
_UNITS = {
    "python": ("call", "expression_statement", "return_statement", "pair"),
    "go": ("call_expression", "assignment_statement", "short_var_declaration", "keyed_element", "return_statement"),
    "tsx": (*_SCRIPT_UNITS, "return_statement"),
    "typescript": (*_SCRIPT_UNITS, "return_statement"),
}
_UNSEEN = ("comment", "line_continuation", "string_start", "string_end", "'", '"', ";")
_TEXT = ("string_content", "string_fragment", "escape_sequence", "property_identifier")
_OPTIONAL_PARENTHESES = ("parenthesized_expression", "formal_parameters")
# Finding a node's column takes time in proportion to its line. No formatter leaves one this long.
_LONGEST_LINE = 5000
_REACH = 4
_STYLE_OF_A_LINE = re.compile(rb"""^\s*(?:- )?(?:run:)?|[\s"'\\]""")


class Unit(NamedTuple):
    """The call or statement that a hit lies in."""

    form: str
    """A digest of it without its spacing, comments, style of quotes, and optional punctuation."""
    line: int
    last_line: int


def unit_of(hit: Hit) -> Unit:
    """Where there is no grammar to go by, the unit is the hit's own lines."""
    if hit.content:
        return Unit(hit.content, hit.line, hit.last_line)
    unit = _parsed(hit.source, hit.syntax).around(hit.region) if hit.syntax and hit.region else None
    return unit or Unit(_form_of_lines(hit.source, hit.line, hit.last_line), hit.line, hit.last_line)


def neighbours(hit: Hit) -> frozenset[tuple[str, bytes]]:
    """The nearest line of text on each side of the hit's unit, without its spacing and quotes."""
    _, line, last_line = unit_of(hit)
    above = reversed(hit.source.span(line - _REACH, line - 1))
    below = hit.source.span(last_line + 1, last_line + _REACH)
    found = set()
    for side, lines in (("above", above), ("below", below)):
        plain = (_STYLE_OF_A_LINE.sub(b"", text[:_LONGEST_LINE]).rstrip(b";,") for text in lines)
        nearest = next(filter(None, plain), None)
        if nearest:
            found.add((side, nearest))
    return frozenset(found)


@lru_cache(maxsize=4)
def _form_of_lines(source: FileVersion, first: int, last: int) -> str:
    return hashlib.sha256(b"".join(_STYLE_OF_A_LINE.sub(b"", line) for line in source.span(first, last))).hexdigest()


class _Units:
    """The units of one file."""

    def __init__(self, nodes: "list[SgNode]") -> None:
        # They come in the order of their starts, with a node before those that it holds.
        self._nodes = nodes
        self._regions = [_region(node) for node in nodes]
        self._described: dict[int, Unit] = {}

    def around(self, region: Region) -> Unit | None:
        """The smallest one that holds the region."""
        started = bisect_right(self._regions, region.start, key=lambda other: other.start)
        index = next((at for at in reversed(range(started)) if self._regions[at].end >= region.end), None)
        if index is None:
            return None
        if index not in self._described:
            # The parts of a string that was split over lines are joined again.
            text = "".join(_tokens(self._nodes[index])).replace("\2\1", "")
            start, end = self._regions[index]
            self._described[index] = Unit(hashlib.sha256(text.encode()).hexdigest(), start[0], end[0])
        return self._described[index]


@lru_cache(maxsize=2)
def _parsed(source: FileVersion, syntax: Syntax) -> _Units:
    if max(map(len, source.lines)) > _LONGEST_LINE:
        return _Units([])
    # Not at the top, since most commits have no hit to describe.
    from ast_grep_py import SgRoot

    root = SgRoot(syntax.code(source.data.decode(errors="replace")), syntax.language).root()
    return _Units(root.find_all(any=[{"kind": kind} for kind in _UNITS[syntax.language]]))


def _region(node: "SgNode") -> Region:
    place = node.range()
    return Region((place.start.line + 1, place.start.column), (place.end.line + 1, place.end.column))


def _tokens(top: "SgNode") -> Iterator[str]:
    """Text stands between \\1 and \\2, so that a string is never taken for a name."""
    waiting = [top]
    while waiting:
        node = waiting.pop()
        if node.kind() in _TEXT:
            text = re.sub(r"""\\\n|\\(?=["'])|\s""", "", node.text())
            yield f"\1{text}\2"
        elif node.is_leaf():
            yield f"{node.text()} "
        else:
            waiting += reversed(_meaningful_children(node))


def _meaningful_children(node: "SgNode") -> "list[SgNode]":
    children = [child for child in node.children() if child.kind() not in _UNSEEN]
    if len(children) > 1 and children[-2].kind() == "," and children[-1].kind() in (")", "]", "}"):
        del children[-2]
    return children[1:-1] if node.kind() in _OPTIONAL_PARENTHESES else children
