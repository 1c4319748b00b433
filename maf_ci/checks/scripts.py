"""Finds the scripts behind a check's command, through `npm test`, make and shell scripts."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from maf_ci.config.checks import CheckSpec

ReadText = Callable[[str], str]
"""Gives a file's text by its path from the root, and an empty one if there is no such file."""

_INTERPRETED = re.compile(
    r"(?:^|[;&|(]|(?<![\w.])(?:(?:ba|z)?sh|python[\d.]*|node|tsx|ruby|perl|run)(?: +-\w+)* )"
    r"(?=\s*(?:\w+=\S* +)*([\w./-]+))",
    re.M,
)
_PYTHON_MODULE = re.compile(r"python[\d.]*(?: +-[A-Za-z]+)* +-m +([\w.]+)")
_INLINE = re.compile(
    r"""(?:(?P<python>python[\d.]*)(?: +-[A-Za-z]+)* +-c|node(?: +--[\w=-]+)* +(?:-e|--eval))"""
    r""" +(?P<word>'[^']*'|"(?:\\.|[^"\\$`])*")(?![^\s;&|)])""",
    re.S,
)
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)(?: +-[\w-]+)* +(?:run(?:-script)? +(?:-[\w-]+ +)*)?([\w:.-]+)")
_ONLY_A_PACKAGE_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) +(?:run +)?(\w[\w:.-]*)")
_MAKE = re.compile(r"\bmake\b([^;&|\n]*)")
_MAKE_RULE = re.compile(r"^(\w[\w./-]*) *:(?![:=])(.*)\n((?:\t.*\n)*)", re.M)
_RECIPE_PREFIX = re.compile(r"^\t[@+-]*", re.M)
_ARGUMENTS = r"(?:[^;&|\n]|>&\d)*"
_STATUS_COUNTS = re.compile(rf"{_ARGUMENTS}(?:&&{_ARGUMENTS})*\Z")
_BETWEEN_STEPS = re.compile(r"&&|[;\n]")
_MAX_COMMANDS = 50
_MAX_STEPS = 1000
_MAX_DEPTH = 12


@dataclass(frozen=True)
class InlineProgram:
    """The program in `python -c "..."` or `node -e "..."`."""

    language: str
    source: str
    start: int
    end: int
    """With `start`, where it stands in the command, quotes included."""


def commands_of(spec: CheckSpec, read: ReadText) -> list[str]:
    """The check's own command, then the package scripts, recipes and shell scripts that it leads to."""
    commands = [spec.run]
    for command in commands:
        for called in _called_by(command, spec.cwd, read):
            if called and called not in commands and len(commands) < _MAX_COMMANDS:
                commands.append(called)
    return commands


def steps_in(command: str) -> list[str]:
    steps = (step.strip() for step in _BETWEEN_STEPS.split(command))
    return [step for step in steps if step and not step.startswith("#")]


def steps_in_order(spec: CheckSpec, read: ReadText) -> list[str]:
    """As the check runs them: the steps of each script or recipe stand in place of the step that calls it."""

    def expanded(command: str, callers: tuple[str, ...]) -> Iterator[str]:
        for step in steps_in(command):
            may_expand = step not in callers and len(callers) < _MAX_DEPTH
            called = "\n".join(_called_by(step, spec.cwd, read)) if may_expand else ""
            yield from expanded(called, (*callers, step)) if steps_in(called) else [step]

    return list(islice(expanded(spec.run, ()), _MAX_STEPS))


def sole_package_script(spec: CheckSpec, read: ReadText) -> tuple[str, str] | None:
    """The name and command of the script, if the check is no more than `npm test` or the like, and it has no hooks."""
    found = _ONLY_A_PACKAGE_SCRIPT.fullmatch(spec.run.strip())
    if found is None:
        return None
    manifest, name = read(from_root("package.json", spec.cwd)), found[1]
    if _package_script(manifest, f"pre{name}") or _package_script(manifest, f"post{name}"):
        return None
    return name, _package_script(manifest, name)


def programs_in(command: str, cwd: str) -> Iterator[tuple[str, int]]:
    """Each path that the command may run as a program, with where its name ends."""
    for found in _INTERPRETED.finditer(command):
        yield from_root(found[1], cwd), found.end(1)


def modules_in(command: str, cwd: str) -> list[str]:
    """The files that `python -m` may run."""
    return [from_root(f"{name.replace('.', '/')}.py", cwd) for name in _PYTHON_MODULE.findall(command)]


def inline_programs(command: str) -> list[InlineProgram]:
    """Leaves out one that the shell would fill in."""
    return [
        InlineProgram("python" if found["python"] else "javascript", shlex.split(found["word"])[0], *found.span("word"))
        for found in _INLINE.finditer(command)
    ]


def status_counts(command: str, name_end: int) -> bool:
    """Whether the command must fail if the program that is named there does. A pipe or `||` could drop its status."""
    is_nested = command.count("(", 0, name_end) > command.count(")", 0, name_end) or "`" in command[:name_end]
    return not is_nested and bool(_STATUS_COUNTS.match(command.rstrip(), name_end))


def from_root(path: str, cwd: str) -> str:
    return posixpath.normpath(posixpath.join(cwd, path))


def _called_by(command: str, cwd: str, read: ReadText) -> Iterator[str]:
    for name in _PACKAGE_SCRIPT.findall(command):
        yield _package_script(read(from_root("package.json", cwd)), name)
    for arguments in _MAKE.findall(command):
        yield from _recipes(read(from_root("Makefile", cwd)), arguments)
    for path, _ in programs_in(command, cwd):
        if path.endswith((".sh", ".bash")):
            yield read(path)


def _package_script(manifest: str, name: str) -> str:
    try:
        return str(json.loads(manifest)["scripts"][name])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def _recipes(makefile: str, arguments: str) -> Iterator[str]:
    rules = _MAKE_RULE.findall(f"{makefile}\n")
    targets = [word for word in arguments.split() if not word.startswith("-") and "=" not in word]
    wanted = [rule for target in targets for rule in rules if rule[0] == target] if targets else rules[:1]
    for _, prerequisites, recipe in wanted:
        if prerequisites.strip():
            yield f"make {prerequisites}"
        yield _RECIPE_PREFIX.sub("", recipe).replace("$(PYTHON)", "python")
