"""Decides, for a whole run, what is installed. A guess of maf's must never stand between a user and their checks."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import Enum, auto

from maf_ci.checks.bridge import copy_caches
from maf_ci.checks.describe import clip
from maf_ci.checks.detect.pins import Pin
from maf_ci.checks.detect.plan import CheckPlan
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.environment import Environment
from maf_ci.checks.installing import steps
from maf_ci.checks.installing.cached import Installer, open_cache
from maf_ci.checks.installing.pinned import PinnedTools, pins_of, still_to_provide
from maf_ci.checks.installing.trial import TRIAL_SECONDS, what_it_lacks
from maf_ci.checks.manifests import MANIFEST
from maf_ci.checks.runner import CheckRunner
from maf_ci.checks.selection import runs_tests
from maf_ci.checks.warm.store import store_folder
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.core.text import plain
from maf_ci.workspace.sandbox import Completed, Sandbox
from maf_ci.workspace.worktree import Worktree


class Guess(Enum):
    """What has become of a setup that maf guessed."""

    UNTRIED = auto()
    NEEDLESS = auto()
    BINDING = auto()
    """It has worked, or nothing runs without it. From then on its result counts, like that of the user's own."""
    PASSED_OVER = auto()


class Installation:
    """Runs `setup` whenever the run asks, and remembers what the first time showed."""

    def __init__(
        self,
        plan: CheckPlan,
        settings: Settings,
        env: Mapping[str, str],
        worktree: Worktree,
        sandbox: Sandbox,
        environment: Environment,
        runner: CheckRunner,
    ) -> None:
        self._plan = plan
        self._settings = settings
        self._env = env
        self._worktree = worktree
        self._sandbox = sandbox
        self._environment = environment
        self._runner = runner
        self._guess = Guess.UNTRIED if plan.guessed_setup else Guess.BINDING
        self._first_tree = ""
        self._pinned: dict[str, list[Pin]] = {}
        """What the files pinned when `run` last ran."""
        self.has_installed = False
        self.left_out: dict[str, str] = {}
        """The checks that this run does without, each with the reason."""
        self.may_leave_out = True
        """False once the run's first checks are known: after that, it is a change that stops a check."""
        self.branch_changed_manifests = False
        """A failing install may then be the branch's doing, and so the very thing to fix."""
        self.say: Callable[[str], None] = lambda _: None
        self.warn: Callable[[str], None] = lambda _: None
        if settings.sandbox.writable:
            with contextlib.suppress(OSError):
                store_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        sandbox.hide([store_folder()])

    def take_setup_of(self, plan: CheckPlan) -> None:
        """For a commit whose manifests call for another install. The checks stay as they are."""
        self._plan = replace(self._plan, setup=plan.setup, fallbacks=plan.fallbacks)

    def make_binding(self) -> None:
        self._guess = Guess.BINDING

    def reconsider(self) -> None:
        """The guess fails on the base too, so the branch is not at fault, and the next `run` may work around it."""
        self._guess = Guess.UNTRIED
        self.branch_changed_manifests = False

    def leave_out(self, check: str, reason: str) -> None:
        self.left_out[check] = reason
        self.warn(f"Left out the check `{check}`. {reason.rstrip('.')}.")

    def pins_have_changed(self) -> bool:
        """Whether the files on disk ask for other versions of the tools than `run` last provided."""
        return self._pins_on_disk() != self._pinned

    def run(self) -> Completed | None:
        """None if there is no setup, or the checks go ahead without it."""
        self._pinned = self._pins_on_disk()
        setup = "" if self._guess is Guess.NEEDLESS and not self._manifests_changed() else self._plan.setup
        checks = [check for check in self._plan.checks if check.name not in self.left_out]
        pins = still_to_provide(self._pinned, checks, setup)
        installer = self._begin(setup, cached=bool(setup or pins))
        may_do_without = self._plan.may_be_needless and self._guess in (Guess.UNTRIED, Guess.NEEDLESS)
        if setup and may_do_without and not installer.is_warm(setup):
            if self._checks_already_run():
                self._guess, setup = Guess.NEEDLESS, ""
            installer = self._begin(setup, cached=bool(setup or pins))
        copy_caches(self._settings.caches, self._sandbox.home)

        done = None
        if setup:
            if self._settings.setup is None:
                self.say(f"Detected setup: {setup}")
            done = installer.install(setup)
            self.has_installed = True
        failed = done is not None and done.exit_code != 0
        if done and failed and self._may_fall_back() and not done.timed_out:
            self._fall_back(installer)
        self._environment.end_setup()
        if not failed or self._guess is not Guess.BINDING:
            self._do_without(PinnedTools(self._environment, installer, self.warn).provide(checks, pins))
        self._first_tree = self._first_tree or self._worktree.tree
        return self._weigh(done) if done else None

    def _pins_on_disk(self) -> dict[str, list[Pin]]:
        return pins_of(self._plan.checks, Tree(self._worktree.root, self._worktree.files()))

    def _begin(self, setup: str, *, cached: bool) -> Installer:
        self._environment.begin_setup(setup)
        cache = None
        if cached:
            cache = open_cache(
                self._worktree, self._sandbox, self._settings, self._env, self._plan, first=not self._first_tree
            )
        timeout = self._settings.setup_timeout_ms / 1000
        return Installer(self._environment, self._worktree, cache, self._plan.checks, timeout)

    def _weigh(self, done: Completed) -> Completed | None:
        """Gives the setup's result, or None if the run passes over it."""
        if self._guess is Guess.PASSED_OVER:
            return None
        if done.exit_code == 0:
            self._guess = Guess.BINDING
        if self._guess is Guess.BINDING:
            return done
        ending = clip(plain(done.output).strip(), 400)
        going_ahead = f"The detected setup failed, and the checks go ahead with what is installed. It said:\n{ending}"
        if self._guess is Guess.NEEDLESS:
            # A manifest may be broken only for now, as by a merge's markers. The checks themselves will say so.
            self.warn(going_ahead)
            return None
        lacking = self._try_the_checks()
        tests = {check.name for check in self._plan.checks if runs_tests(check)}
        runnable = (tests or {check.name for check in self._plan.checks}) - lacking.keys() - self.left_out.keys()
        # A check that the user wrote is never dropped for maf's own bad guess.
        may_drop = self.may_leave_out and self._plan.guessed_checks and self._may_fall_back()
        if not runnable or (lacking and not may_drop):
            self._guess = Guess.BINDING
            return done
        self._guess = Guess.PASSED_OVER
        self.warn(going_ahead)
        for name, reason in lacking.items():
            self.leave_out(name, f"It cannot run without the setup: {reason}")
        return None

    def _may_fall_back(self) -> bool:
        if self._guess is Guess.PASSED_OVER:
            return True
        return self._guess is not Guess.BINDING and not (self.branch_changed_manifests or self._manifests_changed())

    def _fall_back(self, installer: Installer) -> None:
        """Every step gets its turn, since the one that failed ended the chain."""
        every = steps.steps_of(self._plan.setup)
        required = [step for step in every if not steps.is_optional(step)]
        again = required if len(required) > 1 else []
        for command in (*again, *self._plan.fallbacks, *filter(steps.is_optional, every)):
            installer.run(command)

    def _do_without(self, unusable: Mapping[str, str]) -> None:
        """For checks whose pinned tool could not be had. Another version would judge by other rules."""
        tests = {check.name for check in self._plan.checks if runs_tests(check)}
        for name, reason in unusable.items():
            if name in tests or not tests or not self.may_leave_out:
                remedy = "Install it in your environment, or correct the pin."
                raise ConfigError(f"The check `{name}` cannot start: {reason}.", remedy)
            self.leave_out(name, reason)

    def _checks_already_run(self) -> bool:
        """Tries them with what the user has, and removes every trace of that."""
        self._environment.begin_setup("")
        self._environment.end_setup()
        with self._worktree.trial(keep_installed=False):
            # A linter that is missing shows sooner than a missing import.
            trials = (self._runner.run(check, TRIAL_SECONDS) for check in sorted(self._plan.checks, key=runs_tests))
            they_run = not any(what_it_lacks(result, in_doubt=True) for result in trials)
            self._environment.bridge.withdraw()
        return they_run

    def _try_the_checks(self) -> dict[str, str]:
        """Gives those that cannot run with what is installed now, each with the reason."""
        checks = [check for check in self._plan.checks if check.name not in self.left_out]
        with self._worktree.trial(keep_installed=True):
            found = {one.name: what_it_lacks(self._runner.run(one, TRIAL_SECONDS), in_doubt=False) for one in checks}
        return {name: reason for name, reason in found.items() if reason}

    def _manifests_changed(self) -> bool:
        changes = self._worktree.repo.changes(self._first_tree, self._worktree.tree) if self._first_tree else []
        return any(MANIFEST.search(change.path) for change in changes)
