"""Cuts a fixer's changes down to those that the failures asked for."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult
from maf_ci.workspace.worktree import Savepoint, Worktree

_FORMATTER = re.compile(r"\b(?:format|black|prettier|fmt|gofmt|autopep8|yapf)\b")
_NEARBY_LINES = 1
_MAX_NARROWED_LINES = 20_000


def keep_related(
    worktree: Worktree, before: Savepoint, spec: CheckSpec, result: CheckResult, check: Callable[[], CheckResult]
) -> None:
    """Call after the fixer ran on the files as they were `before`."""
    changed = before.changed_paths()
    related = _related(changed, result)
    written = {path: _read(worktree, path) for path in related}
    modes = {path: (worktree.root / path).stat().st_mode for path in related if written[path] is not None}
    narrowed = {}
    if _FORMATTER.search(spec.fix or "") and not _FORMATTER.search(spec.run):
        for path, content in written.items():
            lines = [failure.line for failure in result.failures if failure.file == path]
            if content and lines and None not in lines:
                original = worktree.repo.read(before.tree, path) or b""
                narrowed[path] = _near(original, content, {line for line in lines if line})
        narrowed = {path: content for path, content in narrowed.items() if content != written[path]}
    if len(related) == len(changed) and not narrowed:
        return
    before.roll_back()
    _write(worktree, {**written, **narrowed})
    for path, mode in modes.items():
        if _read(worktree, path) is not None:
            (worktree.root / path).chmod(mode)
    if narrowed:
        unchecked = worktree.savepoint()
        again = check()
        unchecked.roll_back()
        if again.passed:
            return
        unsolved = {failure.file for failure in again.failures} or set(narrowed)
        _write(worktree, {path: written[path] for path in unsolved & narrowed.keys()})


def _related(changed: list[str], result: CheckResult) -> list[str]:
    """The files that failed; else those that the output names; else all, as nothing tells them apart."""
    if result.failures and all(failure.file and not failure.test_id for failure in result.failures):
        failed = {failure.file for failure in result.failures}
        return [path for path in changed if path in failed]
    whole_hooks = any(not failure.file for failure in result.failures)
    named = [path for path in changed if path in result.output]
    return changed if whole_hooks or not named else named


def _near(original: bytes, fixed: bytes, lines: set[int]) -> bytes:
    old, new = original.splitlines(keepends=True), fixed.splitlines(keepends=True)
    if len(old) > _MAX_NARROWED_LINES:
        return fixed
    kept = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        near = not lines.isdisjoint(range(start + 1 - _NEARBY_LINES, end + 1 + _NEARBY_LINES))
        kept += new[new_start:new_end] if near else old[start:end]
    return b"".join(kept)


def _read(worktree: Worktree, path: str) -> bytes | None:
    file = worktree.root / path
    return file.read_bytes() if file.is_file() and file.resolve() == file else None


def _write(worktree: Worktree, contents: dict[str, bytes | None]) -> None:
    for path, content in contents.items():
        file = worktree.root / path
        if content is not None and file.resolve() == file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
