"""The packaging's hand-kept copies agree with their originals, and a release pins its image. No container runs."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support import git, make_repo, run_maf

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


def pin_release(root, image):
    git(root, "config", "user.name", "Release")
    git(root, "config", "user.email", "release@example.com")
    command = [ROOT / ".github/pin-release", "v9.9.9", image, "octo/maf"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def test_the_publishing_action_reads_the_metadata_that_the_build_writes():
    # https://github.com/pypa/twine/issues/1327: hatchling writes version 2.5, which the action takes from 1.14.2 on.
    release = (ROOT / ".github/workflows/release.yml").read_text()
    pinned = re.search(r"gh-action-pypi-publish@\w+ # v(\S+)", release)[1]
    assert Version(pinned) >= Version("1.14.2")


def test_a_release_pins_the_image_and_its_maf_names_that_release(tmp_path):
    manifest = (ROOT / "action.yml").read_text()
    source = make_repo(tmp_path / "source", {"action.yml": manifest})
    shutil.copytree(ROOT / "maf_ci", source / "maf_ci")
    image = "images.example/octo/maf@sha256:" + "ab" * 32

    assert "with its digest" in pin_release(source, "images.example/octo/maf:latest").stderr
    assert pin_release(source, image).returncode == 0

    released = yaml.safe_load(git(source, "show", "v9.9.9:action.yml"))
    original = yaml.safe_load(manifest)
    assert released == {**original, "runs": {**original["runs"], "image": f"docker://{image}"}}
    assert git(source, "rev-parse", "v9.9.9^") == git(source, "rev-parse", "main")
    project = make_repo(tmp_path / "project", {})
    assert run_maf("init", "--dir", project, cwd=source).returncode == 0
    uses = f"uses: octo/maf@{git(source, 'rev-parse', 'v9.9.9')}\n"
    assert uses in (project / ".github/workflows/maf-fix.yml").read_text()
