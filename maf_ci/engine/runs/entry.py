"""The ways into the engine. Each checks its request, settles a `RunSpec`, and hands it to one kind of run."""

from dataclasses import replace
from functools import partial

from maf_ci.config.project import Project
from maf_ci.core.errors import ConfigError
from maf_ci.core.findings import Finding
from maf_ci.core.ids import new_run_id
from maf_ci.core.record import RunRecord
from maf_ci.engine.interface.request import RunRequest, RunResult
from maf_ci.engine.runs.ask import answering_role, ask
from maf_ci.engine.runs.dry_run import dry_run
from maf_ci.engine.runs.fix import fix
from maf_ci.engine.runs.prove import prove, spec_for_proof
from maf_ci.engine.runs.resumption import resumed_request
from maf_ci.engine.runs.review import review
from maf_ci.engine.runs.sealing import apply_change, seal
from maf_ci.engine.runs.spec import RunSpec, make_spec, project_for, redactor_for, signer_for, store_for
from maf_ci.engine.runs.start import recorded_start, start_from_checkout
from maf_ci.engine.runtime.stops import ReviewFailed
from maf_ci.engine.runtime.threads import in_background
from maf_ci.engine.work.plans import check_councils, validated
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.sandbox import probe
from maf_ci.workspace.start import Start
from maf_ci.workspace.worktree import hide_state

MAX_INSTRUCTION_CHARACTERS = 100_000


def execute(request: RunRequest) -> RunResult:
    """Raises ConfigError if the run cannot start. Once it has, every ending is a result with an attestation."""
    repo = Repo.open(request.directory)
    if request.command == "prove":
        return prove(spec_for_proof(request, repo))
    project = project_for(request, repo)
    _check_request(request, project)
    # The sandbox's trial runs while git makes the copy. Its answer is kept, and a refusal comes again where it counts.
    in_background(partial(probe, project.settings.sandbox))
    if request.command == "ask":
        request = replace(request, role=answering_role(project.harness, request.role), plan=None)
    # Every run works on a copy. `worktree: false` asks for the change in the user's own files as well.
    leave_files_alone = project.settings.worktree if request.worktree is None else request.worktree
    if not leave_files_alone:
        request = replace(request, apply=True)
    hide_state(repo)
    if request.start:
        start = Start(repo.resolve(request.start))
    else:
        start = start_from_checkout(repo, project, redactor_for(request), request.hidden_paths)
    base = repo.merge_base(request.base, start.commit) if request.base else ""
    base_tip = _tip_to_merge(request, repo, start, base)
    if base_tip:
        name = base_tip[:12] if request.base == base_tip else str(request.base)
        request = replace(request, base_name=request.base_name or name)
    return _run(make_spec(request, repo, project, new_run_id(), start, base, base_tip))


def resume(request: RunRequest, run_id: str) -> RunResult:
    """Goes on with a run that was killed, failed or stopped for an approval. No model turn is paid for twice."""
    repo = Repo.open(request.directory)
    record = store_for(request, repo).record(run_id)
    _check_approvals(request, record)
    if record.finished and record.finished.outcome not in ("needs-approval", "error") and not record.awaits_approval:
        return _finish_sealing(request, repo, record)
    request = resumed_request(request, record)
    started = record.started
    # Raises if a commit is not in this clone.
    for commit in filter(None, (started.parent, started.base_tip)):
        repo.resolve(commit)
    start = recorded_start(started)
    return _run(make_spec(request, repo, project_for(request, repo), run_id, start, started.base, started.base_tip))


def review_change(request: RunRequest, old: str, new: str) -> list[Finding]:
    """The security role's findings on the change between two trees or commits."""
    repo = Repo.open(request.directory)
    request = replace(request, command="review", review=True)
    project = project_for(request, repo)
    hide_state(repo)
    base = repo.objects.write_commit(repo.resolve(old, "tree"), [], "Before the change under review\n")
    parent = repo.commit(repo.resolve(new, "tree"), base, "The change under review")
    result = review(make_spec(request, repo, project, new_run_id(), Start(parent), base))
    if result.outcome == "error":
        raise (ConfigError if result.exit_status == 2 else ReviewFailed)(result.finished.reason)
    return [finding for finding in result.findings if finding.source in ("review", "council")]


def _tip_to_merge(request: RunRequest, repo: Repo, start: Start, merge_base: str) -> str:
    """Empty unless this is a fix, and both the branch and its base have commits of their own."""
    if request.command != "fix" or not request.base or request.dry_run:
        return ""
    tip = repo.resolve(request.base)
    return "" if merge_base in (tip, start.commit) else tip


def _run(spec: RunSpec) -> RunResult:
    if spec.head:
        return prove(spec)
    if spec.request.command == "review":
        return review(spec)
    if spec.request.command == "ask":
        return ask(spec)
    return dry_run(spec) if spec.request.dry_run else fix(spec)


def _finish_sealing(request: RunRequest, repo: Repo, record: RunRecord) -> RunResult:
    """A run may be killed after its verdict, and before its attestation or its branch is written."""
    store = store_for(request, repo)
    finished = record.finished
    assert finished is not None
    has_branch = not finished.branch or repo.refs.tip(f"refs/heads/{finished.branch}")
    if store.bundle(record.run_id).exists() and has_branch:
        raise ConfigError(f"Run {record.run_id} has ended: {finished.outcome}.", "Start a new run.")
    result = seal(repo, store, record, signer_for(request, repo), redactor_for(request))
    return apply_change(repo, result) if record.started.options.get("apply") else result


def _check_approvals(request: RunRequest, record: RunRecord) -> None:
    pending = record.pending_approval
    for given in request.approvals:
        if not pending or given != pending.id:
            waiting = f"It waits for {pending.id}." if pending else "It waits for none."
            raise ConfigError(f"Run {record.run_id} has no open request {given}.", waiting)


def _check_request(request: RunRequest, project: Project) -> None:
    if request.command == "run" and not (request.instruction.strip() or request.plan):
        raise ConfigError("There is no task.", 'Say what to do: maf run "add a --verbose flag".')
    if request.command == "ask" and not request.instruction.strip():
        raise ConfigError("There is no question.", 'Ask one: maf ask "why does the test fail?".')
    if (request.command == "review" or request.review_base) and not request.base:
        raise ConfigError("A review needs a base.", "Name the branch that the change is against.")
    if len(request.instruction) > MAX_INSTRUCTION_CHARACTERS:
        raise ConfigError(
            f"The instruction is over {MAX_INSTRUCTION_CHARACTERS:,} characters.",
            "Put the detail in a file, and name it.",
        )
    if request.role:
        project.harness.role(request.role)
    if request.plan:
        try:
            check_councils(validated(request.plan, project.harness), project.settings)
        except ValueError as error:
            raise ConfigError(f"The plan cannot run: {error}.", "Correct it.") from error
