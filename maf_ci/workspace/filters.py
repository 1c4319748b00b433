"""Reads files as people do, where a clean filter such as Git LFS or git-crypt makes git store another form.

What is read here is for scanners and models. Its owner may keep it encrypted, so it is never published.
"""

import posixpath
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from difflib import unified_diff
from pathlib import Path
from typing import Self

from maf_ci.core.git_entries import FILE_MODE, Entry, folders_of
from maf_ci.workspace.git.index import Index
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import entries_at

CHECKOUT = ""
"""Stands for a tree, and means the attributes of the user's own files."""


class Filters:
    """A context manager that undoes the filters which the attributes of any of `trees` give to `paths`."""

    def __init__(self, repo: Repo, trees: Sequence[str], paths: Sequence[str]) -> None:
        self._repo = repo
        self._trees = trees
        self._paths = paths
        self._cleanup = ExitStack()
        self._indexes: dict[str, list[Index]] = {}
        """For each filtered path, an index of each tree that filters it."""

    def __enter__(self) -> Self:
        if self._paths and self._repo.settings.has_filters():
            self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="maf-filters-")))
            for number, tree in enumerate(self._trees):
                index = self._with_attributes_of(tree, self._folder / str(number))
                for path, (name,) in index.as_user().attributes(self._paths, ["filter"]).items():
                    if name not in ("unspecified", "unset"):
                        self._indexes.setdefault(path, []).append(index)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __contains__(self, path: str) -> bool:
        return path in self._indexes

    def is_disputed(self, path: str) -> bool:
        """Whether only some of the trees filter it, so that either form may be the one that people read."""
        return 0 < len(self._indexes.get(path, ())) < len(self._trees)

    def check_out(self, path: str, blob: str) -> Path:
        """A temporary file with the blob as it reads at `path`. The next call may replace it."""
        index = self._indexes[path][0]
        index.put({path: Entry(FILE_MODE, blob)})
        index.as_user().write_files([path], self._folder / "files")
        return (self._folder / "files" / path).replace(self._folder / "latest")

    def read(self, tree: str, path: str) -> bytes | None:
        """Like `Repo.read`."""
        entry = self._repo.objects.entries(tree, [path]).get(path) if path in self else None
        if not entry or not entry.is_file:
            return self._repo.read(tree, path)
        return self.check_out(path, entry.id).read_bytes()

    def diff(self, old: str, new: str, path: str, context: int = 3) -> str:
        """Like `Repo.diff`."""
        stored = self._repo.diff(old, new, [path], context)
        if path not in self:
            return stored
        before, after = (_lines(self.read(tree, path)) for tree in (old, new))
        hunks = "".join(unified_diff(before, after, f"a/{path}", f"b/{path}", n=context))
        readable = f"diff --git a/{path} b/{path}\n{hunks}"
        return readable + stored if self.is_disputed(path) or not hunks else readable

    def _with_attributes_of(self, tree: str, folder: Path) -> Index:
        folder.mkdir()
        index = self._repo.index.at(folder.with_suffix(".index")).tolerating_missing_downloads()
        if tree == CHECKOUT:
            return index
        # Only the files that give attributes to these paths are needed, and a large tree is slow to read whole.
        rules = [posixpath.join(holder, ".gitattributes") for holder in folders_of(self._paths)]
        found = entries_at(self._repo, tree, rules)
        if found:
            index.put(found)
        return index.for_folder(folder)


def read_unfiltered(repo: Repo, tree: str, path: str) -> bytes | None:
    with Filters(repo, [tree], [path]) as filters:
        return filters.read(tree, path)


def _lines(content: bytes | None) -> list[str]:
    text = (content or b"").decode(errors="replace")
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
