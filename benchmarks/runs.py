"""What a run costs beside mini-swe-agent, and how that grows.

Usage: python -m benchmarks.runs [--rounds N] [whole] [call] [repository] [models] [tenfold]
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from maf_ci.core.events import ChecksRan, ModelReplied, ToolCalled
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from tests.backends.server import ModelServer
from tests.github import jobs
from tests.github.fake.hub import FakeGitHub
from tests.support import BROKEN_CALC, CLEAN_REVIEW, FIXED_CALC, call, git, make_repo, write_script

PEER = "mini-swe-agent==2.4.6"
PEER_HOME = Path(".cache/peers/mini-swe-agent").resolve()
PEER_SCRIPT = Path(__file__).with_name("peer_agent.py").resolve()
CHECK = {"name": "sum", "run": "grep -q 'a + b' calc.py"}
FIX, DONE = call("fs.write", path="calc.py", content=FIXED_CALC), {"text": "Fixed the sign."}
READ = call("fs.read", path="calc.py")
# What a run has loaded before its first request, with the collector held back as the `maf` command holds it.
IMPORTS = "import gc; gc.disable(); import maf_ci.engine.runs.entry, genai_prices, openai.resources.chat; gc.freeze()"


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    output: str


def measure(command: Sequence[object], repo: Path, variables: Mapping[str, str] = {}) -> Measured:
    home = str(repo.parent)
    env = {"PATH": os.environ["PATH"], "HOME": home, "MSWEA_GLOBAL_CONFIG_DIR": home}
    env |= {"MSWEA_SILENT_STARTUP": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True", **variables}
    # A child's peak memory starts at its parent's, so a fresh, small process does the measuring.
    meter = "import os,sys,time;t=time.time();_,s,u=os.wait4(os.spawnv(1,sys.argv[1],sys.argv[1:]),0);"
    meter += "print(time.time()-t,u.ru_maxrss/1024);sys.exit(bool(s))"
    done = subprocess.run([sys.executable, "-Sc", meter, *map(str, command)], cwd=repo, env=env, capture_output=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode()[-2000:]}")
    output, _, figures = done.stdout.decode().strip().rpartition("\n")
    seconds, megabytes = map(float, figures.split())
    return Measured(seconds, megabytes, output)


def maf_fix(repo: Path, *flags: object) -> tuple[Measured, RunRecord]:
    measured = measure([sys.executable, "-m", "maf_ci", "fix", "--json", *flags], repo)
    result = json.loads(measured.output)
    if result["outcome"] != "fixed":
        sys.exit(f"The run ended {result['outcome']}: {result['reason']}")
    return measured, Store(repo / ".maf").record(result["runId"])


def scripted(repo: Path, coder: Sequence[object]) -> tuple[Measured, RunRecord]:
    script = write_script(repo.parent / "script.json", coder=coder, security=[CLEAN_REVIEW] * 20)
    return maf_fix(repo, "--script", script)


@contextmanager
def repository(files: dict[str, str] | None = None, **config: Any) -> Iterator[Path]:
    maf = {
        ".maf/config.yaml": json.dumps({"checks": [CHECK], "budget": {"maxTokens": 10**9}, **config}),
        ".maf/roles.yaml": json.dumps({"roles": [{"role": "coder", "maxToolIterations": 2000}]}),
    }
    with tempfile.TemporaryDirectory() as folder:
        yield make_repo(Path(folder, "repo"), {**BROKEN_CALC, **maf, **(files or {})})


def peer_python() -> Path:
    if not (PEER_HOME / "bin/mini").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER_HOME], check=True)
        subprocess.run([PEER_HOME / "bin/pip", "install", "-q", PEER], check=True)
    return PEER_HOME / "bin/python"


def compare(work: str, ours: Sequence[float], theirs: Sequence[float], unit: str, goal: float) -> None:
    mine, other = median(ours), median(theirs)
    print(f"{work}: {mine:.3g} {unit} against {other:.3g} {unit}, ratio {mine / other:.2f} (goal: at most {goal})")


def whole(rounds: int) -> None:
    """Each makes 45 reads and 5 writes, one to a turn."""
    notes = [call("fs.write", path=f"note{number}.txt", content="Note\n") for number in range(4)]
    commands = ["cat calc.py"] * 45 + [f"echo Note > note{number}.txt" for number in range(4)]
    commands.append("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; sed -i 's/a - b/a + b/' calc.py")
    ours, theirs, loading = [], [], []
    for _ in range(rounds):
        with repository() as repo, ModelServer([*[READ] * 45, *notes, FIX, DONE, CLEAN_REVIEW]) as server:
            ours.append(maf_fix(repo, "-a", "openai", "-m", "instant", "--base-url", server.url_for("openai"))[0])
            loading.append(measure([sys.executable, "-c", IMPORTS], repo, {"PYDANTIC_DISABLE_PLUGINS": "__all__"}))
        with repository() as repo, ModelServer([call("bash", command=command) for command in commands]) as server:
            theirs.append(measure([peer_python(), PEER_SCRIPT, "server", server.url_for("openai")], repo))
    compare("50 calls, wall", [one.seconds for one in ours], [one.seconds for one in theirs], "s", 0.25)
    compare("Its imports alone", [one.seconds for one in loading], [one.seconds for one in theirs], "s", 0.25)
    compare("50 calls, peak memory", [one.megabytes for one in ours], [one.megabytes for one in theirs], "MB", 0.7)


def call_cost(rounds: int) -> None:
    """A whole turn: the scripted reply, the governed read, and both events written."""
    ours: dict[int, list[float]] = {100: [], 1000: []}
    theirs = []
    for _ in range(rounds):
        with repository() as repo:
            for count, times in ours.items():
                calls = scripted(repo, [*[READ] * (count + 1), FIX, DONE])[1].all(ToolCalled)
                times.append((calls[count].at - calls[0].at) / count * 1000)
            theirs.append(float(measure([peer_python(), PEER_SCRIPT, "steps", 100], repo).output) * 10)
    for count, times in ours.items():
        compare(f"One more call, over {count}", times, theirs, "ms", 0.33)


def repository_size(rounds: int) -> None:
    own: dict[int, list[float]] = {}
    for size in (5000, 50_000):
        files = {f"pkg{n // 100}/mod{n}.py": f"def function_{n}(x):\n    return x + {n}\n" * 20 for n in range(size)}
        own[size], adding = [], []
        with repository(files) as repo:
            git(repo, "gc", "-q")
            for number in range(rounds):
                measured, record = scripted(repo, [FIX, DONE])
                checks = sum(result.duration_ms for ran in record.all(ChecksRan) for result in ran.results)
                own[size].append(measured.seconds - checks / 1000)
                began = time.perf_counter()
                git(repo, "worktree", "add", "-q", "--detach", repo.parent / f"tree{number}")
                adding.append(time.perf_counter() - began)
                git(repo, "worktree", "remove", repo.parent / f"tree{number}")
    compare("Own time, 50,000 files against 5,000", own[50_000], own[5000], "s", 10)
    compare("Own time, 50,000 files against git worktree add", own[50_000], adding, "s", 2)


def model_calls(_: int) -> None:
    lint = {"name": "lint", "run": "ruff check --select F .", "fix": "ruff check --select F --fix ."}
    with repository({"calc.py": f"import os\n{FIXED_CALC}"}, checks=[lint]) as repo:
        print(f"Model calls for a lint failure: {len(maf_fix(repo)[1].all(ModelReplied))} (goal: 0)")
    with repository() as repo:
        reply = {"calls": FIX["calls"] + call("task.finish", summary=DONE["text"])["calls"]}
        calls = len(scripted(repo, [reply])[1].all(ModelReplied))
        print(f"Model calls for a bug that the first reply fixes: {calls} (goal: at most 2)")


def fix_after_comments(count: int) -> Measured:
    """The whole action. Its own comment and its review thread are among as many of each kind."""
    with tempfile.TemporaryDirectory() as folder, FakeGitHub(Path(folder), jobs.main_files()) as hub:
        number, remark = hub.open_pull(jobs.BROKEN), "A remark of some length. " * 40
        for _ in range(count):
            hub.comment(number, remark)
            hub.review_comment(number, remark, path="answer.txt", line=2)
        thread = {"path": "answer.txt", "line": 2, "in_reply_to_id": hub.review_comments[-1]["id"]}
        variables = jobs.start(hub, hub.review_comment(number, "/maf fix", **thread), replies=jobs.plan())
        return measure([sys.executable, "-m", "maf_ci", "action"], Path(variables["GITHUB_WORKSPACE"]), variables)


def tenfold(rounds: int) -> None:
    def show(work: str, runs: Sequence[Measured]) -> None:
        print(f"{work}: {median(one.seconds for one in runs):.2f} s, {median(one.megabytes for one in runs):.0f} MB")

    def line(work: str, coder: Sequence[object], **config: Any) -> None:
        with repository(**config) as repo:
            show(work, [scripted(repo, coder)[0] for _ in range(rounds)])

    for lines in (500, 5000):
        content = "".join(f"LIMIT_{number} = {number}\n" for number in range(lines))
        line(f"A diff of {lines:,} lines", [call("fs.write", path="limits.py", content=content), FIX, DONE])
    for lines in (100_000, 1_000_000):
        line(f"{lines:,} lines of test output", [FIX, DONE], checks=[{**CHECK, "run": f"seq {lines}; {CHECK['run']}"}])
    for turns in (50, 500):
        line(f"A transcript of {turns} turns", [*[READ] * turns, FIX, DONE])
    for count in (100, 1000):
        show(f"{count:,} comments and as many review comments", [fix_after_comments(count) for _ in range(rounds)])


def main() -> None:
    parts = {
        "whole": whole,
        "call": call_cost,
        "repository": repository_size,
        "models": model_calls,
        "tenfold": tenfold,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    # pip compiles the peer when it installs it, but not an editable maf.
    compileall.compile_dir("maf_ci", quiet=1)
    # A large commit would start a collection in the background, in the middle of a measurement.
    os.environ["GIT_CONFIG_PARAMETERS"] = "'gc.auto=0'"
    for name in options.parts or parts:
        parts[name](options.rounds)


if __name__ == "__main__":
    main()
