"""Where the repository's code runs: setup, checks, autofixers, and a model's tests and commands."""

import os
import pwd
import re
import shlex
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from maf_ci.config.hosts import HostRule
from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.events import Isolation
from maf_ci.workspace import toolchains
from maf_ci.workspace.exposure import Exposure
from maf_ci.workspace.landlock import OWN_USER, closed_folders, hand_over, may_mount, owned_by
from maf_ci.workspace.mechanisms import choose, run_guarded
from maf_ci.workspace.network.access import open_passage
from maf_ci.workspace.network.indexes import local_indexes
from maf_ci.workspace.process import Completed, Job, run_job
from maf_ci.workspace.pulse import Pulse
from maf_ci.workspace.shell_line import programs_in
from maf_ci.workspace.worktree import Worktree

__all__ = ["Completed", "Sandbox", "probe"]

_SHARED_IN_A_CONTAINER = (Path("/tmp"), Path("/dev/shm"))


def probe(settings: SandboxSettings, *, required: bool = False) -> Isolation:
    """What a run would get. Raises ConfigError where that run would be refused."""
    return choose(settings, required=required if settings.required is None else settings.required)[1]


class Sandbox:
    """Runs a run's commands, confined as its settings say. `isolation` tells what is really enforced."""

    def __init__(
        self,
        worktree: Worktree,
        settings: SandboxSettings,
        required: bool,
        env: Mapping[str, str],
        hidden: Sequence[Path],
    ) -> None:
        self._mechanism, self.isolation = choose(settings, required=required)
        self._worktree = worktree
        self._settings = settings
        self._allowed = [HostRule.parse(entry) for entry in settings.allow_hosts]
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self.pulse = Pulse()
        self.home = worktree.home
        self.tmp = worktree.scratch / "tmp"
        self.tmp.mkdir(exist_ok=True)
        host = toolchains.host_environment()
        self._env = {**host, **self._own_variables(), **env}
        user = self._mechanism.user
        wiped: list[Path] = []
        if user:
            for folder in (worktree.directory, worktree.scratch, worktree.root.parent):
                os.chown(folder, -1, user[1])
                folder.chmod(0o750)
            if pwd.getpwuid(user[0]).pw_name == OWN_USER:
                wiped = list(filter(Path.is_dir, _SHARED_IN_A_CONTAINER))
                for shared in wiped:
                    worktree.also_scrub(shared, partial(owned_by, user[0], shared))
        self._expose = partial(Exposure, worktree, settings, (self.home, self.tmp), hidden, user, wiped=wiped)
        self._exposure = self._expose()
        self._shared: list[Path] = []
        self._hidden: list[Path] = []
        self._programs: set[Path] = set()
        """Those that the repository's own commands have named by their full paths."""
        self.share([*toolchains.host_folders(host), *local_indexes(host)])

    @classmethod
    def create(
        cls,
        worktree: Worktree,
        settings: SandboxSettings,
        *,
        required: bool = False,
        env: Mapping[str, str] = {},
        hidden: Sequence[Path] = (),
    ) -> "Sandbox":
        """`required` is the default for `settings.required`. `hidden` names more paths that hold secrets."""
        return cls(worktree, settings, required if settings.required is None else settings.required, env, hidden)

    def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float,
        cwd: str = ".",
        env: Mapping[str, str] = {},
        registries: bool = False,
        network: bool = False,
        stdin: bytes = b"",
        readable: Sequence[Path] = (),
        for_model: bool = False,
    ) -> Completed:
        """Runs a shell line or an argument list.

        `registries` lets an installer reach the package registries. `network` opens the whole network, and is only
        for a program that runs none of the repository's code. As in a shell, a program that is not found has
        exit code 127. `for_model` is for a command that a model wrote, which sees less.
        """
        folder = Path(os.path.realpath(self._worktree.root / cwd))
        if not folder.is_dir() or not folder.is_relative_to(self._worktree.root):
            raise ConfigError(f"{cwd!r} is not a folder of the repository.", "Correct the command's `cwd`.")
        if isinstance(command, str):
            argv, programs = ["/bin/sh", "-c", command], list(programs_in(command))
        else:
            argv, programs = ["/bin/sh", "-c", 'exec "$@"', "sh", *command], list(programs_in(shlex.quote(command[0])))
        variables = {**self._env, "PWD": str(folder), **env}
        with self._lock:
            if for_model:
                view = self._model_exposure().view_for(variables["PATH"], sorted(self._programs), readable)
            else:
                self._programs.update(programs)
                view = self._exposure.view_for(variables["PATH"], programs, readable)
            user = self._mechanism.user
            if user:
                for writable in (self._worktree.root, self.home, self.tmp):
                    hand_over(writable, user)
        job = Job(argv, str(folder), variables, self._settings.max_processes)
        cancelled, hear = self._cancelled.is_set, self.pulse.hear
        if network or self.isolation.network == "allow":
            done = run_job(self._mechanism.confine(job, view, "open"), timeout, stdin, cancelled, hear=hear)
        elif self.isolation.network == "deny" and not registries:
            done = run_job(self._mechanism.confine(job, view, "own"), timeout, stdin, cancelled, hear=hear)
        else:
            with open_passage(self._allowed, variables, installer=registries) as passage:
                done = run_guarded(self._mechanism, job, view, passage, timeout, stdin, cancelled, hear=hear)
        if done.exit_code == 1 and re.fullmatch(r"bwrap: .*\n", done.output):
            # This must not look like a failing check, which a model would be asked to repair.
            raise MafError(f"The sandbox could not start: {done.output.strip()}.", "Run `maf doctor`.")
        return done

    def share(self, paths: Iterable[Path]) -> None:
        """Lets every later command read these paths."""
        with self._lock:
            listed = list(paths)
            self._shared += listed
            self._exposure.share(listed)

    def hide(self, paths: Iterable[Path]) -> None:
        """Keeps every later command from reading these paths."""
        with self._lock:
            listed = list(paths)
            self._hidden += listed
            self._exposure.hide(listed)

    def allow_services(self, services: Mapping[str, HostRule]) -> None:
        """Lets every later command reach these. They are recorded by their variables, whose values may be secret."""
        self._allowed += services.values()
        if self.isolation.allow_hosts:
            recorded = (*self.isolation.allow_hosts, *(f"${name}" for name in sorted(services)))
            self.isolation = self.isolation.model_copy(update={"allow_hosts": recorded})

    def require_reach(self, folder: Path) -> None:
        """Raises if commands cannot enter `folder`. A check would otherwise fail for lack of its packages."""
        closed = closed_folders(folder) if self._mechanism.user else []
        if closed and may_mount():
            # The launcher opens a way through the folders above it.
            closed = [one for one in closed if one == folder]
        if closed:
            raise ConfigError(
                f"Checks run as an unprivileged user here, who cannot enter {closed[0]} to use {folder}.",
                f"Run `{shlex.join(['chmod', 'o+x', *map(str, closed)])}`, or move the checkout.",
            )

    def cancel(self) -> None:
        """Ends every running and later command as timed out, on whichever thread it runs."""
        self._cancelled.set()

    def _model_exposure(self) -> Exposure:
        """Made on demand, since most runs have no use for it."""
        exposure = self._expose(for_model=True)
        exposure.share(self._shared)
        exposure.hide(self._hidden)
        return exposure

    def _own_variables(self) -> dict[str, str]:
        user = self._mechanism.user
        account = pwd.getpwuid(user[0]).pw_name if user else os.environ.get("USER", "maf")
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "USER": account,
            "LOGNAME": account,
            # Bytecode is keyed by a file's size and second, so a quick edit of equal length would run stale code.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
