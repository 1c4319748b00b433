"""What a run will use: the settings, completed by detection."""

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from maf_ci.checks.bridge import venv_in
from maf_ci.checks.detect.node import has_dependencies
from maf_ci.checks.detect.python import normal_name
from maf_ci.checks.detect.survey import install_command, survey
from maf_ci.checks.detect.tree import Project, Tree
from maf_ci.config.checks import CheckSpec, Generator
from maf_ci.config.settings import Settings

_USES = {
    "python": re.compile(
        r"(?<![\w/.-])(?:python[\d.]*|pytest|mypy|tox|coverage|flake8|black|pre-commit|poetry|make)\b"
    ),
    "node": re.compile(r"\b(?:np[mx]|pnpm|yarn|node|node_modules|jest|vitest|eslint|prettier|tsc|make)\b"),
}


@dataclass(frozen=True)
class Plan:
    setup: str
    checks: tuple[CheckSpec, ...]
    generators: tuple[Generator, ...]
    detected: tuple[str, ...] = ()


def plan_for(tree: Tree, settings: Settings, checkout: Path) -> Plan:
    if settings.checks is not None and settings.setup is not None and "generate" in settings.model_fields_set:
        return Plan(settings.setup, settings.checks, settings.generate)
    found = survey(tree)
    checks = found.checks if settings.checks is None else settings.checks
    generators = settings.generate if "generate" in settings.model_fields_set else found.generators
    setup = settings.setup
    detected = [f"Detected check {check.name}: {check.run}" for check in checks if settings.checks is None]
    if setup is None:
        commands = "\n".join(re.sub(r"^/\S+ -m \w+", "", check.run) for check in checks)
        used = [
            project for project in found.projects if project.stack in _USES and _USES[project.stack].search(commands)
        ]
        setup = install_command(
            [
                project
                for project in used
                if not _installed(project, checkout, "PYTHONPATH" in f"{commands} {settings.env}")
            ]
        )
        detected = [f"Detected setup: {setup}", *detected] if setup else detected
    return Plan(setup, checks, generators, tuple(detected))


def _installed(project: Project, checkout: Path, on_path: bool) -> bool:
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
    if not tree.has("pyproject.toml", "setup.py", "requirements.txt", "tox.ini"):
        return True
    packaged = tree.has("setup.py") or not tree.toml("pyproject.toml").keys().isdisjoint({"project", "build-system"})
    settings = "".join(map(tree.text, ("pyproject.toml", "pytest.ini", "conftest.py", "tests/conftest.py")))
    on_path = on_path or "pythonpath" in settings or "sys.path" in settings
    if packaged and tree.matching(r"src/.*\.py") and not on_path:
        return False
    present = {normal_name(record.stem.partition("-")[0]) for record in records}
    return all(name in present or (name in ("tox", "pre-commit") and shutil.which(name)) for name in project.needs)
