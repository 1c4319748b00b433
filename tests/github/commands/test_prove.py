import json
import re

import pytest

from tests.engine.judge.proof.rig import BROKEN_ADD, CALC, EXACT_HALF, UNITTEST, suite
from tests.github.jobs import act, review_finding
from tests.support import call, git

BASE = {"calc.py": CALC, "test_calc.py": suite(), ".maf/verify.yaml": "requireProof: ['*']\n"}
FIX = {"calc.py": EXACT_HALF, "test_calc.py": suite(half="self.assertEqual(calc.half(7), 3.5)")}


def pushed(hub, number, actor="maintainer", **inputs):
    return act(hub, hub.pull_event(number, actor=actor), command="prove", script=None, **inputs)


def states(hub, commit):
    return [hub.status(commit, context)["state"] for context in ("maf/prove", "maf/verify")]


def test_each_push_is_proved_in_one_comment_and_the_gate_follows(github):
    hub = github(BASE, checks=[UNITTEST])
    number = hub.open_pull(FIX)
    head = hub.tip("feature")

    assert pushed(hub, number, "agent[bot]").ending == (0, "proved")
    assert states(hub, head) == ["success", "success"]
    assert "signatures" in json.loads(git(hub.bare, "notes", "--ref=maf", "show", head))
    (comment,) = hub.bot_comments()
    assert f"### ✅ Proved: {head[:12]}" in comment
    assert "green with it: `test_calc.py::Calc::test_half`" in comment
    assert "-        self.assertEqual(calc.half(8), 4)\n+        self.assertEqual(calc.half(7), 3.5)" in comment

    broken = hub.push("feature", {"calc.py": BROKEN_ADD})
    assert act(hub, hub.comment(number, "/maf prove"), script=None).ending == (1, "not-proved")
    assert states(hub, broken) == ["failure", "failure"]
    (comment,) = hub.bot_comments()
    assert f"### ❌ Not proved: {broken[:12]}" in comment and "test_add" in comment


def test_a_person_with_write_access_approves_a_removed_test_for_that_commit_alone(github):
    hub = github(BASE, checks=[UNITTEST], github={"allowedBots": ["agent"]})
    number = hub.open_pull({"test_calc.py": suite(add=None)})
    head = hub.tip("feature")
    waiting = pushed(hub, number)
    command = f"/maf approve {waiting.outputs['approval-id']}"
    assert waiting.ending == (1, "not-proved") and f"`{command}`" in hub.bot_comments()[0]
    assert act(hub, hub.comment(number, command, "agent[bot]"), script=None).ending == (1, "blocked")
    assert states(hub, head) == ["failure", "failure"]

    assert act(hub, hub.comment(number, command), script=None).ending == (0, "proved")
    assert states(hub, head) == ["success", "success"]
    comment, refusal = hub.bot_comments()
    assert "Only a person" in refusal
    assert "Proved only to break no check" in comment and "maintainer approved" in comment

    hub.push("feature", {"notes.txt": "More.\n"})
    assert act(hub, hub.comment(number, command), script=None).ending == (1, "blocked")


@pytest.mark.parametrize("delivery", ["push", "pr"])
def test_mafs_own_commit_is_proved_where_a_proof_is_expected(github, delivery):
    hub = github(BASE, checks=[UNITTEST], github={"delivery": delivery})
    number = hub.open_pull({"test_calc.py": FIX["test_calc.py"]})
    context = "maf/prove" if delivery == "push" else "maf/prove (feature)"
    hub.required_checks["main" if delivery == "push" else "feature"] = [context]
    mend = [call("fs.write", path="calc.py", content=EXACT_HALF), {"text": "Divided exactly."}]

    ran = act(hub, hub.comment(number, "/maf fix"), coder=mend)

    assert ran.ending == (0, "fixed")
    assert hub.status(ran.outputs["commit"], context)["state"] == "success"
    # The gate wants a proof of the author's commit too, which the proof of maf's own pull request leaves out.
    assert hub.status(ran.outputs["commit"], "maf/verify")["state"] == ("success" if delivery == "push" else "failure")
    assert "have not run" not in hub.bot_comments()[0]


def test_a_forks_code_runs_only_under_the_rules_for_forks(github):
    hub = github(BASE, checks=[UNITTEST])
    number = hub.open_pull(FIX, fork=True)
    assert pushed(hub, number, "stranger").ending == (0, "skipped")
    assert act(hub, hub.comment(number, "/maf prove", "stranger")).ending == (1, "blocked")
    assert act(hub, hub.comment(number, "/maf prove")).ending == (1, "blocked")
    assert "does not run a fork's code" in hub.bot_comments()[-1]
    assert hub.statuses == [] and hub.artifacts == []


@pytest.mark.parametrize("settings", [{"checks": []}, {"noSuchSetting": 1}])
def test_a_proof_that_cannot_start_is_no_pass(github, settings):
    hub = github(BASE, **settings)
    number = hub.open_pull(FIX)
    assert pushed(hub, number).ending == (2, "error")
    assert hub.status(hub.tip("feature"), "maf/prove")["state"] == "error"


def test_a_finding_that_only_the_proof_made_can_be_dismissed(hub):
    number = hub.open_pull({"notes.txt": "unsafe\n"})
    unsafe = [review_finding(("notes.txt", 1))]
    assert act(hub, hub.pull_event(number), command="prove", security=unsafe).ending == (1, "not-proved")
    (remark,) = hub.review_comments
    finding_id = re.search(r"`([0-9a-f]{7})`", remark["body"])[1]
    assert act(hub, hub.comment(number, f"/maf dismiss {finding_id}"), security=unsafe).ending == (0, "done")
    assert "comment `/maf prove`" in hub.bot_comments()[-1]
    assert act(hub, hub.comment(number, "/maf prove"), security=unsafe).ending == (0, "proved")
