"""What a reviewer is shown about a change, and which of it they must approve."""

import difflib
from dataclasses import dataclass, field

from maf_ci.core.proof import Alteration
from maf_ci.core.text import shorten
from maf_ci.engine.judge.facts import Question

_MAX_COMPARED_LINES = 5000
_MAX_DIFF_LINES = 30
_MAX_LINE_CHARACTERS = 200


@dataclass
class Notes:
    """Collects alterations to the checks, and questions."""

    alterations: list[Alteration] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def show(self, path: str, what: str, old: str = "", new: str = "") -> None:
        """`old` and `new` are the texts to compare."""
        self.alterations.append(Alteration(path=path, what=what, diff=_changed_lines(old, new)))

    def ask(self, path: str, what: str, old: str = "", new: str = "") -> None:
        self.show(path, what, old, new)
        self.questions.append(Question(what, path))


def _changed_lines(old: str, new: str) -> str:
    before, after = ([line for line in text.splitlines() if line.strip()] for text in (old, new))
    if len(before) + len(after) > _MAX_COMPARED_LINES:
        # Comparing takes quadratic time, so long files are first cut to the lines that only one of them has.
        shared = set(before) & set(after)
        before, after = ([line for line in side if line not in shared][:_MAX_DIFF_LINES] for side in (before, after))
    diff = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    lines = [shorten(line, _MAX_LINE_CHARACTERS) for line in diff if not line.startswith("@@")]
    return "\n".join([*lines[:_MAX_DIFF_LINES], "…"] if len(lines) > _MAX_DIFF_LINES else lines)
