"""The paid part of a round: a smoke test, the goldens and the seesaw, and then the held-out cases."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from maf_ci.core.errors import MafError
from maf_ci.core.ids import sha256
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.results import CaseResult
from maf_ci.goldens.runner import CorpusRunner
from maf_ci.goldens.seesaw import Flip, SeesawResult, require_complete, seesaw
from maf_ci.goldens.spending import CapReached
from maf_ci.meta.evolve.evidence import Stage

Scores = Mapping[str, CaseResult]


class EditRejected(Exception):
    """A proposed edit failed at one stage of its round."""

    def __init__(self, stage: Stage, reason: str) -> None:
        super().__init__(reason)
        self.stage = stage


def scores_of(runner: CorpusRunner, bench: Bench, ids: Collection[str]) -> dict[str, CaseResult]:
    results = replace(runner, corpus=runner.corpus.only(ids)).run(bench)
    if results.errors:
        bench.spending.left()
    require_complete(results)
    return {task.task_id: task for task in results.tasks}


def held_out_of(scores: Scores) -> list[str]:
    """A quarter of the solved cases and a quarter of the unsolved. A group of two or three gives one."""
    chosen = []
    for passed in (True, False):
        ids = sorted((id for id, one in scores.items() if one.passed == passed), key=lambda id: sha256(id.encode()))
        if len(ids) > 1:
            chosen += ids[: max(1, len(ids) // 4)]
    return sorted(chosen)


@dataclass
class Contest:
    """A candidate against the harness in use."""

    runner: CorpusRunner
    old: Bench
    new: Bench
    before: Scores
    reruns: int
    after: dict[str, CaseResult] = field(default_factory=dict)
    """A case that flipped by chance keeps its earlier result."""
    flips: list[Flip] = field(default_factory=list)

    @property
    def comparison(self) -> SeesawResult:
        return SeesawResult(flips=tuple(self.flips))

    def hold(self, train: Collection[str], held_out: Collection[str], role: str | None) -> None:
        """Raises EditRejected, unless the candidate gains on `train` and loses nothing."""
        smoke = min(train, key=lambda id: (role not in (None, self.before[id].role), not self.before[id].passed, id))
        try:
            self._compare("smoke", [smoke])
        except MafError as error:
            # Try the old harness too. If it also raises, this is an outage and the error propagates. If it runs, the
            # fault is the candidate's, such as a model that does not exist.
            self.runner.passes_once(self.old, smoke)
            if isinstance(error, CapReached):
                raise
            raise EditRejected("smoke", error.cause) from error
        self._compare("seesaw", [id for id in train if id != smoke])
        if not self.comparison.gained:
            lucky = [flip.task_id for flip in self.flips if flip.gained]
            noise = f"The gain on {', '.join(lucky)} was noise: reruns did not repeat it."
            raise EditRejected("seesaw", noise if lucky else "It gains no golden.")
        self._compare("held-out", held_out)

    def judge_only(self, train: Collection[str]) -> bool:
        """Whether each gain is of a case that nothing but a judge had failed."""
        gained = (self.before[id] for id in self.comparison.gained if id in train)
        return all(
            any(all(check.passed or check.kind == "llm-judge" for check in one.outcomes) for one in result.attempts)
            for result in gained
        )

    def _compare(self, stage: Stage, ids: Collection[str]) -> None:
        scores = scores_of(self.runner, self.new, ids)
        solved = [id for id in ids if self.before[id].passed]
        old, new = (partial(self.runner.passes_once, bench) for bench in (self.old, self.new))
        found = seesaw(solved, scores.values(), old, new, self.reruns, stop_at_loss=True)
        self.flips += found.flips
        self.after |= {id: self.before[id] if id in found.noise else score for id, score in scores.items()}
        if found.lost:
            # The proposer reads this reason, and must learn nothing of the held-out cases.
            raise EditRejected(stage, f"It loses {'a held-out golden' if stage == 'held-out' else found.lost[0]}.")
