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
from dataclasses import dataclass, field
from pathlib import Path

from maf_ci.core.errors import MafError

MAX_OUTPUT_BYTES = 8_000_000
_LAUNCHER = Path(__file__).with_name("launcher.py")
_STOP_SECONDS = 5
_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None after a time-out. A command that a signal ended has 128 plus its number, as in a shell."""
    output: str
    """Standard output and error, interleaved. Past the limit, the middle is left out."""
    timed_out: bool
    duration_ms: int


@dataclass(frozen=True)
class Job:
    argv: list[str]
    cwd: str
    env: dict[str, str] = field(repr=False)
    max_processes: int
    user: tuple[int, int] | None = None
    landlock: tuple[int, int, list[tuple[str, int]]] | None = None


class _Output:
    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        half = MAX_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._tail) - half) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def text(self) -> str:
        if not self._dropped:
            return (self._head + self._tail).decode(errors="replace")
        # Whole lines only: half of a secret would not be recognised and redacted.
        head, tail = self._head.rpartition(b"\n")[0], self._tail.partition(b"\n")[2]
        dropped = self._dropped + len(self._head) + len(self._tail) - len(head) - len(tail)
        return (head + f"\n[{dropped} bytes of output left out]\n".encode() + tail).decode(errors="replace")


def run_job(job: Job, timeout: float, stdin: bytes = b"", cancelled: Callable[[], bool] = lambda: False) -> Completed:
    started = time.monotonic()
    output = _Output()
    channel, theirs = socket.socketpair()
    with channel, tempfile.TemporaryFile() as given:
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
                # Or the command could not open /dev/stdout.
                os.fchown(pipe.fileno(), *job.user)
            try:
                message = marshal.dumps(vars(job))
                channel.sendall(len(message).to_bytes(4) + message)
                finished = _read(launcher, pipe.fileno(), output, started + timeout, cancelled)
            finally:
                _stop(launcher, channel)
            _read(launcher, pipe.fileno(), output, time.monotonic() + 1, lambda: False)
        if refusal := channel.recv(4096):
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
                if not (data := os.read(pipe, 1 << 16)):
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
