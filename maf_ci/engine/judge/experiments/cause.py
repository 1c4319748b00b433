"""Was it the change that turned the tests green? They must still fail without it."""

import random
from collections.abc import Collection, Mapping, Sequence

from maf_ci.checks.compare import failing
from maf_ci.checks.substance import alters_code, is_code, is_prose, names_any_of
from maf_ci.checks.suite import SETUP
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted, listed
from maf_ci.core.verdicts import Experiment
from maf_ci.engine.judge.baseline import Baseline, now_passing, only
from maf_ci.engine.judge.experiments.ruin import ruined
from maf_ci.engine.judge.facts import Measurement, Submission
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import read_texts

_ROUNDS_WHEN_IN_DOUBT = 5
# A check that hung gets this much longer than the fixed one took, instead of its whole time limit again.
_HANG_FACTOR = 3
_HANG_MARGIN_SECONDS = 10


def cured_tests(baseline: Baseline, measured: Measurement) -> frozenset[FailureId]:
    """The fixed failures that could be flaky. Linters, type checkers and installs are taken to be steady."""
    # With conflicts there is no tree without the change on which a test could run.
    if baseline.has_conflicts:
        return frozenset()
    steady = {
        FailureId(result.name, failure.key)
        for result in baseline.results
        for failure in result.failures
        if failure.kind in ("lint", "type")
    }
    return frozenset(one for one in measured.comparison.fixed if one.check != SETUP) - steady - baseline.flaky


class CauseExperiment:
    """Runs the tests that the change seems to cure, without it and with it."""

    def __init__(
        self,
        repo: Repo,
        commands: Commands,
        change: Submission,
        baseline: Baseline,
        measured: Measurement,
        repeated: Mapping[str, CheckResult],
    ) -> None:
        """`repeated` has the checks whose cured tests have run again with the change, each with that run."""
        self._repo = repo
        self._commands = commands
        self._change = change
        self._baseline = baseline
        self._measured = measured
        self._repeated = repeated

    def run(self, *, relapsed: bool) -> tuple[Experiment | None, frozenset[FailureId]]:
        """Also gives the tests that proved flaky. `relapsed` says that a cured test failed when it was repeated."""
        cured = cured_tests(self._baseline, self._measured)
        if not cured:
            return None, frozenset()
        no_code = self._change.authored and not self._alters_code()
        in_doubt = no_code or relapsed or self._passes_without_the_changed_code(cured)
        trees = self._in_turns() if in_doubt else [self._change.start]
        steady = cured
        for number, tree in enumerate(trees, 1):
            if steady:
                steady -= self._surprises(f"cause-{number}", tree, steady)
        # One pass may be luck.
        passed_once = frozenset(one for one in steady if one.check not in self._repeated)
        if passed_once and not in_doubt:
            steady -= self._surprises("cause-again", self._change.tree, passed_once)
        flaky = cured - steady
        summary = _summary(steady, flaky, len(trees), no_code)
        result = Experiment(
            name="cause", result="held" if steady else "refuted", summary=summary, subjects=labels(cured)
        )
        return result, flaky

    def _alters_code(self) -> bool:
        change = self._change
        paths = change.authored_paths
        old = read_texts(self._repo, change.authored_from, paths)
        new = read_texts(self._repo, change.tree, paths)
        return any(alters_code(path, old.get(path, ""), new.get(path, "")) for path in paths)

    def _passes_without_the_changed_code(self, cured: frozenset[FailureId]) -> bool:
        """Whether a cured test that names no changed module passes even when those modules hold nonsense."""
        change = self._change
        paths = [path for path in change.paths if not is_prose(path)]
        if not (paths and all(map(is_code, paths))):
            return False
        files = read_texts(self._repo, change.tree, {one.key.partition("::")[0] for one in cured})
        naming = names_any_of(paths)
        silent = {path for path, text in files.items() if path not in paths and not naming.search(text)}
        tests = frozenset(one for one in cured if one.key.partition("::")[0] in silent)
        if not tests:
            return False
        before = only(self._baseline.results, tests)
        tree = ruined(self._repo, change.tree, paths)
        ran = self._commands.measure("cause-ruined", "ruined", lambda: self._commands.suite.rerun(before), tree)
        return bool(tests & now_passing(before, ran.results))

    def _in_turns(self) -> list[str]:
        """Shuffled, so that no rhythm of a flaky test can match it, and seeded, so that a resumed run repeats it."""
        trees = [self._change.start, self._change.tree] * _ROUNDS_WHEN_IN_DOUBT
        random.Random(self._change.tree).shuffle(trees)
        return trees

    def _surprises(self, step: str, tree: str, tests: frozenset[FailureId]) -> frozenset[FailureId]:
        """The tests that pass on the starting tree, or do not on the final one."""
        suite, must_pass = self._commands.suite, tree == self._change.tree
        before = only(self._baseline.results, tests)

        def surprising(results: Sequence[CheckResult]) -> frozenset[FailureId]:
            return tests & failing(results) if must_pass else tests & now_passing(before, results)

        def run_alone() -> list[CheckResult]:
            return [again for result in before for again in suite.rerun([result], self._time_limit(result))]

        found = surprising(self._commands.measure(step, "cause", run_alone, tree).results)
        # A test may depend on those that run before it, so a result that it gave alone is checked in company.
        certain = frozenset() if must_pass else self._baseline.failed_alone
        in_doubt = frozenset(one for one in found - certain if one.key)
        if not in_doubt:
            return found
        checks = sorted({one.check for one in in_doubt})
        in_full = self._commands.measure(f"{step}-in-full", "cause", lambda: list(map(suite.run_only, checks)), tree)
        return (found - in_doubt) | (in_doubt & surprising(in_full.results))

    def _time_limit(self, before: CheckResult) -> float | None:
        if before.status != "timed-out":
            return None
        passing = next(result for result in self._measured.results if result.name == before.name)
        # A run of little more than these tests is the better measure, if there was one.
        narrowed = self._repeated.get(before.name)
        tests = {failure.test_id for failure in before.failures}
        if narrowed and tests and tests <= set(narrowed.passed_tests or ()):
            passing = narrowed
        return _HANG_FACTOR * passing.duration_ms / 1000 + _HANG_MARGIN_SECONDS


def _summary(steady: Collection[FailureId], flaky: Collection[FailureId], runs: int, no_code: bool) -> str:
    opening = "The change alters no code, and" if no_code else "Tried again,"
    unsteady = f"{listed(labels(flaky), 3)} gave both results on the same code"
    if not steady:
        return f"{opening} {unsteady}, so the change is not the cure."
    names = [one.key or one.check for one in steady]
    what = listed(names) if len(names) == 1 else f"the {counted(len(names), 'cured test')}"
    if runs == 1:
        held = f"Tried again without the change, {what} still failed"
    else:
        held = f"In {runs} more runs, {what} failed without the change and passed with it each time"
    return f"{held}, but {unsteady}." if flaky else f"{held}."
