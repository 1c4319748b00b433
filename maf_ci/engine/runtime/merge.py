"""The merge of its base that a run starts from, and the conflicts that git left in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from maf_ci.config.checks import Generator
from maf_ci.core.git_entries import Entry
from maf_ci.workspace.conflict_text import MarkedText, Versions
from maf_ci.workspace.git.merges import Conflict, GitMerge
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import edited, entries_at, read_texts, with_texts

_LFS_POINTER = "version https://git-lfs."


@dataclass(frozen=True)
class Base:
    """What a run was given to merge. The first three fields are commits."""

    branch: str
    tip: str
    ancestor: str
    name: str
    """As the user called it."""


@dataclass(frozen=True)
class Merge:
    """Git's merge of the base into the branch, with each conflict sorted by who resolves it."""

    base: Base
    tree: str
    conflicts: tuple[Conflict, ...]
    marked: Mapping[str, MarkedText]
    """The files that hold markers. Any other conflict is a choice between the sides."""
    generated: Mapping[str, Generator]
    submodules: tuple[Conflict, ...]
    for_models: tuple[Conflict, ...]

    @classmethod
    def of(cls, repo: Repo, base: Base, merged: GitMerge, generators: Sequence[Generator]) -> "Merge":
        conflicts = merged.conflicts
        generated: dict[str, Generator] = {}
        for generator in generators:
            outputs = GitIgnoreSpec.from_lines(generator.outputs)
            # When a side deleted the file, it is not plain that it should be built again.
            generated |= {one.path: generator for one in conflicts if _on_both(one) and outputs.match_file(one.path)}
        submodules = tuple(one for one in conflicts if any(side and side.is_submodule for side in _sides(one)))
        for_models = tuple(one for one in conflicts if one.path not in generated and one not in submodules)
        return cls(base, merged.tree, conflicts, _marked(repo, merged), generated, submodules, for_models)

    def nearest_plain(self, repo: Repo, start: str, final: str) -> str:
        """`start`, with each conflict resolved as nearly like `final` as the sides' own lines allow.

        What still differs from `final` is what its author wrote.
        """
        finals = read_texts(repo, final, self.marked)
        texts = {path: marked.nearest_plain(finals.get(path, "")) for path, marked in self.marked.items()}
        choices = [one for one in self.for_models if one.path not in self.marked]
        entries = entries_at(repo, final, [one.path for one in choices])
        taken = [one.path for one in choices if entries.get(one.path) in _sides(one)]
        tree = edited(repo, start, taken, {path: entries[path] for path in taken if path in entries})
        return with_texts(repo, tree, texts)


def _sides(conflict: Conflict) -> tuple[Entry | None, Entry | None]:
    return conflict.branch, conflict.base


def _on_both(conflict: Conflict) -> bool:
    return all(side and side.is_file for side in _sides(conflict))


def _marked(repo: Repo, merged: GitMerge) -> dict[str, MarkedText]:
    texts = read_texts(repo, merged.tree, [conflict.path for conflict in merged.conflicts])
    marked = {}
    for conflict in merged.conflicts:
        # When both sides renamed a file, git records its marked text as each side's version, which tells nothing.
        versions = Versions(*_texts(repo, [conflict.ancestor, *_sides(conflict)])) if _on_both(conflict) else None
        text = MarkedText.parse(texts.get(conflict.path, ""), versions)
        if text.hunks and not text.versions.branch.startswith(_LFS_POINTER):
            marked[conflict.path] = text
    return marked


def is_opaque(repo: Repo, conflict: Conflict) -> bool:
    """Whether the sides hold different contents that no model can read."""
    if not (conflict.branch and conflict.base) or conflict.branch.id == conflict.base.id:
        return False
    texts = _texts(repo, _sides(conflict))
    return any("\0" in text or text.startswith(_LFS_POINTER) for text in texts)


def _texts(repo: Repo, entries: Sequence[Entry | None]) -> list[str]:
    """Whatever is no regular file is empty."""
    blobs = [entry.id for entry in entries if entry and entry.is_file]
    contents = dict(zip(blobs, repo.objects.read_all(blobs), strict=True))
    return [contents.get(entry.id, b"").decode(errors="surrogateescape") if entry else "" for entry in entries]
