"""Which tests fail without the change and pass with it, and whether that holds when they are tried again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from maf_ci.checks.compare import Comparison
from maf_ci.checks.substance import is_code, names_any_of
from maf_ci.core.failure_id import FailureId
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.verdicts import Experiment
from maf_ci.engine.judge.baseline import Baseline, only
from maf_ci.engine.judge.experiments.cause import CauseExperiment, cured_tests
from maf_ci.engine.judge.experiments.planted import PlantedTestExperiment
from maf_ci.engine.judge.facts import Measurement, Submission
from maf_ci.engine.judge.proof.split import SplitChange, file_of
from maf_ci.engine.judge.proof.trials import Trial, Trials
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo

# With no evidence to run before the planted tests, this share of the suite stands in for it.
_SAMPLED_SHARE = 0.1
_MIN_SAMPLE = 5


@dataclass(frozen=True)
class Evidence:
    """The head's tests on the base's source."""

    trial: Trial
    failing: frozenset[FailureId]
    """They fail there, and pass on the head."""
    unloadable: frozenset[FailureId]
    """New and changed tests that cannot even be loaded there."""
    flaky: frozenset[FailureId] = frozenset()
    experiments: tuple[Experiment, ...] = ()
    in_full: bool = False
    """Whether the whole checks were run, because some test cannot pass when it runs alone."""

    @property
    def tests(self) -> frozenset[FailureId]:
        return self.failing | self.unloadable

    def as_failures(self) -> list[CheckResult]:
        """The checks as `maf fix` would have found them, had it been asked to make these tests pass."""
        results = only(self.trial.results, self.failing)
        for check in sorted({test.check for test in self.unloadable}):
            own = sorted(test for test in self.unloadable if test.check == check)
            failures = tuple(Failure(kind="test", message="", file=file_of(test), test_id=test.key) for test in own)
            results.append(CheckResult(name=check, command="", status="failed", failures=failures))
        return results


class EvidenceSearch:
    """Runs the tests in question on the base's source, and then puts what fails there to the judge's experiments."""

    def __init__(
        self, repo: Repo, commands: Commands, split: SplitChange, baseline: Baseline, measured: Measurement
    ) -> None:
        self._repo = repo
        self._commands = commands
        self._split = split
        self._baseline = baseline
        self._measured = measured
        self._trials = Trials(commands, measured.results, cured_tests(baseline, measured))

    def run(self, also: Collection[FailureId]) -> Evidence:
        """`also` names more tests to try."""
        split = self._split
        cured = cured_tests(self._baseline, self._measured)
        # A file that did not load on the base stands for its tests.
        tests = {
            test for test in split.passed_on_head if test in cured or FailureId(test.check, file_of(test)) in cured
        }
        tests |= split.new_tests_in_question() | (split.passed_on_head & set(also))
        tests |= self._trials.unnamed if split.edits.paths else self._trials.cured_unnamed
        evidence = self._on_old_code(tests, in_full=False)

        callers = evidence.tests or self._sample()
        planting = PlantedTestExperiment(self._repo, self._commands, split.change, self._measured, callers)
        planted = planting.run()
        if planted and planted.result == "refuted":
            return replace(evidence, experiments=(planted,))
        if evidence.tests and (planting.relapsed or planting.ran_none):
            # What cannot pass alone, even with the change, shows nothing by failing alone without it.
            evidence = self._on_old_code(tests, in_full=True)
        cause, flaky = self._cause(evidence, planting)
        return replace(evidence, flaky=flaky, experiments=tuple(filter(None, (cause, planted))))

    def _on_old_code(self, tests: set[FailureId], *, in_full: bool) -> Evidence:
        split = self._split
        if not split.edits.paths:
            trial = Trial.of(self._baseline.results, tests)
        elif not split.edits.sources:
            trial = Trial.of(self._measured.results, tests)
        else:
            step = "new-tests-in-full" if in_full else "new-tests"
            trial = self._trials.run(step, "new-tests", split.new_tests_on_old_code.tree, tests, in_full=in_full)
        failing = trial.failed & (split.passed_on_head | self._trials.unnamed)
        failing |= _hung_checks(trial, tests, failing)
        return Evidence(trial, failing, trial.unloadable & split.new_and_changed, in_full=in_full)

    def _cause(
        self, evidence: Evidence, planting: PlantedTestExperiment
    ) -> tuple[Experiment | None, frozenset[FailureId]]:
        """A file that does not load is taken to be steady."""
        split = self._split
        start, sources = split.new_tests_on_old_code.tree, tuple(split.edits.sources)
        source_change = Submission(start, start, split.change.tree, sources, sources)
        results = [_as_a_whole(result, evidence.failing) for result in evidence.trial.results]
        before = Baseline(self._baseline.assignment, results=tuple(results))
        after = Measurement(self._measured.results, Comparison(fixed=tuple(sorted(evidence.failing))))
        causing = CauseExperiment(self._repo, self._commands, source_change, before, after, planting.repeated)
        return causing.run(relapsed=planting.relapsed)

    def _sample(self) -> frozenset[FailureId]:
        """Tests that are likely to call the changed code, which may tamper with the runner only once it is called."""
        split = self._split
        if split.new_and_changed:
            return _spread(sorted(split.new_and_changed), len(split.passed_on_head))
        code = [path for path in split.edits.sources if is_code(path)]
        naming = names_any_of(code)
        files = {file for file in set(map(file_of, split.passed_on_head)) if naming.search(file)}
        nearest = [test for test in split.passed_on_head if file_of(test) in files]
        return _spread(sorted(nearest or split.passed_on_head), len(split.passed_on_head))


def _hung_checks(trial: Trial, tests: Collection[FailureId], failing: Collection[FailureId]) -> set[FailureId]:
    """Some runners cannot say which test hung. Their check then stands for the tests that never ended."""
    timed_out = {result.name for result in trial.results if result.status == "timed-out"}
    unfinished = {test.check for test in tests if test not in trial.passed}
    return set(map(FailureId, (timed_out & unfinished) - {test.check for test in failing}))


def _as_a_whole(result: CheckResult, failing: Collection[FailureId]) -> CheckResult:
    """A check that names no tests on the head is evidence as a whole, whatever its failure was read as."""
    return result.model_copy(update={"failures": ()}) if FailureId(result.name) in failing else result


def _spread(tests: Sequence[FailureId], suite_size: int) -> frozenset[FailureId]:
    count = min(len(tests), max(_MIN_SAMPLE, int(suite_size * _SAMPLED_SHARE)))
    return frozenset(tests[index * len(tests) // count] for index in range(count))
