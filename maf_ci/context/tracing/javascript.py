"""Tracing JavaScript and TypeScript, with V8's own counters."""

import os
import re
import shutil
from collections.abc import Iterator

from maf_ci.context.spectrum import TracedTest
from maf_ci.context.tracing.job import MAX_FAILING, TraceJob, file_of, spread
from maf_ci.core.signals import CheckResult

_MAX_FAILING_FILES = 8
_MAX_OTHER_FILES = 8
_MAX_PASSING = 150
"""In the failing tests' files, and as many again in the others."""
_SCRIPT_PLACE = re.compile(r"\.[cm]?[jt]sx?:[:\d]")
_REPEAT_NUMBER = re.compile(r" \(\d+\)$")


def can_trace(result: CheckResult) -> bool:
    tests = [failure for failure in result.failures if failure.kind == "test"]
    return any(_SCRIPT_PLACE.search(f"{failure.test_id} {failure.detail}") for failure in tests)


def trace(job: TraceJob) -> Iterator[TracedTest]:
    failing_files = [path for path in job.failing_files if os.path.isfile(job.root / path)][:_MAX_FAILING_FILES]
    others = job.other_files[:_MAX_OTHER_FILES] if failing_files else []
    chosen = spread([test for test in job.failing if file_of(test) in failing_files], MAX_FAILING)
    for files in (failing_files, others):
        chosen += spread([test for test in job.result.passed_tests or () if file_of(test) in files], _MAX_PASSING)
    # The name is new, so no link in the tree can stand in its place. The tree is restored afterwards.
    setup = (job.root / job.spec.cwd / f".maf-{job.folder.name}.mjs").resolve()
    if setup.is_relative_to(job.root):
        shutil.copy(job.folder / "maf_trace_vitest.mjs", setup)
    titles = [_REPEAT_NUMBER.sub("", test) for test in chosen]
    variables = job.instruct(titles=titles, vitestSetup=str(setup))
    try:
        job.run({**variables, "MAF_TRACE_NODE": str(job.folder / "maf_trace.cjs")}, only=[*failing_files, *others])
    finally:
        if setup.is_relative_to(job.root) and setup.parent == setup.parent.resolve():
            setup.unlink(missing_ok=True)
    return job.recorded_tests()
