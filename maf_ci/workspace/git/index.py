"""An index and the files that go with it: the checkout's own, or a private one."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.command import Git, join_records
from maf_ci.workspace.git.diffs import RAW_DIFF, EntryChange, parse_raw_diff


class Index:
    """One index file. Paths are relative to the folder that git runs in."""

    def __init__(self, git: Git) -> None:
        self._git = git

    # The same index, used in another way.

    def at(self, file: Path) -> "Index":
        """Another index file, which need not exist yet."""
        return Index(self._git.with_variables(GIT_INDEX_FILE=str(file)))

    @contextmanager
    def temporary(self, tree: str) -> Iterator["Index"]:
        """A private index that holds `tree`."""
        # Not at the top, since `maf verify` must start at once.
        import tempfile

        with tempfile.TemporaryDirectory(prefix="maf-index-") as folder:
            index = self.at(Path(folder, "index"))
            index.read_tree(tree)
            yield index

    def being_committed(self) -> "Index":
        """`git commit -a` and `git commit PATH` give their hooks an index other than the usual one."""
        file = os.environ.get("GIT_INDEX_FILE")
        return self.at(Path(os.path.abspath(file))) if file else self

    def for_folder(self, folder: Path) -> "Index":
        """With `folder` in place of the checkout's files. If it is empty, git takes the attributes from the index."""
        return Index(self._git.with_variables(GIT_WORK_TREE=str(folder)))

    def as_user(self) -> "Index":
        """With the user's ignore rules, line ends and filters."""
        return Index(self._git.as_user())

    def tolerating_missing_downloads(self) -> "Index":
        """Git LFS then leaves a pointer for a file that it cannot download."""
        return Index(self._git.with_variables(GIT_LFS_SKIP_DOWNLOAD_ERRORS="1"))

    # What it holds.

    def entries(self) -> dict[str, Entry]:
        return _parse_entries(self._tagged())

    def submodules(self) -> dict[str, Entry]:
        return _parse_entries(record for record in self._tagged() if record.startswith("160000", 2))

    def skipped(self) -> dict[str, Entry]:
        """Those marked skip-worktree, as a sparse checkout marks what it leaves out."""
        return _parse_entries(record for record in self._tagged() if record[0] in "Ss")

    def unwatched(self) -> dict[str, Entry]:
        """Those marked skip-worktree or assume-unchanged."""
        return _parse_entries(record for record in self._tagged() if record[0] in "Ssh")

    def differing_from(self, tree: str) -> list[str]:
        return self._git.records("diff-index", "--cached", "-z", "--name-only", tree, "--")

    def staged(self, against: str = "") -> list[EntryChange]:
        """What it changes in a commit, or else in HEAD, with renames followed. HEAD need not exist yet."""
        options = ("--no-relative", *RAW_DIFF, "--find-renames", "--ignore-submodules=all")
        commit = [against] if against else []
        return parse_raw_diff(self._git.records("diff", "--cached", *options, *commit, "--"))

    def write_tree(self) -> str:
        return self._git.text("write-tree")

    # Changing it.

    def read_tree(self, tree: str) -> None:
        self._git("read-tree", tree)

    def reset(self, tree: str) -> None:
        """Keeps the times of the entries that match, so that git need not read those files again."""
        self._git("read-tree", "--reset", tree)

    def put(self, entries: Mapping[str, Entry]) -> None:
        """An entry replaces a file or folder in its way."""
        records = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items())
        self._git("update-index", "-z", "--index-info", stdin=join_records(records))

    def remove(self, paths: Collection[str]) -> None:
        if paths:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=join_records(paths))

    def store(self, paths: Collection[str]) -> None:
        """Takes these files as they are on disk. One that is not there is removed."""
        if paths:
            self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join_records(paths))

    def apply(self, patch: bytes) -> None:
        self._git("apply", "--cached", "--whitespace=nowarn", stdin=patch)

    def refresh(self) -> None:
        """Afterwards a file that was only touched does not count as edited."""
        self._git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")

    # Writing files.

    def check_out(self, tree: str) -> None:
        """Makes both the index and the files those of `tree`, even in a sparse checkout."""
        self._git("read-tree", "--reset", "-u", "--no-sparse-checkout", tree)

    def write_files(self, paths: Iterable[str], folder: Path) -> None:
        self._git("checkout-index", "--force", f"--prefix={folder}/", "-z", "--stdin", stdin=join_records(paths))

    # The files on disk.

    def listed(self, under: Sequence[str] = (), ignoring: Sequence[str] = ()) -> list[str]:
        """The tracked files, and the others that neither git's rules nor the patterns in `ignoring` ignore."""
        return self._list("--cached", *_not_ignored(ignoring), "--", *under)

    def present(self, under: Sequence[str] = (), ignoring: Sequence[str] = ()) -> list[str]:
        """Like `listed`, but sorted, and without the files that have been deleted."""
        records = self._list("-t", "--cached", "--deleted", *_not_ignored(ignoring), "--", *under)
        deleted = {record[2:] for record in records if record.startswith("R ")}
        # Git's order is nearly the right one, and a set would lose it.
        return sorted(dict.fromkeys(record[2:] for record in records if record[2:] not in deleted))

    def untracked(self, under: Sequence[str] = (), ignoring: Sequence[str] = ()) -> list[str]:
        """Those that are not ignored. A name that ends in a slash is another repository."""
        return self._list(*_not_ignored(ignoring), "--", *under)

    def unstaged(self, under: Sequence[str]) -> list[str]:
        """The new, edited and deleted files."""
        return self._list(*_not_ignored(()), "--modified", "--", *under)

    def untracked_tops(self) -> list[str]:
        """Ignored or not. A folder stands for all that it holds, and ends in a slash."""
        return self._list("--others", "--directory", "--no-empty-directory")

    def ignored_tops(self) -> list[str]:
        """A folder stands for all that it holds, and ends in a slash."""
        return self._list("--others", "--ignored", "--exclude-standard", "--directory")

    def edited(self, *, submodule_commits: bool = False) -> dict[str, str]:
        """The status letter of each file that differs from its entry. U is a conflict."""
        submodules = "--ignore-submodules=dirty" if submodule_commits else "--ignore-submodules=all"
        fields = self._git.records("diff-files", "-z", "--name-status", submodules)
        statuses: dict[str, str] = {}
        for status, path in zip(fields[::2], fields[1::2], strict=True):
            # A conflicted file is listed twice, first as U.
            statuses.setdefault(path, status)
        return statuses

    def ignored_among(self, paths: Sequence[str], surely_ignored: str) -> list[str]:
        """The paths need not exist. Git fails unless something matches, so it is asked about `surely_ignored` too."""
        # The command refuses literal pathspecs, and would take a leading colon for magic.
        git = self._git.with_variables(GIT_LITERAL_PATHSPECS="0")
        names = join_records(f"./{path}" for path in (*paths, surely_ignored))
        fields = git.records("check-ignore", "--no-index", "--verbose", "--non-matching", "-z", "--stdin", stdin=names)
        return [path for path, rule in zip(paths, fields[2::4], strict=False) if rule and not rule.startswith("!")]

    def attributes(self, paths: Sequence[str], names: Sequence[str], *, cached: bool = False) -> dict[str, list[str]]:
        """Each path's values, in the order of `names`. With `cached`, no `.gitattributes` on disk counts."""
        source = ["--cached"] if cached else []
        values = self._git.records("check-attr", *source, "-z", "--stdin", *names, stdin=join_records(paths))[2::3]
        return {path: values[at * len(names) : (at + 1) * len(names)] for at, path in enumerate(paths)}

    def _list(self, *options: str) -> list[str]:
        return self._git.records("ls-files", "-z", *options)

    def _tagged(self) -> list[str]:
        """Each entry as `TAG MODE ID STAGE`, a tab and its path."""
        return self._list("--stage", "-v")


def _parse_entries(records: Iterable[str]) -> dict[str, Entry]:
    entries = {}
    for record in records:
        fields, _, path = record.partition("\t")
        _, mode, id, _ = fields.split()
        entries[path] = Entry(mode, id)
    return entries


def _not_ignored(patterns: Sequence[str]) -> list[str]:
    return ["--others", "--exclude-standard", *(f"--exclude={pattern}" for pattern in patterns)]
