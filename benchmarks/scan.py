"""`maf scan` beside kingfisher and detect-secrets: whole processes, in turns, offline.

Usage: python benchmarks/scan.py [--rounds N] [--slow-rounds N] [--peers FOLDER]
"""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import string
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from maf_ci.security.formats import FORMATS
from maf_ci.workspace.repo import Repo

PEERS = {"kingfisher": "kingfisher-bin==2.14.0", "detect-secrets": "detect-secrets==1.5.0"}
MAF = Path(sysconfig.get_path("scripts"), "maf")
STDLIB = Path(sysconfig.get_path("stdlib"))
CORPUS_BYTES = 20_000_000
PLANTED = "planted.py"


@dataclass
class Contender:
    name: str
    command: list[str | Path]
    rounds: int
    goal: float | None = None
    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)

    def run(self, folder: Path) -> str:
        before, started = _children_cpu(), time.perf_counter()
        done = subprocess.run(self.command, cwd=folder, capture_output=True, text=True, check=False)
        self.wall.append(time.perf_counter() - started)
        self.cpu.append(_children_cpu() - before)
        output = done.stdout + done.stderr
        if PLANTED not in output:
            raise SystemExit(f"{self.name} did not report the planted token:\n{output[-2000:]}")
        return output


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def install(peers: Path, name: str) -> Path:
    scripts = peers / name / "bin"
    if not (scripts / name).exists():
        subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
        subprocess.run([scripts / "pip", "install", "-q", PEERS[name]], check=True)
    return scripts


def planted_line() -> str:
    """A token that all three know, so that each run proves that it scanned."""
    chance = random.Random(0)
    digits = ("".join(chance.choices(string.digits, k=12)) for _ in range(2))
    return f'SLACK = "xoxb-{"-".join(digits)}-{"".join(chance.choices(string.ascii_letters, k=24))}"\n'


def write_corpus(folder: Path) -> int:
    """The standard library in name order, repeated where it was installed without its tests."""
    sources = sorted(path for path in STDLIB.rglob("*.py") if "site-packages" not in path.parts)
    size = count = 0
    while size < CORPUS_BYTES:
        # The first line differs, or a scanner could skip a repeat.
        data = f"# {count}\n".encode() + sources[count % len(sources)].read_bytes()
        size += (folder / f"module{count}.py").write_bytes(data)
        count += 1
    (folder / PLANTED).write_text(planted_line())
    return count


def stage_change(folder: Path) -> None:
    """200 lines of ordinary code, added to a repository with a config."""
    repo = Repo(folder)
    repo.git("init")
    (folder / ".maf").mkdir()
    (folder / ".maf/config.yaml").write_text("checks:\n  - {name: tests, run: pytest}\n")
    shutil.copy(STDLIB / "textwrap.py", folder)
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")
    code = (STDLIB / "colorsys.py").read_text() + planted_line()
    padding = "".join(f"LIMIT_{number} = {number}\n" for number in range(200 - code.count("\n")))
    (folder / PLANTED).write_text(code + padding)
    repo.git("add", ".")


def race(title: str, folder: Path, maf: Contender, *peers: Contender) -> None:
    for number in range(maf.rounds):
        for contender in (maf, *peers):
            if number < contender.rounds:
                contender.run(folder)
    print(f"\n{title}\n\n| Scanner | Runs | Wall, s | CPU, s | maf/peer, wall | maf/peer, CPU | Goal |\n{'|---' * 7}|")
    ours = statistics.median(maf.wall), statistics.median(maf.cpu)
    for contender in (maf, *(peer for peer in peers if peer.wall)):
        wall, cpu = statistics.median(contender.wall), statistics.median(contender.cpu)
        ratios = f"{ours[0] / wall:.3f} | {ours[1] / cpu:.3f} | {contender.goal}" if contender.goal else "| |"
        print(f"| {contender.name} | {len(contender.wall)} | {wall:.3f} | {cpu:.3f} | {ratios} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--slow-rounds", type=int, default=1, help="for detect-secrets on the corpus: minutes each")
    parser.add_argument("--peers", type=Path, default=Path(".cache/peers"))
    arguments = parser.parse_args()
    # pip compiles the peers as it installs them. uv does not compile maf or its libraries, so their first run must.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    peers, rounds = arguments.peers.resolve(), arguments.rounds
    kingfisher, detect = install(peers, "kingfisher") / "kingfisher", install(peers, "detect-secrets")
    offline = ["--no-validate", "--no-update-check", "--git-history=none", f"--rule-cache-dir={peers}/kingfisher/rules"]
    plugins = subprocess.check_output([detect / "detect-secrets", "scan", "--list-all-plugins"]).split()
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as change:
        count = write_corpus(Path(corpus))
        # An untimed run fills kingfisher's rule cache and the page cache.
        warm = Contender("kingfisher", [kingfisher, "scan", ".", *offline], 1)
        rules = re.findall(r"Loaded (\d+) rules", warm.run(Path(corpus)))[0]
        race(
            f"Secrets in {CORPUS_BYTES // 10**6} MB of Python ({count} files)",
            Path(corpus),
            Contender(f"maf, {len({f.kind for f in FORMATS})} formats", [MAF, "scan", "--only", "secrets"], rounds),
            Contender(f"kingfisher, {rules} rules", warm.command, rounds, 0.67),
            Contender(
                f"detect-secrets, {len(plugins)} detectors",
                [detect / "detect-secrets", "scan", "--all-files", "--no-verify"],
                arguments.slow_rounds,
                0.02,
            ),
        )
        stage_change(Path(change))
        race(
            "A staged change of 200 lines of Python",
            Path(change),
            Contender("maf, all scanners", [MAF, "scan", "--staged"], rounds * 2),
            Contender("detect-secrets-hook", [detect / "detect-secrets-hook", "--no-verify", PLANTED], rounds * 2, 1),
        )


if __name__ == "__main__":
    main()
