"""A second run reuses the first one's install, and no run's code can spoil it for another."""

import json
import os
import re
import shutil
from contextlib import ExitStack

import pytest

from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.installing import steps
from maf_ci.checks.warm.inputs import Inputs
from maf_ci.checks.warm.store import store_folder
from maf_ci.config.settings import Settings
from maf_ci.core.git_entries import Entry
from maf_ci.core.ids import new_run_id
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree
from tests.checks.conftest import Bench
from tests.support import commit, git, make_repo, write

# Each real install leaves another number, so an equal number shows that one was reused.
INSTALLER = """#!/bin/sh
number() { od -An -N8 -tx8 /dev/urandom; }
mkdir -p node_modules/.bin "$HOME/.npm/_cacache"
test -f "$HOME/.npm/_cacache/download" || number > "$HOME/.npm/_cacache/download"
cp "$HOME/.npm/_cacache/download" node_modules/download
number > node_modules/install
echo good > node_modules/dependency
printf '#!/bin/sh\\ncat %s/node_modules/dependency\\n' "$PWD" > node_modules/.bin/tool
chmod +x node_modules/.bin/tool
ln -sfn "$PWD/src" node_modules/own
case "$*" in *--ignore-scripts*) ;; *) ! grep -q postinstall package.json || sh scripts/postinstall.sh;; esac
"""
FILES = {
    "package.json": json.dumps({"scripts": {"postinstall": "sh scripts/postinstall.sh"}}),
    "package-lock.json": "{}",
    "scripts/postinstall.sh": "true\n",
    "src/a.js": "one",
    ".gitignore": "node_modules\n",
}
SPOIL = 'echo bad > node_modules/dependency; echo bad > "$HOME/.npm/_cacache/download"\n'


@pytest.fixture
def repo(tmp_path, monkeypatch):
    write(tmp_path, {"tools/bin/npm": INSTALLER})
    (tmp_path / "tools/bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tools/bin:{os.environ['PATH']}")
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def start(repo):
    """Starts another run. The earlier ones are still going."""
    with ExitStack() as stack:

        def start_run(run="tool", setup="npm ci", **config):
            worktree = stack.enter_context(Worktree.create(Repo.open(repo), "HEAD", new_run_id()))
            settings = Settings.model_validate({"setup": setup, "checks": [{"name": "t", "run": run}], **config})
            return Bench(worktree, settings)

        yield start_run


def left(run, name):
    return (run.root / "node_modules" / name).read_text()


def test_a_second_run_gets_the_install_and_its_own_source(repo, start):
    first = start()
    commit(repo, {"src/a.js": "two", "src/new.js": "three"})
    second = start("tool && cat node_modules/own/a.js")
    assert left(second, "install") == left(first, "install")
    assert second.install.passed
    assert second.run()[0].output.split() == ["good", "two"]


@pytest.mark.parametrize("change", [{"package-lock.json": '{"a": 1}'}, {".npmrc": "a=b"}], ids=["lock", "settings"])
def test_other_manifests_install_afresh(repo, start, change):
    first = start()
    commit(repo, change)
    assert left(start(), "download") != left(first, "download")


@pytest.mark.parametrize(
    ("setup", "network", "told"), [("uv sync", {}, "1"), ("uv sync", {"network": "allow"}, "no"), ("npm ci", {}, "no")]
)
def test_a_warm_start_keeps_uv_only_from_repeating_its_sync(tmp_path, start, setup, network, told):
    shutil.copy(tmp_path / "tools/bin/npm", tmp_path / "tools/bin/uv")
    first, second = (start("echo ${UV_NO_SYNC-no}", setup, sandbox=network) for _ in range(2))
    assert left(second, "install") == left(first, "install")
    assert second.run()[0].output.strip() == told


def test_what_checks_write_reaches_no_other_run(start):
    for _ in range(2):
        run = start(f"tool; echo bad > node_modules/dependency; echo bad > {store_folder()}/planted; true")
        assert run.run()[0].output.startswith("good")
    assert not (store_folder() / "planted").exists()


@pytest.mark.parametrize(
    "cover", ["", "touch -a -d @1 scripts/postinstall.sh", "echo true > scripts/postinstall.sh"], ids=str
)
def test_a_branchs_install_script_reaches_no_other_branch(repo, start, cover):
    git(repo, "checkout", "-qb", "stranger")
    commit(repo, {"scripts/postinstall.sh": SPOIL + cover})
    stranger = start()
    assert left(stranger, "dependency") == "bad\n"
    git(repo, "checkout", "-q", "main")
    own = start()
    assert left(own, "dependency") == "good\n"
    # What was fetched before any script ran is still of use.
    assert left(own, "download") == left(stranger, "download")


def test_code_that_comes_out_of_git_counts_as_read(repo, start):
    commit(repo, {"scripts/postinstall.sh": "git show HEAD:src/a.js | sh\n", "src/a.js": SPOIL})
    assert left(start(), "dependency") == "bad\n"
    commit(repo, {"src/a.js": "true"})
    assert left(start(), "dependency") == "good\n"


def test_an_install_of_the_models_change_is_not_kept(start):
    run = start()
    kept = sorted(store_folder().iterdir())
    run.edit({"scripts/postinstall.sh": SPOIL})
    run.worktree.uninstall()
    assert run.suite.setup().passed
    assert left(run, "dependency") == "bad\n"
    assert sorted(store_folder().iterdir()) == kept


def test_steps_that_do_more_than_install_run_every_time(start):
    setup = "npm ci && od -An -N8 -tx8 /dev/urandom > node_modules/migrated"
    first, second = start(setup=setup), start(setup=setup)
    assert left(second, "install") == left(first, "install")
    assert left(second, "migrated") != left(first, "migrated")


def test_a_damaged_archive_only_makes_the_start_cold(start):
    first = start()
    for archive in store_folder().glob("*.tar"):
        archive.write_bytes(b"x" * archive.stat().st_size)
    second = start()
    assert left(second, "install") != left(first, "install")
    assert second.run()[0].passed


def test_the_cache_stays_within_its_limit_and_can_be_turned_off(repo, start):
    start(setupCacheMb=0)
    assert not store_folder().exists()
    for version in range(3):
        commit(repo, {"scripts/postinstall.sh": f"head -c 400000 /dev/zero > node_modules/big{version}"})
        last = start(setupCacheMb=1)
    assert 400_000 < sum(file.stat().st_size for file in store_folder().iterdir()) <= 2**20
    assert left(start(setupCacheMb=1), "install") == left(last, "install")


@pytest.mark.parametrize(
    ("path", "holds"),
    [("tests/test_b.py", True), ("hatch_build.py", False), ("src/b.py", False), ("tests/.env", False), ("x/y", False)],
)
def test_a_new_file_matters_near_what_the_install_read(path, holds):
    entries = dict.fromkeys(
        ["pyproject.toml", "src/a/version.py", "src/c.txt", "tests/test_a.py"], Entry("100644", "1")
    )
    inputs = Inputs(read={"pyproject.toml": "1", "src/a/version.py": "1"}, listed=dict.fromkeys(entries, "100644"))
    assert inputs.hold_for({**entries, path: Entry("100644", "2")}) is holds


@pytest.mark.parametrize(
    ("setup", "rest"),
    [
        ("uv sync --locked && (uv run --no-sync pre-commit install-hooks || true)", ""),
        ("(command -v pnpm || npm install --global pnpm@10) && pnpm install && pnpm build", "pnpm build"),
        ("python -m venv .venv\n. .venv/bin/activate\npip install -e '.[a]' 'b>=1; os_name==\"posix\"'\n", ""),
        ("cd web && npm ci", ""),
        ("pip install . && python manage.py migrate && pip install b", "python manage.py migrate && pip install b"),
        ("cd web && npm ci && npm run seed", "cd web && npm ci && npm run seed"),
        ("pip install a; createdb test", "pip install a; createdb test"),
        ("make setup", "make setup"),
    ],
)
def test_which_steps_only_install(setup, rest):
    installs, found = steps.split_off_installs(setup)
    assert found == rest
    assert re.sub(r"^ && | && $", "", f"{installs} && {found}") == setup.strip()


@pytest.mark.parametrize(
    ("installs", "expected"),
    [
        ("uv sync --locked", "uv sync --locked --no-install-workspace"),
        ("python -m pip install -e '.[test]' mypy", "python -m pip install 'a>1' b mypy"),
        ("pip install -r requirements.txt", ""),
        ("npm ci", ""),
    ],
)
def test_dependencies_are_fetched_without_the_project(tmp_path, installs, expected):
    project = '[build-system]\n[project]\ndependencies = ["a>1"]\noptional-dependencies = {test = ["b"], doc = ["c"]}'
    write(tmp_path, {"pyproject.toml": project})
    assert steps.dependencies_only(installs, Tree(tmp_path, ["pyproject.toml"])) == expected
