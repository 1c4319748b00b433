"""Reads what is to be scanned: a change between two trees, the index, or files on disk."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.security.secrets import find_secrets
from maf_ci.security.source import FileEdit, FileVersion
from maf_ci.workspace.filters import CHECKOUT, Filters
from maf_ci.workspace.git.diffs import EntryChange
from maf_ci.workspace.repo import Repo

T = TypeVar("T")
Batches = Iterator[list[FileEdit]]
Versions = list[tuple[str, str]]
Wanted = Callable[[str], bool]

MAX_FILE_BYTES = 100 << 20
_BATCH_BYTES = 32 << 20


class Comparison(NamedTuple):
    """Files beside what they were in one earlier version. Nothing is read until it is asked for."""

    judged: Iterable[Sequence[FileEdit]]
    others: Iterable[Sequence[FileEdit]] = ()
    """The other changed files, from which code may have moved. A deleted file is an empty one."""


def between(repo: Repo, old: str, new: str, wanted: Wanted, *, moved_out: bool = False) -> Comparison:
    """With `moved_out`, a renamed file is judged if either of its names is wanted."""
    return compare(repo, repo.diffs.entries(old, new, renames=True), wanted, wanted, (old, new), moved_out=moved_out)


def compare(
    repo: Repo,
    listing: Sequence[EntryChange],
    wanted: Wanted,
    judged: Wanted,
    trees: Sequence[str] = (CHECKOUT,),
    *,
    moved_out: bool = False,
) -> Comparison:
    """`judged` picks among the wanted files. `trees` hold the attributes that say which ones git stores filtered."""
    chosen, others = [], []
    for change in listing:
        if change.status == "U":
            raise ConfigError(f"{change.path} has an unresolved conflict.", "Resolve it and `git add` it.")
        if change.new.is_file and (judged(change.path) or (moved_out and judged(change.old_path))):
            chosen.append(_versions(change))
        elif change.old.is_file and wanted(change.old_path):
            others.append(change)
    return Comparison(_read_change(repo, chosen, trees), _read_others(repo, others))


def on_disk(root: Path, paths: Sequence[Path], repo: Repo | None, wanted: Wanted) -> Batches:
    """A folder gives the files that git does not ignore; a file that is named is always read."""
    found = (file for path in paths for file in _files_under(path, repo))
    prefix = os.path.join(root, "")
    named = ((file.removeprefix(prefix), file) for file in dict.fromkeys(found))
    sized = (
        ((name, file), _checked(name, os.path.getsize(file)))
        for name, file in named
        if wanted(name) and os.path.isfile(file) and not os.path.islink(file)
    )
    for batch in _batches(sized):
        yield [FileEdit(FileVersion(name, Path(file).read_bytes())) for name, file in batch]


def _files_under(path: Path, repo: Repo | None) -> list[str]:
    if not path.is_dir():
        return [str(path)]
    if repo and path.is_relative_to(repo.root):
        names = Repo(path, repo.direct).index.as_user().listed()
        # git lists nothing in an ignored folder. The user named it, so it is walked below.
        if names:
            return [os.path.join(path, name) for name in names]
    files: list[str] = []
    for folder, folders, entries in os.walk(path, onerror=_raise):
        folders[:] = sorted(name for name in folders if name != ".git")
        files += [os.path.join(folder, name) for name in sorted(entries)]
    return files


def _raise(error: OSError) -> None:
    raise error


def _read_change(repo: Repo, changes: Sequence[Versions], trees: Sequence[str]) -> Batches:
    """Reads files in their checked-out form."""
    with Filters(repo, trees, [path for versions in changes for path, _ in versions]) as filters:
        for batch in _read_blobs(repo, changes):
            yield [edit for edit in batch if _counts_as_stored(edit.new, filters)]
        filtered = (_unfiltered(versions, filters) for versions in changes if versions[0][0] in filters)
        yield from _batches((edit, len(edit.new.data)) for edit in filtered if edit)


def _read_others(repo: Repo, listing: Sequence[EntryChange]) -> Batches:
    """Reads files as git stores them. One that is too large or is not here is left out, since it is not judged."""
    changes = [_versions(change) for change in listing]
    sizes = repo.objects.sizes(blob for versions in changes for _, blob in versions) if changes else {}
    readable = {blob for blob, size in sizes.items() if size <= MAX_FILE_BYTES}
    deleted = {change.old_path for change in listing if not change.new.is_file}
    for batch in _read_blobs(repo, [one for one in changes if all(blob in readable for _, blob in one)]):
        yield [
            FileEdit(FileVersion(edit.new.path, b""), edit.new) if edit.new.path in deleted and not edit.old else edit
            for edit in batch
        ]


def _counts_as_stored(source: FileVersion, filters: Filters) -> bool:
    """Whether to scan the blob as git stores it.

    A filter's output is not code, but it is pushed, so it is scanned if it holds a secret.
    """
    return source.path not in filters or filters.is_disputed(source.path) or bool(find_secrets(source.data))


def _unfiltered(versions: Versions, filters: Filters) -> FileEdit | None:
    """The edit in its checked-out form. None for a binary file past the limit, such as a video in Git LFS."""
    sources = []
    for path, blob in versions:
        if path not in filters:
            break
        with filters.check_out(path, blob).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES and b"\0" in content:
            break
        _checked(path, len(content))
        sources.append(FileVersion(path, content, filtered=True))
    return FileEdit(*sources) if sources else None


def _read_blobs(repo: Repo, changes: Sequence[Versions]) -> Batches:
    if not changes:
        return
    blobs = {blob for versions in changes for _, blob in versions}
    sizes = repo.objects.sizes(blobs)
    if blobs - sizes.keys():
        raise GitError("git lacks the content of a changed file.", "Fetch the history without a filter.")
    sized = ((versions, sum(_checked(path, sizes[blob]) for path, blob in versions)) for versions in changes)
    for batch in _batches(sized):
        contents = iter(repo.objects.read_all([blob for versions in batch for _, blob in versions]))
        yield [FileEdit(*(FileVersion(path, next(contents)) for path, _ in versions)) for versions in batch]


def _versions(change: EntryChange) -> Versions:
    """The path and blob of the regular file that the change leaves, if any, then of the one that it was, if any."""
    entries = ((change.path, change.new), (change.old_path, change.old))
    return [(path, entry.id) for path, entry in entries if entry.is_file]


def _checked(path: str, size: int) -> int:
    if size > MAX_FILE_BYTES:
        raise ConfigError(
            f"{path} is larger than the {MAX_FILE_BYTES >> 20} MiB that the gate reads.",
            "List it under `gate.exclude` in .maf/config.yaml.",
        )
    return size


def _batches(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Keeps memory flat, however much is scanned."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        batch.append(item)
        total += size
        if total >= _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
