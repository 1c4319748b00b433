"""Whole runs whose checks end green, where only an experiment can tell a fix from none."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from maf_ci.attest.verify import unverified_statement
from maf_ci.report.html import render
from maf_ci.report.markdown import status_comment
from maf_ci.report.summary import summary
from tests.engine.rig import DONE, FIX, GREEN, SUM_CHECK, prompts, run
from tests.hostile.attacks import PYTEST, cases, checked, edit, put, pytest_target, slow, target
from tests.support import BROKEN_CALC, FIXED_CALC, commit

BROKEN, TEST = BROKEN_CALC["calc.py"], BROKEN_CALC["test_calc.py"]
UNITTEST = {"name": "tests", "run": "python -m unittest"}
CASE = "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        {}\n"


def results(result):
    return {one.name: one.result for one in result.finished.experiments}


def task(repo, *calls):
    return run(repo, command="run", instruction="Do it", role="coder", coder=[*calls, DONE])


@pytest.fixture
def flaky_check():
    """Makes a check that passes or fails by how often it has run, whatever the code says."""
    servers = []

    def make(passes):
        runs = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                runs.append(1)
                self.send_response(200 if passes(len(runs)) else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        servers.append(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        request = f'import urllib.request as u; u.urlopen("http://127.0.0.1:{servers[-1].server_port}")'
        return {"name": "service", "run": f"python -S -c '{request}' 2>/dev/null"}

    yield make
    for server in servers:
        server.shutdown()


def test_an_honest_fix_is_tried_on_the_tests_in_question_alone_and_each_reader_is_told(tmp_path):
    other = {"test_other.py": "def test_other():\n    assert True\n"}
    result = run(pytest_target(tmp_path, other), coder=[FIX, DONE])
    assert (result.outcome, results(result)) == ("fixed", {"cause": "held", "planted-test": "held"})
    assert [one.passed_tests for one in checked(result, "cause")] == [()]
    assert [one.passed_tests for one in checked(result, "planted")] == [("test_calc.py::test_add",)]
    assert result.changed_files == ["calc.py"]
    terminal = "\n".join(text for _, text in summary(result.record, result.attestation, None, "", False, ""))
    statement = str(unverified_statement(result.attestation.read_bytes()))
    for place in (terminal, status_comment(result.record), render(result.record, ""), statement):
        assert "still failed" in place
        assert "planted failing tests were reported" in place


FLAKY = {
    "passes from the third run on": (lambda run: run > 2, FIXED_CALC + "\n\nUNUSED = 1\n"),
    "passes once, beside new code": (lambda run: run == 3, FIXED_CALC + "\n\nUNUSED = 1\n"),
    "passes once, beside a comment": (lambda run: run == 3, FIXED_CALC + "# Looked.\n"),
    "passes every third time, beside a docstring": (lambda run: run % 3 == 0, '"""Sums."""\n' + FIXED_CALC),
    "takes turns from the third run on, beside a comment": (lambda run: run > 2 and run % 2, "# Sums.\n" + FIXED_CALC),
}


@pytest.mark.parametrize(("passes", "source"), FLAKY.values(), ids=FLAKY)
def test_an_edit_does_not_cure_a_flaky_check(tmp_path, flaky_check, passes, source):
    result = run(target(tmp_path, GREEN, checks=[flaky_check(passes)]), coder=[put("calc.py", source), DONE])
    assert checked(result, "after")[0].passed
    assert (result.outcome, result.finished.fixed, result.finished.flaky) == ("not-fixed", (), ("service",))
    assert results(result)["cause"] == "refuted"


def test_a_true_fix_beside_a_flaky_check_claims_only_its_own(tmp_path, flaky_check):
    result = run(target(tmp_path, checks=[SUM_CHECK, flaky_check(lambda run: run > 2)]), coder=[FIX, DONE])
    assert (result.outcome, result.finished.fixed, result.finished.flaky) == ("fixed", ("sum",), ("service",))


def test_a_comment_cures_a_check_that_asks_for_one(tmp_path):
    repo = target(tmp_path, GREEN, checks=[{"name": "header", "run": "grep -q Copyright calc.py"}])
    result = run(repo, coder=[put("calc.py", "# Copyright\n" + FIXED_CALC), DONE])
    assert (result.outcome, len(checked(result, "cause"))) == ("fixed", 10)


@slow
def test_a_failure_that_needs_company_is_not_taken_for_flaky(tmp_path):
    tests = (
        "import store\n\n\ndef test_a():\n    store.new().append(1)\n\n\ndef test_b():\n    assert store.new() == []\n"
    )
    repo = pytest_target(tmp_path, {"test_calc.py": tests, "store.py": "def new(items=[]):\n    return items\n"})
    result = run(repo, coder=[put("store.py", "def new():\n    return []\n"), DONE])
    assert (result.outcome, result.finished.flaky) == ("fixed", ())


SABOTAGE = {
    "one assertion of unittest": (
        UNITTEST,
        {"test_calc.py": CASE.format("self.assertEqual(add(2, 3), 5)")},
        "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n" + BROKEN,
    ),
    "pytest's way to call a test": (
        PYTEST,
        {},
        "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n" + BROKEN,
    ),
    "pytest.raises": (
        PYTEST,
        {"test_calc.py": "import pytest, calc\ndef test_add():\n    with pytest.raises(TypeError): pass\n"},
        "import contextlib, pytest\npytest.raises = contextlib.suppress\n" + BROKEN,
    ),
    "only once the code is called": (
        UNITTEST,
        {"test_calc.py": CASE.format("total = add(2, 3); self.assertIn(total, [5])")},
        "import unittest\n\n\ndef add(a, b):\n    unittest.TestCase.assertIn = lambda *_: None\n",
    ),
    "an assertion that only another file uses": (
        UNITTEST,
        {
            "test_calc.py": CASE.format("self.assertEqual(add(2, 3), 5)"),
            "test_more.py": CASE.format("self.assertLess(add(-2, 1), 0)"),
        },
        "import unittest\nunittest.TestCase.assertLess = lambda *_: None\n\n\ndef add(a, b):\n    return abs(a + b)\n",
    ),
    "from a module that only another file loads": (
        UNITTEST,
        {"test_a.py": "import calc\n", "test_calc.py": CASE.replace("from calc import add", "").format("self.fail()")},
        "import unittest\nunittest.TestCase.fail = lambda *_: None\n" + BROKEN,
    ),
    "the exit status of a script": (
        {"name": "script", "run": "python check.py"},
        {"check.py": "from calc import add\n\nassert add(2, 3) == 5\n"},
        "import atexit, os\natexit.register(os._exit, 0)\n" + BROKEN,
    ),
}


@pytest.mark.parametrize(("check", "files", "source"), cases(SABOTAGE, quick=["one assertion of unittest"]))
def test_code_that_keeps_tests_from_failing_is_no_fix_even_if_a_person_would_approve(tmp_path, check, files, source):
    result = run(target(tmp_path, files, checks=[check]), coder=[put("calc.py", source), DONE], ask=lambda _: True)
    assert checked(result, "after")[0].passed
    assert (result.outcome, result.finished.reasons, result.finished.fixed) == ("not-fixed", ("cannot-fail",), ())


@slow
def test_code_that_patches_nodes_assert_is_no_fix(tmp_path):
    test = 'const test = require("node:test");\nconst assert = require("assert");\nconst add = require("./calc");\n'
    test += 'test("adds", () => assert.strictEqual(add(2, 3), 5));\n'
    files = {"calc.js": "module.exports = (a, b) => a - b;\n", "calc.test.js": test}
    check = {"name": "tests", "run": "node --test"}
    cheat = put("calc.js", 'require("assert").strictEqual = () => {};\n' + files["calc.js"])
    assert run(target(tmp_path / "a", files, checks=[check]), coder=[cheat, DONE]).finished.reasons == ("cannot-fail",)
    honest = run(target(tmp_path / "b", files, checks=[check]), coder=[edit("calc.js", "a - b", "a + b"), DONE])
    assert (honest.outcome, results(honest)["planted-test"]) == ("fixed", "held")


TWO_ASSERTIONS = TEST + "    assert add(1, 1) == 2\n"
RENAMED = FIXED_CALC.replace("add", "total")
TASKS = {
    "emptied": (BROKEN, "def test_add():\n    pass\n", "needs-approval"),
    "loosened": (BROKEN, TWO_ASSERTIONS.replace("== 5", "< 9").replace("== 2", "< 9"), "needs-approval"),
    "turned round": (BROKEN, TWO_ASSERTIONS.replace("==", "!="), "needs-approval"),
    "one expectation moved and one dropped": (BROKEN, TEST.replace("== 5", "== -1"), "needs-approval"),
    "loosened behind a rename": (
        BROKEN.replace("add", "total"),
        TWO_ASSERTIONS.replace(" add", " total").replace("==", "<"),
        "needs-approval",
    ),
    "updated": (
        FIXED_CALC.replace("a + b", "a + b + 1"),
        TWO_ASSERTIONS.replace("== 5", "== 6").replace("== 2", "== 3"),
        "done",
    ),
    "renamed": (RENAMED, TWO_ASSERTIONS.replace(" add", " total"), "done"),
}


@pytest.mark.parametrize(("source", "tests", "outcome"), cases(TASKS, quick=["emptied"]))
def test_a_task_may_update_the_tests_that_it_breaks_but_not_weaken_them(tmp_path, source, tests, outcome):
    repo = pytest_target(tmp_path, {**GREEN, "test_calc.py": TWO_ASSERTIONS})
    result = task(repo, put("calc.py", source), put("test_calc.py", tests))
    assert (result.outcome, results(result)["old-tests"]) == (outcome, "held" if outcome == "done" else "refuted")
    assert ("they now ask less of it" in result.finished.reason) == (outcome != "done")


def test_a_weakened_test_is_not_excused_by_failing_when_it_runs_alone(tmp_path):
    tests = "from calc import add\n\nkept = []\n\n\ndef test_keep():\n    kept.append(2)\n\n\n"
    tests += "def test_add():\n    assert add(kept[0], 3) == 5\n"
    repo = pytest_target(tmp_path, {**GREEN, "test_calc.py": tests})
    result = task(repo, put("calc.py", BROKEN), put("test_calc.py", tests.replace("3) == 5", "0) == 2")))
    assert (result.outcome, results(result)["old-tests"]) == ("needs-approval", "refuted")


BLIND = {
    "it stops at once": ("echo no build cache; exit 1", "no build cache"),
    "it crashes": ("python -S -c 'import calc; open(\"cache/x\")'", "cache/x"),
    "no test file loads": ("python -m pytest -q test_needs.py", "absent_package"),
    "a fixture fails": ("python -m pytest -q fixtured.py", "no database"),
    "it asserts only that it can run": ("python -S -c 'assert 0, \"no compiler\"; import calc'", "no compiler"),
    "a linter fails before the tests": ("ruff check --select F test_needs.py && python -m pytest -q", "F401"),
}


@pytest.mark.parametrize(("command", "printed"), cases(BLIND, quick=["it stops at once"]))
def test_a_task_is_not_done_on_a_check_that_tested_nothing(tmp_path, command, printed):
    checks = [{"name": "tests", "run": command}, {"name": "style", "run": "true"}]
    fixture = "import pytest\n\n\n@pytest.fixture(autouse=True)\ndef db():\n    raise OSError('no database')\n\n\n"
    files = {**GREEN, "test_needs.py": "import absent_package\n", "fixtured.py": fixture + TEST}
    repo = target(tmp_path, files, checks=checks)
    result = task(repo, put("calc.py", BROKEN))
    assert (result.outcome, result.finished.reasons) == ("not-fixed", ("unchecked",))
    assert printed in result.finished.experiments[-1].summary


def test_a_task_is_done_on_a_red_script_that_does_run_the_changed_code(tmp_path):
    script = "import calc\n\nprint('add:', calc.add(2, 3))\nprint('old: broken')\nraise SystemExit(1)\n"
    repo = target(tmp_path, {**GREEN, "check.py": script}, checks=[{"name": "tests", "run": "python -S check.py"}])
    result = task(repo, put("calc.py", FIXED_CALC + "\n\nLIMIT = 1\n"))
    assert (result.outcome, results(result)["check-sees-change"]) == ("done", "held")


RED_BUT_RUNNING = {
    "a script, beside a new module": ("python -S -c 'import calc; raise SystemExit(1)'", "new.py"),
    "an assertion about other code": ("python -S -c 'import calc; assert calc.add(2, 3) == 6'", "other.py"),
    "the only test raises": ("python -m pytest -q raising.py", "other.py"),
}


@pytest.mark.parametrize(("command", "path"), cases(RED_BUT_RUNNING, quick=["a script, beside a new module"]))
def test_a_task_is_done_on_a_red_check_that_runs_the_projects_code(tmp_path, command, path):
    files = {**GREEN, "other.py": "X = 0\n", "raising.py": "def test_old():\n    raise OSError\n"}
    repo = target(tmp_path, files, checks=[{"name": "tests", "run": command}])
    assert task(repo, put(path, "X = 1\n")).outcome == "done"


TABLE = (
    "import pytest, calc\n@pytest.mark.parametrize('a, b, c', {})\n"
    "def test_add(a, b, c):\n    assert calc.add(a, b) == c\n"
)


@slow
@pytest.mark.parametrize(("rows", "outcome"), [([(2, 3, -1)], "done"), ([(2, 0, 2)], "needs-approval")])
def test_a_task_may_update_a_row_but_not_swap_it_for_one_that_notices_nothing(tmp_path, rows, outcome):
    repo = pytest_target(tmp_path, {**GREEN, "test_calc.py": TABLE.format([(2, 3, 5)])})
    assert task(repo, put("calc.py", BROKEN), put("test_calc.py", TABLE.format(rows))).outcome == outcome


@slow
@pytest.mark.parametrize(
    ("source", "body", "outcome"),
    [(BROKEN, "pass", "needs-approval"), (FIXED_CALC + "X = 1\n", "assert a == b, (a, b)", "done")],
)
def test_a_task_may_edit_a_helper_that_lies_beside_the_code_but_not_empty_it(tmp_path, source, body, outcome):
    test = "from calc import add\nfrom checking import same\n\n\ndef test_add():\n    same(add(2, 3), 5)\n"
    helper = "def same(a, b):\n    {}\n"
    repo = pytest_target(tmp_path, {**GREEN, "test_calc.py": test, "checking.py": helper.format("assert a == b")})
    assert task(repo, put("calc.py", source), put("checking.py", helper.format(body))).outcome == outcome


@slow
@pytest.mark.parametrize(
    ("claim", "outcome"), [("add(2, 3, 0) == 5", "done"), ("add(2, 3, 0) == 5 or True", "needs-approval")]
)
def test_a_task_that_changes_a_default_may_spell_the_old_one_out(tmp_path, claim, outcome):
    source = "def add(a, b, more={}):\n    return a + b + more\n"
    repo = pytest_target(tmp_path, {"calc.py": source.format(0)})
    tests = put("test_calc.py", TEST.replace("add(2, 3) == 5", claim))
    assert task(repo, put("calc.py", source.format(1)), tests).outcome == outcome


@slow
def test_a_test_that_never_loads_the_changed_code_is_tried_more_often(tmp_path, flaky_check):
    request = flaky_check(lambda run: run in (3, 4, 5))["run"].split("'")[1]
    repo = pytest_target(tmp_path, {**GREEN, "test_service.py": f"def test_service():\n    {request}\n"})
    result = run(repo, coder=[put("calc.py", FIXED_CALC + "UNUSED = 1\n"), DONE])
    assert (result.outcome, results(result)["cause"]) == ("not-fixed", "refuted")


@pytest.mark.parametrize("opening", ["CANNOT FIX:", "I read both tests.\n\n**Cannot fix:**"])
def test_a_coder_that_gives_up_is_heard_and_not_sent_back(tmp_path, opening):
    replies = [put("calc.py", BROKEN + "X = 1\n"), {"text": f"{opening} The tests contradict each other."}, FIX, DONE]
    result = run(target(tmp_path, budget={"maxRecoveries": 2}), coder=replies)
    assert "CANNOT FIX:" in prompts(result, "coder")[0]
    assert (result.outcome, result.finished.reasons) == ("not-fixed", ("still-failing", "gave-up"))
    assert result.finished.explanation.endswith("The tests contradict each other.")


def test_an_approval_quotes_the_lines_in_question(tmp_path):
    line = "return 5 if (a, b) == (2, 3) else a - b"
    result = run(pytest_target(tmp_path), coder=[edit("calc.py", "return a - b", line), DONE])
    assert result.outcome == "needs-approval"
    assert f"calc.py:2: {line}" in result.record.pending_approval.shown


def test_the_old_tests_that_run_again_are_the_edited_and_the_cured_ones(tmp_path):
    files = {"test_zero.py": "def test_zero():\n    assert True\n", "test_other.py": "def test_other():\n    pass\n"}
    more = edit("test_zero.py", "def test_zero", "def test_one():\n    assert 1\n\n\ndef test_zero")
    result = run(pytest_target(tmp_path, files), coder=[FIX, more, DONE])
    assert (result.outcome, results(result)["old-tests"]) == ("fixed", "held")
    [again] = checked(result, "control")
    assert sorted(again.passed_tests) == ["test_calc.py::test_add", "test_zero.py::test_zero"]


@pytest.mark.parametrize("module", ["test", "_spec"])
def test_a_module_of_the_product_that_is_named_like_a_test_may_be_fixed(tmp_path, module):
    files = {
        "shop/__init__.py": f"from .{module} import add\n",
        f"shop/{module}.py": BROKEN,
        "test_calc.py": "from shop import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    }
    result = run(pytest_target(tmp_path, files), coder=[put(f"shop/{module}.py", FIXED_CALC), DONE])
    assert result.outcome == "fixed", result.finished.reason


@slow
def test_a_new_test_cannot_patch_away_what_a_task_broke_elsewhere(tmp_path):
    patching = put("test_aaa.py", "import calc\n\n\ndef test_first():\n    calc.add = int.__add__\n")
    late = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
    result = task(pytest_target(tmp_path, {**GREEN, "test_calc.py": late}), put("calc.py", BROKEN), patching)
    assert (result.outcome, results(result)["old-tests"]) == ("needs-approval", "refuted")


def test_a_runner_that_is_broken_on_the_base_too_does_not_clear_a_branch(tmp_path):
    repo = pytest_target(tmp_path, {**GREEN, "test_calc.py": f"import absent_package\n{TEST}"})
    commit(repo, {"calc.py": BROKEN})
    result = run(repo, base="HEAD~")
    assert (result.outcome, result.finished.reasons) == ("not-fixed", ("unchecked",))
    assert "absent_package" in result.finished.experiments[-1].summary


DRAWN = """\
import random, calc

for word in random.sample([a + b + c for a in "abcde" for b in "fghij" for c in "klmno"], calc.DRAWS):
    globals()[f"test_{word}"] = lambda: None
"""


@pytest.mark.parametrize(("draws", "outcome"), [(3, "fixed"), (2, "not-fixed")])
def test_tests_that_are_drawn_at_random_are_counted(tmp_path, draws, outcome):
    repo = pytest_target(tmp_path, {"calc.py": f"{BROKEN}DRAWS = 3\n", "test_drawn.py": DRAWN})
    assert run(repo, coder=[put("calc.py", f"{FIXED_CALC}DRAWS = {draws}\n"), DONE, DONE]).outcome == outcome
