"""What differs between two harnesses, for a person to read."""

import difflib
import json
from collections.abc import Iterator

from maf_ci.config.harness import Harness


def differences(old: Harness, new: Harness) -> list[str]:
    """Compares what takes effect, so a default that is merely spelt out is no difference."""
    lines = [f"- role {name}" for name in old.roles if name not in new.roles]
    for name, role in new.roles.items():
        if name not in old.roles:
            lines.append(f"+ role {name}, with {', '.join(role.allowed_tools + role.skills) or 'no tools'}")
            continue
        before = old.roles[name].as_json()
        for key, value in role.as_json().items():
            lines += _changed(f"{name}.{key}", before[key], value)
    settings = _settings(old)
    for key, value in _settings(new).items():
        lines += _changed(key, settings[key], value)
    return lines


def _settings(harness: Harness) -> dict[str, object]:
    return {
        "defaultRole": harness.default_role,
        "processorBundles": [bundle.as_json() for bundle in harness.processor_bundles],
        "plannerRecall": harness.planner_recall.as_json(),
        "reviewGate": harness.review_gate.as_json(),
    }


def _changed(key: str, old: object, new: object) -> Iterator[str]:
    if old == new or key.endswith(".promptFile"):
        return
    if key.endswith(".systemPrompt"):
        yield f"{key}:"
        _, _, *hunks = difflib.unified_diff(str(old).split("\n"), str(new).split("\n"), lineterm="", n=1)
        yield from (f"  {line}" for line in hunks)
    elif key.endswith(".allowedTools") and isinstance(old, list) and isinstance(new, list):
        moves = [*(f"-{tool}" for tool in old if tool not in new), *(f"+{tool}" for tool in new if tool not in old)]
        if moves:
            yield f"{key}: {' '.join(moves)}"
    else:
        yield f"{key}: {json.dumps(old)} -> {json.dumps(new)}"
