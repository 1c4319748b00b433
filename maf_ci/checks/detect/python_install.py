"""How to install a Python project, with what its checks need: uv, Poetry or pip."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from maf_ci.checks.detect.python import (
    DEVELOPMENT,
    declared,
    group_requirements,
    names_of,
    python_command,
    requirement_files,
    runtime_requirements,
)
from maf_ci.checks.detect.tree import DetectedProject, Tree, listed, table

_TOOLS = re.compile(
    r"(?<![\w/.-])(pytest|ruff|mypy|black|isort|flake8|pylint|pyright|ty|tox|pre-commit|coverage)(?![\w/.-])"
)
_PIP_INSTALL = re.compile(r"\bpip3? install +(.*)")
_REQUIREMENT = re.compile(r"[A-Za-z][\w.-]*(?:\[[\w,-]+\])?(?:[<>=!~]=?[\w.*,<>=!~]+)?")
# pip's options that take a value, which is no package.
_OPTION_WITH_VALUE = re.compile(r"(?<!\S)(?:-[cefirt]|--(?!upgrade |pre |no-|user |system |quiet )[\w-]+) +[^\s-]\S*")
# CI installs these for the runner's sake. Linters come in the version that the project pins.
_NOT_FOR_TESTS = re.compile(
    r"pip|setuptools|wheel|build|twine|uv|poetry.*|pdm|hatch|pipenv|virtualenv|[tn]ox.*|codecov|.*coveralls|ruff"
)
_PLUGIN_OPTIONS = {"--cov": "pytest-cov", "--numprocesses": "pytest-xdist", "--timeout": "pytest-timeout"}


@dataclass
class Wanted:
    """What to install beside the project itself."""

    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    """Requirements that no manifest lists."""


def add_install(project: DetectedProject, ci_commands: Sequence[str]) -> None:
    """Sets how to install the project and every tool that its checks name."""
    tree, commands = project.tree, " ".join(check.run for check in project.checks)
    tools = _tools(tree, commands)
    project.needs = frozenset({*tools, *names_of(runtime_requirements(tree))} - {"ruff"})
    wanted = _wanted(tree, tools, ci_commands)
    document = tree.toml("pyproject.toml")
    pip = [python_command(), "-m", "pip", "install"]
    bootstrap = []
    if tree.has("uv.lock") or table(document, "tool", "uv", "workspace"):
        pip = ["uv", "pip", "install"]
        steps = [_uv_sync(tree, wanted)]
        steps += [[*pip, *wanted.packages]] if wanted.packages else []
    elif tree.has("poetry.lock") or table(document, "tool", "poetry", "dependencies"):
        pip = ["uv", "pip", "install"]
        bootstrap = ["(command -v poetry || uv tool install poetry)"]
        steps = [["poetry", "install", "--all-extras"]]
        steps += [[*pip, *wanted.packages]] if wanted.packages else []
    else:
        # These two make environments of their own, and install the project there.
        only_managers = "tox" in tools and tools <= {"tox", "pre-commit"} and "python" not in commands
        words = sorted(tools) if only_managers else _pip_words(tree, wanted)
        steps = [[*pip, *words]] if words else []
    if tree.has("manage.py") and any(
        "ManifestStatic" in tree.text(file) for file in tree.matching(r".*settings.*\.py")
    ):
        # With this storage no page renders, even in a test, until the manifest is there.
        launcher = ["uv", "run"] if tree.has("uv.lock") else []
        steps.append([*launcher, python_command(), "manage.py", "collectstatic", "--noinput"])
    project.install = " && ".join([*bootstrap, *map(shlex.join, steps)])
    project.fallbacks = _fallbacks(tree, tools, wanted) if steps else []


def _tools(tree: Tree, commands: str) -> set[str]:
    tools = set(_TOOLS.findall(commands))
    if "pytest" in tools:
        settings = "".join(map(tree.text, ("pytest.ini", "setup.cfg", "tox.ini")))
        options = f"{commands} {table(tree.toml('pyproject.toml'), 'tool', 'pytest')}"
        options += " ".join(re.findall(r"^addopts *=.*(?:\n[ \t]+.*)*", settings, re.M))
        tools |= {plugin for option, plugin in _PLUGIN_OPTIONS.items() if option in options}
    return tools


def _wanted(tree: Tree, tools: set[str], ci_commands: Sequence[str]) -> Wanted:
    """What the manifests offer for development, and what CI or tox installs before it runs the checks."""
    document = tree.toml("pyproject.toml")
    extras = list(table(document, "project", "optional-dependencies"))
    legacy = tree.text("setup.py") + tree.text("setup.cfg")
    extras += re.findall(r"^ *['\"]?(\w+)['\"]? *[:=]", legacy.partition("extras_require")[2], re.M)
    groups = list(table(document, "dependency-groups"))
    script = "\n".join(line for line in ci_commands if "$" not in line)
    # tox installs its own lists, where it is the one to run the tests.
    tox = Wanted() if "tox" in tools or tree.has("uv.lock", "poetry.lock") else _of_test_environment(tree)

    named = {*re.findall(r"--(?:only-)?(?:group|extra)[ =]([\w-]+)", script), *tox.extras, *tox.groups}
    named.update(name for names in re.findall(r"\.\[([\w, -]+)\]", script) for name in re.split(r"[, ]+", names))
    all_extras = "--all-extras" in script
    wanted = Wanted(
        extras=_unique(name for name in extras if DEVELOPMENT.fullmatch(name) or name in named or all_extras),
        groups=[name for name in groups if DEVELOPMENT.fullmatch(name) or name in named],
    )
    files = [file.removeprefix("./") for file in re.findall(r"(?:-r|--requirement) *(\S+)", script)]
    wanted.files = _unique([*requirement_files(tree), *filter(tree.has, [*files, *tox.files])])

    known = declared(tree) | names_of(item for name in wanted.groups for item in group_requirements(tree, name))
    known |= names_of(line for file in wanted.files for line in tree.text(file).splitlines())
    for requirement in [*_installed_by_name(script), *tox.packages]:
        [name] = names_of([requirement])
        is_an_unused_tool = _TOOLS.fullmatch(name) and name not in tools
        if not (name in known or is_an_unused_tool or _NOT_FOR_TESTS.fullmatch(name) or name == _own_name(tree)):
            wanted.packages.append(requirement)
            known.add(name)
    wanted.packages += sorted(tools - known - {"ruff"})
    return wanted


def _installed_by_name(script: str) -> list[str]:
    words = re.findall(r"--with[ =](\S+)", script)
    for arguments in _PIP_INSTALL.findall(script):
        words += _OPTION_WITH_VALUE.sub("", re.split(r"[;|]", arguments)[0]).split()
    requirements = (word.strip("'\"") for word in words)
    return [one for one in requirements if _REQUIREMENT.fullmatch(one) and not one.endswith((".txt", ".whl", ".gz"))]


def _of_test_environment(tree: Tree) -> Wanted:
    """What tox or Hatch installs for the tests, less what holds only for some environments."""
    tools = table(tree.toml("pyproject.toml"), "tool")
    settings = table(tree.toml("tox.toml") or table(tools, "tox"), "env_run_base")
    section = re.search(r"^\[testenv\]\n((?:[^\[].*\n?|\n)*)", tree.text("tox.ini"), re.M)

    def values(key: str) -> list[str]:
        written = re.search(rf"^{key} *=(.*(?:\n[ \t]+.*)*)", section[1] if section else "", re.M)
        lines = written[1].splitlines() if written else map(str, listed(settings.get(key)))
        return [line.partition("#")[0].replace(" ", "").replace("{toxinidir}/", "").strip() for line in lines]

    hatch = [table(tools, "hatch", "envs", name) for name in ("default", "test", "hatch-test")]
    lines = values("deps")
    lines += [
        str(line) for one in hatch for key in ("dependencies", "extra-dependencies") for line in listed(one.get(key))
    ]
    return Wanted(
        extras=",".join(values("extras")).split(","),
        groups=",".join(values("dependency_groups")).split(","),
        files=[line.removeprefix("-r") for line in lines if line.startswith("-r")],
        packages=[line for line in lines if _REQUIREMENT.fullmatch(line)],
    )


def _uv_sync(tree: Tree, wanted: Wanted) -> list[str]:
    words = ["uv", "sync", *(["--locked"] if tree.has("uv.lock") else [])]
    if table(tree.toml("pyproject.toml"), "tool", "uv", "workspace"):
        words.append("--all-packages")
    words += [f"--extra={name}" for name in wanted.extras]
    return words + [f"--group={name}" for name in wanted.groups if name != "dev"]


def _pip_words(tree: Tree, wanted: Wanted) -> list[str]:
    words = [word for file in wanted.files for word in ("-r", file)]
    listed_packages = [item for name in wanted.groups for item in group_requirements(tree, name)]
    if _installable(tree):
        words = ["-e", f".[{','.join(wanted.extras)}]" if wanted.extras else ".", *words]
    else:
        listed_packages = [*own_requirements(tree, wanted.extras), *listed_packages]
    uv_settings = table(tree.toml("pyproject.toml"), "tool", "uv")
    listed_packages += map(str, listed(uv_settings.get("dev-dependencies")))
    return words + _unique([*listed_packages, *wanted.packages])


def _fallbacks(tree: Tree, tools: set[str], wanted: Wanted) -> list[str]:
    """The project and the checks' tools, apart, so that one package that does not install costs only itself."""
    if tree.has("uv.lock"):
        # `--frozen` takes a lock file that is behind its manifest.
        lines = [["uv", "sync", "--frozen", "--inexact", *_uv_sync(tree, Wanted())[3:]]]
        pip = ["uv", "pip", "install"]
    else:
        pip = [python_command(), "-m", "pip", "install"]
        lines = [[*pip, "-e", "."]] if _installable(tree) else []
        lines += [[*pip, "-r", file] for file in wanted.files]
    plugins = [name for name in declared(tree) | names_of(wanted.packages) if name.startswith("pytest-")]
    lines += [[*pip, name] for name in sorted({*tools, *plugins} - {"ruff"})]
    return list(map(shlex.join, lines))


def own_requirements(tree: Tree, extras: Sequence[str]) -> list[str]:
    """The requirements in pyproject.toml, with those of these extras."""
    project = table(tree.toml("pyproject.toml"), "project")
    optional = table(project, "optional-dependencies")
    lines = [*listed(project.get("dependencies")), *(line for name in extras for line in listed(optional.get(name)))]
    return [line for line in map(str, lines) if names_of([line]) != {_own_name(tree)}]


def _own_name(tree: Tree) -> str:
    return "".join(names_of([table(tree.toml("pyproject.toml"), "project").get("name")]))


def _installable(tree: Tree) -> bool:
    document = tree.toml("pyproject.toml")
    if tree.has("setup.py") or "build-system" in document:
        return True
    has_a_package = bool(tree.matching(r"src/.*\.py|[^/]+/__init__\.py"))
    return "project" in document and not tree.has("manage.py") and has_a_package


def _unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
