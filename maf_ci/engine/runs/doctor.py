"""Finds what would stop a run, without changing the repository. It calls a model only when asked to."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from maf_ci.attest.keys import (
    KEYS_FOLDER,
    checkout_keys,
    configured_signer,
    is_dev_secret,
    user_signers,
)
from maf_ci.backends.probe import probe
from maf_ci.backends.select import Choice
from maf_ci.checks.describe import clip, headline
from maf_ci.checks.detect.left_out import left_out, listing
from maf_ci.checks.detect.survey import survey
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.installing.cached import REUSED
from maf_ci.checks.suite import SETUP, CheckSuite
from maf_ci.config.project import Project, load_project
from maf_ci.core.chat import Backend
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.events import Isolation
from maf_ci.core.ids import new_run_id
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import counted
from maf_ci.engine.agent.choosing import Chooser
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.start import start_from_checkout
from maf_ci.engine.runtime.workspace import Workspace, workspace_around
from maf_ci.policy.rules import Policy
from maf_ci.security.redaction import Redactor
from maf_ci.tools.registry import tools_of
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.sandbox import probe as probe_sandbox
from maf_ci.workspace.start import Start
from maf_ci.workspace.worktree import Worktree

_SHOWN_FAILURES = 5
_LEFT_OUT = "left out"


@dataclass(frozen=True)
class Diagnosis:
    """What was found about one topic."""

    topic: str
    ok: bool
    detail: str
    warning: bool = False
    """A run can go ahead, but someone should look."""


def diagnose(
    request: RunRequest,
    *,
    run_checks: bool,
    live: bool = False,
    report: Callable[[Diagnosis], None] = lambda _: None,
) -> list[Diagnosis]:
    """`live` sends each backend one small exchange. `report` gets each diagnosis as it is made."""
    secrets = [*request.secrets, request.api_key or ""]
    found = []
    for one in _examine(request, run_checks, live, secrets):
        detail = Redactor.for_environment([secret for secret in secrets if secret]).text(one.detail)
        if one.topic != _LEFT_OUT:
            detail = clip(detail, 2500)
        found.append(Diagnosis(one.topic, one.ok, detail, one.warning))
        report(found[-1])
    return found


def _examine(request: RunRequest, run_checks: bool, live: bool, secrets: list[str]) -> Iterator[Diagnosis]:
    repo = Repo.open(request.directory)
    try:
        project = load_project(
            repo, trusted_ref=request.trusted_ref, harness=request.harness, policy=request.policy, roles=request.roles
        )
        policy = Policy(project)
        policy.require_intended_reach(list(repo.index.entries()))
        warnings = (*project.warnings, *policy.warnings)
        for role in project.harness.roles.values():
            tools_of(role)
    except ConfigError as error:
        yield Diagnosis("config", False, str(error))
        return
    yield Diagnosis("config", True, "\n".join(warnings) or "Valid.", warning=bool(warnings))
    yield from _guarded("backend", _backends(request, project, live))
    yield from _guarded("keys", _keys(repo))
    yield from _guarded("checks", _workspace(request, repo, project, run_checks, secrets))


def _guarded(topic: str, diagnoses: Iterator[Diagnosis]) -> Iterator[Diagnosis]:
    try:
        yield from diagnoses
    except MafError as error:
        yield Diagnosis(topic, False, str(error))


def _backends(request: RunRequest, project: Project, live: bool) -> Iterator[Diagnosis]:
    chooser = Chooser(request, project)
    chooser.registry.load_plugins()
    keys = dict(map(chooser.choose, chooser.of_everyone()))
    for choice, key in keys.items():
        try:
            if chooser.registry.named(choice.adapter).plugin and not live:
                yield Diagnosis("backend", True, f"{choice.adapter} comes from a plug-in. No request was sent.")
                continue
            backend = chooser.registry.open(choice, api_key=key)
            if live and not choice.script:
                yield _tried(backend, choice, project.settings.timeouts.model_ms / 1000)
            else:
                yield Diagnosis("backend", True, f"{_named(choice)} No request was sent.")
        except MafError as error:
            yield Diagnosis("backend", False, f"{_named(choice)} {error}")


def _tried(backend: Backend, choice: Choice, timeout_seconds: float) -> Diagnosis:
    began = time.monotonic()
    usage = probe(backend, timeout_seconds)
    cost = "" if usage.cost_usd is None else f" and about ${usage.cost_usd:.4f}"
    spent = f"{time.monotonic() - began:.1f} s, {counted(usage.tokens, 'token')}{cost}"
    warnings = getattr(backend, "warnings", ())
    lines = [f"{_named(choice)} It called a tool and answered its result, in {spent}.", *warnings]
    return Diagnosis("backend", True, "\n".join(lines), warning=bool(warnings))


def _named(choice: Choice) -> str:
    address = f" at {choice.base_url}" if choice.base_url else ""
    return choice.picked or f"{choice.adapter} with {choice.model or choice.script or 'its own model'}{address}."


def _keys(repo: Repo) -> Iterator[Diagnosis]:
    trusted = {key.keyid for key in checkout_keys(repo.root)}
    configured = configured_signer()
    signers = [configured] if configured else user_signers()
    if configured and is_dev_secret(configured.key):
        raise ConfigError("MAF_SIGNING_KEY holds a secret that everyone knows.", "Make a key with `maf keygen`.")
    if held := next((signer for signer in signers if signer.key.keyid in trusted), None):
        yield Diagnosis("keys", True, f"Runs are signed with {held.name}, which {KEYS_FOLDER} trusts.")
    elif configured and trusted:
        raise ConfigError(f"No key in {KEYS_FOLDER} matches MAF_SIGNING_KEY.", "Commit its public half there.")
    elif trusted:
        yield Diagnosis(
            "keys", True, f"You hold no key of {KEYS_FOLDER}: the merge gate refuses your local runs.", True
        )
    else:
        yield Diagnosis("keys", True, f"{KEYS_FOLDER} holds no public key for a merge gate. Run `maf keygen`.", True)


def _confinement(isolation: Isolation) -> Diagnosis:
    if isolation.mechanism == "none":
        return Diagnosis("sandbox", True, "The repository's code runs unconfined: sandbox.mechanism is none.", True)
    summary = f"{isolation.mechanism}; network: {isolation.network}."
    if isolation.filesystem:
        return Diagnosis("sandbox", True, summary)
    return Diagnosis("sandbox", True, f"{summary} Commands can still reach your sockets, such as Docker's.", True)


def _workspace(
    request: RunRequest, repo: Repo, project: Project, run_checks: bool, secrets: list[str]
) -> Iterator[Diagnosis]:
    settings, required = project.settings, request.require_sandbox
    try:
        probe_sandbox(settings.sandbox, required=required)
    except ConfigError as error:
        yield Diagnosis("sandbox", False, str(error))
        return
    redactor = Redactor.for_environment(secrets)
    start = (
        Start(request.start) if request.start else start_from_checkout(repo, project, redactor, request.hidden_paths)
    )
    with Worktree.create(repo, start.commit, new_run_id(), start.local) as worktree:
        workspace = workspace_around(worktree, settings, require_sandbox=required, hidden=request.hidden_paths)
        workspace.sandbox.pulse.listener = request.on_waiting
        yield _confinement(workspace.sandbox.isolation)
        suite = workspace.suite
        secrets += suite.secrets
        tree = Tree(worktree.root, worktree.files())
        if not suite.specs:
            yield from _left_out(tree, suite)
            raise ConfigError("No check is configured or detected.", "List them under `checks` in .maf/config.yaml.")
        unset = [name for name in settings.pass_env if name not in suite.env]
        if unset:
            yield Diagnosis("environment", True, f"passEnv names what is not set here: {', '.join(unset)}.", True)
        declared = re.findall(r"^\s*path *= *(.+?)\s*$", tree.text(".gitmodules"), re.M)
        empty = [path for path in declared if not any((worktree.root / path).glob("*"))]
        if empty:
            remedy = "Run `git submodule update --init`; in a workflow, check out with `submodules: true`."
            yield Diagnosis("submodules", True, f"Not checked out: {', '.join(empty)}. {remedy}", True)
        if run_checks:
            yield from _guarded("setup", _trial(workspace))
        else:
            yield from (Diagnosis(f"check {spec.name}", True, f"`{spec.run}` was not run.") for spec in suite.specs)
        yield from _left_out(tree, suite)


def _left_out(tree: Tree, suite: CheckSuite) -> Iterator[Diagnosis]:
    unusable = suite.installation.left_out
    dropped = {spec.run: f"it cannot run here as `{spec.name}`" for spec in suite.plan.checks if spec.name in unusable}
    steps = left_out(survey(tree), suite.setup_command, suite.specs, {**suite.plan.uninstalled, **dropped})
    if steps:
        yield Diagnosis(_LEFT_OUT, True, "\n".join(["maf does not run these steps of your CI.", *listing(steps)]))


def _trial(workspace: Workspace) -> Iterator[Diagnosis]:
    suite = workspace.suite
    warnings: list[str] = []
    suite.installation.warn = warnings.append
    with workspace.files.installing(), suite.followed(SETUP):
        install = suite.setup()
    if install:
        reused = f" {REUSED}" if install.passed and install.output.startswith(REUSED) else ""
        yield Diagnosis("setup", install.passed, "\n".join([_account(install) + reused, *warnings]), bool(warnings))
        if not install.passed:
            return
    elif warnings:
        yield Diagnosis("setup", True, "\n".join(warnings), warning=True)
    for spec in suite.specs:
        topic = f"check {spec.name}"
        try:
            with workspace.files.scratch():
                results = suite.run([spec])
        except ConfigError as error:
            yield Diagnosis(topic, False, str(error))
            continue
        if not results:
            yield Diagnosis(topic, True, warnings[-1], warning=True)
        for result in results:
            # A red check is work for `maf fix`, not a fault of the setup.
            needs_a_look = result.status == "failed" or _ran_no_test(result)
            yield Diagnosis(topic, result.status != "timed-out", _account(result), needs_a_look)


def _ran_no_test(result: CheckResult) -> bool:
    return result.passed and result.passed_tests == ()


def _account(result: CheckResult) -> str:
    if _ran_no_test(result):
        return f"`{result.command}` ran no test, so it proves nothing. Correct its `run` or `cwd` in .maf/config.yaml."
    tests = "" if result.passed_tests is None else f", {counted(len(result.passed_tests), 'test')} passing"
    verdict = f"`{result.command}` {result.status.replace('-', ' ')} in {result.duration_ms / 1000:.1f} s{tests}."
    if result.passed:
        return verdict
    if not result.failures or result.status == "timed-out":
        return f"{verdict}\n{result.output.strip()}"
    lines = [verdict, *map(headline, result.failures[:_SHOWN_FAILURES])]
    if len(result.failures) > _SHOWN_FAILURES:
        lines.append(f"and {len(result.failures) - _SHOWN_FAILURES} more")
    return "\n".join(lines)
