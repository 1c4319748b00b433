"""Choosing the strongest confinement that works on this host."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.events import Isolation
from maf_ci.workspace.bubblewrap import Bubblewrap
from maf_ci.workspace.landlock import Landlock
from maf_ci.workspace.network import seccomp
from maf_ci.workspace.network.access import PROXY_VARIABLES, Passage, open_passage
from maf_ci.workspace.network.guard import Guard, is_guarded
from maf_ci.workspace.places import system_view
from maf_ci.workspace.process import Completed, Job, Network, run_job
from maf_ci.workspace.seatbelt import Seatbelt
from maf_ci.workspace.view import View

_GET_BUBBLEWRAP = "On Linux, install bubblewrap and allow user namespaces"
_TRIAL_SECONDS = 60
# So that a thread waits for another's trial, and does not repeat it.
_TRYING = threading.Lock()


class Mechanism(Protocol):
    """One way to confine a command."""

    @property
    def available(self) -> bool: ...

    @property
    def own_namespace(self) -> bool:
        """Whether it can give a command a network of its own."""

    @property
    def user(self) -> tuple[int, int] | None:
        """The user and group that commands run as, if not maf's own."""

    @property
    def isolation(self) -> Isolation:
        """The most that it can enforce with the network closed."""

    def confine(self, job: Job, view: View, network: Network) -> Job: ...


class Unconfined:
    """No sandbox, which only `sandbox.mechanism: none` chooses."""

    available = True
    own_namespace = False
    user = None
    isolation = Isolation()

    def confine(self, job: Job, view: View, network: Network) -> Job:
        return job


_MECHANISMS: dict[str, Callable[[], Mechanism]] = {"bubblewrap": Bubblewrap, "landlock": Landlock, "seatbelt": Seatbelt}


def choose(settings: SandboxSettings, *, required: bool) -> tuple[Mechanism, Isolation]:
    """The mechanism, and what it will enforce. Refuses settings that it cannot keep."""
    if settings.network == "closed" and is_guarded():
        # The kernel allows one guard. The outer one holds, but what it admits is unknown here, so nothing is claimed.
        settings = settings.model_copy(update={"network": "allow"})
    with _TRYING:
        mechanism = Unconfined() if settings.mechanism == "none" else _strongest(settings)
    best = mechanism.isolation
    if settings.network == "deny" and not mechanism.own_namespace:
        raise ConfigError(
            f"sandbox.network is deny, which cannot be enforced here (the mechanism is {best.mechanism}).",
            f"{_GET_BUBBLEWRAP}; in a workflow, use the host action. Or remove sandbox.network.",
        )
    if required and not (best.filesystem and best.processes):
        raise ConfigError(
            f"A sandbox is required, and a full one cannot be enforced here (the mechanism is {best.mechanism}).",
            f"{_GET_BUBBLEWRAP}. To run code that you trust without one, set sandbox.required: false.",
        )
    if settings.network == "deny":
        return mechanism, best.model_copy(update={"network": "deny"})
    if settings.network == "allow" or best.network == "allow":
        return mechanism, best.model_copy(update={"network": "allow"})
    return mechanism, best.model_copy(update={"allow_hosts": ("localhost", *settings.allow_hosts)})


def run_guarded(
    mechanism: Mechanism,
    job: Job,
    view: View,
    passage: Passage,
    timeout: float,
    stdin: bytes = b"",
    cancelled: Callable[[], bool] = lambda: False,
    hear: Callable[[bytes], None] | None = None,
) -> Completed:
    """Runs a job that reaches loopback, and other hosts only through `passage`."""
    env = {name: value for name, value in job.env.items() if name.lower() not in PROXY_VARIABLES}
    job = mechanism.confine(replace(job, env={**env, **passage.variables}), view, "guarded")
    if sys.platform == "linux":
        guard = Guard(passage.allowlist, passage.relays, user=mechanism.user, own_namespace=mechanism.own_namespace)
        done = run_job(replace(job, seccomp=seccomp.program()), timeout, stdin, cancelled, guard.watching, hear)
    else:
        done = run_job(job, timeout, stdin, cancelled, hear=hear)
    return replace(done, blocked=passage.allowlist.blocked)


def _strongest(settings: SandboxSettings) -> Mechanism:
    names = list(_MECHANISMS) if settings.mechanism == "auto" else [settings.mechanism]
    for name in names:
        mechanism = _working(name, guarded=settings.network != "allow")
        if mechanism:
            return mechanism
    if any(_working(name, guarded=False) for name in names):
        raise ConfigError(
            "The sandbox cannot close the network on this host.",
            "It needs Linux 5.14 on x86-64 or ARM64, a bwrap that is not set-uid, and no other seccomp supervisor "
            "above maf. To let the repository's code reach any host, set sandbox.network: allow.",
        )
    if settings.mechanism != "auto":
        raise ConfigError(
            f"sandbox.mechanism is {settings.mechanism}, which does not work on this host.", "Set it to auto."
        )
    raise ConfigError(
        "This host gives no sandbox, so maf runs none of the repository's commands.",
        f"{_GET_BUBBLEWRAP}, or use Linux 5.19 or later with Landlock enabled. "
        "To run code that you trust without a sandbox, set sandbox.mechanism: none.",
    )


@functools.cache
def _working(name: str, *, guarded: bool) -> Mechanism | None:
    """The mechanism, if a trial command runs under it and cannot read a file that was hidden."""
    mechanism = _MECHANISMS[name]()
    if not mechanism.available or (guarded and sys.platform == "linux" and not seccomp.available()):
        return None
    view = system_view()
    view.set("hidden", [Path("/etc/passwd")])
    trial = Job(["/bin/sh", "-c", "! read line </etc/passwd && read line </etc/group"], "/", {"PATH": os.defpath}, 64)
    try:
        if guarded:
            with open_passage((), {}) as passage:
                done = run_guarded(mechanism, trial, view, passage, _TRIAL_SECONDS)
        else:
            done = run_job(mechanism.confine(trial, view, "open"), _TRIAL_SECONDS)
    except MafError:
        return None
    return mechanism if done.exit_code == 0 else None
