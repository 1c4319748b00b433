"""Does each step of a run once. A resumed run walks the same code, and finds the earlier steps done."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar, cast

from maf_ci.core.events import BaseEvent, Notice
from maf_ci.core.ids import digest
from maf_ci.engine.log import EventLog
from maf_ci.workspace.worktree import Worktree

E = TypeVar("E", bound=BaseEvent)


class Journal:
    def __init__(self, log: EventLog, worktree: Worktree) -> None:
        self.log = log
        self.tree = worktree.start_tree
        """The run's files now. The work tree catches up only when a step really runs."""
        self._worktree = worktree
        self._on_disk: str | None = self.tree
        self._done = {event.step: event for event in log.events if event.step}

    def once(self, step: str, work: Callable[[], E]) -> E:
        """A step counts as done only for the tree that it began on."""
        key = f"{step}@{self.tree[:16]}"
        if key not in self._done:
            self.sync()
            self._done[key] = self.log.append(work(), step=key, tree=self.tree)
        self.tree = self._done[key].tree
        return cast(E, self._done[key])

    def note(self, step: str, event: E) -> E:
        """Records something that needs no files."""
        key = f"{step}@{self.tree[:16]}"
        if key not in self._done:
            self._done[key] = self.log.append(event, step=key, tree=self.tree)
        return cast(E, self._done[key])

    def say(self, text: str, level: Literal["info", "warning"] = "info") -> None:
        key = f"notice/{digest(text)[:16]}"
        if key not in self._done:
            self._done[key] = self.log.append(Notice(text=text, level=level), step=key)

    def checkpoint(self, paths: Sequence[str] | None = None) -> None:
        """Takes what is on disk as the run's files."""
        self.tree = self._on_disk = self._worktree.snapshot(paths)

    def look(self) -> str:
        """The tree on disk. If it is still the run's, the next step need not scan it again."""
        self._on_disk = self._worktree.snapshot()
        return self._on_disk

    def distrust_disk(self) -> None:
        """Whatever is written from here on is thrown away before the next step."""
        self._on_disk = None

    def sync(self) -> None:
        if self._on_disk != self.tree:
            self._on_disk = None
            self._worktree.restore(self.tree)
            self._on_disk = self.tree
