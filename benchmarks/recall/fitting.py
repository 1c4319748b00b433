"""Fits the conditional logit in `maf_ci.context.chances`."""

import json
from collections.abc import Iterable, Iterator

import numpy

from benchmarks.recall.evidence import Gathered
from maf_ci.context.chances import WEIGHTS_FILE, Features, features
from maf_ci.context.suspicion import weigh_clues

Example = list[tuple[Features, float]]
"""A case's blocks, each with its share of the blocks that the fix changed."""

RIDGE = 2.0
_STEPS = 40
_STEP_SIZE = 0.3
"""Of a Newton step. Whole ones overshoot at the start."""


def examples(cases: Iterable[Gathered]) -> Iterator[Example]:
    for case in cases:
        suspicion = weigh_clues(case.code, case.evidence)
        changed = {case.code.block_at(path, lines[0]) for path, lines in case.places}
        found = features(case.code, case.evidence.spectrum, suspicion)
        if suspicion.a_test_fails and changed & found.keys():
            yield [(each, (block in changed) / len(changed)) for block, each in found.items()]


def fitted(examples: list[Example]) -> dict[str, float]:
    names = sorted(examples[0][0][0])
    tables = [numpy.array([[row[name] for name in names] for row, _ in example], dtype=float) for example in examples]
    labels = [numpy.array([share for _, share in example]) for example in examples]
    weights = numpy.zeros(len(names))
    for _ in range(_STEPS):
        slope, curvature = RIDGE * weights, RIDGE * numpy.eye(len(names))
        for table, shares in zip(tables, labels, strict=True):
            odds = numpy.exp(table @ weights)
            chances = odds / odds.sum()
            centred = table - chances @ table
            slope -= shares @ centred
            curvature += shares.sum() * (centred.T * chances) @ centred
        weights -= _STEP_SIZE * numpy.linalg.solve(curvature, slope)
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}


def write_weights(examples: Iterable[Example]) -> None:
    WEIGHTS_FILE.write_text(json.dumps(fitted(list(examples)), indent=2) + "\n")
