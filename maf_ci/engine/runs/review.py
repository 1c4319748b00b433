"""A review: the gate alone, on the change since the base. It runs none of the repository's code."""

from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.judge.verdict import decide_review
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runs.wiring import open_run
from maf_ci.engine.runtime.stops import stop_signals


def review(spec: RunSpec) -> RunResult:
    model_was_asked_for = spec.request.review or bool(spec.request.script)
    with open_run(spec) as (_, judge, _, closer):
        with closer.catching_stops(), stop_signals(interrupt=True):
            reviewed = model_was_asked_for or judge.gate.has_reviewer()
            gate = judge.gate.on_pull_request("" if reviewed else "no model is configured, so the scanners ran alone")
            closer.conclude(decide_review(gate.blocking, reviewed=reviewed))
        return closer.finish()
