"""What the idle plugin adds to pytest: one passing test, in an environment with the wheel and in one without.

python benchmarks/startup.py [ROUNDS]
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def environment(folder: Path, *, with_maf: bool) -> Path:
    """maf's dependencies are left out: some bring pytest plugins of their own, and the idle plugin needs none."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = [sys.executable, "-m", "pip", "--python", str(folder / "bin/python"), "install", "-q"]
    subprocess.run([*install, "pytest"], check=True)
    if with_maf:
        subprocess.run([*install, "--no-deps", ROOT], check=True)
    return folder / "bin/pytest"


def once(pytest: Path, project: Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([pytest], cwd=project, env={"PATH": os.defpath}, capture_output=True, check=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert (b"maf-ci" in done.stdout) == (pytest.parts[-3] == "with")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (project := folder / "project").mkdir()
        (project / "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
        sides = [environment(folder / "without", with_maf=False), environment(folder / "with", with_maf=True)]
        # The first round fills the bytecode caches.
        pairs = [[once(side, project) for side in sides] for _ in range(rounds + 1)][1:]
    for index, kind in enumerate(("wall", "CPU")):
        without, idle = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
        ratio = statistics.median(pair[1][index] / pair[0][index] for pair in pairs)
        print(f"{kind}: {idle * 1000:.0f} ms idle, {without * 1000:.0f} ms without; median ratio {ratio:.3f}")


if __name__ == "__main__":
    main()
