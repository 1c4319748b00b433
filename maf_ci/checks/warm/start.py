"""Saves what one run's install left, and puts a copy of it in a later run that would have installed the same."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from maf_ci.checks.manifests import LOCK_FILE, MANIFEST
from maf_ci.checks.products.product import stamp_of
from maf_ci.checks.warm.archive import contents_of, unpack
from maf_ci.checks.warm.inputs import ReadWatch
from maf_ci.checks.warm.store import Record, Store
from maf_ci.core.ids import digest
from maf_ci.workspace.rundir import remove_tree
from maf_ci.workspace.toolchains import host_environment
from maf_ci.workspace.worktree import Worktree

_FORMAT = 1
_DAY = 24 * 3600
_PROGRAMS = ("python", "python3", "uv", "poetry", "node", "npm", "pnpm", "yarn", "go", "cargo", "cc")
# Installers copy out of these, so an environment works without them.
_DOWNLOADS = re.compile(
    r"/home/(?:\.cache/(?:uv|pip|pypoetry/(?:cache|artifacts)|pnpm|yarn)|\.npm/_(?:cacache|logs))$"
    r"|[/.]pnpm[/-]store/v\d+/(?:files|index)$|/tmp/node-compile-cache$"
)


class WarmStart:
    """The cache, as one run of `setup` sees it. Make it before any command, with an empty home folder.

    A layer is named by the command that makes it. No fault of the cache fails a run: it only starts cold.
    """

    def __init__(self, worktree: Worktree, store: Store, circumstances: object, *, may_save: bool) -> None:
        """`circumstances` holds all else that steers an install, as JSON."""
        self._worktree = worktree
        self._store = store
        self._may_save = may_save
        self._entries = worktree.repo.objects.entries(worktree.tree)
        self._stamps = {top: stamp_of(worktree.root / top) for top in self._tops_in_tree()}
        self._circumstances = circumstances
        self._key = self._common_key()
        self._watch: ReadWatch | None = None
        self._read_earlier: dict[str, str] = {}

    def holds(self, layer: str) -> bool:
        return self._find(layer) is not None

    def restore(self, layer: str) -> bool:
        found = self._find(layer)
        if not found:
            return False
        archive, record = found
        directory = self._worktree.directory
        try:
            file = archive.open("rb")
        except OSError:
            return False
        self._store.note_used(archive)
        with file, contextlib.suppress(OSError, subprocess.CalledProcessError):
            for top in record.packed.tops:
                remove_tree(directory / top)
            unpack(file, record.packed, directory)
            self._read_earlier |= record.inputs.read
            return True
        for top in record.packed.tops:
            remove_tree(directory / top)
        with contextlib.suppress(OSError):
            self._store.remove(archive)
        return False

    def watch(self) -> None:
        """Call it before each command whose work a layer may come to hold."""
        if self._may_save and not self._watch:
            self._watch = ReadWatch(self._worktree.root, self._entries, self._worktree.scratch)

    def save(self, layer: str, places: Sequence[Path], *, with_downloads: bool = True) -> None:
        if not self._watch:
            return
        directory = self._worktree.directory
        tops = [str(place.relative_to(directory)) for place in places]
        # Without a lock file, a new release of a dependency is what CI would get.
        lifetime = 14 * _DAY if any(map(LOCK_FILE.search, self._entries)) else _DAY
        with contextlib.suppress(OSError, ValueError, subprocess.CalledProcessError):
            contents = contents_of(directory, tops, None if with_downloads else _DOWNLOADS)
            if contents.paths:
                self._store.add(self._key_of(layer), contents, self._watch.inputs(self._read_earlier), lifetime)

    def in_home(self) -> list[Path]:
        return [*self._worktree.home.iterdir(), *self._worktree.tmp.iterdir()]

    def in_tree(self) -> list[Path]:
        """What commands have added to the tree, or changed among the files that git does not track."""
        root = self._worktree.root
        tops = self._tops_in_tree()
        return [root / top for top in tops if top not in self._stamps or self._stamps[top] != stamp_of(root / top)]

    def _find(self, layer: str) -> tuple[Path, Record] | None:
        for archive, record in self._store.entries(self._key_of(layer)):
            places = [self._worktree.directory / top for top in record.packed.tops]
            fits = all(place.parent.is_dir() and place.parent.resolve() == place.parent for place in places)
            fits = fits and self._tracked.isdisjoint(places)
            if fits and record.packed.host_is_unchanged and record.inputs.hold_for(self._entries):
                return archive, record
        return None

    @cached_property
    def _tracked(self) -> set[Path]:
        """The tree's own files and folders, which no layer may replace."""
        files = [self._worktree.root / path for path, entry in self._entries.items() if entry.is_blob]
        return {*files, *(above for folder in {file.parent for file in files} for above in (folder, *folder.parents))}

    def _tops_in_tree(self) -> list[str]:
        return self._worktree.strays()

    def _key_of(self, layer: str) -> str:
        return digest([self._key, layer])[:32]

    def _common_key(self) -> str:
        worktree = self._worktree
        manifests = {path: one.id for path, one in self._entries.items() if MANIFEST.search(path) or one.is_submodule}
        untracked = {top: _content_of(worktree.root / top) for top in self._stamps if top not in self._entries}
        programs = [os.path.realpath(found) for found in map(shutil.which, _PROGRAMS) if found]
        return digest(
            {
                "format": _FORMAT,
                "checkout": str(worktree.repo.root),
                "runs": str(worktree.directory.parent),
                "manifests": manifests,
                "untracked": untracked,
                "programs": {program: os.stat(program).st_mtime_ns for program in programs},
                "variables": host_environment(),
                "circumstances": self._circumstances,
            }
        )


def _content_of(place: Path) -> object:
    """For the user's own files and borrowed products, which have no id in git."""
    if place.is_symlink():
        return os.readlink(place)
    if place.is_dir():
        return {child.name: _content_of(child) for child in place.iterdir()}
    if not place.is_file():
        return None
    with place.open("rb") as content:
        return [hashlib.file_digest(content, "sha256").hexdigest(), os.access(place, os.X_OK)]
