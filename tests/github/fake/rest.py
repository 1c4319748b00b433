"""The REST endpoints, with the rules that GitHub enforces and its schema leaves out.

"The description" is what @octokit/openapi 24.0.0 says of that endpoint. Where no document has a rule,
a report of it is cited.
"""

import base64
import json
import re
import subprocess

from tests.github.fake.server import Reply, page, refuse, route
from tests.support import git

WRITE_THREAD = "pull-requests:write|issues:write"


def checked_title(title):
    # https://github.com/highlight/highlight/pull/6461
    if not title or len(title) > 256:
        refuse(422, "Validation Failed", "Title is missing or too long (maximum is 256 characters)")
    return title


def checked_body(body):
    # https://github.com/telia-oss/github-pr-resource/issues/259
    if not body or len(body) > 65_536:
        refuse(422, "Validation Failed", "Body is missing or too long (maximum is 65536 characters)")
    return body


def find(items, number):
    return next((item for item in items if item["id"] == int(number)), None) or refuse(404, "Not Found")


@route("GET", "/user")
def user(hub, request):
    return Reply(200, hub.bot) if hub.bot["type"] == "User" else refuse(403, "Resource not accessible by integration")


@route("GET", "/repo")
def repository(hub, request):
    return Reply(200, hub.repository())


@route("GET", "/repo/collaborators/([^/]+)/permission")
def permission(hub, request, login):
    role = hub.people.get(login) or refuse(404, f"{login} is not a user")
    return Reply(200, {"permission": {"maintain": "write", "triage": "read"}.get(role, role), "role_name": role})


@route("GET", "/repo/activity", "contents:read")
def activity(hub, request):
    if hub.activity is None:
        refuse(404, "Not Found")
    return page(hub, request, [entry for entry in reversed(hub.activity) if entry["ref"] == request.query["ref"]])


@route("GET", r"/repo/pulls/(\d+)", "pull-requests:read|contents:read")
def pull(hub, request, number):
    return Reply(200, hub.pull(int(number))) if int(number) in hub.pulls else refuse(404, "Not Found")


@route("GET", "/repo/pulls", "pull-requests:read")
def pulls(hub, request):
    # The description: only open ones unless asked, and `head` is written OWNER:BRANCH.
    state, head = request.query.get("state", "open"), request.query.get("head", "")
    found = [hub.pull(number) for number, pull in hub.pulls.items() if state in ("all", pull["state"])]
    if ":" in head:
        found = [pull for pull in found if pull["head"]["repo"] and pull["head"]["label"] == head]
    return page(hub, request, found)


@route("POST", "/repo/pulls", "pull-requests:write")
def open_pull(hub, request):
    asked = request.json
    checked_title(asked["title"])
    # docs.github.com, "Managing GitHub Actions settings for a repository"
    if not hub.may_open_pulls:
        refuse(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if not hub.tip(asked["head"]) or not hub.tip(asked["base"]):
        refuse(422, "Validation Failed", {"resource": "PullRequest", "code": "invalid"})
    # docs.github.com, "Creating a pull request": the branches must differ.
    if not git(hub.bare, "rev-list", "-1", f"{hub.tip(asked['base'])}..{hub.tip(asked['head'])}"):
        refuse(422, "Validation Failed", {"message": "No commits between the branches."})
    if any(pull["branch"] == asked["head"] for pull in hub.pulls.values()):
        refuse(422, "Validation Failed", {"message": "A pull request already exists."})
    number = hub.add_pull(asked["head"], base=asked["base"], title=asked["title"], body=checked_body(asked["body"]))
    return Reply(201, hub.pull(number))


@route("GET", "/repo/commits/([^/]+)/pulls", "pull-requests:read")
def pulls_of_commit(hub, request, sha):
    return page(hub, request, [hub.pull(number) for number, pull in hub.pulls.items() if pull.get("merged") == sha])


@route("GET", r"/repo/issues/(\d+)/comments", "pull-requests:read|issues:read")
def comments(hub, request, number):
    return page(hub, request, [comment for comment in hub.comments if comment["number"] == int(number)])


@route("POST", r"/repo/issues/(\d+)/comments", WRITE_THREAD)
def add_comment(hub, request, number):
    return Reply(201, hub.add_comment(int(number), checked_body(request.json.get("body")), hub.bot))


@route("PATCH", r"/repo/issues/comments/(\d+)", WRITE_THREAD)
def edit_comment(hub, request, number):
    return Reply(200, hub.edit(find(hub.comments, number), checked_body(request.json.get("body")), hub.bot["login"]))


@route("DELETE", r"/repo/issues/comments/(\d+)", WRITE_THREAD)
def delete_comment(hub, request, number):
    hub.comments.remove(find(hub.comments, number))
    return Reply(204, b"")


@route("PATCH", r"/repo/pulls/comments/(\d+)", "pull-requests:write")
def edit_review_comment(hub, request, number):
    comment = find(hub.review_comments, number)
    return Reply(200, hub.edit(comment, checked_body(request.json.get("body")), hub.bot["login"]))


@route("PUT", r"/repo/pulls/\d+/reviews/(\d+)", "pull-requests:write")
def edit_review(hub, request, number):
    return Reply(200, hub.edit(find(hub.reviews, number), checked_body(request.json.get("body")), hub.bot["login"]))


@route("POST", r"/repo/pulls/(\d+)/comments/(\d+)/replies", "pull-requests:write")
def add_reply(hub, request, number, first):
    thread = find([comment for comment in hub.review_comments if comment["number"] == int(number)], first)
    # The description: replies to replies are not supported.
    if thread.get("in_reply_to_id"):
        refuse(422, "Validation Failed", "in_reply_to must be a top-level review comment")
    reply = hub.new_post(int(number), checked_body(request.json.get("body")), hub.bot)
    hub.review_comments.append({**reply, "in_reply_to_id": thread["id"], "path": thread.get("path")})
    return Reply(201, hub.review_comments[-1])


@route("POST", r"/repo/(issues|pulls)/comments/(\d+)/reactions", WRITE_THREAD)
def react(hub, request, kind, number):
    reactions = find(hub.comments if kind == "issues" else hub.review_comments, number)["reacted"]
    # The description lists the reactions, and answers 200 to one that is there.
    if request.json["content"] not in ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"):
        refuse(422, "Validation Failed")
    known = request.json["content"] in reactions
    reactions += [] if known else [request.json["content"]]
    return Reply(200 if known else 201, request.json)


@route("GET", r"/repo/pulls/(\d+)/(reviews|comments)", "pull-requests:read")
def reviews(hub, request, number, kind):
    items = hub.reviews if kind == "reviews" else hub.review_comments
    return page(hub, request, [item for item in items if item["number"] == int(number)])


@route("POST", r"/repo/pulls/(\d+)/reviews", "pull-requests:write")
def add_review(hub, request, number):
    asked, pull = request.json, hub.pull(int(number))
    commit = asked.get("commit_id", pull["head"]["sha"])
    # The description: with no event a review stays pending, COMMENT needs a body, and a line is one of the diff.
    if asked.get("event") != "COMMENT":
        refuse(422, "Unprocessable Entity", "The review would stay pending, or judge its author's own work")
    if commit not in git(hub.bare, "rev-list", f"{pull['base']['sha']}..{pull['head']['sha']}").split():
        refuse(422, "Unprocessable Entity", "The commit is not part of the pull request")
    checked_body(asked.get("body"))
    shown = hunks(hub, pull["base"]["sha"], commit)
    for comment in asked.get("comments", []):
        checked_body(comment.get("body"))
        last, first = comment["line"], comment.get("start_line", comment["line"])
        sides = {comment.get("side"), comment.get("start_side", "RIGHT")}
        inside = any(first in hunk and last in hunk for hunk in shown.get(comment["path"], []))
        if sides != {"RIGHT"} or not inside or ("start_line" in comment and first >= last):
            refuse(422, "Unprocessable Entity", "Line could not be resolved")
    common = {"number": int(number), "user": hub.bot, "commit_id": commit}
    hub.reviews.append({"comments": [], **asked, **common, "id": hub.next_id(), "submitted_at": hub.now()})
    for comment in asked.get("comments", []):
        hub.review_comments.append({**comment, **hub.new_post(int(number), comment["body"], hub.bot), **common})
    return Reply(200, hub.reviews[-1])


def hunks(hub, base, head):
    """GitHub shows the first 3,000 files, follows renames, and shows nothing of a file that is too large."""
    shown = {}
    diff = git(hub.bare, "-c", "core.quotePath=false", "diff", "-M", f"{base}...{head}")
    for section in re.split(r"(?m)^diff --git ", diff)[1:3001]:
        if (path := re.search(r"(?m)^\+\+\+ b/(.*?)\t?$", section)) and section.count("\n") < 20_000:
            found = re.findall(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@", section)
            shown[path[1]] = [range(int(start), int(start) + int(count or 1)) for start, count in found]
    return shown


@route("POST", "/repo/statuses/([0-9a-f]{40})", "statuses:write")
def add_status(hub, request, sha):
    known = subprocess.run(["git", "cat-file", "-e", sha], cwd=hub.bare, capture_output=True).returncode == 0
    description, context = request.json.get("description", ""), request.json.get("context", "default")
    if not known or request.json.get("state") not in ("error", "failure", "pending", "success"):
        refuse(422, "Validation Failed", "No commit found, or no such state")
    # https://github.com/zalando/zappr/issues/378
    if len(description) > 140:
        refuse(422, "Validation Failed", "description is too long (maximum is 140 characters)")
    # https://github.com/ouzi-dev/commit-status-updater/issues/526
    if any(ord(character) > 0xFFFF for character in description):
        refuse(422, "Validation Failed", "description doesn't accept 4-byte Unicode")
    # The description
    if sum((status["sha"], status["context"]) == (sha, context) for status in hub.statuses) >= 1000:
        refuse(422, "Validation Failed", "This SHA and context has reached the maximum number of statuses.")
    hub.statuses.append({**request.json, "sha": sha, "id": hub.next_id(), "creator": hub.bot})
    return Reply(201, hub.statuses[-1])


@route("GET", "/repo/commits/([^/]+)/status", "statuses:read")
def combined_status(hub, request, sha):
    # The description: this list does not say who set each.
    latest = {
        status["context"]: {key: status[key] for key in status if key != "creator"}
        for status in hub.statuses
        if status["sha"] == sha
    }
    return page(hub, request, list(latest.values()), "statuses")


@route("GET", "/repo/commits/([^/]+)/statuses", "statuses:read")
def statuses(hub, request, sha):
    return page(hub, request, [status for status in reversed(hub.statuses) if status["sha"] == sha])


@route("GET", "/repo/commits/([^/]+)/check-runs", "checks:read")
def check_runs(hub, request, sha):
    return page(hub, request, [job for job in hub.jobs if job["head_sha"] == sha], "check_runs")


@route("GET", "/repo/actions/runs", "actions:read")
def workflow_runs(hub, request):
    runs = {
        job["run_id"]: {"id": job["run_id"], "workflow_id": job["workflow_name"], "event": "pull_request"}
        | {"path": f".github/workflows/{job['workflow_name'].lower()}.yml"}
        | {"conclusion": run_conclusion(hub, job["run_id"])}
        for job in reversed(hub.jobs)
        if job["head_sha"] == request.query["head_sha"] and job["app"]["slug"] == "github-actions"
    }
    return page(hub, request, list(runs.values()), "workflow_runs")


def run_conclusion(hub, run):
    # docs.github.com, "Workflow syntax": a job with `continue-on-error` does not fail its run.
    # That the job itself still shows as failed: https://github.com/actions/runner/issues/1161
    endings = {job["conclusion"] for job in hub.jobs if job["run_id"] == run and not job.get("optional")}
    return "success" if endings <= {"success", "skipped"} else "failure"


@route("GET", r"/repo/actions/runs/(\d+)/jobs", "actions:read")
def jobs(hub, request, run):
    return page(hub, request, [job for job in hub.jobs if job["run_id"] == int(run)], "jobs")


@route("GET", r"/repo/actions/jobs/(\d+)/logs", "actions:read")
def job_log(hub, request, number):
    log = find(hub.jobs, number)["log"]
    return refuse(410, "Gone") if log is None else hub.redirect(log.encode())


@route("GET", "/repo/branches/(.+)", "contents:read")
def branch(hub, request, name):
    required = {"contexts": hub.required_checks.get(name, [])}
    return Reply(200, {"name": name, "protection": {"required_status_checks": required}})


@route("GET", "/repo/rules/branches/(.+)")
def rules(hub, request, name):
    checks = [{"context": context} for context in hub.ruleset_checks.get(name, [])]
    return page(hub, request, [{"type": "required_status_checks", "parameters": {"required_status_checks": checks}}])


@route("POST", "/repo/attestations", "attestations:write")
def add_attestation(hub, request):
    statement = json.loads(base64.b64decode(request.json["bundle"]["dsseEnvelope"]["payload"]))
    # https://github.com/actions/attest/issues/195
    if statement["predicateType"] == "https://slsa.dev/provenance/v1":
        build_type = statement["predicate"]["buildDefinition"]["buildType"]
        if build_type != "https://actions.github.io/buildtypes/workflow/v1":
            refuse(422, f"Invalid Argument - unsupported build type: {build_type}")
    hub.attestations.append(statement)
    return Reply(201, {"id": hub.next_id()})


def plumb(hub, *args, stdin=b""):
    done = subprocess.run(["git", *args], cwd=hub.bare, input=stdin, capture_output=True)
    return done.stdout.decode().strip() if done.returncode == 0 else refuse(422, done.stderr.decode())


@route("POST", "/repo/git/blobs", "contents:write")
def add_blob(hub, request):
    return Reply(
        201, {"sha": plumb(hub, "hash-object", "-w", "--stdin", stdin=base64.b64decode(request.json["content"]))}
    )


@route("POST", "/repo/git/trees", "contents:write")
def add_tree(hub, request):
    plumb(hub, "read-tree", request.json["base_tree"])
    # The description: deleting a file that is not there is an error.
    for entry in request.json["tree"]:
        if entry["sha"] is None:
            plumb(hub, "cat-file", "-e", f"{request.json['base_tree']}:{entry['path']}")
    entries = [
        f"{entry['mode'] if entry['sha'] else 0} {entry['sha'] or '0' * 40}\t{entry['path']}\0"
        for entry in request.json["tree"]
    ]
    plumb(hub, "update-index", "-z", "--index-info", stdin="".join(entries).encode())
    return Reply(201, {"sha": plumb(hub, "write-tree")})


@route("POST", "/repo/git/commits", "contents:write")
def add_commit(hub, request):
    asked = request.json
    parents = [part for parent in asked["parents"] for part in ("-p", parent)]
    identity = ["-c", f"user.name={hub.bot['login']}", "-c", "user.email=noreply@github.com"]
    sha = plumb(hub, *identity, "commit-tree", asked["tree"], *parents, stdin=asked["message"].encode())
    # docs.github.com, "About commit signature verification": only for a bot that names no author or committer.
    verified = hub.bot["type"] == "Bot" and not {"author", "committer"} & set(asked)
    hub.verified_commits += [sha] if verified else []
    return Reply(201, {"sha": sha, "verification": {"verified": verified}})
