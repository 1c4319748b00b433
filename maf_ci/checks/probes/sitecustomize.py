"""Starts the bridge, then the `sitecustomize` that this one hides."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys

if sys.version_info >= (3, 7):  # noqa: UP036 (runs in the repository's interpreter)
    importlib.import_module("maf_bridge")

_others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
