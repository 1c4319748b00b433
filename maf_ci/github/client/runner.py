"""What the runner tells a step, and how the step answers."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from actions_toolkit import command, core

from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.text import inert_log, shorten
from maf_ci.report import escape
from maf_ci.security.redaction import Redactor

INPUTS = (
    *("command", "github-token", "signing-key", "instruction", "pull-request", "delivery"),
    *("adapter", "model", "base-url", "api-key", "workspace-id", "script", "harness"),
    *("corpus", "attempts", "max-cost", "shard", "rounds"),
)
"""As action.yml declares them."""

_SECRET_INPUTS = ("github-token", "signing-key", "api-key")
_FILE_COMMANDS = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_CONTAINER_WORKSPACE = Path("/github/workspace")
_ANNOTATION_CHARS = 4000
# Masking a short word, such as a user's name, would blot out ordinary text.
_SHORTEST_MASK = 12


class Runner:
    """The step's inputs and event, read once, and its log and outputs. The log is redacted."""

    def __init__(self) -> None:
        self.env: Mapping[str, str] = dict(os.environ)
        # A shell drops variables with hyphens, so the host action spells them with underscores.
        self._inputs = {name: core.get_input(name) or core.get_input(name.replace("-", "_")) for name in INPUTS}
        self.secrets: list[str] = []
        self.warnings: list[str] = []
        self._pending: list[str] = []
        self._keeps_outputs = False
        tokens = (self.env.get(name, "") for name in ("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
        self.keep_secret(*map(self.input, _SECRET_INPUTS), *tokens)

    def input(self, name: str) -> str:
        return str(self._inputs[name])

    def variable(self, name: str) -> str:
        if not self.env.get(name):
            raise ConfigError(f"{name} is not set.", "`maf action` runs in a workflow; elsewhere, use `maf fix`.")
        return self.env[name]

    @cached_property
    def event(self) -> dict[str, Any]:
        path = Path(self.variable("GITHUB_EVENT_PATH"))
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise ConfigError(f"The event at {path} is not a JSON object.", "Check GITHUB_EVENT_PATH.") from error

    @property
    def event_name(self) -> str:
        return self.variable("GITHUB_EVENT_NAME")

    @property
    def repository(self) -> str:
        return self.variable("GITHUB_REPOSITORY")

    @property
    def workspace(self) -> Path:
        return Path(self.variable("GITHUB_WORKSPACE")).resolve()

    @property
    def temp(self) -> Path | None:
        folder = self.env.get("RUNNER_TEMP", "")
        return Path(folder) if os.path.isdir(folder) else None

    @property
    def run_url(self) -> str:
        server, repository, run = map(self.env.get, ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"))
        return f"{server}/{repository}/actions/runs/{run}" if server and repository and run else ""

    @property
    def log_link(self) -> str:
        """In Markdown."""
        return escape.link("The job's log", self.run_url) if self.run_url else ""

    @property
    def private_paths(self) -> list[Path]:
        """The files that steer later steps, and earlier steps' scripts, which may hold secrets."""
        commands = [Path(self.env[name]) for name in _FILE_COMMANDS if self.env.get(name)]
        return [*commands, *(self.temp.glob("*.sh") if self.temp else ())]

    def for_later_steps(self, path: Path) -> Path:
        """A path as later steps must write it: they see the container's workspace under another name."""
        return path.relative_to(self.workspace) if self.workspace == _CONTAINER_WORKSPACE else path

    def keep_secret(self, *values: str) -> None:
        self.secrets += filter(None, values)
        self.redactor = Redactor.for_environment(self.secrets)

    def mask(self, secret: str) -> None:
        """Has the runner hide a secret in all of the job's log. This prints it, so use it only for one that is new."""
        if len(secret) >= _SHORTEST_MASK and secret not in self.secrets:
            core.set_secret(secret)
            sys.stdout.flush()

    def log(self, text: str) -> None:
        print(inert_log(self.redactor.text(text)), flush=True)

    def log_folded(self, title: str, text: str) -> None:
        core.start_group(self._for_a_command(title))
        self.log(text)
        core.end_group()

    def skip(self, why: str) -> int:
        """Ends a step that has nothing to do. Returns its exit status."""
        self.log(why)
        self.output("outcome", "skipped")
        return 0

    @contextmanager
    def warn_on_failure(self, message: str) -> Iterator[None]:
        """For work whose failure is reported, and does not stop the job."""
        try:
            yield
        except MafError as error:
            self.warn(f"{message}: {error}")
        except Exception as error:
            # Such as a reply without a field that github.com sends.
            self.warn(f"{message}: unexpected {error!r}.")

    def warn(self, text: str) -> None:
        """For the log, and for the status comment."""
        text = self.redactor.text(text)
        if text not in self.warnings:
            self.warnings.append(text)
            self.annotate("warning", text)

    def annotate(self, level: str, text: str, **place: object) -> None:
        """`place` is a file, a line and a title."""
        properties = {key: self._for_a_command(str(value)) for key, value in place.items() if value}
        # `core.error` and `core.warning` would also write each property that is not given, as an empty one.
        command.issue_command(level, properties, self._for_a_command(text))
        sys.stdout.flush()

    def output(self, name: str, value: object) -> None:
        if self.env.get("GITHUB_OUTPUT") and not self._keeps_outputs:
            Path(self.env["GITHUB_OUTPUT"]).touch()
            core.set_output(name, str(value))

    @contextmanager
    def keeping_outputs(self) -> Iterator[None]:
        """For a second run in one job. The outputs go on describing the first."""
        self._keeps_outputs = True
        try:
            yield
        finally:
            self._keeps_outputs = False

    def note_pending(self, commit: str, context: str) -> None:
        """Tells `after.py` of a status. The container's last step gets it as state, and the host's as an output."""
        self._pending.append(f"{commit}:{context}")
        for path in filter(None, map(self.env.get, ("GITHUB_STATE", "GITHUB_OUTPUT"))):
            with open(path, "a", encoding="utf-8") as file:
                file.write(f"pending<<end\n{' '.join(self._pending)}\nend\n")

    def summarise(self, markdown: str) -> None:
        path = self.env.get("GITHUB_STEP_SUMMARY")
        if path:
            with open(path, "a", encoding="utf-8") as file:
                file.write(f"{markdown}\n")

    def _for_a_command(self, text: str) -> str:
        """Redacts before the toolkit escapes, which would change how a secret is spelled."""
        return shorten(inert_log(self.redactor.text(text)), _ANNOTATION_CHARS)
