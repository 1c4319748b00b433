"""Untracked files that no snapshot holds, whatever the repository's ignore rules say."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from pathlib import Path

from maf_ci.workspace.rundir import remove_tree

RUNTIME_STATE = (
    ".maf/runs",
    ".maf/transcripts",
    ".maf/attestations",
    ".maf/cache",
    ".maf/memory.kuzu*",
)
_TOOL_CACHES = (
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".coverage",
    ".eslintcache",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".nyc_output",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "node_modules",
)
_STATE = re.compile("|".join(map(translate, RUNTIME_STATE)))
_NAME = re.compile("|".join([*map(translate, _TOOL_CACHES), r"(?i:\.git)\Z"]))


class LeftOut:
    def __init__(self) -> None:
        self._paths: set[str] = set()

    def add(self, paths: Iterable[str]) -> None:
        """Leaves out these files, and all that is below these folders."""
        self._paths.update(path.rstrip("/") for path in paths)

    def __contains__(self, path: str) -> bool:
        parts = path.rstrip("/").split("/")
        return (
            any(_NAME.match(part) for part in parts)
            or bool(_STATE.match("/".join(parts[:2])))
            or any("/".join(parts[:depth]) in self._paths for depth in range(1, len(parts) + 1))
        )

    def patterns(self) -> list[str]:
        """The same as ignore rules, which spare git the walk through these folders."""
        literal = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in sorted(self._paths) if "\n" not in path)
        return [*_TOOL_CACHES, *(f"/{path}" for path in (*RUNTIME_STATE, *literal))]


class Inventory:
    """The names of all that lay at and below some paths at one moment."""

    def __init__(self, root: Path, tops: Iterable[str]) -> None:
        self._root = root
        self._known = set(self._walk(tops, lambda _: True))
        # A folder counts as untracked once its last tracked file is deleted.
        for folder in {os.path.dirname(path) for path in self._known}:
            while folder and folder not in self._known:
                self._known.add(folder)
                folder = os.path.dirname(folder)

    def remove_others(self, tops: Iterable[str]) -> None:
        for path in self._walk(tops, self._known.__contains__):
            if path not in self._known:
                remove_tree(self._root / path)

    def _walk(self, tops: Iterable[str], enter: Callable[[str], bool]) -> Iterator[str]:
        pending = [(top.rstrip("/"), top.endswith("/")) for top in tops]
        while pending:
            path, is_folder = pending.pop()
            yield path
            if is_folder and enter(path):
                with contextlib.suppress(OSError), os.scandir(self._root / path) as entries:
                    pending += [(f"{path}/{entry.name}", entry.is_dir(follow_symlinks=False)) for entry in entries]
