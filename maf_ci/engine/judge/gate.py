"""The security gate in a run: the scanners, and a reviewer if there is one."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from maf_ci.config.project import Project
from maf_ci.core.events import GateRan
from maf_ci.core.findings import Finding
from maf_ci.core.text import listed
from maf_ci.engine.judge.facts import Question, Submission
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.threads import in_background
from maf_ci.security.anchors import Anchors
from maf_ci.security.gate import Scan, scan_change
from maf_ci.security.source import FileEdit, FileVersion
from maf_ci.security.suppressions import find_suppressions
from maf_ci.workspace.files import WorkingFiles
from maf_ci.workspace.filters import Filters
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.sandbox import Completed, Sandbox

Subject = Literal["run", "pull-request"]
_SCANNER_SECONDS = 600


@dataclass(frozen=True)
class Review:
    """What a reviewer made of a change."""

    findings: list[Finding] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Binary files, lock files, and files that the policy keeps from the reviewer."""


class Reviewer(Protocol):
    """Reads the change from `old` to `tree`, which is the current one, as no scanner can."""

    def is_configured(self) -> bool: ...

    def review(self, old: str, tree: str, subject: Subject) -> Review: ...

    def add_objections(self, old: str, gate: GateRan, no_review: str) -> GateRan:
        """Has the last word, and may only add to what blocks."""


class Gate:
    """Examines the current tree, as a change of its own or on top of a pull request's."""

    def __init__(
        self,
        repo: Repo,
        project: Project,
        files: WorkingFiles,
        sandbox: Sandbox,
        journal: Journal,
        reviewer: Reviewer | None = None,
    ) -> None:
        self._repo = repo
        self._project = project
        self._files = files
        self._sandbox = sandbox
        self._journal = journal
        self._reviewer = reviewer

    def has_reviewer(self) -> bool:
        return bool(self._reviewer and self._reviewer.is_configured())

    def on_change(self, change: Submission, no_review: str = "") -> GateRan:
        """`no_review` is a reason to leave the reviewer out."""
        if not change.authored:
            no_review = "no model wrote any of the change"
        # Scanners cannot parse a file with markers, and would take all that they find in the resolved one for new.
        scan_from = change.authored_from if change.resolved_by_models else change.start
        return self._examine("run", change.start, no_review, by_model=change.authored, scan_from=scan_from)

    def on_pull_request(self, no_review: str = "") -> GateRan:
        return self._examine("pull-request", self._journal.record.base, no_review, by_model=False)

    def open_findings(self, first: tuple[Finding, ...] = ()) -> tuple[Finding, ...]:
        """What blocks the pull request's change, with the run's on top of it. `first` is what did at the start."""
        scanned = self.on_pull_request("a fix asks the scanners alone, unless a review has failed")
        review_asked = self._journal.record.started.options.get("review_base")
        if scanned.blocking or not review_asked or any(one.source in scanned.stages for one in first):
            return scanned.blocking
        return self.on_pull_request().blocking

    def silenced(self, change: Submission) -> list[Question]:
        """The findings that would block, but for a comment that the change brings. Its author may be a model."""
        diff = self._repo.diff(change.start, change.tree, context=0)
        added = "\n".join(line[1:] for line in diff.split("\n") if line.startswith("+"))
        if not any(find_suppressions(FileEdit(FileVersion("added", added.encode(errors="replace"))))):
            return []
        findings = self._scan(change.start, change.tree, by_model=True).findings
        commented = {one.file for one in findings if one.source == "suppressions"}
        return [
            Question(f"A comment hides this from the scanners: {one.rationale}", one.file, (one.line or 1,))
            for one in findings
            if one.source != "suppressions"
            and one.file in commented
            and one.reaches(self._project.settings.gate.threshold)
            and not FileVersion(one.file, b"").is_test
        ]

    def _examine(self, subject: Subject, old: str, no_review: str, *, by_model: bool, scan_from: str = "") -> GateRan:
        if not self._reviewer:
            no_review = no_review or "there is no reviewer"
        step = f"gate/{subject}/{'scan' if no_review else 'review'}"
        return self._journal.once(
            step, lambda: self._scan_and_review(subject, old, scan_from or old, no_review, by_model)
        )

    def _scan_and_review(self, subject: Subject, old: str, scan_from: str, no_review: str, by_model: bool) -> GateRan:
        settings, tree = self._project.settings.gate, self._files.tree
        scanning = in_background(lambda: self._scan(scan_from, tree, by_model))
        try:
            # A plug-in scanner shares the files with the reviewer's tools; the built-in ones do not.
            if settings.scanners:
                scanning.result()
            reviewed = self._reviewer.review(old, tree, subject) if self._reviewer and not no_review else None
        except Exception:
            scanning.exception()
            raise
        scanned = scanning.result()
        findings, stages, skipped = list(scanned.findings), list(scanned.stages), dict(scanned.skipped)
        if subject == "run":
            findings += self._leaks(old, tree, scanned.findings)
        anchors = Anchors(self._repo, tree, self._journal.redactor)
        if reviewed is None:
            skipped["review"] = no_review
        else:
            findings += anchors.named(reviewed.findings, self._journal.record.started.known_findings)
            stages.append("review")
            if reviewed.unread:
                skipped["review of some files"] = f"binary, lock or denied files: {listed(reviewed.unread)}"
        gate = GateRan(
            subject=subject,
            findings=tuple(findings),
            threshold=settings.threshold,
            stages=tuple(stages),
            skipped=skipped,
        )
        gate = self._without_dismissed(gate, anchors)
        if self._reviewer:
            gate = self._without_dismissed(self._reviewer.add_objections(old, gate, no_review), anchors)
        return gate

    def _without_dismissed(self, gate: GateRan, anchors: Anchors) -> GateRan:
        """A person dismisses what is in their pull request. That excuses nothing in the run's own change."""
        dismissals = self._journal.record.started.dismissals if gate.subject == "pull-request" else ()
        if not dismissals:
            return gate
        standing = anchors.standing(gate.findings, dismissals)
        lifted = [finding.id for finding in gate.findings if finding not in standing]
        return gate.model_copy(update={"findings": tuple(standing), "dismissed": (*gate.dismissed, *lifted)})

    def _scan(self, old: str, tree: str, by_model: bool) -> Scan:
        return scan_change(
            self._repo,
            old,
            tree,
            self._project.settings.gate,
            read_trusted=self._project.read,
            by_model=by_model,
            redactor=self._journal.redactor,
            run_command=self._run_scanner,
        )

    def _run_scanner(self, command: str) -> Completed:
        with self._files.scratch():
            return self._sandbox.run(command, timeout=_SCANNER_SECONDS)

    def _leaks(self, start: str, tree: str, reported: Sequence[Finding]) -> Iterator[Finding]:
        """No comment, exclusion, link or file name lets the run's own change carry off one of the job's secrets."""
        redactor = self._journal.redactor
        changes = self._repo.changes(start, tree)
        paths = [change.path for change in changes]
        with Filters(self._repo, [start], paths) as filters:
            diffs = [self._repo.diff(start, tree), *(filters.diff(start, tree, p) for p in paths if p in filters)]
            if not redactor.holds_secret("".join(diffs).encode(errors="replace")):
                return

            def count(version: str, path: str) -> int:
                return redactor.count_own(filters.read(version, path) or b"")

            gained = {path: count(tree, path) - count(start, path) for path in paths}
        known = {one.file for one in reported if one.source == "secrets" and one.severity == "critical"}
        # Moving a file that held one already adds nothing.
        more = sum(gained.values()) > 0
        for change in changes:
            path = change.path
            in_name = change.status == "A" and redactor.holds_secret(os.fsencode(path))
            if path not in known and (in_name or (more and gained[path] > 0)):
                yield Finding(
                    severity="critical",
                    category="secret",
                    file=redactor.text(path),
                    rationale="The name holds a secret."
                    if in_name
                    else "The file holds one of this job's own secrets.",
                    remediation="Remove it.",
                    source="secrets",
                )
