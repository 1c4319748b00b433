"""What is red before anything is changed, and which of it is the change's to fix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from maf_ci.checks.ci import named_in, unreproduced
from maf_ci.checks.compare import failing, inherited_from, unexcused
from maf_ci.checks.describe import clip
from maf_ci.checks.sameness import under_earlier_names
from maf_ci.checks.suite import SETUP
from maf_ci.config.checks import CheckSpec
from maf_ci.core.errors import ConfigError
from maf_ci.core.failure_id import FailureId
from maf_ci.core.findings import Finding
from maf_ci.core.signals import CheckResult, CiFailure
from maf_ci.engine.judge.facts import Assignment
from maf_ci.engine.judge.merging.sides import Sides
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal


@dataclass(frozen=True)
class Baseline:
    """The checks on the starting tree."""

    assignment: Assignment
    specs: tuple[CheckSpec, ...] = ()
    results: tuple[CheckResult, ...] = ()
    rewrote: tuple[str, ...] = ()
    flaky: frozenset[FailureId] = frozenset()
    failed_alone: frozenset[FailureId] = frozenset()
    """Failures that came again when only the failing tests ran."""
    inherited: frozenset[FailureId] = frozenset()
    """Failures that the run leaves alone."""
    only_in_ci: tuple[CiFailure, ...] = ()
    on_base: tuple[CheckResult, ...] = ()
    """What the failing checks showed on the base."""
    findings: tuple[Finding, ...] = ()
    """What the gate holds against the branch's own change, which a fix must clear."""
    sides: Sides | None = None
    """Set when the run merges its base."""

    @property
    def has_conflicts(self) -> bool:
        """If so, `results` are the base's, since the starting tree holds markers."""
        return bool(self.sides and self.sides.merge.conflicts)

    @property
    def seconds(self) -> float:
        return sum(result.duration_ms for result in self.results) / 1000

    def own(self, results: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
        """The failing checks among these, cut down to the failures that the run must fix."""
        return unexcused(self.results, results, self.inherited, self.flaky, self.on_base)

    @property
    def failed_install(self) -> CheckResult | None:
        return _failed_install(self.results)


def take_baseline(assignment: Assignment, commands: Commands, changes: Changes, journal: Journal) -> Baseline:
    suite, base = commands.suite, assignment.base
    touched = changes.paths_between(base, changes.start) if base else None
    wanted = (*suite.affected(touched), *named_in(assignment.ci_failures, suite.specs))
    specs = tuple(spec for spec in suite.specs if spec in wanted)
    suite.installation.branch_changed_manifests = suite.changes_dependencies(touched or ())
    before = commands.first_checks(specs)
    install = _failed_install(before.results)
    if install and touched and suite.needs_setup(touched):
        if not _failed_install(_on_base(commands, journal, base, ())):
            suite.hold_to((), before.results)
            return Baseline(assignment, specs, before.results, before.rewrote)
        if suite.plan.guessed_setup:
            suite.installation.reconsider()
            before = commands.first_checks(specs, step="before-again")
            install = _failed_install(before.results)
    if install:
        raise ConfigError(
            f"Setup failed: `{install.command}`\n{clip(install.output, 2000)}\n",
            "Correct `setup` in .maf/config.yaml; `maf doctor` tries it.",
        )
    suite.hold_to(specs, before.results)
    specs = tuple(spec for spec in specs if spec in suite.specs)
    baseline = Baseline(assignment, specs, before.results, before.rewrote)
    if not assignment.must_fix:
        return replace(baseline, inherited=failing(before.results))

    baseline = replace(baseline, only_in_ci=tuple(unreproduced(assignment.ci_failures, before.results)))
    baseline = _with_flaky_tests(commands, baseline)
    own = baseline.own(before.results)
    if base and own:
        on_base = _on_base(commands, journal, base, own)
        baseline = replace(baseline, inherited=_inherited(own, on_base), on_base=on_base)
    return baseline


def only(results: Sequence[CheckResult], wanted: Collection[FailureId]) -> list[CheckResult]:
    """The checks that show one of these failures, cut down to them."""
    kept = []
    for result in results:
        if not failing([result]).isdisjoint(wanted):
            failures = tuple(one for one in result.failures if FailureId(result.name, one.key) in wanted)
            # A check that is wanted as a whole must run as a whole.
            kept.append(result.model_copy(update={"failures": () if FailureId(result.name) in wanted else failures}))
    return kept


def now_passing(before: Sequence[CheckResult], again: Sequence[CheckResult]) -> frozenset[FailureId]:
    """The failures of `before` that `again` shows to pass."""
    later = {result.name: result for result in again}
    found: set[FailureId] = set()
    for old in before:
        if old.name in later:
            new = under_earlier_names(old, later[old.name])
            passed = set(new.passed_tests or ())
            found.update(one for one in failing([old]) if new.passed or one.key in passed)
    return frozenset(found)


def _failed_install(results: Sequence[CheckResult]) -> CheckResult | None:
    return next((result for result in results if result.name == SETUP and not result.passed), None)


def _with_flaky_tests(commands: Commands, baseline: Baseline) -> Baseline:
    suite = commands.suite
    suspects = [
        result
        for result in baseline.results
        if result.status == "failed" and not any(one.kind in ("lint", "type") for one in result.failures)
    ]
    if not suspects:
        return baseline
    again = commands.measure("rerun", "rerun", lambda: suite.rerun(suspects)).results
    vanished = now_passing(suspects, again)
    baseline = replace(baseline, failed_alone=failing(again))
    # A test that passes alone and fails in company is broken, not flaky.
    if vanished and any(result.passed_tests is not None for result in suspects):
        specs = [spec for spec in baseline.specs if spec.name in {result.name for result in suspects}]
        in_full = commands.measure("rerun-in-full", "rerun", lambda: suite.run(specs)).results
        vanished &= now_passing(suspects, in_full)
    return replace(baseline, flaky=vanished)


def _inherited(own: Sequence[CheckResult], on_base: Sequence[CheckResult]) -> frozenset[FailureId]:
    by_name = {result.name: result for result in on_base}
    inherited: set[FailureId] = set()
    for result in own:
        if result.name in by_name:
            inherited |= inherited_from(result, by_name[result.name])
    return frozenset(inherited)


def _on_base(commands: Commands, journal: Journal, base: str, failed: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
    suite = commands.suite

    def checks() -> list[CheckResult]:
        results: list[CheckResult] = []
        for result in failed:
            try:
                again = suite.rerun([result])
                # A runner refuses the whole selection when the base lacks one of the tests.
                if result.passed_tests is not None and not failing([result]) & failing(again) and failing(again):
                    again = suite.run([spec for spec in suite.specs if spec.name == result.name])
                results += again
            except ConfigError:
                journal.say(f"{result.name} cannot start on the base, so it inherits nothing.")
        return results

    return commands.measure("base", "base", checks, base).results
