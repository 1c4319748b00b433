"""What a command sees of the file system. Every mechanism enforces the same view."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal

Access = Literal["hidden", "read", "write"]

_MAX_LINKS = 40


@dataclass
class View:
    """The rule of a path's nearest listed ancestor holds, and what no rule names is hidden."""

    rules: dict[Path, Access] = field(default_factory=lambda: {Path("/"): "hidden"})
    links: dict[Path, Path] = field(default_factory=dict)
    """The symbolic links on the way to what can be seen, each with its text."""
    blank: Path = Path(os.devnull)
    """What covers a hidden file, where the mechanism covers files."""
    shares_memory: bool = True
    """Whether the host's `/dev/shm` may be written, where the mechanism can give a command none of its own."""

    def set(self, access: Access, paths: Iterable[Path]) -> None:
        for path in paths:
            if not os.path.exists(path):
                continue
            real = Path(os.path.realpath(path))
            if real != real.parent:
                self.rules[real] = access
                if real != path and access != "hidden":
                    self.links.update(_links_on_the_way(path))

    def reveal(self, paths: Iterable[Path]) -> None:
        """Makes paths readable, but never one that is itself hidden, such as a home folder on PATH."""
        for path in paths:
            if not os.path.exists(path):
                continue
            real = Path(os.path.realpath(path))
            if real not in self.rules and self.access(real) == "hidden":
                self.rules[real] = "read"
                self.set("hidden", (real / name for name in (".git", ".env")))
            if real != path:
                self.links.update(_links_on_the_way(path))

    def access(self, path: Path) -> Access:
        return next(self.rules[place] for place in chain([path], path.parents) if place in self.rules)

    def boundaries(self) -> list[tuple[Path, Access]]:
        """The rules that differ from their surroundings, outermost first."""
        return [(path, access) for path, access in sorted(self.rules.items()) if access != self.access(path.parent)]

    def hidden_links(self) -> list[tuple[Path, Path]]:
        """Those that a mechanism must make again, if it hides a folder by mounting an empty one."""
        return [(link, text) for link, text in sorted(self.links.items()) if self.access(link) == "hidden"]

    def copy(self) -> "View":
        return View(dict(self.rules), dict(self.links), self.blank, self.shares_memory)


def _links_on_the_way(path: Path) -> Iterator[tuple[Path, Path]]:
    reached, ahead = Path("/"), list(path.parts)
    followed = 0
    while ahead and followed < _MAX_LINKS:
        step = Path(os.path.normpath(reached / ahead.pop(0)))
        if step.is_symlink():
            text = step.readlink()
            yield step, text
            ahead[:0] = text.parts
            followed += 1
        else:
            reached = step
