"""Which lines the failing tests run, against the passing ones."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from maf_ci.core.model import Model

Line = tuple[str, int]


class TracedTest(Model):
    """The lines that one test ran, by file, and whether it failed."""

    failed: bool
    lines: dict[str, list[int]]


@dataclass(frozen=True)
class Spectrum:
    """For each line, how many failing and how many passing tests ran it."""

    failing: Counter[Line]
    passing: Counter[Line]
    failing_tests: int

    @classmethod
    def of(cls, tests: Iterable[TracedTest]) -> "Spectrum":
        counts: dict[bool, Counter[Line]] = {True: Counter(), False: Counter()}
        failing_tests = 0
        for test in tests:
            counts[test.failed].update({(path, line) for path, lines in test.lines.items() for line in lines})
            failing_tests += test.failed
        return cls(counts[True], counts[False], failing_tests)

    def ochiai(self, line: Line) -> float:
        failing = self.failing[line]
        if not failing:
            return 0
        return failing / math.sqrt(self.failing_tests * (failing + self.passing[line]))
