"""Fits the logistic regression in `maf_ci.context.chances`."""

import json
from collections.abc import Iterable, Iterator

import numpy

from benchmarks.recall.evidence import Gathered
from maf_ci.context.chances import WEIGHTS_FILE, Features, features
from maf_ci.context.suspicion import weigh_clues

Example = tuple[Features, float]
"""A block, and its share of the blocks that the fix changed. Showing one of several seldom saves a call by itself."""

RIDGE = 3.0
_NEWTON_STEPS = 12


def examples(cases: Iterable[Gathered]) -> Iterator[Example]:
    for case in cases:
        suspicion = weigh_clues(case.code, case.evidence)
        if suspicion.a_test_fails:
            changed = {case.code.block_at(path, lines[0]) for path, lines in case.places}
            found = features(case.code, case.evidence.spectrum, suspicion)
            yield from ((each, 1 / len(changed) if block in changed else 0) for block, each in found.items())


def fitted(examples: Iterable[Example]) -> dict[str, float]:
    rows, labels = zip(*examples, strict=True)
    names = sorted({name for row in rows for name in row})
    table = numpy.array([[row.get(name, 0) for name in names] for row in rows], dtype=float)
    penalty = numpy.diag([0.0 if name == "bias" else RIDGE for name in names])
    weights = numpy.zeros(len(names))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + numpy.exp(-table @ weights))
        slope = table.T @ (chances - numpy.array(labels)) + penalty @ weights
        curvature = (table.T * (chances * (1 - chances))) @ table + penalty
        weights -= numpy.linalg.solve(curvature, slope)
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}


def write_weights(examples: Iterable[Example]) -> None:
    WEIGHTS_FILE.write_text(json.dumps(fitted(examples), indent=2) + "\n")
