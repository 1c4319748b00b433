"""Questions about commits and their ancestry."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from maf_ci.workspace.git.command import Git

_PLAIN_LOG = ("log", "-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8")
_FORMAT = "--format=%H%n%T%n%P%n%an%n%ae%n%cn%n%B"


class LoggedCommit(NamedTuple):
    """One commit, as git stores it."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    author: str
    author_email: str
    committer: str
    message: str


class CountedCommit(NamedTuple):
    """One commit, with the size of its change."""

    sha: str
    parents: tuple[str, ...]
    subject: str
    lines: Mapping[str, int]
    """For each changed file, the lines added and removed. A binary file has none."""


class CommitHistory:
    """A repository's commits."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def between(self, base: str, head: str) -> list[LoggedCommit]:
        """Those that `head` has and `base` lacks, oldest first."""
        log = self._git(*_PLAIN_LOG, "--reverse", "--topo-order", _FORMAT, f"{base}..{head}", "--")
        return [_parse_commit(entry) for entry in log.decode(errors="replace").split("\0") if entry]

    def recent(self, commit: str, count: int) -> Iterator[CountedCommit]:
        """Newest first, and without merges."""
        counts = ("--numstat", "--no-renames", "--no-ext-diff", "--no-textconv")
        layout = "--format=%x00%x00%H %P%x00:%s"
        log = self._git(*_PLAIN_LOG, *counts, "--no-merges", f"--max-count={count}", layout, commit, "--")
        for entry in re.split(rb"\0\0+(?=[0-9a-f]{40})", log)[1:]:
            ids, subject, *changes = entry.split(b"\0")
            sha, *parents = ids.decode().split()
            rows = [os.fsdecode(change).lstrip("\n").split("\t", 2) for change in changes if change.strip()]
            lines = {path: 0 if added == "-" else int(added) + int(removed) for added, removed, path in rows}
            yield CountedCommit(sha, tuple(parents), subject[1:].decode(errors="replace"), lines)

    def subject(self, commit: str) -> str:
        return self._git.text("log", "-1", "--format=%s", commit)

    def messages(self, base: str, head: str, paths: Sequence[str], count: int) -> list[str]:
        """Of the newest commits that `head` has and `base` lacks, and that touch `paths` if any are given."""
        wanted = ("--no-merges", "--full-history", f"--max-count={count}", "--format=%B", f"{base}..{head}")
        log = self._git(*_PLAIN_LOG, *wanted, "--", *paths).decode(errors="replace")
        return [message.strip() for message in log.split("\0") if message.strip()]

    def committed_at(self, commit: str) -> int:
        """In seconds since 1970."""
        return int(self._git.text("log", "-1", "--format=%ct", commit))

    def merge_base(self, one: str, other: str) -> str:
        return self._git.text("merge-base", one, other)

    def merge_bases(self, one: str, other: str) -> list[str]:
        """There are several when each has merged the other, and none when they are unrelated."""
        return self._git("merge-base", "--all", one, other, tolerating=1).decode().split()

    def is_ancestor(self, commit: str, tip: str) -> bool:
        """A commit counts as its own ancestor."""
        return not self._git.text("rev-list", "-1", commit, f"^{tip}")

    def unshared(self, one: str, other: str) -> list[str]:
        """The commits that only one of the two has."""
        return self._git.text("rev-list", f"{one}...{other}").split()

    def shallow_boundary(self) -> set[str]:
        """The commits whose parents a shallow clone lacks. A whole clone has none."""
        file = self._git.root / self._git.text("rev-parse", "--git-path", "shallow")
        return set(file.read_text().split()) if file.exists() else set()


def _parse_commit(entry: str) -> LoggedCommit:
    sha, tree, parents, author, email, committer, message = entry.split("\n", 6)
    return LoggedCommit(sha, tree, tuple(parents.split()), author, email, committer, message)
