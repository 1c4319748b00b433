"""The path of every node: brief the model, run an attempt, check it, and try again within a limit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol

from maf_ci.config.project import Project
from maf_ci.config.roles import Role
from maf_ci.core.events import AttemptFinished, NodeFinished, NodeStarted, ToolCalled
from maf_ci.core.plan import PlanNode
from maf_ci.engine.agent.agents import Agents
from maf_ci.engine.interface.processors import Veto
from maf_ci.engine.interface.seams import Verdict
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.stops import AskedBack, ChecksStillFail, GaveUp, NodeFailed
from maf_ci.engine.work.attempt import Attempt, EscalatingBackend, NodeState
from maf_ci.engine.work.briefing import Briefing, question_in, why_it_gave_up
from maf_ci.engine.work.conflicts import Conflicts
from maf_ci.engine.work.extension_hooks import ExtensionHooks
from maf_ci.engine.work.post_checks import ChecksFail, PostChecks
from maf_ci.engine.work.remaining import Remaining

_ROLLED_BACK = "Your last changes were undone: the files are as they were before them."


class Watcher(Protocol):
    """Follows one node's work, and may stop it by raising."""

    def after_calls(self, calls: Sequence[ToolCalled]) -> None: ...

    def after_attempt(self, output: str, verdict: Verdict) -> None: ...


class NodeStations(Protocol):
    """The optional parts of the node path."""

    def council_role(self, council: str) -> Role: ...

    def council_answer(self, attempt: Attempt) -> str: ...

    def auctioned_backend(self, node: str, role: Role) -> EscalatingBackend | None: ...

    def watcher(self, state: NodeState, remaining: Remaining) -> Watcher | None: ...


class NodePath:
    """Takes a node through its attempts, until one is accepted or none is left."""

    def __init__(
        self,
        project: Project,
        agents: Agents,
        briefing: Briefing,
        conflicts: Conflicts,
        post_checks: PostChecks,
        hooks: ExtensionHooks,
        stations: NodeStations,
        changes: Changes,
        journal: Journal,
        new_attempt: Callable[[NodeState], Attempt],
    ) -> None:
        self._project = project
        self._agents = agents
        self._briefing = briefing
        self._conflicts = conflicts
        self._post_checks = post_checks
        self._hooks = hooks
        self._stations = stations
        self._changes = changes
        self._journal = journal
        self._new_attempt = new_attempt

    def run(
        self, node: PlanNode, inputs: Mapping[str, str], remaining: Remaining, *, last_writer: bool
    ) -> NodeFinished:
        """`inputs` are the outputs of the nodes that this one depends on."""
        harness = self._project.harness
        role = self._stations.council_role(node.council) if node.council else harness.role(node.agent_role)
        state = NodeState(
            node=node,
            role=role,
            inputs=inputs,
            last_writer=last_writer,
            start_tree=self._changes.tree,
            conversation=self._agents.for_node(role, node.id),
            max_recoveries=self._project.settings.budget.max_recoveries,
        )
        try:
            finished = NodeFinished(node=node.id, status="succeeded", output=self._until_accepted(state, remaining))
        except NodeFailed as failure:
            finished = NodeFinished(
                node=node.id, status="failed", output=str(failure), failure=failure.failure, last_words=state.last_words
            )
        return self._journal.note(f"node/{node.id}/{finished.status}", finished)

    def _until_accepted(self, state: NodeState, remaining: Remaining) -> str:
        """Gives the node's output, or raises NodeFailed."""
        # Sending the same work back to the same model would only buy the same answer.
        # A writer's work is its tree, and a reader's is its output.
        sent_back = {state.start_tree} if state.last_writer and remaining.has_problems else set()
        watcher = self._stations.watcher(state, remaining)
        if watcher:
            state.conversation.after_calls = watcher.after_calls
        why_undone = ""
        while True:
            attempt = self._begin(state, remaining)
            output, verdict = self._try(attempt, remaining)
            work = self._changes.tree if state.role.writes else output
            worth_repeating = work not in sent_back or state.can_escalate
            again = verdict.action == "recover" and state.can_recover and worth_repeating
            sent_back.add(work)
            self._end(attempt, output, verdict, again, watcher)
            if verdict.action == "accept":
                return output
            if not again:
                raise _failure(verdict, why_undone if self._changes.tree == state.start_tree else "")
            if verdict.roll_back and not isinstance(verdict, ChecksFail):
                why_undone = verdict.reason
            state.hints.append(f"{verdict.reason}\n\n{_ROLLED_BACK}" if verdict.roll_back else verdict.reason)
            state.news = state.told.retell(state.hints[-1], remaining.last_described)

    def _begin(self, state: NodeState, remaining: Remaining) -> Attempt:
        attempt = self._new_attempt(state)
        governed = state.role.execution != "cli"
        started = NodeStarted(node=state.node.id, role=state.role.role, attempt=attempt.attempt, governed=governed)
        self._journal.note(attempt.key, started)
        if attempt.attempt == 1:
            state.prompt = self._briefing.first_message(state, remaining)
            state.told.note(state.prompt, remaining.failing)
            self._hooks.before(attempt)
        return attempt

    def _try(self, attempt: Attempt, remaining: Remaining) -> tuple[str, Verdict]:
        try:
            output = self._resolve_and_run(attempt)
        except NodeFailed as failure:
            if not attempt.state.can_escalate or isinstance(failure.__cause__, Veto):
                raise
            return "", Verdict("recover", f"{failure} Take up the task afresh.", roll_back=True)
        attempt.state.last_words = output.strip() or attempt.state.last_words
        gave_up = why_it_gave_up(output) if attempt.state.role.writes else ""
        if gave_up:
            # Sending it back would only press it to cheat.
            raise GaveUp(gave_up)
        question = question_in(output, attempt.state.role, changed=self._changes.tree != attempt.state.start_tree)
        if question:
            raise AskedBack(question)
        objection = (
            self._conflicts.objection(attempt, output)
            or self._post_checks.objection(attempt, remaining)
            or self._hooks.objection(attempt, output)
        )
        return output, objection or Verdict("accept")

    def _resolve_and_run(self, attempt: Attempt) -> str:
        """The node goes to its council, else an extension, else the auction, else the role's own backend."""
        state = attempt.state
        if state.node.council:
            return self._stations.council_answer(attempt)
        output = self._hooks.run_resolver(attempt)
        if output is not None:
            return output
        state.auctioned = state.auctioned or self._stations.auctioned_backend(state.node.id, state.role)
        return state.auctioned.work(attempt) if state.auctioned else attempt.converse()

    def _end(self, attempt: Attempt, output: str, verdict: Verdict, again: bool, watcher: Watcher | None) -> None:
        fate = _fate(verdict, again)
        diff = "" if fate == "accepted" else self._changes.diff(attempt.start_tree)
        finished = AttemptFinished(
            node=attempt.node.id, attempt=attempt.attempt, verdict=fate, reason=verdict.reason, diff=diff
        )
        self._journal.note(f"{attempt.key}/finished", finished)
        try:
            if watcher:
                watcher.after_attempt(output, verdict)
        finally:
            if fate == "rolled-back":
                self._changes.undo(attempt.start_tree)


def _failure(last: Verdict, why_undone: str) -> NodeFailed:
    """Checks that are red because maf undid the only change would not tell the user why it did."""
    if not isinstance(last, ChecksFail):
        return NodeFailed(last.reason)
    return NodeFailed(why_undone) if why_undone else ChecksStillFail(last.reason)


def _fate(verdict: Verdict, again: bool) -> Literal["accepted", "retried", "rolled-back", "rejected"]:
    if verdict.action == "accept":
        return "accepted"
    if verdict.roll_back:
        return "rolled-back"
    return "retried" if again else "rejected"
