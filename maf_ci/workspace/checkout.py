"""The user's own checkout: reading its working state, and the few things that maf writes there."""

import fcntl
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.workspace.leftout import RUNTIME_STATE, LeftOut
from maf_ci.workspace.repo import Repo, join_paths, split_paths


@dataclass(frozen=True)
class GitPaths:
    """Where a checkout keeps its parts. For a linked worktree, `own` and `common` differ."""

    own: Path
    common: Path
    object_format: str

    @classmethod
    def of(cls, repo: Repo) -> "GitPaths":
        listing = repo.text("rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
        own, common, object_format = listing.split("\n")
        return cls(Path(own), (repo.root / common).resolve(), object_format)

    @property
    def objects(self) -> Path:
        return self.common / "objects"

    def copy_index(self, target: Path) -> None:
        if (self.own / "index").exists():
            # Git compares the index's own time with its entries' to notice edits made within one second.
            shutil.copy2(self.own / "index", target)


def hide_state(repo: Repo) -> None:
    """Keeps maf's runtime state in `.maf/` out of `git status`, without adding a file to the checkout."""
    exclude = GitPaths.of(repo).common / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    with exclude.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        present = file.read().splitlines()
        if missing := [rule for path in RUNTIME_STATE if (rule := f"/{path}".encode()) not in present]:
            file.write(b"\n".join([b"", b"# maf's records of its runs", *missing, b""]))


def starting_commit(repo: Repo) -> str:
    """HEAD or, if there are uncommitted edits, a new commit on it that holds them. No ref or index changes."""
    try:
        head, head_tree = repo.text("rev-parse", "HEAD^{commit}", "HEAD^{tree}").split()
    except GitError as error:
        raise ConfigError(f"{repo.root} has no commits yet.", "Make a first commit, then run maf again.") from error
    with tempfile.TemporaryDirectory(prefix="maf-index-") as folder:
        index = Path(folder, "index")
        GitPaths.of(repo).copy_index(index)
        env = {"GIT_INDEX_FILE": str(index)}
        if not index.exists():
            repo.git("read-tree", head, env=env)
        fields = split_paths(
            repo.git_as_user("diff-files", "-z", "--name-status", "--ignore-submodules=dirty", env=env)
        )
        if "U" in fields[::2]:
            raise ConfigError(
                f"{fields[fields[::2].index('U') * 2 + 1]} has an unresolved merge conflict.",
                "Resolve it and `git add` it, or abort the merge.",
            )
        left_out = LeftOut()
        skipped = [f"--exclude={pattern}" for pattern in left_out.patterns()]
        others = split_paths(repo.git_as_user("ls-files", "-z", "--others", "--exclude-standard", *skipped, env=env))
        # A name that ends in a slash is another repository.
        added = [path for path in others if not path.endswith("/") and path not in left_out]
        edits = list(zip(fields[::2], fields[1::2], strict=True))
        if deleted := [path for status, path in edits if status == "D"]:
            repo.git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(deleted), env=env)
        if written := [path for status, path in edits if status != "D"] + added:
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            repo.git_as_user(*update, stdin=join_paths(written), env=env)
        tree = repo.text("write-tree", env=env)
    if tree == head_tree:
        return head
    # Not under the bot's name, for which the merge gate would demand an attestation.
    names = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "Local changes")
    return repo.text("commit-tree", tree, "-p", head, "-m", "Uncommitted changes that maf started from", env=names)


def apply_to_checkout(repo: Repo, old_tree: str, new_tree: str) -> None:
    """Makes the change in the user's files, all of it or none. The index and HEAD stay as they are."""
    if patch := repo.patch(old_tree, new_tree):
        try:
            repo.git_as_user("apply", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            raise GitError(
                f"The files changed during the run, so its change was not applied ({error.cause}).",
                "Merge the run's branch instead.",
            ) from error


def personal_ignores(repo: Repo, paths: GitPaths) -> bytes:
    """The ignore rules that no commit holds: the user's global ones, then the clone's."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
    setting = repo.git_as_user("config", "--default", str(default), "core.excludesFile")
    files = (repo.root / os.path.expanduser(os.fsdecode(setting).rstrip("\n")), paths.common / "info" / "exclude")
    return b"".join(file.read_bytes() + b"\n" for file in files if os.path.isfile(file))
