"""Cuts a source file into blocks that are worth showing alone: functions, parts of long ones, runs of data."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from maf_ci.context.blocks import MAX_BLOCK_LINES, MAX_DATA_LINES, SHORT_DOCSTRING_LINES, Block
from maf_ci.context.indented import IndentedFile


class Outline:
    """One file's lines, cut into blocks."""

    def __init__(self, path: str, text: str) -> None:
        self.lines = re.split(r"\r\n|\r|\n", text.rstrip())
        self.blocks = _python_blocks(path, text) or IndentedFile(path, self.lines).blocks()
        self._starts = [block.start for block in self.blocks]

    def at(self, line: int) -> Block:
        return self.blocks[max(0, bisect_right(self._starts, line) - 1)]

    def text(self, block: Block, *, docstring: bool = False) -> str:
        return "\n".join(self.lines_of(block, docstring=docstring)).strip("\n")

    def lines_of(self, block: Block, *, docstring: bool) -> list[str]:
        lines = self.lines[block.start - 1 : block.end]
        if block.docstring and not docstring:
            first, last = (line - block.start for line in block.docstring)
            lines[first + 1 : last + 1] = [f"[docstring to line {block.docstring[1]} not shown]"]
        return lines


def _python_blocks(path: str, text: str) -> list[Block]:
    if not path.endswith((".py", ".pyi")):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return [block for block in _scope(path, ast.parse(text).body, "", 1) if block.start <= block.end]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _scope(path: str, body: Sequence[ast.stmt], scope: str, start: int) -> Iterator[Block]:
    """The blocks of a module or a class. Comments go with the statement that follows them."""
    run: list[ast.stmt] = []
    for statement in body:
        is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        if run and (is_definition or not _continues(run, statement)):
            yield from _data(path, run, scope, start)
            start, run = _end(run[-1]) + 1, []
        if isinstance(statement, ast.ClassDef):
            name = f"{scope}.{statement.name}".lstrip(".")
            if isinstance(statement.body[0], ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                end = _start(statement.body[0]) - 1
                yield Block(path, start, end, "data", name, (statement.name,))
                start = end + 1
            yield from _scope(path, statement.body, name, start)
        elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            name = f"{scope}.{statement.name}".lstrip(".")
            docstring = _docstring(statement.body[0])
            for first, last in _pieces(statement, start, docstring):
                yield Block(path, first, last, "code", name, (statement.name,), docstring if first == start else None)
        else:
            run.append(statement)
            continue
        start = _end(statement) + 1
    if run:
        yield from _data(path, run, scope, start)


def _continues(run: Sequence[ast.stmt], statement: ast.stmt) -> bool:
    if isinstance(run[-1], ast.Expr) and len(run) == 1:
        return _end(statement) - statement.lineno < MAX_DATA_LINES
    if _is_import(statement) or _is_import(run[-1]):
        return _is_import(statement) and _is_import(run[-1])
    return _end(statement) - run[1 if _docstring(run[0]) else 0].lineno < MAX_DATA_LINES


def _data(path: str, run: Sequence[ast.stmt], scope: str, start: int) -> Iterator[Block]:
    nodes = [node for statement in run for node in ast.walk(statement)]
    names = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    names += [node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    defines = tuple(dict.fromkeys([*names, *scope.split(".")[-1:]] if scope else names))
    docstring = _docstring(run[0])
    for first, last in _pieces(run[-1], start, docstring):
        kind: Literal["data", "imports"] = "imports" if _is_import(run[-1]) else "data"
        yield Block(path, first, last, kind, scope, defines, docstring if first == start else None)


def _pieces(statement: ast.stmt, start: int, docstring: tuple[int, int] | None) -> Iterator[tuple[int, int]]:
    """Even parts of a long statement, each cut before the outermost statement near its limit."""
    end, counted = _end(statement), docstring[1] if docstring else max(start, statement.lineno)
    depths = {}
    if end - counted > MAX_BLOCK_LINES:
        depths = {node.lineno: node.col_offset for node in ast.walk(statement) if isinstance(node, ast.stmt)}
    while end - counted > MAX_BLOCK_LINES + 5:
        near = range(counted + MAX_BLOCK_LINES // 2, counted + MAX_BLOCK_LINES)
        cut = min(reversed(near), key=lambda line: depths.get(line, 1000))
        yield start, cut - 1
        start = counted = cut
    yield start, end


def _docstring(statement: ast.stmt) -> tuple[int, int] | None:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    is_long = _end(statement) - statement.lineno >= SHORT_DOCSTRING_LINES
    return (statement.lineno, _end(statement)) if is_text and is_long else None


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _start(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _end(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno
