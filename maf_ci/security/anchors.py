"""Ties findings to the code that they are about, so that they keep their names and a dismissal knows when it lapses."""

import re
from collections import Counter
from collections.abc import Sequence

from maf_ci.core.findings import SEVERITIES, Dismissal, Finding, KnownFinding
from maf_ci.core.ids import digest, sha256
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.repo import Repo

BLOCK_REACH = 20
"""How many lines above and below a finding can count as its code."""

_DRIFT = 3
"""How far a reviewer's line may stray when it reports the same thing again."""


class _File:
    """A file's lines, each with a name that lasts while lines are added around it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.lines = [line.rstrip() for line in content.removeprefix(b"\xef\xbb\xbf").split(b"\n")]
        seen: Counter[bytes] = Counter()
        self.anchors = []
        for line in map(bytes.strip, self.lines):
            seen[line] += 1
            self.anchors.append(f"{sha256(line)[:16]}.{seen[line]}")
        self.numbers = {anchor: number for number, anchor in enumerate(self.anchors, 1)}

    def block(self, line: int) -> range:
        """The numbers of the lines around this one, within its top-level definition or statement."""
        first = last = line
        while first > max(1, line - BLOCK_REACH) and not self._starts_block(first):
            first -= 1
        while last < min(len(self.lines), line + BLOCK_REACH) and not self._starts_block(last + 1):
            last += 1
        return range(first, last + 1)

    def _starts_block(self, line: int) -> bool:
        # A bracket at the margin closes what came before, or opens a function's body.
        return bool(re.match(rb"[^\s)\]}{]", self.lines[line - 1]))


class Anchors:
    """Finds findings in one tree. A finding's anchor names its line, or is empty if it is about the whole file."""

    def __init__(self, repo: Repo, tree: str, redactor: Redactor) -> None:
        self._repo = repo
        self._tree = tree
        self._redactor = redactor
        self._files: dict[str, _File] = {}

    def as_known(self, finding: Finding) -> KnownFinding:
        kept = finding.model_dump(include={"fingerprint", "file", "category", "severity", "source"}, by_alias=False)
        return KnownFinding(**kept, anchor=self._anchor_of(finding), is_job_secret=self.is_job_secret(finding))

    def holds(self, known: KnownFinding) -> bool:
        """Whether its line is still there."""
        return not known.anchor or known.anchor in self._file(known.file).numbers

    def code_of(self, known: KnownFinding) -> str:
        """A digest of the code that a dismissal of it would accept. Empty if its line is gone."""
        if known.source == "council":
            # A council objects to the change as a whole.
            return self._repo.resolve(self._tree, "tree")
        if not self.holds(known):
            return ""
        lines = self._file(known.file).lines
        return sha256(b"\n".join(filter(None, (lines[number - 1] for number in self._block_of(known)))))

    def is_job_secret(self, finding: Finding | KnownFinding) -> bool:
        """Whether it may be one of the job's own secrets, which nobody can dismiss."""
        return finding.source == "secrets" and self._redactor.count_own(self._file(finding.file).content) > 0

    def standing(self, findings: Sequence[Finding], dismissals: Sequence[Dismissal]) -> list[Finding]:
        """Those that no dismissal lifts."""
        return [finding for finding in findings if not any(self._lifts(each, finding) for each in dismissals)]

    def named(self, findings: Sequence[Finding], known: Sequence[KnownFinding]) -> list[Finding]:
        """Gives a reviewer's findings fingerprints that depend on their code, and not on its choice of words."""
        findings = list({finding.fingerprint or finding: finding for finding in findings}.values())
        names = self._matched(findings, [one for one in known if one.source == "review"])
        taken = {one.fingerprint for one in known}
        for index, finding in enumerate(findings):
            number = 0
            while index not in names:
                # Several findings can be about one line.
                name = digest([finding.file, self._anchor_of(finding), number])[:32]
                if name not in taken:
                    names[index] = name
                    taken.add(name)
                number += 1
        return [finding.model_copy(update={"fingerprint": names[index]}) for index, finding in enumerate(findings)]

    def _lifts(self, dismissal: Dismissal, finding: Finding) -> bool:
        """Whether this is what the person dismissed, on the same code."""
        if dismissal.key != finding.key or self.code_of(dismissal) != dismissal.code:
            return False
        is_graver = SEVERITIES.index(finding.severity) > SEVERITIES.index(dismissal.severity)
        is_new_matter = is_graver and finding.category.lower() != dismissal.category.lower()
        is_elsewhere = bool(dismissal.anchor) and finding.line not in self._block_of(dismissal)
        return not (is_new_matter or is_elsewhere or self.is_job_secret(finding))

    def _matched(self, findings: Sequence[Finding], known: Sequence[KnownFinding]) -> dict[int, str]:
        """The fingerprints of the known findings that these repeat, by index. The closest pairs are made first."""
        pairs = []
        for index, finding in enumerate(findings):
            for earlier in known:
                distance = self._distance(finding, earlier)
                if distance is not None:
                    pairs.append((distance, index, earlier.fingerprint))
        names: dict[int, str] = {}
        for _, index, name in sorted(pairs):
            if index not in names and name not in names.values():
                names[index] = name
        return names

    def _distance(self, finding: Finding, earlier: KnownFinding) -> tuple[int, int] | None:
        """In words and then in lines. None unless it is on the same line, or close by and of a like category."""
        if finding.file != earlier.file or not self.holds(earlier):
            return None
        shared_words = len(_words(finding.category) & _words(earlier.category))
        anchor = self._anchor_of(finding)
        if anchor == earlier.anchor:
            return -shared_words, 0
        if not (anchor and earlier.anchor and shared_words and finding.line in self._block_of(earlier)):
            return None
        numbers = self._file(finding.file).numbers
        lines_apart = abs(numbers[anchor] - numbers[earlier.anchor])
        return (-shared_words, lines_apart) if lines_apart <= _DRIFT else None

    def _anchor_of(self, finding: Finding) -> str:
        file = self._file(finding.file)
        line = finding.line or 0
        return file.anchors[line - 1] if 1 <= line <= len(file.lines) and file.lines[line - 1] else ""

    def _block_of(self, known: KnownFinding) -> range:
        file = self._file(known.file)
        return file.block(file.numbers[known.anchor]) if known.anchor else range(1, len(file.lines) + 1)

    def _file(self, path: str) -> _File:
        if path not in self._files:
            # A model can name anything as a file.
            content = self._repo.read(self._tree, path) if path.isprintable() else None
            self._files[path] = _File(content or b"")
        return self._files[path]


def _words(category: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", category.lower()))
