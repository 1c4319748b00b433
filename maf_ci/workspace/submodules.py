"""Resolves a submodule that both sides of a merge moved."""

from maf_ci.core.git_entries import Entry
from maf_ci.workspace.git.merges import Conflict
from maf_ci.workspace.populate import is_checked_out
from maf_ci.workspace.repo import Repo


def newer_pin(repo: Repo, conflict: Conflict) -> Entry | None:
    """The side whose commit holds the other's and the ancestor's, as far as the user's checkout of it shows."""
    branch, base, folder = conflict.branch, conflict.base, repo.root / conflict.path
    if not (branch and base and branch.is_submodule and base.is_submodule and is_checked_out(folder)):
        return None
    submodule = Repo(folder)
    if submodule.objects.missing([branch.id, base.id]):
        return None
    for older, newer in ((branch, base), (base, branch)):
        # A side that moved the submodule back did so on purpose.
        moved_back = conflict.ancestor is not None and not _precedes(submodule, conflict.ancestor, older)
        if _precedes(submodule, older, newer) and not moved_back:
            return newer
    return None


def _precedes(submodule: Repo, older: Entry, newer: Entry) -> bool:
    return not submodule.objects.missing([older.id]) and submodule.history.is_ancestor(older.id, newer.id)
