"""What is judged, and all that a verdict rests on."""

from dataclasses import dataclass
from typing import Self

from maf_ci.checks.compare import Comparison
from maf_ci.checks.integrity import Suspect
from maf_ci.core.events import NodeFinished
from maf_ci.core.failure_id import FailureId
from maf_ci.core.findings import Finding
from maf_ci.core.plan import Plan
from maf_ci.core.proof import Proof
from maf_ci.core.signals import CheckResult, CiFailure
from maf_ci.core.verdicts import Experiment, ReasonKind
from maf_ci.engine.runtime.changes import Changes


@dataclass(frozen=True)
class Assignment:
    """What a change was meant to do."""

    base: str = ""
    """The merge base's tree, when there is one. What fails there is not the change's to fix."""
    must_fix: bool = True
    """What fails at the start must pass at the end."""
    has_task: bool = False
    """More was asked than to make the checks pass, so behaviour and its tests may change."""
    ci_failures: tuple[CiFailure, ...] = ()
    head: str = ""
    """For a proof, the commit that is judged."""


@dataclass(frozen=True)
class Submission:
    """A change, as three git trees."""

    start: str
    authored_from: str
    """Where its author began. What lies between `start` and this is the work of the repository's own fixers."""
    tree: str
    paths: tuple[str, ...]
    """The files that differ from `start`."""
    authored_paths: tuple[str, ...]
    """The files that differ from `authored_from`."""
    has_conflicts: bool = False
    """`start` is a merge with conflicts."""
    resolved_by_models: bool = False
    """Models edited those conflicts. What they took from the two sides is in `authored_from`."""

    @classmethod
    def of(cls, changes: Changes) -> Self:
        """The run's change as it stands."""
        written_from = changes.written_from
        return cls(
            changes.start,
            written_from,
            changes.tree,
            tuple(changes.paths()),
            tuple(changes.paths(written_from)),
            has_conflicts=changes.has_conflicts,
            resolved_by_models=written_from != changes.authored_from,
        )

    @property
    def changed(self) -> bool:
        return self.tree != self.start or self.has_conflicts

    @property
    def authored(self) -> bool:
        return self.tree != self.authored_from or self.resolved_by_models


@dataclass(frozen=True)
class Measurement:
    """The full checks on a change, set beside those at the start."""

    results: tuple[CheckResult, ...]
    comparison: Comparison
    rewrote: tuple[str, ...] = ()
    """Tracked files that running the checks changed."""
    retired: tuple[FailureId, ...] = ()
    """Tests that passed before and that a task's change took away. A person may accept that."""

    @property
    def clean(self) -> bool:
        return self.comparison.clean and not self.rewrote

    @property
    def problems(self) -> tuple[FailureId, ...]:
        return (*self.comparison.still_failing, *self.comparison.regressed)


@dataclass(frozen=True)
class Reason:
    """One ground of an outcome. `wording.py` puts it into a sentence."""

    kind: ReasonKind
    subjects: tuple[str, ...] = ()
    """The tests, files or jobs that it is about."""
    detail: str = ""


@dataclass(frozen=True)
class Question:
    """Something in a change that only a person can accept."""

    reason: str
    path: str = ""
    lines: tuple[int, ...] = ()

    def as_reason(self) -> Reason:
        return Reason("question", (self.path,) if self.path else (), self.reason)


@dataclass(frozen=True)
class Work:
    """What the agents did. It is empty for a change that no model of this run wrote."""

    plan: Plan | None = None
    nodes: tuple[NodeFinished, ...] = ()
    stop: Reason | None = None
    """What ended the work early, if anything did."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The evidence about one change."""

    assignment: Assignment = Assignment()
    changed: bool = False
    stop: Reason | None = None
    """What ended the work early, if anything did."""
    blocking: tuple[Finding, ...] = ()
    """What the gate holds against the change itself."""
    measured: Measurement | None = None
    """None when the run stopped before the final tree could be measured."""
    forbidden: tuple[tuple[str, str], ...] = ()
    """The changed paths that the policy denies, each with its reason."""
    hiding: tuple[Suspect, ...] = ()
    """Edits that hide a failure, which nobody can approve."""
    flaky: frozenset[FailureId] = frozenset()
    only_in_ci: tuple[CiFailure, ...] = ()
    findings_to_clear: tuple[Finding, ...] = ()
    findings_left: tuple[Finding, ...] = ()
    nodes: tuple[NodeFinished, ...] = ()
    unresolved: tuple[str, ...] = ()
    """The conflicts of a merge that are still open. No check is run on such a tree."""
    merged: tuple[Reason, ...] = ()
    """For a merge of the base: what was merged, and what the merge leaves out."""
    experiments: tuple[Experiment, ...] = ()
    questions: tuple[Question, ...] = ()
    approved: bool | None = None
    """A person's answer to the questions. None while there is none."""
    proof: Proof | None = None
