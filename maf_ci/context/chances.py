"""Turns the clues to a failing test into the chance, for each block, that showing it saves the model a search.

It is a logistic regression. `python -m benchmarks.recall fit` makes its weights from real and seeded bugs.
"""

import json
import math
from pathlib import Path

from maf_ci.context import clues
from maf_ci.context.blocks import Block
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.spectrum import Spectrum
from maf_ci.context.suspicion import COVERED, RESEMBLES, Suspicion, by_file

Features = dict[str, float]

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_MAX_CANDIDATES = 400
_SMALL = 0.001
"""A share below this is as good as none."""


def chances(code: Codebase, spectrum: Spectrum, suspicion: Suspicion) -> clues.Weights:
    weights = json.loads(WEIGHTS_FILE.read_bytes())
    return {block: _chance(each, weights) for block, each in features(code, spectrum, suspicion).items()}


def confidence(spectrum: Spectrum, suspicion: Suspicion) -> float:
    """From 0 to 1: how well some line tells the failing tests from the passing ones, and how many tests agree."""
    # With no passing test to compare, every line that ran has a perfect score.
    return best_ochiai(spectrum) * (1 - 0.5 ** len(suspicion.tests)) if spectrum.passing else 0


def features(code: Codebase, spectrum: Spectrum, suspicion: Suspicion) -> dict[Block, Features]:
    """Of the blocks outside tests that any clue points to, or that share a file with those."""
    total = suspicion.tally.total
    sums = {block: total.get(block, 0) for block in (*total, *suspicion.searched) if not is_test(block.path)}
    files = by_file(sums)
    whole = sum(sums.values()) or 1
    best = best_ochiai(spectrum)
    candidates = clues.heaviest({block: sums[block] + _SMALL * files[block.path] for block in sums}, _MAX_CANDIDATES)
    found = {}
    for place, block in enumerate(candidates):
        reasons = suspicion.tally.reasons[block]
        found[block] = {
            "bias": 1,
            "share of the clues": _scaled(sums[block] / whole),
            "share of its file": _scaled(files[block.path] / whole),
            "place": math.log(1 + place),
            "size": math.log(1 + len(code.text(block)) / 40),
            "coverage": _scaled(reasons.get(COVERED, 0)),
            "resembles a suspect": _scaled(reasons.get(RESEMBLES, 0)),
            **(_coverage_features(block, spectrum, best) if best else {"nothing was traced": 1}),
        }
    return found


def _coverage_features(block: Block, spectrum: Spectrum, best: float) -> Features:
    ochiai = max(spectrum.ochiai((block.path, line)) for line in range(block.start, block.end + 1))
    return {"ochiai": (ochiai / best) ** 2, "not run": block.kind == "code" and not ochiai}


def best_ochiai(spectrum: Spectrum) -> float:
    sources = {path for path in {path for path, _ in spectrum.failing} if not is_test(path)}
    return max((spectrum.ochiai(line) for line in spectrum.failing if line[0] in sources), default=0)


def _chance(features: Features, weights: dict[str, float]) -> float:
    log_odds = math.fsum(weights[name] * value for name, value in features.items())
    return (1 + math.tanh(log_odds / 2)) / 2


def _scaled(share: float) -> float:
    return math.log1p(share / _SMALL)
