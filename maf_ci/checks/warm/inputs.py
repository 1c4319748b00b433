"""Which of the tree's files an install depended on, and whether another tree would give the same install.

Code from the repository cannot run until something has read it. Reading sets a file's time of last access, and
setting that back changes its `ctime`, which nothing can forge. So the first file that could make two installs differ
is always among the inputs, whatever its code goes on to do.
"""

import contextlib
import os
import posixpath
import sys
from collections.abc import Mapping
from pathlib import Path

from maf_ci.core.git_entries import Entry
from maf_ci.core.model import Strict

_LONG_AGO_NS = 10**9
_CLONED_BYTES = 1 << 16
# Git can give any file's content without opening the file, but it always opens this one.
_GIT_MARK = ".git/HEAD"
# The empty blob, under SHA-1 and SHA-256.
_EMPTY = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class Inputs(Strict):
    """What an install saw of a tree."""

    read: dict[str, str]
    """The id of each file that it read."""
    listed: dict[str, str]
    """Every path of the tree, with what can be learnt of it without reading it."""

    def hold_for(self, entries: Mapping[str, Entry]) -> bool:
        if any(path not in entries or entries[path].id != blob for path, blob in self.read.items()):
            return False
        now = _outlines(entries)
        differing = {path for path, _ in now.items() ^ self.listed.items()}
        shared_folders = set(map(posixpath.dirname, now)) & set(map(posixpath.dirname, self.listed))
        near = set(map(posixpath.dirname, self.read))
        kinds = set(map(_kind, self.read))
        # A new test cannot matter to an install that read no test. A new file beside a manifest can.
        return all(
            posixpath.dirname(path) in shared_folders - near
            and _kind(path) not in kinds
            and not posixpath.basename(path).startswith(".")
            for path in differing
        )


class ReadWatch:
    """Tells which of a tree's files have been read since it was made."""

    def __init__(self, root: Path, entries: Mapping[str, Entry], scratch: Path) -> None:
        self._root = root
        self._entries = entries
        self._unread: dict[str, tuple[int, int, int] | None] = {}
        if _records_every_read(scratch):
            for path in (_GIT_MARK, *(path for path, entry in entries.items() if entry.is_file)):
                self._mark(path)

    def inputs(self, earlier: Mapping[str, str]) -> Inputs:
        """`earlier` is what an install that was restored in this run had read."""
        used_git = self._was_read(_GIT_MARK)
        read = {path: entry.id for path, entry in self._entries.items() if used_git or self._was_read(path)}
        return Inputs(read={**earlier, **read}, listed=_outlines(self._entries))

    def _mark(self, path: str) -> None:
        file = self._root / path
        try:
            os.utime(file, ns=(_LONG_AGO_NS, file.lstat().st_mtime_ns), follow_symlinks=False)
        except OSError:
            return
        self._unread[path] = self._state(path)

    def _was_read(self, path: str) -> bool:
        """True in doubt: for links, submodules, and every file on a disk that may miss a read."""
        before = self._unread.get(path)
        return before is None or before != self._state(path)

    def _state(self, path: str) -> tuple[int, int, int] | None:
        try:
            found = os.lstat(f"{self._root}/{path}")
        except OSError:
            return None
        return found.st_ino, found.st_ctime_ns, found.st_atime_ns


def _records_every_read(folder: Path) -> bool:
    """False on a disk mounted `noatime`, and on one that can clone a file without reading it, such as Btrfs."""
    if sys.platform != "linux":
        return False
    original, copy = folder / "original", folder / "copy"
    original.write_bytes(bytes(_CLONED_BYTES))
    os.utime(original, ns=(_LONG_AGO_NS, original.stat().st_mtime_ns))
    with contextlib.suppress(OSError), original.open("rb") as source, copy.open("wb") as target:
        os.copy_file_range(source.fileno(), target.fileno(), _CLONED_BYTES)
    return original.stat().st_atime_ns != _LONG_AGO_NS


def _outlines(entries: Mapping[str, Entry]) -> dict[str, str]:
    return {path: f"{entry.mode} empty" if entry.id in _EMPTY else entry.mode for path, entry in entries.items()}


def _kind(path: str) -> tuple[str, str]:
    """Files of one top folder and one suffix, which one pattern of a build might match."""
    return path.partition("/")[0], posixpath.splitext(path)[1]
