"""The main path: `maf fix` and `maf run`, from the first check to the attestation."""

from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.judge.verdict import decide
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runs.wiring import open_run
from maf_ci.engine.runtime.stops import stop_signals


def fix(spec: RunSpec) -> RunResult:
    """The worker proposes, the judge gathers facts, `decide` rules on them, and the closer attests the outcome."""
    with open_run(spec) as (worker, judge, merger, closer):
        with closer.catching_stops(), stop_signals(interrupt=True):
            baseline = judge.baseline()
            baseline = merger.merge_if_needed(baseline)
            remaining = worker.autofix(baseline)
            work = worker.run_agents(remaining)
            facts = judge.examine(baseline, work)
            ending = decide(judge.sign_off(facts))
            closer.conclude(ending, worker.explain(work, ending))
        return closer.finish()
