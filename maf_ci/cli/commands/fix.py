"""`maf fix`."""

from typing import Any

import click

from maf_ci.cli.running import attend, run_flags


@click.command()
@click.argument("instruction", nargs=-1)
@click.option(
    "--base",
    metavar="REF",
    help="Leave alone what fails there too, clear the change's findings, and merge REF if the branch needs that.",
)
@click.option("--review-base", is_flag=True, help="With --base: also fix what the security role finds in the change.")
@run_flags
def command(instruction: tuple[str, ...], as_json: bool, **flags: Any) -> int:
    """Make the failing checks pass.

    Autofixers run first, and a model only for what they leave. With an INSTRUCTION, a model plans the work.
    """
    from maf_ci.engine.runs.entry import execute

    return attend(execute, as_json, command="fix", instruction=" ".join(instruction).strip(), **flags)
