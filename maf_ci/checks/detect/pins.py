"""The versions of Python's linters and formatters that a project pins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from maf_ci.checks.detect.python import group_requirements, normal_name
from maf_ci.checks.detect.tree import Tree, listed, table
from maf_ci.checks.detect.workflows import ci_steps
from maf_ci.checks.manifests import MANIFEST
from maf_ci.config.checks import CheckSpec

# packaging is slow to import, and only a check that runs one of these tools needs it.
if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_TOOL = re.compile(r"(?<![\w/.-])(ruff|black|isort|flake8|pylint|mypy|pyright)(?![\w/.@=-])")
_HOOK_REPOSITORY = re.compile(r"/(?:mirrors-)?(\w+?)(?:-pre-commit(?:-mirror)?|-python)?(?:\.git)?/?$", re.I)
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_REQUIREMENT_FILE = r"(?:[^/]+/)?[^/]*(?:requirements|constraints)[^/]*\.txt|requirements/[^/]+\.txt"
PIN_FILE = re.compile(
    rf"(?:^|/)(?:\.pre-commit-config\.yaml|\.?ruff\.toml|tox\.ini|pylock\.toml|Makefile)$|^\.github/|{MANIFEST.pattern}"
)
"""Every file that `pins_for` may read."""
_VERSION = r"v?(\d+(?:\.\d+)+(?:[a-z]+\d+)?)"


@dataclass(frozen=True)
class Pin:
    """The versions of a tool that a project allows, and the file that says so."""

    tool: str
    versions: "SpecifierSet"
    source: str

    @property
    def requirement(self) -> str:
        return f"{self.tool}{self.versions}"

    @property
    def is_exact(self) -> bool:
        return any(one.operator == "==" and "*" not in one.version for one in self.versions)


def pins_for(check: CheckSpec, root: Tree) -> list[Pin]:
    """For the tools that a check or its fixer runs, itself or through make."""
    tree = root.below(check.cwd)
    commands = f"{check.run}\n{check.fix or ''}"
    for target in re.findall(r"\bmake +([\w-]+)", commands):
        commands += "".join(re.findall(rf"^{target} *:.*((?:\n\t.*)+)", tree.text("Makefile"), re.M))
    # These bring tools of their own.
    commands = re.sub(r"\b(?:pre-commit run|[tn]ox|uvx|pipx run)\b[^;&|\n]*", "", commands)
    found = (pin_of(tool, tree) for tool in dict.fromkeys(_TOOL.findall(commands)))
    return [pin for pin in found if pin]


def pin_of(tool: str, tree: Tree) -> Pin | None:
    """One exact version comes before any range. Among those, what CI installs by name comes first."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    trees = [tree] if tree is tree.top else [tree, tree.top]
    written = list(_in_workflows(tool, tree.top))
    for search in (_in_locks, _in_manifests, _in_hooks):
        written += [one for place in trees for one in search(tool, place)]
    pins = []
    for versions, source in written:
        try:
            pins.append(Pin(tool, SpecifierSet(versions), source))
        except InvalidSpecifier:
            continue
    return min((pin for pin in pins if pin.versions), key=lambda pin: not pin.is_exact, default=None)


def _in_workflows(tool: str, root: Tree) -> Iterator[tuple[str, str]]:
    for step in ci_steps(root):
        if step.passed_over:
            continue
        source = step.job.partition(",")[0]
        named = re.search(rf"(?<![\w/.-]){tool}(?:\[\w+\])?(?:@{_VERSION}|([=~<>]=?\d[\w.*,<>=]*))", step.command)
        if named:
            yield named[2] or f"=={named[1]}", source
        action, _, ref = step.action.partition("@")
        if action.rpartition("/")[2] in (tool, f"{tool}-action"):
            # Black's action installs the release that it is part of.
            default = ref if action == "psf/black" else ""
            yield _as_specifier(step.inputs.get("version", default)), source


def _in_locks(tool: str, tree: Tree) -> Iterator[tuple[str, str]]:
    # A lock file can be megabytes long, and parsing it would slow every run.
    for lock in _LOCKS:
        for version in re.findall(rf'^name = "{tool}"\nversion = "([^"]+)"', tree.text(lock), re.M)[-1:]:
            yield f"=={version}", tree.path(lock)
    for section in ("develop", "default"):
        yield str(table(tree.json("Pipfile.lock"), section, tool).get("version", "")), tree.path("Pipfile.lock")


def _in_manifests(tool: str, tree: Tree) -> Iterator[tuple[str, str]]:
    document = tree.toml("pyproject.toml")
    settings = {"pyproject.toml": table(document, "tool", tool)}
    if tool == "ruff":
        settings |= {name: tree.toml(name) for name in ("ruff.toml", ".ruff.toml")}
    for name, keys in settings.items():
        yield _as_specifier(keys.get("required-version", "")), tree.path(name)
    lines = [line for name in table(document, "dependency-groups") for line in group_requirements(tree, name)]
    for extra in table(document, "project", "optional-dependencies").values():
        lines += map(str, listed(extra))
    lines += map(str, listed(table(document, "tool", "uv").get("dev-dependencies")))
    yield from ((versions, tree.path("pyproject.toml")) for versions in _required(tool, lines))
    for file in (*tree.matching(_REQUIREMENT_FILE), "setup.cfg", "tox.ini"):
        yield from ((versions, tree.path(file)) for versions in _required(tool, tree.text(file).splitlines()))


def _in_hooks(tool: str, tree: Tree) -> Iterator[tuple[str, str]]:
    config = ".pre-commit-config.yaml"
    for entry in map(table, listed(tree.yaml(config).get("repos"))):
        named = _HOOK_REPOSITORY.search(str(entry.get("repo", "")))
        if named and named[1].lower() == tool:
            revision = str(entry.get("rev", ""))
            # `pre-commit autoupdate --freeze` writes a commit, with the version in a comment.
            frozen = re.search(rf"{re.escape(revision)}['\"]? +# *(?:frozen: *)?(\S+)", tree.text(config))
            yield _as_specifier(revision) or _as_specifier(frozen[1] if frozen else ""), tree.path(config)


def _required(tool: str, lines: Sequence[str]) -> Iterator[str]:
    from packaging.requirements import InvalidRequirement, Requirement

    for line in lines:
        if tool not in line.lower():
            continue
        try:
            requirement = Requirement(re.split(r" #| --|\\", line.removeprefix("deps =").strip())[0])
        except InvalidRequirement:
            continue
        if normal_name(requirement.name) == tool and not requirement.marker:
            yield str(requirement.specifier)


def _as_specifier(value: object) -> str:
    """Takes `0.4.1`, `v0.4.1` or a range. A branch or `latest` pins nothing."""
    text = str(value).strip()
    version = re.fullmatch(_VERSION, text)
    if version:
        return f"=={version[1]}"
    return text if text.startswith(("=", "<", ">", "~")) else ""
