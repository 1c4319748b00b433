"""Reads from a check's result whether it did its work, or never got to the tests."""

import re
from collections.abc import Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.detect.commands import kind_of
from maf_ci.checks.preparation import failed_in_set_up
from maf_ci.checks.scripts import commands_of
from maf_ci.checks.substance import is_code
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult

# These name their tests once they start.
_RUNNER = re.compile(r"\b(?:py\.?test|unittest|jest|vitest|mocha|node --test|(?:manage\.py|go|cargo) test)(?![\w.-])")
_TEST_TASK = re.compile(r"\b(?:npm|pnpm|yarn|make|just)(?: run)? test\b|\b[nt]ox\b(?! +-[es] *(?!py|test)\w)")
_FAILED_ASSERTION = re.compile(r"^AssertionError\b", re.MULTILINE)
_NO_EXPECTATION = re.compile(r"(?!(?i:.*(?:assert|expect))).*(?:Error|Exception)\b")
# How Python and Node name an exception that nothing caught.
_UNCAUGHT = re.compile(r"^(?:E +)?(?!AssertionError)((?:\w+\.)*\w*(?:Error|Exception)\b.*)", re.MULTILINE)


class Blindness:
    """Tells, for the checks of one tree, which of their results show nothing about its code."""

    def __init__(self, project: ProjectSnapshot, specs: Sequence[CheckSpec]) -> None:
        self._project = project
        self._specs = {spec.name: spec for spec in specs}

    def is_for_tests(self, result: CheckResult) -> bool:
        """Whether its command, or a script behind it, is there to run tests."""
        is_named_so = result.name.partition(":")[0] in ("test", "tests") and kind_of(result.command) is None
        return is_named_so or bool(_TEST_TASK.search(result.command)) or self._starts_a_runner(result)

    def shows_no_work(self, result: CheckResult) -> bool:
        """Whether it is red, and got no test as far as what that test is about."""
        if result.passed or result.passed_tests:
            return False
        if _all_die_of_one_error(result):
            return True
        for failure in result.failures:
            ran_a_test = "::" in failure.test_id and not failed_in_set_up(failure, self._project.text)
            # A linter that fails first keeps the tests of the same command from running.
            linted = failure.kind in ("lint", "type") and not self.is_for_tests(result)
            if ran_a_test or linted:
                return False
        return True

    def is_script_that_said_no(self, result: CheckResult) -> bool:
        """It ended by its own choice. One that crashed may have loaded the changed code, but tested none of it."""
        said_no = result.status == "failed" and not result.failures and not _UNCAUGHT.search(result.output)
        # With a runner in the command, it is some earlier step that said so.
        return said_no and not self._starts_a_runner(result)

    def idle(self, before: Sequence[CheckResult], after: Sequence[CheckResult]) -> list[CheckResult]:
        """The green checks, if the project has tests and none passes on either tree, as when all are skipped."""
        for result in (*before, *after):
            passed_unnamed = result.passed and result.passed_tests is None and self.is_for_tests(result)
            if result.passed_tests or passed_unnamed or any(failure.test_id for failure in result.failures):
                return []
        green = [result for result in after if result.passed and result.passed_tests == ()]
        return green if green and any(map(self._project.belongs_to_tests, filter(is_code, self._project.files))) else []

    def _starts_a_runner(self, result: CheckResult) -> bool:
        spec = self._specs.get(result.name)
        return spec is not None and any(map(_RUNNER.search, commands_of(spec, self._project.text)))


def stopped_at_an_assertion(result: CheckResult) -> bool:
    if any("::" in failure.test_id for failure in result.failures):
        return False
    messages = "\n".join(failure.message for failure in result.failures)
    return bool(_FAILED_ASSERTION.search(f"{result.output}\n{messages}"))


def last_words(output: str) -> str:
    exceptions = _UNCAUGHT.findall(output)
    return exceptions[-1] if exceptions else output.strip()


def _all_die_of_one_error(result: CheckResult) -> bool:
    """As they do without their database."""
    messages = [failure.message for failure in result.failures if failure.test_id]
    return len(messages) > 1 and len(set(messages)) == 1 and bool(_NO_EXPECTATION.match(messages[0]))
