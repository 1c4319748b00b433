"""What `setup` built from the source, so that it runs again, from clean, once that source has changed."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.products.installs import local_installs
from maf_ci.checks.products.recipes import COMPILED_SOURCE, EXTENSION, Recipe, Recipes, may_be_source
from maf_ci.workspace.file_set import FileSet
from maf_ci.workspace.rundir import remove_tree
from maf_ci.workspace.slate import outside_of
from maf_ci.workspace.worktree import Worktree

# Their products may land in an environment, where no look at the tree would find them.
_SCHEMA = re.compile(r"\.(?:proto|prisma)$")
_INSTALLS_A_COPY = re.compile(
    r"pip3? install (?:(?!-e\b|--editable)[^\s&;]+ )*['\"]?\.(?:[\[\s'\"]|$)|setup\.py install|--no-editable"
    r"|\b(?:go install \.|cargo install --path|make install|npm (?:i|install) (?:-g|--global) \.|npm pack|mvn install)"
)
# Dependencies, metadata and caches: an edit to the source leaves them true.
_NOT_BUILT = re.compile(
    r"(?:^|/)(?:\.(?!next$|nuxt$|output$|svelte-kit$)[^/]*|node_modules|vendor|target|__pycache__|_*version_*\.pyi?"
    r"|[^/]*\.(?:egg-info|lock|log)|[^/]*-lock\.\w+|go\.sum)$"
)
_INTERMEDIATE = re.compile(r"\.(?:o|a|d|tsbuildinfo)$")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py")


class SetupProducts:
    """Remembers what the last run of `setup` left."""

    def __init__(self, worktree: Worktree, command: str) -> None:
        self._worktree = worktree
        self._command = command
        self._left: list[str] = []
        self._recipes: list[Recipe] = []
        self._wheel_records: list[Path] = []
        self._has_run = False

    def depend_on(self, changed: Sequence[str]) -> bool:
        if _INSTALLS_A_COPY.search(self._command) and changed:
            return True
        if any(COMPILED_SOURCE.search(path) or _SCHEMA.search(path) for path in changed):
            return True
        return any(recipe.is_source(path) for recipe in self._recipes for path in changed)

    def record(self, borrowed: Collection[str], own_venv: Path) -> None:
        """Call it after setup. `borrowed` are the paths of the user's products that setup left as they were."""
        root = self._worktree.root
        untracked = self._untracked()
        venvs = [root / path for path in untracked if os.path.isfile(root / path / "pyvenv.cfg")]
        built = (path for path in untracked if not _NOT_BUILT.search(path) and root / path not in venvs)
        self._left = [path for path in built if path not in borrowed]
        self._recipes = self._recipes_of(self._left)
        self._wheel_records = []
        for install in local_installs([own_venv, *(venv for venv in venvs if not venv.is_symlink())], root):
            if install.project is not None and not install.is_editable:
                self._recipes.append(_copy_of(install.project))
            elif install.archive in untracked or posixpath.dirname(install.archive) in untracked:
                self._recipes.append(Recipe(may_be_source))
                self._wheel_records.append(install.record)
        self._has_run = True

    def clear(self) -> None:
        """Call it before setup. Build tools go by times and version numbers, and would take old products for new."""
        if not self._has_run:
            return
        root = self._worktree.root
        for path in set(self._left).intersection(self._untracked()):
            remove_tree(root / path)
        for record in self._wheel_records:
            # pip skips a wheel whose version is installed.
            if record.resolve() == record:
                remove_tree(record)
        for path in self._worktree.files():
            # uv builds a project again only when its manifest is newer.
            if posixpath.basename(path) in _PYTHON_MANIFESTS and (root / path).resolve() == root / path:
                os.utime(root / path)

    def _untracked(self) -> list[str]:
        known = {*self._worktree.files(), *self._worktree.local_files(), *self._worktree.submodules()}
        return list(outside_of(self._worktree.root, FileSet(frozenset(known))))

    def _recipes_of(self, left: Sequence[str]) -> list[Recipe]:
        root = self._worktree.root
        recipes = Recipes(Tree(root, self._worktree.files()))
        compiles = any(EXTENSION.search(path) for path in left)
        found = []
        for path in left:
            recipe = recipes.of(path, (file.name for file in (root / path).rglob("*")))
            is_by_product = compiles and (posixpath.basename(path) == "build" or COMPILED_SOURCE.search(path))
            if recipe:
                found.append(recipe)
            elif not (is_by_product or _INTERMEDIATE.search(path) or _is_empty(root / path)):
                found.append(Recipe(may_be_source))
        return found


def _copy_of(project: str) -> Recipe:
    return Recipe(lambda path: project == "." or path.startswith(f"{project}/"))


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.lstat().st_size == 0
