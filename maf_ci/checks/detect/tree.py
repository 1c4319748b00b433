"""A repository's files as detection reads them, and what it finds. A file that does not parse counts as empty."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maf_ci.config.checks import CheckSpec, Generator
from maf_ci.config.files import parse_yaml
from maf_ci.core.errors import ConfigError

_MAX_BYTES = 10_000_000
_NOT_A_PROJECT = re.compile(r"(?:^|/)(?:\.|(?:docs?|examples?|tests?|fixtures|bench\w*|vendor|website|scripts|tools)/)")


class Tree:
    """The files of one folder, which detection reads as text, TOML, JSON or YAML."""

    def __init__(self, root: Path, files: Iterable[str], folder: str = ".") -> None:
        self.root = root
        self.files = frozenset(files)
        self.folder = folder
        """Where this tree lies in the repository."""
        self.top = self
        """The whole repository."""
        self._documents: dict[str, dict[str, Any]] = {}
        self._matches: dict[str, list[str]] = {}

    def below(self, folder: str) -> "Tree":
        if folder == ".":
            return self
        inside = (file.removeprefix(f"{folder}/") for file in self.files if file.startswith(f"{folder}/"))
        tree = Tree(self.root / folder, inside, self.path(folder))
        tree.top = self.top
        return tree

    def path(self, name: str) -> str:
        return posixpath.normpath(f"{self.folder}/{name}")

    def has(self, *names: str) -> bool:
        return not self.files.isdisjoint(names)

    def matching(self, pattern: str) -> list[str]:
        if pattern not in self._matches:
            self._matches[pattern] = sorted(filter(re.compile(pattern).fullmatch, self.files))
        return list(self._matches[pattern])

    def projects(self, *manifests: str) -> list["Tree"]:
        """The root if it has one of these files, else the folders near it that do."""
        if self.has(*manifests):
            return [self]
        found = self.matching(rf"(?:[^/]+/){{1,2}}(?:{'|'.join(map(re.escape, manifests))})")
        folders = sorted({posixpath.dirname(file) for file in found if not _NOT_A_PROJECT.search(file)})
        return [self.below(folder) for folder in folders if posixpath.dirname(folder) not in folders]

    def text(self, name: str) -> str:
        file = self.root / name
        if name not in self.files or file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_BYTES:
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def yaml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, lambda text: parse_yaml(text.encode(), name))

    def _parsed(self, name: str, parse: Callable[[str], object]) -> dict[str, Any]:
        if name not in self._documents:
            try:
                text = self.text(name)
                self._documents[name] = table(parse(text)) if text else {}
            except (ValueError, RecursionError, ConfigError):
                self._documents[name] = {}
        return self._documents[name]


def table(value: object, *keys: str) -> dict[str, Any]:
    """The mapping at these keys, or an empty one where the file has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


@dataclass
class DetectedProject:
    """One folder's stack."""

    stack: str
    tree: Tree
    install: str = ""
    checks: list[CheckSpec] = field(default_factory=list)
    generators: list[Generator] = field(default_factory=list)
    needs: frozenset[str] = frozenset()
    """The packages that the checks need."""
    fallbacks: list[str] = field(default_factory=list)
    """Smaller installs, each of which is tried once `install` has failed."""

    def check(self, name: str, run: str, fix: str | None = None) -> None:
        self.checks.append(CheckSpec(name=name, run=run, fix=fix, cwd=self.tree.folder))

    def generator(self, name: str, run: str, *outputs: str) -> None:
        anchored = tuple(f"/{self.tree.path(output)}" for output in outputs)
        self.generators.append(Generator(name=name, run=run, outputs=anchored, cwd=self.tree.folder))
