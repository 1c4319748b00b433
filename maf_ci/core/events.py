"""Everything that a run can record. All else that maf shows or stores derives from these."""

from typing import Annotated, Literal

from pydantic import Field

from maf_ci.core.chat import BackendInfo, Message, ToolCall, ToolResult, Turn
from maf_ci.core.findings import Dismissal, Finding, KnownFinding, Severity
from maf_ci.core.model import Model
from maf_ci.core.plan import Plan
from maf_ci.core.proof import LineCoverage, Proof
from maf_ci.core.signals import CheckResult, CiFailure
from maf_ci.core.verdicts import ApprovalRequest, Decision, Experiment, Outcome, ReasonKind

Stage = Literal[
    "before",
    "rerun",
    "base",
    "ancestor",
    "targeted",
    "after",
    "plain",
    "control",
    "cause",
    "planted",
    "new-tests",
    "ruined",
    "old-settings",
]
"""Why the checks ran. Those that follow `after` serve the experiments."""


class ReviewThread(Model):
    """A thread of a pull request's review that a run is to answer."""

    id: int
    """That of its first comment."""
    path: str
    label: str = ""
    """What the task calls it, if the task lists several."""


class Origin(Model):
    """Where a run was asked for. Empty for a local run."""

    repository: str = ""
    pull_request: int | None = None
    issue: int | None = None
    actor: str = ""
    fork: bool = False
    url: str = ""
    threads: tuple[ReviewThread, ...] = Field((), exclude_if=lambda threads: not threads)


class Isolation(Model):
    """The confinement that was really in force for the repository's code."""

    mechanism: str = "none"
    filesystem: bool = False
    processes: bool = False
    network: Literal["allow", "partial", "closed", "deny"] = "allow"
    """As in `sandbox.network`. `partial` is `closed`, but with a way out for code that is written to find one."""
    allow_hosts: tuple[str, ...] = Field((), exclude_if=lambda hosts: not hosts)
    """The hosts that checks could still reach. `$NAME` stands for the service that this variable names."""

    def vouches_for(self, later: "Isolation") -> bool:
        """Whether this also describes a later part of the run without claiming too much."""
        if self.network == "allow":
            later = later.model_copy(update={"network": "allow", "allow_hosts": ()})
        return self == later


class ContextEntry(Model):
    """A source that was offered for a first prompt, whether or not it was included."""

    id: str
    kind: str
    tokens: int
    reason: str
    """Why the source was offered or, for an excluded one, left out."""
    origin: str = ""
    """The part of maf that offered it."""
    correlation_id: str = ""
    """Shared by all that was offered for one purpose."""


class BaseEvent(Model):
    """The fields that every event has."""

    at: float = 0
    """Seconds since the epoch, stamped by the log."""
    node: str = ""
    step: str = ""
    """Set on work that a resumed run takes from the log instead of doing again."""
    tree: str = ""
    """The git tree that the step left behind: a checkpoint."""


class RunStarted(BaseEvent):
    """The first event of a log: what was asked, of which commit, and under which configuration."""

    type: Literal["run.started"] = "run.started"
    version: Literal[1] = 1
    run_id: str
    command: Literal["fix", "run", "ask", "review", "prove"]
    instruction: str = ""
    parent: str
    """The commit that the run's change sits on."""
    base: str = ""
    """The merge base, when the run was given a base."""
    base_tip: str = Field("", exclude_if=lambda commit: not commit)
    """The base's own commit, when a fix may have to merge it."""
    head: str = Field("", exclude_if=lambda head: not head)
    """For a proof, the commit that is judged. Its `parent` is the merge base."""
    origin: Origin = Origin.model_construct()
    ci_failures: tuple[CiFailure, ...] = ()
    known_findings: tuple[KnownFinding, ...] = Field((), exclude_if=lambda findings: not findings)
    dismissals: tuple[Dismissal, ...] = Field((), exclude_if=lambda dismissals: not dismissals)
    harness_id: str
    harness_sha: str
    policy_digest: str
    config_digest: str
    isolation: Isolation
    toolchain: dict[str, str] = {}
    options: dict[str, str | bool] = {}
    """The flags that a resumed run must use again."""


class Notice(BaseEvent):
    """A remark or a warning for the person who follows the run."""

    type: Literal["notice"] = "notice"
    level: Literal["info", "warning"] = "info"
    text: str


class ChecksRan(BaseEvent):
    """The results of running the checks on one tree."""

    type: Literal["checks.ran"] = "checks.ran"
    stage: Stage
    results: tuple[CheckResult, ...]
    rewrote: tuple[str, ...] = ()
    """Tracked files that the checks changed. maf puts them back."""


class LinesMeasured(BaseEvent):
    """Which of a change's lines the checks ran."""

    type: Literal["lines.measured"] = "lines.measured"
    coverage: LineCoverage


class CommandRan(BaseEvent):
    """An autofixer, or a command that regenerates files."""

    type: Literal["command.ran"] = "command.ran"
    name: str
    command: str
    changed_files: tuple[str, ...] = ()
    failure: str = Field("", exclude_if=lambda text: not text)
    """Why a fixer could not start, or a generator could not rebuild a file that was in conflict."""


class BaseMerged(BaseEvent):
    """The run goes on from git's own merge of the base. `tree` is that merge, with its conflicts marked."""

    type: Literal["base.merged"] = "base.merged"
    commit: str
    name: str
    conflicts: tuple[str, ...] = ()


class SideChosen(BaseEvent):
    """A role resolved a conflict by taking the version of one side."""

    type: Literal["side.chosen"] = "side.chosen"
    path: str
    side: str


class Planned(BaseEvent):
    """The plan that the run will execute, and where it came from."""

    type: Literal["planned"] = "planned"
    plan: Plan
    source: Literal["failures", "model", "given"]


class NodeStarted(BaseEvent):
    """A role began an attempt at one node of the plan."""

    type: Literal["node.started"] = "node.started"
    role: str
    attempt: int = 1
    governed: bool = True


class ContextCompiled(BaseEvent):
    """The context that was built for a first prompt, and what was left out of it."""

    type: Literal["context.compiled"] = "context.compiled"
    text: str
    digest: str
    included: tuple[ContextEntry, ...] = ()
    excluded: tuple[ContextEntry, ...] = ()


class Prompted(BaseEvent):
    """The system prompt and first message of a conversation, or a later message from maf."""

    type: Literal["prompted"] = "prompted"
    role: str
    system: str = ""
    message: Message


class ModelReplied(BaseEvent):
    """One reply from a model, with the backend that gave it."""

    type: Literal["model.replied"] = "model.replied"
    role: str
    backend: BackendInfo
    turn: Turn
    duration_ms: int = 0


class ToolCalled(BaseEvent):
    """A tool call, the policy's decision on it, and its result."""

    type: Literal["tool.called"] = "tool.called"
    role: str
    call: ToolCall
    paths: tuple[str, ...] = ()
    decision: Decision
    result: ToolResult
    approval: str = ""
    """The request that approved an escalated call. Without one, its change awaits approval with the final diff."""
    held: dict[str, str] = Field({}, exclude_if=lambda held: not held)
    """The files that the call changed and that await approval with the final diff, each with the reason."""
    duration_ms: int = 0


class ApprovalAsked(BaseEvent):
    """The run asked a person for approval."""

    type: Literal["approval.asked"] = "approval.asked"
    request: ApprovalRequest


class ApprovalDecided(BaseEvent):
    """A person approved or declined a request."""

    type: Literal["approval.decided"] = "approval.decided"
    request_id: str
    approved: bool
    by: str


class GateRan(BaseEvent):
    """What the security gate found in one change."""

    type: Literal["gate.ran"] = "gate.ran"
    subject: Literal["run", "pull-request"] = "run"
    """Whose change was examined: maf's own, or the one between the base and the parent."""
    findings: tuple[Finding, ...] = ()
    threshold: Severity = "high"
    stages: tuple[str, ...] = ()
    skipped: dict[str, str] = {}
    """Each stage that did not run, with the reason."""
    dismissed: tuple[str, ...] = Field((), exclude_if=lambda ids: not ids)
    """The ids of what it found and a person has dismissed. These are not among `findings`."""

    @property
    def blocking(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.reaches(self.threshold))


class AttemptFinished(BaseEvent):
    """An attempt at a node ended, and its change was kept, sent back or discarded."""

    type: Literal["attempt.finished"] = "attempt.finished"
    attempt: int
    verdict: Literal["accepted", "retried", "rolled-back", "rejected"]
    reason: str = ""
    diff: str = ""


class StationReported(BaseEvent):
    """What an optional station decided: a vote, an auction, a score, a halt, a compression."""

    type: Literal["station.reported"] = "station.reported"
    station: str
    summary: str
    data: dict[str, object] = {}


class NodeFinished(BaseEvent):
    """A node of the plan ended, or was skipped."""

    type: Literal["node.finished"] = "node.finished"
    status: Literal["succeeded", "failed", "skipped"]
    output: str = ""
    failure: Literal["", "checks", "gave-up", "asked"] = ""
    """Set when the node failed because the checks stayed red, or because its model declined or asked back."""
    last_words: str = Field("", exclude_if=lambda words: not words)
    """A failed node's last answer, such as a question. Untrusted."""


class RunFinished(BaseEvent):
    """The outcome of a run. A resumed run appends further events after it."""

    type: Literal["run.finished"] = "run.finished"
    outcome: Outcome
    reason: str
    """maf's own account of the outcome."""
    reasons: tuple[ReasonKind, ...] = ()
    """The same, for programs."""
    explanation: str = ""
    """The model's account of the cause and the change. Untrusted."""
    commit: str | None = None
    branch: str | None = None
    patch_sha256: str = ""
    patch_withheld: bool = False
    """The patch holds a secret, so neither it nor a checkpoint may be published."""
    changed_files: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    proof: Proof | None = Field(None, exclude_if=lambda proof: proof is None)


Event = Annotated[
    RunStarted
    | Notice
    | ChecksRan
    | LinesMeasured
    | CommandRan
    | BaseMerged
    | SideChosen
    | Planned
    | NodeStarted
    | ContextCompiled
    | Prompted
    | ModelReplied
    | ToolCalled
    | ApprovalAsked
    | ApprovalDecided
    | GateRan
    | AttemptFinished
    | StationReported
    | NodeFinished
    | RunFinished,
    Field(discriminator="type"),
]
