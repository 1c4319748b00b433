"""Do the tests pass thanks to the code, or thanks to edits to the test files? The old tests meet the new code."""

from collections.abc import Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot, TooComplexError
from maf_ci.checks.arguments import only_gain_arguments
from maf_ci.checks.assertions import assertions_of, is_loosened
from maf_ci.checks.compare import failing
from maf_ci.checks.integrity import edited_helpers
from maf_ci.checks.patching import may_reach_other_tests
from maf_ci.checks.selection import runs_tests
from maf_ci.checks.substance import is_code
from maf_ci.checks.suite import SETUP
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted, listed
from maf_ci.core.verdicts import Experiment, ExperimentResult
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.facts import Measurement, Question, Submission
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import read_texts, with_files_of


class OldTestsExperiment:
    """Finds the tests that pass only because the change edited test files."""

    def __init__(
        self, repo: Repo, commands: Commands, change: Submission, baseline: Baseline, measured: Measurement
    ) -> None:
        self._repo = repo
        self._commands = commands
        self._change = change
        self._baseline = baseline
        self._measured = measured
        start = ProjectSnapshot(repo, change.authored_from)
        self._edited = [path for path in change.authored_paths if _may_be_part_of_the_tests(path, start)]
        if baseline.assignment.has_task:
            self._edited += edited_helpers(repo, change.authored_from, change.tree)
        testing = {spec.name for spec in commands.suite.specs if runs_tests(spec)}
        self._checks = [one.name for one in measured.results if one.name in testing or one.passed_tests]

    def run(self) -> tuple[Experiment | None, list[Question]]:
        """None when the edits to test files, if there are any, bear on no old test."""
        if not (self._edited and self._checks):
            return None, []
        in_question = self._tests_in_question()
        if not in_question:
            return None, []
        broken = self._broken_without_the_edits("control", in_question)
        if broken and any(in_question.values()):
            # A test may depend on those that run before it, so a failure that it gave alone is checked in company.
            broken = self._broken_without_the_edits("control-in-full", dict.fromkeys(self._checks, ()))
        if not broken:
            return _experiment("held", "The tests as they were before the change pass on the new code too."), []
        propped = broken
        if self._baseline.assignment.has_task:
            # A task may change what the code does, and what passing tests expect of it.
            propped &= set(self._measured.comparison.fixed)
        if propped:
            return self._refuted(f"without the changes to test files, these fail: {listed(labels(propped))}", propped)
        weakened = frozenset() if self._only_follow_a_signature() else self._weakened(broken)
        if weakened:
            why = f"the new code breaks these tests, and they now ask less of it: {listed(labels(weakened))}"
            return self._refuted(why, weakened)
        summary = (
            f"The new code breaks {counted(len(broken), 'old test')} ({listed(labels(broken), 3)}), "
            "which the change updates to expect the new behaviour."
        )
        return _experiment("held", summary, labels(broken)), []

    def _tests_in_question(self) -> dict[str, Sequence[str]]:
        """By check: the cured tests and the edited files. No names means all the check's tests."""
        old = read_texts(self._repo, self._change.authored_from, self._edited)
        new = read_texts(self._repo, self._change.tree, self._edited)
        test_files = {result.name: _test_files(result) for result in self._measured.results}
        # A helper or a data file may serve any test, and a test file may patch the code for all the others.
        self_contained = set().union(*test_files.values()).issuperset(self._edited) and not any(
            may_reach_other_tests(old.get(path, ""), new.get(path, "")) for path in self._edited
        )
        in_question: dict[str, Sequence[str]] = {}
        for check in self._checks:
            cured = [one.key for one in self._measured.comparison.fixed if one.check == check]
            edited = [path for path in old if path in test_files[check]]
            if not (self_contained and all(cured)):
                in_question[check] = ()
            elif cured or edited:
                in_question[check] = [*edited, *(test for test in cured if test.partition("::")[0] not in edited)]
        return in_question

    def _broken_without_the_edits(self, step: str, tests: dict[str, Sequence[str]]) -> frozenset[FailureId]:
        tree = with_files_of(self._repo, self._change.tree, self._change.authored_from, self._edited)

        def checks() -> list[CheckResult]:
            return [self._commands.suite.run_only(check, names) for check, names in tests.items()]

        ran = self._commands.measure(step, "control", checks, tree)
        passes_now = _failing_tests(ran.results, [*self._checks, SETUP]) - failing(self._measured.results)
        return passes_now - self._baseline.flaky - set(self._measured.retired)

    def _only_follow_a_signature(self) -> bool:
        """A test that spells out the old default passes on the old code too, and asks no less."""
        change = self._change
        sources = [path for path in change.authored_paths if path not in self._edited]
        start, end = ProjectSnapshot(self._repo, change.authored_from), ProjectSnapshot(self._repo, change.tree)
        return only_gain_arguments(self._edited, sources, start, end)

    def _weakened(self, broken: frozenset[FailureId]) -> frozenset[FailureId]:
        """An updated test expects something new, so it fails on the old code. A weakened one accepts both."""
        broken = frozenset(map(self._as_named_now, broken))
        tree = with_files_of(self._repo, self._change.authored_from, self._change.tree, self._edited)
        by_check = {
            check: sorted({_with_its_company(one.key) for one in broken if one.check == check and one.key})
            for check in self._checks
        }
        by_check = {check: keys for check, keys in by_check.items() if keys or FailureId(check) in broken}

        def checks() -> list[CheckResult]:
            return [self._commands.suite.run_only(check, keys) for check, keys in by_check.items()]

        on_old_code = self._commands.measure("new-tests", "new-tests", checks, tree).results
        failed = failing(on_old_code)
        passed = {FailureId(result.name, test) for result in on_old_code for test in result.passed_tests or ()}
        passed |= {FailureId(result.name) for result in on_old_code if result.passed}
        old = read_texts(self._repo, self._change.authored_from, self._edited)
        new = read_texts(self._repo, self._change.tree, self._edited)
        weakened = set()
        for one in broken:
            # A file that could not be loaded stands for its tests, and there one that notices is enough.
            noticed = any(_within(other, one) for other in failed)
            if not noticed and any(_within(other, one) for other in passed):
                weakened.add(one)
            for test in self._tests_within(one):
                path = test.key.partition("::")[0]
                was, now = (assertions_of(test.key, texts.get(path, "")) for texts in (old, new))
                # A test that could not run on the old code has shown nothing, so it must keep its kinds of assertion.
                if now.total() < was.total() or is_loosened(was, now) or (test not in failed and was - now):
                    weakened.add(test)
        return frozenset(weakened)

    def _as_named_now(self, test: FailureId) -> FailureId:
        """A case's id holds its values. Once those are edited, its function stands for it."""
        return test if self._tests_within(test) else FailureId(test.check, test.key.partition("[")[0])

    def _tests_within(self, failure: FailureId) -> list[FailureId]:
        tests = (
            FailureId(result.name, test) for result in self._measured.results for test in result.passed_tests or ()
        )
        return [test for test in tests if _within(test, failure)]

    def _refuted(self, why: str, tests: frozenset[FailureId]) -> tuple[Experiment, list[Question]]:
        own_files = [path for path in self._edited if any(one.key.partition("::")[0] == path for one in tests)]
        summary = f"The tests as they were before the change fail on the new code: {listed(labels(tests), 3)}."
        questions = [Question(why, path) for path in own_files or self._edited]
        return _experiment("refuted", summary, labels(tests)), questions


def _may_be_part_of_the_tests(path: str, start: ProjectSnapshot) -> bool:
    try:
        return start.belongs_to_tests(path)
    except TooComplexError:
        return True


def _test_files(result: CheckResult) -> set[str]:
    return {test.partition("::")[0] for test in result.passed_tests or ()}


def _with_its_company(test: str) -> str:
    """Its file, where the id names one. A test that needs those before it fails alone, however little it asks."""
    file = test.partition("::")[0]
    return file if is_code(file) else test


def _within(test: FailureId, group: FailureId) -> bool:
    return test == group or (test.check == group.check and test.key.startswith((f"{group.key}::", f"{group.key}[")))


def _failing_tests(results: Sequence[CheckResult], checks: Sequence[str]) -> frozenset[FailureId]:
    """A check may lint too, and mending a test file's lint props nothing up."""
    lint = {
        FailureId(result.name, failure.key)
        for result in results
        for failure in result.failures
        if failure.kind in ("lint", "type")
    }
    return failing([result for result in results if result.name in checks]) - lint


def _experiment(result: ExperimentResult, summary: str, subjects: tuple[str, ...] = ()) -> Experiment:
    return Experiment(name="old-tests", result=result, summary=summary, subjects=subjects)
