"""Cuts a file of any language into blocks, by its indentation and by lines that look like definitions."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from maf_ci.context.blocks import MAX_BLOCK_LINES, MAX_DATA_LINES, SHORT_DOCSTRING_LINES, Block, Kind

_MAX_DEPTH = 5
_LINE_CHARS = 300
_MODIFIERS = r"(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|override) )*"
_FUNCTION = re.compile(
    rf"^[ \t]*{_MODIFIERS}(?:def|function\*?|func(?: \([^)\n]*\))?|fn|fun) (\w+)"
    rf"|^[ \t]*{_MODIFIERS}(?:const |let |var )?(?:[\w$]+\.){{0,4}}(\w+) ?[=:] ?(?:async )?"
    r"(?:function\b|\([^()\n]{0,200}\)(?::[^=\n]{1,80})? ?=>|\w+ =>)"
    r"|^[ \t]{0,8}(?!(?:if|else|for|while|switch|catch|return|function|func|go|defer)\b)(?:[\w<>\[\]*]+ ){0,5}(\w+)"
    r"\((?![^\n]*(?:\bfunc(?:tion)?\b|=> ?\{$))[^;\n]{0,200}\{$",
    re.MULTILINE,
)
_OTHER_DEFINITION = re.compile(
    rf"^[ \t]*{_MODIFIERS}(?:class|struct|enum|trait|interface|type|module|impl) (\w+)"
    rf"|^{_MODIFIERS}(?:const |let |var |(?:module\.)?exports\.)?(\w+) *(?::[^=\n]{{1,80}})?=(?!=| *require\()",
    re.MULTILINE,
)
_INNER_VARIABLE = re.compile(r"\s*(?:const |let |var |, ?)?(\w+) *=(?!=)")
_RECEIVER = re.compile(r"func \(\w* ?\*?(\w+)|\s*(\w+)\.prototype\.")
_TEST_CASE = re.compile(r"\s*(?:it|test|describe|context|suite|t\.test|t\.Run)[.(]")
_IMPORT = re.compile(r"\s*(?:import|use|using|package|from|#include)\b|.*\brequire\(")
_COMMENT = re.compile(r"\s*(?://|/\*|\*(?:\s|/|$)|# |@\w)")
_CONTINUATION = re.compile(r"\s*(?:[})\]{.?:|&]|(?:end|else|catch|finally)\b)")


class _Statement(NamedTuple):
    """Lines that belong together, counted from 0."""

    start: int
    """Blank lines and comments before the statement go with it."""
    head: int
    stop: int


def defined_names(text: str, path: str) -> list[str]:
    """The names that `text` defines. A JavaScript default export is named after its file."""
    default = [PurePosixPath(path).stem] if "module.exports =" in text or "export default " in text else []
    found = [*_FUNCTION.findall(text), *_OTHER_DEFINITION.findall(text)]
    return list(dict.fromkeys([*map("".join, found), *default]))


class IndentedFile:
    """A statement is a line, with the deeper lines that follow it."""

    def __init__(self, path: str, lines: Sequence[str]) -> None:
        self._path = path
        self._lines = [line[:_LINE_CHARS] for line in lines]
        self._indents = [_indent(line) for line in self._lines]

    def blocks(self) -> list[Block]:
        return list(self._scope(0, len(self._lines), "", 0))

    def _scope(self, start: int, stop: int, scope: str, depth: int) -> Iterator[Block]:
        run: list[_Statement] = []
        for statement in self._statements(start, stop):
            lines = range(statement.head, statement.stop)
            stands_alone = len(lines) > MAX_DATA_LINES or any(map(self._is_function, lines))
            if run and (stands_alone or not self._continues(run, statement)):
                yield self._run(run, scope)
                run = []
            if stands_alone:
                yield from self._definition(statement, scope, depth)
            else:
                run.append(statement)
        if run:
            yield self._run(run, scope)

    def _statements(self, start: int, stop: int) -> Iterator[_Statement]:
        code = [(at, indent) for at in range(start, stop) if (indent := self._indents[at]) is not None]
        heads = []
        outermost = code[0][1] if code else 0
        for at, indent in code:
            if indent <= outermost:
                heads.append(at)
                outermost = indent
        starts = [start, *(self._lead(head) for head in heads[1:])]
        return map(_Statement, starts, heads or [start], [*starts[1:], stop])

    def _lead(self, head: int) -> int:
        while not self._lines[head - 1].strip() or _COMMENT.match(self._lines[head - 1]):
            head -= 1
        return head

    def _continues(self, run: Sequence[_Statement], statement: _Statement) -> bool:
        if self._is_import(statement) or self._is_import(run[-1]):
            is_short = statement.stop - run[0].head <= 2 * MAX_BLOCK_LINES
            return is_short and self._is_import(statement) and self._is_import(run[-1])
        return statement.stop - run[0].head <= MAX_DATA_LINES

    def _run(self, run: Sequence[_Statement], scope: str) -> Block:
        names = [name for statement in run for name in defined_names(self._lines[statement.head], self._path)]
        kind: Kind = "imports" if self._is_import(run[0]) else "data"
        if kind == "data":
            names += self._variables(run[0].head, run[-1].stop)
        defines = tuple(dict.fromkeys(names))
        return Block(self._path, run[0].start + 1, run[-1].stop, kind, scope, defines, self._comment(run[0]))

    def _definition(self, statement: _Statement, scope: str, depth: int) -> Iterator[Block]:
        """A class, an object, a suite or a closure is cut at the functions in it, and anything else into even parts."""
        start, head, stop = statement
        line = self._lines[head]
        variable, receiver = _INNER_VARIABLE.match(line), _RECEIVER.match(line)
        defines = tuple(defined_names(line, self._path) or (variable.groups() if variable else ()))
        name = ".".join(filter(None, (*(receiver.groups() if receiver else (scope,)), *defines[:1])))
        is_code = self._is_function(head) or line.rstrip().endswith((") {", "){", "=> {"))
        kind: Kind = "code" if is_code else "imports" if self._is_import(statement) else "data"
        inner = list(self._statements(head + 1, stop)) if depth < _MAX_DEPTH and stop > head + 1 else []
        if kind == "data" and not defines:
            # Go declares a group of variables or constants in one pair of brackets.
            defines = self._variables(head, stop)
        functions = [each for each in inner if self._is_function(each.head)]
        mostly_functions = 2 * sum(each.stop - each.start for each in functions) > max(stop - head, MAX_DATA_LINES)
        if functions and (mostly_functions or not is_code):
            yield Block(self._path, start + 1, head + 1, kind, name, defines, self._comment(statement))
            yield from self._scope(head + 1, stop, name, depth + 1)
            return
        comment = self._comment(statement)
        while stop - head > MAX_BLOCK_LINES + 5:
            near = range(head + MAX_BLOCK_LINES // 2, head + MAX_BLOCK_LINES)
            head = min(reversed(near), key=lambda at: 1000 if self._indents[at] is None else self._indents[at] or 0)
            yield Block(self._path, start + 1, head, kind, name, defines, comment)
            start, comment = head, None
        yield Block(self._path, start + 1, stop, kind, name, defines, comment)

    def _variables(self, start: int, stop: int) -> tuple[str, ...]:
        return tuple(variable[1] for variable in map(_INNER_VARIABLE.match, self._lines[start:stop]) if variable)

    def _comment(self, statement: _Statement) -> tuple[int, int] | None:
        written = [at + 1 for at in range(statement.start, statement.head) if self._lines[at].strip()]
        while written and self._lines[written[-1] - 1].lstrip().startswith("@"):
            written.pop()
        return (written[0], written[-1]) if len(written) > SHORT_DOCSTRING_LINES else None

    def _is_function(self, at: int) -> bool:
        return bool(_FUNCTION.match(self._lines[at]) or _TEST_CASE.match(self._lines[at]))

    def _is_import(self, statement: _Statement) -> bool:
        return bool(_IMPORT.match(self._lines[statement.head]))


def _indent(line: str) -> int | None:
    """None for a line that cannot begin a statement."""
    if not line.strip() or _COMMENT.match(line) or _CONTINUATION.match(line):
        return None
    return len(line) - len(line.lstrip())
