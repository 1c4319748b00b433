"""The fake's state, and what people do on GitHub: push, open pull requests, comment."""

import base64
import io
import itertools
import json
import random
import secrets
import threading
import time
import zipfile
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.github.fake import contract, graphql, issues, results  # noqa: F401 - importing registers the routes
from tests.github.fake.server import Handler, Reply
from tests.support import commit, git, make_repo

SCOPES = ("actions", "checks", "contents", "issues", "pull-requests", "statuses")
HOOKS = Path(__file__).parent


def account(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class FakeGitHub:
    """A context manager. On leaving, it fails the test if any request broke GitHub's contract."""

    name = "octo/widgets"
    fork_name = "stranger/widgets"

    def __init__(self, root, files, *, port=0):
        self.root, self.bare = root, root / "origin.git"
        self.author = make_repo(root / "author", files)
        git(root, "clone", "-q", "--bare", "--template=", str(self.author), str(self.bare))
        git(self.bare, "config", "core.hooksPath", str(HOOKS))
        self.token, self.signature = f"token-{secrets.token_hex(12)}", secrets.token_hex(12)
        claims = {"scp": "Actions.Example Actions.Results:run-backend:job-backend", "nonce": secrets.token_hex(8)}
        self.runtime_token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
        self.bot = account("github-actions[bot]")
        self.people = {"maintainer": "maintain", "triager": "triage", "stranger": "read"}
        self.permissions = dict.fromkeys(SCOPES, "write")
        self.may_open_pulls = self.artifact_quota = self.has_graphql = True
        self.resolved = set()
        self.public = self.token_is_a_forks = False
        self.attestations = []
        self.pulls, self.issues, self.blobs, self.required_checks, self.ruleset_checks = {}, {}, {}, {}, {}
        self.comments, self.reviews, self.review_comments, self.statuses, self.jobs = [], [], [], [], []
        self.artifacts, self.activity, self.verified_commits, self.requests, self.violations = [], [], [], [], []
        self.fault = lambda request: None
        self.contract = contract.violations
        self.next_id, self._ticks = itertools.count(1000).__next__, itertools.count(1)
        self.run_id, self.pushed_at = self.next_id(), self.now()
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url, self.git_url = f"{self.url}/api/v3", f"{self.url}/{self.name}.git"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations, "\n".join(self.violations)

    def now(self):
        """Every reading is at least a second after the last."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + next(self._ticks)))

    def may(self, scope, level):
        if level == "write" and self.token_is_a_forks:
            return False
        return self.permissions.get(scope) in ("write", level)

    def redirect(self, data):
        name = f"download-{self.next_id()}"
        self.blobs[name] = {"": data}
        return Reply(302, b"", {"Location": f"{self.url}/blobs/{name}?sig={self.signature}"})

    def misbehave(self, rate, seed):
        """Turns this share of the API's replies into server faults and rate limits."""
        dice = random.Random(seed)

        def fault(request):
            limits = ("primary", "secondary") if request.path.startswith("/api/") else ()
            return dice.choice(("down", "lost", "retry-after", *limits)) if dice.random() < rate else None

        self.fault = fault

    def tip(self, branch):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", self._ref(branch))

    def read(self, commit, path):
        return git(self.bare, "show", f"{commit}:{path}")

    def push(self, branch, files, message="Change", *, start=None):
        """A person commits on the branch's tip or on `start`. A new branch starts from main."""
        git(self.author, "fetch", "-q", str(self.bare), start or self.tip(branch) or "main")
        git(self.author, "checkout", "-q", "--detach", "FETCH_HEAD")
        commit(self.author, files, message)
        return self.publish(branch)

    def publish(self, branch):
        """Force-pushes whatever `self.author` has checked out."""
        sha = git(self.author, "rev-parse", "HEAD")
        git(self.bare, "fetch", "-q", str(self.author), f"+{sha}:{self._ref(branch)}")
        self.pushed_at = self.now()
        if self.activity is not None:
            self.activity.append({"ref": self._ref(branch), "after": sha, "timestamp": self.pushed_at})
        return sha

    def protect(self, branch):
        (self.bare / "protected").write_text(f"{self._ref(branch)}\n")

    def have_incident(self, pushes, message="fatal error in commit_refs", reason="failure"):
        """The next pushes over HTTP are rejected, though they break no rule."""
        (self.bare / "incident").write_text(f"{message}\\nreason: {reason}\n" * pushes)

    def open_pull(self, files, *, branch="feature", fork=False, **fields):
        """A fork's head exists here only as refs/pull/N/head."""
        number = self.add_pull(branch, fork=fork, **fields)
        sha = self.push(f"refs/pull/{number}/head" if fork else branch, files)
        if fork:
            self.activity.append({"ref": self._ref(branch), "after": sha, "timestamp": self.pushed_at})
        return number

    def add_pull(
        self, branch, *, base="main", title="Change things", body="", fork=False, state="open", author="maintainer"
    ):
        number = len(self.pulls) + len(self.issues) + 1
        self.pulls[number] = {
            "branch": branch,
            "base": base,
            "title": title,
            "body": body,
            "fork": fork,
            "state": state,
            "user": account(author),
        }
        return number

    def open_issue(self, title, body):
        number = len(self.pulls) + len(self.issues) + 1
        self.issues[number] = {
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "created_at": self.now(),
        }
        return number

    def fail_job(
        self,
        sha,
        name,
        log,
        *,
        workflow="CI",
        conclusion="failure",
        app="github-actions",
        run_id=1,
        step=None,
        optional=False,
    ):
        """A `log` of None has expired. `step` names the step that failed. `optional` is `continue-on-error`."""
        number = self.next_id()
        stamped = log and "".join(f"2026-01-02T03:04:05.0000000Z {line}\n" for line in log.splitlines())
        self.jobs.append(
            {"id": number, "name": name, "head_sha": sha, "conclusion": conclusion, "status": "completed"}
            | {"run_id": run_id if app == "github-actions" else 0, "workflow_name": workflow, "app": {"slug": app}}
            | {"log": stamped, "html_url": f"{self.url}/{self.name}/job/{number}", "output": {"summary": log}}
            | {"steps": [{"name": step, "conclusion": conclusion}] if step else [], "optional": optional}
        )

    def add_comment(self, number, body, user):
        self.comments.append(self.new_post(number, body, user))
        return self.comments[-1]

    def new_post(self, number, body, user):
        times = dict.fromkeys(("created_at", "updated_at"), self.now())
        post = {"id": self.next_id(), "number": number, "body": body, "user": user}
        return {**post, **times, "history": [body], "reacted": []}

    def edit(self, post, body, actor=None):
        """By its author, or by `actor`. The REST API shows only when, and for a review not even that."""
        post.update(body=body, edited_at=self.now(), editor=account(actor) if actor else post["user"])
        post.setdefault("history", []).append(body)
        if "updated_at" in post:
            post["updated_at"] = post["edited_at"]
        return post

    def review(self, number, body, actor="maintainer"):
        review = {"id": self.next_id(), "number": number, "body": body, "user": account(actor), "comments": []}
        self.reviews.append({**review, "state": "COMMENTED", "submitted_at": self.now()})
        return self.reviews[-1]

    def open_thread(self, number, body, actor="maintainer", **place):
        """Returns the id of its first comment."""
        return self.review_comment(number, body, actor, **place)[1]["comment"]["id"]

    def replies(self, thread):
        return [comment["body"] for comment in self.review_comments if comment.get("in_reply_to_id") == thread]

    def add_artifact(self, name, data):
        described = {"id": self.next_id(), "name": name, "expired": False, "size_in_bytes": len(data)}
        self.artifacts.append({**described, "workflow_run": {"id": self.run_id}, "zip": data})
        return self.artifacts[-1]

    def artifact_files(self, index=-1):
        with zipfile.ZipFile(io.BytesIO(self.artifacts[index]["zip"])) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def bot_comments(self):
        return [comment["body"] for comment in self.comments if comment["user"] == self.bot]

    def status(self, sha, context):
        return next((s for s in reversed(self.statuses) if (s["sha"], s["context"]) == (sha, context)), None)

    def states(self, sha, context):
        return [status["state"] for status in self.statuses if (status["sha"], status["context"]) == (sha, context)]

    def repository(self, name=None):
        name = name or self.name
        owner = {"login": name.split("/")[0]}
        return {"full_name": name, "name": "widgets", "owner": owner, "default_branch": "main"} | {
            "pushed_at": self.pushed_at
        }

    def pull(self, number):
        pull, mirror = self.pulls[number], f"refs/pull/{number}/head"
        tips = dict(
            line.split() for line in git(self.bare, "for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        )
        head = (not pull["fork"] and tips.get(self._ref(pull["branch"]))) or tips[mirror]
        if tips.get(mirror) != head:
            git(self.bare, "update-ref", mirror, head)
        source = self.repository(self.fork_name if pull["fork"] else None)
        label = f"{source['owner']['login']}:{pull['branch']}"
        return {
            **{key: pull[key] for key in ("title", "body", "state", "user")},
            "number": number,
            "html_url": f"{self.url}/{self.name}/pull/{number}",
            "updated_at": self.pushed_at,
            "merge_commit_sha": pull.get("merged"),
            "head": {"sha": head, "ref": pull["branch"], "label": label, "repo": None if pull.get("gone") else source},
            "base": {"sha": tips[self._ref(pull["base"])], "ref": pull["base"], "repo": self.repository()},
        }

    def event(self, name, actor="maintainer", **payload):
        return name, {"repository": self.repository(), "sender": account(actor), **payload}

    def comment(self, number, body, actor="maintainer", action="created"):
        """Posts a comment, and returns its event."""
        issue = self.issues.get(number) or {"number": number, "pull_request": {"url": f"{self.api_url}/pulls/{number}"}}
        if number in self.pulls:
            issue |= {key: self.pulls[number][key] for key in ("title", "body")}
        comment = dict(self.add_comment(number, body, account(actor)))
        return self.event("issue_comment", actor, action=action, issue=issue, comment=comment)

    def review_comment(self, number, body, actor="maintainer", **place):
        self.review_comments.append({**self.new_post(number, body, account(actor)), "side": "RIGHT", **place})
        payload = {"action": "created", "pull_request": self.pull(number), "comment": self.review_comments[-1]}
        return self.event("pull_request_review_comment", actor, **payload)

    def pull_event(self, number, name="pull_request", actor="maintainer"):
        return self.event(name, actor, action="synchronize", number=number, pull_request=self.pull(number))

    def workflow_run_event(self, number, actor="maintainer", conclusion="success"):
        """The end of a workflow that the pull request started."""
        pull = self.pull(number)
        run = {"id": self.next_id(), "event": "pull_request", "conclusion": conclusion, "actor": account(actor)}
        run |= {"head_sha": pull["head"]["sha"], "head_branch": pull["head"]["ref"]}
        run["head_repository"] = pull["head"]["repo"]
        # It is empty for a fork: https://github.com/github/docs/issues/22501
        run["pull_requests"] = [] if self.pulls[number]["fork"] else [{"number": number}]
        return self.event("workflow_run", actor, action="completed", workflow_run=run)

    def job(self, event, inputs=None, *, origin=None):
        """Starts a job as the runner does, with a shallow checkout of main, and returns its environment."""
        self.run_id = self.next_id()
        folder = self.root / f"job-{self.run_id}"
        workspace, temp = folder / "workspace", folder / "temp"
        temp.mkdir(parents=True)
        git(folder, "clone", "-q", "--depth=1", "--template=", f"file://{self.bare}", str(workspace))
        if origin:
            git(workspace, "remote", "set-url", "origin", origin)
        name, payload = event
        # docs.github.com, "Events that trigger workflows": a fork's own events get a read-only token.
        forks_own = name in ("pull_request", "pull_request_review_comment")
        self.token_is_a_forks = forks_own and self.pulls[payload["pull_request"]["number"]]["fork"]
        for file, text in {"event.json": json.dumps(payload), "output": "", "summary": ""}.items():
            (temp / file).write_text(text)
        inputs = {"command": "auto", "github-token": self.token, **(inputs or {})}
        return {
            **{f"INPUT_{key.upper()}": str(value) for key, value in inputs.items()},
            "ACTIONS_RESULTS_URL": f"{self.url}/",
            "ACTIONS_RUNTIME_TOKEN": self.runtime_token,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTOR": payload["sender"]["login"],
            "GITHUB_API_URL": self.api_url,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REPOSITORY": self.name,
            "GITHUB_RUN_ID": str(self.run_id),
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_STATE": str(temp / "state-file"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_WORKSPACE": str(workspace),
            "RUNNER_TEMP": str(temp),
        }

    @staticmethod
    def _ref(branch):
        return branch if branch.startswith("refs/") else f"refs/heads/{branch}"
