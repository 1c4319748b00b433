"""Decisions: the policy's on a call, a person's on a request, and maf's on a run."""

from typing import Literal

from maf_ci.core.model import Model

Outcome = Literal["fixed", "done", "no-change", "not-fixed", "blocked", "needs-approval", "error"]
DELIVERABLE: frozenset[Outcome] = frozenset({"fixed", "done"})


class Decision(Model):
    verdict: Literal["Allow", "Deny", "Escalate"]
    rule_id: str = ""
    reason: str = ""
    alternative: str = ""


class ApprovalRequest(Model):
    id: str
    """A hash of exactly what is asked, so that an approval covers nothing else."""
    reason: str
    paths: tuple[str, ...] = ()
    shown: str = ""
    """The diff or the call, as the approver sees it."""
