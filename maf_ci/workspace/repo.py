"""A git repository, and the way to every operation on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.workspace.git.command import BOT_EMAIL, BOT_NAME, Git
from maf_ci.workspace.git.diffs import Change, Diffs
from maf_ci.workspace.git.index import Index
from maf_ci.workspace.git.layout import GitPaths, top_folder
from maf_ci.workspace.git.objects import Objects
from maf_ci.workspace.git.refs import Refs
from maf_ci.workspace.git.settings import GitSettings

# The hook needs neither of these, and must start at once.
if TYPE_CHECKING:
    from maf_ci.workspace.git.history import CommitHistory
    from maf_ci.workspace.git.remotes import Remotes

__all__ = ["BOT_EMAIL", "BOT_NAME", "RUN_TRAILER", "Change", "Repo"]

RUN_TRAILER = "Maf-Run"


@dataclass(frozen=True)
class Repo:
    """A checkout, by its top folder. The common operations are methods, and the others are grouped by subject."""

    root: Path
    direct: bool = field(default=False, compare=False)
    """For the commands that must start at once: see `Git.direct`."""

    @classmethod
    def open(cls, directory: Path, *, direct: bool = False) -> "Repo":
        if not directory.is_dir():
            raise ConfigError(f"{directory} is not a directory.", "Pass the repository with --dir.")
        try:
            return cls(top_folder(Git(directory, direct)), direct)
        except GitError as error:
            raise ConfigError(
                f"{directory} is not inside a git work tree.", "Run `git init` there, or pass --dir."
            ) from error

    @cached_property
    def git(self) -> Git:
        return Git(self.root, self.direct)

    @property
    def objects(self) -> Objects:
        return Objects(self.git)

    @property
    def refs(self) -> Refs:
        return Refs(self.git)

    @property
    def history(self) -> "CommitHistory":
        from maf_ci.workspace.git.history import CommitHistory

        return CommitHistory(self.git)

    @property
    def diffs(self) -> Diffs:
        return Diffs(self.git)

    @property
    def index(self) -> Index:
        """The user's own, which maf only reads. `at` and `temporary` give a private one."""
        return Index(self.git)

    @property
    def remotes(self) -> "Remotes":
        from maf_ci.workspace.git.remotes import Remotes

        return Remotes(self.git)

    @cached_property
    def settings(self) -> GitSettings:
        return GitSettings(self.git)

    def paths(self) -> GitPaths:
        return self._paths

    @cached_property
    def _paths(self) -> GitPaths:
        return GitPaths.of(self.git)

    def resolve(self, ref: str, kind: str = "commit") -> str:
        try:
            return self.refs.resolve(ref, kind)
        except GitError as error:
            raise ConfigError(
                f"{ref!r} names no {kind} in {self.root}.", "Check the spelling, or fetch it first."
            ) from error

    def merge_base(self, one: str, other: str) -> str:
        try:
            return self.history.merge_base(self.resolve(one), self.resolve(other))
        except GitError as error:
            raise ConfigError(
                f"{one} and {other} have no common commit here.",
                "If the clone is shallow, run `git fetch --unshallow`.",
            ) from error

    def read(self, tree: str, path: str) -> bytes | None:
        try:
            return self.objects.read(f"{tree}:{path}")
        except GitError:
            return None

    def changes(self, old: str, new: str) -> list[Change]:
        return self.diffs.changes(old, new)

    def patch(self, old: str, new: str) -> bytes:
        """The exact bytes that turn one tree into the other under `git apply`."""
        return self.diffs.patch(old, new)

    def diff(self, old: str, new: str, paths: Sequence[str] = (), context: int = 3) -> str:
        """A diff for reading, which no attribute can hide a file from."""
        return self.diffs.text(old, new, paths, context)

    def branch_for(self, run_id: str) -> str:
        """Git allows no branch `maf/...` beside one that is called `maf`."""
        return f"maf-{run_id}" if self.refs.has_branch_in_any_case("maf") else f"maf/{run_id}"

    def commit(self, tree: str, parent: str, message: str, merged: str = "") -> str:
        """Writes a commit by the bot, and moves no ref. `merged` is a second parent."""
        return self.objects.write_commit(tree, [parent, merged] if merged else [parent], message)
