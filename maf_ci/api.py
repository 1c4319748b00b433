"""The public Python API. docs/extending.md shows it in use."""

from maf_ci.core.chat import Backend, BackendInfo, Message, ModelRequest, ToolCall, ToolResult, ToolSpec, Turn, Usage
from maf_ci.core.errors import BackendError, ConfigError, ContractViolation, MafError, TransportError
from maf_ci.core.findings import Finding
from maf_ci.core.plan import Plan, PlanNode
from maf_ci.engine.processors import Processor, Step, Veto
from maf_ci.engine.request import RunRequest, RunResult
from maf_ci.engine.run import execute, resume
from maf_ci.engine.seams import Agent, Extensions, Interceptor, Resolver, Task, Verdict
from maf_ci.memory.model import Cue, Memory, MemoryStore, Recalled, VectorStore
from maf_ci.tools.base import Skill, Tool, ToolContext, tool

__all__ = [
    "Agent",
    "Backend",
    "BackendError",
    "BackendInfo",
    "ConfigError",
    "ContractViolation",
    "Cue",
    "Extensions",
    "Finding",
    "Interceptor",
    "MafError",
    "Memory",
    "MemoryStore",
    "Message",
    "ModelRequest",
    "Plan",
    "PlanNode",
    "Processor",
    "Recalled",
    "Resolver",
    "RunRequest",
    "RunResult",
    "Skill",
    "Step",
    "Task",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolResult",
    "ToolSpec",
    "TransportError",
    "Turn",
    "Usage",
    "VectorStore",
    "Verdict",
    "Veto",
    "execute",
    "resume",
    "tool",
]
