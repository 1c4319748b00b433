"""Holds what commands changed to the same path rules as what tools write."""

from maf_ci.core.verdicts import Decision
from maf_ci.engine.state import Run


def rulings(run: Run, role: str, since: str) -> dict[str, Decision]:
    """The changed files that the policy does not simply allow. Role "" is maf's own commands."""
    decided = {change.path: run.policy.decide_change(role, change) for change in run.commands.changes(since, run.tree)}
    return {path: decision for path, decision in decided.items() if decision.verdict != "Allow"}


def admit_changes(run: Run, role: str, since: str) -> Decision | None:
    """Undoes everything since that tree if any of it is denied, and gives the denial."""
    ruled = rulings(run, role, since)
    for path, decision in ruled.items():
        if decision.verdict == "Deny":
            run.journal.tree = since
            return decision.model_copy(update={"reason": f"It changed {path}, and was undone. {decision.reason}"})
    return None
