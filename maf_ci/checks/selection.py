"""Turns a model's test filter into a command that a person could run too."""

import re
import shlex
from pathlib import Path

from maf_ci.config.checks import CheckSpec

_TESTS = re.compile(r"test|jest|mocha|\btox\b|\bnox\b|\bspec\b")
_PYTEST = re.compile(r"\bpy\.?test\b(?!.*\bpy\.?test\b)")
_COMPOUND = re.compile(r"[;&|\n`]|\$\(")


def runs_tests(spec: CheckSpec) -> bool:
    return bool(spec.rerun or spec.junit or _TESTS.search(f"{spec.name} {spec.run}"))


def with_tests(spec: CheckSpec, tests: list[str]) -> CheckSpec:
    """The check's `rerun` command for these tests, named from its own folder."""
    local = [test.removeprefix(f"{spec.cwd}/") for test in tests]
    # A test's name is never an option.
    words = shlex.join(f"./{test}" if test.startswith("-") else test for test in local)
    return spec.model_copy(update={"run": (spec.rerun or "").replace("{tests}", words)})


def filtered(spec: CheckSpec, selection: str, root: Path) -> CheckSpec | None:
    """None when the selection names files of another check. A runner that takes no filter runs in full."""
    try:
        words = shlex.split(selection)
    except ValueError:
        words = [selection]
    paths = bool(words) and all(_exists(word, spec, root) for word in words)
    if (
        paths
        and spec.cwd != "."
        and not all(_exists(word.removeprefix(f"{spec.cwd}/"), spec, root / spec.cwd) for word in words)
    ):
        return None
    template = spec.rerun or _template(spec, paths, root)
    if not template or (not paths and selection.lstrip().startswith("-")):
        return spec
    return with_tests(spec.model_copy(update={"rerun": template}), words if paths else [selection])


def _exists(word: str, spec: CheckSpec, root: Path) -> bool:
    file = word.partition("::")[0]
    try:
        return bool(file) and any((folder / file).exists() for folder in (root, root / spec.cwd))
    except (OSError, ValueError):
        return False


def _template(spec: CheckSpec, paths: bool, root: Path) -> str | None:
    command = spec.run.strip()
    if _COMPOUND.search(command):
        return None
    if found := _PYTEST.search(command):
        if not paths:
            return f"{command} -k {{tests}}"
        words = command[found.end() :].split()
        kept = [word for last, word in zip(["", *words], words, strict=False) if not _is_target(last, word, spec, root)]
        return " ".join([command[: found.end()], *kept, "{tests}"])
    if re.search(r"manage\.py test|-m (?:unittest|django test)", command):
        return None if paths and "unittest" not in command else f"{command}{'' if paths else ' -k'} {{tests}}"
    if re.search(r"\b(?:npm|pnpm|yarn|npx|jest|vitest)\b", command):
        separator = " --" if re.match(r"npm (?:run|test)", command) and " -- " not in command else ""
        return f"{command}{separator}{'' if paths else ' -t'} {{tests}}"
    if paths:
        return None
    if re.search(r"\bgo test", command):
        return command.replace("go test", "go test -run {tests}", 1)
    return f"{command} {{tests}}" if "cargo test" in command else None


def _is_target(previous: str, word: str, spec: CheckSpec, root: Path) -> bool:
    takes_value = previous in ("-c", "-p", "-k", "-m", "--cov", "--ignore", "--rootdir", "--deselect", "--cov-config")
    return not takes_value and not word.startswith("-") and _exists(word, spec, root)
