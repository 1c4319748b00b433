"""What a run will use: the settings, completed by detection."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from maf_ci.checks.bridge import venv_in
from maf_ci.checks.detect.commands import tool_of
from maf_ci.checks.detect.downloads import with_downloads
from maf_ci.checks.detect.node import has_dependencies
from maf_ci.checks.detect.pins import pin_of
from maf_ci.checks.detect.python import normal_name
from maf_ci.checks.detect.python_install import add_install
from maf_ci.checks.detect.survey import Survey, in_folder, install_command, survey
from maf_ci.checks.detect.tree import DetectedProject, Tree
from maf_ci.config.checks import CheckSpec, Generator
from maf_ci.config.settings import Settings

_USES = {
    "python": re.compile(
        r"(?<![\w/.-])(?:python[\d.]*|pytest|mypy|tox|coverage|flake8|black|isort|pylint|pyright|pre-commit|poetry|make)\b"
    ),
    "node": re.compile(
        r"\b(?:np[mx]|pnpm|yarn|node|node_modules|jest|vitest|mocha|ava|uvu|eslint|prettier|biome|tsc|make)\b"
    ),
}
_ONLY_WHEN_INSTALLED = re.compile(r"entry[-_]points|ext[-_]modules|maturin|scikit.build|mesonpy")
# A copy of one of these on PATH would stand in for the version that the project's lock file names.
_NODE_TOOLS = {"eslint": "eslint", "prettier": "prettier", "typescript": "tsc", "@biomejs/biome": "biome"}


@dataclass(frozen=True)
class CheckPlan:
    """The setup, checks and generators that a run will use, with notes on what was detected."""

    setup: str
    checks: tuple[CheckSpec, ...]
    generators: tuple[Generator, ...]
    detected: tuple[str, ...] = ()
    guessed_setup: bool = False
    """Detection chose the setup, now or for `maf init`, and nobody has edited it."""
    guessed_checks: bool = False
    may_be_needless: bool = False
    """The setup is only for checks that cannot run without it."""
    fallbacks: tuple[str, ...] = ()
    """What to try once a guessed setup has failed."""
    uninstalled: Mapping[str, str] = field(default_factory=dict)
    """The detected commands that were dropped, each with the reason."""


def plan_for(tree: Tree, settings: Settings, checkout: Path) -> CheckPlan:
    if settings.checks is not None and settings.setup == "":
        return CheckPlan("", settings.checks, settings.generate)
    if settings.checks is not None and settings.setup is not None:
        return _as_configured(survey(tree), settings.setup, settings.checks, settings.generate)
    # Checks that call the test runner themselves need it installed, and not tox.
    found = survey(tree, past_tox=bool(settings.checks) and not any("tox" in one.run for one in settings.checks or ()))
    lacking = _lacking(found, settings, checkout) if settings.setup is None else []
    uninstalled: dict[str, str] = {}
    if settings.setup is None and settings.checks is None:
        for project in found.projects:
            if project.stack == "python" and project not in lacking:
                uninstalled |= _drop_uninstalled(project, checkout)
    checks = found.checks if settings.checks is None else settings.checks
    install = install_command(lacking)
    setup = with_downloads(install, tree, checks) if settings.setup is None else settings.setup
    detected = [f"Left out `{command}`: {reason}." for command, reason in uninstalled.items()]
    detected += [f"Detected check {check.name}: {check.run}" for check in checks if settings.checks is None]
    # A generator forbids edits by hand. Someone who wrote a config gets only those that they listed.
    unconfigured = settings.checks is None and "generate" not in settings.model_fields_set
    return CheckPlan(
        setup,
        checks,
        found.generators if unconfigured else settings.generate,
        tuple(detected),
        guessed_setup=settings.setup is None,
        guessed_checks=settings.checks is None,
        may_be_needless=bool(install) and setup == install and not any(map(_must_be_installed, lacking)),
        fallbacks=_fallbacks(lacking),
        uninstalled=uninstalled,
    )


def _as_configured(
    found: Survey, setup: str, checks: tuple[CheckSpec, ...], generators: tuple[Generator, ...]
) -> CheckPlan:
    """What `maf init` wrote is still a guess."""
    if setup != found.setup:
        return CheckPlan(setup, checks, generators)
    fallbacks, unedited = _fallbacks(found.projects), checks == found.checks
    return CheckPlan(setup, checks, generators, guessed_setup=True, guessed_checks=unedited, fallbacks=fallbacks)


def _lacking(found: Survey, settings: Settings, checkout: Path) -> list[DetectedProject]:
    """The projects that the checks use, and for which the user seems to have no environment."""
    checks = found.checks if settings.checks is None else settings.checks
    commands = "\n".join(re.sub(r"^/\S+ -m \w+", "", check.run) for check in checks)
    on_path = "PYTHONPATH" in f"{commands} {settings.env}"
    lacking = []
    for project in found.projects:
        if project.stack not in _USES or not _USES[project.stack].search(commands):
            continue
        if settings.checks and project.stack == "python":
            # The tools to install are those of the user's checks, and not of the detected ones.
            project = replace(project, checks=list(settings.checks))
            add_install(project, found.commands_in(project.tree.folder))
        if not _installed(project, checkout, on_path, settings.checks is None):
            lacking.append(project)
    return lacking


def _fallbacks(projects: Sequence[DetectedProject]) -> tuple[str, ...]:
    return tuple(in_folder(project, command) for project in projects for command in project.fallbacks)


def _must_be_installed(project: DetectedProject) -> bool:
    """Whether its checks could seem to run without an install, and yet give other results."""
    if project.stack == "python":
        manifests = "".join(map(project.tree.text, ("pyproject.toml", "setup.py", "setup.cfg")))
        return _ONLY_WHEN_INSTALLED.search(manifests) is not None
    return any(package in project.needs and shutil.which(program) for package, program in _NODE_TOOLS.items())


def _drop_uninstalled(project: DetectedProject, checkout: Path) -> dict[str, str]:
    """Drops the linters that the user's environment lacks and the project does not pin. Gives each with the reason."""
    venv = venv_in(checkout / project.tree.folder) or venv_in(checkout)
    if not venv:
        return {}
    dropped = {}
    for check in list(project.checks):
        tool = tool_of(check.run)
        at_hand = shutil.which(tool, path=f"{venv}/bin") or (" -m " not in check.run and shutil.which(tool))
        if check.name not in ("tests", "migrations") and tool != "ruff" and not (at_hand or pin_of(tool, project.tree)):
            project.checks.remove(check)
            dropped[check.run] = f"{tool} is not installed"
    return dropped


def _installed(project: DetectedProject, checkout: Path, on_path: bool, detected: bool) -> bool:
    """Whether the user already has an environment for it, which a run then borrows."""
    folder, tree = checkout / project.tree.folder, project.tree
    if project.stack == "node":
        return (folder / "node_modules").is_dir() or not has_dependencies(tree)
    if venv_in(folder) or venv_in(checkout):
        return True
    python = Path(shutil.which("python") or shutil.which("python3") or sys.executable)
    prefix = python.parent.parent if python.parent.name == "bin" else Path(sys.prefix)
    records = list(prefix.glob("lib/python3*/*-packages/*-info"))
    links = (*prefix.glob("lib/python3*/*-packages/*.pth"), *prefix.glob("lib/python3*/*-packages/__editable__*.py"))
    if any(re.search(re.escape(bytes(folder)) + rb"(?![\w.-])", link.read_bytes()) for link in links):
        return True
    present = {normal_name(record.stem.partition("-")[0]) for record in records}
    if not tree.has("pyproject.toml", "setup.py", "requirements.txt", "tox.ini"):
        # Plain scripts need only the test runner that maf chose for them, which the action's container lacks.
        recorded = python.parent.name == "bin" and "pytest" in present
        return not detected or "pytest" not in project.needs or recorded or _has_pytest(python)
    packaged = tree.has("setup.py") or not tree.toml("pyproject.toml").keys().isdisjoint({"project", "build-system"})
    settings = "".join(map(tree.text, ("pyproject.toml", "pytest.ini", "conftest.py", "tests/conftest.py")))
    on_path = on_path or "pythonpath" in settings or "sys.path" in settings
    if packaged and tree.matching(r"src/.*\.py") and not on_path:
        return False
    return all(name in present or (name in ("tox", "pre-commit") and shutil.which(name)) for name in project.needs)


def _has_pytest(python: Path) -> bool:
    """Asks the interpreter, which may be a shim or see other environments. No code of the repository's can load."""
    question = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"
    return subprocess.run([python, "-E", "-c", question], cwd=os.sep, capture_output=True, check=False).returncode == 0
