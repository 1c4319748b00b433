"""Results of JavaScript runners, from their probes' events and from Jest's JSON."""

import json
import re
from collections import Counter
from typing import Any

from maf_ci.checks.parsers.tests import Tests
from maf_ci.core.text import plain

_FOREIGN_FRAME = re.compile(r"\s+at .*(node_modules|node:|<anonymous>\))")
_FRAME_OR_EXCERPT = re.compile(r"\s+at |\s*(?:> *)?(?:\d+ +)?\|")
# fast-check adds this to every title. It is also in the message of a failure.
_SEED = re.compile(r" \(with seed=-?\d+\)")
_JEST_FILE_ERROR = "● Test suite failed to run"
_MESSAGE_LINES = 8


class JavaScriptCases:
    """Names the tests of one runner, in which several may share a title."""

    def __init__(self, tests: Tests) -> None:
        self._tests = tests
        self._seen: Counter[str] = Counter()

    def add(self, file: str, title: str, stack: str | None = None, skipped: bool = False, again: bool = False) -> None:
        """With no title, it is the file as a whole. With no stack, it passed. `again` is a test's second result."""
        test = self._identify(file, title, again)
        if skipped:
            return
        if stack is None:
            self._tests.succeed(test)
            return
        message, detail, said = self._read(stack)
        self._tests.fail(test, message, detail, self._tests.places.frames_in(detail)[::-1], said=said)

    def add_thrown(self, stack: str) -> None:
        """An error that no test caught."""
        message, detail, said = self._read(stack)
        self._tests.fault(message, detail, self._tests.places.frames_in(detail)[::-1], said=said, rule="unhandled")

    def _identify(self, file: str, title: str, again: bool) -> str:
        places = self._tests.places
        path = places.file(file) or places.tidy(file)
        if not title:
            return path
        test = f"{path}::{_SEED.sub('', title)}"
        if not (again and self._seen[test]):
            self._seen[test] += 1
        return test if self._seen[test] == 1 else f"{test} ({self._seen[test]})"

    def _read(self, stack: str) -> tuple[str, str, str]:
        """The start of the message, the stack within the repository, and the whole message."""
        lines = [line for line in plain(stack).splitlines() if not _FOREIGN_FRAME.match(line)]
        said = [line.strip() for line in lines if line.strip() and not _FRAME_OR_EXCERPT.match(line)]
        return " ".join(said[:_MESSAGE_LINES]), self._tests.places.tidy("\n".join(lines)), "\n".join(said)


def read_jest(data: bytes, tests: Tests) -> None:
    tests.reported = True
    cases = JavaScriptCases(tests)
    for suite in json.loads(data)["testResults"]:
        file = suite["name"]
        for case in suite["assertionResults"]:
            stack = "\n".join(case["failureMessages"]) if case["status"] == "failed" else None
            cases.add(file, _title_of(case), stack, skipped=case["status"] not in ("passed", "failed"))
        # The message holds the tests' failures, and then the file's own, such as that of an `afterAll`.
        _, marker, own_error = plain(suite["message"]).partition(_JEST_FILE_ERROR)
        explained = any(case["status"] == "failed" for case in suite["assertionResults"])
        if suite["status"] == "failed" and (marker or not explained):
            cases.add(file, "", own_error or suite["message"])


def _title_of(case: dict[str, Any]) -> str:
    parts: list[Any] = [*filter(None, case["ancestorTitles"]), case.get("title")]
    # Early versions pass on whatever a test was named with, such as a number or an array. The full name is always text.
    return " > ".join(parts) if all(isinstance(part, str) for part in parts) else str(case["fullName"])
