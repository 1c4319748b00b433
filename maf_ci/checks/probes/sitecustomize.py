"""Starts the bridge, then the `sitecustomize` that this one hides."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

# Bytecode is keyed by a file's size and second, so a quick edit of equal length would run stale code.
sys.dont_write_bytecode = True

if sys.version_info >= (3, 7):  # noqa: UP036 (runs in the repository's interpreter)
    # So that a check that hangs has already written what it printed. Processes that tests start lack the variable.
    if "MAF_RESULTS" in os.environ and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(line_buffering=True)
    importlib.import_module("maf_bridge")
    if "MAF_LINES" in os.environ:
        importlib.import_module("maf_lines")
    if "MAF_GUARDED" in os.environ and sys.platform == "linux" and sys.implementation.name == "cpython":
        importlib.import_module("maf_sockets")

_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
