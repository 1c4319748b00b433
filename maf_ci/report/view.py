"""What the comment and the page both say about a run, in plain text."""

from dataclasses import dataclass

from maf_ci.core import events as ev
from maf_ci.core.chat import Usage
from maf_ci.core.findings import SEVERITIES, Finding
from maf_ci.core.plan import PlanNode
from maf_ci.core.record import RunRecord
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted
from maf_ci.core.verdicts import Outcome

HEADLINES: dict[Outcome, str] = {
    "fixed": "Fixed",
    "done": "Done",
    "no-change": "Nothing to change",
    "not-fixed": "Not fixed",
    "blocked": "Blocked",
    "needs-approval": "Needs approval",
    "proved": "Proved",
    "not-proved": "Not proved",
    "error": "Could not finish",
}
EXPERIMENT_STAGES: dict[ev.Stage, str] = {
    "cause": "tried again, to see that the change is the cure",
    "planted": "with planted tests that must fail",
    "control": "with the old tests on the new code",
    "new-tests": "with the new tests on the old code",
    "plain": "on the two sides' own lines, without what the model wrote",
    "ruined": "with the changed files broken on purpose",
    "old-settings": "with the base's settings on the new code",
}


@dataclass(frozen=True)
class CheckRow:
    """One check, with its results before and after the change."""

    name: str
    before: CheckResult | None
    after: CheckResult | None


def headline(record: RunRecord) -> str:
    finished = record.finished
    if finished is None:
        return "Working"
    if record.started.command == "review" and finished.outcome in ("done", "no-change"):
        return "Reviewed"
    if record.started.command == "ask":
        return "Answered" if finished.outcome == "no-change" else "Could not answer"
    if finished.outcome == "proved" and not finished.fixed:
        return "Proved only to break no check"
    if finished.outcome == "proved" and finished.proof and set(finished.fixed) <= set(finished.proof.could_not_load):
        return "Proved, on weak evidence"
    return HEADLINES[finished.outcome]


def check_rows(record: RunRecord) -> list[CheckRow]:
    before = {result.name: result for result in record.checks_before}
    after = {result.name: result for result in record.checks_after}
    return [CheckRow(name, before.get(name), after.get(name)) for name in before | after]


def check_state(result: CheckResult) -> str:
    if result.passed and result.passed_tests == ():
        return "passed (no test)"
    if result.passed:
        return f"passed ({counted(len(result.passed_tests), 'test')})" if result.passed_tests else "passed"
    if result.status == "timed-out":
        return "timed out"
    return counted(len(result.failures), "failure") if result.failures else "failed"


def failure_groups(finished: ev.RunFinished) -> dict[str, tuple[str, ...]]:
    groups = {
        "Failing" if finished.proof else "Still failing": finished.still_failing,
        "Flaky": finished.flaky,
        "Failing already, and left alone": finished.inherited,
        "Now passing": finished.fixed,
    }
    return {title: labels for title, labels in groups.items() if labels}


def node_states(record: RunRecord) -> list[tuple[PlanNode, str]]:
    """Each planned node is waiting, running, stopped, succeeded, failed or skipped."""
    states: dict[str, str] = {}
    running = "stopped" if record.finished else "running"
    for event in record.events:
        if isinstance(event, ev.NodeStarted | ev.NodeFinished):
            states[event.node] = event.status if isinstance(event, ev.NodeFinished) else running
    plan, unstarted = record.plan, "skipped" if record.finished else "waiting"
    return [(node, states.get(node.id, unstarted)) for node in (plan.nodes if plan else ())]


def worst_first(record: RunRecord) -> list[Finding]:
    return sorted(record.findings, key=lambda finding: -SEVERITIES.index(finding.severity))


def skipped_stages(record: RunRecord) -> dict[str, str]:
    """Why each gate stage did not run. The review can run on one change and not the other, so it is named apart."""
    skipped = {}
    for gate in record.gates:
        for stage, reason in gate.skipped.items():
            if gate.subject == "pull-request" and stage == "review":
                skipped["review of the pull request's change"] = reason
            else:
                skipped[stage] = reason
    return skipped


def cautions(record: RunRecord) -> list[str]:
    """What a reader must know before relying on the outcome."""
    found = []
    if any(backend.scripted for backend in record.backends):
        found.append("The model was scripted: its replies came from a file.")
    if not record.governed:
        found.append("A role ran outside the policy, so the merge gate refuses this run.")
    if record.finished and record.finished.patch_withheld:
        found.append("The patch holds a secret, so it is withheld.")
    return found + list(dict.fromkeys(notice.text for notice in record.all(ev.Notice) if notice.level == "warning"))


def model_names(record: RunRecord) -> str:
    return ", ".join(dict.fromkeys(backend.model or backend.adapter for backend in record.backends))


def cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown" if usage.model_calls else "$0"
    digits = 4 if 0 < usage.cost_usd < 0.1 else 2
    return f"{'about ' if usage.cost_estimated else ''}${usage.cost_usd:,.{digits}f}"


def spending(usage: Usage) -> str:
    if not usage.model_calls:
        return "no model call"
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    return f"{counted(usage.model_calls, 'model call')} · {tokens} · cost {cost(usage)}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def elapsed(record: RunRecord) -> float:
    return max(0, record.events[-1].at - record.started.at)
