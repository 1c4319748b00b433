"""`maf prove`: the main path without a worker. It judges the commits since the merge base, and attests the head."""

from dataclasses import replace

from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import new_run_id
from maf_ci.engine.interface.request import RunRequest, RunResult
from maf_ci.engine.judge.facts import Work
from maf_ci.engine.judge.verdict import decide_proof
from maf_ci.engine.runs.spec import RunSpec, make_spec, project_for
from maf_ci.engine.runs.wiring import open_run
from maf_ci.engine.runtime.stops import stop_signals
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.start import Start
from maf_ci.workspace.worktree import hide_state


def prove(spec: RunSpec) -> RunResult:
    with open_run(spec) as (_, judge, _, closer):
        with closer.catching_stops(), stop_signals(interrupt=True):
            baseline = judge.baseline()
            facts = judge.examine(baseline, Work())
            closer.conclude(decide_proof(judge.sign_off(facts)))
        return closer.finish()


def spec_for_proof(request: RunRequest, repo: Repo) -> RunSpec:
    """The run starts at the merge base, under the rules at the base's tip. No uncommitted file is part of it."""
    if not request.base:
        raise ConfigError("A proof needs a base.", "Name the branch that the commits are for.")
    base, head = repo.resolve(request.base), repo.resolve(request.start or "HEAD")
    merge_base = repo.merge_base(request.base, request.start or "HEAD")
    if merge_base == head:
        raise ConfigError(
            f"There is nothing to prove: {request.base} has every commit of {request.start or 'HEAD'}.",
            "Commit the change on a branch of its own, or name an earlier base.",
        )
    request = replace(request, start=head, trusted_ref=request.trusted_ref or base, apply=False, update_graph=False)
    project = project_for(request, repo)
    if not request.state_dir and _has_uncommitted_edits(repo, head):
        warning = "A proof is of commits, so your uncommitted files are no part of it."
        project = replace(project, warnings=(*project.warnings, warning))
    hide_state(repo)
    return make_spec(request, repo, project, new_run_id(), Start(merge_base), merge_base)


def _has_uncommitted_edits(repo: Repo, head: str) -> bool:
    return head == repo.resolve("HEAD") and bool(repo.index.staged() or repo.index.as_user().unstaged(()))
