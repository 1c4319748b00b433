"""The least-privilege workflows that `maf init` writes."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import yaml

from maf_ci.checks.detect.tree import Tree
from maf_ci.cli.action_reference import PLACEHOLDER, Reference

STARTERS = ("fix", "review", "prove", "verify", "verify-trigger", "goldens")

_CHECKOUT = """\
- uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
  with:
    persist-credentials: false
"""
# Some setup steps run the checkout's code, as `bundle install` does: outside the sandbox, in the job that has the keys.
_DEFAULT_BRANCH = """\
    # The setup steps must not see the pull request's files. maf fetches those itself.
    ref: ${{ github.event.repository.default_branch }}
"""
_SLOT = re.compile(r"^( *)<(\w+)>\n", re.MULTILINE)


def starter_workflows(
    *,
    host: bool,
    action: Reference = PLACEHOLDER,
    services: Mapping[str, object] = {},
    setup_steps: Sequence[Mapping[str, object]] = (),
    watched: Sequence[str] = (),
) -> dict[str, str]:
    """Each workflow's text by its path in the repository. A failure of a `watched` workflow starts a fix unasked."""
    texts = {}
    for name in (*STARTERS, "unasked") if watched else STARTERS:
        text = workflow(name, host=host, action=action, services=services, setup_steps=setup_steps, watched=watched)
        texts[f".github/workflows/maf-{name}.yml"] = text
    return texts


def workflow(
    name: str,
    *,
    host: bool,
    action: Reference = PLACEHOLDER,
    services: Mapping[str, object] = {},
    setup_steps: Sequence[Mapping[str, object]] = (),
    watched: Sequence[str] = ("CI",),
) -> str:
    reminder = "" if action.is_pinned else " # zizmor: ignore[unpinned-uses] pin this to a commit"
    # What a setup step installs is not visible inside the container.
    has_setup = host and bool(setup_steps)
    slots = {
        "checkout": _CHECKOUT + _DEFAULT_BRANCH if has_setup and name in ("fix", "prove") else _CHECKOUT,
        # GitHub reads each name as a pattern.
        "watched": _yaml({"workflows": [re.sub(r"[*+?!\[\]\\]", r"\\\g<0>", each) for each in watched]}),
        "services": _yaml({"services": dict(services)}) if services else "",
        "setup": _yaml([dict(step) for step in setup_steps]) if has_setup else "",
        "maf": f"- uses: {action.uses(host=host)}{reminder}\n  id: maf\n",
    }
    template = (files("maf_ci.cli") / "templates" / f"maf-{name}.yml").read_text(encoding="utf-8")
    return _SLOT.sub(lambda slot: textwrap.indent(slots[slot[2]], slot[1]), template)


def ci_workflows(root: Tree) -> list[str]:
    """The names of the repository's own workflows that can run on a pull request's head."""
    names = []
    for path in root.matching(r"\.github/workflows/(?!maf-)[^/]+\.ya?ml"):
        workflow: dict[Any, Any] = root.yaml(path)
        # YAML reads a bare `on` as true.
        events = workflow.get("on", workflow.get(True))
        if {"pull_request", "push"} & set(map(str, events if isinstance(events, dict | list) else [events])):
            # GitHub calls a workflow without a name by its path.
            names.append(str(workflow.get("name") or path))
    return list(dict.fromkeys(names))


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1000)
