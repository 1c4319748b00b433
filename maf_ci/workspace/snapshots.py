"""Turns the files of the run's copy into git trees, and trees back into files."""

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from maf_ci.core.errors import GitError
from maf_ci.workspace.checkout import personal_ignores
from maf_ci.workspace.conversion import Conversion
from maf_ci.workspace.file_set import FileSet
from maf_ci.workspace.leftout import LeftOut
from maf_ci.workspace.local import LocalFiles, is_beyond_link
from maf_ci.workspace.populate import pins_among
from maf_ci.workspace.private_git import PrivateGit
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.rundir import remove_tree

# File times come from a coarser clock.
_CLOCK_SLACK_SECONDS = 0.05


class Snapshots:
    """Keeps the private index in step with the files. It is for one thread at a time."""

    def __init__(self, repo: Repo, git: PrivateGit, tree: str, pins: dict[str, str], local: LocalFiles) -> None:
        """`tree` has just been checked out, and `pins` gives the commits of its submodules."""
        self.tree = tree
        """The tree of the last snapshot."""
        self.submodules = pins
        self.files = FileSet(frozenset(repo.objects.paths(tree)).difference(pins))
        """The files and symbolic links of the last snapshot."""
        self._repo = repo
        self._git = git
        self._root = git.root
        self._index = git.index
        self._start_tree = tree
        self._local = local
        self._converted: set[str] = set()
        """Files whose entries do not match them on disk, because they were stored or written through a conversion."""
        self._left_out = LeftOut()
        self._left_out.add([*self.submodules, *local.paths])
        self._personal_ignores = personal_ignores(repo, repo.paths())
        self._write_ignores()
        self.take_as_start()

    def take(self, paths: Sequence[str] | None) -> str:
        if paths is None or any(self._is_folder(path) for path in paths):
            modified, untracked = self._scan(self._untracked)
            touched = [*modified, *(path for path in untracked if not path.endswith("/"))]
        else:
            touched = sorted(set(paths) - self.ignored(paths))
        self._local.place()
        return self._record(touched)

    def restore(self, tree: str) -> tuple[str, ...]:
        # What commands left is deleted unread.
        before = self.tree
        # The strays must be listed once the files are those of `tree`.
        modified, strays = self._scan(self._untracked) if tree == before else (self._modified(), [])
        current = self._record(modified)
        if current != tree:
            self._switch(current, self._repo.resolve(tree, "tree"))
        if modified or tree != before:
            strays = self._untracked()
        while strays:
            for path in strays:
                self._delete(path)
            # Deleting a .gitignore uncovers what it hid.
            strays = self._untracked() if any(path.endswith(".gitignore") for path in strays) else []
        self._local.place()
        return tuple(change.path for change in self._repo.changes(before, current)) if current != before else ()

    def disown_changes(self) -> None:
        """Leaves out what is new since the last snapshot, and undoes the edits."""
        modified, new = self._scan(self._index.untracked_tops)
        self._left_out.add(new)
        self._write_ignores()
        if modified:
            self.restore(self.tree)
        self._local.place()

    def take_as_start(self) -> None:
        """From now on, the attributes of the last snapshot say which files are converted."""
        for copy in (self._git.session_index, self._git.start_index):
            shutil.copy2(self._git.index_file, copy)
        attributes = any(path.endswith(".gitattributes") for path in self.files.paths)
        attributes = attributes or (self._repo.paths().common / "info/attributes").exists()
        self._conversion = Conversion(self._repo, self._git.start_index, attributes)

    def follow_submodules(self) -> bool:
        entries = self._index.entries()
        if pins_among(entries) == self.submodules:
            return False
        self.submodules = pins_among(entries)
        self.files = FileSet(frozenset(entries.keys() - self.submodules.keys()))
        self._left_out.add(self.submodules)
        self._write_ignores()
        return True

    def ignored(self, paths: Sequence[str]) -> set[str]:
        untracked = {path for path in paths if path not in self.files.paths}
        found = {path for path in untracked if path in self._left_out}
        found.update(path for path in paths if path in self._local)
        # Git answers for no path beyond a symbolic link.
        asked = sorted(path for path in untracked - found if not is_beyond_link(self._root, path))
        if asked:
            found.update(self._index.ignored_among(asked, surely_ignored=".venv"))
        return found

    def _write_ignores(self) -> None:
        own = os.fsencode("".join(f"{pattern}\n" for pattern in self._left_out.patterns()))
        self._git.ignore_file.write_bytes(self._personal_ignores + own)

    def _scan(self, list_untracked: Callable[[], list[str]]) -> tuple[list[str], list[str]]:
        """The modified files and the untracked ones. Each list takes a walk of the whole tree, so both run at once."""
        with ThreadPoolExecutor(1) as pool:
            untracked = pool.submit(list_untracked)
            return self._modified(), untracked.result()

    def _modified(self) -> list[str]:
        began = time.time() - _CLOCK_SLACK_SECONDS
        changed = self._index.edited()
        if not changed:
            # Git rereads every file that is as new as the index. Those just proved equal, so spare the next scan.
            os.utime(self._git.index_file, (began, began))
        return [path for path in changed if path not in self.submodules and path not in self._local]

    def _untracked(self) -> list[str]:
        """A name that ends in a slash is a nested repository."""
        return [path for path in self._index.untracked() if path not in self._left_out]

    def _delete(self, path: str) -> None:
        remove_tree(self._root / path)
        with contextlib.suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self._root / folder).rmdir()

    def _record(self, paths: Sequence[str]) -> str:
        if not paths:
            return self.tree
        kinds = {path: self._kind(path) for path in paths}
        present = [path for path, kind in kinds.items() if kind in (stat.S_IFREG, stat.S_IFLNK)]
        converted = self._convertible([path for path in present if kinds[path] == stat.S_IFREG])
        gone = kinds.keys() - set(present)
        self._index.remove(gone)
        self._index.store(sorted(set(present) - set(converted)))
        if converted:
            self._index.put(self._conversion.store(self._root, converted))
            self._converted.update(converted)
        self.files = self.files.changed(removed=gone, written=present)
        self.tree = self._index.write_tree()
        return self.tree

    def _switch(self, current: str, tree: str) -> None:
        self._index.check_out(tree)
        self.tree = tree
        changes = [change for change in self._repo.changes(current, tree) if change.path not in self.submodules]
        written = [change.path for change in changes if change.status != "D"]
        self.files = self.files.changed(removed={change.path for change in changes} - set(written), written=written)
        if self._local.paths:
            self._local.set_aside([change.path for change in self._repo.changes(self._start_tree, tree)])
        # Git has also written, in its stored form, each file that did not match its entry.
        converted = self._convertible(sorted({*written, *(self._converted & self.files.paths)}))
        if converted:
            self._converted.update(converted)
            entries = self._index.entries()
            self._conversion.rewrite(self._root, {path: entries[path] for path in converted})

    def _convertible(self, paths: Sequence[str]) -> list[str]:
        return self._conversion.among([path for path in paths if not path.endswith(".gitattributes")])

    def _kind(self, path: str) -> int | None:
        try:
            return None if is_beyond_link(self._root, path) else stat.S_IFMT(os.lstat(f"{self._root}/{path}").st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise GitError(f"{path} cannot be read: {error.strerror}.", "A command changed its permissions.") from error

    def _is_folder(self, path: str) -> bool:
        """Whether `path` is a folder, or may have been one."""
        kind = self._kind(path)
        return kind == stat.S_IFDIR or (kind is None and path not in self.files.paths)
