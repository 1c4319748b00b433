"""The checkout's `origin`."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import TypeVar

from maf_ci.attest.notes import NOTES_REF
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.text import shorten
from maf_ci.github.client import transport
from maf_ci.workspace.git.remotes import Connection
from maf_ci.workspace.repo import Repo

T = TypeVar("T")

# One git command is several requests, and fails if any of them does.
_ATTEMPTS = 2 * transport.ATTEMPTS
_PASSING_FAULT = re.compile(
    r"error: (5\d\d|429)|HTTP (5\d\d|429)|Could not resolve|Failed to connect|timed out|Connection reset"
    r"|early EOF|hung up|Empty reply|too slow|Internal Server Error|commit_refs|due to timeout",
    re.IGNORECASE,
)
# GitHub numbers its own rules, as in GH006 for a protected branch. The other reasons are git's, or an administrator's.
_NUMBERED_RULE = re.compile(r"\bGH0\d\d:")
_LASTING_REASON = re.compile(
    r"\[remote rejected\].* \(.*(declined|refusing|deny|denied|not allowed|prohibited|conflict|cannot create)"
)
_REASON = re.compile(r"\[remote rejected\] +\S+(?: -> \S+)? \((?!atomic )(.*)\)")
_SERVER_SAID = re.compile(r"^(?:git push failed: )?remote: +(?:error: )?(\S.*?)\s*$", re.MULTILINE)
_NO_ACCESS = re.compile(r"error: 40[13]|could not read Username|Authentication failed")


class NoAccess(GitError):
    """The token may not do this."""

    exit_status = 2


class Rejected(GitError):
    """origin's rules forbid the push, so trying again would not help."""


class Remote:
    """Fetches from origin and pushes to it, and outlasts passing faults."""

    def __init__(self, repo: Repo, token: str) -> None:
        self.repo = repo
        self._token = token

    def is_other_than(self, repository: str) -> bool:
        """Whether origin is another repository on a server. A folder is not: only the workflow can have chosen it."""
        address = self._url.lower().rstrip("/").removesuffix(".git")
        on_a_server = ":" in address.partition("/")[0] and not address.startswith("file:")
        return on_a_server and re.split("[:/]", address)[-2:] != repository.lower().split("/")

    def tips(self, *refs: str) -> dict[str, str]:
        """What these full ref names point at now. A ref that does not exist is left out."""
        return self._retrying(partial(self._connection.tips, refs))

    def branch_for(self, name: str) -> str:
        """`maf/NAME`, unless origin has a branch called `maf`, below which git can make no other."""
        return f"maf-{name}" if self.tips("refs/heads/maf") else f"maf/{name}"

    def fetch_branch(self, branch: str) -> str:
        ref = f"refs/heads/{branch}"
        tip = self.tips(ref).get(ref)
        if not tip:
            raise GitError(f"origin has no branch {branch}.", "It may have been deleted.")
        self.fetch(tip)
        return tip

    def fetch(self, *commits: str) -> None:
        """By sha, which pins the commit and reaches a fork's head as well as a branch's."""
        missing = self.repo.objects.missing(commits)
        if missing:
            shallow = bool(self.repo.history.shallow_boundary())
            self._retrying(partial(self._connection.fetch_commits, missing, shallow=shallow))

    def fetch_between(self, base: str, head: str) -> None:
        """Deepens a shallow clone until it holds every commit that the two do not share."""
        self.fetch(base, head)
        # None fetches all of the history.
        for more in (32, 512, None):
            boundary = self.repo.history.shallow_boundary()
            if not boundary or boundary.isdisjoint(self.repo.history.unshared(base, head)):
                return
            self._retrying(partial(self._connection.deepen, [base, head], more))

    def fetch_for_merge(self, one: str, other: str) -> None:
        """Enough history for git to merge the two as it would in a whole clone."""
        self.fetch_between(one, other)
        if self.repo.history.shallow_boundary():
            # Git first merges their merge bases, if there are several. Missing history can also make one seem several.
            for pair in combinations(self.repo.history.merge_bases(one, other), 2):
                self.fetch_for_merge(*pair)

    def fetch_notes(self) -> str:
        """Makes the local notes origin's, exactly. Returns their commit, or "" if there are none."""
        if not self.tips(NOTES_REF):
            self.repo.refs.delete(NOTES_REF)
            return ""
        self._retrying(partial(self._connection.fetch_ref, NOTES_REF))
        return self.repo.resolve(NOTES_REF)

    def push(self, updates: Mapping[str, str], expected: Mapping[str, str]) -> None:
        """All refs move or none does, and only from the `expected` values, where "" is a ref that does not exist."""
        self._retrying(partial(self._connection.push, updates, expected), level="write")

    def claim(self, refs: Sequence[str], parent: str, message: str) -> str:
        """Makes all of these refs, or none if one exists: of two jobs, one wins. Returns their commit, or ""."""
        mark = self.repo.commit(
            self.repo.resolve(parent, "tree"), parent, f"{message}\n\nUse: {secrets.token_hex(8)}\n"
        )
        try:
            self.push(dict.fromkeys(refs, mark), dict.fromkeys(refs, ""))
        except GitError:
            # A push can succeed though its reply is lost.
            holders = set(self.tips(*refs).values())
            if not holders:
                raise
            return mark if holders == {mark} else ""
        return mark

    def holds(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors."""
        if tip != commit:
            self.fetch_between(commit, tip)
        return tip == commit or self.repo.history.is_ancestor(commit, tip)

    def _retrying(self, operation: Callable[[], T], level: str = "read") -> T:
        """`level` is the access that it needs. Each is safe to repeat, since a push names the tips it expects."""
        try:
            return transport.retrying(_ATTEMPTS)(lambda: _attempt(operation, level))
        except transport.PassingFault as fault:
            raise GitError(str(fault), f"It failed {_ATTEMPTS} times. Try again later.") from fault

    @cached_property
    def _url(self) -> str:
        try:
            return self.repo.remotes.url("origin")
        except GitError as error:
            raise ConfigError("The checkout has no remote called origin.", "Use `actions/checkout`.") from error

    @cached_property
    def _connection(self) -> Connection:
        return self.repo.remotes.connect("origin", self._url, self._token)


def _attempt(operation: Callable[[], T], level: str) -> T:
    """Tells the kinds of failure apart by what git printed."""
    try:
        return operation()
    except GitError as error:
        if _NO_ACCESS.search(error.cause):
            remedy = f"Add `contents: {level}` under the job's `permissions`."
            raise NoAccess(f"The token may not {level} this repository.", remedy) from error
        if _breaks_a_rule(error.cause):
            raise Rejected(f"GitHub refused the push: {_reasons(error.cause)}.") from error
        # A rejection that names no rule is the server's own failure.
        if _PASSING_FAULT.search(error.cause) or "[remote rejected]" in error.cause:
            raise transport.PassingFault(error.cause) from error
        raise


def _breaks_a_rule(git_said: str) -> bool:
    if _NUMBERED_RULE.search(git_said):
        return True
    return bool(_LASTING_REASON.search(git_said)) and not _PASSING_FAULT.search(git_said)


def _reasons(git_said: str) -> str:
    """The server's own lines or, where it printed none, the reason beside each rejected ref."""
    reasons = _SERVER_SAID.findall(git_said) or _REASON.findall(git_said) or ["no reason"]
    return shorten(" ".join(dict.fromkeys(reasons)), 300).rstrip(".")
