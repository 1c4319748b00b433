"""Reads the conflicts that git has marked in a file's text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from maf_ci.workspace.git.merges import BASE, BRANCH

# Where a file was also renamed, the markers are longer and name its paths.
_OPENING = re.compile(rf"(<{{7,}}) {BRANCH}(?::.*)?\r?\n")
_OWN_MARKER = re.compile(rf"<{{7}} {BRANCH}\b|>{{7}} {BASE}\b")
_ANY_MARKER = re.compile(r"^(?:[<|>]{7,}(?: [^\r\n]*)?|={7})(?=\r?$)", re.MULTILINE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# Comparing lines takes quadratic time, so a longer conflict counts as one edit by each side.
_MAX_COMPARED_LINES = 2000


class Versions(NamedTuple):
    """One file's text where the two sides parted, and on each side. A file that is not there is empty."""

    ancestor: str
    branch: str
    base: str


class Edit(NamedTuple):
    """The lines that a side put in place of the ancestor's lines from `start` to before `end`."""

    start: int
    end: int
    lines: tuple[str, ...]

    def overlaps(self, other: "Edit") -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Hunk:
    """One marked conflict. It spans the file's lines from `start` to before `end`, counted from 0."""

    start: int
    end: int
    branch: tuple[str, ...]
    ancestor: tuple[str, ...]
    base: tuple[str, ...]

    def contested_lines(self) -> set[str]:
        """The lines, old and new, of the edits that cannot both stand, since they replace the same line."""
        ours, theirs = self._edits(self.branch), self._edits(self.base)
        clashing = [edit for edit in ours if any(map(edit.overlaps, theirs))]
        clashing += [edit for edit in theirs if any(map(edit.overlaps, ours))]
        return {line.strip() for edit in clashing for line in (*edit.lines, *self.ancestor[edit.start : edit.end])}

    def plain_resolutions(self) -> list[tuple[str, ...]]:
        """The ways to resolve it that take no writing."""
        ours, theirs = self._edits(self.branch), self._edits(self.base)
        interleaved = [self._with_edits([*ours, *theirs]), self._with_edits([*theirs, *ours])]
        return [*interleaved, self.branch + self.base, self.base + self.branch, self.branch, self.base]

    def _edits(self, side: tuple[str, ...]) -> list[Edit]:
        if len(self.ancestor) + len(side) > _MAX_COMPARED_LINES:
            return [Edit(0, len(self.ancestor), side)]
        steps = SequenceMatcher(None, self.ancestor, side, autojunk=False).get_opcodes()
        return [Edit(start, end, side[first:last]) for kind, start, end, first, last in steps if kind != "equal"]

    def _with_edits(self, edits: Sequence[Edit]) -> tuple[str, ...]:
        """Of two edits that overlap, the earlier one in the list stands."""
        kept: list[Edit] = []
        for edit in edits:
            if edit not in kept and not any(map(edit.overlaps, kept)):
                kept.append(edit)
        lines: list[str] = []
        at = 0
        for edit in sorted(kept, key=lambda edit: (edit.start, edit.end)):
            lines += [*self.ancestor[at : edit.start], *edit.lines]
            at = edit.end
        return (*lines, *self.ancestor[at:])


@dataclass(frozen=True)
class MarkedText:
    """A file as git left it, with the versions that it was merged from."""

    versions: Versions
    lines: tuple[str, ...]
    hunks: tuple[Hunk, ...]

    @classmethod
    def parse(cls, text: str, versions: Versions | None) -> "MarkedText":
        """Without `versions`, each is taken from its side of the conflicts."""
        lines = tuple(_LINE.findall(text))
        known = versions or Versions("", "", "")
        marked = cls(known, lines, tuple(_hunks(lines, known)))
        if versions:
            return marked
        ancestor = marked._resolved([hunk.ancestor for hunk in marked.hunks])
        branch = marked._resolved([hunk.branch for hunk in marked.hunks])
        return replace(marked, versions=Versions(ancestor, branch, marked.favouring_base()))

    def favouring_base(self) -> str:
        return self._resolved([hunk.base for hunk in self.hunks])

    def nearest_plain(self, final: str) -> str:
        """The resolution most like `final` that is made of the two sides' lines alone."""
        present = {line.strip() for line in final.split("\n")}

        def distance(hunk: Hunk, lines: tuple[str, ...]) -> tuple[int, int, bool]:
            wanted = {line.strip() for line in (*hunk.branch, *hunk.base)} & present
            offered = {line.strip() for line in lines}
            return len(wanted - offered), len(offered - wanted), "".join(lines) not in final

        chosen = []
        for hunk in self.hunks:
            distances = {lines: distance(hunk, lines) for lines in hunk.plain_resolutions()}
            chosen.append(min(distances, key=distances.__getitem__))
        return self._resolved(chosen)

    def has_markers_left(self, final: str) -> bool:
        """Lines like markers that the sides hold themselves, as a guide to git does, do not count."""
        ancestor, branch, base = map(_markers, self.versions)
        return bool(_markers(final) - (branch | base | (branch + base - ancestor)))

    def _resolved(self, chosen: Sequence[tuple[str, ...]]) -> str:
        lines: list[str] = []
        at = 0
        for hunk, resolution in zip(self.hunks, chosen, strict=True):
            lines += [*self.lines[at : hunk.start], *resolution]
            at = hunk.end
        return "".join([*lines, *self.lines[at:]])


def gains_markers(old: str, new: str) -> bool:
    """For a file that had no conflict, into which one may have been copied."""
    return len(_OWN_MARKER.findall(new)) > len(_OWN_MARKER.findall(old))


def _markers(text: str) -> Counter[str]:
    """Git's own markers count even when they have been indented or turned into comments."""
    return Counter([*_ANY_MARKER.findall(text), *(f"within: {found}" for found in _OWN_MARKER.findall(text))])


def _hunks(lines: tuple[str, ...], versions: Versions) -> Iterator[Hunk]:
    size = 0
    start = middle = None
    for at, line in enumerate(lines):
        opening = _OPENING.fullmatch(line)
        if opening and middle is None:
            start, size = at, len(opening[1])
        elif start is not None and middle is None and line.startswith(f"{'|' * size} "):
            middle = at
        elif start is not None and middle is not None and line.startswith(f"{'>' * size} {BASE}"):
            hunk = _hunk(lines, start, middle, at, versions)
            if hunk:
                yield hunk
            start = middle = None


def _hunk(lines: tuple[str, ...], start: int, middle: int, last: int, versions: Versions) -> Hunk | None:
    """From the places of three markers. None if the lines only look like a conflict, and a side holds them so."""
    divider_text = "=" * lines[start].index(" ")
    dividers = [at for at in range(middle, last) if lines[at].rstrip("\r\n") == divider_text]
    whole = "".join(lines[start : last + 1])
    if not dividers or whole in versions.branch or whole in versions.base:
        return None
    # A heading's underline can look like the divider. What follows the real one is the base's text.
    fitting = (at for at in dividers if "".join(lines[at + 1 : last]).rstrip("\r\n") in versions.base)
    divider = next(fitting, dividers[0])
    return Hunk(start, last + 1, lines[start + 1 : middle], lines[middle + 1 : divider], lines[divider + 1 : last])
