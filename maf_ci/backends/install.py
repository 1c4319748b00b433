"""Installs an agent CLI at the version that maf was tested with."""

import os
import shutil
import subprocess
from pathlib import Path

from maf_ci.backends.select import adapter_named
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.workspace.toolchains import host_environment

_SECONDS = 600
# Claude's package holds a placeholder, which this script replaces with the platform's binary.
_FINISHING_SCRIPTS = {"claude": "install.cjs"}


def install_cli(adapter: str, prefix: Path) -> Path | None:
    """Returns the folder to put first on PATH, or None for an adapter that needs no program."""
    entry = adapter_named(adapter)
    if not entry.package:
        return None
    root = prefix.absolute() / f"{entry.name}-{entry.tested_version}"
    done = root / "installed"
    if not done.exists():
        pinned = f"{entry.package}@{entry.tested_version}"
        if not (shutil.which("npm") and shutil.which("node")):
            raise ConfigError(f"Installing {pinned} needs Node.js and npm.", "Install them, or use an HTTP adapter.")
        root.mkdir(parents=True, exist_ok=True)
        quiet = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
        _run(["npm", "install", "--prefix", str(root), "--save-exact", *quiet, pinned], root, pinned)
        if script := _FINISHING_SCRIPTS.get(entry.name):
            _run(["node", script], root / "node_modules" / entry.package, pinned)
        done.touch()
    return root / "node_modules" / ".bin"


def _run(command: list[str], folder: Path, pinned: str) -> None:
    # Away from the repository, whose .npmrc could name another registry, and without any key.
    env = {**host_environment(), "HOME": os.path.expanduser("~")}
    remedy = "Check that the npm registry can be reached, or use an HTTP adapter."
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise MafError(f"Installing {pinned} took over {_SECONDS} s.", remedy) from error
    if done.returncode:
        raise MafError(f"Installing {pinned} failed: {done.stderr.decode(errors='replace').strip()[-600:]}", remedy)
