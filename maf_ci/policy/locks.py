"""Tells whether two versions of a lock file install the same code."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

_Lock = dict[str, Any]
_PLAIN_VALUE = re.compile(r"[\w.:+-]+")


def is_known_lock(path: str) -> bool:
    return posixpath.basename(path) in _READERS


def pins_the_same(path: str, old: str, new: str) -> bool:
    """Whether they differ only in bookkeeping, such as the project's own version. For a known lock file."""
    read = _READERS[posixpath.basename(path)]
    try:
        return read(old) == read(new)
    except (ValueError, AttributeError, TypeError, RecursionError):
        # It does not parse, or is not laid out as its tool writes it.
        return False


def _drop(table: _Lock, key: str) -> None:
    """Only a version, a time or a digest is dropped. npm, for one, obeys a conflict marker even inside a string."""
    if _PLAIN_VALUE.fullmatch(str(table.get(key, ""))):
        del table[key]


def _without_repeats(pairs: list[tuple[str, Any]]) -> _Lock:
    """Parsers differ on which of two equal keys counts."""
    table = dict(pairs)
    if len(table) != len(pairs):
        raise ValueError("A key is repeated.")
    return table


def _uv(text: str) -> _Lock:
    lock = tomllib.loads(text)
    _drop(lock, "revision")
    for package in lock.get("package", []):
        if package.get("source", {}).keys() & {"editable", "virtual"}:
            _drop(package, "version")
        for archive in (package.get("sdist", {}), *package.get("wheels", [])):
            _drop(archive, "upload-time")
    return lock


def _poetry_or_pdm(text: str) -> _Lock:
    """The digest of `pyproject.toml` says whether the lock is up to date, and pins nothing."""
    lock = tomllib.loads(text)
    for key in ("content-hash", "content_hash"):
        _drop(lock.get("metadata", {}), key)
    return lock


def _cargo(text: str) -> _Lock:
    lock = tomllib.loads(text)
    for package in lock.get("package", []):
        # Only the repository's own crates have no source.
        if "source" not in package:
            _drop(package, "version")
    return lock


def _npm(text: str) -> _Lock:
    lock: _Lock = json.loads(text, object_pairs_hook=_without_repeats)
    _drop(lock, "version")
    for folder, package in lock.get("packages", {}).items():
        if "node_modules" not in folder.lower():
            _drop(package, "version")
    return lock


_READERS: dict[str, Callable[[str], _Lock]] = {
    "uv.lock": _uv,
    "poetry.lock": _poetry_or_pdm,
    "pdm.lock": _poetry_or_pdm,
    "Cargo.lock": _cargo,
    "package-lock.json": _npm,
    "npm-shrinkwrap.json": _npm,
}
