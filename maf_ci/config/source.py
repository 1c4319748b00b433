"""Where trusted files come from: the working tree, or one commit."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from maf_ci.config.files import MAX_FILE_BYTES
from maf_ci.core.errors import ConfigError


class Source(Protocol):
    def read(self, path: str) -> bytes | None:
        """The file at a repository-relative path, or None if there is none."""

    def listing(self, folder: str) -> list[str]:
        """The repository-relative paths of the files directly in a folder."""


class Git(Protocol):
    """What configuration needs of a `Repo`."""

    @property
    def root(self) -> Path: ...

    def git(self, *args: str, stdin: bytes = b"") -> bytes: ...

    def resolve(self, ref: str) -> str: ...


@dataclass(frozen=True)
class Directory:
    root: Path

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        if not (file.is_symlink() or file.is_file()):
            return None
        target, root = Path(os.path.realpath(file)), self.root.resolve()
        if not (target.is_file() and target.is_relative_to(root)) or ".git" in target.relative_to(root).parts:
            _refuse_if_config(path)
            return None
        return read_file(file)

    def listing(self, folder: str) -> list[str]:
        entries = (self.root / folder).glob("*")
        return sorted(posixpath.normpath(posixpath.join(folder, e.name)) for e in entries if not e.is_dir())


@dataclass(frozen=True)
class Commit:
    repo: Git
    sha: str

    def read(self, path: str) -> bytes | None:
        path = posixpath.normpath(path)
        if "\n" in path or path.startswith("../"):
            return None
        header, body = self._object(path)
        if header.endswith(b" missing") or header.split()[1] == b"tree":
            return None
        if header.split()[1] != b"blob":
            _refuse_if_config(path)
            return None
        return body[:-1]

    def listing(self, folder: str) -> list[str]:
        folder = posixpath.normpath(folder)
        header, _ = self._object("" if folder == "." else folder)
        if header.split()[-2] != b"tree":
            return []
        entries = self.repo.git("ls-tree", "-z", header.split()[0].decode()).decode(errors="replace").split("\0")
        names = (entry.split("\t", 1)[1] for entry in entries if entry[7:11] == "blob")
        return sorted(posixpath.normpath(posixpath.join(folder, name)) for name in names)

    def _object(self, path: str) -> tuple[bytes, bytes]:
        """Batch mode tells a missing file from a failure of git, which must not look like an absent policy."""
        answer = self.repo.git("cat-file", "--batch", "--follow-symlinks", stdin=f"{self.sha}:{path}\n".encode())
        header, _, body = answer.partition(b"\n")
        return header, body


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes.", "Make it smaller.")
    return data


def _refuse_if_config(path: str) -> None:
    if path.startswith(".maf/"):
        raise ConfigError(f"{path} does not lead to a file inside the repository.", "Put the file itself there.")
