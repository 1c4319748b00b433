"""Goldens beside the plugins that teams run. `make plugins` installs those apart from the project's own tests."""

import html
import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.backends.server import ModelServer
from tests.plugin.test_results import stored
from tests.plugin.test_verdicts import FAILURES, PASSES, SECOND_TIME_LUCKY

pytestmark = pytest.mark.stacks
INSTALLED = Path(__file__).parents[2] / ".cache/plugins"
OPTIONS = {
    "xdist": ("-p", "xdist", "-n", "2", "--dist", "loadfile"),
    "rerunfailures": ("-p", "rerunfailures", "--reruns", "2"),
    "timeout": ("-p", "timeout", "--timeout", "120"),
    "cov": ("-p", "pytest_cov", "--cov", "."),
    "html": ("-p", "metadata", "-p", "html", "-p", "html_fixtures", "--html", "report.html"),
    "asyncio": ("-p", "asyncio", "--asyncio-mode", "auto"),
    "randomly": ("-p", "randomly", "--randomly-seed", "7"),
}
ALL = tuple(word for options in OPTIONS.values() for word in options)
ASKS = "\n@golden\ndef test_asks(maf):\n    assert ask(maf).output_match('42')\n"


@pytest.fixture
def beside(session, monkeypatch):
    assert (INSTALLED / ".ready").exists(), "Run `make plugins`."
    monkeypatch.setenv("PYTHONPATH", str(INSTALLED.resolve()), prepend=os.pathsep)
    return lambda *args, **options: session(*args, apart=True, **options)


@pytest.mark.parametrize("options", [*OPTIONS.values(), ALL], ids=[*OPTIONS, "all"])
def test_the_verdicts_hold(beside, pytester, options):
    head = 'import pytest\ngolden = pytest.mark.maf_golden(source="spec", ref="a test")\n'
    pytester.makepyfile(**{f"test_fails_{n}": head + tests for n, tests in enumerate(FAILURES.values())})
    result = beside(SECOND_TIME_LUCKY + ASKS, *options, "--maf-attempts", "2", "--maf-out", "out.json")
    assert result.ret == 1
    result.stdout.fnmatch_lines(
        ["maf: 11 goldens, 11 to 22 attempts*", "Passed: 6 of 11*", "1 model call, 110 tokens*"]
    )
    results = stored(pytester.path / "out.json")
    assert [task.passed for task in results.tasks] == [False] * 5 + [True] * 6
    assert sum(len(task.attempts) for task in results.tasks) == 21


def test_rerunfailures_reruns_other_tests_and_adds_no_attempt_to_a_golden(beside, pytester):
    tests = """
def tried(name):
    with open(name, "a") as file:
        file.write(".")
    return len(open(name).read())

@golden
@pytest.mark.flaky(reruns=3)
def test_golden():
    assert tried("golden") > 2

def test_other():
    assert tried("other") > 1
"""
    result = beside(tests, *OPTIONS["rerunfailures"], "--maf-attempts", "2")
    assert result.parseoutcomes() == {"failed": 1, "passed": 1, "rerun": 1}
    assert (pytester.path / "golden").read_text() == ".."


def test_each_attempt_has_the_time_limit(beside):
    tests = "\nimport time\n\n@golden\n@pytest.mark.timeout(0.5)\ndef test_it():\n    time.sleep(30)\n"
    result = beside(tests, "-p", "timeout", "--maf-attempts", "3")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Timeout*", "Passed: 0 of 1*"])


def test_a_time_limit_ends_a_run_and_its_calls_are_counted(beside, pytester):
    """The model rings the alarm, so that the test does not depend on the machine's speed."""

    def answer(request):
        if len(server.requests) == 1:
            return {"calls": [{"tool": "fs.read", "input": {"path": "notes.txt"}}], "usage": (100, 0, 10)}
        if len(server.requests) == 2:
            os.kill(int((pytester.path / "pid").read_text()), signal.SIGALRM)
        return {"text": "It is 42.", "usage": (1000, 0, 0)}

    tests = "\nimport os, pathlib\npathlib.Path('pid').write_text(str(os.getpid()))\n" + ASKS
    with ModelServer(answer) as server:
        live = ("--maf-goldens", "--maf-adapter", "openai", "--maf-model", "any", "--maf-base-url")
        options = (*OPTIONS["timeout"], "--maf-attempts", "2", "--maf-out", "out.json")
        beside(tests, *options, model=(*live, server.url_for("openai"))).assert_outcomes(passed=1)
    first, second = stored(pytester.path / "out.json").tasks[0].attempts
    assert "Timeout" in first.fault
    assert (first.usage.tokens >= 110, second.usage.tokens) == (True, 1000)


def test_a_golden_that_takes_its_worker_down_has_failed(beside):
    tests = "\nimport time\n\n@golden\n@pytest.mark.timeout(0.5, method='thread')\ndef test_it():\n    time.sleep(30)\n"
    result = beside(tests + PASSES, "-p", "timeout", "-p", "xdist", "-n", "1")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["Passed: 1 of 2*"])


def test_an_async_golden_runs_maf_with_a_new_loop_and_instance_each_time(beside):
    tests = """
import asyncio

loops = []

@pytest.fixture
async def loop():
    yield asyncio.get_running_loop()

@golden
class TestIt:
    async def test_it(self, maf, loop):
        assert loop not in loops and not hasattr(self, "used")
        self.used = loops.append(loop)
        assert len(loops) == 2
        assert ask(maf).output_match("42")
"""
    beside(tests, *OPTIONS["asyncio"], "--maf-attempts", "2").assert_outcomes(passed=1)


def test_the_html_report_has_one_row_for_a_golden_and_low_coverage_is_not_excused(beside, pytester):
    tests = "\n@golden\ndef test_fails():\n    assert False\n" + PASSES
    options = (*OPTIONS["html"], *OPTIONS["cov"], "--maf-attempts", "2", "--maf-min-pass-rate", "0.5")
    assert beside(tests, *options, "--cov-fail-under", "100").ret == 1
    page = (pytester.path / "report.html").read_text()
    rows = json.loads(html.unescape(re.search('data-jsonblob="([^"]*)"', page)[1]))["tests"]
    assert [[row["result"] for row in one] for one in rows.values()] == [["Failed"], ["Passed"]]
