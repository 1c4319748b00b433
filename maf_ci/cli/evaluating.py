"""What `maf goldens` and `maf evolve` share: their flags, the bench, and the terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from maf_ci.cli import options
from maf_ci.config.backends import BackendSettings
from maf_ci.core.store import Store
from maf_ci.core.text import inert_log
from maf_ci.engine.interface.request import RunRequest
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.corpus import STARTER
from maf_ci.goldens.golden_tests import Goldens, load_goldens
from maf_ci.goldens.runner import DEFAULT_ATTEMPTS
from maf_ci.goldens.seesaw import DEFAULT_RERUNS
from maf_ci.report.progress import waiting_line
from maf_ci.workspace.pulse import Waiting
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import hide_state

corpus = click.option(
    "--corpus",
    help="A corpus's folder, `starter`, or a file or folder of golden tests. "
    "By default .maf/goldens, then tests/goldens, then the project's golden tests.",
)
judge = options.stack(
    click.option("--judge-adapter", help="The backend of llm-judge; by default the run's."),
    click.option("--judge-model", help="The model of llm-judge."),
)
attempts = click.option("--attempts", type=click.IntRange(1), default=DEFAULT_ATTEMPTS, help="The k of pass@k (2).")
jobs = click.option("-j", "--jobs", type=click.IntRange(1, 64), default=1, help="How many goldens run at once (1).")
reruns = click.option(
    "--reruns", type=click.IntRange(0), default=DEFAULT_RERUNS, help="The most reruns of a golden that flipped (5)."
)
max_cost = click.option("--max-cost", type=click.FloatRange(0, min_open=True), help="Spend no more, in US dollars.")


def open_bench(judge_adapter: str | None = None, judge_model: str | None = None, **flags: Any) -> Bench:
    bench = Bench.open(RunRequest(**flags))
    for warning in bench.project.warnings:
        say(f"warning: {warning}", err=True)
    return replace(bench, judge=BackendSettings(adapter=judge_adapter, model=judge_model))


def open_corpus(bench: Bench, named: str | None) -> Goldens:
    """A path is tried from the current folder, and then from the project."""
    here = named and named != STARTER and os.path.exists(named)
    return load_goldens(bench.project.root, str(Path(named).resolve()) if named and here else named)


def state_of(bench: Bench) -> Store:
    """The project's `.maf`, with its runtime state kept out of `git status`."""
    root = bench.project.root
    if (root / ".git").exists():
        hide_state(Repo(root))
    return Store(root / ".maf")


def say(text: str, *, err: bool = False) -> None:
    click.echo(inert_log(text), err=err)


def say_waiting(waiting: Waiting) -> None:
    # A progress bar takes sys.stderr over, to print above itself, and click would write past that.
    print(inert_log(waiting_line(waiting)), file=sys.stderr, flush=True)


@contextmanager
def progress(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function that takes the line for a finished golden. A terminal gets a bar, and a log gets counts."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2) as bar:
        task = bar.add_task("", total=total)

        def finished(line: str) -> None:
            bar.advance(task)
            count = "" if console.is_terminal else f"[{bar.tasks[0].completed:.0f}/{total}] "
            console.print(count + inert_log(line))

        yield finished
