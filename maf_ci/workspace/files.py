"""Which tree is the run's current one, and which is on disk."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from maf_ci.workspace.worktree import Worktree


@dataclass
class Discarded:
    """What commands did to a scratch tree. It is filled in when the `scratch` block ends."""

    rewrote: tuple[str, ...] = ()
    """The files of the tree that they changed or deleted."""


class WorkingFiles:
    """The one owner of the run's files. The disk catches up only when it is used, so that resuming stays cheap.

    One thread at a time may be in a block that writes.
    """

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._tree = worktree.start_tree
        self._on_disk: str | None = self._tree
        self._lock = threading.RLock()

    @property
    def tree(self) -> str:
        return self._tree

    def reset(self, tree: str) -> None:
        """Makes `tree` the current tree, without touching the disk."""
        self._tree = tree

    @contextmanager
    def reading(self) -> Iterator[None]:
        """The disk holds the current tree."""
        with self._lock:
            self._catch_up()
        yield

    @contextmanager
    def scratch(self, tree: str = "") -> Iterator[Discarded]:
        """Commands may write, and what they write is discarded. A given `tree` is current until the block ends."""
        with self._lock:
            own = self._tree
            self._tree = tree or own
            discarded = Discarded()
            try:
                with self._writing():
                    yield discarded
                    discarded.rewrote = self._worktree.restore(self._tree)
            finally:
                self._tree = own

    @contextmanager
    def editing(self, paths: Sequence[str] | None = None, *, keep_on_error: bool = False) -> Iterator[None]:
        """What is written becomes the current tree. `paths` promises that nothing else is written."""
        with self._lock, self._writing():
            try:
                yield
            except BaseException:
                if keep_on_error:
                    self._tree = self._worktree.snapshot(paths)
                raise
            self._tree = self._worktree.snapshot(paths)

    @contextmanager
    def installing(self) -> Iterator[None]:
        """For `setup`. Its new files are in no tree and outlast every scrub, and its edits are undone."""
        with self._lock, self._writing():
            yield
            self._worktree.exclude_untracked()

    def move_head(self, commit: str) -> None:
        """`commit` holds the current tree."""
        with self.reading():
            self._worktree.move_head(commit)

    def announce_start(self) -> None:
        """Call it once the head and the submodules have moved, and before any command runs."""
        with self.reading():
            for listener in self._worktree.start_listeners:
                listener()

    def follow_submodules(self) -> bool:
        """Whether the current tree moves a submodule. A scrub that uninstalls then checks it out."""
        with self.reading():
            return self._worktree.follow_submodules()

    def scrub(self, *, uninstall: bool = False) -> bool:
        """Leaves only the current tree and what `setup` left, in every place that commands can write.

        With `uninstall`, or if a command had altered it, what `setup` left goes too. The result is then False, and
        `setup` must run again.
        """
        with self._lock, self._writing():
            if self._worktree.scrub() and not uninstall:
                return True
            self._worktree.uninstall()
            return False

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """The block must leave the current tree on disk. If it raises, what is there is unknown."""
        self._catch_up()
        try:
            yield
        except BaseException:
            self._on_disk = None
            raise
        self._on_disk = self._tree

    def _catch_up(self) -> None:
        tree = self._tree
        if self._on_disk != tree:
            self._on_disk = None
            self._worktree.restore(tree)
            self._on_disk = tree
