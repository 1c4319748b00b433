"""A golden test's digest, which tells a comparison whether the test itself was edited.

It covers the test, its parameters and fixtures, what they use from their own modules, and the folders that they
pass to `maf.repo`. Comments, formatting and a module's other tests do not count.
"""

import ast
import copy
import inspect
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import pytest

from maf_ci.core.ids import digest
from maf_ci.goldens.corpus import file_shas
from pytest_maf.marker import MARKER

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def identify(item: pytest.Function, root: Path) -> tuple[str, bool]:
    """Gives the digest, and whether the test asks a model to judge."""
    definitions = item._fixtureinfo.name2fixturedefs.values()
    functions = [item.function, *(one.func for overriding in definitions for one in overriding)]
    code = [node for function in functions for node in _code_of(function, root)]
    parts = [part for node in code for part in ast.walk(node)]
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    here, known = item.path.parent, {**vars(item.module), **parameters}
    folders = {_plain(name, root): file_shas(here / name) for name in _folders(parts, known, here)}
    marker = item.get_closest_marker(MARKER)
    counts = [marker.kwargs.get(key) for key in ("attempts", "passes")] if marker else []
    described = [sorted({ast.unparse(node) for node in code}), _plain(parameters, root), folders, counts]
    return digest(described), any(isinstance(part, ast.Attribute) and part.attr == "llm_judge" for part in parts)


def _plain(value: object, root: Path) -> str:
    """The same text in every process and checkout. Of an object, only its type is known to be stable."""
    if isinstance(value, dict):
        return json.dumps(sorted((_plain(key, root), _plain(item, root)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return json.dumps([_plain(item, root) for item in value])
    if isinstance(value, str | bytes | int | float | Path):
        return str(value).replace(str(root), "")
    return type(value).__name__


def _code_of(function: object, root: Path) -> list[ast.stmt]:
    """The function without its decorators, and all that it reaches by name. Nothing for an installed package's."""
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    file = Path(code.co_filename) if code else None
    if not (code and file and file.is_relative_to(root) and file.is_file()):
        return []
    if "site-packages" in file.parts or function.__module__.startswith("pytest_maf"):
        return []
    by_line, by_name = _definitions(file.read_bytes())
    found: list[ast.stmt] = [by_line[code.co_firstlineno]] if code.co_firstlineno in by_line else []
    seen: set[str] = set()
    for node in found:
        names = {_name_in(part) for part in ast.walk(node)} - seen
        seen |= names
        found += [definition for name in names for definition in by_name.get(name, ())]
    return found


def _name_in(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in ("self", "cls"):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


@cache
def _definitions(source: bytes) -> tuple[dict[int, ast.stmt], dict[str, list[ast.stmt]]]:
    """A module's functions by their first line, and what it and its classes define by name."""
    module = ast.parse(source)
    by_line: dict[int, ast.stmt] = {}
    for function in ast.walk(module):
        if isinstance(function, _FUNCTIONS):
            bare = copy.copy(function)
            bare.decorator_list = []
            by_line[min(one.lineno for one in (function, *function.decorator_list))] = bare
    by_name: dict[str, list[ast.stmt]] = {}
    members = [member for node in module.body if isinstance(node, ast.ClassDef) for member in node.body]
    for node in (*module.body, *members):
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            by_name.setdefault(node.name, []).append(node)
            continue
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                by_name.setdefault(part.id, []).append(node)
    return by_line, by_name


def _folders(parts: list[ast.AST], known: Mapping[str, object], here: Path) -> Iterator[str | Path]:
    """Those that are written out, or named by one of the `known` parameters and constants."""
    for call in parts:
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "repo"):
            continue
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        source = call.args[0] if call.args else keywords.get("source")
        name: object = source.value if isinstance(source, ast.Constant) else None
        if isinstance(source, ast.Name):
            name = known.get(source.id)
        if isinstance(name, str | Path) and "ref" not in keywords and (here / name).is_dir():
            yield name
