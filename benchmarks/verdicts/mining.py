"""Finds the commits of a clone that fixed a bug and brought a test for it."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.verdicts.cases import Case, contents, git, put, run_check, starting_tree

SAYS_FIX = re.compile(r"\b(fix(e[sd]|ing)?|bug(fix)?|regression|crash(es)?)\b", re.IGNORECASE)
TEST = re.compile(
    r"(^|/)(tests?|__tests__|spec|testdata)/|(^|/)(test_[^/]*|tests|conftest)\.py$"
    r"|\.(test|spec)\.[cm]?[jt]sx?$|_test\.go$"
)
DOCUMENT = re.compile(r"^docs?/|\.(md|rst)$|(^|/)(CHANGE|HISTORY|NEWS|AUTHORS|CONTRIBUTORS|README)[^/]*$")
CODE = re.compile(r"\.(py|go|[cm]?[jt]sx?)$")
NOT_GREEN = "not green with the fix"
SUBMODULE_MODE = b"160000"


@dataclass(frozen=True)
class Project:
    """An entry of `projects.json`."""

    name: str
    """The clone's folder."""
    upstream: str
    head: str
    """The commit from which the history is walked, so that a later clone gives the same cases."""
    runner: str
    packages: list[str]
    """What the clone's `.venv` or `node_modules` must hold. The project is listed if it reads its own metadata."""
    check: str
    """A shell command. `{tests}` stands for the commit's test files; without it, this is the whole suite."""
    count: int
    """How many cases to take."""
    test_files: str = "*"
    """A glob for the files that may stand in `{tests}`, which leaves out helpers and data."""


def history(clone: Path, project: Project) -> Iterator[tuple[Case, str]]:
    """Each commit with one parent, newest first, and why it is no candidate. Runs none of the project's code."""
    layout = "--format=%x00%H%x01%cs%x01%B%x01"
    options = ("--min-parents=1", "--max-parents=1", "--no-renames", "--name-only", layout)
    log = git(clone, "-c", "core.quotePath=false", "log", *options, project.head, "--").decode(errors="replace")
    for entry in log.split("\0")[1:]:
        commit, date, rest = entry.split("\x01", 2)
        message, _, names = rest.rpartition("\x01")
        paths = [name for name in names.split("\n") if name]
        tests = [path for path in paths if TEST.search(path)]
        fix = [path for path in paths if path not in tests and not DOCUMENT.search(path)]
        runnable = [path for path in tests if fnmatch(path, project.test_files)]
        case = Case(
            project=project.name,
            commit=commit,
            date=date,
            subject=message.partition("\n")[0],
            runner=project.runner,
            check=project.check.replace("{tests}", shlex.join(runnable)),
            whole_suite="{tests}" not in project.check,
            tests=tests,
            fix=fix,
        )
        if not SAYS_FIX.search(message):
            yield case, "the message names no fix"
        elif not runnable:
            yield case, "no test changed"
        elif not any(CODE.search(path) for path in fix):
            yield case, "no source changed"
        else:
            yield case, ""


def changes_submodule(clone: Path, commit: str) -> bool:
    """Whether the commit adds, moves or removes a submodule, whose files the clone does not hold."""
    changes = git(clone, "diff-tree", "-r", "--ignore-submodules=none", f"{commit}^", commit).splitlines()
    # Each line begins ":OLD_MODE NEW_MODE".
    return any(SUBMODULE_MODE in line.removeprefix(b":").split()[:2] for line in changes)


def try_out(clones: Path, case: Case) -> str:
    """Why the candidate is dropped, or nothing if its check goes from red to green."""
    clone = clones / case.project
    if changes_submodule(clone, case.commit):
        return "a submodule changed"
    before = contents(clone, f"{case.commit}^", case.fix)
    after = contents(clone, case.commit, case.fix)
    try:
        for content in after.values():
            (content or b"").decode()
    except UnicodeDecodeError:
        return "the fix is not text"
    with starting_tree(clones, case) as repo:
        try:
            put(repo, after)
            if run_check(repo, case).returncode != 0:
                return NOT_GREEN
            put(repo, before)
            if run_check(repo, case).returncode == 0:
                return "not red without the fix"
        except subprocess.TimeoutExpired:
            return "the check timed out"
    return ""
