"""`maf action`."""

import click


@click.command()
def command() -> int:
    """Answer a workflow's event. This is the GitHub Action's entry point."""
    from maf_ci.github.action import run_action

    return run_action()
