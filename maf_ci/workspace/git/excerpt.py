"""A repository that stands alone, and holds the latest commits of another without certain files."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from maf_ci.core.errors import GitError
from maf_ci.workspace.git.command import BOT_EMAIL, BOT_NAME, Git
from maf_ci.workspace.git.diffs import RAW_DIFF, parse_raw_diff
from maf_ci.workspace.git.layout import GitPaths, make_git_dir
from maf_ci.workspace.git.objects import Objects
from maf_ci.workspace.rundir import remove_tree

COMMITS = 50
_SETTINGS = f'[user]\nname = "{BOT_NAME}"\nemail = "{BOT_EMAIL}"\n[gc]\nauto = 0\n'
_IMPORTED = "refs/imported"

Withheld = Callable[[Collection[str]], set[str]]
"""Picks, from some paths, those to leave out."""


class _Commit(NamedTuple):
    """The parts of a commit that its rewritten copy keeps."""

    tree: bytes
    parents: list[str]
    people: bytes
    """Its author and committer lines."""
    message: bytes


def make_excerpt(git_dir: Path, source: GitPaths, head: str, packed_refs: bytes, withheld: Withheld) -> None:
    """It keeps those of `packed_refs` that name one of its commits. Commits keep their ids if no file is left out."""
    try:
        _make(git_dir, source, head, packed_refs, withheld, COMMITS)
    except GitError:
        # A partial clone has only the files that were checked out.
        _make(git_dir, source, head, packed_refs, withheld, 1)


def _make(git_dir: Path, source: GitPaths, head: str, packed_refs: bytes, withheld: Withheld, count: int) -> None:
    remove_tree(git_dir)
    make_git_dir(git_dir, source, head, _SETTINGS)
    git = Git(git_dir).with_variables(GIT_DIR=str(git_dir))
    ids = git.text("rev-list", f"--max-count={count}", head, "--").split()
    if count > 1:
        # One side of a merge may be much older than the other, and whoever resolves it needs both.
        ids += [parent for parent in git.text("rev-parse", f"{head}^@").split() if parent not in ids]
    commits = dict(zip(ids, map(_parse, Objects(git).read_all(ids)), strict=True))
    # The rest of the history is cut off at each commit that lacks a parent here.
    oldest = [id for id, commit in commits.items() if not set(commit.parents) <= commits.keys()]
    unwanted = _paths_to_leave_out(git, head, commits, withheld)
    (git_dir / "shallow").unlink(missing_ok=True)
    if unwanted:
        copies = _rewrite(git, commits, unwanted)
    else:
        copies = {id: id for id in ids}
        if oldest:
            (git_dir / "shallow").write_text("".join(f"{id}\n" for id in oldest))
    (git_dir / "HEAD").write_text(f"{copies[head]}\n")
    refs = (line.split(" ", 1) for line in os.fsdecode(packed_refs).splitlines())
    kept = "".join(f"{copies[id]} {name}\n" for id, name in refs if id in copies)
    (git_dir / "packed-refs").write_bytes(os.fsencode(kept))
    (git_dir / "objects/pack").mkdir(exist_ok=True)
    tips = "".join(f"{id}\n" for id in copies.values()).encode()
    git("pack-objects", "--revs", "--quiet", "--window=0", "--compression=1", "objects/pack/pack", stdin=tips)
    (git_dir / "objects/info/alternates").unlink()
    git("read-tree", "HEAD")


def _parse(raw: bytes) -> _Commit:
    header, _, message = raw.partition(b"\n\n")
    lines = header.split(b"\n")
    parents = [line.split()[1].decode() for line in lines if line.startswith(b"parent ")]
    people = b"\n".join(line for line in lines if line.startswith((b"author ", b"committer ")))
    return _Commit(lines[0].split()[1], parents, people, message)


def _paths_to_leave_out(git: Git, head: str, commits: Mapping[str, _Commit], withheld: Withheld) -> set[str]:
    """The withheld paths in any of the commits, and the former names of those files."""
    current = Objects(git).blobs(head)
    pairs = "".join(
        f"{id} {parent}\n" for id, commit in commits.items() for parent in commit.parents if parent in commits
    )
    query = ("diff-tree", "--stdin", "-r", "--no-commit-id", *RAW_DIFF, "--find-renames")
    changes = parse_raw_diff(git.records(*query, stdin=pairs.encode()))
    versions = set(current.items())
    versions.update((change.old_path, change.old.id) for change in changes if change.old.is_blob)
    versions.update((change.path, change.new.id) for change in changes if change.new.is_blob)
    unwanted = withheld({path for path, _ in versions})
    while True:
        contents = {blob for path, blob in versions if path in unwanted}
        former = {path for path, blob in versions if blob in contents}
        former.update(change.old_path for change in changes if change.path in unwanted)
        # A file that is there today is judged by its own name.
        former -= current.keys() | unwanted
        if not former:
            return unwanted
        unwanted |= former


def _rewrite(git: Git, commits: Mapping[str, _Commit], unwanted: Collection[str]) -> dict[str, str]:
    """Copies the commits without these paths, and gives each one's copy."""
    parents = {id: [parent for parent in commit.parents if parent in commits] for id, commit in commits.items()}
    marks = {id: number for number, id in enumerate(TopologicalSorter(parents).static_order(), 1)}
    deletions = b"".join(b'D "%s"\n' % _escaped(path) for path in unwanted)
    stream = []
    for id, mark in marks.items():
        commit = commits[id]
        stream.append(f"reset {_IMPORTED}\ncommit {_IMPORTED}\nmark :{mark}\n".encode())
        stream.append(b"%s\ndata %d\n%s\n" % (commit.people, len(commit.message), commit.message))
        stream.append(_parent_lines([marks[parent] for parent in parents[id]]))
        stream.append(b'M 040000 %s ""\n%s\nget-mark :%d\n' % (commit.tree, deletions, mark))
    copies = git.text("fast-import", "--quiet", "--force", "--date-format=raw-permissive", stdin=b"".join(stream))
    git("update-ref", "-d", _IMPORTED)
    return dict(zip(marks, copies.split(), strict=True))


def _parent_lines(marks: Sequence[int]) -> bytes:
    return "".join(f"{'merge' if index else 'from'} :{mark}\n" for index, mark in enumerate(marks)).encode()


def _escaped(path: str) -> bytes:
    return b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
