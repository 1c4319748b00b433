"""A setup that maf guessed stays out of the way, and linters are the versions that the project pins."""

import json
import zipfile

import pytest

from maf_ci.checks.detect.pins import pin_of
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.installing.trial import what_it_lacks
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import ChecksRan
from maf_ci.core.signals import CheckResult
from tests.checks.test_detect import package, workflow
from tests.engine.rig import project, run
from tests.merges import diverge
from tests.support import (
    BROKEN_CALC,
    CLEAN_REVIEW,
    FIXED_CALC,
    call,
    commit,
    git,
    make_repo,
    run_maf,
    write,
    write_script,
)

TESTS = [{"name": "tests", "run": "python -m pytest -q"}]
OFFLINE = {"PIP_NO_INDEX": "1"}
UNINSTALLABLE = {**BROKEN_CALC, "requirements.txt": "not-published\n"}
HOOKS = "repos:\n- repo: https://github.com/astral-sh/ruff-pre-commit\n  rev: {}\n  hooks: [{{id: ruff}}]\n"


def failures(repo):
    return {result.name: [one.test_id for one in result.failures] for result in repo.run()}


def test_checks_that_run_get_no_install_and_their_trial_leaves_nothing(bench):
    leaves = 'import os\nopen(os.path.expanduser("~/left"), "w")\nopen("left", "w")\n'
    repo = bench({**UNINSTALLABLE, "conftest.py": leaves}, checks=TESTS)
    assert "pip install" in repo.suite.setup_command
    assert repo.install is None
    assert not (repo.root / "left").exists()
    assert list(repo.worktree.home.iterdir()) == []
    assert failures(repo) == {"tests": ["test_calc.py::test_add"]}


def test_a_manifest_that_is_broken_for_a_while_does_not_make_the_guess_binding(bench):
    repo = bench({**UNINSTALLABLE, "pyproject.toml": ""}, checks=TESTS, env=OFFLINE)
    for text in ("<<<<<<< branch\n", "# resolved\n"):
        write(repo.root, {"pyproject.toml": text})
        repo.worktree.snapshot()
        assert repo.suite.setup() is None
    assert failures(repo) == {"tests": ["test_calc.py::test_add"]}


def test_a_failed_guess_is_the_result_where_no_suite_can_run(bench):
    repo = bench({**UNINSTALLABLE, "calc.py": "import not_published\n"}, checks=TESTS, env=OFFLINE)
    assert not repo.install.passed


def test_one_project_that_does_not_install_hides_no_other(bench):
    files = {f"{folder}/{name}": text for folder in ("api", "jobs") for name, text in UNINSTALLABLE.items()}
    repo = bench({**files, "jobs/calc.py": "import not_published\n"}, env=OFFLINE)
    assert repo.install is None
    assert failures(repo) == {"tests:api": ["api/test_calc.py::test_add"]}
    assert "not_published" in repo.suite.installation.left_out["tests:jobs"]


def test_a_guessed_linter_that_cannot_start_is_left_out_and_the_users_own_is_an_error(bench, tmp_path):
    root = make_repo(tmp_path / "repo", {**BROKEN_CALC, **workflow("ty check", "python -m pytest -q")})
    repo = bench(root, setup="")
    assert list(failures(repo)) == ["tests"]
    assert "ty: not found" in repo.suite.installation.left_out["types"]
    other = make_repo(tmp_path / "other", BROKEN_CALC)
    with pytest.raises(ConfigError, match="cannot start"):
        bench(other, checks=[{"name": "types", "run": "ty check"}, *TESTS]).run()


def test_a_guess_that_fails_on_the_base_too_is_not_the_models_to_fix(tmp_path):
    files = {**UNINSTALLABLE, "calc.py": FIXED_CALC, **workflow("ty check", "python -m pytest -q")}
    root = make_repo(tmp_path / "repo", {**files, ".maf/config.yaml": json.dumps({"env": OFFLINE})})
    git(root, "checkout", "-qb", "feature")
    commit(root, {**BROKEN_CALC, "requirements.txt": "not-published>1\n"})
    coder = [call("fs.write", path="calc.py", content=FIXED_CALC), {"text": "Done."}]
    script = write_script(tmp_path / "script.json", coder=coder, security=[CLEAN_REVIEW])
    done = run_maf("fix", "--base", "main", "--json", "--adapter", "scripted", "--script", script, cwd=root)
    assert json.loads(done.stdout)["outcome"] == "fixed", done.stderr
    assert "Left out the check `types`" in done.stderr


@pytest.mark.parametrize(
    ("output", "runs"),
    [
        (". test:lint: sh: 1: oxlint: not found", False),
        ("Error: Cannot find module 'chai'", False),
        ("ELIFECYCLE Test failed.", False),
        ("Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'", False),
        ("Traceback (most recent call last):\nModuleNotFoundError: No module named 'calc.helpres'", True),
        ("AssertionError: 1 != 2", True),
    ],
)
def test_after_a_failed_guess_only_a_failure_of_the_code_is_the_models(output, runs):
    result = CheckResult(name="tests", command="test", status="failed", exit_code=1, output=output)
    assert (not what_it_lacks(result, in_doubt=False)) is runs


@pytest.fixture
def index(tmp_path):
    """pip's settings for a folder that offers one old ruff."""
    (tmp_path / "wheels").mkdir()
    files = {
        "ruff.py": "def main():\n    print('ruff 0.0.7')\n",
        "ruff-0.0.7.dist-info/METADATA": "Metadata-Version: 2.1\nName: ruff\nVersion: 0.0.7\n",
        "ruff-0.0.7.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "ruff-0.0.7.dist-info/entry_points.txt": "[console_scripts]\nruff = ruff:main\n",
        "ruff-0.0.7.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "wheels/ruff-0.0.7-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return {**OFFLINE, "PIP_FIND_LINKS": str(tmp_path / "wheels")}


def test_the_pinned_version_runs_in_place_of_mafs(bench, index):
    checks = [{"name": "lint", "run": "ruff check ."}]
    files = {"a.py": "", ".pre-commit-config.yaml": HOOKS.format("v0.0.7")}
    repo = bench(files, checks=checks, env=index)
    assert repo.run()[0].output.strip() == "ruff 0.0.7"


def test_a_merge_is_checked_with_the_version_that_the_base_has_come_to_pin(tmp_path, index):
    repo = project(tmp_path, checks=[{"name": "lint", "run": "ruff --version"}], env=index)
    diverge(repo, {"a.py": ""}, {".pre-commit-config.yaml": HOOKS.format("v0.0.7")})
    alone, merged = (ran.results[0].output for ran in run(repo, base="main").record.all(ChecksRan))
    assert ("0.0.7" in alone, "0.0.7" in merged) == (False, True)


def test_mafs_version_never_stands_in_for_one_that_cannot_be_had(bench, index):
    repo = bench({**BROKEN_CALC, ".pre-commit-config.yaml": HOOKS.format("v0.0.8")}, env=index)
    assert list(failures(repo)) == ["tests"]
    assert "ruff==0.0.8, which .pre-commit-config.yaml pins" in repo.suite.installation.left_out["lint"]


LOCKED = {"uv.lock": '[[package]]\r\nname = "ruff"\r\nversion = "0.1.0"\r\n'}
PINS = {
    "lock": (LOCKED, "==0.1.0"),
    "lock before hooks and ranges": (
        {**LOCKED, ".pre-commit-config.yaml": HOOKS.format("v0.2.0"), **workflow("pip install 'ruff>=0.1'")},
        "==0.1.0",
    ),
    "hooks": ({".pre-commit-config.yaml": HOOKS.format("v0.2.0")}, "==0.2.0"),
    "frozen hooks": ({".pre-commit-config.yaml": HOOKS.format("abc123def  # frozen: v0.2.1")}, "==0.2.1"),
    "a branch": ({".pre-commit-config.yaml": HOOKS.format("main")}, None),
    "pip in a workflow": ({**LOCKED, **workflow("pip install pytest ruff==0.3.0")}, "==0.3.0"),
    "uvx": (workflow("uvx ruff@0.3.1 check"), "==0.3.1"),
    "an action": (workflow({"uses": "astral-sh/ruff-action@v3", "with": {"version": "0.3.2"}}), "==0.3.2"),
    "an action's own version": (workflow({"uses": "astral-sh/ruff-action@v3.1.0"}), None),
    "requirements": ({"requirements/lint.txt": "ruff-lsp==9\nRuff==0.4.0 \\\n  --hash=sha256:0\n"}, "==0.4.0"),
    "a group": ({"pyproject.toml": '[dependency-groups]\nlint = ["ruff~=0.5.1"]\n'}, "~=0.5.1"),
    "required-version": ({"ruff.toml": 'required-version = "0.6.0"\n'}, "==0.6.0"),
    "no version": ({"requirements.txt": "ruff\n", "package.json": package()}, None),
}


@pytest.mark.parametrize(("files", "versions"), PINS.values(), ids=PINS)
def test_where_a_version_is_pinned(tmp_path, files, versions):
    write(tmp_path, files)
    pin = pin_of("ruff", Tree(tmp_path, files))
    assert (pin and str(pin.versions)) == versions
