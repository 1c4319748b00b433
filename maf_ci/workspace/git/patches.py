"""Applies a patch to plain files, outside any repository."""

import os
from pathlib import Path

from maf_ci.workspace.git.command import Git


def paths_in_patch(folder: Path, patch: bytes, *, strip: int, reverse: bool) -> list[str]:
    """The names that the patch writes to. `strip` leading folders are dropped."""
    direction = ["--reverse"] if reverse else []
    rows = _outside_git(folder).records(*_apply(strip), "--numstat", "-z", *direction, stdin=patch)
    return [row.split("\t", 2)[2] for row in rows]


def apply_patch(folder: Path, patch: bytes, *, strip: int) -> None:
    _outside_git(folder)(*_apply(strip), stdin=patch)


def _outside_git(folder: Path) -> Git:
    return Git(folder).with_variables(GIT_DIR=os.devnull)


def _apply(strip: int) -> list[str]:
    return ["apply", f"-p{strip}", "--whitespace=nowarn"]
