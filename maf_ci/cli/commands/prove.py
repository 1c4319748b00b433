"""`maf prove`."""

from typing import Any

import click

from maf_ci.cli import options
from maf_ci.cli.running import attend


@click.command()
@click.option("--base", metavar="REF", required=True, help="The branch that the commits are for. Its rules apply.")
@options.directory
@options.backend
@options.as_json
def command(as_json: bool, **flags: Any) -> int:
    """Judge the commits from the merge base to HEAD, and sign what they show.

    Whoever wrote them, it needs no model: the reviewer runs only if one is configured or detected.
    """
    from maf_ci.engine.runs.entry import execute

    return attend(execute, as_json, command="prove", **flags)
