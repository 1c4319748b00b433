"""The tools that change files."""

import contextlib
import os
import re
import stat
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from maf_ci.core.chat import ToolResult
from maf_ci.tools.base import Prepared, ToolContext, tool
from maf_ci.tools.errors import BadInput, Refused
from maf_ci.tools.excerpts import nearest_match
from maf_ci.tools.paths import MAX_FILE_BYTES, confine, parent_of, read_bytes, remove, status, write_bytes
from maf_ci.tools.textfile import TextFile, is_binary, split_lines

MAX_DELETED_FILES = 10_000
Content = Annotated[str, Field(max_length=MAX_FILE_BYTES)]


@tool("fs.write", paths=["path"], effect="named-paths")
def write(context: ToolContext, path: str, content: Content, create_dirs: SkipJsonSchema[bool] = True) -> str:
    """Create a file, or replace all of it."""
    before = read_bytes(context.root, path) or b""
    # A marker must not carry a secret out of a file that the role cannot read.
    file = TextFile(b"" if is_binary(before) or not context.readable(path) else before, context.redactor)
    spelt_out = "\r\n" in content or content.startswith("\ufeff")
    data = file.replaced(content) if spelt_out else file.rewritten(content)
    write_bytes(context.root, path, data, create_folders=create_dirs)
    return f"Wrote {path}."


@tool("fs.edit", paths=["path"], effect="named-paths")
def edit(context: ToolContext, path: str, old: Content, new: Content, replace_all: bool = False) -> str:
    """Replace `old`, which must match exactly and once, with `new`."""
    context.require_readable(path)
    file = TextFile.open(context.root, path, context.redactor)
    view = file.view
    old, new = (text.replace("\r\n", "\n").removeprefix("\ufeff") for text in (old, new))
    if not old:
        raise BadInput("`old` is empty.", "Give the text to replace, or use fs.write.")
    if old == new:
        raise BadInput("`old` and `new` are the same.")
    if old not in view:
        old = context.redactor.text(old)
    if not view.endswith("\n") and old not in view and view.endswith(old.removesuffix("\n")) and old != "\n":
        old, new = old.removesuffix("\n"), new.removesuffix("\n")
    starts = _places(view, old, path, replace_all)
    if any(_splits_marker(view, start) or _splits_marker(view, start + len(old)) for start in starts):
        raise BadInput("`old` holds part of a redaction marker.", "Include all of the marker, or none of it.")
    if len(starts) * len(new) > MAX_FILE_BYTES:
        raise BadInput(f"{path} would be over {MAX_FILE_BYTES:,} bytes, the limit for a file.")
    start, end = starts[0], starts[-1] + len(old)
    # The edit is widened to whole lines.
    left, right = view.rfind("\n", 0, start) + 1, view.find("\n", end) + 1 or len(view)
    first = view.count("\n", 0, left)
    last = None if right == len(view) else view.count("\n", 0, right)
    lines = view[left:start] + view[start:end].replace(old, new) + view[end:right]
    write_bytes(context.root, path, file.rewritten(lines, first, last))
    where = f"in {len(starts)} places, from line" if len(starts) > 1 else "at line"
    return f"Edited {path} {where} {first + 1}."


def _places(view: str, old: str, path: str, replace_all: bool) -> list[int]:
    start = view.find(old)
    if start < 0:
        nearest = nearest_match(split_lines(view), split_lines(old))
        raise BadInput(f"`old` does not occur in {path}. {nearest or 'Read the file, and copy the text exactly.'}")
    if replace_all:
        return [match.start() for match in re.finditer(re.escape(old), view)]
    again = view.find(old, start + 1)
    if again >= 0:
        one, other = (view.count("\n", 0, place) + 1 for place in (start, again))
        raise BadInput(
            f"`old` occurs more than once in {path} (lines {one} and {other}).",
            "Add the lines around it, or set `replaceAll`.",
        )
    return [start]


def _splits_marker(view: str, position: int) -> bool:
    opening = view.rfind("[REDACTED:", max(position - 80, 0), position + len("[REDACTED:") - 1)
    return opening >= 0 and view.find("]", opening, opening + 80) >= position


@tool("fs.delete", level="dangerous", effect="named-paths")
def delete(context: ToolContext, path: str, recursive: bool = False) -> Prepared:
    """Delete a file or, with `recursive`, a folder."""
    root = context.root
    place = confine(root, path, follow=False)
    if place.real == ".":
        raise Refused("The repository itself cannot be deleted.")
    facts = status(root, place.real)
    is_folder = facts is not None and stat.S_ISDIR(facts.st_mode)
    files, folders = _contents(context, place.real) if is_folder and recursive else ([place.real], [])
    if not is_folder:
        context.refuse_ignored(files)
    # Ignored files stay, as they would for `git rm`.
    doomed = sorted(set(files) - context.worktree.ignored(files)) if folders else files

    def run() -> ToolResult:
        if is_folder and not recursive:
            raise BadInput(f"{place.real} is a folder.", "Pass `recursive` to delete it.")
        for file in doomed:
            remove(root, file)
        for folder in reversed(folders):
            with contextlib.suppress(OSError), parent_of(root, folder) as (parent, name):
                os.rmdir(name, dir_fd=parent)
        kept = f", but for {len(files) - len(doomed)} files that git ignores" if len(files) > len(doomed) else ""
        return ToolResult(output=f"Deleted {place.real}{kept}.")

    return Prepared((*place.declared, *(doomed if folders else ())), run)


def _contents(context: ToolContext, top: str) -> tuple[list[str], list[str]]:
    files, folders = list[str](), [top]
    for folder in folders:
        with os.scandir(context.root / folder) as entries:
            for entry in entries:
                (folders if entry.is_dir(follow_symlinks=False) else files).append(f"{folder}/{entry.name}")
        if len(files) > MAX_DELETED_FILES:
            raise BadInput(f"{top} holds over {MAX_DELETED_FILES:,} files, the limit for one call.")
    return files, folders
