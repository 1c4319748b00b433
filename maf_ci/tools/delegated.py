"""The tools whose work the engine does."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat
from pydantic.json_schema import SkipJsonSchema

from maf_ci.core.chat import ToolResult
from maf_ci.tools.base import ToolContext, tool
from maf_ci.tools.errors import BadInput

# Linux takes at most 128 KiB in one argument, and a character may have four bytes.
MAX_COMMAND_CHARS = 32_000
Runner = Literal["auto", "bun", "node", "npm", "pnpm", "vitest", "jest", "pytest", "cargo"]


@tool("test.run", level="execute", effect="none")
def run_tests(
    context: ToolContext,
    runner: SkipJsonSchema[Runner] = "auto",  # It has no effect: the repository's checks decide.
    filter: Annotated[str, Field(max_length=4000)] = "",
    timeout: Annotated[PositiveFloat | None, Field(description="ms")] = None,
) -> ToolResult:
    """Run the tests. `filter` is test files, ids or part of a name."""
    if filter.lstrip().startswith("-") or "\0" in filter:
        raise BadInput("`filter` names tests, and takes no options.")
    return context.run_tests(filter, timeout and timeout / 1000)


@tool("shell.run", level="execute")
def run_command(
    context: ToolContext,
    command: Annotated[str, Field(min_length=1, max_length=MAX_COMMAND_CHARS)],
    timeout: Annotated[PositiveFloat | None, Field(description="ms")] = None,
) -> ToolResult:
    """Run bash in the repository, offline. What it writes there joins your change; scratch files go in $TMPDIR."""
    if "\0" in command:
        raise BadInput("A command cannot hold a NUL character.")
    assert context.run_command
    return context.run_command(command, timeout and timeout / 1000)


@tool("generate.run", level="execute")
def generate(context: ToolContext, name: str) -> ToolResult:
    """Run one of the repository's generators. Lock files, migrations and snapshots are made this way, never typed."""
    return context.generate(name)


@tool("lcm.expand", level="read")
def expand(context: ToolContext, summary_id: str = "", query: Annotated[str, Field(max_length=2000)] = "") -> str:
    """Bring back earlier messages that were summarised, by a summary's id or by words that they hold."""
    if not (summary_id or query).strip():
        raise BadInput("Give `summaryId` or `query`.")
    return context.expand(summary_id or query)
