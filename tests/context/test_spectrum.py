import math

import pytest

from maf_ci.checks.suite import CheckSuite
from maf_ci.config.settings import Settings
from maf_ci.context.spectrum import Spectrum, TracedTest
from maf_ci.context.tracing.tracers import trace_tests
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.sandbox import Sandbox
from maf_ci.workspace.worktree import Worktree
from tests.context.quick import QUICK_PYTEST
from tests.support import make_repo

HANGS = {
    "app/count.py": "def count(n):\n    if n < 0:\n        while n:\n            n -= 1\n    return n\n",
    "app/test_count.py": (
        "import pytest\nfrom count import count\n\n"
        "@pytest.mark.parametrize('n', [1, 2, -1, -2])\ndef test_count(n):\n    count(n)\n\n"
        "def test_red():\n    assert count(0)\n"
    ),
}


def traced(root, command):
    hung = Failure(kind="test", message="hung", test_id="app/test_count.py::test_count[-1]")
    result = CheckResult(name="tests", command=command, status="timed-out", failures=[hung])
    with Worktree.create(Repo(root), "HEAD", "run") as worktree:
        settings = Settings(checks=[{"name": "tests", "run": command, "cwd": "app"}])
        suite = CheckSuite(worktree, Sandbox.create(worktree, settings.sandbox), settings)
        return trace_tests(worktree, suite, [result], 600)


def test_an_endless_loop_is_traced_in_a_subfolder_and_under_xdist(tmp_path):
    spectrum = Spectrum.of(traced(make_repo(tmp_path, HANGS), QUICK_PYTEST.partition(" -p no:xdist")[0] + " -n 2"))
    scores = [spectrum.ochiai(("app/count.py", line)) for line in (2, 3, 4, 5)]
    assert scores == [pytest.approx(1 / math.sqrt(3)), 1, 1, 0]


@pytest.mark.parametrize(
    "planted",
    ["mkfifo record", "ln -s /etc/passwd record", """echo '{"failed": true, "lines": [' > record"""],
)
def test_a_spoilt_record_is_no_evidence(tmp_path, planted):
    assert traced(make_repo(tmp_path, HANGS), f'cd "$(dirname "$MAF_TRACE_JOB")" && {planted}') == []


FAILS_ON_IMPORT = {
    "units.py": (
        "def scale(unit):\n    return len(unit) - 1\n\n\n"
        "def unused():\n    return 0\n\n\n"
        "class Metre:\n    size = 1 / scale('m')\n"
    ),
    "test_units.py": "import units\n",
    "test_other.py": (
        "import unittest\n\n\nclass Other(unittest.TestCase):\n    def test_other(self):\n        assert True\n"
    ),
}


@pytest.mark.parametrize(
    ("command", "more_files"),
    [
        (QUICK_PYTEST, {}),
        (QUICK_PYTEST, {"conftest.py": "import units\n"}),
        ("python -m unittest", {}),
        ("python -m unittest test_units", {}),
    ],
)
def test_the_functions_that_a_failing_import_runs_are_traced(tmp_path, command, more_files):
    with Worktree.create(Repo(make_repo(tmp_path, FAILS_ON_IMPORT | more_files)), "HEAD", "run") as worktree:
        settings = Settings(checks=[{"name": "tests", "run": command}])
        suite = CheckSuite(worktree, Sandbox.create(worktree, settings.sandbox), settings)
        tests = trace_tests(worktree, suite, suite.run(suite.specs), 600)
    assert tests == [TracedTest(failed=True, lines={"units.py": [2]})]
