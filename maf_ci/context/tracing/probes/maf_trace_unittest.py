"""Has unittest, and so Django's runner, run the chosen tests under the line tracer."""

from __future__ import annotations

import unittest
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maf_ci.checks.probes.maf_unittest import cases_in, identify
    from maf_ci.context.tracing.probes.maf_trace_lines import LineTracer, take_job, trace_imports
else:
    from maf_trace_lines import LineTracer, take_job, trace_imports
    from maf_unittest import cases_in, identify

_run = unittest.TextTestRunner.run


def install() -> None:
    unittest.TextTestRunner.run = _run_nothing if trace_imports() else _traced_run  # type: ignore[method-assign]


def _run_nothing(self: Any, test: Any) -> Any:
    return unittest.TestResult()


def _traced_run(self: Any, test: Any) -> Any:
    job = take_job()
    if not job:
        return _run(self, test)
    tracer = LineTracer(job)
    failing, passing = tracer.chosen(list(cases_in([test])), lambda case: identify(case, tracer.relative))
    result = _TracingResult(tracer, failing)
    unittest.TestSuite([*failing, *passing]).run(result)
    return result


class _TracingResult(unittest.TestResult):
    """Traces from the start of each test to its end."""

    def __init__(self, tracer: LineTracer, failing: list[Any]) -> None:
        super().__init__()
        self._tracer = tracer
        self._failing = set(map(id, failing))
        self._passed = False

    def startTest(self, test: Any) -> None:
        self._passed = False
        self._tracer.begin(failing=id(test) in self._failing)
        self._tracer.allow_stopping(True)
        self._tracer.switch(on=True)

    def addSuccess(self, test: Any) -> None:
        self._passed = True

    def stopTest(self, test: Any) -> None:
        self._tracer.switch(on=False)
        self._tracer.allow_stopping(False)
        self._tracer.end(self._passed)
        if self._tracer.has_seen_enough:
            self.stop()
