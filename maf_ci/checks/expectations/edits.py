"""Pairs the tests that a change finds with those that it leaves."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

from maf_ci.checks.aiming.parsing import is_code
from maf_ci.checks.aiming.project import ProjectSnapshot, module_name
from maf_ci.checks.aiming.syntax import definitions
from maf_ci.checks.assertions import assertions_in, count_exact, count_loose
from maf_ci.checks.expectations.written import Written, WrittenFile, words_in
from maf_ci.checks.hiding import braced_tests, python_tests

# The share of their words that two tests with different titles must have in common, to be taken for one.
_ALIKE = 0.5
_MAX_COMPARISONS = 250_000


class EditedTests:
    """What a change does to the files among the tests."""

    def __init__(
        self, start: ProjectSnapshot, end: ProjectSnapshot, paths: Sequence[str], sources: Sequence[str]
    ) -> None:
        """`paths` are the changed files among the tests, and `sources` the others. Raises TooComplexError."""
        self.start, self.end, self.paths, self.sources = start, end, paths, sources
        self.old = {path: WrittenFile(start, path) for path in paths}
        self.new = {path: WrittenFile(end, path) for path in paths}
        self.removed = [test for file in self.old.values() for test in file.tests]
        self.added = [test for file in self.new.values() for test in file.tests]
        self._alters: dict[str, bool] = {}
        self.successors: dict[Written, Written] = {}
        self._pair(lambda test: (test.path, test.groups, test.title, test.shape))
        self._pair(lambda test: (test.path, test.groups, test.title) if test.title else test)
        self._pair(lambda test: (test.title, test.shape))
        self._pair(lambda test: test.shape)
        self._pair_alike()

    @cached_property
    def altered(self) -> dict[Written, Written]:
        """The tests whose code changes, each with what it becomes."""
        return {old: new for old, new in self.successors.items() if old.shape != new.shape}

    def alters_what_it_had(self, path: str) -> bool:
        """False where the file is new, or only gains tests and helpers."""
        if path not in self._alters:
            old, new = self.start.text(path), self.end.text(path)
            self._alters[path] = path in self.start.files and _existing_parts_differ(path, old, new)
        return self._alters[path]

    def alters_around_its_tests(self, path: str) -> bool:
        """Whether a table, a helper, an import or the data itself differs, and so any test that uses the file may."""
        old, new = (file.around.text.split() for file in (self.old[path], self.new[path]))
        return (old != new or not is_code(path)) and self.alters_what_it_had(path)

    def weakening(self, old: Written, new: Written, *, fails_on_old_code: bool) -> str:
        """How the new version asks less than the old one, as far as reading shows. It continues the test's name."""
        was, now = assertions_in(old.text), assertions_in(new.text)
        less_exact = count_exact(now) < count_exact(was)
        if less_exact and count_loose(now) > count_loose(was):
            return "trades an expected value for a bound or an inequality"
        kept = {assertion.shape for assertion in new.assertions}
        dropped = [assertion for assertion in old.assertions if assertion.shape not in kept]
        fewer = len(new.assertions) < len(old.assertions)
        if fewer or (less_exact and not fails_on_old_code):
            words = words_in(dropped)
            if not (self.removed_from_product(words) or words <= new.words | self._gained_words):
                return "asserts less than it did"
        return ""

    def lives_on(self, removed: Written) -> bool:
        """Whether the tests that the change writes use all of this one's values and calls."""
        return bool(self._gained_words) and removed.words <= self._gained_words

    def removed_from_product(self, words: set[str]) -> str:
        """One of these names, if the change removes its definition and leaves no trace of it in the product."""
        return next((name for name in sorted(words & self._undefined) if not self.end.speaks_of(name)), "")

    @cached_property
    def _gained_words(self) -> set[str]:
        known = {node.shape for file in self.old.values() for node in file.around.nodes}
        around = [node for file in self.new.values() for node in file.around.nodes if node.shape not in known]
        return words_in(around).union(*(test.words for test in (*self.added, *self.altered.values())))

    @cached_property
    def _undefined(self) -> set[str]:
        paths = [path for path in self.sources if is_code(path)]
        was, now = ({name for path in paths for name in _defined(side, path)} for side in (self.start, self.end))
        return was - now

    def _pair(self, key: Callable[[Written], Hashable]) -> None:
        waiting = defaultdict(list)
        for test in reversed(self.added):
            waiting[key(test)].append(test)
        for test in self.removed:
            if waiting[key(test)]:
                self.successors[test] = waiting[key(test)].pop()
        self._drop_paired()

    def _pair_alike(self) -> None:
        """A test that calls less than its forerunner is about something else, unless the product lost that too."""
        if len(self.removed) * len(self.added) > _MAX_COMPARISONS:
            return
        free = list(self.added)
        for old in self.removed:
            best = max(free, key=lambda new: _likeness(old, new), default=None)
            if best and _likeness(old, best) >= _ALIKE:
                uncalled = old.called - best.called
                if old.title == best.title or not uncalled or self.removed_from_product(uncalled):
                    self.successors[old] = best
                    free.remove(best)
        self._drop_paired()

    def _drop_paired(self) -> None:
        taken = set(self.successors.values())
        self.removed = [test for test in self.removed if test not in self.successors]
        self.added = [test for test in self.added if test not in taken]


def _existing_parts_differ(path: str, old: str, new: str) -> bool:
    if path.endswith(".py"):
        old, new = python_tests.existing_parts(old, new)
    elif braced_tests.is_braced(path):
        old, new = braced_tests.existing_parts(old, new)
    return old != new


def _likeness(one: Written, other: Written) -> float:
    """A shared title counts for half."""
    shared = len(one.words & other.words) / max(len(one.words | other.words), 1)
    return shared + _ALIKE if one.title and one.title == other.title else shared


def _defined(project: ProjectSnapshot, path: str) -> set[str]:
    """The file's module, and the names in it that code outside it could use."""
    if path not in project.files:
        return set()
    found = definitions(project.syntax(path))
    names = {name for name, value in found if value.kind in ("function", "class") or not value.inside("function")}
    return {module_name(path), *filter(None, names)}
