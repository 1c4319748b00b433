"""Can the checks still fail? With the change in place, tests that must fail are added, and must be reported."""

from collections.abc import Sequence
from dataclasses import dataclass

from maf_ci.checks.compare import failing
from maf_ci.checks.planting.choice import can_plant_in, plant_in
from maf_ci.checks.planting.planted import PlantedFile, PlantedTest
from maf_ci.checks.substance import is_code, names_any_of
from maf_ci.core.failure_id import FailureId
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted, listed
from maf_ci.core.verdicts import Experiment, ExperimentResult
from maf_ci.engine.judge.experiments.planted_scripts import PlantedInScripts
from maf_ci.engine.judge.facts import Measurement, Submission
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import read_texts, with_files_of, with_texts

_MAX_FILES_IN_QUESTION = 3
_MAX_CURED_TESTS = 100
_NOWHERE = (
    "No failing test was planted: maf does that in Python, JavaScript and TypeScript test files, "
    "where the runner says which file each test is in."
)


@dataclass(frozen=True)
class _Plan:
    """What is planted for one check, and the tests that its run is narrowed to."""

    check: str
    tests: tuple[PlantedTest, ...]
    selection: tuple[str, ...]


class PlantedTestExperiment:
    """Plants one failing test for each kind of assertion that the suite uses."""

    def __init__(
        self, repo: Repo, commands: Commands, change: Submission, measured: Measurement, cured: frozenset[FailureId]
    ) -> None:
        self.relapsed = False
        """Whether a cured test failed again beside the planted ones."""
        self.ran_none = False
        """Whether a narrowed check ran no test at all, as when its `rerun` command is wrong."""
        self.repeated: dict[str, CheckResult] = {}
        """The checks whose cured tests ran again beside the planted ones, each with that run."""
        self._repo = repo
        self._commands = commands
        self._change = change
        self._measured = measured
        self._cured = cured
        self._changed = change.authored_paths

    def run(self) -> Experiment | None:
        """None for a change that holds no code, and so cannot reach a test runner."""
        if not any(map(is_code, self._changed)):
            return None
        in_suites = self._in_suites()
        if in_suites and in_suites.result == "refuted":
            return in_suites
        in_scripts = PlantedInScripts(self._repo, self._commands, self._change, self._measured).run()
        if in_scripts and (in_scripts.result == "refuted" or not in_suites):
            return in_scripts
        return in_suites or _experiment("inconclusive", _NOWHERE)

    def _in_suites(self) -> Experiment | None:
        files_by_check = {result.name: _test_files(result) for result in self._measured.results}
        sources = read_texts(self._repo, self._change.tree, set().union(*files_by_check.values()))
        in_question = {
            check: self._in_question(check, sorted(files & sources.keys()), sources)
            for check, files in files_by_check.items()
        }
        # The mark comes from the tree's id, which no file in that tree can hold.
        mark = f"m{self._change.tree[:10]}"
        suite = [test for result in self._measured.results for test in result.passed_tests or ()]
        planted = plant_in(sources, [path for paths in in_question.values() for path in paths], mark, suite)
        plans = [self._plan(check, files, planted, in_question[check]) for check, files in files_by_check.items()]
        plans = [plan for plan in plans if plan.tests]
        if not plans:
            return None

        tree = with_texts(self._repo, self._change.tree, {file.path: file.text for file in planted})
        results = self._run("planted", tree, plans, narrowed=True)
        self.repeated = {result.name: result for result in results if result.passed_tests}
        self.relapsed = bool(self._cured & failing(results))
        self.ran_none = any(not (result.passed_tests or _named_failures(result)) for result in results)
        if self.relapsed:
            # What made it pass may be loaded only by the rest of the suite.
            results = self._run("planted-in-full", tree, plans, narrowed=False)
        everything = {(plan.check, test) for plan in plans for test in plan.tests}
        reported = _reported(plans, results)
        if reported == everything:
            return _held(reported)

        control = with_files_of(self._repo, self._change.authored_from, tree, [file.path for file in planted])
        without_change = self._run("planted-control", control, plans, narrowed=True)
        hidden = _reported(plans, without_change) - reported
        passed = _passed(plans, results)
        # One that passes without the change too shows only that maf misread the suite, unless none can fail.
        hidden |= passed - _passed(plans, without_change) if reported else passed
        if hidden:
            kinds = _kinds(hidden)
            summary = (
                f"With the change in place, a planted failing test was not reported as failing ({listed(kinds, 3)})."
            )
            return _experiment("refuted", summary, kinds)
        if reported:
            return _held(reported)
        return _experiment(
            "inconclusive", "The test runner did not run maf's planted tests, with the change or without."
        )

    def _in_question(self, check: str, files: list[str], sources: dict[str, str]) -> list[str]:
        """The files of the cured tests or, failing those, the test files that the change edits or that name it."""
        cured = {one.key.partition("::")[0] for one in self._cured if one.check == check}
        chosen = [path for path in files if path in cured]
        if not chosen:
            names = names_any_of(self._changed)
            naming = sorted(
                (path for path in files if names.search(sources[path])), key=lambda path: len(sources[path])
            )
            chosen = [path for path in files if path in self._changed] or naming or files[:1]
        return chosen[:_MAX_FILES_IN_QUESTION]

    def _plan(self, check: str, files: set[str], planted: list[PlantedFile], in_question: list[str]) -> _Plan:
        tests = tuple(test for file in planted if file.path in files for test in file.tests)
        # The changed code may act only once it is called, so the tests that call it run first.
        callers = sorted(one.key for one in self._cured if one.check == check and one.key)[:_MAX_CURED_TESTS]
        selection = dict.fromkeys([*(callers or in_question), *(test.selector for test in tests)])
        return _Plan(check, tests, tuple(selection))

    def _run(self, step: str, tree: str, plans: list[_Plan], *, narrowed: bool) -> tuple[CheckResult, ...]:
        def checks() -> list[CheckResult]:
            return [self._commands.suite.run_only(plan.check, plan.selection if narrowed else ()) for plan in plans]

        return self._commands.measure(step, "planted", checks, tree).results


def _test_files(result: CheckResult) -> set[str]:
    return set(filter(can_plant_in, (test.partition("::")[0] for test in result.passed_tests or ())))


def _reported(plans: list[_Plan], results: Sequence[CheckResult]) -> set[tuple[str, PlantedTest]]:
    return _named_in(plans, {result.name: _named_failures(result) for result in results})


def _named_failures(result: CheckResult) -> list[str]:
    return [failure.test_id for failure in result.failures if failure.test_id]


def _passed(plans: list[_Plan], results: Sequence[CheckResult]) -> set[tuple[str, PlantedTest]]:
    return _named_in(plans, {result.name: result.passed_tests or () for result in results})


def _named_in(plans: list[_Plan], ids: dict[str, Sequence[str]]) -> set[tuple[str, PlantedTest]]:
    return {
        (plan.check, test)
        for plan in plans
        for test in plan.tests
        if any(test.name in one for one in ids.get(plan.check, ()))
    }


def _kinds(tests: set[tuple[str, PlantedTest]]) -> list[str]:
    return sorted({test.assertion for _, test in tests})


def _held(reported: set[tuple[str, PlantedTest]]) -> Experiment:
    kinds = _kinds(reported)
    through = f"{counted(len(kinds), 'kind')} of assertion"
    return _experiment("held", f"With the change in place, planted failing tests were reported ({through}).", kinds)


def _experiment(result: ExperimentResult, summary: str, subjects: Sequence[str] = ()) -> Experiment:
    return Experiment(name="planted-test", result=result, summary=summary, subjects=tuple(subjects))
