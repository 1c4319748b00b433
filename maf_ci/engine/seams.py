"""The node path's two seams, and the extensions that a run is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from maf_ci.core.chat import Backend, ToolResult
from maf_ci.core.plan import PlanNode

if TYPE_CHECKING:
    from maf_ci.engine.processors import Processor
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
    action: Literal["accept", "reject", "recover"] = "accept"
    reason: str = ""
    """For `recover`, the hint that the next attempt gets."""
    roll_back: bool = False
    """Discards the attempt's changes."""


@runtime_checkable
class Agent(Protocol):
    def run(self, task: Task) -> str: ...


@runtime_checkable
class Resolver(Protocol):
    def resolve(self, task: Task) -> Agent | None:
        """None passes the node to the next resolver."""


@runtime_checkable
class Interceptor(Protocol):
    def before(self, task: Task) -> Verdict:
        """Runs once for a node. Anything but `accept` fails it."""

    def after(self, task: Task, output: str) -> Verdict: ...


@dataclass(frozen=True)
class Extensions:
    resolvers: Sequence[Resolver] = ()
    interceptors: Sequence[Interceptor] = ()
    processors: "Sequence[type[Processor]]" = ()
    """A processor runs when the harness lists its name."""
    tools: "Sequence[Tool | Skill]" = ()
    """A tool is offered to the roles that list its id, or that of its skill."""
    memory_stores: "Sequence[MemoryStore]" = ()
    vector_stores: "Sequence[VectorStore]" = ()
    """The first takes the place of `memory.embeddings`."""
