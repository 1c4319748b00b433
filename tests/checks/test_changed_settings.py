"""An edit to settings counts against a change only if a check obeys them."""

import json

import pytest

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.hiding.configuration import changed_settings
from maf_ci.config.checks import CheckSpec
from maf_ci.workspace.repo import Repo
from tests.support import commit, make_repo


@pytest.fixture
def counts(tmp_path):
    def judge(check, path, old, new, others=None):
        root = make_repo(tmp_path, {path: old, **(others or {})})
        commit(root, {path: new})
        start, end = (ProjectSnapshot(Repo(root), tree) for tree in ("HEAD~1", "HEAD"))
        return bool(changed_settings(path, start, end, [CheckSpec(name="tests", run=check)]))

    return judge


@pytest.mark.parametrize(
    ("check", "refused"),
    [
        ("python -m pytest -q", False),
        ("mocha test/", False),
        ("mkdir -p build && cd build && pytest ..", False),
        ("echo 'v = (1, 2); w = 3' > version.py; pytest", False),
        ("npm test", True),
        ("eslint . && mocha", True),
        ("echo $(eslint .) && mocha", True),
        ("cd src\npytest --black", True),
    ],
)
@pytest.mark.parametrize(
    ("path", "new"),
    [
        (".eslintrc.yml", "root: true\n"),
        (".nycrc.yml", "lines: 9\n"),
        ("pyproject.toml", "[tool.black]\nline-length = 99\n"),
    ],
)
def test_a_linters_settings_matter_only_where_a_check_may_run_it(counts, path, new, check, refused):
    assert counts(check, path, "", new) == refused


@pytest.mark.parametrize("check", ["python -m pytest -q", "mocha test/", "npm test"])
def test_pytests_settings_always_matter(counts, check):
    assert counts(check, "pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k a'\n")


@pytest.mark.parametrize(("test", "refused"), [("mocha", False), ("npm run release -- --dry-run && mocha", True)])
def test_a_script_for_releases_matters_only_if_another_runs_it(counts, test, refused):
    old, new = (json.dumps({"scripts": {"test": test, "release": tool}}) for tool in ("one", "another"))
    assert counts("npm test", "package.json", old, new) == refused


@pytest.mark.parametrize("check", ["mocha", "npm test"])
@pytest.mark.parametrize(
    ("line", "refused"),
    [("package-lock=false", False), ("save-exact = true", False), ("script-shell=true", True), ("registry=x", True)],
)
def test_npms_settings_matter_unless_they_are_bookkeeping(counts, check, line, refused):
    assert counts(check, ".npmrc", "fund=false\n", f"; Ours\r\n{line}\r\n") == refused


@pytest.mark.parametrize(("section", "refused"), [("tox", False), ("pytest", True)])
def test_without_tox_only_pytests_section_of_its_file_matters(counts, section, refused):
    assert counts("pytest", "tox.ini", "", f"[{section}]\naddopts = -k a\n") == refused


@pytest.mark.parametrize(
    ("path", "section"),
    [("pyproject.toml", "tool.coverage.report"), ("setup.cfg", "coverage:report"), (".coveragerc", "report")],
)
@pytest.mark.parametrize(
    ("check", "others", "refused"),
    [
        ("pytest", {"pytest.ini": "[pytest]\naddopts = -q\n"}, False),
        ("pytest", {"pytest.ini": "[pytest]\naddopts = --cov=calc\n"}, True),
        ("pytest", {".maf/config.yaml": "env: {PYTEST_ADDOPTS: --cov}\n"}, True),
        ("pytest --cov", {}, True),
        ("coverage run -m pytest && coverage report", {}, True),
    ],
)
def test_the_settings_of_coverage_matter_only_if_a_check_measures_it(counts, path, section, check, others, refused):
    old, new = (f"[{section}]\nfail_under = {least}\n" for least in (90, 9))
    assert counts(check, path, old, new, others) == refused


def test_a_tox_environment_named_after_pytest_is_not_pytests_section(counts):
    assert not counts("pytest", "tox.ini", "[testenv:pytest]\ndeps = a\n", "[testenv:pytest]\ndeps = a b\n")


PYTEST_SECTIONS = [
    ("pytest.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
    ("pyproject.toml", "tool.pytest.ini_options"),
    ("pyproject.toml", "tool.pytest"),
    ("pytest.toml", "pytest"),
]


@pytest.mark.parametrize(("path", "section"), PYTEST_SECTIONS)
@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ("xfail_strict = true\nmarkers = ['slow']", False),
        ("xfail_strict = true\nlog_cli_format = '%(message)s'", False),
        ("xfail_strict = true\nlog_format = '%(message)s'", True),
        ("markers = ['slow']", True),
        ("Xfail_strict = true", True),
        ("[DEFAULT]\nxfail_strict = true", True),
    ],
)
def test_pytests_markers_and_live_log_may_change(counts, path, section, options, refused):
    assert counts("make test", path, f"[{section}]\nxfail_strict = true\n", f"[{section}]\n{options}\n") == refused


@pytest.mark.parametrize(("path", "section"), PYTEST_SECTIONS)
def test_a_new_section_for_pytest_matters_since_it_may_replace_another_file(counts, path, section):
    assert counts("pytest", path, "", f"[{section}]\nmarkers = ['slow']\n")


def test_pytests_own_table_counts_only_once_it_holds_something(counts):
    assert counts("pytest", "pyproject.toml", "[tool.pytest]\n", "[tool.pytest]\nmarkers = ['slow']\n")


@pytest.mark.parametrize("check", ["npm test", "pnpm run test", "yarn test"])
@pytest.mark.parametrize(
    ("scripts", "refused"),
    [
        ({"test": "mocha test/"}, False),
        ({"test": "eslint . && mocha"}, True),
        ({"test": "mocha", "pretest": "eslint ."}, True),
        ({"test": "mocha", "posttest": "eslint ."}, True),
        ({"test": "jest --config .eslintrc.yml"}, True),
    ],
)
def test_a_script_that_only_starts_a_test_runner_obeys_no_linter(counts, check, scripts, refused):
    manifest = {"package.json": json.dumps({"scripts": scripts})}
    assert counts(check, ".eslintrc.yml", "", "root: true\n", manifest) == refused


@pytest.mark.parametrize(
    ("script", "refused"), [("lint", False), ("test", True), ("pretest", True), ("posttest", True), ("prepare", True)]
)
def test_such_a_script_and_its_hooks_still_matter(counts, script, refused):
    old = {"test": "mocha", "lint": "eslint ."}
    texts = (json.dumps({"scripts": scripts}) for scripts in (old, old | {script: "true"}))
    assert counts("npm test", "package.json", *texts) == refused


@pytest.mark.parametrize("path", ["pytest.ini", "tox.ini"])
@pytest.mark.parametrize("between", ["\n[options] see the docs\n", "\f"])
def test_no_option_hides_behind_the_markers(counts, path, between):
    old = "[pytest]\nfilterwarnings = error\n"
    assert counts("pytest", path, old, f"{old}markers = slow{between}addopts = -W ignore\n")


def test_coverage_obeys_the_default_section(counts):
    old = "[coverage:run]\nbranch = true\n"
    assert counts("pytest --cov", "setup.cfg", old, f"{old}[DEFAULT]\nomit = calc.py\n")


@pytest.mark.parametrize(
    ("path", "old"),
    [
        ("pytest.ini", "[pytest]\nmarkers =\n[slow\nxfail_strict = true\n"),
        ("setup.cfg", "[tool:pytest]\n[metadata]\nname = a\nname = a\n[flake8]\nxfail_strict = true\n"),
    ],
)
def test_a_file_that_only_one_parser_rejects_is_not_repaired_by_a_comment(counts, path, old):
    assert counts("make test", path, old, old.replace("xfail_strict", "# xfail_strict"))
