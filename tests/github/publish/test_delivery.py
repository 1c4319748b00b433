"""Delivery of a change that is made here by hand, without a run."""

import os
import re

import pytest

from maf_ci.core.errors import GitError, MafError
from maf_ci.core.events import Isolation, RunFinished, RunStarted
from maf_ci.core.record import RunRecord
from maf_ci.engine.interface.request import RunResult
from maf_ci.github.client.remote import NoAccess, Remote
from maf_ci.github.publish.delivery import Courier, delivery_asked, destination_of
from maf_ci.github.publish.signed_commit import commit_through_api
from maf_ci.github.publish.statuses import set_status
from maf_ci.workspace.repo import Repo
from tests.github.jobs import BROKEN, FIXED, job_for
from tests.support import commit, git

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def changed(hub, number, files=None, **options):
    job = job_for(hub, hub.comment(number, "/maf fix"), **options)
    root, base, head = job.origin.repo.root, job.checkout.base, job.pull.head
    git(root, "checkout", "-q", head)
    made = commit(root, files or {"answer.txt": FIXED}, "fix: the answer")
    digests = dict.fromkeys(("harness_id", "harness_sha", "policy_digest", "config_digest"), "x")
    started = RunStarted(run_id="r1", command="fix", parent=head, base=base, isolation=Isolation(), **digests)
    paths, tree = tuple(files or BROKEN), job.origin.repo.resolve(made, "tree")
    finished = RunFinished(outcome="fixed", reason="Fixed.", commit=made, tree=tree, changed_files=paths)
    (bundle := job.runner.temp / "bundle").write_text(f"bundle of {made}\n")
    return job, RunResult(RunRecord([started, finished]), finished, bundle, "", 0)


def deliver(job, result):
    how = delivery_asked(job.runner, job.trusted.settings)
    destination = destination_of(job.asked, job.runner, how, job.checkout, "main")
    return Courier(job.runner, job.api, job.origin).deliver(result, destination)


def test_a_protected_branch_falls_back_to_a_pull_request_with_the_reason(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), origin=hub.git_url)
    hub.protect("feature")
    hub.fault = lambda request: "lost" if request.path.endswith("/pulls") and len(hub.pulls) == 1 else None
    delivered = deliver(job, result)
    assert (delivered.how, delivered.opened, len(hub.pulls)) == ("pr", 2, 2)
    assert "is protected" in delivered.account and "GH006" in delivered.account and hub.tip("feature") == job.pull.head
    assert (hub.pull(2)["base"]["ref"], hub.pull(2)["head"]["sha"]) == ("feature", result.commit)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("fatal error in commit_refs", "failure"),
        ("", "failed"),
        ("", "Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be..."),
    ],
)
def test_a_passing_push_fault_is_retried(hub, waits, message, reason):
    job, result = changed(hub, hub.open_pull(BROKEN), origin=hub.git_url)
    hub.have_incident(2, message, reason)
    assert deliver(job, result).how == "push"
    assert (hub.tip("feature"), len(hub.pulls), len(waits)) == (result.commit, 1, 2)


def test_a_push_fault_that_lasts_is_an_error_and_not_protection(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), origin=hub.git_url)
    hub.have_incident(16)
    with pytest.raises(GitError, match=r"(?s)commit_refs.*Try again later"):
        deliver(job, result)
    assert (hub.tip("feature"), len(hub.pulls), hub.reviews) == (job.pull.head, 1, [])


def test_a_workflow_that_the_token_may_not_push_is_suggested_with_githubs_reason(hub, waits):
    job, result = changed(hub, hub.open_pull(BROKEN), {".github/workflows/ci.yml": "on: push\n"}, origin=hub.git_url)
    delivered = deliver(job, result)
    assert (delivered.how, waits) == ("suggest", [])
    assert "refusing to allow" in delivered.account and "protected" not in delivered.account


def test_a_status_is_set_though_its_description_holds_an_emoji(hub):
    job = job_for(hub, hub.comment(hub.open_pull(BROKEN), "/maf fix"))
    set_status(job.runner, job.api, job.pull.head, "maf/fix", "success", "Left alone: tests: renders \N{ROCKET}")
    assert hub.status(job.pull.head, "maf/fix")["description"].startswith("Left alone: tests: renders")


def test_where_pull_requests_are_forbidden_the_change_is_suggested(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), delivery="PR")
    hub.may_open_pulls = False
    delivered = deliver(job, result)
    assert (delivered.how, delivered.commit) == ("suggest", "")
    assert "Allow GitHub Actions to create" in delivered.account and len(hub.review_comments) == 1


def test_a_branch_called_maf_stops_no_pull_request(hub):
    hub.push("maf", {"other.txt": "x\n"})
    job, result = changed(hub, hub.open_pull(BROKEN), delivery="pr")
    assert deliver(job, result).how == "pr"
    assert (hub.pull(2)["head"]["ref"], hub.tip("maf-r1")) == ("maf-r1", result.commit)


def test_a_read_only_token_pushes_nothing_and_names_the_line(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), origin=hub.git_url)
    hub.permissions["contents"] = "read"
    with pytest.raises(NoAccess, match="`contents: write`"):
        deliver(job, result)
    assert hub.tip("feature") == job.pull.head and len(hub.review_comments) == 1


def test_a_push_whose_reply_is_lost_is_confirmed_and_not_repeated(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), origin=hub.git_url)
    hub.fault = lambda request: "lost" if request.path.endswith("/git-receive-pack") else None
    assert deliver(job, result).commit == hub.tip("feature") == result.commit
    assert git(hub.bare, "rev-list", "--count", "refs/notes/maf") == "1"


@pytest.mark.parametrize("what", ["rewound", "deleted"])
def test_a_branch_that_was_taken_back_is_not_restored(hub, what):
    job, result = changed(hub, hub.open_pull(BROKEN))
    git(
        hub.bare, "update-ref", *(["refs/heads/feature", "main"] if what == "rewound" else ["-d", "refs/heads/feature"])
    )
    tip = hub.tip("feature")
    with pytest.raises(GitError, match="during the run"):
        deliver(job, result)
    assert (hub.tip("feature"), hub.tip("refs/notes/maf")) == (tip, "")


def test_another_runs_note_is_kept(hub, monkeypatch):
    job, result = changed(hub, hub.open_pull(BROKEN))
    push = Remote.push

    def raced(*arguments):
        if not hub.tip("refs/notes/maf"):
            git(hub.bare, "notes", "--ref=maf", "add", "-m", "theirs", "main")
        push(*arguments)

    monkeypatch.setattr(Remote, "push", raced)
    deliver(job, result)
    notes = [git(hub.bare, "notes", "--ref=maf", "show", ref) for ref in ("main", "feature")]
    assert notes == ["theirs", f"bundle of {result.commit}"]


def test_a_forks_suggestions_rebuild_the_change_and_the_rest_is_a_diff(github):
    hub = github({"far.txt": LINES})
    theirs = {"new file.txt": LINES, "far.txt": LINES.replace("line 1\n", "first\n"), "dos.txt": "a\r\n"}
    number = hub.open_pull(theirs, fork=True)
    wanted = "top\n" + LINES.replace("line 5\nline 6\n", "````\n").replace("line 9\n", "").replace("20\n", "20\n\n")
    ours = {"new file.txt": wanted, "far.txt": theirs["far.txt"] + "end\n", "dos.txt": "b\r\n", "added.txt": "x\n"}
    job, result = changed(hub, number, ours)

    for _ in range(2):
        assert deliver(job, result).how == "suggest"

    lines = LINES.splitlines(keepends=True)
    for comment in reversed(hub.review_comments):
        text = re.search(r"(?s)(`{3,})suggestion\n(.*)\1\Z", comment["body"])[2]
        lines[comment.get("start_line", comment["line"]) - 1 : comment["line"]] = [text]
    assert "".join(lines) == wanted and {comment["path"] for comment in hub.review_comments} == {"new file.txt"}
    [review] = hub.reviews
    assert all(f"no suggestion for `{path}`" in review["body"] for path in ("far.txt", "dos.txt", "added.txt"))
    assert hub.tip("feature") == ""


def test_a_commit_through_the_api_holds_the_very_tree(hub):
    job, _ = changed(hub, hub.open_pull({**BROKEN, "gone.txt": "x\n"}))
    root = job.origin.repo.root
    (root / "gone.txt").unlink()
    os.chmod(root / "answer.txt", 0o755)
    (root / "link").symlink_to("answer.txt")
    tree = job.origin.repo.resolve(commit(root, {"dir/é.bin": b"\0\xff"}), "tree")

    made = commit_through_api(job.runner, job.api, job.origin, tree, job.pull.head, "fix: it\n")

    assert hub.verified_commits == [made] and job.origin.repo.resolve(made, "tree") == tree
    assert job.origin.repo.resolve(f"{made}^") == job.pull.head == hub.tip("feature")


def test_a_shallow_checkout_is_deepened_to_the_merge_base(hub):
    fork_point = hub.push("main", {"a.txt": "1\n"})
    number = hub.open_pull(BROKEN)
    stream = "commit refs/heads/main\ncommitter T <t@example.com> 1700000000 +0000\ndata 1\nx\n"
    history = (stream + f"from {fork_point}\n" + stream * 60).encode()

    Repo(hub.bare).git("fast-import", "--quiet", stdin=history)
    job = job_for(hub, hub.comment(number, "/maf fix"))
    assert job.origin.repo.merge_base(job.checkout.base, job.pull.head) == fork_point


def test_a_pull_request_from_the_default_branch_is_not_pushed_to(hub):
    hub.push("release", {"old.txt": "x\n"})
    main = hub.push("main", BROKEN)
    job, result = changed(hub, hub.add_pull("main", base="release"))
    assert (deliver(job, result).how, hub.tip("main")) == ("pr", main)


def test_a_suggestion_shows_no_generic_secret_and_commits_no_marker(hub):
    value = "q8Zx" + "3Lk9Wv2Rt7Yp"
    theirs = {"on.ini": f"password = {value}\n", "beside.ini": f"password = {value}\nport = 1\n"}
    ours = {"on.ini": f"db_password = {value}\n", "beside.ini": f"password = {value}\nport = 2\n"}
    job, result = changed(hub, hub.open_pull(theirs), ours, delivery="suggest")
    deliver(job, result)
    [suggestion], [review] = hub.review_comments, hub.reviews
    assert suggestion["path"] == "beside.ini" and "```suggestion\nport = 2\n" in suggestion["body"]
    assert "+db_password = [REDACTED:generic-secret]" in review["body"] and value not in review["body"]


def test_a_withheld_patch_is_never_suggested(hub):
    job, result = changed(hub, hub.open_pull(BROKEN), delivery="suggest")
    result.record.events[-1] = result.finished.model_copy(update={"patch_withheld": True})
    with pytest.raises(MafError, match="secret"):
        deliver(job, result)
    assert hub.reviews == []
