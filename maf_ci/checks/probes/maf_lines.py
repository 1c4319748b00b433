"""Records which of a change's statements run, by compiling a mark in before each of them.

Unlike a tracer, this costs the rest of the code nothing, and works beside coverage.py. A file is known by its name and
its content, so an installed copy counts too.
"""

from __future__ import annotations

import atexit
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

# Functions look builtins up here, so the ones below keep the real ones when a test patches them.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]

MARKED = 1
LOADED_UNMARKED = 2

_FOLDER = os.environ["MAF_LINES"]
_NAMES = frozenset(os.listdir(os.path.join(_FOLDER, "wanted")))
_MARKS = "__maf_lines__"
_get_code = SourceFileLoader.get_code


def _wanted(path: str) -> tuple[bytes, dict[str, Any] | None]:
    """The file's source and, if it is one of the changed files, what is asked about it."""
    import hashlib
    import json

    with open(path, "rb") as file:
        source = file.read()
    with open(os.path.join(_FOLDER, "wanted", os.path.basename(path)), encoding="utf-8") as file:
        return source, json.load(file).get(hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest())


def _marks(size: int) -> Any:
    """Bytes that lie in a file, so that a process which is killed or forks loses none."""
    if not hasattr(builtins, _MARKS):
        import mmap

        with open(os.path.join(_FOLDER, f"{os.urandom(8).hex()}.marks"), "w+b") as file:
            file.truncate(size)
            setattr(builtins, _MARKS, mmap.mmap(file.fileno(), size))
    return getattr(builtins, _MARKS)


def _marked(source: bytes, path: str, wanted: dict[str, Any]) -> Any:
    import ast

    slots = {tuple(place): wanted["slot"] + number for number, place in enumerate(wanted["statements"], 1)}
    module = ast.parse(source, path)
    for node in list(ast.walk(module)):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if not isinstance(block, list):
                continue
            for index, statement in reversed(list(enumerate(block))):
                slot = slots.get((statement.lineno, statement.col_offset))
                if slot is not None:
                    mark = ast.parse(f"{_MARKS}[{slot}] = {MARKED}").body[0]
                    for part in ast.walk(mark):
                        ast.copy_location(part, statement)
                    block.insert(index, mark)
    return compile(module, path, "exec", dont_inherit=True)


def get_code(loader: SourceFileLoader, name: str) -> Any:
    path = loader.get_filename(name)
    # A subclass compiles in a way of its own.
    if type(loader) is SourceFileLoader and os.path.basename(path) in _NAMES:
        try:
            source, wanted = _wanted(path)
            if wanted:
                code = _marked(source, path, wanted)
                _marks(wanted["size"])[wanted["slot"]] |= MARKED
                return code
        except Exception:
            # The usual import reports what is wrong, or works without marks.
            pass
    return _get_code(loader, name)


@atexit.register
def _note_unmarked() -> None:
    """A script, or a module that pytest rewrites, is loaded another way. Its lines may have run."""
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    for path in [*sys.argv[:1], *(vars(module).get("__file__") for module in modules)]:
        if isinstance(path, str) and os.path.basename(path) in _NAMES:
            try:
                wanted = _wanted(path)[1]
                if wanted and not _marks(wanted["size"])[wanted["slot"]]:
                    _marks(wanted["size"])[wanted["slot"]] = LOADED_UNMARKED
            except (OSError, ValueError):
                continue


SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
