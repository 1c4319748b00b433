"""Finds the work of either side that a merge's resolution leaves out."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from maf_ci.checks.integrity import in_test_area
from maf_ci.core.text import counted
from maf_ci.engine.runtime.merge import Merge, is_opaque
from maf_ci.workspace.conflict_text import Versions
from maf_ci.workspace.git.merges import BASE, BRANCH
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import entries_at, read_texts

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Dropped:
    """Work of one side that the merge lacks."""

    path: str
    what: str
    """It continues "the merge ..."."""
    needs_a_person: bool
    """False where the sides left no way to keep both, or where new lines took its place. It is then only reported."""
    lines: tuple[str, ...] = ()


def dropped_work(repo: Repo, merge: Merge, tree: str) -> list[Dropped]:
    return [*_in_choices(repo, merge, tree), *_in_texts(repo, merge, tree)]


def _in_choices(repo: Repo, merge: Merge, tree: str) -> Iterator[Dropped]:
    """A conflict that has no markers cannot be resolved for both sides."""
    choices = [one for one in merge.for_models if one.path not in merge.marked]
    entries = entries_at(repo, tree, [one.path for one in choices])
    for conflict in choices:
        path, final = conflict.path, entries.get(conflict.path)
        if is_opaque(repo, conflict):
            kept = {conflict.branch: f"the {BRANCH}'s", conflict.base: f"the {BASE}'s"}.get(final, "neither side's")
            yield Dropped(path, f"holds {kept} version of a binary file that both sides changed", needs_a_person=True)
        elif conflict.branch and conflict.base:
            for side, entry in ((BRANCH, conflict.branch), (BASE, conflict.base)):
                if final != entry:
                    yield Dropped(path, f"leaves out the {side}'s version", needs_a_person=False)
        elif conflict.ancestor:
            changer, deleter = (BRANCH, BASE) if conflict.branch else (BASE, BRANCH)
            if final:
                yield Dropped(path, f"keeps this file, which the {deleter} deleted", needs_a_person=False)
            else:
                yield Dropped(path, f"deletes this file, which the {changer} changed", in_test_area(path))
        elif not final and entries.keys().isdisjoint(conflict.related):
            owner = BRANCH if conflict.branch else BASE
            version = conflict.branch or conflict.base
            if version and version not in {change.new for change in repo.diffs.entries(merge.tree, tree)}:
                yield Dropped(path, f"deletes this file of the {owner}'s", needs_a_person=True)


def _in_texts(repo: Repo, merge: Merge, tree: str) -> Iterator[Dropped]:
    choices = {one.path for one in merge.conflicts} - merge.marked.keys()
    paths = [change.path for change in repo.changes(merge.tree, tree) if change.path not in choices]
    finals = read_texts(repo, tree, paths)
    # Of the two names that the sides gave one file, one may go.
    still_there = {one.path for one in merge.conflicts if not finals.keys().isdisjoint(one.related)}
    paths = [path for path in paths if path in finals or path not in still_there]
    by_commit = [read_texts(repo, commit, paths) for commit in (merge.base.ancestor, merge.base.branch, merge.base.tip)]
    files = []
    for path in paths:
        marked = merge.marked.get(path)
        versions = marked.versions if marked else Versions(*(texts.get(path, "") for texts in by_commit))
        contested = {line for hunk in marked.hunks for line in hunk.contested_lines()} if marked else set()
        files.append(_File(path, versions, finals.get(path, ""), contested))
    # A side's line may live on in another file, to which its code has moved.
    written = _Written([line for file in files for line in file.written])
    for file in files:
        is_test = in_test_area(file.path)
        # What a generator writes follows from its sources, which are judged themselves.
        follows_sources = file.path in merge.generated and not is_test
        for dropped in file.dropped(written):
            yield replace(dropped, needs_a_person=False) if follows_sources else dropped
        # But a rebuilt snapshot expects whatever the merged code does. A model's edits to tests are judged elsewhere.
        if is_test and file.written and merge.generated and not merge.for_models:
            yield Dropped(file.path, f"expects {counted(len(file.written), 'line')} that neither side did", True)


class _Written:
    """The lines that the resolution's author wrote, in all files."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = {_words(line) for line in lines}
        self._words = {word for line in self._lines for word in line}

    def repeats(self, line: str) -> bool:
        """Word for word, whatever the punctuation."""
        return _words(line) in self._lines

    def takes_up(self, line: str, old_words: set[str]) -> bool:
        """Whether they hold at least half of the words that this line brought."""
        words = set(_words(line))
        brought = words - old_words or words
        return 2 * len(brought & self._words) >= len(brought)


class _File:
    """One file's lines in the three versions and in the merge. `contested` are those that could not all stand."""

    def __init__(self, path: str, versions: Versions, final: str, contested: set[str]) -> None:
        self.path = path
        self._ancestor, self._branch, self._base = map(_lines, versions)
        self._final = _lines(final)
        self._contested = contested
        self.written = set(self._final).difference(self._ancestor, self._branch, self._base)

    def dropped(self, written: _Written) -> Iterator[Dropped]:
        expected = self._branch + self._base - self._ancestor
        for side, own in ((BRANCH, self._branch), (BASE, self._base)):
            added, removed = own - self._ancestor, self._ancestor - own
            old_words = {word for line in removed for word in _words(line)}
            absent = [line for line in added if self._final[line] < min(own[line], expected[line])]
            lost = [line for line in absent if not self._lives_on(line, old_words, written)]
            revived = [line for line in removed if self._final[line] > max(own[line], expected[line])]
            avoidable = [line for line in (*lost, *revived) if line not in self._contested]
            needs_a_person = len(avoidable) > len(self.written) or (bool(lost) and in_test_area(self.path))
            if lost:
                what = f"leaves out {counted(len(lost), 'line')} that the {side} wrote"
                yield Dropped(self.path, what, needs_a_person, tuple(lost))
            elif revived:
                what = f"keeps {counted(len(revived), 'line')} that the {side} removed"
                yield Dropped(self.path, what, needs_a_person, tuple(revived))

    def _lives_on(self, line: str, old_words: set[str], written: _Written) -> bool:
        # A test's line with one word more or less may ask nothing any more.
        if in_test_area(self.path) and line not in self._contested:
            return written.repeats(line)
        return written.takes_up(line, old_words)


def _lines(text: str) -> Counter[str]:
    """Those that say something, without their layout."""
    return Counter(line.strip() for line in text.split("\n") if _WORD.search(line))


def _words(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))
