import json
import os
import sys
import venv

import pytest

from maf_ci.checks.detect.hosting import hosting
from maf_ci.checks.detect.plan import plan_for
from maf_ci.checks.detect.survey import install_command, survey
from maf_ci.checks.detect.tree import Tree
from maf_ci.config.settings import Settings
from tests.support import write

TESTS = {"tests/test_a.py": ""}
PYTEST = {"tests": "python -m pytest -q"}
BUILT = '[build-system]\n[project]\nname = "a"\n'


def package(scripts=None, tools=(), **keys):
    return json.dumps({"scripts": scripts or {}, "devDependencies": dict.fromkeys(tools, "*"), **keys})


def workflow(*steps, on="[push]", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    text = f"on: {on}\njobs: {json.dumps({'ci': {'runs-on': 'ubuntu-latest', 'steps': steps, **job}})}\n"
    return {".github/workflows/ci.yml": text}


@pytest.fixture
def tree(tmp_path):
    def make(files):
        write(tmp_path, files)
        return Tree(tmp_path, files)

    return make


CASES = {
    "nothing": ({"README.md": ""}, "", {}),
    "bare tests": (TESTS, "python -m pip install pytest", PYTEST),
    "pip, ruff and mypy": (
        {
            **TESTS,
            "pyproject.toml": BUILT
            + '[project.optional-dependencies]\ntest = ["pytest"]\ndocs = ["x"]\n[tool.ruff.format]\n[tool.mypy]\n',
        },
        "python -m pip install -e '.[test]' mypy",
        {"lint": "ruff check .", "format": "ruff format --check .", "types": "python -m mypy .", **PYTEST},
    ),
    "setuptools' packages are not mypy's": (
        {"setup.cfg": "[mypy]\nstrict = true\n\n[options]\npackages = find:\n"},
        "python -m pip install mypy",
        {"types": "python -m mypy ."},
    ),
    "a linter that tox never runs": (
        {**TESTS, "pyproject.toml": "[tool.ruff]\n", "tox.ini": "[testenv]\ncommands = pytest\n"},
        "python -m pip install pytest",
        PYTEST,
    ),
    "uv": (
        {
            **TESTS,
            "uv.lock": "",
            "pyproject.toml": '[dependency-groups]\ntest = ["pytest"]\n',
            **workflow("uv run --locked pytest -x"),
        },
        "uv sync --locked --group=test",
        {"tests": "pytest -x"},
    ),
    "Poetry": (
        {**TESTS, "poetry.lock": "", "pyproject.toml": '[tool.poetry.group.dev.dependencies]\npytest = "*"\n'},
        "(command -v poetry || uv tool install poetry) && poetry install --all-extras",
        PYTEST,
    ),
    "tox": (
        {**TESTS, "tox.ini": "[testenv]\n", **workflow("tox -e ${{ matrix.env }}", "tox -e lint", "tox -e docs")},
        "python -m pip install tox",
        {"lint": "tox -e lint", "tests": "tox -e py"},
    ),
    "Django": (
        {"manage.py": "", "requirements.txt": "Django\n", "site/settings.py": "ManifestStaticFilesStorage"},
        "python -m pip install -r requirements.txt && python manage.py collectstatic --noinput",
        {"migrations": "python manage.py makemigrations --check --dry-run", "tests": "python manage.py test --noinput"},
    ),
    "pre-commit": (
        {**TESTS, **workflow({"uses": "pre-commit/action@v3"})},
        "python -m pip install pre-commit pytest",
        {"pre-commit": "pre-commit run --all-files", **PYTEST},
    ),
    "npm scripts": (
        {
            "package-lock.json": "",
            "package.json": package(
                {"test": "jest", "lint": "eslint .", "format": "prettier --write .", "typecheck": "tsc"}
            ),
        },
        "npm ci",
        {"lint": "npm run lint", "types": "npm run typecheck", "tests": "npm run test"},
    ),
    "yarn without scripts": (
        {
            "yarn.lock": "",
            ".prettierrc": "",
            "tsconfig.json": "",
            "a.test.ts": "",
            "package.json": package(tools=["prettier", "typescript", "vitest"]),
        },
        "(command -v yarn || npm install --global yarn@1) && yarn install --frozen-lockfile",
        {"format": "prettier --check .", "types": "tsc --noEmit", "tests": "vitest run"},
    ),
    "project references": (
        {
            "tsconfig.json": '{"include": ["a/**/*"], // All\r\n"references": [/* App */ {"path": "app"},]}',
            "package.json": package(tools=["typescript"]),
        },
        "npm install --no-package-lock",
        {"types": "tsc -b --force"},
    ),
    "Vue, with references in a comment": (
        {
            "tsconfig.json": '{\n// "references": [{"path": "app"}]\n}',
            "package.json": package(tools=["typescript", "vue-tsc"]),
        },
        "npm install --no-package-lock",
        {"types": "vue-tsc --noEmit"},
    ),
    "npm's placeholder": ({"package.json": package({"test": 'echo "Error: no test specified"'})}, "", {}),
    "cargo": ({"Cargo.toml": "[workspace]\n"}, "", {"tests": "cargo test --workspace"}),
    "go": ({"go.mod": ""}, "", {"lint": "go vet ./...", "tests": "go test ./..."}),
    "make": ({"Makefile": "test: all\n\t./t\n"}, "", {"tests": "make test"}),
    "two folders": (
        {
            "api/requirements.txt": "pytest\n",
            "api/test_a.py": "",
            "web/package.json": package({"test": "jest"}),
            "examples/x/package.json": "{}",
        },
        "(cd api && python -m pip install -r requirements.txt) && (cd web && npm install --no-package-lock)",
        {"tests:api": "python -m pytest -q", "tests:web": "npm run test"},
    ),
    "the workflow's commands win": (
        {
            **TESTS,
            "pyproject.toml": "[tool.mypy]\n",
            **workflow(
                {"run": "pytest windows", "if": "runner.os == 'Windows'"},
                "flake8 --exit-zero\nruff check --output-format=github src",
                "pytest \\\n  --cov ${{ matrix.part }} && codecov",
                strategy={"matrix": {"part": ["unit", "slow"]}},
            ),
        },
        "python -m pip install pytest pytest-cov",
        {"lint": "ruff check src", "tests": "pytest --cov unit"},
    ),
    "what CI and tox install for the tests": (
        {
            **TESTS,
            "setup.py": "extras_require={\n'yaml': [],\n'gui': []}",
            "tox.ini": "[testenv]\ndeps =\n  pytest\n  freezegun >= 1\n  py27: mock\n",
            **workflow("pip install -U pip wheel '.[yaml]' --index-url x hypothesis coveralls", "pytest"),
        },
        "python -m pip install -e '.[yaml]' hypothesis pytest 'freezegun>=1'",
        {"tests": "pytest"},
    ),
    "a launcher's groups, and two linters": (
        {
            "uv.lock": "",
            "pyproject.toml": '[dependency-groups]\nqa = ["flake8"]\ndocs = ["x"]\n',
            **workflow("uv run --group qa flake8", "uv run ruff check"),
        },
        "uv sync --locked --group=qa",
        {"lint": "flake8", "ruff": "ruff check"},
    ),
    "tests that import the build": (
        {
            "pnpm-lock.yaml": "lockfileVersion: '6.0'",
            "test/a.js": "import a from '../dist/a.js'",
            "package.json": package({"build": "tsup", "test": "ava"}, main="./dist/a.js"),
            **workflow("pnpm build", "pnpm test"),
        },
        "(command -v pnpm || npm install --global pnpm@8) && pnpm install --frozen-lockfile"
        " && (pnpm run build || true)",
        {"tests": "pnpm test"},
    ),
    "tests that import the source": (
        {
            "package.json": package({"build": "tsup", "test": "ava"}, main="./dist/a.js"),
            "test/a.js": "import a from '../src/a.js'",
            **workflow("npm run build", "npm test"),
        },
        "npm install --no-package-lock",
        {"tests": "npm test"},
    ),
    "pnpm's version from the workflow": (
        {
            "pnpm-lock.yaml": "lockfileVersion: '9.0'",
            "package.json": package({"test": "ava"}),
            **workflow({"uses": "pnpm/action-setup@v4", "with": {"version": 9}}),
        },
        "(command -v pnpm || npm install --global pnpm@9) && pnpm install --frozen-lockfile",
        {"tests": "pnpm run test"},
    ),
    "CI runs no install script but those it names": (
        {
            "package-lock.json": "",
            "package.json": package({"test": "ava"}),
            **workflow("npm i -g npm", "npm ci --ignore-scripts --no-audit", "npm rebuild esbuild", "npm test"),
        },
        "npm ci --ignore-scripts && npm rebuild esbuild",
        {"tests": "npm test"},
    ),
    "nor does yarn": (
        {
            ".yarnrc.yml": "",
            "package.json": package({"test": "ava"}, packageManager="yarn@4.1.0"),
            **workflow("yarn --mode skip-build", "yarn test"),
        },
        "npm install --global @yarnpkg/cli-dist@4.1.0 && yarn install --mode=skip-build",
        {"tests": "yarn test"},
    ),
    "one of CI's installs needs the scripts": (
        {"package.json": package({"test": "ava"}), **workflow("npm i --ignore-scripts", "npm i", "npm test")},
        "npm install --no-package-lock",
        {"tests": "npm test"},
    ),
    "a pinned pnpm": (
        {"package.json": package({"test": "ava"}, packageManager="pnpm@9.1.0+sha512.0")},
        "npm install --global pnpm@9.1.0 && pnpm install",
        {"tests": "pnpm run test"},
    ),
    "a workflow for tags does not": (
        {**TESTS, **workflow("pytest --slow", on="{push: {tags: [v1]}}")},
        "python -m pip install pytest",
        PYTEST,
    ),
    "tox installs the project itself": (
        {**TESTS, "pyproject.toml": BUILT + '[dependency-groups]\ndev = ["sphinx"]\n', **workflow("tox")},
        "python -m pip install tox",
        {"tests": "tox -e py"},
    ),
    "a scheduled workflow does not": (
        {**TESTS, **workflow("pytest --slow", on="schedule")},
        "python -m pip install pytest",
        PYTEST,
    ),
    "files as Windows saves them": (
        {
            "package.json": "\ufeff" + package({"test": "jest"}),
            "package-lock.json": "",
            **{k: v.replace("\n", "\r\n") for k, v in workflow("npm test").items()},
        },
        "npm ci",
        {"tests": "npm test"},
    ),
    "files that do not parse": (
        {
            **TESTS,
            "pyproject.toml": "[",
            "package.json": "[1]",
            ".github/workflows/a.yml": "on: push\njobs: [1]",
            ".github/workflows/b.yml": ": :",
        },
        "python -m pip install pytest",
        PYTEST,
    ),
}


@pytest.mark.parametrize(("files", "setup", "checks"), CASES.values(), ids=CASES)
def test_detection(tree, files, setup, checks):
    found = survey(tree(files))
    assert {check.name: check.run for check in found.checks} == checks
    assert install_command(found.projects) == setup


@pytest.mark.parametrize(
    ("command", "fixer"),
    [
        ("ruff check src", "ruff check --fix src"),
        ("ruff format --check --diff .", "ruff format ."),
        ("python -m black --check .", "python -m black ."),
        ("npx prettier --check src", "prettier --write src"),
        ("npx eslint src", "eslint --fix src"),
        ("npx prettier@3.1.0 --check src", "npx --yes prettier@3.1.0 --write src"),
        ("uvx ruff@0.4.0 check src", "ruff check --fix src"),
        ("cargo fmt --all -- --check", "cargo fmt --all"),
        ("mypy src", None),
    ],
)
def test_fixers(tree, command, fixer):
    manifest = package(tools=["prettier", "eslint"])
    found = survey(tree({"setup.py": "", "package.json": manifest, "Cargo.toml": "", **workflow(command)}))
    assert found.checks and [check.fix for check in found.checks if check.name != "tests"] == [fixer]


def test_a_workspaces_package_is_checked_when_it_or_what_it_uses_changes(tree):
    files = {"package.json": package({"test": "pnpm -r test"}), "pnpm-workspace.yaml": "packages: ['p/*', '!p/old']"}
    for name, uses in {"a": [], "b": ["a"], "c": [], "old": []}.items():
        files[f"p/{name}/package.json"] = package({"test": "vitest"}, uses, name=name)
    checks = survey(tree({**files, **workflow("pnpm test")})).checks
    shared = ("/package.json", "/pnpm-workspace.yaml")
    assert [(check.name, check.cwd, check.paths) for check in checks] == [
        ("tests:p/a", "p/a", ("/p/a/", *shared)),
        ("tests:p/b", "p/b", ("/p/b/", "/p/a/", *shared)),
        ("tests:p/c", "p/c", ("/p/c/", *shared)),
    ]


@pytest.mark.parametrize(
    ("line", "reached"),
    [
        ("const a = require('../../a/index')", ["/p/a/"]),
        ('import { x } from "@shop/a/util"', ["/p/a/"]),
        ("await import('../../c')", ["/p/c/", "/p/a/"]),
        ("export * from '../../../common/text.js'", ["/common/"]),
        ("require(join(__dirname, './../../a/cart'))", ["/p/a/"]),
        ("import '../../../shared'", ["/shared/", "/p/a/"]),
        ("import '../../../setup'", ["/setup*"]),
        ("import '../../a/(shop)/+page.$id.js?raw'", ["/p/a/"]),
        ("import '../../../[id]/page'", [r"/\[id]/"]),
        ("import '../index'; import 'left-pad'; import '../../../../outside'", []),
    ],
)
def test_a_package_is_checked_for_what_it_imports_without_declaring_it(tree, line, reached):
    files = {"package.json": json.dumps({"workspaces": ["p/*"]}), "p/b/src/main.ts": line}
    files |= {"[id]/page.js": "", "common/text.js": "", "shared/index.js": "require('../p/a')"}
    for name, uses in {"a": [], "b": [], "c": ["@shop/a"]}.items():
        files[f"p/{name}/package.json"] = package({"test": "vitest"}, uses, name=f"@shop/{name}")
    paths = {check.name: check.paths for check in survey(tree(files)).checks}
    assert paths["tests:p/b"] == ("/p/b/", *reached, "/package.json")


def test_a_run_installs_only_where_the_user_has_no_environment(tree, tmp_path):
    project = tree({**TESTS, "pyproject.toml": BUILT + 'dependencies = ["not-here"]\n[tool.mypy]\n'})
    assert plan_for(project, Settings(), tmp_path).setup == "python -m pip install -e . mypy pytest"
    assert plan_for(project, Settings(setup=""), tmp_path).setup == ""
    write(tmp_path, {".venv/pyvenv.cfg": ""})
    assert plan_for(project, Settings(), tmp_path).detected == (
        "Left out `python -m mypy .`: mypy is not installed.",
        "Detected check tests: python -m pytest -q",
    )


def test_plain_scripts_get_pytest_where_the_interpreter_lacks_it(tree, tmp_path, tmp_path_factory, monkeypatch):
    project, bare = tree(TESTS), tmp_path_factory.mktemp("bare")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    assert plan_for(project, Settings(), tmp_path).setup == ""
    venv.create(bare, symlinks=True)
    monkeypatch.setenv("PATH", str(bare / "bin"))
    assert plan_for(project, Settings(), tmp_path).setup == "python -m pip install pytest"
    assert plan_for(project, Settings(checks=[{"name": "t", "run": "python t.py"}]), tmp_path).setup == ""


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (TESTS, ""),
        ({"go.mod": ""}, "the container has no Go toolchain"),
        ({"package.json": package({"test": "jest"}, engines={"node": ">=26"})}, "the container has Node 24"),
        ({**TESTS, "pyproject.toml": '[project]\nrequires-python = ">=3.9,<3.12"\n'}, "the container has Python 3.13"),
    ],
)
def test_the_host_is_chosen_where_the_container_falls_short(tree, files, why):
    assert hosting(survey(tree(files))).why_host == why
