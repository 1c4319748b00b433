"""The path of every tool call: processors, policy, approval, execution, redaction, record."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from maf_ci.config.files import nearest
from maf_ci.config.tool_ids import BUILTIN_TOOLS, SHELL
from maf_ci.core.chat import ToolCall, ToolResult, estimate_tokens
from maf_ci.core.events import ToolCalled
from maf_ci.core.text import listed
from maf_ci.core.verdicts import Decision
from maf_ci.engine.agent.shell import Undone
from maf_ci.engine.agent.shell_rules import is_ignore_file
from maf_ci.engine.agent.toolbox import Toolbox
from maf_ci.engine.interface.processors import Pipeline, Step, Veto
from maf_ci.engine.runtime.approvals import Approvals
from maf_ci.engine.runtime.budget import Meter
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.policy.builtin import LOCK_FILES
from maf_ci.policy.rules import Policy
from maf_ci.tools.base import BadInput, Prepared, Refused, Tool
from maf_ci.tools.textfile import is_binary
from maf_ci.workspace.files import WorkingFiles

_GENERATE = "generate.run"
_NOT_RUN = Decision(verdict="Allow", reason="Not run.")
_SAME_PINS = Decision(verdict="Allow", rule_id=LOCK_FILES, reason="The lock file installs the same code.")
_NO_RESULT = ToolResult(output="", ok=False)


@dataclass
class _Handling:
    """One call on its way along the path. Each stage fills in its part."""

    call: ToolCall
    decision: Decision = _NOT_RUN
    paths: tuple[str, ...] = ()
    approval: str = ""
    held: dict[str, str] = field(default_factory=dict)
    result: ToolResult = _NO_RESULT


class _Denied(Exception):
    """The call is refused by something other than the policy's own answer."""

    def __init__(self, rule_id: str, reason: str) -> None:
        self.decision = Decision(verdict="Deny", rule_id=rule_id, reason=reason)


class CallPath:
    """Governs and records the tool calls of every role in a run."""

    def __init__(
        self,
        policy: Policy,
        pipeline: Pipeline,
        approvals: Approvals,
        files: WorkingFiles,
        changes: Changes,
        meter: Meter,
        journal: Journal,
    ) -> None:
        self._policy = policy
        self._pipeline = pipeline
        self._approvals = approvals
        self._files = files
        self._changes = changes
        self._meter = meter
        self._journal = journal

    def call(self, step: str, toolbox: Toolbox, call: ToolCall) -> ToolCalled:
        before = self._changes.tree
        called = self._journal.once(step, lambda: self._govern(step, toolbox, call))
        if called.tree != before:
            self._meter.written_tokens += estimate_tokens(str(call.input))
            self._note_approvals(toolbox, called, before)
        return called

    def _govern(self, step: str, toolbox: Toolbox, call: ToolCall) -> ToolCalled:
        began = time.monotonic()
        handling = _Handling(call)
        with self._files.reading():
            try:
                prepared = self._decide(toolbox, handling)
                self._get_approval(step, toolbox, handling)
                if handling.decision.verdict != "Deny":
                    self._execute(toolbox, handling, prepared)
            except _Denied as denial:
                handling.decision = denial.decision
            except BadInput as slip:
                handling.result = ToolResult(output=str(slip), ok=False)
        return ToolCalled(
            node=toolbox.node,
            role=toolbox.role,
            call=handling.call,
            paths=handling.paths,
            decision=handling.decision,
            result=self._answer(toolbox, handling),
            approval=handling.approval,
            held=handling.held,
            duration_ms=round((time.monotonic() - began) * 1000),
        )

    def _decide(self, toolbox: Toolbox, handling: _Handling) -> Prepared:
        """Processors may edit the call, the tool confines its paths, and the policy rules on them."""
        call = handling.call
        if call.malformed:
            raise BadInput(f"The call could not be read: {call.malformed} Send it again, corrected.")
        if call.tool not in toolbox.tools:
            raise _Denied("role-tools", _no_such_tool(toolbox, call.tool))
        tool = toolbox.tools[call.tool]
        try:
            edited = self._pipeline.run("before_tool", Step(role=toolbox.role, node=toolbox.node, call=call))
            call = edited.call or call
            prepared = tool.prepare(toolbox.context, call.input)
        except Veto as veto:
            raise _Denied("processor", str(veto)) from veto
        except Refused as refusal:
            raise _Denied("confinement", str(refusal)) from refusal
        decision = self._policy.decide(toolbox.role, tool.id, prepared.paths, tool.level)
        # The rule on lock files may yet be lifted, and must not take a processor's demand with it.
        if edited.approval_required and (decision.verdict == "Allow" or decision.rule_id == LOCK_FILES):
            decision = Decision(verdict="Escalate", rule_id="processor", reason="A processor asks for approval.")
        handling.call, handling.paths, handling.decision = call, prepared.paths, decision
        return prepared

    def _get_approval(self, step: str, toolbox: Toolbox, handling: _Handling) -> None:
        call, decision = handling.call, handling.decision
        # With nobody there to ask, a change to named files can wait for the approval of the final diff.
        can_wait = toolbox.tools[call.tool].effect == "named-paths" and not self._approvals.attended
        if decision.verdict != "Escalate" or can_wait:
            return
        asked = self._journal.redactor.value({"role": toolbox.role, "tool": call.tool, "input": call.input})
        shown = json.dumps(asked, indent=2, ensure_ascii=False)
        subject = [step, self._changes.tree, asked]
        answer = self._approvals.ask(subject, decision.reason, handling.paths, shown)
        handling.approval = answer.request_id
        if not answer.approved:
            raise _Denied(decision.rule_id, f"A person declined it. {decision.reason}")

    def _execute(self, toolbox: Toolbox, handling: _Handling, prepared: Prepared) -> None:
        tool = toolbox.tools[handling.call.tool]
        if tool.id == SHELL:
            self._execute_command(toolbox.role, tool, handling, prepared)
            return
        before = self._changes.tree
        handling.result = self._run_tool(tool, prepared)
        denial = None
        if tool.effect == "any-path":
            denial = self._changes.undo_if_denied(toolbox.role, before, generator=tool.id == _GENERATE)
        if handling.decision.verdict == "Escalate":
            handling.paths = tuple(self._changes.paths(before)) or handling.paths
        is_held_lock = handling.decision.rule_id == LOCK_FILES and not handling.approval
        if is_held_lock and self._changed_no_pin(toolbox.role, tool, prepared, before):
            handling.decision = _SAME_PINS
        handling.decision = denial or handling.decision
        if self._changes.tree != before:
            handling.held = self._unreadable(toolbox, tool, prepared, before)
        if any(map(is_ignore_file, prepared.paths)) and tool.effect == "named-paths":
            # This discards what a command had left ignored, which a later snapshot would take unexamined.
            with self._files.scratch():
                pass

    def _changed_no_pin(self, role: str, tool: Tool, prepared: Prepared, before: str) -> bool:
        """Whether the call was escalated for lock files alone, and these still install the same code."""
        return all(
            self._changes.policy_for(path, before).decide(role, tool.id, [path], tool.level).verdict == "Allow"
            for path in prepared.paths
        )

    def _unreadable(self, toolbox: Toolbox, tool: Tool, prepared: Prepared, before: str) -> dict[str, str]:
        """Git is asked only where it may find one, since that takes longer than the edit did."""
        files = (toolbox.context.root / path for path in prepared.paths)
        if tool.effect == "named-paths" and not any(map(_is_link_or_binary, files)):
            return {}
        return self._changes.unreadable(before, outputs_of=toolbox.role if tool.id == _GENERATE else "")

    def _execute_command(self, role: str, tool: Tool, handling: _Handling, prepared: Prepared) -> None:
        """A command names no paths, so the files that it changed stand for them."""
        changes, before = self._changes, self._changes.tree
        try:
            result = self._run_tool(tool, prepared)
        except Undone as undone:
            handling.paths, handling.decision, handling.result = (undone.path,), undone.decision, undone.result
            return
        handling.paths = tuple(changes.paths(before))
        denial = changes.undo_if_denied(role, before, by=SHELL)
        if denial:
            handling.decision, handling.result = denial, result
            return
        rulings = changes.rulings(role, before, by=SHELL)
        handling.held = changes.unreadable(before) | {path: ruling.reason for path, ruling in rulings.items()}
        changed = f"\n[Changed: {listed(handling.paths, 20)}.]" if handling.paths else ""
        handling.result = ToolResult(output=result.output + changed, ok=result.ok)

    def _run_tool(self, tool: Tool, prepared: Prepared) -> ToolResult:
        if tool.effect == "none":
            return prepared.run()
        with self._files.editing(prepared.paths if tool.effect == "named-paths" else None):
            return prepared.run()

    def _answer(self, toolbox: Toolbox, handling: _Handling) -> ToolResult:
        """What the model is told, once the processors have seen it."""
        result = ToolResult(output=toolbox.mask(handling.result.output), ok=handling.result.ok)
        if handling.decision.verdict == "Deny":
            printed = f"{result.output}\n" if handling.call.tool == SHELL and result.output else ""
            result = ToolResult(output=f"{printed}Refused: {handling.decision.reason}", ok=False)
        seen = Step(role=toolbox.role, node=toolbox.node, call=handling.call, decision=handling.decision, result=result)
        try:
            return self._pipeline.run("after_tool", seen).result or result
        except Veto as veto:
            return ToolResult(output=str(veto), ok=False)

    def _note_approvals(self, toolbox: Toolbox, called: ToolCalled, before: str) -> None:
        """Notes which changed files a person has approved, and which still need that. A resumed run does this too."""
        for path, reason in called.held.items():
            self._approvals.defer([path], reason)
        if called.call.tool == SHELL:
            # Whoever approved the command had not seen what it would write.
            return
        if called.approval:
            self._approvals.cover(called.paths)
        elif called.decision.verdict == "Escalate":
            self._approvals.defer(called.paths, called.decision.reason)
        tool = toolbox.tools.get(called.call.tool)
        if not (tool and tool.effect == "named-paths"):
            rulings = self._changes.rulings(toolbox.role, before, generator=called.call.tool == _GENERATE)
            for path, decision in rulings.items():
                self._approvals.defer([path], decision.reason)


def _is_link_or_binary(file: Path) -> bool:
    return file.is_symlink() or (file.is_file() and is_binary(file.read_bytes()))


def _no_such_tool(toolbox: Toolbox, name: str) -> str:
    # A real tool that this role lacks is no typing mistake.
    meant = None if name in BUILTIN_TOOLS else nearest(name, toolbox.tools)
    instead = f"Did you mean {meant}?" if meant else f"It has: {', '.join(toolbox.tools) or 'none'}."
    return f"The {toolbox.role} role has no tool {name}. {instead}"
