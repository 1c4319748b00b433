"""Compares two stored results, running each side's flipped cases again as it ran then."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from maf_ci.config.harness import load
from maf_ci.config.harness_store import HarnessStore
from maf_ci.config.project import minted_harness
from maf_ci.config.source import Checkout
from maf_ci.core.errors import ConfigError
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.estimate import estimate
from maf_ci.goldens.golden_tests import Goldens, collect, load_goldens
from maf_ci.goldens.recording import REPLAY
from maf_ci.goldens.results import FOLDER, Results
from maf_ci.goldens.runner import CorpusRunner
from maf_ci.goldens.seesaw import SeesawResult, seesaw
from maf_ci.workspace.pulse import Waiting
from maf_ci.workspace.repo import Repo

_NO_RERUNS = "or pass --reruns 0 to believe the flips as they are"


def find_results(root: Path, ref: str) -> Path:
    """A file, or the newest whole result of a harness."""
    if Path(ref).is_file():
        return Path(ref)
    stored = [path for path in (root / FOLDER).glob("*.json") if not {"shard", "partial"} & _words(path)]
    found = [path for path in stored if len(ref) >= 6 and path.name.startswith(ref.lower())]
    if not found and not ref.endswith(".json"):
        source = Checkout(Repo(root))
        sha = HarnessStore(root, source).find(ref, minted_harness(root, source)).sha
        found = [path for path in stored if path.name.startswith(sha)]
    if not found:
        raise ConfigError(f"There is no result for {ref}.", "Make one with `maf goldens run`, or name its file.")
    return max(found, key=lambda path: path.stat().st_mtime_ns)


def compare(
    bench: Bench,
    old: Results,
    new: Results,
    reruns: int,
    corpus: str | None,
    say: Callable[[str], None],
    on_waiting: Callable[[Waiting], None],
) -> SeesawResult:
    solved = set(old.solved)
    flipped = {task.task_id: task.case_sha for task in new.tasks if task.passed != (task.task_id in solved)}
    # A recording gives the same answer every time.
    if not (flipped and reruns) or REPLAY in (old.adapter, new.adapter):
        return seesaw(solved, new.tasks, None, lambda id: False, 0)
    runner = CorpusRunner(_goldens_of(bench.project.root, new, corpus).only(flipped), on_waiting=on_waiting)
    if runner.corpus.shas != flipped:
        raise ConfigError("The corpus has changed since these results were made.", f"Run both again, {_NO_RERUNS}.")
    if bench.settings_sha != new.settings_sha:
        raise ConfigError(
            "The settings or the policy differ from those of the results.", f"Restore them, {_NO_RERUNS}."
        )
    before, after = _as_it_ran(bench, old), _as_it_ran(bench, new)
    # If both sides ran with the same request, only their dates differ, so the old side cannot be run again.
    rerun_old = None if before.request == after.request else partial(runner.passes_once, before)
    most = len(flipped) * reruns * (2 if rerun_old else 1)
    say(f"Running again what flipped: {estimate(after, len(flipped), len(flipped), most)}")
    return seesaw(solved, new.tasks, rerun_old, partial(runner.passes_once, after), reruns)


def _goldens_of(root: Path, results: Results, named: str | None) -> Goldens:
    if results.test_files and not named:
        return collect(root, [root / file for file in results.test_files], results.corpus)
    return load_goldens(root, named or results.corpus)


def _as_it_ran(bench: Bench, results: Results) -> Bench:
    flags = bench.request
    request = replace(
        flags,
        adapter=results.adapter,
        model=results.model or None,
        base_url=flags.base_url or results.base_url,
        script=(flags.script or Path(results.script)) if results.script else None,
    )
    adapter, _, model = results.judge.partition(" ")
    judge = bench.judge.model_copy(update={"adapter": adapter or None, "model": model or None})
    harness = load(results.harness, f"The harness {results.harness_id}", bench.project.read)
    return replace(bench, request=request, judge=judge).under(harness)


def _words(path: Path) -> set[str]:
    return {suffix[1:].partition("-")[0] for suffix in path.suffixes[-3:]}
