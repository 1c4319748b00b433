"""A run's events, and the questions that every reader asks of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from maf_ci.core import events as ev
from maf_ci.core.chat import BackendInfo, Usage
from maf_ci.core.findings import Finding
from maf_ci.core.plan import Plan
from maf_ci.core.signals import CheckResult
from maf_ci.core.verdicts import ApprovalRequest

E = TypeVar("E", bound=ev.BaseEvent)


@dataclass(frozen=True)
class RunRecord:
    """The events of one run. For a run in progress, `finished` is None."""

    events: Sequence[ev.BaseEvent]

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    @property
    def started(self) -> ev.RunStarted:
        return next(event for event in self.events if isinstance(event, ev.RunStarted))

    @property
    def finished(self) -> ev.RunFinished | None:
        """Only the last event counts, because a resumed run continues past its earlier ending."""
        last = self.events[-1]
        return last if isinstance(last, ev.RunFinished) else None

    @property
    def awaits_approval(self) -> bool:
        """Whether the run has ended, and a person's answer would let it go on."""
        outcome = self.finished.outcome if self.finished else ""
        return outcome in ("needs-approval", "not-proved") and self.pending_approval is not None

    @property
    def run_id(self) -> str:
        return self.started.run_id

    @property
    def merge(self) -> ev.BaseMerged | None:
        return self.last(ev.BaseMerged)

    @property
    def start(self) -> str:
        """The commit or tree to which the run's patch applies."""
        merge = self.merge
        return merge.tree if merge else self.started.parent

    @property
    def base(self) -> str:
        """The newest commit that the base shares with the run's result."""
        merge = self.merge
        return merge.commit if merge else self.started.base

    @property
    def plan(self) -> Plan | None:
        planned = self.last(ev.Planned)
        return planned.plan if planned else None

    def usage(self, node: str | None = None) -> Usage:
        replies = self.all(ev.ModelReplied)
        return Usage.total(reply.turn.usage for reply in replies if node in (None, reply.node))

    @property
    def backends(self) -> list[BackendInfo]:
        return list(dict.fromkeys(reply.backend for reply in self.all(ev.ModelReplied)))

    @property
    def governed(self) -> bool:
        return all(start.governed for start in self.all(ev.NodeStarted))

    @property
    def checks_before(self) -> tuple[CheckResult, ...]:
        """On the branch or, if that failed only once merged with its base, on the merge."""
        runs = [ran for ran in self.all(ev.ChecksRan) if ran.stage == "before"]
        on_merge = [ran for ran in runs if ran.tree == self.start]
        on_one_tree = on_merge or [ran for ran in runs if ran.tree == runs[0].tree]
        # A tree has two such runs if a guessed setup cut the first one short.
        return on_one_tree[-1].results if on_one_tree else ()

    @property
    def checks_after(self) -> tuple[CheckResult, ...]:
        """The full checks as measured on the final tree, if they were."""
        for ran in reversed(self.all(ev.ChecksRan)):
            if ran.stage in ("before", "after") and self.finished and ran.tree == self.finished.tree:
                return ran.results
        return ()

    @property
    def gates(self) -> list[ev.GateRan]:
        """The gate's latest result for each subject. Results for discarded attempts do not count."""
        gates = self.all(ev.GateRan)
        if self.finished:
            first_look = [gate for gate in gates if gate.subject == "pull-request"][:1]
            gates = first_look + [gate for gate in gates if gate.tree == self.finished.tree]
        return list({gate.subject: gate for gate in gates}.values())

    @property
    def findings(self) -> list[Finding]:
        found = (finding for gate in self.gates for finding in gate.findings)
        return list({finding.fingerprint or finding: finding for finding in found}.values())

    @property
    def refused_calls(self) -> list[ev.ToolCalled]:
        return [called for called in self.all(ev.ToolCalled) if called.decision.verdict == "Deny"]

    @property
    def pending_approval(self) -> ApprovalRequest | None:
        asked = self.last(ev.ApprovalAsked)
        decided = {decision.request_id for decision in self.all(ev.ApprovalDecided)}
        return asked.request if asked and asked.request.id not in decided else None
