"""Places a model's hunks by their text. Their headers count only where the text fits more than one place."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice

from maf_ci.tools.errors import BadInput
from maf_ci.tools.excerpts import nearest_match

_START = re.compile(r"@@ *-(\d{1,9})")
_NAMES = re.compile(r"^--- .*\n\+\+\+ .*\n(?=[ +-])", re.M)
_SIGNS = (" ", "-", "+", "\\")
_NO_NEWLINE = "\n\\ No newline at end of file\n"


@dataclass
class Hunk:
    """One hunk as the model wrote it."""

    header: str
    body: list[str] = field(default_factory=list)

    @property
    def stated_line(self) -> int | None:
        found = _START.match(self.header)
        return int(found[1]) if found else None

    def lines(self) -> list[tuple[str, str]]:
        """Each line's sign and text. A line without a sign is context, unless it trails the hunk as a fence does."""
        body = list(self.body)
        while body and not body[-1].startswith(_SIGNS):
            trailer = body.pop()
            # `git format-patch` ends with these two dashes and its version.
            if body[-1:] == ["-- "] and trailer[:1].isdigit():
                body.pop()
        lines: list[tuple[str, str]] = []
        for line in body:
            if line.startswith("\\") and lines:
                sign, text = lines.pop()
                lines.append((sign, text.removesuffix("\n")))
            elif line.startswith(_SIGNS):
                lines.append((line[0], f"{line[1:]}\n"))
            else:
                lines.append((" ", f"{line}\n"))
        return lines


@dataclass
class Section:
    """The part of a diff that concerns one file."""

    header: list[str] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)

    def with_change(self, old: Sequence[str], new: Sequence[str]) -> str:
        """The section, with one exact hunk that replaces all of the lines `old` by `new`."""
        text = "".join(f"{line}\n" for line in self.header)
        if not self.hunks:
            return text
        signed = [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
        body = "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in signed)
        return f"{text}@@ -{_span(old)} +{_span(new)} @@\n{body}"


def sections_of(diff: str) -> list[Section]:
    if "\n@@" not in diff:
        # With no header at all, each file has one hunk, which follows its names.
        diff = _NAMES.sub(r"\g<0>@@\n", diff)
    lines = diff.removesuffix("\n").split("\n")
    sections = [Section()]
    for number, line in enumerate(lines):
        following = [text[:2] for text in lines[number + 1 : number + 3]]
        names_a_file = line.startswith("--- ") and following == ["++", "@@"]
        if line.startswith("diff --git ") or (names_a_file and not _continues(sections[-1], line)):
            sections.append(Section())
        section = sections[-1]
        if line.startswith("@@"):
            section.hunks.append(Hunk(line))
        elif section.hunks:
            section.hunks[-1].body.append(line)
        else:
            section.header.append(line)
    if sections[0].hunks:
        raise BadInput("A hunk comes before any file is named.", "Begin with `--- a/PATH` and `+++ b/PATH`.")
    return sections[1:]


def _continues(section: Section, old_name: str) -> bool:
    """Whether a `---` line belongs to the `diff --git` line above it."""
    if section.hunks or not section.header:
        return False
    name = old_name.removeprefix("--- ").partition("\t")[0]
    return name == "/dev/null" or name in section.header[0]


def patched(name: str, lines: Sequence[str], hunks: Sequence[Hunk]) -> list[str]:
    """The file's lines after the hunks. Raises BadInput unless each of them has exactly one place."""
    finder = _Finder(name, lines)
    removed: set[int] = set()
    added: dict[int, list[str]] = {}
    for number, hunk in enumerate(hunks, 1):
        signed = hunk.lines()
        if not lines:
            # A new file has no context, so an empty line can only have lost its sign.
            signed = [("+", text) if (sign, text) == (" ", "\n") else (sign, text) for sign, text in signed]
        at = finder.place(number, [text for sign, text in signed if sign != "+"], hunk.stated_line)
        removes: set[int] = set()
        adds: dict[int, list[str]] = {}
        for sign, text in signed:
            if sign == "+":
                adds.setdefault(at, []).append(text)
                continue
            if sign == "-":
                removes.add(at)
            at += 1
        if removes & removed or adds.keys() & added.keys():
            raise BadInput(f"Hunk {number} of {name} changes the same lines as an earlier one.", "Nothing was changed.")
        removed |= removes
        added |= adds
    result = []
    for index, line in enumerate(lines):
        result += added.get(index, [])
        if index not in removed:
            result.append(line)
    result += added.get(len(lines), [])
    # Only the last line may lack its end.
    return [line.removesuffix("\n") + "\n" for line in result[:-1]] + result[-1:]


class _Finder:
    """Finds each hunk's lines in one file, in the order of the hunks. Spaces at the ends of lines do not count."""

    def __init__(self, name: str, lines: Sequence[str]) -> None:
        self._name = name
        self._lines = lines
        self._bare = [line.rstrip() for line in lines]
        self._text = _joined(self._bare)
        self._offsets = [0, *accumulate(len(line) + 1 for line in self._bare)]
        self._index_at = {offset: index for index, offset in enumerate(self._offsets)}
        self._earliest = 0
        self._drift = 0
        """How far the last hunk lay from where its header said."""

    def place(self, number: int, old: Sequence[str], stated: int | None) -> int:
        """The index of the first of the lines `old`."""
        if not old:
            return self._place_without_context(number, stated)
        bare = [line.rstrip() for line in old]
        named = [stated - 1 + self._drift, stated - 1] if stated else []
        places = [index for index in named if index >= 0 and self._bare[index : index + len(bare)] == bare][:1]
        places = places or self._matches(bare, self._earliest) or self._matches(bare, 0)
        if not places:
            nearest = nearest_match(self._lines, old) or "Read the file again."
            raise BadInput(f"Hunk {number} does not apply to {self._name}, so nothing was changed. {nearest}")
        if len(places) > 1:
            raise BadInput(
                f"Hunk {number} fits {self._name} at both line {places[0] + 1} and line {places[1] + 1}.",
                "Nothing was changed. Add the lines around it, or give its exact line number.",
            )
        self._earliest = places[0] + 1
        self._drift = places[0] + 1 - stated if stated else 0
        return places[0]

    def _place_without_context(self, number: int, stated: int | None) -> int:
        if not self._lines:
            return 0
        if stated is None or not 0 <= stated + self._drift <= len(self._lines):
            raise BadInput(
                f"Hunk {number} of {self._name} does not show where its lines go.",
                "Nothing was changed. Add the lines around them.",
            )
        return stated + self._drift

    def _matches(self, bare: Sequence[str], first: int) -> list[int]:
        """The first two are enough to tell that there is not just one."""
        return list(islice(self._occurrences(_joined(bare), self._offsets[first]), 2))

    def _occurrences(self, wanted: str, offset: int) -> Iterator[int]:
        while (offset := self._text.find(wanted, offset)) >= 0:
            yield self._index_at[offset]
            offset += 1


def _joined(lines: Sequence[str]) -> str:
    """With a line end on both sides of each line, so that only whole lines match."""
    return "".join(f"\n{line}" for line in lines) + "\n"


def _span(lines: Sequence[str]) -> str:
    return f"1,{len(lines)}" if lines else "0,0"
