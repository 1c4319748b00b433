"""Gets a proved change to the people who asked for it."""

from dataclasses import dataclass

from maf_ci.attest.notes import NOTES_REF, attach_note
from maf_ci.config.github import Delivery
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError, GitError, MafError
from maf_ci.core.text import inert_line, shorten
from maf_ci.engine.interface.request import RunResult
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.remote import NoAccess, Rejected, Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.pulls import Pull, PullCheckout
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.publish.suggestions import suggest
from maf_ci.report import escape
from maf_ci.report.markdown import status_comment

_NOTE_RACES = 5
# Branch protection, and rulesets.
_PROTECTION_CODES = ("GH006", "GH013")


@dataclass(frozen=True)
class Destination:
    """Where a change is to go, and how."""

    how: Delivery
    branch: str
    """The branch that the change sits on."""
    is_default_branch: bool
    checkout: PullCheckout | None
    issue: int | None

    @property
    def pull(self) -> Pull | None:
        return self.checkout.pull if self.checkout else None

    @property
    def takes_only_suggestions(self) -> bool:
        return self.pull is not None and (self.pull.fork or self.how == "suggest")

    @property
    def why_no_merge(self) -> str:
        """Empty if a merge commit could be delivered."""
        if not self.takes_only_suggestions:
            return ""
        why = "maf does not push to a fork" if self.pull and self.pull.fork else "Delivery is set to `suggest`"
        return f"{why}, and a suggestion cannot hold a merge."


@dataclass(frozen=True)
class Delivered:
    """How a change arrived."""

    how: Delivery
    account: str
    """In Markdown."""
    commit: str = ""
    """Set when origin has it."""
    opened: int | None = None


def delivery_asked(runner: Runner, settings: Settings) -> Delivery:
    match runner.input("delivery").lower() or settings.github.delivery:
        case "push" | "suggest" | "pr" as how:
            return how
        case other:
            raise ConfigError(f"The `delivery` input is {other!r}.", "Use push, suggest or pr.")


def destination_of(
    asked: ActionRequest, runner: Runner, how: Delivery, checkout: PullCheckout | None, default_branch: str
) -> Destination:
    """The pull request's branch; for an issue, the default branch; and otherwise the workflow's own."""
    ref = runner.env.get("GITHUB_REF", "")
    if checkout:
        branch = checkout.pull.branch
    elif ref.startswith("refs/heads/") and not asked.issue:
        branch = ref.removeprefix("refs/heads/")
    else:
        branch = default_branch
    return Destination(how, branch, branch == default_branch, checkout, asked.issue_number)


class Courier:
    """Delivers a change. A refused push falls back to a pull request, and that to suggestions."""

    def __init__(self, runner: Runner, api: Api, origin: Remote) -> None:
        self._runner = runner
        self._api = api
        self._origin = origin

    def deliver(self, result: RunResult, destination: Destination) -> Delivered:
        pull = destination.pull
        if pull is None:
            return self._open_pull(result, destination, "")
        if pull.fork:
            return self._suggest(result, pull, "maf does not push to a fork. ")
        if destination.how == "suggest":
            return self._suggest(result, pull, "")
        try:
            return self._push_or_fall_back(result, destination, pull)
        except NoAccess:
            with self._runner.warn_on_failure("maf could not suggest the change either"):
                self._suggest(result, pull, "")
            raise

    def _push_or_fall_back(self, result: RunResult, destination: Destination, pull: Pull) -> Delivered:
        assert result.commit is not None
        shown_branch = escape.code(destination.branch)
        why = ""
        if destination.how == "push" and destination.is_default_branch:
            why = "maf does not push to the default branch. "
        elif destination.how == "push":
            try:
                self._push(result, destination.branch, expected=result.record.started.parent)
                return Delivered("push", f"Pushed {result.commit} to {shown_branch}.", result.commit)
            except Rejected as error:
                why = f"{escape.prose(error.cause)} "
                if any(code in error.cause for code in _PROTECTION_CODES):
                    why = f"{shown_branch} is protected. {why}"
        try:
            return self._open_pull(result, destination, why)
        except NoAccess:
            raise
        except MafError as error:
            why += f"maf could not open a pull request. {escape.prose(str(error))} "
        return self._suggest(result, pull, why)

    def _push(self, result: RunResult, branch: str, *, expected: str) -> None:
        """Moves the branch and adds the note together, unless the branch has moved from `expected`."""
        assert result.commit is not None
        origin, ref = self._origin, f"refs/heads/{branch}"
        for _ in range(_NOTE_RACES):
            notes = origin.fetch_notes()
            attach_note(origin.repo, result.commit, result.attestation)
            failure = None
            try:
                origin.push({ref: result.commit, NOTES_REF: NOTES_REF}, {ref: expected})
            except NoAccess:
                raise
            except GitError as error:
                failure = error
            # A push can succeed though its reply is lost, so only origin's refs say what happened.
            tips = origin.tips(ref, NOTES_REF)
            tip = tips.get(ref, "")
            if tip and tip != expected and origin.holds(tip, result.commit):
                return
            if tip != expected:
                raise GitError(
                    f"Someone {'pushed to' if tip else 'deleted'} {branch} during the run, and maf overwrites nothing.",
                    "Ask again, to work on the branch as it is now.",
                )
            if failure is None:
                raise GitError(f"origin accepted the push, but {branch} does not hold the commit.", "Ask again.")
            if tips.get(NOTES_REF, "") == notes:
                raise failure
            # Another run added its note first. The next round puts this one on top of it.
        raise GitError(f"Other runs kept changing {NOTES_REF}.", "Ask again.")

    def _open_pull(self, result: RunResult, destination: Destination, why: str) -> Delivered:
        assert result.commit is not None
        branch = self._origin.branch_for(result.run_id)
        self._push(result, branch, expected="")
        about = ""
        if destination.issue:
            about = f"Closes #{destination.issue}."
        elif destination.pull:
            about = f"For #{destination.pull.number}."
        if result.record.merge:
            about += " Merge this with a merge commit: a squash or a rebase would lose the merge that it holds."
        subject = self._origin.repo.history.subject(result.commit)
        pull = {
            "title": shorten(inert_line(subject), 200),
            "head": branch,
            "base": destination.branch,
            "body": status_comment(result.record, delivery=about, links={"log": self._runner.run_url}),
        }

        def find() -> Json | None:
            return next(self._api.items("/pulls", head=f"{self._api.owner}:{branch}"), None)

        try:
            number = self._api.create("/pulls", pull, find)["number"]
        except MafError as error:
            error.cause += f" The commit is on the branch `{branch}`."
            raise
        return Delivered("pr", f"{why}Opened #{number} with the change, as {result.commit}.", result.commit, number)

    def _suggest(self, result: RunResult, pull: Pull, why: str) -> Delivered:
        if result.record.merge:
            raise MafError(f"{why}A suggestion cannot hold a merge.", "Let maf push, or merge the base by hand.")
        suggest(self._api, self._origin.repo, pull, result.record, "### maf's change")
        return Delivered("suggest", f"{why}Nothing was pushed: the change is suggested in a review.")
