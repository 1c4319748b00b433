"""Starts git through GitPython, with an environment that maf builds and with no hook or monitor.

Only GitPython's command layer is used: its object reader fails on SHA-256 repositories.
"""

import functools
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from maf_ci.core.errors import ConfigError, GitError, MafError

if TYPE_CHECKING:
    import git

BOT_NAME = "maf[bot]"
BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"

_HARDENING = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    # A private index must stand alone, and hold every path.
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "index.sparse=false",
    "submodule.recurse=false",
)
_USER_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# Git waits for ever on a named pipe called .gitignore, which a check can leave behind.
_GIT_SECONDS = 900
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MAX_ANSWERS = 256
_MAX_ANSWER_BYTES = 1 << 16
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class Git:
    """A way to run git in one folder. Calling it runs a command, and gives what that printed."""

    root: Path
    direct: bool = False
    """Start git without GitPython, whose import `maf scan` and `maf verify` have no time for."""
    user_settings: bool = False
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    _answers: dict[tuple[str, ...], bytes] = field(default_factory=dict, repr=False, compare=False)

    def as_user(self) -> "Git":
        """Git with the user's global settings, which say what is ignored and how files are converted."""
        return replace(self, user_settings=True)

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def confined_to(self, git_dir: Path, objects: Path) -> "Git":
        """Git for a folder that strangers' code writes to. It takes its settings from `git_dir` alone."""
        return self.with_variables(
            GIT_DIR=str(git_dir),
            GIT_WORK_TREE=str(self.root),
            GIT_OBJECT_DIRECTORY=str(objects),
            # Git can then start no other git, which would obey the settings of a repository nested in the folder.
            PATH=os.devnull,
            GIT_EXEC_PATH=os.devnull,
        )

    def __call__(self, *args: str, stdin: bytes = b"", tolerating: int = 0) -> bytes:
        """`tolerating` is an exit status that is no failure."""
        settings = [part for setting in _HARDENING for part in ("-c", setting)]
        # GitPython would run in the current folder if it could not enter the one that it was given.
        command = [_program(os.environ.get("PATH")), "-C", str(self.root), *settings, *args]
        start = _start_directly if self.direct else _start_with_gitpython
        with start(command, self._environment()) as process:
            try:
                output, complaint = process.communicate(stdin, timeout=_GIT_SECONDS)
            except subprocess.TimeoutExpired as error:
                raise GitError(f"git {args[0]} did not finish in {_GIT_SECONDS} seconds.") from error
            finally:
                process.kill()
        if process.returncode not in (0, tolerating):
            raise GitError(f"git {args[0]} failed: {complaint.decode(errors='replace').strip()}")
        return output

    def about(self, revisions: Sequence[str], *args: str) -> bytes:
        """Runs a command that only reads these revisions. What an id names never changes, so git is asked once."""
        if not all(map(_OBJECT_ID.fullmatch, revisions)):
            return self(*args)
        answer = self._answers.get(args)
        if answer is None:
            answer = self(*args)
            if len(answer) <= _MAX_ANSWER_BYTES and len(self._answers) < _MAX_ANSWERS:
                self._answers[args] = answer
        return answer

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*args, stdin=stdin)).rstrip("\n")

    def records(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that has `-z` among its arguments."""
        return split_records(self(*args, stdin=stdin))

    def version(self) -> str:
        return self.text("version").split()[2]

    def _environment(self) -> dict[str, str]:
        own = _plain_environment()
        if not self.user_settings:
            return {**own, **self.variables}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _USER_VARIABLES}
        own = {k: v for k, v in own.items() if k not in _USER_VARIABLES}
        return {**inherited, **own, **self.variables}


def split_records(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_records(records: Iterable[str]) -> bytes:
    """The input of a command that has `-z` among its arguments."""
    return os.fsencode("".join(f"{record}\0" for record in records))


def _plain_environment() -> dict[str, str]:
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_TERMINAL_PROMPT": "0",
        # The action's checkout belongs to the runner, not to the container's user.
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "GIT_CONFIG_VALUE_0": "*",
        "GIT_AUTHOR_NAME": BOT_NAME,
        "GIT_AUTHOR_EMAIL": BOT_EMAIL,
        "GIT_COMMITTER_NAME": BOT_NAME,
        "GIT_COMMITTER_EMAIL": BOT_EMAIL,
    }


@functools.lru_cache(maxsize=1)
def _program(search_path: str | None) -> str:
    program = shutil.which("git", path=search_path)
    if program is None:
        raise ConfigError("git is not on PATH.", "Install git.")
    return program


def _start_directly(command: Sequence[str], env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@contextmanager
def _start_with_gitpython(command: Sequence[str], env: Mapping[str, str]) -> "Iterator[subprocess.Popen[bytes]]":
    with _IMPORTING:
        library = _gitpython()
    # GitPython adds LANGUAGE and all of maf's own variables to `env`. They are removed by name: `env -i` would need
    # the values of the others, a token among them, as arguments.
    removals = [part for name in {*os.environ, "LANGUAGE"} - env.keys() for part in ("-u", name)]
    # As a process, since GitPython's own wait takes no input, and its timer outlives an interrupt.
    started = library.execute(
        ["/usr/bin/env", *removals, *command], env=env, istream=subprocess.PIPE, shell=False, as_process=True
    )
    with cast("subprocess.Popen[bytes]", started.proc) as process:
        yield process


@functools.cache
def _gitpython() -> "git.Git":
    """The import runs `git version`, and variables such as GIT_PYTHON_GIT_EXECUTABLE would steer that."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("GIT_")}
    try:
        import git
    except ImportError as error:
        raise MafError(f"GitPython did not start: {error}", "Check `git version`, and reinstall maf.") from error
    finally:
        os.environ.update(hidden)
    return git.Git()
