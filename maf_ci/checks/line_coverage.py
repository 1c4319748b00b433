"""Which changed lines the checks run: from maf's own marks in Python, and from V8's counts in JavaScript."""

import ast
import json
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from maf_ci.checks.aiming.edits import added_lines
from maf_ci.checks.aiming.project import ProjectSnapshot, TooComplexError, is_shipped
from maf_ci.checks.hiding.python_tests import parse
from maf_ci.checks.parsers.reports import MAX_REPORT_BYTES
from maf_ci.checks.substance import is_code
from maf_ci.checks.suite import CheckSuite
from maf_ci.core.ids import sha256
from maf_ci.core.proof import LineCoverage
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import utf16_length
from maf_ci.workspace.trees import read_texts

Ran = dict[int, bool]
"""For each changed line of a file that holds code, whether it ran."""

# As in the probe, which runs in the repository's interpreter and cannot be imported here.
_LOADED_UNMARKED = 2
_PLAIN_JAVASCRIPT = (".js", ".cjs", ".mjs")
# These compile each file first, so V8's positions would be those of other text.
_COMPILING_RUNNERS = {"jest", "vitest"}


class ChangedLines:
    """Watches one run of the checks. The repository's code writes the records, so they only ever inform a reader."""

    def __init__(self, start: ProjectSnapshot, end: ProjectSnapshot, paths: Sequence[str]) -> None:
        self._end = end
        self._texts = read_texts(end.repo, end.tree, [path for path in paths if is_code(path) and is_shipped(path)])
        added = {path: added_lines(end.repo.diff(start.tree, end.tree, [path], context=0)) for path in self._texts}
        self._added = {path: lines for path, lines in added.items() if lines}
        self._statements: dict[str, list[tuple[int, int]]] = {}
        for path, lines in self._added.items():
            module = parse(end.text(path)) if path.endswith(".py") else None
            if module:
                self._statements[path] = _changed_statements(module, lines)
        is_compiled = not _COMPILING_RUNNERS.isdisjoint(end.development_packages)
        self._scripts = [path for path in self._added if path.endswith(_PLAIN_JAVASCRIPT) and not is_compiled]
        self._in_python: dict[str, Ran] = {}
        self._in_javascript: dict[str, Ran] = {}

    @contextmanager
    def watching(self, suite: CheckSuite) -> Iterator[None]:
        with tempfile.TemporaryDirectory(dir=suite.sandbox.tmp, ignore_cleanup_errors=True) as name:
            folder, variables = Path(name), {}
            slots = self._ask_python(folder / "wanted")
            if any(self._statements.values()):
                variables["MAF_LINES"] = name
            if self._scripts:
                variables["NODE_V8_COVERAGE"] = name
            with suite.with_variables(variables):
                yield
            self._read_marks(list(_contents(folder, "*.marks")), slots)
            for report in _contents(folder, "coverage-*.json"):
                self._read_v8(report, suite.root)

    def coverage(self, results: Sequence[CheckResult]) -> LineCoverage:
        """A Python file with no marks was not loaded. That says something only if Python tests were seen to run."""
        python_ran = any(".py::" in test for result in results for test in result.passed_tests or ())
        measured = {path: ran for path, ran in self._in_python.items() if python_ran or not ran or any(ran.values())}
        measured |= self._in_javascript
        not_run = {path: tuple(line for line in sorted(ran) if not ran[line]) for path, ran in measured.items()}
        return LineCoverage(
            changed=sum(map(len, measured.values())),
            not_run={path: lines for path, lines in sorted(not_run.items()) if lines},
            unmeasured=tuple(sorted(self._added.keys() - measured.keys())),
        )

    def _ask_python(self, folder: Path) -> dict[str, int]:
        """Gives each file's first byte among the marks. It says how the file was loaded, and its statements follow."""
        size = sum(len(statements) + 1 for statements in self._statements.values())
        by_name: dict[str, dict[str, object]] = defaultdict(dict)
        slots, slot = {}, 0
        for path, statements in self._statements.items():
            source = self._texts[path].encode(errors="surrogateescape").replace(b"\r\n", b"\n")
            by_name[posixpath.basename(path)][sha256(source)] = {"slot": slot, "size": size, "statements": statements}
            slots[path] = slot
            slot += len(statements) + 1
        folder.mkdir()
        for name, wanted in by_name.items():
            (folder / name).write_text(json.dumps(wanted))
        return slots

    def _read_marks(self, records: Sequence[bytes], slots: Mapping[str, int]) -> None:
        marked = {(slot, mark) for record in set(records) for slot, mark in enumerate(record) if mark}
        ran_slots = {slot for slot, _ in marked}
        for path, statements in self._statements.items():
            ran: Ran = {}
            for slot, (line, _) in enumerate(statements, slots[path] + 1):
                ran[line] = ran.get(line, True) and slot in ran_slots
            if all(ran.values()) or (slots[path], _LOADED_UNMARKED) not in marked:
                self._in_python[path] = ran

    def _read_v8(self, report: bytes, root: Path) -> None:
        paths = {(root.resolve() / path).as_uri(): path for path in self._scripts}
        if not any(address.encode() in report for address in paths):
            return
        try:
            for script in json.loads(report)["result"]:
                if script["url"] in paths:
                    self._add_counts(paths[script["url"]], script["functions"])
        except (ValueError, LookupError, TypeError, RecursionError, TooComplexError):
            return

    def _add_counts(self, path: str, functions: Sequence[dict[str, Any]]) -> None:
        spans = [(one["startOffset"], one["endOffset"], one["count"]) for each in functions for one in each["ranges"]]
        text = self._texts[path]
        # Another length means that a loader compiled the file, or that this process did not see it load.
        if not spans or spans[0][:2] != (0, utf16_length(text)):
            return
        # V8 lists a span after those that hold it.
        ran_at = bytearray(spans[0][1])
        for start, end, count in spans:
            ran_at[start:end] = (b"\1" if count else b"\0") * len(ran_at[start:end])
        with_code = {node.line for node in self._end.syntax(path).walk() if not node.children}
        ran = self._in_javascript.setdefault(path, {})
        offset = 0
        for number, line in enumerate(text.split("\n"), 1):
            word = re.search(r"[\w'\"`]", line)
            if word and number in with_code and number in self._added[path]:
                ran[number] = ran.get(number, False) or bool(ran_at[offset + utf16_length(line[: word.start()])])
            offset += utf16_length(line) + 1


def _contents(folder: Path, pattern: str) -> Iterator[bytes]:
    for file in folder.glob(pattern):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_REPORT_BYTES:
            yield file.read_bytes()


def _changed_statements(module: ast.Module, lines: Collection[int]) -> list[tuple[int, int]]:
    """The line and column of each statement that holds a changed line, apart from the statements within it."""
    found = []
    for node in ast.walk(module):
        if isinstance(node, ast.stmt) and _does_something(node):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            within = [part.lineno for part in ast.walk(node) if isinstance(part, ast.stmt) and part is not node]
            last = max(node.lineno, min(within) - 1) if within else node.end_lineno or node.lineno
            if any(line in lines for line in range(first, last + 1)):
                found.append((node.lineno, node.col_offset))
    return sorted(found)


def _does_something(statement: ast.stmt) -> bool:
    """Nothing may come before a docstring or a `__future__` import, so they could not be marked."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module != "__future__"
    return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
