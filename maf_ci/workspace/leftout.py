"""Untracked files that no snapshot holds, whatever the repository's ignore rules say."""

import re
from collections.abc import Iterable
from fnmatch import translate

RUNTIME_STATE = (
    ".maf/runs",
    ".maf/transcripts",
    ".maf/attestations",
    ".maf/cache",
    ".maf/memory",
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


def is_tool_cache(name: str) -> bool:
    """A `.git` counts as one."""
    return bool(_NAME.match(name))


class LeftOut:
    """Tool caches, maf's own records, and the paths that were added."""

    def __init__(self) -> None:
        self._paths: set[str] = set()

    def add(self, paths: Iterable[str]) -> None:
        """Leaves out these files, and all that is below these folders."""
        self._paths.update(path.rstrip("/") for path in paths)

    def __contains__(self, path: str) -> bool:
        parts = path.rstrip("/").split("/")
        return (
            any(map(is_tool_cache, parts))
            or bool(_STATE.match("/".join(parts[:2])))
            or any("/".join(parts[:depth]) in self._paths for depth in range(1, len(parts) + 1))
        )

    def patterns(self) -> list[str]:
        """The same as ignore rules, which spare git the walk through these folders."""
        literal = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in sorted(self._paths) if "\n" not in path)
        return [*_TOOL_CACHES, *(f"/{path}" for path in (*RUNTIME_STATE, *literal))]
