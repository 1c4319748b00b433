"""How every run ends, whatever stopped it: an outcome, a commit if it earned one, and an attestation."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from maf_ci.core.errors import MafError
from maf_ci.core.events import BaseEvent, GateRan, ModelReplied, Prompted, RunFinished, ToolCalled
from maf_ci.core.failure_id import labels
from maf_ci.core.findings import Finding
from maf_ci.core.ids import sha256
from maf_ci.core.verdicts import DELIVERABLE
from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.judge.facts import Facts, Reason, Submission
from maf_ci.engine.judge.gate import Gate
from maf_ci.engine.judge.verdict import Ending, decide, decide_proof
from maf_ci.engine.judge.wording import in_words
from maf_ci.engine.runs.commit import commit_change
from maf_ci.engine.runs.remembering import remember
from maf_ci.engine.runs.sealing import apply_change, seal
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.stops import BudgetSpent, Halt, NeedsApproval, ReviewFailed, stop_signals
from maf_ci.engine.runtime.workspace import Workspace
from maf_ci.memory.database import Database
from maf_ci.workspace.filters import Filters

INTERRUPTED = 130


class Closer:
    """Holds a run's ending from the moment that it is known until it is attested."""

    def __init__(
        self,
        spec: RunSpec,
        workspace: Workspace,
        gate: Gate,
        changes: Changes,
        journal: Journal,
        graph: Database | None,
    ) -> None:
        self._spec = spec
        self._workspace = workspace
        self._gate = gate
        self._changes = changes
        self._journal = journal
        self._graph = graph
        self._decide = decide_proof if spec.head else decide
        self._ending = self._decide(Facts())
        self._explanation = ""
        self._commit: str | None = None
        self._exit_status: int | None = None

    @contextmanager
    def catching_stops(self) -> Iterator[None]:
        """An error, a spent budget, an unanswered request or an interrupt ends the block, and becomes the ending."""
        try:
            try:
                yield
            except Exception as stop:
                with stop_signals(interrupt=True):
                    self._cut_short(stop)
        except KeyboardInterrupt:
            self._interrupted()

    def conclude(self, ending: Ending, explanation: str = "") -> None:
        """`explanation` is the model's own account of its work."""
        self._explanation = explanation
        if ending.outcome in DELIVERABLE and self._changes.exist:
            self._commit = commit_change(self._spec, self._changes, ending, explanation, self._journal.redactor)
        if self._spec.head:
            self._commit = self._spec.head
        self._ending = ending

    def finish(self) -> RunResult:
        """Ends the log, signs it, applies the change if that was asked for, and remembers the run."""
        spec, journal = self._spec, self._journal
        # A proof's trees are those of its commits, so it keeps none.
        resumable = self._ending.outcome in ("needs-approval", "error") and not spec.head
        checkpoints = self._trees_to_resume_from() if resumable else set()
        for tree in sorted(checkpoints):
            self._workspace.worktree.keep(tree)
        journal.log.append(self._last_event(checkpoints), tree=self._changes.tree)

        result = seal(spec.repo, spec.store, journal.record, spec.signer, journal.redactor)
        if self._exit_status is not None:
            result = replace(result, exit_status=self._exit_status)
        if spec.request.apply:
            result = apply_change(spec.repo, result)
        remember(spec, result, self._graph, journal.log)
        return result

    def _cut_short(self, stop: Exception) -> None:
        """Whatever stopped the run, what it wrote still goes through the gate."""
        if isinstance(stop, ReviewFailed):
            blocking = self._scan_without_review("it did not finish")
        elif isinstance(stop, NeedsApproval):
            blocking = self._scan_without_review("it runs when the approved run goes on")
        else:
            try:
                blocking = self._blocking()
            except Exception as error:
                blocking = self._scan_without_review(f"it did not finish: {error}")
        ending = self._decide(Facts(stop=_reason_for(stop), blocking=blocking))
        if isinstance(stop.__cause__, BudgetSpent):
            ending = replace(ending, reasons=(*ending.reasons, Reason(stop.__cause__.kind)))
        self._ending = ending
        if isinstance(stop, MafError) and ending.outcome == "error":
            self._exit_status = stop.exit_status

    def _interrupted(self) -> None:
        self._journal.log.shut_out_other_threads()
        self._workspace.sandbox.cancel()
        detail = "Interrupted."
        if not self._journal.record.started.origin.repository:
            detail += f" `maf resume {self._spec.run_id}` goes on from here."
        self._ending = self._decide(Facts(stop=Reason("error", detail=detail)))
        self._commit = None
        self._exit_status = INTERRUPTED
        self._scan_without_review("the run was interrupted")

    def _blocking(self, no_review: str = "") -> tuple[Finding, ...]:
        # Only what a model of this run wrote must be gated whatever happens.
        if self._spec.head or not self._changes.exist:
            return ()
        return self._gate.on_change(Submission.of(self._changes), no_review).blocking

    def _scan_without_review(self, why: str) -> tuple[Finding, ...]:
        try:
            return self._blocking(why)
        except Exception as error:
            self._journal.say(f"The change was not scanned: {error}", "warning")
            return ()

    def _trees_to_resume_from(self) -> set[str]:
        trees = {event.tree for event in self._journal.record.events if _is_checkpoint(event)}
        return {self._changes.tree, *trees} - {"", *self._changes.starts}

    def _last_event(self, checkpoints: set[str]) -> RunFinished:
        repo, changes, ending = self._spec.repo, self._changes, self._ending
        published = {changes.tree, *checkpoints} - changes.starts
        return RunFinished(
            outcome=ending.outcome,
            reason=in_words(ending.reasons, is_proof=ending.proof is not None),
            reasons=tuple(reason.kind for reason in ending.reasons),
            explanation=self._explanation,
            fixed=labels(ending.fixed),
            still_failing=labels(ending.still_failing),
            inherited=labels(ending.inherited),
            flaky=labels(ending.flaky),
            experiments=ending.experiments,
            proof=ending.proof,
            commit=self._commit,
            branch=repo.branch_for(self._spec.run_id) if self._commit and not ending.proof else None,
            patch_sha256=sha256(repo.patch(changes.start, changes.tree)),
            patch_withheld=any(map(self._patch_holds_secret, published)),
            changed_files=tuple(changes.paths()),
        )

    def _patch_holds_secret(self, tree: str) -> bool:
        repo, start, redactor = self._spec.repo, self._changes.start, self._journal.redactor
        if redactor.holds_secret(repo.diff(start, tree).encode()):
            return True
        # Whether a generic secret is one depends on its file and on the project's settings, which the gate has weighed.
        gates = (gate for gate in self._journal.record.all(GateRan) if gate.subject == "run" and gate.tree == tree)
        if any(finding.source == "secrets" for gate in gates for finding in gate.blocking):
            return True
        binary = repo.diffs.binary_paths(start, tree)
        # A patch holds a binary file whole.
        wholes = (repo.read(version, path) or b"" for path in binary for version in (start, tree))
        if any(map(redactor.holds_secret, wholes)):
            return True
        # A filter may only compress, and anyone could undo that.
        paths = [change.path for change in repo.changes(start, tree)]
        with Filters(repo, [start], paths) as filters:
            diffs = (filters.diff(start, tree, path) for path in paths if path in filters)
            return any(redactor.holds_secret(diff.encode()) for diff in diffs)


def _is_checkpoint(event: BaseEvent) -> bool:
    """A resumed run needs no tree from within a conversation, unless a person approved the call that made it."""
    if isinstance(event, ToolCalled):
        return bool(event.approval)
    return not isinstance(event, ModelReplied | Prompted)


def _reason_for(stop: Exception) -> Reason:
    if isinstance(stop, NeedsApproval):
        return Reason("question", detail=stop.request.reason)
    if isinstance(stop, Halt):
        return Reason(stop.kind, detail=str(stop))
    if isinstance(stop, MafError):
        return Reason("error", detail=str(stop))
    trace = "".join(traceback.format_exception(stop)) if os.environ.get("MAF_DEBUG") else ""
    cause = str(stop) if isinstance(stop, OSError) else f"Internal error: {stop!r}. Please report it."
    return Reason("error", detail=trace + cause)
