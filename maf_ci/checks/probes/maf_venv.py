"""Creates the run's own virtual environment, layered over the interpreter that runs this script.

Installers then write to the new one only, yet skip what the user already has.
"""

import contextlib
import importlib.util
import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


def create(target: Path, layered: bool) -> None:
    venv.create(target, symlinks=True)
    python = target / "bin" / "python"
    if layered:
        folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
        lines = (f"import site; site.addsitedir({folder!a})\n" for folder in folders)
        # Last in order, so that what is installed here comes first.
        (next(target.glob("lib/*/site-packages")) / "~maf-layer.pth").write_text("".join(lines))
        _copy_scripts(Path(sysconfig.get_path("scripts")), python)
    if not layered:
        return
    if not importlib.util.find_spec("pip"):
        subprocess.run([python, "-m", "ensurepip", "--default-pip"], check=False)
    for name in ("pip", "pip3"):
        _write_script(python.with_name(name), f'#!/bin/sh\nexec "{python}" -m pip "$@"\n'.encode())


def _copy_scripts(source: Path, python: Path) -> None:
    """A script's first lines name the interpreter that it was installed for."""
    for script in source.iterdir():
        with contextlib.suppress(OSError):
            copy = python.with_name(script.name)
            if script.name == "ruff":
                # It is no script, and pip would take it for installed.
                copy.symlink_to(script)
            elif script.stat().st_size < 2000 and not copy.exists():
                head, marker, body = script.read_bytes().partition(b"import ")
                if head.startswith(b"#!") and b"python" in head and b"__main__" in body:
                    opening = b"from " + head.rpartition(b"\nfrom ")[2] if b"\nfrom " in head else b""
                    _write_script(copy, b"#!" + os.fsencode(python) + b"\n" + opening + marker + body)


def _write_script(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)


if __name__ == "__main__":
    create(Path(sys.argv[1]), layered=sys.argv[2] == "layered")
