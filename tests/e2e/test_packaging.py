"""The packaging's hand-kept copies agree with their originals. These need no container."""

import re
import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_the_host_action_has_the_container_actions_inputs_and_outputs():
    container, host = (yaml.safe_load((ROOT / name).read_text()) for name in ("action.yml", "host/action.yml"))
    assert host["inputs"] == container["inputs"]
    assert host["outputs"] == {
        name: {**output, "value": f"${{{{ steps.maf.outputs.{name} }}}}"}
        for name, output in container["outputs"].items()
    }
    passed = next(step["env"] for step in host["runs"]["steps"] if step.get("id") == "maf")
    for name in container["inputs"]:
        assert passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


def test_the_pins_satisfy_the_projects_dependencies():
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements/maf.txt").read_text(), re.MULTILINE)
    for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        wanted = Requirement(line)
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"{line}: run requirements/lock"
