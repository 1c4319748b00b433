"""Decisions: the policy's on a call, a person's on a request, and maf's on a run."""

from typing import Literal

from maf_ci.core.model import Model

Outcome = Literal[
    "fixed", "done", "no-change", "not-fixed", "blocked", "needs-approval", "error", "proved", "not-proved"
]
DELIVERABLE: frozenset[Outcome] = frozenset({"fixed", "done"})
SUCCESSFUL: frozenset[Outcome] = DELIVERABLE | {"no-change", "proved"}

ReasonKind = Literal[
    # Why a run succeeded, and remarks beside that.
    "checks-pass",
    "nothing-broke",
    "no-checks",
    "no-file-changed",
    "no-check-affected",
    "all-green",
    "broke-nothing",
    "findings-cleared",
    "left-alone",
    "nothing-blocks",
    "no-reviewer",
    "dry-run",
    "answered",
    "merged",
    "side-dropped",
    "shown-by-tests",
    "shown-by-no-test",
    "fails-on-base",
    # Why a change was refused, or waits.
    "gate",
    "forbidden",
    "declined",
    "question",
    # Why it is no fix.
    "still-failing",
    "timed-out",
    "no-longer-run",
    "checks-rewrote",
    "hides-failure",
    "findings-remain",
    "flaky",
    "cannot-fail",
    "unchecked",
    "only-in-ci",
    "gave-up",
    "needs-decision",
    "conflicts-remain",
    "cannot-merge",
    "node-failed",
    # Why the work stopped early.
    "had-stopped",
    "halted",
    "cost-spent",
    "tokens-spent",
    "time-spent",
    "error",
]
ExperimentResult = Literal["held", "refuted", "inconclusive"]


class Experiment(Model):
    """One thing that maf tried, to see whether green checks mean what they seem to."""

    name: Literal["cause", "planted-test", "old-tests", "check-sees-change"]
    result: ExperimentResult
    summary: str
    """One sentence for people."""
    subjects: tuple[str, ...] = ()
    """The tests, checks or kinds of assertion that it is about."""


class Decision(Model):
    """The policy's answer to one call or one changed file."""

    verdict: Literal["Allow", "Deny", "Escalate"]
    rule_id: str = ""
    reason: str = ""
    alternative: str = ""


class ApprovalRequest(Model):
    """A question to a person."""

    id: str
    """A hash of exactly what is asked, so that an approval covers nothing else."""
    reason: str
    paths: tuple[str, ...] = ()
    shown: str = ""
    """The diff or the call, as the approver sees it."""
