"""What setup installed, remembered so that whatever later commands added or altered can be told apart."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from maf_ci.workspace.rundir import remove_tree

# Downloads, which would be slow to fetch again before every proof.
PACKAGE_CACHES = (
    ".cache",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches",
    ".gradle/wrapper",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    "Library/Caches",
    "go/pkg",
)


class Inventory:
    """All that lay at and below `tops` at one moment. What is `spared` is neither recorded nor removed."""

    def __init__(self, root: Path, tops: Iterable[str], spared: Iterable[str] = ()) -> None:
        self._root = root
        self._spared = frozenset(spared)
        found = dict(self._walk(tops, lambda _: True))
        self._files = {path: status for path, status in found.items() if not stat.S_ISDIR(status.st_mode)}
        self._folders = found.keys() - self._files.keys()
        # A folder counts as untracked once its last tracked file is deleted.
        for parent in {os.path.dirname(path) for path in (*found, *self._spared)}:
            self._folders.update(map(str, Path(parent, "_").parents))

    def remove_others(self, tops: Iterable[str]) -> bool:
        """Removes what is new, and says whether every recorded file is still as it was."""
        intact = 0
        for path, status in self._walk(tops, self._folders.__contains__):
            if path in self._files:
                intact += _is_unchanged(self._files[path], status)
            elif path not in self._folders or not stat.S_ISDIR(status.st_mode):
                remove_tree(self._root / path)
        return intact == len(self._files)

    def _walk(self, tops: Iterable[str], enter: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
        pending = [top.rstrip("/") for top in tops]
        while pending:
            path = pending.pop()
            if path not in self._spared:
                with contextlib.suppress(OSError):
                    status = os.lstat(f"{self._root}/{path}")
                    yield path, status
                    if stat.S_ISDIR(status.st_mode) and enter(path):
                        pending += [f"{path}/{name}" for name in os.listdir(f"{self._root}/{path}")]


def _is_unchanged(old: os.stat_result, new: os.stat_result) -> bool:
    # A command can set the time of modification, but not the time of change. Handing a file to the sandbox's
    # user sets that too.
    touched = old.st_ctime_ns != new.st_ctime_ns and old.st_uid == new.st_uid
    return not touched and (old.st_ino, old.st_size, old.st_mtime_ns) == (new.st_ino, new.st_size, new.st_mtime_ns)
