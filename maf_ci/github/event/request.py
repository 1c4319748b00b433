"""What an event asks maf to do."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from maf_ci.core.errors import ConfigError
from maf_ci.github.client.api import Json, is_bot
from maf_ci.github.client.comments import MARKER
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.slash import Command, parse_command

_COMMENT_EVENTS = ("issue_comment", "pull_request_review_comment")
_AUTOMATIC = {
    "pull_request": "review",
    "pull_request_target": "review",
    "merge_group": "verify",
    "workflow_run": "verify",
}


@dataclass(frozen=True)
class Verb:
    """How a command may be asked for."""

    help: str = ""
    """What `/maf help` says that it does."""
    _: KW_ONLY
    argument: str = ""
    """How `/maf help` writes what follows the verb."""
    in_comments: bool = True
    """A comment can give it. Otherwise only a workflow can, with the `command` input."""
    as_input: bool = True
    """It is a value of the `command` input."""
    guards_itself: bool = False
    """It is safe on a stranger's pull request, or refuses one. Otherwise that event's sender needs write access."""


@dataclass(frozen=True)
class ActionRequest:
    """A command, with who gave it and what it is about."""

    verb: str
    argument: str = ""
    actor: str = ""
    by_bot: bool = False
    pull: int | None = None
    issue: Json | None = None
    """A plain issue, as it stood when the comment was made."""
    comment: Json | None = None
    in_thread: bool = False
    seen_head: str = ""
    """The pull request's head when the event happened, where the event says."""
    unasked: bool = False
    """CI failed, and nobody gave a command."""

    @property
    def issue_number(self) -> int | None:
        return self.issue["number"] if self.issue else None

    @property
    def number(self) -> int | None:
        """The issue or pull request where maf answers."""
        return self.issue_number or self.pull


def read_request(runner: Runner, verbs: Mapping[str, Verb]) -> ActionRequest | None:
    """None for an event that is not meant for maf."""
    try:
        return _read(runner, verbs)
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"The {runner.event_name} event lacks a field that GitHub sends ({error})."
        raise ConfigError(cause, "Check GITHUB_EVENT_NAME and GITHUB_EVENT_PATH.") from error


def _read(runner: Runner, verbs: Mapping[str, Verb]) -> ActionRequest | None:
    name, event = runner.event_name, runner.event
    command_input = runner.input("command").lower() or "auto"
    if name in _COMMENT_EVENTS:
        command = _in_comment(event, command_input, verbs)
        if command is None:
            return None
        comment, issue = event["comment"], event.get("issue")
        who = comment["user"]
    else:
        command = _in_inputs(runner, command_input, verbs)
        comment, issue = None, None
        who = event.get("sender")
    if command.verb not in verbs:
        known = ", ".join(["auto", *(each for each, verb in verbs.items() if verb.as_input)])
        raise ConfigError(f"The `command` input is {command.verb!r}.", f"Use one of: {known}.")
    who = who or {"login": runner.env.get("GITHUB_ACTOR", "")}

    pull = event.get("pull_request")
    if not pull and issue and "pull_request" in issue:
        # GitHub sends a comment in a pull request's conversation as one on an issue.
        pull = issue
    return ActionRequest(
        verb=command.verb,
        argument=command.argument,
        actor=who["login"],
        by_bot=is_bot(who),
        pull=pull["number"] if pull else _pull_number(runner.input("pull-request")),
        issue=None if pull else issue,
        comment=comment,
        in_thread=name == "pull_request_review_comment",
        seen_head=_seen_head(runner),
    )


def _in_comment(event: Json, command_input: str, verbs: Mapping[str, Verb]) -> Command | None:
    body = (event.get("comment") or {}).get("body") or ""
    if event.get("action") != "created" or body.startswith(MARKER):
        return None
    command = parse_command(body)
    if command is None:
        return None
    if command.verb not in verbs and command.reads_as_question:
        command = Command("ask", command.typed)
    # `auto` and `fix` take every command. Any other value takes only its own.
    if command_input not in ("auto", "fix"):
        return command if command.verb == command_input else None
    if command.verb == "help":
        return Command("help")
    if command.verb in verbs and verbs[command.verb].in_comments:
        return command
    # The help says that there is no such command.
    return Command("help", command.verb)


def _in_inputs(runner: Runner, command_input: str, verbs: Mapping[str, Verb]) -> Command:
    name = _AUTOMATIC.get(runner.event_name) if command_input == "auto" else command_input
    if name is None:
        raise ConfigError(f"A {runner.event_name} event does not say what maf should do.", "Set the `command` input.")
    if name in verbs and not verbs[name].as_input:
        remedy = f"Comment `/maf {name}` instead." if verbs[name].in_comments else "Use `fix`."
        raise ConfigError(f"`{name}` is not a value of the `command` input.", remedy)
    if name == "fix" and _follows_a_pull_requests_ci(runner):
        name = "unasked"
    return Command(name, runner.input("instruction"))


def _follows_a_pull_requests_ci(runner: Runner) -> bool:
    """After a run on the default branch, `fix` works on that branch, as it does on a schedule."""
    if runner.event_name != "workflow_run" or runner.input("pull-request"):
        return False
    run = runner.event["workflow_run"]
    is_default_branch = run.get("head_branch") == (runner.event.get("repository") or {}).get("default_branch")
    return str(run.get("event")).startswith("pull_request") or not is_default_branch


def _seen_head(runner: Runner) -> str:
    if runner.event_name == "workflow_run":
        run = runner.event["workflow_run"]
        source = (run.get("head_repository") or {}).get("full_name", "")
        if source.lower() != runner.repository.lower():
            # A stranger can cause a fork's run, so it counts as the pull request's own event.
            return str(run["head_sha"])
    pull = runner.event.get("pull_request")
    return str(pull["head"]["sha"]) if pull else ""


def _pull_number(text: str) -> int | None:
    if text and not text.removeprefix("#").isdecimal():
        raise ConfigError(f"The `pull-request` input is {text!r}.", "Give the pull request's number.")
    return int(text.removeprefix("#")) if text else None
