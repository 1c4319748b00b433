"""A vendor's agent CLI: as a bare model under maf's loop, or in one opaque invocation with its own tools."""

import hashlib
import os
import re
import shutil
import tempfile
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from maf_ci.backends.base import ModelBackend
from maf_ci.backends.calls import read_json
from maf_ci.backends.failures import classify, timed_out
from maf_ci.backends.fenced import flatten
from maf_ci.backends.select import Choice
from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.chat import Message, ModelRequest, Turn
from maf_ci.core.errors import BackendError, ConfigError
from maf_ci.workspace.process import Completed, Job, run_job
from maf_ci.workspace.sandbox import Sandbox
from maf_ci.workspace.toolchains import host_environment
from maf_ci.workspace.worktree import Worktree

Access = Literal["none", "read", "edit"]
"""What the CLI's own tools may do."""

# Gemini truncates a longer prompt. It also repeats the prompt in its output, whose size maf limits.
MAX_PROMPT_BYTES = 6_000_000
_QUERY_SECONDS = 60
_WRITE_TOOLS = frozenset({"fs.write", "fs.edit", "fs.delete", "patch.apply", "shell.run"})
# The CLI writes to two files, which are printed once it has ended. Writing to our pipe fails in three ways: Node
# drops unwritten output when it exits, a warning can land inside a JSON line, and the pipe can be left non-blocking.
_THROUGH_FILE = '"$@" >"$0" 2>"$0.err"; status=$?; command -p cat "$0.err"; echo; command -p cat "$0"; exit $status'
_PREFACE = "This is the conversation so far. Write the assistant's next reply, and nothing else, without the tags."


@dataclass(frozen=True)
class Invocation:
    """What a CLI is started with."""

    arguments: list[str]
    prompt: str
    env: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Session:
    """The request that one start of a CLI answers, and the scratch files made for it."""

    request: ModelRequest
    access: Access
    home: Path
    """Empty and private to this invocation, so that none of the user's settings, hooks or servers load."""
    system_file: Path
    prompt: str
    logins: list[Path] = field(default_factory=list)

    def lend(self, login: Path, folder: Path) -> None:
        """Links a login's file into the scratch home: a token that the CLI renews is then saved for the user."""
        if login.is_file():
            folder.mkdir(exist_ok=True)
            (folder / login.name).symlink_to(login.resolve())
            self.logins.append(login.resolve())


class CliBackend(ModelBackend):
    """Starts an agent CLI afresh for each request, in a scratch home."""

    native_tools = False
    has_shell = False
    """Whether the CLI can run the repository's code, and so must stay behind the closed network."""

    def __init__(self, choice: Choice, key: str) -> None:
        super().__init__(choice, key)
        found = shutil.which(self.adapter.name)
        if found is None:
            raise ConfigError(
                f"The program `{self.adapter.name}` is not on PATH.",
                f"Run `npm install -g {self.adapter.package}@{self.adapter.tested_version}`.",
            )
        self.program = Path(found).absolute()

    @abstractmethod
    def prepare(self, session: Session) -> Invocation:
        """Writes the CLI's settings into the session's home."""

    @abstractmethod
    def decode(self, done: Completed, access: Access) -> Turn | None:
        """None when the CLI stopped without a verdict."""

    def version(self) -> str:
        return self._version

    def send(self, request: ModelRequest) -> Turn:
        self.warm()
        with tempfile.TemporaryDirectory(prefix="maf-cli-", ignore_cleanup_errors=True) as scratch:
            session = _session(request, "none", Path(scratch))
            invocation = self._prepared(session)
            done = self._run(invocation, Path(scratch), request.timeout_seconds)
        return self._answer(done, session)

    def run_opaque(self, request: ModelRequest, worktree: Worktree, sandbox: Sandbox) -> Turn:
        """The CLI works in the tree with its own tools. It may edit if `request.tools` holds a tool that writes."""
        self.warm()
        access: Access = "edit" if _WRITE_TOOLS & {tool.id for tool in request.tools} else "read"
        request = flatten(replace(request, tools=()))
        with tempfile.TemporaryDirectory(prefix="cli-", dir=sandbox.tmp, ignore_cleanup_errors=True) as scratch:
            session = _session(request, access, Path(scratch))
            invocation = self._prepared(session)
            done = sandbox.run(
                self._command(invocation, Path(scratch)),
                timeout=request.timeout_seconds,
                env={**_private_folders(Path(scratch)), **invocation.env},
                network=not self.has_shell,
                stdin=invocation.prompt.encode(errors="replace"),
                readable=[self.program, self._installation(), *session.logins],
            )
        return self._counted(self._answer(done, session), request)

    def query(self, *arguments: str) -> str:
        """What the program says of itself, given no credential."""
        with tempfile.TemporaryDirectory(prefix="maf-cli-", ignore_cleanup_errors=True) as scratch:
            _lay_out(Path(scratch))
            done = self._run(Invocation(list(arguments), "", {}), Path(scratch), _QUERY_SECONDS)
        if done.exit_code != 0:
            raise BackendError(
                f"`{self.adapter.name} {' '.join(arguments)}` failed: {done.output.strip()[-400:] or 'no output'}",
                f"Install {self.adapter.package}@{self.adapter.tested_version}.",
            )
        return done.output

    def failure(self, detail: str, status: int | None = None) -> BackendError:
        return classify(self.adapter, self.choice, status, self.without_key(detail))

    @cached_property
    def _version(self) -> str:
        found = re.search(r"\b\d+\.\d+\.\d+[\w.-]*", self.query("--version"))
        version = found[0] if found else "unknown"
        if version != self.adapter.tested_version:
            self.warnings.append(
                f"{self.adapter.name} {version} is not the tested version, {self.adapter.tested_version}: "
                "the switches that turn off its own tools may differ."
            )
        return version

    def _prepared(self, session: Session) -> Invocation:
        if len(session.prompt.encode(errors="replace")) > MAX_PROMPT_BYTES:
            raise self.failure(f"the prompt is over {MAX_PROMPT_BYTES:,} bytes", 413)
        with self.reading():
            return self.prepare(session)

    def _command(self, invocation: Invocation, scratch: Path) -> list[str]:
        return ["/bin/sh", "-c", _THROUGH_FILE, str(scratch / "output"), str(self.program), *invocation.arguments]

    def _run(self, invocation: Invocation, scratch: Path, timeout: float) -> Completed:
        env = {**host_environment(), **_private_folders(scratch), **invocation.env}
        job = Job(self._command(invocation, scratch), str(scratch / "empty"), env, SandboxSettings().max_processes)
        return run_job(job, timeout, invocation.prompt.encode(errors="replace"))

    def _answer(self, done: Completed, session: Session) -> Turn:
        if done.timed_out:
            raise timed_out(self.choice, session.request.timeout_seconds)
        with self.reading():
            turn = self.decode(done, session.access)
        if turn is None:
            said = "\n".join(line for line in done.output.split("\n") if not line.startswith(("{", "    at ")))
            raise self.failure(f"exit status {done.exit_code}: {self.without_key(said).strip()[-500:]}")
        return turn

    def _installation(self) -> Path:
        """An npm package's program needs the packages beside it."""
        real = self.program.resolve()
        return next((folder for folder in reversed(real.parents) if folder.name == "node_modules"), real)


def events_in(done: Completed) -> list[dict[str, Any]]:
    """The JSON lines among a CLI's warnings."""
    events = []
    for line in done.output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                events.append(read_json(line))
    return events


def inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _session(request: ModelRequest, access: Access, scratch: Path) -> Session:
    _lay_out(scratch)
    system_file = scratch / "system.md"
    system_file.write_bytes((request.system.strip() or "Answer the user.").encode(errors="replace"))
    prompt = "\n\n".join([_PREFACE, *map(_tagged, request.messages)])
    return Session(request, access, scratch / "home", system_file, prompt)


def _tagged(message: Message) -> str:
    # The tag holds the text's digest, so the text cannot close the tag and pose as another message.
    tag = f"{message.role}-{hashlib.sha256(message.text.encode(errors='replace')).hexdigest()[:12]}"
    return f"<{tag}>\n{message.text}\n</{tag}>"


def _lay_out(scratch: Path) -> None:
    for name in ("home", "tmp", "empty"):
        (scratch / name).mkdir()


def _private_folders(scratch: Path) -> dict[str, str]:
    return {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp"), "NO_COLOR": "1"}
