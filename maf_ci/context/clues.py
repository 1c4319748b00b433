"""Each kind of evidence, as weights on blocks."""

import keyword
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, product, zip_longest

from maf_ci.context.blocks import Block
from maf_ci.context.codebase import Codebase, is_test
from maf_ci.context.spectrum import Spectrum
from maf_ci.core.signals import Failure

Weights = dict[Block, float]

_MAX_FAILURES = 24
_MAX_FRAMES = 12
_MAX_EXPANDED = 30
_MAX_LEADING = 10
_MAX_NAMES = 120
_MAX_TEXT = 20_000
_NAME = re.compile(r"[A-Za-z_]\w+")
_PLACE = re.compile(r"""([\w@./-]{1,300})(?::|\(|", line )?(\d{0,7})""")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_PROSE = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?:#|//) .*|^\[docstring .*""", re.MULTILINE)
_QUOTED = re.compile(r"""(['"])([\w.:/-]{2,60})\1""")
_CODE_WORD = re.compile(r"`[^`\n]{1,200}`|\b(?=\w{0,80}(?:_|[a-z][A-Z]|\(|\.\w))[\w.]+")
_LACKING = re.compile(
    r"(?:module|type object) '([\w.]+)' has no attr|'(\w+)' object has no attr|cannot import name '\w+' from '([\w.]+)'"
    r"|No module named '([\w.]+)\.\w+'"
    r"|\(type \*?(?:\w+\.)?(\w+) has no field or method|in struct literal of type (?:\w+\.)?(\w+)"
)
_NOT_IMPORTED = re.compile(r"cannot import name '(\w+)'|No module named '(?:[\w.]+\.)?(\w+)'")
_UNTELLING = frozenset({*keyword.kwlist, "self", "cls", "this", "const", "let", "var", "function", "func"})


def sample(failures: Sequence[Failure]) -> list[Failure]:
    """One case of each test, or one diagnostic of each file, before any second one."""
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.test_id.partition("[")[0] or failure.file].append(failure)
    in_turn = (failure for failure in chain.from_iterable(zip_longest(*groups.values())) if failure)
    return [failure for failure, _ in zip(in_turn, range(_MAX_FAILURES), strict=False)]


def at_places(code: Codebase, places: Iterable[tuple[str, int | None]]) -> list[Block]:
    return list(dict.fromkeys(block for path, line in places if (block := code.block_at(path, line))))


def failing_tests(code: Codebase, failures: Sequence[Failure]) -> list[Block]:
    found: list[Block] = []
    for failure in failures:
        places = [*((frame.file, frame.line) for frame in failure.frames[:1]), (failure.file, failure.line)]
        placed = at_places(code, [(path, line) for path, line in places if line and is_test(path)])
        found += _needing_an_import(code, failure) + (placed or _test_named(code, failure.test_id, failure.file))
    return list(dict.fromkeys(found))


def _needing_an_import(code: Codebase, failure: Failure) -> list[Block]:
    """A test file that cannot be loaded fails at its imports, but the tests that use the missing name say more."""
    missing = set(map("".join, _NOT_IMPORTED.findall(failure.message)))
    tests = code.blocks(failure.file) if missing and is_test(failure.file) else ()
    return [test for test in tests if test.kind == "code" and missing & set(_NAME.findall(code.text(test)))][:3]


def _test_named(code: Codebase, test_id: str, path: str) -> list[Block]:
    parts = test_id.partition("[")[0].split("::")
    blocks = code.blocks(parts[0]) or code.blocks(path)
    name = ".".join(parts[1:])
    named = [block for block in blocks if name and block.name == name]
    title = parts[-1].rpartition(" > ")[2]
    return (named or [block for block in blocks if title and title in code.text(block)])[:1]


def tracebacks(code: Codebase, failures: Sequence[Failure]) -> Weights:
    weights: Weights = defaultdict(float)
    for failure in failures:
        inner_first = [(frame.file, frame.line) for frame in reversed(failure.frames) if not is_test(frame.file)]
        for depth, block in enumerate(at_places(code, inner_first)[:_MAX_FRAMES], 1):
            weights[block] += 1 / depth / len(failures)
    return weights


def mentioned(code: Codebase, text: str) -> Weights:
    """The places, such as `src/a.js:12` or `a.py`, that a task or a log names."""
    weights: Weights = {}
    for written, line in dict.fromkeys(_PLACE.findall(text[-_MAX_TEXT:])):
        parts = written.rstrip(".").split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        path = next((tail for tail in tails if tail in code.paths), "")
        blocks = at_places(code, [(path, int(line))]) if line else code.blocks(path)
        for block in blocks:
            weights[block] = max(weights.get(block, 0), 1 / len(blocks))
    return weights


def lacking(code: Codebase, text: str) -> Weights:
    """Where a missing name would go: the head and the end of the module or class that lacks it."""
    weights: Weights = {}
    for owner in list(dict.fromkeys(map("".join, _LACKING.findall(text))))[:_MAX_FRAMES]:
        stem = "/" + owner.replace(".", "/")
        modules = [path for path in code.indexed if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]
        groups = [code.blocks(path) for path in modules[:1]] or [
            [block for block in code.blocks(head.path) if f"{block.name}.".startswith(f"{head.name}.")]
            for head in code.definitions(owner)[:1]
        ]
        for blocks in filter(None, groups):
            heads = [b for b in blocks if b.kind == "imports" or {"__all__", "__init__", owner} & set(b.defines)][:3]
            weights |= dict.fromkeys(blocks, 1 / len(blocks)) | dict.fromkeys([*heads, *blocks[-1:]], 0.5)
    return weights


def coverage(code: Codebase, spectrum: Spectrum, sharpness: float) -> Weights:
    """Weighs blocks by the lines that failing tests ran.

    Lines are summed, as a longer block more often holds the fault.
    """
    files: dict[str, dict[int, float]] = defaultdict(dict)
    for (path, number), failing in sorted(spectrum.failing.items()):
        if not is_test(path):
            files[path][number] = spectrum.ochiai((path, number)) ** sharpness * failing / spectrum.failing_tests
    weights: Weights = defaultdict(float)
    for path in code.affordable(sorted(files, key=lambda path: -max(files[path].values()))):
        for number, weight in files[path].items():
            block = code.block_at(path, number)
            if block:
                weights[block] += weight
    return weights


def changed(code: Codebase, lines: Mapping[str, Sequence[int]]) -> Weights:
    counts = Counter(block for path in lines for line in lines[path] if (block := code.block_at(path, line)))
    return {block: math.sqrt(count) for block, count in counts.items()}


def named_in(code: Codebase, text: str, near: str = "") -> Weights:
    """The definitions of the names in a text. A name with many definitions says little about each."""
    weights: Weights = defaultdict(float)
    for name in names_in(text):
        blocks = code.definitions(name, near)
        pieces = Counter((block.path, block.name) for block in blocks)
        for block in blocks:
            weights[block] += 1 / len(pieces) / math.sqrt(pieces[block.path, block.name])
    return weights


def names_in(text: str) -> list[str]:
    return [name for name in dict.fromkeys(_NAME.findall(text[:_MAX_TEXT])) if name not in _UNTELLING][:_MAX_NAMES]


def without_prose(text: str) -> str:
    return _PROSE.sub("", text[:_MAX_TEXT])


def used_by(code: Codebase, users: Weights) -> Weights:
    """Passes each block's weight on to the definitions that it uses."""
    weights: Weights = defaultdict(float)
    for user in heaviest(users, _MAX_EXPANDED):
        text = "" if user.kind == "imports" else without_prose(code.text(user))
        for block, weight in named_in(code, text, user.path).items():
            if block != user:
                weights[block] += users[user] * min(weight, 1)
    return weights


def similar(code: Codebase, blocks: Sequence[Block], text: str) -> Weights:
    """How many rare words each block shares with a text, from 0 to 1."""
    wanted = words(text[:_MAX_TEXT])
    shared = {
        block: wanted & words(f"{block.path} {block.name} {code.text(block, docstring=True)}") for block in blocks
    }
    holders = Counter(word for found in shared.values() for word in found)
    rarity = {word: math.log((len(blocks) + 1) / count) ** 2 for word, count in holders.items()}
    scores = {
        block: math.fsum(rarity[word] for word in [*found, *(found & words(block.name))])
        for block, found in shared.items()
    }
    best = max(scores.values(), default=0)
    return {block: score / best for block, score in scores.items() if score}


def keyed(code: Codebase, blocks: Sequence[Block], text: str) -> Weights:
    """Weighs the data blocks that share a quoted string with `text`, because tests often pick a table's row by key."""
    wanted = _quoted(text[:_MAX_TEXT])
    shared = {block: wanted & _quoted(code.text(block)) for block in blocks if block.kind == "data"}
    holders = Counter(key for found in shared.values() for key in found)
    return {block: max(1 / holders[key] for key in found) for block, found in shared.items() if found}


def _quoted(text: str) -> set[str]:
    return {key for _, key in _QUOTED.findall(text)}


def resembling(code: Codebase, suspects: Weights, sharpness: float) -> Weights:
    """Passes a suspect's weight to blocks of its file that use the same rare names, since faults are often copied."""
    leading = [block for block in _leading(suspects) if block.kind == "code"]
    weights: Weights = defaultdict(float)
    for path in dict.fromkeys(block.path for block in leading):
        names = {b: set(_NAME.findall(code.text(b))) - _UNTELLING for b in code.blocks(path) if b.kind == "code"}
        holders = Counter(name for found in names.values() for name in found)
        rarity = {name: math.log((len(names) + 1) / count) for name, count in holders.items()}
        size = {block: math.fsum(map(rarity.__getitem__, found)) for block, found in names.items()}
        for suspect, block in product((each for each in leading if each.path == path), names):
            if block == suspect:
                continue
            shared = math.fsum(rarity[name] for name in names[block] & names[suspect])
            if shared:
                weights[block] += suspects[suspect] * (shared / math.sqrt(size[block] * size[suspect])) ** sharpness
    return weights


def users(code: Codebase, blocks: Sequence[Block], suspects: Weights) -> Weights:
    """Divides a suspect's weight among the blocks that use it, since they change with its signature."""
    names = {block: set(_NAME.findall(_PROSE.sub("", code.text(block)))) for block in blocks}
    weights: Weights = defaultdict(float)
    for suspect in _leading(suspects):
        known_as = set(suspect.name.split(".")[-2:-1] if "__init__" in suspect.defines else suspect.defines)
        found = [block for block in blocks if known_as & names[block] and block != suspect]
        for block in found:
            weights[block] += suspects[suspect] / len(found)
    return weights


def neighbours(code: Codebase, suspects: Weights) -> Weights:
    """Passes a suspect's weight on to the rest of its file, the nearer blocks getting more."""
    weights: Weights = defaultdict(float)
    for suspect in _leading(suspects):
        blocks = code.blocks(suspect.path)
        place = blocks.index(suspect)
        for index, block in enumerate(blocks):
            if index != place:
                weights[block] += suspects[suspect] / abs(index - place)
    return weights


def _leading(suspects: Weights) -> list[Block]:
    return heaviest({block: weight for block, weight in suspects.items() if not is_test(block.path)}, _MAX_LEADING)


def code_words(prose: str) -> str:
    """The words that are written like code. An everyday word may name a function by chance."""
    return " ".join(_CODE_WORD.findall(prose[:_MAX_TEXT]))


def words(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:7] for word in set(_WORD.findall(text))} - _UNTELLING


def heaviest(weights: Weights, count: int) -> list[Block]:
    return sorted(weights, key=lambda block: (-weights[block], block.path, block.start))[:count]
