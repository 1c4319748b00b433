import re
import subprocess
from pathlib import Path

import pytest
import yaml

from maf_ci.cli.starter_workflows import STARTERS, starter_workflows, workflow
from maf_ci.github.client.runner import INPUTS
from tests.support import BROKEN_CALC, make_repo, run_maf, write

ROOT = Path(__file__).parents[2]
SERVICES = {"db": {"image": "postgres:16@sha256:" + "0" * 64, "ports": ["5432:5432"]}}
STEPS = [{"name": "Prepare", "run": "echo one\necho two\n"}]


@pytest.mark.parametrize("name", [*STARTERS, "unasked", "doctor", "evolve", "goldens-sharded"])
def test_the_examples_are_the_templates(name):
    assert (ROOT / f"examples/workflows/maf-{name}.yml").read_text() == workflow(name, host=False)


def test_the_workflow_in_the_readme_is_the_template():
    [shown] = re.findall(r"^```yaml\n(name: maf .*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    assert yaml.safe_load(shown) == yaml.safe_load(workflow("fix", host=False))


def test_services_and_setup_steps_are_carried_over():
    files = starter_workflows(host=True, services=SERVICES, setup_steps=STEPS)
    job = yaml.safe_load(files[".github/workflows/maf-fix.yml"])["jobs"]["maf"]
    assert job["services"] == SERVICES and job["steps"][1:-1] == STEPS and "/host@" in job["steps"][-1]["uses"]


@pytest.mark.parametrize("name", ["fix", "prove"])
def test_setup_steps_never_see_a_pull_requests_files(name):
    checkout = yaml.safe_load(workflow(name, host=True, setup_steps=STEPS))["jobs"]["maf"]["steps"][0]
    assert checkout["with"] == {"persist-credentials": False, "ref": "${{ github.event.repository.default_branch }}"}


def test_a_strangers_comment_cannot_replace_a_waiting_command():
    group = yaml.safe_load(workflow("fix", host=False))["jobs"]["maf"]["concurrency"]
    assert group.startswith("maf-fix-${{ github.event.comment.user.login }}-")


def test_init_offers_to_fix_failed_ci_and_watches_the_repositorys_own_workflows(tmp_path):
    own = {"a": "name: C++ CI\non: [pull_request]", "b": "on: {push: {}}", "c": "name: Nightly\non: schedule"}
    repo = make_repo(tmp_path, {f".github/workflows/{name}.yml": text for name, text in own.items()})
    written = repo / ".github/workflows/maf-unasked.yml"
    assert "maf init --unasked" in run_maf("init", cwd=repo).stdout and not written.exists()
    assert run_maf("init", "--unasked", cwd=repo).returncode == 0
    watched = yaml.safe_load(written.read_text())[True]["workflow_run"]["workflows"]
    assert watched == [r"C\+\+ CI", ".github/workflows/b.yml"]


def test_the_manifest_declares_every_input_and_output_that_the_code_uses():
    manifest = yaml.safe_load((ROOT / "action.yml").read_text())
    source = "".join(path.read_text() for path in (ROOT / "maf_ci/github").rglob("*.py"))
    assert set(re.findall(r'\.input\("([\w-]+)"', source)) <= set(INPUTS) == set(manifest["inputs"])
    assert set(re.findall(r'\.output\("([\w-]+)"', source)) <= set(manifest["outputs"])


@pytest.mark.stacks
@pytest.mark.parametrize("source", ["--container", "--host", "services", "project"])
def test_actionlint_and_zizmor_find_nothing(tmp_path, source):
    repo = make_repo(tmp_path, BROKEN_CALC)
    if source == "services":
        write(repo, starter_workflows(host=True, services=SERVICES, setup_steps=STEPS, watched=["C++ CI"]))
    elif source == "project":
        own = (*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/workflows/*.yml"))
        write(repo, {f".github/workflows/{path.name}": path.read_text() for path in own})
    else:
        assert run_maf("init", source, cwd=repo).returncode == 0
    workflows = list(repo.glob(".github/workflows/*.yml"))
    assert len(workflows) >= len(STARTERS)
    for command in (["actionlint"], ["zizmor", "--offline"]):
        done = subprocess.run([*command, *workflows], cwd=repo, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
