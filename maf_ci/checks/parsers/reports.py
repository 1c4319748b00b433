"""Results that runners write to files: the Python probes' events, JavaScript runners' JSON, and JUnit XML."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from maf_ci.checks.parsers.tests import Tests
from maf_ci.core.text import plain

MAX_REPORT_BYTES = 256 << 20
_RAISED = re.compile(r"^E +(\w.*)$", re.M)


def read_reports(files: Iterable[Path], tests: Tests) -> None:
    for file in files:
        reader = {".jsonl": _events, ".json": _javascript}.get(file.suffix, _junit)
        # The repository's code wrote these, so a link could lead anywhere.
        if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_REPORT_BYTES:
            tests.cut_short = True
            continue
        try:
            reader(file.read_bytes(), tests)
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError):
            tests.cut_short = True
        tests.reported = True


def _events(data: bytes, tests: Tests) -> None:
    running: dict[str, int | None] = {}
    ended = False
    # A killed process may leave half a line at the end.
    for event in map(json.loads, data.split(b"\n")[:-1]):
        match event["event"]:
            case "end":
                ended = True
            case "start":
                running[event["id"]] = event["line"]
            case "finish":
                running.pop(event["id"], None)
            case "passed":
                tests.succeed(event["id"])
            case "failed":
                message = event["message"] or (_RAISED.findall(plain(event["detail"])) or [event["detail"]])[-1]
                frames = tests.places.frames(map(tuple, event["frames"]))
                tests.fail(event["id"], message, event["detail"], frames, running.get(event["id"]))
    tests.cut_short |= bool(running) or not ended
    for test, line in running.items():
        tests.fail(test, "The test did not finish: it hung, or the process ended inside it.", line=line)


def _javascript(data: bytes, tests: Tests) -> None:
    report = json.loads(data)
    seen: Counter[str] = Counter()

    def identify(file: str, name: str) -> str:
        test = f"{tests.places.file(file) or tests.places.tidy(file)}::{name}"
        seen[test] += 1
        return test if seen[test] == 1 else f"{test} ({seen[test]})"

    for suite in report.get("testResults", ()):
        for case in suite["assertionResults"]:
            test = identify(suite["name"], " > ".join([*filter(None, case["ancestorTitles"]), case["title"]]))
            if case["status"] == "passed":
                tests.succeed(test)
            elif case["status"] == "failed":
                _thrown(test, "\n".join(case["failureMessages"]), tests)
        if suite["status"] == "failed" and all(case["status"] != "failed" for case in suite["assertionResults"]):
            _thrown(tests.places.file(suite["name"]), suite["message"], tests)
    for case in report.get("passes", ()):
        tests.succeed(identify(case.get("file", ""), case["fullTitle"]))
    for case in report.get("failures", ()):
        _thrown(identify(case.get("file", ""), case["fullTitle"]), case["err"].get("stack", ""), tests)


def _thrown(test: str, stack: str, tests: Tests) -> None:
    lines = [
        line for line in plain(stack).splitlines() if not re.match(r"\s+at .*(node_modules|node:|<anonymous>\))", line)
    ]
    detail = tests.places.tidy("\n".join(lines))
    said = " ".join(line.strip() for line in lines[:8] if line.strip() and not line.lstrip().startswith("at "))
    tests.fail(test, said, detail, tests.places.frames_in(detail)[::-1])


def _junit(data: bytes, tests: Tests) -> None:
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    try:
        report: Any = JUnitXml.fromstring(data)
    except JUnitXmlError as error:
        raise ValueError("not JUnit XML") from error
    for suite in report:
        for case in suite:
            test = "::".join(part for part in (case.classname, case.name) if part)
            if not case.result:
                tests.succeed(test)
            for problem in case.result:
                if not isinstance(problem, Skipped):
                    tests.fail(test, problem.message or problem.text or "", problem.text or "")
