"""Makes the change: the repository's fixers first, then a plan of agents for what is left."""

from collections.abc import Callable, Sequence

from maf_ci.config.harness import Harness
from maf_ci.core.failure_id import labels
from maf_ci.core.plan import Plan
from maf_ci.core.verdicts import DELIVERABLE
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.facts import Reason, Work
from maf_ci.engine.judge.verdict import Ending
from maf_ci.engine.runtime.stops import Halt
from maf_ci.engine.work.autofix import Autofix
from maf_ci.engine.work.conflicts import Conflicts
from maf_ci.engine.work.planner import Planner
from maf_ci.engine.work.remaining import Remaining
from maf_ci.engine.work.scheduler import Scheduler

Explainer = Callable[[Sequence[str], str], str]
"""Takes the failures that were fixed and the author's account, and gives the account to show."""


class Worker:
    """The side of a run that proposes. It has no say in the verdict."""

    def __init__(
        self,
        harness: Harness,
        conflicts: Conflicts,
        autofix: Autofix,
        planner: Planner,
        scheduler: Scheduler,
        explainer: Explainer | None,
    ) -> None:
        self._harness = harness
        self._conflicts = conflicts
        self._autofix = autofix
        self._planner = planner
        self._scheduler = scheduler
        self._explainer = explainer

    def plan_only(self) -> Plan:
        return self._planner.plan(failing=())

    def autofix(self, baseline: Baseline) -> Remaining:
        self._conflicts.settle_without_a_model()
        return self._autofix.run(baseline)

    def as_found(self, baseline: Baseline) -> Remaining:
        return self._autofix.skip(baseline)

    def run_agents(self, remaining: Remaining) -> Work:
        """Opens no model when there is no task and nothing is left to fix."""
        if not (remaining.baseline.assignment.has_task or remaining.has_problems or remaining.has_open_conflicts):
            return Work()
        try:
            plan = self._planner.plan(remaining.failing)
            return Work(plan=plan, nodes=self._scheduler.run(plan, remaining))
        except Halt as halt:
            return Work(stop=Reason(halt.kind, detail=str(halt)))

    def explain(self, work: Work, ending: Ending) -> str:
        """Why a model gave up or stopped; else the account of the writer role, of the authors, or of the last node."""
        authors = [name for name, role in self._harness.roles.items() if role.writes]
        gave_up = [node.output for node in work.nodes if node.failure in ("gave-up", "asked")]
        stopped = [node.last_words for node in work.nodes if node.last_words]
        by_writer = _outputs_of(work, ["writer"])
        last = [node.output for node in work.nodes if node.status == "succeeded"][-1:]
        account = "\n\n".join(gave_up or stopped or by_writer or _outputs_of(work, authors) or last)
        if self._explainer and ending.outcome in DELIVERABLE and not by_writer:
            return self._explainer(labels(ending.fixed), account)
        return account


def _outputs_of(work: Work, roles: Sequence[str]) -> list[str]:
    planned = work.plan.nodes if work.plan else ()
    theirs = {node.id for node in planned if node.agent_role in roles and not node.council}
    return [node.output for node in work.nodes if node.status == "succeeded" and node.node in theirs]
