"""Tells each review thread that a run worked on what came of it."""

import re
from collections.abc import Sequence

from maf_ci.core.events import NodeFinished, ReviewThread
from maf_ci.core.record import RunRecord
from maf_ci.core.text import shorten
from maf_ci.engine.interface.request import RunResult
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import Comment
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.threads import SETTLED
from maf_ci.report import escape, view

_ACCOUNT_CHARS = 3000
# Models dress it as a list's item, a heading, code or bold text, and end it with a colon, a dash or the line.
_HEADING = r"^[-\d. \t*_`#]*Thread[ `]+({labels})[*_`]*(?::[*_`]*(?=\s)| [-\u2013\u2014]|[ \t]*$)"


def reply_in_threads(runner: Runner, api: Api, asked: ActionRequest, result: RunResult, commit: str) -> None:
    """`commit` is the one that origin now holds, if any. A run that waits for approval replies once it goes on."""
    threads = result.record.started.origin.threads
    if not (asked.pull and threads) or result.outcome in ("needs-approval", "error"):
        return
    accounts = accounts_of(result.record, threads)
    for thread in threads:
        account = accounts.get(thread.label, "")
        # The run's id makes it a new reply for each run, and one only.
        key = f"thread {result.run_id} {thread.id} {SETTLED if commit and account else 'open'}"
        with runner.warn_on_failure("maf could not reply in a review thread"):
            reply = _reply(thread, account, result, commit)
            Comment(api, asked.pull, key, thread=thread.id, is_new=True).show(reply)


def accounts_of(record: RunRecord, threads: Sequence[ReviewThread]) -> dict[str, str]:
    """The model's words on each thread, by its label. A thread without a label is the only one, and gets them all."""
    assert record.finished is not None
    accounts = {"": record.finished.explanation}
    labels = [thread.label for thread in threads if thread.label]
    if not labels:
        return accounts
    heading = re.compile(_HEADING.format(labels="|".join(map(re.escape, labels))), re.MULTILINE)
    for words in [node.last_words or node.output for node in record.all(NodeFinished)]:
        _, *pieces = heading.split(words)
        accounts |= {label: account.strip() for label, account in zip(pieces[::2], pieces[1::2], strict=True)}
    return accounts


def _reply(thread: ReviewThread, account: str, result: RunResult, commit: str) -> str:
    """maf's own word on what happened stands beside the model's, which may claim anything."""
    words = escape.paragraphs(shorten(account, _ACCOUNT_CHARS))
    if not result.deliverable:
        verdict = f"**Nothing was changed.** {escape.prose(shorten(result.finished.reason, 400))}"
        if result.changed_files:
            verdict = f"**{view.headline(result.record)}, so nothing was pushed.** See maf's status comment."
        return f"{verdict}\n\nThe model's account: {words}" if words else verdict
    change = f"Commit {commit}" if commit else "The change that maf suggests in its review"
    touches = "changes" if thread.path in result.changed_files else "does not change"
    return f"{words or 'The model said nothing about this thread.'}\n\n<sub>{change} {touches} this file.</sub>"
