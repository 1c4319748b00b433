"""`maf attest`."""

import click

from maf_ci.cli.commands import verify

command = click.Group("attest", [verify.command], help="`maf attest verify` is another name for `maf verify`.")
