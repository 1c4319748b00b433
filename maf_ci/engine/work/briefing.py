"""A node's first message: its task, what came before it, and the code that matters."""

import re
from collections.abc import Sequence

from maf_ci.checks.describe import clip
from maf_ci.config.checks import Generator
from maf_ci.config.roles import Role
from maf_ci.core.text import listed
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import quoted
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.work.attempt import NodeState
from maf_ci.engine.work.code_context import CodeContext
from maf_ci.engine.work.merge_brief import MergeBrief
from maf_ci.engine.work.remaining import Remaining
from maf_ci.security.redaction import Redactor

_INPUT_CHARACTERS = 8000
_DIFF_CHARACTERS = 24_000
# This is not in the roles' prompts, so that it holds for a user's own harness too.
_WAY_OUT = (
    "If the tests cannot be met honestly, do not work around them. "
    "Begin your answer with `CANNOT FIX:` and say why; that is a good answer. "
    "If only a person can make a choice that you need, change nothing, and begin with `QUESTION:`."
)
_GAVE_UP = re.compile(r"^[ \t*_`#>]*CANNOT FIX[*_`]*:[*_`]*", re.M | re.I)
_QUESTION = re.compile(r"^[ \t*_`#>]*QUESTION[*_`]*:[*_`]*", re.M | re.I)


class Briefing:
    """Writes each node's first message."""

    def __init__(
        self,
        request: RunRequest,
        generators: Sequence[Generator],
        code: CodeContext,
        merge: MergeBrief,
        changes: Changes,
        redactor: Redactor,
    ) -> None:
        self._instruction = request.instruction
        self._conversation = request.conversation
        self._is_question = request.command == "ask"
        self._generators = generators
        self._code = code
        self._merge = merge
        self._changes = changes
        self._redactor = redactor

    def first_message(self, state: NodeState, remaining: Remaining) -> str:
        node, role = state.node, state.role
        parts = [f"## Your task\n{node.description}"]
        if role.writes:
            parts.append(_WAY_OUT)
        if self._is_question:
            parts.append(prompt("answer"))
        if self._instruction not in ("", node.description):
            parts.append(f"## The whole request, of which your task is a part\n{self._instruction}")
        parts.append(self._conversation)
        parts.append(self._merge.for_role(role))
        excused = sorted(remaining.baseline.inherited | remaining.baseline.flaky)
        if excused:
            title = "Flaky or already failing: leave these alone unless the task names them"
            parts.append(quoted(title, listed(excused)))
        if self._generators and "generate.run" in role.allowed_tools:
            lines = [f"- {one.name}: `{one.run}` writes {', '.join(one.outputs)}" for one in self._generators]
            parts.append("## Generated files: call generate.run, and never type them\n" + "\n".join(lines))
        for name, text in state.inputs.items():
            parts.append(quoted(f"What {name} reported", clip(text, _INPUT_CHARACTERS)))
        diff = self._changes.diff(role=role.role)
        if diff:
            parts.append(quoted("What this run has changed so far", clip(diff, _DIFF_CHARACTERS)))
        parts.append(self._code.for_node(node, role, remaining))
        return self._redactor.text("\n\n".join(filter(None, parts)))


def why_it_gave_up(answer: str) -> str:
    """The model's account, if it took the way out that its first message offers."""
    if not _GAVE_UP.search(answer):
        return ""
    return _GAVE_UP.sub("", answer, count=1).strip() or "It gave no reason."


def question_in(answer: str, role: Role, *, changed: bool) -> str:
    """The model's question, if it stopped to ask one. A question that follows finished work stops nothing."""
    answer = answer.strip()
    marked = _QUESTION.match(answer) if changed else _QUESTION.search(answer)
    if role.writes and marked:
        return _QUESTION.sub("", answer, count=1).strip()
    ends_in_one = answer.rstrip("*_`").endswith("?")
    return answer if role.expects_change and not changed and ends_in_one else ""
