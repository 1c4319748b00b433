"""What a package of a Node workspace can be broken by. Packages often import each other without declaring it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping

from maf_ci.checks.detect.tree import Tree

_SOURCE = r".*\.(?:[cm]?[jt]sx?|vue|svelte)"
_IMPORTED_PACKAGE = re.compile(r"""(?:from|import|require)[ (]*["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]""")
# Any such text counts, since a path may be joined to a folder before it is imported or read.
_UPWARD_PATH = re.compile(r"""["'`]((?:\./)?\.\./[^"'`?#\n]{1,300})["'`?#]""")


class Reach:
    """Follows a workspace's packages to those that they declare or import, and to code that lies in none."""

    def __init__(self, members: Mapping[str, Tree], declared: Mapping[str, Collection[str]]) -> None:
        self._places = {name: f"/{member.folder}/" for name, member in members.items()}
        self._trees = {self._places[name]: member for name, member in members.items()}
        self._packages = frozenset(self._trees)
        self._declared = {self._places[name]: declared[name] for name in members}
        self._used: dict[str, list[str]] = {}

    def paths_of(self, name: str) -> list[str]:
        """In gitignore syntax, with the package's own folder first."""
        places = [self._places[name]]
        seen = set(places)
        for place in places:
            fresh = [used for used in self._used_by(place) if used not in seen]
            seen.update(fresh)
            places += fresh
        # Frameworks give folders names such as `[id]`.
        return [place.replace("[", r"\[") for place in places]

    def _used_by(self, place: str) -> list[str]:
        if place not in self._trees:
            return []
        if place not in self._used:
            self._used[place] = sorted(set(self._search(place)))
        return self._used[place]

    def _search(self, place: str) -> Iterator[str]:
        names = set(self._declared.get(place, ()))
        tree = self._trees[place]
        for file in tree.matching(_SOURCE):
            text, folder = tree.text(file), posixpath.dirname(tree.path(file))
            names.update(_IMPORTED_PACKAGE.findall(text))
            for path in _UPWARD_PATH.findall(text):
                yield from self._place_of(posixpath.normpath(f"{folder}/{path}"), tree.top)
        yield from (self._places[name] for name in names if name in self._places)

    def _place_of(self, target: str, top: Tree) -> list[str]:
        """The package that holds it or else, since its neighbours are likely to be imported in turn, its folder."""
        if target == "." or target.startswith(".."):
            return []
        folder = target
        while folder and f"/{folder}/" not in self._packages:
            folder = posixpath.dirname(folder)
        if folder:
            return [f"/{folder}/"]
        # An import may name a folder, or lack its file's ending.
        parent = posixpath.dirname(target)
        for folder in filter(None, (target, parent)):
            place = f"/{folder}/"
            if place not in self._trees:
                self._trees[place] = top.below(folder)
            if self._trees[place].files:
                return [place]
        return [] if parent else [f"/{target}*"]
