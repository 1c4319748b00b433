"""The end of a run, for a terminal: the outcome, the evidence, and what to do next."""

import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path

from maf_ci.core.events import Notice, RunFinished
from maf_ci.core.plan import Plan
from maf_ci.core.proof import Proof
from maf_ci.core.record import RunRecord
from maf_ci.core.text import shorten, shorten_middle
from maf_ci.report import proof, view
from maf_ci.report.progress import Line, node_title

_COLOURS = {"fixed": "green", "done": "green", "no-change": "green", "proved": "green", "needs-approval": "yellow"}
_MARKS = {"held": ("", "✓"), "refuted": ("red", "✗"), "inconclusive": ("yellow", "?")}
_POINT_MARKS = {"shown": ("", "✓"), "failed": ("red", "✗"), "not-shown": ("yellow", "?"), "look": ("yellow", "!")}


def summary(
    record: RunRecord, bundle: Path, patch: Path | None, dir_flag: str, in_files: bool, head: str
) -> Iterator[Line]:
    """`head` is the commit that the user has checked out."""
    finished = record.finished
    assert finished is not None
    yield "", ""
    if record.plan and "dry-run" in finished.reasons:
        yield from _whole_plan(record.plan)
    yield from _of_a_proof(record, finished, finished.proof) if finished.proof else _of_a_run(record, finished)
    for finding in view.worst_first(record):
        yield "yellow", f"{finding.severity} {finding.category} at {finding.place}: {finding.rationale}"
    for stage, reason in view.skipped_stages(record).items():
        yield "", f"Not run in the security gate: {stage} ({reason})"
    shown_live = {notice.text for notice in record.all(Notice)}
    yield from (("yellow", f"! {caution}") for caution in view.cautions(record) if caution not in shown_live)
    request = record.pending_approval
    # A proof's alterations have been shown, and its commits can be read in the checkout.
    if request and not finished.proof:
        yield "", f"\n{request.shown}"
    yield "", ""
    changed = shorten(", ".join(finished.changed_files), 500)
    # A cherry-pick makes another commit than the attested one, so it is only for a fix that does not sit on the head.
    take = "merge --ff-only" if record.merge or record.started.parent == head else "cherry-pick"
    taking = f" (git {take} {finished.commit[:12]})" if finished.commit and not in_files else ""
    rows = {
        "Changed": f"{changed} (in your files)" if changed and in_files else changed,
        "Branch": f"{finished.branch}{taking}" if finished.branch else "",
        "Patch": str(patch) if patch and finished.changed_files and not finished.commit else "",
        "Approve": f"maf resume {record.run_id} --approve {request.id}{dir_flag}" if request else "",
        "Verify": f"maf verify {shlex.quote(str(bundle))}{dir_flag}",
        "Spent": f"{view.duration(view.elapsed(record))} · {view.spending(record.usage())}",
    }
    yield from (("", f"{name:<8} {value}") for name, value in rows.items() if value)


def _whole_plan(plan: Plan) -> Iterator[Line]:
    for node in plan.nodes:
        yield "cyan", node_title(node)
        yield "", textwrap.indent(node.description.strip(), "    ")
    yield "", ""


def _of_a_run(record: RunRecord, finished: RunFinished) -> Iterator[Line]:
    yield _COLOURS.get(finished.outcome, "red"), f"{view.headline(record)}. {finished.reason}"
    for experiment in finished.experiments:
        colour, mark = _MARKS[experiment.result]
        yield colour, f"{mark} {experiment.summary}"
    if finished.explanation and record.started.command == "ask":
        yield "", f"\n{finished.explanation.strip()}"
    elif finished.explanation:
        yield "", f"The model says: {shorten_middle(finished.explanation.strip(), 4000)}"
    if finished.fixed and finished.outcome != "fixed":
        yield "", f"Now passing: {shorten(', '.join(finished.fixed), 1000)}"


def _of_a_proof(record: RunRecord, finished: RunFinished, details: Proof) -> Iterator[Line]:
    yield _COLOURS.get(finished.outcome, "red"), f"{view.headline(record)}. {proof.opening(finished)}".rstrip()
    for point in proof.points(record):
        colour, mark = _POINT_MARKS[point.kind]
        yield colour, f"{mark} {point.text}"
    for alteration in details.alterations:
        yield "", f"  {alteration.path}: {alteration.what}"
        if alteration.diff:
            yield "", textwrap.indent(alteration.diff, "      ")
