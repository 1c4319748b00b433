"""The `maf` fixture."""

import os
from collections.abc import Mapping

import pytest

from maf_ci.core.errors import ConfigError
from maf_ci.goldens import fixtures
from maf_ci.goldens.fixtures import NO_FILES, Files, Fixture
from maf_ci.goldens.verifiers import Check, GoldenRun
from pytest_maf.attempts import trial_of

__all__ = ["Check", "Fixture", "GoldenRun", "Maf"]


class Maf:
    """What a golden test uses to build repositories and run maf in them."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item

    def repo(
        self, source: Files | str | os.PathLike[str] | None = None, *, ref: str | None = None, files: Files = NO_FILES
    ) -> Fixture:
        """A new repository with one commit.

        `source` maps paths to contents, or is a folder, relative to the test's file. With `ref`, the files are those
        of a commit in `source`, by default this project. `files` are laid on top.
        """
        trial, here = trial_of(self._item), self._item.path.parent
        if isinstance(source, Mapping) and not ref:
            return fixtures.build(trial.place(), files={**source, **files})
        if isinstance(source, Mapping) or not (source or ref or files):
            raise ConfigError("maf.repo takes a dict of files, a folder, or ref=.", "Pass one of them.")
        if ref:
            checkout = here / source if source else trial.bench.project.root
            return fixtures.build_from_ref(trial.place(), checkout, ref, files)
        return fixtures.build(trial.place(), folder=here / source if source else None, files=files)

    def fix(self, repo: Fixture, instruction: str = "", *, role: str | None = None) -> GoldenRun:
        """As `maf fix`. The repository's files stay as they were; `run.read` gives the new ones."""
        return self._run(repo, command="fix", instruction=instruction, role=role)

    def run(self, repo: Fixture, task: str, role: str | None = None) -> GoldenRun:
        """As `maf run`. Without a role, a model plans the task."""
        return self._run(repo, command="run", instruction=task, role=role)

    def _run(self, repo: Fixture, **asked: str | None) -> GoldenRun:
        # The test's file holds what the answer is checked against.
        return trial_of(self._item).run(_built(repo), hidden=[self._item.path], **asked)


def _built(repo: object) -> Fixture:
    if not isinstance(repo, Fixture):
        raise ConfigError(f"A run needs a repository from maf.repo, not a {type(repo).__name__}.", "Call that first.")
    return fixtures.with_edits(repo)
