"""Runs the repository's own commands on the run's tree. Only fixers and generators get to change it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from maf_ci.checks.describe import clip, describe
from maf_ci.checks.suite import CheckSuite
from maf_ci.core.chat import ToolResult
from maf_ci.core.events import ChecksRan
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import plain
from maf_ci.engine.journal import Journal
from maf_ci.workspace.repo import Change
from maf_ci.workspace.worktree import Worktree

Stage = Literal["before", "rerun", "base", "targeted", "after", "control"]


class Commands:
    def __init__(self, suite: CheckSuite, worktree: Worktree, journal: Journal) -> None:
        self.suite = suite
        self._worktree = worktree
        self._journal = journal
        self._installed_for = ""
        self._install: CheckResult | None = None
        self._diff_trees = functools.cache(worktree.repo.changes)

    def changes(self, old: str, new: str) -> list[Change]:
        return self._diff_trees(old, new) if old != new else []

    def install(self) -> CheckResult | None:
        """Runs `setup` before the first command, and again once a manifest has changed."""
        tree = self._journal.tree
        if self._installed_for:
            changed = [change.path for change in self.changes(self._installed_for, tree)]
            if not changed or not (self.suite.needs_setup(changed) or (self._install and not self._install.passed)):
                return self._install
        self._journal.sync()
        self._scrub()
        self._install = self.suite.setup()
        self._worktree.exclude_untracked()
        self._installed_for = tree
        return self._install

    def measure(self, step: str, stage: Stage, run: Callable[[], Sequence[CheckResult]], tree: str = "") -> ChecksRan:
        """Runs checks on the run's tree, or on another, and leaves the run's files as they were."""

        def work() -> ChecksRan:
            with self._on(tree or self._journal.tree):
                if stage == "after" or tree:
                    self._scrub()
                install = self.install()
                if install and not install.passed:
                    return ChecksRan(stage=stage, results=(install,))
                self._journal.distrust_disk()
                results = run()
                left = self.changes(self._journal.tree, self._journal.look())
            rewrote = tuple(change.path for change in left if change.status != "A")
            setup = (install,) if install and stage in ("before", "after") else ()
            if setup:
                # It stays among the results of later stages, which spend no time on it.
                self._install = setup[0].model_copy(update={"duration_ms": 0})
            return ChecksRan(stage=stage, results=(*setup, *results), rewrote=rewrote)

        return self._journal.once(f"checks/{step}", work)

    def run_tests(self, selection: str, timeout: float | None) -> ToolResult:
        result = self.install()
        if not result or result.passed:
            self._journal.distrust_disk()
            result = self.suite.run_tests(selection, timeout)
        return ToolResult(output=clip(result.output, 2000) if result.passed else describe([result]), ok=result.passed)

    def generate(self, name: str) -> ToolResult:
        generators = {generator.name: generator for generator in self.suite.generators}
        if name not in generators:
            return ToolResult(output=f"No such generator. There are: {', '.join(generators) or 'none'}.", ok=False)
        self.install()
        self._journal.distrust_disk()
        done = self.suite.generate(generators[name])
        return ToolResult(output=clip(self.suite.conceal(plain(done.output)), 4000), ok=done.exit_code == 0)

    def _scrub(self) -> None:
        """Nothing that an earlier command planted, or changed among what setup installed, may decide a check."""
        if self._installed_for and not self._worktree.scrub():
            self._worktree.uninstall()
            self._installed_for = ""

    @contextmanager
    def _on(self, tree: str) -> Iterator[None]:
        own, self._journal.tree = self._journal.tree, tree
        try:
            self._journal.sync()
            yield
        finally:
            self._journal.tree = own
