import json
import re

import pytest

from maf_ci.attest.merge_gate import verify_range
from maf_ci.config.project import load_project
from maf_ci.workspace.repo import Repo
from tests.github.jobs import act, finish, key_pair, start
from tests.goldens.corpora import question
from tests.goldens.learner import BASE, Learner, golden_test, prompt_edit

CORPUS = ".maf/goldens/corpus.json"


def corpus(*ids):
    return {CORPUS: json.dumps([question(id) for id in ids])}


def scheduled(hub, text, **inputs):
    replies = {"reviewer": [{"text": text}]} if text else {}
    return start(hub, hub.event("schedule"), command="goldens", attempts=1, replies=replies, **inputs)


def states(hub):
    return [issue["state"] for issue in hub.issues.values()]


def test_one_issue_stays_open_while_a_regression_lasts(github):
    hub = github(corpus("alpha"))
    hub.open_issue("A forgery", "<!-- maf:goldens -->")
    first = finish(scheduled(hub, "alpha"))
    assert (first.ending, "no earlier trusted result" in first.summary) == ((0, "passed"), True)

    # Another key's result is not believed, so it lowers no standard.
    finish(scheduled(hub, "nothing", signing_key=key_pair()[0]))
    assert finish(scheduled(hub, "nothing")).ending == (1, "failed")
    assert finish(scheduled(hub, "")).ending == (3, "error")
    assert finish(scheduled(hub, "nothing")).ending == (1, "failed")
    assert states(hub) == ["open", "open"]
    assert "`alpha` | lost (new 0 of 4 reruns passed)" in hub.issues[2]["body"]

    healed = finish(scheduled(hub, "alpha"))
    assert (healed.ending, states(hub)) == ((0, "passed"), ["open", "closed"])
    assert re.findall(r"[█░] (\d) of 1", healed.summary) == ["1", "0", "0", "1"]


@pytest.mark.stacks
def test_goldens_written_as_tests_have_a_trend_and_get_none_of_the_jobs_tokens(github):
    no_tokens = "\nimport os\nassert not [name for name in os.environ if name.startswith(('INPUT_', 'ACTIONS_'))]\n"
    from_history = golden_test("alpha").replace('{"notes.txt": "notes"}', 'ref="HEAD"')
    hub = github({"tests/test_goldens.py": from_history + no_tokens})
    assert finish(scheduled(hub, "alpha")).ending == (0, "passed")
    worse = finish(scheduled(hub, "nothing"))
    assert (worse.ending, re.findall(r"[█░] (\d) of 1", worse.summary)) == ((1, "failed"), ["0", "1"])
    assert "`tests/test_goldens.py::test_alpha` | lost (new 0 of 4 reruns passed)" in hub.issues[1]["body"]


@pytest.mark.stacks
def test_a_merge_needs_every_shard_of_its_own_run(github):
    hub = github(corpus("alpha", "beta"))

    def job(shard, run="7"):
        return finish({**scheduled(hub, "alpha", shard=shard), "GITHUB_RUN_ID": run})

    assert job("1/2").ending == job("2/2", run="6").ending == (0, "done")
    hub.add_artifact("maf-goldens-7-shard-2", hub.artifacts[-1]["zip"])
    incomplete = job("merge/2")
    assert (incomplete.ending, "A shard is missing: 2/2" in incomplete.log) == ((3, "error"), True)
    job("2/2")
    whole = job("merge/2")
    assert (whole.ending, "1 of 2" in whole.summary) == ((0, "passed"), True)


def test_it_needs_a_corpus_sound_inputs_and_no_pull_request(hub):
    assert finish(scheduled(hub, "alpha")).ending == (0, "skipped")
    assert "is not a shard" in finish(scheduled(hub, "alpha", shard="3/2")).log
    assert "signing-key" in finish(scheduled(hub, "alpha", shard="1/2", signing_key=None)).log
    assert act(hub, hub.pull_event(hub.open_pull(corpus("alpha"))), command="goldens").ending[1] == "blocked"


@pytest.mark.stacks
def test_evolve_opens_one_pull_request_with_the_evidence(github):
    roles = json.dumps({"roles": [{"role": "researcher", "systemPrompt": BASE}]})
    hub = github({CORPUS: json.dumps([question("alpha", role="researcher")]), ".maf/roles.yaml": roles})
    with Learner([prompt_edit("Know alpha. @octocat")]) as model:
        inputs = {"command": "evolve", "script": None, "adapter": "openai", "model": "any", "attempts": 1}
        ran = act(hub, hub.event("workflow_dispatch"), **inputs, base_url=model.url_for("openai"))
        assert act(hub, hub.event("workflow_dispatch"), **inputs).ending == (0, "skipped")
    assert (ran.ending, ran.outputs["pull-request"]) == ((0, "done"), "1")
    assert "gained (old 0, new 5 of 5 reruns passed)" in hub.pulls[1]["body"]
    assert "It will know more" in hub.pulls[1]["body"]
    origin, tip = Repo(hub.bare), hub.tip(hub.pulls[1]["branch"])
    assert "Know alpha." in load_project(origin, trusted_ref=tip).harness.role("researcher").system_prompt
    assert load_project(origin, trusted_ref="main").harness.id == "default"
    assert verify_range(origin, hub.tip("main"), tip).passed
