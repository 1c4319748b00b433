"""Commits that may be golden cases: small changes to source that come with changes to tests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maf_ci.context.codebase import is_source, is_test
from maf_ci.workspace import trees
from maf_ci.workspace.repo import Repo

MAX_SOURCE_FILES = 5
MAX_SOURCE_LINES = 150
_MAX_TEST_FILES = 10
_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*([._](test|spec)|Tests?)|__tests__/[^/]+)\.\w+$")
# Mocha, AVA, tape and `node --test` run a test folder's files whatever their names.
_IN_A_TEST_FOLDER = re.compile(r"(^|/)(tests?|spec)/.+\.[cm]?[jt]sx?$")
_SUPPORT = re.compile(r"(^|/)(_[^/]*|fixtures?|helpers?|support|mocks?|data|setup|common)(/|\.\w+$)")


@dataclass(frozen=True)
class Candidate:
    """A commit that may give a golden case, once its tests have been run."""

    commit: str
    parent: str
    subject: str
    test_files: tuple[str, ...]
    """All that the commit changed among the tests, their helpers and data included."""

    @property
    def test_modules(self) -> list[str]:
        return [path for path in self.test_files if is_source(path) and _holds_tests(path)]


def _holds_tests(path: str) -> bool:
    return bool(_TEST_MODULE.search(path) or (_IN_A_TEST_FOLDER.search(path) and not _SUPPORT.search(path)))


def recent_commits(repo: Repo, ref: str, count: int) -> Iterator[Candidate | None]:
    """Newest first, with None for each commit that is no candidate. Merges are skipped: their parts are listed."""
    for commit in repo.history.recent(repo.resolve(ref), count):
        source = [size for path, size in commit.lines.items() if is_source(path) and not is_test(path)]
        tests = tuple(filter(is_test, commit.lines))
        candidate = Candidate(commit.sha, "".join(commit.parents), commit.subject, tests)
        small = 0 < len(source) <= MAX_SOURCE_FILES and sum(source) <= MAX_SOURCE_LINES
        yield candidate if commit.parents and small and 0 < len(candidate.test_modules) <= _MAX_TEST_FILES else None


def tree_with(repo: Repo, base: str, other: str, paths: Sequence[str], without: Sequence[str]) -> str:
    """The tree of `base`, with `paths` as `other` has them, and with nothing under the folders `without`."""
    tree = trees.with_files_of(repo, base, other, paths)
    return trees.edited(repo, tree, repo.objects.entries(tree, without), {})
