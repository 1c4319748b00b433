"""The marker that makes a test a golden, and the names that the plugin's modules share."""

import pytest

MARKER = "maf_golden"
ATTEMPTS_PLUGIN = "maf-attempts"
CORPUS_FILES = ("corpus.json", "corpus.yaml")
SKIP = "a golden runs only with --maf-goldens"
_SOURCES = ("spec", "production-trace", "human-decision")


def attempts_of(marker: pytest.Mark, config: pytest.Config) -> tuple[int, int]:
    """How many attempts must pass, and how many are allowed."""
    needed = marker.kwargs.get("passes") or config.option.maf_passes or 1
    return needed, max(needed, marker.kwargs.get("attempts") or config.option.maf_attempts or 1)


def marker_fault(marker: pytest.Mark) -> str:
    """What is wrong with the marker's arguments, or nothing."""
    given = marker.kwargs
    if marker.args or given.get("source") not in _SOURCES or not str(given.get("ref") or "").strip():
        return f'{MARKER} needs its provenance: source= ({", ".join(_SOURCES)}) and ref=, such as ref="PR 412".'
    unknown = given.keys() - {"source", "ref", "attempts", "passes"}
    if unknown:
        return f"{MARKER} takes source, ref, attempts and passes, and not {min(unknown)}."
    counts = [given.get("attempts", 1), given.get("passes", 1)]
    if not all(type(count) is int and count > 0 for count in counts):
        return f"The attempts and passes of {MARKER} must be whole numbers above 0."
    return ""
