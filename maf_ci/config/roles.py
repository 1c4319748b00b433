"""Roles: the built-in ones, and the shape of `.maf/roles.yaml`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from maf_ci.config.backends import BackendSettings, Effort
from maf_ci.config.tool_ids import BUILTIN_TOOLS, FINISH, READ_TOOLS
from maf_ci.core.model import Strict


class Role(Strict):
    """An agent's prompt, tools, model and limits."""

    role: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    allowed_tools: tuple[str, ...] = Field((), description="Required for a new role. fs.write brings fs.edit.")
    description: str = Field("", description="What the planner is told about the role.")
    system_prompt: str = ""
    prompt_file: str | None = Field(None, description="A file that holds the prompt, relative to .maf/.")
    policy_tag: str | None = Field(None, description="A second name that a rule's agentRole matches.")
    adapter: str | None = None
    model: str | None = None
    base_url: str | None = None
    effort: Effort | None = None
    execution: Literal["in-process", "cli"] = "in-process"
    timeout_ms: PositiveInt | None = None
    max_tool_iterations: PositiveInt = 10
    token_budget: PositiveInt | None = None
    expects_change: bool = False
    expects_tool_calls: bool = False
    skills: tuple[str, ...] = Field((), description="Kits of tools, from plug-ins.")
    capabilities: tuple[str, ...] = Field((), description="What an auction matches backends against.")

    @field_validator("allowed_tools")
    @classmethod
    def _with_edit(cls, tools: tuple[str, ...]) -> tuple[str, ...]:
        ids = [tool.strip().lower() for tool in tools]
        return tuple(dict.fromkeys([*ids, "fs.edit"] if "fs.write" in ids else ids))

    @property
    def backend(self) -> BackendSettings:
        return BackendSettings(adapter=self.adapter, model=self.model, base_url=self.base_url, effort=self.effort)

    @property
    def writes(self) -> bool:
        """Whether the role may change files. A plug-in's tool is assumed to."""
        return bool(self.skills) or not set(self.allowed_tools) <= {*READ_TOOLS, FINISH}


class RoleSet(Strict):
    """A list of roles, and the one that is used by default."""

    version: Literal[1] = 1
    default_role: str = "coder"
    roles: tuple[Role, ...] = ()

    @field_validator("roles")
    @classmethod
    def _distinct(cls, roles: tuple[Role, ...]) -> tuple[Role, ...]:
        seen = set()
        for role in roles:
            if role.role.lower() in seen:
                raise ValueError(f"the role {role.role!r} is defined twice")
            seen.add(role.role.lower())
        return roles


class ProcessorBundle(Strict):
    """A named set of processors, with its settings."""

    name: str = Field(min_length=1)
    config: dict[str, Any] = {}


class PlannerRecall(Strict):
    """How much memory the planner is shown."""

    past_failures_limit: NonNegativeInt = 5
    lcm_grep_budget_tokens: NonNegativeInt = 2000


class ReviewGate(Strict):
    """Whether a person reviews each change."""

    required: bool = Field(False, description="A person must approve every diff, as with --review.")


class HarnessSettings(Strict):
    """What a harness holds beside its roles."""

    processor_bundles: tuple[ProcessorBundle, ...] = ()
    planner_recall: PlannerRecall = Field(default_factory=PlannerRecall)
    review_gate: ReviewGate = Field(default_factory=ReviewGate)


class RolesFile(HarnessSettings, RoleSet):
    """The shape of `.maf/roles.yaml`."""


_TESTER_TOOLS = (*READ_TOOLS, "fs.edit", "fs.write", "patch.apply", "test.run")
_BUILTIN = {
    "coder": ("Changes code, to fix a failure or carry out a task.", BUILTIN_TOOLS, 40),
    "tester": ("Writes tests, and changes no other file.", _TESTER_TOOLS, 30),
    "security": ("Examines a change for vulnerabilities. Read-only.", READ_TOOLS, 20),
    "reviewer": ("Reviews a change for defects, or answers a question about code. Read-only.", READ_TOOLS, 20),
    "librarian": ("Finds a past fix or a pattern to follow. Read-only.", READ_TOOLS, 15),
    "researcher": ("Locates the code that matters to a task, with citations. Read-only.", READ_TOOLS, 25),
    "summarizer": ("Shrinks logs and long output to what the next step needs. Read-only.", READ_TOOLS, 10),
    "writer": ("Writes the explanation of a change for its pull request. Read-only.", READ_TOOLS, 10),
}
BUILTIN_ROLES = tuple(_BUILTIN)


def builtin_role(name: str) -> Role:
    description, tools, turns = _BUILTIN[name]
    return Role(
        role=name,
        description=description,
        allowed_tools=tools,
        max_tool_iterations=turns,
        expects_change=name in ("coder", "tester"),
        system_prompt=(Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8"),
    )
