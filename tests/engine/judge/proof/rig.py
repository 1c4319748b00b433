"""A small project with a branch, and the real engine's proof of it."""

import json

from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute
from tests.support import commit, git, make_repo

# It starts far sooner than pytest.
UNITTEST = {"name": "tests", "run": "python -m unittest"}
CALC = "def add(a, b):\n    return a + b\n\n\ndef half(n):\n    return n // 2\n"
EXACT_HALF = CALC.replace("n // 2", "n / 2")
BROKEN_ADD = CALC.replace("a + b", "a - b")
BODIES = {"add": "self.assertEqual(calc.add(2, 3), 5)", "half": "self.assertEqual(calc.half(8), 4)"}


def suite(top="", **bodies):
    """The test file, with these tests added or replaced. None removes one."""
    tests = {name: body for name, body in (BODIES | bodies).items() if body is not None}
    methods = "".join(f"\n    def test_{name}(self):\n        {body}\n" for name, body in tests.items())
    return f"import unittest\n\nimport calc\n{top}\n\nclass Calc(unittest.TestCase):{methods}"


def branch(tmp_path, head, base=None, checks=(UNITTEST,)):
    """`head` holds the files that the branch changes. None deletes one."""
    files = {"calc.py": CALC, "test_calc.py": suite(), ".maf/config.yaml": json.dumps({"checks": checks})}
    repo = make_repo(
        tmp_path / "repo", {name: text for name, text in (files | (base or {})).items() if text is not None}
    )
    git(repo, "checkout", "-qb", "pr")
    for name in [name for name, text in head.items() if text is None]:
        (repo / name).unlink()
    commit(repo, {name: text for name, text in head.items() if text is not None})
    return repo


def prove(repo, **fields):
    return execute(RunRequest(command="prove", directory=repo, base="main", **fields))


def names(labels):
    return [label.rpartition("::")[2] for label in labels]


def shown(result):
    return "\n".join(f"{one.path}: {one.what}\n{one.diff}" for one in result.finished.proof.alterations)
