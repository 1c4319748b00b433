"""The tool with which a role ends its turn in the same reply as its last edits."""

from maf_ci.config.tool_ids import FINISH
from maf_ci.core.text import listed
from maf_ci.tools.base import ToolContext, tool
from maf_ci.tools.errors import BadInput


@tool(FINISH, level="read")
def finish(context: ToolContext, summary: str = "") -> str:
    """End your turn, in the same reply as your last edits."""
    failed = context.failed_calls()
    if failed:
        raise BadInput(f"Not finished, because {listed(failed)} failed in the same reply.")
    return "Finished."
