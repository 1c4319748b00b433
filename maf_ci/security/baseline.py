"""The fingerprints of findings that people have accepted."""

import json
from collections.abc import Iterable

from maf_ci.core.errors import ConfigError

BASELINE_PATH = ".maf/baseline.json"
_VERSION = 1


def read_baseline(data: bytes | None) -> frozenset[str]:
    if data is None or not data.strip():
        return frozenset()
    remedy = "Repair it, or delete it and run `maf scan --update-baseline`."
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{BASELINE_PATH} is not JSON: {error}.", remedy) from error
    match document:
        case {"version": version} if version != _VERSION:
            raise ConfigError(f"{BASELINE_PATH} has version {version!r}, not {_VERSION}.", "Upgrade maf-ci.")
        case {"version": _, "fingerprints": [*entries]} if all(isinstance(entry, str) for entry in entries):
            return frozenset(entry.strip().lower() for entry in entries)
    raise ConfigError(f"{BASELINE_PATH} needs `version` and a list of strings, `fingerprints`.", remedy)


def format_baseline(fingerprints: Iterable[str]) -> str:
    return json.dumps({"version": _VERSION, "fingerprints": sorted(set(fingerprints))}, indent=2) + "\n"
