"""Records which of the repository's lines each Python test runs, whatever the runner.

It is loaded by the project's own Python, so it uses only the standard library of Python 3.8. Its bounds count work, not
time, so that the same tree gives the same record; time is the backstop.
"""

from __future__ import annotations

import atexit
import inspect
import json
import os
import signal
import sys
import threading
import time
from typing import Any, Callable  # noqa: UP035

MAX_FAILING = 24
MAX_PASSING = 400
FAILING_EVENTS = 400_000
PASSING_EVENTS = 30_000
PASSING_EVENTS_IN_ALL = 5_000_000

_STARTED = time.monotonic()


class Enough(BaseException):
    """Ends a test whose outcome is already known. No `except Exception` catches it."""


def take_job() -> dict[str, Any] | None:
    """Takes the variable, so that a runner which a test starts is not traced into the same record."""
    path = os.environ.pop("MAF_TRACE_JOB", "")
    if not path:
        return None
    with open(path) as file:
        job: dict[str, Any] = json.load(file)
    return job


class LineTracer:
    """Traces one test at a time: the failing ones first, and then a sample of those that pass."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.files: dict[str, str] = {}
        self.entered: set[tuple[str, int]] = set()
        """The functions that failing tests entered. No others are of interest in a passing test."""
        self.lines: dict[str, set[int]] = {}
        self.failing = True
        self.events_left = 0
        self.passing_events_left = PASSING_EVENTS_IN_ALL
        self.in_test = False
        self.cut_short = False

    def relative(self, filename: str) -> str:
        """Nothing for a file that is not the repository's own."""
        if filename not in self.files:
            path = os.path.relpath(os.path.realpath(filename), self.job["root"])
            foreign = path.startswith("..") or "site-packages" in path or filename.startswith("<")
            self.files[filename] = "" if foreign else path
        return self.files[filename]

    def chosen(self, tests: list[Any], name_of: Callable[[Any], str]) -> tuple[list[Any], list[Any]]:
        """The failing and the passing tests to trace.

        Passing tests in the failing ones' files say most about the fault, and a sample of the others rules out common
        code.
        """
        named = set(self.job["failing"])
        failing, beside, others = [], [], []
        files = {name.partition("::")[0] for name in named}
        for test in tests:
            name = name_of(test)
            if name in named:
                failing.append(test)
            elif name.partition("::")[0] in files:
                beside.append(test)
            else:
                others.append(test)
        if not failing:
            return [], []
        beside = _spread(beside, max(MAX_PASSING // 2, MAX_PASSING - len(others)))
        return _spread(failing, MAX_FAILING), beside + _spread(others, MAX_PASSING - len(beside))

    def begin(self, failing: bool) -> None:
        self.lines, self.failing, self.cut_short = {}, failing, False
        self.events_left = FAILING_EVENTS if failing else PASSING_EVENTS

    def end(self, passed: bool) -> None:
        # After a time-out, a long test may be one more that hangs.
        if self.failing or passed or (self.cut_short and not self.job["timedOut"]):
            lines = {path: sorted(filter(None, set(seen))) for path, seen in list(self.lines.items())}
            with open(self.job["output"], "a") as output:
                print(json.dumps({"failed": self.failing, "lines": lines}), file=output)
        if not self.failing:
            self.passing_events_left -= PASSING_EVENTS - self.events_left

    @property
    def has_seen_enough(self) -> bool:
        return bool(self.passing_events_left < 0 or time.monotonic() - _STARTED > self.job["seconds"])

    def switch(self, on: bool) -> None:
        hook: Any = self.on_call if on else None
        threading.settrace(hook)
        sys.settrace(hook)

    def allow_stopping(self, allowed: bool) -> None:
        """A shared fixture is never stopped, because later tests need it."""
        self.in_test = allowed
        signal.signal(signal.SIGALRM, self.stop_test)
        signal.setitimer(signal.ITIMER_REAL, self.job["seconds"] / 4 if allowed else 0)

    def stop_test(self, *_: Any) -> None:
        if self.in_test:
            self.cut_short = True
            raise Enough

    def on_call(self, frame: Any, event: str, arg: Any) -> Any:
        code = frame.f_code
        path = self.files.get(code.co_filename)
        if path is None:
            path = self.relative(code.co_filename)
        if not path:
            return None
        if self.failing:
            self.entered.add((path, code.co_firstlineno))
        elif (path, code.co_firstlineno) not in self.entered:
            return None
        add = self.lines.setdefault(path, set()).add

        def on_line(frame: Any, event: str, arg: Any) -> Any:
            add(frame.f_lineno)
            self.events_left -= 1
            if self.events_left < 0:
                sys.settrace(None)
                if threading.current_thread() is threading.main_thread():
                    self.stop_test()
            return on_line

        return on_line


class _ImportTracer(LineTracer):
    """Leaves out the bodies of modules and classes, since an import runs every line of them."""

    def on_call(self, frame: Any, event: str, arg: Any) -> Any:
        return super().on_call(frame, event, arg) if frame.f_code.co_flags & inspect.CO_NEWLOCALS else None


def trace_imports() -> bool:
    """If the tests fail as they load, records all that runs from now on as one failing test."""
    job = take_job() if os.environ.pop("MAF_TRACE_IMPORTS", "") else None
    if not job:
        return False
    tracer = _ImportTracer(job)
    tracer.begin(failing=True)
    tracer.switch(on=True)
    atexit.register(tracer.end, passed=False)
    return True


def _spread(items: list[Any], count: int) -> list[Any]:
    return items if len(items) <= count else [items[index * len(items) // count] for index in range(count)]
