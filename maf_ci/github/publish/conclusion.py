"""What follows a run: delivery, commit statuses, findings, the comment and the outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from maf_ci.attest.trust import keys_at
from maf_ci.core.text import shorten
from maf_ci.engine.interface.request import RunResult
from maf_ci.github.client.api import Api
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.event import ci
from maf_ci.github.event.branches import DefaultBranch
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.publish.answers import post_question
from maf_ci.github.publish.delivery import Courier, Destination
from maf_ci.github.publish.findings import show_findings
from maf_ci.github.publish.merge_gate import MergeGate, mark_verdict
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import (
    FIX_STATUS,
    REVIEW_STATUS,
    RUN_STATUS,
    prove_status,
    set_status,
    verify_status,
)
from maf_ci.github.publish.suggestions import suggest
from maf_ci.github.publish.thread_replies import reply_in_threads
from maf_ci.report import escape, view

_MAX_NAMED_CHECKS = 30
_UNVERIFIED = (
    "### Unverified suggestion\n\n"
    "CI failed in a way that maf could not reproduce, so nothing shows that this change cures it."
)


@dataclass(frozen=True)
class Concluded:
    """How a job ends."""

    exit_status: int
    commit: str
    """The one that origin now holds, if maf pushed one."""
    opened: int | None
    """The pull request that maf opened for it."""


def publish_change(
    asked: ActionRequest,
    runner: Runner,
    api: Api,
    origin: Remote,
    result: RunResult,
    destination: Destination,
    default: DefaultBranch,
) -> tuple[list[str], str, int | None]:
    """Delivers a proved change, and shows the findings.

    Returns notes for the comment, any commit that it pushed, and any pull request that it opened.
    """
    pull = destination.pull
    head = result.record.started.parent
    notes = []
    commit, opened = "", None
    if result.deliverable:
        delivered = Courier(runner, api, origin).deliver(result, destination)
        commit, opened = delivered.commit, delivered.opened
        notes.append(delivered.account)
        runner.output("delivery", delivered.how)
        runner.output("commit", delivered.commit)
        runner.output("pull-request", delivered.opened or "")
        if delivered.commit:
            marked = _mark_commit(runner, api, origin, result, destination, default)
            merges_into = destination.branch
            if pull and delivered.how == "push":
                head, merges_into = delivered.commit, pull.base_branch
            # The caller sets these, once the comment has been written.
            marked |= {REVIEW_STATUS, prove_status(merges_into, default.name)}
            waiting = [name for name in ci.required_checks(runner, api, merges_into) if name not in marked]
            notes.append(_about_waiting_checks(waiting))
    elif pull and _is_worth_suggesting(result):
        with runner.warn_on_failure("maf could not suggest its change"):
            suggest(api, origin.repo, pull, result.record, _UNVERIFIED)
            notes.append("Nothing was pushed. The change is in a review, as an **unverified** suggestion.")
    if pull:
        show_findings(runner, api, origin.repo, result.record, read_discussion(runner, api, asked), pull.number, head)
        reply_in_threads(runner, api, asked, result, commit)
    return notes, commit, opened


def publish_result(
    asked: ActionRequest,
    runner: Runner,
    api: Api,
    status: StatusComment,
    origin: Remote,
    result: RunResult,
    destination: Destination,
    default: DefaultBranch,
) -> Concluded:
    """Publishes all that came of a run that was to change something."""
    commit, opened = "", None
    if "needs-decision" in result.finished.reasons:
        with runner.warn_on_failure("maf could not post the model's question"):
            post_question(asked, runner, api, status, origin.repo, result.record)
        # If the status comment is still there, it must not go on saying that maf is at work.
        status.show(status.render(result.record))
        exit_status = report_outcome(runner, result)
    elif asked.unasked and not _has_an_offer(result):
        runner.summarise(status.render(result.record))
        exit_status = report_outcome(runner, result)
    else:
        notes, commit, opened = publish_change(asked, runner, api, origin, result, destination, default)
        if asked.unasked:
            status.take_over()
            notes.insert(0, "maf took this up unasked, because CI failed.")
        exit_status = report_ending(runner, status, result, notes)
    if destination.pull:
        mark_ended(runner, api, RUN_STATUS, result)
    # A failed job sends mail, which is not quiet.
    return Concluded(0 if asked.unasked and result.outcome != "error" else exit_status, commit, opened)


def mark_ended(runner: Runner, api: Api, context: str, result: RunResult) -> None:
    """A status has no neutral state, and a red one would blame the author. So its words give the outcome."""
    words = f"{view.headline(result.record)}. {result.finished.reason}"
    if result.deliverable:
        words = f"{view.headline(result.record)}, in a change on top of this commit."
    set_status(runner, api, result.record.started.parent, context, "success", words)


def report_ending(runner: Runner, status: StatusComment, result: RunResult, notes: Sequence[str] = ()) -> int:
    """Writes the comment, the job's summary and the outputs. Returns the exit status."""
    record = result.record
    if record.awaits_approval and record.pending_approval:
        runner.output("approval-id", record.pending_approval.id)
        if not status.number:
            runner.warn("An approval is given in a comment, and this run has no pull request or issue.")
    status.show(status.render(record, notes))
    # Rendered again, since a failure to write the comment adds a warning.
    runner.summarise(status.render(record, notes))
    return report_outcome(runner, result)


def report_outcome(runner: Runner, result: RunResult) -> int:
    """Writes the output and the log's last line. Returns the exit status."""
    runner.output("outcome", result.outcome)
    if result.exit_status:
        runner.annotate("error", result.finished.reason, title=f"maf: {result.outcome}")
    else:
        runner.log(f"{result.outcome}: {result.finished.reason}")
    return result.exit_status


def _mark_commit(
    runner: Runner, api: Api, origin: Remote, result: RunResult, destination: Destination, default: DefaultBranch
) -> set[str]:
    """A push with the job's token starts no workflow unaided, so maf sets its own statuses. Returns their names."""
    assert result.commit is not None
    marked = set()
    if set_status(runner, api, result.commit, FIX_STATUS, "success", result.finished.reason):
        marked.add(FIX_STATUS)
    if destination.checkout:
        target, base = destination.checkout.pull.base_branch, destination.checkout.base
    else:
        target, base = destination.branch, result.record.started.parent
    context = verify_status(target, default.name)
    with runner.warn_on_failure(f"maf could not set {context}"):
        if keys_at(origin.repo, default.tip, runner.input("signing-key")):
            verdict = MergeGate(runner, api, origin).judge(base, result.commit, default.tip)
            if mark_verdict(runner, api, result.commit, context, verdict):
                marked.add(context)
    return marked


def _about_waiting_checks(waiting: list[str]) -> str:
    if not waiting:
        return ""
    names = ", ".join(escape.code(shorten(name, 100)) for name in waiting[:_MAX_NAMED_CHECKS])
    if len(waiting) > _MAX_NAMED_CHECKS:
        names += ", …"
    return (
        f"**Required checks that have not run on the new commit:** {names}. "
        "Unless maf has an App's token, they start only when someone approves their workflow runs."
    )


def _has_an_offer(result: RunResult) -> bool:
    return result.deliverable or result.outcome == "needs-approval" or _is_worth_suggesting(result)


def _is_worth_suggesting(result: RunResult) -> bool:
    """All that stands between the change and `fixed` is a failure that only CI shows."""
    finished = result.finished
    return (
        finished.reasons == ("only-in-ci",)
        and bool(finished.changed_files)
        and not finished.patch_withheld
        and not result.record.merge
        and not any(call.decision.verdict == "Escalate" for call in result.tool_calls)
    )
