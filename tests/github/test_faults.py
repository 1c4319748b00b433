"""With a fifth of GitHub's replies turned into faults and limits, nothing is lost and nothing happens twice."""

import pytest

from maf_ci.github.client.api import Api, ApiError
from tests.github.fake import contract
from tests.github.jobs import BROKEN, FIXED, act, review_finding
from tests.support import git

pytestmark = pytest.mark.stacks


@pytest.mark.parametrize("seed", range(50))
def test_a_run_under_faults(github, seed):
    assert contract.DESCRIPTION, "Run `make test-stacks`, which installs GitHub's OpenAPI description."
    delivery = ("push", "pr", "suggest")[seed % 3]
    hub = github(github={"delivery": delivery, "verifiedCommits": seed % 2 == 0})
    number = hub.open_pull(BROKEN)
    head, event = hub.tip("feature"), hub.comment(number, "/maf fix")
    hub.fail_job(head, "answer", "##[group]Run grep -q 42 answer.txt\n##[endgroup]\n##[error]Exit code 1.")
    hub.misbehave(0.2, seed)

    ran = act(hub, event, security=[review_finding(("answer.txt", 2), severity="low")], origin=hub.git_url)

    assert ran.ending == (0, "fixed") and ran.outputs["delivery"] == delivery and "::warning" not in ran.log
    [comment] = hub.bot_comments()
    assert "✅ Fixed" in comment and hub.comments[0]["reacted"] == ["eyes"]
    assert len(hub.artifacts) == 1 and f"{ran.outputs['run-id']}.bundle.json" in hub.artifact_files()
    assert sum("kind-2" in each["body"] for each in (*hub.reviews, *hub.review_comments)) == 1
    assert len(hub.pulls) == 1 + (delivery == "pr") and len(hub.reviews) == 1 + (delivery == "suggest")
    assert hub.states(head, "maf/run") == ["pending", "success"]
    if delivery == "suggest":
        assert (hub.tip("feature"), len(hub.statuses), len(hub.review_comments)) == (head, 2, 1)
        return
    commit = hub.pull(len(hub.pulls))["head"]["sha"]
    assert commit == ran.outputs["commit"] and git(hub.bare, "rev-parse", f"{commit}^") == head
    assert hub.read(commit, "answer.txt") == FIXED.strip()
    assert git(hub.bare, "notes", "--ref=maf", "list").split()[1:] == [commit]
    assert [(each["context"], each["state"]) for each in hub.statuses if each["sha"] != head] == [
        ("maf/fix", "success"),
        ("maf/verify", "success"),
        ("maf/review", "success"),
    ]


def test_the_fake_holds_requests_to_the_description(hub):
    api = Api(hub.api_url, hub.name, hub.token)
    hub.open_pull(BROKEN)
    with pytest.raises(ApiError):
        api.write("POST", "/pulls/1/reviews", {"event": "SHOUT", "comments": [{"path": "a", "body": "b", "lines": 1}]})
    api.get("/pulls/1", colour="blue")
    found, hub.violations = "\n".join(hub.violations), []
    assert all(problem in found for problem in ("'SHOUT' is not one of", "unknown key lines", "parameter colour"))


def test_the_fake_holds_queries_to_the_schema(hub):
    with pytest.raises(ApiError):
        Api(hub.api_url, hub.name, hub.token).query("query Viewer { viewer { colour } }")
    [found], hub.violations = hub.violations, []
    assert "Cannot query field 'colour'" in found
