"""Reads many git objects with one process."""

import io
from collections.abc import Iterator, Sequence

from maf_ci.core.errors import GitError
from maf_ci.workspace.repo import Repo

_BATCH = 256


def list_blobs(repo: Repo, tree: str, *paths: str) -> dict[str, str]:
    """Each file's path, with its blob's id."""
    listed = repo.text("ls-tree", "-r", "-z", "--end-of-options", tree, *paths)
    entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
    return {path: info.split()[2] for info, path in entries if info.split()[1] == "blob"}


def read_blobs(repo: Repo, ids: Sequence[str]) -> Iterator[bytes]:
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        stream = io.BytesIO(repo.git("cat-file", "--batch", stdin="\n".join(batch).encode()))
        for blob in batch:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"The object {blob} is missing.", "Fetch again, without --filter.")
            yield stream.read(int(size) + 1)[:-1]
