"""Runs `maf fix` on a case, with a stand-in for the model that knows the true fix, and counts what it is sent."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.recall.cases import Case, Place
from maf_ci.backends import openai_chat
from maf_ci.backends.dialect import Dialect
from maf_ci.backends.select import Choice
from maf_ci.core.chat import BackendInfo, ModelRequest, ToolCall, Turn
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute

LINES_READ = 60
"""Around each place that the first prompt lacks."""
_EXCERPT = re.compile(r"^## (\S+):(\d+)-(\d+).*\n(`{3,})\n((?s:.*?))\n\4$", re.MULTILINE)


@dataclass(frozen=True)
class Measured:
    """What one run sent to its models."""

    every_line: bool
    any_line: bool
    requests: list[int]
    """The tokens of each."""


class _Over(BaseException):
    """Ends the run. After the review, maf only runs tests and signs, which costs no tokens."""


class _KnowingModel:
    """Reads what the first prompt lacks, sends the true fix with `task.finish`, and is then asked for a review."""

    info = BackendInfo(adapter="scripted", scripted=True)

    def __init__(self, case: Case, root: Path) -> None:
        self.requests: list[ModelRequest] = []
        self.lacking: list[Place] = []
        self._case = case
        self._root = root
        self._has_fixed = False

    def complete(self, request: ModelRequest) -> Turn:
        self.requests.append(request)
        if self._has_fixed:
            raise _Over
        if len(self.requests) == 1:
            self.lacking = lacking(request.messages[0].text, self._root, self._case.places)
            if self.lacking:
                return _turn([("fs.read", read) for read in reads_for(self.lacking)])
        self._has_fixed = True
        calls = [
            ("fs.delete", {"path": path}) if data is None else ("fs.write", {"path": path, "content": data.decode()})
            for path, data in self._case.fix.items()
        ]
        return _turn([*calls, ("task.finish", {"summary": "Fixed."})])


def measure(case: Case) -> Measured | str:
    """A string says why the case does not count."""
    with case.checked_out() as root:
        model = _KnowingModel(case, root)
        try:
            finished = execute(RunRequest(directory=root, backend=model)).finished
        except _Over:
            if model.requests[-1].role != "security":
                return f"the true fix was sent back: {model.requests[-1].messages[-1].text[:200]}"
            found = len(case.places) - len(model.lacking)
            return Measured(not model.lacking, found > 0, [tokens_of(request) for request in model.requests])
        if finished.outcome == "error":
            # An interrupt ends up here too, and must not be recorded as the case's result.
            raise click.ClickException(f"{case.id}: {finished.reason}")
        return f"{finished.outcome}: {finished.reason[:200]}"


def tokens_of(request: ModelRequest) -> int:
    """The bytes of its body in the chat completions protocol, at four to a token."""
    body = openai_chat.parameters(request, Choice("openai", "model"), Dialect())
    return len(json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()) // 4


def lacking(prompt: str, root: Path, places: list[Place]) -> list[Place]:
    """A line's text must stand in an excerpt of its own file and range: the same text elsewhere does not count."""
    excerpts = _EXCERPT.findall(prompt)

    def is_shown(path: str, number: int) -> bool:
        line = (root / path).read_bytes().splitlines()[number - 1].decode("utf-8-sig", errors="replace").strip()
        return any(
            file == path and int(start) <= number <= int(end) and line in text for file, start, end, _, text in excerpts
        )

    return [(path, numbers) for path, numbers in places if not any(is_shown(path, number) for number in numbers)]


def reads_for(places: list[Place]) -> list[dict]:
    reads: list[dict] = []
    for path, numbers in sorted(places):
        if not (reads and reads[-1]["path"] == path and numbers[0] <= reads[-1]["offset"] + LINES_READ):
            reads.append({"path": path, "offset": max(0, numbers[0] - LINES_READ // 2), "limit": LINES_READ})
    return reads


def _turn(calls: list[tuple[str, dict]]) -> Turn:
    return Turn(
        calls=tuple(ToolCall(id=f"call_{at}", tool=tool, input=input) for at, (tool, input) in enumerate(calls))
    )
