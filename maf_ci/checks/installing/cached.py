"""Runs the commands of one `setup`, and takes from an earlier run whatever it safely can."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from maf_ci.checks.detect.plan import CheckPlan
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.environment import Environment
from maf_ci.checks.installing import steps
from maf_ci.checks.warm.start import WarmStart
from maf_ci.checks.warm.store import Store, store_folder
from maf_ci.config.checks import CheckSpec
from maf_ci.config.settings import Settings
from maf_ci.workspace.rundir import remove_tree
from maf_ci.workspace.sandbox import Completed, Sandbox
from maf_ci.workspace.worktree import Worktree

REUSED = "maf reused what an earlier run installed from the same files."
_FAILURE_MARK = ".maf-step-failed"
# A check that installs as it runs, with its network closed, needs the installers' downloads too.
_MAY_INSTALL = re.compile(
    r"\b(?:uvx|pipx|uv run +-|uv (?:tool|build|sync)|dlx|npx +-|[tn]ox|hatch|make|just|(?:ba)?sh)\b|^\./"
)


def open_cache(
    worktree: Worktree, sandbox: Sandbox, settings: Settings, env: Mapping[str, str], plan: CheckPlan, *, first: bool
) -> WarmStart | None:
    """None where an install could not be reused, or could not be trusted. Only a run's `first` setup is saved."""
    # A runner is used once, and has caches of its own.
    if not settings.setup_cache_mb or os.environ.get("GITHUB_ACTIONS") == "true":
        return None
    # Commands could leave their work, or be swayed, where no archive looks.
    if sandbox.isolation.mechanism == "none" or settings.sandbox.writable:
        return None
    if any(sandbox.home.iterdir()) or any(sandbox.tmp.iterdir()):
        return None
    store = Store(store_folder(), settings.setup_cache_mb * 2**20)
    venvs = sorted(str(config) for config in worktree.repo.root.glob("*/pyvenv.cfg"))
    # Every command that may run before a layer is saved could shape it.
    commands = [plan.setup, *plan.fallbacks]
    circumstances = [commands, dict(env), settings.sandbox.as_json(), sandbox.isolation.mechanism, venvs]
    return WarmStart(worktree, store, circumstances, may_save=first and worktree.tree == worktree.start_tree)


class Installer:
    """Runs `setup` once, within its time limit."""

    def __init__(
        self,
        environment: Environment,
        worktree: Worktree,
        cache: WarmStart | None,
        checks: Sequence[CheckSpec],
        timeout: float,
    ) -> None:
        self._environment = environment
        self._worktree = worktree
        self._cache = cache
        self._keeps_downloads = any(_MAY_INSTALL.search(check.run) for check in checks)
        self._timeout = timeout
        self._began = time.monotonic()

    def is_warm(self, setup: str) -> bool:
        return bool(self._cache and self._cache.holds(self._layer(steps.split_off_installs(setup)[0])))

    def install(self, setup: str) -> Completed:
        installs, rest = steps.split_off_installs(setup)
        if not (self._cache and installs):
            done = self.run(setup)
        else:
            done = self._install_with(self._cache, installs)
            if rest and done.exit_code == 0:
                later = self.run(rest)
                done = replace(later, output=done.output + later.output)
        return replace(done, duration_ms=round((time.monotonic() - self._began) * 1000))

    def install_tools(self, command: str, venv: Path) -> Completed:
        """For a command that writes only to a new virtual environment."""
        layer = command.replace(str(self._worktree.directory), "")
        if self._cache and self._cache.restore(layer):
            return _reused()
        done = self.run_plainly(command)
        if self._cache and done.exit_code == 0:
            self._cache.save(layer, [venv])
        return done

    def run(self, command: str) -> Completed:
        """With the run's own virtual environment, if the command may need one."""
        if self._cache:
            self._cache.watch()
        return self._environment.install(command, self._seconds_left())

    def run_plainly(self, command: str, cwd: str = ".") -> Completed:
        if self._cache:
            self._cache.watch()
        return self._environment.run(command, timeout=self._seconds_left(), cwd=cwd, registries=True)

    def _install_with(self, cache: WarmStart, installs: str) -> Completed:
        mark = self._worktree.tmp / _FAILURE_MARK
        if cache.restore(self._layer(installs)):
            self._environment.note_restored(installs)
            optional = list(filter(steps.is_optional, steps.steps_of(installs)))
            # What failed then, perhaps for a passing fault of the network, gets another try.
            if os.path.lexists(mark) and optional:
                self.run(" && ".join(optional))
            return _reused()
        self._fetch_dependencies(cache, installs)
        done = self.run(steps.noting_failures(installs, f'"$TMPDIR/{_FAILURE_MARK}"'))
        if done.exit_code == 0:
            keep = self._keeps_downloads
            cache.save(self._layer(installs), [*cache.in_home(), *cache.in_tree()], with_downloads=keep)
        return done

    def _fetch_dependencies(self, cache: WarmStart, installs: str) -> None:
        """An install that builds the project depends on its source. The downloads alone outlast an edit to that."""
        command = steps.dependencies_only(installs, Tree(self._worktree.root, self._worktree.files()))
        if not command or cache.restore(command):
            return
        if self.run(command).exit_code == 0:
            cache.save(command, cache.in_home())
        # pnpm would take these for complete, and never run their install scripts.
        for place in cache.in_tree():
            if place.name == "node_modules":
                remove_tree(place)

    def _layer(self, installs: str) -> str:
        return f"{installs} # with downloads" if self._keeps_downloads else installs

    def _seconds_left(self) -> float:
        return max(self._timeout - (time.monotonic() - self._began), 0.001)


def _reused() -> Completed:
    return Completed(exit_code=0, output=f"{REUSED}\n", timed_out=False, duration_ms=0)
