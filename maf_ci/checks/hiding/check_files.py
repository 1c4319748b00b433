"""The files that a check which is no test runner consists of: its scripts, and the output that it expects."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from maf_ci.checks.aiming.cases import TEST_DATA
from maf_ci.checks.aiming.project import ProjectSnapshot, in_test_area
from maf_ci.checks.scripts import commands_of, from_root, modules_in, programs_in
from maf_ci.config.checks import CheckSpec

_CHECKING_NAME = re.compile(r"(?<![a-z])(?:(?:self)?(?:check|test)s?|verify|validate|smoke|lint|ci)(?![a-z])", re.I)
_ASSERTS = re.compile(r"^\s*assert\b|\bassert[\w.\"')]*\(", re.M)
_MAY_FAIL_ON_PURPOSE = re.compile(r"raise|throw|exit|assert|test|process|system|exec|spawn", re.I)
_OUTPUT_TAKEN = re.compile(r"[^;&|\n]*(?:(?:\||> *[\w./-]+ *&&) *(?:diff|cmp|grep)\b|\)\"? +(?:==?|-eq) )")
_COMPARISON = re.compile(r"\b(?:diff|cmp) ([^;&|\n]*)")
_EXPECTED_OUTPUT = re.compile(r"(?<![a-z])(?:want(?:ed)?|reference|output)(?![a-z])|\.(?:out|ok|ref)$", re.I)


def check_scripts(specs: Sequence[CheckSpec], project: ProjectSnapshot) -> set[str]:
    """Those that judge. One whose output is judged, as in `python app.py | diff - want.txt`, is the product."""
    found: set[str] = set()
    for spec in specs:
        own, *called = commands_of(spec, project.text)
        found.update(_judged_by_status(own, spec.cwd))
        others = [path for command in called for path in _judged_by_status(command, spec.cwd)]
        others += [path for command in (own, *called) for path in modules_in(command, spec.cwd)]
        # Recipes also build and generate.
        found.update(path for path in others if _looks_like_a_check(path, project))
    return found


def is_plain_program(path: str, project: ProjectSnapshot) -> bool:
    """Whether a script that a check runs judges nothing, so that the check only sees that it does not crash."""
    is_source = path.endswith((".py", ".js", ".mjs", ".cjs", ".ts"))
    return is_source and not _looks_like_a_check(path, project) and not _MAY_FAIL_ON_PURPOSE.search(project.text(path))


def expected_outputs(specs: Sequence[CheckSpec], project: ProjectSnapshot) -> set[str]:
    """A generated file that a check compares with a fresh copy is none, since to regenerate it is the fix."""
    compared = {
        from_root(word.strip("'\""), spec.cwd)
        for spec in specs
        for command in commands_of(spec, project.text)
        for operands in _COMPARISON.findall(command)
        for word in operands.split()
    }
    return {path for path in compared if TEST_DATA.search(path) or _EXPECTED_OUTPUT.search(posixpath.basename(path))}


def _judged_by_status(command: str, cwd: str) -> Iterator[str]:
    for path, name_end in programs_in(command, cwd):
        if _CHECKING_NAME.search(path) or not _OUTPUT_TAKEN.match(command, name_end):
            yield path


def _looks_like_a_check(path: str, project: ProjectSnapshot) -> bool:
    # Test files have rules of their own.
    if path not in project.files or in_test_area(path):
        return False
    judges = _CHECKING_NAME.search(path) or _ASSERTS.search(project.text(path))
    return bool(judges) and not project.is_imported_by_product(path)
