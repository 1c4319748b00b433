"""Takes files out of the run's copy for the length of one command.

Landlock cannot hide a file inside a folder that a command may write, so the files are really moved.
"""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from maf_ci.workspace.rundir import remove_tree


@dataclass
class Trespass:
    """What a command did where it had no business. It is filled in when the `curtain` block ends."""

    replaced: list[str] = field(default_factory=list)
    """The hidden files in whose place, or in whose way, it had put something."""
    rigged_git: bool = False
    """Whether it removed `.git`, or changed the settings or hooks there."""


@contextmanager
def curtain(root: Path, hidden: Collection[str], git_dir: Path, store: Path) -> Iterator[Trespass]:
    """Inside the block the `hidden` files are in `store`, and `git_dir` is the copy's `.git`.

    The block must leave the folders of `root` open to maf. A `git_dir` that was rigged is deleted.
    """
    trespass = Trespass()
    settings = (git_dir / "config").read_bytes()
    remove_tree(store)
    store.mkdir(mode=0o700)
    moved: dict[str, Path] = {}
    try:
        for number, path in enumerate([".git", *hidden]):
            if os.path.lexists(root / path):
                moved[path] = (root / path).rename(store / str(number))
        git_dir.rename(root / ".git")
        yield trespass
    finally:
        trespass.rigged_git = not _is_as_made(root / ".git", settings)
        if trespass.rigged_git:
            remove_tree(root / ".git")
        else:
            (root / ".git").rename(git_dir)
        for path, kept in moved.items():
            if _clear_the_way(root, path):
                trespass.replaced.append(path)
            kept.rename(root / path)


def _is_as_made(git_dir: Path, settings: bytes) -> bool:
    config, hooks = git_dir / "config", git_dir / "hooks"
    try:
        if not all(stat.S_ISDIR(folder.lstat().st_mode) for folder in (git_dir, hooks)) or os.listdir(hooks):
            return False
        found = config.lstat()
        return stat.S_ISREG(found.st_mode) and found.st_size == len(settings) and config.read_bytes() == settings
    except OSError:
        return False


def _clear_the_way(root: Path, path: str) -> bool:
    """Makes the file's folders, and says whether anything had to go."""
    obstructed = False
    for parent in reversed(Path(path).parents[:-1]):
        folder = root / parent
        if os.path.lexists(folder) and not stat.S_ISDIR(folder.lstat().st_mode):
            folder.unlink()
            obstructed = True
        folder.mkdir(exist_ok=True)
    if os.path.lexists(root / path):
        remove_tree(root / path)
        obstructed = True
    return obstructed
