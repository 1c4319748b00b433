"""How long `maf fix` takes to reach its first check: without the cache, in a first run, and in a second.

python -m benchmarks.onboarding.second_run [--source ADDRESS] [--rounds N] [--only OWNER/NAME ...]

The setup is the one that `maf init` writes. A commit edits a source file before the second run. The first check
prints the time, and the next runs some of the project's tests, which must pass in all three runs.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks.onboarding.clones import MAF, clone, environment, scripted

GOAL = 0.2


@dataclass(frozen=True)
class Project:
    """A commit of a public repository, with a file to edit and a command that needs the install."""

    commit: str
    source_file: str
    tests: str


PROJECTS = {
    "msiemens/tinydb": Project(
        "2283a2b556d5ef361b61bae8ed89c0ce0730d7c8", "tinydb/utils.py", "pytest -q tests/test_utils.py"
    ),
    "unjs/ufo": Project("11308c0bb5cb4a4bc3bfcbdc5c03177b097423e6", "src/query.ts", "pnpm vitest run test/query"),
}


def seconds_to_first_check(checkout: Path, scratch: Path, config: dict[str, object]) -> float:
    (checkout / ".maf/config.yaml").write_text(json.dumps(config))
    began = time.time()
    command = [*MAF, "fix", "--json", *scripted(scratch)]
    done = subprocess.run(command, cwd=checkout, env=environment(scratch), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    log = checkout / ".maf/runs" / json.loads(done.stdout)["runId"] / "events.jsonl"
    events = map(json.loads, log.read_text().splitlines())
    results = {one["name"]: one for event in events if event["type"] == "checks.ran" for one in event["results"]}
    if results["tests"]["status"] != "passed" or not results["tests"]["passedTests"]:
        raise SystemExit(results["tests"]["output"])
    return float(results["clock"]["output"]) - began


def one_round(source: str, name: str, project: Project) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory(prefix="maf-second-run-") as folder:
        scratch = Path(folder)
        checkout = scratch / name.partition("/")[2]
        clone(source, name, project.commit, checkout)
        subprocess.run([*MAF, "init"], cwd=checkout, env=environment(scratch), capture_output=True, check=True)
        setup = yaml.safe_load((checkout / ".maf/config.yaml").read_text())["setup"]
        checks = [{"name": "clock", "run": "date +%s.%N"}, {"name": "tests", "run": project.tests}]
        config: dict[str, object] = {"setup": setup, "checks": checks}
        uncached = seconds_to_first_check(checkout, scratch, {**config, "setupCacheMb": 0})
        first = seconds_to_first_check(checkout, scratch, config)
        with (checkout / project.source_file).open("a") as file:
            file.write("\n")
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        subprocess.run(["git", *identity, "commit", "-qm", "Edit", project.source_file], cwd=checkout, check=True)
        return uncached, first, seconds_to_first_check(checkout, scratch, config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="https://github.com/{owner}/{name}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(PROJECTS), default=list(PROJECTS))
    options = parser.parse_args()
    for name in options.only:
        rounds = [one_round(options.source, name, PROJECTS[name]) for _ in range(options.rounds)]
        uncached, first, second = map(statistics.median, zip(*rounds, strict=True))
        times = f"no cache {uncached:.2f} s, first {first:.2f} s, second {second:.2f} s"
        print(f"{name}: {times}; second to first {second / first:.2f} (goal {GOAL})", flush=True)


if __name__ == "__main__":
    main()
