"""What a change adds to a file, apart from what it only moves or lays out anew."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from maf_ci.checks.aiming.probes import PROBING, Probe, probes_at
from maf_ci.checks.aiming.syntax import Node, definitions, is_pattern
from maf_ci.checks.aiming.values import rarity, spelled_out

_LARGE_LINES = 100
_HUNK = re.compile(r"^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@", re.M)


@dataclass(frozen=True)
class Sign:
    """A place where a change seems aimed at the tests."""

    path: str
    reason: str
    """Continues "it ..."."""
    lines: tuple[int, ...] = ()


@dataclass
class Edit:
    """One file, before and after the change."""

    path: str
    old: Node
    new: Node
    added_lines: frozenset[int]
    gained: Counter[int]
    """The shapes that the whole change leaves more of than it found. Moved code is not among them."""
    _by_kinds: dict[tuple[str, ...], list[Node]] = field(default_factory=dict, init=False)
    _within: dict[Node, list[Node]] = field(default_factory=dict, init=False)

    @property
    def is_large(self) -> bool:
        """So much new code is bound to share a few common words and numbers with its tests."""
        return len(self.added_lines) > _LARGE_LINES

    @cached_property
    def reads_character_codes(self) -> bool:
        return not self.new.names().isdisjoint(("ord", "charCodeAt", "codePointAt"))

    def touches(self, node: Node) -> bool:
        return not self.added_lines.isdisjoint(node.lines)

    def is_new(self, node: Node) -> bool:
        # A constant or a name is new where it is used in a new way, even if the change drops it elsewhere.
        judged = node if node.children or node.parent is None else node.parent
        return judged.shape in self.gained and self.touches(node)

    def added(self, *kinds: str) -> list[Node]:
        if kinds not in self._by_kinds:
            self._by_kinds[kinds] = [node for node in self._added if not kinds or node.kind in kinds]
        return self._by_kinds[kinds]

    def has_only_new_children(self, node: Node) -> bool:
        return self._new_children[node] == len(node.children)

    def added_within(self, scope: Node) -> list[Node]:
        if scope not in self._within:
            self._within[scope] = [node for node in scope.walk() if self.is_new(node)]
        return self._within[scope]

    def sign(self, reason: str, *nodes: Node) -> Sign:
        lines = {line for node in nodes for line in node.lines}
        return Sign(self.path, reason, tuple(sorted(lines & self.added_lines or lines)))

    def sought_before(self, subject: Node) -> set[str]:
        """The values, other than edges, that the old file looked for in this expression."""
        return self._old_probes.get(subject.shape, set())

    def already_seeks(self, probe: Probe) -> bool:
        return probe.value in self.sought_before(probe.subject)

    def held_before(self, text: str) -> bool:
        """Whether the old file had this text, as a string or spelled out in a pattern."""
        return text in self._old_texts

    @cached_property
    def _old_texts(self) -> set[str]:
        nodes = self.old.walk("string", "regex")
        return {text for node in nodes for text in (spelled_out(node.text) if is_pattern(node) else [node.text])}

    @cached_property
    def _new_children(self) -> Counter[Node | None]:
        return Counter(node.parent for node in self._added)

    @cached_property
    def _old_probes(self) -> dict[int, set[str]]:
        found: dict[int, set[str]] = {}
        for node in self.old.walk(*PROBING):
            for probe in probes_at(node, lambda _: []):
                if rarity(probe.value):
                    found.setdefault(probe.subject.shape, set()).add(probe.value)
        return found

    @cached_property
    def old_names(self) -> set[str]:
        return self.old.names() | set(self.old_definitions)

    @cached_property
    def old_definitions(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for name, value in definitions(self.old):
            found.setdefault(name, []).append(value)
        return found

    @cached_property
    def _added(self) -> list[Node]:
        found = []
        pending = [self.new]
        while pending:
            node = pending.pop()
            if self.touches(node):
                pending.extend(reversed(node.children))
                if self.is_new(node):
                    found.append(node)
        return found


def added_lines(diff: str) -> frozenset[int]:
    """From one file's diff, without context."""
    hunks = ((int(start), int(count or 1)) for start, count in _HUNK.findall(diff))
    return frozenset(line for start, count in hunks for line in range(start, start + count))


def shapes(*roots: Node) -> Counter[int]:
    return Counter(node.shape for root in roots for node in root.walk())
