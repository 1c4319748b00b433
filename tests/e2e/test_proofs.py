"""Proofs through the merge gate, with the example workflows."""

import json

import pytest

from tests.e2e.test_action import gate_files, gate_passes, project  # noqa: F401 (a fixture)
from tests.engine.judge.proof.rig import BROKEN_ADD, CALC, EXACT_HALF, UNITTEST, suite
from tests.github.fake.hub import FakeGitHub
from tests.support import CLEAN_REVIEW, call, git

pytestmark = pytest.mark.e2e

CHECKS = {"setup": "", "checks": [UNITTEST]}


def test_a_proof_opens_the_gate_and_a_later_push_makes_it_stale(runner, public_key, tmp_path):
    files = {"calc.py": CALC, "test_calc.py": suite(), ".maf/config.yaml": json.dumps(CHECKS), **gate_files()}
    files |= {".maf/keys/ci.pub": public_key, ".maf/verify.yaml": "requireProof: ['*']\n"}
    with FakeGitHub(tmp_path / "hub", files) as hub:
        change = {"calc.py": EXACT_HALF, "test_calc.py": suite(odd="self.assertEqual(calc.half(7), 3.5)")}
        number = hub.open_pull(change)
        head = hub.tip("feature")

        runner.secrets["MAF_API_KEY"] = ""
        assert runner.start(hub, "prove", hub.pull_event(number)).passed
        assert hub.status(head, "maf/prove")["state"] == "success"
        (comment,) = hub.bot_comments()
        assert "green with it: `test_calc.py::Calc::test_odd`" in comment
        assert "The tests ran every changed line" in comment
        hub.statuses.clear()
        assert gate_passes(runner, hub, number)
        assert hub.status(head, "maf/verify")["description"] == "1 proved, 0 unattested"

        later = hub.push("feature", {"notes.txt": "More.\n"})
        assert not gate_passes(runner, hub, number)
        assert hub.status(later, "maf/verify")["description"].startswith("2 commits failed (proof)")


def test_a_rebased_fix_passes_the_gate_again_once_it_is_proved(project, runner):  # noqa: F811
    replies = [call("fs.edit", path="calc.py", old="a - b", new="a + b"), {"text": "Fixed the sign."}, CLEAN_REVIEW]
    hub, model = project(gate_files(), replies, **CHECKS)
    number = hub.open_pull({"calc.py": BROKEN_ADD, "test_calc.py": suite()})
    assert runner.start(hub, "fix", hub.comment(number, "/maf fix")).passed

    # The base moves on, and there is no model any more.
    main = hub.push("main", {".maf/config.yaml": json.dumps(CHECKS)})
    runner.secrets["MAF_API_KEY"] = ""
    git(hub.author, "fetch", "-q", str(hub.bare), "feature")
    git(hub.author, "rebase", "-q", main, "FETCH_HEAD")
    rebased = hub.publish("feature")
    assert not gate_passes(runner, hub, number)

    asked_before = len(model.requests)
    assert runner.start(hub, "prove", hub.pull_event(number)).passed
    assert len(model.requests) == asked_before
    hub.statuses.clear()
    assert gate_passes(runner, hub, number)
    assert hub.status(rebased, "maf/verify")["description"] == "2 proved, 0 unattested"
