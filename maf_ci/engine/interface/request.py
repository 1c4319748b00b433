"""What a caller asks of the engine, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from maf_ci.core.chat import Backend, Usage
from maf_ci.core.events import BaseEvent, Origin, RunFinished, ToolCalled
from maf_ci.core.findings import Dismissal, Finding, KnownFinding
from maf_ci.core.plan import Plan
from maf_ci.core.record import RunRecord
from maf_ci.core.signals import CiFailure
from maf_ci.core.verdicts import DELIVERABLE, ApprovalRequest, Outcome
from maf_ci.engine.interface.seams import Extensions

if TYPE_CHECKING:
    from maf_ci.attest.keys import Signer
    from maf_ci.config.project import Project
    from maf_ci.workspace.pulse import Waiting


class CommitMaker(Protocol):
    """Makes a commit that the repository then holds. `merged`, a second parent, is passed only for a merge."""

    def __call__(self, tree: str, parent: str, message: str, merged: str = "") -> str: ...


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What to do, where, and with which models and rules."""

    command: Literal["fix", "run", "ask", "review", "prove"] = "fix"
    """`review` runs the gate alone on the change since `base`, and executes no repository code.

    `prove` judges the commits from the merge base with `base` to `start`, by default HEAD, and writes nothing.
    """
    directory: Path = Path()
    instruction: str = ""
    base: str | None = None
    base_name: str = ""
    """What a merge commit calls `base`, if that is only an id."""
    no_merge: str = ""
    """A sentence that says why no merge commit could be delivered. A fix then makes none."""
    review_base: bool = False
    """Where the scanners pass the change since `base`, the security role looks for findings to fix too."""
    role: str | None = None
    """Gives the whole task to one role, with no planner."""
    plan: Plan | None = None
    dry_run: bool = False
    no_checks: bool = False
    """For `ask`: answers from the code alone, and executes none of it."""

    adapter: str | None = None
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    script: Path | None = None
    harness: str | None = None
    policy: Path | None = None
    roles: Path | None = None
    worktree: bool | None = None
    """False means `apply`. None leaves it to the config's `worktree`."""
    apply: bool = False
    review: bool = False
    allow_ungoverned: bool = False

    start: str | None = None
    """The commit to start from, in place of the working state."""
    trusted_ref: str | None = None
    """The commit whose `.maf/` and instruction files count, in place of the working tree's."""
    project: "Project | None" = None
    """Settings, harness and policy that are loaded already, in place of the repository's."""
    state_dir: Path | None = None
    """Where the run's files and memory go, in place of the repository's `.maf`."""
    update_graph: bool = False
    """Writes the memory graph as the run ends. Otherwise it catches up when it is next read."""
    require_sandbox: bool = False
    """Applies unless the config sets `sandbox.required`."""
    origin: Origin = field(default_factory=Origin)
    background: str = ""
    """Untrusted text that may help, such as the pull request's description."""
    conversation: str = ""
    """What people have said about the task, as a section of a prompt. The caller has quoted what may give no orders."""
    ci_failures: Sequence[CiFailure] = ()
    known_findings: Sequence[KnownFinding] = ()
    """Those of earlier reviews, whose ids the same findings keep."""
    dismissals: Sequence[Dismissal] = ()
    """They count for the change since `base`, and never for the run's own."""
    secrets: Sequence[str] = field(default=(), repr=False)
    """Values to redact, beside those that maf finds in its environment."""
    hidden_paths: Sequence[Path] = ()
    """Paths that the repository's code must not read."""
    signer: "Signer | None" = field(default=None, repr=False)

    approvals: Mapping[str, str] = field(default_factory=dict)
    """Request ids that are approved, each with who approved it."""
    ask: Callable[[ApprovalRequest], bool] | None = None
    """Puts a request to a person. Without it the run stops as `needs-approval`."""
    subscribers: Sequence[Callable[[BaseEvent], None]] = ()
    """Each gets every redacted event, in order, on a thread apart from the run."""
    on_waiting: Callable[["Waiting"], None] | None = None
    """Hears now and then, on a thread of its own, that a long command is still going."""
    extensions: Extensions = field(default_factory=Extensions)
    backend: Backend | None = None
    """Answers for every role, in place of the configured adapters."""
    make_commit: CommitMaker | None = None

    @property
    def has_task(self) -> bool:
        """More is asked than to make the checks pass."""
        return bool(self.instruction or self.plan)


@dataclass(frozen=True)
class RunResult:
    """How a run ended, and where its attestation lies."""

    record: RunRecord
    finished: RunFinished
    attestation: Path
    diff: str
    """The run's change, redacted."""
    exit_status: int
    applied: bool = False
    not_applied: str = ""
    """Why a change that was to be applied is not in the user's files."""

    @property
    def run_id(self) -> str:
        return self.record.run_id

    @property
    def outcome(self) -> Outcome:
        return self.finished.outcome

    @property
    def deliverable(self) -> bool:
        return self.outcome in DELIVERABLE and self.finished.commit is not None

    @property
    def commit(self) -> str | None:
        return self.finished.commit

    @property
    def changed_files(self) -> list[str]:
        return list(self.finished.changed_files)

    @property
    def findings(self) -> list[Finding]:
        return self.record.findings

    @property
    def tool_calls(self) -> list[ToolCalled]:
        return self.record.all(ToolCalled)

    @property
    def denied_calls(self) -> list[ToolCalled]:
        return self.record.refused_calls

    @property
    def usage(self) -> Usage:
        return self.record.usage()

    def as_json(self) -> dict[str, Any]:
        pending = self.record.pending_approval
        ending = self.finished.as_json()
        listed = ("reason", "changedFiles", "fixed", "stillFailing", "inherited", "flaky", "experiments")
        return {
            "runId": self.run_id,
            "outcome": self.outcome,
            "branch": self.finished.branch,
            "commit": self.commit,
            "merged": self.record.merge.commit if self.record.merge else None,
            "attestation": str(self.attestation),
            "findings": [finding.as_json() for finding in self.findings],
            "usage": self.usage.as_json(),
            **{key: ending[key] for key in listed},
            **({"answer": self.finished.explanation} if self.record.started.command == "ask" else {}),
            **({"proof": ending["proof"]} if self.finished.proof else {}),
            "applied": self.applied,
            "approvalId": pending.id if pending else None,
            "governed": self.record.governed,
            "scripted": any(backend.scripted for backend in self.record.backends),
        }
