"""One pull request from red CI to the merge gate. `pytest -s` prints it as its author would read it."""

import re

import pytest

from tests.github.commands.test_unasked import ci_fails
from tests.github.jobs import BROKEN, FIXED, act, evidence_in, plan, review_finding
from tests.support import call, git

UNDER_FAULTS = [pytest.param(seed, marks=pytest.mark.stacks) for seed in range(8)]
BOTH_THREADS = [
    call("fs.write", path="names.txt", content="Ann\nBob\n"),
    call("fs.write", path="answer.txt", content="The question\n42\n"),
    {"text": "Both done.\n\nThread names.txt:1: Capitalised and sorted.\n\nThread answer.txt:1: Added the article."},
]


@pytest.mark.parametrize("seed", [None, *UNDER_FAULTS])
def test_a_whole_pull_request(hub, seed):
    """With a seed, a fifth of GitHub's replies are faults, and the story must come out the same."""
    if seed is not None:
        hub.misbehave(0.2, seed)

    def job(event, **options):
        ran = act(hub, event, origin=hub.git_url, **options)
        assert "::warning" not in ran.log and "could not read" not in ran.log
        return ran.outputs["outcome"]

    issue = hub.open_issue("List the names", "Ann and Bob.")
    number = hub.open_pull({**BROKEN, "names.txt": "bob\nann\n"}, body=f"Closes #{issue}")
    assert job(hub.pull_event(number)) == "no-change"

    # Red CI, twice, and an unasked fix.
    first, second = ci_fails(hub, number), ci_fails(hub, number, workflow="Lint", run_id=2)
    assert (job(first, command="fix"), job(second, command="fix")) == ("fixed", "skipped")
    assert hub.read("feature", "answer.txt") == FIXED.strip()

    # A question.
    answer = {"reviewer": [{"text": "The check wants 42, and `answer.txt:2` said 41."}]}
    assert job(hub.comment(number, "/maf why did it fail?"), replies=answer) == "no-change"

    # A review with two threads, a question back, and a fix for both.
    names = hub.open_thread(number, "Capitalise and sort these.", path="names.txt", line=1)
    title = hub.open_thread(number, "This needs an article.", path="answer.txt", line=1)
    question = [{"text": 'QUESTION: Which article does answer.txt:1 need, "a" or "the"?'}]
    assert job(hub.comment(number, "/maf fix address the review"), coder=question, replies=plan()) == "not-fixed"
    assert job(hub.comment(number, '/maf fix "the"'), coder=BOTH_THREADS, replies=plan()) == "done"
    [sorted_them], [added_it] = hub.replies(names), hub.replies(title)
    assert "Capitalised and sorted." in sorted_them and "Added the article." in added_it
    assert "Both done." in hub.bot_comments()[-1] and "Added the article." not in hub.bot_comments()[-1]
    assert hub.states(hub.tip("feature"), "maf/review") == ["success"]

    # Two findings. The author removes one, and dismisses the other.
    hub.push("feature", {"run.txt": "unsafe\nrisky\n"})
    assert job(hub.pull_event(number), security=[review_finding(("run.txt", 1), ("run.txt", 2))]) == "blocked"
    head = hub.push("feature", {"run.txt": "safe\nrisky\n"})
    assert job(hub.pull_event(number), security=[review_finding(("run.txt", 2), rationale="Risky.")]) == "blocked"
    [finding] = re.findall("[0-9a-f]{7}", hub.status(head, "maf/review")["description"])
    assert job(hub.comment(number, f"/maf dismiss {finding} only tests read this")) == "done"
    assert hub.states(head, "maf/review") == ["pending", "failure", "success"]

    # The merge gate, and the next attestation.
    assert job(hub.workflow_run_event(number)) == "passed"
    assert job(hub.comment(number, "/maf ask anything left?"), replies={"reviewer": [{"text": "No."}]}) == "no-change"
    assert [one["reason"] for one in evidence_in(hub).dismissals] == ["only tests read this"]

    posts = sorted((*hub.comments, *hub.reviews, *hub.review_comments), key=lambda post: post["id"])
    print("\n\n".join(f"====== {post['user']['login']}\n{post['body']}" for post in posts))
    kinds = [re.match(r"<!-- maf:(\w+)", post["body"])[1] for post in posts if post["user"] == hub.bot]
    assert kinds == [
        *("answer", "question", "status", "thread", "thread"),
        *("review", "remark", "remark", "dismissed", "answer"),
    ]
    gone, dismissed = hub.review_comments[-2:]
    assert "**Gone**" in gone["body"] and "**Dismissed**" in dismissed["body"]
    latest = {(status["sha"], status["context"]): status for status in hub.statuses}
    print("\n".join(f"{sha[:7]} {name}: {one['state']}, {one['description']}" for (sha, name), one in latest.items()))
    assert not [status for status in latest.values() if status["state"] in ("pending", "error")]
    assert {name for sha, name in latest if sha == head and latest[sha, name]["state"] != "success"} == set()
    assert (len(hub.statuses), len(hub.artifacts)) == (24, 8)
    assert git(hub.bare, "rev-list", "--count", "main..feature") == "5"
