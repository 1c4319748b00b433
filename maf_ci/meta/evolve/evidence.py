"""What an evolution tried, and why each edit was kept or dropped."""

from typing import Literal

from maf_ci.attest import dsse
from maf_ci.attest.keys import Signer
from maf_ci.core.model import Model
from maf_ci.core.text import one_line, shorten
from maf_ci.goldens.seesaw import Flip
from maf_ci.meta.evolve.edits import Proposal, role_of

PAYLOAD_TYPE = "application/vnd.maf-ci.evolution+json"
Stage = Literal["structure", "screening", "smoke", "seesaw", "held-out", "approval"]
Outcome = Literal["shipped", "no-change", "needs-approval", "error"]


class Round(Model):
    """One proposed edit, and the verdict on it."""

    number: int
    verdict: Literal["shipped", "rejected", "needs-approval"]
    stage: Stage
    """The last that it reached."""
    reason: str
    proposal: Proposal | None = None
    harness_sha: str = ""
    flips: tuple[Flip, ...] = ()
    sensitive: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        edit = self.proposal and self.proposal.edit
        return f"{edit.kind} {role_of(edit) or ''}".strip() if edit else "no readable edit"

    @property
    def aim(self) -> str:
        """What the proposer hoped for, in its own words. A text that was screened out is not repeated."""
        if not self.proposal or self.stage == "screening":
            return ""
        hope, targets = self.proposal.expected_improvement, ", ".join(self.proposal.target_tasks)
        parts = (shorten(one_line(hope), 200), targets and f"(for {shorten(one_line(targets), 100)})")
        return " ".join(filter(None, parts))

    @property
    def line(self) -> str:
        where = f" at {self.stage}" if self.verdict == "rejected" else ""
        return f"Round {self.number}, {self.title}: {self.verdict}{where}. {self.reason}"


class Evolution(Model):
    """The signed record of one `maf evolve`."""

    version: Literal[1] = 1
    outcome: Outcome
    stopped: str
    """Why there was no further round."""
    start_sha: str
    harness_sha: str
    """The last that shipped, or the one that awaits approval."""
    corpus_sha: str
    adapter: str
    model: str
    train: tuple[str, ...]
    held_out: tuple[str, ...]
    solved_before: tuple[str, ...]
    solved_after: tuple[str, ...]
    cost_usd: float
    rounds: tuple[Round, ...]

    @property
    def waiting(self) -> bool:
        return any(one.verdict == "needs-approval" for one in self.rounds)

    @property
    def summary(self) -> str:
        cases, held = len(self.train) + len(self.held_out), len(self.held_out)
        scores = f"Solved {len(self.solved_before)} of {cases} goldens before, and {len(self.solved_after)} after."
        split = f" The proposer never saw {held} of them." if held else " The corpus is too small to hold any out."
        spent = f" Spent ${self.cost_usd:.2f}." if self.cost_usd else ""
        scripted = " The model was scripted." if self.adapter == "scripted" else ""
        return scores + split + spent + scripted

    def signed(self, signer: Signer) -> bytes:
        return dsse.sign(self.model_dump_json().encode(), PAYLOAD_TYPE, signer)
