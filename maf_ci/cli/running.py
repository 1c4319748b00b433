"""What the commands that start a run share: their flags, the terminal, and the result."""

import gc
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from maf_ci.cli import options
from maf_ci.cli.main import explain
from maf_ci.core.text import inert_log

if TYPE_CHECKING:
    from maf_ci.core.events import BaseEvent
    from maf_ci.core.verdicts import ApprovalRequest
    from maf_ci.engine.interface.request import RunRequest, RunResult
    from maf_ci.workspace.pulse import Waiting

run_flags = options.stack(
    options.directory,
    options.backend,
    options.governance,
    click.option("--worktree/--no-worktree", default=None, help="--no-worktree means --apply."),
    click.option("--apply", is_flag=True, help="Also apply a successful change to your files."),
    click.option("--review", is_flag=True, help="Approve the diff yourself, beside the security gate."),
    click.option("--allow-ungoverned", is_flag=True, help="Let a role with `execution: cli` change files."),
    options.as_json,
)


def attend(start: Callable[["RunRequest"], "RunResult"], as_json: bool, **fields: Any) -> int:
    """Runs with progress on stderr, prints the result, and gives the exit status."""
    from maf_ci.engine.interface.request import RunRequest

    # What the imports made lasts to the end, so the collector need not search it.
    gc.freeze()
    at_terminal = sys.stdin.isatty() and sys.stderr.isatty() and not os.environ.get("MAF_HEADLESS")
    request = RunRequest(
        **fields,
        update_graph=True,
        subscribers=[show_progress],
        on_waiting=show_waiting,
        ask=_ask if at_terminal else None,
    )
    try:
        result = start(request)
    except (Exception, KeyboardInterrupt) as error:
        if as_json:
            click.echo(json.dumps(_without_a_run(error), indent=2))
        raise
    show_summary(result, fields["directory"], err=as_json or result.outcome == "error", in_files=result.applied)
    if result.not_applied:
        _show([("red", f"maf: {result.not_applied}")], err=True)
    if as_json:
        plan = result.record.plan
        click.echo(json.dumps({**result.as_json(), "plan": plan.as_json() if plan else None}, indent=2))
    return result.exit_status


def _without_a_run(error: BaseException) -> dict[str, Any]:
    from maf_ci.core.chat import Usage
    from maf_ci.security.redaction import Redactor

    return {
        **dict.fromkeys(("runId", "branch", "commit", "attestation")),
        "outcome": "error",
        "reason": Redactor.for_environment().text(explain(error)[0]),
        "findings": [],
        "usage": Usage().as_json(),
    }


def show_progress(event: "BaseEvent") -> None:
    from maf_ci.report.progress import lines_for

    _show(lines_for(event), err=True)


def show_waiting(waiting: "Waiting") -> None:
    from maf_ci.report.progress import waiting_line

    _show([("", waiting_line(waiting))], err=True)


def show_summary(result: "RunResult", directory: Path, *, err: bool = False, in_files: bool = False) -> None:
    from maf_ci.report.summary import summary
    from maf_ci.workspace.repo import Repo

    patch = result.attestation.with_name(f"{result.run_id}.patch")
    flag = "" if directory == Path.cwd() else f" -d {shlex.quote(str(_short(directory)))}"
    kept = _short(patch) if patch.exists() else None
    head = Repo(directory).resolve("HEAD")
    _show(summary(result.record, _short(result.attestation), kept, flag, in_files, head), err=err)


def _show(lines: Iterable[tuple[str, str]], *, err: bool) -> None:
    for colour, text in lines:
        click.secho(inert_log(text), fg=colour or None, err=err)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _ask(request: "ApprovalRequest") -> bool:
    _show([("", f"\n{request.shown}"), ("yellow", request.reason)], err=True)
    try:
        return click.confirm(f"Approve request {request.id}?", default=False, err=True)
    except click.Abort as abort:
        raise KeyboardInterrupt from abort
