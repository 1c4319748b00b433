"""Which of a merge's conflicts are still open."""

from maf_ci.config.tool_ids import FILE_WRITERS
from maf_ci.core.events import SideChosen, ToolCalled
from maf_ci.core.record import RunRecord
from maf_ci.engine.runtime.merge import Merge
from maf_ci.workspace.conflict_text import gains_markers
from maf_ci.workspace.git.merges import BASE, BRANCH
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.trees import entries_at, read_texts


def unresolved(repo: Repo, merge: Merge, tree: str, record: RunRecord) -> dict[str, str]:
    """Each path, with what is wrong there."""
    changed = {change.path for change in repo.changes(merge.tree, tree)}
    finals = read_texts(repo, tree, {*changed, *merge.marked})
    merged = read_texts(repo, merge.tree, changed)
    found = {}
    for path, text in finals.items():
        if path in merge.marked:
            holds_markers = merge.marked[path].has_markers_left(text)
        else:
            holds_markers = gains_markers(merged.get(path, ""), text)
        if holds_markers:
            found[path] = "it holds conflict markers"

    # Leaving a file as git left it is a resolution only when its author says so.
    decided = changed | {chosen.path for chosen in record.all(SideChosen)}
    for called in record.all(ToolCalled):
        if called.call.tool in FILE_WRITERS and called.result.ok:
            decided.update(called.paths)
    present = entries_at(repo, tree, [conflict.path for conflict in merge.for_models])
    for conflict in merge.for_models:
        path = conflict.path
        if path in present and _is_set_aside(path, conflict.related):
            found[path] = "git set this file aside, so it must be moved or deleted"
        elif path not in merge.marked and decided.isdisjoint(conflict.related):
            found[path] = "nobody has decided which side stands"
    return dict(sorted(found.items()))


def _is_set_aside(path: str, related: tuple[str, ...]) -> bool:
    """Git names a file `PATH~SIDE` when the other side has a folder or a link at `PATH`."""
    return any(path in (f"{other}~{BRANCH}", f"{other}~{BASE}") for other in related)
