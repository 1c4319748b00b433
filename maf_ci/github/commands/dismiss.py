"""`/maf dismiss`: lifts findings for this pull request, for as long as their code stays as it is."""

import re
from dataclasses import replace

from maf_ci.core.findings import ID_LENGTH, Dismissal, KnownFinding
from maf_ci.core.store import Store
from maf_ci.core.text import listed, one_line, shorten
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.comments import Comment
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands import review
from maf_ci.github.event import ci
from maf_ci.github.event.access import CodeGuard, Refusal
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import Ledger, dismissal_marker, read_ledger, receipt_key
from maf_ci.github.event.pulls import read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.threads import thread_of
from maf_ci.github.event.trusted import check_checkout, default_branch_name
from maf_ci.github.publish.finding_states import FindingStates
from maf_ci.github.publish.review_status import blocking_ids, mark_blocked, mark_passed
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import REVIEW_STATUS, prove_status
from maf_ci.report import escape
from maf_ci.security.anchors import Anchors

_MAX_IDS = 30
_REASON_CHARS = 300
_ID = re.compile(rf"[\s,`'\"#]*([0-9a-f]{{{ID_LENGTH}}})(?![\w-])[`'\"]?", re.IGNORECASE)


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    assert asked.comment is not None
    if asked.by_bot:
        raise Refusal("Only a person can dismiss a finding.", "Ask a maintainer.")
    pull = read_pull(api, asked)
    origin = open_origin(runner)
    check_checkout(api, origin, pull.number)
    if CodeGuard(runner, api, origin).was_pushed_to_since(asked, pull):
        raise Refusal("The branch was pushed to after the comment.", "Look at the new commits, and dismiss it again.")
    origin.fetch(pull.head)
    discussion = read_discussion(runner, api, asked)
    command = discussion.find("thread" if asked.in_thread else "comment", asked.comment["id"])
    if command is None or command.edited_at:
        raise Refusal("A dismissal counts only while its comment stands unedited.", "Comment again.")

    findings, reason = _named_findings(asked.argument, read_ledger(runner, api, discussion))
    anchors = Anchors(origin.repo, pull.head, runner.redactor)
    dismissals = [_dismissal(known, asked.actor, reason, anchors, runner) for known in findings]
    key = receipt_key(command.id, asked.in_thread, pull.head)
    thread = thread_of(asked.comment) if asked.in_thread else None
    receipt = _receipt(dismissals)
    if ci.has_failed(runner, api, pull.head, prove_status(pull.base_branch, default_branch_name(runner, api))):
        receipt += " To have the proof count this, comment `/maf prove`."
    Comment(api, pull.number, key, thread=thread).show(receipt)
    with runner.warn_on_failure("maf could not mark the finding"):
        FindingStates(api, pull.number, discussion).dismiss(dismissals)

    if not _lift_from_status(runner, api, pull.head, dismissals):
        # Without its comment, the review posts none of its own.
        review.answer(replace(asked, verb="review", comment=None, seen_head=pull.head), runner, api, status, store)
    runner.output("outcome", "done")
    return 0


def _named_findings(argument: str, ledger: Ledger) -> tuple[list[KnownFinding], str]:
    """The findings whose ids begin the argument, and the reason that follows them."""
    findings: list[KnownFinding] = []
    rest = argument
    while (given := _ID.match(rest)) and len(findings) < _MAX_IDS:
        matching = [one.known for one in ledger.posted if one.known.id == given[1].lower()]
        if len(matching) > 1:
            raise Refusal(f"Two findings have the id {given[1]}.", "Change the code of one.")
        # A reason can begin with a word such as "defaced".
        if not matching and findings and given[1].isalpha():
            break
        if not matching:
            raise Refusal(f"This pull request has no finding {given[1]}.", _ids_to_choose_from(ledger))
        findings += matching
        rest = rest[given.end() :]
    if not findings:
        raise Refusal("`/maf dismiss` needs the id of a finding.", _ids_to_choose_from(ledger))
    return list(dict.fromkeys(findings)), one_line(rest).lstrip(":,.- ")


def _ids_to_choose_from(ledger: Ledger) -> str:
    ids = [f"`{one.known.id}`" for one in ledger.posted if one.state == "open"]
    return f"Those that are open: {listed(ids, _MAX_IDS)}." if ids else "`/maf review` posts them, each with its id."


def _dismissal(known: KnownFinding, by: str, reason: str, anchors: Anchors, runner: Runner) -> Dismissal:
    if known.is_job_secret or anchors.is_job_secret(known):
        raise Refusal(f"Finding {known.id} is in a file with a secret of the job.", "Remove the secret, and revoke it.")
    code = anchors.code_of(known)
    if not code:
        raise Refusal(f"The line of finding {known.id} is no longer there.", "There is nothing left to dismiss.")
    return Dismissal(**dict(known), code=code, by=by, reason=shorten(runner.redactor.text(reason), _REASON_CHARS))


def _receipt(dismissals: list[Dismissal]) -> str:
    names = [f"`{one.id}` ({escape.text(one.category)} in {escape.code(one.file)})" for one in dismissals]
    until = "its code changes" if len(names) == 1 else "their code changes"
    return "\n".join([*map(dismissal_marker, dismissals), f"Dismissed {', '.join(names)}, until {until}."])


def _lift_from_status(runner: Runner, api: Api, head: str, dismissals: list[Dismissal]) -> bool:
    """Returns False if only a review can tell what still blocks. One that is under way will find the dismissal."""
    status = ci.status_of(runner, api, head, REVIEW_STATUS)
    if status and status["state"] in ("success", "pending"):
        return True
    blocking = blocking_ids(status) if status else None
    if blocking is None:
        return False
    for dismissal in dismissals:
        if dismissal.id in blocking:
            blocking.remove(dismissal.id)
    if blocking:
        mark_blocked(runner, api, head, blocking)
    else:
        mark_passed(runner, api, head, f"Nothing blocks it, now that {dismissals[0].by} has dismissed what did.")
    return True
