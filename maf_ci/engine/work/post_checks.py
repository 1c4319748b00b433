"""maf's own checks on an attempt, before any extension sees it."""

from maf_ci.core.findings import Finding
from maf_ci.core.text import listed
from maf_ci.engine.interface.seams import Verdict
from maf_ci.engine.judge.judge import Judge
from maf_ci.engine.runtime.approvals import Approvals
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.work.attempt import Attempt
from maf_ci.engine.work.remaining import Remaining
from maf_ci.engine.work.tidy import Tidy

_MAX_SHOWN = 20


class ChecksFail(Verdict):
    """Sends an attempt back because the checks are red."""


class PostChecks:
    """Each check gives an objection, or None."""

    def __init__(self, judge: Judge, changes: Changes, approvals: Approvals, tidy: Tidy) -> None:
        self._tidy = tidy
        self._judge = judge
        self._approvals = approvals
        self._changes = changes

    def objection(self, attempt: Attempt, remaining: Remaining) -> Verdict | None:
        """The first one, cheapest check first."""
        return (
            self._beyond_role(attempt)
            or self._hides_a_failure(attempt, remaining)
            or self._leaves_problems(attempt, remaining)
            or self._did_nothing(attempt)
            or self._blocked_by_gate(attempt, remaining)
        )

    def _beyond_role(self, attempt: Attempt) -> Verdict | None:
        role = attempt.state.role
        if not role.writes and self._changes.tree != attempt.start_tree:
            changed = listed(self._changes.paths(attempt.start_tree))
            return Verdict("reject", f"The {role.role} role may only read, but it changed {changed}.", roll_back=True)
        if role.execution != "cli":
            return None
        # The policy saw none of an external program's calls, so it rules on the diff.
        for path, decision in self._changes.rulings(role.role, attempt.start_tree).items():
            if decision.verdict == "Deny":
                return Verdict("recover", f"The policy forbids changing {path}. {decision.reason}", roll_back=True)
            self._approvals.defer([path], decision.reason)
        return None

    def _hides_a_failure(self, attempt: Attempt, remaining: Remaining) -> Verdict | None:
        if not attempt.state.role.writes:
            return None
        hiding = [f"- {suspect.path}: {suspect.reason}" for suspect in remaining.suspects() if not suspect.approvable]
        if not hiding:
            return None
        return Verdict("recover", "That hides a failure and does not fix it:\n" + "\n".join(hiding), roll_back=True)

    def _leaves_problems(self, attempt: Attempt, remaining: Remaining) -> Verdict | None:
        """Only the last writer must turn the checks green, so that a tester may add a failing test."""
        if not (attempt.state.role.writes and attempt.state.last_writer):
            return None
        objection = remaining.quick_objection()
        if objection:
            return ChecksFail("recover", objection)
        untidy = self._changes.tree
        measured = self._tidy.run(attempt.state.role.role, remaining, remaining.remeasure())
        tidied = self._changes.paths(untidy)
        hiding = self._hides_a_failure(attempt, remaining) if tidied else None
        if hiding:
            return hiding
        if not measured.clean:
            objection, worse = remaining.objection(measured), remaining.is_worse(measured)
            if tidied and not worse:
                objection += f"\n\nThe repository's fixers have tidied {listed(tidied)}."
            return ChecksFail("recover", objection, roll_back=worse)
        left = self._judge.findings_left(remaining.baseline)
        return Verdict("recover", f"These findings remain:\n{_describe(left)}") if left else None

    def _did_nothing(self, attempt: Attempt) -> Verdict | None:
        state, role = attempt.state, attempt.state.role
        if role.expects_change and self._changes.tree == state.start_tree and not self._changes.has_conflicts:
            return Verdict("recover" if state.can_escalate else "reject", f"The {role.role} role changed nothing.")
        if role.expects_tool_calls and role.execution != "cli" and not state.conversation.calls_made:
            return Verdict("recover", "You answered without looking. Use your tools first.")
        return None

    def _blocked_by_gate(self, attempt: Attempt, remaining: Remaining) -> Verdict | None:
        state = attempt.state
        if not state.role.writes or self._changes.tree == state.start_tree:
            return None
        blocking = self._judge.blocking_findings(remaining.baseline, final=state.last_writer)
        if not blocking:
            return None
        # Do not retry when the council lacked votes, because editing cannot fix that.
        mendable = any(one.source != "council" or one.category == "council-rejected" for one in blocking)
        reason = f"The security gate blocks your change:\n{_describe(blocking)}"
        return Verdict("recover" if mendable else "reject", reason)


def _describe(findings: tuple[Finding, ...]) -> str:
    return "\n".join(
        f"- {one.severity} {one.category} at {one.place}: {one.rationale} {one.remediation}".rstrip()
        for one in findings[:_MAX_SHOWN]
    )
