"""Repositories in which a branch and its base have gone separate ways."""

from pathlib import Path

from tests.support import commit, git


def change(repo, files, message):
    """A content of None deletes the file, and a function edits the checkout as it likes."""
    if callable(files):
        files(repo)
        files = {}
    for name in [name for name, content in files.items() if content is None]:
        Path(repo, name).unlink()
    return commit(repo, {name: content for name, content in files.items() if content is not None}, message)


def diverge(repo, branch, base):
    """Leaves `feature` checked out, one commit beside `main`."""
    git(repo, "branch", "feature")
    change(repo, base, "The base's reason")
    git(repo, "checkout", "-q", "feature")
    change(repo, branch, "The branch's reason")
    return repo


def parents(repo, commit):
    return git(repo, "rev-parse", f"{commit}^@").split()


def both_tips(repo):
    return git(repo, "rev-parse", "feature", "main").split()
