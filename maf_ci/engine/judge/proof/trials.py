"""Runs some of the tests on a tree that mixes the base and the head, and reads which of them fail."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from maf_ci.checks.selection import runs_tests
from maf_ci.checks.suite import SETUP
from maf_ci.core.events import Stage
from maf_ci.core.failure_id import FailureId
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.engine.judge.proof.split import failed_in, file_of, passed_in
from maf_ci.engine.runtime.commands import Commands

_MAX_NAMED_TESTS = 150
# A test may hang on the code that it was not written for. It gets this much longer than its whole check took.
_HANG_FACTOR = 3
_HANG_MARGIN_SECONDS = 20


@dataclass(frozen=True)
class Trial:
    """What became of the tests that were tried. One that is in none of the sets did not run."""

    results: tuple[CheckResult, ...] = ()
    passed: frozenset[FailureId] = frozenset()
    failed: frozenset[FailureId] = frozenset()
    """With the checks that name no tests, and failed."""
    unloadable: frozenset[FailureId] = frozenset()
    """They never began, because their file or the whole suite failed to load."""

    @classmethod
    def of(cls, results: Sequence[CheckResult], tests: Collection[FailureId]) -> "Trial":
        passed, failed = passed_in(results), failed_in(results)
        whole = {result.name: result.passed for result in results if FailureId(result.name) in tests}
        passed |= {FailureId(check) for check, has_passed in whole.items() if has_passed}
        failed |= {FailureId(check) for check, has_passed in whole.items() if not has_passed}
        files = {file_of(test) for test in tests}
        crashed = {result.name: _crashed_in(result, files) for result in results}
        unloadable = frozenset(
            test
            for test in tests
            if test not in passed
            and test not in failed
            and (file_of(test) in crashed.get(test.check, ()) or not failed.isdisjoint(_groups(test)))
        )
        return cls(tuple(results), passed, failed, unloadable)

    def messages(self, check: str) -> str:
        failures = [failure for result in self.results if result.name == check for failure in result.failures]
        return "\n".join(failure.message for failure in failures)


class Trials:
    """Runs only the wanted tests of each check, as far as its runner allows."""

    def __init__(self, commands: Commands, on_head: Sequence[CheckResult], cured: Collection[FailureId]) -> None:
        self._commands = commands
        self._on_head = {result.name: result for result in on_head if result.name != SETUP}
        silent = {name for name, result in self._on_head.items() if result.passed and not result.passed_tests}
        testing = {spec.name for spec in commands.suite.specs if runs_tests(spec)}
        self.cured_unnamed = frozenset(FailureId(test.check) for test in cured if test.check in silent)
        self.unnamed = self.cured_unnamed | frozenset(map(FailureId, silent & testing))
        """The passing checks that test, and report no single tests. Each stands for all that it runs."""

    def run(self, step: str, stage: Stage, tree: str, tests: Collection[FailureId], *, in_full: bool = False) -> Trial:
        by_check = defaultdict(list)
        for test in sorted(tests):
            if test.check in self._on_head:
                by_check[test.check].append(test)
        if not by_check:
            return Trial()

        def checks() -> list[CheckResult]:
            return [self._run(check, () if in_full else _selection(own)) for check, own in by_check.items()]

        return Trial.of(self._commands.measure(step, stage, checks, tree).results, tests)

    def _run(self, check: str, selection: Sequence[str]) -> CheckResult:
        limit = _HANG_FACTOR * self._on_head[check].duration_ms / 1000 + _HANG_MARGIN_SECONDS
        return self._commands.suite.run_only(check, selection, limit)


def _selection(tests: Sequence[FailureId]) -> list[str]:
    names = [test.key for test in tests] if len(tests) <= _MAX_NAMED_TESTS else sorted(set(map(file_of, tests)))
    return names if all(names) else []


def _groups(test: FailureId) -> list[FailureId]:
    """Its file, and the classes that it lies in."""
    parts = test.key.split("::")
    return [FailureId(test.check, "::".join(parts[:end])) for end in range(1, len(parts))]


def _crashed_in(result: CheckResult, files: set[str]) -> set[str]:
    """The files to blame for a run that ended before any test: those that its error names, or else all."""
    faults = [failure for failure in result.failures if not _is_beside_the_point(failure)]
    if result.status != "failed" or result.passed_tests or (result.failures and not faults):
        return set()
    if any(fault.test_id for fault in faults):
        return set()
    places = {place for fault in faults for place in (fault.file, *(frame.file for frame in fault.frames))}
    return (files & places) or files


def _is_beside_the_point(failure: Failure) -> bool:
    return failure.kind == "lint" or failure.rule == "no-match"
