"""The deterministic gate: runs every scanner on a change, and keeps what the change itself brings."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from maf_ci.config.gate import GateSettings, ScannerSpec
from maf_ci.core.errors import ConfigError
from maf_ci.core.findings import SEVERITIES, Finding, Severity
from maf_ci.core.gitignore import GitIgnore
from maf_ci.security import edits
from maf_ci.security.ast_grep import AST_GREP
from maf_ci.security.baseline import BASELINE_PATH, read_baseline
from maf_ci.security.novelty import Departures, Trace, fingerprinted, fingerprinted_in_any_layout, unmatched
from maf_ci.security.plugins import PluginResult, on_changed_lines, run_plugin
from maf_ci.security.program import UNSCANNED
from maf_ci.security.redaction import Redactor
from maf_ci.security.ruff import RUFF
from maf_ci.security.source import FileEdit, FileVersion, Hit
from maf_ci.security.suppressions import find_suppressions, is_suppressed, is_suppressed_where_wrapped
from maf_ci.security.text_scanners import scan_bidi, scan_secrets
from maf_ci.security.zizmor import ZIZMOR
from maf_ci.workspace.repo import Repo

if TYPE_CHECKING:
    from maf_ci.workspace.sandbox import Completed

STAGES = ("secrets", "bidi", "ruff", "ast-grep", "zizmor")
_NO_CHECKOUT = "it needs a sandboxed checkout, and this scan has none"
_PROGRAMS = (ZIZMOR, *AST_GREP, RUFF)


@dataclass(frozen=True)
class Scan:
    """What the scanners found in a change."""

    findings: tuple[Finding, ...]
    stages: tuple[str, ...]
    """The stages that ran. A stage with no file of its language to read counts as having run."""
    skipped: dict[str, str]
    """The stages that could not run, each with the reason."""
    any_layout: dict[str, str] = field(default_factory=dict)
    """For each finding's fingerprint, another that survives a formatter. A baseline keeps both."""


class _Gained(NamedTuple):
    """A finding that its file did not have before."""

    finding: Finding
    any_layout: str
    trace: Trace


def scan_change(
    repo: Repo,
    old: str,
    new: str,
    settings: GateSettings,
    *,
    read_trusted: Callable[[str], bytes | None],
    by_model: bool,
    redactor: Redactor,
    run_command: "Callable[[str], Completed] | None" = None,
) -> Scan:
    """`old` and `new` are trees or commits. `run_command` runs plug-in scanners in a checkout of `new`."""
    gate = Scanners(settings, redactor, read_baseline(read_trusted(BASELINE_PATH)), by_model=by_model)
    return gate.scan([edits.between(repo, old, new, gate.reads(), moved_out=by_model)], run_command)


@dataclass(frozen=True)
class Scanners:
    """The scanners, with the settings that weigh their hits."""

    settings: GateSettings
    redactor: Redactor
    baseline: frozenset[str] = frozenset()
    by_model: bool = False
    only: Collection[str] = ()

    @property
    def stages(self) -> tuple[str, ...]:
        return (*STAGES, *(spec.name for spec in self.settings.scanners))

    @property
    def plugins(self) -> list[ScannerSpec]:
        return [spec for spec in self.settings.scanners if self._runs(spec.name)]

    def narrowed(self, stages: Sequence[str]) -> "Scanners":
        for stage in stages:
            if stage.lower() not in map(str.lower, self.stages):
                raise ConfigError(f"No stage is named {stage!r}.", f"Choose from: {', '.join(self.stages)}.")
        return replace(self, only={stage.lower() for stage in stages})

    def reads(self) -> edits.Wanted:
        if not self.settings.exclude:
            return lambda _: True
        excluded = GitIgnore(self.settings.exclude)
        return lambda path: not excluded.match_file(path)

    def scan(
        self, comparisons: Sequence[edits.Comparison], run_command: "Callable[[str], Completed] | None" = None
    ) -> Scan:
        """There is one comparison for each parent of the change. A finding counts if it is new in all of them."""
        plugged = self._run_plugins(run_command) if run_command else {}
        skipped = {} if run_command else {spec.name: _NO_CHECKOUT for spec in self.plugins}
        brought = self._brought(comparisons[0], plugged)
        for comparison in comparisons[1:]:
            if brought:
                also = {_place(one.finding) for one in self._brought(comparison, plugged)}
                brought = [one for one in brought if _place(one.finding) in also]
        # A filtered file may have been read in two forms.
        findings = list(dict.fromkeys(one.finding for one in brought))
        findings.sort(key=lambda finding: (-SEVERITIES.index(finding.severity), finding.file, finding.line))
        stages = tuple(name for name in self.stages if self._runs(name) and name not in skipped)
        return Scan(tuple(findings), stages, skipped, {one.finding.fingerprint: one.any_layout for one in brought})

    def _brought(self, comparison: edits.Comparison, plugged: dict[str, list[PluginResult]]) -> list[_Gained]:
        """What the judged files gained, but for what moved there from another file."""
        gained: list[_Gained] = []
        departures = Departures()
        for edit, new, old in self.hits_in(comparison.judged):
            if edit.new.path in plugged:
                new += on_changed_lines(plugged[edit.new.path], edit)
            added, removed = unmatched(self._unsuppressed(new), self._unsuppressed(old))
            gained += self._findings(added, new, old)
            # A model's new name for a file may only hide a hit from the scanners, and that has not left.
            is_renamed = edit.old is not None and edit.old.path != edit.new.path
            if not (self.by_model and is_renamed):
                departures.add(filter(self._may_move, removed))
        if gained:
            for _, new, old in self.hits_in(comparison.others):
                _, removed = unmatched(self._unsuppressed(new), self._unsuppressed(old))
                departures.add(filter(self._may_move, removed))
        return [one for one in gained if not departures.claim(one.trace)]

    def _may_move(self, hit: Hit) -> bool:
        """Whether a hit that one file loses accounts for the same hit in another."""
        if hit.source.filtered or hit.category == UNSCANNED:
            return False
        # A model could move a secret to a file that is published, or a test's dangerous call into the product.
        return not self.by_model or not (hit.category in ("secret", "suppression") or _is_lenient(hit.source))

    def hits_in(self, batches: Iterable[Sequence[FileEdit]]) -> Iterator[tuple[FileEdit, list[Hit], list[Hit]]]:
        """Each edit, with the hits of its new version and of its old one."""
        for batch in batches:
            batch = [one for edit in batch for one in self._unmoved(edit)] if self.by_model else batch
            hits = defaultdict(list)
            for hit in self._hits(batch):
                hits[hit.source].append(hit)
            for edit in batch:
                yield edit, hits[edit.new], hits[edit.old] if edit.old else []

    def _unmoved(self, edit: FileEdit) -> list[FileEdit]:
        """A file that a model moves to where less is scanned is also judged as a new file in its old place."""
        new, old = edit
        if not old or old.path == new.path:
            return [edit]
        unmoved = FileEdit(FileVersion(old.path, new.data))
        if not self.reads()(new.path):
            return [unmoved]
        unread = any(program.copy_name(old) and not program.copy_name(new) for program in _PROGRAMS)
        return [edit, unmoved] if unread or (_is_lenient(new) and not _is_lenient(old)) else [edit]

    def _runs(self, stage: str) -> bool:
        return not self.only or stage.lower() in self.only

    def _run_plugins(self, run_command: "Callable[[str], Completed]") -> dict[str, list[PluginResult]]:
        results: dict[str, list[PluginResult]] = defaultdict(list)
        for spec in self.plugins:
            for path, found in run_plugin(spec, run_command, honour_suppressions=not self.by_model).items():
                results[path] += found
        return results

    def _hits(self, batch: Sequence[FileEdit]) -> Iterator[Hit]:
        sources = [source for edit in batch for source in (edit.new, edit.old) if source]
        with ThreadPoolExecutor(len(_PROGRAMS)) as pool:
            jobs = []
            for program in _PROGRAMS:
                readable = [source for source in sources if self._runs(program.name) and program.copy_name(source)]
                if readable:
                    jobs.append(pool.submit(program.scan, readable))
            # RE2 lets other threads run while it searches.
            for hits in pool.map(self._hits_in_text, sources):
                yield from hits
            if self.by_model:
                for edit in batch:
                    yield from find_suppressions(edit)
            for job in jobs:
                yield from _softened(job.result(), self.by_model)

    def _hits_in_text(self, source: FileVersion) -> list[Hit]:
        secrets = scan_secrets(source, self.redactor) if self._runs("secrets") else ()
        return [*secrets, *(scan_bidi(source) if self._runs("bidi") else ())]

    def _findings(self, added: Sequence[Hit], new: Sequence[Hit], old: Sequence[Hit]) -> Iterator[_Gained]:
        """`added` are those of the file's `new` hits that no `old` one accounts for."""
        counted = {id(hit) for hit in added if self.by_model or not is_suppressed_where_wrapped(hit)}
        if not counted:
            return
        overrides = {name.lower(): severity for name, severity in self.settings.severities.items()}
        any_layout = {id(hit): fingerprint for hit, fingerprint in fingerprinted_in_any_layout(new)}
        for hit, fingerprint in fingerprinted(new):
            severity = overrides.get(hit.rule.lower()) or overrides.get(hit.category.lower()) or _severity(hit, old)
            accepted = fingerprint in self.baseline or any_layout[id(hit)] in self.baseline
            if id(hit) in counted and severity != "ignore" and not accepted:
                # The values are maf's own, and building a validator would delay the hook.
                finding = Finding.model_construct(
                    severity=severity,
                    category=self._printable(hit.category),
                    file=self._printable(hit.source.path),
                    line=hit.line,
                    rationale=self._printable(hit.rationale),
                    remediation=self._printable(hit.remediation),
                    source=hit.scanner,
                    fingerprint=fingerprint,
                )
                yield _Gained(finding, any_layout[id(hit)], Trace.of(hit))

    def _unsuppressed(self, hits: Sequence[Hit]) -> Sequence[Hit]:
        return hits if self.by_model else [hit for hit in hits if not is_suppressed(hit)]

    def _printable(self, text: str) -> str:
        return self.redactor.text(text).encode(errors="replace").decode()


def _place(finding: Finding) -> Hashable:
    """What tells findings apart, whichever parent they were compared with."""
    return finding.file, finding.line, finding.source, finding.category, finding.rationale


def _severity(hit: Hit, old: Sequence[Hit]) -> Severity:
    """A file that no longer parses takes its earlier hits' severity, so that breaking it does not clear them."""
    hidden = [before.severity for before in old if before.scanner == hit.scanner] if hit.category == UNSCANNED else []
    return max([hit.severity, *hidden], key=SEVERITIES.index)


def _softened(hits: Iterable[Hit], by_model: bool) -> Iterator[Hit]:
    """Softens hits in tests and minified bundles, which use dangerous calls on purpose.

    High hits become low, and the rest are dropped. A model's high hits stay high, since code can import from a test
    folder.
    """
    for hit in hits:
        if hit.category == "sql-injection" and _is_migration(hit.source) and not by_model:
            # No request reaches a migration, and the names of tables cannot be bound as parameters.
            yield replace(hit, severity="medium")
        elif not _is_lenient(hit.source) or hit.scanner == ZIZMOR.name:
            yield hit
        elif hit.severity == "high":
            yield hit if by_model else replace(hit, severity="low")


def _is_migration(source: FileVersion) -> bool:
    return "migrations" in source.path.split("/") and not source.is_test


def _is_lenient(source: FileVersion) -> bool:
    return source.is_test or source.is_minified
