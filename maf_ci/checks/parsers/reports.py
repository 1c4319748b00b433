"""Results that runners write to files: the probes' events, Jest's JSON, and JUnit XML."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from maf_ci.checks.parsers.javascript import JavaScriptCases, read_jest
from maf_ci.checks.parsers.tests import Tests
from maf_ci.core.text import plain

MAX_REPORT_BYTES = 256 << 20
_UNFINISHED = "The test did not finish: it hung, or the process ended inside it."
_RAISED = re.compile(r"^E +(\w.*)$", re.M)


def read_reports(files: Iterable[Path], tests: Tests) -> None:
    for file in files:
        reader = {".jsonl": _events, ".json": read_jest}.get(file.suffix, _junit)
        # The repository's code wrote these, so a link could lead anywhere.
        if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_REPORT_BYTES:
            tests.cut_short = True
            continue
        try:
            reader(file.read_bytes(), tests)
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError):
            tests.cut_short = tests.reported = True
        tests.probed |= tests.reported and reader is not _junit


def _events(data: bytes, tests: Tests) -> None:
    cases = JavaScriptCases(tests)
    running: dict[str, int | None] = {}
    entered = None
    unended = 0
    # A killed process may leave half a line at the end.
    for event in map(json.loads, data.split(b"\n")[:-1]):
        match event["event"]:
            case "begin":
                unended += 1
                tests.reported = True
            case "end":
                unended -= 1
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
            case "error":
                tests.fault(event["message"], frames=tests.places.frames(map(tuple, event["frames"])))
            case "case":
                skipped, again = event.get("skipped", False), event.get("again", False)
                cases.add(event["file"], event["title"], event.get("stack"), skipped, again)
            case "entered":
                entered = event
            case "left":
                entered = None
            case "thrown":
                cases.add_thrown(event["stack"])
    tests.cut_short |= bool(running) or unended > 0
    tests.ended_between_tests |= unended > 0 and not (running or entered)
    for test, line in running.items():
        tests.fail(test, _UNFINISHED, line=line)
    if entered and unended > 0:
        cases.add(entered["file"], entered["title"], _UNFINISHED)


def _junit(data: bytes, tests: Tests) -> None:
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    tests.reported = True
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
