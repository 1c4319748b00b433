"""Seeded one-line faults in a project's Python source."""

import ast
import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from maf_ci.context.codebase import is_test

_NOT_THE_PRODUCT = {"docs", "doc", "examples", "benchmark", "benchmarks", "bench", "scripts", "misc", "setup.py"}
_PAIRS = [
    (ast.Eq, ast.NotEq),
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.FloorDiv),
    (ast.And, ast.Or),
]
_SWAPS: dict[type, type] = {**dict(_PAIRS), **{other: one for one, other in _PAIRS}}


@dataclass(frozen=True)
class Mutation:
    path: str
    line: int
    columns: tuple[int, int]
    replacement: str

    def applied(self, root: Path) -> bytes:
        lines = (root / self.path).read_bytes().splitlines(keepends=True)
        old, (start, end) = lines[self.line - 1], self.columns
        lines[self.line - 1] = old[:start] + self.replacement.encode() + old[end:]
        return b"".join(lines)


def mutations(root: Path, seed: int) -> list[Mutation]:
    """Every site, module-level ones too, in a seeded order."""
    found = []
    for file in sorted(root.rglob("*.py")):
        path = file.relative_to(root)
        if not is_test(str(path)) and path.parts[0] not in _NOT_THE_PRODUCT and not str(path).startswith("."):
            for node, replacement in _sites(_parsed(file)):
                if node.lineno == node.end_lineno and node.end_col_offset:
                    found.append(Mutation(str(path), node.lineno, (node.col_offset, node.end_col_offset), replacement))
    random.Random(seed).shuffle(found)
    return found


def _parsed(file: Path) -> ast.AST:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError:
        return ast.Module(body=[], type_ignores=[])


def _sites(node: ast.AST) -> Iterator[tuple[ast.expr | ast.stmt, str]]:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.JoinedStr() | ast.arg() | ast.Raise():
            return
        case ast.Compare(ops=[operator]) if type(operator) in _SWAPS:
            yield node, _with(node, ops=[_SWAPS[type(operator)]()])
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator) | ast.AugAssign(op=operator) if type(operator) in _SWAPS:
            yield node, _with(node, op=_SWAPS[type(operator)]())
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield node, ast.unparse(operand)
        case ast.Constant(value=bool(value)):
            yield node, str(not value)
        case ast.Constant(value=int(value)):
            yield node, str(value + 1)
        case ast.Constant(value=str(value)):
            yield node, repr(value[:-1] or "x")
        case ast.Expr(value=ast.Call()):
            yield node, "pass"
        case ast.Call(args=[first, second]):
            yield node, _with(node, args=[second, first])
    for child in ast.iter_child_nodes(node):
        yield from _sites(child)


def _with(node: ast.AST, **fields: object) -> str:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return ast.unparse(changed)
