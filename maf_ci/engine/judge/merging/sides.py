"""The checks on each side of a merge, and the tests that the merge must therefore still run."""

from collections.abc import Sequence

from maf_ci.checks.compare import compare, failing, retitled
from maf_ci.checks.selection import runs_tests
from maf_ci.checks.substance import is_prose
from maf_ci.checks.suite import SETUP
from maf_ci.config.checks import CheckSpec
from maf_ci.core.events import Stage
from maf_ci.core.failure_id import FailureId
from maf_ci.core.signals import CheckResult
from maf_ci.engine.judge.facts import Submission
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.merge import Merge
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import with_files_of

Results = Sequence[CheckResult]


class Sides:
    """Make it before the merged files are changed. The common ancestor is checked only when a question needs it."""

    def __init__(
        self,
        repo: Repo,
        commands: Commands,
        changes: Changes,
        merge: Merge,
        specs: Sequence[CheckSpec],
        on_branch: Results,
    ) -> None:
        self.merge = merge
        self._repo = repo
        self._commands = commands
        self._changes = changes
        self._specs = specs
        commits = (merge.base.branch, merge.base.tip, merge.base.ancestor)
        self._branch, self._base, self._ancestor = (repo.resolve(commit, "tree") for commit in commits)
        self._on_ancestor: Results | None = None
        self.on_branch = on_branch
        self.on_base = self._check("merge/base", "base", self._base)

    def inherited(self) -> frozenset[FailureId]:
        """What fails on the base, unless the branch had cured it."""
        on_base = failing(self.on_base) - {FailureId(SETUP)}
        checked = {result.name for result in self.on_branch}
        only_there = {one for one in on_base - failing(self.on_branch) if one.check in checked}
        return on_base - (only_there & failing(self._ancestor_results())) if only_there else on_base

    def lost_tests(self, results: Results) -> set[FailureId]:
        """The tests that ran on one side, that the other side did not remove, and that do not run now."""
        lost = self._lost(self.on_branch, self._branch, self.on_base, results)
        lost |= self._lost(self.on_base, self._base, self.on_branch, results)
        known = _tests(self.on_branch) | _tests(self.on_base)
        # One side may rename the file in which the other adds a test.
        moved = {_without_file(test) for test in _tests(results) - known}
        return {test for test in lost if _without_file(test) not in moved} | self._silent_suites(results)

    def before_writing(self, change: Submission) -> Results:
        """The checks on the plain resolution: the failures that the author's own lines could be aimed at."""
        generated = self.merge.generated
        if all(is_prose(path) or path in generated for path in change.authored_paths):
            return self.on_branch
        return self._check(
            "merge/plain", "plain", with_files_of(self._repo, change.authored_from, change.tree, generated)
        )

    def _lost(self, side: Results, tree: str, other: Results, results: Results) -> set[FailureId]:
        edited = self._changes.paths(tree)
        missing = set(compare(side, results).missing) - retitled(side, results, edited)
        on_other = _tests(other)
        gone_there = {test for test in missing if test not in on_other and _would_have_run(test, other)}
        return missing - (gone_there & _tests(self._ancestor_results())) if gone_there else missing

    def _silent_suites(self, results: Results) -> set[FailureId]:
        """A suite that names no tests passed on the branch, and fails now. The base's failure may hide any other."""
        testing = {spec.name for spec in self._specs if runs_tests(spec)}
        passed = {one.name for one in self.on_branch if one.passed and one.passed_tests is None}
        return {FailureId(one.name) for one in results if not one.passed and one.name in testing & passed}

    def _ancestor_results(self) -> Results:
        if self._on_ancestor is None:
            self._on_ancestor = self._check("merge/ancestor", "ancestor", self._ancestor)
        return self._on_ancestor

    def _check(self, step: str, stage: Stage, tree: str) -> tuple[CheckResult, ...]:
        commands = self._commands
        return commands.measure(step, stage, lambda: commands.suite.run(self._specs), tree).results


def _tests(results: Results) -> set[FailureId]:
    passed = {FailureId(result.name, test) for result in results for test in result.passed_tests or ()}
    return passed | {FailureId(result.name, one.test_id) for result in results for one in result.failures}


def _would_have_run(test: FailureId, results: Results) -> bool:
    """False if the check, or the test's file, broke before it got that far."""
    result = next((result for result in results if result.name == test.check), None)
    if result is None or not (result.passed or result.passed_tests):
        return False
    return result.status != "timed-out" and test.key.partition("::")[0] not in {one.test_id for one in result.failures}


def _without_file(test: FailureId) -> FailureId:
    return FailureId(test.check, test.key.partition("::")[2] or test.key)
