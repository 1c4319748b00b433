"""Reads from a check's result whether it did its work, or never got through its tests."""

import re
from collections.abc import Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot, in_test_area
from maf_ci.checks.detect.commands import kind_of
from maf_ci.checks.preparation import failed_in_set_up
from maf_ci.checks.scripts import commands_of, programs_in, steps_in, steps_in_order
from maf_ci.checks.substance import is_code
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult

# These name their tests once they start.
_RUNNER = re.compile(
    r"\b(?:py\.?test|unittest|jest|vitest|mocha|(?:node|tsx) (?:[^;&|\n]{0,200} )?--test|(?:manage\.py|go|cargo) test)"
    r"(?![\w.-])"
)
_TEST_TASK = re.compile(r"\b(?:npm|pnpm|yarn|make|just)(?: run)? test\b")
# tox and nox run tests, unless they are asked for an environment such as `lint`.
_TOX_OR_NOX = re.compile(r"\b[nt]ox\b(?![^;&|\n]{0,200} -[esmf] *(?!py|test|\d)\w)")
_CANNOT_FAIL = re.compile(r"(?:echo|printf|export|set)(?: [^|]*)?|true|fi|done|\w+=[\w./-]*")
_CANNOT_LINT = re.compile(r"(?:cd|mkdir|rm) [^|]*")
_NOT_FOUND = 127
_FAILED_ASSERTION = re.compile(r"^AssertionError\b", re.MULTILINE)
_EXCEPTION = re.compile(r"(?:\w+\.)*[A-Z]\w+(?=: |$)")
_ABOUT_AN_EXPECTATION = re.compile(r"\bassert|\bexpect|^Failed\b", re.IGNORECASE)
# How Python and Node name an exception that nothing caught.
_UNCAUGHT = re.compile(r"^(?:E +)?(?!AssertionError)((?:\w+\.)*\w*(?:Error|Exception)\b.*)", re.MULTILINE)


class Blindness:
    """Tells, for the checks of one tree, which of their results leave its code untested."""

    def __init__(self, project: ProjectSnapshot, specs: Sequence[CheckSpec]) -> None:
        self._project = project
        self._specs = {spec.name: spec for spec in specs}

    def is_for_tests(self, result: CheckResult) -> bool:
        """Whether its command, or a script behind it, is there to run tests."""
        if result.name.partition(":")[0] in ("test", "tests") and kind_of(result.command) is None:
            return True
        for step in self._steps(result):
            runs_a_test_file = any(is_code(path) and in_test_area(path) for path, _ in programs_in(step, "."))
            if runs_a_test_file or any(pattern.search(step) for pattern in (_RUNNER, _TEST_TASK, _TOX_OR_NOX)):
                return True
        return False

    def shows_no_work(self, result: CheckResult) -> bool:
        """Whether it is red, and got no test as far as what that test is about."""
        if result.passed or result.passed_tests:
            return False
        if _all_die_of_one_exception(result):
            return True
        for failure in result.failures:
            ran_a_test = "::" in failure.test_id and not failed_in_set_up(failure, self._project.text)
            # A linter that fails first keeps the tests of the same command from running.
            linted = failure.kind in ("lint", "type") and not self.is_for_tests(result)
            if ran_a_test or linted:
                return False
        return True

    def ends_early(self, result: CheckResult) -> bool:
        """Whether it ran some tests, and then its runner died, or a step before its next runner failed."""
        if self.shows_no_work(result):
            return False
        return result.cut_short or self._stops_between_runners(result)

    def is_script_that_said_no(self, result: CheckResult) -> bool:
        """It ended by its own choice. One that crashed may have loaded the changed code, but tested none of it."""
        said_no = result.status == "failed" and not result.failures and not _UNCAUGHT.search(result.output)
        # With a runner in the command, it is some earlier step that said so.
        return said_no and not any(map(_RUNNER.search, self._steps(result)))

    def idle(self, before: Sequence[CheckResult], after: Sequence[CheckResult]) -> list[CheckResult]:
        """The green checks that have tests, if no check passes or fails one on either tree."""
        for result in (*before, *after):
            passed_unnamed = result.passed and result.passed_tests is None and self.is_for_tests(result)
            if result.passed_tests or passed_unnamed or any(failure.test_id for failure in result.failures):
                return []
        return [result for result in after if result.passed and result.passed_tests == () and self._has_tests(result)]

    def _stops_between_runners(self, result: CheckResult) -> bool:
        """Where a step after the last runner may be the one that fails, the worse of the two is assumed."""
        spec = self._specs.get(result.name)
        if result.passed or not spec:
            return False
        steps = [step for step in steps_in_order(spec, self._project.text) if not _CANNOT_FAIL.fullmatch(step)]
        has_findings = any(failure.kind in ("lint", "type") for failure in result.failures)
        if has_findings:
            steps = [step for step in steps if not _CANNOT_LINT.fullmatch(step)]
        runners = [index for index, step in enumerate(steps) if kind_of(step) == "tests"]
        if len(runners) < 2:
            return False
        a_command_fails = any(failure.rule == "command" for failure in result.failures)
        fails_apart_from_tests = has_findings or a_command_fails or not result.failures
        has_a_step_between = runners[-1] - runners[0] >= len(runners)
        lacks_a_runner = result.exit_code == _NOT_FOUND and runners[-1] == len(steps) - 1
        return fails_apart_from_tests and (has_a_step_between or lacks_a_runner)

    def _has_tests(self, result: CheckResult) -> bool:
        folder = f"{self._specs[result.name].cwd}/".removeprefix("./")
        inside = (path for path in self._project.files if path.startswith(folder) and is_code(path))
        return any(map(self._project.belongs_to_tests, inside))

    def _steps(self, result: CheckResult) -> list[str]:
        """Those of its command, and then those of the scripts and recipes that it leads to."""
        spec = self._specs.get(result.name)
        commands = commands_of(spec, self._project.text) if spec else []
        return [step for command in commands for step in steps_in(command)]


def stopped_at_an_assertion(result: CheckResult) -> bool:
    """Whether it is a script that tests by asserting. In a runner that ends early, that was a set-up's assertion."""
    if result.cut_short or any("::" in failure.test_id for failure in result.failures):
        return False
    messages = "\n".join(failure.message for failure in result.failures)
    return bool(_FAILED_ASSERTION.search(f"{result.output}\n{messages}"))


def last_words(output: str) -> str:
    exceptions = _UNCAUGHT.findall(output)
    return exceptions[-1] if exceptions else output.strip()


def _all_die_of_one_exception(result: CheckResult) -> bool:
    """As tests do without their database."""
    messages = [failure.message for failure in result.failures if failure.test_id]
    if len(messages) < 2 or any(map(_ABOUT_AN_EXPECTATION.search, messages)):
        return False
    exceptions = {found[0] if found else "" for found in map(_EXCEPTION.match, messages)}
    return len(exceptions) == 1 and "" not in exceptions
