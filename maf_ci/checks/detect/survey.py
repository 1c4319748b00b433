"""Puts together what the files suggest and what the workflows run."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from maf_ci.checks.detect.commands import fixer_of, kind_of, kind_of_task, tool_of, unwrapped, without_launcher
from maf_ci.checks.detect.downloads import with_downloads
from maf_ci.checks.detect.node import add_build, keep_scripts_off, node_projects, script_check, with_npx_if_needed
from maf_ci.checks.detect.others import compiled_projects, make_project
from maf_ci.checks.detect.python import TOX, python_projects
from maf_ci.checks.detect.python_install import add_install
from maf_ci.checks.detect.tree import DetectedProject, Tree
from maf_ci.checks.detect.workflows import WorkflowJob, jobs
from maf_ci.config.checks import CheckSpec, Generator

Named = TypeVar("Named", CheckSpec, Generator)
_STACKS = (
    ("rust", r"cargo\b"),
    ("go", r"go\b"),
    ("node", r"(?:np[mx]|pnpm|yarn|node|jest|vitest|mocha|ava|uvu|tape?|eslint|prettier|biome|(?:vue-)?tsc)\b"),
)
_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) +(?:run(?:-script)? +)?([\w:-]+)(?: +-.*)?")
_UNUSABLE = (
    (r"\$", "it uses a value that only the runner has"),
    (r"--exit-zero|\|\| *(?:true|:)", "CI lets it fail"),
    (r"[|<>;`]", "it is part of a shell script"),
    (r"--target\b|cargo \+", "it needs another toolchain"),
    (r"--no-run|--version|--collect-only", "it checks nothing"),
    (r"--fix\b|--write\b", "it rewrites files"),
)
_FOR_CI_ONLY = re.compile(
    r" --(?:output-format|reporter|format)[ =]github\S*| --show-diff-on-failure| --color[ =]always"
)


@dataclass(frozen=True)
class Survey:
    """All that detection found in a repository: its projects, and the CI jobs that check them."""

    root: Tree
    projects: tuple[DetectedProject, ...]
    jobs: tuple[WorkflowJob, ...]
    """The workflow jobs that run checks."""

    @property
    def checks(self) -> tuple[CheckSpec, ...]:
        return _named_apart([(project.stack, check) for project in self.projects for check in project.checks])

    @property
    def setup(self) -> str:
        """What installs every project from nothing."""
        return with_downloads(install_command(self.projects), self.root, self.checks)

    @property
    def generators(self) -> tuple[Generator, ...]:
        return _named_apart([(project.stack, one) for project in self.projects for one in project.generators])

    def commands_in(self, folder: str) -> list[str]:
        return _commands_in(folder, self.jobs)


def survey(root: Tree, *, past_tox: bool = False) -> Survey:
    """`past_tox` keeps a test runner that the files show, where the workflows reach it through tox."""
    projects = [*python_projects(root), *node_projects(root), *compiled_projects(root)]
    if not any(check.name == "tests" for project in projects for check in project.checks):
        projects += make_project(root)
    found = list(jobs(root))
    used = [job for job in found if any(_adopted(project, [job]) for project in projects)]
    for project in projects:
        adopted = _adopted(project, used)
        if adopted:
            if past_tox and "tests" in adopted and adopted["tests"].run == TOX:
                adopted |= {check.name: check for check in project.checks if check.name == "tests"}
            # What CI does not run may never have passed. Tests stay, and so do a workspace's own checks.
            kept = [check for check in project.checks if check.name in ("tests", "migrations") or check.paths]
            kept = [check for check in kept if check.name not in adopted]
            project.checks = sorted([*adopted.values(), *kept], key=lambda check: check.name == "tests")
        if project.tree.folder != ".":
            everything = (f"/{project.tree.folder}/",)
            project.checks = [check.model_copy(update={"paths": check.paths or everything}) for check in project.checks]
        commands = _commands_in(project.tree.folder, used)
        if project.stack == "python":
            add_install(project, commands)
        elif project.stack == "node":
            keep_scripts_off(project, commands)
            add_build(project, commands)
    kept_projects = tuple(project for project in projects if project.checks or project.stack != "node")
    return Survey(root, kept_projects, tuple(used))


def install_command(projects: Sequence[DetectedProject]) -> str:
    return " && ".join(in_folder(project, project.install) for project in projects if project.install)


def in_folder(project: DetectedProject, command: str) -> str:
    folder = project.tree.folder
    return command if folder == "." else f"(cd {shlex.quote(folder)} && {command})"


def why_unusable(command: str) -> str:
    """Why a workflow's command cannot serve as a check, whatever it runs. Empty if it can."""
    return next((reason for pattern, reason in _UNUSABLE if re.search(pattern, command)), "")


def _commands_in(folder: str, found: Sequence[WorkflowJob]) -> list[str]:
    return [line for job in found for place, line in job.commands if place == folder]


def _adopted(project: DetectedProject, found: Sequence[WorkflowJob]) -> dict[str, CheckSpec]:
    adopted: dict[str, CheckSpec] = {}
    for line in _commands_in(project.tree.folder, found):
        check = as_check(project, line)
        if not check:
            continue
        first, tool = adopted.setdefault(check.name, check), tool_of(check.run)
        # A second linter is a check of its own. A second run of the tests is usually another column of a matrix.
        if check.name != "tests" and kind_of(check.run) and kind_of(first.run) and tool != tool_of(first.run):
            adopted.setdefault(tool, check.model_copy(update={"name": tool}))
    return adopted


def as_check(project: DetectedProject, line: str) -> CheckSpec | None:
    """The check that a workflow's command is, in this project's folder."""
    command = without_launcher(_FOR_CI_ONLY.sub("", line))
    bare, tree = unwrapped(command), project.tree
    stack = next((stack for stack, pattern in _STACKS if re.match(pattern, bare)), "python")
    if stack != project.stack and not (bare.startswith("make ") and project.stack == "make"):
        return None
    if re.match(r"tox\b", bare):
        return _tox_check(project, bare)
    if why_unusable(command):
        return None
    script = _SCRIPT.fullmatch(command)
    if stack == "node" and script:
        kind = kind_of_task(script[1])
        if kind:
            return script_check(tree, kind, script[1], command)
        # pnpm and yarn run a program where no script has its name.
        command = command[script.start(1) :] if not command.startswith("npm") else command
    kind = kind_of_task(bare[5:]) if project.stack == "make" else kind_of(command)
    command = with_npx_if_needed(tree, command)
    return CheckSpec(name=kind, run=command, fix=fixer_of(command), cwd=tree.folder) if kind else None


def _tox_check(project: DetectedProject, command: str) -> CheckSpec | None:
    chosen = re.search(r" -e ?['\"]?([\w-]+)['\"]?(?: |$)", command)
    if chosen and not re.match(r"py|\d", chosen[1]):
        kind = kind_of_task(chosen[1])
        return CheckSpec(name=kind, run=f"tox -e {chosen[1]}", cwd=project.tree.folder) if kind else None
    # A lock file already gives the tests their environment, and tox would build it again.
    if project.tree.has("uv.lock", "poetry.lock") and any(check.name == "tests" for check in project.checks):
        return None
    # The workflow's environments are tied to its matrix; `py` is the interpreter at hand.
    return CheckSpec(name="tests", run=TOX, cwd=project.tree.folder)


def _named_apart(items: list[tuple[str, Named]]) -> tuple[Named, ...]:
    """`tests`, `tests:packages/api`, or `tests:node` where two stacks share a folder."""
    names = [item.name if item.cwd == "." else f"{item.name}:{item.cwd}" for _, item in items]
    counts = Counter(names)
    return tuple(
        item.model_copy(update={"name": name if counts[name] == 1 else f"{name}:{stack}"})
        for name, (stack, item) in zip(names, items, strict=True)
    )
