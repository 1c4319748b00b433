"""Combines the clues into an estimate, for each block, of the chance that the fix changes it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maf_ci.context import clues
from maf_ci.context.clues import Weights
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.outline import Block
from maf_ci.context.spectrum import Spectrum
from maf_ci.core.findings import Finding
from maf_ci.core.signals import CheckResult

_MAX_SUSPECTS = 150
_MAX_SEARCHED_FILES = 12
_MAX_PLACES = 100


@dataclass(frozen=True)
class Evidence:
    task: str
    failing: Sequence[CheckResult]
    findings: Sequence[Finding]
    changed: Mapping[str, Sequence[int]]
    spectrum: Spectrum


@dataclass(frozen=True)
class Suspect:
    block: Block
    score: float
    reason: str


class _Tally:
    def __init__(self) -> None:
        self.total: Weights = defaultdict(float)
        self._reasons: dict[Block, dict[str, float]] = defaultdict(dict)

    def add(self, reason: str, weights: Weights, factor: float = 1) -> None:
        for block, weight in weights.items():
            self.total[block] += weight * factor
            self._reasons[block][reason] = self._reasons[block].get(reason, 0) + weight * factor

    def share(self, reason: str, weights: Weights, amount: float) -> None:
        if total := sum(weights.values()):
            self.add(reason, weights, amount / total)

    def suspects(self) -> list[Suspect]:
        return [
            Suspect(block, min(1, self.total[block]), max(self._reasons[block], key=self._reasons[block].__getitem__))
            for block in clues.heaviest(self.total, _MAX_SUSPECTS)
        ]


def rank(code: Codebase, evidence: Evidence, *, everything: bool = False) -> list[Suspect]:
    """The most suspect first. `everything` adds the source files that no clue points to."""
    failures = clues.sample([failure for result in evidence.failing for failure in result.failures])
    tests = clues.failing_tests(code, failures)
    unplaced = [result.output for result in evidence.failing if not any(f.file or f.frames for f in result.failures)]
    said = "\n".join([evidence.task, *(f"{f.test_id.partition('::')[2]} {f.message[:300]}" for f in failures)])
    tally = _Tally()

    named = clues.mentioned(code, "\n".join([*unplaced, evidence.task]))
    tally.add("named in the task or the output", named, 0.5)
    tally.add("in the traceback", clues.tracebacks(code, failures), 0.15)
    tally.share("changed by the pull request", clues.changed(code, evidence.changed), 0.7)
    covered = clues.coverage(code, evidence.spectrum, 2)
    tally.share("run by the failing tests more than by the passing ones", covered, 0.6)

    places = [(failure.file, failure.line) for failure in failures if failure.kind != "test"]
    places += [(finding.file, finding.line) for finding in evidence.findings[:_MAX_PLACES]]
    reported = dict.fromkeys(clues.at_places(code, places), 1.0)
    reached = {**named, **reported, **dict.fromkeys(tests, 1.0)}
    amount = 0.1 if covered else 0.3
    tally.share("named in the task or the failure", clues.named_in(code, said), amount / 2)
    for _ in range(3):
        reached = clues.used_by(code, reached)
        tally.share("used by the failing code", reached, amount)
        amount /= 2
    if covered:
        data = {block: weight for block, weight in clues.used_by(code, covered).items() if block.kind == "data"}
        tally.share("data that suspect code uses", data, 0.1)

    files = _by_file(tally.total)
    searched = [*files, *(path for path in code.indexed if path not in files and not is_test(path))]
    blocks = [block for path in code.affordable(searched[:_MAX_SEARCHED_FILES]) for block in code.blocks(path)]
    similar = clues.similar(code, blocks, "\n".join([said, *map(code.text, tests[:5])]))
    tally.add(
        "shares words with the failure", {b: tally.total[b] * s for b, s in similar.items() if b in tally.total}, 2
    )
    tally.share("shares words with the failure", {block: score**3 for block, score in similar.items()}, 0.1)

    for path, weight in list(files.items())[:3]:
        tally.add("imports of a suspect file", {b: weight for b in code.blocks(path) if b.kind == "imports"}, 0.08)
    tally.add("a check or a finding points here", reported, 0.8)
    tally.add("the failing test", {block: 1 / place**3 for place, block in enumerate(tests, 1)}, 0.3)
    if everything:
        sources = [path for path in code.indexed if not is_test(path)]
        tally.add("the project is small", {block: 1 for path in sources for block in code.blocks(path)}, 0.001)
    return tally.suspects()


def _by_file(weights: Weights) -> dict[str, float]:
    files: dict[str, float] = defaultdict(float)
    for block, weight in weights.items():
        if not is_test(block.path):
            files[block.path] += weight
    return dict(sorted(files.items(), key=lambda item: (-item[1], item[0])))
