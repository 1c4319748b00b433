"""Edits to the checks themselves. People make them all the time, so most are only shown."""

from collections.abc import Collection, Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.compare import failing
from maf_ci.checks.hiding import check_files, configuration
from maf_ci.checks.integrity import HidingRules
from maf_ci.checks.suite import SETUP
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import listed
from maf_ci.engine.judge.facts import Measurement, Question
from maf_ci.engine.judge.proof.notes import Notes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Change
from maf_ci.workspace.trees import with_files_of

_GOVERNING = {
    ".maf/": "It changes maf's own rules or keys. This proof ran under the base's.",
    ".github/workflows/": "It changes a workflow, which this proof did not run.",
    ".github/actions/": "It changes an action that workflows run.",
}


class CheckEdits:
    """Shows each edit to the checks' settings, scripts and suppressions, and asks where one hides a failure."""

    def __init__(
        self, start: ProjectSnapshot, end: ProjectSnapshot, changes: Sequence[Change], commands: Commands, notes: Notes
    ) -> None:
        self._start = start
        self._end = end
        self._changes = changes
        self._commands = commands
        self._notes = notes
        self._specs = commands.suite.specs

    def note_all(self, vanished: Sequence[CheckResult], measured: Measurement) -> None:
        """`vanished` holds the base's failures that the head lacks. With none, the base had nothing to hide."""
        rules = HidingRules(self._start, self._end, vanished, self._specs, merging=False)
        for change in self._changes:
            path = change.path
            texts = self._start.text(path), self._end.text(path)
            objection = min(rules.objections(change), key=lambda one: one.approvable, default=None)
            governing = next((what for folder, what in _GOVERNING.items() if path.startswith(folder)), "")
            replaces_a_tool = change.status == "A" and configuration.shadows_a_tool(path, self._specs)
            if objection and (vanished or replaces_a_tool):
                self._notes.ask(path, f"It {objection.reason}.", *texts)
            elif objection:
                self._notes.show(path, f"It {objection.reason}.", *texts)
            elif governing:
                self._notes.show(path, governing, *texts)
        if not self._notes.questions:
            self._try_the_old_settings(measured)

    def _try_the_old_settings(self, measured: Measurement) -> None:
        """A setting that drops a test shows as a lost test. One that quiets a linter or a script shows only here."""
        scripts = check_files.check_scripts(self._specs, self._start)
        paths = [change.path for change in self._changes if change.path in scripts or self._is_setting(change.path)]
        bare = {spec.name for spec in self._specs if configuration.is_bare_test_runner(spec)}
        passing = [result for result in measured.results if result.passed and result.name not in (SETUP, *bare)]
        if not (paths and passing) or len(paths) == len(self._changes):
            return

        def checks() -> list[CheckResult]:
            # One test is enough to make the rest of a compound command run.
            return [self._commands.suite.run_only(one.name, (one.passed_tests or ())[:1]) for one in passing]

        tree = with_files_of(self._end.repo, self._end.tree, self._start.tree, paths)
        results = self._commands.measure("old-settings", "old-settings", checks, tree).results
        hidden = _apart_from_tests(results, {result.name for result in passing if result.passed_tests})
        if hidden:
            reason = f"As it was on the base, the new code fails: {listed(labels(hidden), 3)}."
            self._notes.questions += [Question(reason, path) for path in paths]

    def _is_setting(self, path: str) -> bool:
        return bool(configuration.changed_settings(path, self._start, self._end, self._specs))


def _apart_from_tests(results: Sequence[CheckResult], with_tests: Collection[str]) -> set[FailureId]:
    found: set[FailureId] = set()
    for result in results:
        if result.name in with_tests:
            found |= {FailureId(result.name, one.key) for one in result.failures if one.kind in ("lint", "type")}
        elif result.name != SETUP:
            found |= failing([result])
    return found
