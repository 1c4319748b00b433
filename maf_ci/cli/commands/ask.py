"""`maf ask`."""

from typing import Any

import click

from maf_ci.cli import options
from maf_ci.cli.running import attend


@click.command()
@click.argument("question", nargs=-1)
@click.option("--base", metavar="REF", help="Also show the model what the branch changed since this one.")
@click.option("--role", help="The read-only role that answers. By default, the reviewer.")
@click.option("--no-checks", is_flag=True, help="Answer from the code alone, without running the checks first.")
@options.directory
@options.backend
@options.governance
@options.as_json
def command(question: tuple[str, ...], as_json: bool, **flags: Any) -> int:
    """Answer a question about the code or its failing checks. Changes nothing."""
    from maf_ci.engine.runs.entry import execute

    return attend(execute, as_json, command="ask", instruction=" ".join(question).strip(), **flags)
