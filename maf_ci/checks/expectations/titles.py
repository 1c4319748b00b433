"""The names under which a JavaScript test may be reported, where a table or a template fills in its titles."""

import re
from dataclasses import dataclass

from maf_ci.checks.aiming.cases import title_of
from maf_ci.checks.aiming.syntax import Node

_GAP = "\0"
_HAS_A_TABLE = re.compile(r"\.(?:each|for)\b")
_PLACEHOLDER = re.compile(r"%[sdifjoOpc#$%]|\$[\w$.#]+")
_SKIPS = re.compile(r"x(?:it|test|describe)\b|(?:it|test|describe|suite)\.(?:\w+\.)*skip\b")


@dataclass(frozen=True)
class NamePattern:
    """The titles of a test's groups and its own."""

    pieces: tuple[str, ...]
    """The text that is written out. Anything may stand before each piece."""

    @property
    def known_length(self) -> int:
        return sum(map(len, self.pieces))

    def fits(self, name: str) -> bool:
        *earlier, last = self.pieces
        rest = name
        for piece in earlier:
            if piece not in rest:
                return False
            rest = rest[rest.index(piece) + len(piece) :]
        return rest.endswith(last)


def name_pattern(test: Node) -> NamePattern | None:
    """None for a test that is plainly skipped, or that is named by its function."""
    calls = [node for node in (test, *test.ancestors()) if node.kind == "call"]
    if test.kind != "call" or any(_SKIPS.match(call.path) for call in calls):
        return None
    titles = [_with_gaps(call) for call in reversed(calls) if title_of(call) is not None]
    # Runners join titles with " " or with " > ".
    return NamePattern(tuple(f" {_GAP}".join(titles).split(_GAP)))


def _with_gaps(call: Node) -> str:
    title = call.arguments[0]
    parts = title.children if title.kind == "template" else [title]
    text = "".join(part.text if part.kind == "string" else _GAP for part in parts)
    return _PLACEHOLDER.sub(_GAP, text) if _HAS_A_TABLE.search(call.path) else text
