"""What a bundle says about a run. It holds verdicts and digests, never file contents or prompts."""

import re
from typing import Any, Literal

from pydantic import Field

from maf_ci.core.ids import sha256
from maf_ci.core.model import Model
from maf_ci.core.proof import Proof
from maf_ci.core.verdicts import Experiment, Outcome

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
BUILD_TYPE = "urn:maf-ci:run:v1"
# The length stands apart: pydantic takes 40 ms and 14 MB to compile a counted repeat of `\w`.
RUN_ID = r"^[A-Za-z0-9][\w.-]*$"
MAX_RUN_ID = 100

# Blob ids and line numbers change under a rebase. A binary delta means nothing without its blob ids.
_POSITIONS = re.compile(rb"^index \w+\.\.\w+\b(?!.*\nGIT binary patch$)|^@@ .*", re.MULTILINE)


class AttestedModel(Model):
    """A model that the run called."""

    adapter: str
    model: str
    version: str = ""
    scripted: bool

    @property
    def name(self) -> str:
        return f"{self.adapter}:{self.model}" if self.model else self.adapter


class AttestedIsolation(Model):
    """How the sandbox confined the repository's code."""

    mechanism: str
    filesystem: bool
    processes: bool
    network: str
    allow_hosts: tuple[str, ...] = Field((), exclude_if=lambda hosts: not hosts)


class AttestedCheck(Model):
    """The result of one check, without its output."""

    name: str
    command: str
    status: str
    exit_code: int | None
    failures: tuple[str, ...]
    passed_tests: int | None


class AttestedApproval(Model):
    """A request for approval, and who answered it."""

    id: str
    reason: str
    paths: tuple[str, ...]
    approved: bool | None
    """None while nobody has answered."""
    by: str


class AttestedGate(Model):
    """What the security gate found in one tree."""

    subject: str
    tree: str
    threshold: str
    stages: tuple[str, ...]
    skipped: dict[str, str]
    blocking: int
    findings: tuple[dict[str, Any], ...]
    dismissed: tuple[str, ...] = Field((), exclude_if=lambda ids: not ids)


class AttestedMerge(Model):
    """What the base brought. The run's patch applies to `tree`, so it holds only what maf wrote."""

    commit: str
    """The second parent."""
    tree: str
    """Git's own merge of the two parents, with its conflicts marked. Anyone can make it again."""
    conflicts: tuple[str, ...]
    checks_on_base: tuple[AttestedCheck, ...]


class Evidence(Model):
    """Everything that a bundle attests about one run."""

    version: Literal[1]
    run_id: str = Field(pattern=RUN_ID, max_length=MAX_RUN_ID)
    outcome: Outcome
    reason: str
    key_source: str
    repository: str
    pull_request: int | None

    parent: str
    merge: AttestedMerge | None = Field(None, exclude_if=lambda merge: merge is None)
    tree: str
    commit: str | None
    changed_files: tuple[str, ...]
    patch_sha256: str
    patch_withheld: bool
    change_sha256: str
    log_sha256: str
    checkpoints: tuple[str, ...]

    harness_id: str
    harness_sha: str
    policy_digest: str
    config_digest: str
    toolchain: dict[str, str]
    isolation: AttestedIsolation
    governed: bool
    scripted: bool
    models: tuple[AttestedModel, ...]
    usage: dict[str, Any]

    checks_before: tuple[AttestedCheck, ...]
    checks_after: tuple[AttestedCheck, ...]
    fixed: tuple[str, ...]
    still_failing: tuple[str, ...]
    inherited: tuple[str, ...]
    flaky: tuple[str, ...]
    experiments: tuple[Experiment, ...] = ()
    proof: Proof | None = Field(None, exclude_if=lambda proof: proof is None)
    """Set when maf judged the change and did not write it. `parent` is then the merge base, and `commit` the head."""
    gates: tuple[AttestedGate, ...]
    approvals: tuple[AttestedApproval, ...]
    dismissals: tuple[dict[str, Any], ...] = Field((), exclude_if=lambda dismissals: not dismissals)

    nodes: tuple[dict[str, Any], ...]
    contexts: tuple[dict[str, Any], ...]
    tool_calls: tuple[dict[str, Any], ...]
    commands: tuple[dict[str, Any], ...]
    attempts: tuple[dict[str, Any], ...]
    stations: tuple[dict[str, Any], ...]

    @property
    def patch_name(self) -> str:
        return f"{self.run_id}.patch"

    @property
    def subjects(self) -> list[dict[str, Any]]:
        """The statement's subjects: the patch, and the commit if the run made or judged one."""
        patch = {"name": self.patch_name, "digest": {"sha256": self.patch_sha256}}
        commit = {"name": "commit", "digest": {"gitCommit": self.commit, "gitTree": self.tree}}
        return [patch, commit] if self.commit else [patch]


def change_digest(patch: bytes) -> str:
    """Equal for patches whose changed and surrounding lines are the same bytes, wherever those lines now lie."""
    return sha256(_POSITIONS.sub(b"@", patch))
