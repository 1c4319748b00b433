"""Flags that several commands share. Their names are the fields of `RunRequest`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(exists=True, dir_okay=False, path_type=Path, resolve_path=True)


def stack(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


directory = click.option(
    "-d",
    "--dir",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path, resolve_path=True),
    default=".",
    help="The repository.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
backend = stack(
    click.option("-a", "--adapter", help="The backend; `maf adapters` lists them."),
    click.option("-m", "--model", help="The model's name."),
    click.option("--base-url", help="The address of the backend's API."),
    click.option("--script", type=FILE, help="The replies for `--adapter scripted`."),
)
governance = stack(
    click.option("--harness", help="A harness's id or sha, or `current`."),
    click.option("--policy", type=FILE, help="A policy file, in place of .maf/policy.yaml."),
    click.option("--roles", type=FILE, help="A roles file, in place of .maf/roles.yaml."),
)
