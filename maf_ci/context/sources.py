"""Failures, conventions, diffs and code, each as a source for the compiler."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from maf_ci.context.blocks import Block
from maf_ci.context.codebase import Codebase
from maf_ci.context.compiler import Source
from maf_ci.context.failures import describe_by_cause
from maf_ci.context.ranking import SuspectBlock
from maf_ci.core.findings import Finding
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import code_block

_CONVENTIONS = ("AGENTS.md", "CLAUDE.md")
_LEADING = 2
_MAX_DOCSTRING_LINES = 20


def failure_sources(failing: Sequence[CheckResult], findings: Sequence[Finding], limit: int) -> Iterator[Source]:
    if failing:
        text, short = (code_block(describe_by_cause(failing, size)) for size in (limit, limit // 4))
        yield Source("failures", "resource", "Failing checks", text, "the checks fail", 1, short)
    if findings:
        listed = "\n".join(f"- {f.place} [{f.severity}] {f.rationale} {f.remediation}".strip() for f in findings)
        text, short = code_block(_beginning(listed, limit)), code_block(_beginning(listed, limit // 4))
        yield Source("findings", "resource", "Blocking findings", text, "the gate found them", 1, short)


def convention_sources(
    read_trusted: Callable[[str], bytes | None], code: Codebase, suspect_path: str, limit: int
) -> Iterator[Source]:
    """The AGENTS.md or CLAUDE.md of the root, and of each folder on the way to the most suspect file."""
    folders = list(reversed(PurePosixPath(suspect_path or "any").parents))[:4]
    for folder in folders:
        for path in (str(folder / name) for name in _CONVENTIONS):
            wanted = not code.barred(path) and (folder == folders[0] or path in code.paths)
            if not wanted:
                continue
            text = (read_trusted(path) or b"").decode("utf-8-sig", errors="replace").strip()
            if text:
                shown = _beginning(text.replace("\r\n", "\n"), limit)
                yield Source(path, "skill", f"Conventions ({path})", shown, "the trusted branch's conventions", 0.3)
                break


def diff_source(path: str, hunks: str, weight: float, limit: int) -> Source:
    title = f"What the pull request changed in {path}"
    text = code_block(_beginning(hunks, limit))
    return Source(
        f"diff:{path}", "resource", title, text, "part of the pull request", weight, "[not shown]", located=True
    )


def listing_source(paths: Sequence[str], limit: int) -> Source:
    shallow_first = sorted(paths, key=lambda path: (path.count("/"), path))
    text = code_block(_beginning("\n".join(shallow_first), limit))
    return Source("files", "resource", "Files", text, "nothing fails, so nothing points the way", 0.3)


def code_sources(code: Codebase, suspects: Sequence[SuspectBlock]) -> list[Source]:
    """One for each block, so that the compiler can leave any out. `joined` then puts neighbours together."""
    sources = []
    for suspect in suspects:
        place, text = _place([suspect.block]), code_block(_text(code, suspect, suspects))
        sources.append(Source(place, "resource", place, text, suspect.reason, suspect.score, located=True))
    return sources


def joined(code: Codebase, suspects: Sequence[SuspectBlock], chosen: Sequence[Source]) -> Iterator[Source]:
    """The chosen sources, with each stretch of adjacent blocks as one excerpt, in the place of its likeliest block."""
    ids = {source.id for source in chosen}
    by_id = {_place([suspect.block]): suspect for suspect in suspects if _place([suspect.block]) in ids}
    stretches: list[list[SuspectBlock]] = []
    for suspect in sorted(by_id.values(), key=lambda each: each.block):
        before = stretches[-1][-1].block if stretches else None
        if not (before and before.path == suspect.block.path and before.end + 1 == suspect.block.start):
            stretches.append([])
        stretches[-1].append(suspect)
    leaders = {min(stretch, key=suspects.index): stretch for stretch in stretches}
    for source in chosen:
        leader = by_id.get(source.id)
        if not leader:
            yield source
        elif leader in leaders:
            stretch = leaders[leader]
            why = f"({leader.reason})" if leader in suspects[:_LEADING] else ""
            title = " ".join(filter(None, (_place([each.block for each in stretch]), leader.block.name, why)))
            text = "\n".join(_text(code, each, suspects) for each in stretch).strip("\n")
            yield replace(source, title=title, text=code_block(text))


def outline_source(nearby: Sequence[Block]) -> Source:
    """Enough for one call of `fs.read` to fetch any of them."""
    files: dict[str, dict[str, list[Block]]] = {}
    for block in sorted(nearby):
        files.setdefault(block.path, {}).setdefault(block.name, []).append(block)
    lines = [
        f"{path}: " + ", ".join(f"{name} {parts[0].start}-{parts[-1].end}" for name, parts in names.items())
        for path, names in files.items()
    ]
    return Source("outline", "resource", "Near, and not shown", code_block("\n".join(lines)), "the next suspects", 0.02)


def _place(blocks: Sequence[Block]) -> str:
    return f"{blocks[0].path}:{blocks[0].start}-{blocks[-1].end}"


def _text(code: Codebase, suspect: SuspectBlock, suspects: Sequence[SuspectBlock]) -> str:
    """Only the chief suspects keep their docstrings. Blank lines stay, since an edit must match across two blocks."""
    first, last = suspect.block.docstring or (0, 0)
    keep_docstring = suspect in suspects[:_LEADING] and last - first < _MAX_DOCSTRING_LINES
    outline = code.outline(suspect.block.path)
    return "\n".join(outline.lines_of(suspect.block, docstring=keep_docstring)) if outline else ""


def _beginning(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = text[:limit].rpartition("\n")[0] or text[:limit]
    return f"{kept}\n[{len(text) - len(kept)} more characters not shown]"
