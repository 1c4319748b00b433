"""`/maf fix` on a pull request that conflicts with its base. Every job has a shallow checkout."""

from maf_ci.workspace.git.merges import merge_commits
from maf_ci.workspace.repo import Repo
from tests.github.jobs import BROKEN, act, job_for
from tests.merges import parents
from tests.support import call, git

BOTH = [call("fs.write", path="names.txt", content="bob\ncat\n"), {"text": "Kept both."}]


def conflicting(hub, files=None, **fields):
    number = hub.open_pull({"names.txt": "bob\n", **(files or {})}, **fields)
    hub.push("main", {"names.txt": "cat\n", "brought.txt": "new\n"})
    hub.push("main", {"later.txt": "later\n"})
    return number


def test_the_merge_is_pushed_and_passes_the_gate_in_a_later_job(hub):
    number = conflicting(hub)
    tips = [hub.tip("feature"), hub.tip("main")]

    ran = act(hub, hub.comment(number, "/maf fix"), coder=BOTH, origin=hub.git_url)

    commit = hub.tip("feature")
    assert (ran.ending, ran.outputs["delivery"], parents(hub.bare, commit)) == ((0, "fixed"), "push", tips)
    assert hub.status(commit, "maf/verify")["state"] == "success"
    assert "Merged main" in hub.bot_comments()[0]
    hub.push("main", {"later.txt": "later still\n"})
    assert act(hub, hub.pull_event(number, "pull_request_target"), command="verify").status == 0


def test_a_shallow_checkout_merges_as_a_whole_clone_does_when_each_side_has_merged_the_other(hub):
    lines = "".join(f"{number}\n" for number in range(9))
    start = hub.push("main", {"a.txt": lines})
    first = hub.push("feature", {"a.txt": f"bob\n{lines}"})
    repo, tree = Repo(hub.bare, direct=True), git(hub.bare, "rev-parse", f"{start}^{{tree}}")
    far = start
    for _ in range(40):
        far = repo.commit(tree, far, "Filler")
    crossed = repo.resolve(first, "tree")
    git(hub.bare, "update-ref", "refs/heads/feature", repo.commit(crossed, first, "Merge main", far))
    git(hub.bare, "update-ref", "refs/heads/main", repo.commit(crossed, far, "Merge feature", first))
    tips = hub.push("feature", {"a.txt": f"bob\n{lines}dan\n"}), hub.push("main", {"a.txt": f"bob\n{lines}cat\n"})

    job = job_for(hub, hub.comment(hub.add_pull("feature"), "/maf fix"))

    assert job.checkout.base == tips[1]
    shallow = job.origin.repo
    assert merge_commits(shallow.git, shallow.paths(), *tips) == merge_commits(repo.git, repo.paths(), *tips)


def test_an_approved_merge_is_signed_and_uploads_only_what_maf_wrote(github):
    hub = github(github={"delivery": "pr", "verifiedCommits": True})
    number = conflicting(hub)
    tips = [hub.tip("feature"), hub.tip("main")]
    dropping = [call("fs.write", path="names.txt", content="bob\n\n"), *[{"text": "Cat has left."}] * 2]
    stopped = act(hub, hub.comment(number, "/maf fix"), coder=dropping)
    assert stopped.ending == (1, "needs-approval")
    hub.push("main", {"later.txt": "later still\n"})

    ran = act(hub, hub.comment(number, f"/maf approve {stopped.outputs['approval-id']}"), coder=[])

    commit = ran.outputs["commit"]
    assert (ran.ending, hub.verified_commits, parents(hub.bare, commit)) == ((0, "fixed"), [commit], tips)
    assert hub.status(commit, "maf/verify")["state"] == "success"
    assert sum(request.path.endswith("/git/blobs") for request in hub.requests) == 1
    assert "with a merge commit" in hub.pulls[int(ran.outputs["pull-request"])]["body"]


def test_a_merge_is_never_offered_as_suggestions(github):
    hub = github(github={"delivery": "suggest"})
    ran = act(hub, hub.comment(conflicting(hub), "/maf fix"), coder=BOTH)
    assert ran.ending == (1, "not-fixed") and not hub.reviews
    assert "a suggestion cannot hold a merge" in hub.bot_comments()[0]


def test_a_fork_that_conflicts_still_gets_the_fix_for_its_own_failure(github):
    hub = github(github={"forks": True})
    ran = act(hub, hub.comment(conflicting(hub, BROKEN, fork=True), "/maf fix"))
    assert (ran.ending, ran.outputs["delivery"]) == ((0, "fixed"), "suggest")
    assert "conflicts with main" in hub.bot_comments()[0]
    assert git(hub.bare, "branch", "--format=%(refname:short)") == "main"
