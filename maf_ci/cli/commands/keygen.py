"""`maf keygen`."""

import json
import shlex
from pathlib import Path

import click

from maf_ci.attest.keys import Algorithm, create_key_pair
from maf_ci.cli import options
from maf_ci.workspace.repo import Repo


@click.command("keygen")
@options.directory
@click.option(
    "--algorithm", type=click.Choice(["ed25519", "p256"], case_sensitive=False), default="ed25519", show_default=True
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path, resolve_path=True),
    help="Where the private key goes, outside the repository. By default, in ~/.config/maf/keys.",
)
@options.as_json
def command(directory: Path, algorithm: Algorithm, out: Path | None, as_json: bool) -> int:
    """Make a signing key, and put its public half in .maf/keys."""
    pair = create_key_pair(Repo.open(directory).root, algorithm=algorithm, private_path=out)
    if as_json:
        paths = {"privateKey": str(pair.private_path), "publicKey": str(pair.public_path)}
        click.echo(json.dumps({"keyid": pair.keyid, **paths}))
        return 0
    click.echo(
        f"Key id:      {pair.keyid}\n"
        f"Public key:  {pair.public_path}\n"
        f"Private key: {pair.private_path}\n\n"
        "Commit the public key to the default branch, then give the action the private one:\n"
        f"  gh secret set MAF_SIGNING_KEY < {shlex.quote(str(pair.private_path))}"
    )
    return 0
