import pytest

from maf_ci.github.commands import fix
from tests.github.jobs import BROKEN, FIXED, act, job_for

LOG = "##[group]Run grep -q 42 answer.txt\n##[endgroup]\n##[error]Exit code 1."


def ci_fails(hub, number, actor="maintainer", **job):
    hub.fail_job(hub.pull(number)["head"]["sha"], "answer", LOG, **job)
    return hub.workflow_run_event(number, actor, "failure")


@pytest.fixture
def started(monkeypatch):
    """The heads for which a fix began. None really runs."""
    heads = []
    monkeypatch.setattr(fix, "answer", lambda asked, *_: heads.append(asked.seen_head) or 0)
    return heads


def test_red_ci_is_fixed_and_the_fixs_own_failure_starts_no_other(github):
    hub = github(github={"allowedBots": ["dependabot[bot]"]})
    number = hub.open_pull(BROKEN, author="dependabot[bot]")
    ran = act(hub, ci_fails(hub, number, "dependabot[bot]"), command="fix")
    [comment] = hub.bot_comments()
    assert ran.ending == (0, "fixed") and hub.read("feature", "answer.txt") == FIXED.strip() and "unasked" in comment
    assert len(hub.comments[0]["history"]) == 1

    again = act(hub, ci_fails(hub, number, run_id=2), command="fix")
    assert again.ending == (0, "skipped") and "own commit" in again.log and len(hub.artifacts) == 1


def test_with_nothing_to_offer_it_stays_quiet(hub):
    number = hub.open_pull(BROKEN)
    ran = act(hub, ci_fails(hub, number), command="fix", coder=[{"text": "CANNOT FIX: no idea."}])
    assert ran.ending == (0, "not-fixed") and (hub.comments, hub.reviews) == ([], []) and "no idea" in ran.summary
    assert [status["state"] for status in hub.statuses] == ["pending", "success"]


def test_two_failing_runs_on_one_head_start_one_fix_and_a_pull_request_has_a_cap(github, started):
    hub = github(github={"maxUnaskedFixes": 2})
    number, heads = hub.open_pull(BROKEN), []
    for turn in range(3):
        heads.append(hub.push("feature", {"turn.txt": str(turn)}))
        for workflow, run_id in (("CI", 2 * turn + 1), ("Lint", 2 * turn + 2)):
            ran = act(hub, ci_fails(hub, number, workflow=workflow, run_id=run_id), command="fix")
    assert started == heads[:2] and "maxUnaskedFixes" in ran.log


def test_of_two_jobs_that_both_saw_a_head_free_one_wins(hub):
    event = ci_fails(hub, hub.open_pull(BROKEN))
    one, other = (job_for(hub, event, origin=hub.git_url).origin for _ in range(2))
    lost = iter(["lost"])
    hub.fault = lambda request: next(lost, None) if request.path.endswith("receive-pack") else None
    assert one.claim(["refs/maf/head", "refs/maf/1"], hub.tip("main"), "Mine")
    assert not other.claim(["refs/maf/head", "refs/maf/2"], hub.tip("main"), "Mine") and not hub.tip("refs/maf/2")


@pytest.mark.parametrize(
    ("pull", "run", "said"),
    [
        ({"fork": True}, {}, "from this repository"),
        ({"state": "closed"}, {}, "open pull request"),
        ({"author": "triager"}, {}, "triager has no write access"),
        ({"author": "other[bot]"}, {}, "allowedBots"),
        ({}, {"actor": {"login": "other[bot]"}}, "allowedBots"),
        ({}, {"conclusion": "cancelled"}, "did not fail"),
        ({}, {"head_sha": "0" * 40}, "head of an open"),
        ({}, {}, "No job that counts"),
    ],
)
def test_when_no_fix_starts(github, started, pull, run, said):
    hub = github(github={"forks": True, "ignoreChecks": ["answer"]})
    event = ci_fails(hub, hub.open_pull(BROKEN, **pull))
    event[1]["workflow_run"] |= run
    ran = act(hub, event, command="fix")
    assert ran.ending == (0, "skipped") and said in ran.log and (started, hub.comments, hub.statuses) == ([], [], [])


def test_a_failure_on_the_default_branch_is_an_ordinary_fix(hub):
    event = ci_fails(hub, hub.open_pull(BROKEN))
    event[1]["workflow_run"] |= {"event": "push", "head_branch": "main"}
    assert job_for(hub, event, command="fix").asked.verb == "fix"


def test_an_allowed_bot_need_not_have_bot_in_its_name(github, started):
    hub = github(github={"allowedBots": ["Copilot"]})
    number = hub.open_pull(BROKEN)
    hub.pulls[number]["user"] = {"login": "Copilot", "type": "Bot"}
    act(hub, ci_fails(hub, number), command="fix")
    assert started == [hub.tip("feature")]
