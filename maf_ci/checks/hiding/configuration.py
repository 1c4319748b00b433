"""Edits to what the checks are: their settings, their scripts and the programs that they load."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import iniconfig

from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.scripts import sole_package_script
from maf_ci.config.checks import CheckSpec

_WHOLLY_SETTINGS = re.compile(
    r"\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.?ruff\.toml|\.?mypy\.ini|pyrightconfig\.json|ty\.toml"
    r"|\.flake8|\.?pylintrc|\.isort\.cfg|\.coveragerc|\.pre-commit-config\.ya?ml|\.editorconfig|\.ignore"
    r"|\.(?:eslint|prettier)(?:ignore|rc.*)|eslint-suppressions\.json|biome\.jsonc?|[tj]sconfig.*\.json|\.mocharc.*"
    r"|(?:eslint|prettier|jest|vitest|vite|babel)\.(?:[\w-]+\.)?(?:config|workspace|setup)\.\w+|\.babelrc|\.nycrc.*"
    r"|\.yarnrc(?:\.yml)?|turbo\.json|\.golangci\.\w+|\.?(?:clippy|rustfmt)\.toml|\.rubocop\.yml|\.rspec"
)
_PYTEST_FILE = re.compile(r"\.?pytest\.(?:ini|toml)")
_FOR_OTHER_TOOLS = re.compile(
    r"\.?(?:eslint|prettier|biome|ruff|flake8|pylint|isort|mypy|pyright|pre-commit|editorconfig|golangci|noxfile"
    r"|nycrc|turbo)"
)
_FOR_TEST_RUNNERS = re.compile(
    # An environment of tox, such as `testenv:pytest`, is no section of pytest's.
    r"^(?!testenv).*(?:pytest|coverage|django|hypothesis)"
    r"|^(?:jest|mocha|ava|babel|workspaces)$|^scripts\.(?:\w*install|prepare)$"
)
_FOR_COVERAGE = re.compile(r"\.coveragerc|tool\.coverage|coverage:\w+")
# maf's config and the workflows can set PYTEST_ADDOPTS.
_GIVES_PYTEST_OPTIONS = re.compile(
    r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini)$|^\.maf/config\.|^\.github/workflows/"
)
_FOR_RELEASING = re.compile(
    r"(?:scripts|tool)\.((?:semantic[-_])?release|publish|deploy|changelog|(?:bump)?version|towncrier|cibuildwheel)\b.*"
    r"|(bumpversion|bdist_wheel)\b.*"
)
# A step that prepares for the tests, and reads no settings.
_PLAIN_STEP = r"(?:cd|cp|echo|export|mkdir|rm|touch) (?:'[^']*'|[^;&|\n'`(])*(?:;|&&|\n)\s*"
# One runner, with no plug-in's flag that would make it lint too.
_BARE_TEST_RUNNER = re.compile(
    rf"(?!(?s:.*)--(?:ruff|flake8|pylint|black|isort|mypy))(?:{_PLAIN_STEP})*"
    r"(?:\w+=\S+ +)*(?:\S*python[\d.]* -m |uv run |npx |\S*/)?"
    r"(?:pytest|unittest|mocha|jest|vitest|node --test|tape|ava)\b[^;&|\n]*"
)
_PACKAGING_TOOLS = {"poetry", "uv", "pdm", "hatch", "setuptools", "setuptools_scm", "flit", "maturin", "scikit-build"}
_PACKAGE_KEYS = ("jest", "mocha", "ava", "eslintConfig", "eslintIgnore", "prettier", "babel", "nyc", "c8", "workspaces")
# These say how npm saves, versions and reports, and play no part in what it installs or runs.
_NPM_BOOKKEEPING = re.compile(
    r"package-lock|save(?:-\w+)?|audit(?:-level)?|fund|loglevel|progress|update-notifier|engine-strict|access"
    r"|provenance|message|tag-version-prefix|allow-same-version|(?:sign-)?git-tag(?:-version)?"
)
# These name markers and lay out the live log, and play no part in what pytest runs or how a test ends.
_PYTEST_BOOKKEEPING = re.compile(r"markers|console_output_style|log_(?:cli|file)_(?:date_)?format")
_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "ruff", "mypy", "coverage", "flake8", "black", "tox", "django"}
_STARTUP = re.compile(
    r"(?:site|user)customize(?:\.py|/.*)|.*\.pth|.*\.(?:dist|egg)-info/entry_points\.txt|maf_(?:pytest|results)\.py"
)
_NAMED_SETTINGS = re.compile(
    r"(?:--config(?:-file)?|--rcfile|--project|(?:pytest|eslint|jest|vitest)\b[^;&|]* -c|tsc\b[^;&|]* -p|make -f)"
    r"[ =]([\w./-]+)"
)
_MAKE_RULE = re.compile(r"^([\w.%/-]+) *:(?![:=]).*\n(?:\t.*\n)*", re.M)


def changed_settings(path: str, start: ProjectSnapshot, end: ProjectSnapshot, specs: Sequence[CheckSpec]) -> str | None:
    name, old, new = posixpath.basename(path), start.text(path), end.text(path)
    specs, test_scripts = _behind_package_scripts(specs, start)
    named = path in _named(_NAMED_SETTINGS, specs) and name not in (*_READERS, "Makefile")
    only_test_runners = all(map(is_bare_test_runner, specs))
    if only_test_runners and not named:
        if _FOR_OTHER_TOOLS.match(name) or _is_for_unused_coverage(name, start, specs):
            return None
        # Without tox, all that counts in its file is a section for pytest.
        name = "setup.cfg" if name == "tox.ini" else name
    # To add or remove such a file, even an empty one, changes where pytest looks for its options.
    if _PYTEST_FILE.fullmatch(name) and old and new:
        return None if _same_for_pytest(name, old, new) else "changes the settings of a check"
    if named or _WHOLLY_SETTINGS.fullmatch(name) or re.search(r"(?:^|/)\.cargo/config", path):
        return "changes the settings of a check"
    if name in ("Makefile", "makefile", "GNUmakefile", "justfile") or name.endswith(".mk"):
        used = any(re.search(r"\b(?:make|just)\b", spec.run) for spec in specs)
        return (
            "changes the recipes that the checks run" if used and _without_new_rules(old, new) != old.split() else None
        )
    if name == ".npmrc":
        return "changes the settings of a check" if _npm_settings(old) != _npm_settings(new) else None
    if name not in _READERS:
        return None
    try:
        was = _READERS[name](old) if old else {}
    except _UNREADABLE:
        # Mending a file that did not parse is a repair, if no line is new but for its punctuation.
        return None if re.findall(r"\w+", old) == re.findall(r"\w+", new) else "rewrites settings that did not parse"
    try:
        now = _READERS[name](new) if new else {}
    except _UNREADABLE:
        return "leaves the settings of the checks unreadable"
    differing = [key for key in {**was, **now} if was.get(key) != now.get(key) and not _is_new_script(key, was)]
    if only_test_runners:
        differing = [key for key in differing if _FOR_TEST_RUNNERS.search(key) or key in test_scripts]
        differing = [key for key in differing if not _is_for_unused_coverage(key, start, specs)]
    commands = " ".join([*(spec.run for spec in specs), *(str(was[key]) for key in was if key.startswith("scripts."))])
    differing = [key for key in differing if key in test_scripts or not _is_for_releasing(key, commands)]
    return f"changes {', '.join(differing)}, which the checks obey" if differing else None


def is_bare_test_runner(spec: CheckSpec) -> bool:
    return bool(_BARE_TEST_RUNNER.fullmatch(spec.run))


def shadows_a_tool(path: str, specs: Sequence[CheckSpec]) -> bool:
    """Whether Python would load this new file in place of a runner, or before one."""
    modules = _RUNNERS | {module for spec in specs for module in re.findall(r" -m +(\w+)", spec.run)}
    folders = {"", "src/", "tests/", "test/", *(f"{spec.cwd}/" for spec in specs)}
    for local in (path.removeprefix(folder) for folder in folders if path.startswith(folder)):
        module = re.fullmatch(r"(\w+)(?:\.py|/__(?:init|main)__\.py)", local)
        if module and module[1] in modules and (module[1] in _RUNNERS or not path.startswith("test")):
            return True
    return any(_STARTUP.fullmatch("/".join(path.split("/")[-depth:])) for depth in (1, 2))


def _behind_package_scripts(specs: Sequence[CheckSpec], start: ProjectSnapshot) -> tuple[list[CheckSpec], set[str]]:
    """The checks, with a bare test runner in place of a script that is one. Also the keys of such scripts."""
    resolved = []
    keys: set[str] = set()
    for spec in specs:
        name, command = sole_package_script(spec, start.text) or ("", "")
        runner = spec.model_copy(update={"run": command})
        if is_bare_test_runner(runner):
            resolved.append(runner)
            keys |= {f"scripts.{hook}{name}" for hook in ("pre", "", "post")}
        else:
            resolved.append(spec)
    return resolved, keys


def _named(pattern: re.Pattern[str], specs: Sequence[CheckSpec]) -> set[str]:
    return {posixpath.normpath(f"{spec.cwd}/{word}") for spec in specs for word in pattern.findall(spec.run)}


def _without_new_rules(old: str, new: str) -> list[str]:
    """A rule for a name that the old file never mentions changes nothing that ran."""
    if not old:
        return new.split()
    known = set(re.findall(r"[\w.%/-]+", old))
    return _MAKE_RULE.sub(lambda rule: rule[0] if rule[1] in known or rule[1][0] in ".%" else "", f"{new}\n").split()


def _is_for_unused_coverage(name: str, start: ProjectSnapshot, specs: Sequence[CheckSpec]) -> bool:
    """Whether this file or section is coverage.py's, which a bare test runner obeys only when it is given `--cov`."""
    if not _FOR_COVERAGE.fullmatch(name):
        return False
    settings = [start.text(path) for path in start.files if _GIVES_PYTEST_OPTIONS.search(path)]
    return not any("--cov" in text for text in (*(spec.run for spec in specs), *settings))


def _is_for_releasing(key: str, commands: str) -> bool:
    """Whether it is a script or a tool for making releases, which no check and no other script names."""
    found = _FOR_RELEASING.fullmatch(key)
    return found is not None and not re.search(rf"(?:run|yarn|pnpm|-m) {found[1] or found[2]}\b", commands)


def _is_new_script(key: str, was: dict[str, Any]) -> bool:
    return key.startswith("scripts.") and key not in was and not key.startswith(("scripts.pre", "scripts.post"))


def _npm_settings(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    settings = (line for line in lines if line and not line.startswith(("#", ";")))
    return [line for line in settings if not _NPM_BOOKKEEPING.fullmatch(line.partition("=")[0].strip())]


def _without_bookkeeping(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if not _PYTEST_BOOKKEEPING.fullmatch(key)}


def _pytest_sections(text: str) -> dict[str, Any]:
    """Read by pytest's own parser, which differs from Python's on letter case, `[DEFAULT]` and where a line ends."""
    sections = iniconfig.IniConfig("", data=text).sections
    names = ("pytest", "tool:pytest")
    return {name: _without_bookkeeping(sections[name]) if name in sections else None for name in names}


def _pytest_toml(text: str) -> dict[str, Any]:
    document = tomllib.loads(text)
    return document | {"pytest": _without_bookkeeping(document.get("pytest", {}))}


def _same_for_pytest(name: str, old: str, new: str) -> bool:
    read = _pytest_toml if name.endswith(".toml") else _pytest_sections
    try:
        return read(old) == read(new)
    except (iniconfig.ParseError, *_UNREADABLE):
        return False


def _tool_pytest(table: Mapping[str, Any]) -> dict[str, Any]:
    """A table that holds nothing but markers still keeps pytest from reading another file."""
    native = {key: value for key, value in table.items() if key != "ini_options"}
    return {
        "native": _without_bookkeeping(native) if native else None,
        "ini_options": _without_bookkeeping(table["ini_options"]) if "ini_options" in table else None,
    }


def _pyproject(text: str) -> dict[str, Any]:
    document = tomllib.loads(text)
    tools = document.get("tool", {})
    if "pytest" in tools:
        tools["pytest"] = _tool_pytest(tools["pytest"])
    found = {f"tool.{name}": table for name, table in tools.items() if name not in _PACKAGING_TOOLS}
    return found | {
        "tool.hatch.envs": tools.get("hatch", {}).get("envs"),
        "tool.pdm.scripts": tools.get("pdm", {}).get("scripts"),
        "tool.poetry.plugins.pytest11": tools.get("poetry", {}).get("plugins", {}).get("pytest11"),
        "project.entry-points.pytest11": document.get("project", {}).get("entry-points", {}).get("pytest11"),
    }


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    names = [name for name in parser.sections() if not name.startswith(("metadata", "options"))]
    found: dict[str, Any] = {name: dict(parser[name]) for name in names}
    # Other tools still read a file that pytest cannot.
    with suppress(iniconfig.ParseError):
        found |= _pytest_sections(text)
    return {**found, "pytest11": parser.get("options.entry_points", "pytest11", fallback=None)}


def _package(text: str) -> dict[str, Any]:
    document = json.loads(text)
    scripts = {f"scripts.{name}": command for name, command in document.get("scripts", {}).items()}
    return {**scripts, **{key: document.get(key) for key in _PACKAGE_KEYS}}


def _cargo(text: str) -> dict[str, Any]:
    document = tomllib.loads(text)
    found = {key: document.get(key) for key in ("lints", "test", "lib", "profile")}
    found |= {
        f"workspace.{key}": document.get("workspace", {}).get(key) for key in ("lints", "default-members", "exclude")
    }
    return {**found, "package.autotests": document.get("package", {}).get("autotests")}


_UNREADABLE = (ValueError, AttributeError, TypeError, RecursionError, configparser.Error)
_READERS: dict[str, Callable[[str], dict[str, Any]]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "package.json": _package,
    "Cargo.toml": _cargo,
}
