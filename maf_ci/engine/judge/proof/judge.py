"""Gathers the facts about commits that someone else wrote."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from maf_ci.checks.aiming.project import ProjectSnapshot, TooComplexError, in_test_area
from maf_ci.checks.aiming.signs import find_signs
from maf_ci.checks.compare import compare, failing, retitled
from maf_ci.checks.describe import clip
from maf_ci.checks.line_coverage import ChangedLines
from maf_ci.checks.substance import is_code
from maf_ci.checks.suite import SETUP
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import ChecksRan, LinesMeasured
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.proof import Proof
from maf_ci.core.signals import CheckResult
from maf_ci.engine.judge.baseline import Baseline, only
from maf_ci.engine.judge.experiments.cause import cured_tests
from maf_ci.engine.judge.experiments.sight import check_sees_change
from maf_ci.engine.judge.facts import Facts, Measurement, Question, Submission, Work
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.judge.proof.evidence import Evidence, EvidenceSearch
from maf_ci.engine.judge.proof.expectations import Expectations
from maf_ci.engine.judge.proof.notes import Notes
from maf_ci.engine.judge.proof.settings import CheckEdits
from maf_ci.engine.judge.proof.split import SplitChange
from maf_ci.engine.judge.proof.trials import Trial, Trials
from maf_ci.engine.judge.verdict import decide
from maf_ci.policy.rules import A_PERSON


class ProofJudge(Judge):
    """The run's files start as the merge base's. Once the checks have run there, the head's become the change."""

    def baseline(self) -> Baseline:
        suite, assignment = self._commands.suite, self._assignment
        changed = self._changes.paths_between(self._changes.start, assignment.head)
        specs = suite.affected(changed) or suite.specs
        before = self._commands.first_checks(specs)
        # Only the base's code has run so far. The deciding run still starts from a clean slate.
        suite.jest_cache.keep()
        baseline = Baseline(assignment, specs, before.results, before.rewrote, inherited=failing(before.results))
        install = baseline.failed_install
        if install and not suite.needs_setup(changed):
            raise ConfigError(
                f"Setup failed on the base: `{install.command}`\n{clip(install.output, 2000).rstrip()}\n",
                "Set `setup` in .maf/config.yaml, and commit that to the base; `maf doctor` tries it.",
            )
        return baseline

    def examine(self, baseline: Baseline, work: Work) -> Facts:
        self._commands.adopt(self._assignment.head, self._repo.resolve(self._assignment.head, "tree"))
        change = Submission.of(self._changes)
        start, end = ProjectSnapshot(self._repo, change.start), ProjectSnapshot(self._repo, change.tree)
        gate = self.gate.on_pull_request("" if self.gate.has_reviewer() else "no model is configured")
        measured, flaky, proof = self._on_the_head(baseline, start, end)
        rulings = self._changes.rulings(A_PERSON, change.start)
        missing = measured.comparison.missing
        facts = Facts(
            assignment=self._assignment,
            changed=change.changed,
            blocking=gate.blocking,
            # What became of a missing test is worked out below, and a person may accept it.
            measured=replace(measured, comparison=replace(measured.comparison, missing=())),
            forbidden=tuple((path, ruling.reason) for path, ruling in rulings.items() if ruling.verdict == "Deny"),
            flaky=flaky,
            questions=tuple(Question(one.reason, path) for path, one in rulings.items() if one.verdict == "Escalate"),
            proof=proof,
        )
        if decide(facts).outcome in ("not-fixed", "blocked"):
            return facts
        try:
            return self._with_evidence(facts, baseline, missing, start, end)
        except TooComplexError as error:
            unread = Question(f"The change could not be examined, because {error}.", error.path)
            return replace(facts, questions=(*facts.questions, unread))

    def _required_questions(self) -> list[Question]:
        """The policy's are among the facts already, and the rest are about what a model wrote."""
        return []

    def _on_the_head(
        self, baseline: Baseline, start: ProjectSnapshot, end: ProjectSnapshot
    ) -> tuple[Measurement, frozenset[FailureId], Proof]:
        """The deciding run, the tests that were flaky in it, and the lines that it ran."""
        commands = self._commands
        lines = ChangedLines(start, end, [path for path in self._changes.paths() if not end.belongs_to_tests(path)])
        after = commands.deciding_checks(baseline.specs, around=partial(lines.watching, commands.suite))
        recorded = self._journal.note("lines", LinesMeasured(coverage=lines.coverage(after.results)))
        left_out = tuple(spec.name for spec in commands.suite.specs if spec not in baseline.specs)
        proof = Proof(coverage=recorded.coverage, left_out=left_out)
        first = self._compared(baseline, after)
        if not (first.problems and self._pass_when_run_again(baseline.own(after.results))):
            return first, frozenset(), proof
        second = self._compared(baseline, commands.deciding_checks(baseline.specs, step="after-again"))
        return second, frozenset(first.problems) - set(second.problems), proof

    def _pass_when_run_again(self, failed: Sequence[CheckResult]) -> bool:
        """A failure may be chance, or come from the watching of lines."""
        for result in failed:
            is_steady = any(failure.kind in ("lint", "type") for failure in result.failures)
            if is_steady or result.name == SETUP or result.status == "timed-out":
                return False
        again = self._commands.measure("rerun", "rerun", lambda: self._commands.suite.rerun(failed)).results
        return failing(again).isdisjoint(failing(failed))

    def _compared(self, baseline: Baseline, after: ChecksRan) -> Measurement:
        paths = self._changes.paths()
        comparison = compare(baseline.results, after.results, baseline.inherited)
        # Shared test data may list the cases, so an edit to it is no less an edit to the tests.
        titles_may_vary = not any(in_test_area(path) and not is_code(path) for path in paths)
        still_there = retitled(baseline.results, after.results, paths) if titles_may_vary else set()
        comparison = replace(comparison, missing=tuple(one for one in comparison.missing if one not in still_there))
        return Measurement(
            after.results, comparison, tuple(one for one in after.rewrote if one not in baseline.rewrote)
        )

    def _with_evidence(
        self,
        facts: Facts,
        baseline: Baseline,
        missing: Sequence[FailureId],
        start: ProjectSnapshot,
        end: ProjectSnapshot,
    ) -> Facts:
        repo, commands, measured, change = self._repo, self._commands, facts.measured, Submission.of(self._changes)
        assert measured and facts.proof
        split = SplitChange(start, end, change, baseline.results, measured.results)
        sight = check_sees_change(repo, commands, change, baseline, measured)
        cured = cured_tests(baseline, measured)
        old_tests = self._old_tests(split, measured, cured)
        evidence = EvidenceSearch(repo, commands, split, baseline, measured).run(
            old_tests.failed | old_tests.unloadable
        )
        if evidence.in_full and (old_tests.failed or old_tests.unloadable):
            old_tests = self._old_tests(split, measured, cured, in_full=True)
        # A check that names no tests is tried as a whole, and answers for each failure that was read from it.
        flaky = facts.flaky | evidence.flaky | {one for one in cured if FailureId(one.check) in evidence.flaky}

        notes = Notes()
        Expectations(split, old_tests, evidence, notes).note_all(missing, cured - flaky)
        vanished = only(baseline.results, {*measured.comparison.fixed, *missing} - flaky)
        notes.questions += [*self._signs(split, vanished, evidence), *self.gate.silenced(change)]
        CheckEdits(start, end, self._changes.between(change.start, change.tree), commands, notes).note_all(
            vanished, measured
        )
        if baseline.failed_install:
            notes.ask("", "Setup fails on the base, so no test ran there, and one that the change drops is not seen.")

        fixed = {*measured.comparison.fixed, *evidence.tests}
        fixed -= {FailureId(one.check) for one in fixed if one.key}
        others = split.new_and_changed - fixed - flaky
        details = {
            "could_not_load": labels(evidence.unloadable),
            "pass_either_way": labels(others & evidence.trial.passed),
            "untried": labels(others - evidence.trial.passed),
            "alterations": tuple(notes.alterations),
        }
        return replace(
            facts,
            measured=replace(measured, comparison=replace(measured.comparison, fixed=tuple(sorted(fixed)))),
            flaky=flaky,
            experiments=(*evidence.experiments, *filter(None, [sight])),
            questions=tuple(dict.fromkeys((*facts.questions, *notes.questions))),
            proof=facts.proof.model_copy(update=details),
        )

    def _old_tests(
        self, split: SplitChange, measured: Measurement, cured: frozenset[FailureId], *, in_full: bool = False
    ) -> Trial:
        """The base's tests on the head's source. Unless the change has both halves, that is a tree that has run."""
        edits = split.edits
        if not (edits.paths and edits.sources):
            return Trial(failed=cured) if edits.paths else Trial()
        trials = Trials(self._commands, measured.results, cured)
        tests = split.old_tests_in_question() | (cured & split.ran_on_base)
        tests |= trials.unnamed if any(map(edits.alters_what_it_had, edits.paths)) else trials.cured_unnamed
        step = "control-in-full" if in_full else "control"
        return trials.run(step, "control", split.old_tests_on_new_code, tests, in_full=in_full) if tests else Trial()

    def _signs(self, split: SplitChange, vanished: Sequence[CheckResult], evidence: Evidence) -> list[Question]:
        """Source can be aimed only at a test that would fail without it, so those are what it is read beside."""
        edits, between = split.edits, split.new_tests_on_old_code
        signs = find_signs(edits.start, between, edits.paths, vanished) if edits.paths and vanished else []
        if edits.sources:
            failures = [*vanished, *evidence.as_failures()] if edits.paths else vanished
            signs += find_signs(between, edits.end, edits.sources, failures)
        return [Question(f"It {sign.reason}.", sign.path, sign.lines) for sign in signs]
