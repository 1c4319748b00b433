"""The entry point, and the one place where errors become messages."""

import errno
import gc
import importlib
import os
import pkgutil
import sys
import traceback

import click

from maf_ci.cli import commands
from maf_ci.core.errors import MafError
from maf_ci.version import __version__

_ALIASES = {"inprocess-demo": "demo"}
_NO_ROOM = ". Free some space, and try again."
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EROFS: ". maf must be able to write to `.maf`, `.git` and the temporary directory.",
}


class _LazyGroup(click.Group):
    """Imports only the command that was asked for, so that short ones start at once."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{name.replace('-', '_')}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="maf")
def maf() -> None:
    """Fix failing checks with governed agents, and prove it."""


def main() -> None:
    """A command returns its exit status, or None for 0."""
    # Start-up is mostly imports: collecting garbage among them, and pydantic's scan for plug-ins, only delay it.
    gc.set_threshold(300_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        status = maf.main(prog_name="maf", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except (Exception, KeyboardInterrupt) as error:
        status = _fail(*explain(error))
    gc.freeze()
    sys.exit(status or 0)


def explain(error: BaseException) -> tuple[str, int]:
    """The message for an error that ends a command, and the exit status."""
    if isinstance(error, click.Abort | KeyboardInterrupt):
        return "Interrupted.", 130
    if isinstance(error, MafError):
        return str(error), error.exit_status
    if isinstance(error, OSError):
        return f"{error}{_REMEDIES.get(error.errno, '')}", 3
    return f"Internal error: {error!r}. Please report it; MAF_DEBUG=1 prints the traceback.", 3


def _fail(message: str, status: int) -> int:
    from maf_ci.security.redaction import Redactor

    if os.environ.get("MAF_DEBUG"):
        message = f"{traceback.format_exc()}{message}"
    click.echo(f"maf: {Redactor.for_environment().text(message)}", err=True)
    return status
