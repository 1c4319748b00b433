"""`maf audit`."""

import json
import time
from pathlib import Path

import click

from maf_ci.cli import options
from maf_ci.core.chat import Usage
from maf_ci.core.store import Store
from maf_ci.core.text import counted, inert_log, one_line
from maf_ci.meta.audit import PERIODS, audit
from maf_ci.report.view import spending
from maf_ci.workspace.repo import Repo


@click.command()
@click.option("--by", type=click.Choice(list(PERIODS), case_sensitive=False), default="week", help="A row's period.")
@click.option("--days", type=click.IntRange(1, 36_500), help="Only the runs of this many days back.")
@options.directory
@options.as_json
def command(by: str, days: int | None, directory: Path, as_json: bool) -> None:
    """Show success rate, cost, denials and anomalies over time, for each harness."""
    found = audit(Store(Repo.open(directory).root / ".maf"), by, time.time() - days * 86_400 if days else 0)
    if as_json:
        anomalies = [{"runId": run_id, "reason": reason} for run_id, reason in found.anomalies]
        click.echo(json.dumps({"periods": [one.as_json() for one in found.periods], "anomalies": anomalies}))
        return
    lines = [] if found.periods else ["There are no runs to audit."]
    for harness in dict.fromkeys(one.harness for one in found.periods):
        lines.append(f"Harness {harness}")
        for one in (one for one in found.periods if one.harness == harness):
            rate = "no verdict" if one.success_rate is None else f"{one.success_rate:.0%} succeeded"
            outcomes = ", ".join(f"{count} {outcome}" for outcome, count in one.outcomes.most_common())
            lines.append(f"  {one.period}  {counted(one.outcomes.total(), 'run')}, {rate} ({outcomes})")
            lines.append(f"    {spending(one.usage or Usage())}")
            if one.denials:
                rules = ", ".join(f"{count} by {rule}" for rule, count in one.denials.most_common(5))
                lines.append(f"    denied: {rules}")
    lines += [f"Anomaly in {run_id}: {one_line(reason)}" for run_id, reason in found.anomalies]
    click.echo(inert_log("\n".join(lines)))
