import pytest

from maf_ci.core.events import NodeFinished, ReviewThread, RunFinished
from maf_ci.core.record import RunRecord
from maf_ci.github.publish.thread_replies import accounts_of
from tests.github.jobs import BROKEN, FIX, act, first_prompt, job_for, plan

ADDRESS = "/maf fix address the review"


def test_the_model_reads_what_was_said_above(hub):
    number = hub.open_pull(BROKEN)
    hub.comment(number, "Keep the first line as it is.")
    assert act(hub, hub.comment(number, "/maf fix do it as I said above"), replies=plan()).ending == (0, "done")
    assert all("Keep the first line as it is." in first_prompt(hub, role) for role in ("planner", "coder"))


def test_each_open_thread_hears_what_was_done_and_is_not_taken_up_again(hub):
    number = hub.open_pull({**BROKEN, "notes.txt": "a\nb\n"})
    wrong = hub.open_thread(number, "Off by one.", path="answer.txt", line=2)
    hub.review_comment(number, "Agreed.", "stranger", in_reply_to_id=wrong)
    taste = hub.open_thread(number, "Sort these?", path="notes.txt", line=1)
    skipped = hub.open_thread(number, "And this.", path="notes.txt", line=2)
    hub.resolved.add(resolved := hub.open_thread(number, "Done.", path="notes.txt", line=2))
    words = "Fixed.\n\nThread answer.txt:2: Made it 42, @octocat.\n\n**Thread notes.txt:1:** They are sorted already."

    ran = act(hub, hub.comment(number, ADDRESS), coder=[FIX[0], {"text": words}], replies=plan())

    assert ran.ending == (0, "done") and hub.replies(resolved) == []
    [did], [did_not], [silent] = hub.replies(wrong)[1:], hub.replies(taste), hub.replies(skipped)
    assert "Made it 42" in did and f"{hub.tip('feature')} changes this file" in did and "@octocat" not in did
    assert "sorted already" in did_not and "does not change this file" in did_not and "42" not in did_not.split("\n")[1]
    assert "said nothing about this thread" in silent

    hub.review_comment(number, "No, they are not.", in_reply_to_id=taste)
    assert [thread.id for thread in job_for(hub, hub.comment(number, ADDRESS)).task.threads] == [taste, skipped]


def test_a_thread_is_not_told_of_a_change_that_was_not_pushed(hub):
    number, place = hub.open_pull(BROKEN), {"path": "answer.txt", "line": 2}
    thread = hub.open_thread(number, "Off by one.", **place)
    event = hub.review_comment(number, "/maf fix", in_reply_to_id=thread, **place)
    assert act(hub, event, coder=[{"text": "I fixed it."}] * 4, replies=plan()).ending == (1, "not-fixed")
    assert "Nothing was changed" in hub.replies(thread)[1] and "settled" not in hub.replies(thread)[1]


@pytest.mark.parametrize(
    "heading", ["Thread {}:", "- **Thread {}**:", "1. Thread `{}`:", "### Thread {}\n", "Thread {} -", "**Thread {}:**"]
)
def test_accounts_are_found_however_a_model_dresses_them(heading):
    labels = ["a.py", "a.py:1", "a.py:12", "a.py:1 (2)"]
    threads = [ReviewThread(id=1, path="a.py", label=label) for label in labels]
    words = "\n".join(f"{heading.format(label)} On {label}." for label in labels)
    events = [NodeFinished(status="succeeded", output=words), RunFinished(outcome="done", reason="")]
    accounts = accounts_of(RunRecord(events), threads)
    assert [accounts[label] for label in labels] == [f"On {label}." for label in labels]
