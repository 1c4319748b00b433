"""The commits under test, as the merge gate sees them."""

import re
from dataclasses import dataclass

from maf_ci.attest.evidence import change_digest
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.workspace.git.history import LoggedCommit
from maf_ci.workspace.repo import BOT_NAME, RUN_TRAILER, Repo

# Anywhere in the message: a squash indents the trailers, or buries them in its body.
_TRAILER = re.compile(rf"^[ \t]*{RUN_TRAILER}[ \t]*:[ \t]*(\S*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    """A commit, with the maf runs that its message and author claim."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    subject: str
    run_ids: tuple[str, ...]
    by_bot: bool
    author_email: str

    @property
    def claims_maf(self) -> bool:
        return self.by_bot or bool(self.run_ids)


def commits_between(repo: Repo, base: str, head: str) -> list[Commit]:
    """Oldest first. Both ends are commit ids."""
    commits = [_as_claimed(logged) for logged in repo.history.between(base, head)]
    if any(not commit.parents for commit in commits) and repo.history.shallow_boundary():
        raise ConfigError("This shallow clone lacks some commits of the range.", "Run `git fetch --unshallow`.")
    return commits


def is_here(repo: Repo, commit: str) -> bool:
    try:
        repo.resolve(commit)
    except ConfigError:
        return False
    return True


def change_of(repo: Repo, old: str, new: str) -> str:
    return change_digest(repo.patch(old, new))


def merged_tree(repo: Repo, one: str, other: str) -> str | None:
    """What git makes of the two commits with no driver or attribute. None on a conflict, and before git 2.38."""
    # Many ranges hold no merge, and `maf verify` must start at once.
    from maf_ci.workspace.git.merges import merge_commits

    try:
        merged = merge_commits(repo.git, repo.paths(), one, other)
    except GitError:
        return None
    return None if merged.conflicts else merged.tree


def _as_claimed(logged: LoggedCommit) -> Commit:
    return Commit(
        sha=logged.sha,
        tree=logged.tree,
        parents=logged.parents,
        subject=logged.message.partition("\n")[0],
        author_email=logged.author_email,
        run_ids=tuple(dict.fromkeys(_TRAILER.findall(logged.message))),
        # Only the name is compared, because other workflows commit under the bot's address too.
        by_bot=BOT_NAME in (logged.author.casefold(), logged.committer.casefold()),
    )
