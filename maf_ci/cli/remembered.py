"""How commands reach a repository's memory."""

from collections.abc import Sequence
from pathlib import Path

import click

from maf_ci.config.memory import Scope
from maf_ci.config.project import load_project
from maf_ci.core.text import inert_log
from maf_ci.memory.project import ProjectMemory
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import hide_state


def open_memory(directory: Path, scopes: Sequence[Scope] = ()) -> ProjectMemory:
    repo = Repo.open(directory)
    settings = load_project(repo).settings.memory
    hide_state(repo)
    return ProjectMemory(repo.root, settings.model_copy(update={"scopes": scopes or settings.scopes}), warn)


def warn(text: str) -> None:
    click.echo(f"warning: {inert_log(text)}", err=True)
