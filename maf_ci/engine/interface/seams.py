"""The node path's two seams, the other Protocols that an extension can fill, and the extensions of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from maf_ci.core.chat import Backend, ToolResult
from maf_ci.core.plan import PlanNode
from maf_ci.engine.interface.processors import Processor
from maf_ci.engine.interface.stations import AuditStore, Evaluator, VoteAggregator
from maf_ci.memory.model import MemoryStore, VectorStore
from maf_ci.tools.base import Skill, Tool


class Task(Protocol):
    """One attempt at a node. All that it does is governed and recorded."""

    node: PlanNode
    attempt: int
    inputs: Mapping[str, str]
    """The outputs of the nodes that this one depends on."""
    hints: tuple[str, ...]
    """Why the earlier attempts were sent back."""

    @property
    def prompt(self) -> str:
        """The node's description, its inputs and its compiled context."""

    @property
    def changed_files(self) -> list[str]:
        """What the run has changed so far."""

    @property
    def diff(self) -> str: ...

    def converse(self, backend: Backend | None = None) -> str:
        """Lets the node's role work until it is done, and gives its last words."""

    def ask(self, prompt: str, system: str = "") -> str:
        """One question to the role's model, with no tools."""

    def call(self, tool: str, /, **input: object) -> ToolResult:
        """One tool call, as the node's role."""

    def report(self, station: str, summary: str, **data: object) -> None:
        """Adds a line to the report and the attestation."""


@dataclass(frozen=True)
class Verdict:
    """Whether an attempt is accepted, rejected or sent back, by an interceptor or by maf's own checks."""

    action: Literal["accept", "reject", "recover"] = "accept"
    reason: str = ""
    """For `recover`, the hint that the next attempt gets."""
    roll_back: bool = False
    """Discards the attempt's changes."""
    context: str = ""
    """From `before`: text to add to the node's prompt."""


@runtime_checkable
class Agent(Protocol):
    """Does a node's work, and gives its output."""

    def run(self, task: Task) -> str: ...


@runtime_checkable
class Resolver(Protocol):
    """Chooses the agent for a node."""

    def resolve(self, task: Task) -> Agent | None:
        """None passes the node to the next resolver."""


@runtime_checkable
class PreInterceptor(Protocol):
    """Has a say before a node begins."""

    def before(self, task: Task) -> Verdict:
        """Runs once for a node. Anything but `accept` fails it."""


@runtime_checkable
class PostInterceptor(Protocol):
    """Has a say after each attempt at a node."""

    def after(self, task: Task, output: str) -> Verdict:
        """Sees each attempt that the checks and the gate have accepted."""


@runtime_checkable
class Interceptor(PreInterceptor, PostInterceptor, Protocol):
    """Both halves. Either will do alone."""


@dataclass(frozen=True)
class Extensions:
    """The parts that a caller or a plug-in adds to a run."""

    resolvers: Sequence[Resolver] = ()
    interceptors: Sequence[PreInterceptor | PostInterceptor] = ()
    processors: Sequence[type[Processor]] = ()
    """A processor runs when the harness lists its name."""
    tools: Sequence[Tool | Skill] = ()
    """A tool is offered to the roles that list its id, or that of its skill."""
    memory_stores: Sequence[MemoryStore] = ()
    vector_stores: Sequence[VectorStore] = ()
    """The first takes the place of `memory.embeddings`."""
    aggregators: Mapping[str, VoteAggregator] = field(default_factory=dict)
    """By the name that a council's `method` gives."""
    evaluators: Mapping[str, Evaluator] = field(default_factory=dict)
    """By the name that their scores are recorded under."""
    backends: Mapping[str, Callable[[str], Backend]] = field(default_factory=dict)
    """By the name that an `adapter` gives. Each makes a backend from a model's name."""
    audit_stores: Sequence[AuditStore] = ()
