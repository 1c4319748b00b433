"""The fingerprints of findings that people have accepted."""

import json
from collections.abc import Iterable, Mapping

from maf_ci.core.errors import ConfigError

BASELINE_PATH = ".maf/baseline.json"
_VERSION = 1
_REMEDY = "Repair it, or delete it and run `maf scan --update-baseline`."


def read_baseline(data: bytes | None) -> frozenset[str]:
    fingerprints, any_layout = _lists(data)
    return frozenset([*fingerprints, *any_layout])


def extended_baseline(data: bytes | None, added: Mapping[str, str]) -> str:
    """`added` gives, for each finding's fingerprint, the one that survives a formatter."""
    fingerprints, any_layout = _lists(data)
    return format_baseline([*fingerprints, *added], [*any_layout, *added.values()])


def format_baseline(fingerprints: Iterable[str], any_layout: Iterable[str] = ()) -> str:
    plain = set(fingerprints)
    document = {"version": _VERSION, "fingerprints": sorted(plain), "anyLayout": sorted(set(any_layout) - plain)}
    return json.dumps(document, indent=2) + "\n"


def _lists(data: bytes | None) -> tuple[list[str], list[str]]:
    if data is None or not data.strip():
        return [], []
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{BASELINE_PATH} is not JSON: {error}.", _REMEDY) from error
    match document:
        case {"version": version} if version != _VERSION:
            raise ConfigError(f"{BASELINE_PATH} has version {version!r}, not {_VERSION}.", "Upgrade maf-ci.")
        case {"version": _, "fingerprints": fingerprints}:
            return _entries(fingerprints, "fingerprints"), _entries(document.get("anyLayout", []), "anyLayout")
    raise ConfigError(f"{BASELINE_PATH} needs `version` and a list of strings, `fingerprints`.", _REMEDY)


def _entries(value: object, key: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
        raise ConfigError(f"In {BASELINE_PATH}, `{key}` must be a list of strings.", _REMEDY)
    return [entry.strip().lower() for entry in value]
