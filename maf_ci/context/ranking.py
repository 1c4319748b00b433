"""Chooses the code for a first prompt, by the expected cost of the whole run."""

from dataclasses import dataclass

from maf_ci.context import clues
from maf_ci.context.blocks import Block
from maf_ci.context.chances import chances, confidence
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.evidence import FaultEvidence
from maf_ci.context.slips import Slips
from maf_ci.context.suspicion import POINTED_AT, Suspicion, weigh_clues
from maf_ci.core.chat import estimate_tokens

# What it is taken to cost when the prompt lacks a block that the fix changes: the calls to search for it and read it,
# each of which sends the whole prompt again, and the wait. A block is shown if its chance times this exceeds its size.
_SEARCH_TOKENS = 140_000
"""When nothing points anywhere."""
_ONE_READ_TOKENS = 7000
"""When the evidence points at one place, and the model need only read what lies beside it."""
_SMALL_PROMPT_TOKENS = 4000
"""Up to this much code, a prompt also takes the places where one wrong line may hide from coverage."""
_LOADED_TOKENS = 600
"""The most of it that goes to what is made on import."""
_RUN_TOKENS = 1000
"""The most of it that goes to what passing tests run too."""
_HEADING_TOKENS = 12
_MAX_SUSPECTS = 150
_MAX_NEARBY = 12
_WHOLE_FUNCTION_LINES = 80


@dataclass(frozen=True)
class SuspectBlock:
    """A block that the fix may have to change, with the chance of that and its strongest clue."""

    block: Block
    score: float
    reason: str


@dataclass(frozen=True)
class Ranking:
    """Both lists begin with the most suspect."""

    shown: list[SuspectBlock]
    nearby: list[Block]
    """Worth naming, and not worth their size."""


def rank(code: Codebase, evidence: FaultEvidence, *, everything: bool = False) -> Ranking:
    """`everything` adds all source that no clue points to."""
    suspicion = weigh_clues(code, evidence)
    scores = _chances(code, evidence, suspicion)
    miss = max(_ONE_READ_TOKENS, _SEARCH_TOKENS * (1 - confidence(evidence.spectrum, suspicion)) ** 2)
    reasons = {block: suspicion.tally.strongest(block) for block in scores}

    def include(block: Block, reason: str, score: float = 0) -> None:
        reasons.setdefault(block, reason)
        scores[block] = max(scores.get(block, 0), score, _tokens(code, block) / miss)

    for place, test in enumerate(suspicion.tests, 1):
        reasons[test] = "the failing test"
        scores[test] = max(scores.get(test, 0), 0.01 / place**2)
    if suspicion.tests:
        include(suspicion.tests[0], "the failing test", 0.3)
    for block in _chief_function(code, scores):
        include(block, "the rest of the chief suspect")
    if everything and suspicion.doubt == 1:
        for block in (block for path in code.indexed if not is_test(path) for block in code.blocks(path)):
            include(block, "the project is small")

    likeliest = clues.heaviest(scores, _MAX_SUSPECTS)
    shown = [block for block in likeliest if scores[block] >= _tokens(code, block) / miss]
    for block, reason in _slips(code, Slips(code, evidence.spectrum, suspicion.searched), scores, shown).items():
        reasons[block] = reason
        include(block, reason)
        shown.append(block)
    nearby = [block for block in likeliest if block not in shown and block.name and not is_test(block.path)]
    return Ranking([SuspectBlock(one, min(1, scores[one]), reasons[one]) for one in shown], nearby[:_MAX_NEARBY])


def _slips(code: Codebase, slips: Slips, scores: clues.Weights, shown: list[Block]) -> dict[Block, str]:
    """The blocks to add to a small prompt, each with its reason."""
    added: dict[Block, str] = {}
    room = _SMALL_PROMPT_TOKENS - sum(_tokens(code, block) for block in shown)
    for reason, weights, allowance in (
        ("made on import, and read by suspect code", slips.loaded(), _LOADED_TOKENS),
        ("run by the failing tests", slips.run(), _RUN_TOKENS),
    ):
        for block in sorted(weights, key=lambda one: (-weights[one], -scores.get(one, 0), one.path, one.start)):
            size = _tokens(code, block)
            if size <= min(room, allowance) and block not in shown and block not in added:
                added[block] = reason
                room -= size
                allowance -= size
    return added


def _tokens(code: Codebase, block: Block) -> int:
    return estimate_tokens(code.text(block)) + _HEADING_TOKENS


def _chances(code: Codebase, evidence: FaultEvidence, suspicion: Suspicion) -> clues.Weights:
    if not suspicion.a_test_fails:
        return dict(suspicion.tally.total)
    found = chances(code, evidence.spectrum, suspicion)
    # The regression has seen no pull requests and no tasks, so what these name keeps the weight of its clue.
    for block, reasons in suspicion.tally.reasons.items():
        pointed_at = sum(reasons.get(clue, 0) for clue in POINTED_AT)
        if pointed_at:
            found[block] = max(found.get(block, 0), pointed_at)
        elif is_test(block.path) and reasons:
            # A fixture or a helper, which explains the test.
            found[block] = min(suspicion.tally.total[block] / 20, 0.005)
    return found


def _chief_function(code: Codebase, scores: clues.Weights) -> list[Block]:
    """A part of a function is seldom enough to mend it."""
    chiefs = clues.heaviest({block: score for block, score in scores.items() if not is_test(block.path)}, 1)
    if not (chiefs and chiefs[0].kind == "code" and chiefs[0].name):
        return []
    parts = [block for block in code.blocks(chiefs[0].path) if block.name == chiefs[0].name]
    return parts if parts[-1].end - parts[0].start < _WHOLE_FUNCTION_LINES else []
