"""Shows a run's findings on the lines that they are about, once each."""

from collections.abc import Sequence

from maf_ci.core.errors import MafError
from maf_ci.core.findings import SEVERITIES, Finding
from maf_ci.core.record import RunRecord
from maf_ci.github.client.api import Api
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.discussion import Discussion
from maf_ci.github.event.findings import finding_marker
from maf_ci.github.publish.finding_states import FindingStates
from maf_ci.github.publish.hunks import PullDiff
from maf_ci.github.publish.reviews import Remark, post_review, remark_keys
from maf_ci.report import escape
from maf_ci.report.markdown import finding_comment
from maf_ci.security.anchors import Anchors
from maf_ci.workspace.repo import Repo

_ANNOTATIONS_PER_LEVEL = 10
_HEADING = "### Findings of maf's security gate\n\nTo accept one as it is, comment `/maf dismiss <id> <reason>`."


def show_findings(
    runner: Runner, api: Api, repo: Repo, record: RunRecord, discussion: Discussion, number: int, head: str
) -> None:
    """Marks what became of the earlier findings, and posts the new ones."""
    states = FindingStates(api, number, discussion)
    with runner.warn_on_failure("maf could not bring its earlier findings up to date"):
        states.follow(record, head, repo.resolve(head, "tree"), Anchors(repo, head, runner.redactor))
    post_findings(runner, api, repo, record, discussion, number, head)


def post_findings(
    runner: Runner, api: Api, repo: Repo, record: RunRecord, discussion: Discussion, number: int, head: str
) -> None:
    """Posts a review of the pull request's `head`. A token that may not, such as a fork's, annotates instead."""
    if not record.findings:
        return
    diff = PullDiff(repo, record.started.base if head == record.started.parent else record.base, head)
    remarks = []
    for gate in record.gates:
        anchors = Anchors(repo, gate.tree, runner.redactor)
        # A line number in a file that the pull request does not hold in that form would point at other code.
        differing = {change.path for change in repo.changes(gate.tree, head)} if gate.findings else set()
        for finding in gate.findings:
            line = finding.line or 0
            shown = finding.file not in differing and diff.shows(finding.file, line, line)
            remarks.append((finding, _remark(finding, anchors, shown, unpushed=finding.file in differing)))
    remarks.sort(key=lambda pair: -SEVERITIES.index(pair[0].severity))
    made = {key for post in discussion.posts if post.key for key in remark_keys(post.body)}
    try:
        post_review(api, number, head, _HEADING, [pair[1] for pair in remarks], made)
    except MafError as error:
        runner.warn(f"The findings are annotations, since maf could not post a review: {error}")
        blocking = [finding for gate in record.gates for finding in gate.blocking]
        _annotate(runner, "error", blocking)
        _annotate(runner, "warning", [finding for finding, _ in remarks if finding not in blocking])


def _remark(finding: Finding, anchors: Anchors, shown: bool, *, unpushed: bool) -> Remark:
    record, text = finding_marker(anchors.as_known(finding), "open"), finding_comment(finding)
    place = escape.code(finding.place[:500])
    if unpushed:
        place += " (in maf's change, which was not pushed)"
    lines = (finding.line, finding.line) if shown and finding.line else None
    return Remark(finding.key, f"{record}\n{text}", f"{record}\n{place}\n\n{text}", finding.file, lines)


def _annotate(runner: Runner, level: str, findings: Sequence[Finding]) -> None:
    for finding in findings[:_ANNOTATIONS_PER_LEVEL]:
        message = f"{finding.rationale} {finding.remediation}".strip()
        runner.annotate(level, message, file=finding.file, line=finding.line, title=finding.category)
