"""Where the repository's code runs: setup, checks, autofixers and `test.run`."""

import os
import pwd
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import Isolation
from maf_ci.workspace import toolchains
from maf_ci.workspace.landlock import hand_over
from maf_ci.workspace.mechanisms import choose
from maf_ci.workspace.process import Completed, Job, run_job
from maf_ci.workspace.view import View, private_places
from maf_ci.workspace.worktree import Worktree

__all__ = ["Completed", "Sandbox", "probe"]

_DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules")
_FIRST_PROGRAM = re.compile(r"""\s*(?:\w+=\S*\s+)*["']?(/[^\s"';|&]+)""")


def probe(settings: SandboxSettings) -> Isolation:
    """What a run in a worktree would get. Raises ConfigError where that run would be refused."""
    return choose(settings, in_place=False, required=bool(settings.required))[1]


class Sandbox:
    def __init__(
        self,
        worktree: Worktree,
        settings: SandboxSettings,
        required: bool,
        env: Mapping[str, str],
        hidden: Sequence[Path],
    ) -> None:
        self._mechanism, self.isolation = choose(settings, in_place=worktree.in_place, required=required)
        self._worktree = worktree
        self._settings = settings
        self._hidden = tuple(hidden)
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._known_programs: set[Path] = set()
        self.home = worktree.scratch / "home"
        self.tmp = worktree.scratch / "tmp"
        for folder in (self.home, self.tmp):
            folder.mkdir(exist_ok=True)
        host = toolchains.host_environment()
        self._env = {**host, **self._own_variables(), **env}
        self._view = self._first_view(host)
        if user := self._mechanism.user:
            for folder in (worktree.directory, worktree.scratch, worktree.root.parent):
                os.chown(folder, -1, user[1])
                folder.chmod(0o750)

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
        network: bool = False,
        stdin: bytes = b"",
        readable: Sequence[Path] = (),
    ) -> Completed:
        """Runs a shell line or an argument list. `network` keeps the network even under `deny`.

        As in a shell, a program that is not found has exit code 127.
        """
        folder = Path(os.path.realpath(self._worktree.root / cwd))
        if not folder.is_dir() or not folder.is_relative_to(self._worktree.root):
            raise ConfigError(f"{cwd!r} is not a folder of the repository.", "Correct the command's `cwd`.")
        if isinstance(command, str):
            argv, program = ["/bin/sh", "-c", command], (found[1] if (found := _FIRST_PROGRAM.match(command)) else "")
        else:
            argv, program = ["/bin/sh", "-c", 'exec "$@"', "sh", *command], command[0]
        variables = {**self._env, "PWD": str(folder), **env}
        with self._lock:
            self._reveal_programs([*variables["PATH"].split(os.pathsep), _program_folder(program)])
            view = self._view.copy()
            if user := self._mechanism.user:
                for writable in (self._worktree.root, self.home, self.tmp):
                    hand_over(writable, user)
        view.reveal([*readable, *([Path(program)] if os.path.isabs(program) else [])])
        view.set("hidden", self._hidden)
        job = Job(argv, str(folder), variables, self._settings.max_processes)
        job = self._mechanism.confine(job, view, network or self._settings.network == "allow")
        return run_job(job, timeout, stdin, self._cancelled.is_set)

    def share(self, paths: Iterable[Path]) -> None:
        """Lets every later command read these paths."""
        with self._lock:
            self._view.reveal(paths)

    def cancel(self) -> None:
        """Ends every running and later command as timed out, on whichever thread it runs."""
        self._cancelled.set()

    def _own_variables(self) -> dict[str, str]:
        user = self._mechanism.user
        account = pwd.getpwuid(user[0]).pw_name if user else os.environ.get("USER", "maf")
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "USER": account,
            "LOGNAME": account,
            "TERM": "dumb",
            # Bytecode is keyed by a file's size and second, so a quick edit of equal length would run stale code.
            "PYTHONDONTWRITEBYTECODE": "1",
            # So that a command that hangs has already written what it printed.
            "PYTHONUNBUFFERED": "1",
        }

    def _first_view(self, host: Mapping[str, str]) -> View:
        tree, checkout = self._worktree, self._worktree.repo.root
        view = View(blank=tree.directory / "blank")
        view.blank.touch()
        view.set("hidden", [*private_places(), checkout, tree.git_paths.common, tree.git_paths.own, tree.directory])
        view.set("write", [tree.root, self.home, self.tmp, *self._configured(self._settings.writable, "writable")])
        view.reveal([Path("/etc/resolv.conf"), *_object_stores(tree.git_paths.objects)])
        view.reveal(self._outside_checkout(toolchains.host_folders(host)))
        view.reveal(self._configured(self._settings.readable, "readable"))
        if tree.in_place:
            # Git must work for commands, but the clone's config may hold a token.
            view.set("read", [checkout / ".git", checkout / ".maf", tree.git_paths.common, tree.git_paths.own])
            view.set("hidden", [tree.git_paths.common / "config", *tree.git_paths.common.glob("modules/*/config")])
        else:
            # A commit can make one of these a link to anywhere.
            view.reveal(path for name in _DEPENDENCY_FOLDERS if not (path := checkout / name).is_symlink())
        if self._mechanism.user and not tree.directory.is_relative_to("/tmp") and not os.listdir("/tmp"):
            # A container's unused /tmp holds nothing to protect, and some suites name it outright.
            view.set("write", [Path("/tmp")])
        return view

    def _reveal_programs(self, folders: Iterable[str]) -> None:
        for folder in {Path(entry) for entry in folders if os.path.isabs(entry)} - self._known_programs:
            # What commands can write must not decide what they can read.
            if self._view.access(Path(os.path.normpath(folder))) != "write":
                self._known_programs.add(folder)
                self._view.reveal(self._outside_checkout(toolchains.installation(folder)))

    def _outside_checkout(self, paths: Iterable[Path]) -> Iterator[Path]:
        """Drops the checkout's own source, which an editable install names: checks must run the tree's copy."""
        checkout = self._worktree.repo.root
        for path in paths:
            if not path.is_relative_to(checkout) or not (path / "pyproject.toml").exists():
                yield path

    def _configured(self, entries: Sequence[str], key: str) -> list[Path]:
        paths = [self._worktree.repo.root / os.path.expanduser(entry) for entry in entries]
        if key == "writable":
            for path in paths:
                if not path.exists():
                    raise ConfigError(f"sandbox.writable names {path}, which does not exist.", "Create it first.")
        return paths


def _program_folder(program: str) -> str:
    folder = os.path.dirname(program)
    return folder if os.path.basename(folder) in ("bin", ".bin") else ""


def _object_stores(objects: Path) -> Iterator[Path]:
    """The tree's `.git` borrows the checkout's objects, which may borrow others."""
    yield objects
    if (alternates := objects / "info" / "alternates").is_file():
        yield from (objects / os.fsdecode(line) for line in alternates.read_bytes().splitlines() if line)
