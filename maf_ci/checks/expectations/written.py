"""Tests as they are written in a file, and the ids under which runners report them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from maf_ci.checks.aiming.cases import is_assertion, tests_in, title_of
from maf_ci.checks.aiming.parsing import is_code
from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.aiming.syntax import Node
from maf_ci.checks.expectations.titles import NamePattern, name_pattern

_REPEAT_NUMBER = re.compile(r" \(\d+\)$")
_OF_AN_ASSERTION = re.compile(r"assert\w*|expect|should|raises|warns|approx|to(?:[A-Z]\w*)?|be|not|\w*[Ee]quals?|eql")


@dataclass(frozen=True, eq=False)
class Written:
    """One test or, with no `groups` and no `title`, all that a file holds around its tests."""

    path: str
    groups: tuple[str, ...]
    """The classes or suites that it lies in."""
    title: str
    nodes: tuple[Node, ...]
    """Its code, without its title."""
    text: str
    line: int = 0
    pattern: NamePattern | None = None

    @property
    def name(self) -> str:
        return self.title or f"the test at line {self.line}"

    @cached_property
    def shape(self) -> int:
        """Equal for two tests that differ only in title, layout and comments."""
        return hash(tuple(node.shape for node in self.nodes))

    @cached_property
    def assertions(self) -> list[Node]:
        """The outermost ones: `expect(a).toBe(b)` is one."""
        found = [node for root in self.nodes for node in root.walk("assert", "call") if is_assertion(node)]
        known = set(found)
        return [node for node in found if known.isdisjoint(node.ancestors())]

    @cached_property
    def words(self) -> set[str]:
        return words_in(self.nodes)

    @cached_property
    def called(self) -> set[str]:
        calls = (call for root in self.nodes for call in root.walk("call"))
        return {call.last_name for call in calls if not is_assertion(call)}


def words_in(nodes: Iterable[Node]) -> set[str]:
    """The values in this code, and the names that it calls or reads from an object. Assertions' names are left out."""
    found = set()
    for root in nodes:
        found |= {node.text for node in root.walk("string", "number", "regex")}
        names = {node.text for node in root.walk("member")} | {call.last_name for call in root.walk("call")}
        found |= {name for name in names if name and not _OF_AN_ASSERTION.fullmatch(name)}
    return found


class WrittenFile:
    """One version of a file among the tests. A file that is absent, or that no parser reads, holds no tests."""

    def __init__(self, project: ProjectSnapshot, path: str) -> None:
        """Raises TooComplexError."""
        lines = project.text(path).split("\n")
        root = project.syntax(path) if is_code(path) else Node("block", "", (), 1, 1)
        nodes = [node for node in tests_in(root) if not _is_fixture_or_local(node)]
        self.tests = [_as_written(path, node, lines) for node in nodes]
        if path.endswith(".py"):
            # Of two functions with one name, Python keeps the later.
            self.tests = list({(test.groups, test.title): test for test in self.tests}.values())
        taken = {line for node in nodes for line in node.lines}
        rest = "\n".join(line for number, line in enumerate(lines, 1) if number not in taken)
        self.around = Written(path, (), "", tuple(_around(root, nodes)), rest)
        self._is_by_function = path.endswith((".py", ".go"))
        self._by_title = defaultdict(list)
        for test in self.tests:
            self._by_title[test.title].append(test)

    def test_behind(self, test_id: str) -> Written | None:
        """None where the id's title is computed, or comes from another file."""
        name = test_id.partition("::")[2]
        if self._is_by_function:
            *groups, title = re.split(r"[\[/]", name)[0].split("::")
            fitting = self._by_title.get(title, [])
            return max(fitting, key=lambda test: test.groups == tuple(groups), default=None)
        words = _REPEAT_NUMBER.sub("", name).split(" ")
        endings = (" ".join(words[start:]) for start in range(len(words)))
        fitting = [test for ending in endings if ending for test in self._by_title.get(ending, [])]
        within = [test for test in fitting if all(group in name for group in test.groups)]
        return max(within, key=lambda test: len("".join((*test.groups, test.title))), default=None)

    def tests_that_fit(self, test_id: str) -> list[Written]:
        """Those whose titles, once filled in, would spell out the most of this id. It is a guess."""
        name = test_id.partition("::")[2]
        names = {name, _REPEAT_NUMBER.sub("", name)}
        known = {
            test: test.pattern.known_length
            for test in self.tests
            if test.pattern and any(map(test.pattern.fits, names))
        }
        most = max(known.values(), default=0)
        return [test for test, length in known.items() if length == most]


def _is_fixture_or_local(test: Node) -> bool:
    """A function may be named like a test and be none."""
    if test.kind != "function":
        return False
    decorators = [child for child in test.children if child.kind == "decorator"]
    return bool(test.inside("function")) or any("fixture" in decorator.names() for decorator in decorators)


def _as_written(path: str, test: Node, lines: list[str]) -> Written:
    outer = (node.text if node.kind == "class" else title_of(node) for node in test.ancestors())
    title = title_of(test) or ""
    nodes = [child for child in test.children if not (test.kind == "call" and child.kind == "string")]
    text = "\n".join(lines[test.line - 1 : test.last_line])
    return Written(path, tuple(filter(None, outer))[::-1], title, tuple(nodes), text, test.line, name_pattern(test))


def _around(root: Node, tests: list[Node]) -> Iterator[Node]:
    """The largest pieces of code that hold no test, but for imports and the names of groups."""
    holders = {ancestor for test in tests for ancestor in test.ancestors()} | {root}
    skipped = set(tests)
    pending = [root]
    while pending:
        node = pending.pop()
        if node in skipped:
            continue
        if node in holders:
            pending.extend(reversed(node.children))
        elif node.kind not in ("import", "string") and (node.children or node.kind != "parameters"):
            yield node
