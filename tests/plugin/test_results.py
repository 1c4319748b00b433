"""Goldens written as tests get what a corpus has: results, comparing, `maf goldens run` and `maf evolve`."""

import json

import pytest

from maf_ci.attest.keys import load_signer
from maf_ci.goldens.golden_tests import has_goldens, load_goldens
from maf_ci.goldens.results import read_results
from tests.goldens.corpora import Ran, goldens, project, question, says
from tests.goldens.learner import BASE, Learner, golden_test, prompt_edit
from tests.support import write

MIXED = """
@golden
@pytest.mark.parametrize("ok", [0, 1])
def test_it(ok):
    assert ok, "It is wrong."

@golden
@pytest.mark.xfail
def test_known():
    assert False

@golden
@pytest.mark.skip
def test_marked(): ...

@golden
def test_skips():
    pytest.skip()

def test_plain(): ...
"""
DIGESTED = """
WORD = "a"
UNUSED = 1

def helper():
    return WORD

@pytest.fixture
def given():
    return 1

@golden
@pytest.mark.parametrize("n", [pytest.param({"n": 1}, id="one")])
def test_it(given, n):
    assert helper() or maf.repo("sub")
"""


def stored(path):
    return read_results(path, [load_signer().key])


def test_a_result_holds_each_golden_that_ran(session, pytester):
    result = session(MIXED, "--maf-out", "deep/out.json", model=("--maf-script", pytester.path / "script.json"))
    result.stdout.fnmatch_lines(["Passed: 1 of 2*", "*leaves out 1 golden*", "Result: *out.json"])
    assert [task.line for task in stored(pytester.path / "deep/out.json").tasks] == [
        "failed test_it.py::test_it[0]: pytest: AssertionError: It is wrong. assert 0",
        "passed test_it.py::test_it[1]",
        "failed test_it.py::test_known: pytest: assert False",
    ]


def test_a_session_that_stopped_early_or_ran_otherwise_cannot_be_compared(session, pytester):
    tests = MIXED.partition("@golden\n@pytest.mark.xfail")[0]
    session(tests, "--maf-out", "whole.json")
    refusals = {("-x",): "stopped before it", ("-k", "1"): "different corpora", ("--maf-attempts=2",): "of attempts"}
    for options, why in refusals.items():
        session("", "--maf-out", "other.json", *options)
        refused = goldens("compare", pytester.path, "whole.json", "other.json", "--reruns", "0")
        assert refused.status > 1 and why in refused.text


def test_a_result_that_could_not_be_written_is_refused_before_any_golden_runs(session):
    for path in (".", "script.json/out.json"):
        assert session(MIXED, "--maf-out", path).ret == pytest.ExitCode.USAGE_ERROR
    assert session(MIXED, "--maf-out", "a.json", model=("--maf-adapter", "absent")).ret == pytest.ExitCode.USAGE_ERROR


def test_a_golden_is_another_only_when_what_it_uses_is_edited(session, pytester):
    def sha(tests, text="b"):
        write(pytester.path, {"sub/b.txt": text})
        session(tests, "--maf-out", "out.json")
        return stored(pytester.path / "out.json").tasks[0].case_sha

    first = sha(DIGESTED)
    assert sha(DIGESTED.replace('"a"', "'a'  # why").replace("UNUSED = 1", "def test_other(): ...")) == first
    edits = [('"a"', '"bb"'), ("return 1", "return 22"), ('"n": 1', '"n": 333'), ("assert helper()", "assert 1")]
    assert len({first, sha(DIGESTED, "c"), *(sha(DIGESTED.replace(*edit)) for edit in edits)}) == 6
    by_parameter = DIGESTED.replace('repo("sub")', "repo(source=n)").replace('{"n": 1}', '"sub"')
    assert sha(by_parameter) != sha(by_parameter, "c")


def test_two_sessions_compare_to_reject_with_and_without_reruns(session, pytester):
    write(pytester.path, {"test_it.py": golden_test("alpha")})
    for name, answer in (("old", "alpha"), ("new", "no idea")):
        session("", "--maf-out", f"{name}.json", model=("--maf-script", says(pytester.path, answer, f"{name}.script")))
    compared = goldens("compare", pytester.path, "old.json", "new.json", "--reruns", "1")
    assert (compared.status, compared.json["lost"]) == (1, ["test_it.py::test_alpha"])
    assert "lost (old 1, new 0 of 1 reruns passed)" in compared.text
    (pytester.path / "test_it.py").unlink()
    assert goldens("compare", pytester.path, "old.json", "new.json", "--reruns", "0").json["decision"] == "reject"
    assert goldens("compare", pytester.path, "new.json", "old.json", "--reruns", "0").json["decision"] == "ship"


def test_a_corpus_gives_the_same_result_under_pytest_as_under_maf(session, pytester):
    project(pytester.path, [question("alpha")])
    script = says(pytester.path, "no idea", "bad.script")
    session("", "--maf-out", "pytest.json", model=("--maf-script", script))
    goldens("run", pytester.path, "--script", script, "--attempts", "1", "--out", "maf.json")
    ours, theirs = stored(pytester.path / "maf.json"), stored(pytester.path / "pytest.json")
    assert (ours.corpus_sha, ours.tasks) == (theirs.corpus_sha, theirs.tasks)


def test_maf_finds_and_runs_the_tests_whatever_else_the_project_has(tmp_path):
    assert not has_goldens(tmp_path)
    files = {"tests/test_a.py": golden_test("alpha") + golden_test("beta"), "tests/test_b.py": "import absent\n"}
    write(tmp_path, {**files, "pytest.ini": "[pytest]\naddopts = --absent\n", ".maf/config.yaml": "{}"})
    script = says(tmp_path, "beta", costUsd=0.5)
    ran = goldens("run", tmp_path, "--script", script, "--attempts", "1", "--max-cost", "0.5")
    first, second = ran.json["tasks"]
    assert (first["role"], first["prompt"], ran.status) == ("reviewer", "Question alpha?", 3)
    assert "cost cap of $0.5 is reached" in second["attempts"][0]["error"]
    assert [path.name for path in (tmp_path / ".maf/cache/goldens").iterdir()] == ["tests_test_a_py__test_alpha.html"]

    write(tmp_path, {"tests/conftest.py": "import absent\n"})
    refused = goldens("run", tmp_path, "--script", script)
    assert refused.status == 2 and "No module named 'absent'" in refused.text and "pytest.ini" in refused.text


def test_a_test_that_maf_cannot_start_has_no_verdict(tmp_path):
    write(tmp_path, {"test_a.py": golden_test("alpha").replace("(maf)", "(maf, absent)"), ".maf/config.yaml": "{}"})
    ran = goldens("run", tmp_path, "--script", says(tmp_path, "alpha"))
    assert ran.status == 3 and "before it ran maf: In its setup: fixture 'absent' not found" in ran.text


def test_a_folder_of_tests_includes_the_corpus_within_it(tmp_path):
    project(tmp_path, [question("beta")], {"test_a.py": golden_test("alpha")})
    write(tmp_path / "inner", {"test_b.py": golden_test("other"), ".maf/config.yaml": "{}"})
    assert list(load_goldens(tmp_path).shas) == ["beta"]
    assert list(load_goldens(tmp_path, ".").shas) == ["beta", "test_a.py::test_alpha"]


@pytest.mark.stacks
def test_evolve_learns_from_tests(tmp_path):
    roles = json.dumps({"roles": [{"role": "researcher", "systemPrompt": BASE}]})
    write(tmp_path, {"test_a.py": golden_test("hard", "researcher"), ".maf/roles.yaml": roles})
    with Learner([prompt_edit("Know hard.")]) as model:
        live = ("--adapter", "openai", "--model", "any", "--base-url", model.url_for("openai"))
        ran = Ran("evolve", "-d", tmp_path, "--json", "--attempts", "1", "--reruns", "1", *live)
    assert (ran.json["outcome"], ran.json["solvedAfter"]) == ("shipped", ["test_a.py::test_hard"])
    assert "Task: Question hard?" in model.briefs[0] and "I cannot say." in model.briefs[0]
