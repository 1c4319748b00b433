import io
import json
import zipfile

from tests.github.jobs import BROKEN, FIX, FIXED, act, events_in, key_pair
from tests.support import call

MIGRATE = [call("fs.write", path="migrations/0002.txt", content="add a column\n"), *FIX]


def stopped(hub, number):
    ran = act(hub, hub.comment(number, "/maf fix"), coder=MIGRATE)
    assert ran.ending == (1, "needs-approval")
    return f"/maf approve {ran.outputs['approval-id']}"


def refusal(hub, number, command, **options):
    assert act(hub, hub.comment(number, command), **options).ending == (1, "blocked")
    return hub.bot_comments()[-1]


def rezipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_an_approval_resumes_the_run_once_and_records_who_gave_it(github):
    hub = github(github={"delivery": "pr", "verifiedCommits": True})
    hub.people["second"] = "write"
    number = hub.open_pull(BROKEN)
    command = stopped(hub, number)
    assert f"`{command}`" in hub.bot_comments()[0] and "+add a column" in hub.bot_comments()[0]
    assert len(hub.pulls) == 1

    ran = act(hub, hub.comment(number, command.upper(), "second"), coder=[])

    assert ran.ending == (0, "fixed")
    commit = ran.outputs["commit"]
    assert (hub.read(commit, "answer.txt"), hub.read(commit, "migrations/0002.txt")) == (FIXED.strip(), "add a column")
    assert hub.verified_commits == [commit] and hub.status(commit, "maf/verify")["state"] == "success"
    assert [e["by"] for e in events_in(hub.artifact_files()) if e["type"] == "approval.decided"] == ["second"]
    assert len(hub.bot_comments()) == 1
    assert "has been used" in refusal(hub, number, command)


def test_an_approval_covers_only_what_was_signed(github):
    hub = github(github={"allowedBots": ["agent"]})
    number, other = hub.open_pull(BROKEN), hub.open_pull(BROKEN, branch="other")
    command = stopped(hub, number)
    files, [artifact] = hub.artifact_files(), hub.artifacts
    genuine, main = artifact["zip"], hub.tip("main")

    assert act(hub, hub.comment(number, command, "agent[bot]")).ending == (1, "blocked")
    assert "Only a person" in hub.bot_comments()[-1]
    assert "needs the id" in refusal(hub, number, "/maf approve")
    assert "No stopped run" in refusal(hub, number, "/maf approve 0123456789abcdef")
    assert "another pull request" in refusal(hub, other, command)
    artifact["zip"] = rezipped({**files, "events.jsonl": files["events.jsonl"].replace(b"a column", b"a rootkit")})
    assert "not the log that was signed" in refusal(hub, number, command)
    artifact["zip"] = rezipped({**files, "checkpoints.gitbundle": b"junk"})
    assert "damaged" in refusal(hub, number, command)
    artifact["zip"] = genuine

    private, public = key_pair()
    hub.push("main", {".maf/keys/maf.pub": public})
    assert "cannot be trusted" in refusal(hub, number, command, signing_key=private)
    hub.push("main", {".maf/policy.yaml": json.dumps({"includeDefaults": False})}, start=main)
    assert "policy has changed" in refusal(hub, number, command)
    assert not hub.tip(f"refs/maf/approvals/{command.split()[-1]}")
    hub.push("feature", {"later.txt": "x\n"})
    assert "moved on" in refusal(hub, number, command)
    assert f"`{command}`" in hub.bot_comments()[0]


def test_a_secret_is_in_no_patch_checkpoint_or_suggestion(hub):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    leak = [call("fs.write", path="migrations/0002.txt", content=f"token = {token}\n"), *FIX]
    ran = act(hub, hub.comment(hub.open_pull(BROKEN), "/maf fix"), coder=leak * 3, delivery="suggest")
    files = hub.artifact_files()
    assert ran.ending == (1, "blocked") and not any(name.endswith((".patch", ".gitbundle")) for name in files)
    assert token not in str([files, hub.comments, hub.reviews, ran.log])
    [review] = hub.reviews
    assert review["comments"] == [] and "which was not pushed" in review["body"]
