"""The paths of a tree's files."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from maf_ci.core.git_entries import folders_of


@dataclass(frozen=True)
class FileSet:
    """Keeps what is slow to work out for a large tree. Most edits add and remove no path, and so leave that valid."""

    paths: frozenset[str]

    @cached_property
    def in_order(self) -> tuple[str, ...]:
        return tuple(sorted(self.paths))

    @cached_property
    def folders(self) -> set[str]:
        return folders_of(self.paths)

    def changed(self, *, removed: Collection[str], written: Collection[str]) -> "FileSet":
        if self.paths.isdisjoint(removed) and self.paths.issuperset(written):
            return self
        return FileSet(self.paths.difference(removed).union(written))
