"""The action's entry point: reads the event, checks who asked, starts the command, and says when it fails."""

import importlib
import os
import signal
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maf_ci.core.errors import MafError
from maf_ci.core.store import Store
from maf_ci.core.text import shorten
from maf_ci.github.client.api import Api, connect
from maf_ci.github.client.checkout import open_origin, restore_ownership
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.table import COMMANDS, Answer
from maf_ci.github.event.access import Refusal, can_write, is_allowed_bot
from maf_ci.github.event.request import ActionRequest, read_request
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish.replies import react, reply
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.report import escape

_STRANGER = "maf takes commands only from people with write access to this repository. Ask a maintainer."


def run_action() -> int:
    """Returns the step's exit status."""
    runner = Runner()
    with _cancellable():
        try:
            asked = read_request(runner, COMMANDS)
            if asked is None:
                return runner.skip("This event holds no command for maf.")
            api = connect(runner)
            if not _is_authorised(asked, runner, api):
                return _turn_away(asked, runner, api)
            return dispatch(asked, runner, api)
        except (Exception, KeyboardInterrupt) as error:
            _report_failure(runner, error)
            return _exit_status(error)
        finally:
            workspace = runner.env.get("GITHUB_WORKSPACE", "")
            if os.path.isdir(workspace):
                restore_ownership(Path(workspace))


def dispatch(asked: ActionRequest, runner: Runner, api: Api) -> int:
    """Runs the verb's module in `commands/`. Whoever asked has been authorised, so a failure is answered too."""
    status = StatusComment(runner, api, asked.number)
    try:
        react(runner, api, asked)
        # Only the command that is needed is imported, so that the merge gate starts quickly.
        answer: Answer = importlib.import_module(f"maf_ci.github.commands.{asked.verb}").answer
        with _private_store(runner) as store:
            return answer(asked, runner, api, status, store)
    except (Exception, KeyboardInterrupt) as error:
        markdown = _report_failure(runner, error, status.artifact_url)
        if status.in_use:
            status.show(markdown)
        else:
            with runner.warn_on_failure("maf could not answer"):
                reply(api, asked, markdown)
        return _exit_status(error)


def _is_authorised(asked: ActionRequest, runner: Runner, api: Api) -> bool:
    """Anyone can cause a comment or a pull request's event. The other events take write access already."""
    from_pull_request_event = bool(asked.seen_head)
    safe_on_any_pull = COMMANDS[asked.verb].guards_itself
    needs_access = asked.comment or (from_pull_request_event and not safe_on_any_pull)
    if not needs_access:
        return True
    if not asked.by_bot:
        return can_write(api, asked.actor)
    trusted = load_trusted(runner, api, open_origin(runner), asked.pull)
    return is_allowed_bot(asked.actor, trusted.settings)


def _turn_away(asked: ActionRequest, runner: Runner, api: Api) -> int:
    if asked.by_bot:
        return runner.skip(f"{asked.actor} is a bot, and is not in `github.allowedBots`.")
    with runner.warn_on_failure("maf could not answer"):
        # One answer serves all strangers, so that they cannot make maf fill the thread.
        reply(api, asked, _STRANGER, key="denied")
    raise Refusal(_STRANGER)


def _report_failure(runner: Runner, error: BaseException, artifact_url: str = "") -> str:
    """Writes the log, the outputs and the job's summary. Returns the summary, for a comment."""
    if isinstance(error, MafError):
        text = str(error)
    elif isinstance(error, KeyboardInterrupt):
        text = "The job was cancelled, or ran out of time."
    else:
        text = f"Internal error: {error!r}. Please report it; MAF_DEBUG=1 prints the traceback."
    if runner.env.get("MAF_DEBUG"):
        runner.log_folded("The traceback", "".join(traceback.format_exception(error)))
    refused = isinstance(error, Refusal)
    runner.annotate("error", text, title="maf")
    runner.output("outcome", "blocked" if refused else "error")
    heading = "⛔ Not started" if refused else "❌ Could not finish"
    parts = [f"### {heading}", escape.paragraphs(shorten(runner.redactor.text(text), 4000))]
    if artifact_url:
        parts.append(f"{escape.link('The artifact', artifact_url)} holds the run's record, and any patch.")
    markdown = "\n\n".join(filter(None, (*parts, runner.log_link)))
    runner.summarise(markdown)
    return markdown


def _exit_status(error: BaseException) -> int:
    if isinstance(error, MafError):
        return error.exit_status
    return 130 if isinstance(error, KeyboardInterrupt) else 3


@contextmanager
def _private_store(runner: Runner) -> Iterator[Store]:
    """Runs keep their state outside the checkout, where a pull request could have planted a log or a memory."""
    with tempfile.TemporaryDirectory(prefix="maf-", dir=runner.temp) as folder:
        # The sandbox's user must reach an agent's program in this folder, but not the state beside it.
        Path(folder, "state").mkdir(mode=0o700)
        os.chmod(folder, 0o711)
        yield Store(Path(folder, "state"))


@contextmanager
def _cancellable() -> Iterator[None]:
    """A cancelled job gets SIGTERM, and should still say what happened."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
