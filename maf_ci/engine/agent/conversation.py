"""The governed loop: a role's model proposes calls, and maf answers them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from maf_ci.config.roles import Role
from maf_ci.config.settings import Settings
from maf_ci.config.tool_ids import FINISH
from maf_ci.context.transcript import Transcript
from maf_ci.core.chat import (
    MODEST_REPLY_TOKENS,
    REPLY_TOKENS,
    Backend,
    Message,
    ModelRequest,
    ToolCall,
    Turn,
    estimate_tokens,
)
from maf_ci.core.errors import BackendError, ContextOverflow
from maf_ci.core.events import Prompted, StationReported, ToolCalled
from maf_ci.engine.agent.calls import CallPath
from maf_ci.engine.agent.models import Models, tokens_in
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.toolbox import Toolboxes
from maf_ci.engine.interface.processors import Pipeline, Step, Veto
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.stops import Halt, NodeFailed

MAX_REPAIRS = 3
MAX_CALLS_PER_TURN = 50


@dataclass(frozen=True, kw_only=True)
class Participant:
    """Who speaks in a conversation, and under what names it is recorded."""

    role: Role
    node: str
    key: str
    """Begins the name of each of its steps in the journal."""
    name: str
    """The name that the replies are recorded and scripted under."""
    reviewing: bool = False
    """It is offered only the tools that read."""
    given_the_diff: bool = False
    """Its first message holds the change, so it is not offered the tools that would show that."""
    closing: bool = False
    """It may spend what the budget keeps back for the gate."""


class Conversation:
    """Lasts across a node's attempts, so that a retry keeps what the model learnt and the cached prefix."""

    def __init__(
        self,
        participant: Participant,
        settings: Settings,
        models: Models,
        toolboxes: Toolboxes,
        calls: CallPath,
        pipeline: Pipeline,
        journal: Journal,
    ) -> None:
        self.calls_made = 0
        self.after_calls: Callable[[Sequence[ToolCalled]], None] = lambda calls: None
        self._participant = participant
        self._role = participant.role
        self._settings = settings
        self._models = models
        self._calls = calls
        self._pipeline = pipeline
        self._journal = journal
        self._blank_step = Step(role=participant.role.role, node=participant.node)
        self._steps_taken = 0
        self._system = ""
        self._backend: Backend | None = None
        self._failed_in_reply: list[str] = []
        self.toolbox = toolboxes.for_role(
            participant.role.role,
            participant.node,
            self._expand,
            lambda: self._failed_in_reply,
            read_only=participant.reviewing,
            given_the_diff=participant.given_the_diff,
        )

        # All of these are in tokens.
        self._spent = 0
        self._history_size = 0
        self._overhead = estimate_tokens(
            participant.role.system_prompt + prompt("ground-rules") + str(self.toolbox.specs(can_expand=True))
        )
        self._window = settings.lcm.window_tokens
        self._room_for_reply = min(MODEST_REPLY_TOKENS, self._window // 4)
        self._transcript = Transcript(settings.lcm, self._overhead + self._room_for_reply, self._summarise)

    def send(self, text: str, backend: Backend | None = None, timeout_ms: int | None = None) -> str:
        """Runs until the model calls `task.finish` or no tool at all, and gives its last words."""
        try:
            self._use(backend)
            self._say(text)
            return self._loop(timeout_ms or self._role.timeout_ms)
        except Veto as veto:
            raise NodeFailed(str(veto)) from veto
        finally:
            self._pipeline.run("task_end", self._blank_step)

    def call_tool(self, step: str, call: ToolCall) -> ToolCalled:
        called = self._calls.call(step, self.toolbox, call)
        if call.tool != FINISH:
            self.calls_made += 1
        return called

    def _use(self, backend: Backend | None) -> None:
        """None stands for the role's own backend."""
        if not self._system:
            start = replace(self._blank_step, system_prompt=self._role.system_prompt)
            self._system = self._journal.redactor.text(self._pipeline.run("task_start", start).system_prompt)
        elif backend is not self._backend:
            # One provider's reasoning blocks mean nothing to another.
            self._rewrite(tuple(one.model_copy(update={"reasoning": ()}) for one in self._transcript.messages()))
        self._backend = backend
        self._window = self._models.window(self._participant.name, backend)
        self._room_for_reply = min(self._room_for_reply, self._window // 4)
        self._transcript.narrow(self._window - self._overhead - self._room_for_reply)

    def _loop(self, timeout_ms: int | None) -> str:
        name = self._role.role
        deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms else float("inf")
        rounds = 0
        repairs = 0
        while True:
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise NodeFailed(f"The {name} role ran past its timeoutMs ({timeout_ms}).")
            turn, unredacted = self._next_turn(seconds_left)
            if turn.stop == "refusal":
                raise NodeFailed(f"The {name} role's model refused the task. {turn.text}".strip())

            complaint = _why_unusable(turn)
            only_malformed = bool(turn.calls) and all(call.malformed for call in turn.calls)
            repairs = repairs + 1 if complaint or only_malformed else 0
            if repairs > MAX_REPAIRS:
                raise NodeFailed(f"The {name} role's model gave {repairs} unusable replies in a row.")
            if complaint:
                self._append(Message(role="assistant", text=turn.text[:500].strip() or "(nothing)"))
                self._say(complaint)
                continue

            rounds += 1
            only_finishes = all(call.tool == FINISH for call in turn.calls)
            # One more round than the limit is for the final answer.
            if rounds > self._role.max_tool_iterations + (1 if only_finishes else 0):
                raise NodeFailed(f"The {name} role used up its maxToolIterations ({self._role.max_tool_iterations}).")
            self._append(turn.as_message())
            made = self._answer(unredacted.calls)
            self._pipeline.run("step_end", self._blank_step)
            if not turn.calls:
                return turn.text
            self.after_calls([called for called in made if called.call.tool != FINISH])
            finished = [called for called in made if called.call.tool == FINISH and called.result.ok]
            if finished:
                # Some APIs refuse a user's message straight after a tool's, and a retry would send one.
                self._append(Message(role="assistant", text="Done."))
                return str(finished[-1].call.input.get("summary") or turn.text)

    def _answer(self, calls: Sequence[ToolCall]) -> list[ToolCalled]:
        """`task.finish` runs last, since it depends on how the others went. The answers keep the calls' order."""
        self._failed_in_reply = []
        by_position = {}
        for position, call in sorted(enumerate(calls), key=lambda pair: pair[1].tool == FINISH):
            by_position[position] = self.call_tool(self._next_step("call"), call)
            if not by_position[position].result.ok:
                self._failed_in_reply.append(by_position[position].call.tool)
        made = [by_position[position] for position in range(len(calls))]
        for called in made:
            self._append(Message(role="tool", call_id=called.call.id, text=called.result.output or "(no output)"))
        return made

    def _next_turn(self, seconds: float) -> tuple[Turn, Turn]:
        """Gives the turn redacted, for the history, and as the model wrote it, for the tools."""
        step = self._next_step("model")
        while True:
            try:
                turn, unredacted = self._ask(step, seconds)
                break
            except ContextOverflow:
                if not self._transcript.shrink():
                    raise
                self._history_size = sum(map(tokens_in, self._transcript.messages()))
        self._spent += turn.usage.tokens or self._overhead + self._history_size + tokens_in(turn.as_message())
        # The backend's count corrects the estimate of the next request.
        self._history_size = max(self._history_size, turn.usage.input_tokens - self._overhead)
        edited = self._pipeline.run("after_model", replace(self._blank_step, turn=unredacted)).turn
        if edited and edited is not unredacted and edited != unredacted:
            return Turn.model_validate(self._journal.redactor.value(edited.as_json())), edited
        return turn, unredacted

    def _ask(self, step: str, seconds: float) -> tuple[Turn, Turn]:
        history = self._history()
        size = self._overhead + self._history_size
        if self._role.token_budget and self._spent + size > self._role.token_budget:
            raise NodeFailed(f"The {self._role.role} role used up its tokenBudget ({self._role.token_budget:,}).")
        timeouts = self._settings.timeouts
        limit_ms = timeouts.security_review_ms if self._participant.reviewing else timeouts.model_ms
        request = ModelRequest(
            self._participant.name,
            self._system,
            history,
            # The tools begin the cached prefix, so they change only this once, when the history does too.
            self.toolbox.specs(can_expand=self._transcript.is_shortened),
            max_output_tokens=self._first_cap,
            timeout_seconds=min(seconds, limit_ms / 1000),
            step=step,
        )
        return self._models.ask(
            request,
            node=self._participant.node,
            backend=self._backend,
            input_tokens=size,
            room=max(self._room_for_reply, self._window - size),
            closing=self._participant.closing,
        )

    @property
    def _first_cap(self) -> int:
        return min(REPLY_TOKENS, self._window // 4)

    def _history(self) -> tuple[Message, ...]:
        """The next request's messages: compressed if they have outgrown the window, and as processors left them."""
        compressions = self._transcript.compressions
        history = self._transcript.messages()
        if self._transcript.compressions != compressions:
            self._note_compression(history)
        for hook in filter(self._pipeline.uses, ("step_start", "before_model")):
            edited = self._pipeline.run(hook, replace(self._blank_step, history=history)).history
            if edited != history:
                history = tuple(Message.model_validate(self._journal.redactor.value(m.as_json())) for m in edited)
                if hook == "step_start":
                    self._rewrite(history)
        return history

    def _note_compression(self, history: tuple[Message, ...]) -> None:
        earlier_size = self._history_size
        self._history_size = sum(map(tokens_in, history))
        summary = f"Compressed the conversation from about {earlier_size:,} to {self._history_size:,} tokens."
        report = StationReported(node=self._participant.node, station="lcm", summary=summary)
        self._journal.note(f"{self._participant.key}/compressed/{self._transcript.compressions}", report)

    def _summarise(self, text: str) -> str | None:
        request = ModelRequest(
            "summarizer",
            prompt("compress"),
            (Message(role="user", text=text),),
            max_output_tokens=self._first_cap,
            timeout_seconds=self._settings.lcm.summary_timeout_ms / 1000,
            step=f"{self._participant.key}/summary/{self._steps_taken}/{len(text)}",
        )
        try:
            turn, _ = self._models.ask(request, node=self._participant.node, backend=self._models.summariser())
        except (BackendError, Halt):
            return None
        return turn.text.strip() or None

    def _expand(self, query: str) -> str:
        return self._transcript.expand(query)

    def _say(self, text: str) -> None:
        # The system prompt is recorded once, with the first message.
        system = "" if self._steps_taken else self._system
        message = Message(role="user", text=self.toolbox.mask(text))
        said = Prompted(node=self._participant.node, role=self._participant.name, system=system, message=message)
        self._append(self._journal.note(self._next_step("prompt"), said).message)

    def _append(self, message: Message) -> None:
        self._transcript.append(message)
        self._history_size += tokens_in(message)

    def _rewrite(self, history: tuple[Message, ...]) -> None:
        self._transcript.replace(history)
        self._history_size = sum(map(tokens_in, history))

    def _next_step(self, kind: str) -> str:
        self._steps_taken += 1
        return f"{self._participant.key}/{self._steps_taken}-{kind}"


def _why_unusable(turn: Turn) -> str:
    """What to tell a model whose reply cannot be acted on, or nothing if it can."""
    if len(turn.calls) > MAX_CALLS_PER_TURN:
        return f"None of those calls ran: make at most {MAX_CALLS_PER_TURN} in one reply."
    if turn.stop == "length":
        return "Your reply hit the length limit, and none of it was acted on. Go on in smaller steps."
    if not (turn.calls or turn.text.strip()):
        return "Your reply was empty. Call a tool, or give your final answer."
    return ""
