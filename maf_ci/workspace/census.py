"""Tells what a command touched in the run's copy, without asking git.

Git misses an edit whose time was forged, and ignores most of a file's mode. A check could notice either.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from maf_ci.workspace.inventory import names_in
from maf_ci.workspace.leftout import is_tool_cache

_FOLDER_MODE = 0o755


class Census:
    """Every entry of the copy at one moment. A nested `.git` or a tool's cache is one entry, unless it is tracked."""

    def __init__(self, root: Path, tracked: Collection[str]) -> None:
        self._root = root
        parents = {os.path.dirname(path) for path in tracked}
        self._tracked_folders = {str(folder) for parent in parents for folder in Path(parent, "_").parents}
        self.entries = dict(self._walk())

    def files(self) -> list[str]:
        """The regular files, and each nested `.git`."""
        return [path for path, found in self.entries.items() if stat.S_ISREG(found.st_mode) or _is_git(path)]

    def settle(self) -> dict[str, os.stat_result]:
        """Gives the files, links and nested `.git`s that are new or touched since.

        It gives folders back their modes, and deletes new pipes and sockets, on which git could wait for ever.
        """
        touched = {}
        for path, now in self._walk():
            then = self.entries.get(path)
            if stat.S_ISDIR(now.st_mode):
                self._settle_folder(path, then, now)
                if _is_git(path) and not then:
                    touched[path] = now
            elif then and (then.st_ino, then.st_ctime_ns) == (now.st_ino, now.st_ctime_ns):
                continue
            elif stat.S_ISREG(now.st_mode) or stat.S_ISLNK(now.st_mode):
                touched[path] = now
            else:
                (self._root / path).unlink()
        return touched

    def _settle_folder(self, path: str, then: os.stat_result | None, now: os.stat_result) -> None:
        folder = self._root / path
        mode = stat.S_IMODE(then.st_mode) if then and stat.S_ISDIR(then.st_mode) else _FOLDER_MODE
        if stat.S_IMODE(now.st_mode) != mode:
            folder.chmod(mode)
        if not then or then.st_mtime_ns != now.st_mtime_ns:
            os.utime(folder)

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        """A folder comes before what it holds."""
        pending = ["."]
        while pending:
            path = pending.pop()
            found = os.lstat(f"{self._root}/{path}")
            yield path, found
            is_closed = is_tool_cache(os.path.basename(path)) and path not in self._tracked_folders
            if stat.S_ISDIR(found.st_mode) and not is_closed:
                prefix = "" if path == "." else f"{path}/"
                pending += [prefix + name for name in names_in(f"{self._root}/{path}") if prefix + name != ".git"]


def rewrite_plainly(file: Path) -> None:
    """Leaves of a regular file only what git records: its bytes, and whether it is executable."""
    found = file.lstat()
    file.chmod(0o600)
    handle, draft = tempfile.mkstemp(dir=file.parent)
    os.close(handle)
    shutil.copyfile(file, draft)
    os.chmod(draft, 0o755 if found.st_mode & stat.S_IXUSR else 0o644)
    os.chown(draft, found.st_uid, -1)
    os.replace(draft, file)


def _is_git(path: str) -> bool:
    return os.path.basename(path).lower() == ".git"
