"""Measures the tokens and calls of whole fixes: `python -m benchmarks.recall --help`.

CLONES is a folder that `python -m benchmarks.verdicts mine CLONES --file LIST` has mined. There are three lists, which
share no project. `projects-of-development.json` is for `gather`, `try` and `fit`; the weights come from 25 of its
projects. The others are held out from that, and are for `measure`: `projects.json` with three cases of each project,
and `projects-for-seeding.json` with `--kind seeded --cases 10`.

Results are appended, so an interrupted command goes on where it stopped.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.recall import cases, evidence
from benchmarks.recall.measure import lacking
from benchmarks.recall.measure import measure as measure_case
from benchmarks.verdicts.cases import append_line, read_lines
from maf_ci.config.context import ContextSettings
from maf_ci.context.brief import compose
from maf_ci.core.chat import estimate_tokens

GATHERED = "gathered.jsonl"
MAX_SKIPPED = 12
"""In one project."""

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_clones = click.argument("clones", type=_FOLDER)
_cache = click.option("--cache", type=_FOLDER, required=True, help="Holds the evidence.")
_results = click.option("--results", type=click.Path(dir_okay=False, path_type=Path), required=True, help="JSON lines.")
_kind = click.option("--kind", type=click.Choice(["real", "seeded"]), default="real", show_default=True)
_count = click.option("--cases", "count", default=3, show_default=True, help="For each project.")
_only = click.option("--only", multiple=True, default=["*"], help="A glob for projects. May be repeated.")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_clones
@_kind
@_count
@_only
@_results
def measure(clones: Path, kind: str, count: int, only: tuple[str, ...], results: Path) -> None:
    """Run `maf fix` on each case, with the true fix as the reply."""

    def work(case: cases.Case) -> dict | str:
        measured = measure_case(case)
        return measured if isinstance(measured, str) else asdict(measured)

    _for_each_case(clones, kind, count, only, results, work)


@main.command()
@_results
def report(results: Path) -> None:
    """Print the results as a Markdown table."""
    groups = defaultdict(list)
    for row in read_lines(results):
        if "skipped" not in row:
            groups[row["kind"], row["language"]].append(row)
            if row["kind"] == "real":
                groups["real", "all"].append(row)
    print("| Bugs | Language | Projects | Cases | Every line | Any line | Input tokens | Calls | First request |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for (kind, language), rows in sorted(groups.items()):
        cells = [kind, language, len({row["project"] for row in rows}), len(rows)]
        cells += [f"{statistics.mean(row[key] for row in rows):.0%}" for key in ("every_line", "any_line")]
        cells.append(f"{statistics.mean(sum(row['requests']) for row in rows):,.0f}")
        cells.append(f"{statistics.mean(len(row['requests']) for row in rows):.2f}")
        cells.append(f"{statistics.mean(row['requests'][0] for row in rows):,.0f}")
        print(f"| {' | '.join(map(str, cells))} |")


@main.command()
@_clones
@_kind
@_count
@_only
@_cache
def gather(clones: Path, kind: str, count: int, only: tuple[str, ...], cache: Path) -> None:
    """Run and trace each case's tests once, and keep what they showed."""
    cache.mkdir(parents=True, exist_ok=True)
    _for_each_case(clones, kind, count, only, cache / GATHERED, lambda case: evidence.gather(case, cache))


@main.command()
@_cache
def fit(cache: Path) -> None:
    """Fit the ranking's weights to the gathered cases, and write them into the package. It needs numpy."""
    from benchmarks.recall import fitting

    fitting.write_weights(fitting.examples(evidence.gathered(cache, _gathered_rows(cache))))


@main.command("try")
@_cache
def try_ranking(cache: Path) -> None:
    """Compose a first prompt for each gathered case, and print how large they are and how often they suffice."""
    groups = defaultdict(list)
    for case in evidence.gathered(cache, _gathered_rows(cache)):
        text = compose(case.code, case.evidence, (), lambda path: None, (), ContextSettings()).text
        holds_all = not lacking(text, case.root, case.places)
        groups[case.row["kind"], case.row["language"]].append((holds_all, estimate_tokens(text)))
    for (kind, language), tried in sorted(groups.items()):
        share, tokens = map(statistics.mean, zip(*tried, strict=True))
        print(f"{kind} {language}: {len(tried)} cases, every line in {share:.0%}, {tokens:,.0f} tokens of context")


def _gathered_rows(cache: Path) -> list[dict]:
    return [row for row in read_lines(cache / GATHERED) if "skipped" not in row]


def _for_each_case(
    clones: Path, kind: str, count: int, only: tuple[str, ...], results: Path, work: Callable[[cases.Case], dict | str]
) -> None:
    for project, origins in cases.mined_cases(clones).items():
        done = {row["id"]: row for row in read_lines(results) if (row["kind"], row["project"]) == (kind, project)}
        if not any(fnmatch(project, glob) for glob in only) or _has_enough(done, count):
            continue
        for case in cases.real(clones, origins) if kind == "real" else cases.seeded(clones, origins, seed=1):
            if case.id in done:
                continue
            outcome = work(case)
            outcome = {"skipped": outcome} if isinstance(outcome, str) else outcome
            done[case.id] = {"kind": kind, "language": case.language, "project": project, "id": case.id, **outcome}
            append_line(results, done[case.id])
            print(case.id, outcome, flush=True)
            if _has_enough(done, count):
                break


def _has_enough(done: dict[str, dict], count: int) -> bool:
    skipped = sum("skipped" in row for row in done.values())
    return len(done) - skipped >= count or skipped >= MAX_SKIPPED


if __name__ == "__main__":
    main()
