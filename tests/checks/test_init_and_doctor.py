import json
import os

import pytest
import yaml
from click.testing import CliRunner

from maf_ci.cli.commands import doctor, init
from maf_ci.config.project import load_project
from maf_ci.core.errors import ConfigError
from maf_ci.workspace.repo import Repo
from tests.checks.test_detect import TESTS, workflow
from tests.support import git, make_repo, write, write_script

WITH_SERVICE = {
    **TESTS,
    **workflow(
        {"uses": "actions/setup-python@v5", "with": {"python-version": "${{ matrix.python }}", "cache": "pip"}},
        {"uses": "actions/cache@v4", "with": {"path": "~/.cache/models", "key": "m-${{ hashFiles('a') }}"}},
        {"uses": "codecov/codecov-action@v5"},
        {"run": "pytest", "env": {"DATABASE_URL": "postgres://localhost/app", "TOKEN": "${{ secrets.T }}"}},
        services={"db": {"image": "postgres:16", "ports": ["5432:5432"]}},
        strategy={"matrix": {"python": ["3.12"]}},
    ),
}


def invoke(module, root, *args):
    result = CliRunner().invoke(
        module.command, ["-d", str(root), "--json", *args], standalone_mode=False, catch_exceptions=False
    )
    return result.return_value, json.loads(result.stdout)


def diagnoses(root, *args):
    status, report = invoke(doctor, root, *args)
    return status, {one["topic"]: one for one in report["diagnoses"]}


def test_init_writes_what_doctor_accepts_and_overwrites_nothing(tmp_path):
    root = make_repo(tmp_path / "repo", {"Makefile": "test:\n\ttrue\n", ".github/workflows/maf-fix.yml": "mine"})
    _, first = invoke(init, root)
    assert first["kept"] == [".github/workflows/maf-fix.yml"]
    assert not first["host"]
    assert os.stat(first["privateKey"]).st_mode & 0o077 == 0
    assert not first["privateKey"].startswith(str(root))
    _, again = invoke(init, root)
    assert again["written"] == []
    assert any(first["privateKey"] in step for step in again["steps"])
    assert (root / ".github/workflows/maf-fix.yml").read_text() == "mine"

    before = git(root, "status", "--porcelain")
    status, found = diagnoses(root, "--script", str(write_script(tmp_path / "script.json", coder=[])))
    assert status == 0
    assert list(found) == ["config", "backend", "keys", "sandbox", "check tests"]
    assert "`make test` passed" in found["check tests"]["detail"]
    assert not found["keys"]["warning"]
    assert git(root, "status", "--porcelain") == before


def test_init_carries_services_variables_and_caches_over(tmp_path):
    root = make_repo(tmp_path / "repo", WITH_SERVICE)
    assert invoke(init, root)[1]["host"]
    job = yaml.safe_load((root / ".github/workflows/maf-fix.yml").read_text())["jobs"]["maf"]
    assert job["services"] == {"db": {"image": "postgres:16", "ports": ["5432:5432"]}}
    assert job["steps"][1] == {"uses": "actions/setup-python@v5", "with": {"python-version": "3.12", "cache": "pip"}}
    assert job["steps"][2]["uses"] == "actions/cache/restore@v4"
    assert "/host@" in job["steps"][3]["uses"]
    settings = load_project(Repo(root)).settings
    assert settings.env == {"DATABASE_URL": "postgres://localhost/app"}
    assert settings.caches == ("~/.cache/pip", "~/.cache/models")


def test_init_and_doctor_name_every_step_that_they_leave_out(tmp_path):
    steps = [
        {"uses": "actions/checkout@v4"},
        "pip install -e .",
        "ruff check .\npytest",
        "pytest --slow",
        {"name": "Spelling", "run": "./spell.sh"},
        "mypy $FILES",
        {"run": "pylint a", "continue-on-error": True},
        {"run": "flake8", "if": "runner.os == 'Windows'"},
        {"uses": "crate-ci/typos@v1"},
    ]
    nightly = workflow("pytest --all", on="schedule")[".github/workflows/ci.yml"]
    others = {".github/workflows/nightly.yml": nightly, ".github/workflows/bad.yml": ": :", ".travis.yml": ""}
    root = make_repo(tmp_path / "repo", {**TESTS, **workflow(*steps), **others})
    expected = {
        "actions/checkout@v4": "prepares the runner",
        "`pip install -e .`": "it installs",
        "`pytest --slow`": "another command is the `tests` check",
        "`./spell.sh` (Spelling)": "does not know it as a check",
        "`mypy $FILES`": "only the runner has",
        "`pylint a`": "lets it fail",
        "`flake8`": "does not run on Linux",
        "crate-ci/typos@v1": "cannot run an action",
        "`pytest --all`": "no push or pull request",
    }
    listed = invoke(init, root)[1]["leftOut"]
    assert [one["job"] for one in listed if one["step"] == "every step"] == [".travis.yml", "bad.yml"]
    reasons = {one["step"]: one["reason"] for one in listed[2:]}
    assert reasons.keys() == expected.keys()
    assert [step for step, words in expected.items() if words not in reasons[step]] == []

    write(root, {".maf/config.yaml": json.dumps({"checks": [{"name": "spelling", "run": "./spell.sh"}]})})
    said = diagnoses(root, "--no-checks")[1]["left out"]["detail"]
    assert "does not list it:\n  ci.yml, job ci: `ruff check .`\n  ci.yml, job ci: `pytest`" in said
    assert "spell.sh" not in said


def test_init_respects_a_config_of_another_spelling(tmp_path):
    root = make_repo(tmp_path / "repo", {".maf/config.yml": "checks: []\n"})
    assert ".maf/config.yml" in invoke(init, root)[1]["kept"]
    assert load_project(Repo(root)).settings.checks == ()


def test_init_writes_nothing_through_a_link(tmp_path):
    root = make_repo(tmp_path / "repo", TESTS)
    (tmp_path / "elsewhere").mkdir()
    (root / ".github").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ConfigError, match="leads out"):
        invoke(init, root)
    assert not (root / ".maf").exists()


@pytest.mark.parametrize(
    ("files", "is_marked"),
    [({"package.json": '{"devDependencies": {"prettier": "3"}}'}, True), ({".prettierrc": "{}"}, True), ({}, False)],
)
def test_init_keeps_its_files_from_a_projects_prettier_check(tmp_path, files, is_marked):
    root = make_repo(tmp_path / "repo", {"Makefile": "test:\n\ttrue\n", **files})
    texts = [(root / path).read_text() for path in invoke(init, root)[1]["written"] if not path.endswith(".pub")]
    assert {text.startswith("# prettier-ignore\n---\n") for text in texts} == {is_marked}
    assert all(map(yaml.safe_load, texts))


def test_doctor_warns_of_a_test_check_that_ran_no_test(tmp_path):
    commands = {
        "skipped": "python -m unittest test_skipped",
        "none": "python -m unittest test_none || test $? = 5",
        "pytest": "python -m pytest test_none.py || test $? = 5",
        "node": "node --test",
        "some": "python -m unittest test_some",
    }
    case = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): "
    files = {"test_none.py": "", "test_skipped.py": f"{case}self.skipTest('')\n", "test_some.py": f"{case}pass\n"}
    config = {"checks": [{"name": name, "run": run} for name, run in commands.items()]}
    _, found = diagnoses(make_repo(tmp_path / "repo", {**files, ".maf/config.yaml": json.dumps(config)}))
    checks = {name: found[f"check {name}"] for name in commands}
    assert {name: (one["warning"], "ran no test" in one["detail"]) for name, one in checks.items()} == {
        name: (name != "some", name != "some") for name in commands
    }


def test_doctor_tells_a_red_check_from_a_broken_one_and_goes_on(tmp_path, monkeypatch):
    secret = "swordfish" + "-0123456789"
    monkeypatch.setenv("APP_TOKEN", secret)
    checks = [{"name": "absent", "run": "no-such-runner"}, {"name": "red", "run": "echo $APP_TOKEN; exit 1"}]
    root = make_repo(tmp_path / "repo", {".maf/config.yaml": json.dumps({"checks": checks, "passEnv": ["APP_TOKEN"]})})
    status, found = diagnoses(root, "--adapter", "openai")
    assert status == 1
    assert [topic for topic, one in found.items() if not one["ok"]] == ["backend", "check absent"]
    assert "OPENAI_API_KEY" in found["backend"]["detail"]
    assert found["check red"]["warning"]
    assert secret not in str(found)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ("chekcs: []", "checks"),
        ("checks: [{name: a, run: b, cwd: ../x}]", "inside the repository"),
        ("checks: [{name: a, run: b, rerun: c}]", "{tests}"),
        ("checks: [{name: a, run: ' '}]", "must hold a command"),
        ("checks: [{name: a, run: b, paths: ['!']}]", "gitignore"),
        ("checks: [{name: a, run: b, junit: 'a**b'}]", "**"),
    ],
)
def test_doctor_names_a_fault_in_the_config(tmp_path, config, named):
    git(tmp_path, "init", "-q")
    write(tmp_path, {".maf/config.yaml": config})
    status, found = diagnoses(tmp_path)
    assert status == 2
    assert named in found["config"]["detail"]
