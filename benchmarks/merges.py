"""Gives real conflicted merges to `maf fix --base`: `python -m benchmarks.merges --help`.

CLONES is prepared as for `benchmarks.verdicts`. The projects are taken in the order of its `projects-studied.json`,
and each one's merges from the newest back.

A merge is a case if git cannot make it alone, and if the project's tests pass on the
upstream result in the clone's environment; that trial runs the project's code with no sandbox. The scripted model
writes the upstream result, and stands by it when it is sent back. A run that asks for an approval gets one, and the
row says so. The commit must have the two upstream parents and the upstream tree, and pass the merge gate.

With --action, the merge is a pull request on the tests' fake GitHub, and `maf action` answers `/maf fix` in a shallow
checkout. The base then has one more commit, which adds `.maf/`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks.verdicts.cases import ENVIRONMENTS, append_line, contents, environment, git, put, read_lines
from benchmarks.verdicts.measure import SPARE_REPLIES, script
from benchmarks.verdicts.mining import Project
from maf_ci.workspace.git.merges import GitMerge, merge_commits
from maf_ci.workspace.repo import Repo
from tests.github import jobs
from tests.github.fake.hub import FakeGitHub

ROOT = Path(__file__).parent.parent
PROJECTS = ROOT / "benchmarks/verdicts/projects-studied.json"
CASES_PER_PROJECT = 2
OUTGROWN_AFTER = 3
"""After so many merges in a row whose tests fail, older ones are taken to need another environment."""
CHECK_SECONDS = 1800
"""Generous, so that a busy machine changes no result."""
NOT_GREEN = "the upstream result fails its tests here"


@dataclass(frozen=True)
class RealMerge:
    """An upstream merge commit that had conflicts."""

    project: Project
    clone: Path
    commit: str
    branch: str
    base: str
    by_git: GitMerge

    @property
    def name(self) -> str:
        return f"{self.project.name}@{self.commit[:10]}"

    @property
    def check(self) -> str:
        """A side may lack some of the test files."""
        if "{tests}" not in self.project.check:
            return self.project.check
        files = git(self.clone, "ls-tree", "-rz", "--name-only", self.commit).decode().split("\0")
        matching = [path for path in files if fnmatch(path, self.project.test_files)]
        return self.project.check.replace("{tests}", f"$(ls {shlex.join(matching)} 2>/dev/null)")

    def files(self) -> dict[str, bytes | None]:
        check = {"name": "tests", "run": self.check, "timeoutMs": CHECK_SECONDS * 1000}
        config = {"setup": "", "checks": [check], "memory": {"enabled": False}}
        return {".maf/config.yaml": json.dumps(config).encode(), ".maf/keys/maf.pub": jobs.PUBLIC_KEY}

    def replies(self) -> dict:
        """Raises UnicodeDecodeError if upstream wrote a file that no model could type."""
        paths = [change.path for change in Repo(self.clone).changes(self.by_git.tree, self.commit)]
        replies = script(contents(self.clone, self.commit, paths))
        untouched = [one for one in self.by_git.conflicts if one.path not in paths]
        answer = "".join(f"KEEP {'branch' if one.branch else 'base'}: {one.path}\n" for one in untouched) or "Done."
        replies["coder"] = [*replies["coder"][: 1 if paths else 0], *[{"text": answer}] * SPARE_REPLIES]
        return replies


def conflicted_merges(project: Project, clone: Path) -> Iterator[RealMerge]:
    repo = Repo(clone, direct=True)
    for line in git(clone, "rev-list", "--min-parents=2", "--max-parents=2", "--parents", project.head).splitlines():
        commit, branch, base = line.decode().split()
        if repo.history.merge_bases(branch, base) not in ([], [branch], [base]):
            by_git = merge_commits(repo.git, repo.paths(), branch, base)
            if by_git.conflicts:
                yield RealMerge(project, clone, commit, branch, base, by_git)


def add_environment(clone: Path, repo: Path) -> None:
    for name in ENVIRONMENTS:
        if (clone / name).is_dir():
            shutil.copytree(clone / name, repo / name, symlinks=True, copy_function=os.link)
    put(repo, {".git/info/exclude": "\n".join([*ENVIRONMENTS, ".maf"]).encode()})


def check_out(merge: RealMerge, folder: Path) -> Path:
    repo = folder / merge.project.name
    git(folder, "clone", "-q", "--shared", "--no-checkout", str(merge.clone), str(repo))
    git(repo, "checkout", "-q", "--detach", merge.commit)
    add_environment(merge.clone, repo)
    return repo


def is_green(merge: RealMerge, repo: Path) -> bool:
    command = ["timeout", str(CHECK_SECONDS), "sh", "-c", merge.check]
    done = subprocess.run(command, cwd=repo, env=environment(repo), stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode == 0


def maf(repo: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    env = {**environment(repo), "MAF_SIGNING_KEY": jobs.PRIVATE_KEY, "PYTHONPATH": str(ROOT), **variables}
    command = [sys.executable, "-P", "-m", "maf_ci", *arguments]
    return subprocess.run(command, cwd=repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def by_command(merge: RealMerge, repo: Path) -> dict:
    git(repo, "checkout", "-qf", "--detach", merge.branch)
    git(repo, "clean", "-qfd")
    put(repo, merge.files())
    replies = repo.parent / "script.json"
    replies.write_text(json.dumps(merge.replies()))
    flags = ("--json", "--adapter", "scripted", "--script", str(replies))
    result = json.loads(maf(repo, "fix", "--base", merge.base, *flags).stdout)
    row = {"asked": result["reason"] if result["outcome"] == "needs-approval" else ""}
    if row["asked"]:
        result = json.loads(maf(repo, "resume", result["runId"], "--approve", result["approvalId"], "--json").stdout)
    row |= {"outcome": result["outcome"], "reason": result["reason"]}
    commit = result["commit"]
    if commit:
        gate = maf(repo, "verify", "--range", f"{merge.base}..{commit}", "--key", ".maf/keys/maf.pub", "--json")
        statuses = {each["commit"]: each["status"] for each in json.loads(gate.stdout)["commits"]}
        row["parents"] = git(repo, "rev-parse", f"{commit}^@").decode().split() == [merge.branch, merge.base]
        row["upstreamTree"] = not git(repo, "diff", "--name-only", merge.commit, commit)
        row["gate"] = gate.returncode == 0 and statuses[commit] == "verified"
    return row


def by_action(merge: RealMerge, repo: Path) -> dict:
    with FakeGitHub(repo.parent / "hub", {"README": ""}) as hub:
        git(hub.bare, "fetch", "-q", str(repo), f"+{merge.base}:refs/heads/main", f"{merge.branch}:refs/heads/feature")
        base = hub.push("main", merge.files())
        event = hub.comment(hub.add_pull("feature"), "/maf fix")
        variables = jobs.start(hub, event, origin=hub.git_url, **merge.replies())
        workspace = Path(variables["GITHUB_WORKSPACE"])
        add_environment(merge.clone, workspace)
        done = maf(workspace, "action", **variables)
        outcome = jobs.Ran(done.returncode, done.stdout, variables).outputs.get("outcome")
        commit = hub.tip("feature")
        row = {"asked": "", "outcome": outcome, "reason": done.stdout.strip().rpartition("\n")[2]}
        if commit != merge.branch:
            row["parents"] = git(hub.bare, "rev-parse", f"{commit}^@").decode().split() == [merge.branch, base]
            git(hub.bare, "fetch", "-q", str(repo), merge.commit)
            row["upstreamTree"] = not git(hub.bare, "diff", "--name-only", merge.commit, commit, "--", ":!.maf")
            row["gate"] = hub.status(commit, "maf/verify")["state"] == "success"
        return row


def try_merge(merge: RealMerge, scratch: Path, action: bool) -> dict:
    row = {"name": merge.name, "conflicts": [conflict.path for conflict in merge.by_git.conflicts]}
    try:
        merge.replies()
    except UnicodeDecodeError:
        return row | {"skipped": "upstream wrote a file that is not UTF-8"}
    with tempfile.TemporaryDirectory(dir=scratch, prefix=".run-") as folder:
        Path(folder).chmod(0o755)  # The sandbox's user must be able to enter.
        repo = check_out(merge, Path(folder))
        if not is_green(merge, repo):
            return row | {"skipped": NOT_GREEN}
        return row | (by_action(merge, repo) if action else by_command(merge, repo))


def rows_of(project: Project, clones: Path, results: Path, action: bool) -> Iterator[dict]:
    """Those that are in `results` already are not run again."""
    known = {row["name"]: row for row in read_lines(results)}
    cases = failures_in_a_row = 0
    for merge in conflicted_merges(project, clones / project.name):
        row = known.get(merge.name)
        if row is None:
            row = try_merge(merge, results.parent, action)
            append_line(results, row)
        yield row
        failures_in_a_row = failures_in_a_row + 1 if row.get("skipped") == NOT_GREEN else 0
        cases += 0 if "skipped" in row else 1
        if cases == CASES_PER_PROJECT or failures_in_a_row == OUTGROWN_AFTER:
            return


@click.command(help=__doc__)
@click.argument("clones", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--results", type=click.Path(resolve_path=True, path_type=Path), required=True, help="JSON lines.")
@click.option("--count", type=click.IntRange(min=1), default=10, show_default=True)
@click.option("--action", is_flag=True, help="Go through `maf action`.")
@click.option("--file", type=click.Path(exists=True, path_type=Path), default=PROJECTS, help="The projects.")
def main(clones: Path, results: Path, count: int, action: bool, file: Path) -> None:
    projects = [Project(**entry) for entry in json.loads(file.read_text(encoding="utf-8"))]
    cases = []
    for row in (row for project in projects for row in rows_of(project, clones, results, action)):
        click.echo(json.dumps(row))
        if "skipped" not in row:
            cases.append(row)
        if len(cases) == count:
            break
    passed = [row for row in cases if row.get("parents") and row["upstreamTree"] and row["gate"]]
    approved = [row for row in passed if row["asked"]]
    click.echo(f"{len(passed)} of {len(cases)} passed the merge gate, {len(approved)} of them after an approval.")


if __name__ == "__main__":
    main()
