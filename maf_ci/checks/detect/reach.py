"""What a package of a Node workspace can be broken by. Packages often import each other without declaring it."""

import posixpath
import re
from collections.abc import Collection, Mapping

from maf_ci.checks.detect.tree import Tree

_SOURCE = r".*\.(?:[cm]?[jt]sx?|vue|svelte)"
_IMPORTED = re.compile(r"""(?:from|import|require)[ (]*["']([^"'\n]{1,300})["']""")
_PACKAGE_NAME = re.compile(r"(?:@[^/]+/)?[^/]+")


class Reach:
    """Follows a workspace's packages to those that they declare or import, and to code that lies in none."""

    def __init__(self, members: Mapping[str, Tree], declared: Mapping[str, Collection[str]]) -> None:
        self._members = members
        self._by_folder = {member.folder: name for name, member in members.items()}
        self._packages = {name: members.keys() & declared[name] for name in members}
        self._elsewhere: dict[str, set[str]] = {name: set() for name in members}
        for name, member in members.items():
            for file in member.matching(_SOURCE):
                for imported in _IMPORTED.findall(member.text(file)):
                    self._note(name, member.path(file), imported)

    def paths_of(self, name: str) -> list[str]:
        """In gitignore syntax, with the package's own folder first."""
        used = [name]
        for current in used:
            used += sorted(self._packages[current] - set(used))
        elsewhere = {path for one in used for path in self._elsewhere[one]}
        return [*(f"/{self._members[one].folder}/" for one in used), *sorted(elsewhere)]

    def _note(self, name: str, file: str, imported: str) -> None:
        if not imported.startswith("../"):
            self._packages[name] |= self._members.keys() & _PACKAGE_NAME.findall(imported)[:1]
            return
        target = posixpath.normpath(posixpath.join(posixpath.dirname(file), imported))
        folder = target
        while folder and folder not in self._by_folder:
            folder = posixpath.dirname(folder)
        if folder:
            self._packages[name].add(self._by_folder[folder])
        elif not target.startswith("."):
            # The files beside it are likely to be imported in turn, and the import may lack its file's ending.
            beside = posixpath.dirname(target)
            self._elsewhere[name].add(f"/{beside}/" if beside else f"/{target}*")
