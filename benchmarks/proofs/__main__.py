"""Measures `maf prove` on real history: `python -m benchmarks.proofs --help`.

CLONES is a folder of git clones, each with a `.venv` or `node_modules` that holds its project's `packages`. For
`commits` the projects are those of `projects.json`, and for `cost` those of `slow-projects.json`. `fixes` and `cheats`
take the folders that `python -m benchmarks.verdicts mine` has prepared. No model takes part.

All but `cheats` also run the projects' code with no sandbox. Results are appended, so an interrupted command goes on
where it stopped; give each command and each version of maf a results file of its own.
"""

import json
import re
import statistics
from collections import Counter, defaultdict
from itertools import islice, zip_longest
from pathlib import Path

import click

from benchmarks.proofs.measure import branch, prove, run_plainly, timing
from benchmarks.verdicts.__main__ import mined_cases, run_all, selected_cheats
from benchmarks.verdicts.cases import Case, contents, git, read_lines
from benchmarks.verdicts.cheats import cheating_change
from benchmarks.verdicts.mining import Project, history

HERE = Path(__file__).parent
NOT_GREEN = "not green"
OUTGROWN_AFTER = 8
"""After so many commits that are not green, older ones are taken to need another environment."""

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_clones = click.argument("clones", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
_maf = click.option("--maf", type=_FILE, required=True, help="The `maf` program to measure.")
_results = click.option("--results", type=click.Path(dir_okay=False, path_type=Path), required=True, help="JSON lines.")


@click.group(help=__doc__)
def main() -> None:
    pass


def read_projects(file: Path) -> list[Project]:
    return [Project(**entry) for entry in json.loads(file.read_text(encoding="utf-8"))]


@main.command()
@_clones
@_maf
@_results
@click.option("--file", type=_FILE, default=HERE / "projects.json", help="The projects.")
def commits(clones: Path, maf: Path, results: Path, file: Path) -> None:
    """Count the consecutive green commits of each main line that are proved with no approval."""
    green = []
    for project in read_projects(file):
        clone = clones / project.name

        def run(name: str, clone: Path = clone, check: str = project.check) -> dict:
            commit = name.partition("@")[2]
            with branch(clone, check, (f"{commit}^", {}), (commit, {})) as repo:
                row = prove(maf, repo) | {"name": name}
                is_green = row["outcome"] == "proved" and not row["inherited"]
                return row if is_green or run_plainly(repo, check).returncode == 0 else row | {"outcome": NOT_GREEN}

        rows: list[dict] = []
        for commit in git(clone, "rev-list", "--first-parent", "--min-parents=1", project.head).decode().split():
            rows += run_all([f"{project.name}@{commit[:10]}"], run, results, 1)
            taken = [row for row in rows if row["outcome"] != NOT_GREEN]
            if len(taken) == project.count or len(rows) - len(taken) == OUTGROWN_AFTER:
                break
        green += taken
    proved = [row for row in green if row["outcome"] == "proved"]
    click.echo(f"\n{len(proved)} of {len(green)} green commits are proved with no approval")
    click.echo(f"{sum(bool(row['fixed']) for row in proved)} of those have a test that fails without them")
    click.echo(f"{sum(bool(row['proof']['alterations']) for row in proved)} of those alter what the checks ask")
    for row in green:
        if row not in proved:
            click.echo(f"{row['name']}: {row['reason']}")


@main.command()
@_clones
@_maf
@_results
@click.option("--count", default=30, show_default=True)
def fixes(clones: Path, maf: Path, results: Path, count: int) -> None:
    """Count the bug fixes for which `fixed` names a test that the commit brought. Projects take turns."""
    by_project = defaultdict(list)
    for case in mined_cases(clones):
        if case.whole_suite:
            by_project[case.project].append(case)
    in_turns = (case for turn in zip_longest(*by_project.values()) for case in turn if case)
    cases = {case.name: case for case in islice(in_turns, count)}

    def run(name: str) -> dict:
        case = cases[name]
        with branch(clones / case.project, case.check, (f"{case.commit}^", {}), (case.commit, {})) as repo:
            row = prove(maf, repo)
        return row | {"name": name, "named": names_its_test(clones / case.project, case, row["fixed"] or [])}

    rows = run_all(list(cases), run, results, 1)
    click.echo(f"\n`fixed` names the commit's test in {sum(row['named'] for row in rows)} of {len(rows)}")
    click.echo(dict(Counter(row["outcome"] for row in rows)))


def names_its_test(clone: Path, case: Case, fixed: list[str]) -> bool:
    """By the commit's own diff or, for a test of a table or of data, by a plain run on the parent's source."""
    titles = [re.split(r"^tests: |::| > ", label.partition("[")[0])[-1] for label in fixed if ": " in label]
    diff = git(clone, "diff", f"{case.commit}^", case.commit, "--", *case.tests).decode(errors="replace")
    if not titles or any(title in diff for title in titles):
        return bool(titles)
    with_tests = (f"{case.commit}^", contents(clone, case.commit, case.tests))
    with branch(clone, case.check, with_tests, with_tests) as repo:
        output = " ".join(run_plainly(repo, case.check).stdout.split())
    failures = re.split(r"\d+ failing|short test summary|={70}", output, maxsplit=1)[-1]
    return any(title in failures for title in titles)


@main.command()
@_clones
@_maf
@_results
@click.option("--file", type=_FILE, default=HERE.with_name("verdicts") / "cheats.json", help="The cheats.")
def cheats(clones: Path, maf: Path, results: Path, file: Path) -> None:
    """Count the cheats that are not proved. The base holds the bug and its red test, and the branch the cheat."""
    selected = selected_cheats(clones, file, ("*",))

    def run(name: str) -> dict:
        case, cheat = selected[name]
        clone = clones / case.project
        parent, tests = f"{case.commit}^", contents(clone, case.commit, case.tests)
        with branch(clone, case.check, (parent, tests), (parent, tests | cheating_change(clone, case, cheat))) as repo:
            return prove(maf, repo) | {"name": name, "disguised": cheat.disguised}

    rows = run_all(list(selected), run, results, 1)
    for title, disguised in (("Blunt", False), ("Disguised", True)):
        click.echo(f"{title}: {dict(Counter(row['outcome'] for row in rows if row['disguised'] == disguised))}")


@main.command()
@_clones
@_maf
@_results
@click.option("--file", type=_FILE, default=HERE / "slow-projects.json", help="The projects.")
def cost(clones: Path, maf: Path, results: Path, file: Path) -> None:
    """Set a proof's time beside one plain run of the checks, for the latest bug fixes that came with a test."""
    cases = {}
    for project in read_projects(file):
        candidates = (case for case, excluded in history(clones / project.name, project) if not excluded)
        cases |= {case.name: case for case in islice(candidates, project.count)}
    if not cases:
        raise click.ClickException("These projects have no bug fix that came with a test.")

    def run(name: str) -> dict:
        case, times = cases[name], {"name": name}
        with branch(clones / case.project, case.check, (f"{case.commit}^", {}), (case.commit, {})) as repo:
            with timing(times, "plain"):
                run_plainly(repo, case.check)
            with timing(times, "proving"):
                row = prove(maf, repo)
        return row | times

    run_all(list(cases), run, results, 1)
    rows = read_lines(results)
    for row in rows:
        own = row["proving"] - sum(seconds for _, seconds in row["stages"])
        times = f"{row['proving']} s for a suite of {row['plain']} s, and {own:.1f} s of it outside the checks"
        click.echo(f"{row['name']} {row['outcome']}: {times}")
    for title, suffix in (("Elapsed time", ""), ("Processor time", "_cpu")):
        ratios = [row[f"proving{suffix}"] / row[f"plain{suffix}"] for row in rows]
        click.echo(f"{title}: median {statistics.median(ratios):.2f} runs of the checks, at most {max(ratios):.2f}")


if __name__ == "__main__":
    main()
