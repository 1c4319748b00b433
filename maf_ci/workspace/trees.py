"""Reads files from git trees, and makes trees that differ from one in a few files. Nothing touches the disk."""

import re
from collections.abc import Collection, Mapping

from maf_ci.core.git_entries import Entry
from maf_ci.workspace.repo import Repo

_MAX_ARGUMENTS = 100
_PLAIN_PATH = re.compile(r"[ -~]{1,500}")


def read_texts(repo: Repo, tree: str, paths: Collection[str]) -> dict[str, str]:
    """Those of `paths` that are regular files there. Bytes that are not UTF-8 survive a round trip."""
    blobs = {path: entry.id for path, entry in entries_at(repo, tree, paths).items() if entry.is_file}
    contents = repo.objects.read_all(list(blobs.values()))
    return {path: content.decode(errors="surrogateescape") for path, content in zip(blobs, contents, strict=True)}


def with_texts(repo: Repo, tree: str, texts: Mapping[str, str]) -> str:
    """The tree with new contents for some of its regular files."""
    entries = {}
    for path, entry in entries_at(repo, tree, texts).items():
        if entry.is_file:
            entries[path] = Entry(entry.mode, repo.objects.write_blob(texts[path].encode(errors="surrogateescape")))
    return edited(repo, tree, (), entries)


def with_same_text(repo: Repo, tree: str, paths: Collection[str], text: str) -> str:
    """The tree with one text in each of these regular files."""
    blob = repo.objects.write_blob(text.encode())
    files = {path: Entry(entry.mode, blob) for path, entry in entries_at(repo, tree, paths).items() if entry.is_file}
    return edited(repo, tree, (), files)


def with_files_of(repo: Repo, tree: str, other: str, paths: Collection[str]) -> str:
    """The tree with these paths as `other` has them, or lacks them."""
    return edited(repo, tree, paths, entries_at(repo, other, paths))


def edited(repo: Repo, tree: str, removed: Collection[str], added: Mapping[str, Entry]) -> str:
    with repo.index.temporary(tree) as index:
        index.remove(removed)
        index.put(added)
        return index.write_tree()


def entries_at(repo: Repo, tree: str, paths: Collection[str]) -> dict[str, Entry]:
    """What the tree holds at exactly these paths. One may come from a test's name, and be no path at all."""
    wanted = {path for path in paths if {"", ".", ".."}.isdisjoint(path.split("/"))}
    if not wanted:
        return {}
    # Listing a large tree is slow, but git could refuse an odd name as an argument.
    are_arguments = len(wanted) <= _MAX_ARGUMENTS and all(map(_PLAIN_PATH.fullmatch, wanted))
    entries = repo.objects.entries(tree, sorted(wanted) if are_arguments else ())
    return {path: entry for path, entry in entries.items() if path in wanted}
