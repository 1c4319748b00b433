"""Do the checks see the change at all? One that never got to its tests vouches for nothing."""

from collections.abc import Collection, Sequence

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.compare import inherited_from
from maf_ci.checks.describe import clip
from maf_ci.checks.hiding.check_files import check_scripts
from maf_ci.checks.selection import runs_tests
from maf_ci.checks.substance import is_code, is_prose
from maf_ci.checks.suite import SETUP
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import listed, one_line
from maf_ci.core.verdicts import Experiment, ExperimentResult
from maf_ci.engine.judge.baseline import Baseline
from maf_ci.engine.judge.experiments.blindness import Blindness, last_words, stopped_at_an_assertion
from maf_ci.engine.judge.experiments.ruin import ruined
from maf_ci.engine.judge.facts import Measurement, Submission
from maf_ci.engine.runtime.commands import Commands
from maf_ci.workspace.repo import Repo

_SHOWN_CHARACTERS = 400


def check_sees_change(
    repo: Repo, commands: Commands, change: Submission, baseline: Baseline, measured: Measurement
) -> Experiment | None:
    """None when every check ran to its end, and passed or named the tests or the lines that it looked at."""
    project, has_task = ProjectSnapshot(repo, change.tree), baseline.assignment.has_task
    blindness = Blindness(project, commands.suite.specs)
    broken = [result for result in measured.results if blindness.shows_no_work(result)]
    stopped = [result for result in measured.results if result.cut_short and result not in broken]
    idle = blindness.idle(baseline.results, measured.results) if has_task else []
    if not has_task:
        # Without a task, what a script asserts was the base's business.
        broken = [result for result in broken if not stopped_at_an_assertion(result)]
    seeing = _scripts_that_run_the_code(project, commands, change, blindness, broken)
    broken = [result for result in broken if result.name not in seeing]
    blind = [*broken, *stopped, *idle]
    if not blind:
        summary = f"{_named(seeing)} fails as it did before, and its output changes when the code is broken on purpose."
        return _experiment("held", summary, seeing) if seeing else None

    names = [result.name for result in blind]
    testing = {spec.name for spec in commands.suite.specs if runs_tests(spec)}
    others = [result for result in measured.results if result.name not in (*names, SETUP)]
    is_for_tests = bool(stopped or idle) or any(map(blindness.is_for_tests, broken))
    if has_task:
        # A task has only the checks that still ran.
        unchecked = change.changed and (not others or is_for_tests or bool(testing.intersection(names)))
    else:
        # A fix stands on the failures that it cured, but "nothing to fix" needs the test runner to have run.
        unchecked = not change.changed and is_for_tests
    return _experiment("refuted" if unchecked else "inconclusive", _summary(broken, stopped, idle), names)


def _summary(broken: Sequence[CheckResult], stopped: Sequence[CheckResult], idle: Sequence[CheckResult]) -> str:
    sentences = [f"`{result.name}` runs no test: all are skipped, or none is found." for result in idle]
    for result in stopped:
        crashed = [failure.test_id for failure in result.failures if failure.test_id]
        where = f", at `{crashed[0]}`" if len(crashed) == 1 else ""
        sentences.append(f"The runner of `{result.name}` ends early{where}, so the tests after that never run.")
    if broken:
        printed = one_line(clip(last_words(broken[0].output), _SHOWN_CHARACTERS)) or "nothing"
        names = _named([result.name for result in broken])
        sentences.append(f"{names} broke before it tested anything, so it vouches for nothing. It printed: {printed}")
    return " ".join(sentences)


def _named(checks: Sequence[str]) -> str:
    return listed([f"`{name}`" for name in checks])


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
