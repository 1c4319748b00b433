"""Runs the action in this process, as the runner would, with a scripted model."""

import contextlib
import io
import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from maf_ci.attest.keys import PublicKey
from maf_ci.attest.verify import verify_bundle
from maf_ci.core.store import Store
from maf_ci.github.action import run_action
from maf_ci.github.client.api import connect
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.table import COMMANDS
from maf_ci.github.event.access import CodeGuard
from maf_ci.github.event.ci import failures_of
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.pulls import fetch_pull, read_pull
from maf_ci.github.event.request import read_request
from maf_ci.github.event.task import task_of
from maf_ci.github.event.trusted import load_trusted
from tests.support import CLEAN_REVIEW, call, write_script

# Text files need no scanner and a shell check no interpreter, so a whole run stays quick.
CHECK = {"name": "answer", "run": "grep -q 42 answer.txt"}
BROKEN = {"answer.txt": "question\n41\n"}
FIXED = "question\n42\n"
FIX = [call("fs.write", path="answer.txt", content=FIXED), {"text": "Corrected the answer."}]


def key_pair():
    key, pem = ed25519.Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)


PRIVATE_KEY, PUBLIC_KEY = key_pair()


def main_files(files=None, **config):
    settings = {"checks": [CHECK], "sandbox": {"required": False}, "memory": {"enabled": False}, **config}
    maf = {".maf/config.yaml": json.dumps(settings), ".maf/keys/maf.pub": PUBLIC_KEY}
    return {"answer.txt": "42\n", **maf, **(files or {})}


@dataclass
class Ran:
    status: int
    log: str
    env: dict

    @property
    def outputs(self):
        text = Path(self.env["GITHUB_OUTPUT"]).read_text()
        return {name: value for name, _, value in re.findall(r"(?ms)^([\w-]+)<<(\S+)\n(.*?)\n\2$", text)}

    @property
    def ending(self):
        return self.status, self.outputs.get("outcome")

    @property
    def summary(self):
        return Path(self.env["GITHUB_STEP_SUMMARY"]).read_text()

    @property
    def workspace(self):
        return Path(self.env["GITHUB_WORKSPACE"])


def start(hub, event, *, coder=FIX, security=(CLEAN_REVIEW,) * 4, replies=None, origin=None, **inputs):
    """The environment of a job. An input of None is left out."""
    script = write_script(hub.root / "script.json", coder=coder, security=security, **(replies or {}))
    inputs = {"script": script, "signing_key": PRIVATE_KEY, **inputs}
    named = {name.replace("_", "-"): value for name, value in inputs.items() if value is not None}
    return hub.job(event, named, origin=origin)


def finish(env):
    with mock.patch.dict(os.environ, env), contextlib.redirect_stdout(io.StringIO()) as log:
        status = run_action()
    print(log.getvalue())
    return Ran(status, log.getvalue(), env)


def act(hub, event, **options):
    return finish(start(hub, event, **options))


class Parts:
    """What a command makes from a job's environment, each when a test first asks for it."""

    def __init__(self, env):
        with mock.patch.dict(os.environ, env):
            self.runner = Runner()
        self.asked = read_request(self.runner, COMMANDS)
        self.api = connect(self.runner)
        self.store = Store(Path(env["RUNNER_TEMP"], "state"))

    @cached_property
    def origin(self):
        return open_origin(self.runner)

    @cached_property
    def pull(self):
        return read_pull(self.api, self.asked)

    @cached_property
    def trusted(self):
        return load_trusted(self.runner, self.api, self.origin, self.asked.pull)

    @cached_property
    def checkout(self):
        return fetch_pull(self.origin, self.pull, self.trusted.branch)

    def check_code_may_run(self):
        CodeGuard(self.runner, self.api, self.origin).check(self.asked, self.pull, self.trusted.settings)

    @cached_property
    def discussion(self):
        return read_discussion(self.runner, self.api, self.asked)

    @cached_property
    def task(self):
        return task_of(self.asked, self.runner, self.api, self.discussion)

    def ci_failures(self):
        ignored = self.trusted.settings.github.ignore_checks
        return failures_of(self.runner, self.api, self.origin.repo, self.pull.head, self.checkout.base, ignored)


def job_for(hub, event, **options):
    """For testing one part of the action without a run."""
    return Parts(start(hub, event, **options))


def plan(role="coder"):
    return {"planner": [{"text": json.dumps({"nodes": [{"id": "a", "description": "Do it", "agentRole": role}]})}]}


def review_finding(*places, severity="high", rationale="This is unsafe."):
    common = {"severity": severity, "rationale": rationale}
    found = [{**common, "category": f"kind-{line}", "file": file, "line": line} for file, line in places]
    return {"text": json.dumps({"findings": found, "summary": "Found some."})}


def events_in(files):
    return [json.loads(line) for line in files["events.jsonl"].splitlines()]


def first_prompt(hub, role):
    """What the role was first told, in the last run."""
    prompts = (event for event in events_in(hub.artifact_files()) if event["type"] == "prompted")
    return next(event["message"]["text"] for event in prompts if event["role"] == role)


def evidence_in(hub):
    """What the last run attested."""
    [bundle] = [data for name, data in hub.artifact_files().items() if name.endswith(".bundle.json")]
    return verify_bundle(bundle, [PublicKey.parse(PUBLIC_KEY, "key")]).evidence
