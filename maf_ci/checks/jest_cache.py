"""Spares a proof's experiments Jest's cold start, which takes several times as long as the few tests that they run."""

import os
import shutil
from pathlib import Path

from maf_ci.workspace.rundir import remove_tree


class JestCache:
    """A copy of what Jest compiled on a trusted tree, kept where no command can alter it."""

    def __init__(self, tmp: Path, private: Path) -> None:
        self._tmp = tmp
        self._private = private

    def keep(self) -> None:
        """Call it only while none but trusted code has run."""
        _copy_caches(self._tmp, self._private)

    def lend(self) -> None:
        """The next scrub takes the copy away again."""
        _copy_caches(self._private, self._tmp)


def _copy_caches(source: Path, target: Path) -> None:
    for cache in source.glob("jest_*"):
        copy = target / cache.name
        # A link could lead to a folder that commands may not read.
        if cache.is_symlink() or not cache.is_dir() or os.path.lexists(copy):
            continue
        try:
            shutil.copytree(cache, copy, symlinks=True)
        except OSError:
            remove_tree(copy)
