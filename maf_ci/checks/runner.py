"""Runs one check and reads what it reported."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from maf_ci.checks import compound
from maf_ci.checks.describe import clip
from maf_ci.checks.environment import Environment
from maf_ci.checks.parsers.diagnostics import diagnostics
from maf_ci.checks.parsers.fingerprints import digest_of
from maf_ci.checks.parsers.places import Places
from maf_ci.checks.parsers.reports import read_reports
from maf_ci.checks.parsers.runners import read_output
from maf_ci.checks.parsers.tests import Tests
from maf_ci.checks.parsers.unnamed import read_unnamed
from maf_ci.checks.selection import Selection, narrowed_command, read_filter, with_tests
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.text import plain
from maf_ci.workspace.sandbox import Completed

MAX_KEPT_OUTPUT = 30_000
_GO_TEST = re.compile(r"\bgo test\b(?!.*-json)")
_CARGO_TEST = re.compile(r"\bcargo test\b(?!.*--no-fail-fast)")
_CHECKER = re.compile(r"lint|ruff|flake8|mypy|tsc|clippy|vet|format|fmt|prettier")
_NO_RESULTS = "The command exited with status 0, but the results of its tests are missing."
_NO_MATCH = Failure(rule="no-match", message="No test ran: those asked for are absent or skipped.")
_SHOWN_FILTER = 100
_CARGO_FAILED = 101
_EXCERPT = 2000


class CheckRunner:
    """Runs checks on the tree that is on disk."""

    def __init__(self, environment: Environment, root: Path, tmp: Path, redact: Callable[[str], str]) -> None:
        self._environment = environment
        self._root = root
        self._tmp = tmp
        self._redact = redact

    def run(self, spec: CheckSpec, timeout: float | None, only: Sequence[str] = ()) -> CheckResult:
        """`only` holds test ids or files. A runner that maf does not know runs everything.

        If none of those tests runs, the result is a failure that names no test.
        """
        selection = Selection.of(only)
        result = self._run(spec, timeout, selection)
        if selection.titles and result.status != "timed-out" and _passed_over_any(result, only):
            # A title may hold a time or a random value, and a subtest exists only once its parent runs.
            return self._run(spec, timeout, replace(selection, titles=()))
        return result

    def run_filtered(self, specs: Sequence[CheckSpec], text: str, timeout: float | None) -> list[CheckResult]:
        """The results of the checks in which a model's filter matches a test. If there is none, a failure."""
        results = []
        for spec in specs:
            selection = read_filter(text, spec, self._root)
            if selection is None:
                continue
            result = self._run_selected(spec, timeout, selection)
            # An id may name a suite, or leave one out.
            if _NO_MATCH in result.failures and selection.whole_titles and selection.titles:
                result = self._run_selected(spec, timeout, replace(selection, whole_titles=False))
            if _NO_MATCH not in result.failures:
                results.append(result)
        return results or [_nothing_matches(specs[0], self._redact(text))]

    def run_unread(self, spec: CheckSpec, timeout: float, only: Sequence[str], env: Mapping[str, str]) -> None:
        with tempfile.TemporaryDirectory(dir=self._tmp, ignore_cleanup_errors=True) as folder:
            narrowing = self._instruct_probes(folder, Selection(tuple(only))) if only else {}
            self._environment.run(spec.run, timeout=timeout, cwd=spec.cwd, env={**env, **narrowing})

    def _instruct_probes(self, folder: str, selection: Selection, carry_on: bool = False) -> dict[str, str]:
        """Gives the variable through which they find the folder."""
        request = {
            "root": str(self._root),
            "only": selection.tests,
            "name": selection.name,
            "titles": selection.titles,
            "wholeTitles": selection.whole_titles,
            "carryOn": carry_on,
        }
        Path(folder, "request").write_text(json.dumps(request))
        return {"MAF_RESULTS": folder}

    def _run_selected(self, spec: CheckSpec, timeout: float | None, selection: Selection) -> CheckResult:
        if not spec.rerun:
            return self._run(spec, timeout, selection)
        result = self._run(with_tests(spec, list(selection.tests or [selection.name])), timeout, Selection())
        return _without_a_match(result) if result.passed and result.passed_tests == () else result

    def _run(self, spec: CheckSpec, timeout: float | None, selection: Selection) -> CheckResult:
        own_limit = spec.timeout_ms / 1000
        limit = own_limit if timeout is None else max(min(timeout, own_limit), 0.001)
        command = narrowed_command(spec.run, selection)
        done, tests = self._execute(spec, command, limit, selection)
        output = _read(done, tests)
        if selection:
            done = _without_thresholds(done, tests)
        if _failed(done) and (tests.failed or tests.faults):
            if compound.ends_with_its_tests(spec.run, self._root / spec.cwd):
                _check_exit_status(done, tests)
            elif not selection or _any_unseen(selection, tests):
                left = limit if timeout is None else max(min(timeout - done.duration_ms / 1000, limit), 0.001)
                output += self._run_the_rest(spec, command, left, selection, tests)
        result = _result(spec.name, spec.run, done, output, tests)
        if done.timed_out:
            key = (
                f"`timeoutMs` of the check `{spec.name}`"
                if limit == own_limit
                else "the time allowed (`budget.maxMinutes`)"
            )
            advice = f"\nmaf stopped the command after {limit:.3g} s. If it is only slow, raise {key}."
            return result.model_copy(update={"output": result.output + advice})
        was_narrowed = bool(selection) and (tests.reported or command != spec.run)
        if was_narrowed and not (result.passed_tests or result.failures) and (result.passed or not tests.cut_short):
            return _without_a_match(result) if result.passed or tests.reported else result
        return result

    def _execute(
        self, spec: CheckSpec, command: str, limit: float, selection: Selection, carry_on: bool = False
    ) -> tuple[Completed, Tests]:
        tests = Tests(Places(self._root, spec.cwd), self._redact)
        stale = self._junit_files(spec)
        command = _CARGO_TEST.sub("cargo test --no-fail-fast", _GO_TEST.sub("go test -json", command))
        with tempfile.TemporaryDirectory(dir=self._tmp, ignore_cleanup_errors=True) as folder:
            variables = self._instruct_probes(folder, selection, carry_on)
            done = self._environment.run(command, timeout=limit, cwd=spec.cwd, env=variables)
            read_reports(sorted(Path(folder).glob("*.json*")), tests)
        if spec.junit and not tests.reported:
            read_reports((file for file, time in self._junit_files(spec).items() if stale.get(file) != time), tests)
            tests.cut_short |= not tests.reported
        return done, tests

    def _run_the_rest(self, spec: CheckSpec, command: str, limit: float, selection: Selection, tests: Tests) -> str:
        """Adds what fails in a compound command apart from the tests seen so far, and returns what that printed."""
        if not (tests.probed or compound.carrying_on(command) != command):
            return ""
        done, later = self._execute(spec, compound.carrying_on(command), limit, selection, carry_on=True)
        rest = compound.outside_the_runners(_read(done, later))
        tests.add_unseen(later)
        if done.exit_code == 0 or selection:
            return ""
        # A threshold that the rest checks has been added already.
        thresholds = Tests(later.places)
        read_unnamed(rest, thresholds)
        found = diagnostics(rest, later.places)
        if found:
            tests.faults += found
        elif not thresholds.faults:
            tests.fault("The command also fails apart from its tests.", rest.strip(), said=rest, rule="command")
        return f"\nWith its failing tests passed over, the rest of the command printed:\n{rest.strip()}\n"

    def _junit_files(self, spec: CheckSpec) -> dict[Path, int]:
        found = (self._root / spec.cwd).glob(spec.junit) if spec.junit else ()
        return {file: file.lstat().st_mtime_ns for file in sorted(found) if file.resolve().is_relative_to(self._root)}


def conclude(name: str, command: str, done: Completed, tests: Tests) -> CheckResult:
    return _result(name, command, done, _read(done, tests), tests)


def _failed(done: Completed) -> bool:
    return done.exit_code != 0 and not done.timed_out


def _read(done: Completed, tests: Tests) -> str:
    """Adds what the output shows to `tests`, and returns it as a person would read it."""
    output = tests.clean(read_output(plain(done.output), tests))
    if _failed(done):
        read_unnamed(output, tests)
    return output


def _without_thresholds(done: Completed, tests: Tests) -> Completed:
    """Drops missed coverage thresholds from a narrowed run, in which they cannot be met."""
    others = [fault for fault in tests.faults if fault.rule != "coverage"]
    only_thresholds = bool(tests.faults) and tests.reported and not (others or tests.failed)
    tests.faults = others
    return replace(done, exit_code=0) if only_thresholds else done


def _check_exit_status(done: Completed, tests: Tests) -> None:
    # Mocha's status is the number of failures.
    if done.exit_code not in (1, _CARGO_FAILED, min(tests.count_failures(), 255)) and not tests.cut_short:
        tests.fault(f"The test runner ended with status {done.exit_code}, which failing tests do not explain.")


def _passed_over_any(result: CheckResult, wanted: Sequence[str]) -> bool:
    """Whether one of these tests did not run, although its file loaded."""
    if result.passed_tests is None:
        # The runner ended before it looked at any title.
        return False
    reported = {*result.passed_tests, *(failure.test_id for failure in result.failures)}
    unloaded = reported - {test.partition("::")[0] for test in reported if "::" in test}
    loaded = [test for test in wanted if test.partition("::")[0] not in unloaded]
    # Mocha joins a suite's name to a test's with a space, and no `>`.
    return bool({test.replace(" > ", " ") for test in loaded} - {test.replace(" > ", " ") for test in reported})


def _any_unseen(selection: Selection, tests: Tests) -> bool:
    """Whether a later runner in the command may hold some of the wanted tests."""
    seen = {test.partition("::")[0] for test in (*tests.passed, *tests.failed)}
    return any(test.partition("::")[0] not in seen for test in selection.tests)


def _nothing_matches(spec: CheckSpec, text: str) -> CheckResult:
    message = (
        f"No test ran: {text[:_SHOWN_FILTER]!r} matches none, or only skipped ones. "
        "Give a test file, an id as a result showed it, or part of a name as plain text."
    )
    failure = Failure(rule=_NO_MATCH.rule, message=message)
    return CheckResult(name=spec.name, command=spec.run, status="failed", failures=(failure,))


def _without_a_match(result: CheckResult) -> CheckResult:
    return result.model_copy(update={"status": "failed", "failures": (_NO_MATCH,), "output_digest": ""})


def _result(name: str, command: str, done: Completed, output: str, tests: Tests) -> CheckResult:
    passed = done.exit_code == 0 and not done.timed_out and not tests.cut_short
    failures = [] if passed else _failures(command, done, output, tests)
    return CheckResult(
        name=name,
        command=command,
        status=_status(passed, done),
        exit_code=done.exit_code,
        duration_ms=done.duration_ms,
        output=clip(output, MAX_KEPT_OUTPUT),
        output_digest=digest_of(output) if done.timed_out or not (passed or failures) else "",
        failures=tuple(failures),
        passed_tests=tests.passing(after_retries=passed),
        cut_short=tests.cut_short,
    )


def _status(passed: bool, done: Completed) -> Literal["passed", "failed", "timed-out"]:
    if passed:
        return "passed"
    return "timed-out" if done.timed_out else "failed"


def _failures(command: str, done: Completed, output: str, tests: Tests) -> list[Failure]:
    if tests.failed and tests.ended_between_tests and not done.timed_out:
        tests.fault("The test runner ended before it had finished, outside any test.")
    failures = tests.failures()
    failures += [one if one.detail else one.model_copy(update={"detail": output[-_EXCERPT:]}) for one in tests.faults]
    if done.exit_code == 0:
        return failures or [Failure(message=_NO_RESULTS)]
    # A failing test's own output may look like a linter's, unless the command runs one too.
    if not tests.failed or _CHECKER.search(command):
        known = {failure.key for failure in failures}
        found = [failure for failure in diagnostics(output, tests.places) if failure.key not in known]
        failures += [failure for failure in found if failure.kind != "runtime" or not failures]
    return failures
