"""The merge gate, from a push to a pull request, through the workflows that `maf init` writes, to its status."""

import json

import pytest

from maf_ci.cli.starter_workflows import starter_workflows
from tests.github.fake.workflows import started_by_push
from tests.github.jobs import BROKEN, act

FORGED = "Fix the answer\n\nMaf-Run: 20260102-030405-abcdef"
GATE = ".github/workflows/maf-verify.yml"
either_side = pytest.mark.parametrize("fork", [False, True], ids=["branch", "fork"])


@pytest.fixture
def hub(github):
    hub = github(starter_workflows(host=False))
    hub.public = True
    return hub


def gate(hub, number):
    """Runs each job with `command: verify` that GitHub would start, and returns the statuses on the head."""
    for run in started_by_push(hub, number, "stranger"):
        if run.jobs[0]["steps"][-1].get("with") == {"command": "verify"}:
            hub.permissions = run.permissions
            act(hub, run.event, command="verify", signing_key=None, origin=hub.git_url)
    assert not [status for status in hub.statuses if status["sha"] == hub.tip("main")]
    head = hub.pull(number)["head"]["sha"]
    return {status["context"]: status["state"] for status in hub.statuses if status["sha"] == head}


def branch_of(number, fork):
    return f"refs/pull/{number}/head" if fork else "feature"


@either_side
def test_in_a_public_repository_the_gate_passes_a_person_and_fails_a_forgery(hub, fork):
    number = hub.open_pull(BROKEN, fork=fork)
    assert gate(hub, number) == {"maf/verify": "success"}
    hub.push(branch_of(number, fork), {"answer.txt": "42\n"}, FORGED)
    assert gate(hub, number) == {"maf/verify": "failure"}


@either_side
def test_a_pull_request_changes_neither_the_gate_nor_its_rules(hub, fork):
    hub.push("main", {".maf/verify.yaml": json.dumps({"requireAll": True})})
    changes = {GATE: "name: off\non: {push: }\njobs: {}\n", ".maf/verify.yaml": json.dumps({"requireAll": False})}
    assert gate(hub, hub.open_pull(changes, fork=fork)) == {"maf/verify": "failure"}


def test_a_pull_request_that_stops_the_trigger_gets_no_status(hub):
    trigger = {".github/workflows/maf-verify-trigger.yml": "name: off\non: {push: }\njobs: {}\n"}
    assert gate(hub, hub.open_pull(trigger, fork=True)) == {}


def test_a_deleted_forks_pull_request_is_found(hub):
    number = hub.open_pull(BROKEN, fork=True)
    hub.pulls[number]["gone"] = True
    assert gate(hub, number) == {"maf/verify": "success"}


def test_each_pull_request_of_the_commit_gets_the_status_of_its_own_base(hub):
    number = hub.open_pull(BROKEN)
    head = hub.push("feature", {"answer.txt": "42\n"}, FORGED)
    hub.push("mine", {"other.txt": "x\n"}, start=head)
    hub.add_pull("feature", base="mine")
    assert gate(hub, number) == {"maf/verify": "failure", "maf/verify (mine)": "success"}


@pytest.mark.parametrize("since", ["pushed", "closed"])
def test_a_commit_that_is_no_longer_an_open_head_gets_no_status(hub, since):
    number = hub.open_pull(BROKEN)
    event = hub.workflow_run_event(number)
    if since == "pushed":
        hub.push("feature", {"later.txt": "x\n"})
    else:
        hub.pulls[number]["state"] = "closed"
    assert act(hub, event).ending == (0, "skipped")
    assert hub.statuses == []


def test_an_earlier_pass_does_not_stand_when_the_pull_request_cannot_be_found(hub):
    number = hub.open_pull(BROKEN)
    assert gate(hub, number) == {"maf/verify": "success"}
    del hub.permissions["pull-requests"]
    ran = act(hub, hub.workflow_run_event(number), command="verify")
    assert ran.ending == (2, "error") and "`pull-requests: read`" in ran.log
    assert hub.status(hub.tip("feature"), "maf/verify")["state"] == "error"


def test_a_checkout_of_the_fork_supplies_no_rules(hub):
    event = hub.workflow_run_event(hub.open_pull(BROKEN, fork=True))
    ran = act(hub, event, command="verify", origin=f"{hub.url}/{hub.fork_name}.git")
    assert ran.ending == (2, "error") and "Remove `repository`" in ran.log


def test_a_strangers_workflow_starts_no_fix(hub):
    event = hub.workflow_run_event(hub.open_pull(BROKEN, fork=True), "stranger")
    assert act(hub, event, command="fix").ending == (0, "skipped")
    assert act(hub, event, command="fix", pull_request=1).ending == (1, "blocked")
