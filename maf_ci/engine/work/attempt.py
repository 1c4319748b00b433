"""One attempt at a node, as resolvers, agents and interceptors see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from maf_ci.config.roles import Role
from maf_ci.core.chat import Backend, Message, ModelRequest, ToolCall, ToolResult
from maf_ci.core.events import StationReported
from maf_ci.core.plan import PlanNode
from maf_ci.engine.agent.conversation import Conversation
from maf_ci.engine.agent.external_cli import ExternalCli
from maf_ci.engine.agent.models import Models
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.work.repeats import ToldFailures

_HINTS_SHOWN = 3


class EscalatingBackend(Protocol):
    """Stands for several models, and may give a failed node to a stronger one."""

    def work(self, attempt: "Attempt") -> str: ...

    def has_stronger(self, attempt: int) -> bool: ...


@dataclass(kw_only=True)
class NodeState:
    """What lasts across a node's attempts."""

    node: PlanNode
    role: Role
    inputs: Mapping[str, str]
    last_writer: bool
    """No node after it changes files, so it must leave the checks green."""
    start_tree: str
    conversation: Conversation
    max_recoveries: int
    prompt: str = ""
    hints: list[str] = field(default_factory=list)
    """Why each earlier attempt was sent back."""
    news: str = ""
    """The last hint, without what the conversation already holds."""
    told: ToldFailures = field(default_factory=ToldFailures)
    prompt_was_sent: bool = False
    last_words: str = ""
    auctioned: EscalatingBackend | None = None

    @property
    def attempt(self) -> int:
        return len(self.hints) + 1

    @property
    def can_recover(self) -> bool:
        return self.attempt <= self.max_recoveries

    @property
    def can_escalate(self) -> bool:
        """If this attempt fails, the auction has a stronger backend for the next."""
        return self.can_recover and bool(self.auctioned and self.auctioned.has_stronger(self.attempt))


class Attempt:
    """One try at a node. `converse` has the role's model work on it. Extensions know it as `interface.seams.Task`."""

    def __init__(
        self, state: NodeState, changes: Changes, models: Models, external_cli: ExternalCli, journal: Journal
    ) -> None:
        self.state = state
        self.node = state.node
        self.inputs = state.inputs
        self.hints = tuple(state.hints)
        self.attempt = state.attempt
        self.start_tree = changes.tree
        self.key = f"node/{self.node.id}/attempt-{self.attempt}"
        self._changes = changes
        self._models = models
        self._external_cli = external_cli
        self._journal = journal
        self._steps_taken = 0

    @property
    def prompt(self) -> str:
        return self.state.prompt

    @property
    def prompt_with_hints(self) -> str:
        return "\n\n".join([self.prompt, *(f"## An earlier attempt\n{hint}" for hint in self.hints[-_HINTS_SHOWN:])])

    @property
    def changed_files(self) -> list[str]:
        return self._changes.paths()

    @property
    def diff(self) -> str:
        return self._changes.diff(role=self.state.role.role)

    def converse(self, backend: Backend | None = None) -> str:
        state = self.state
        if state.role.execution == "cli":
            step = self.next_step("cli")
            tools = tuple(tool.spec for tool in state.conversation.toolbox.tools.values())
            return self._external_cli.run(step, state.role, self.node, self.prompt_with_hints, tools, backend)
        # A model that has read the prompt needs only to hear why it was sent back.
        text = state.news if state.prompt_was_sent and self.hints else self.prompt_with_hints
        state.prompt_was_sent = True
        return state.conversation.send(text, backend, self.node.timeout_ms)

    def ask(self, prompt: str, system: str = "") -> str:
        role, redact = self.state.role, self._journal.redactor.text
        message = Message(role="user", text=redact(prompt))
        request = ModelRequest(role.role, redact(system or role.system_prompt), (message,), step=self.next_step("ask"))
        turn, _ = self._models.ask(request, node=self.node.id)
        return turn.text

    def call(self, tool: str, /, **input: object) -> ToolResult:
        step = self.next_step("call")
        call = ToolCall(id=f"{self.attempt}-{self._steps_taken}", tool=tool, input=input)
        called = self.state.conversation.call_tool(step, call)
        self.state.conversation.after_calls([called])
        return called.result

    def report(self, station: str, summary: str, **data: object) -> None:
        event = StationReported(node=self.node.id, station=station, summary=summary, data=data)
        self._journal.note(self.next_step("report"), event)

    def next_step(self, kind: str) -> str:
        self._steps_taken += 1
        return f"{self.key}/{self._steps_taken}-{kind}"
