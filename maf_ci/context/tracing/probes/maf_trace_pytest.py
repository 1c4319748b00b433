"""A pytest plugin that runs the chosen tests under the line tracer."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Iterator  # noqa: UP035

import pytest
from _pytest.runner import runtestprotocol

if TYPE_CHECKING:
    from maf_ci.context.tracing.probes.maf_trace_lines import LineTracer, take_job, trace_imports
else:
    from maf_trace_lines import LineTracer, take_job, trace_imports

# Here, since pytest loads a conftest.py before it calls any hook of ours.
_TRACES_IMPORTS = trace_imports()


class TracedRun:
    """Takes the place of pytest's own loop over the tests."""

    def __init__(self, tracer: LineTracer) -> None:
        self.tracer = tracer

    def traced(self) -> Iterator[None]:
        if sys.gettrace() == self.tracer.on_call:
            yield
            return
        self.tracer.switch(on=True)
        yield
        self.tracer.switch(on=False)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_fixture_setup(self) -> Iterator[None]:
        yield from self.traced()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        self.tracer.allow_stopping(True)
        yield from self.traced()
        self.tracer.allow_stopping(False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        failing, passing = self.tracer.chosen(session.items, self.name)
        queue = [*failing, *passing]
        for index, (item, following) in enumerate(zip(queue, [*queue[1:], None])):  # noqa: B905
            self.tracer.begin(failing=index < len(failing))
            reports = runtestprotocol(item, log=False, nextitem=following)
            self.tracer.end(passed=all(report.passed for report in reports))
            if self.tracer.has_seen_enough:
                break
        return True

    def name(self, item: Any) -> str:
        path = self.tracer.relative(str(getattr(item, "path", None) or item.fspath))
        return f"{path}::{item.nodeid.partition('::')[2]}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    if _TRACES_IMPORTS:
        config.option.collectonly = True
        config.pluginmanager.set_blocked("_cov")
    job = take_job()
    if job:
        options = config.option
        options.ignore = [*(options.ignore or ()), *job["ignore"]]
        # One process, no other tracer, and no time spent on formatting failures.
        options.numprocesses, options.dist, options.tbstyle = 0, "no", "native"
        config.pluginmanager.set_blocked("_cov")
        config.pluginmanager.register(TracedRun(LineTracer(job)))
    yield
