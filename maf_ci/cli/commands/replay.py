"""`maf replay`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.trust import local_keys
from maf_ci.cli import options
from maf_ci.cli.commands.verify import key_option
from maf_ci.core.text import inert_log
from maf_ci.workspace.repo import Repo

if TYPE_CHECKING:
    from maf_ci.engine.runs.replay import Replay


@click.command("replay")
@click.argument("bundle", type=options.FILE)
@key_option
@options.directory
@options.as_json
def command(bundle: Path, key_files: tuple[Path, ...], directory: Path, as_json: bool) -> int:
    """Rebuild an attested tree and rerun its checks, with no model."""
    from maf_ci.engine.runs.replay import replay

    repo = Repo.open(directory)
    try:
        done = replay(repo, bundle, local_keys(repo.root, key_files))
    except Unverified as error:
        if as_json:
            click.echo(json.dumps({"verified": False, "passed": False, "cause": error.cause, "remedy": error.remedy}))
        raise
    click.echo(json.dumps(_fields(done)) if as_json else inert_log("\n".join(_lines(done))))
    return 0 if done.passed else 1


def _fields(done: "Replay") -> dict[str, Any]:
    return {
        "verified": True,
        "passed": done.passed,
        "runId": done.evidence.run_id,
        "outcome": done.evidence.outcome,
        "tree": done.evidence.tree,
        "scripted": done.evidence.scripted,
        "isolation": done.isolation.as_json(),
        "checks": [result.as_json() for result in done.results],
        "differences": list(done.differences),
    }


def _lines(done: "Replay") -> Iterator[str]:
    from maf_ci.checks.describe import describe
    from maf_ci.report.view import check_state

    evidence = done.evidence
    yield f"Run {evidence.run_id} is authentic{' (the model was scripted)' if evidence.scripted else ''}."
    merged = f", merged with {evidence.merge.commit[:12]}," if evidence.merge else ""
    yield f"Its patch on {evidence.parent[:12]}{merged} gives the attested tree {evidence.tree[:12]}."
    yield f"Checks (isolation: {done.isolation.mechanism}):" if done.results else "It attests no checks."
    yield from (f"  {result.name}: {check_state(result)}" for result in done.results)
    if done.differences:
        failed = [result for result in done.results if not result.passed]
        if failed:
            yield f"\n{describe(failed)}\n"
        yield f"Not reproduced: {'; '.join(done.differences)}."
    else:
        yield f"Reproduced: the run ended {evidence.outcome}."
