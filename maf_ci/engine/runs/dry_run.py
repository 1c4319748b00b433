"""`--dry-run`: makes the plan, and runs none of it."""

from maf_ci.core.text import counted
from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.judge.facts import Reason
from maf_ci.engine.judge.verdict import Ending
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runs.wiring import open_run
from maf_ci.engine.runtime.stops import stop_signals


def dry_run(spec: RunSpec) -> RunResult:
    with open_run(spec) as (worker, _, _, closer):
        with closer.catching_stops(), stop_signals(interrupt=True):
            plan = worker.plan_only()
            closer.conclude(Ending("no-change", (Reason("dry-run", detail=counted(len(plan.nodes), "node")),)))
        return closer.finish()
