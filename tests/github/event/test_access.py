import pytest

from maf_ci.github.event.access import Refusal
from tests.github.jobs import BROKEN, act, job_for


def test_events_that_hold_no_command_cost_no_request(hub):
    for event in (
        hub.comment(1, "Looks good."),
        hub.comment(1, "/maf fix", action="edited"),
        hub.comment(1, "/maf fix", action="deleted"),
        hub.comment(1, "<!-- maf:status -->\n/maf fix"),
    ):
        assert act(hub, event).ending == (0, "skipped")
    assert hub.requests == []


def test_without_write_access_nothing_runs_and_one_answer_serves_all(hub):
    number = hub.open_pull(BROKEN)
    for actor in ("stranger", "triager", "nobody"):
        assert act(hub, hub.comment(number, "/maf fix", actor)).ending == (1, "blocked")
    assert act(hub, hub.pull_event(number, "pull_request_target", "stranger"), command="fix").ending == (1, "blocked")
    [answer] = hub.bot_comments()
    assert "write access" in answer and not hub.artifacts and not any(each["reacted"] for each in hub.comments)


def test_bots_need_the_allowlist(github):
    hub = github(github={"allowedBots": ["Renovate"]})
    hub.people["other[bot]"] = "admin"
    assert act(hub, hub.comment(1, "/maf help", "other[bot]")).ending == (0, "skipped")
    assert hub.bot_comments() == []
    act(hub, hub.comment(1, "/maf help", "renovate[bot]"))
    assert "`/maf fix [instruction]`" in hub.bot_comments()[0]


def test_an_unknown_command_gets_the_help(hub):
    act(hub, hub.comment(1, "/maf fxi"))
    [answer] = hub.bot_comments()
    assert "no command `fxi`" in answer and "/maf review" in answer


def test_a_push_after_the_comment_is_refused_and_said(hub):
    number = hub.open_pull(BROKEN)
    event = hub.comment(number, "/maf fix")
    head = hub.push("feature", {"new.txt": "unseen\n"})
    assert act(hub, event).ending == (1, "blocked")
    assert "pushed to after the comment" in hub.bot_comments()[0]
    assert (hub.tip("feature"), hub.artifacts) == (head, [])


@pytest.mark.parametrize("how", ["without the activity log", "in a thread"])
def test_a_late_push_is_noticed_by_other_means(hub, how):
    hub.activity = None
    number = hub.open_pull(BROKEN)
    event = (hub.review_comment if how == "in a thread" else hub.comment)(number, "/maf fix")
    job_for(hub, event).check_code_may_run()
    hub.push("feature", {"new.txt": "unseen\n"})
    with pytest.raises(Refusal, match="pushed to after"):
        job_for(hub, event).check_code_may_run()


def test_a_push_to_another_branch_refuses_nothing(hub):
    event = hub.comment(hub.open_pull(BROKEN), "/maf fix")
    hub.push("elsewhere", {"new.txt": "x\n"})
    assert job_for(hub, event).check_code_may_run() is None


@pytest.mark.parametrize(
    ("config", "pull", "said"),
    [
        ({}, {"fork": True}, "github.forks"),
        ({"github": {"forks": True}, "sandbox": {"required": False, "mechanism": "none"}}, {"fork": True}, "full"),
        ({}, {"state": "closed"}, "closed"),
    ],
)
def test_code_that_may_not_run(github, config, pull, said):
    hub = github(**config)
    with pytest.raises(Refusal, match=said):
        job_for(hub, hub.comment(hub.open_pull(BROKEN, **pull), "/maf fix")).check_code_may_run()


def test_a_deleted_fork_is_still_a_fork(hub):
    number = hub.open_pull(BROKEN, fork=True)
    hub.pulls[number]["gone"] = True
    assert job_for(hub, hub.comment(number, "/maf fix")).pull.fork


@pytest.mark.parametrize("command", ["verify", "review", "fix"])
def test_a_checkout_of_the_fork_supplies_no_settings_or_keys(hub, command):
    event = hub.pull_event(hub.open_pull(BROKEN, fork=True), "pull_request_target")
    ran = act(hub, event, command=command, origin=f"{hub.url}/{hub.fork_name}.git")
    assert ran.ending == (2, "error") and "Remove `repository`" in ran.log
    assert not any(".git/" in request.path for request in hub.requests)
    assert job_for(hub, event, origin=hub.git_url).trusted.branch.tip == hub.tip("main")
