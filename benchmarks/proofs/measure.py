"""Makes a real commit a branch in a throwaway repository, and gives that to the real `maf prove`."""

import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.verdicts.cases import ENVIRONMENTS, environment, git, put
from benchmarks.verdicts.measure import MAF_SECONDS, call_maf, read_log

Files = dict[str, bytes | None]


@contextmanager
def branch(clone: Path, check: str, base: tuple[str, Files], head: tuple[str, Files]) -> Iterator[Path]:
    """`main` and a branch on it. Each holds a commit's files, some files over those, and a config with this check."""
    config = json.dumps({"setup": "", "checks": [{"name": "tests", "run": check}]}).encode()
    # Beside the clones, since hard links cannot cross file systems.
    with tempfile.TemporaryDirectory(dir=clone.parent, prefix=".run-") as folder:
        Path(folder).chmod(0o755)  # The sandbox's user must be able to enter.
        repo = Path(folder) / clone.name
        git(Path(folder), "init", "-q", "-b", "main", clone.name)
        objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        put(repo, {".git/objects/info/alternates": objects, ".git/info/exclude": "\n".join(ENVIRONMENTS).encode()})
        for name, (commit, files) in (("main", base), ("change", head)):
            git(repo, "checkout", "-q", "-B", name)
            git(repo, "read-tree", "-u", "--reset", git(clone, "rev-parse", commit).decode().strip())
            put(repo, {**files, ".maf/config.yaml": config})
            git(repo, "add", "--force", "--all")
            git(repo, "commit", "-q", "--allow-empty", "-m", name)
        # The repository must stand alone, since the sandbox does not show the clone.
        git(repo, "repack", "-a", "-q")
        put(repo, {".git/objects/info/alternates": None})
        for name in ENVIRONMENTS:
            if (clone / name).is_dir():
                shutil.copytree(clone / name, repo / name, symlinks=True, copy_function=os.link)
        yield repo


def run_plainly(repo: Path, check: str) -> subprocess.CompletedProcess[str]:
    """Without maf, and so without a sandbox."""
    # As in a new CI job, no runner finds a cache from an earlier run.
    scratch = tempfile.mkdtemp(dir=repo.parent)
    variables = environment(repo) | {"CI": "true", "PYTHONDONTWRITEBYTECODE": "1", "TMPDIR": scratch}
    return subprocess.run(
        check,
        shell=True,
        cwd=repo,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=MAF_SECONDS,
    )


def prove(maf: Path, repo: Path) -> dict:
    """One row of results."""
    began = time.monotonic()
    done = call_maf(maf, repo, "prove", "--base", "main", "--json")
    result = json.loads(done.stdout)
    row = {name: result.get(name) for name in ("outcome", "reason", "fixed", "stillFailing", "inherited", "proof")}
    row |= {"seconds": round(time.monotonic() - began, 1), "stages": [], "refused": []}
    if result["runId"]:
        row |= read_log(repo / ".maf/runs" / result["runId"] / "events.jsonl")
    return row


@contextmanager
def timing(into: dict, name: str) -> Iterator[None]:
    """Records the seconds that passed, and those that child processes spent on a processor."""

    def clocks() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), children.ru_utime + children.ru_stime

    before = clocks()
    yield
    into[name], into[f"{name}_cpu"] = (round(end - start, 1) for start, end in zip(before, clocks(), strict=True))
