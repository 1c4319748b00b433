"""Finds the tests that a failure hides while others pass: those of a file that does not load, or of a failed set-up."""

import posixpath
import re
from collections.abc import Collection, Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.preparation import failed_in_set_up
from maf_ci.checks.substance import is_code, names_any_of
from maf_ci.core.signals import CheckResult, Failure

_CLASS_SET_UP = re.compile(r"\bin setUp(?:Class|Module)$", re.MULTILINE)


def hidden_files(project: ProjectSnapshot, results: Sequence[CheckResult]) -> list[str]:
    """The files in which tests may not have run, in the checks that did pass some."""
    failures = [failure for result in results if result.passed_tests for failure in result.failures]
    return sorted({_file_of(failure) for failure in failures if _hides_tests(failure, project)} & set(project.files))


def only_tested_in(
    hidden: Collection[str], project: ProjectSnapshot, results: Sequence[CheckResult], changed: Sequence[str]
) -> list[str]:
    """The changed source files that a hidden file is about, and no file with a passing test is."""
    passing = {test.partition("::")[0] for result in results for test in result.passed_tests or ()}
    sources = [path for path in changed if is_code(path) and not project.belongs_to_tests(path)]
    return [path for path in sources if _any_about(path, hidden, project) and not _any_about(path, passing, project)]


def _hides_tests(failure: Failure, project: ProjectSnapshot) -> bool:
    if not failure.test_id:
        # A Go package whose tests do not compile names none of them.
        return failure.file.endswith(".go") and failure.kind != "lint"
    if "::" not in failure.test_id or _CLASS_SET_UP.search(failure.detail):
        return True
    return bool(failure.frames) and failed_in_set_up(failure, project.text)


def _file_of(failure: Failure) -> str:
    return failure.test_id.partition("::")[0] or failure.file


def _any_about(source: str, test_files: Collection[str], project: ProjectSnapshot) -> bool:
    if source.endswith(".go"):
        return any(posixpath.dirname(file) == posixpath.dirname(source) for file in test_files if file.endswith(".go"))
    naming = names_any_of([source])
    return any(naming.search(project.text(file)) for file in test_files)
