"""The limits that the file tools keep as they write, held against what a model's command has written.

They are judged on the disk, since a snapshot would miss the fault or choke on it.
"""

import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path

from maf_ci.core.verdicts import Decision
from maf_ci.policy.builtin import PROTECTED_PLACES
from maf_ci.policy.rules import Policy
from maf_ci.tools.errors import Refused
from maf_ci.tools.excerpts import CUT
from maf_ci.tools.paths import MAX_FILE_BYTES, confine
from maf_ci.tools.textfile import MARKER
from maf_ci.workspace.census import Census
from maf_ci.workspace.curtain import Trespass
from maf_ci.workspace.worktree import Worktree

MAX_NEW_FILES = 10_000
# Git stores no link that is, or that Windows would take for, one of its own files.
_NO_NAME_FOR_A_LINK = re.compile(r"\.git|~\d", re.I)

Fault = tuple[str, Decision]
"""A path, and why no command may leave it so."""


class Aftermath:
    """The run's copy, just after a command."""

    def __init__(
        self, worktree: Worktree, policy: Policy, role: str, before: Census, touched: Mapping[str, os.stat_result]
    ) -> None:
        self._worktree = worktree
        self._root = worktree.root
        self._policy = policy
        self._role = role
        uncovered = _uncovered(worktree, before.entries, touched)
        self._before = {path: found for path, found in before.entries.items() if path not in uncovered}
        touched = {**uncovered, **touched}
        # What lay in a hidden file's way has been removed.
        written = {path: found for path, found in touched.items() if _is_still_there(self._root / path, found)}
        self._ignored = worktree.ignored(list(written))
        self.kept = {path: found for path, found in written.items() if path not in self._ignored}
        """The touched files and links that a snapshot would take."""

    def first_fault(self, command: str, trespass: Trespass) -> Fault | None:
        faults = chain(
            self._trespasses(trespass),
            self._edits_that_no_commit_could_hold(),
            self._ignored_files_in_protected_places(),
            self._excesses(),
            self._bad_names(),
            self._stray_links(),
            self._written_markers(command),
        )
        return next(faults, None)

    def _trespasses(self, trespass: Trespass) -> Iterator[Fault]:
        if trespass.rigged_git:
            yield ".git", self._on_writing(".git")
        # A build may well write its ignored output again.
        known = {*self._worktree.files(), *self._worktree.local_files()}
        for path in sorted(known.intersection(trespass.replaced)):
            decision = self._on_writing(path)
            yield path, decision if decision.verdict == "Deny" else denial("The policy withholds that file.")

    def _edits_that_no_commit_could_hold(self) -> Iterator[Fault]:
        submodules = tuple(f"{path}/" for path in self._worktree.submodules())
        local = set(self._worktree.local_files())
        for path, then in self._before.items():
            is_kept_out = path in local or path.startswith(submodules)
            if not is_kept_out or stat.S_ISDIR(then.st_mode):
                continue
            if not os.path.lexists(self._root / path) or (path in self._ignored and self._was_edited(path)):
                yield path, denial("It lies in a submodule, or is kept out of the run's commits.")

    def _ignored_files_in_protected_places(self) -> Iterator[Fault]:
        """Other ignored files are scratch, which no deciding check sees."""
        new = self._ignored - self._before.keys()
        # Tests make keys and repositories of their own in ignored folders.
        scratch = self._worktree.ignored(list({os.path.dirname(path) for path in new} - {""}))
        for path in sorted(new):
            if path.startswith((".maf/", ".github/")) or os.path.dirname(path) not in scratch:
                decision = self._on_writing(path)
                if decision.rule_id in PROTECTED_PLACES:
                    yield path, decision

    def _excesses(self) -> Iterator[Fault]:
        new = self.kept.keys() - self._before.keys()
        if len(new) > MAX_NEW_FILES:
            yield min(new), denial(f"It made over {MAX_NEW_FILES:,} files, the limit for one command.")
        for path, found in self.kept.items():
            if found.st_size > MAX_FILE_BYTES and self._was_edited(path):
                yield (
                    path,
                    denial(f"That file is over {MAX_FILE_BYTES:,} bytes, the limit for one that a model writes."),
                )

    def _bad_names(self) -> Iterator[Fault]:
        for path in sorted(self.kept.keys() - self._before.keys()):
            try:
                confine(self._root, path, follow=False)
            except Refused as refusal:
                yield path, denial(str(refusal))

    def _stray_links(self) -> Iterator[Fault]:
        for path, found in self.kept.items():
            if stat.S_ISLNK(found.st_mode) and self._was_edited(path) and not self._leads_to_a_readable_file(path):
                yield path, denial("A symbolic link may lead only to a file of the repository that the role may read.")

    def _leads_to_a_readable_file(self, link: str) -> bool:
        named = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(self._root / link)))
        target = os.path.relpath(os.path.realpath(self._root / link), self._root)
        if any(os.path.isabs(place) or place.split("/")[0] == ".." for place in (named, target)):
            return False
        if _NO_NAME_FOR_A_LINK.search(os.path.basename(link)) or self._worktree.ignored([target]):
            return False
        return self._policy.readable(self._role, target)

    def _written_markers(self, command: str) -> Iterator[Fault]:
        """A model that types a file out again from what it was shown would lose what the markers hid."""
        markers = [marker.encode() for marker in {*MARKER.findall(command), *CUT.findall(command)}]
        if not markers:
            return
        for path, found in self.kept.items():
            if stat.S_ISREG(found.st_mode):
                old = self._worktree.repo.read(self._worktree.tree, path) or b""
                new = (self._root / path).read_bytes()
                if any(new.count(marker) > old.count(marker) for marker in markers):
                    yield path, denial("It wrote a marker in place of the text that the marker hides. Use fs.edit.")

    def _on_writing(self, path: str) -> Decision:
        return self._policy.decide(self._role, "fs.write", [path])

    def _was_edited(self, path: str) -> bool:
        """Not every touch is an edit: handing a file to the sandbox's user is one too."""
        then, now = self._before.get(path), (self._root / path).lstat()
        if not then:
            return True
        if then.st_uid == now.st_uid and then.st_ctime_ns != now.st_ctime_ns:
            return True
        return (then.st_ino, then.st_size, then.st_mtime_ns) != (now.st_ino, now.st_size, now.st_mtime_ns)


def _uncovered(
    worktree: Worktree, before: Mapping[str, os.stat_result], touched: Collection[str]
) -> dict[str, os.stat_result]:
    """What earlier commands left ignored, and this one stopped ignoring. It is as new to the change as any file."""
    rules = filter(is_ignore_file, {*before, *touched})
    if not any(path in touched or not os.path.lexists(worktree.root / path) for path in rules):
        return {}
    files = {path for path, found in before.items() if not stat.S_ISDIR(found.st_mode)} - set(worktree.files())
    return {path: before[path] for path in files - worktree.ignored(list(files))}


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() == ".gitignore"


def _is_still_there(file: Path, found: os.stat_result) -> bool:
    return os.path.lexists(file) and os.path.samestat(file.lstat(), found)


def denial(reason: str) -> Decision:
    return Decision(verdict="Deny", rule_id="confinement", reason=reason)
