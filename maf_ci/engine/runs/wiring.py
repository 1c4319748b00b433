"""Builds a run's parts, and hands each the few others that it uses. Nothing here decides anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from maf_ci.config.sandbox import SandboxSettings
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import Notice
from maf_ci.engine.agent.agents import Agents
from maf_ci.engine.agent.builtin_processors import pipeline_for
from maf_ci.engine.agent.calls import CallPath
from maf_ci.engine.agent.diff_parts import DiffReader
from maf_ci.engine.agent.external_cli import ExternalCli
from maf_ci.engine.agent.models import Models
from maf_ci.engine.agent.review import SecurityRole
from maf_ci.engine.agent.toolbox import Toolboxes
from maf_ci.engine.agent.withholding import RoleMasks, Withheld
from maf_ci.engine.judge.facts import Assignment
from maf_ci.engine.judge.gate import Gate
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.judge.merging.merger import Merger
from maf_ci.engine.judge.proof.judge import ProofJudge
from maf_ci.engine.judge.signoff import SignOff
from maf_ci.engine.runs.closing import Closer
from maf_ci.engine.runs.opening import record_start
from maf_ci.engine.runs.remembering import graph_writer, open_scopes
from maf_ci.engine.runs.spec import RunSpec, redactor_for
from maf_ci.engine.runtime.approvals import Approvals
from maf_ci.engine.runtime.budget import Meter
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.log import EventLog
from maf_ci.engine.runtime.merge import Base
from maf_ci.engine.runtime.stops import stop_signals
from maf_ci.engine.runtime.workspace import Workspace, workspace_around
from maf_ci.engine.stations.configured import Stations
from maf_ci.engine.work.attempt import Attempt
from maf_ci.engine.work.autofix import Autofix
from maf_ci.engine.work.briefing import Briefing
from maf_ci.engine.work.code_context import CodeContext
from maf_ci.engine.work.conflicts import Conflicts
from maf_ci.engine.work.extension_hooks import ExtensionHooks
from maf_ci.engine.work.merge_brief import MergeBrief
from maf_ci.engine.work.node import NodePath
from maf_ci.engine.work.planner import Planner
from maf_ci.engine.work.post_checks import PostChecks
from maf_ci.engine.work.recall import Recall
from maf_ci.engine.work.scheduler import Scheduler
from maf_ci.engine.work.tidy import Tidy
from maf_ci.engine.work.worker import Worker
from maf_ci.memory.archive import Archive
from maf_ci.memory.policy_memory import GraphPolicyMemory
from maf_ci.policy.rules import Policy
from maf_ci.tools.registry import tools_of
from maf_ci.workspace.sandbox import probe
from maf_ci.workspace.worktree import Worktree


@contextmanager
def open_run(spec: RunSpec) -> Iterator[tuple[Worker, Judge, Merger, Closer]]:
    """Records the run's start. Raises ConfigError, leaving no log, if it cannot start."""
    with (
        # The log is locked first, so that resuming a run that is still going cannot disturb its files.
        EventLog(spec.store.events(spec.run_id), redactor_for(spec.request), spec.request.subscribers) as log,
        _open_workspace(spec) as workspace,
        _open_policy(spec, workspace, log) as policy,
        graph_writer(spec) as graph,
    ):
        _hide_secrets(spec, workspace, policy, log)
        workspace.sandbox.pulse.listener = spec.request.on_waiting
        journal = Journal(log, workspace.files)
        changes = Changes(spec.repo, workspace.files, policy, journal.redactor)
        worker, judge, merger, models = _build(spec, workspace, policy, changes, journal)
        # From here on a signal stops only the work, and never the writing of the attestation.
        with stop_signals(interrupt=False):
            record_start(spec, workspace, policy, journal)
            only_reviews = spec.request.command in ("review", "prove")
            models.warm_up(spec.request.role or ("security" if only_reviews else "coder"))
            yield worker, judge, merger, Closer(spec, workspace, judge.gate, changes, journal, graph)


def _build(
    spec: RunSpec, workspace: Workspace, policy: Policy, changes: Changes, journal: Journal
) -> tuple[Worker, Judge, Merger, Models]:
    """One paragraph for each folder of the engine, from the bottom up."""
    request, project, repo, extensions = spec.request, spec.project, spec.repo, spec.request.extensions
    harness, redactor = project.harness, journal.redactor

    # runtime
    meter = Meter(spec.settings.budget)
    commands = Commands(workspace.suite, workspace.files, changes, meter, journal)
    approvals = Approvals(request, changes, journal)

    # agent
    models = Models(request, project, meter, journal)
    pipeline = pipeline_for(harness, {kind.name: kind for kind in extensions.processors}, redactor)
    tools = {name: tools_of(role, extensions.tools) for name, role in harness.roles.items()}
    masks = RoleMasks(workspace.worktree, policy, harness)
    toolboxes = Toolboxes(tools, workspace.worktree, policy, commands, redactor, masks)
    calls = CallPath(policy, pipeline, approvals, workspace.files, changes, meter, journal)
    agents = Agents(spec.settings, models, toolboxes, calls, pipeline, journal)
    external_cli = ExternalCli(workspace, commands, models, journal, allow_ungoverned=request.allow_ungoverned)
    diffs = DiffReader(repo, policy, changes, redactor)

    # stations, which the judge and the work know only through Protocols
    recall = Recall(request, project, policy, partial(open_scopes, spec), journal)
    stations = Stations(request, project, agents, models, recall, changes, journal)
    reviewer = stations.with_councils(SecurityRole(harness, agents, models, diffs), diffs)

    # judge
    gate = Gate(repo, project, workspace.files, workspace.sandbox, journal, reviewer)
    review_required = bool(harness.review_gate and harness.review_gate.required)
    sign_off = SignOff(repo, changes, approvals, whole_change=request.review or review_required)
    judge = (ProofJudge if spec.head else Judge)(_assignment(spec), repo, changes, commands, gate, sign_off, journal)
    coder = request.role or ("coder" if "coder" in harness.roles else harness.default_role)
    merger = Merger(_base_to_merge(spec), request.no_merge, coder, repo, policy, commands, changes, journal)

    # work
    code = CodeContext(request, project, workspace, commands, policy, recall, journal)
    merge_brief = MergeBrief(repo, policy, changes, journal)
    briefing = Briefing(request, workspace.suite.generators, code, merge_brief, changes, redactor)
    conflicts = Conflicts(repo, policy, workspace.files, commands, changes, approvals, journal)
    post_checks = PostChecks(judge, changes, approvals, Tidy(commands, changes, journal))
    hooks = ExtensionHooks(extensions, journal)
    new_attempt = partial(Attempt, changes=changes, models=models, external_cli=external_cli, journal=journal)
    nodes = NodePath(project, agents, briefing, conflicts, post_checks, hooks, stations, changes, journal, new_attempt)
    planner = Planner(request, project, code.files_from_the_root, masks, recall, models, journal)
    scheduler = Scheduler(project, nodes, journal, scripted=bool(request.script or spec.settings.script))
    autofix = Autofix(judge, commands, changes, journal)
    worker = Worker(harness, conflicts, autofix, planner, scheduler, stations.explainer())
    return worker, judge, merger, models


def _base_to_merge(spec: RunSpec) -> Base | None:
    return Base(spec.start.commit, spec.base_tip, spec.base, spec.request.base_name) if spec.base_tip else None


def _assignment(spec: RunSpec) -> Assignment:
    return Assignment(
        base=spec.repo.resolve(spec.base, "tree") if spec.base else "",
        must_fix=spec.request.command == "fix",
        has_task=spec.request.has_task or bool(spec.head),
        head=spec.head,
        ci_failures=tuple(spec.request.ci_failures),
    )


@contextmanager
def _open_workspace(spec: RunSpec) -> Iterator[Workspace]:
    request = spec.request
    # A review runs none of the repository's code, so only a plug-in scanner needs confining.
    runs_commands = request.command != "review" or bool(spec.settings.gate.scanners)
    runs_commands = runs_commands and not request.no_checks
    required = request.require_sandbox and runs_commands
    settings = spec.settings if runs_commands else _needing_no_sandbox(spec.settings)
    with Worktree.create(spec.repo, spec.start.commit, spec.run_id, spec.start.local) as worktree:
        workspace = workspace_around(worktree, settings, require_sandbox=required, hidden=request.hidden_paths)
        if request.command == "prove" and not workspace.suite.specs:
            raise ConfigError(
                "There are no checks to run: the base lists none, and none was detected there.",
                "A change cannot bring its own, so list them under `checks` in the base's .maf/config.yaml.",
            )
        if request.command == "fix" and not workspace.suite.specs:
            raise ConfigError(
                "There are no checks to run, and none was detected.", "List them under `checks` in .maf/config.yaml."
            )
        yield workspace


def _needing_no_sandbox(settings: Settings) -> Settings:
    """For a run that starts no command, a host that gives no sandbox is good enough."""
    try:
        probe(settings.sandbox)
    except ConfigError:
        return settings.model_copy(update={"sandbox": SandboxSettings(mechanism="none")})
    return settings


@contextmanager
def _open_policy(spec: RunSpec, workspace: Workspace, log: EventLog) -> Iterator[Policy]:
    def warn(text: str) -> None:
        log.append(Notice(text=text, level="warning"))

    with GraphPolicyMemory(Archive(spec.store, warn), spec.run_id, log.events) as memory:
        remembered = memory if spec.settings.memory.enabled else None
        policy = Policy(spec.project, remembered, spec.run_id, workspace.suite.generators)
        policy.require_intended_reach([*workspace.worktree.files(), *workspace.worktree.local_files()])
        yield policy


def _hide_secrets(spec: RunSpec, workspace: Workspace, policy: Policy, log: EventLog) -> None:
    """The log learns the secrets that the checks are given, and the checks' output loses the denied files' text."""
    suite = workspace.suite
    if suite.secrets:
        log.redactor = redactor_for(spec.request, suite.secrets)
    if spec.request.command != "review":
        withheld = Withheld(workspace.worktree, policy, spec.project.harness.default_role)
        suite.conceal = partial(withheld.mask, redact=log.redactor.text)
