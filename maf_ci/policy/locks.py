"""Tells whether two versions of a lock file install the same code."""

import json
import posixpath
import tomllib
from collections.abc import Callable
from typing import Any

_Lock = dict[str, Any]


def pins_the_same(path: str, old: str, new: str) -> bool:
    """Whether they differ only in bookkeeping, such as the project's own version. False for a format not known here."""
    read = _READERS.get(posixpath.basename(path))
    if read is None:
        return False
    try:
        return read(old) == read(new)
    except (ValueError, AttributeError, TypeError, RecursionError):
        # It does not parse, or is not laid out as its tool writes it.
        return False


def _uv(text: str) -> _Lock:
    lock = tomllib.loads(text)
    lock.pop("revision", None)
    for package in lock.get("package", []):
        if package.get("source", {}).keys() & {"editable", "virtual"}:
            package.pop("version", None)
        for archive in (package.get("sdist", {}), *package.get("wheels", [])):
            archive.pop("upload-time", None)
    return lock


def _poetry_or_pdm(text: str) -> _Lock:
    """The digest of `pyproject.toml` only tells the tool whether to warn that the lock is stale."""
    lock = tomllib.loads(text)
    for key in ("content-hash", "content_hash"):
        lock.get("metadata", {}).pop(key, None)
    return lock


def _cargo(text: str) -> _Lock:
    lock = tomllib.loads(text)
    for package in lock.get("package", []):
        # Only the repository's own crates have no source.
        if "source" not in package:
            package.pop("version", None)
    return lock


def _npm(text: str) -> _Lock:
    lock: _Lock = json.loads(text)
    lock.pop("version", None)
    for folder, package in lock.get("packages", {}).items():
        if "node_modules" not in folder.lower():
            package.pop("version", None)
    return lock


_READERS: dict[str, Callable[[str], _Lock]] = {
    "uv.lock": _uv,
    "poetry.lock": _poetry_or_pdm,
    "pdm.lock": _poetry_or_pdm,
    "Cargo.lock": _cargo,
    "package-lock.json": _npm,
    "npm-shrinkwrap.json": _npm,
}
