"""The path of every node: resolve, compile context, PRE, run, POST, with bounded recovery."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal

from maf_ci.core.errors import ContractViolation, MafError
from maf_ci.core.events import AttemptFinished, NodeFinished, NodeStarted
from maf_ci.core.findings import Finding
from maf_ci.core.plan import PlanNode
from maf_ci.engine.attempt import Attempt, NodeState
from maf_ci.engine.briefing import first_message
from maf_ci.engine.interceptors import ACCEPT, stations
from maf_ci.engine.proof import Proof
from maf_ci.engine.seams import Verdict
from maf_ci.engine.state import Run
from maf_ci.engine.stops import Halt, NeedsApproval, NodeFailed

_ROLLED_BACK = "Your last changes were undone: the files are as they were before them."
_OWN_STOPS = (MafError, Halt, NeedsApproval, NodeFailed)


def run_node(
    run: Run, proof: Proof, findings: tuple[Finding, ...], node: PlanNode, inputs: Mapping[str, str], last_writer: bool
) -> NodeFinished:
    state = NodeState(run, node, run.project.harness.role(node.agent_role), inputs, last_writer, run.tree)
    try:
        finished = NodeFinished(node=node.id, status="succeeded", output=_attempts(state, proof, findings))
    except NodeFailed as failure:
        finished = NodeFinished(node=node.id, status="failed", output=str(failure))
    return run.journal.note(f"node/{node.id}/{finished.status}", finished)


def _attempts(state: NodeState, proof: Proof, findings: tuple[Finding, ...]) -> str:
    run, node = state.run, state.node
    # Sending the same work back a second time would only buy the same answer.
    sent_back = {run.tree} if state.last_writer and (proof.failing or findings) else set()
    while True:
        task = Attempt(state)
        key = f"node/{node.id}/attempt-{task.attempt}"
        governed = state.role.execution != "cli"
        run.journal.note(key, NodeStarted(node=node.id, role=state.role.role, attempt=task.attempt, governed=governed))
        if task.attempt == 1:
            state.prompt = first_message(state, proof, findings)
            entry = _first_objection(partial(_guarded, one, one.before, task) for one in run.extensions.interceptors)
            if entry.action != "accept":
                raise NodeFailed(entry.reason)
        output = _run_agent(task)
        verdict = _first_objection(stations(task, proof, findings))
        if verdict.action == "accept":
            verdict = _first_objection(
                partial(_guarded, one, one.after, task, output) for one in run.extensions.interceptors
            )
        work = run.tree if state.role.writes else output
        recoverable = verdict.action == "recover" and task.attempt <= run.settings.budget.max_recoveries
        again = recoverable and work not in sent_back
        sent_back.add(work)
        _record(task, key, verdict, again)
        if verdict.action == "accept":
            return output
        if not again:
            raise NodeFailed(verdict.reason)
        state.hints.append(f"{verdict.reason}\n\n{_ROLLED_BACK}" if verdict.roll_back else verdict.reason)


def _run_agent(task: Attempt) -> str:
    for resolver in task.state.run.extensions.resolvers:
        try:
            if agent := resolver.resolve(task):
                return str(agent.run(task))
        except _OWN_STOPS:
            raise
        except Exception as error:
            raise ContractViolation(f"{type(resolver).__name__} failed on node {task.node.id}: {error!r}.") from error
    return task.converse()


def _record(task: Attempt, key: str, verdict: Verdict, again: bool) -> None:
    run = task.state.run
    undo = verdict.roll_back and verdict.action != "accept"
    word: Literal["accepted", "retried", "rolled-back", "rejected"] = (
        "accepted" if verdict.action == "accept" else "rolled-back" if undo else "retried" if again else "rejected"
    )
    diff = "" if word == "accepted" else run.diff(task.start_tree)
    finished = AttemptFinished(node=task.node.id, attempt=task.attempt, verdict=word, reason=verdict.reason, diff=diff)
    run.journal.note(f"{key}/finished", finished)
    if undo:
        run.journal.tree = task.start_tree


def _first_objection(checks: Iterable[Callable[[], Verdict]]) -> Verdict:
    return next((verdict for check in checks if (verdict := check()).action != "accept"), ACCEPT)


def _guarded(owner: object, method: Callable[..., object], *arguments: object) -> Verdict:
    """An interceptor that breaks has not accepted."""
    name = type(owner).__name__
    try:
        verdict = method(*arguments)
    except _OWN_STOPS:
        raise
    except Exception as error:
        return Verdict("reject", f"{name} failed: {error!r}.")
    return verdict if isinstance(verdict, Verdict) else Verdict("reject", f"{name} returned no Verdict.")
