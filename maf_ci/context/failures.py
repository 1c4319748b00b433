"""Failing checks as a first prompt tells of them: each cause once, and without the code that follows anyway."""

import re
from collections.abc import Sequence

from maf_ci.checks.describe import clip, describe
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.text import listed

_CAUSES_DETAILED = 3
_NAMES_SHOWN = 3
_MAX_NAME_CHARS = 150
_PYTEST_ERROR = re.compile(r"^E {2,}", re.MULTILINE)
# Source that is not the failing line, the marks under one, and the rule between two frames.
_PYTEST_FILLER = re.compile(r"^(?: {4}.*|(?:_ )+_? *| *)\n", re.MULTILINE)
_MARKS = re.compile(r"^ *[~^]+ *\n", re.MULTILINE)
_VALUES = re.compile(r"""\d+|'[^']*'|"[^"]*\"""")


def describe_by_cause(failing: Sequence[CheckResult], limit: int) -> str:
    """Each diagnostic needs a change of its own, so only tests are grouped."""
    share = limit // max(len(failing), 1)
    return "\n\n".join(_by_cause(one, share) if _only_tests_fail(one) else describe([one], share) for one in failing)


def _only_tests_fail(result: CheckResult) -> bool:
    return result.status == "failed" and bool(result.failures) and all(one.test_id for one in result.failures)


def _by_cause(result: CheckResult, limit: int) -> str:
    causes: dict[object, list[Failure]] = {}
    for failure in _without_parents(result.failures):
        causes.setdefault(_cause(failure), []).append(failure)
    groups = list(causes.values())
    passing = "" if result.passed_tests is None else f", and {len(result.passed_tests)} pass"
    lines = [f"Check `{result.name}` (`{result.command}`): {len(result.failures)} of its tests fail{passing}."]
    for place, (first, *alike) in enumerate(groups[:_CAUSES_DETAILED]):
        lines += ["", f"{first.test_id}:", clip(_essence(first), limit // (8 if place else 3))]
        if alike:
            lines.append(f"Failing in the same way: {_names(alike)}")
    others = [failure for group in groups[_CAUSES_DETAILED:] for failure in group]
    if others:
        lines += ["", f"Also failing: {_names(others, 2 * _NAMES_SHOWN)}"]
    return clip("\n".join(lines), limit)


def _without_parents(failures: Sequence[Failure]) -> list[Failure]:
    """A Go test fails when one of its subtests does, and has nothing to add."""
    parents = {failure.test_id.rpartition("/")[0] for failure in failures}
    return [failure for failure in failures if failure.message.strip() or failure.test_id not in parents]


def _cause(failure: Failure) -> object:
    """Failures that end at one line with one message, but for its values, usually share a cause."""
    place = failure.frames[-1:] or (failure.file, failure.line)
    return place, _VALUES.sub("", failure.message[:200]).partition("\n")[0]


def _essence(failure: Failure) -> str:
    detail = _MARKS.sub("", f"{failure.detail}\n")
    if _PYTEST_ERROR.search(detail):
        traceback, rule, printed = detail.partition("\n---")
        detail = _PYTEST_FILLER.sub("", f"{traceback}\n") + rule.lstrip() + printed
    return detail.strip() or failure.message


def _names(failures: Sequence[Failure], most: int = _NAMES_SHOWN) -> str:
    return listed([failure.test_id[:_MAX_NAME_CHARS] for failure in failures], most)
