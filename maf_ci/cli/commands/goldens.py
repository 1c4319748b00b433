"""`maf goldens`."""

import json
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from maf_ci.attest.keys import Key
from maf_ci.attest.trust import local_keys
from maf_ci.cli import evaluating, options
from maf_ci.cli.evaluating import open_bench, open_corpus, progress, say, say_waiting, state_of
from maf_ci.core.errors import ConfigError
from maf_ci.core.store import write_atomically
from maf_ci.goldens import comparing, results
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.corpus import Corpus, Shard, default_folder
from maf_ci.goldens.recording import REPLAY, Recordings
from maf_ci.goldens.results import Results
from maf_ci.goldens.runner import CorpusRunner
from maf_ci.goldens.seesaw import require_comparable
from maf_ci.goldens.soundness import unsoundness
from maf_ci.goldens.spending import Spending
from maf_ci.goldens.trial import Trial
from maf_ci.memory.evaluations import record_goldens
from maf_ci.workspace.repo import Repo

_REPORTS = "cache/goldens"
_FOLDER = click.Path(file_okay=False, path_type=Path, resolve_path=True)
_out = click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Where the signed result goes.")
_key = click.option("--key", "keys", type=options.FILE, multiple=True, help="A public key to trust.")
_case = click.option("--case", "ids", multiple=True, metavar="ID", help="Only this golden. May be repeated.")
_least = click.option("--min-pass-rate", type=click.FloatRange(0, 1), default=0, help="Exit with 1 below this share.")


@click.group()
def command() -> None:
    """Measure a harness and a model on tasks whose right answer is known."""


@command.command()
@options.stack(options.directory, options.backend, options.governance, evaluating.corpus, _case)
@options.stack(evaluating.attempts, evaluating.jobs, evaluating.judge, evaluating.max_cost, _least)
@click.option("--shard", metavar="I/N", help="Run one of N parts, for `merge`.")
@click.option("--record", type=_FOLDER, help="Store the model's redacted turns here.")
@click.option("--replay", type=_FOLDER, help="Run with the turns stored here, and no model.")
@options.stack(_out, options.as_json)
def run(
    corpus: str | None,
    ids: tuple[str, ...],
    attempts: int,
    jobs: int,
    max_cost: float | None,
    min_pass_rate: float,
    shard: str | None,
    record: Path | None,
    replay: Path | None,
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Run a corpus or golden tests, and write a signed result."""
    if record and replay:
        raise click.UsageError("--record and --replay exclude each other. Pass one of them.")
    folder, part = record or replay, Shard.parse(shard) if shard is not None else None
    recordings = Recordings(folder, bool(replay)) if folder else None
    bench = replace(open_bench(**flags), spending=Spending(max_cost), recordings=recordings)
    cases, root = open_corpus(bench, corpus), bench.project.root
    cases = cases.only(ids) if ids else cases
    reports = state_of(bench).root / _REPORTS
    if out:
        # Create the folder first, so that a bad path fails before any model is paid for.
        out.parent.mkdir(parents=True, exist_ok=True)
    runner = CorpusRunner(
        cases, attempts, jobs, on_waiting=say_waiting, on_failure=partial(_keep_report, bench), reports=reports
    )
    say(runner.estimate(bench, part), err=True)
    with progress(len(cases.cases_of(part))) as finished:
        runner.on_result = lambda result: finished(result.line)
        found = runner.run(bench, part)
    if len(found.solved) < len(found.tasks) and reports.is_dir():
        say(f"Reports of the failed goldens: {reports}", err=True)
    name = found.file_name.replace(".json", ".partial.json") if ids else found.file_name
    return _conclude(bench, found, out or root / results.FOLDER / name, min_pass_rate, as_json)


@command.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE)
@options.stack(options.directory, _key, _least, _out, options.as_json)
def merge(
    files: tuple[Path, ...], keys: tuple[Path, ...], min_pass_rate: float, out: Path | None, as_json: bool, **flags: Any
) -> int:
    """Join the results of all the shards of one run."""
    bench = open_bench(**flags)
    whole = results.merge([results.read_results(file, _trusted(bench, keys)) for file in files])
    return _conclude(bench, whole, out or bench.project.root / results.FOLDER / whole.file_name, min_pass_rate, as_json)


@command.command()
@click.argument("old")
@click.argument("new")
@options.stack(options.directory, evaluating.corpus, evaluating.reruns, evaluating.max_cost, _key)
@click.option("--across-models", is_flag=True, help="Compare although the adapter or the model differs.")
@click.option("--base-url", help="For the reruns, in place of each result's own.")
@click.option("--script", type=options.FILE, help="For the reruns, in place of each result's own.")
@click.option("--policy", type=options.FILE, help="The policy file that the results were made with.")
@options.as_json
def compare(
    old: str,
    new: str,
    corpus: str | None,
    reruns: int,
    max_cost: float | None,
    keys: tuple[Path, ...],
    across_models: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Say whether NEW should replace OLD. Each is a result's file, or a harness's id or sha."""
    bench = replace(open_bench(**flags), spending=Spending(max_cost))
    paths = [comparing.find_results(bench.project.root, ref) for ref in (old, new)]
    before, after = (results.read_results(path, _trusted(bench, keys)) for path in paths)
    require_comparable(before, after, across_models=across_models)
    for name, side in (("old", before), ("new", after)):
        say(f"{name}: {side.harness_id} ({side.harness_sha[:12]}). {side.summary()}", err=as_json)
    named = str(Path(corpus).resolve()) if corpus and Path(corpus).exists() else corpus
    found = comparing.compare(bench, before, after, reruns, named, partial(say, err=True), say_waiting)
    for flip in found.flips:
        say(f"{flip.task_id}: {flip.account}", err=as_json)
    why = {
        "ship": "goldens were gained, and none lost",
        "reject": "a regression",
        "no-change": "nothing gained or lost",
    }
    say(f"{found.decision}: {why[found.decision]}.", err=as_json)
    if as_json:
        verdict = {key: getattr(found, key) for key in ("decision", "gained", "lost", "noise")}
        click.echo(json.dumps({**verdict, **found.as_json()}, indent=2))
    return int(found.decision == "reject")


@command.command()
@options.stack(options.directory, evaluating.corpus, _case, options.as_json)
def check(corpus: str | None, ids: tuple[str, ...], as_json: bool, **flags: Any) -> int:
    """Show, with no model, that each golden fails untouched and passes with its solution."""
    bench = open_bench(**flags)
    cases = open_corpus(bench, corpus)
    if not isinstance(cases, Corpus):
        raise ConfigError("Golden tests state no solution to check.", "Name a corpus with --corpus.")
    cases = cases.only(ids) if ids else cases
    faults = {}
    with progress(len(cases.shas)) as finished:
        for case in cases.cases:
            fault = faults[case.id] = unsoundness(bench, cases, case)
            if fault is None:
                verdict = "only a judge can tell"
            elif fault:
                verdict = fault
            elif case.solution:
                verdict = "fails untouched, passes with its solution"
            else:
                verdict = "fails untouched"
            finished(f"{case.id}: {verdict}")
    found = {
        "sound": [id for id, fault in faults.items() if fault == ""],
        "unsound": [id for id, fault in faults.items() if fault],
        "unchecked": [id for id, fault in faults.items() if fault is None],
    }
    say(json.dumps(found) if as_json else ", ".join(f"{len(ids)} {word}" for word, ids in found.items()) + ".")
    return int(bool(found["unsound"]))


@command.command()
@options.directory
@click.option("--corpus", type=_FOLDER, help="The corpus to add to. By default .maf/goldens.")
@click.option("--ref", default="HEAD", help="Where in history to begin.")
@click.option("--limit", type=click.IntRange(1), default=20, help="How many goldens to add (20).")
@click.option("--max-commits", type=click.IntRange(1), default=1000, help="How far back to look (1000).")
@click.option("--timeout", "timeout_seconds", type=click.FloatRange(1), default=120, help="Seconds for a test run.")
@options.as_json
def mine(directory: Path, corpus: Path | None, as_json: bool, **limits: Any) -> int:
    """Make goldens of commits whose tests fail on the parent and pass on the commit."""
    from maf_ci.config.project import load_project
    from maf_ci.goldens.mine import mine

    repo = Repo.open(directory)
    folder = corpus or default_folder(repo.root)
    mined = mine(
        repo,
        load_project(repo).settings,
        folder,
        progress=lambda found, verdict: say(f"  {verdict}", err=True),
        say=partial(say, err=True),
        **limits,
    )
    is_empty = not (folder / "corpus.json").exists()
    if is_empty:
        way_on = (
            "No golden was found. A golden needs a small commit that changes both source and tests. "
            "Raise --max-commits, run `git fetch --unshallow`, or try `maf goldens run --corpus starter`."
        )
    else:
        named = f" --corpus {shlex.quote(str(corpus))}" if corpus else ""
        way_on = f"Corpus: {folder}\nMeasure the fix rate with `maf goldens run{named}`."
    say(f"{mined.summary}\n{way_on}", err=as_json)
    if as_json:
        click.echo(json.dumps({**vars(mined), "corpus": str(folder)}, indent=2))
    return int(is_empty)


def _conclude(bench: Bench, found: Results, path: Path, least: float, as_json: bool) -> int:
    assert bench.request.signer is not None
    write_atomically(path, found.signed(bench.request.signer))
    if bench.project.settings.memory.enabled and found.judged and not found.shard and found.adapter != REPLAY:
        verdicts = {task.task_id: task.passed for task in found.tasks if not task.error}
        record_goldens(state_of(bench), found.harness_sha, verdicts, found.adapter, found.model)
    say(f"{found.summary()}\nHarness {found.harness_id} ({found.harness_sha[:12]}). Result: {path}", err=as_json)
    if as_json:
        stored = found.model_dump(mode="json", exclude={"harness"})
        click.echo(json.dumps({**stored, **found.figures(), "path": str(path)}))
    if found.errors:
        return 3
    below_minimum = bool(found.tasks) and len(found.solved) / len(found.tasks) < least
    return 1 if below_minimum else 0


def _keep_report(bench: Bench, path: Path, trial: Trial) -> None:
    from maf_ci.report.stored import render_stored

    run = trial.runs[-1]
    page = render_stored(run.store, run.run_id, _trusted(bench, ()))
    write_atomically(path, page.encode())


def _trusted(bench: Bench, explicit: tuple[Path, ...]) -> list[Key]:
    own = [bench.request.signer.key] if bench.request.signer and not explicit else []
    return [*local_keys(bench.project.root, explicit), *own]
