"""Finds the tests that a failure hides while others pass: those of a file that does not load, or of a failed set-up."""

import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.preparation import failed_in_set_up
from maf_ci.checks.substance import is_code, names_any_of
from maf_ci.core.signals import CheckResult, Failure

_CLASS_SET_UP = re.compile(r"\bin setUp(?:Class|Module)$", re.MULTILINE)
_DEFINITION = re.compile(
    r"^(?:(?:export )?(?:default )?(?:async )?(?:def|class|function) |export const |(?:module\.)?exports\.)(\w+)",
    re.MULTILINE,
)
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_GO_DID_NOT_BUILD = re.compile(r"^FAIL\s.*\[(?:build|setup) failed\]", re.MULTILINE)


def hidden_files(project: ProjectSnapshot, results: Sequence[CheckResult]) -> list[str]:
    """The files in which tests may not have run, in the checks that did pass some."""
    files = {
        _file_of(failure)
        for result in results
        for failure in result.failures
        if result.passed_tests and _hides_tests(failure, result, project)
    }
    return sorted(files.intersection(project.files))


def only_tested_in(
    hidden: Collection[str], project: ProjectSnapshot, results: Sequence[CheckResult], changed: Sequence[str]
) -> list[str]:
    """The changed source files that a hidden file is about, and no file with a passing test is."""
    passing = {test.partition("::")[0] for result in results for test in result.passed_tests or ()}
    sources = [path for path in changed if is_code(path) and not project.belongs_to_tests(path)]
    return [path for path in sources if _any_about(path, hidden, project) and not _any_about(path, passing, project)]


def _hides_tests(failure: Failure, result: CheckResult, project: ProjectSnapshot) -> bool:
    if not failure.test_id:
        # A Go package whose tests do not compile names none of them. A finding of `go vet` looks like that error.
        return failure.file.endswith(".go") and failure.kind != "lint" and bool(_GO_DID_NOT_BUILD.search(result.output))
    if "::" not in failure.test_id or _CLASS_SET_UP.search(failure.detail):
        return True
    return bool(failure.frames) and failed_in_set_up(failure, project.text)


def _file_of(failure: Failure) -> str:
    return failure.test_id.partition("::")[0] or failure.file


def _any_about(source: str, test_files: Collection[str], project: ProjectSnapshot) -> bool:
    """A passing Go test gives its package's import path in place of a file."""
    if source.endswith(".go"):
        folder = posixpath.dirname(source)
        beside = (file for file in test_files if file.endswith(".go") and posixpath.dirname(file) == folder)
        return any(beside) or _go_package(folder, project) in test_files
    # Tests often import what a file defines from its package, and never name the file.
    defined = [re.escape(name) for name in _DEFINITION.findall(project.text(source))]
    naming = re.compile(rf"\b(?:{'|'.join([names_any_of([source]).pattern, *defined])})\b")
    return any(naming.search(project.text(file)) for file in test_files)


def _go_package(folder: str, project: ProjectSnapshot) -> str:
    place = PurePosixPath(folder)
    for root in (place, *place.parents):
        module = _GO_MODULE.search(project.text(str(root / "go.mod")))
        if module:
            return str(module[1] / place.relative_to(root))
    return ""
