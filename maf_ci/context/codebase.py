"""The files that a role may be shown, read once and only as far as a bound."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from maf_ci.context.blocks import Block
from maf_ci.context.indented import defined_names
from maf_ci.context.outline import Outline

MAX_FILE_BYTES = 1_000_000
_MAX_INDEXED_FILES = 2000
_MAX_INDEXED_CHARS = 8_000_000
_MAX_DEFINING_FILES = 6
_MAX_PARSED_CHARS = 1_500_000

_SOURCE_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in "py js jsx mjs cjs ts tsx vue svelte go rs java kt scala rb php cs swift c h cc cpp hpp sh".split()  # noqa: SIM905
)
_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|([._](test|spec)|Tests?)\.\w+$"
)


def is_test(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_source(path: str) -> bool:
    return path.endswith(_SOURCE_SUFFIXES)


def is_settings(path: str) -> bool:
    """Whether a bare word after `=` is a value there. In code it is mostly an expression."""
    return not is_source(path) or path.endswith(".sh")


def nearest_first(paths: Iterable[str], anchors: Iterable[str]) -> list[str]:
    """By the folders, and the words of the file name, that a path shares with any anchor."""
    folders = {str(folder) for anchor in anchors for folder in PurePosixPath(anchor).parents}
    words = {word for anchor in anchors for word in _stem_words(anchor)} - {"test", "tests"}

    any_word = re.compile("|".join(words) or "(?!)", re.IGNORECASE)

    @functools.cache
    def shared(folder: str) -> int:
        if not folder:
            return 0
        return int(folder in folders) + shared(folder.rpartition("/")[0])

    def distance(path: str) -> int:
        folder, _, name = path.rpartition("/")
        return -shared(folder) - (2 * len(words.intersection(_stem_words(name))) if any_word.search(name) else 0)

    return sorted(sorted(paths), key=distance)


def _stem_words(path: str) -> list[str]:
    return re.findall(r"[a-z\d]+", os.path.splitext(os.path.basename(path))[0].lower())


class Codebase:
    """Reads, outlines and indexes the repository's files on demand, within fixed limits."""

    def __init__(self, root: Path, paths: Sequence[str], barred: Callable[[str], str], anchors: Sequence[str]) -> None:
        """`barred` gives the reason why a file may not be shown. A large repository is indexed near `anchors`."""
        self.paths = frozenset(paths)
        self.barred = functools.cache(barred)
        self._root = root.resolve()
        self._anchors = anchors
        self.read = functools.cache(self._read)
        self._outlines: dict[str, Outline | None] = {}
        self._parsed_chars = 0
        self.definitions = functools.cache(self._definitions)

    @functools.cached_property
    def indexed(self) -> list[str]:
        indexed, room = [], _MAX_INDEXED_CHARS
        for path in nearest_first(filter(is_source, self.paths), self._anchors)[:_MAX_INDEXED_FILES]:
            if room <= 0:
                break
            text = self.read(path)
            if text:
                indexed.append(path)
                room -= len(text)
        return indexed

    def outline(self, path: str) -> Outline | None:
        if path not in self._outlines:
            text = self.read(path)
            self._parsed_chars += len(text)
            self._outlines[path] = Outline(path, text) if text.strip() else None
        return self._outlines[path]

    def affordable(self, paths: Iterable[str]) -> Iterator[str]:
        """The paths that a search may open. Once the limit on parsing is reached, only those already parsed."""
        return (path for path in paths if path in self._outlines or self._parsed_chars < _MAX_PARSED_CHARS)

    def block_at(self, path: str, line: int | None) -> Block | None:
        outline = self.outline(path)
        return outline.at(line or 1) if outline else None

    def blocks(self, path: str) -> Sequence[Block]:
        outline = self.outline(path)
        return outline.blocks if outline else ()

    def text(self, block: Block, *, docstring: bool = False) -> str:
        outline = self.outline(block.path)
        return outline.text(block, docstring=docstring) if outline else ""

    def _read(self, path: str) -> str:
        file = self._root / path
        # A link could lead out of the tree, or to a file that the policy bars.
        if path not in self.paths or self.barred(path) or os.path.realpath(file) != str(file) or not file.is_file():
            return ""
        data = file.read_bytes() if file.stat().st_size <= MAX_FILE_BYTES else b""
        return "" if b"\0" in data else data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @functools.cached_property
    def _defining_files(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self.indexed:
            for name in set(defined_names(self.read(path), path)):
                files[name].append(path)
        return files

    def _definitions(self, name: str, near: str = "") -> list[Block]:
        """The blocks that define `name`. A definition in the file `near` wins, and other tests' helpers are skipped."""
        own = [block for block in self.blocks(near) if name in block.defines]
        paths = [path for path in self._defining_files.get(name, ()) if not is_test(path) or "conftest" in path]
        blocks = own or (block for path in self.affordable(paths[:_MAX_DEFINING_FILES]) for block in self.blocks(path))
        return [block for block in blocks if name in block.defines]
