"""Adds the clues up, for each block."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from maf_ci.context import clues
from maf_ci.context.blocks import Block
from maf_ci.context.clues import Weights
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.evidence import FaultEvidence
from maf_ci.core.signals import Failure

_MAX_SEARCHED_FILES = 12
_MAX_PLACES = 100

# Roughly the share of faults that each clue explains.
_CHANGED = 0.7
_COVERED = 0.6
_LACKING = 0.4
_IN_TRACEBACK = 0.15
_USED = 0.1
_DATA = 0.1
_SIMILAR = 0.1
_COPIED = 0.2
_USER = 0.1
_NEAR = 0.03
_KEYED = 0.1
_IMPORTS = 0.08
_SHARPNESS = 2
"""The power of the Ochiai score."""
_SIMILAR_SHARPNESS = 5
_COPIED_SHARPNESS = 2
_SIMILAR_BOOST = 2
_NOT_RUN = 0.2
"""What is left of the suspicion on a function that no failing test ran."""

COVERED = "run by the failing tests more than by the passing ones"
RESEMBLES = "resembles suspect code"
POINTED_AT = ("a check or a finding points here", "named in the task or the output", "changed by the pull request")
"""The clues that name a place outright."""


class Tally:
    """Sums the weights that the clues give each block, and remembers which clue gave what."""

    def __init__(self) -> None:
        self.total: Weights = defaultdict(float)
        self.reasons: dict[Block, dict[str, float]] = defaultdict(dict)

    def add(self, reason: str, weights: Weights, factor: float = 1) -> None:
        for block, weight in weights.items():
            self.total[block] += weight * factor
            self.reasons[block][reason] = self.reasons[block].get(reason, 0) + weight * factor

    def share(self, reason: str, weights: Weights, amount: float, run: Collection[Block] = ()) -> None:
        """Divides `amount` among the blocks. If `run` is given, functions outside it get a reduced share."""
        total = sum(weights.values())
        if total:
            idle = {b: weight * _NOT_RUN for b, weight in weights.items() if run and b.kind == "code" and b not in run}
            self.add(reason, weights | idle, amount / total)

    def strongest(self, block: Block) -> str:
        reasons = self.reasons[block]
        return max(reasons, key=reasons.__getitem__, default="stands in a suspect file")


@dataclass(frozen=True)
class Suspicion:
    """The sum of the clues, and what was found on the way to it."""

    tally: Tally
    a_test_fails: bool
    tests: list[Block]
    """The failing tests."""
    searched: list[Block]
    """All blocks of the likeliest files."""
    doubt: float
    """Less than 1 when a linter or a scanner has said where the fault is, which leaves little to guess."""


def weigh_clues(code: Codebase, evidence: FaultEvidence) -> Suspicion:
    failures = clues.sample([failure for result in evidence.failing for failure in result.failures])
    tests = clues.failing_tests(code, list(filter(_is_a_tests, failures)))
    unplaced = [result.output for result in evidence.failing if not any(f.file or f.frames for f in result.failures)]
    places = [(failure.file, failure.line) for failure in failures if failure.kind != "test"]
    places += [(finding.file, finding.line) for finding in evidence.findings[:_MAX_PLACES]]
    reported = dict.fromkeys(clues.at_places(code, places), 1.0)
    named = clues.mentioned(code, "\n".join([*unplaced, evidence.task]))
    task = clues.code_words(evidence.task) if evidence.failing or evidence.findings else evidence.task
    said = "\n".join([task, *map(_gist, failures)])
    a_test_fails = any(map(_is_a_tests, failures))
    doubt = 0.1 if reported and not unplaced and not a_test_fails else 1

    tally = Tally()
    tally.add("named in the task or the output", named, 0.5)
    tally.add("in the traceback", clues.tracebacks(code, failures), _IN_TRACEBACK)
    tally.share("it lacks a name that is asked for", clues.lacking(code, said), _LACKING)
    tally.share("changed by the pull request", clues.changed(code, evidence.changed), _CHANGED)
    covered = clues.coverage(code, evidence.spectrum, _SHARPNESS)
    tally.share(COVERED, covered, _COVERED)
    _follow_names(code, tally, {**named, **reported, **dict.fromkeys(tests, 1.0)}, said, covered, doubt)
    searched = _searched(code, tally)
    _match_words(code, tally, searched, "\n".join([said, *map(code.text, tests[:5])]), covered, doubt)
    if a_test_fails:
        _spread(code, tally, searched)

    tally.add("a check or a finding points here", reported, 0.8)
    for path, weight in list(by_file(tally.total).items())[:3]:
        tally.add("imports of a suspect file", {b: weight for b in code.blocks(path) if b.kind == "imports"}, _IMPORTS)
    return Suspicion(tally, a_test_fails, tests, searched, doubt)


def _is_a_tests(failure: Failure) -> bool:
    """A test that does not compile has failed too, mostly because the code lacks something."""
    return failure.kind == "test" or (failure.kind != "lint" and is_test(failure.file))


def _gist(failure: Failure) -> str:
    """A message that holds a traceback ends with its point."""
    message = failure.message.strip()
    if "Traceback (most recent call last)" in message:
        message = message.rpartition("\n")[2]
    return f"{failure.test_id.split('::', 1)[-1]} {message[:300]}"


def _follow_names(code: Codebase, tally: Tally, reached: Weights, said: str, covered: Weights, doubt: float) -> None:
    amount = doubt * _USED * (1 if covered else 3)
    tally.share("named in the task or the failure", clues.named_in(code, said), amount / 2, covered)
    for _ in range(1 if covered else 3):
        reached = clues.used_by(code, reached)
        tally.share("used by the failing code", reached, amount, covered)
        amount /= 2
    # Tables, patterns and constants run on import, so coverage never points at them.
    data = {block: weight for block, weight in clues.used_by(code, covered).items() if block.kind == "data"}
    tally.share("data that suspect code uses", data, _DATA)
    tally.share("builds data that suspect code uses", clues.used_by(code, data), _DATA / 4)


def _searched(code: Codebase, tally: Tally) -> list[Block]:
    files = by_file(tally.total)
    paths = [*files, *(path for path in code.indexed if path not in files and not is_test(path))]
    return [block for path in code.affordable(paths[:_MAX_SEARCHED_FILES]) for block in code.blocks(path)]


def _match_words(code: Codebase, tally: Tally, blocks: list[Block], text: str, covered: Weights, doubt: float) -> None:
    similar = clues.similar(code, blocks, text)
    for block in similar.keys() & tally.total.keys():
        tally.total[block] *= 1 + _SIMILAR_BOOST * similar[block]
    alike = {block: score**_SIMILAR_SHARPNESS for block, score in similar.items()}
    tally.share("shares words with the failure", alike, doubt * _SIMILAR, covered)
    tally.add("holds a key that the failing test gives", clues.keyed(code, blocks, text), doubt * _KEYED)


def _spread(code: Codebase, tally: Tally, searched: list[Block]) -> None:
    """A fix may change several places, of which the failing test runs only one."""
    suspects = dict(tally.total)
    tally.add(RESEMBLES, clues.resembling(code, suspects, _COPIED_SHARPNESS), _COPIED)
    tally.add("uses suspect code", clues.users(code, searched, suspects), _USER)
    tally.add("stands near suspect code", clues.neighbours(code, suspects), _NEAR)


def by_file(weights: Weights) -> dict[str, float]:
    files: dict[str, float] = defaultdict(float)
    for block, weight in weights.items():
        if not is_test(block.path):
            files[block.path] += weight
    return dict(sorted(files.items(), key=lambda item: (-item[1], item[0])))
