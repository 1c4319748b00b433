"""Turns a task into a DAG that is known to be runnable."""

from collections.abc import Callable, Iterable, Sequence

from maf_ci.checks.describe import clip, describe
from maf_ci.config.project import Project
from maf_ci.core.chat import Message, ModelRequest
from maf_ci.core.errors import BackendError
from maf_ci.core.events import Planned, Prompted
from maf_ci.core.plan import Plan, PlanNode
from maf_ci.core.signals import CheckResult
from maf_ci.engine.agent.models import Models
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import objects_with, quoted
from maf_ci.engine.agent.withholding import RoleMasks
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.work.plans import check_councils, read_plan, validated
from maf_ci.engine.work.recall import Recall

_LISTING_CHARACTERS = 4000


class Planner:
    """Asks a model for a plan only when there is an instruction and nobody said who should carry it out."""

    def __init__(
        self,
        request: RunRequest,
        project: Project,
        readable_files: Callable[[str], Iterable[str]],
        masks: RoleMasks,
        recall: Recall,
        models: Models,
        journal: Journal,
    ) -> None:
        """`readable_files` lists the files that a role may read, the most telling first."""
        self._request = request
        self._harness = project.harness
        self._settings = project.settings
        self._readable_files = readable_files
        self._masks = masks
        self._recall = recall
        self._models = models
        self._journal = journal

    def plan(self, failing: Sequence[CheckResult]) -> Plan:
        request, harness = self._request, self._harness
        if request.plan:
            planned = Planned(plan=validated(request.plan, harness), source="given")
        elif request.role:
            node = PlanNode(id=request.role, description=request.instruction or prompt("fix"), agent_role=request.role)
            planned = Planned(plan=Plan(nodes=(node,)), source="given")
        elif request.instruction:
            planned = Planned(plan=self._ask_for_plan(failing), source="model")
        else:
            role = "coder" if "coder" in harness.roles else harness.default_role
            node = PlanNode(id="fix", label="Fix what fails", description=prompt("fix"), agent_role=role)
            planned = Planned(plan=Plan(nodes=(node,)), source="failures")
        return self._journal.note("plan", planned).plan

    def _ask_for_plan(self, failing: Sequence[CheckResult]) -> Plan:
        history: list[Message] = []
        reply = self._ask(1, self._question(failing), history)
        try:
            return self._read(reply)
        except ValueError as fault:
            return self._ask_for_repair(str(fault), history)

    def _ask_for_repair(self, fault: str, history: list[Message]) -> Plan:
        try:
            reply = self._ask(2, f"That plan cannot run: {fault}. Send the whole corrected plan.", history)
        except BackendError as error:
            raise BackendError(f"The planner's plan cannot run: {fault}. {error.cause}", error.remedy) from error
        try:
            return self._read(reply)
        except ValueError as error:
            raise BackendError(
                f"The planner's plan cannot run, even after a repair: {error}.",
                "Reword the task, or give it to one role with --role.",
            ) from error

    def _ask(self, number: int, question: str, history: list[Message]) -> str:
        """Adds the question and the answer to `history`."""
        system = prompt("planner")
        said = Prompted(role="planner", system="" if history else system, message=Message(role="user", text=question))
        history.append(self._journal.note(f"planner/{number}-prompt", said).message)
        timeout = self._settings.timeouts.plan_ms / 1000
        request = ModelRequest("planner", system, tuple(history), timeout_seconds=timeout, step=f"planner/{number}")
        turn, _ = self._models.ask(request)
        history.append(Message(role="assistant", text=turn.text or "(nothing)", reasoning=turn.reasoning))
        return turn.text

    def _read(self, reply: str) -> Plan:
        """Raises ValueError."""
        plans = objects_with("nodes", reply)
        if not plans:
            raise ValueError('the reply holds no JSON object with "nodes"')
        return check_councils(read_plan(plans[-1], self._harness), self._settings)

    def _question(self, failing: Sequence[CheckResult]) -> str:
        roles = [
            f"- {role.role} ({'changes files' if role.writes else 'reads only'}): {role.description}"
            for role in self._harness.roles.values()
        ]
        parts = [
            f"## Task\n{self._request.instruction}",
            self._request.conversation,
            "## Roles\n" + "\n".join(roles),
            quoted("Files", _listing(self._readable_files("planner"))),
        ]
        councils = self._settings.stations.councils
        if councils:
            lines = [f"- {name}: answers {' or '.join(council.options)}" for name, council in councils.items()]
            parts.append("\n".join(["## Councils", prompt("planner-councils"), *lines]))
        if failing:
            output = self._masks.mask("planner", describe(failing, 3000))
            parts.append(quoted("Failing checks, which must pass too", output))
        if self._request.background:
            parts.append(quoted("Background", clip(self._request.background, 3000)))
        parts.append(self._recall.for_planner(failing))
        return "\n\n".join(filter(None, parts))


def _listing(paths: Iterable[str]) -> str:
    """As many as fit."""
    listing = ""
    for path in paths:
        if len(listing) > _LISTING_CHARACTERS:
            return listing + "…\n"
        listing += f"{path}\n"
    return listing
