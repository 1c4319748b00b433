"""What scanners read, and what they report."""

import codecs
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from maf_ci.core.findings import Severity

_MINIFIED_LINE = 500
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata|fixtures|e2e)/"
    r"|(?:^|/)(?:test_[^/]*|conftest|tests)\.py$|_test\.(?:py|go)$|\.(?:test|spec)\.[cm]?[jt]sx?$",
    re.IGNORECASE,
)


@dataclass(eq=False)
class FileVersion:
    """One version of one file, as UTF-8 with `\\n` line ends, so that every scanner counts the same lines."""

    path: str
    data: bytes
    filtered: bool = False
    """Git stores it in another form, which may be encrypted."""
    _digests: dict[tuple[int, int], str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self.data = self.data.decode("utf-16", errors="replace").encode()
        self.data = self.data.removeprefix(codecs.BOM_UTF8)
        if b"\r" in self.data:
            self.data = self.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")

    @property
    def is_test(self) -> bool:
        return _TEST_PATH.search(self.path) is not None

    @cached_property
    def is_minified(self) -> bool:
        """By its name or, since bundlers need not say so, by the length of its lines."""
        if not self.path.endswith((".js", ".mjs", ".cjs")):
            return False
        return self.path.endswith(".min.js") or len(self.data) > _MINIFIED_LINE * (self.data.count(b"\n") + 10)

    def span(self, first: int, last: int) -> list[bytes]:
        return self.lines[max(first, 1) - 1 : last]

    def digest(self, first: int, last: int) -> str:
        """A digest of some lines, which stays the same when they move or their spacing changes."""
        if (first, last) not in self._digests:
            self._digests[first, last] = hashlib.sha256(b"".join(b"".join(self.span(first, last)).split())).hexdigest()
        return self._digests[first, last]


class FileEdit(NamedTuple):
    """A file after a change and, unless it is new, before it."""

    new: FileVersion
    old: FileVersion | None = None


class Syntax(NamedTuple):
    """How to parse a file."""

    language: str
    code: Callable[[str], str] = str
    """Picks the code out of the file's text, and leaves each line in its place."""


class Region(NamedTuple):
    """A stretch of code. Each end is a line, from 1, and a column in characters, from 0."""

    start: tuple[int, int]
    end: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A scanner's report on one version of a file. The gate decides whether it is a finding."""

    source: FileVersion
    scanner: str
    rule: str
    category: str
    severity: Severity
    line: int
    last_line: int
    rationale: str
    remediation: str
    content: str = ""
    """What identifies the hit, where its lines do not."""
    related_lines: tuple[int, ...] = ()
    """Further lines on which a comment may suppress it."""
    syntax: Syntax | None = None
    region: Region | None = None

    @property
    def identity(self) -> str:
        return f"{self.scanner}\0{self.rule}\0{self.content or self.source.digest(self.line, self.last_line)}"
