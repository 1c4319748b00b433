"""Reports the results of unittest, and so of Django's runner, and narrows reruns."""

from __future__ import annotations

import sys
import unittest
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maf_ci.checks.probes.maf_results import Results
else:
    from maf_results import Results

_run = unittest.TextTestRunner.run


def install() -> None:
    unittest.TextTestRunner.run = _reported_run  # type: ignore[method-assign]


def _reported_run(self: Any, test: Any) -> Any:
    results = Results.claim()
    if not results:
        return _run(self, test)
    results.write("begin")
    self.failfast = False
    self.resultclass = _reporting(self.resultclass, results)
    if results.only and type(test) is unittest.TestSuite:
        wanted = [case for case in _cases(test) if results.wants(_identify(case, results))]
        test = unittest.TestSuite(wanted) if wanted else test
    try:
        return _run(self, test)
    finally:
        results.write("end")
        results.release()


def _cases(suite: Any) -> Iterator[Any]:
    for member in suite:
        yield from _cases(member) if isinstance(member, unittest.TestSuite) else [member]


def _identify(test: Any, results: Results) -> str:
    """`file::Class::method`; a module or class that could not be set up stands for all its tests."""
    name = test.id()
    if name.startswith("unittest.loader._FailedTest."):
        return str(results.relative(name.partition("_FailedTest.")[2].replace(".", "/") + ".py"))
    name = name.rpartition("(")[2].rstrip(")") if name.startswith(("setUp", "tearDown")) else name
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        file = getattr(sys.modules.get(".".join(parts[:end])), "__file__", None)
        if file:
            return "::".join([results.relative(file), *parts[end:]])
    return str(name)


def _reporting(base: Any, results: Results) -> type:
    class Reporting(base):  # type: ignore[misc]
        def startTest(self, test: Any) -> None:
            results.write("start", id=_identify(test, results), line=None)
            super().startTest(test)

        def stopTest(self, test: Any) -> None:
            super().stopTest(test)
            results.write("finish", id=_identify(test, results))

        def addSuccess(self, test: Any) -> None:
            super().addSuccess(test)
            results.write("passed", id=_identify(test, results))

        def addError(self, test: Any, error: Any) -> None:
            super().addError(test, error)
            self.report(test, error)

        def addFailure(self, test: Any, error: Any) -> None:
            super().addFailure(test, error)
            self.report(test, error)

        def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
            super().addSubTest(test, subtest, error)
            if error:
                self.report(test, error)

        def report(self, test: Any, error: Any) -> None:
            message = f"{error[0].__name__}: {error[1]}"
            detail = self._exc_info_to_string(error, test)
            results.write("failed", id=_identify(test, results), message=message, detail=detail, frames=[])

    return Reporting
