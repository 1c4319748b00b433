"""Setup steps for tools that fetch dependencies as they run, which a check's closed network would stop."""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence

from maf_ci.checks.detect.tree import Tree
from maf_ci.config.checks import CheckSpec


def with_downloads(setup: str, tree: Tree, checks: Sequence[CheckSpec]) -> str:
    """No added step fails: a broken manifest is for the check to report, and for the run to repair."""
    steps = [setup] if setup else []
    for check in checks:
        enter = "" if check.cwd == "." else f"cd {shlex.quote(check.cwd)} && "
        steps += [f"({enter}{command} || true)" for command in _downloads(tree, check, setup)]
    return " && ".join(dict.fromkeys(steps))


def _downloads(tree: Tree, check: CheckSpec, setup: str) -> Iterator[str]:
    folder = "" if check.cwd == "." else f"{check.cwd}/"

    def uses(programs: str) -> bool:
        return re.search(rf"(?<![\w.-])(?:{programs})(?![\w./-])", check.run) is not None

    go_needs = re.search(r"^(?:require|toolchain)\b", tree.text(f"{folder}go.mod"), re.M)
    if go_needs and uses("go|golangci-lint|gotestsum|make"):
        yield "go mod download"
    if uses("cargo|make") and re.search(r"dependencies|\[workspace\]", tree.text(f"{folder}Cargo.toml")):
        yield "cargo fetch"
    manager = str(tree.json("package.json").get("packageManager", "")).partition("@")[0]
    if manager in ("pnpm", "yarn") and uses(manager) and manager not in setup:
        # Corepack, or pnpm itself, fetches the pinned version into the run's empty home folder.
        yield f"{manager} --version"
    for tool in re.findall(r"\b(?:uvx|pipx run|npx (?:-y|--yes)) +[\w@][\w@./=-]*", check.run):
        yield f"{tool} --version"
    if uses("dotnet"):
        yield "dotnet restore"
    # These two fetch their test runner only when tests run.
    maven = re.search(r"\./mvnw\b|\bmvn\b", check.run)
    if maven:
        yield f"{maven[0]} -B -q dependency:go-offline test -Dmaven.test.failure.ignore=true"
    gradle = re.search(r"\./gradlew\b|\bgradle\b", check.run)
    if gradle:
        yield f"{gradle[0]} --quiet test"
    tox = re.fullmatch(r"(?:python[\d.]* -m )?tox((?: -[qp]| -e ?[\w,.-]+)*)", check.run)
    if tox:
        yield f"{_python_tool('tox', setup)}{tox[1]} --notest"
    if uses("pre-commit") and "install-hooks" not in setup:
        yield f"{_python_tool('pre-commit', setup)} install-hooks"


def _python_tool(name: str, setup: str) -> str:
    """While setup runs, only `python` leads into the checkout's own environment, and only uv into one that it made."""
    if "uv sync" in setup:
        return f"uv run --no-sync {name}"
    return name if shutil.which(name) else f"python -m {name.replace('-', '_')}"
