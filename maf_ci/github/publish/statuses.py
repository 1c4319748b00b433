"""The statuses that maf sets on commits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from maf_ci.core.text import one_line, shorten
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.runner import Runner
from maf_ci.github.event import ci

FIX_STATUS = "maf/fix"
ASK_STATUS = "maf/ask"
RUN_STATUS = "maf/run"
"""On the commit that a fix or a task starts from. It tells how the run stands, and never judges that commit."""
REVIEW_STATUS = ci.REVIEW_STATUS
VERIFY_STATUS = "maf/verify"
PROVE_STATUS = "maf/prove"

# GitHub refuses a status whose description holds such a character, as most emoji are.
_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")


def verify_status(target: str, default_branch: str) -> str:
    """A status belongs to a commit, so a pass against one branch must not replace a failure against another."""
    return VERIFY_STATUS if target == default_branch else f"{VERIFY_STATUS} ({target})"


def prove_status(target: str, default_branch: str) -> str:
    return PROVE_STATUS if target == default_branch else f"{PROVE_STATUS} ({target})"


def set_status(runner: Runner, api: Api, commit: str, context: str, state: str, description: str) -> bool:
    """Returns whether it was set. A failure is only a warning."""
    description = _FOUR_BYTES.sub("\N{REPLACEMENT CHARACTER}", one_line(description))
    status = {"state": state, "context": context, "description": shorten(description, 130)}
    if runner.run_url:
        status["target_url"] = runner.run_url

    def find() -> Json | None:
        latest = api.items(f"/commits/{commit}/status", "statuses")
        return next((each for each in latest if status.items() <= each.items()), None)

    with runner.warn_on_failure(f"maf could not set {context}"):
        api.create(f"/statuses/{commit}", status, find)
        return True
    return False


@contextmanager
def pending(runner: Runner, api: Api, commit: str | None, context: str) -> Iterator[None]:
    """Shows a run in progress on a pull request's head. The block sets the ending, unless it raises."""
    try:
        if commit:
            runner.note_pending(commit, context)
            set_status(runner, api, commit, context, "pending", "maf is at work.")
        yield
    except BaseException:
        if commit:
            mark_unfinished(runner, api, commit, context)
        raise


def mark_unfinished(runner: Runner, api: Api, commit: str, context: str) -> None:
    """A review or a proof that did not finish is no pass. Any other run's failure is not the fault of the commit."""
    if context == REVIEW_STATUS:
        set_status(
            runner, api, commit, context, "error", "The review did not finish. Comment /maf review to try again."
        )
    elif context.startswith(PROVE_STATUS):
        set_status(runner, api, commit, context, "error", "The proof did not finish. Comment /maf prove to try again.")
    else:
        set_status(runner, api, commit, context, "success", "Could not finish: see the job's log.")


def settle(runner: Runner, api: Api, commit: str, context: str) -> None:
    """Ends a status that this job left pending. Another job's is its own affair."""
    status = ci.status_of(runner, api, commit, context)
    if status and status["state"] == "pending" and (status.get("target_url") or "") == runner.run_url:
        mark_unfinished(runner, api, commit, context)
