"""What a failed golden shows."""

import json
from pathlib import Path

from maf_ci.checks.describe import clip
from maf_ci.core.events import BaseEvent, ModelReplied, ToolCalled
from maf_ci.core.store import write_atomically
from maf_ci.core.text import inert_log, one_line, shorten
from maf_ci.goldens.trial import Trial
from maf_ci.report.stored import render_stored

_LAST_TURNS = 8
_LINE_CHARACTERS = 300
_DIFF_CHARACTERS = 8000


def write_report(trial: Trial) -> Path:
    """The page that shows the trial's last run."""
    run, signer = trial.runs[-1], trial.bench.request.signer
    report = run.store.root / "report.html"
    write_atomically(report, render_stored(run.store, run.run_id, [signer.key] if signer else []).encode())
    return report


def sections(trial: Trial, report: Path) -> list[tuple[str, str]]:
    run = trial.runs[-1]
    turns = [line for event in run.record.events if (line := _line(event))]
    found = {
        "outcome": f"{run.outcome}: {run.reason}",
        "failed checks": "\n".join(f"{check.kind}: {check.detail}" for check in trial.checks if not check),
        "diff": clip(run.diff, _DIFF_CHARACTERS) or "No file was changed.",
        "last turns": "\n".join(turns[-_LAST_TURNS:]),
        "report": str(report),
    }
    return [(f"maf {title}", inert_log(text)) for title, text in found.items() if text]


def _line(event: BaseEvent) -> str:
    if isinstance(event, ModelReplied) and event.turn.text:
        return f"{event.role}: {_short(event.turn.text)}"
    if isinstance(event, ToolCalled):
        call, verdict = event.call, event.decision.verdict
        return f"{event.role}: {call.tool} {_short(json.dumps(call.input))}\n  {verdict}: {_short(event.result.output)}"
    return ""


def _short(text: str) -> str:
    return shorten(one_line(text), _LINE_CHARACTERS)
