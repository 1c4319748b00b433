"""What became of each test that the base had: kept, updated, moved, weakened or lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from maf_ci.checks.arguments import only_gain_arguments
from maf_ci.checks.assertions import assertions_in
from maf_ci.checks.expectations.written import Written
from maf_ci.checks.substance import is_code
from maf_ci.core.failure_id import FailureId
from maf_ci.core.text import counted, listed
from maf_ci.engine.judge.proof.evidence import Evidence
from maf_ci.engine.judge.proof.notes import Notes
from maf_ci.engine.judge.proof.split import SplitChange, file_of
from maf_ci.engine.judge.proof.trials import Trial

_ACCEPTS_BOTH = "the new code breaks it as it was, and now it passes on the old code and the new alike"


class Expectations:
    """An updated test expects something new, so it fails on the old code. A weakened one accepts both."""

    def __init__(self, split: SplitChange, old_tests: Trial, evidence: Evidence, notes: Notes) -> None:
        """`old_tests` are the base's tests on the head's source."""
        self._split = split
        self._edits = split.edits
        self._old_tests = old_tests
        self._evidence = evidence
        self._notes = notes
        self._broken = (old_tests.failed | old_tests.unloadable) & split.passed_on_base
        self._noticing = (evidence.failing | evidence.trial.unloadable) - evidence.flaky
        self._explained: set[FailureId] = set()

    def note_all(self, missing: Collection[FailureId], cured: Collection[FailureId]) -> None:
        """`missing` ran on the base and not on the head. `cured` failed on the base and pass on the head."""
        for old, new in self._edits.altered.items():
            self._altered(old, new)
        for old in self._edits.removed:
            self._removed(old)
        self._moved()
        self._never_ran()
        for path in self._edits.paths:
            self._around(path)
        self._lost(set(missing) - self._explained)
        self._broken_from_afar()
        propped = self._old_tests.failed & set(cured)
        for path, tests in _by_file(propped).items():
            self._notes.ask(path, f"{_named(tests)} failed on the base, and only edits to the tests cure that.")

    def _altered(self, old: Written, new: Written) -> None:
        was, now = self._split.ids_of(old), self._split.ids_of(new)
        name = f"`{old.name}`" if old.title == new.title else f"`{old.name}`, now `{new.name}`,"
        is_evidence = bool(now & self._evidence.failing)
        weakening = self._edits.weakening(old, new, fails_on_old_code=is_evidence) if was else ""
        if not weakening and was & self._broken and not self._follows_the_source(old.words, was):
            if not now & self._noticing:
                weakening = f"is weakened: {_ACCEPTS_BOTH}"
            elif not is_evidence and assertions_in(old.text) - assertions_in(new.text):
                weakening = "loses a kind of assertion, and cannot be tried on the old code"
        if len(now) >= len(was):
            self._explained |= was
        if weakening:
            self._notes.ask(new.path, f"{name} {weakening}.", old.text, new.text)
        elif was & self._broken:
            self._notes.show(new.path, f"{name} expects something else: as it was, it now fails.", old.text, new.text)
        else:
            self._notes.show(new.path, f"{name} is altered.", old.text, new.text)
        self._broken -= was

    def _removed(self, old: Written) -> None:
        was = self._split.ids_of(old)
        gone = self._edits.removed_from_product(old.words)
        if not was:
            self._notes.show(old.path, f"`{old.name}` is removed. It was not seen to run on the base.", old.text)
        elif was - self._split.passed_on_base:
            self._notes.ask(old.path, f"`{old.name}` failed on the base, and is removed.", old.text)
        elif gone:
            self._notes.show(old.path, f"`{old.name}` is removed, along with `{gone}`, which it used.", old.text)
        elif was & self._broken:
            self._notes.ask(old.path, f"`{old.name}` is removed, and the new code would fail it.", old.text)
        elif self._edits.lives_on(old):
            self._notes.show(old.path, f"`{old.name}` is removed, and other tests take up its values.", old.text)
        else:
            self._notes.ask(old.path, f"`{old.name}` passed on the base, and is removed.", old.text)
        self._explained |= was
        self._broken -= was

    def _moved(self) -> None:
        moved: Counter[tuple[str, str]] = Counter()
        for old, new in self._edits.successors.items():
            was, now = self._split.ids_of(old), self._split.ids_of(new)
            if old in self._edits.altered or was == now or len(now) < len(was):
                continue
            self._explained |= was
            if old.title != new.title:
                self._notes.show(new.path, f"`{old.name}` is renamed `{new.name}`.")
            elif old.path != new.path:
                moved[old.path, new.path] += 1
        for (source, target), count in moved.items():
            self._notes.show(target, f"It takes {counted(count, 'test')} unchanged from `{source}`.")

    def _never_ran(self) -> None:
        """A new test that is skipped, or that no check collects, looks like evidence in the diff."""
        silent = defaultdict(list)
        for test in self._edits.added:
            if test.title and self._split.ran_on_head and not self._split.ids_of(test):
                silent[test.path].append(f"`{test.title}`")
        for path, names in silent.items():
            self._notes.show(path, f"New, and not seen to run: {listed(names, 3)}.")

    def _around(self, path: str) -> None:
        edits = self._edits
        old, new = edits.old[path].around, edits.new[path].around
        is_deleted_test_file = edits.old[path].tests and path not in edits.end.files
        if is_deleted_test_file or not edits.alters_around_its_tests(path):
            return
        if not is_code(path):
            self._notes.show(path, "Data among the tests is altered.", old.text, new.text)
            return
        weakening = edits.weakening(old, new, fails_on_old_code=False)
        if weakening and path in edits.end.files:
            self._notes.ask(path, f"The code that its tests share {weakening}.", old.text, new.text)
        elif old.shape != new.shape or not old.nodes:
            self._notes.show(path, "Code around the tests is altered.", old.text, new.text)

    def _lost(self, missing: set[FailureId]) -> None:
        """Where titles are computed, a file that runs as many tests as it did has only retitled them."""
        split = self._split
        fresh = {test for test in split.passed_on_head - split.ran_on_base if test not in split.written_on_head}
        fresh_names = {_without_file(test) for test in fresh}
        fresh_by_file = _by_file(fresh)
        for path, tests in _by_file(missing).items():
            unread = {test for test in tests if test.key and test not in split.written_on_base}
            moved = {test for test in unread if _without_file(test) in fresh_names and path in self._edits.paths}
            # An id that names no file cannot show that its file is unedited.
            may_be_retitled = bool(self._edits.paths) or not is_code(path)
            is_replaced = may_be_retitled and len(fresh_by_file.get(path, ())) >= len(unread - moved)
            retitled = (unread if is_replaced else moved) & split.passed_on_base
            if retitled:
                self._notes.show(path, f"Other tests run in place of {_named(retitled)}.")
            if tests - retitled:
                self._notes.ask(path, f"These ran on the base, and no longer do: {_named(tests - retitled)}.")
                self._broken -= tests - retitled

    def _broken_from_afar(self) -> None:
        """Tests that are themselves unchanged, and need the edits to their data, their helpers or other files."""
        split = self._split
        noticing_files = {(test.check, file_of(test)) for test in self._noticing}
        unexplained = set()
        for test in self._broken | (self._old_tests.failed & self._unnamed_checks()):
            is_still_there = test in split.passed_on_head and test not in self._old_tests.unloadable
            noticed = test in self._noticing if is_still_there else (test.check, file_of(test)) in noticing_files
            if not noticed:
                unexplained.add(test)
        for path, tests in _by_file(unexplained).items():
            if not self._follows_the_source(set(), tests):
                self._notes.ask(path, f"{_named(tests)} is weakened by edits around it: {_ACCEPTS_BOTH}.")

    def _unnamed_checks(self) -> set[FailureId]:
        return {test for test in self._old_tests.failed if not test.key}

    def _follows_the_source(self, words: set[str], tests: Collection[FailureId]) -> bool:
        """Whether the old tests break only on a name that is gone, or on an argument that they must now give."""
        edits = self._edits
        if set(tests) <= self._old_tests.unloadable:
            words = words.union(*(re.findall(r"\w+", self._old_tests.messages(test.check)) for test in tests))
        return bool(edits.removed_from_product(words)) or only_gain_arguments(
            edits.paths, edits.sources, edits.start, edits.end
        )


def _by_file(tests: Iterable[FailureId]) -> dict[str, set[FailureId]]:
    found = defaultdict(set)
    for test in sorted(tests):
        found[file_of(test)].add(test)
    return found


def _without_file(test: FailureId) -> tuple[str, str]:
    return test.check, test.key.partition("::")[2]


def _named(tests: Iterable[FailureId]) -> str:
    return listed([f"`{test.key.partition('::')[2] or test.key or test.check}`" for test in sorted(tests)], 3)
