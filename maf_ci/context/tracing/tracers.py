"""Chooses the check to trace, and the tracer for its language."""

import shutil
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from maf_ci.checks.suite import CheckSuite
from maf_ci.context.spectrum import TracedTest
from maf_ci.context.tracing import go, javascript, python
from maf_ci.context.tracing.job import TraceJob
from maf_ci.core.signals import CheckResult
from maf_ci.workspace.worktree import Worktree

_TRACERS = ((python.can_trace, python.trace), (go.can_trace, go.trace), (javascript.can_trace, javascript.trace))


def trace_tests(
    worktree: Worktree, suite: CheckSuite, failing: Sequence[CheckResult], seconds: float
) -> list[TracedTest]:
    """Runs the first failing check that can be traced again, in the sandbox, and leaves the tree as it was."""
    specs = {spec.name: spec for spec in suite.specs}
    for result, (can_trace, trace) in product(failing, _TRACERS):
        if result.name not in specs or not can_trace(result):
            continue
        before = worktree.savepoint()
        with tempfile.TemporaryDirectory(dir=suite.sandbox.tmp, ignore_cleanup_errors=True) as folder:
            for probe in Path(__file__).with_name("probes").glob("maf_trace*"):
                shutil.copy(probe, folder)
            try:
                job = TraceJob(suite, specs[result.name], result, worktree.root.resolve(), Path(folder), seconds)
                return list(trace(job))
            finally:
                before.roll_back()
    return []
