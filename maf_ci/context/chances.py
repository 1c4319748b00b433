"""Turns the clues to a failing test into the chance, for each block, that the fix changes it.

It is a conditional logit: the blocks' chances add up to 1, so a clear suspect takes them from the others.
`python -m benchmarks.recall fit` makes its weights from real and seeded bugs.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from maf_ci.context import clues
from maf_ci.context.blocks import Block
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.spectrum import Spectrum
from maf_ci.context.suspicion import IN_TRACEBACK, Suspicion, by_file

Features = dict[str, float]

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_MAX_CANDIDATES = 400
_SMALL = 0.001
"""A share below this is as good as none."""
_ELSEWHERE_IN_THE_FILE = 0.3
"""The chance, when coverage is no help, that a fix also changes a place in the file to which no clue points."""


def chances(code: Codebase, spectrum: Spectrum, suspicion: Suspicion) -> clues.Weights:
    weights = json.loads(WEIGHTS_FILE.read_bytes())
    odds = {
        block: math.exp(math.fsum(weights[name] * value for name, value in each.items()))
        for block, each in features(code, spectrum, suspicion).items()
    }
    whole = math.fsum(odds.values())
    found = {block: odds[block] / whole for block in odds}
    elsewhere = _ELSEWHERE_IN_THE_FILE * (1 - confidence(spectrum, suspicion))
    return {block: found[block] + elsewhere * share for block, share in _spread_over_files(code, found).items()}


def confidence(spectrum: Spectrum, suspicion: Suspicion) -> float:
    """From 0 to 1: how well some line tells the failing tests from the passing ones, and how many tests agree."""
    sources = {path for path in {path for path, _ in spectrum.failing} if not is_test(path)}
    best = max((spectrum.ochiai(line) for line in spectrum.failing if line[0] in sources), default=0)
    # With no passing test to compare, every line that ran has a perfect score.
    return best * (1 - 0.5 ** len(suspicion.tests)) if spectrum.passing else 0


def features(code: Codebase, spectrum: Spectrum, suspicion: Suspicion) -> dict[Block, Features]:
    """Of the blocks outside tests that any clue points to, or that share a file with those."""
    total = suspicion.tally.total
    sums = {block: total.get(block, 0) for block in (*total, *suspicion.searched) if not is_test(block.path)}
    files = by_file(sums)
    whole = sum(sums.values()) or 1
    candidates = clues.heaviest({block: sums[block] + _SMALL * files[block.path] for block in sums}, _MAX_CANDIDATES)
    sure = confidence(spectrum, suspicion)
    covered = _coverage_features(candidates, spectrum)
    named = _title_features(code, candidates, suspicion)
    return {
        block: {
            "share of the clues": _scaled(sums[block] / whole),
            "share of the clues, when coverage is clear": sure * _scaled(sums[block] / whole),
            "place": math.log(1 + place),
            "size": math.log(1 + len(code.text(block)) / 40),
            "imports": block.kind == "imports",
            "traceback": _scaled(suspicion.tally.reasons[block].get(IN_TRACEBACK, 0)),
            **covered[block],
            **named[block],
        }
        for place, block in enumerate(candidates)
    }


def _coverage_features(blocks: Sequence[Block], spectrum: Spectrum) -> dict[Block, Features]:
    """A missing branch is added beside the lines that ran, so the rest of their function counts too."""
    lines = {block: [(block.path, number) for number in range(block.start, block.end + 1)] for block in blocks}
    ochiai = {block: max(map(spectrum.ochiai, lines[block])) for block in blocks}
    best = max(ochiai.values(), default=0) or 1
    functions: dict[object, float] = defaultdict(float)
    for block in blocks:
        functions[_function(block)] = max(functions[_function(block)], ochiai[block])
    return {
        block: {
            "ochiai": ochiai[block] / best,
            "ochiai of its function": (functions[_function(block)] / best) ** 2,
            "lines run": math.log1p(sum(line in spectrum.failing for line in lines[block])),
        }
        for block in blocks
    }


def _function(block: Block) -> object:
    return (block.path, block.name) if block.name else block


def _title_features(code: Codebase, blocks: Sequence[Block], suspicion: Suspicion) -> dict[Block, Features]:
    """A test and its file are mostly named after what they test."""
    titles = " ".join(failure.test_id.split("::", 1)[-1] for failure in suspicion.failures)
    test_files = (failure.file or failure.test_id.partition("::")[0] for failure in suspicion.failures)
    in_titles = clues.words(titles)
    in_file_names = {word for path in test_files for word in _name_words(path)}
    similar = clues.similar(code, blocks, titles)
    return {
        block: {
            "words of the titles": similar.get(block, 0),
            "file named in a title": bool(in_titles & _name_words(block.path)),
            "file named like the test's": bool(in_file_names & _name_words(block.path)),
        }
        for block in blocks
    }


def _name_words(path: str) -> set[str]:
    return clues.words(PurePosixPath(path).stem)


def _spread_over_files(code: Codebase, found: clues.Weights) -> clues.Weights:
    """Divides each file's chance among its blocks by their size, which favours the rest of a small file."""
    files = by_file(found)
    sizes = {block: len(code.text(block)) + 1 for block in found}
    file_sizes: Counter[str] = Counter()
    for block, size in sizes.items():
        file_sizes[block.path] += size
    return {block: files[block.path] * size / file_sizes[block.path] for block, size in sizes.items()}


def _scaled(share: float) -> float:
    return math.log1p(share / _SMALL)
