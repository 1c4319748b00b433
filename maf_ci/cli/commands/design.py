"""`maf design`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from maf_ci.cli import options

if TYPE_CHECKING:
    from maf_ci.meta.design.designer import Agent


@click.group()
def command() -> None:
    """Have a model propose a plan or a role, as files to review."""


def _add(name: str, agent: "Agent", help: str) -> None:
    @command.command(name, help=help)
    @click.argument("goal", nargs=-1, required=True)
    @options.directory
    @options.backend
    @options.as_json
    def _(goal: tuple[str, ...], directory: Path, as_json: bool, **flags: Any) -> int:
        from maf_ci.cli.designing import propose

        status, result = propose(agent, " ".join(goal), directory, as_json, **flags)
        if as_json:
            click.echo(json.dumps(result))
        return status


_add("plan", "architect", "Propose a reusable plan for a recurring task.")
_add("role", "synthesizer", "Propose a role, with its prompt, least-privilege rules and a golden.")
