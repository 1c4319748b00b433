"""What a run starts from: the user's working state as a commit, and the files that are kept out of that commit."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.index import Index
from maf_ci.workspace.leftout import LeftOut
from maf_ci.workspace.populate import is_checked_out, pins_among
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.swap import recover

FindPrivate = Callable[[Sequence[str]], Mapping[str, str]]
"""Picks the uncommitted files that no commit may hold, each with the reason."""

UNCOMMITTED_AUTHOR = "Local changes"
"""Not the bot, for whose commits the merge gate demands an attestation."""

_HIDDEN_FROM_GIT = "git is told not to look at them"
_IN_SUBMODULE = "they are uncommitted work in a submodule"


@dataclass(frozen=True)
class Start:
    """The user's files, as a run takes them."""

    commit: str
    local: Mapping[str, str] = field(default_factory=dict)
    """Files that the run's commands see and that no commit holds, each with the reason."""
    unused: Sequence[str] = ()
    """Repositories that lie untracked in the checkout, and which the run does not see."""
    credentials: Sequence[str] = ()
    """Uncommitted files that sign the job in somewhere, and which the run does not see either."""


def read_start(repo: Repo, find_private: FindPrivate) -> Start:
    """The commit is HEAD or, if there are uncommitted edits, a new one on it. No ref or index changes."""
    recover(repo)
    head = _head(repo)
    with tempfile.TemporaryDirectory(prefix="maf-index-") as folder:
        index = _IndexCopy(repo, head, Path(folder, "index"))
        untracked = index.untracked()
        added = [path for path in untracked if not path.endswith("/")]
        edits = index.edits()
        local = dict.fromkeys(index.hidden_edits(), _HIDDEN_FROM_GIT)
        local |= find_private(sorted({*added, *edits, *index.staged()}))
        index.take([path for path in (*edits, *added) if path not in local], edits)
        index.put_back(list(local))
        tree = index.write_tree()
        local |= dict.fromkeys(_work_in_submodules(repo, index.submodules()), _IN_SUBMODULE)
    unused = [path for path in untracked if path.endswith("/")]
    return Start(commit_uncommitted(repo, head, tree), local, unused)


def working_tree(repo: Repo) -> str:
    """The user's files as a tree, secrets included. It is for scanning, and no ref may reach it."""
    with tempfile.TemporaryDirectory(prefix="maf-index-") as folder:
        index = _IndexCopy(repo, _head(repo), Path(folder, "index"))
        added = [path for path in index.untracked() if not path.endswith("/")]
        edits = index.edits()
        index.take([*edits, *added], edits)
        return index.write_tree()


def starting_commit(repo: Repo) -> str:
    """A commit of all the working state, for a repository that maf made itself."""
    return commit_uncommitted(repo, _head(repo), working_tree(repo))


def commit_uncommitted(repo: Repo, head: str, tree: str) -> str:
    if tree == repo.resolve(head, "tree"):
        return head
    return repo.objects.write_commit(tree, [head], "Uncommitted changes that maf started from\n", UNCOMMITTED_AUTHOR)


def _head(repo: Repo) -> str:
    try:
        return repo.refs.resolve("HEAD")
    except GitError as error:
        raise ConfigError(f"{repo.root} has no commits yet.", "Make a first commit, then run maf again.") from error


class _IndexCopy:
    """A private copy of a checkout's index."""

    def __init__(self, repo: Repo, head: str, file: Path) -> None:
        self._repo = repo
        self._head = head
        self._file = file
        self._index = repo.index.at(file)
        repo.paths().copy_index(file)
        if not file.exists():
            self._index.read_tree(head)

    def submodules(self) -> dict[str, Entry]:
        return self._index.submodules()

    def unstage_all(self) -> None:
        self._index.reset(self._head)

    def untracked(self) -> list[str]:
        """A name that ends in a slash is another repository."""
        left_out = LeftOut()
        return [path for path in self._index.as_user().untracked(ignoring=left_out.patterns()) if path not in left_out]

    def staged(self) -> list[str]:
        return self._index.differing_from(self._head)

    def edits(self) -> dict[str, str]:
        """The status letter of each file that differs from its entry."""
        edits = _differences(self._index)
        for path, status in edits.items():
            if status == "U":
                raise ConfigError(
                    f"{path} has an unresolved merge conflict.",
                    "Resolve it and `git add` it, or abort the merge and run `maf fix --base REF`.",
                )
        return edits

    def hidden_edits(self) -> list[str]:
        """The edited files among those marked skip-worktree or assume-unchanged."""
        root = self._repo.root
        present = {path: entry for path, entry in self._index.unwatched().items() if os.path.lexists(root / path)}
        if not present:
            return []
        unmarked = self._index.at(self._file.with_suffix(".unmarked"))
        unmarked.put(present)
        return [path for path in _differences(unmarked) if not (root / path).is_dir()]

    def take(self, paths: Sequence[str], edits: Mapping[str, str]) -> None:
        """Stores these files as they are on disk."""
        self._index.remove([path for path in paths if edits.get(path) == "D"])
        self._index.as_user().store([path for path in paths if edits.get(path) != "D"])

    def put_back(self, paths: Sequence[str]) -> None:
        """Makes these paths as HEAD has them, whatever was staged."""
        if paths:
            committed = self._repo.objects.entries(self._head)
            self._index.remove(paths)
            self._index.put({path: committed[path] for path in paths if path in committed})

    def write_tree(self) -> str:
        return self._index.write_tree()


def _differences(index: Index) -> dict[str, str]:
    if not index.as_user().edited(submodule_commits=True):
        return {}
    # Some of them may only have been touched.
    index.as_user().refresh()
    return index.as_user().edited(submodule_commits=True)


def _work_in_submodules(repo: Repo, entries: Mapping[str, Entry]) -> Iterator[str]:
    """The files, at any depth of submodules, that differ from the commit that the run checks out."""
    for path, pinned in pins_among(entries).items():
        if is_checked_out(repo.root / path):
            yield from (f"{path}/{inner}" for inner in _work_since(Repo(repo.root / path), pinned))


def _work_since(submodule: Repo, pinned: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="maf-index-") as folder:
        index = _IndexCopy(submodule, pinned, Path(folder, "index"))
        index.unstage_all()
        inner = index.submodules()
        yield from (path for path in index.untracked() if not path.endswith("/"))
        yield from (path for path in (*index.edits(), *index.hidden_edits()) if path not in inner)
        yield from _work_in_submodules(submodule, inner)
