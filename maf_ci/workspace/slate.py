"""The clean slate: nothing that a command left, in any place that commands can write, outlasts a scrub."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from maf_ci.workspace.file_set import FileSet
from maf_ci.workspace.inventory import Inventory, names_in
from maf_ci.workspace.rundir import remove_tree

ListTops = Callable[[], Iterable[str]]


class Slate:
    """Remembers what `setup` left in some folders. Each comes with a function that lists what no tree holds there."""

    def __init__(self, places: Mapping[Path, ListTops], backups: Path) -> None:
        self._places = dict(places)
        self._backups = backups
        self._volatile: set[Path] = set()
        self._inventories: dict[Path, Inventory] = {}
        self.forget()

    def add(self, folder: Path, tops: ListTops) -> None:
        """Takes in one more folder. What is there now will stay."""
        self._places[folder] = tops
        self._inventories[folder] = Inventory(folder, tops(), (), self._backups)

    def remember(self) -> None:
        """What is there now will stay."""
        self._take(lambda folder: self._places[folder]())

    def forget(self) -> None:
        """The next `wipe` removes everything."""
        self._take(lambda _: ())

    def wipe(self) -> bool:
        """Removes what is new, and says whether all that was remembered is as it was."""
        altered: set[Path] = set()
        for folder, inventory in self._inventories.items():
            inventory.remove_others(self._places[folder]())
            altered |= inventory.altered
        # Tools that rewrite their caches on every run would otherwise cost a `setup` on every scrub.
        self._volatile |= altered
        return not altered

    def _take(self, tops: Callable[[Path], Iterable[str]]) -> None:
        remove_tree(self._backups)
        self._inventories = {
            folder: Inventory(folder, tops(folder), self._volatile, self._backups / str(number))
            for number, folder in enumerate(self._places)
        }


def outside_of(root: Path, files: FileSet) -> Iterator[str]:
    """All that lies in `root` beside these files. A folder stands for what it holds.

    Git would not do: it lists no pipe, no socket, nothing in a submodule and nothing called `.git`.
    """
    pending = [""]
    while pending:
        prefix = pending.pop()
        for path in {prefix + name for name in names_in(f"{root}/{prefix}")} - files.paths:
            if path in files.folders and not os.path.islink(root / path) and os.path.isdir(root / path):
                pending.append(f"{path}/")
            else:
                yield path
