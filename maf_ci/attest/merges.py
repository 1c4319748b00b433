"""Checks what a bundle says that the base brought, by making git's merge again."""

from collections.abc import Iterator

from maf_ci.attest.conditions import RUN_AGAIN, Problem
from maf_ci.attest.evidence import Evidence
from maf_ci.attest.history import Commit
from maf_ci.core.errors import GitError
from maf_ci.core.text import listed
from maf_ci.workspace.repo import Repo


def unmet_by_merge(repo: Repo, commit: Commit, evidence: Evidence) -> Iterator[Problem]:
    """`commit` is the attested one. All that it holds beyond git's own merge of its parents must be maf's patch."""
    if evidence.merge is None:
        if len(commit.parents) > 1:
            yield Problem("merge", "It is a merge, and its run merged nothing.", RUN_AGAIN)
        return
    # Few ranges hold such a commit, and `maf verify` must start at once.
    from maf_ci.workspace.git.merges import merge_commits

    if commit.parents != (evidence.parent, evidence.merge.commit):
        yield Problem("merge", "Its parents are not the branch and the base that the run merged.", RUN_AGAIN)
        return
    try:
        merged = merge_commits(repo.git, repo.paths(), *commit.parents)
    except GitError as error:
        yield Problem("merge", f"Its parents cannot be merged again here. {error.cause}", error.remedy)
        return
    written = {change.path for change in repo.changes(merged.tree, commit.tree)}
    unattested = sorted(written.difference(evidence.changed_files))
    if unattested:
        cause = f"It changes {listed(unattested)}, which neither git's merge nor the attested patch explains."
        yield Problem("merge", cause, RUN_AGAIN)
    elif merged.tree != evidence.merge.tree:
        cause = f"Git's merge of its parents gives the tree {merged.tree[:12]}, which the run did not start from."
        remedy = f"The run had git {evidence.toolchain.get('git')}: verify with that, in a whole clone. {RUN_AGAIN}"
        yield Problem("merge", cause, remedy)
