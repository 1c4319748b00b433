"""A model's answer as comments. Its lists, code and bold type stay, and its only links are those that maf makes."""

import re
from collections.abc import Callable, Iterator

from maf_ci.core.text import ZERO_WIDTH_SPACE, inert_log, utf16_length
from maf_ci.report import escape

LineLink = Callable[[str, int, int], str]
"""Gives the address of a file's first to last line, or "" if there are no such lines."""

_PAGE_CHARS = 60_000
# Escaping can make a line several times as long, and it must still fit on a page.
_LINE_CHARS = 2000
_BLOCK_CHARS = 20_000
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,}) *([\w+#-]*)")
# GitHub draws these, or offers to commit them.
_ACTIVE_LANGUAGES = ("suggestion", "mermaid", "geojson", "topojson", "stl", "math")
_LINE_START = re.compile(r"(?P<item> *(?:[-*+]|\d{1,3}[.)]) )|(?P<heading> *#{1,6} )|(?P<quote> *> )|")
_CITATION = r"(?P<path>[\w./-]+):(?P<first>\d{1,7})(?:-(?P<last>\d{1,7}))?"
_PIECE = re.compile(rf"(?<!`)`[^`]{{1,200}}`(?!`)|\*\*(?P<bold>[^*\s](?:[^*]*[^*\s])?)\*\*|(?<![\w./:-]){_CITATION}")
_TABLE_RULE = re.compile(r"[ |:-]+")


def answer_pages(answer: str, link: LineLink) -> list[str]:
    """One page, unless a comment cannot hold the answer."""
    pages = [""]
    for part in _parts(inert_log(answer).strip().split("\n"), link):
        if utf16_length(pages[-1]) + utf16_length(part) > _PAGE_CHARS:
            pages.append("")
        pages[-1] += f"{part}\n"
    return [page.strip("\n") for page in pages]


def _parts(lines: list[str], link: LineLink) -> Iterator[str]:
    """Lines of prose, and whole blocks of code."""
    rest = iter(lines)
    for line in rest:
        opening = _FENCE.match(line)
        if opening:
            yield from _blocks(_until_closed(rest, opening[2], len(opening[1])), opening[3])
        else:
            yield from (_line(piece, link) for piece in _cut(line, _LINE_CHARS))


def _until_closed(lines: Iterator[str], fence: str, indent: int) -> str:
    code = []
    for line in lines:
        if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            break
        code.append(line.removeprefix(" " * indent))
    return "\n".join(code)


def _blocks(code: str, language: str) -> Iterator[str]:
    """They begin at the margin, where no list around them can end them early."""
    shown_as = "" if language.lower().startswith(_ACTIVE_LANGUAGES) else language
    return (escape.block(piece, shown_as) for piece in _cut(code, _BLOCK_CHARS))


def _cut(text: str, limit: int) -> Iterator[str]:
    """In pieces that end at a line's end or a space, where there is one."""
    while len(text) > limit:
        end = text.rfind("\n", 0, limit) + 1 or text.rfind(" ", 0, limit) + 1 or limit
        yield text[:end]
        text = text[end:]
    yield text


def _line(line: str, link: LineLink) -> str:
    if "|" in line and _TABLE_RULE.fullmatch(line):
        return line.strip()
    start = _LINE_START.match(line)
    assert start is not None
    text = _inline(line[start.end() :].strip(), link)
    if start["heading"]:
        return f"#### {text}"
    return f"{start[0]}{text}"


def _inline(text: str, link: LineLink) -> str:
    pieces, position = [], 0
    for found in _PIECE.finditer(text):
        marked_up = _marked_up(found, link)
        if marked_up:
            pieces += [_plain(text[position : found.start()]), marked_up]
            position = found.end()
    return "".join([*pieces, _plain(text[position:])])


def _marked_up(found: re.Match[str], link: LineLink) -> str:
    """Empty for what only looked like a citation."""
    if found["bold"]:
        return f"**{_inline(found['bold'], link)}**"
    content = found[0].strip("`")
    cited = re.fullmatch(_CITATION, content)
    url = link(cited["path"], int(cited["first"]), int(cited["last"] or cited["first"])) if cited else ""
    if url:
        return escape.link(content, url)
    if found["path"]:
        return ""
    if "|" in content:
        # In a table, a bar would cut a code span in two, and what was in it would be markup again.
        return f"<code>{escape.text(content).replace('|', '&#124;')}</code>"
    return escape.prose(found[0])


def _plain(text: str) -> str:
    if not text.strip():
        return text
    before = " " if text[0].isspace() else ""
    # An exclamation mark would turn a link that follows it into an image.
    after = " " if text[-1].isspace() else ZERO_WIDTH_SPACE if text[-1] == "!" else ""
    return f"{before}{escape.text(text)}{after}"
