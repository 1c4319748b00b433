"""`maf evolve`."""

import json
from dataclasses import replace
from typing import Any

import click

from maf_ci.cli import evaluating, options
from maf_ci.cli.evaluating import open_bench, open_corpus, say, say_waiting, state_of
from maf_ci.config.harness import Harness
from maf_ci.config.harness_store import FOLDER as HARNESSES
from maf_ci.config.harness_store import HarnessStore
from maf_ci.config.source import Checkout
from maf_ci.core.ids import new_run_id
from maf_ci.core.store import write_atomically
from maf_ci.goldens.results import FOLDER
from maf_ci.goldens.runner import CorpusRunner
from maf_ci.memory.evaluations import record_evolution_round
from maf_ci.meta.evolve.evidence import Round
from maf_ci.meta.evolve.loop import Bounds, Evolver, spending_for
from maf_ci.workspace.repo import Repo


@click.command()
@options.stack(options.directory, options.backend, options.governance, evaluating.corpus)
@click.option("--rounds", type=click.IntRange(1), default=Bounds.rounds, help="The most edits to try (10).")
@click.option("--patience", type=click.IntRange(1), default=Bounds.patience, help="Stop after so many rejections (3).")
@click.option("--approve-sensitive", is_flag=True, help="Also ship edits that would wait for a person.")
@options.stack(evaluating.attempts, evaluating.reruns, evaluating.jobs, evaluating.judge, evaluating.max_cost)
@options.as_json
def command(corpus: str | None, attempts: int, jobs: int, max_cost: float | None, as_json: bool, **flags: Any) -> int:
    """Let a model propose edits to the harness, and keep those that the goldens prove."""
    bounds = Bounds(**{name: flags.pop(name) for name in ("rounds", "patience", "reruns", "approve_sensitive")})
    bench = replace(open_bench(**flags), spending=spending_for(max_cost))
    root, start = bench.project.root, bench.project.harness
    Checkout(Repo(root)).require_on_disk(HARNESSES)
    store = HarnessStore(root)

    def keep(ended: Round, harness: Harness) -> None:
        aim = f"\n  The proposer's aim: {ended.aim}" if ended.aim else ""
        say(ended.line + aim, err=True)
        if bench.project.settings.memory.enabled:
            record_evolution_round(state_of(bench), harness.sha, ended.verdict, edit=ended.title, stage=ended.stage)
        if ended.verdict != "rejected":
            # The starting harness is stored too, so that it can be compared with and restored.
            store.save(start)
            store.save(harness)
        if ended.verdict == "shipped":
            store.set_current(harness)

    runner = CorpusRunner(
        open_corpus(bench, corpus), attempts, jobs, lambda result: say(f"  {result.line}", err=True), say_waiting
    )
    say(f"The first measurement, which each round may repeat: {runner.estimate(bench)}", err=True)
    found = Evolver(bench, runner, bounds, keep).run()
    assert bench.request.signer is not None
    path = root / FOLDER / f"evolution-{new_run_id()}.json"
    write_atomically(path, found.signed(bench.request.signer))
    old, new = found.start_sha[:12], found.harness_sha[:12]
    lines = [f"{found.outcome}: {found.stopped}", found.summary, f"Evidence: {path}"]
    if new != old:
        way_on = f"approve it with `maf harness set-current {new}`" if found.waiting else "commit .maf/harnesses"
        lines.append(f"Read `maf harness diff {old} {new}`, and {way_on}.")
    say("\n".join(lines), err=as_json)
    if as_json:
        click.echo(json.dumps({**found.as_json(), "path": str(path)}, indent=2))
    return {"error": 3, "needs-approval": 1}.get(found.outcome, 0)
