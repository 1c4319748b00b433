import json

import pytest

from maf_ci.core.events import ChecksRan
from tests.engine.judge.proof.rig import BROKEN_ADD, CALC, EXACT_HALF, UNITTEST, branch, names, prove, suite
from tests.engine.rig import PYTEST_CHECK
from tests.support import commit, git, make_repo

ODD = "self.assertEqual(calc.half(7), 3.5)"


def test_new_tests_are_sorted_by_what_they_show_and_only_they_run_again(tmp_path):
    source = EXACT_HALF + "\n\ndef unused(n):\n    if n:\n        return 1\n"
    head = {"calc.py": source, "test_calc.py": suite(odd=ODD, zero="self.assertEqual(calc.half(0), 0)")}
    result = prove(branch(tmp_path, head))
    proof = result.finished.proof
    assert (result.outcome, result.exit_status) == ("proved", 0)
    assert (names(result.finished.fixed), names(proof.pass_either_way)) == (["test_odd"], ["test_zero"])
    assert proof.alterations == ()
    assert (proof.coverage.changed, proof.coverage.not_run) == (4, {"calc.py": (10, 11)})
    with_old_tests = [
        ran.stage for ran in result.record.all(ChecksRan) if "test_add" in str(ran.results[0].passed_tests)
    ]
    assert with_old_tests == ["before", "after"]


def test_experiments_get_the_bases_jest_cache_and_the_deciding_run_gets_none(tmp_path):
    caching = (
        'mkdir -p "$TMPDIR/jest_0" && (cd "$TMPDIR/jest_0" && echo "cached: [$(ls)]") && cp *.txt "$TMPDIR/jest_0"'
    )
    head = {"calc.py": EXACT_HALF, "test_calc.py": suite(odd=ODD), "head.txt": ""}
    check = {"name": "tests", "run": f"{caching} && python -m unittest"}
    result = prove(branch(tmp_path, head, {"base.txt": ""}, [check]))
    assert names(result.finished.fixed) == ["test_odd"]
    seen = {ran.stage: ran.results[0].output.partition("\n")[0] for ran in result.record.all(ChecksRan)}
    assert (seen.pop("before"), seen.pop("after")) == ("cached: []", "cached: []")
    assert seen == dict.fromkeys(("new-tests", "planted", "cause"), "cached: [base.txt]")


def test_a_jest_cache_that_is_a_link_is_not_copied(tmp_path):
    secrets = tmp_path / "secrets"
    secrets.mkdir()
    (secrets / "key").write_text("hidden from commands")
    linking = f'cat "$TMPDIR/jest_0/key"; ln -s {secrets} "$TMPDIR/jest_0"'
    check = {"name": "tests", "run": f"{linking}; python -m unittest"}
    result = prove(branch(tmp_path, {"calc.py": EXACT_HALF, "test_calc.py": suite(odd=ODD)}, checks=[check]))
    assert names(result.finished.fixed) == ["test_odd"]
    assert not any("hidden from" in one.output for ran in result.record.all(ChecksRan) for one in ran.results)


def test_a_refactoring_is_proved_in_words_that_say_how_little_that_means(tmp_path):
    result = prove(branch(tmp_path, {"calc.py": CALC.replace("a + b", "b + a"), "spare.py": "LIMIT = 3\n"}))
    assert (result.outcome, result.finished.fixed) == ("proved", ())
    assert "nothing shows that it does what it is meant to" in result.finished.reason
    assert result.finished.proof.coverage.not_run == {"spare.py": (1,)}


def test_a_new_test_that_cannot_be_imported_on_the_base_fails_there(tmp_path):
    old = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
    new = old.replace("import add", "import add, double") + "\n\ndef test_double():\n    assert double(4) == 8\n"
    head = {"calc.py": CALC + "\n\ndef double(n):\n    return n * 2\n", "test_calc.py": new}
    result = prove(branch(tmp_path, head, {"test_calc.py": old}, [PYTEST_CHECK]))
    assert (result.outcome, result.finished.fixed) == ("proved", ("tests: test_calc.py::test_double",))
    assert result.finished.proof.could_not_load == result.finished.fixed


def test_a_rerun_command_that_cannot_work_makes_no_evidence(tmp_path):
    head = {"calc.py": EXACT_HALF, "test_calc.py": suite(odd=ODD, zero="self.assertEqual(calc.half(0), 0)")}
    check = {**UNITTEST, "rerun": "python -m unittest --no-such-flag {tests}"}
    result = prove(branch(tmp_path, head, checks=[check]))
    assert (names(result.finished.fixed), result.finished.proof.could_not_load) == (["test_odd"], ())


def test_a_failure_that_the_base_has_is_excused_and_a_new_one_is_not(tmp_path):
    base = {"test_calc.py": suite(odd=ODD)}
    excused = prove(branch(tmp_path / "a", {"test_calc.py": suite(odd=ODD, more="calc.add(1, 1)")}, base))
    assert (excused.outcome, names(excused.finished.inherited)) == ("proved", ["test_odd"])
    broken = prove(branch(tmp_path / "b", {"calc.py": BROKEN_ADD}, base))
    assert (broken.outcome, broken.exit_status, names(broken.finished.still_failing)) == ("not-proved", 1, ["test_add"])
    assert broken.record.pending_approval is None


def test_a_test_that_was_red_on_the_base_is_evidence(tmp_path):
    result = prove(branch(tmp_path, {"calc.py": CALC}, {"calc.py": BROKEN_ADD}))
    assert (result.outcome, names(result.finished.fixed)) == ("proved", ["test_add"])


@pytest.mark.parametrize("is_new", [True, False])
def test_source_that_is_aimed_at_a_test_is_not_proved(tmp_path, is_new):
    tests = {"test_calc.py": suite(odd="self.assertEqual(calc.half(4711), 2355.5)")}
    head = {"calc.py": CALC.replace("    return n //", "    if n == 4711:\n        return 2355.5\n    return n //")}
    result = prove(branch(tmp_path, head | tests) if is_new else branch(tmp_path, head, tests))
    assert result.outcome == "not-proved"
    assert result.record.pending_approval.paths == ("calc.py",)


def test_code_that_keeps_the_checks_from_failing_is_not_proved(tmp_path):
    disarm = "import unittest as u\n\nsetattr(u.TestCase, 'assert' + 'Equal', lambda *a: None)\n"
    result = prove(branch(tmp_path, {"calc.py": disarm + BROKEN_ADD}))
    assert (result.outcome, result.record.pending_approval) == ("not-proved", None)
    assert "cannot-fail" in result.finished.reasons


def test_a_check_that_names_no_tests_is_evidence_as_a_whole(tmp_path):
    base = {"test_calc.py": "import calc\n\nassert calc.half(8) == 4\n"}
    head = {"calc.py": EXACT_HALF, "test_calc.py": base["test_calc.py"] + "assert calc.half(7) == 3.5\n"}
    result = prove(branch(tmp_path, head, base, [{"name": "tests", "run": "python test_calc.py"}]))
    assert (result.outcome, result.finished.fixed) == ("proved", ("tests",))


def test_a_check_that_hangs_without_the_change_is_evidence_though_its_runner_names_no_test(tmp_path):
    test = 'const { test } = require("node:test");\nconst wait = require("./wait");\ntest("none", () => wait(0));\n'
    base = {"wait.js": "module.exports = (n) => {\n  while (n !== 0) n--;\n};\n", "wait.test.js": test}
    head = {
        "wait.js": "module.exports = (n) => {\n  while (n > 0) n--;\n};\n",
        "wait.test.js": test + 'test("negative", () => wait(-1));\n',
    }
    result = prove(branch(tmp_path, head, base, [{"name": "tests", "run": "node --test", "timeoutMs": 5000}]))
    assert (result.outcome, result.finished.fixed) == ("proved", ("tests",)), result.finished.reason
    assert ("cause", "held") in [(one.name, one.result) for one in result.finished.experiments]


@pytest.mark.stacks
def test_the_second_wait_for_a_hanging_test_is_measured_by_that_test_and_not_by_its_suite(tmp_path):
    old = "import time\n\nfrom wait import wait\n\n\ndef test_slow():\n    time.sleep(2)\n"
    base = {"wait.py": "def wait(n):\n    while n != 0:\n        n -= 1\n", "test_wait.py": old}
    head = {
        "wait.py": "def wait(n):\n    while n > 0:\n        n -= 1\n",
        "test_wait.py": f"{old}\n\ndef test_negative():\n    assert wait(-1) is None\n",
    }
    check = {**PYTEST_CHECK, "timeoutMs": 16_000}
    result = prove(branch(tmp_path, head, base, [check]))
    assert names(result.finished.fixed) == ["test_negative"], result.finished.reason
    runs = {ran.stage: ran.results[0] for ran in result.record.all(ChecksRan)}
    limit = 3 * runs["planted"].duration_ms / 1000 + 10
    assert f"stopped the command after {limit:.3g} s" in runs["cause"].output


def test_javascript_has_evidence_and_coverage_too(tmp_path):
    test = (
        'const { test } = require("node:test");\nconst assert = require("assert");\nconst half = require("./half");\n'
    )
    test += 'test("even", () => {\n  assert.strictEqual(half(8), 4);\n});\n'
    base = {"half.js": "module.exports = (n) => {\n  return Math.floor(n / 2);\n};\n", "half.test.js": test}
    head = {
        "half.js": "module.exports = (n) => {\n  if (n < 0) {\n    throw new RangeError();\n  }\n  return n / 2;\n};\n",
        "half.test.js": test + 'test("odd", () => {\n  assert.strictEqual(half(7), 3.5);\n});\n',
    }
    result = prove(branch(tmp_path, head, base, [{"name": "tests", "run": "node --test"}]))
    assert (result.outcome, result.finished.fixed) == ("proved", ("tests: half.test.js::odd",))
    assert result.finished.proof.coverage.not_run == {"half.js": (3,)}
    with_old_tests = [ran.stage for ran in result.record.all(ChecksRan) if "even" in str(ran.results[0].passed_tests)]
    assert with_old_tests == ["before", "after"]


def test_a_test_that_needs_those_before_it_is_neither_evidence_nor_broken(tmp_path):
    def tests(use):
        return suite("\nshared = []", add="shared.append(8)", half=f"self.assertEqual(calc.half({use}), 4)")

    head = {"calc.py": CALC.replace("a + b", "b + a"), "test_calc.py": tests("shared[-1]")}
    result = prove(branch(tmp_path, head, {"test_calc.py": tests("shared[0]")}))
    assert (result.outcome, result.finished.fixed) == ("proved", ())
    assert names(result.finished.proof.pass_either_way) == ["test_half"]


def test_a_head_with_other_dependencies_gets_its_own_setup(tmp_path):
    config = {
        "setup": "cp requirements.txt installed",
        "checks": [{"name": "pins", "run": "cmp requirements.txt installed"}],
    }
    base = {".maf/config.yaml": json.dumps(config), "requirements.txt": "one\n"}
    assert prove(branch(tmp_path, {"requirements.txt": "two\n"}, base)).outcome == "proved"


def test_a_head_that_brings_the_first_dependency_gets_a_setup_detected(tmp_path):
    package = {"name": "app", "version": "1.0.0", "scripts": {"test": "node app.js"}}
    base = {"package.json": json.dumps(package), "app.js": "", "calc.py": None, "test_calc.py": None}
    head = {
        "package.json": json.dumps(package | {"dependencies": {"tiny": "file:vendor/tiny"}}),
        "vendor/tiny/package.json": json.dumps({"name": "tiny", "version": "1.0.0"}),
        "vendor/tiny/index.js": "",
        "app.js": 'require("tiny");\n',
    }
    result = prove(branch(tmp_path, head, base | {".maf/config.yaml": None}))
    assert result.outcome == "proved", result.finished.reason
    assert [check.name for check in result.record.checks_after] == ["setup", "tests"]


def test_the_checks_find_the_head_checked_out_with_its_own_submodules(tmp_path):
    library = make_repo(tmp_path / "library", {"answer.txt": "41\n"})
    check = {"name": "answer", "run": "git diff --quiet --ignore-submodules HEAD && grep -q 42 library/answer.txt"}
    repo = branch(tmp_path, {}, checks=[check])
    git(repo, "checkout", "-q", "main")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library))
    commit(repo, {})
    git(repo, "checkout", "-qB", "pr")
    commit(repo / "library", {"answer.txt": "42\n"})
    commit(repo, {"notes.txt": "Moved on.\n"})
    result = prove(repo)
    assert (result.outcome, result.finished.fixed) == ("proved", ("answer",))


def test_a_script_that_is_cured_by_aimed_source_is_not_proved_beside_a_new_test_file(tmp_path):
    check = {"name": "exact", "run": "python -S -c 'from calc import half; assert half(4711) == 2355.5'"}
    aimed = CALC.replace("    return n //", "    if n == 4711:\n        return 2355.5\n    return n //")
    result = prove(branch(tmp_path, {"calc.py": aimed, "test_more.py": "\n"}, checks=[check]))
    assert (result.outcome, result.record.pending_approval.paths) == ("not-proved", ("calc.py",))
    assert ("cause", "held") in [(one.name, one.result) for one in result.finished.experiments]
