"""A pytest plugin that records which of the repository's lines each test runs.

It is copied into the sandbox and loaded by the project's own Python, so it uses only pytest and the standard library
of Python 3.8. Its bounds count work, not time, so that the same tree gives the same record; time is the backstop.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from typing import Any, Iterator  # noqa: UP035

import pytest
from _pytest.runner import runtestprotocol

MAX_FAILING = 24
MAX_PASSING = 400
FAILING_EVENTS = 400_000
PASSING_EVENTS = 30_000
TOTAL_EVENTS = 5_000_000

# Taken from the environment, so that a pytest run by a test is not traced into the same record.
_JOB = os.environ.pop("MAF_TRACE_JOB", "")
_STARTED = time.monotonic()


class Hung(BaseException):
    """Ends a test that has run for too long. No `except Exception` catches it."""


class Tracer:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.files: dict[str, str] = {}
        self.wanted: set[tuple[str, int]] | None = None
        """Once the failing tests have run, only the functions that they entered are of interest."""
        self.entered: set[tuple[str, int]] = set()
        self.lines: dict[str, set[int]] = {}
        self.events_left = 0
        self.hung = False

    def relative(self, filename: str) -> str:
        path = os.path.relpath(os.path.realpath(filename), self.job["root"])
        return "" if path.startswith("..") or "site-packages" in path or filename.startswith("<") else path

    def on_call(self, frame: Any, event: str, arg: Any) -> Any:
        code = frame.f_code
        path = self.files.get(code.co_filename)
        if path is None:
            path = self.files[code.co_filename] = self.relative(code.co_filename)
        if not path:
            return None
        if self.wanted is None:
            self.entered.add((path, code.co_firstlineno))
        elif (path, code.co_firstlineno) not in self.wanted:
            return None
        add = self.lines.setdefault(path, set()).add

        def on_line(frame: Any, event: str, arg: Any) -> Any:
            add(frame.f_lineno)
            self.events_left -= 1
            if self.events_left < 0:
                sys.settrace(None)
            return on_line

        return on_line

    def on_alarm(self, number: int, frame: Any) -> None:
        self.hung = True
        raise Hung

    def traced(self) -> Iterator[None]:
        if sys.gettrace() == self.on_call:
            yield
            return
        threading.settrace(self.on_call)
        sys.settrace(self.on_call)
        yield
        sys.settrace(None)
        threading.settrace(None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_fixture_setup(self) -> Iterator[None]:
        yield from self.traced()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        signal.signal(signal.SIGALRM, self.on_alarm)
        signal.setitimer(signal.ITIMER_REAL, self.job["seconds"] / 4)
        yield from self.traced()
        signal.setitimer(signal.ITIMER_REAL, 0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        failing, passing = self.chosen(session.items)
        queue = [*failing, *passing]
        spent = 0
        with open(self.job["output"], "a") as output:
            for index, item in enumerate(queue):
                if failing and index == len(failing):
                    self.wanted = self.entered
                allowed = FAILING_EVENTS if index < len(failing) else PASSING_EVENTS
                self.lines, self.events_left, self.hung = {}, allowed, False
                following = queue[index + 1] if index + 1 < len(queue) else None
                reports = runtestprotocol(item, log=False, nextitem=following)
                if not any(report.skipped for report in reports):
                    lines = {path: sorted(filter(None, set(seen))) for path, seen in list(self.lines.items())}
                    failed = any(report.failed for report in reports)
                    output.write(json.dumps({"test": self.name(item), "failed": failed, "lines": lines}) + "\n")
                    output.flush()
                spent += allowed - self.events_left if index >= len(failing) else 0
                if spent > TOTAL_EVENTS or time.monotonic() - _STARTED > self.job["seconds"] or self.hung:
                    break
        return True

    def name(self, item: Any) -> str:
        path = str(getattr(item, "path", None) or item.fspath)
        if path not in self.files:
            self.files[path] = self.relative(path)
        return f"{self.files[path]}::{item.nodeid.partition('::')[2]}"

    def chosen(self, items: list[Any]) -> tuple[list[Any], list[Any]]:
        """Passing tests beside the failing ones tell most, and a spread of the others clears common code."""
        named = set(self.job["failing"])
        failing, beside, others = [], [], []
        files = {name.partition("::")[0] for name in named}
        for item in items:
            name = self.name(item)
            if name in named:
                failing.append(item)
            elif name.partition("::")[0] in files:
                beside.append(item)
            else:
                others.append(item)
        beside = _spread(beside, max(MAX_PASSING // 2, MAX_PASSING - len(others)))
        return _spread(failing, MAX_FAILING), beside + _spread(others, MAX_PASSING - len(beside))


def _spread(items: list[Any], count: int) -> list[Any]:
    return items if len(items) <= count else [items[index * len(items) // count] for index in range(count)]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    if _JOB:
        with open(_JOB) as file:
            job = json.load(file)
        options = config.option
        options.ignore = [*(options.ignore or ()), *job["ignore"]]
        # One process, no other tracer, and no time spent on formatting failures.
        options.numprocesses, options.dist, options.tbstyle = 0, "no", "native"
        config.pluginmanager.set_blocked("_cov")
        config.pluginmanager.register(Tracer(job))
    yield
