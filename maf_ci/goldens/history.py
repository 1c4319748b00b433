"""Commits that may be golden cases: small changes to source that come with changes to tests."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from maf_ci.context.codebase import is_source, is_test
from maf_ci.workspace.repo import Repo, join_paths, split_paths

MAX_SOURCE_FILES = 5
MAX_SOURCE_LINES = 150
_MAX_TEST_FILES = 10
_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*([._](test|spec)|Tests?)|__tests__/[^/]+)\.\w+$")


@dataclass(frozen=True)
class Candidate:
    commit: str
    parent: str
    subject: str
    test_files: tuple[str, ...]
    """All that the commit changed among the tests, their helpers and data included."""

    @property
    def test_modules(self) -> list[str]:
        return [path for path in self.test_files if is_source(path) and _TEST_MODULE.search(path)]


def recent_commits(repo: Repo, ref: str, count: int) -> Iterator[Candidate | None]:
    """Newest first, with None for each commit that is no candidate. Merges are skipped: their parts are listed."""
    options = (
        "-z",
        "--numstat",
        "--no-renames",
        "--no-merges",
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
    )
    log = repo.git("log", *options, f"--max-count={count}", "--format=%x00%x00%H %P%x00:%s", repo.resolve(ref), "--")
    for entry in re.split(rb"\0\0+(?=[0-9a-f]{40})", log)[1:]:
        ids, subject, *changes = entry.split(b"\0")
        commit, *parents = ids.decode().split()
        counted = [os.fsdecode(change).lstrip("\n").split("\t", 2) for change in changes if change.strip()]
        sizes = {path: int(added) + int(removed) if added != "-" else 0 for added, removed, path in counted}
        source = [size for path, size in sizes.items() if is_source(path) and not is_test(path)]
        tests = tuple(filter(is_test, sizes))
        candidate = Candidate(commit, "".join(parents), subject[1:].decode(errors="replace"), tests)
        small = 0 < len(source) <= MAX_SOURCE_FILES and sum(source) <= MAX_SOURCE_LINES
        yield candidate if parents and small and 0 < len(candidate.test_modules) <= _MAX_TEST_FILES else None


def tree_with(repo: Repo, base: str, other: str, paths: Sequence[str], without: Sequence[str], index: Path) -> str:
    """The tree of `base`, with `paths` as `other` has them, and with nothing under the folders `without`."""
    env = {"GIT_INDEX_FILE": str(index)}
    repo.git("read-tree", base, env=env)
    gone = [*paths, *split_paths(repo.git("ls-files", "-z", "--", *without, env=env))]
    repo.git("update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(gone), env=env)
    if kept := [path for path in paths if not path.startswith(tuple(f"{folder}/" for folder in without))]:
        entries = repo.git("ls-tree", "-r", "-z", other, "--", *kept)
        repo.git("update-index", "--add", "--replace", "-z", "--index-info", stdin=entries, env=env)
    return repo.text("write-tree", env=env)
