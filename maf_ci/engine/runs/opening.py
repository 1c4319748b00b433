"""What a run writes to its log before it does any work."""

import platform

from maf_ci.core.events import Notice, RunStarted
from maf_ci.engine.runs.resumption import check_same_extensions, check_same_rules, extensions_report, options_of
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runs.start import start_options, start_warnings
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.workspace import Workspace
from maf_ci.engine.stations.trails import subscribe_trails
from maf_ci.policy.rules import Policy
from maf_ci.version import __version__


def record_start(spec: RunSpec, workspace: Workspace, policy: Policy, journal: Journal) -> None:
    """Raises ConfigError, having written nothing, if a resumed run would go on under other rules."""
    log, extensions = journal.log, spec.request.extensions
    started = _started(spec, workspace, policy)
    resuming = bool(log.events)
    if resuming:
        check_same_rules(journal.record.started, started)
        check_same_extensions(journal.record, extensions)
    trails = subscribe_trails(spec.settings.stations, extensions, log.bus, spec.store, started)
    if resuming:
        log.append(Notice(text=f"Resuming run {spec.run_id}."))
    else:
        log.append(started, tree=workspace.files.tree)

    for report in filter(None, [extensions_report(extensions), *trails]):
        # The summary is part of the step's key, so a stopped run relies on its wording.
        journal.note(f"{report.station}/{report.summary}", report)
    for warning in (*spec.project.warnings, *policy.warnings, *start_warnings(spec.start)):
        journal.say(warning, "warning")
    if spec.request.command != "review":
        for line in workspace.suite.detected:
            journal.say(line)


def _started(spec: RunSpec, workspace: Workspace, policy: Policy) -> RunStarted:
    request, project = spec.request, spec.project
    return RunStarted(
        run_id=spec.run_id,
        command=request.command,
        instruction=request.instruction,
        parent=spec.start.commit,
        base=spec.base,
        base_tip=spec.base_tip,
        head=spec.head,
        origin=request.origin,
        ci_failures=tuple(request.ci_failures),
        known_findings=tuple(request.known_findings),
        dismissals=tuple(request.dismissals),
        harness_id=project.harness.id,
        harness_sha=project.harness.sha,
        policy_digest=policy.digest,
        config_digest=project.config_digest,
        isolation=workspace.sandbox.isolation,
        toolchain={"maf": __version__, "python": platform.python_version(), "git": spec.repo.git.version()},
        options={**options_of(request), **start_options(spec.start)},
    )
