"""Git's own merge of two commits. It depends on those commits alone, so the merge gate can repeat it."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from maf_ci.core.errors import GitError
from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.command import Git
from maf_ci.workspace.git.layout import GitPaths, make_git_dir

BRANCH, BASE = "branch", "base"
"""The names of the two sides, as they stand in the markers."""

_NEEDS = "A merge takes git 2.38 or later, and a clone with the history and the files of both sides (no --filter)."
# The ancestor's marker holds its id, whose length would otherwise vary with the size of the clone.
_SETTINGS = "abbrev = 12\n[merge]\nconflictStyle = diff3\n"


@dataclass(frozen=True)
class Conflict:
    """A path that git could not merge, with its three versions. A version that does not exist is None."""

    path: str
    ancestor: Entry | None
    branch: Entry | None
    base: Entry | None
    account: str
    """What git says about it."""
    related: tuple[str, ...]
    """All the paths of the same conflict, such as the two new names of one file."""


@dataclass(frozen=True)
class GitMerge:
    """All that git could merge. In `tree`, a text file with a conflict holds markers."""

    tree: str
    conflicts: tuple[Conflict, ...]


def merge_commits(git: Git, paths: GitPaths, branch: str, base: str) -> GitMerge:
    """Git runs in an empty repository that shares only the objects, so no setting, attribute or driver applies."""
    with tempfile.TemporaryDirectory(prefix="maf-merge-") as folder:
        git_dir, empty = Path(folder, "git"), Path(folder, "work")
        empty.mkdir()
        make_git_dir(git_dir, paths, branch, _SETTINGS)
        (git_dir / "refs" / BRANCH).write_text(f"{branch}\n")
        (git_dir / "refs" / BASE).write_text(f"{base}\n")
        confined = Git(empty, git.direct).confined_to(git_dir, paths.objects)
        try:
            # Status 1 stands both for conflicts and for some failures. A failure prints no tree.
            output = confined("merge-tree", "--write-tree", "-z", BRANCH, BASE, tolerating=1)
        except GitError as error:
            raise GitError(f"{error.cause.rstrip('.')}.", _NEEDS) from error
    if not output:
        raise GitError(f"git cannot merge {base[:12]} into {branch[:12]}.", _NEEDS)
    tree, *fields = os.fsdecode(output).split("\0")
    end_of_stages = fields.index("")
    return GitMerge(tree, tuple(_conflicts(fields[:end_of_stages], fields[end_of_stages + 1 :])))


def _conflicts(stage_records: Sequence[str], message_fields: Sequence[str]) -> Iterator[Conflict]:
    stages: dict[str, dict[str, Entry]] = defaultdict(dict)
    for record in stage_records:
        header, _, path = record.partition("\t")
        mode, id, stage = header.split()
        stages[path][stage] = Entry(mode, id)
    messages: dict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
    for named, text in _conflict_messages(message_fields):
        # When a folder was split in two, git names the folder, and leaves no file unmerged.
        for path in [path for path in named if path in stages] or named[:1]:
            messages[path].append((named, text))
    for path in sorted({*stages, *messages}):
        versions = stages[path]
        # The old name of a file that both sides renamed is in neither's tree.
        if versions.keys() != {"1"}:
            account = " ".join(text for _, text in messages[path])
            related = tuple(dict.fromkeys([path, *(other for named, _ in messages[path] for other in named)]))
            yield Conflict(path, versions.get("1"), versions.get("2"), versions.get("3"), account, related)


def _conflict_messages(fields: Sequence[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each message is a count, that many paths, a kind and a text. Advice on submodules may follow the last."""
    at = 0
    while at < len(fields) and fields[at].isdigit():
        end = at + 1 + int(fields[at])
        if fields[end].startswith("CONFLICT"):
            yield tuple(fields[at + 1 : end]), fields[end + 1].strip()
        at = end + 2
