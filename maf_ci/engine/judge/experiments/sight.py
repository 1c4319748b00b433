"""Do the checks see the change at all? One that never got to its tests vouches for nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.compare import inherited_from
from maf_ci.checks.describe import clip
from maf_ci.checks.detect.commands import kind_of
from maf_ci.checks.hiding.check_files import check_scripts
from maf_ci.checks.selection import runs_tests
from maf_ci.checks.substance import is_code, is_prose
from maf_ci.checks.suite import SETUP
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import listed, one_line
from maf_ci.core.verdicts import Experiment, ExperimentResult
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.experiments.blindness import Blindness, last_words, stopped_at_an_assertion
from maf_ci.engine.judge.experiments.hidden import hidden_files, only_tested_in
from maf_ci.engine.judge.experiments.ruin import ruined
from maf_ci.engine.judge.facts import Measurement, Submission
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo

_SHOWN_CHARACTERS = 400


@dataclass(frozen=True)
class _Gaps:
    """The ways in which the checks fall short of running their tests."""

    broken: Sequence[CheckResult]
    """Red, and not seen to test anything."""
    stopped: Sequence[CheckResult]
    idle: Sequence[CheckResult]
    hidden: Sequence[str]
    """Test files that do not load, or whose set-up fails."""
    untested: Sequence[str]
    """Changed files that only those are about."""

    @property
    def checks(self) -> list[str]:
        return [result.name for result in (*self.broken, *self.stopped, *self.idle)]


def check_sees_change(
    repo: Repo, commands: Commands, change: Submission, baseline: Baseline, measured: Measurement
) -> Experiment | None:
    """None when every check ran to its end, and passed or named the tests or the lines that it looked at."""
    project, results, has_task = ProjectSnapshot(repo, change.tree), measured.results, baseline.assignment.has_task
    blindness = Blindness(project, commands.suite.specs)
    # Without a task, what a script asserts was the base's business.
    red = [one for one in results if blindness.shows_no_work(one) and (has_task or not stopped_at_an_assertion(one))]
    seeing = _scripts_that_run_the_code(project, commands, change, blindness, red)
    hidden = hidden_files(project, results)
    gaps = _Gaps(
        broken=[result for result in red if result.name not in seeing],
        stopped=list(filter(blindness.ends_early, results)),
        idle=blindness.idle(baseline.results, results) if has_task else [],
        hidden=hidden,
        untested=only_tested_in(hidden, project, results, change.paths) if hidden else [],
    )
    if not (gaps.checks or hidden):
        summary = f"{_named(seeing)} fails as it did before, and its output changes when the code is broken on purpose."
        return _experiment("held", summary, seeing) if seeing else None

    lacks_tests = bool(gaps.stopped or gaps.idle or gaps.untested) or any(map(blindness.is_for_tests, gaps.broken))
    if has_task:
        # A task has only the checks that still ran.
        testing = {spec.name for spec in commands.suite.specs if _may_run_tests(spec)}
        none_left = all(result.name in (*gaps.checks, SETUP) for result in results)
        unchecked = change.changed and (lacks_tests or none_left or not testing.isdisjoint(gaps.checks))
    else:
        # A fix stands on the failures that it cured, but "nothing to fix" needs the test runner to have run.
        unchecked = not change.changed and lacks_tests
    return _experiment("refuted" if unchecked else "inconclusive", _summary(gaps), gaps.checks or hidden)


def _may_run_tests(spec: CheckSpec) -> bool:
    """Unless its tool is known to do something else, as in `ruff format --check tests`."""
    return runs_tests(spec) and kind_of(spec.run) in (None, "tests")


def _summary(gaps: _Gaps) -> str:
    sentences = [f"`{result.name}` runs no test: all are skipped, or none is found." for result in gaps.idle]
    for result in gaps.stopped:
        failed = [failure.test_id for failure in result.failures if failure.test_id]
        where = f", at `{failed[0]}`" if result.cut_short and len(failed) == 1 else ""
        sentences.append(f"`{result.name}` ends early{where}, so any tests after that never run.")
    if gaps.hidden:
        sentences.append(f"Tests in {_named(gaps.hidden)} may not have run, as loading or setting them up fails.")
    if gaps.untested:
        sentences.append(f"No test that passes is about {_named(gaps.untested)}.")
    if gaps.broken:
        printed = one_line(clip(last_words(gaps.broken[0].output), _SHOWN_CHARACTERS)) or "nothing"
        names = _named([result.name for result in gaps.broken])
        sentences.append(f"{names} fails, and is not seen to test anything. It printed: {printed}")
    return " ".join(sentences)


def _named(names: Sequence[str]) -> str:
    return listed([f"`{name}`" for name in names], 3)


def _scripts_that_run_the_code(
    project: ProjectSnapshot, commands: Commands, change: Submission, blindness: Blindness, blind: Sequence[CheckResult]
) -> list[str]:
    asserting = [result for result in blind if stopped_at_an_assertion(result)]
    if not change.paths:
        return [result.name for result in asserting]
    scripts = [result for result in blind if result in asserting or blindness.is_script_that_said_no(result)]
    seeing = _notice_ruin(project, commands, "ruined", change.paths, scripts)
    # No script would notice prose or a new file, and one that asserts is a test even if it is about other code.
    existing = project.repo.objects.entries(change.start)
    can_be_noticed = any(path in existing and not is_prose(path) for path in change.paths)
    rest = [result for result in (asserting if can_be_noticed else scripts) if result.name not in seeing]
    if not rest:
        return seeing
    specs = commands.suite.specs
    code = {path for path in project.files if is_code(path)} - check_scripts(specs, project)
    return seeing + _notice_ruin(project, commands, "all-ruined", code, rest)


def _notice_ruin(
    project: ProjectSnapshot, commands: Commands, step: str, paths: Collection[str], scripts: Sequence[CheckResult]
) -> list[str]:
    """The checks that say something else once these files hold nonsense."""
    if not scripts:
        return []
    tree = ruined(project.repo, project.tree, paths)
    ran = commands.measure(step, "ruined", lambda: [commands.suite.run_only(one.name) for one in scripts], tree)
    again = {result.name: result for result in ran.results}
    return [one.name for one in scripts if one.name in again and not inherited_from(again[one.name], one)]


def _experiment(result: ExperimentResult, summary: str, checks: Sequence[str]) -> Experiment:
    return Experiment(name="check-sees-change", result=result, summary=summary, subjects=tuple(checks))
