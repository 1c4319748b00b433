"""Running a job through the launcher, within limits on time and output."""

import contextlib
import marshal
import os
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from maf_ci.core.errors import MafError

Network = Literal["open", "guarded", "own"]
"""A command has the host's network, what the network guard allows, or only a loopback of its own."""

MAX_OUTPUT_BYTES = 8_000_000
_LAUNCHER = Path(__file__).with_name("launcher.py")
_STOP_SECONDS = 5
_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Completed:
    """How a command ended."""

    exit_code: int | None
    """None after a time-out. A command that a signal ended has 128 plus its number, as in a shell."""
    output: str
    """Standard output and error, interleaved. Past the limit, the middle is left out."""
    timed_out: bool
    duration_ms: int
    blocked: tuple[str, ...] = ()
    """The hosts that the sandbox kept it from."""


@dataclass(frozen=True)
class Job:
    """A command, with the confinement that the launcher applies to it."""

    argv: list[str]
    cwd: str
    env: dict[str, str] = field(repr=False)
    max_processes: int
    unprivileged: bool = False
    """Whether it gives up every capability and, if there is a `user`, becomes that one."""
    user: tuple[int, int] | None = None
    openings: list[tuple[str, list[str], list[tuple[str, str]]]] = field(default_factory=list)
    """Folders that `user` cannot enter, each with the paths and the links in it that the command needs."""
    landlock: tuple[int, int, int, list[tuple[str, int]]] | None = None
    """The rights on files and on the network that are restricted, the scopes, and the rights on each path."""
    seccomp: bytes = b""
    """A filter that hands system calls to the `watch` of `run_job`."""


class _Output:
    """The start and the end of what a command printed."""

    def __init__(self, hear: Callable[[bytes], None] | None) -> None:
        self._hear = hear
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        if self._hear:
            self._hear(data)
        half = MAX_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = len(self._tail) - half
        if excess > 0:
            del self._tail[:excess]
            self._dropped += excess

    def text(self) -> str:
        if not self._dropped:
            return (self._head + self._tail).decode(errors="replace")
        # Whole lines only: half of a secret would not be recognised and redacted.
        head, tail = self._head.rpartition(b"\n")[0], self._tail.partition(b"\n")[2]
        dropped = self._dropped + len(self._head) + len(self._tail) - len(head) - len(tail)
        return (head + f"\n[{dropped} bytes of output left out]\n".encode() + tail).decode(errors="replace")


def run_job(
    job: Job,
    timeout: float,
    stdin: bytes = b"",
    cancelled: Callable[[], bool] = lambda: False,
    watch: Callable[[int], AbstractContextManager[None]] | None = None,
    hear: Callable[[bytes], None] | None = None,
) -> Completed:
    """`watch` is given the descriptor of the job's seccomp filter, and serves it while the command runs.

    `hear` is given the output as it comes.
    """
    started = time.monotonic()
    output = _Output(hear)
    channel, theirs = socket.socketpair()
    refusal = b""
    with channel, tempfile.TemporaryFile() as given, contextlib.ExitStack() as watchers:
        given.write(stdin)
        given.seek(0)
        with theirs:
            launcher = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", _LAUNCHER, str(theirs.fileno())],
                stdin=given if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                start_new_session=True,
            )
        assert launcher.stdout is not None
        with launcher.stdout as pipe:
            if job.user:
                # The command's user must own the pipe to open /dev/stdout.
                os.fchown(pipe.fileno(), *job.user)
            try:
                message = marshal.dumps(vars(job))
                channel.sendall(len(message).to_bytes(4) + message)
                if watch:
                    refusal, listeners, _, _ = socket.recv_fds(channel, 4096, 1)
                    if listeners:
                        os.set_inheritable(listeners[0], False)
                        watchers.enter_context(watch(listeners[0]))
                        refusal = b""
                finished = _read(launcher, pipe.fileno(), output, started + timeout, cancelled)
            finally:
                _stop(launcher, channel)
            _read(launcher, pipe.fileno(), output, time.monotonic() + 1, lambda: False)
        refusal = refusal or channel.recv(4096)
        if refusal:
            raise MafError(f"The sandbox could not start: {refusal.decode()}.", "Run `maf doctor`.")
    code = launcher.returncode if launcher.returncode >= 0 else 128 - launcher.returncode
    return Completed(code if finished else None, output.text(), not finished, int((time.monotonic() - started) * 1000))


def _read(
    launcher: subprocess.Popen[bytes], pipe: int, output: _Output, deadline: float, cancelled: Callable[[], bool]
) -> bool:
    """Collects output, and says whether the launcher ended in time."""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0 and not cancelled():
            if selector.select(min(left, _TICK_SECONDS)):
                data = os.read(pipe, 1 << 16)
                if not data:
                    return True
                output.add(data)
            elif launcher.poll() is not None:
                return True
    return False


def _stop(launcher: subprocess.Popen[bytes], channel: socket.socket) -> None:
    if launcher.poll() is None:
        with contextlib.suppress(OSError):
            channel.shutdown(socket.SHUT_WR)
    try:
        launcher.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        launcher.kill()
        launcher.wait()
