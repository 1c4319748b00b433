"""What a merge adds to the facts about a change."""

from dataclasses import replace

from maf_ci.checks.compare import compare
from maf_ci.core.text import listed
from maf_ci.engine.judge.facts import Facts, Measurement, Question, Reason
from maf_ci.engine.judge.merging.dropped import dropped_work
from maf_ci.engine.judge.merging.sides import Sides
from maf_ci.engine.runtime.merge import Merge
from maf_ci.workspace.repo import Repo


def against_both_sides(measured: Measurement, sides: Sides) -> Measurement:
    """A test that either side has, and that the merge does not run, is put to a person."""
    comparison = measured.comparison
    if sides.merge.conflicts:
        # It was made with the base's results, which know nothing of the tests that the branch removed.
        comparison = replace(comparison, missing=(), fixed=compare(sides.on_branch, measured.results).fixed)
    lost = sides.lost_tests(measured.results) - set(comparison.missing)
    return replace(measured, comparison=comparison, retired=tuple(sorted(lost.union(measured.retired))))


def with_merge(facts: Facts, repo: Repo, merge: Merge, tree: str) -> Facts:
    if merge.conflicts:
        resolved = listed([conflict.path for conflict in merge.conflicts])
        remarks = [Reason("merged", (merge.base.name,), f"with the conflicts in {resolved} resolved")]
    else:
        remarks = [Reason("merged", (merge.base.name,), "since the branch failed only together with it")]
    dropped = dropped_work(repo, merge, tree)
    remarks += [Reason("side-dropped", (one.path,), one.what) for one in dropped]
    questions = [Question(f"the merge {one.what}", one.path) for one in dropped if one.needs_a_person]
    return replace(facts, merged=tuple(remarks), questions=(*facts.questions, *questions))
