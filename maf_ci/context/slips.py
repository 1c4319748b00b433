"""Where one wrong line may lie, although coverage does not single it out.

It may be a line that passing tests run too, or one that runs only on import, such as a row of a table. Each weight is
the Ochiai score of a line, as a share of the best.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from maf_ci.context import clues
from maf_ci.context.blocks import Block
from maf_ci.context.chances import best_ochiai
from maf_ci.context.clues import Weights
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.spectrum import Spectrum

_MAX_LINES = 1500
_MAX_LINE_CHARS = 500
_MAX_EXPANDED = 60
_NEARLY_ALL = 0.8
"""Of the failing tests. One may fail before it reaches the line, on what an earlier test left behind."""
_LEAST_RUN = 0.25
_LEAST_LOADED = 0.6
_PER_STEP = 0.8
_CALLED = re.compile(r"\b(\w+)\(")
_FILLED = re.compile(r"\b(\w+)(?:\[[^\n]{1,200}\] = |\.(?:add|append|extend|update|setdefault|push)\()")


@dataclass(frozen=True)
class _RunLine:
    """A line that a failing test ran."""

    block: Block
    text: str
    score: float
    share_of_failures: float


class Slips:
    """Weighs the blocks on the failing tests' path, and the data beside it."""

    def __init__(self, code: Codebase, spectrum: Spectrum, searched: Iterable[Block]) -> None:
        self._code = code
        self._lines = list(_likeliest_lines(code, spectrum))
        self._filled = functools.cache(self._find_filled)
        # The codebase's own index lacks class attributes, and names that are assigned several at a time.
        self._data: dict[str, list[Block]] = defaultdict(list)
        for block in searched:
            for name in block.defines if block.kind == "data" else ():
                self._data[name].append(block)

    def run(self) -> Weights:
        """The blocks that every failing test runs, or nearly."""
        scores: Weights = {}
        for line in self._lines:
            if line.share_of_failures >= _NEARLY_ALL:
                scores.setdefault(line.block, line.score)
        return _in_source(scores, _LEAST_RUN)

    def loaded(self) -> Weights:
        """The data that suspect lines read, and then, step by step, what that data is made of."""
        scores: Weights = {}
        for line in self._lines:
            if line.score >= _LEAST_LOADED:
                for block in (*self._data_in(line.text, line.block.path), *self._attributes_beside(line.block)):
                    scores.setdefault(block, line.score)
        newest = dict(scores)
        while newest:
            reached: Weights = {}
            for block in clues.heaviest(newest, _MAX_EXPANDED):
                score = newest[block] * _PER_STEP
                for maker in self._makers(block) if score >= _LEAST_LOADED else ():
                    if score > scores.get(maker, 0):
                        scores[maker] = reached[maker] = score
            newest = reached
        return _in_source(scores, _LEAST_LOADED)

    def _data_in(self, text: str, near: str) -> Iterator[Block]:
        for name in clues.names_in(clues.without_prose(text)):
            defined = [block for block in self._code.definitions(name, near) if block.kind == "data"]
            yield from defined or self._data.get(name, [])

    def _attributes_beside(self, method: Block) -> list[Block]:
        """Some, such as `__slots__`, take effect though no line names them."""
        owner = method.name.rpartition(".")[0]
        blocks = self._code.blocks(method.path) if owner else ()
        return [block for block in blocks if block.kind == "data" and block.name == owner]

    def _makers(self, block: Block) -> Iterator[Block]:
        """The data that a block reads, the functions that it calls, and the code in its file that adds to it."""
        code = self._code
        text = clues.without_prose(code.text(block))
        yield from self._data_in(text, block.path)
        for name in dict.fromkeys(_CALLED.findall(text)):
            for called in code.definitions(name, block.path):
                if called.kind == "code":
                    yield called
                else:
                    yield from (each for each in code.blocks(called.path) if each.name == f"{called.name}.__init__")
        if block.kind == "data":
            yield from (each for each in code.blocks(block.path) if self._filled(each).intersection(block.defines))

    def _find_filled(self, block: Block) -> set[str]:
        return set(_FILLED.findall(self._code.text(block)))


def _likeliest_lines(code: Codebase, spectrum: Spectrum) -> Iterator[_RunLine]:
    """The likeliest first. Lines of tests are among them, since a test may read a table itself."""
    best = best_ochiai(spectrum)
    lines = sorted(spectrum.failing, key=lambda line: (-spectrum.ochiai(line), line))[:_MAX_LINES] if best else []
    outlines = {path: code.outline(path) for path in code.affordable(dict.fromkeys(path for path, _ in lines))}
    for path, number in lines:
        outline = outlines.get(path)
        # The project's own code wrote the record, so the line may not exist.
        if outline and 0 < number <= len(outline.lines):
            yield _RunLine(
                block=outline.at(number),
                text=outline.lines[number - 1][:_MAX_LINE_CHARS],
                score=spectrum.ochiai((path, number)) / best,
                share_of_failures=spectrum.failing[path, number] / spectrum.failing_tests,
            )


def _in_source(scores: Weights, least: float) -> Weights:
    return {block: score for block, score in scores.items() if score >= least and not is_test(block.path)}
