"""Reads Python tests as syntax trees, so that layout, comments, new tests and unused imports do not count as edits."""

import ast
import re
import warnings
from collections import Counter
from functools import lru_cache

_DEFINITION = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPLICIT = re.compile(r"setup|teardown|pytest|load_tests|collect_ignore|__|^run$|^assert|^fail", re.I)
_EXAMPLE = re.compile(r"^[ \t]*>>>.*\n(?:[ \t]*(?!>>>)[^\s\"'].*\n|[ \t]*['\"](?!['\"]{2}).*\n)*", re.M)
_HOOK = re.compile(r"^pytest_|^collect_ignore|autouse|sys\.modules|sys\.exit|_exit\(|_pytest|setattr\(")


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


# Several judges ask about the same file, and writing a long one out takes a good part of a second.
@lru_cache(maxsize=16)
def existing_parts(old: str, new: str) -> tuple[str, str]:
    """Both versions in one layout, the new one without what it merely adds."""
    before, after = parse(old), parse(new)
    if before is None or after is None:
        return old, new
    imports = [ast.unparse(node) for node in _imports(before)]
    had = _normal(before)
    _drop_additions(after, before, words=set(re.findall(r"\w+", " ".join([*imports, had]))))
    return had, _normal(after)


def existing_examples(old: str, new: str) -> tuple[str, str]:
    """The doctest examples of both versions. If all the old ones remain, new ones among them change nothing."""
    before, after = ([" ".join(example.split()) for example in _EXAMPLE.findall(text)] for text in (old, new))
    lost = Counter(before) - Counter(after)
    return "\n".join(before), "\n".join(after if lost else before)


def hooks(text: str) -> set[str]:
    """The statements of a conftest.py that act on tests which did not ask for them."""
    module = parse(text)
    found = set()
    for node in module.body if module else ():
        source = ast.unparse(node)
        if isinstance(node, _DEFINITION):
            if node.name.startswith("pytest_") or "autouse" in source:
                found.add(source)
        elif _HOOK.search(source) or _patches(node):
            found.add(source)
    return found


def _patches(node: ast.AST) -> bool:
    stored = (part for part in ast.walk(node) if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store))
    return any(stored) or "patch" in ast.unparse(node)


def _drop_additions(scope: ast.Module | ast.ClassDef, old: ast.Module | ast.ClassDef, words: set[str]) -> None:
    classes = {node.name: node for node in old.body if isinstance(node, ast.ClassDef)}
    defined = {node.name for node in old.body if isinstance(node, _DEFINITION)}
    kept: list[ast.stmt] = []
    for node in scope.body:
        if isinstance(node, ast.ClassDef) and node.name in classes:
            _drop_additions(node, classes[node.name], words)
        name = _bound_name(node)
        fresh = name not in (defined if name.startswith("test") else words)
        if not (name and fresh and not _IMPLICIT.search(name) and "autouse" not in ast.unparse(node)):
            kept.append(node)
    scope.body = kept


def _bound_name(node: ast.stmt) -> str:
    if isinstance(node, _DEFINITION):
        return node.name
    if isinstance(node, ast.Assign) and len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
        return "" if any(isinstance(part, ast.Call) for part in ast.walk(node)) else node.targets[0].id
    return ""


def _imports(module: ast.Module) -> list[ast.Import | ast.ImportFrom]:
    return [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]


def _normal(module: ast.Module) -> str:
    imports = _imports(module)
    code = ast.unparse(ast.Module([node for node in module.body if node not in imports], type_ignores=[]))
    used = set(re.findall(r"\w+", code))
    bound = {
        f"{'.' * getattr(node, 'level', 0)}{getattr(node, 'module', '')} {ast.unparse(alias)}"
        for node in imports
        for alias in node.names
        if (name := (alias.asname or alias.name).partition(".")[0]) in used
        or name == "*"
        or (_IMPLICIT.match(name) and name != "pytest")
    }
    return "\n".join([*sorted(bound), code])
