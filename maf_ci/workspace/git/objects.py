"""Reads and writes blobs, trees and commits."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from maf_ci.core.errors import GitError
from maf_ci.core.git_entries import FILE_MODE, Entry, Found
from maf_ci.workspace.git.command import Git, split_records

_BLOBS_PER_PROCESS = 256


class Objects:
    """A repository's object store. Nothing here moves a ref or touches a checkout."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def entries(self, tree: str, under: Sequence[str] = ()) -> dict[str, Entry]:
        """The files, links and submodules at any depth, or only those at and below the paths `under`."""
        listing = self._git.about([tree], "ls-tree", "-r", "-z", "--end-of-options", tree, *under)
        return _parse_tree(split_records(listing))

    def paths(self, tree: str) -> list[str]:
        """The paths of all its `entries`."""
        return split_records(self._git.about([tree], "ls-tree", "-r", "-z", "--name-only", "--end-of-options", tree))

    def blobs(self, tree: str, under: Sequence[str] = ()) -> dict[str, str]:
        """Each file's path, with its blob's id."""
        return {path: entry.id for path, entry in self.entries(tree, under).items() if entry.is_blob}

    def children(self, tree: str) -> dict[str, Entry]:
        """What lies directly in a tree, folders included."""
        return _parse_tree(self._git.records("ls-tree", "-z", "--end-of-options", tree))

    def read(self, blob: str) -> bytes:
        return self._git("cat-file", "blob", blob)

    def read_all(self, blobs: Sequence[str]) -> list[bytes]:
        """With one process, and all in memory at once."""
        if not blobs:
            return []
        answers = io.BytesIO(self._git("cat-file", "--batch", stdin=_lines(blobs)))
        contents = []
        for blob in blobs:
            size = answers.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"The object {blob} is missing.", "Fetch again, without --filter.")
            contents.append(answers.read(int(size)))
            answers.readline()
        return contents

    def read_each(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """A few hundred at a time, so that memory stays flat."""
        for start in range(0, len(blobs), _BLOBS_PER_PROCESS):
            yield from self.read_all(blobs[start : start + _BLOBS_PER_PROCESS])

    def follow(self, commit: str, path: str) -> Found:
        """Follows symbolic links. A failure of git raises, so that it cannot pass for an absent file."""
        answer = self._git("cat-file", "--batch", "--follow-symlinks", stdin=_lines([f"{commit}:{path}"]))
        header, _, body = answer.partition(b"\n")
        fields = os.fsdecode(header).split()
        if fields[-1] == "missing":
            return Found("missing")
        if fields[-2] in ("blob", "tree"):
            return Found(fields[-2], fields[0], body[:-1])
        return Found(fields[-2])

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """An object that is not here is left out."""
        answers = self._git.text("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=_lines(ids))
        pairs = (line.rsplit(" ", 1) for line in answers.splitlines())
        return {id: int(size) for id, size in pairs if size.isdigit()}

    def missing(self, ids: Sequence[str]) -> list[str]:
        answers = self._git.text("cat-file", "--batch-check", stdin=_lines(ids)).splitlines()
        return [line.split()[0] for line in answers if line.endswith(" missing")]

    def files_holding(self, tree: str, text: str, *, as_word: bool = False) -> list[str]:
        """The text files in which this one line of text stands. As a word, it stands alone and in any letter case."""
        try:
            found = self._git.records("grep", "-lzIFiw" if as_word else "-lzIF", "-e", text, tree, "--")
        except GitError:
            # That is how git says that nothing matched.
            return []
        return [entry.removeprefix(f"{tree}:") for entry in found]

    def write_blob(self, content: bytes) -> str:
        return self._git.text("hash-object", "-w", "--stdin", stdin=content)

    def id_if_stored(self, path: str) -> str:
        """The id that the user's git would give a file of the checkout. Nothing is written."""
        return self._git.as_user().text("hash-object", "--", path)

    def write_flat_tree(self, blobs: Mapping[str, str]) -> str:
        """A tree with no folders, from names and blob ids."""
        return self._git.text("mktree", stdin=_lines(f"{FILE_MODE} blob {id}\t{name}" for name, id in blobs.items()))

    def write_commit(self, tree: str, parents: Sequence[str], message: str, author: str = "") -> str:
        """By the bot, or under the name `author`."""
        git = self._git.with_variables(GIT_AUTHOR_NAME=author, GIT_COMMITTER_NAME=author) if author else self._git
        options = [part for parent in parents for part in ("-p", parent)]
        return git.text("commit-tree", tree, *options, stdin=message.encode())


def _parse_tree(records: Iterable[str]) -> dict[str, Entry]:
    entries = {}
    for record in records:
        fields, _, path = record.partition("\t")
        mode, _, id = fields.split()
        entries[path] = Entry(mode, id)
    return entries


def _lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
