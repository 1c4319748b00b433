"""Tracing pytest and unittest, with `sys.settrace`."""

from collections.abc import Iterator

from maf_ci.context.codebase import is_test
from maf_ci.context.spectrum import TracedTest
from maf_ci.context.tracing.job import TraceJob
from maf_ci.core.signals import CheckResult

_MAX_TEST_FILES = 40


def can_trace(result: CheckResult) -> bool:
    return _names_a_test(result) or _fails_on_import(result)


def trace(job: TraceJob) -> Iterator[TracedTest]:
    ignore = [*job.failing_files[_MAX_TEST_FILES:], *job.other_files[_MAX_TEST_FILES:]]
    variables = job.instruct(
        failing=job.failing,
        timedOut=job.result.status == "timed-out",
        ignore=[str(job.root / path) for path in ignore],
    )
    plugins = ",".join(filter(None, (job.suite.env.get("PYTEST_PLUGINS"), "maf_trace_pytest")))
    if not _names_a_test(job.result):
        variables["MAF_TRACE_IMPORTS"] = "1"
    job.run({**variables, "PYTEST_PLUGINS": plugins, "PYTHONPATH": str(job.folder), "MAF_TRACE_PYTHON": "1"})
    return job.recorded_tests()


def _names_a_test(result: CheckResult) -> bool:
    return any(".py::" in failure.test_id for failure in result.failures)


def _fails_on_import(result: CheckResult) -> bool:
    """Whether the project's own code raised, with no test to blame."""
    innermost = [frame.file for failure in result.failures for frame in failure.frames[-1:]]
    return any(path.endswith(".py") and not is_test(path) for path in innermost)
