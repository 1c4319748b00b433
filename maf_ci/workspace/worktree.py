"""The files that a run works on."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from maf_ci.workspace.checkout import hide_state
from maf_ci.workspace.git.session import GitSession
from maf_ci.workspace.inventory import names_in
from maf_ci.workspace.local import LocalFiles
from maf_ci.workspace.populate import add_disposable_git, check_out, check_out_submodules
from maf_ci.workspace.private_git import PrivateGit
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.rundir import RunDirectory, remove_tree
from maf_ci.workspace.slate import ListTops, Slate, outside_of
from maf_ci.workspace.snapshots import Snapshots

__all__ = ["CHECKPOINTS", "Worktree", "hide_state"]

CHECKPOINTS = "refs/maf/checkpoints"
# A tree with this many files is deleted in the background.
_MANY_FILES = 5000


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
        self._refs = repo.refs.packed()
        self._run_directory = directory
        self._checkpoints = f"{CHECKPOINTS}/{run_id}"
        self._kept: set[str] = set()
        self._lock = threading.RLock()

        for folder in (self.home, self.tmp, self.root):
            folder.mkdir(parents=True)
        self._git = PrivateGit(self.directory / "git", self.root, self.git_paths, self._commit)
        pins = check_out(repo, self._commit, self.root, self._git.index_file)
        self._local = LocalFiles(repo.root, local, self.directory / "local", self.root)
        self._local.place()
        self._snapshots = Snapshots(repo, self._git, self.start_tree, pins, self._local)
        self._renew_git()
        places: dict[Path, ListTops] = {folder: partial(names_in, folder) for folder in (self.home, self.tmp)}
        places[self.root] = self.strays
        self._slate = Slate(places, self.directory / "backups")
        self._slate.remember()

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
        self._run_directory.remove(wait=len(self._snapshots.files.paths) < _MANY_FILES)

    @property
    def tree(self) -> str:
        """The tree of the last snapshot."""
        with self._lock:
            return self._snapshots.tree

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
            return self._snapshots.take(paths)

    def restore(self, tree: str) -> tuple[str, ...]:
        """Makes the files those of `tree`, and gives those that commands had changed.

        What a snapshot leaves out stays.
        """
        with self._lock:
            return self._snapshots.restore(tree)

    def exclude_untracked(self) -> None:
        """Disowns all that was written since the last snapshot: new files stay but are left out, edits are undone."""
        with self._lock:
            self._snapshots.disown_changes()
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
            submodules = self._snapshots.submodules
            pins = {path: pinned for path, pinned in submodules.items() if self._has_room_for(path)}
            check_out_submodules(self.repo, pins, self.root, self._git.index_file)
            self._local.place()
            self._slate.remember()

    def move_head(self, commit: str) -> None:
        """The files are those of `commit`. From now on, commands and tools that ask git see no change in them."""
        with self._lock:
            self._head = commit
            self._git.move_head(commit)
            self._snapshots.take_as_start()
            self._renew_git()

    def follow_submodules(self) -> bool:
        """Takes on the submodules of the last snapshot. If they have moved, `uninstall` must check them out."""
        with self._lock:
            return self._snapshots.follow_submodules()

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
            return list(self._snapshots.files.in_order)

    def strays(self) -> list[str]:
        """All that is in no snapshot, ignored or not. A folder stands for what it holds."""
        with self._lock:
            return [path for path in outside_of(self.root, self._snapshots.files) if path != ".git"]

    def submodules(self) -> list[str]:
        return sorted(self._snapshots.submodules)

    def local_files(self) -> list[str]:
        """The user's files that lie in the tree, and in no snapshot."""
        return sorted(self._local.paths)

    def ignore_rules(self) -> bytes:
        """What is left out beside the repository's own rules, in gitignore syntax."""
        return self._git.ignore_file.read_bytes()

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """Those of `paths` that a snapshot would leave out."""
        with self._lock:
            return self._snapshots.ignored(paths)

    @contextlib.contextmanager
    def session(self) -> Iterator[GitSession]:
        """Git in this tree, for one thread at a time."""
        with self._lock:
            yield self._git.session()

    def _renew_git(self) -> None:
        remove_tree(self.root / ".git")
        add_disposable_git(self.git_paths, self._head, self._refs, self.root, self._git.start_index)

    def _has_room_for(self, path: str) -> bool:
        return not any(str(place) in self._snapshots.files.paths for place in (path, *Path(path).parents))


class Savepoint:
    """The files as they were at one moment, so that what was written since can be listed or undone."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self.tree = worktree.snapshot()

    def changed_paths(self) -> list[str]:
        return [change.path for change in self._worktree.repo.changes(self.tree, self._worktree.snapshot())]

    def roll_back(self) -> None:
        self._worktree.restore(self.tree)
