"""The environment in which setup, checks, fixers and generators run."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
import threading
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path

from maf_ci.checks.blocked import with_notice
from maf_ci.checks.bridge import Bridge, venv_in
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.freshness import Freshness
from maf_ci.core.ids import sha256
from maf_ci.workspace.sandbox import Completed, Sandbox
from maf_ci.workspace.toolchains import named_folders
from maf_ci.workspace.worktree import Worktree

_SETS_PYTHONPATH = re.compile(r"(?<![\w$])PYTHONPATH=")
_SETS_NODE_OPTIONS = re.compile(r"(?<![\w$])NODE_OPTIONS=")
# These install exactly their lock file, and would try to remove whatever else they can see.
_EXACT_INSTALLER = re.compile(r"\b(?:poetry|pdm|pipenv) (?:install|sync)\b")
_UV_PROJECT = re.compile(r"\buv (?:sync|venv)\b")
_USES_MODULES = re.compile(r"\b(?:(?:npm|pnpm|yarn) (?:run|exec|build)|npx)\b")
_INSTALLS_MODULES = re.compile(
    r"\b(?:npm|pnpm|yarn|bun) +(?:\S+ +)*?(?:ci|i|install|add)\b|\byarn *(?:$|--|[&;])", re.M
)
_PYTHON_SETUP = re.compile(r"\b(?:pip3?|python[\d.]*|poetry|pdm|pipenv|flit|maturin|make|just|sh|bash)\b|/")
_MAY_RUN_PYTHON = re.compile(
    r"python|pytest|mypy|coverage|django|pre-commit|\b(?:[nt]ox|make|just|run|\w*sh)\b|(?:^|[;&|] *)\S*/"
)
# Tests can see these, so each is one that CI sets too, or one that only steers an installer.
_FIXED = {
    "CI": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "false",
}
_TOX_PASSES_THE_PROBES = "pass_env+=MAF_*,PYTHONPATH,PYTEST_PLUGINS"
# tox reinstalls the project on every run. By default pip then downloads its build tools, which a check cannot do.
# A wheel is built with the tools that `setup` fetched.
_TOX_INSTALLS_A_WHEEL = ("package=wheel", "use_develop=false")
# Each file that may configure tox, with its name for the settings that all environments share.
_TOX_SECTIONS = {"tox.ini": "testenv", "pyproject.toml": "tool.tox.env_run_base", "tox.toml": "env_run_base"}
# Only for pnpm's projects, since npm prints a warning about the first.
_PNPM = {"npm_config_verify_deps_before_run": "false", "pnpm_config_verify_deps_before_run": "false"}


class Environment:
    """Runs commands in the sandbox, with the project's virtual environment, its Node modules and maf's probes."""

    def __init__(self, worktree: Worktree, sandbox: Sandbox, variables: Mapping[str, str]) -> None:
        self.bridge = Bridge(worktree)
        self.for_now: Mapping[str, str] = {}
        """More variables for every command, until they are taken back."""
        self._worktree = worktree
        self._sandbox = sandbox
        self._variables = {name: self.bridge.moved(value) for name, value in variables.items()}
        self._path = self._variables.get("PATH") or self.bridge.moved(os.environ.get("PATH", ""))
        self._probes = worktree.scratch / "probes"
        self.own_venv = sandbox.home / ".maf-venv"
        self._tools = sandbox.home / ".maf-tools"
        self._freshness = Freshness(worktree.root)
        self._pinned: dict[str, tuple[Path, re.Pattern[str]]] = {}
        self._keeps_uv_from_syncing = False
        self._lock = threading.Lock()

    def begin_setup(self, setup: str) -> None:
        self._keeps_uv_from_syncing = False
        self.bridge.copy_built_files()
        if setup:
            self.bridge.withdraw()
            if _USES_MODULES.search(setup) and not _INSTALLS_MODULES.search(setup):
                self.bridge.lend_modules()

    def install(self, command: str, timeout: float) -> Completed:
        """Runs a step of `setup`, into the run's own environment."""
        done = self._make_venv(command, timeout)
        if done and done.exit_code != 0:
            return done
        return self.run(command, timeout=timeout, env=self._shield(), registries=True)

    def end_setup(self) -> None:
        """Borrows from the checkout what `setup` did not provide."""
        if not self.own_venv.exists():
            self.bridge.lend_venvs()
        self.bridge.lend_modules()
        self.bridge.link_local_packages()

    def note_restored(self, installs: str) -> None:
        """The environment is an earlier run's. uv would take the new checkout's times for changes, and build again."""
        # But a check's own `uv run` may be what installs its packages, and must do so on every run.
        self._keeps_uv_from_syncing = "uv sync" in installs and self._sandbox.isolation.network != "allow"

    def program(self, name: str, cwd: str) -> Path | None:
        """The file that a command of this name would start."""
        found = shutil.which(name, path=self._variables_for(cwd, {})["PATH"])
        return Path(found) if found else None

    def venv_for_pinned(self, cwd: str) -> tuple[Path, str]:
        """A place for pinned tools, and the command that layers it over the environment of the checks in `cwd`."""
        venv = self._sandbox.home / f".maf-pinned-{sha256(os.fsencode(cwd))[:8]}"
        python = self.program("python", cwd) or self.program("python3", cwd) or Path(sys.executable)
        return venv, shlex.join([str(python), "-E", str(self._probes / "maf_venv.py"), str(venv), "layered"])

    def use_pinned(self, cwd: str, venv: Path, tools: Sequence[str]) -> None:
        """Commands in `cwd` that may run one of these tools get `venv`. Tests keep their own environment."""
        if tools:
            self._pinned[cwd] = (venv, re.compile(rf"(?<![\w-])(?:make|{'|'.join(tools)})(?![\w-])"))

    def forget_pinned(self) -> None:
        self._pinned.clear()

    def run(
        self, command: str, *, timeout: float, cwd: str = ".", env: Mapping[str, str] = {}, registries: bool = False
    ) -> Completed:
        with self._lock:
            if not self._probes.exists():
                self._install_probes()
            if _MAY_RUN_PYTHON.search(command):
                self._freshness.ensure(self._worktree.files())
        variables = self._variables_for(cwd, env)
        if not registries:
            variables = self._as_installed(variables, command, cwd)
        # A command that sets these would otherwise shut the probes out.
        command = _SETS_PYTHONPATH.sub("PYTHONPATH=${PYTHONPATH}:", command)
        command = _SETS_NODE_OPTIONS.sub(r'NODE_OPTIONS="${NODE_OPTIONS} "', command)
        return with_notice(self._sandbox.run(command, timeout=timeout, cwd=cwd, env=variables, registries=registries))

    def run_for_model(self, command: str, timeout: float, secrets: Collection[str]) -> Completed:
        """Runs the text as it is written, in bash if there is one, and without the variables that hold `secrets`."""
        with self._lock:
            if not self._probes.exists():
                self._install_probes()
            self._freshness.ensure(self._worktree.files())
        variables = self._as_installed(self._variables_for(".", {}), command, ".")
        variables = {name: value for name, value in variables.items() if value not in secrets}
        shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
        return with_notice(self._sandbox.run([shell, "-c", command], timeout=timeout, env=variables, for_model=True))

    def run_toolchain(self, command: str, *, timeout: float, cwd: str) -> Completed:
        """For a program that must run none of the repository's code, and so finds no program in the tree."""
        with self._lock:
            if not self._probes.exists():
                self._install_probes()
        variables = self._variables_for(cwd, {})
        folders = filter(os.path.isabs, variables["PATH"].split(os.pathsep))
        path = os.pathsep.join(folder for folder in folders if not Path(folder).is_relative_to(self._worktree.root))
        return self._sandbox.run(command, timeout=timeout, cwd=cwd, env={**variables, "PATH": path})

    def _as_installed(self, variables: dict[str, str], command: str, cwd: str) -> dict[str, str]:
        """Adds what leads a command to the pinned tools, and keeps uv from redoing a finished install."""
        if cwd in self._pinned and self._pinned[cwd][1].search(command):
            venv = str(self._pinned[cwd][0])
            path = os.pathsep.join([f"{venv}/bin", variables["PATH"]])
            return {**variables, "PATH": path, "VIRTUAL_ENV": venv, "UV_PROJECT_ENVIRONMENT": venv, "UV_NO_SYNC": "1"}
        return {"UV_NO_SYNC": "1", **variables} if self._keeps_uv_from_syncing else variables

    def _shield(self) -> dict[str, str]:
        """Keeps an installer from finding the environment that the user has active."""
        return {} if self.own_venv.exists() else {"VIRTUAL_ENV": "", "CONDA_PREFIX": ""}

    def _make_venv(self, setup: str, timeout: float) -> Completed | None:
        # uv makes its own .venv in the tree.
        wanted = _PYTHON_SETUP.search(setup) and not _UV_PROJECT.search(setup)
        if self.own_venv.exists() or not wanted:
            return None
        lent = venv_in(self._worktree.repo.root)
        python = (
            str(lent / "bin/python") if lent in self.bridge.venvs else shutil.which("python") or shutil.which("python3")
        )
        if not python:
            return None
        kind = "alone" if _EXACT_INSTALLER.search(setup) and "pip install" not in setup else "layered"
        command = shlex.join([python, "-E", str(self._probes / "maf_venv.py"), str(self.own_venv), kind])
        done = self.run(command, timeout=timeout)
        named = re.search(r"(?<![\w/.])(\.?venv)/bin/", setup)
        if named and not re.search(r"\b(?:venv|virtualenv) ", setup):
            link = self._worktree.root / named[1]
            if not os.path.lexists(link):
                link.symlink_to(self.own_venv)
        return done

    def _install_probes(self) -> None:
        for lent in (*self.bridge.venvs, *self.bridge.modules):
            self._sandbox.require_reach(lent)
        source = Path(__file__).with_name("probes")
        shutil.copytree(source, self._probes, ignore=shutil.ignore_patterns("__*"))
        record = self._probes / "maf_probe-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: maf-probe\nVersion: 1\n")
        (record / "entry_points.txt").write_text("[pytest11]\nmaf_probe = maf_pytest\n")
        modules = self.bridge.redirection.modules
        if modules:
            fields = (field for name, places in modules.items() for field in (name, *places))
            (self._probes / "installed-copies").write_bytes(os.fsencode("\0".join(fields)))
            # An interpreter that loads no probe must fail to import them, and not test the old code.
            self._sandbox.hide(Path(installed) for installed, _ in modules.values() if not os.path.islink(installed))
        (self._probes / "bin").mkdir()
        # maf brings ruff, for a repository that configures it and does not install it.
        (self._probes / "bin/ruff").symlink_to(Path(sysconfig.get_path("scripts"), "ruff"))
        for path in (self._probes, *self._probes.rglob("*")):
            if not path.is_symlink():
                path.chmod(0o755)
        self._sandbox.share([self._probes, *self.bridge.venvs, *self.bridge.modules, *self.bridge.linked_packages()])
        self._sandbox.share(named_folders(self._variables))

    def _variables_for(self, cwd: str, extra: Mapping[str, str]) -> dict[str, str]:
        root = self._worktree.root
        folders = [root / folder for folder in (Path(cwd), *Path(cwd).parents)]
        variables = {**_FIXED, "MAF_CHECKOUT": str(self._worktree.repo.root), "MAF_WORKTREE": str(root)}
        variables |= {"npm_config_prefix": str(self._tools), "UV_TOOL_BIN_DIR": str(self._tools / "bin")}
        if any(any(folder.glob("pnpm-*.yaml")) for folder in folders):
            # pnpm would otherwise keep its store in the tree, since the home folder is another mount.
            store = str(self._sandbox.home / ".local/share/pnpm/store")
            variables |= {**_PNPM, "npm_config_store_dir": store, "pnpm_config_store_dir": store}
        variables["TOX_OVERRIDE"] = _tox_overrides(folders)
        programs = [*(folder / "node_modules/.bin" for folder in folders), self._tools / "bin"]
        venv = self._venv_for(folders)
        if venv:
            programs.insert(0, venv / "bin")
            variables["VIRTUAL_ENV"] = str(venv)
        if venv in self.bridge.venvs:
            variables |= {"UV_PROJECT_ENVIRONMENT": str(venv), "UV_NO_SYNC": "1"}
        if self._sandbox.isolation.network in ("closed", "partial"):
            variables["MAF_GUARDED"] = "1"
        variables |= {**self._variables, **self.for_now}
        lists: dict[str, list[str | None]] = {
            "PATH": [*map(str, programs), self._path, str(self._probes / "bin")],
            "PYTHONPATH": [str(self._probes), variables.get("PYTHONPATH"), extra.get("PYTHONPATH")],
        }
        preload = f'--require "{self._probes}/maf_node.cjs" {variables.get("NODE_OPTIONS", "")}'.strip()
        joined = {name: os.pathsep.join(filter(None, entries)) for name, entries in lists.items()}
        return {**variables, **extra, **joined, "NODE_OPTIONS": preload}

    def _venv_for(self, folders: list[Path]) -> Path | None:
        """One that setup made in the tree; else the run's own; else the user's."""
        found = next(filter(None, map(venv_in, folders)), None)
        lent = next((venv for venv in self.bridge.venvs if found and venv.resolve() == found.resolve()), None)
        if found and not lent:
            return found
        return self.own_venv if self.own_venv.exists() else lent


def _tox_overrides(folders: list[Path]) -> str:
    section, config = "testenv", ""
    for folder, (name, shared) in product(folders, _TOX_SECTIONS.items()):
        text = Tree(folder, [name]).text(name)
        # An older tox, which a lock file may hold, cannot override a list in TOML.
        is_usable = name == "tox.ini" or not any(folder.glob("*.lock"))
        if is_usable and f"[{shared}" in text:
            section, config = shared, text
            break
    settings = [_TOX_PASSES_THE_PROBES]
    if not re.search(r"^package *=", config, re.M):
        settings += _TOX_INSTALLS_A_WHEEL
    return ";".join(f"{section}.{setting}" for setting in settings)
