"""The verdict: a pure function from the facts about a change to its outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from maf_ci.checks.compare import failing
from maf_ci.core.failure_id import FailureId, labels
from maf_ci.core.findings import Finding
from maf_ci.core.proof import Proof
from maf_ci.core.verdicts import Experiment, Outcome
from maf_ci.engine.judge.facts import Facts, Measurement, Reason

_FOR_A_PERSON = Reason("question", detail="No check broke, but a person with write access must approve this:")


@dataclass(frozen=True)
class Ending:
    """An outcome, its grounds, and the failures sorted by what became of them."""

    outcome: Outcome
    reasons: tuple[Reason, ...]
    fixed: tuple[FailureId, ...] = ()
    still_failing: tuple[FailureId, ...] = ()
    inherited: tuple[FailureId, ...] = ()
    flaky: tuple[FailureId, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    proof: Proof | None = None


def decide(facts: Facts) -> Ending:
    if facts.unresolved:
        return _left_unresolved(facts)
    if facts.measured is None:
        return _cut_short(facts)
    measured = facts.measured
    ending = Ending(
        "not-fixed",
        (),
        fixed=_fixed(facts, measured),
        still_failing=(*measured.problems, *measured.comparison.missing),
        inherited=tuple(one for one in measured.comparison.inherited if one not in facts.flaky),
        flaky=tuple(sorted(facts.flaky)),
        experiments=facts.experiments,
    )
    if facts.blocking:
        return replace(ending, outcome="blocked", reasons=(_blocked_by(facts.blocking),))
    if facts.forbidden:
        path, why = facts.forbidden[0]
        return replace(ending, outcome="blocked", reasons=(Reason("forbidden", (path,), why),))
    faults = tuple(_faults(facts, measured, ending))
    if faults:
        return replace(ending, reasons=faults)
    if facts.approved is False:
        return replace(ending, outcome="blocked", reasons=(Reason("declined"),))
    if facts.questions and not facts.approved:
        return replace(ending, outcome="needs-approval", reasons=tuple(one.as_reason() for one in facts.questions))
    outcome, achieved = _success(facts, measured, ending)
    return replace(ending, outcome=outcome, reasons=(*facts.merged, achieved, *_remarks(facts, ending)))


def decide_proof(facts: Facts) -> Ending:
    """The same verdict, for a change that maf did not write. Whatever stands against it, it is `not-proved`."""
    ending = replace(decide(facts), proof=facts.proof or Proof())
    if ending.outcome == "error":
        return ending
    if ending.outcome == "needs-approval":
        return replace(ending, outcome="not-proved", reasons=(_FOR_A_PERSON, *ending.reasons))
    if ending.outcome != "done":
        return replace(ending, outcome="not-proved")
    reasons = [Reason("shown-by-tests", labels(ending.fixed)) if ending.fixed else Reason("shown-by-no-test")]
    if ending.inherited:
        reasons.append(Reason("fails-on-base", labels(ending.inherited)))
    if ending.flaky:
        reasons.append(Reason("flaky", labels(ending.flaky)))
    return replace(ending, outcome="proved", reasons=tuple(reasons))


def decide_review(blocking: tuple[Finding, ...], *, reviewed: bool) -> Ending:
    """For the gate alone, on a change that maf did not make. Unless `reviewed`, only the scanners ran."""
    remarks = () if reviewed else (Reason("no-reviewer"),)
    if blocking:
        return Ending("blocked", (_blocked_by(blocking), *remarks))
    return Ending("no-change", (Reason("nothing-blocks"), *remarks))


def _blocked_by(findings: tuple[Finding, ...]) -> Reason:
    return Reason("gate", tuple(f"{one.category} at {one.place}" for one in findings))


def _cut_short(facts: Facts) -> Ending:
    """With no measurement there is no success, whatever stopped the run."""
    stop = facts.stop or Reason("error", detail="The change was not measured.")
    if facts.blocking:
        return Ending("blocked", (_blocked_by(facts.blocking), Reason("had-stopped"), stop))
    if stop.kind == "error":
        return Ending("error", (stop,))
    return Ending("needs-approval" if stop.kind == "question" else "not-fixed", (stop,))


def _left_unresolved(facts: Facts) -> Ending:
    why = [facts.stop] if facts.stop else _failed_nodes(facts)
    reasons = (Reason("conflicts-remain", facts.unresolved), *why)
    if facts.blocking:
        return Ending("blocked", (_blocked_by(facts.blocking), *reasons))
    return Ending("not-fixed", reasons)


def _fixed(facts: Facts, measured: Measurement) -> tuple[FailureId, ...]:
    # A runner that cannot report a failure has shown nothing to pass.
    if any(one.name == "planted-test" and one.result == "refuted" for one in facts.experiments):
        return ()
    return tuple(one for one in measured.comparison.fixed if one not in facts.flaky)


def _faults(facts: Facts, measured: Measurement, ending: Ending) -> Iterator[Reason]:
    if facts.stop:
        yield facts.stop
    if measured.problems:
        yield Reason("still-failing", labels(measured.problems))
    timed_out = tuple(result.name for result in measured.results if result.status == "timed-out")
    if timed_out:
        yield Reason("timed-out", timed_out)
    if measured.comparison.missing:
        yield Reason("no-longer-run", labels(measured.comparison.missing))
    if measured.rewrote:
        yield Reason("checks-rewrote", measured.rewrote)
    for suspect in facts.hiding:
        yield Reason("hides-failure", (suspect.path,), suspect.reason)
    if facts.findings_left:
        yield Reason("findings-remain", tuple(finding.place for finding in facts.findings_left))
    if _flakiness_stands_in_the_way(facts, measured, ending):
        yield Reason("flaky", labels(facts.flaky))
    for experiment in facts.experiments:
        if experiment.result == "refuted" and experiment.name == "planted-test":
            yield Reason("cannot-fail")
        if experiment.result == "refuted" and experiment.name == "check-sees-change":
            yield Reason("unchecked", experiment.subjects)
    # A red job with no log, such as a coverage service's, rules out "nothing to fix" but not a proved fix.
    if not facts.assignment.has_task and any(job.log or not facts.changed for job in facts.only_in_ci):
        yield _only_in_ci(facts)
    yield from _failed_nodes(facts)


def _flakiness_stands_in_the_way(facts: Facts, measured: Measurement, ending: Ending) -> bool:
    """A true fix of something else still counts, as long as the flaky tests passed beside it."""
    if not (facts.flaky and facts.assignment.must_fix):
        return False
    fixed_something = bool(ending.fixed or facts.findings_to_clear or facts.merged)
    return not fixed_something or bool(facts.flaky & failing(measured.results))


def _failed_nodes(facts: Facts) -> Iterator[Reason]:
    checks_fail = bool(facts.measured and facts.measured.problems)
    for node in facts.nodes:
        if node.failure == "gave-up":
            yield Reason("gave-up", (node.node,))
        elif node.failure == "asked":
            yield Reason("needs-decision", (node.node,))
        elif node.status == "failed" and not (node.failure == "checks" and checks_fail):
            yield Reason("node-failed", (node.node,), node.output)


def _success(facts: Facts, measured: Measurement, ending: Ending) -> tuple[Outcome, Reason]:
    if facts.assignment.has_task:
        if not facts.changed:
            return "done", Reason("no-file-changed")
        return "done", Reason("nothing-broke" if measured.results else "no-checks")
    if facts.changed:
        return "fixed", Reason("checks-pass", detail=", but for what failed already" if ending.inherited else "")
    if not measured.results:
        return "no-change", Reason("no-check-affected")
    return "no-change", Reason("broke-nothing" if ending.inherited or facts.only_in_ci else "all-green")


def _remarks(facts: Facts, ending: Ending) -> Iterator[Reason]:
    if facts.findings_to_clear and not facts.assignment.has_task:
        yield Reason("findings-cleared")
    if ending.inherited:
        yield Reason("left-alone", labels(ending.inherited))
    if facts.flaky:
        yield Reason("flaky", labels(facts.flaky))
    if facts.only_in_ci:
        yield _only_in_ci(facts)


def _only_in_ci(facts: Facts) -> Reason:
    return Reason("only-in-ci", tuple(failure.job for failure in facts.only_in_ci))
