"""A change, split into its tests and its source, and the tests that each half puts in question."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from maf_ci.checks.aiming.project import ProjectSnapshot, in_test_area, module_name
from maf_ci.checks.aiming.syntax import Node
from maf_ci.checks.expectations.edits import EditedTests
from maf_ci.checks.expectations.written import Written, WrittenFile
from maf_ci.checks.hiding.python_tests import hooks
from maf_ci.checks.integrity import edited_helpers
from maf_ci.checks.patching import may_reach_other_tests
from maf_ci.checks.substance import is_code
from maf_ci.core.failure_id import FailureId
from maf_ci.core.signals import CheckResult
from maf_ci.engine.judge.facts import Submission
from maf_ci.workspace.trees import with_files_of

_DATA_FOLDER = re.compile(r"(?:^|/)(?:fixtures?|goldens?|snapshots?|expected|test[-_]data)/", re.I)
# These leave nothing behind for another test: they act on a local object, or on a file.
_STAYS_IN_ITS_TEST = re.compile(r"\bopen\(|write_text|writeFile|\.start\(\)|\bdel\b")


def file_of(test: FailureId) -> str:
    return test.key.partition("::")[0]


def passed_in(results: Sequence[CheckResult]) -> frozenset[FailureId]:
    return frozenset(FailureId(result.name, test) for result in results for test in result.passed_tests or ())


def failed_in(results: Sequence[CheckResult]) -> frozenset[FailureId]:
    """Tests, and files of tests that could not be loaded."""
    failures = ((result.name, failure.test_id) for result in results for failure in result.failures)
    return frozenset(FailureId(check, test) for check, test in failures if test)


class _NewTestsOnOldCode(ProjectSnapshot):
    """Each of its files is the base's or the head's, and is not parsed again."""

    def __init__(self, start: ProjectSnapshot, end: ProjectSnapshot, tests: Collection[str]) -> None:
        super().__init__(end.repo, with_files_of(end.repo, start.tree, end.tree, tests))
        self._start = start
        self._end = end
        self._tests = set(tests)

    def syntax(self, path: str) -> Node:
        return (self._end if path in self._tests else self._start).syntax(path)


class SplitChange:
    """Joins what reading the change shows with the tests that ran on the base and on the head."""

    def __init__(
        self,
        start: ProjectSnapshot,
        end: ProjectSnapshot,
        change: Submission,
        on_base: Sequence[CheckResult],
        on_head: Sequence[CheckResult],
    ) -> None:
        """Raises TooComplexError."""
        repo = end.repo
        helpers = edited_helpers(repo, change.start, change.tree)
        tests = [path for path in change.paths if path in helpers or _is_among_tests(path, start, end)]
        sources = [path for path in change.paths if path not in tests]
        self.change = change
        self.edits = EditedTests(start, end, tests, sources)
        self.new_tests_on_old_code = _NewTestsOnOldCode(start, end, tests)
        self.ran_on_base = passed_in(on_base) | failed_in(on_base)
        self.passed_on_base = passed_in(on_base)
        self.ran_on_head = passed_in(on_head) | failed_in(on_head)
        self.passed_on_head = passed_in(on_head)
        self.written_on_base = _behind(self.ran_on_base, self.edits.old)
        """The test in the source behind each id, for the changed files."""
        self.written_on_head = _behind(self.ran_on_head, self.edits.new)
        self._ids = defaultdict(set)
        for test, written in (*self.written_on_base.items(), *self.written_on_head.items()):
            self._ids[written].add(test)
        for test, written in self._rows_of_added_tests():
            self._ids[written].add(test)
        self._test_files = {file_of(test) for test in self.ran_on_base | self.ran_on_head}

    @cached_property
    def old_tests_on_new_code(self) -> str:
        return with_files_of(self.edits.end.repo, self.change.tree, self.change.start, self.edits.paths)

    def ids_of(self, written: Written) -> set[FailureId]:
        return self._ids[written]

    @cached_property
    def new_and_changed(self) -> frozenset[FailureId]:
        """Those that pass on the head. A test that is only moved or renamed is neither."""
        edits = self.edits
        kept = {new for old, new in edits.successors.items() if len(self.ids_of(new)) <= len(self.ids_of(old))}
        fresh = {test for test in self.passed_on_head - self.ran_on_base if self.written_on_head.get(test) not in kept}
        was_named = {(test.check, test.key.partition("::")[2]) for test in self.ran_on_base - self.ran_on_head}
        fresh = {test for test in fresh if (test.check, test.key.partition("::")[2]) not in was_named}
        for new in edits.altered.values():
            ids = self.ids_of(new)
            # Where a table gains rows, the rows that it had are not what changed.
            fresh |= ids - self.ran_on_base or ids
        return frozenset(fresh & self.passed_on_head)

    def new_tests_in_question(self) -> frozenset[FailureId]:
        """The tests of the head that may expect something else than they did."""
        edits = self.edits
        found = set(self.new_and_changed)
        for new in edits.altered.values():
            found |= self.ids_of(new)
        for path in edits.paths:
            if self._alters_unknown_tests(path) or not self.new_and_changed:
                users = self._users(path, edits.end)
                if users is not None:
                    found |= _in_files(self.passed_on_head, users)
                elif not self.new_and_changed and path in edits.end.files:
                    return self.passed_on_head
        return frozenset(found & self.passed_on_head)

    def old_tests_in_question(self) -> frozenset[FailureId]:
        """The tests of the base whose result the change's edits to the tests may have changed."""
        edits = self.edits
        found = {test for old in (*edits.altered, *edits.removed) for test in self.ids_of(old)}
        for path in edits.paths:
            if self._may_reach_all_tests(path):
                return self.ran_on_base
            if self._alters_unknown_tests(path):
                users = self._users(path, edits.start)
                if users is None:
                    return self.ran_on_base
                found |= _in_files(self.ran_on_base, users)
        return frozenset(found)

    def _rows_of_added_tests(self) -> Iterator[tuple[FailureId, Written]]:
        """Guesses from titles such as `adds %s`. Only for added tests, where a wrong guess can excuse nothing."""
        untraced = {test for test in self.edits.added if not self.ids_of(test)}
        paths = {test.path for test in untraced}
        for test in _in_files(self.ran_on_head, paths):
            fitting = self.edits.new[file_of(test)].tests_that_fit(test.key)
            # A row that the base ran too belongs to the table that the base had.
            if test not in self.ran_on_base or untraced.issuperset(fitting):
                yield from ((test, written) for written in fitting if written in untraced)

    def _alters_unknown_tests(self, path: str) -> bool:
        """Whether the file changes in a way that no id can be traced to, as in a test whose title is computed."""
        untraced = any(old.path == path and not self.ids_of(old) for old in self.edits.altered)
        return untraced or self.edits.alters_around_its_tests(path)

    def _users(self, path: str, project: ProjectSnapshot) -> set[str] | None:
        """The test files that a file among the tests bears on. None where that may be any of them."""
        if path in self._test_files:
            stem = module_name(path)
            importers = [file for file in project.mentioning(stem) if file in self._test_files and file != path]
            return {path, *(file for file in importers if any(to == path for _, to in project.imports(file)))}
        # Some runners name a package, or nothing but a title.
        if path.endswith("_test.go") or not any(map(_names_a_file, self._test_files)):
            return {test for test in self._test_files if not _names_a_file(test)}
        if self.edits.new[path].tests or self.edits.old[path].tests:
            # No check runs this file's tests, unless others inherit them.
            return {file for file in project.mentioning(module_name(path)) if file in self._test_files}
        folder, name = posixpath.split(path)
        names = (
            [name.partition(".")[0]] if is_code(path) else [name, name.partition(".")[0], posixpath.basename(folder)]
        )
        for text in names:
            users = {file for file in project.mentioning(text) if in_test_area(file) and file != path}
            if users:
                return users if users <= self._test_files and name != "conftest.py" else None
        return None

    def _may_reach_all_tests(self, path: str) -> bool:
        """Whether the edit hooks into the runner, or patches something that was imported."""
        old, new = self.edits.start.text(path), self.edits.end.text(path)
        if "__mocks__" in path.split("/") or (path.endswith("conftest.py") and hooks(old) != hooks(new)):
            return True
        if not is_code(path):
            return False
        imports = re.findall(r"^.*\b(?:import|require)\b.*", new[:100_000], re.M)
        imported = set(re.findall(r"[\w$]+", " ".join(imports))) | {"global", "globalThis", "process", "Object"}
        for line in set(new.splitlines()) - set(old.splitlines()):
            line = _STAYS_IN_ITS_TEST.sub("", line[:2000])
            target = re.match(r"\s*(?:(?:setattr|delattr|vars)\()?([\w$]+)\s*[.\[(,)]", line)
            is_shared = "autouse" in line or (target and target[1] in imported)
            if is_shared and may_reach_other_tests("", line):
                return True
        return False


def _is_among_tests(path: str, start: ProjectSnapshot, end: ProjectSnapshot) -> bool:
    project = start if path in start.files else end
    if project.belongs_to_tests(path):
        return True
    is_data = bool(_DATA_FOLDER.search(path)) and not is_code(path)
    return is_data and not project.product_mentioning(posixpath.basename(path))


def _names_a_file(place: str) -> bool:
    return is_code(place) and " " not in place


def _in_files(tests: Iterable[FailureId], files: Collection[str]) -> set[FailureId]:
    return {test for test in tests if file_of(test) in files}


def _behind(tests: Iterable[FailureId], files: dict[str, WrittenFile]) -> dict[FailureId, Written]:
    found = {}
    for test in tests:
        for path in _possible_files(file_of(test), files):
            written = files[path].test_behind(test.key)
            if written:
                found[test] = written
    return found


def _possible_files(place: str, files: Collection[str]) -> Iterator[str]:
    """Go names a test's package, and not its file."""
    if place in files:
        yield place
    elif not is_code(place):
        yield from (path for path in files if path.endswith("_test.go") and place.endswith(posixpath.dirname(path)))
