"""What a command sees of the file system. Every mechanism enforces the same view."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]

_PRIVATE_AREAS = ("/home", "/root", "/Users", "/tmp", "/var/tmp", "/run", "/var/run", "/mnt", "/media", "/github")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/var/lib/docker")
_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_RUNNER_PLACES = ("RUNNER_TEMP", "RUNNER_WORKSPACE", "GITHUB_EVENT_PATH")
_RUNNER_SECRETS = (".credentials", ".credentials_rsaparams", "_diag")
_SECRET_PLACES = (
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "SSH_AUTH_SOCK",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
)


@dataclass
class View:
    """The rule of a path's nearest listed ancestor holds."""

    rules: dict[Path, Access] = field(default_factory=lambda: {Path("/"): "read"})
    links: dict[Path, Path] = field(default_factory=dict)
    """Where each path leads that was given through a symbolic link."""
    blank: Path = Path(os.devnull)
    """What covers a hidden file, where the mechanism covers files."""

    def set(self, access: Access, paths: Iterable[Path]) -> None:
        for path in paths:
            if os.path.exists(path) and (real := Path(os.path.realpath(path))) != real.parent:
                self.rules[real] = access
                if real != path and access != "hidden":
                    self.links[Path(os.path.normpath(path))] = real

    def reveal(self, paths: Iterable[Path]) -> None:
        """Makes paths readable, but never one that is itself hidden, such as a home folder on PATH."""
        for path in paths:
            if not os.path.exists(path):
                continue
            real = Path(os.path.realpath(path))
            if real not in self.rules and self.access(real) == "hidden":
                self.rules[real] = "read"
                self.set("hidden", (real / name for name in (".git", ".env")))
            if real != path:
                self.links[Path(os.path.normpath(path))] = real

    def access(self, path: Path) -> Access:
        return next(self.rules[place] for place in (path, *path.parents) if place in self.rules)

    def boundaries(self) -> list[tuple[Path, Access]]:
        """The rules that differ from their surroundings, outermost first."""
        return [(path, access) for path, access in sorted(self.rules.items()) if access != self.access(path.parent)]

    def copy(self) -> "View":
        return View(dict(self.rules), dict(self.links), self.blank)


def private_places() -> Iterator[Path]:
    """Where people and runners keep credentials, and where other programs listen."""
    yield from map(Path, (*_PRIVATE_AREAS, *_SYSTEM_SECRETS, os.path.expanduser("~"), tempfile.gettempdir()))
    for name in (*_RUNNER_FILES, *_RUNNER_PLACES, *_SECRET_PLACES):
        if os.path.isabs(value := os.environ.get(name, "")):
            yield Path(value)
    if temp := os.environ.get("RUNNER_TEMP"):
        # A self-hosted runner keeps its registration beside its work folder.
        yield from (Path(temp).parent.parent / name for name in _RUNNER_SECRETS)
    yield from _sockets()


def _sockets() -> Iterator[Path]:
    """A read-only mount does not stop a connection to a socket."""
    names = {os.environ.get(name, "").removeprefix("unix://") for name in ("DOCKER_HOST", "CONTAINER_HOST")}
    if os.path.exists("/proc/net/unix"):
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
        names.update(line.split(None, 7)[-1] for line in table.split("\n") if line.strip())
    for name in names:
        if os.path.isabs(name) and os.path.exists(name) and stat.S_ISSOCK(os.stat(name).st_mode):
            yield Path(name)
