"""`maf doctor`."""

import json
import textwrap
from dataclasses import asdict
from typing import Any

import click

from maf_ci.cli import options
from maf_ci.cli.running import show_waiting
from maf_ci.core.text import counted, inert_log
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.doctor import Diagnosis, diagnose


@click.command("doctor")
@click.option("--checks/--no-checks", "run_checks", default=True, help="Run setup and the checks, in a worktree.")
@click.option("--live", is_flag=True, help="Send each backend two small requests: a tool call, and its result.")
@options.directory
@options.backend
@options.governance
@options.as_json
def command(run_checks: bool, live: bool, as_json: bool, **fields: Any) -> int:
    """Try the config, backend, keys, sandbox, setup and checks. Calls no model unless --live."""
    request = RunRequest(**fields, on_waiting=show_waiting)
    found = diagnose(request, run_checks=run_checks, live=live, report=lambda one: click.echo(_line(one), err=as_json))
    faults = [one.topic for one in found if not one.ok]
    if as_json:
        click.echo(json.dumps({"ok": not faults, "diagnoses": [asdict(one) for one in found]}))
    else:
        verdict = f"{counted(len(faults), 'problem')}: {', '.join(faults)}." if faults else "Ready for `maf fix`."
        red = any(one.warning and one.topic.startswith("check ") for one in found)
        if red:
            verdict += "\nA check is red. If it passes in your CI, its setup lacks something."
        click.echo(f"\n{verdict}")
    if "config" in faults:
        return 2
    return 1 if faults else 0


def _line(diagnosis: Diagnosis) -> str:
    if not diagnosis.ok:
        mark = "FAIL"
    elif diagnosis.warning:
        mark = "warn"
    else:
        mark = "ok"
    first, _, rest = inert_log(f"{diagnosis.topic}: {diagnosis.detail}").partition("\n")
    return f"{mark:<5} {first}\n{textwrap.indent(rest, ' ' * 8)}".rstrip()
