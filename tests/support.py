"""Real repositories and the real command, for every test."""

import json
import os
import subprocess
import sys
from pathlib import Path

BROKEN_CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
FIXED_CALC = "def add(a, b):\n    return a + b\n"
CLEAN_REVIEW = {"text": '{"findings": [], "summary": "Nothing found."}'}


def git(repo, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *args], cwd=repo, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(repo, files, message="Change"):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(path, files):
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", "-b", "main")
    commit(path, files, "Start")
    return path


def call(tool, **arguments):
    """A scripted reply that calls one tool."""
    return {"calls": [{"tool": tool, "input": arguments}]}


def write_script(path, **replies):
    path.write_text(json.dumps(replies))
    return path


def run_maf(*args, cwd=None, env=None, stdin=""):
    return subprocess.run(
        [sys.executable, "-m", "maf_ci", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
