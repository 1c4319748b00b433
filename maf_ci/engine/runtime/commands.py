"""Runs commands on the run's tree. Only fixers, generators and a model's get to change it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from maf_ci.checks.describe import clip, describe
from maf_ci.checks.detect.pins import PIN_FILE
from maf_ci.checks.suite import SETUP, CheckSuite
from maf_ci.config.checks import CheckSpec
from maf_ci.core.chat import ToolResult
from maf_ci.core.events import ChecksRan, Stage
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import plain
from maf_ci.engine.runtime.budget import Meter
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.workspace.files import WorkingFiles
from maf_ci.workspace.sandbox import Completed

_DEFAULT_TIMEOUT_MS = 600_000
_MODEL_COMMAND_SECONDS = 120


class Commands:
    """Setup, checks, tests, fixers and generators, each on the right tree."""

    def __init__(
        self, suite: CheckSuite, files: WorkingFiles, changes: Changes, meter: Meter, journal: Journal
    ) -> None:
        self.suite = suite
        self._files = files
        self._changes = changes
        self._meter = meter
        self._journal = journal
        suite.installation.say = journal.say
        suite.installation.warn = lambda text: journal.say(suite.conceal(text), "warning")
        self._installed_on: list[str] = []
        """The trees on which `setup` has run since its work was last removed, in order."""
        self._install: CheckResult | None = None
        self._first_specs: Sequence[CheckSpec] | None = None
        self._model_has_run = False
        """Whether a model's command may have left something behind since the last scrub."""
        self._has_adopted = False
        self._setup_detected_on = files.tree

    def install(self) -> CheckResult | None:
        """Runs `setup` before the first command, and again once a manifest or a tool's pin has changed."""
        tree = self._files.tree
        if self._installed_on:
            changed = self._changes.paths(self._installed_on[-1])
            has_failed = self._install and not self._install.passed
            if not changed or not (has_failed or self.suite.needs_setup(changed) or self._pins_differ(changed)):
                return self._install
            self._scrub()
        with self._files.installing(), self.suite.followed(SETUP):
            self._install = self.suite.setup(self._first_specs)
        self._installed_on.append(tree)
        return self._install

    def start_from(self, commit: str, tree: str) -> None:
        """The run's change now begins at this commit, which holds `tree`."""
        self._changes.start_from(tree)
        self._files.move_head(commit)
        self.follow_submodules()

    def adopt(self, commit: str, tree: str) -> None:
        """Makes a commit that was written elsewhere the run's change. Commands find it checked out.

        From now on, each tree that is measured gets its own submodules, and the setup that is detected for it.
        """
        self._files.reset(tree)
        self._files.move_head(commit)
        self.follow_submodules()
        self._has_adopted = True

    def follow_submodules(self) -> None:
        if self._files.follow_submodules():
            self._scrub(uninstall=True)
        self._files.announce_start()

    def first_checks(self, specs: Sequence[CheckSpec], step: str = "before") -> ChecksRan:
        """The budget keeps back the time that these take, for the final checks."""
        self._first_specs = specs
        ran = self.measure(step, "before", lambda: self.suite.run(specs, self._meter.seconds_left()))
        self._meter.check_seconds = sum(result.duration_ms for result in ran.results) / 1000
        return ran

    def deciding_checks(
        self,
        specs: Sequence[CheckSpec],
        step: str = "after",
        around: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> ChecksRan:
        """`around` is entered once the slate is clean and setup has run."""

        def checks() -> Sequence[CheckResult]:
            with around():
                return self.suite.run(specs, self._meter.seconds_left(closing=True))

        return self.measure(step, "after", checks)

    def measure(self, step: str, stage: Stage, run: Callable[[], Sequence[CheckResult]], tree: str = "") -> ChecksRan:
        """Runs checks on the run's tree, or on another, and leaves the run's files as they were.

        `step` names this run of them in the journal, and `stage` tells readers of the log what it is for.
        """

        def work() -> ChecksRan:
            with self._files.scratch(tree) as discarded:
                if self._has_adopted and any([self._files.follow_submodules(), self._setup_differs()]):
                    self._scrub(uninstall=True)
                elif stage == "after" or tree or self._model_has_run:
                    self._scrub(uninstall=self._may_hold_too_much(deciding=stage == "after"))
                install = self.install()
                if install and not install.passed:
                    return ChecksRan(stage=stage, results=(install,))
                results = run()
            setup = (install,) if install and stage in ("before", "after") else ()
            if setup:
                # It stays among the results of later stages, which spend no time on it.
                self._install = setup[0].model_copy(update={"duration_ms": 0})
            return ChecksRan(stage=stage, results=(*setup, *results), rewrote=discarded.rewrote)

        return self._journal.once(f"checks/{step}", work)

    def run_tests(self, selection: str, timeout: float | None) -> ToolResult:
        longest = max((spec.timeout_ms for spec in self.suite.specs), default=_DEFAULT_TIMEOUT_MS) / 1000
        timeout = min(timeout or longest, self._meter.seconds_left())
        result = self.install()
        if not result or result.passed:
            with self._files.scratch(), self.suite.followed("test.run"):
                result = self.suite.run_tests(selection, timeout)
        return ToolResult(output=clip(result.output, 2000) if result.passed else describe([result]), ok=result.passed)

    def run_for_model(self, command: str, timeout: float | None) -> Completed:
        """Call it after `install`, while the files are being edited."""
        longest = max([_DEFAULT_TIMEOUT_MS, *(spec.timeout_ms for spec in self.suite.specs)]) / 1000
        self._model_has_run = True
        limit = min(timeout or _MODEL_COMMAND_SECONDS, longest, self._meter.seconds_left())
        with self.suite.followed("shell.run"):
            return self.suite.run_for_model(command, limit)

    def wipe(self) -> None:
        """Removes what a model's commands left outside the tree."""
        if self._model_has_run:
            self._scrub()

    def run_fixer(self, failed: CheckResult) -> str:
        """Gives the command that it ran."""
        self.wipe()
        self.install()
        with self._files.editing(), self.suite.followed(f"the fixer of {failed.name}"):
            return self.suite.autofix(failed) or ""

    def generate(self, name: str) -> ToolResult:
        """Call it while the files are being edited."""
        generators = {generator.name: generator for generator in self.suite.generators}
        if name not in generators:
            return ToolResult(output=f"No such generator. There are: {', '.join(generators) or 'none'}.", ok=False)
        self.wipe()
        self.install()
        with self.suite.followed(name):
            done = self.suite.generate(generators[name])
        return ToolResult(output=clip(self.suite.conceal(plain(done.output)), 4000), ok=done.exit_code == 0)

    def _pins_differ(self, changed: Sequence[str]) -> bool:
        if not any(map(PIN_FILE.search, changed)):
            return False
        with self._files.reading():
            return self.suite.installation.pins_have_changed()

    def _setup_differs(self) -> bool:
        changed = self._changes.paths(self._setup_detected_on)
        self._setup_detected_on = self._files.tree
        if not self.suite.changes_dependencies(changed):
            return False
        with self._files.reading():
            return self.suite.detect_setup_again()

    def _may_hold_too_much(self, deciding: bool) -> bool:
        """Whether `setup`, on another tree, may have left something that it would not leave on the current one."""
        if not self.suite.setup_command:
            return False
        # Installers add what a manifest lists, and seldom remove what it no longer does.
        if any(self.suite.changes_dependencies(self._changes.paths(tree)) for tree in self._installed_on):
            return True
        # Setup may run the tree's own code, and that of an abandoned attempt could have planted anything.
        return deciding and any(tree not in (self._changes.start, self._files.tree) for tree in self._installed_on)

    def _scrub(self, uninstall: bool = False) -> None:
        """Nothing that an earlier command planted, or changed among what setup installed, may decide a check."""
        self._model_has_run = False
        if not self._files.scrub(uninstall=uninstall):
            self._installed_on.clear()
