"""The commits that a merge, a cherry-pick or a rebase is taking in, while git waits for the commit that ends it."""

import os
import re
from pathlib import Path

_COMMIT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"


def being_merged(git_dir: Path) -> list[str]:
    """The parents of the coming commit, other than HEAD. `git_dir` is the checkout's own."""
    # A merge with no conflict runs its hook before it writes MERGE_HEAD, and names the commits only in variables.
    named = [name.removeprefix("GITHEAD_") for name in os.environ if re.fullmatch(f"GITHEAD_{_COMMIT_ID}", name)]
    return _listed(git_dir / "MERGE_HEAD") or named


def being_replayed(git_dir: Path) -> list[str]:
    """The commit at which a cherry-pick or a rebase has stopped."""
    # Git can leave REBASE_HEAD behind when a rebase is over.
    rebasing = (git_dir / "rebase-merge").is_dir() or (git_dir / "rebase-apply").is_dir()
    return _listed(git_dir / ("REBASE_HEAD" if rebasing else "CHERRY_PICK_HEAD"))


def _listed(file: Path) -> list[str]:
    return re.findall(_COMMIT_ID, file.read_text()) if file.is_file() else []
