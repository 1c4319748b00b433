"""Gathers the facts about a change: the checks, the gate, the policy and the experiments."""

from dataclasses import replace

from maf_ci.checks.compare import compare, retitled
from maf_ci.checks.integrity import Suspect, in_test_area, suspect_changes
from maf_ci.checks.substance import is_code
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.findings import Finding
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import listed
from maf_ci.engine.judge.baseline import Baseline, take_baseline
from maf_ci.engine.judge.experiments.cause import CauseExperiment, cured_tests
from maf_ci.engine.judge.experiments.old_tests import OldTestsExperiment
from maf_ci.engine.judge.experiments.planted import PlantedTestExperiment
from maf_ci.engine.judge.experiments.sight import check_sees_change
from maf_ci.engine.judge.facts import Assignment, Facts, Measurement, Question, Submission, Work
from maf_ci.engine.judge.gate import Gate
from maf_ci.engine.judge.merging.review import against_both_sides, with_merge
from maf_ci.engine.judge.merging.unresolved import unresolved
from maf_ci.engine.judge.signoff import SignOff
from maf_ci.engine.judge.verdict import decide
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.stops import NeedsApproval
from maf_ci.engine.runtime.threads import in_background
from maf_ci.policy.rules import MAF_ITSELF
from maf_ci.workspace.repo import Repo


class Judge:
    """Examines the change in the run's files as they stand, whoever wrote it. It needs no model."""

    def __init__(
        self,
        assignment: Assignment,
        repo: Repo,
        changes: Changes,
        commands: Commands,
        gate: Gate,
        sign_off: SignOff,
        journal: Journal,
    ) -> None:
        self.gate = gate
        self._assignment = assignment
        self._repo = repo
        self._changes = changes
        self._commands = commands
        self._sign_off = sign_off
        self._journal = journal
        self._suspects: dict[Submission, list[Suspect]] = {}

    def baseline(self) -> Baseline:
        """Call it before anything is changed."""
        baseline = take_baseline(self._assignment, self._commands, self._changes, self._journal)
        if self._assignment.base and self._assignment.must_fix:
            return replace(baseline, findings=self.gate.open_findings())
        return baseline

    def examine(self, baseline: Baseline, work: Work) -> Facts:
        """No author's word counts here."""
        change = Submission.of(self._changes)
        blocking = self.gate.on_change(change).blocking if change.changed else ()
        merge = self._changes.merge
        still_open = unresolved(self._repo, merge, change.tree, self._journal.record) if merge else {}
        if still_open:
            return Facts(stop=work.stop, blocking=blocking, nodes=work.nodes, unresolved=tuple(still_open))
        measured = self.measure(baseline)
        rulings = self._changes.rulings(MAF_ITSELF, change.start)
        facts = Facts(
            assignment=self._assignment,
            changed=change.changed,
            stop=work.stop,
            blocking=blocking,
            measured=measured,
            forbidden=tuple((path, ruling.reason) for path, ruling in rulings.items() if ruling.verdict == "Deny"),
            hiding=tuple(one for one in self.suspects(baseline) if not one.approvable),
            flaky=baseline.flaky,
            only_in_ci=baseline.only_in_ci,
            findings_to_clear=baseline.findings,
            findings_left=self.findings_left(baseline),
            nodes=work.nodes,
        )
        if merge:
            facts = with_merge(facts, self._repo, merge, change.tree)
        # Experiments take time, and can only count against a change.
        if decide(facts).outcome in ("not-fixed", "blocked"):
            return facts
        return self._with_experiments(facts, change, baseline, measured)

    def sign_off(self, facts: Facts) -> Facts:
        """The facts with a person's answer, if only that stands between the change and success."""
        if not facts.changed:
            return facts
        facts = replace(facts, questions=(*self._required_questions(), *facts.questions))
        if decide(facts).outcome != "needs-approval":
            return facts
        try:
            return replace(facts, approved=self._sign_off.ask(facts.questions))
        except NeedsApproval:
            return facts

    def measure(self, baseline: Baseline) -> Measurement:
        """The affected checks, in full. Each tree is measured once."""
        change, suite = Submission.of(self._changes), self._commands.suite
        results, rewrote = baseline.results, baseline.rewrote
        if change.changed:
            wanted = (*baseline.specs, *suite.affected(change.paths))
            after = self._commands.deciding_checks([spec for spec in suite.specs if spec in wanted])
            results, rewrote = after.results, after.rewrote
        comparison = compare(baseline.results, results, baseline.inherited, baseline.flaky, baseline.on_base)
        # Shared test data may list the cases, so an edit to it is no less an edit to the tests.
        titles_may_vary = not any(in_test_area(path) and not is_code(path) for path in change.paths)
        still_there = retitled(baseline.results, results, change.paths) if titles_may_vary else set()
        missing = tuple(one for one in comparison.missing if one not in still_there)
        retired = self._retired(change, baseline, results, missing)
        comparison = replace(comparison, missing=tuple(one for one in missing if one not in retired))
        rewrote = tuple(path for path in rewrote if path not in baseline.rewrote)
        measured = Measurement(results, comparison, rewrote, tuple(sorted(retired)))
        return against_both_sides(measured, baseline.sides) if baseline.sides and change.changed else measured

    def suspects(self, baseline: Baseline) -> list[Suspect]:
        """The author's edits that could turn the checks green without fixing anything."""
        change = Submission.of(self._changes)
        if not change.authored_paths:
            return []
        if change not in self._suspects:
            specs, sides = self._commands.suite.specs, baseline.sides
            before = sides.before_writing(change) if sides and baseline.has_conflicts else baseline.results
            found = suspect_changes(self._repo, change.authored_from, change.tree, before, specs, merging=bool(sides))
            self._suspects[change] = found
        return self._suspects[change]

    def findings_left(self, baseline: Baseline) -> tuple[Finding, ...]:
        """What the gate still holds against the branch, if it held anything at the start."""
        return self.gate.open_findings(baseline.findings) if baseline.findings else ()

    def blocking_findings(self, baseline: Baseline, *, final: bool) -> tuple[Finding, ...]:
        """What the gate holds against the change. If it is `final`, a waiting person reads it meanwhile."""
        change = Submission.of(self._changes)
        # A merge's questions are known only once it is examined.
        if not (final and self._sign_off.someone_is_waiting) or baseline.sides:
            return self.gate.on_change(change).blocking
        questions = [*self._sign_off.required_questions(), *self._questions(baseline)]
        gating = in_background(lambda: self.gate.on_change(change))
        self._sign_off.ask(questions)
        return gating.result().blocking

    def _required_questions(self) -> list[Question]:
        return self._sign_off.required_questions()

    def _questions(self, baseline: Baseline) -> list[Question]:
        """What a person must accept, as far as that shows without an experiment."""
        questions = [Question(one.reason, one.path, one.lines) for one in self.suspects(baseline)]
        retired = self.measure(baseline).retired
        if retired:
            questions.insert(0, Question(f"These tests passed before, and no longer run: {listed(labels(retired))}."))
        return questions

    def _with_experiments(self, facts: Facts, change: Submission, baseline: Baseline, measured: Measurement) -> Facts:
        repo, commands = self._repo, self._commands
        sight = check_sees_change(repo, commands, change, baseline, measured)
        planting = PlantedTestExperiment(repo, commands, change, measured, cured_tests(baseline, measured))
        planted = planting.run()
        if planted and planted.result == "refuted":
            return replace(facts, experiments=tuple(filter(None, (planted, sight))))
        causing = CauseExperiment(repo, commands, change, baseline, measured, planting.repeated)
        cause, flaky = causing.run(relapsed=planting.relapsed)
        old_tests, about_tests = OldTestsExperiment(repo, commands, change, baseline, measured).run()
        questions = self._questions(baseline)
        in_question = {one.path for one in questions}
        questions += [one for one in about_tests if one.path not in in_question]
        return replace(
            facts,
            flaky=facts.flaky | flaky,
            experiments=tuple(filter(None, (cause, planted, old_tests, sight))),
            questions=(*facts.questions, *questions),
        )

    def _retired(
        self, change: Submission, baseline: Baseline, results: tuple[CheckResult, ...], missing: tuple[FailureId, ...]
    ) -> set[FailureId]:
        """The missing tests that a task's edits to the tests took away. A person may accept their loss."""
        if not (baseline.assignment.has_task and missing) or baseline.has_conflicts:
            return set()
        changed = set(change.authored_paths)
        # A test that vanishes while no test or setting changed was silenced by the code under test.
        edited = any(map(in_test_area, changed)) or any(not one.lines for one in self.suspects(baseline))
        reporting = {result.name for result in results if result.passed_tests}
        passed = {
            FailureId(result.name, test)
            for result in baseline.results
            for test in result.passed_tests or ()
            if result.name in reporting and (edited or test.partition("::")[0] in changed)
        }
        return passed.intersection(missing)
