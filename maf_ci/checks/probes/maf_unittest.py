"""Reports the results of unittest, and so of Django's runner, and narrows reruns."""

from __future__ import annotations

import builtins
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maf_ci.checks.probes.maf_results import ResultWriter, frames_of, ours
else:
    from maf_results import ResultWriter, frames_of, ours

# Tests may patch any of these, or change the folder. Functions look builtins up under this name.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]
_MODULES = sys.modules
_FIRST_FOLDER = os.getcwd()

_NOT_LOADED = "unittest.loader._FailedTest."
_run = unittest.TextTestRunner.run


def install() -> None:
    unittest.TextTestRunner.run = _reported_run  # type: ignore[method-assign]


def _reported_run(self: Any, test: Any) -> Any:
    if not ours or not ours.claim():
        return _run(self, test)
    self.failfast = False
    self.resultclass = _reporting(self.resultclass, ours)
    if ours.narrowed and type(test) is unittest.TestSuite:
        test = unittest.TestSuite(case for case in cases_in(test) if _is_wanted(case, ours))
    try:
        result = _run(self, test)
    finally:
        ours.end()
        ours.release()
    # From Python 3.12 an empty run fails, which would stop a later runner in the command that has the wanted tests.
    if ours.narrowed and not result.testsRun:
        result.testsRun = 1
    if ours.carry_on:
        result.failures, result.errors, result.unexpectedSuccesses = [], [], []
    return result


def cases_in(suite: Any) -> Iterator[Any]:
    for member in suite:
        yield from cases_in(member) if isinstance(member, unittest.TestSuite) else [member]


def _is_wanted(case: Any, results: ResultWriter) -> bool:
    test = identify(case, results.relative)
    if case.id().startswith(_NOT_LOADED):
        # Its id may be a guess from the module's name, and it may be the file that holds the wanted tests.
        module = test.rpartition("/")[2]
        return not results.only or results.wants(test) or any(module in wanted for wanted in results.only)
    return results.wants(test) and results.name.lower() in f"{test} {case.id()}".lower()


def identify(test: Any, relative: Callable[[str], str]) -> str:
    """`file::Class::method`; a module or class that could not be set up stands for all its tests."""
    name = test.id()
    if name.startswith(_NOT_LOADED):
        return relative(_file_not_loaded(test, name[len(_NOT_LOADED) :]))
    name = name.rpartition("(")[2].rstrip(")") if name.startswith(("setUp", "tearDown")) else name
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        file = getattr(_MODULES.get(".".join(parts[:end])), "__file__", None)
        if file:
            path = file if file.startswith("/") else f"{_FIRST_FOLDER}/{file}"
            return "::".join([relative(path), *parts[end:]])
    return str(name)


def _file_not_loaded(test: Any, module: str) -> str:
    """unittest may name only the module's last part, but the traceback that it kept has the file."""
    tail = f"/{module.replace('.', '/')}.py"
    lines = str(getattr(test, "_exception", "")).splitlines()
    files = (line.split('"')[1] for line in lines if line.startswith('  File "'))
    found = next((file for file in files if f"/{file}".endswith(tail)), tail[1:])
    return found if found.startswith("/") else f"{_FIRST_FOLDER}/{found}"


def _reporting(base: Any, results: ResultWriter) -> type:
    class ReportingResult(base):  # type: ignore[misc]
        """The runner's own kind of result, which also writes each event."""

        maf_running: tuple[Any, str] = (None, "")

        def maf_id(self, test: Any) -> str:
            """Found before the test starts, since it may then replace `sys.modules`."""
            running, known = self.maf_running
            return known if test is running else identify(test, results.relative)

        def maf_fail(self, test: Any, error: Any) -> None:
            message = f"{error[0].__name__}: {error[1]}"
            frames = frames_of(error[2])
            detail = self._exc_info_to_string(error, test)
            results.write("failed", id=self.maf_id(test), message=message, detail=detail, frames=frames)

        def startTest(self, test: Any) -> None:
            self.maf_running = (test, identify(test, results.relative))
            results.write("start", id=self.maf_id(test), line=None)
            super().startTest(test)

        def stopTest(self, test: Any) -> None:
            super().stopTest(test)
            results.write("finish", id=self.maf_id(test))

        def addSuccess(self, test: Any) -> None:
            super().addSuccess(test)
            results.write("passed", id=self.maf_id(test))

        def addError(self, test: Any, error: Any) -> None:
            super().addError(test, error)
            self.maf_fail(test, error)

        def addFailure(self, test: Any, error: Any) -> None:
            super().addFailure(test, error)
            self.maf_fail(test, error)

        def addUnexpectedSuccess(self, test: Any) -> None:
            super().addUnexpectedSuccess(test)
            message = "The test passed, but is marked as an expected failure."
            results.write("failed", id=self.maf_id(test), message=message, detail="", frames=[])

        def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
            super().addSubTest(test, subtest, error)
            if error:
                self.maf_fail(test, error)

    return ReportingResult
