"""Results of the test runners that only print them: cargo, go, TAP, and those whose probe is shut out."""

import json
import re

from maf_ci.checks.parsers.tests import Tests

_CARGO_TARGET = re.compile(r"^ +(?:Running (?:unittests )?\S+ \((?:.*[/\s])?([^/\s]+)-[0-9a-f]+\)|(Doc-tests \S+))$")
_CARGO_TEST = re.compile(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED)$")
_CARGO_OUTPUT = re.compile(r"^---- (.+) stdout ----\n((?:(?!---- |failures:).*\n)*)", re.M)
_TAP = re.compile(r"^( *)(ok|not ok) \d+ (?:- )?(.*)\n((?:\1  ---\n)(?:\1  .*\n|\n)*?\1  \.\.\.\n)?", re.M)
_PYTEST = re.compile(r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - (.*))?$", re.M)
_SPEC = re.compile(r"^( *)([▶✔✖]) (.+?)( \([\d.]+ms\))?( # .*)?$", re.M)
_SPEC_FAILURE = re.compile(r"^✖ (.+) \([\d.]+ms\)\n((?:  .*\n|\n)*)", re.M)
_FILE_MARK = re.compile(r"^(?:# )?\[maf: test file\]\n", re.M)
_CARGO_DIED = re.compile(r"^ +process didn't exit successfully: .*\(signal: |^note: test exited abnormally", re.M)
_GO_PANIC = re.compile(r"^panic: .*\n(?:.*\n){0,20}?goroutine \d+ ", re.M)
_MAX_FOLDERS = 30


def read_output(output: str, tests: Tests) -> str:
    """Returns the output as a person would read it."""
    if tests.reported:
        return _FILE_MARK.sub("", output)
    if re.search(r"^\u2139 tests \d+$", output, re.M):
        _node_spec(output, tests)
    if re.search(r"^running \d+ tests?$", output, re.M):
        _cargo(output, tests)
    if re.search(r"^TAP version \d+$|^1\.\.\d+$", output, re.M):
        _tap(output, tests)
    for test, message in _PYTEST.findall(output):
        file, separator, name = test.partition("::")
        tests.fail(f"{tests.places.file(file) or file}{separator}{name}", message)
    return _go(output, tests) if '"Action":' in output else output


def _cargo(output: str, tests: Tests) -> None:
    details = dict(_CARGO_OUTPUT.findall(output))
    tests.cut_short |= bool(_CARGO_DIED.search(output))
    target = ""
    for line in output.splitlines():
        started = _CARGO_TARGET.match(line)
        ran = _CARGO_TEST.match(line)
        if started:
            target = started[1] or started[2]
        elif ran:
            test = f"{target}::{re.sub(r' .line [0-9]+.$', '', ran[1])}"
            detail, tests.reported = details.get(ran[1], "").strip(), True
            if ran[2] == "ok":
                tests.succeed(test)
            else:
                tests.fail(test, " ".join(detail.splitlines()[1:4]).partition(" note: ")[0], detail)


def _tap(output: str, tests: Tests) -> None:
    for _, verdict, name, detail in _TAP.findall(tests.places.tidy(output)):
        if re.search(r" # (SKIP|TODO)\b", name, re.I) or "subtestsFailed" in detail:
            continue
        if verdict == "ok":
            tests.succeed(name)
        else:
            tests.reported = True
            error = re.search(r"error: (?:\|-\s+)?(.*)", detail)
            said = re.split(r"^ *(?:stack|at):", detail, maxsplit=1, flags=re.M)[0]
            tests.fail(name, error[1] if error else "", detail, said=said)


def _node_spec(output: str, tests: Tests) -> None:
    """What a file that uses `node:test` prints from Node 23 on, when it is run as a script."""
    listed, _, explained = tests.places.tidy(output).partition("✖ failing tests:")
    details = dict(_SPEC_FAILURE.findall(explained))
    parents: list[str] = []
    for indent, mark, name, _, directive in _SPEC.findall(listed):
        depth = len(indent) // 2
        is_parent = parents[depth : depth + 1] == [name]
        parents[depth:] = [name] if mark == "▶" else []
        test = " > ".join([*parents[:depth], name])
        if mark == "▶" or directive:
            continue
        if mark == "✔" or (is_parent and name not in details):
            tests.succeed(test)
        else:
            tests.reported = True
            detail = details.get(name, "").strip()
            tests.fail(test, detail.partition("\n    at ")[0], detail, tests.places.frames_in(detail)[::-1])


def _go(output: str, tests: Tests) -> str:
    shown: list[str] = []
    printed: dict[str, list[str]] = {}
    failed_packages = set()
    for line in output.splitlines(keepends=True):
        try:
            event = json.loads(line) if line.startswith('{"') else {}
        except (ValueError, RecursionError):
            event = {}
        if "Action" not in event:
            shown.append(line)
            continue
        text = str(event.get("Output", ""))
        if "Test" not in event:
            shown.append(text)
            if event["Action"] == "fail":
                failed_packages.add(str(event.get("Package")))
            continue
        tests.reported = True
        test = f"{event.get('Package')}::{event['Test']}"
        printed.setdefault(test, []).append("" if text.startswith("=== ") else text)
        if event["Action"] in ("pass", "skip", "fail"):
            detail = "".join(printed.pop(test))
            if event["Action"] == "pass":
                tests.succeed(test)
            elif event["Action"] == "fail":
                shown.append(detail)
                _go_failure(test, detail, tests)
                # A panic ends the process that runs all the package's tests.
                tests.cut_short |= bool(_GO_PANIC.search(detail))
    for test, lines in printed.items():
        _go_failure(test, "The test did not finish.\n" + "".join(lines), tests)
        tests.cut_short |= test.partition("::")[0] in failed_packages
    return "".join(shown)


def _go_failure(test: str, detail: str, tests: Tests) -> None:
    # Go prints a test's file without its folder, which is some tail of the package's import path.
    package = test.partition("::")[0].split("/")[-_MAX_FOLDERS:]

    def locate(name: re.Match[str]) -> str:
        folders = (package[start:] for start in range(len(package) + 1))
        return next(filter(None, (tests.places.file("/".join([*folder, name[0]])) for folder in folders)), name[0])

    detail = re.sub(r"(?<= )[\w.-]+\.go(?=:\d)", locate, detail)
    message = next((line for line in detail.splitlines() if "--- FAIL" not in line), "")
    # A test goes on after `t.Error`, so each line counts, up to the stacks of a panic.
    tests.fail(test, message, detail, said=detail.partition("\ngoroutine ")[0])
