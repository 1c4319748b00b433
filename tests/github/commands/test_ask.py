import pytest

from tests.github.jobs import BROKEN, FIX, act, events_in, evidence_in, first_prompt, job_for, plan
from tests.support import git

ANSWER = {"reviewer": [{"text": "It says 41 at answer.txt:2, not at answer.txt:9 or ../x:1. @octocat"}]}


def ran_checks(hub):
    return any(event["type"] == "checks.ran" for event in events_in(hub.artifact_files()))


@pytest.mark.parametrize(
    ("words", "verb", "argument"),
    [
        ("why does this fail?", "ask", "why does this fail?"),
        ("Why", "ask", "Why"),
        ("what's `f` for", "ask", "what's `f` for"),
        ("Can this overflow? I am not sure.", "ask", "Can this overflow? I am not sure."),
        ("ask about the cache", "ask", "about the cache"),
        ("fix why does this fail?", "fix", "why does this fail?"),
        ("fix?", "help", "fix?"),
        ("fxi http://x.test/?a=1", "help", "fxi"),
    ],
)
def test_what_is_plainly_a_question(hub, words, verb, argument):
    asked = job_for(hub, hub.comment(1, f"/maf {words}")).asked
    assert (asked.verb, asked.argument) == (verb, argument)


def test_a_question_is_answered_whole_and_attested_and_nothing_is_pushed(github):
    hub = github(checks=[{"name": "answer", "run": "echo expected 42; false", "fix": "touch fixed"}])
    number = hub.open_pull(BROKEN)
    refs, head = git(hub.bare, "for-each-ref", "refs/heads", "refs/notes"), hub.tip("feature")
    standing = hub.add_comment(number, "<!-- maf:status -->\nNeeds approval", hub.bot)
    words = {"text": f"{ANSWER['reviewer'][0]['text']} {hub.token}\n" + "More words.\n" * 7000 + "The end."}

    ran = act(hub, hub.comment(number, "/maf why does this fail?"), replies={"reviewer": [FIX[0], words]})

    assert ran.ending == (0, "no-change") and git(hub.bare, "for-each-ref", "refs/heads", "refs/notes") == refs
    _, first, second = hub.bot_comments()
    assert f"[answer.txt:2]({hub.url}/{hub.name}/blob/{head}/answer.txt#L2), not at answer.txt:9 or" in first
    assert (first + second).count("More words.") == 7000 and "The end." in second and len(standing["history"]) == 1
    assert "@octocat" not in first and hub.token not in first + ran.summary
    assert "expected 42" in first_prompt(hub, "reviewer") and "leave these alone" not in first_prompt(hub, "reviewer")
    evidence = evidence_in(hub)
    assert evidence.changed_files == () and [call["ok"] for call in evidence.tool_calls] == [False]


def test_a_question_in_a_thread_is_answered_there_and_green_ci_spares_the_checks(hub):
    number, place = hub.open_pull(BROKEN), {"path": "answer.txt", "line": 2}
    hub.fail_job(hub.tip("feature"), "tests", "", conclusion="success")
    thread = hub.open_thread(number, "Looks odd.", **place)
    event = hub.review_comment(number, "/maf is it?", in_reply_to_id=thread, **place)
    assert act(hub, event, replies=ANSWER).ending == (0, "no-change")
    assert "It says 41" in hub.replies(thread)[1] and hub.comments == [] and not ran_checks(hub)
    assert "Looks odd." in first_prompt(hub, "reviewer")


def test_a_fork_is_read_and_not_run_and_a_spent_budget_is_said(github):
    hub = github(budget={"maxTokens": 1})
    ran = act(hub, hub.comment(hub.open_pull(BROKEN, fork=True), "/maf ask why"), replies=ANSWER)
    [comment] = hub.bot_comments()
    assert ran.ending == (1, "not-fixed") and not ran_checks(hub)
    assert "Could not answer" in comment and "maxTokens" in comment


def test_the_models_question_is_the_comment_and_the_next_command_carries_on(hub):
    number = hub.open_pull(BROKEN)
    head, question = hub.tip("feature"), {"text": "**QUESTION:** Which one, @octocat?\n\n- 42\n- 43"}

    asking = act(hub, hub.comment(number, "/maf fix correct the answer"), coder=[question], replies=plan())

    [comment] = hub.bot_comments()
    assert (asking.ending, hub.tip("feature")) == ((1, "not-fixed"), head)
    assert "needs a decision" in comment and "- 42\n- 43" in comment and "@octocat" not in comment

    hub.comment(number, "/maf fix take 43", "stranger")
    assert act(hub, hub.comment(number, "/maf fix the first"), replies=plan()).ending == (0, "done")
    task = events_in(hub.artifact_files())[0]["instruction"]
    assert task.startswith("correct the answer") and "> - 43" in task and task.endswith("The answer: the first")
    assert hub.bot_comments()[0] == comment
    assert job_for(hub, hub.comment(number, "/maf fix another thing")).task.instruction == "another thing"


def test_a_question_counts_only_while_it_is_mafs_own(hub):
    number = hub.open_pull(BROKEN)
    ids = []
    for words in ("/maf run add a flag", "/maf run a short one"):
        ids.append(hub.comment(number, words)[1]["comment"]["id"])
        question = hub.add_comment(number, f"<!-- maf:question {ids[-1]} r 1 -->\nWhich {len(ids)}?", hub.bot)
    task = job_for(hub, hub.comment(number, "/maf run -v")).task.instruction
    assert task.startswith("add a flag") and "Which 1?\n\nThe answer: a short one" in task and task.endswith("-v")

    hub.comments.pop()
    assert job_for(hub, hub.pull_event(number), command="fix").task.instruction == ""
    hub.edit(question, question["body"], "maintainer")
    hub.comment(number, question["body"], "stranger")
    hub.comment(number, question["body"], "other[bot]")
    assert job_for(hub, hub.comment(number, "/maf run -v")).task.instruction == "-v"
