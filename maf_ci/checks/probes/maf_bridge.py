"""Makes an interpreter import the run's tree wherever an install would give it the user's files."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

_CHECKOUT = os.environ.get("MAF_CHECKOUT", "")
_WORKTREE = os.environ.get("MAF_WORKTREE", "")


def _moved(path: str) -> str:
    real = os.path.realpath(path)
    inside = (real + os.sep).startswith(_CHECKOUT + os.sep) and not (real + os.sep).startswith(_WORKTREE + os.sep)
    relative = os.path.relpath(real, _CHECKOUT)
    if not inside or {"site-packages", "dist-packages"} & set(relative.split(os.sep)):
        return path
    moved = os.path.normpath(os.path.join(_WORKTREE, relative))
    # An interpreter kept inside the checkout has its own library there.
    own = real.startswith(os.path.realpath(sys.base_prefix) + os.sep) and sys.base_prefix.startswith(_CHECKOUT)
    return path if own else moved


class _MovedFinder:
    """Wraps the import hook that setuptools or hatch installs in place of a path entry."""

    def __init__(self, finder: Any) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self.finder.find_spec(name, path, target)
        if not spec or not spec.origin or _moved(spec.origin) == spec.origin:
            return spec
        origin = _moved(spec.origin)
        return importlib.util.spec_from_file_location(name, origin) if os.path.exists(origin) else None


class _SourceFinder:
    """Imports a module from the run's tree, where the interpreter has a copy of it installed."""

    def __init__(self, modules: dict[str, tuple[str, str]]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        installed, source = self.modules[name]
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        usual = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if usual and usual.origin and not _lies_in(usual.origin, installed):
            return None
        source = os.path.join(_WORKTREE, source)
        origin = os.path.join(source, "__init__.py") if os.path.isdir(source) else source
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, origin)


def _lies_in(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)


def hide_from_tests() -> None:
    """Takes maf's entry out of the PYTHONPATH that tests read, unless the processes that they start need it."""
    whole = os.environ.get("PYTHONPATH", "")
    if _redirects or "MAF_LINES" in os.environ or not whole:
        return
    others = [entry for entry in whole.split(os.pathsep) if entry != os.path.dirname(__file__)]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    else:
        del os.environ["PYTHONPATH"]
    # A process that simply inherits the environment, such as a runner's worker, still gets the probes.
    os.putenv("PYTHONPATH", whole)


def _replace_installed_copies() -> None:
    """maf lists them beside this file: each module's name, where it is installed and its source, parted by NULs."""
    listing = os.path.join(os.path.dirname(__file__), "installed-copies")
    if os.path.exists(listing):
        with open(listing, "rb") as file:
            fields = os.fsdecode(file.read()).split("\0")
        modules = {fields[at]: (fields[at + 1], fields[at + 2]) for at in range(0, len(fields), 3)}
        sys.meta_path.insert(0, _SourceFinder(modules))


def _listed_paths() -> Iterator[str]:
    """What .pth files name. Python skipped those that the sandbox hides, and the checkout is one."""
    for folder in [entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)]:
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            with open(os.path.join(folder, name), "rb") as file:
                lines = [line.rstrip() for line in file if line.startswith((b"/", b"."))]
            yield from (os.path.join(folder, os.fsdecode(line)) for line in lines)


def _move_imports() -> None:
    sys.path[:] = [_moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    sys.path += [_moved(path) for path in _listed_paths() if _moved(path) not in (path, *sys.path)]
    for index, finder in enumerate(sys.meta_path):
        if not _is_editable(finder):
            continue
        tables = vars(sys.modules[finder.__module__])
        if "MAPPING" in tables:
            tables["MAPPING"].update({name: _moved(path) for name, path in tables["MAPPING"].items()})
            for paths in tables.get("NAMESPACES", {}).values():
                paths[:] = map(_moved, paths)
        else:
            sys.meta_path[index] = _MovedFinder(finder)


def _is_editable(finder: Any) -> bool:
    return "editable" in getattr(finder, "__module__", "")


def _runs_unittest() -> bool:
    words = [os.path.basename(word) for word in getattr(sys, "orig_argv", getattr(sys, "argv", []))[1:]]
    return any("test" in word for word in words) and not {"pytest", "py.test"} & set(words)


_imports_before = [*sys.path, *sys.meta_path]
if _CHECKOUT != _WORKTREE:
    _move_imports()
    _replace_installed_copies()
_redirects = _imports_before != [*sys.path, *sys.meta_path] or any(map(_is_editable, sys.meta_path))
if "MAF_RESULTS" in os.environ and _runs_unittest():
    importlib.import_module("maf_unittest").install()
if "MAF_TRACE_PYTHON" in os.environ and _runs_unittest():
    importlib.import_module("maf_trace_unittest").install()
