"""A run as a pull request's readers see it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from maf_ci.attest.notes import FETCH_NOTES
from maf_ci.attest.verdicts import RangeVerdict
from maf_ci.core import events as ev
from maf_ci.core.findings import Finding
from maf_ci.core.proof import Alteration
from maf_ci.core.record import RunRecord
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted, listed, shorten, shorten_middle, utf16_length
from maf_ci.core.verdicts import DELIVERABLE, Experiment
from maf_ci.report import escape, proof, view
from maf_ci.report.mermaid import plan_graph

T = TypeVar("T")

MAX_CHARS = 64_000
"""GitHub takes 65,536; the rest is left for the caller's markers."""

_ROUTINE_STATIONS = ("lcm", "evaluation", "interceptor", "resolver")
_ICONS = {"fixed": "✅", "done": "✅", "no-change": "✅", "proved": "✅", "needs-approval": "✋", "blocked": "⛔"}
_POINT_ICONS = {"shown": "✅", "failed": "❌", "not-shown": "❔", "look": "👀"}
_UNFOLDED_ALTERATIONS = 3
_EXPERIMENT_ICONS = {"held": "✅", "refuted": "❌", "inconclusive": "❔"}


@dataclass(frozen=True)
class _Room:
    """How much of each list and text to show."""

    rows: int
    chars: int
    block_chars: int

    def text(self, foreign: str) -> str:
        return escape.prose(shorten(foreign, self.chars))

    def code(self, foreign: str) -> str:
        return escape.code(shorten(foreign, self.chars))

    def bullets(self, items: Sequence[T], line: Callable[[T], str]) -> str:
        return "\n".join(f"- {line(item)}" for item in items[: self.rows]) + self.rest(items)

    def table(self, header: Sequence[str], items: Sequence[T], row: Callable[[T], Sequence[str]]) -> str:
        return escape.table(header, map(row, items[: self.rows])) + self.rest(items)

    def rest(self, items: Sequence[object]) -> str:
        return f"\n\n… and {len(items) - self.rows:,} more." if len(items) > self.rows else ""


_ROOMS = (_Room(30, 400, 30_000), _Room(10, 200, 20_000), _Room(3, 100, 5_000), _Room(1, 40, 500))


def status_comment(
    record: RunRecord, *, delivery: str = "", links: Mapping[str, str] = {}, max_chars: int = MAX_CHARS
) -> str:
    """For a run in progress or finished. `delivery` is the caller's own Markdown, and is not escaped."""
    sections = _proof_sections if record.started.head else _sections
    return _fitting(lambda room: sections(record, delivery, links, room), max_chars)


def small_print(record: RunRecord, links: Mapping[str, str], room: _Room = _ROOMS[0]) -> str:
    """Which models a run used, what it cost, and where its record is."""
    facts = [room.text(view.model_names(record)), view.spending(record.usage()), view.duration(view.elapsed(record))]
    facts += [f"run {escape.code(record.run_id)}", *(escape.link(label, url) for label, url in links.items() if url)]
    return f"<sub>{' · '.join(fact for fact in facts if fact)}</sub>"


def finding_comment(finding: Finding) -> str:
    title = f"**{finding.severity.capitalize()}: {escape.text(shorten(finding.category, 100))}**"
    parts = [
        f"{title} ({escape.text(shorten(finding.source, 100))}) `{finding.id}`",
        _paragraphs(finding.rationale, 2000),
    ]
    if finding.remediation:
        parts.append(f"**Fix:** {_paragraphs(finding.remediation, 2000)}")
    return "\n\n".join(parts)


def range_comment(verdict: RangeVerdict) -> str:
    def sections(room: _Room) -> Iterator[str]:
        yield f"### {'✅ Merge gate passed' if verdict.passed else '❌ Merge gate failed'}"
        yield f"{escape.text(verdict.summary)}."
        yield room.bullets(
            [(each.commit.sha, problem) for each in verdict.failed for problem in each.problems],
            lambda at: f"`{at[0][:12]}` **{at[1].condition}**: {room.text(at[1].cause)} {room.text(at[1].remedy)}",
        )
        if verdict.commits:
            yield room.table(
                ("Commit", "Status", "Subject"),
                verdict.commits,
                lambda each: (f"`{each.commit.sha[:12]}`", each.status, room.text(each.commit.subject)),
            )

    return _fitting(sections, MAX_CHARS)


def _fitting(sections: Callable[[_Room], Iterator[str]], max_chars: int) -> str:
    """Shows ever less until the comment fits, and then drops whole sections.

    Cutting inside a section could leave a code block open.
    """
    for room in _ROOMS:
        parts = [part for part in sections(room) if part]
        if _length(parts) <= max_chars:
            break
    while _length(parts) > max_chars:
        parts.remove(max(parts, key=len))
    return "\n\n".join(parts)


def _length(parts: Sequence[str]) -> int:
    return sum(utf16_length(part) + 2 for part in parts)


def _paragraphs(foreign: str, limit: int) -> str:
    return escape.paragraphs(shorten(foreign, limit))


def _sections(record: RunRecord, delivery: str, links: Mapping[str, str], room: _Room) -> Iterator[str]:
    finished = record.finished
    yield f"### {_ICONS.get(finished.outcome, '❌') if finished else '⏳'} {view.headline(record)}"
    yield _paragraphs(finished.reason, 4 * room.chars) if finished else _activity(record)
    if finished:
        yield "\n".join(_experiment(one, room) for one in finished.experiments)
    account = _account(record)
    if account:
        yield f"> **The model's account:** {escape.prose(shorten_middle(account, 4 * room.chars))}"
    if finished and finished.changed_files:
        files = finished.changed_files
        rest = f" and {len(files) - room.rows:,} more" if len(files) > room.rows else ""
        verb = "Changed" if finished.outcome in DELIVERABLE else "The attempt changed"
        yield f"{verb} {', '.join(map(room.code, files[: room.rows]))}{rest}."
    yield delivery
    yield room.bullets(view.cautions(record), lambda caution: f"⚠️ {room.text(caution)}")
    yield _approval(record, room)
    yield from _checks(record, room)
    graph = plan_graph(record)
    if graph:
        yield _folded("Plan", escape.fence(graph, "mermaid"), unfolded=not finished)
    yield from _findings(record, room)
    reports = [one for one in record.all(ev.StationReported) if one.station not in _ROUTINE_STATIONS]
    if reports:
        yield _folded("Stations", room.bullets(reports, lambda one: room.text(f"{one.station}: {one.summary}")))
    refused = record.refused_calls
    if refused:
        yield _folded(
            counted(len(refused), "refused call"),
            room.table(("Role", "Call", "Why"), refused, lambda called: _refusal(called, room)),
        )
    if finished:
        yield _folded("Verify it", escape.block(_verify_command(record, finished), "sh"))
    yield small_print(record, links, room)


def _proof_sections(record: RunRecord, delivery: str, links: Mapping[str, str], room: _Room) -> Iterator[str]:
    finished, head, request = record.finished, record.started.head[:12], record.pending_approval
    if finished is None:
        yield f"### ⏳ Proving {head}"
        yield f"Running the checks on the {'head' if record.checks_before else 'base'}."
        yield small_print(record, links, room)
        return
    yield f"### {'✋' if request else _ICONS.get(finished.outcome, '❌')} {view.headline(record)}: {head}"
    lead, *questions = proof.opening(finished).split("\n") if request else [proof.opening(finished)]
    yield _paragraphs(lead, 4 * room.chars)
    yield room.bullets(questions, room.text)
    if request:
        yield f"To approve exactly this commit, comment {escape.code(f'/maf approve {request.id}')}."
    points = proof.points(record)
    yield "\n".join(f"- {_POINT_ICONS[one.kind]} {escape.prose(shorten(one.text, 4 * room.chars))}" for one in points)
    alterations = finished.proof.alterations if finished.proof else ()
    if alterations:
        shown = "\n\n".join(_alteration(one, room) for one in alterations[: room.rows]) + room.rest(alterations)
        unfolded = bool(request) or len(alterations) <= _UNFOLDED_ALTERATIONS
        yield _folded("Changes to what the checks ask", shown, unfolded=unfolded)
    if record.findings:
        yield next(_findings(record, room))
    yield delivery
    yield room.bullets(view.cautions(record), lambda caution: f"⚠️ {room.text(caution)}")
    yield "maf judged this change, and did not write it."
    yield small_print(record, links, room)


def _alteration(alteration: Alteration, room: _Room) -> str:
    said = ": ".join(filter(None, (room.code(alteration.path), room.text(alteration.what))))
    return f"{said}\n\n{escape.block(shorten(alteration.diff, 4 * room.chars), 'diff')}" if alteration.diff else said


def _account(record: RunRecord) -> str:
    """The model's words, less its replies to review threads, which are posted there."""
    words = record.finished.explanation if record.finished else ""
    if record.started.origin.threads and record.finished and record.finished.outcome in DELIVERABLE:
        words = re.split(r"^[\W\d]*Thread ", words, maxsplit=1, flags=re.MULTILINE)[0]
    return words.strip()


def _experiment(experiment: Experiment, room: _Room) -> str:
    return f"- {_EXPERIMENT_ICONS[experiment.result]} {escape.prose(shorten(experiment.summary, 2 * room.chars))}"


def _activity(record: RunRecord) -> str:
    states = [state for _, state in view.node_states(record)]
    over = sum(state not in ("waiting", "running") for state in states)
    if over < len(states):
        return f"{over} of {counted(len(states), 'step')} finished."
    if states:
        return "Checking the result."
    if record.started.command == "review":
        return "Reviewing the change."
    return "Planning the work." if record.all(ev.ChecksRan) else "Running the checks."


def _approval(record: RunRecord, room: _Room) -> str:
    request = record.pending_approval
    if request is None:
        return ""
    parts = [f"**Approval needed.** {room.text(request.reason)}", room.bullets(request.paths, room.code)]
    if request.shown:
        parts.append(escape.block(request.shown[: room.block_chars], "diff"))
    if len(request.shown) > room.block_chars:
        parts.append("**Only the start is shown.** Read all of it in the run's report before you approve.")
    parts.append(f"To approve exactly this, comment {escape.code(f'/maf approve {request.id}')}.")
    return "\n\n".join(part for part in parts if part)


def _checks(record: RunRecord, room: _Room) -> Iterator[str]:
    def cell(result: CheckResult | None) -> str:
        if result is None:
            return "not run" if record.finished else "…"
        return f"{'✅' if result.passed else '❌'} {view.check_state(result)}"

    rows = view.check_rows(record)
    if rows:
        header = ("Check", "Before", "After")
        yield room.table(header, rows, lambda row: (room.text(row.name), cell(row.before), cell(row.after)))
    if record.finished:
        for title, labels in view.failure_groups(record.finished).items():
            unfolded = title in ("Still failing", "Flaky")
            yield _folded(f"{title} ({len(labels):,})", room.bullets(labels, room.code), unfolded=unfolded)


def _findings(record: RunRecord, room: _Room) -> Iterator[str]:
    findings = view.worst_first(record)
    stages = dict.fromkeys(stage for gate in record.gates for stage in gate.stages)
    if findings:
        yield _folded(
            counted(len(findings), "finding"),
            room.table(
                ("Id", "Severity", "Where", "What"),
                findings,
                lambda found: (
                    f"`{found.id}`",
                    found.severity,
                    room.code(found.place),
                    room.text(f"{found.category}: {found.rationale}"),
                ),
            ),
            unfolded=True,
        )
    elif stages:
        yield f"No findings ({room.text(', '.join(stages))})."
    dismissed = dict.fromkeys(f"`{id}`" for gate in record.gates for id in gate.dismissed)
    if dismissed:
        yield f"Dismissed: {listed(list(dismissed), room.rows)}."
    skipped = list(view.skipped_stages(record).items())
    if skipped:
        yield _folded(
            f"{counted(len(skipped), 'gate stage')} did not run",
            room.bullets(skipped, lambda stage: room.text(": ".join(stage))),
        )


def _refusal(called: ev.ToolCalled, room: _Room) -> Sequence[str]:
    decision = called.decision
    rule = f" ({room.code(decision.rule_id)})" if decision.rule_id else ""
    call = " ".join((called.call.tool, *called.paths))
    return room.text(called.role), room.code(call), room.text(decision.reason) + rule


def _verify_command(record: RunRecord, finished: ev.RunFinished) -> str:
    bundle = f"maf verify {record.run_id}.bundle.json  # from the run's artifact"
    if finished.commit and finished.outcome in DELIVERABLE:
        span = f"origin/HEAD..{finished.commit[:12]}"
        return f"{bundle}\n{FETCH_NOTES} && maf verify --range {span}  # once the commit is pushed"
    return bundle


def _folded(title: str, body: str, *, unfolded: bool = False) -> str:
    tag = "<details open>" if unfolded else "<details>"
    return f"{tag}<summary>{title}</summary>\n\n{body}\n\n</details>"
