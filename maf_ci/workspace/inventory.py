"""What setup installed, remembered so that whatever later commands added or altered can be told apart."""

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from maf_ci.core.git_entries import folders_of
from maf_ci.workspace.rundir import remove_tree


class Inventory:
    """All that lay at and below `tops` at one moment.

    It keeps a copy of the `volatile` files in `backups`, and so can put those right.
    """

    def __init__(self, root: Path, tops: Iterable[str], volatile: Collection[Path], backups: Path) -> None:
        self._root = root
        self.altered: set[Path] = set()
        """The recorded files that `remove_others` found changed or missing, and could not put right."""
        found = dict(self._walk(tops, lambda _: True))
        self._files = {path: status for path, status in found.items() if not stat.S_ISDIR(status.st_mode)}
        # A folder counts as untracked once its last tracked file is deleted.
        self._folders = (found.keys() - self._files.keys()) | folders_of(found)
        self._backups: dict[str, Path] = {}
        for file in volatile:
            path = os.path.relpath(file, root)
            if path in self._files and stat.S_ISREG(self._files[path].st_mode):
                backups.mkdir(parents=True, exist_ok=True)
                self._backups[path] = Path(shutil.copy2(file, backups / str(len(self._backups))))

    def remove_others(self, tops: Iterable[str]) -> None:
        """Removes what is new, and notes in `altered` each recorded file that is not as it was."""
        intact = set()
        for path, status in self._walk(tops, self._folders.__contains__):
            if path in self._files:
                if _is_unchanged(self._files[path], status):
                    intact.add(path)
            elif path not in self._folders or not stat.S_ISDIR(status.st_mode):
                _remove(self._root / path)
        self.altered = {self._root / path for path in self._files.keys() - intact if not self._put_right(path)}

    def _put_right(self, path: str) -> bool:
        file = self._root / path
        if path not in self._backups or not file.parent.is_dir() or file.parent.resolve() != file.parent:
            return False
        try:
            remove_tree(file)
            shutil.copy2(self._backups[path], file)
            os.chown(file, self._files[path].st_uid, self._files[path].st_gid)
        except OSError:
            return False
        self._files[path] = file.lstat()
        return True

    def _walk(self, tops: Iterable[str], enter: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
        pending = [top.rstrip("/") for top in tops]
        while pending:
            path = pending.pop()
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(f"{self._root}/{path}")
                yield path, status
                if stat.S_ISDIR(status.st_mode) and enter(path):
                    pending += [f"{path}/{name}" for name in names_in(f"{self._root}/{path}")]


def names_in(folder: Path | str) -> list[str]:
    """Lists a folder, even one whose permissions a command removed to keep its files from being deleted."""
    if not os.access(folder, os.R_OK | os.X_OK):
        os.chmod(folder, 0o700)
    return os.listdir(folder)


def _remove(path: Path) -> None:
    if not os.access(path.parent, os.W_OK):
        path.parent.chmod(0o700)
    remove_tree(path)


def _is_unchanged(old: os.stat_result, new: os.stat_result) -> bool:
    # ctime is compared because a command can forge mtime but not ctime. A changed owner explains a new ctime: maf
    # handed the file to the sandbox's user.
    touched = old.st_ctime_ns != new.st_ctime_ns and old.st_uid == new.st_uid
    return not touched and (old.st_ino, old.st_size, old.st_mtime_ns) == (new.st_ino, new.st_size, new.st_mtime_ns)
