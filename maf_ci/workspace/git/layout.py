"""Where a repository keeps its parts, and how a new one is made."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from maf_ci.workspace.git.command import Git


@dataclass(frozen=True)
class GitPaths:
    """Where a checkout keeps its parts. For a linked worktree, `own` and `common` differ."""

    own: Path
    common: Path
    object_format: str

    @classmethod
    def of(cls, git: Git) -> "GitPaths":
        listing = git.text("rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
        own, common, object_format = listing.split("\n")
        return cls(Path(own), (git.root / common).resolve(), object_format)

    @property
    def objects(self) -> Path:
        return self.common / "objects"

    def copy_index(self, target: Path) -> None:
        if (self.own / "index").exists():
            # Git compares the index's own time with its entries' to notice edits made within one second.
            shutil.copy2(self.own / "index", target)


def top_folder(git: Git) -> Path:
    return Path(git.text("rev-parse", "--show-toplevel"))


def make_git_dir(git_dir: Path, source: GitPaths, commit: str, config: str = "") -> None:
    """A repository at `commit` with none of the user's settings, remotes or hooks."""
    for folder in ("refs", "info", "hooks", "objects/info"):
        (git_dir / folder).mkdir(parents=True)
    detach_head(git_dir, commit)
    (git_dir / "objects/info/alternates").write_bytes(os.fsencode(source.objects) + b"\n")
    version = "0" if source.object_format == "sha1" else f"1\n[extensions]\nobjectFormat = {source.object_format}"
    (git_dir / "config").write_text(f"[core]\nbare = false\nrepositoryFormatVersion = {version}\n{config}")
    if (source.common / "shallow").exists():
        shutil.copyfile(source.common / "shallow", git_dir / "shallow")


def detach_head(git_dir: Path, commit: str) -> None:
    (git_dir / "HEAD").write_text(f"{commit}\n")


def make_repository(folder: Path, message: str, date: str = "") -> None:
    """One commit on `main`, of every file in the folder, ignored or not. With a `date`, the same files give one id."""
    git = Git(folder)
    git("init", "-q", "-b", "main", "--template=")
    git("add", "--all", "--force")
    if date:
        git = git.with_variables(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    git("commit", "-q", "--allow-empty", "-m", message)
