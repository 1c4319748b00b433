"""The folder through which the processes of one pytest session, and a maf that started it, tell each other things."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from maf_ci.config.backends import BackendSettings
from maf_ci.core.chat import Usage
from maf_ci.core.ids import sha256
from maf_ci.core.model import Model
from maf_ci.core.store import write_atomically
from maf_ci.goldens.results import CaseAttempt

Verdict = Literal["passed", "failed", "xfailed", "skipped", "stale", "error"]
API_KEY_VARIABLE = "MAF_GOLDENS_API_KEY"
"""Carries the model's key to a pytest that maf starts, so that the key is never on the disk."""


class GoldenTest(Model):
    """A golden that pytest collected."""

    id: str
    node_id: str
    file: str
    """Relative to the project."""
    sha: str
    judged: bool
    """Whether it asks a model to judge."""


class Plan(Model):
    """The goldens that a session is to run."""

    root: Path
    tests: tuple[GoldenTest, ...]


class Outcome(Model):
    """How one golden test ended."""

    verdict: Verdict
    attempts: tuple[CaseAttempt, ...] = ()
    role: str = ""
    prompt: str = ""
    adapter: str = ""
    report: Path | None = None
    """The page that shows the last run of a golden that failed."""

    @property
    def usage(self) -> Usage:
        return Usage.total(attempt.usage for attempt in self.attempts if attempt.usage.model_calls)

    @classmethod
    def without_verdict(cls, why: str) -> "Outcome":
        return cls(verdict="error", attempts=(CaseAttempt(attempt=1, passed=False, error=why, usage=Usage()),))


class Order(Model):
    """What a maf that starts pytest wants run, and on what bench."""

    golden: str | None = None
    """With none, the goldens are only listed."""
    root: Path
    """The project whose files pytest reads."""
    checkout: Path | None = None
    """The checkout that has the project's history and environments."""
    harness: dict[str, Any] = {}
    policy: Path | None = None
    backend: BackendSettings = BackendSettings()
    judge: BackendSettings = BackendSettings()
    require_sandbox: bool = False
    hidden_paths: tuple[Path, ...] = ()
    max_cost: float | None = None
    spent: float = 0
    strict_cap: bool = True
    recordings: Path | None = None
    replaying: bool = False


@dataclass(frozen=True)
class SessionFolder:
    """Files outlive a process that dies, and reach the controller of xdist's workers."""

    path: Path

    @property
    def ledger(self) -> Path:
        return self.path / "ledger"

    @property
    def estimate(self) -> str:
        file = self.path / "estimate"
        return file.read_bytes().decode() if file.exists() else ""

    @property
    def order(self) -> Order | None:
        file = self.path / "order.json"
        return Order.model_validate_json(file.read_bytes()) if file.exists() else None

    @property
    def plan(self) -> Plan | None:
        file = self.path / "plan.json"
        return Plan.model_validate_json(file.read_bytes()) if file.exists() else None

    @property
    def outcomes(self) -> list[Outcome]:
        return [Outcome.model_validate_json(file.read_bytes()) for file in self.path.glob("outcome-*.json")]

    def outcome(self, node_id: str) -> Outcome | None:
        file = self._outcome_file(node_id)
        return Outcome.model_validate_json(file.read_bytes()) if file.exists() else None

    def put_order(self, order: Order) -> None:
        write_atomically(self.path / "order.json", order.model_dump_json(exclude_defaults=True).encode())

    def put_estimate(self, text: str) -> None:
        write_atomically(self.path / "estimate", text.encode())

    def put_plan(self, plan: Plan) -> None:
        write_atomically(self.path / "plan.json", plan.model_dump_json().encode())

    def put_outcome(self, node_id: str, outcome: Outcome) -> None:
        write_atomically(self._outcome_file(node_id), outcome.model_dump_json().encode())

    def _outcome_file(self, node_id: str) -> Path:
        return self.path / f"outcome-{sha256(node_id.encode())}.json"
