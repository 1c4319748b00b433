"""Chooses the few test files whose planted tests cover every kind of assertion that a suite uses."""

import re
from collections.abc import Collection, Mapping
from types import ModuleType

from maf_ci.checks.planting import javascript, python
from maf_ci.checks.planting.planted import PlantedFile

_JAVASCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


def can_plant_in(path: str) -> bool:
    return _language(path) is not None


def plant_in(
    sources: Mapping[str, str], in_question: Collection[str], mark: str, passed: Collection[str] = ()
) -> list[PlantedFile]:
    """The files `in_question` get each kind that they use. Other files get only the kinds that are still lacking.

    `passed` are the ids of the suite's tests.
    """
    used = {path: language.assertions_in(text) for path, text in sources.items() if (language := _language(path))}
    # A planted doctest takes a run of its whole file, so it goes only where the runner collects them.
    for path in python.files_without_doctests(passed) & used.keys():
        used[path].discard(python.DOCTEST)
    chosen = {path: used[path] for path in in_question if used.get(path)}
    lacking = set().union(*used.values()) - set().union(*chosen.values())
    while lacking:
        # Among equals the shortest file is likely the quickest.
        best = max(used, key=lambda path: (len(used[path] & lacking), -len(sources[path])))
        chosen[best] = used[best] & lacking
        lacking -= used[best]
    planted = []
    for number, (path, assertions) in enumerate(chosen.items()):
        language = _language(path)
        assert language is not None
        planted.append(language.plant(path, sources[path], assertions, f"{mark}{number:02}"))
    return planted


def _language(path: str) -> ModuleType | None:
    if path.endswith(".py"):
        return python
    return javascript if _JAVASCRIPT.search(path) else None
