"""Where trusted files come from: a folder, the user's checkout, or one commit."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Protocol

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.git_entries import Entry, Found

MAX_FILE_BYTES = 2_000_000
_MAX_LINKS = 40
_LINK_MODE = "120000"


class FileSource(Protocol):
    """A set of files that configuration may be read from."""

    def read(self, path: str) -> bytes | None:
        """The file at a repository-relative path, or None if there is none."""

    def listing(self, folder: str) -> list[str]:
        """The repository-relative paths of the files directly in a folder."""

    def files(self) -> list[str]:
        """The paths of all the files and submodules, at any depth."""


class _Index(Protocol):
    """What configuration needs of git's index."""

    def present(self, *, ignoring: Sequence[str]) -> list[str]: ...

    def skipped(self) -> dict[str, Entry]: ...


class _Objects(Protocol):
    """What configuration needs of git's objects."""

    def read(self, blob: str) -> bytes: ...

    def follow(self, commit: str, path: str) -> Found: ...

    def entries(self, tree: str) -> dict[str, Entry]: ...

    def children(self, tree: str) -> dict[str, Entry]: ...


class GitReader(Protocol):
    """What configuration needs of a `Repo`."""

    @property
    def root(self) -> Path: ...

    @property
    def index(self) -> _Index: ...

    @property
    def objects(self) -> _Objects: ...

    def resolve(self, ref: str) -> str: ...


@dataclass(frozen=True)
class Directory:
    """The files that lie in a folder on disk."""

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
        try:
            entries = list((self.root / folder).iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise ConfigError(f"Cannot read {folder}: {error.strerror}.", "Check its permissions.") from error
        return sorted(posixpath.normpath(posixpath.join(folder, e.name)) for e in entries if not e.is_dir())

    def files(self) -> list[str]:
        """Only the files at the top, because without git nothing says which folders belong to the project."""
        return self.listing(".")


@dataclass(frozen=True)
class Checkout:
    """The user's files. One that a sparse checkout leaves off the disk is read from git's index."""

    repo: GitReader

    def read(self, path: str) -> bytes | None:
        real = self._resolved(path)
        if self._is_left_out(real):
            return self._content(real)
        return Directory(self.repo.root).read(path)

    def listing(self, folder: str) -> list[str]:
        real = self._resolved(folder)
        names = [posixpath.basename(path) for path in self._skipped if (posixpath.dirname(path) or ".") == real]
        left_out = (posixpath.normpath(posixpath.join(folder, name)) for name in names)
        return sorted({*Directory(self.repo.root).listing(folder), *left_out})

    def files(self) -> list[str]:
        # A personal ignore file may itself be ignored by git.
        known = self.repo.index.present(ignoring=["node_modules", "!.aiignore"]) if self._has_git() else []
        return sorted(dict.fromkeys([*known, *self.listing(".")]))

    def require_on_disk(self, folder: str) -> None:
        """Raises if a sparse checkout leaves out part of `folder`, which a command would then take to be empty."""
        prefix = f"{self._resolved(folder)}/"
        for path in self._skipped:
            if path.startswith(prefix) and self._is_left_out(path):
                raise ConfigError(
                    f"This sparse checkout leaves out {path}.", f"Run `git sparse-checkout add {folder}` first."
                )

    @cached_property
    def _skipped(self) -> dict[str, Entry]:
        """The files that git has been told not to keep on the disk."""
        return self.repo.index.skipped() if self._has_git() else {}

    def _has_git(self) -> bool:
        """Goldens may be run from a folder that is no repository."""
        return os.path.lexists(self.repo.root / ".git")

    def _is_left_out(self, path: str) -> bool:
        return path in self._skipped and not os.path.lexists(self.repo.root / path)

    def _resolved(self, path: str) -> str:
        """Follows symbolic links, whether they are on the disk or only in the index."""
        root = self.repo.root.resolve()
        for _ in range(_MAX_LINKS):
            real = PurePosixPath(os.path.relpath(os.path.realpath(root / path), root))
            left_out = [str(part) for part in (real, *real.parents) if self._is_left_out(str(part))]
            if not left_out or self._skipped[left_out[0]].mode != _LINK_MODE:
                return str(real)
            link = PurePosixPath(left_out[0])
            path = str(link.parent / os.fsdecode(self._content(str(link))) / real.relative_to(link))
        raise ConfigError(f"{path} leads into a loop of symbolic links.", "Put the file itself there.")

    def _content(self, path: str) -> bytes:
        try:
            return self.repo.objects.read(self._skipped[path].id)
        except GitError as error:
            raise ConfigError(
                f"This sparse checkout leaves out {path}, and git cannot give its content.",
                f"Run `git sparse-checkout add {posixpath.dirname(path) or path}` first.",
            ) from error


@dataclass(frozen=True)
class CommitFiles:
    """The files of one commit."""

    repo: GitReader
    sha: str

    def read(self, path: str) -> bytes | None:
        path = posixpath.normpath(path)
        if "\n" in path or path.startswith("../"):
            return None
        found = self.repo.objects.follow(self.sha, path)
        if found.kind == "blob":
            return found.content
        if found.kind not in ("missing", "tree"):
            _refuse_if_config(path)
        return None

    def listing(self, folder: str) -> list[str]:
        folder = posixpath.normpath(folder)
        found = self.repo.objects.follow(self.sha, "" if folder == "." else folder)
        if found.kind != "tree":
            return []
        names = (name for name, entry in self.repo.objects.children(found.id).items() if entry.is_blob)
        return sorted(posixpath.normpath(posixpath.join(folder, name)) for name in names)

    def files(self) -> list[str]:
        return list(self.repo.objects.entries(self.sha))


def read_listed(source: FileSource, path: str) -> bytes:
    """A file that the source is known to hold. One that cannot be read must not pass for an empty one."""
    data = source.read(path)
    if data is None:
        raise ConfigError(f"{path} does not lead to a file inside the repository.", "Put the file itself there.")
    return data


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
