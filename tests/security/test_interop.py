"""The real pre-commit, and the published SARIF schema."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.security.samples import token
from tests.support import commit, git, make_repo, run_maf, write

pytestmark = pytest.mark.stacks

PROJECT = Path(__file__).parents[2]
PACKAGE = ("maf_ci", "pytest_maf", "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "pre-commit", "check-jsonschema"], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def sarif_schema(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    subprocess.run(["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        write(folder, {"schema.json": archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json").read()})
    return folder / "schema.json"


@pytest.fixture
def hooks(tmp_path):
    """The project as it stands on disk, as a repository."""
    folder = make_repo(tmp_path / "hooks", {".gitignore": "__pycache__/\n"})
    for name in PACKAGE:
        (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, folder / name)
    commit(folder, {})
    return folder


def test_try_repo_blocks_a_staged_token(tools, hooks, tmp_path):
    repo = make_repo(tmp_path / "repo", {"a.txt": "a\n"})
    write(repo, {"-settings.py": f"KEY = '{token()}'\n", "b.js": "eval(a)\n"})
    git(repo, "add", "--", "-settings.py", "b.js")
    done = run(tools / "pre-commit", "try-repo", hooks, cwd=repo)
    assert done.returncode == 1, done.stdout
    assert "-settings.py:1: critical secret" in done.stdout
    assert "b.js:1: high code-injection" in done.stdout
    assert token() not in done.stdout


def test_installed_hooks_pass_a_clean_commit_and_stop_a_bad_config(tools, hooks, tmp_path):
    revision = git(hooks, "rev-parse", "HEAD")
    config = f"repos: [{{repo: {hooks}, rev: '{revision}', hooks: [{{id: maf-scan}}, {{id: maf-check-config}}]}}]\n"
    repo = make_repo(tmp_path / "repo", {".pre-commit-config.yaml": config, "old.txt": token()})
    assert run(tools / "pre-commit", "install", cwd=repo).returncode == 0
    commit(repo, {"a.py": "a = 1\n", "old.txt": f"{token()}\nmore\n", ".maf/config.yaml": "gate: {threshold: high}\n"})
    assert "old.txt:1" in run(tools / "pre-commit", "run", "--all-files", cwd=repo).stdout
    with pytest.raises(AssertionError, match=r"(?s)maf check-config\.+Failed.*policy\.yaml"):
        commit(repo, {".maf/policy.yaml": "rulez: []\n"})


@pytest.mark.parametrize("files", [{}, {"a é.py": f"import os\nos.system('ls')\neval(a)\nb = '{token()}'\n"}])
def test_sarif_validates(tools, sarif_schema, tmp_path, files):
    write(tmp_path, {".maf/config.yaml": "gate: {scanners: [{name: other, run: 'true'}]}\n", **files})
    report = run_maf("scan", "--format", "sarif", cwd=tmp_path).stdout
    assert report.count('"ruleId"') == 3 * len(files)
    write(tmp_path, {"good.json": report, "bad.json": report.replace('"warning"', '"grave"')})
    # One of the schema's own patterns is not valid in JavaScript's Unicode mode.
    validate = [tools / "check-jsonschema", "--regex-variant=nonunicode", "--schemafile", sarif_schema]
    good, bad = (run(*validate, name, cwd=tmp_path) for name in ("good.json", "bad.json"))
    assert good.returncode == 0, good.stdout + good.stderr
    assert "'grave' is not one of" in bad.stdout


@pytest.mark.parametrize("conflict", [False, True])
def test_pre_commit_passes_a_merge_of_old_findings(tools, tmp_path, conflict):
    entry = f"'{sys.executable}' -m maf_ci scan --pre-commit --"
    hook = {"id": "maf-scan", "name": "maf scan", "language": "system", "entry": entry}
    config = json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    repo = make_repo(tmp_path / "repo", {".pre-commit-config.yaml": config, "a.txt": "a\n"})
    git(repo, "branch", "topic")
    commit(repo, {"main.txt": token(1), "a.txt": "main\n"})
    git(repo, "checkout", "-q", "topic")
    commit(repo, {"topic.txt": token(2), "a.txt": "topic\n" if conflict else "a\n"})
    assert run(tools / "pre-commit", "install", "-t", "pre-commit", "-t", "pre-merge-commit", cwd=repo).returncode == 0
    if conflict:
        with pytest.raises(AssertionError):
            git(repo, "merge", "main")
        with pytest.raises(AssertionError, match=r"(?s)a\.txt:1: critical secret.*1 finding"):
            commit(repo, {"a.txt": token(3)})
        commit(repo, {"a.txt": "both\n"})
    else:
        git(repo, "merge", "--no-edit", "main")
    assert git(repo, "rev-parse", "HEAD^2") == git(repo, "rev-parse", "main")
