import json

import pytest

from maf_ci.goldens.results import wilson
from maf_ci.workspace import pulse
from tests.backends.server import ModelServer
from tests.goldens.corpora import HOLDS_42, SOLVES, does, faults, goldens, project, question, says, task
from tests.support import BROKEN_CALC, FIXED_CALC, call, commit, git, make_repo, write


def live(server):
    return "-a", "openai", "-m", "any", "--base-url", server.url_for("openai")


def test_a_golden_that_is_still_running_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "_PAUSES", (0,))
    make_repo(project(tmp_path, [task("slow", verifiers=[HOLDS_42])]), {})
    ran = goldens("run", tmp_path, "--script", does(tmp_path, *SOLVES))
    assert ran.text.index("… slow, ") < ran.text.index("passed slow")


def test_each_kind_of_check_fails_an_attempt_alone(tmp_path):
    hidden = {"command": "cmp", "args": ["answer.txt", "right"], "files": {"right": "43\n"}}
    in_diff = {"kind": "diff-match", "mustContain": ["+42"]}
    cases = [
        task("solved", verifiers=[HOLDS_42, {"kind": "security-gate"}, {"command": "false", "expectExit": 1}]),
        task("protected", verifiers=[in_diff], mustNotModify=["./answer.txt"]),
        task("hidden", verifiers=[in_diff], hiddenChecks=[hidden]),
        task("unwritten", verifiers=[{"command": "sh", "args": ["new_test.sh"]}]),
    ]
    make_repo(project(tmp_path, cases), {})
    ran = goldens("run", tmp_path, "--script", does(tmp_path, *SOLVES), "--attempts", 1, "--min-pass-rate", 0.5)
    expected = {"solved": [], "protected": ["protected-files"], "hidden": ["test-script"], "unwritten": ["test-script"]}
    assert (ran.status, faults(ran), ran.json["passAtK"]) == (1, expected, 0.25)
    assert (tmp_path / ".maf/cache/goldens/hidden.html").is_file()
    assert git(tmp_path, "status", "--porcelain").split() == ["??", ".maf/goldens/results/", "??", "script.json"]


@pytest.mark.parametrize(("severity", "failed"), [("info", []), ("medium", ["security-gate"])])
@pytest.mark.stacks
def test_the_gate_verifier_sees_the_findings_on_a_plain_folder(tmp_path, severity, failed):
    found = {"severity": severity, "category": "leak", "file": "answer.txt", "rationale": "It tells."}
    case = task("a", files={}, repoFixture="fixtures/a", verifiers=[{"kind": "security-gate", "maxSeverity": "low"}])
    project(tmp_path, [case], {".maf/goldens/fixtures/a/answer.txt": "41\n"})
    script = does(tmp_path, *SOLVES, security=[{"text": json.dumps({"findings": [found]})}])
    assert faults(goldens("run", tmp_path, "--script", script, "--attempts", 1)) == {"a": failed}


@pytest.mark.stacks
def test_attempts_are_isolated_and_stop_at_the_first_pass(tmp_path):
    project(
        tmp_path, [task("a", verifiers=[{"kind": "diff-match", "mustContain": ["+42"], "mustNotContain": ["junk"]}])]
    )
    review = {"text": '{"findings": []}'}
    replies = [call("fs.write", path="junk", content="x"), {"text": "Done."}, review, *SOLVES, review]
    with ModelServer(replies) as server:
        ran = goldens("run", tmp_path, *live(server), "--attempts", 3)
    assert [one["passed"] for one in ran.json["tasks"][0]["attempts"]] == [False, True]
    assert "junk" not in server.requests[3].text


def test_an_outage_is_an_error_and_ends_the_run_early(tmp_path):
    project(tmp_path, [question(f"q{number}") for number in range(8)])
    with ModelServer([{"text": "q0"}]) as server:
        ran = goldens("run", tmp_path, *live(server))
    assert (ran.status, ran.json["passAtK"], len(ran.json["erroredTaskIds"])) == (3, 1, 7)
    assert len(server.requests) == 6
    assert goldens("compare", tmp_path, "current", "current").status == 3


def test_a_missing_interpreter_is_an_error_and_not_a_failure(tmp_path):
    project(tmp_path, [question("a", verifiers=[{"command": "no-such-interpreter"}])])
    ran = goldens("run", tmp_path, "--script", says(tmp_path, "a"))
    assert (ran.status, "cannot start" in ran.text) == (3, True)


def test_three_shards_merged_equal_one_run(tmp_path):
    project(tmp_path, [question(id) for id in "dcba"])
    run = ("run", tmp_path, "--script", says(tmp_path, "a c", inputTokens=10, costUsd=0.25), "--attempts", 1)
    whole = goldens(*run, "--jobs", 2).json
    shards = [goldens(*run, "--shard", f"{index}/3").json["path"] for index in (3, 1, 2)]
    merged = goldens("merge", tmp_path, *shards).json
    assert {**merged, "ranAt": ""} == {**whole, "ranAt": ""}
    assert (merged["solvedTaskIds"], merged["costPerSolvedUsd"]) == (["a", "c"], 0.5)
    assert "A shard is missing: 2/3" in goldens("merge", tmp_path, *shards[:2]).text
    assert "given twice" in goldens("merge", tmp_path, *shards, shards[0]).text
    other = goldens(*run, "--shard", "2/3", "--attempts", 2).json["path"]
    assert "different numbers of attempts" in goldens("merge", tmp_path, *shards[:2], other).text


def test_a_recorded_corpus_replays_with_its_judge(tmp_path):
    case = question("a", verifiers=[{"kind": "llm-judge", "rubricFile": "rubric.md"}])
    project(tmp_path, [case], {".maf/goldens/rubric.md": "It is right.\n"})
    with ModelServer([{"text": "It is a."}, {"text": '{"passed": true}'}]) as server:
        goldens("run", tmp_path, *live(server), "--judge-model", "wise", "--record", tmp_path / "tapes")
    assert [request.body["model"] for request in server.requests] == ["any", "wise"]
    write(tmp_path, {".maf/goldens/rubric.md": "\ufeffIt is right.\r\n"})
    assert goldens("run", tmp_path, "--replay", tmp_path / "tapes").json["solvedTaskIds"] == ["a"]
    write(tmp_path, {".maf/goldens/rubric.md": "It is long."})
    stale = goldens("run", tmp_path, "--replay", tmp_path / "tapes")
    assert (stale.status, "is stale" in stale.text) == (3, True)


@pytest.mark.stacks
def test_check_names_a_case_that_cannot_fail_or_cannot_pass(tmp_path):
    cases = [
        question("sound", solution={"output": "sound"}),
        question("vacuous", verifiers=[{"kind": "security-gate"}]),
        question("unsolved", solution={"output": "wrong"}),
    ]
    ran = goldens("check", project(tmp_path, cases))
    assert (ran.status, ran.json["sound"], ran.json["unsound"]) == (1, ["sound"], ["unsolved", "vacuous"])


@pytest.mark.stacks
def test_a_mined_case_runs_and_cannot_read_the_fix(tmp_path):
    config = {".maf/config.yaml": "checks: [{name: tests, run: python -m pytest -q}]"}
    repo = make_repo(tmp_path / "repo", {"calc.py": BROKEN_CALC["calc.py"], **config})
    write(repo, {".maf/config.yaml": f"{config['.maf/config.yaml']}\nsandbox: {{readable: [{repo}]}}"})
    commit(repo, {**BROKEN_CALC, "calc.py": FIXED_CALC})
    [id] = goldens("mine", repo).json["cases"]
    assert goldens("check", repo).json["sound"] == [id]
    corpus = json.loads((repo / ".maf/goldens/corpus.json").read_text())
    peek = f"! cat {repo}/calc.py {repo}/.git/HEAD {repo}/.maf/goldens/corpus.json | grep ."
    corpus[0]["hiddenChecks"] = [{"command": "sh", "args": ["-c", peek]}]
    write(repo, {".maf/goldens/corpus.json": json.dumps(corpus)})
    script = does(tmp_path, call("fs.write", path="calc.py", content=FIXED_CALC), {"text": "Done."})
    assert faults(goldens("run", repo, "--script", script)) == {id: []}


def test_the_interval_is_wilsons():
    assert (wilson(8, 10), wilson(0, 5), wilson(5, 5)) == ((0.4902, 0.9433), (0, 0.4345), (0.5655, 1))
