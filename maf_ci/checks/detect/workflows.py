"""What the repository's own GitHub workflows run on Linux: the best evidence of what its checks are."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from maf_ci.checks.detect.tree import Tree, listed, table

_EXPRESSION = re.compile(r"\$\{\{ *(.*?) *\}\}")
_OTHER_SYSTEM = re.compile(r"windows|macos", re.I)
_ACTIONS = {
    "pre-commit/action": "pre-commit run --all-files",
    "astral-sh/ruff-action": "ruff {args} .",
    "chartboost/ruff-action": "ruff {args} .",
    "psf/black": "black --check .",
}
_NOT_FOR_CHECKS = re.compile(r"release|publish|deploy|bench|fuzz|miri|e2e", re.I)
_FOR_CHECKS = re.compile(r"(?:unit[-_]?)?tests?|lint|checks?|ci", re.I)


@dataclass(frozen=True)
class WorkflowJob:
    """One job of the repository's CI, with its matrix filled in."""

    commands: tuple[tuple[str, str], ...]
    """Each with the folder in which it runs."""
    env: dict[str, str]
    services: dict[str, Any]
    actions: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class CiStep:
    """One command of a workflow's step, or the action that the step uses."""

    job: str
    """Such as `ci.yml, job lint`."""
    name: str = ""
    command: str = ""
    folder: str = "."
    action: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    passed_over: str = ""
    """Why detection does not look at it, if it does not."""


def jobs(root: Tree) -> Iterator[WorkflowJob]:
    """Those that a push or a pull request starts. A matrix gives its first combination for Linux."""
    for file in workflow_files(root):
        workflow = root.yaml(file)
        for name, job in _filled_jobs(workflow):
            if not _why_not_the_job(file, workflow, name, job):
                yield _job(workflow, job)


def ci_steps(root: Tree) -> Iterator[CiStep]:
    """Every step of every workflow, whether or not detection looks at it."""
    for file in workflow_files(root):
        workflow = root.yaml(file)
        for name, job in _filled_jobs(workflow):
            place = f"{posixpath.basename(file)}, job {name}"
            reason = _why_not_the_job(file, workflow, name, job)
            if "uses" in job:
                yield CiStep(place, action=str(job["uses"]), passed_over=reason)
            for step in map(table, listed(job.get("steps"))):
                title, action = str(step.get("name", "")), str(step.get("uses", ""))
                for folder, command in _commands(workflow, job, step) or [(".", "")]:
                    if command or action:
                        inputs = table(step, "with")
                        yield CiStep(place, title, command, folder, action, inputs, reason or _why_not_the_step(step))


def workflow_files(root: Tree) -> list[str]:
    """Without maf's own. The likeliest to hold the checks come first."""
    files = root.matching(r"\.github/workflows/(?!maf[-.])[^/]+\.ya?ml")
    return sorted(files, key=lambda file: not re.search(r"/(?:ci|tests?|main)\.", file))


def _filled_jobs(workflow: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, job in table(workflow, "jobs").items():
        if isinstance(job, dict):
            yield str(name), _filled(job, _matrix(job))


def _why_not_the_job(file: str, workflow: dict[Any, Any], name: str, job: dict[str, Any]) -> str:
    if not _starts_on_a_change(workflow):
        return "no push or pull request starts the workflow"
    if _NOT_FOR_CHECKS.search(name) or (_NOT_FOR_CHECKS.search(file) and not _FOR_CHECKS.fullmatch(name)):
        return "the job's name suggests a release, a benchmark, fuzzing or end-to-end tests"
    if _OTHER_SYSTEM.search(str(job.get("runs-on"))):
        return "it does not run on Linux"
    return "CI lets it fail" if job.get("continue-on-error") is True else ""


def _starts_on_a_change(workflow: dict[Any, Any]) -> bool:
    # YAML reads a bare `on` as true.
    events = workflow.get("on", workflow.get(True))
    push = table(events, "push")
    only_tags = "tags" in push and not any(str(key).startswith("branches") for key in push)
    return bool(re.search(r"pull_request|workflow_call", str(events)) or ("push" in str(events) and not only_tags))


def _matrix(job: dict[str, Any]) -> dict[str, str]:
    matrix = table(job, "strategy", "matrix")
    values: dict[str, object] = {}
    options = [(key, option) for key, column in matrix.items() if key != "exclude" for option in listed(column)]
    for key, option in sorted(options, key=lambda pair: pair[0] == "include"):
        if _OTHER_SYSTEM.search(str(option)):
            continue
        if key != "include":
            values.setdefault(key, option)
        elif not values:
            values.update(table(option))
    nested = {f"{key}.{inner}": item for key, value in values.items() for inner, item in table(value).items()}
    return {f"matrix.{key}": str(value) for key, value in {**values, **nested}.items()}


def _filled(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return _EXPRESSION.sub(lambda found: values.get(found[1], found[0]), value) if isinstance(value, str) else value


def _job(workflow: dict[str, Any], job: dict[str, Any]) -> WorkflowJob:
    env = {**table(workflow, "env"), **table(job, "env")}
    steps = [step for step in map(table, listed(job.get("steps"))) if not _why_not_the_step(step)]
    commands = []
    for step in steps:
        if re.search(r"test|jest|tox", str(step.get("run", ""))):
            env |= table(step, "env")
        commands += _commands(workflow, job, step)
    literal = {str(name): _as_text(value) for name, value in env.items() if "${{" not in str(value)}
    return WorkflowJob(
        tuple(commands), literal, table(job, "services"), tuple(step for step in steps if "uses" in step)
    )


def _commands(workflow: dict[str, Any], job: dict[str, Any], step: dict[str, Any]) -> list[tuple[str, str]]:
    """Each with the folder in which it runs."""
    default = {**table(workflow, "defaults", "run"), **table(job, "defaults", "run")}.get("working-directory", ".")
    action = _ACTIONS.get(str(step.get("uses", "")).partition("@")[0], "")
    script = str(step.get("run") or action.format(args=table(step, "with").get("args", "check")))
    folder = str(step.get("working-directory", default))
    commands = []
    for line in re.split(r"\n|&&", re.sub(r"\s*\\\n\s*", " ", script)):
        line = line.partition(" #")[0].strip()
        if line.startswith("cd "):
            folder = f"{folder}/{line[3:].strip()}"
        elif line and not line.startswith("#") and line not in ("then", "else", "fi", "do", "done", "esac", "}"):
            commands.append((posixpath.normpath(folder), line))
    return commands


def _why_not_the_step(step: dict[str, Any]) -> str:
    condition = str(step.get("if", ""))
    if _OTHER_SYSTEM.search(condition) and "!" not in condition:
        return "it does not run on Linux"
    if "failure()" in condition:
        return "it runs only after a failure"
    return "CI lets it fail" if step.get("continue-on-error") is True else ""


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
