"""The commits under test, as the merge gate sees them."""

import re
from dataclasses import dataclass

from maf_ci.attest.evidence import change_digest
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.workspace.repo import BOT_NAME, RUN_TRAILER, Repo

# Anywhere in the message: a squash indents the trailers, or buries them in its body.
_TRAILER = re.compile(rf"^[ \t]*{RUN_TRAILER}[ \t]*:[ \t]*(\S*)", re.IGNORECASE | re.MULTILINE)
_FORMAT = "%H%n%T%n%P%n%an%n%cn%n%B"


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    subject: str
    run_ids: tuple[str, ...]
    by_bot: bool

    @property
    def claims_maf(self) -> bool:
        return self.by_bot or bool(self.run_ids)


def commits_between(repo: Repo, base: str, head: str) -> list[Commit]:
    """Oldest first. Both ends are commit ids."""
    plain = ("--no-show-signature", "--no-notes", "--encoding=UTF-8")
    log = repo.git("log", "-z", "--reverse", "--topo-order", *plain, f"--format={_FORMAT}", f"{base}..{head}", "--")
    commits = [_parse(entry) for entry in log.decode(errors="replace").split("\0") if entry]
    if any(not commit.parents for commit in commits) and repo.text("rev-parse", "--is-shallow-repository") == "true":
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
    """What git makes of the two commits unaided. None on a conflict, and before git 2.38."""
    try:
        return repo.text("merge-tree", "--write-tree", "--no-messages", one, other)
    except GitError:
        return None


def _parse(entry: str) -> Commit:
    sha, tree, parents, *names, message = entry.split("\n", 5)
    return Commit(
        sha=sha,
        tree=tree,
        parents=tuple(parents.split()),
        subject=message.partition("\n")[0],
        run_ids=tuple(dict.fromkeys(_TRAILER.findall(message))),
        # By name alone: other workflows commit under the bot's address.
        by_bot=any(name.casefold() == BOT_NAME for name in names),
    )
