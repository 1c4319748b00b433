"""Who may start a run, and on which code."""

from datetime import UTC, datetime
from urllib.parse import quote

from maf_ci.config.settings import Settings
from maf_ci.core.errors import MafError
from maf_ci.github.client.api import Api, ApiError
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.pulls import Pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.workspace.sandbox import probe


class Refusal(MafError):
    """maf will not do what was asked. Nothing has run."""

    exit_status = 1


def can_write(api: Api, login: str) -> bool:
    try:
        access = api.get(f"/collaborators/{quote(login, safe='')}/permission")
        return access.get("permission") in ("admin", "write")
    except ApiError as error:
        if error.status != 404:
            raise
        return False


def is_allowed_bot(login: str, settings: Settings) -> bool:
    allowed = {name.lower().removesuffix("[bot]") for name in settings.github.allowed_bots}
    return login.lower().removesuffix("[bot]") in allowed


class CodeGuard:
    """Refuses to run a pull request's code that the settings forbid, or that nobody asked for."""

    def __init__(self, runner: Runner, api: Api, origin: Remote) -> None:
        self._runner = runner
        self._api = api
        self._origin = origin

    def check(self, asked: ActionRequest, pull: Pull, settings: Settings) -> None:
        if not pull.is_open:
            raise Refusal("This pull request is closed.", "Reopen it, and comment again.")
        if pull.fork:
            _check_fork(settings)
        if self.was_pushed_to_since(asked, pull):
            raise Refusal(
                f"The branch was pushed to after the {'comment' if asked.comment else 'event'}, "
                f"so nobody asked for commit {pull.head[:12]} to be run.",
                "Look at the new commits, and ask again.",
            )

    def was_pushed_to_since(self, asked: ActionRequest, pull: Pull) -> bool:
        if asked.seen_head:
            return asked.seen_head != pull.head
        if not asked.comment:
            return False
        if not asked.comment.get("created_at"):
            self._cannot_tell(pull, "The event does not say when the comment was made")
            return False
        pushed = self._push_time(pull)
        commented = datetime.fromisoformat(asked.comment["created_at"])
        # Times are whole seconds. In the same second, a fork is refused, and a branch of this repository is not.
        return pushed >= commented if pull.fork else pushed > commented

    def _push_time(self, pull: Pull) -> datetime:
        """When the head arrived, by GitHub's log of pushes. Without that log, the latest time that it could have."""
        try:
            source = self._api.for_repository(pull.head_repository or self._api.repository)
            last = next(source.items("/activity", ref=f"refs/heads/{pull.branch}", per_page=1), None)
            if last and last["after"] == pull.head:
                return datetime.fromisoformat(last["timestamp"])
        except (MafError, LookupError) as error:
            self._runner.log(f"maf could not read GitHub's log of pushes, and goes by other times: {error}")
        self._origin.fetch(pull.head)
        # An author chooses the commit's date, so it can only ever count against the commit.
        committed = datetime.fromtimestamp(self._origin.repo.history.committed_at(pull.head), UTC)
        if pull.last_push_at_most:
            return max(committed, datetime.fromisoformat(pull.last_push_at_most))
        self._cannot_tell(pull, "GitHub does not say when the branch was last pushed to")
        return committed

    def _cannot_tell(self, pull: Pull, why: str) -> None:
        """Refuses a fork. Whoever can push to a branch of this repository could have given the command too."""
        cause = f"{why}, so maf cannot rule out a push after the comment."
        if pull.fork:
            raise Refusal(cause, "Push the commits to a branch of this repository, and ask there.")
        self._runner.warn(cause)


def _check_fork(settings: Settings) -> None:
    if not settings.github.forks:
        raise Refusal(
            "This pull request comes from a fork, and maf does not run a fork's code.",
            "To allow it, set `github.forks: true` in .maf/config.yaml on the default branch.",
        )
    isolation = probe(settings.sandbox)
    if not (isolation.filesystem and isolation.processes):
        raise Refusal(
            "A fork's code runs only in the full sandbox, which is not in force here.",
            "`command: doctor` shows what this runner can enforce.",
        )
