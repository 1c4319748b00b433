"""`python -m benchmarks.recall --help`. Results are appended, so an interrupted run goes on where it stopped."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from benchmarks.recall.cases import Case, historical, mutated
from benchmarks.recall.measure import measure

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_results = click.option("--results", type=click.Path(dir_okay=False, path_type=Path), required=True, help="JSON lines.")
_cases = click.option("--cases", default=20, show_default=True, help="For each project.")


@click.group()
def main() -> None:
    """Measures first-prompt recall. The `python` on PATH must be able to run the projects' tests."""


@main.command()
@click.argument("projects", nargs=-1, required=True, type=_FOLDER)
@click.option("--seed", default=1, show_default=True)
@_cases
@_results
def mutations(projects: tuple[Path, ...], seed: int, cases: int, results: Path) -> None:
    """Seeds faults in unpacked source distributions whose tests pass."""
    for project in projects:
        _run("mutations", project.name, mutated(project, seed), cases, results)


@main.command()
@click.argument("clones", nargs=-1, required=True, type=_FOLDER)
@click.option("--corpora", type=click.Path(resolve_path=True, path_type=Path), required=True, help="Keeps mined cases.")
@_cases
@_results
def history(clones: tuple[Path, ...], corpora: Path, cases: int, results: Path) -> None:
    """Mines real faults from git clones."""
    for clone in clones:
        _run("history", clone.name, historical(clone, corpora / clone.name, cases), cases, results)


@main.command()
@_results
def report(results: Path) -> None:
    """Prints the results as a Markdown table."""
    groups = defaultdict(list)
    for row in _rows(results):
        if "skipped" not in row:
            groups[row["kind"], False, row["project"]].append(row)
            groups[row["kind"], True, "**all**"].append(row)
    print("| Faults | Project | Cases | Every line | Any line | Traceback only | Mean tokens | Median seconds |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for (kind, _, project), rows in sorted(groups.items()):
        rates = [f"{statistics.mean(r[key] for r in rows):.0%}" for key in ("every_line", "any_line", "traceback_only")]
        tokens = statistics.mean(row["context_tokens"] for row in rows)
        seconds = statistics.median(row["context_seconds"] for row in rows)
        print(f"| {kind} | {project} | {len(rows)} | {' | '.join(rates)} | {tokens:,.0f} | {seconds:.1f} |")


def _run(kind: str, project: str, cases: Iterable[Case], wanted: int, results: Path) -> None:
    done = {row["id"]: row for row in _rows(results) if (row["kind"], row["project"]) == (kind, project)}
    for case in cases:
        if sum("skipped" not in row for row in done.values()) >= wanted:
            return
        if case.id not in done:
            measured = measure(case)
            outcome = {"skipped": measured} if isinstance(measured, str) else asdict(measured)
            done[case.id] = {"version": 1, "kind": kind, "project": project, "id": case.id, **outcome}
            with results.open("a") as file:
                print(json.dumps(done[case.id]), file=file)
            print(project, case.id, outcome, flush=True)


def _rows(results: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []


if __name__ == "__main__":
    main()
