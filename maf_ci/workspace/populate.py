"""Filling a separate tree: its files, its submodules, and a `.git` for commands that expect one."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from maf_ci.core.errors import GitError
from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.layout import GitPaths, make_git_dir
from maf_ci.workspace.repo import Repo


def check_out(repo: Repo, commit: str, root: Path, index: Path) -> dict[str, str]:
    """Writes the files as the user's git would, before any of the repository's code has run.

    Gives each submodule, with its commit.
    """
    private = repo.index.at(index)
    private.for_folder(root).as_user().tolerating_missing_downloads().check_out(commit)
    pins = pins_among(private.submodules())
    check_out_submodules(repo, pins, root, index)
    return pins


def pins_among(entries: Mapping[str, Entry]) -> dict[str, str]:
    """Each submodule, with its commit."""
    return {path: entry.id for path, entry in entries.items() if entry.is_submodule}


def check_out_submodules(repo: Repo, pins: Mapping[str, str], root: Path, index: Path) -> None:
    """`pins` gives each one's commit. One that the user has not checked out is an empty folder."""
    inner_index = index.with_name(f"{index.name}-sub")
    for path, pinned in pins.items():
        (root / path).mkdir(parents=True, exist_ok=True)
        if not is_checked_out(repo.root / path):
            continue
        try:
            check_out(Repo(repo.root / path), pinned, root / path, inner_index)
        except GitError as error:
            raise GitError(
                f"The submodule {path} cannot be checked out at {pinned[:12]} ({error.cause}).",
                "Run `git submodule update --init --recursive`, or fetch that commit in it.",
            ) from error
        inner_index.unlink()


def is_checked_out(submodule: Path) -> bool:
    return (submodule / ".git").exists() and submodule.resolve() == submodule


def add_disposable_git(source: GitPaths, commit: str, packed_refs: bytes, root: Path, index: Path) -> None:
    """Gives tools such as setuptools-scm and pre-commit a history and tags. maf never reads this `.git`."""
    git_dir = root / ".git"
    make_git_dir(git_dir, source, commit)
    (git_dir / "packed-refs").write_bytes(packed_refs)
    shutil.copy2(index, git_dir / "index")
