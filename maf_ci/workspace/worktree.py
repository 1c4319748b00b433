"""The files that a run works on, and snapshots of them as git trees.

maf's git uses a directory of its own, outside the tree, so that nothing a command writes can steer it.
"""

import contextlib
import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from maf_ci.core.errors import GitError
from maf_ci.core.git_entries import Entry
from maf_ci.workspace.checkout import hide_state, personal_ignores
from maf_ci.workspace.conversion import VERBATIM, Conversion
from maf_ci.workspace.git.command import Git
from maf_ci.workspace.git.index import Index
from maf_ci.workspace.git.layout import detach_head, make_git_dir
from maf_ci.workspace.git.session import GitSession
from maf_ci.workspace.inventory import names_in
from maf_ci.workspace.leftout import LeftOut
from maf_ci.workspace.local import LocalFiles, is_beyond_link
from maf_ci.workspace.populate import add_disposable_git, check_out, check_out_submodules, pins_among
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.rundir import RunDirectory, remove_tree
from maf_ci.workspace.slate import ListTops, Slate, outside_of

__all__ = ["CHECKPOINTS", "Worktree", "hide_state"]

CHECKPOINTS = "refs/maf/checkpoints"
# A tree with this many files is deleted in the background.
_MANY_FILES = 5000
# File times come from a coarser clock.
_CLOCK_SLACK_SECONDS = 0.05


class Worktree:
    """The run's copy of the files, as a context manager. Leaving it removes the copy.

    Only `WorkingFiles` moves it from tree to tree. Other code can undo its own writes with a `savepoint`.
    """

    def __init__(self, repo: Repo, commit: str, run_id: str, directory: RunDirectory, local: Iterable[str]) -> None:
        self.repo = repo
        self.directory = directory.path
        """Holds the separate tree, the scratch folder and maf's private git directory."""
        self.root = self.directory / "work" / (repo.root.name or "repository")
        self.scratch = self.directory / "scratch"
        self.home = self.scratch / "home"
        self.tmp = self.scratch / "tmp"
        self.git_paths = repo.paths()
        self.start_tree = repo.resolve(commit, "tree")
        self.start_listeners: list[Callable[[], None]] = []
        """Told when the copy holds files that no command has met yet: another commit's, or a submodule's."""
        self._commit = repo.resolve(commit)
        self._head = self._commit
        self._run_directory = directory
        self._checkpoints = f"{CHECKPOINTS}/{run_id}"
        self._git_dir = self.directory / "git"
        self._git = Git(self.root).confined_to(self._git_dir, self.git_paths.objects)
        self._index_file = self._git_dir / "snapshot-index"
        self._index = Index(self._git).at(self._index_file)
        self._tree = self.start_tree
        self._kept: set[str] = set()
        self._left_out = LeftOut()
        self._lock = threading.RLock()

        self.home.mkdir(parents=True)
        self.tmp.mkdir()
        entries = self._fill()
        self._files = {path for path, entry in entries.items() if not entry.is_submodule}
        self._submodules = pins_among(entries)
        self._local = LocalFiles(repo.root, local, self.directory / "local", self.root)
        self._local.place()
        self._left_out.add([*self._submodules, *self._local.paths])
        places: dict[Path, ListTops] = {folder: partial(names_in, folder) for folder in (self.home, self.tmp)}
        places[self.root] = self._strays
        self._slate = Slate(places, self.directory / "backups")
        self._slate.remember()
        self._personal_ignores = personal_ignores(repo, self.git_paths)
        self._write_ignores()
        self._take_as_start()

    @classmethod
    def create(cls, repo: Repo, commit: str, run_id: str, local: Iterable[str] = ()) -> "Worktree":
        """`local` names files of the checkout that commands see and no snapshot holds.

        Also removes what killed runs left behind.
        """
        directory = RunDirectory(repo.root, run_id)
        try:
            return cls(repo, commit, run_id, directory, local)
        except BaseException:
            directory.remove()
            raise

    def __enter__(self) -> "Worktree":
        return self

    def __exit__(self, *_: object) -> None:
        self._run_directory.remove(wait=len(self._files) < _MANY_FILES)

    @property
    def tree(self) -> str:
        """The tree of the last snapshot."""
        with self._lock:
            return self._tree

    def savepoint(self) -> "Savepoint":
        return Savepoint(self)

    @contextlib.contextmanager
    def trial(self, *, keep_installed: bool) -> Iterator[None]:
        """For commands that `setup` only tries: they leave no trace. With `keep_installed`, its work so far stays."""
        if keep_installed:
            self.exclude_untracked()
        before = self.savepoint()
        yield
        before.roll_back()
        if not self.scrub() and not keep_installed:
            self.uninstall()

    def snapshot(self, paths: Sequence[str] | None = None) -> str:
        """The tree of the files as they are now. `paths` promises that only these changed."""
        with self._lock:
            if paths is None or any(self._is_folder(path) for path in paths):
                modified, untracked = self._scan()
                touched = [*modified, *(path for path in untracked if not path.endswith("/"))]
            else:
                touched = sorted(set(paths) - self.ignored(paths))
            self._local.place()
            return self._record(touched)

    def restore(self, tree: str) -> tuple[str, ...]:
        """Makes the files those of `tree`, and gives those that commands had changed.

        What a snapshot leaves out stays.
        """
        with self._lock:
            # What commands left is deleted unread.
            before = self._tree
            modified, strays = self._scan()
            current = self._record(modified)
            if current != tree:
                self._switch(current, self.repo.resolve(tree, "tree"))
            if modified or current != tree:
                strays = self._untracked()
            while strays:
                for path in strays:
                    self._delete(path)
                # Deleting a .gitignore uncovers what it hid.
                strays = self._untracked() if any(path.endswith(".gitignore") for path in strays) else []
            self._local.place()
            return tuple(change.path for change in self.repo.changes(before, current)) if current != before else ()

    def exclude_untracked(self) -> None:
        """Disowns all that was written since the last snapshot: new files stay but are left out, edits are undone."""
        with self._lock:
            self._left_out.add(self._index.untracked_tops())
            self._write_ignores()
            self.restore(self._tree)
            self._slate.remember()

    def also_scrub(self, folder: Path, tops: ListTops) -> None:
        """For a folder outside the run's own that commands can write. `tops` lists what is theirs there."""
        with self._lock:
            self._slate.add(folder, tops)

    def scrub(self) -> bool:
        """Deletes what appeared since `exclude_untracked` and is in no snapshot, in the tree, `home` and `tmp`.

        Returns False if a command altered what setup had left: call `uninstall`, and run setup again.
        """
        with self._lock:
            self._renew_git()
            intact = self._slate.wipe()
            self._local.place()
            return intact

    def uninstall(self) -> None:
        """Call after `scrub`. Deletes what setup left, and checks out the submodules afresh."""
        with self._lock:
            self._slate.forget()
            self._slate.wipe()
            pins = {path: pinned for path, pinned in self._submodules.items() if self._has_room_for(path)}
            check_out_submodules(self.repo, pins, self.root, self._index_file)
            self._local.place()
            self._slate.remember()

    def move_head(self, commit: str) -> None:
        """The files are those of `commit`. From now on, commands and tools that ask git see no change in them."""
        with self._lock:
            self._head = commit
            detach_head(self._git_dir, commit)
            self._take_as_start()
            self._renew_git()

    def follow_submodules(self) -> bool:
        """Takes on the submodules of the last snapshot. If they have moved, `uninstall` must check them out."""
        with self._lock:
            entries = self._index.entries()
            if pins_among(entries) == self._submodules:
                return False
            self._submodules = pins_among(entries)
            self._files = entries.keys() - self._submodules.keys()
            self._left_out.add(self._submodules)
            self._write_ignores()
            return True

    def keep(self, tree: str) -> None:
        """Protects a tree from git's garbage collection, so that a killed run can resume from it."""
        with self._lock:
            if tree not in self._kept:
                last = self.repo.refs.tip(self._checkpoints)
                checkpoint = self.repo.commit(tree, last or self._commit, "Checkpoint\n")
                # Only this run writes this ref, so a lock on it is one that a kill left behind.
                (self.git_paths.common / f"{self._checkpoints}.lock").unlink(missing_ok=True)
                self.repo.refs.update(self._checkpoints, checkpoint)
                self._kept.add(tree)

    def files(self) -> list[str]:
        """The files and symbolic links of the last snapshot."""
        with self._lock:
            return sorted(self._files)

    def submodules(self) -> list[str]:
        return sorted(self._submodules)

    def local_files(self) -> list[str]:
        """The user's files that lie in the tree, and in no snapshot."""
        return sorted(self._local.paths)

    def ignore_rules(self) -> bytes:
        """What is left out beside the repository's own rules, in gitignore syntax."""
        return (self._git_dir / "info/exclude").read_bytes()

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """Those of `paths` that a snapshot would leave out."""
        with self._lock:
            untracked = {path for path in paths if path not in self._files}
            found = {path for path in untracked if path in self._left_out}
            found.update(path for path in paths if path in self._local)
            # Git answers for no path beyond a symbolic link.
            asked = sorted(path for path in untracked - found if not is_beyond_link(self.root, path))
            if asked:
                found.update(self._index.ignored_among(asked, surely_ignored=".venv"))
            return found

    @contextlib.contextmanager
    def session(self) -> Iterator[GitSession]:
        """Git in this tree, for one thread at a time."""
        with self._lock:
            yield GitSession(self._git, self._git_dir / "index")

    def _fill(self) -> dict[str, Entry]:
        make_git_dir(self._git_dir, self.git_paths, self._commit, "[diff]\nignoreSubmodules = all\n")
        self._git_dir.chmod(0o700)
        (self._git_dir / "info/attributes").write_text(VERBATIM)
        self.root.mkdir(parents=True)
        entries = check_out(self.repo, self._commit, self.root, self._index_file)
        add_disposable_git(self.repo, self.git_paths, self._commit, self.root, self._index_file)
        return entries

    def _take_as_start(self) -> None:
        for name in ("index", "start-index"):
            shutil.copy2(self._index_file, self._git_dir / name)
        attributes = any(path.endswith(".gitattributes") for path in self._files)
        attributes = attributes or (self.git_paths.common / "info/attributes").exists()
        self._conversion = Conversion(self.repo, self._git_dir / "start-index", attributes)

    def _renew_git(self) -> None:
        remove_tree(self.root / ".git")
        add_disposable_git(self.repo, self.git_paths, self._head, self.root, self._git_dir / "start-index")

    def _write_ignores(self) -> None:
        own = os.fsencode("".join(f"{pattern}\n" for pattern in self._left_out.patterns()))
        (self._git_dir / "info/exclude").write_bytes(self._personal_ignores + own)

    def _scan(self) -> tuple[list[str], list[str]]:
        """The modified files and the untracked ones. Each list takes a walk of the whole tree, so both run at once."""
        with ThreadPoolExecutor(1) as pool:
            untracked = pool.submit(self._untracked)
            return self._modified(), untracked.result()

    def _modified(self) -> list[str]:
        began = time.time() - _CLOCK_SLACK_SECONDS
        changed = self._index.edited()
        if not changed:
            # Git rereads every file that is as new as the index. Those just proved equal, so spare the next scan.
            os.utime(self._index_file, (began, began))
        return [path for path in changed if path not in self._submodules and path not in self._local]

    def _untracked(self) -> list[str]:
        """A name that ends in a slash is a nested repository."""
        return [path for path in self._index.untracked() if path not in self._left_out]

    def _strays(self) -> list[str]:
        """All that is in no snapshot, ignored or not. A folder stands for what it holds."""
        return [path for path in outside_of(self.root, self._files) if path != ".git"]

    def _has_room_for(self, path: str) -> bool:
        return not any(str(place) in self._files for place in (path, *Path(path).parents))

    def _delete(self, path: str) -> None:
        remove_tree(self.root / path)
        with contextlib.suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self.root / folder).rmdir()

    def _record(self, paths: Sequence[str]) -> str:
        if not paths:
            return self._tree
        kinds = {path: self._kind(path) for path in paths}
        present = [path for path, kind in kinds.items() if kind in (stat.S_IFREG, stat.S_IFLNK)]
        converted = self._convertible([path for path in present if kinds[path] == stat.S_IFREG])
        gone = kinds.keys() - set(present)
        self._index.remove(gone)
        self._index.store(sorted(set(present) - set(converted)))
        if converted:
            self._index.put(self._conversion.store(self.root, converted))
        self._files -= gone
        self._files.update(present)
        self._tree = self._index.write_tree()
        return self._tree

    def _switch(self, current: str, tree: str) -> None:
        self._index.check_out(tree)
        self._tree = tree
        changes = [change for change in self.repo.changes(current, tree) if change.path not in self._submodules]
        written = [change.path for change in changes if change.status != "D"]
        self._files.difference_update(change.path for change in changes)
        self._files.update(written)
        if self._local.paths:
            self._local.set_aside([change.path for change in self.repo.changes(self.start_tree, tree)])
        converted = self._convertible(written)
        if converted:
            entries = self._index.entries()
            self._conversion.rewrite(self.root, {path: entries[path] for path in converted})

    def _convertible(self, paths: Sequence[str]) -> list[str]:
        return self._conversion.among([path for path in paths if not path.endswith(".gitattributes")])

    def _kind(self, path: str) -> int | None:
        try:
            return None if is_beyond_link(self.root, path) else stat.S_IFMT(os.lstat(f"{self.root}/{path}").st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise GitError(f"{path} cannot be read: {error.strerror}.", "A command changed its permissions.") from error

    def _is_folder(self, path: str) -> bool:
        """Whether `path` is a folder, or may have been one."""
        kind = self._kind(path)
        return kind == stat.S_IFDIR or (kind is None and path not in self._files)


class Savepoint:
    """The files as they were at one moment, so that what was written since can be listed or undone."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self.tree = worktree.snapshot()

    def changed_paths(self) -> list[str]:
        return [change.path for change in self._worktree.repo.changes(self.tree, self._worktree.snapshot())]

    def roll_back(self) -> None:
        self._worktree.restore(self.tree)
