"""Which of a role's tools its model is told about. Each definition is paid for in every request.

This only saves tokens, and guards nothing: a role may call every tool that it has.
"""

from collections.abc import Mapping

from maf_ci.config.tool_ids import FINISH, SHELL
from maf_ci.tools.base import Tool

_DONE_BY_A_SHELL = {"fs.list", "fs.stat", "fs.delete", "git.status", "git.diff", "git.log"}
_NOT_NEEDED_TO_MAKE_A_CHANGE = {"git.add", "git.commit", "git.reset", "patch.apply", "fs.stat", "git.status"}
_NOT_NEEDED_BESIDE_A_DIFF = {"fs.list", "fs.stat", "git.status", "git.diff", "git.log"}


def of_no_use(listed: Mapping[str, Tool], usable: Mapping[str, Tool], *, given_the_diff: bool) -> frozenset[str]:
    """`listed` are the tools that the role names, and `usable` those of them that can work in this run."""
    useless = listed.keys() - usable.keys()
    if SHELL in listed and "fs.edit" in usable:
        useless |= _NOT_NEEDED_TO_MAKE_A_CHANGE
    if SHELL in usable:
        useless |= _DONE_BY_A_SHELL
    if given_the_diff:
        useless |= _NOT_NEEDED_BESIDE_A_DIFF
    if all(tool.level == "read" for tool in usable.values()):
        # It has nothing to send beside its answer.
        useless.add(FINISH)
    return frozenset(useless)
