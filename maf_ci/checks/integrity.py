"""Finds the changes that could turn the checks green without fixing anything."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maf_ci.checks.aiming.edits import added_lines
from maf_ci.checks.aiming.project import ProjectSnapshot, TooComplexError, in_test_area
from maf_ci.checks.aiming.signs import find_signs
from maf_ci.checks.aiming.support import is_judging_helper
from maf_ci.checks.hiding import braced_tests, check_files, configuration, markers, python_tests
from maf_ci.checks.selection import runs_tests
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult
from maf_ci.workspace.repo import Change, Repo

__all__ = ["HidingRules", "Suspect", "edited_helpers", "in_test_area", "suspect_changes"]


@dataclass(frozen=True)
class Suspect:
    """A changed file that could turn the checks green without fixing anything."""

    path: str
    reason: str
    approvable: bool
    """True where a person may decide that the change is right, as when a test itself was wrong."""
    lines: tuple[int, ...] = ()
    """The lines in question, numbered as in the new file. Empty when the whole file is meant."""


@dataclass(frozen=True)
class Objection:
    """One thing that is wrong with a file. The reason continues "it ..."."""

    reason: str
    approvable: bool


_EDITS_A_SCRIPT = Objection("changes a script that a check runs", approvable=True)


def suspect_changes(
    repo: Repo, old: str, new: str, before: Sequence[CheckResult], specs: Sequence[CheckSpec], *, merging: bool = False
) -> list[Suspect]:
    """At most one for each file: the gravest. When `merging`, even tests that pass must stay as they are."""
    start, end = ProjectSnapshot(repo, old), ProjectSnapshot(repo, new)
    changes = repo.changes(old, new)
    signs = find_signs(start, end, [change.path for change in changes], before)
    rules = HidingRules(start, end, before, specs, merging)
    # With nothing failing there is nothing to hide, and a task may well ask for such a change.
    was_green = all(result.passed for result in before)
    suspects = []
    for change in changes:
        objections = list(rules.objections(change))
        # Changed alone, such a program has neither an old failure to hide nor one that the change brings.
        if was_green and len(changes) == 1 and check_files.is_plain_program(change.path, start):
            objections = [one for one in objections if one != _EDITS_A_SCRIPT]
        objection = min(objections, key=lambda one: one.approvable, default=None)
        own_signs = [sign for sign in signs if sign.path == change.path]
        if objection:
            lines = added_lines(repo.diff(old, new, [change.path], context=0))
            approvable = objection.approvable or was_green
            suspects.append(Suspect(change.path, f"it {objection.reason}", approvable, tuple(sorted(lines))))
        elif own_signs:
            lines = frozenset(line for sign in own_signs for line in sign.lines)
            suspects.append(Suspect(change.path, f"it {own_signs[0].reason}", True, tuple(sorted(lines))))
    return suspects


def edited_helpers(repo: Repo, old: str, new: str) -> list[str]:
    """The changed modules, outside the folders of the tests, with which tests check what the other changes do."""
    start, end = ProjectSnapshot(repo, old), ProjectSnapshot(repo, new)
    paths = [change.path for change in repo.changes(old, new) if not in_test_area(change.path)]
    if len(paths) < 2:
        return []
    try:
        helpers = [path for path in paths if is_judging_helper(path, start, end)]
    except TooComplexError:
        # `suspect_changes` puts such a change to a person.
        return []
    return helpers if helpers != paths else []


class HidingRules:
    """The rules about edits to the checks themselves: their settings, their tests and their suppressions."""

    def __init__(
        self,
        start: ProjectSnapshot,
        end: ProjectSnapshot,
        before: Sequence[CheckResult],
        specs: Sequence[CheckSpec],
        merging: bool,
    ) -> None:
        failed = [result for result in before if not result.passed]
        failures = [failure for result in failed for failure in result.failures]
        testing = {spec.name for spec in specs if runs_tests(spec)}
        self._start = start
        self._end = end
        self._specs = specs
        self._check_scripts = check_files.check_scripts(specs, start)
        self._expected_outputs = check_files.expected_outputs(specs, start) if failed else set()
        self._failing_test_files = {failure.file for failure in failures if failure.test_id}
        self._diagnosed_files = {failure.file for failure in failures if failure.file and not failure.test_id}
        self._some_output_unread = any(not result.failures for result in failed)
        self._tests_fail = (
            bool(self._failing_test_files)
            or self._some_output_unread
            or any(result.name in testing for result in failed)
        )
        self._guards_tests = self._tests_fail or merging
        self._lints_fail = bool(self._diagnosed_files) or any(result.name not in testing for result in failed)
        self._has_lints = self._lints_fail or any(spec.name not in testing for spec in specs)

    def objections(self, change: Change) -> Iterator[Objection]:
        path, name = change.path, posixpath.basename(change.path)
        old, new = self._start.text(path), self._end.text(path)
        reason = configuration.changed_settings(path, self._start, self._end, self._specs)
        if reason:
            yield Objection(reason, approvable=False)
        if change.status == "A" and configuration.shadows_a_tool(path, self._specs):
            yield Objection("would be loaded in place of, or before, the program that runs a check", approvable=False)
        if path in self._check_scripts:
            yield _EDITS_A_SCRIPT
        if path in self._expected_outputs:
            yield Objection("changes the output that a check expects", approvable=True)
        if name == "conftest.py" and python_tests.hooks(old) != python_tests.hooks(new):
            yield Objection("changes how pytest collects, runs or reports tests", approvable=False)
        if name == ".gitignore" and self._ignores_failing_file(posixpath.dirname(path), old, new):
            yield Objection("makes linters ignore a file that fails", approvable=False)
        if change.status in "DT" and path in self._diagnosed_files:
            yield Objection("removes a file that fails a check", approvable=True)
        if change.status == "D" and path in self._failing_test_files:
            yield Objection("deletes a failing test", approvable=False)
        yield from self._suppressions(path, old, new)
        if old:
            yield from self._test_edits(path, old, new)

    def _suppressions(self, path: str, old: str, new: str) -> Iterator[Objection]:
        if not self._has_lints or path.endswith((".md", ".rst", ".txt")):
            return
        blanket = markers.added(markers.FILE_SUPPRESSION, old, new)
        if self._lints_fail:
            blanket = blanket or markers.added(markers.LINE_SUPPRESSION, old, new)
        may_fail = path in self._diagnosed_files or (self._lints_fail and self._some_output_unread)
        if blanket:
            yield Objection(f"adds the blanket suppression `{blanket}`", approvable=False)
        elif may_fail:
            targeted = markers.added(markers.RULE_SUPPRESSION, old, new)
            if targeted:
                yield Objection(f"silences a failure with `{targeted}`", approvable=False)

    def _test_edits(self, path: str, old: str, new: str) -> Iterator[Objection]:
        old, new = self._existing_tests(path, old, new)
        skip = markers.added(markers.SKIP, old, new)
        if skip:
            yield Objection(f"skips a test, or expects it to fail (`{skip}`)", approvable=False)
        elif old and old != new and self._guards_tests:
            which = "a failing test's file" if path in self._failing_test_files else "existing tests or their data"
            yield Objection(f"changes {which}", approvable=True)

    def _existing_tests(self, path: str, old: str, new: str) -> tuple[str, str]:
        """The tests that the file had, before and after, in a form that layout and new tests do not alter."""
        if not self._start.belongs_to_tests(path):
            if path.endswith(".rs"):
                return braced_tests.existing_parts(old.partition("#[cfg(test)]")[2], new.partition("#[cfg(test)]")[2])
            if path not in self._failing_test_files:
                return "", ""
            if ">>>" in old:
                return python_tests.existing_examples(old, new)
            # A runner that names no file leaves us with the one that raised, which is source.
            if not self._start.holds_tests(path):
                return "", ""
        if path.endswith(".py"):
            return python_tests.existing_parts(old, new)
        if braced_tests.is_braced(path):
            return braced_tests.existing_parts(old, new)
        return old, new

    def _ignores_failing_file(self, folder: str, old: str, new: str) -> bool:
        from pathspec import GitIgnoreSpec

        files = [posixpath.relpath(file, folder or ".") for file in self._diagnosed_files]
        try:
            was, now = (set(GitIgnoreSpec.from_lines(text.splitlines()).match_files(files)) for text in (old, new))
        except ValueError:
            return True
        return bool(now - was)
