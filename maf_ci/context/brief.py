"""What a role is told before its first turn: the failures, and the code most likely behind them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from maf_ci.checks.suite import CheckSuite
from maf_ci.config.context import ContextSettings
from maf_ci.context import sources
from maf_ci.context.codebase import Codebase, is_source, is_test
from maf_ci.context.compiler import Context, Patch, Source
from maf_ci.context.evidence import FaultEvidence, failure_places
from maf_ci.context.pull_request import FileChange, file_changes
from maf_ci.context.ranking import rank
from maf_ci.context.spectrum import Spectrum
from maf_ci.context.tracing.tracers import trace_tests
from maf_ci.core.events import ContextEntry
from maf_ci.core.findings import Finding
from maf_ci.core.gitignore import GitIgnore
from maf_ci.core.ids import digest, sha256
from maf_ci.core.signals import CheckResult
from maf_ci.workspace.worktree import Worktree


@dataclass(frozen=True)
class Brief:
    """The context of a first prompt, with a record of what was included and left out."""

    text: str
    digest: str
    included: tuple[ContextEntry, ...]
    excluded: tuple[ContextEntry, ...]


def build_brief(
    *,
    worktree: Worktree,
    suite: CheckSuite | None,
    task: str,
    failing: Sequence[CheckResult],
    findings: Sequence[Finding] = (),
    base: str = "",
    readable: Callable[[str], bool],
    read_trusted: Callable[[str], bytes | None],
    extra: Sequence[Source] = (),
    settings: ContextSettings,
) -> Brief:
    """With a suite and failing tests this may run the tests, so nothing else may write to the tree meanwhile."""
    failing = [result for result in failing if not result.passed]
    anchors = failure_places(failing, findings)
    code = Codebase(worktree.root, worktree.files(), exclusion_reason(readable, read_trusted, settings), anchors)
    changes = []
    if base:
        tree = worktree.tree
        changes = file_changes(worktree.repo, base, tree, lambda p: bool(code.read(p)) or _gone(code, p), anchors)
    traced = []
    if suite and failing and settings.coverage_timeout_ms and not _is_small(code, settings):
        traced = trace_tests(worktree, suite, failing, settings.coverage_timeout_ms / 1000)
    evidence = FaultEvidence(task, failing, findings, {each.path: each.lines for each in changes}, Spectrum.of(traced))
    return compose(code, evidence, changes, read_trusted, extra, settings)


def compose(
    code: Codebase,
    evidence: FaultEvidence,
    changes: Sequence[FileChange],
    read_trusted: Callable[[str], bytes | None],
    extra: Sequence[Source],
    settings: ContextSettings,
) -> Brief:
    """Turns gathered evidence into a brief, and runs nothing."""
    ranking = rank(code, evidence, everything=_is_small(code, settings))
    suspects = ranking.shown
    keys = [failure.key for result in evidence.failing for failure in result.failures]
    purpose = digest([evidence.task, keys])[:12]
    eighth = settings.budget_tokens // 2  # An eighth of the budget in characters, at four to a token.
    chief = next((suspect.block.path for suspect in suspects if not is_test(suspect.block.path)), "")
    weights = {suspect.block.path: suspect.score for suspect in reversed(suspects)}
    diffs = [
        sources.diff_source(each.path, each.hunks, max(0.02, weights.get(each.path, 0)), eighth) for each in changes
    ]
    context = (
        Context()
        .offer(sources.failure_sources(evidence.failing, evidence.findings, eighth), "checks", purpose)
        .offer(sources.convention_sources(read_trusted, code, chief, eighth), "conventions", purpose)
        .offer(diffs, "pull-request", purpose)
        .offer(sources.code_sources(code, suspects), "localisation", purpose)
        .offer([sources.outline_source(ranking.nearby)] if ranking.nearby else [], "localisation", purpose)
        .offer(extra, "engine", purpose)
    )
    if not evidence.failing and not evidence.findings:
        paths = [path for path in sorted(code.paths, key=lambda p: (p.count("/"), p))[:500] if not code.barred(path)]
        context = context.offer([sources.listing_source(paths, eighth // 2)], "localisation", purpose)
    for path in failure_places(evidence.failing, evidence.findings):
        reason = code.barred(path) if path in code.paths else ""
        if reason:
            unread = Source(path, "resource", path, "", "a failure points here")
            context = context.apply(Patch(unread, "localisation", reason, purpose, withhold=True))
    compiled = context.compile(settings.budget_tokens, settings.selection)
    text = "".join(source.render() for source in sources.joined(code, suspects, compiled.sources)).rstrip()
    return Brief(text, sha256(text.encode(errors="replace")), compiled.included, compiled.excluded)


def exclusion_reason(
    readable: Callable[[str], bool], read_trusted: Callable[[str], bytes | None], settings: ContextSettings
) -> Callable[[str], str]:
    """Gives the reason why a file stays out of a prompt, or "". `.aiignore` is part of the policy."""
    listed = (read_trusted(".ignore") or b"").decode("utf-8-sig", errors="replace")
    ignored = GitIgnore([*listed.splitlines(), *settings.exclude])

    def barred(path: str) -> str:
        if ignored.match_file(path):
            return "an ignore file or context.exclude lists it"
        return "" if readable(path) else "the policy does not let this role read it"

    return barred


def _gone(code: Codebase, path: str) -> bool:
    return path not in code.paths and not code.barred(path)


def _is_small(code: Codebase, settings: ContextSettings) -> bool:
    """All of the source fits in an eighth of the budget, so there is nothing to gain by tracing."""
    sizes = (len(code.read(path)) for path in code.paths if is_source(path) and not is_test(path))
    return all(total <= settings.budget_tokens // 2 for total in itertools.accumulate(sizes))
