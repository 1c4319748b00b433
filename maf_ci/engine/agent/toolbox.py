"""The tools that a role is offered, and what those tools may reach."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from maf_ci.config.tool_ids import FINISH, SHELL
from maf_ci.context.archive import EXPAND_TOOL
from maf_ci.core.chat import ToolSpec
from maf_ci.engine.agent.offering import of_no_use
from maf_ci.engine.agent.shell import Shell
from maf_ci.engine.agent.withholding import RoleMasks
from maf_ci.engine.runtime.commands import Commands
from maf_ci.policy.rules import Policy
from maf_ci.security.redaction import Redactor
from maf_ci.tools.base import Tool, ToolContext
from maf_ci.tools.finishing import finish
from maf_ci.workspace.worktree import Worktree

ToolsByRole = Mapping[str, Mapping[str, Tool]]
"""By role, then by the tool's id."""


@dataclass(frozen=True)
class Toolbox:
    """One role's tools in one node."""

    role: str
    node: str
    tools: Mapping[str, Tool]
    context: ToolContext
    mask: Callable[[str], str]
    """Hides, in a text for this role, the files that it may not read."""
    not_offered: frozenset[str] = frozenset()

    def specs(self, *, can_expand: bool = False) -> tuple[ToolSpec, ...]:
        """What the model is told of. `can_expand` is for a conversation that has been shortened."""
        hidden = self.not_offered if can_expand else self.not_offered | {EXPAND_TOOL}
        return tuple(tool.spec for tool in self.tools.values() if tool.id not in hidden)


class Toolboxes:
    """Makes a toolbox for each conversation."""

    def __init__(
        self,
        tools: ToolsByRole,
        worktree: Worktree,
        policy: Policy,
        commands: Commands,
        redactor: Redactor,
        masks: RoleMasks,
    ) -> None:
        self._tools = tools
        self._worktree = worktree
        self._policy = policy
        self._commands = commands
        self._redactor = redactor
        self._masks = masks
        self._shell = Shell(worktree, policy, commands)

    def for_role(
        self,
        role: str,
        node: str,
        expand: Callable[[str], str],
        failed_calls: Callable[[], Sequence[str]],
        *,
        read_only: bool,
        given_the_diff: bool,
    ) -> Toolbox:
        """`expand` searches the turns that were compressed out of the conversation."""
        tools = {tool.id: tool for tool in self._tools[role].values() if tool.level == "read" or not read_only}
        if not self._commands.suite.generators:
            tools.pop("generate.run", None)
        if self._commands.suite.sandbox.isolation.mechanism == "none":
            # Nothing would keep the command from the files that the policy withholds.
            tools.pop(SHELL, None)
        tools[FINISH] = finish
        mask = partial(self._masks.mask, role)
        context = ToolContext(
            worktree=self._worktree,
            role=role,
            readable=partial(self._policy.readable, role),
            redactor=self._redactor,
            run_tests=self._commands.run_tests,
            expand=expand,
            failed_calls=failed_calls,
            generate=self._commands.generate,
            run_command=partial(self._shell.run, role, mask),
        )
        usable = {id: tool for id, tool in tools.items() if self._can_work(role, id)}
        useless = of_no_use(self._tools[role], usable, given_the_diff=given_the_diff)
        return Toolbox(role, node, tools, context, mask, useless)

    def _can_work(self, role: str, tool: str) -> bool:
        """Only for a tool that names no paths can the policy's answer be known before the call."""
        if tool == "test.run" and not self._commands.suite.specs:
            return False
        return tool not in ("test.run", SHELL) or self._policy.decide(role, tool, []).verdict != "Deny"
