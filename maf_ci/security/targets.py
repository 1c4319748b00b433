"""What `maf scan` is pointed at."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.security import edits
from maf_ci.workspace.filters import CHECKOUT
from maf_ci.workspace.git.in_progress import being_merged, being_replayed
from maf_ci.workspace.repo import Repo

if TYPE_CHECKING:
    from maf_ci.config.sandbox import SandboxSettings
    from maf_ci.workspace.sandbox import Completed

_PLUGIN_SECONDS = 600


@dataclass
class Target:
    """Files on disk, the staged change, or the change since a base."""

    root: Path
    repo: Repo | None
    paths: Sequence[Path]
    """Without `staged` or `base`, these are read whole. With one, they narrow the change."""
    staged: bool = False
    base: str | None = None
    whole_if_unchanged: bool = False
    """`pre-commit run --all-files` names files that no change touches, and means them to be read."""

    @classmethod
    def locate(
        cls, directory: Path, paths: Sequence[Path], *, staged: bool, base: str | None, pre_commit: bool
    ) -> "Target":
        if [staged, base is not None, pre_commit].count(True) > 1:
            raise ConfigError("--staged, --base and --pre-commit each choose the change.", "Pass one of them.")
        if pre_commit:
            base = os.environ.get("PRE_COMMIT_FROM_REF")
            staged = base is None
        absolute = [(directory / path).resolve() for path in paths]
        for given, path in zip(paths, absolute, strict=True):
            if not path.exists():
                raise ConfigError(f"{given} does not exist in {directory}.", "Check the path.")
        try:
            repo = Repo.open(directory, direct=True)
        except ConfigError:
            if staged or base is not None:
                raise
            return cls(directory, None, absolute or [directory])
        whole = not staged and base is None
        return cls(repo.root, repo, absolute or ([directory] if whole else []), staged, base, pre_commit)

    @property
    def is_change(self) -> bool:
        return self.staged or self.base is not None

    def read(self, wanted: edits.Wanted) -> list[edits.Comparison]:
        """One comparison for each version that the change builds on. A merge builds on several."""
        if self.repo is None or not self.is_change:
            return [edits.Comparison(edits.on_disk(self.root, self.paths, self.repo, wanted))]
        if self.staged:
            git_dir, index = self.repo.paths().own, self.repo.index.being_committed()
            listings = [index.staged(), *map(index.staged, being_merged(git_dir) or being_replayed(git_dir))]
            trees: Sequence[str] = [CHECKOUT]
        else:
            trees = base, tree = self._since_base
            merged = self._merged_bases(self.repo)
            listings = [self.repo.diffs.entries(start, tree, renames=True) for start in (base, *merged)]
        changed = [{change.path for change in listing} for listing in listings]
        # A file that is just as one of the parents has it brings nothing.
        differing = set.intersection(*changed)
        named = set(self.paths)

        def judged(name: str) -> bool:
            path = self.root / name
            return name in differing and (not named or not named.isdisjoint((path, *path.parents))) and wanted(name)

        comparisons = [edits.compare(self.repo, listing, wanted, judged, trees) for listing in listings]
        if not self.whole_if_unchanged:
            return comparisons
        touched = set.union(*changed)

        def whole() -> edits.Batches:
            return edits.on_disk(self.root, self.paths, None, lambda name: name not in touched and wanted(name))

        return [one._replace(judged=chain(one.judged, whole())) for one in comparisons]

    def _merged_bases(self, repo: Repo) -> list[str]:
        """Where each commit that is being merged left the base. One with a history of its own has no such point."""
        bases = []
        for commit in being_merged(repo.paths().own):
            with suppress(ConfigError):
                bases.append(repo.merge_base(self.base or "HEAD", commit))
        return bases

    @cached_property
    def _since_base(self) -> tuple[str, str]:
        """The commit where the change begins, and a tree of the files as they are."""
        from maf_ci.workspace.start import working_tree

        repo = self.repo or Repo.open(self.root)
        return repo.merge_base("HEAD" if self.base is None else self.base, "HEAD"), working_tree(repo)

    @cached_property
    def commits(self) -> tuple[str, str]:
        """Before and after. The second may be written for the purpose; no ref or index changes."""
        from maf_ci.workspace.start import commit_uncommitted

        repo = self.repo or Repo.open(self.root)
        if not self.staged:
            base, tree = self._since_base
            return base, commit_uncommitted(repo, repo.resolve("HEAD"), tree)
        try:
            head = repo.refs.resolve("HEAD")
        except GitError:
            head = repo.objects.write_commit(repo.objects.write_flat_tree({}), [], "")
        return head, repo.commit(repo.index.being_committed().write_tree(), head, "Staged changes")

    @contextmanager
    def sandboxed(self, settings: "SandboxSettings") -> "Iterator[Callable[[str], Completed]]":
        """Runs commands in a separate checkout of what is scanned."""
        from maf_ci.core.ids import new_run_id
        from maf_ci.workspace.sandbox import Sandbox
        from maf_ci.workspace.worktree import Worktree

        with Worktree.create(self.repo or Repo.open(self.root), self.commits[1], new_run_id()) as worktree:
            sandbox = Sandbox.create(worktree, settings)
            yield lambda command: sandbox.run(command, timeout=_PLUGIN_SECONDS)
