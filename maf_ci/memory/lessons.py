"""What a run teaches: what was tried in vain, what worked, and what holds for the repository."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from maf_ci.core.events import AttemptFinished, GateRan, Planned, RunFinished, StationReported
from maf_ci.core.ids import digest
from maf_ci.core.record import RunRecord
from maf_ci.core.text import counted, one_line, printable, shorten
from maf_ci.core.verdicts import DELIVERABLE
from maf_ci.memory.cues import Symptom, cue_for, files_in, symptoms_of
from maf_ci.memory.model import Memory, Topic

_DIFF_CHARACTERS = 3000
_ACCOUNT_CHARACTERS = 600
_MAX_OF_A_TOPIC = 5
_HEADER = re.compile(r"(?m)^(?:(?:diff --git |index [0-9a-f]+\.\.).*\n|GIT binary patch\n(?:(?!diff --git ).*\n)*)")


def lessons_of(record: RunRecord, diff: str) -> list[Memory]:
    """`diff` is the run's final change, redacted. A run in progress yields its failed attempts."""
    if record.started.command in ("review", "ask", "prove"):
        return []
    run = _Lessons(record)
    found = [*run.attempts(diff), *run.refusals()]
    finished = record.finished
    if finished:
        found += run.patterns(finished)
        if finished.outcome in DELIVERABLE and finished.changed_files:
            found += run.successes(finished, diff)
    return list({memory.key: memory for memory in found}.values())


def score(record: RunRecord) -> float:
    """How well an accepted run went, from 0 to 1. docs/memory.md gives the weights."""
    failed = sum(attempt.verdict != "accepted" for attempt in record.all(AttemptFinished))
    measured = 1 - 0.15 * failed - 0.05 * len(record.refused_calls) - 0.1 * len(record.findings)
    if not record.checks_after:
        measured -= 0.3
    last_grades = {
        one.node: one.data.get("score") for one in record.all(StationReported) if one.station == "evaluation"
    }
    graded = [grade for grade in last_grades.values() if isinstance(grade, int | float)]
    return round(max(0, min(measured, fmean(graded) if graded else 1)), 3)


class _Lessons:
    """Builds the memories of each topic from one run's record."""

    def __init__(self, record: RunRecord) -> None:
        self._record = record
        planned = record.last(Planned)
        self._planned = planned
        given = planned.plan.nodes[0].description if planned and record.started.options.get("plan") else ""
        self._task = one_line((record.started.instruction or given)[:2000])
        gate = next((gate for gate in record.all(GateRan) if gate.subject == "pull-request"), None)
        self._symptoms = symptoms_of(record.checks_before, gate.blocking if gate else ())
        left = {*record.finished.inherited, *record.finished.flaky} if record.finished else set()
        # `maf run` leaves red checks alone, so they are not what it was about.
        own = [one for one in self._symptoms if one.label not in left and record.started.command == "fix"]
        self._cue = cue_for(self._task, own)
        self._subject = _subject(self._task, own)

    def attempts(self, diff: str) -> list[Memory]:
        finished = self._record.finished
        accepted = bool(finished and finished.outcome in DELIVERABLE)
        # In a run that succeeded, a retried attempt stayed in the tree as part of the fix, so it was not in vain.
        vain = ("rolled-back", "rejected") if accepted else ("retried", "rolled-back", "rejected")
        tried = [(one.diff, one.reason) for one in self._record.all(AttemptFinished) if one.verdict in vain]
        tried = [one for one in tried if one[0]] or tried[-1:]
        if finished and finished.outcome in ("not-fixed", "blocked") and diff and not (tried or finished.flaky):
            tried = [(diff, finished.reason)]
        return [
            self._episode("attempt", f"Tried in vain for: {self._subject}", f"Why it failed: {reason}", change)
            for change, reason in tried[-_MAX_OF_A_TOPIC:]
        ]

    def successes(self, finished: RunFinished, diff: str) -> Iterator[Memory]:
        account = finished.explanation or finished.reason
        files = finished.changed_files[:100]
        yield self._episode("fix", f"Worked for: {self._subject}", account, diff, files, about=account)
        if self._task and self._planned:
            nodes = self._planned.plan.nodes
            steps = [
                f"- {node.id} ({node.agent_role}{''.join(f', after {need}' for need in node.dependencies)}): "
                + shorten(one_line(node.description), 300)
                for node in nodes
            ]
            yield self._memory(
                "blueprint",
                self._task.casefold(),
                f"A plan that worked for: {self._subject}",
                summary=f"{counted(len(nodes), 'node')}: {', '.join(node.agent_role for node in nodes)}",
                detail=shorten("\n".join(steps), _DIFF_CHARACTERS),
                about=self._task,
                signatures=self._cue.signatures,
                files=files,
                confidence=score(self._record),
            )

    def patterns(self, finished: RunFinished) -> Iterator[Memory]:
        """A `repeat` is written for each failure, and shown only once a second run has met it."""
        flaky = [one for one in self._symptoms if one.label in finished.flaky]
        for one in flaky:
            summary = "It failed, then passed on a rerun with no change."
            yield self._symptom("flaky", one.label, f"Flaky: {one.label}", summary, one)
        for one in [one for one in self._symptoms if one not in flaky][:_MAX_OF_A_TOPIC]:
            ending = "fixed" if one.label in finished.fixed and finished.commit else "not fixed"
            yield self._symptom("repeat", one.signature, f"Fails repeatedly: {one}", f"Last time: {ending}.", one)

    def refusals(self) -> Iterator[Memory]:
        refused = {(one.call.tool, one.paths[:5]): one for one in self._record.refused_calls if one.paths}
        for (tool, paths), called in list(refused.items())[:_MAX_OF_A_TOPIC]:
            yield self._memory(
                "refusal",
                [tool, paths, called.role],
                f"The policy refused the {called.role} role's {tool} of {', '.join(paths)}",
                summary=shorten(called.decision.reason, _ACCOUNT_CHARACTERS),
                about=self._cue.text,
                signatures=self._cue.signatures,
                files=paths,
                confidence=0.6,
            )

    def _episode(
        self, topic: Topic, title: str, account: str, diff: str, files: Sequence[str] = (), about: str = ""
    ) -> Memory:
        diff = _HEADER.sub("", diff)
        shown = shorten(printable(diff[: 2 * _DIFF_CHARACTERS]), _DIFF_CHARACTERS)
        changed = list(dict.fromkeys((*files_in(shown), *files)))
        edits = re.findall(r"(?m)^[-+].*", diff)
        added = " ".join(re.findall(r"(?m)^\+(?!\+\+ )(.*)", shown))
        return self._memory(
            topic,
            [self._task.casefold(), self._cue.signatures, edits or changed],
            title,
            summary=f"Changed: {shorten(', '.join(changed), 300) or 'nothing'}. "
            + shorten(printable(account[: 2 * _ACCOUNT_CHARACTERS]).strip(), _ACCOUNT_CHARACTERS),
            detail=shown.rstrip(),
            about=f"{self._cue.text}\n{' '.join(changed[:5])}\n{about[:300]}\n{added[:200]}",
            signatures=self._cue.signatures,
            files=tuple(dict.fromkeys((*changed, *self._cue.files))),
        )

    def _symptom(self, topic: Topic, identity: str, title: str, summary: str, symptom: Symptom) -> Memory:
        cue = cue_for("", [symptom])
        found_by = {"about": f"{symptom}", "signatures": cue.signatures, "files": cue.files}
        return self._memory(topic, identity, title, summary=summary, confidence=0.8, **found_by)

    def _memory(self, topic: Topic, identity: object, title: str, **fields: Any) -> Memory:
        record, key = self._record, f"{topic}-{digest(identity)[:16]}"
        title = shorten(one_line(title), 400)
        return Memory(key=key, topic=topic, title=title, run_id=record.run_id, at=record.events[-1].at, **fields)


def _subject(task: str, symptoms: Sequence[Symptom]) -> str:
    """What a run was about, for the titles of its memories."""
    if task:
        return shorten(task, 200)
    if not symptoms:
        return "the checks"
    more = f" (and {len(symptoms) - 1} more)" if len(symptoms) > 1 else ""
    return shorten(str(symptoms[0]), 200) + more
