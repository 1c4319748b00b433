"""The tools that look at files."""

import re
import stat
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from maf_ci.core.chat import ToolResult
from maf_ci.policy.globs import Glob
from maf_ci.tools.base import MAX_OUTPUT_CHARS, Prepared, ToolContext, tool
from maf_ci.tools.errors import BadInput
from maf_ci.tools.excerpts import LINE_CHARS, shortened
from maf_ci.tools.paths import Place, confine, read_bytes, status
from maf_ci.tools.textfile import TextFile, is_binary, split_lines

MAX_ENTRIES = 1000
MAX_PLACES = 20
_PAGE_CHARS = MAX_OUTPUT_CHARS - 200
_PAGE_LINES = 2000
_TITLE_CHARS = 300
_MATCH_CHARS = 300
_RANGE = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")


@tool("fs.read", level="read", paths=["path"])
def read(
    context: ToolContext,
    path: str,
    offset: NonNegativeInt = 0,
    limit: PositiveInt = _PAGE_LINES,
    also: Annotated[Sequence[str], Field(max_length=MAX_PLACES)] = (),
) -> Prepared:
    """Read `limit` lines of a file, skipping `offset`. `also` reads more places, each `path` or `path:first-last`."""
    others = [_place(context, written) for written in also]
    room = _PAGE_CHARS // (1 + len(others))

    def run() -> ToolResult:
        if not others:
            return ToolResult(output=_page(context, path, offset, limit, room))
        places = [(path, offset, limit), *((place.real, skipped, count) for place, skipped, count in others)]
        return ToolResult(output="\n".join(_titled_page(context, *place, room - _TITLE_CHARS) for place in places))

    return Prepared(tuple(name for place, _, _ in others for name in place.declared), run)


def _place(context: ToolContext, written: str) -> tuple[Place, int, int]:
    """The file, the lines to skip and the lines to read."""
    ranged = _RANGE.fullmatch(written)
    if not ranged:
        return confine(context.root, written), 0, _PAGE_LINES
    first, last = int(ranged[2]), int(ranged[3] or ranged[2])
    if not 0 < first <= last:
        raise BadInput(f"{written} names no lines.", "Write path:first-last, counting from 1.")
    return confine(context.root, ranged[1]), first - 1, last - first + 1


def _titled_page(context: ToolContext, path: str, offset: int, limit: int, room: int) -> str:
    """One place that cannot be read does not cost the others."""
    try:
        page = _page(context, path, offset, limit, room).removesuffix("\n")
    except BadInput as error:
        page = f"[{error}]"
    return f"==> {path}, from line {offset + 1} <==\n{page}"


def _page(context: ToolContext, path: str, offset: int, limit: int, room: int) -> str:
    lines = split_lines(TextFile.open(context.root, path, context.redactor).view)
    if offset and offset >= len(lines):
        raise BadInput(f"{path} has only {len(lines)} lines.")
    width = room - 100 if limit == 1 else min(LINE_CHARS, room - 100)
    page: list[str] = []
    size = 0
    for line in lines[offset : offset + limit]:
        shown = shortened(line, width)
        size += len(shown)
        if size > room:
            break
        page.append(shown)
    end = offset + len(page)
    notes = []
    if page != lines[offset:end]:
        notes.append("grep searches all of a cut line." if limit == 1 else "With limit 1, more of a cut line is shown.")
    if end < len(lines):
        notes.append(f"Lines {offset + 1}-{end} of {len(lines)}. Read on with offset {end}.")
    text = "".join(page)
    return text.removesuffix("\n") + f"\n[{' '.join(notes)}]" if notes else text


@tool("fs.stat", level="read", paths=["path"])
def describe(context: ToolContext, path: str) -> str:
    """Tell whether a path exists, and its kind and size."""
    facts = status(context.root, path)
    if facts is None:
        raise BadInput(f"{path} does not exist.")
    if stat.S_ISDIR(facts.st_mode):
        return f"{path}: folder"
    return f"{path}: {'executable ' if facts.st_mode & stat.S_IXUSR else ''}file, {facts.st_size} bytes"


@tool("fs.list", level="read", paths=["path"])
def list_folder(context: ToolContext, path: str = ".", recursive: bool = False) -> str:
    """List a folder, without the files that git ignores."""
    prefix = "" if path == "." else f"{path}/"
    entries: dict[str, None] = {}
    for file in _files_under(context, path):
        head, slash, _ = file.removeprefix(prefix).partition("/")
        entry = file if recursive or file == path else prefix + head + slash
        if entry not in entries and context.readable(file):
            if len(entries) == MAX_ENTRIES:
                return "\n".join([*entries, f"[Cut at {MAX_ENTRIES} entries. List a subfolder.]"])
            entries[entry] = None
    return "\n".join(entries) or "No files."


@tool("grep", level="read", paths=["path"])
def grep(
    tool_context: ToolContext,
    pattern: Annotated[str, Field(min_length=1, max_length=2000)],
    path: str = ".",
    glob: Annotated[str, Field(max_length=1000)] = "",
    ignore_case: bool = False,
    max_results: PositiveInt = 100,
    context: NonNegativeInt = 0,
) -> str:
    """Search files for an RE2 regular expression, with `context` lines around each match."""
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors = not ignore_case, False
    try:
        expression = re2.compile(f"(?m){pattern}".encode(), options)
        wanted = Glob(_at_any_depth(glob))
    except (re2.error, ValueError) as error:
        raise BadInput(f"The pattern or glob is not valid: {error}.", "RE2 has no look-around.") from error
    shown: list[str] = []
    left = min(max_results, MAX_ENTRIES)
    for file in _files_under(tool_context, path):
        data = _searchable(tool_context, file) if wanted.matches(file) else b""
        if not (data and expression.search(data) and tool_context.readable(file)):
            continue
        # Only what the model may see is matched, or searches could spell a secret out.
        lines = TextFile(data, tool_context.redactor).view.removesuffix("\n").split("\n")
        matches = ((number, expression.search(line.encode())) for number, line in enumerate(lines))
        hits = [(number, match.start()) for number, match in matches if match]
        shown += _excerpts(file, lines, dict(hits[:left]), min(context, 50))
        left -= len(hits)
        if left < 0:
            return "\n".join([*shown, "[There are more matches. Narrow the search.]"])
    return "\n".join(shown) or "No matches."


def _at_any_depth(glob: str) -> str:
    """A glob with no slash matches a file's name in any folder, and an empty one matches every file."""
    if "/" in glob:
        return glob
    if glob.startswith("!"):
        return f"!**/{glob[1:]}"
    return f"**/{glob or '*'}"


def _excerpts(file: str, lines: list[str], hits: dict[int, int], around: int) -> list[str]:
    """`hits` gives, for each line that matches, the byte at which the match begins."""
    marks = {near: "-" for hit in hits for near in range(max(hit - around, 0), min(hit + around + 1, len(lines)))}
    marks |= dict.fromkeys(hits, ":")
    excerpts = []
    for number, mark in marks.items():
        before_match = lines[number].encode()[: hits.get(number, 0)].decode(errors="ignore")
        excerpts.append(f"{file}{mark}{number + 1}{mark}{shortened(lines[number], _MATCH_CHARS, len(before_match))}")
    return excerpts


def _searchable(context: ToolContext, file: str) -> bytes:
    """Nothing for a link, a submodule, or a file that is binary or too large."""
    try:
        data = read_bytes(context.root, file) or b""
    except (BadInput, OSError):
        return b""
    return b"" if is_binary(data) else data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _files_under(context: ToolContext, path: str) -> list[str]:
    facts = status(context.root, path)
    if facts is None:
        raise BadInput(f"{path} does not exist.")
    if not stat.S_ISDIR(facts.st_mode):
        return [path]
    with context.worktree.session() as git:
        return git.index.present([path])
