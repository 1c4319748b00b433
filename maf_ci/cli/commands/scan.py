"""`maf scan`: the security gate alone."""

import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from maf_ci.cli import options
from maf_ci.config.source import Checkout, Directory
from maf_ci.core.errors import ConfigError
from maf_ci.core.findings import SEVERITIES, Finding, Severity
from maf_ci.core.text import counted, inert_log, one_line

if TYPE_CHECKING:
    from maf_ci.security.gate import Scan
    from maf_ci.security.targets import Target

_SECRETS = ("secret", "hardcoded-password", "hardcoded-container-credentials")
_TO_ACCEPT_A_SECRET = "If one is not real, name it: --update-baseline --accept-secret FILE:LINE."


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--staged", is_flag=True, help="Scan what the index adds to HEAD.")
@click.option("--base", metavar="REF", help="Scan what the working state adds since it branched from REF.")
@click.option("--pre-commit", is_flag=True, help="Scan the change in each named file, or all of one with no change.")
@click.option("--only", multiple=True, metavar="STAGE", help="secrets, bidi, ruff, ast-grep, zizmor or a plug-in.")
@click.option("--threshold", type=click.Choice(SEVERITIES, case_sensitive=False), help="The least that blocks.")
@click.option("--format", "form", type=click.Choice(["text", "json", "sarif"], case_sensitive=False), default="text")
@click.option("--update-baseline", is_flag=True, help="Accept these findings, except secrets, in .maf/baseline.json.")
@click.option("--accept-secret", multiple=True, metavar="FILE[:LINE]", help="With --update-baseline, accept it too.")
@click.option("--review", is_flag=True, help="Also have the security role read the change.")
@options.stack(options.directory, options.as_json, options.backend, options.governance)
def command(
    paths: tuple[Path, ...],
    staged: bool,
    base: str | None,
    pre_commit: bool,
    only: tuple[str, ...],
    threshold: Severity | None,
    form: str,
    update_baseline: bool,
    accept_secret: tuple[str, ...],
    review: bool,
    directory: Path,
    as_json: bool,
    **model: Any,
) -> int:
    """Scan files or a change for secrets and unsafe code.

    Exits with 1 if a finding blocks.
    """
    from maf_ci.security.baseline import BASELINE_PATH, read_baseline
    from maf_ci.security.gate import Scanners
    from maf_ci.security.redaction import Redactor
    from maf_ci.security.settings import read_scan_settings
    from maf_ci.security.targets import Target

    target = Target.locate(directory, paths, staged=staged, base=base, pre_commit=pre_commit)
    if review and (paths or update_baseline or not target.is_change):
        raise ConfigError("--review reads a whole change.", "Pass --staged or --base, and no path or baseline flag.")
    if accept_secret and not update_baseline:
        raise ConfigError("--accept-secret adds to the baseline.", "Pass --update-baseline with it.")
    source = Checkout(target.repo) if target.repo else Directory(target.root)
    settings, sandbox = read_scan_settings(source)
    baseline = source.read(BASELINE_PATH)
    stages = [name.strip() for names in only for name in names.split(",")]
    # Without this shell's variables, so that everyone gets the same findings.
    gate = Scanners(settings, Redactor(), read_baseline(baseline)).narrowed(stages)
    with target.sandboxed(sandbox) if target.repo and gate.plugins else nullcontext() as run_command:
        scan = gate.scan(target.read(gate.reads()), run_command)
    if review:
        scan = _reviewed(scan, target, model)
    threshold = threshold or settings.threshold
    _print(scan, "json" if as_json else form, threshold, advise=not update_baseline)
    if update_baseline:
        left = _update_baseline(scan, baseline, target.root, directory, accept_secret)
        return 1 if any(finding.reaches(threshold) for finding in left) else 0
    if any(finding.reaches(threshold) for finding in scan.findings):
        return 1
    if scan.skipped:
        click.echo("The scan is incomplete. Run it in a git repository, or choose its stages with --only.", err=True)
        return 3
    return 0


def _update_baseline(
    scan: "Scan", baseline: bytes | None, root: Path, directory: Path, names: Sequence[str]
) -> list[Finding]:
    """Accepts every finding but the secrets that `names` does not name, and returns those."""
    from maf_ci.security.baseline import BASELINE_PATH, extended_baseline

    left = [finding for finding in scan.findings if finding.category in _SECRETS]
    secrets = list(left)
    for name in names:
        # A place is given as the report prints it, or from the current folder.
        spellings = {name, os.path.relpath(directory / name, root)}
        named = {finding for finding in secrets if finding.file in spellings or finding.place in spellings}
        if not named:
            raise ConfigError(f"This scan found no secret at {name}.", "Name a FILE or FILE:LINE that it lists.")
        left = [finding for finding in left if finding not in named]
    added = {one.fingerprint: scan.any_layout[one.fingerprint] for one in set(scan.findings) - set(left)}
    (root / BASELINE_PATH).parent.mkdir(exist_ok=True)
    (root / BASELINE_PATH).write_text(extended_baseline(baseline, added))
    click.echo(f"Added {counted(len(added), 'finding')} to {BASELINE_PATH}.", err=True)
    if left:
        click.echo(f"Left out {counted(len(left), 'secret')}. {_TO_ACCEPT_A_SECRET}", err=True)
    return left


def _reviewed(scan: "Scan", target: "Target", model: dict[str, Any]) -> "Scan":
    from maf_ci.engine.interface.request import RunRequest
    from maf_ci.engine.runs.entry import review_change

    found = review_change(RunRequest(command="review", directory=target.root, **model), *target.commits)
    return replace(scan, findings=(*scan.findings, *found), stages=(*scan.stages, "review"))


def _print(scan: "Scan", form: str, threshold: Severity, *, advise: bool) -> None:
    if form == "sarif":
        from maf_ci.security.sarif import to_sarif

        click.echo(json.dumps(to_sarif(scan.findings, scan.skipped), indent=2))
    elif form == "json":
        skipped = {"skipped": scan.skipped} if scan.skipped else {}
        click.echo(json.dumps({"findings": [finding.as_json() for finding in scan.findings], **skipped}))
    else:
        lines = []
        for finding in scan.findings:
            lines.append(one_line(f"{finding.place}: {finding.severity} {finding.category}: {finding.rationale}"))
            if finding.reaches(threshold):
                lines.append(f"    {one_line(finding.remediation)}")
        lines += [f"{stage} did not run: {why}." for stage, why in scan.skipped.items()]
        blocking = [finding for finding in scan.findings if finding.reaches(threshold)]
        lines.append(f"{counted(len(scan.findings), 'finding')}, {len(blocking)} blocking ({', '.join(scan.stages)}).")
        if advise and blocking:
            lines.append("To accept one, put the comment `maf: ignore` on its line, or run with --update-baseline.")
        if advise and any(finding.category in _SECRETS for finding in blocking):
            lines.append(f"The baseline takes no secret unasked. {_TO_ACCEPT_A_SECRET}")
        click.echo(inert_log("\n".join(lines)))
