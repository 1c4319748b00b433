"""Gives a commit its `maf/review`: the author's by a review, and maf's own by as little more work as will do."""

from dataclasses import replace

from maf_ci.core.events import GateRan
from maf_ci.engine.interface.request import RunRequest, RunResult
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.event import ci
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import Pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import TrustedConfig
from maf_ci.github.publish.findings import show_findings
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.review_status import mark_blocked, mark_passed
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import REVIEW_STATUS, pending, set_status
from maf_ci.security.anchors import Anchors
from maf_ci.security.gate import scan_change
from maf_ci.workspace.repo import Repo


def publish_review(asked: ActionRequest, runner: Runner, api: Api, repo: Repo, result: RunResult) -> None:
    """Sets the status of the commit that was reviewed, and shows the findings."""
    assert asked.pull is not None
    record, head = result.record, result.record.started.parent
    # It is read again, since someone may have dismissed a finding while the review ran.
    discussion = read_discussion(runner, api, asked)
    if result.outcome in ("no-change", "blocked"):
        blocking = [finding for gate in record.gates for finding in gate.blocking]
        dismissals = read_ledger(runner, api, discussion).dismissals if blocking else ()
        left = Anchors(repo, head, runner.redactor).standing(blocking, dismissals)
        if left:
            mark_blocked(runner, api, head, [finding.id for finding in left])
        else:
            dismissed = len(blocking) + sum(len(gate.dismissed) for gate in record.gates)
            passed = "Nothing else blocks it." if blocking else result.finished.reason
            mark_passed(runner, api, head, passed, dismissed=dismissed)
    else:
        set_status(runner, api, head, REVIEW_STATUS, "error", result.finished.reason)
    show_findings(runner, api, repo, record, discussion, asked.pull, head)


class OwnCommitReviewer:
    """A push with the job's token starts no workflow, so nothing else would review the commit that maf pushed."""

    def __init__(self, runner: Runner, api: Api, repo: Repo, trusted: TrustedConfig, records: RecordKeeper) -> None:
        self._runner = runner
        self._api = api
        self._repo = repo
        self._trusted = trusted
        self._records = records

    def review(self, asked: ActionRequest, pull: Pull | None, request: RunRequest, fix: RunResult) -> None:
        """`request` is the one that led to the fix. A failure here is a warning: the fix has been delivered."""
        assert fix.commit is not None
        with self._runner.warn_on_failure("maf could not review its own commit"):
            passed = self._why_it_passes(pull, fix) if pull else "maf's change passed the security gate."
            if passed:
                mark_passed(self._runner, self._api, fix.commit, passed)
                return
            task_removed = replace(request, instruction="", conversation="", ci_failures=(), approvals={})
            ledger = read_ledger(self._runner, self._api, read_discussion(self._runner, self._api, asked))
            request = replace(ledger.added_to(task_removed), command="review", start=fix.commit, review_base=False)
            no_comment = StatusComment(self._runner, self._api, None)
            with pending(self._runner, self._api, fix.commit, REVIEW_STATUS), self._runner.keeping_outputs():
                result = run_with_progress(execute, request, self._runner, no_comment, self._records)
                publish_review(asked, self._runner, self._api, self._repo, result)

    def _why_it_passes(self, pull: Pull, fix: RunResult) -> str:
        """Empty if only a review can tell. maf's own change has passed the gate, or it would not have been pushed."""
        started = fix.record.started
        # A dismissal lapses with its code.
        if any(
            fix.record.merge or one.file in fix.changed_files or one.source == "council" for one in started.dismissals
        ):
            return ""
        gates = [gate for gate in fix.record.all(GateRan) if gate.subject == "pull-request"]
        if gates and "review" in gates[-1].stages and not gates[-1].blocking:
            return "The pull request and maf's change passed the security gate."
        before = ci.status_of(self._runner, self._api, started.parent, REVIEW_STATUS)
        if before:
            has_passed = before["state"] == "success"
            return "The parent commit and maf's change passed the security gate." if has_passed else ""
        # Where nobody has asked for reviews, no model is paid for one.
        is_required = REVIEW_STATUS in ci.required_checks(self._runner, self._api, pull.base_branch)
        if is_required or not self._scanners_pass(fix):
            return ""
        return "maf's change passed the security gate. On the rest, the scanners ran alone."

    def _scanners_pass(self, fix: RunResult) -> bool:
        settings = self._trusted.settings.gate
        scan = scan_change(
            self._repo,
            fix.record.base,
            fix.finished.tree,
            settings,
            read_trusted=self._trusted.project.read,
            by_model=False,
            redactor=self._runner.redactor,
        )
        return not scan.skipped and not any(finding.reaches(settings.threshold) for finding in scan.findings)
