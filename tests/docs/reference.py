"""Writes docs/reference.md from the commands and the settings themselves. `make schemas` runs it."""

import json
from pathlib import Path
from typing import get_args

import click
from pydantic import BaseModel

from maf_ci.cli.main import maf
from maf_ci.config.settings import Settings

PAGE = Path(__file__).parents[2] / "docs/reference.md"
SHARED = ("directory", "adapter", "model", "base_url", "script", "harness", "policy", "roles", "as_json")


def commands(group=maf, path="maf"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def flag_row(option, context):
    flags, text = option.get_help_record(context)
    return row(f"`{flags}`", text)


def row(*cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def command_lines():
    fix = dict(commands())["maf fix"]
    shared = {option.name: flag_row(option, click.Context(fix)) for option in fix.params if option.name in SHARED}
    yield from ("### Shared flags", "", "| Flag | Meaning |", "|---|---|", *shared.values(), "")
    for name, command in commands():
        context = click.Context(command)
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
        options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
        common = [one for one in options if shared.get(one.name) == flag_row(one, context)]
        yield from (f"### `{usage}`", "", " ".join(command.help.replace("\b", "").split()), "")
        if common:
            yield from ("Shared flags: " + ", ".join(f"`{one.opts[-1]}`" for one in common) + ".", "")
        if own := [flag_row(one, context) for one in options if one not in common]:
            yield from ("| Flag | Meaning |", "|---|---|", *own, "")


def nested(annotation, suffix=""):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation, suffix
    mark = {tuple: "[]", list: "[]", dict: ".NAME"}.get(getattr(annotation, "__origin__", None), "")
    return next(filter(None, (nested(inner, suffix + mark) for inner in get_args(annotation))), None)


def setting_lines(model=Settings, prefix=""):
    for field in model.model_fields.values():
        key, inner = prefix + field.alias, nested(field.annotation)
        if not inner or field.description:
            default = "required" if field.is_required() else ""
            if not (inner or field.is_required() or field.default_factory) and field.default not in (None, "", (), {}):
                default = f"`{json.dumps(field.default)}`"
            yield row(f"`{key}`", default, field.description or "")
        if inner:
            yield from setting_lines(inner[0], f"{key}{inner[1]}.")


def page():
    head = ("# Reference", "", "`make schemas` writes this page from the code.", "", "## Commands", "")
    keys = ("## `.maf/config.yaml`", "", "| Key | Default | Meaning |", "|---|---|---|")
    return "\n".join([*head, *command_lines(), *keys, *setting_lines()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
