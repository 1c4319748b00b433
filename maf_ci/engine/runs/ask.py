"""A question: one role that can only read, and that is shown what the checks say. Nothing is changed."""

from dataclasses import replace

from maf_ci.checks.suite import SETUP
from maf_ci.config.harness import Harness
from maf_ci.core.errors import ConfigError
from maf_ci.core.signals import CheckResult
from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.facts import Assignment, Reason, Work
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.judge.verdict import Ending
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runs.wiring import open_run
from maf_ci.engine.runtime.stops import stop_signals

_NO_RESULTS = Baseline(Assignment(must_fix=False, has_task=True))


def ask(spec: RunSpec) -> RunResult:
    with open_run(spec) as (worker, judge, _, closer):
        with closer.catching_stops(), stop_signals(interrupt=True):
            baseline = _NO_RESULTS if spec.request.no_checks else _check_results(judge)
            work = worker.run_agents(worker.as_found(baseline))
            answers = [node.output for node in work.nodes if node.status == "succeeded"]
            closer.conclude(_ending(work), "".join(answers))
        return closer.finish()


def answering_role(harness: Harness, wanted: str | None) -> str:
    """The `reviewer`, unless another is wanted or the harness lets it write."""
    readers = [name for name, role in harness.roles.items() if not role.writes and role.execution != "cli"]
    if wanted and harness.role(wanted).role not in readers:
        raise ConfigError(f"The {wanted} role can change files.", f"Ask one that only reads: {', '.join(readers)}.")
    if not readers:
        raise ConfigError("Every role can change files.", "To ask questions, add one that only reads to the roles.")
    return wanted or ("reviewer" if "reviewer" in readers else readers[0])


def _check_results(judge: Judge) -> Baseline:
    try:
        # A task would leave the failures alone. A question is often about them.
        return replace(judge.baseline(), inherited=frozenset())
    except ConfigError as error:
        # So it may be about a setup that fails, which would stop any other run.
        failed = CheckResult(name=SETUP, command="", status="failed", output=error.cause)
        return replace(_NO_RESULTS, results=(failed,))


def _ending(work: Work) -> Ending:
    faults = [Reason("node-failed", (node.node,), node.output) for node in work.nodes if node.status != "succeeded"]
    if work.stop or faults:
        return Ending("not-fixed", (work.stop,) if work.stop else tuple(faults))
    return Ending("no-change", (Reason("answered"),))
