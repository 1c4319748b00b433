"""Ship only if nothing is lost and something is gained, and believe no flip that reruns do not repeat."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.model import Model
from maf_ci.goldens.results import CaseResult, Results, differing

DEFAULT_RERUNS = 5
Rerun = Callable[[str], bool]
"""One new attempt at the case with this id."""

# The lead that the better side must take, as a share of the reruns. A loss is believed sooner than a gain.
_GAIN_LEAD, _LOSS_LEAD = 0.8, 0.6


class Flip(Model):
    task_id: str
    gained: bool
    confirmed: bool
    reruns: int = 0
    old_passes: int | None = None
    """None when the old side cannot run again."""
    new_passes: int = 0

    @property
    def account(self) -> str:
        word = "gained" if self.gained else "lost"
        old = "" if self.old_passes is None else f"old {self.old_passes}, "
        reruns = f" ({old}new {self.new_passes} of {self.reruns} reruns passed)" if self.reruns else ""
        return f"{word if self.confirmed else f'{word} by chance'}{reruns}"


class Comparison(Model):
    flips: tuple[Flip, ...] = ()

    @property
    def gained(self) -> list[str]:
        return [flip.task_id for flip in self.flips if flip.confirmed and flip.gained]

    @property
    def lost(self) -> list[str]:
        return [flip.task_id for flip in self.flips if flip.confirmed and not flip.gained]

    @property
    def noise(self) -> list[str]:
        return [flip.task_id for flip in self.flips if not flip.confirmed]

    @property
    def decision(self) -> Literal["ship", "reject", "no-change"]:
        return "reject" if self.lost else "ship" if self.gained else "no-change"


def require_comparable(old: Results, new: Results, *, across_models: bool = False) -> None:
    allowed = ("adapters", "models") if across_models else ()
    if differences := [one for one in differing(old, new) if one not in allowed]:
        models = ", or pass --across-models" * (set(differences) <= {"adapters", "models"})
        raise ConfigError(f"The results come from different {' and '.join(differences)}.", f"Run both alike{models}.")
    if old.shard or new.shard:
        raise ConfigError("A shard is only part of a result.", "Use `maf goldens merge` first.")
    require_complete(old)
    require_complete(new)


def require_complete(results: Results) -> None:
    if errors := results.errors:
        raise MafError(
            f"{errors[0].task_id} could not be judged under harness {results.harness_id}: {errors[0].error}",
            "That is neither a pass nor a failure. Run the goldens again.",
        )


def seesaw(
    solved_before: Iterable[str],
    tasks: Iterable[CaseResult],
    rerun_old: Rerun | None,
    rerun_new: Rerun,
    reruns: int = DEFAULT_RERUNS,
    *,
    stop_at_loss: bool = False,
) -> Comparison:
    """Without `rerun_old`, the old verdicts stand and the new side alone must repeat its own."""
    solved, flips = set(solved_before), list[Flip]()
    for task in sorted((task for task in tasks if task.passed != (task.task_id in solved)), key=lambda t: t.passed):
        old, new = (partial(rerun, task.task_id) if rerun else None for rerun in (rerun_old, rerun_new))
        assert new is not None
        flips.append(_confirm(task, old, new, reruns))
        if stop_at_loss and Comparison(flips=tuple(flips)).lost:
            break
    return Comparison(flips=tuple(flips))


def _confirm(task: CaseResult, old: Callable[[], bool] | None, new: Callable[[], bool], reruns: int) -> Flip:
    """The first results chose the case, so they do not count. The sides alternate, and stop once it is settled."""
    gained = task.passed
    needed = math.ceil(round(reruns * (_GAIN_LEAD if gained or not old else _LOSS_LEAD), 6))
    made = old_passes = new_passes = lead = 0
    while made < reruns:
        left = reruns - made
        if lead + left < needed or lead - (left if old else 0) >= needed:
            break
        made += 1
        old_passes += old() if old else not gained
        new_passes += new()
        lead = new_passes - old_passes if gained else old_passes - new_passes
    counts = {"reruns": made, "old_passes": old_passes if old else None, "new_passes": new_passes}
    return Flip(task_id=task.task_id, gained=gained, confirmed=lead >= needed, **counts)
