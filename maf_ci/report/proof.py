"""A proof as a reviewer reads it: what is shown, what is not, and where to look."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from maf_ci.core.events import ApprovalDecided, RunFinished
from maf_ci.core.failure_id import FailureId
from maf_ci.core.proof import LineCoverage, Proof
from maf_ci.core.record import RunRecord
from maf_ci.core.text import counted, listed, shorten
from maf_ci.report.view import check_state, headline

_NAMED = 3
_NAME_CHARACTERS = 150


@dataclass(frozen=True)
class Point:
    """One sentence, in which names stand between backticks."""

    kind: Literal["shown", "failed", "not-shown", "look"]
    text: str


def points(record: RunRecord) -> list[Point]:
    """Nothing for a run that is no proof, or that stopped before it had judged the head."""
    finished = record.finished
    if not (finished and finished.proof and record.checks_after) or finished.outcome == "error":
        return []
    found = [*_evidence(finished), *_measured(record, finished), *_gaps(finished, finished.proof)]
    order = ("failed", "shown", "not-shown", "look")
    return sorted(found, key=lambda point: order.index(point.kind))


def opening(finished: RunFinished) -> str:
    """The points say all that a good outcome's reason does."""
    return "" if finished.outcome == "proved" else finished.reason


def status_line(record: RunRecord) -> str:
    """Short enough for a commit status."""
    finished = record.finished
    assert finished is not None
    if record.pending_approval:
        return f"Needs an approval: /maf approve {record.pending_approval.id}"
    if finished.outcome != "proved":
        return finished.reason
    if not finished.fixed:
        return f"{headline(record)}: no test fails without the change."
    red, unloadable = _by_strength(finished)
    if not red:
        return f"{headline(record)}: {counted(len(unloadable), 'test')} cannot load without the change."
    return f"Proved: {counted(len(red), 'test')} red without the change, and green with it."


def _by_strength(finished: RunFinished) -> tuple[list[str], list[str]]:
    """The tests that fail without the change, and those that cannot even be loaded then."""
    weak = set(finished.proof.could_not_load if finished.proof else ())
    return [test for test in finished.fixed if test not in weak], [test for test in finished.fixed if test in weak]


def _evidence(finished: RunFinished) -> Iterator[Point]:
    red, unloadable = _by_strength(finished)
    if red:
        yield Point("shown", f"Red without the change, green with it: {_tests(red)}.")
    if unloadable:
        weak = "Green with the change, and cannot be loaded without it, which is weak evidence"
        yield Point("not-shown", f"{weak}: {_tests(unloadable)}.")
    # A change that is refused sooner is not searched for evidence.
    was_searched = finished.outcome == "proved" or "question" in finished.reasons
    if was_searched and not finished.fixed:
        yield Point("not-shown", "No test fails without the change, so nothing shows that it does what it is meant to.")


def _on_the_head(record: RunRecord, finished: RunFinished) -> Point:
    checks = [result for result in record.checks_after if result.name != "setup" or not result.passed]
    states = ", ".join(f"`{result.name}` {check_state(result)}" for result in checks)
    inherited = f" The base fails these too: {_tests(finished.inherited)}." if finished.inherited else ""
    text = f"On the head: {states}.{inherited}"
    if finished.still_failing:
        return Point("failed", text)
    is_green = all(result.passed for result in checks) and "unchecked" not in finished.reasons
    return Point("shown" if is_green else "not-shown", text)


def _measured(record: RunRecord, finished: RunFinished) -> Iterator[Point]:
    refuted = [one for one in finished.experiments if one.result == "refuted"]
    yield from (Point("failed", one.summary) for one in refuted)
    yield _on_the_head(record, finished)
    for one in finished.experiments:
        if one.result == "inconclusive":
            yield Point("not-shown", one.summary)
        elif one.result == "held" and one.name == "planted-test":
            yield Point("shown", "The checks can still fail: they reported the failing tests that maf planted.")
    for decision in record.all(ApprovalDecided):
        if decision.approved:
            yield Point("look", f"{decision.by} approved what needed a person's word.")
    for gate in record.gates:
        who = "The scanners and the reviewer" if "review" in gate.stages else "The security scanners"
        if not gate.blocking:
            yield Point("shown", f"{who} found nothing{' that blocks' if gate.findings else ''}.")


def _gaps(finished: RunFinished, proof: Proof) -> Iterator[Point]:
    if proof.pass_either_way:
        yield Point("not-shown", f"Green either way, and so no evidence: {_tests(proof.pass_either_way)}.")
    if proof.untried:
        yield Point("not-shown", f"Did not run without the change, and so no evidence: {_tests(proof.untried)}.")
    if finished.flaky:
        yield Point("not-shown", f"Flaky, passing and failing on the same code: {_tests(finished.flaky)}.")
    if proof.left_out:
        yield Point("not-shown", f"Not run, as the change touches none of their paths: {_named(proof.left_out)}.")
    # With no test to run them, lines are run only by being loaded.
    if "unchecked" not in finished.reasons:
        yield from _coverage(proof.coverage)
    if proof.alterations:
        files = _named(list(dict.fromkeys(one.path for one in proof.alterations if one.path)))
        where = f", in {files}" if files else ""
        yield Point("look", f"{counted(len(proof.alterations), 'change')} to what the checks ask{where}.")


def _coverage(coverage: LineCoverage) -> Iterator[Point]:
    missed = sum(map(len, coverage.not_run.values()))
    changed = counted(coverage.changed, "changed line")
    if missed:
        places = [f"{path}:{_ranges(lines)}" for path, lines in coverage.not_run.items()]
        yield Point("look", f"No test ran {missed:,} of {changed} of code: {_named(places, 10)}.")
    elif coverage.changed:
        yield Point("shown", f"The tests ran every changed line of code that was measured ({coverage.changed:,}).")
    if coverage.unmeasured:
        yield Point("not-shown", f"Which lines ran is not known for {_named(coverage.unmeasured)}.")


def _ranges(lines: Sequence[int]) -> str:
    present = set(lines)
    starts = [line for line in lines if line - 1 not in present]
    ends = [line for line in lines if line + 1 not in present]
    return ",".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def _tests(labels: Sequence[str]) -> str:
    tests = map(FailureId.parse, labels)
    return _named([test.key or test.check for test in tests])


def _named(names: Sequence[str], most: int = _NAMED) -> str:
    return listed([f"`{shorten(name.replace('`', ' '), _NAME_CHARACTERS)}`" for name in names], most)
