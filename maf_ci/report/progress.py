"""A run as it happens, one line for each event that a person would want to see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from maf_ci.config.tool_ids import SHELL
from maf_ci.core import events as ev
from maf_ci.core.chat import ToolCall
from maf_ci.core.plan import PlanNode
from maf_ci.core.text import counted, listed, one_line, shorten
from maf_ci.report.view import EXPERIMENT_STAGES, check_state, duration

if TYPE_CHECKING:
    from maf_ci.workspace.pulse import Waiting

Line = tuple[str, str]
"""A colour, or "", and the text."""

_STAGES = {
    "before": "check",
    "rerun": "rerun",
    "base": "on the base",
    "ancestor": "where the branch began",
    "targeted": "rerun",
    "after": "recheck",
}
_SUBJECTS = ("command", "pattern", "path", "filter", "name", "query")
_LISTED = 5
_PARAGRAPH = "\n\n"


def lines_for(event: ev.BaseEvent) -> Iterator[Line]:
    match event:
        case ev.RunStarted():
            yield "", f"Run {event.run_id} · harness {event.harness_id} · sandbox {event.isolation.mechanism}"
        case ev.Notice():
            yield ("yellow", f"! {event.text}") if event.level == "warning" else ("", event.text)
        case ev.ChecksRan() if event.stage in EXPERIMENT_STAGES:
            # A failure is what most experiments hope for, so it gets no cross.
            for result in event.results:
                state = f"{check_state(result)}, {duration(result.duration_ms / 1000)}"
                yield "", f"· {result.name} {EXPERIMENT_STAGES[event.stage]}: {state}"
        case ev.ChecksRan():
            for result in event.results:
                # A setup that took no time did not run again: the earlier install was reused.
                if (event.stage, result.name, result.passed, result.duration_ms) == ("after", "setup", True, 0):
                    continue
                mark, colour = ("✓", "green") if result.passed else ("✗", "red")
                state = f"{check_state(result)}, {duration(result.duration_ms / 1000)}"
                yield colour, f"{mark} {_STAGES[event.stage]} {result.name}: {state}"
                if event.stage not in ("before", "after"):
                    continue
                for failure in result.failures[:_LISTED]:
                    place = failure.test_id or ":".join(str(part) for part in (failure.file, failure.line) if part)
                    yield "", "    " + _brief(f"{place}: {failure.message}" if place else failure.message)
        case ev.BaseMerged():
            yield "", f"· merging {_brief(event.name)}: {counted(len(event.conflicts), 'conflict')}"
            yield from (("", f"    {_brief(path)}") for path in event.conflicts[:_LISTED])
        case ev.SideChosen():
            yield "", f"  kept the {event.side}'s side of {_brief(event.path)}"
        case ev.CommandRan() if event.failure:
            yield "yellow", f"· {_brief(event.failure)}"
        case ev.CommandRan():
            yield "", f"· {event.command or event.name} changed {counted(len(event.changed_files), 'file')}"
        case ev.Planned() if event.source != "failures":
            for node in event.plan.nodes:
                yield "", f"· plan {node_title(node)}: {_brief(node.description)}"
        case ev.NodeStarted():
            again = f", attempt {event.attempt}" if event.attempt > 1 else ""
            yield "cyan", f"▸ {event.node} ({event.role}{again}){'' if event.governed else ' UNGOVERNED'}"
        case ev.ToolCalled():
            yield _tool_line(event)
        case ev.ApprovalDecided():
            yield "yellow", f"· {event.request_id} {'approved' if event.approved else 'declined'} by {event.by}"
        case ev.GateRan():
            mark, colour = ("✗", "red") if event.blocking else ("✓", "green")
            what = "the pull request's change" if event.subject == "pull-request" else "maf's change"
            found = counted(len(event.findings), "finding")
            yield colour, f"{mark} gate on {what}: {found} ({', '.join(event.stages)})"
        case ev.AttemptFinished() if event.verdict != "accepted":
            yield "yellow", f"  attempt {event.attempt} {event.verdict}: {_brief(event.reason.split(_PARAGRAPH)[0])}"
        case ev.StationReported():
            yield "", f"  {event.station}: {event.summary}"
        case ev.NodeFinished() if event.status == "skipped":
            yield "yellow", f"· {event.node} skipped. {event.output}"


def waiting_line(waiting: "Waiting") -> str:
    elapsed = f"{waiting.seconds:.0f} s" if waiting.seconds < 60 else duration(waiting.seconds)
    latest = f": {waiting.latest_line}" if waiting.latest_line else ""
    return f"… {one_line(waiting.name)}, {elapsed}{latest}"


def node_title(node: PlanNode) -> str:
    after = f" after {', '.join(node.dependencies)}" if node.dependencies else ""
    return f"{node.id} ({node.council or node.agent_role}){after}"


def _tool_line(event: ev.ToolCalled) -> Line:
    text = f"  {event.call.tool} {_subject(event.call, event.paths)}".rstrip()
    if event.decision.verdict == "Deny":
        return "red", f"{text} — denied ({event.decision.rule_id}): {_brief(event.decision.reason)}"
    if event.held or (event.decision.verdict == "Escalate" and not event.approval):
        return "yellow", f"{text} — held for approval"
    if event.call.tool == SHELL:
        return _command_line(text, event)
    if not event.result.ok:
        return "yellow", f"{text} — {_brief(event.result.output)}"
    if "[REDACTED:" in event.result.output:
        return "", f"{text} — a secret was redacted"
    return "", text


def _command_line(text: str, event: ev.ToolCalled) -> Line:
    changed = f" — changed {_brief(listed(event.paths, _LISTED))}" if event.paths else ""
    if event.result.ok:
        return "", text + changed
    notes = [line for line in event.result.output.splitlines() if line.startswith(("[Exit status", "[Stopped"))]
    return "yellow", f"{text} — {_brief(notes[-1][1:].partition('.')[0] if notes else event.result.output)}{changed}"


def _subject(call: ToolCall, paths: tuple[str, ...]) -> str:
    named = next((call.input[key] for key in _SUBJECTS if call.input.get(key)), "")
    return shorten(one_line(str(named) or " ".join(paths)), 80)


def _brief(text: str) -> str:
    return shorten(one_line(text[:1000]), 140)
