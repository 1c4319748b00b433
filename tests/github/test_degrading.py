"""Older servers and narrow tokens: what only informs may be missing, and what security rests on may not."""

import re

import pytest

from maf_ci.github.event.access import Refusal
from tests.github.fake import server
from tests.github.fake.server import Reply
from tests.github.jobs import BROKEN, FIXED, act, finish, job_for, start
from tests.support import git

ESSENTIAL = r"GET .*/(permission|pulls/\d+)"


@pytest.fixture
def answering(monkeypatch):
    """Gives this reply to every request but the ones that `kept` matches."""
    dispatch = server._dispatch

    def install(reply, kept=ESSENTIAL):
        def answer(hub, request):
            return dispatch(hub, request) if re.fullmatch(kept, f"{request.method} {request.path}") else reply

        monkeypatch.setattr(server, "_dispatch", answer)

    return install


@pytest.mark.parametrize("reply", [Reply(404, {"message": "Not Found"}), Reply(501, b""), Reply(200, {})])
def test_a_fix_needs_only_the_permission_the_pull_request_and_git(hub, answering, waits, reply):
    number = hub.open_pull(BROKEN)
    event = hub.review_comment(number, "/maf fix", path="answer.txt", in_reply_to_id=1)
    plan = {"planner": [{"text": '{"nodes": [{"id": "a", "description": "Do it", "agentRole": "coder"}]}'}]}
    env = start(hub, event, origin=str(hub.bare), replies=plan)
    for name in ("ACTOR", "REF", "RUN_ID", "SERVER_URL", "STEP_SUMMARY"):
        env[f"GITHUB_{name}"] = ""
    answering(reply)

    ran = finish({**env, "RUNNER_TEMP": ""})

    assert ran.ending == (0, "done") and hub.read("feature", "answer.txt") == FIXED.strip()
    for missed in ("the CI jobs", "the check runs", "the commit's statuses", "the conversation"):
        assert f"::warning::maf could not read {missed}" in ran.log
    assert ran.outputs["artifact-path"] and not waits


def test_maf_posts_where_it_cannot_list_what_it_posted(hub, answering):
    event = hub.comment(hub.open_pull(BROKEN), "/maf fix")
    answering(Reply(403, {"message": "No"}), rf"{ESSENTIAL}|(POST|PATCH|PUT) .*")
    assert act(hub, event, delivery="suggest").ending == (0, "fixed")
    [comment] = hub.bot_comments()
    assert "review of the pull request's change" in comment
    assert "may repeat it" in comment and len(hub.reviews) == 1


@pytest.mark.parametrize("reply", [Reply(404, {"message": "Not Found"}), Reply(403, {"message": "No"}), Reply(200, {})])
def test_nothing_runs_when_the_permission_is_unknown(hub, answering, reply):
    event, head = hub.comment(hub.open_pull(BROKEN), "/maf fix"), hub.tip("feature")
    answering(reply, r"(?!.*/permission).*")
    assert act(hub, event).status and (hub.tip("feature"), hub.artifacts) == (head, [])


@pytest.mark.parametrize(("trailer", "ending"), [("", (0, "passed")), ("\n\nMaf-Run: forged", (1, "failed"))])
def test_the_gate_gives_its_verdict_without_a_status(hub, trailer, ending):
    number = hub.open_pull(BROKEN)
    git(hub.author, "commit", "-q", "--amend", "-m", f"Change{trailer}")
    hub.publish("feature")
    del hub.permissions["statuses"]
    ran = act(hub, hub.pull_event(number, "pull_request_target"), command="verify")
    assert ran.ending == ending and "`statuses: write`" in ran.log


@pytest.mark.parametrize("missing", ["the push's time", "the comment's time"])
@pytest.mark.parametrize("fork", [False, True])
def test_a_commits_own_date_never_clears_a_fork(github, monkeypatch, fork, missing):
    full = type("Full", (), {"filesystem": 1, "processes": 1})
    monkeypatch.setattr("maf_ci.github.event.access.probe", lambda _: full)
    hub = github(github={"forks": True})
    event = hub.comment(hub.open_pull(BROKEN, fork=fork), "/maf fix")
    if missing == "the push's time":
        hub.activity = hub.pushed_at = None
    else:
        del event[1]["comment"]["created_at"]
    job = job_for(hub, event)
    if fork:
        with pytest.raises(Refusal, match="cannot rule out a push"):
            job.check_code_may_run()
    else:
        job.check_code_may_run()
        assert "cannot rule out a push" in job.runner.warnings[0]
