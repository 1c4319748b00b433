"""`maf merge-runs`"""

import json
from pathlib import Path

import click

from maf_ci.cli import options
from maf_ci.cli.remembered import open_memory
from maf_ci.core.text import counted


@click.command()
@click.argument("first")
@click.argument("second")
@click.argument("target", required=False)
@options.directory
@options.as_json
def command(first: str, second: str, target: str | None, directory: Path, as_json: bool) -> None:
    """Copy two runs' graph nodes, memories and transcripts under a new id."""
    merged = open_memory(directory).merge([first, second], target)
    nodes, edges = len(merged.nodes), len(merged.edges)
    if as_json:
        click.echo(json.dumps({"runId": merged.id, "mergedFrom": [first, second], "nodes": nodes, "edges": edges}))
    else:
        click.echo(f"Merged into {merged.id}: {counted(nodes, 'node')} and {counted(edges, 'edge')}.")
