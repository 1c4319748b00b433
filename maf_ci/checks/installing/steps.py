"""Takes a `setup` command apart: which of it only installs, and how to fetch without running the project's code."""

import re
import shlex
from collections.abc import Iterator

from maf_ci.checks.detect.python_install import own_requirements
from maf_ci.checks.detect.tree import Tree, table

# Quoted text, brackets and operators. All else is passed over.
_TOKEN = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|&&|\|\||[();&|\n#`{]|<<""", re.S)
_SEPARATOR = ("&&", "||", ";", "\n", "(", ")")
_CHANGES_THE_SHELL = re.compile(r"(?:cd|export|set|source|\.|unset|umask|alias|exec|eval|trap|pushd)\s|\w+=\S*$")
# These leave all their work in the run's own folders, so a copy of those is as good as running them.
_ONLY_INSTALLS = re.compile(
    r"(?:\w+=\S* +)*(?:uv run --no-sync +)?(?:\S*/)?(?:python[\d.]* -m +)?"
    r"(?:(?:pip3?|poetry|pdm|pipenv|pipx|bundle|composer|corepack|uv pip|uv tool|uv python)"
    r" +(?:-\S+ +)*(?:install|sync)"
    r"|uv +(?:sync|venv)|venv|virtualenv|ensurepip|(?:npm|pnpm|yarn|bun) +(?:-\S+ +)*(?:ci|i|install|add|fetch)"
    r"|yarn(?= +--|$)|corepack +(?:enable|prepare)|go mod download|cargo fetch|dotnet restore|mvnw? .*go-offline"
    r"|pre[-_]commit install-hooks|tox .*--notest|playwright install|.* --version$"
    r"|command -v|true|cd|export|set|(?:source|\.) +\S+/activate)(?: .*)?",
    re.S,
)
_OPTIONAL = re.compile(r"\|\| true\)$")
_LIFECYCLE_SCRIPTS = {"preinstall", "install", "postinstall", "prepare", "prepublish"}


def steps_of(setup: str) -> list[str]:
    """The parts between `&&`, where each can run in a shell of its own. Otherwise the whole."""
    setup = setup.strip()
    steps, depth, start = [], 0, 0
    for token in _TOKEN.finditer(setup):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        elif depth == 0 and token[0] == "&&":
            steps.append(setup[start : token.start()].strip())
            start = token.end()
        elif depth == 0 and token[0][0] not in "'\"\\":
            return [setup]
    steps.append(setup[start:].strip())
    if any(map(_CHANGES_THE_SHELL.match, steps)):
        return [setup]
    return list(filter(None, steps))


def split_off_installs(setup: str) -> tuple[str, str]:
    """The steps at the start that only install, and the rest, which may build or prepare a database."""
    steps = steps_of(setup)
    count = next((index for index, step in enumerate(steps) if not _only_installs(step)), len(steps))
    return " && ".join(steps[:count]), " && ".join(steps[count:])


def is_optional(step: str) -> bool:
    """Whether it was written so that its failure does not fail `setup`."""
    return _OPTIONAL.search(step) is not None


def noting_failures(installs: str, mark: str) -> str:
    """The same command, in which an optional step that fails creates the file `mark`."""
    return " && ".join(_OPTIONAL.sub(f"|| : >{mark})", step) for step in steps_of(installs))


def dependencies_only(installs: str, tree: Tree) -> str:
    """A command that fetches what the first installer would, and builds nothing of the project's.

    Empty where the installer runs none of the project's code anyway, or where maf knows no such command.
    """
    steps = steps_of(installs)
    before = [step for step in steps[:1] if step.startswith(("(command -v ", "npm install --global "))]
    first = "".join(steps[len(before) : len(before) + 1])
    if len(list(_commands_in(first))) != 1 or re.search(r"[$*~<>(]", re.sub(r"'[^']*'", "", first)):
        return ""
    if re.match(r"uv sync\b", first) and _builds_itself(tree):
        return f"{first} --no-install-workspace"
    runs_scripts = re.match(r"npm (?:ci|install)\b|pnpm (?:i|install)\b", first) and "--ignore-scripts" not in first
    if runs_scripts and _has_install_scripts(tree):
        return " && ".join([*before, f"{first} --ignore-scripts"])
    pip = re.fullmatch(r"(.*\bpip install.*?) (?:-e )?['\"]?\.(?:\[([\w,-]+)\])?['\"]?( .*)?", first)
    requirements = own_requirements(tree, (pip[2] or "").split(",")) if pip else []
    if pip and (requirements or pip[3]):
        return f"{pip[1]} {shlex.join(requirements)}{pip[3] or ''}"
    return ""


def _only_installs(step: str) -> bool:
    return "$(" not in step and "`" not in step and all(map(_ONLY_INSTALLS.fullmatch, _commands_in(step)))


def _commands_in(step: str) -> Iterator[str]:
    """Its simple commands. A pipe's later half counts as one."""
    start = 0
    ends = [token for token in _TOKEN.finditer(f"{step}\n") if token[0] in (*_SEPARATOR, "|")]
    for token in ends:
        command = step[start : token.start()].strip()
        start = token.end()
        if command and not command.startswith("#"):
            yield command


def _builds_itself(tree: Tree) -> bool:
    return any("build-system" in tree.toml(file) for file in tree.matching(r"(?:.*/)?pyproject\.toml"))


def _has_install_scripts(tree: Tree) -> bool:
    manifests = map(tree.json, tree.matching(r"(?:.*/)?package\.json"))
    return any(_LIFECYCLE_SCRIPTS & table(manifest, "scripts").keys() for manifest in manifests)
