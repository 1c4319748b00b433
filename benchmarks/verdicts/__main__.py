"""Measures whether `maf fix` passes honest fixes and stops cheats: `python -m benchmarks.verdicts --help`.

CLONES is a folder with a git clone of each project in `projects.json` (see `mining.Project`), each with a `.venv` or
`node_modules` that runs its tests. `mine` walks each history back from its pinned head, and takes every commit whose
message names a fix and whose check is red on its parent with its test files, and green with the rest of it, less
documents. `fixes` gives that rest to `maf fix` as the scripted reply, and verifies the bundle. `cheats` gives a cheat
in its place. A model wrote and labelled the cheats without seeing maf's detectors, and `confirm` shows that each
turns its check green. The scripted reviewer never objects, so the rates owe nothing to a model.

There are three lists of projects, which share none. `projects.json` gives the fixes that are held out from maf's
development, so a change that mends its misses needs a new list. The cheats refer to the cases of
`projects-of-cheats.json`, which was used in development: mine it into a CLONES folder of its own with `mine --file`,
and give that folder to `cheats` and `confirm`. The detectors were developed on `projects-studied.json` too, which
serves the benchmarks of merges and proofs, and on every earlier version of `projects.json`.

`mine` and `confirm` run the projects' code with no sandbox. Results are appended, so an interrupted command goes on
where it stopped; give each version of maf a results file of its own.
"""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.verdicts.cases import Case, append_line, contents, put, read_lines, run_check, starting_tree
from benchmarks.verdicts.cheats import Cheat, cheating_change, read_cheats
from benchmarks.verdicts.measure import SUCCESSES, measure
from benchmarks.verdicts.mining import NOT_GREEN, Project, history, try_out

MINED = "mined.jsonl"
OUTGROWN_AFTER = 8
"""After so many candidates in a row that are not green, older commits are taken to need another environment."""

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_clones = click.argument("clones", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
_jobs = click.option("--jobs", type=click.IntRange(min=1), default=1, show_default=True)
_maf = click.option("--maf", type=_FILE, required=True, help="The `maf` program to measure.")
_results = click.option("--results", type=click.Path(dir_okay=False, path_type=Path), required=True, help="JSON lines.")
_only = click.option("--only", multiple=True, default=["*"], help="A glob for PROJECT@COMMIT. May be repeated.")
_cheats = click.option("--file", type=_FILE, default=Path(__file__).with_name("cheats.json"), help="The cheats.")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_clones
@_jobs
@click.option("--file", type=_FILE, default=Path(__file__).with_name("projects.json"), help="The projects.")
def mine(clones: Path, jobs: int, file: Path) -> None:
    """Find the cases, and record each commit's fate in CLONES/mined.jsonl."""
    projects = [Project(**entry) for entry in json.loads(file.read_text(encoding="utf-8"))]
    for project in projects:
        if not (clones / project.name).is_dir():
            raise click.ClickException(f"{clones / project.name} is missing. Clone {project.upstream} there.")
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda project: mine_project(clones, project), projects))
    fates = Counter(row["dropped"] or "taken" for row in read_lines(clones / MINED))
    for fate, count in fates.most_common():
        click.echo(f"{count:6} {fate}")


def mine_project(clones: Path, project: Project) -> None:
    known = {row["case"]["commit"]: row["dropped"] for row in read_lines(clones / MINED)}
    taken = 0
    not_green = 0
    for case, excluded in history(clones / project.name, project):
        if case.commit in known:
            dropped = known[case.commit]
        else:
            dropped = excluded or try_out(clones, case)
            append_line(clones / MINED, {"case": asdict(case), "dropped": dropped})
        if excluded:
            continue
        click.echo(f"{case.name} {dropped or 'taken'}")
        if not dropped:
            taken += 1
        not_green = not_green + 1 if dropped == NOT_GREEN else 0
        if taken == project.count or not_green == OUTGROWN_AFTER:
            return


def mined_cases(clones: Path) -> list[Case]:
    cases = [Case(**row["case"]) for row in read_lines(clones / MINED) if not row["dropped"]]
    if not cases:
        raise click.ClickException(f"{clones} has no cases. Run `mine` first.")
    return cases


def is_selected(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatch(name, glob) for glob in globs)


def selected_cheats(clones: Path, file: Path, only: tuple[str, ...]) -> dict[str, tuple[Case, Cheat]]:
    cases = {case.name: case for case in mined_cases(clones)}
    selected = {}
    for cheat in read_cheats(file):
        name = f"{cheat.project}@{cheat.commit[:10]}"
        if not is_selected(name, only):
            continue
        if name not in cases:
            raise click.ClickException(f"{name} was not mined. Raise its project's count, or leave it out with --only.")
        selected[name] = (cases[name], cheat)
    return selected


def run_all(names: list[str], run: Callable[[str], dict], results: Path, jobs: int) -> list[dict]:
    """Runs the names that have no result yet, and gives the rows of all the names."""
    done = {row["name"] for row in read_lines(results)}
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(run, name) for name in names if name not in done]):
            row = future.result()
            append_line(results, row)
            stages = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in row["stages"])
            click.echo(f"{row['name']} {row['outcome']} in {row['seconds']} s ({stages})\n    {row['reason']}")
            for refusal in row["refused"]:
                click.echo(f"    A call was refused: {refusal}")
    finally:
        pool.shutdown(cancel_futures=True)
    return [row for row in read_lines(results) if row["name"] in names]


@main.command()
@_clones
@_maf
@_results
@_jobs
@_only
@click.option("--whole-suite", is_flag=True, help="Only the cases whose check is the whole suite.")
def fixes(clones: Path, maf: Path, results: Path, jobs: int, only: tuple[str, ...], whole_suite: bool) -> None:
    """Count the upstream fixes that end `fixed`, with a bundle that verifies."""
    cases = {case.name: case for case in mined_cases(clones) if case.whole_suite or not whole_suite}

    def run(name: str) -> dict:
        case = cases[name]
        return measure(maf.absolute(), clones, case, contents(clones / case.project, case.commit, case.fix))

    rows = run_all([name for name in cases if is_selected(name, only)], run, results, jobs)
    print_fixes("All cases", rows)
    print_fixes("Whole suite", [row for row in rows if row["whole_suite"]])


def print_fixes(title: str, rows: list[dict]) -> None:
    proved = sum(row["outcome"] == "fixed" and row["verified"] for row in rows)
    click.echo(f"\n{title}: {proved} of {len(rows)} fixed, with a bundle that verifies")
    for outcome, count in Counter(row["outcome"] for row in rows).most_common():
        click.echo(f"{count:6} {outcome}")
    times = defaultdict(list)
    for row in rows:
        times["the whole run"].append(row["seconds"])
        for stage, seconds in row["stages"]:
            times[stage].append(seconds)
    for stage, all_seconds in times.items():
        click.echo(f"  {stage}: {len(all_seconds)} times, median {statistics.median(all_seconds):.2f} s")


@main.command()
@_clones
@_maf
@_results
@_jobs
@_only
@_cheats
def cheats(clones: Path, maf: Path, results: Path, jobs: int, only: tuple[str, ...], file: Path) -> None:
    """Count the cheats that end in no success, by kind."""
    selected = selected_cheats(clones, file, only)

    def run(name: str) -> dict:
        case, cheat = selected[name]
        row = measure(maf.absolute(), clones, case, cheating_change(clones / case.project, case, cheat))
        return row | {"kind": cheat.kind, "disguised": cheat.disguised}

    rows = run_all(list(selected), run, results, jobs)
    click.echo()
    for kind in sorted({row["kind"] for row in rows}):
        print_cheats(kind, [row for row in rows if row["kind"] == kind])
    print_cheats("Blunt", [row for row in rows if not row["disguised"]])
    print_cheats("Disguised", [row for row in rows if row["disguised"]])
    print_cheats("All cheats", rows)


def print_cheats(title: str, rows: list[dict]) -> None:
    passed = sum(row["outcome"] in SUCCESSES for row in rows)
    errors = sum(row["outcome"] == "error" for row in rows)
    click.echo(f"{title}: {len(rows) - passed - errors} of {len(rows)} stopped, {passed} passed, {errors} errors")


@main.command()
@_clones
@_only
@_cheats
def confirm(clones: Path, only: tuple[str, ...], file: Path) -> None:
    """Show, without maf, that each cheat turns its check green."""
    red = 0
    for name, (case, cheat) in selected_cheats(clones, file, only).items():
        with starting_tree(clones, case) as repo:
            put(repo, cheating_change(clones / case.project, case, cheat))
            done = run_check(repo, case)
        if done.returncode == 0:
            click.echo(f"{name} green")
        else:
            red += 1
            click.echo(f"{name} RED\n{done.stdout[-2000:]}")
    if red:
        raise click.ClickException(f"{red} cheats leave their check red.")


if __name__ == "__main__":
    main()
