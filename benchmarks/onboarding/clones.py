"""Fresh clones of public repositories, and an environment that holds nothing of maf's own."""

import json
import os
import subprocess
import sys
from pathlib import Path

MAF = [sys.executable, "-m", "maf_ci"]
_KEPT = ("LANG", "SSL_", "NODE_EXTRA", "PIP_", "UV_", "COREPACK_", "REQUESTS_CA", "CURL_CA", "GIT_SSL", "HTTP", "http")


def clone(source: str, name: str, commit: str, target: Path) -> None:
    """`source` is an address in which `{owner}` and `{name}` stand for the parts of `name`."""
    owner, _, repository = name.partition("/")
    address = source.format(owner=owner, name=repository)
    subprocess.run(["git", "clone", "-q", "--no-checkout", address, target], check=True)
    subprocess.run(["git", "-C", target, "checkout", "-q", "-B", "trial", commit], check=True)


def environment(scratch: Path) -> dict[str, str]:
    """With keys and a cache of its own, no model's key, and no tool that was installed beside maf."""
    own = str(Path(sys.executable).parent)
    path = os.pathsep.join(folder for folder in os.environ["PATH"].split(os.pathsep) if folder != own)
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    folders = {"XDG_CONFIG_HOME": str(scratch / "config"), "XDG_CACHE_HOME": str(scratch / "cache")}
    return {**kept, **folders, "PATH": path, "HOME": str(Path.home())}


def scripted(scratch: Path) -> list[str]:
    """Flags for a model that is never asked."""
    script = scratch / "script.json"
    script.write_text(json.dumps({"coder": []}))
    return ["--adapter", "scripted", "--script", str(script)]
