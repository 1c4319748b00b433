"""The differences between two trees. No external driver runs, and no attribute hides a file."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.command import Git, split_records

PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-renames", "--no-color")
RAW_DIFF = ("--raw", "-z", "--no-abbrev")
# After a hunk's position git quotes some earlier line, cut short, where redaction would not know a secret.
_HUNK_HEADING = re.compile(rb"^(@@ [-+\d, ]+ @@).+", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    """One path that differs between two trees."""

    path: str
    status: str
    """A (added), M (modified), D (deleted) or T (its type changed)."""


class EntryChange(NamedTuple):
    """One changed file, with both of its versions. A version that does not exist has the mode 000000."""

    status: str
    """As in `Change`, or R (renamed), C (copied) or U (in conflict)."""
    old_path: str
    path: str
    old: Entry
    new: Entry


class Hunk(NamedTuple):
    """The line numbers that one hunk spans. An empty range starts at the line that it follows."""

    old: range
    new: range


class Diffs:
    """Compares trees or commits."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def changes(self, old: str, new: str) -> list[Change]:
        query = ("diff-tree", "-r", "-z", "--no-renames", "--name-status", old, new)
        fields = split_records(self._git.about([old, new], *query))
        return [Change(path, status) for status, path in zip(fields[::2], fields[1::2], strict=True)]

    def entries(self, old: str, new: str, *, renames: bool = False) -> list[EntryChange]:
        following = "--find-renames" if renames else "--no-renames"
        query = ("diff-tree", "-r", *RAW_DIFF, following, "--end-of-options", old, new, "--")
        return parse_raw_diff(self._git.records(*query))

    def binary_paths(self, old: str, new: str) -> list[str]:
        rows = self._git.records("diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
        return [row.split("\t", 2)[2] for row in rows if row.startswith("-")]

    def patch(self, old: str, new: str) -> bytes:
        raw = self._git.about([old, new], "diff-tree", "-p", "--binary", "--full-index", *PLAIN_DIFF, old, new)
        return _HUNK_HEADING.sub(rb"\1", raw)

    def text(self, old: str, new: str, paths: Sequence[str], context: int) -> str:
        query = ("diff-tree", "-p", "--text", f"-U{context}", *PLAIN_DIFF, old, new, "--", *paths)
        raw = self._git.about([old, new], *query)
        return _HUNK_HEADING.sub(rb"\1", raw).decode(errors="replace")

    def hunks(self, old: str, new: str, paths: Sequence[str], context: int) -> list[Hunk]:
        """Follows a rename, if `paths` has both names."""
        diff = self._git("diff-tree", "-p", *PLAIN_DIFF, "--find-renames", f"-U{context}", old, new, "--", *paths)
        # Imported here, since the pre-commit hook loads this module and must start at once.
        from unidiff.patch import PatchSet

        # unidiff misreads git's own headers for a path that holds " b/". Only they start with a letter, so they can go.
        lines = (line.decode(errors="replace") for line in io.BytesIO(diff) if not line[:1].isalpha())
        return [
            Hunk(
                old=range(hunk.source_start, hunk.source_start + hunk.source_length),
                new=range(hunk.target_start, hunk.target_start + hunk.target_length),
            )
            for file in PatchSet(lines, metadata_only=True)
            for hunk in file
        ]


def parse_raw_diff(records: Iterable[str]) -> list[EntryChange]:
    changes = []
    fields = iter(records)
    for header in fields:
        old_mode, new_mode, old_id, new_id, status = header.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        changes.append(EntryChange(status[0], old_path, path, Entry(old_mode, old_id), Entry(new_mode, new_id)))
    return changes
