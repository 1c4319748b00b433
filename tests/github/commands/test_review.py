import pytest

from maf_ci.github.client.api import Api
from maf_ci.github.publish.hunks import PullDiff
from maf_ci.github.publish.reviews import MAX_INLINE, Remark, post_review
from maf_ci.workspace.repo import Repo
from tests.github.fake.hub import account
from tests.github.jobs import BROKEN, act, review_finding
from tests.support import git

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def test_findings_are_one_review_that_a_rerun_does_not_repeat(github):
    hub = github({"notes.txt": LINES})
    number = hub.open_pull({"notes.txt": LINES.replace("line 2\n", "changed\n")})
    head, security = hub.tip("feature"), [review_finding(("notes.txt", 2), ("notes.txt", 30))]

    assert act(hub, hub.pull_event(number), security=security).ending == (1, "blocked")
    assert hub.comments == []
    assert act(hub, hub.comment(number, "/maf review"), security=security).ending == (1, "blocked")

    [review] = hub.reviews
    assert [(comment["path"], comment["line"]) for comment in review["comments"]] == [("notes.txt", 2)]
    assert "kind-30" in review["body"] and "kind-2" not in review["body"]
    assert hub.states(head, "maf/review") == ["pending", "failure"] * 2
    assert "kind-30" in hub.bot_comments()[0]


def test_a_fork_with_no_key_and_a_read_only_token_gets_annotations_and_runs_no_code(github, tmp_path):
    hub = github(checks=[{"name": "trap", "run": f"touch {tmp_path}/ran"}])
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    number = hub.open_pull({"settings.txt": f"a\ntoken = {token}\n"}, fork=True)
    hub.permissions = dict.fromkeys(hub.permissions, "read")

    ran = act(hub, hub.pull_event(number, actor="stranger"), script=None, signing_key=None)

    assert ran.ending == (1, "blocked") and "::error file=settings.txt,line=2," in ran.log
    assert "ran alone" in ran.summary and not (tmp_path / "ran").exists()
    assert token not in ran.log + ran.summary + "".join(data.decode() for data in hub.artifact_files().values())


def test_a_review_that_did_not_finish_is_no_pass(hub):
    ran = act(hub, hub.pull_event(hub.open_pull(BROKEN)), security=[{"text": "Looks fine to me!"}] * 5)
    assert ran.ending == (3, "error") and hub.status(hub.tip("feature"), "maf/review")["state"] == "error"


def remark(key, line, text="x"):
    return Remark(key, text, f"body {key} {text}", "answer.txt", (line, line))


@pytest.fixture
def post(hub):
    number, api = hub.open_pull(BROKEN), Api(hub.api_url, hub.name, hub.token)
    return lambda remarks: post_review(api, number, hub.tip("feature"), "Heading", remarks)


def test_an_anchor_that_github_rejects_loses_no_finding(hub, post):
    post([remark("good", 1), remark("bad", 99)])
    [review] = hub.reviews
    assert "body good" in review["body"] and "body bad" in review["body"] and hub.review_comments == []


def test_a_review_stays_within_githubs_limits(hub, post):
    post([remark(f"k{number}", 1, "é" * 2000) for number in range(100)])
    [review] = hub.reviews
    assert len(review["comments"]) == MAX_INLINE and "more, which the run's artifact holds" in review["body"]


def test_a_strangers_marker_hides_no_finding_and_a_lost_reply_repeats_none(hub, post):
    hub.review_comments.append({"number": 1, "body": "<!-- maf:remark k -->", "user": account("stranger")})
    hub.fault = lambda request: "lost" if request.method == "POST" and "/reviews" in request.path else None
    post([remark("k", 1)])
    assert [len(review["comments"]) for review in hub.reviews] == [1]


def test_anchors_follow_renames_and_stop_where_github_stops_showing_files(github):
    hub = github({"a-old.txt": LINES})
    files = {"a-new.txt": LINES + "end\n", **{f"f{number:04}": f"{number}\n" for number in range(3000)}}
    stream = "commit refs/heads/big\ncommitter T <t@example.com> 1700000000 +0000\ndata 1\nx\nfrom main\nD a-old.txt\n"
    stream += "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())
    repo = Repo(hub.bare)
    repo.git("fast-import", "--quiet", stdin=stream.encode())
    diff = PullDiff(repo, "main", git(hub.bare, "rev-parse", "big"))
    assert diff.shows("a-new.txt", 38, 41) and not diff.shows("a-new.txt", 37, 41)
    assert diff.shows("f2998", 1, 1) and not diff.shows("f2999", 1, 1) and not diff.shows("answer.txt", 1, 1)
