"""Turns the action's inputs into a request to the engine, with all of the action's precautions."""

import os
from pathlib import Path

from maf_ci.attest.keys import Signer, load_signer
from maf_ci.core.events import Origin, ReviewThread
from maf_ci.core.store import Store
from maf_ci.engine.interface.request import RunRequest
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.pulls import Pull
from maf_ci.github.event.request import ActionRequest

_DOCKER_SOCKET = Path("/var/run/docker.sock")


def job_signer(runner: Runner) -> Signer:
    """The `signing-key` input, or else a new throwaway key at each call."""
    return load_signer(runner.input("signing-key") or None, throwaway=True)


def run_request(
    asked: ActionRequest,
    runner: Runner,
    pull: Pull | None,
    store: Store,
    signer: Signer | None,
    *,
    trusted_ref: str | None,
    threads: tuple[ReviewThread, ...] = (),
) -> RunRequest:
    """What every command's request holds. Call it after `open_origin`, which may find more secrets."""
    script = runner.input("script")
    if runner.input("workspace-id"):
        # The request has no field for it, and the backends read this variable.
        os.environ["ANTHROPIC_WORKSPACE_ID"] = runner.input("workspace-id")
    private = [path for path in (*runner.private_paths, _DOCKER_SOCKET) if os.path.exists(path)]
    return RunRequest(
        directory=runner.workspace,
        adapter=runner.input("adapter") or None,
        model=runner.input("model") or None,
        base_url=runner.input("base-url") or None,
        api_key=runner.input("api-key") or None,
        harness=runner.input("harness") or None,
        script=runner.workspace / script if script else None,
        trusted_ref=trusted_ref,
        worktree=True,
        state_dir=store.root,
        require_sandbox=True,
        origin=Origin(
            repository=runner.repository,
            pull_request=asked.pull,
            issue=asked.issue_number,
            actor=asked.actor,
            fork=pull is not None and pull.fork,
            url=runner.run_url,
            threads=threads,
        ),
        secrets=tuple(runner.secrets),
        hidden_paths=[store.root, *private],
        signer=signer,
    )
