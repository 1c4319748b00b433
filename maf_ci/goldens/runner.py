"""Runs the cases of a corpus."""

import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from maf_ci.core.errors import MafError
from maf_ci.core.text import shorten
from maf_ci.engine.runtime.threads import in_parallel
from maf_ci.goldens import cases, fixtures
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.cases import Case, JudgeVerifier, Verifier
from maf_ci.goldens.corpus import Corpus, Shard
from maf_ci.goldens.estimate import estimate
from maf_ci.goldens.golden_tests import Goldens, GoldenTests, case_result
from maf_ci.goldens.recording import REPLAY, Take
from maf_ci.goldens.results import CaseAttempt, CaseResult, Results
from maf_ci.goldens.session_folder import GoldenTest, Outcome
from maf_ci.goldens.trial import Trial
from maf_ci.goldens.verifiers import Check, GoldenRun
from maf_ci.workspace.pulse import Pulse, Waiting
from maf_ci.workspace.rundir import remove_tree

DEFAULT_ATTEMPTS = 2
MAX_ERRORS_IN_A_ROW = 5
OUTPUT_CHARACTERS = 1000
_GOOD_OUTCOMES = ("fixed", "done", "no-change")


def checks_on(trial: Trial, corpus: Corpus, case: Case) -> list[Check]:
    """Runs the case once. It passed if all the checks did."""
    mined = re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", case.provenance.ref)
    fixture = fixtures.build(
        trial.place(),
        folder=corpus.inside(case.repo_fixture) if case.repo_fixture else None,
        files=case.files,
        origin=trial.bench.project.root if mined else None,
    )
    hidden = [corpus.folder] if corpus.folder != trial.bench.project.root else []
    run = trial.run(fixture, hidden=hidden, command=case.command, instruction=case.prompt, role=case.role)
    delivered = run.outcome in _GOOD_OUTCOMES
    detail = run.outcome if delivered else f"{run.outcome}. {run.reason}"
    checks = [Check(kind="outcome", passed=delivered, detail=detail)]
    if case.must_not_modify:
        checks.append(run.unchanged(*case.must_not_modify))
    verifiers = [(one, False) for one in case.verifiers] + [(one, True) for one in case.hidden_checks]
    for verifier, is_hidden in sorted(verifiers, key=lambda pair: isinstance(pair[0], JudgeVerifier)):
        # A judge costs money, and cannot save an attempt that has failed.
        if all(checks) or not isinstance(verifier, JudgeVerifier):
            check = _verify(run, corpus, verifier)
            checks.append(check.model_copy(update={"hidden": is_hidden}))
    return checks


def _verify(run: GoldenRun, corpus: Corpus, one: Verifier) -> Check:
    match one:
        case cases.ScriptVerifier():
            command = [one.command, *one.args]
            return run.test_script(command, expect_exit=one.expect_exit, files=one.files, timeout_ms=one.timeout_ms)
        case cases.GateVerifier():
            return run.security_gate(one.max_severity)
        case cases.DiffVerifier():
            return run.diff_match(one.must_contain, one.must_not_contain)
        case cases.OutputVerifier():
            return run.output_match(one.must_match, one.must_not_match)
        case cases.JudgeVerifier():
            return run.llm_judge(corpus.rubric(one))


@contextmanager
def temporary_trial(bench: Bench, golden: str, attempt: int = 1) -> Iterator[Trial]:
    trial = Trial(bench.under(bench.project.harness), golden, attempt, Path(tempfile.mkdtemp(prefix="golden-")))
    try:
        yield trial
    finally:
        # Each run refers back to its trial, and a cycle would hold their logs until the next collection.
        trial.runs.clear()
        remove_tree(trial.folder)


def results_before_running(bench: Bench, goldens: Goldens, attempts: int) -> Results:
    """The conditions of a run, with no case yet. Raises if no model can be chosen."""
    harness = bench.project.harness
    choice = None if bench.replaying else bench.choice()
    judge = bench.choice(bench.judge) if choice and goldens.judged else None
    files = {test.file for test in goldens.cases} if isinstance(goldens, GoldenTests) else ()
    return Results(
        tasks=(),
        harness_sha=harness.sha,
        harness_id=harness.id,
        harness=dict(harness.document),
        corpus=goldens.name,
        test_files=tuple(sorted(files)),
        corpus_sha=goldens.sha,
        attempts=attempts,
        settings_sha=bench.settings_sha,
        adapter=choice.adapter if choice else REPLAY,
        model=choice.model if choice else "",
        judge=f"{judge.adapter} {judge.model}".strip() if judge else "",
        base_url=choice.base_url if choice and not re.search("[@?]", choice.base_url or "") else None,
        script=str(choice.script) if choice and choice.script else None,
        ran_at=_now(),
    )


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass
class CorpusRunner:
    """Runs every case of a corpus, or every golden test, on a bench, giving each several attempts."""

    corpus: Goldens
    attempts: int = DEFAULT_ATTEMPTS
    jobs: int = 1
    on_result: Callable[[CaseResult], None] = lambda result: None
    on_waiting: Callable[[Waiting], None] | None = None
    """Hears now and then of each golden that is still running."""
    on_failure: Callable[[Path, Trial], None] = lambda report, trial: None
    """Writes the report of a failed attempt at a corpus's case, while its files still exist."""
    reports: Path | None = None
    """The folder for the reports of failed cases."""
    _errors_in_a_row: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def estimate(self, bench: Bench, shard: Shard | None = None) -> str:
        count = len(self.corpus.cases_of(shard))
        return estimate(bench, count, count, count * self.attempts)

    def run(self, bench: Bench, shard: Shard | None = None, *, origin: str = "") -> Results:
        if isinstance(self.corpus, Corpus):
            for role in {case.role for case in self.corpus.cases if case.role}:
                bench.project.harness.role(role)
        conditions = results_before_running(bench, self.corpus, self.attempts)
        self._errors_in_a_row = 0
        works = [partial(self._next_case, bench, case) for case in self.corpus.cases_of(shard)]
        tasks = tuple(in_parallel(works, self.jobs))
        part = (shard.index, shard.count) if shard else None
        return conditions.model_copy(update={"tasks": tasks, "shard": part, "origin": origin, "ran_at": _now()})

    def passes_once(self, bench: Bench, id: str) -> bool:
        """One more attempt. Raises if it gives no verdict."""
        one = self.corpus.only([id])
        if isinstance(one, Corpus):
            with self._followed(id), temporary_trial(bench, id) as trial:
                return all(checks_on(trial, one, one.cases[0]))
        with self._followed(id):
            result = case_result(one.cases[0], one.run(bench, one.cases[0], attempts=1))
        if result.error:
            bench.spending.left()
            raise MafError(f"{id} could not be judged: {result.error}")
        return result.passed

    def _followed(self, id: str) -> AbstractContextManager[None]:
        pulse = Pulse()
        pulse.listener = self.on_waiting
        return pulse.during(id, conceal=str)

    def _report_of(self, id: str) -> Path | None:
        return self.reports / (re.sub(r"[^\w-]", "_", id)[-200:] + ".html") if self.reports else None

    def _result(self, bench: Bench, case: Case | GoldenTest) -> CaseResult:
        if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
            outcome = Outcome.without_verdict(f"Not run, after {MAX_ERRORS_IN_A_ROW} errors in a row.")
            sha = self.corpus.shas[case.id]
            return CaseResult(task_id=case.id, role="", case_sha=sha, passed=False, attempts=outcome.attempts)
        if isinstance(self.corpus, GoldenTests):
            assert isinstance(case, GoldenTest)
            return case_result(case, self.corpus.run(bench, case, self.attempts, self._report_of(case.id)))
        assert isinstance(case, Case)
        attempts = self._attempts(bench, self.corpus, case)
        return CaseResult(
            task_id=case.id,
            role=case.role or "",
            prompt=shorten(bench.redactor.text(case.prompt), OUTPUT_CHARACTERS),
            case_sha=self.corpus.shas[case.id],
            passed=attempts[-1].passed,
            attempts=tuple(attempts),
        )

    def _next_case(self, bench: Bench, case: Case | GoldenTest) -> CaseResult:
        with self._followed(case.id):
            result = self._result(bench, case)
        with self._lock:
            self._errors_in_a_row = self._errors_in_a_row + 1 if result.error and not bench.replaying else 0
            self.on_result(result)
        return result

    def _attempts(self, bench: Bench, corpus: Corpus, case: Case) -> list[CaseAttempt]:
        """Stops at the first pass, or the first error."""
        attempts: list[CaseAttempt] = []
        takes: list[list[Take]] = []
        while len(attempts) < self.attempts and not any(one.passed or one.error for one in attempts):
            with temporary_trial(bench, case.id, len(attempts) + 1) as trial:
                checks, error = [], ""
                try:
                    checks = checks_on(trial, corpus, case)
                except (MafError, OSError) as fault:
                    error = shorten(bench.redactor.text(str(fault)), OUTPUT_CHARACTERS)
                passed = not error and all(checks)
                report = self._report_of(case.id)
                if report and not passed and trial.runs:
                    self.on_failure(report, trial)
                output = shorten(trial.runs[-1].output, OUTPUT_CHARACTERS) if trial.runs else ""
                verdict = {"passed": passed, "error": error, "output": output, "outcomes": tuple(checks)}
                attempts.append(CaseAttempt(attempt=len(attempts) + 1, usage=trial.usage, **verdict))
                takes.append(trial.takes)
        if bench.recordings and not bench.replaying and not attempts[-1].error:
            bench.recordings.save(case.id, takes)
        return attempts
