"""Memory and time of `maf goldens run` over many scripted cases, read while its progress bar runs. Linux only.

python benchmarks/corpus.py [CASES]
"""

import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = {
    "coder": [{"calls": [{"tool": "fs.write", "input": {"path": "answer.txt", "content": "42\n"}}]}, {"text": "Done."}],
    "security": [{"text": '{"findings": []}'}],
}


def case(number: int) -> dict[str, object]:
    return {
        "id": f"case-{number:05}",
        "files": {"answer.txt": f"not {number}\n"},
        "prompt": "Correct answer.txt.",
        "role": "coder",
        "verifiers": [{"kind": "test-script", "command": "grep", "args": ["-qx", "42", "answer.txt"]}],
        "provenance": {"source": "spec", "ref": "benchmark"},
    }


def measure(count: int, folder: Path) -> tuple[dict[int, float], dict[str, object]]:
    """The resident megabytes at each count that the bar showed, and the result."""
    (folder / "corpus.json").write_text(json.dumps([case(number) for number in range(count)]))
    (folder / "script.json").write_text(json.dumps(SCRIPT))
    command = [sys.executable, "-m", "maf_ci", "goldens", "run", "--corpus", ".", "--script", "script.json", "--json"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "TERM": "xterm", "LANG": "C.UTF-8"}
    terminal, screen = pty.openpty()
    memory = {}
    with (
        (folder / "out").open("w") as out,
        subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=screen) as maf,
    ):
        os.close(screen)
        try:
            while shown := os.read(terminal, 1 << 16).decode(errors="replace"):
                status = Path(f"/proc/{maf.pid}/status").read_text()
                done, resident = re.findall(rf"━.*?(\d+)/{count}\b", shown), re.search(r"VmRSS:\s+(\d+)", status)
                if done and resident:
                    memory.setdefault(int(done[-1]), int(resident[1]) / 1024)
        except OSError:
            pass  # How a terminal says that its last writer has gone.
    return memory, json.loads((folder / "out").read_text())


def main() -> None:
    count, began = int(sys.argv[1]) if len(sys.argv) > 1 else 500, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        memory, result = measure(count, Path(folder))
    times = os.times()
    print(f"{len(result['solvedTaskIds'])} of {count} cases passed in {time.monotonic() - began:.0f} s", end="")
    print(f" ({times.children_user + times.children_system:.0f} s of CPU)")
    for tenth in (1, 2, 4, 6, 8, 10):
        nearest = min(memory, key=lambda done: abs(done - count * tenth / 10))
        print(f"after {nearest:>5} cases: {memory[nearest]:.1f} MB")


if __name__ == "__main__":
    main()
