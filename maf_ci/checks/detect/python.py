"""Python projects: pip, uv and Poetry; pytest, unittest, Django and tox; ruff, black, flake8, mypy and pre-commit."""

import re
import shutil
from collections.abc import Iterable, Iterator

from maf_ci.checks.detect.commands import fixer_of, unwrapped
from maf_ci.checks.detect.tree import DetectedProject, Tree, listed, table

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py", "tox.ini")
TOX = "tox -e py"
DEVELOPMENT = re.compile(r"tests?|testing|dev|develop(?:ment)?|lint(?:ing)?|typing|types|mypy|ci|pre-commit")
_AUTOMATION = ("tox.ini", "tox.toml", "noxfile.py", ".pre-commit-config.yaml")
_TEST_FILE = r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py"


def python_projects(root: Tree) -> Iterator[DetectedProject]:
    trees = root.projects(*MANIFESTS)
    if not trees and (root.matching(_TEST_FILE) or root.has("ruff.toml", ".ruff.toml", "mypy.ini", "pytest.ini")):
        trees = [root]
    for tree in trees:
        project = DetectedProject("python", tree)
        automation = "".join(text for text in map(tree.text, _AUTOMATION) if re.search("commands|session|hooks", text))
        enforced = f"{automation} {tree.text('Makefile')} pre-commit"
        for name, command in _checks(tree):
            # A linter that is configured, but that the project's own automation never runs, may never have passed.
            if name in ("tests", "migrations") or not automation or unwrapped(command).split()[0] in enforced:
                project.check(name, command, fixer_of(command))
        if tree.has("uv.lock"):
            project.generator("uv-lock", "uv lock", "uv.lock")
        if tree.has("poetry.lock"):
            project.generator("poetry-lock", "poetry lock", "poetry.lock")
        if tree.has("manage.py"):
            project.generator(
                "migrations", f"{python_command()} manage.py makemigrations --noinput", "**/migrations/*.py"
            )
        if "syrupy" in declared(tree):
            project.generator("snapshots", f"{python_command()} -m pytest -q --snapshot-update", "**/__snapshots__/**")
        yield project


def python_command() -> str:
    return "python3" if shutil.which("python3") and not shutil.which("python") else "python"


def _checks(tree: Tree) -> Iterator[tuple[str, str]]:
    tools = table(tree.toml("pyproject.toml"), "tool")
    sections = tree.text("setup.cfg") + tree.text("tox.ini")
    hooks = set(re.findall(r"\bid: *['\"]?([\w-]+)", tree.text(".pre-commit-config.yaml")))
    python, wanted = python_command(), declared(tree)
    if "ruff" in tools or tree.has("ruff.toml", ".ruff.toml") or hooks & {"ruff", "ruff-check"}:
        yield "lint", "ruff check ."
    elif (tree.has(".flake8") or "[flake8]" in sections) and "flake8" in wanted:
        yield "lint", "flake8"
    ruff = table(tools, "ruff") or tree.toml("ruff.toml") or tree.toml(".ruff.toml")
    if "format" in ruff or "ruff-format" in hooks:
        yield "format", "ruff format --check ."
    elif "black" in tools and "black" in wanted:
        yield "format", "black --check ."
    mypy = tree.text("mypy.ini") + tree.text(".mypy.ini") + sections
    if "mypy" in tools or "[mypy]" in mypy:
        # setup.cfg has a `packages` key of its own, in another section.
        section = re.split(r"^\[", mypy.partition("[mypy]")[2], flags=re.M)[0]
        keys = {*table(tools, "mypy"), *re.findall(r"^(\w+) *=", section, re.M)}
        targeted = keys & {"files", "packages", "modules"}
        if targeted:
            yield "types", f"{python} -m mypy"
        elif tree.matching(r"src/.*\.py"):
            yield "types", f"{python} -m mypy src"
        else:
            yield "types", f"{python} -m mypy ."
    if hooks - {"ruff", "ruff-check", "ruff-format"} and "pre-commit" in wanted:
        yield "pre-commit", "pre-commit run --all-files"

    pytest = "pytest" in tools or "pytest]" in sections or tree.has("pytest.ini", "conftest.py") or "pytest" in wanted
    if tree.has("manage.py"):
        yield "migrations", f"{python} manage.py makemigrations --check --dry-run"
    if tree.has("manage.py") and "pytest-django" not in wanted and not pytest:
        yield "tests", f"{python} manage.py test --noinput"
    elif ("[testenv]" in sections or "tox" in tools or tree.has("tox.toml")) and not (pytest or "pytest" in sections):
        yield "tests", TOX
    elif tree.matching(_TEST_FILE) or (pytest and tree.matching(r"(?:.*/)?tests?(?:/.*)?\.py")):
        yield "tests", f"{python} -m pytest -q"


def declared(tree: Tree) -> set[str]:
    """The distributions that installing for development brings."""
    document = tree.toml("pyproject.toml")
    extras = table(document, "project", "optional-dependencies")
    poetry = table(document, "tool", "poetry")
    lines = [
        *runtime_requirements(tree),
        *table(poetry, "dev-dependencies"),
        *listed(table(document, "tool", "uv").get("dev-dependencies")),
    ]
    lines += [line for name in filter(DEVELOPMENT.fullmatch, extras) for line in listed(extras[name])]
    lines += [
        line
        for name in filter(DEVELOPMENT.fullmatch, table(document, "dependency-groups"))
        for line in group_requirements(tree, name)
    ]
    lines += [line for group in table(poetry, "group").values() for line in table(group, "dependencies")]
    lines += [line for file in requirement_files(tree) for line in tree.text(file).splitlines()]
    return names_of(lines)


def runtime_requirements(tree: Tree) -> list[str]:
    document = tree.toml("pyproject.toml")
    lines = [*listed(table(document, "project").get("dependencies")), *tree.text("requirements.txt").splitlines()]
    return [*lines, *(name for name in table(document, "tool", "poetry", "dependencies") if name != "python")]


def group_requirements(tree: Tree, name: str) -> list[str]:
    groups = table(tree.toml("pyproject.toml"), "dependency-groups")
    names, found = [name], []
    for current in names:
        for item in listed(groups.get(current)):
            if isinstance(item, str):
                found.append(item)
                continue
            included = str(table(item).get("include-group"))
            if included not in names:
                names.append(included)
    return found


def requirement_files(tree: Tree) -> list[str]:
    word = DEVELOPMENT.pattern
    pattern = rf"requirements(?:[-_./](?:{word}))?\.txt|(?:{word})[-_/]requirements\.txt"
    found = tree.matching(pattern)
    # A file for development usually repeats the others, with pins that may clash.
    return [file for file in found if "dev" not in file] if any("test" in file for file in found) else found


def names_of(lines: Iterable[object]) -> set[str]:
    """Without those for other platforms or interpreters."""
    found = (
        re.match(r"[A-Za-z0-9][\w.-]*(?![\w.+-]*:)", line)
        for line in lines
        if isinstance(line, str) and ";" not in line
    )
    return {normal_name(match[0]) for match in found if match}


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
