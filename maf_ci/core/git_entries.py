"""What git holds at a path."""

from collections.abc import Iterable
from typing import NamedTuple

FILE_MODE = "100644"


class Entry(NamedTuple):
    """What a tree or an index holds at a path."""

    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        """A regular file, executable or not."""
        return self.mode.startswith("100")

    @property
    def is_blob(self) -> bool:
        """A regular file or a symbolic link."""
        return self.is_file or self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


class Found(NamedTuple):
    """Where a path in a commit leads."""

    kind: str
    """`blob`, `tree` or `missing`. Any other word means a link that leads nowhere, or out of the commit."""
    id: str = ""
    content: bytes = b""


def folders_of(paths: Iterable[str]) -> set[str]:
    """Those that hold any of these relative paths, at any depth. The top one is the empty string."""
    folders: set[str] = set()
    parents = {path.rpartition("/")[0] for path in paths}
    while parents:
        folders |= parents
        parents = {path.rpartition("/")[0] for path in parents} - folders
    return folders
