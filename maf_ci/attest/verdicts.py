"""What the merge gate found, for people and for programs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from maf_ci.attest.conditions import Problem
from maf_ci.attest.history import Commit
from maf_ci.core.text import counted, inert_log, one_line, shorten

Status = Literal["verified", "proved", "rebased", "squashed", "merge", "unattested", "unverified"]
_COMMIT_STATUS_CHARS = 140


@dataclass(frozen=True)
class CommitVerdict:
    """The merge gate's verdict on one commit. It passes when there are no problems."""

    commit: Commit
    status: Status
    problems: tuple[Problem, ...] = ()
    scripted: bool = False
    unattested_originals: int = 0
    """For a squash, how many of its original commits were not maf's."""


@dataclass(frozen=True)
class RangeVerdict:
    """The merge gate's verdicts on a range of commits."""

    commits: tuple[CommitVerdict, ...]

    @property
    def failed(self) -> list[CommitVerdict]:
        return [verdict for verdict in self.commits if verdict.problems]

    @property
    def passed(self) -> bool:
        return not self.failed

    @property
    def unattested(self) -> int:
        own = sum(verdict.status == "unattested" for verdict in self.commits)
        return own + sum(verdict.unattested_originals for verdict in self.commits)

    @property
    def summary(self) -> str:
        """One line, short enough for a commit status."""
        good = Counter(verdict.status for verdict in self.commits if not verdict.problems)
        kinds: tuple[Status, ...] = ("verified", "proved", "rebased", "squashed")
        parts = [f"{good[kind]} {kind}" for kind in kinds if good[kind]]
        failed = self.failed
        if failed:
            conditions = dict.fromkeys(problem.condition for verdict in failed for problem in verdict.problems)
            parts.insert(0, f"{counted(len(failed), 'commit')} failed ({shorten(', '.join(conditions), 40)})")
        parts = [*(parts or ["No maf commit"]), f"{self.unattested} unattested"]
        scripted = " (scripted model)" if any(verdict.scripted for verdict in self.commits) else ""
        return shorten(", ".join(parts) + scripted, _COMMIT_STATUS_CHARS)

    def lines(self) -> Iterator[str]:
        for verdict in self.commits:
            subject = shorten(one_line(verdict.commit.subject), 72)
            # A commit whose own attestation holds may still lack the proof that its author needs.
            status = "unproved" if verdict.problems and verdict.status == "verified" else verdict.status
            yield inert_log(f"{verdict.commit.sha[:12]}  {status:<10}  {subject}")
            for problem in verdict.problems:
                yield inert_log(f"    {problem.condition}: {one_line(problem.cause)} {problem.remedy}")
        yield f"{'Passed' if self.passed else 'Failed'}: {self.summary}."

    def as_json(self) -> dict[str, Any]:
        return {
            "verified": self.passed,
            "summary": self.summary,
            "unattested": self.unattested,
            "commits": [
                {
                    "commit": verdict.commit.sha,
                    "status": verdict.status,
                    "runIds": list(verdict.commit.run_ids),
                    "scripted": verdict.scripted,
                    "problems": [asdict(problem) for problem in verdict.problems],
                }
                for verdict in self.commits
            ],
        }
