"""The steps of a repository's CI that maf does not run, each with the reason."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maf_ci.checks.detect.commands import kind_of, without_launcher
from maf_ci.checks.detect.survey import Survey, as_check, why_unusable
from maf_ci.checks.detect.tree import Tree, table
from maf_ci.checks.detect.workflows import CiStep, ci_steps, workflow_files
from maf_ci.config.checks import CheckSpec

_OTHER_CI = (".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", "azure-pipelines.yml", "Jenkinsfile")
_INSTALLS = re.compile(
    r"\b(?:pip[3x]?|poetry|pdm|pipenv|npm|pnpm|yarn|uv tool|uv python) +(?:install|ci|i|add)\b|\buv (?:sync|venv)\b"
    r"|^yarn(?: +--.*)?$|\bgo (?:get|mod download)\b|\bcargo fetch\b|\bcorepack\b|-m venv\b"
)
_SYSTEM = re.compile(r"^sudo\b|\b(?:apt|apt-get|brew|docker|rustup)\b")
_RUNNER_ACTION = re.compile(
    r"/(?:checkout|cache|setup\b|action-setup|\w+-artifact)|toolchain|rust-cache|codecov|coveralls"
)


@dataclass(frozen=True)
class LeftOut:
    """A step of CI that no check stands for."""

    job: str
    step: str
    reason: str


def left_out(found: Survey, setup: str, checks: Sequence[CheckSpec], dropped: Mapping[str, str] = {}) -> list[LeftOut]:
    """`dropped` holds the commands of detected checks that will not run, each with the reason."""
    steps = _unread_files(found.root)
    for step in ci_steps(found.root):
        reason = _reason(step, found, setup, checks, dropped)
        if reason:
            what = f"`{step.command}`" if step.command else step.action
            steps.append(LeftOut(step.job, f"{what} ({step.name})" if step.name else what, reason))
    return list(dict.fromkeys(steps))


def listing(steps: Sequence[LeftOut]) -> list[str]:
    """Lines for a person to read, with each reason once."""
    by_reason: dict[str, list[str]] = {}
    for one in steps:
        by_reason.setdefault(one.reason, []).append(f"  {one.job}: {one.step}")
    return [line for reason, lines in by_reason.items() for line in (f"Because {reason}:", *lines)]


def _unread_files(root: Tree) -> list[LeftOut]:
    unread = [LeftOut(file, "every step", "maf reads only GitHub's workflows") for file in _OTHER_CI if root.has(file)]
    for file in workflow_files(root):
        if not table(root.yaml(file), "jobs"):
            unread.append(LeftOut(posixpath.basename(file), "every step", "the file is not a valid workflow"))
    return unread


def _reason(step: CiStep, found: Survey, setup: str, checks: Sequence[CheckSpec], dropped: Mapping[str, str]) -> str:
    """Empty for a step that maf runs."""
    projects = [project for project in found.projects if project.tree.folder == step.folder]
    candidate = next(filter(None, (as_check(project, step.command) for project in projects)), None)
    spellings = {_plain(step.command), _plain(candidate.run if candidate else step.command)}
    here = [check for check in checks if check.cwd == step.folder]
    parts = [part for check in here for part in check.run.split("&&")] + setup.split("&&")
    if step.command and not spellings.isdisjoint(map(_plain, parts)):
        return ""
    if step.passed_over:
        return step.passed_over
    if not step.command:
        return _why_not_the_action(step.action)
    if candidate and candidate.run in dropped:
        return dropped[candidate.run]
    if candidate and any(check.name.partition(":")[0] == candidate.name for check in here):
        return f"another command is the `{candidate.name}` check; add it to `checks` if it finds more"
    if candidate:
        return "`checks` in .maf/config.yaml does not list it"
    return _why_not_the_command(step, bool(projects), checks)


def _why_not_the_action(action: str) -> str:
    if _RUNNER_ACTION.search(action):
        return "it prepares the runner, or uploads from it"
    if ".github/workflows/" in action:
        return "it calls another workflow"
    return "maf cannot run an action; add the same command to `checks` if it is a check"


def _why_not_the_command(step: CiStep, has_project: bool, checks: Sequence[CheckSpec]) -> str:
    if _SYSTEM.search(step.command):
        return "it needs or changes the system, which the sandbox does not allow"
    if _INSTALLS.search(step.command):
        return "it installs, and `setup` or your own environment takes its place"
    if why_unusable(step.command):
        return why_unusable(step.command)
    if not has_project and step.folder != ".":
        return "no project was detected in its folder; add it to `checks` with a `cwd`"
    if kind_of(step.command):
        return "no project of its language was detected in its folder; add it to `checks`"
    if re.match(r"(?:npm|pnpm|yarn)\b.*\b(?:test|lint)", step.command) and any(check.paths for check in checks):
        return "the workspace's packages have checks of their own"
    return "maf does not know it as a check; add it to `checks` if it is one"


def _plain(command: str) -> str:
    """Without the differences that do not change what runs."""
    command = re.sub(r"^\(| \|\| true\)$", "", command.strip())
    command = re.sub(r"^python[\d.]* -m ", "", without_launcher(command))
    return re.sub(r"^(npm|pnpm|yarn) run ", r"\1 ", command)
