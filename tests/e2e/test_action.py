"""The example workflows, from an event to what lands on the fake GitHub. The model's replies are prepared."""

import json
import re
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.backends.server import ModelServer
from tests.e2e.runner import CACHE, IMAGE, example, run
from tests.github.fake.hub import FakeGitHub
from tests.github.fake.workflows import started_by_push
from tests.support import BROKEN_CALC, CLEAN_REVIEW, FIXED_CALC, call, git, run_maf, write

pytestmark = pytest.mark.e2e

FIX = call("fs.edit", path="calc.py", old="a - b", new="a + b")
DONE = {"text": "Fixed the sign."}
REMARK = {"severity": "low", "category": "input-validation", "file": "calc.py", "line": 1}
REMARK |= {"rationale": "add accepts any type.", "remediation": "Check the types."}
PYTHON_CHECKS = {
    "setup": "pip install --no-index --find-links wheels pytest",
    "checks": [{"name": "tests", "run": "python -m pytest -q"}],
}
# A run can end as fixed only if the project's tests see nothing of the job.
TEST_CONFINED = """
import os

def test_confined():
    assert not [name for name in os.environ if name.startswith(("INPUT_", "ACTIONS_", "GITHUB_"))]
"""


@pytest.fixture
def project(tmp_path, public_key):
    """Starts a model and a GitHub whose default branch holds these files and settings."""
    with ExitStack() as stack:

        def start(files, replies, **settings):
            model = stack.enter_context(ModelServer(replies))
            config = {"adapter": "openai", "model": "prepared", "baseUrl": model.url_for("openai"), **settings}
            files = {**files, ".maf/config.yaml": json.dumps(config), ".maf/keys/ci.pub": public_key}
            return stack.enter_context(FakeGitHub(tmp_path / "hub", files)), model

        yield start


def python_files():
    wheels = {f"wheels/{wheel.name}": wheel.read_bytes() for wheel in (CACHE / "pytest-wheels").iterdir()}
    return {**wheels, "test_confined.py": TEST_CONFINED}


def gate_files():
    return {f".github/workflows/maf-{name}.yml": example(name) for name in ("verify", "verify-trigger")}


def gate_passes(runner, hub, number, actor="maintainer"):
    """Runs the two workflows that a push to the pull request starts in a public repository."""
    hub.public = True
    trigger, gate = started_by_push(hub, number, actor)
    assert runner.run(hub, trigger).passed
    return runner.run(hub, gate).passed


def verified_events(files, public_key, folder):
    """Checks an artifact's bundle as a user would, and returns the events of its run."""
    write(folder, {**files, "key.pub": public_key})
    (bundle,) = folder.rglob("*.bundle.json")
    done = run_maf("verify", bundle, "--signature-only", "--key", folder / "key.pub", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    (log,) = folder.rglob("events.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()]


def assert_fixed(hub, broken, path="calc.py", content=FIXED_CALC):
    fix = hub.tip("feature")
    assert git(hub.bare, "rev-parse", f"{fix}^") == broken
    assert hub.read(fix, path) == content.strip()
    assert "Maf-Run: " in git(hub.bare, "log", "-1", "--format=%B", fix)
    return fix


def test_a_fix_is_pushed_and_passes_the_gate_until_it_is_amended(project, runner, public_key, tmp_path):
    review = {"text": json.dumps({"findings": [REMARK], "summary": "One remark."})}
    hub, model = project({**python_files(), **gate_files()}, [FIX, DONE, review], **PYTHON_CHECKS)
    number = hub.open_pull(BROKEN_CALC)
    broken = hub.tip("feature")

    assert runner.start(hub, "fix", hub.comment(number, "/maf fix")).passed
    fix = assert_fixed(hub, broken)
    assert git(hub.bare, "diff", "--name-only", broken, fix) == "calc.py"
    (comment,) = hub.bot_comments()
    assert fix[:7] in comment
    assert len(hub.reviews) == 1
    assert "accepts any type" in json.dumps([hub.reviews, hub.review_comments])
    assert runner.secrets["MAF_API_KEY"] in str(model.requests[0].headers)
    files = hub.artifact_files()
    isolation = verified_events(files, public_key, tmp_path / "artifact")[0]["isolation"]
    confined = {"mechanism": "landlock+uid", "filesystem": True, "processes": True}
    assert isolation == {**confined, "network": "partial", "allowHosts": ["localhost"]}
    published = b"".join(files.values()) + comment.encode() + "".join(r.text for r in model.requests).encode()
    for secret in (hub.token, hub.runtime_token, runner.secrets["MAF_API_KEY"]):
        assert secret.encode() not in published

    hub.statuses.clear()
    assert gate_passes(runner, hub, number)
    assert hub.status(fix, "maf/verify")["state"] == "success"

    git(hub.author, "fetch", "-q", str(hub.bare), "feature")
    git(hub.author, "checkout", "-q", "--detach", "FETCH_HEAD")
    write(hub.author, {"calc.py": FIXED_CALC + "import os\n"})
    git(hub.author, "commit", "-qa", "--amend", "--no-edit")
    amended = hub.publish("feature")
    assert not gate_passes(runner, hub, number)
    assert hub.status(amended, "maf/verify")["state"] == "failure"


def test_the_gate_judges_a_fork_by_the_default_branchs_workflow_and_rules(project, runner):
    hub, _ = project(gate_files(), [])
    off = example("verify").replace("command: verify", "command: review")
    files = {".github/workflows/maf-verify.yml": off, ".maf/verify.yaml": "requireAll: true\n"}
    number = hub.open_pull(files, fork=True)
    head = hub.pull(number)["head"]["sha"]

    assert gate_passes(runner, hub, number, "stranger")
    forged = hub.push(f"refs/pull/{number}/head", BROKEN_CALC, "Fix it\n\nMaf-Run: 20260102-030405-abcdef")
    assert not gate_passes(runner, hub, number, "stranger")
    assert [(status["sha"], status["state"]) for status in hub.statuses] == [(head, "success"), (forged, "failure")]


def test_with_githubs_own_mounts_a_pull_request_reaches_nothing_of_the_job(project, runner, tmp_path):
    """act lays the container out otherwise. Here the folders, their owner and the socket are as on GitHub."""
    attempts = """
import pathlib, socket, pytest

@pytest.mark.parametrize("path", ["/github/runner_temp/token", "/github/workspace/.git/config", "/proc/1/environ"])
def test_read(path):
    with pytest.raises(PermissionError):
        pathlib.Path(path).read_bytes()

@pytest.mark.parametrize("path", ["/github/runner_temp/output", "/github/workspace/new", "/opt/maf/bin/maf"])
def test_write(path):
    with pytest.raises(PermissionError):
        open(path, "a")

def test_connect():
    with pytest.raises(PermissionError):
        socket.socket(socket.AF_UNIX).connect("/var/run/docker.sock")
"""
    hub, _ = project({**python_files(), "test_attempts.py": attempts}, [FIX, DONE, CLEAN_REVIEW], **PYTHON_CHECKS)
    number = hub.open_pull(BROKEN_CALC)
    broken = hub.tip("feature")
    inputs = {"api-key": runner.secrets["MAF_API_KEY"], "signing-key": runner.secrets["MAF_SIGNING_KEY"]}
    env = hub.job(hub.comment(number, "/maf fix"), inputs, origin=hub.git_url)
    workspace, temp = Path(env["GITHUB_WORKSPACE"]), Path(env["RUNNER_TEMP"])
    write(temp, {"token": hub.token})
    run("chown", "-R", "1001:1001", workspace, temp, check=True)
    mounts = {workspace: "/github/workspace", temp: "/github/runner_temp", tmp_path / "s": "/var/run/docker.sock"}
    for outside, inside in mounts.items():
        env = {name: value.replace(f"{outside}", inside) for name, value in env.items()}
    options = [*(f"--volume={a}:{b}" for a, b in mounts.items()), *(f"--env={a}={b}" for a, b in env.items())]

    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.bind(str(tmp_path / "s"))
        (tmp_path / "s").chmod(0o660)
        stand_in.listen()
        done = run("podman", "run", "--rm", "--network=host", "--workdir=/github/workspace", *options, IMAGE)

    assert done.returncode == 0, done.stdout
    assert "(9 tests)" in done.stdout
    assert_fixed(hub, broken)
    assert {path.lstat().st_uid for path in workspace.rglob("*")} == {1001}


def test_a_review_anchors_its_finding_and_blocks(project, runner):
    hub, _ = project({"README.md": "Widgets\n"}, lambda _: CLEAN_REVIEW)
    unsafe = "import subprocess\n\n\ndef show(name):\n    subprocess.run(f'cat {name}', shell=True)\n"
    number = hub.open_pull({"show.py": unsafe})
    head = hub.tip("feature")
    # The status blocks, and the job does not: a dismissal can change only the status.
    assert runner.start(hub, "review", hub.pull_event(number)).passed
    assert [(comment["path"], comment["line"]) for comment in hub.review_comments] == [("show.py", 5)]
    assert hub.status(head, "maf/review")["state"] == "failure"
    assert hub.tip("feature") == head


def test_an_approval_resumes_the_run_in_a_later_job(project, runner):
    migration = call("fs.write", path="migrations/0001_totals.sql", content="ALTER TABLE totals ADD sum int;\n")
    hub, model = project(python_files(), [FIX, migration, DONE, CLEAN_REVIEW], **PYTHON_CHECKS)
    number = hub.open_pull(BROKEN_CALC)
    broken = hub.tip("feature")

    runner.start(hub, "fix", hub.comment(number, "/maf fix"))
    assert hub.tip("feature") == broken
    approval = re.search(r"/maf approve [\w-]+", hub.bot_comments()[-1])[0]

    assert runner.start(hub, "fix", hub.comment(number, approval)).passed
    assert "ALTER TABLE" in hub.read(assert_fixed(hub, broken), "migrations/0001_totals.sql")
    assert len(model.requests) == 4


def test_a_node_project_is_installed_and_fixed_with_no_configured_checks(project, runner):
    package = {"name": "calc", "version": "1.0.0", "dependencies": {"numbers": "file:numbers"}}
    lock = {"": package, "node_modules/numbers": {"resolved": "numbers", "link": True}, "numbers": {"version": "1.0.0"}}
    files = {
        "package.json": json.dumps({**package, "scripts": {"test": "node --test"}}),
        "package-lock.json": json.dumps({"name": "calc", "lockfileVersion": 3, "packages": lock}),
        "numbers/package.json": json.dumps({"name": "numbers", "version": "1.0.0"}),
        "numbers/index.js": "exports.five = 5;\n",
        ".npmrc": "audit=false\nfund=false\n",
    }
    test = """
require("node:test")("adds", () => {
  require("node:assert").equal(require("./calc").add(2, 3), require("numbers").five);
});
"""
    hub, _ = project(files, [call("fs.edit", path="calc.js", old="a - b", new="a + b"), DONE, CLEAN_REVIEW])
    number = hub.open_pull({"calc.js": "exports.add = (a, b) => a - b;\n", "calc.test.js": test})
    broken = hub.tip("feature")
    assert runner.start(hub, "fix", hub.comment(number, "/maf fix")).passed
    fix = assert_fixed(hub, broken, "calc.js", "exports.add = (a, b) => a + b;\n")
    assert git(hub.bare, "diff", "--name-only", broken, fix) == "calc.js"


def test_the_host_action_fixes_on_the_runner(project, runner, public_key):
    hub, _ = project(python_files(), [FIX, DONE, CLEAN_REVIEW], **PYTHON_CHECKS)
    number = hub.open_pull(BROKEN_CALC)
    broken = hub.tip("feature")
    assert runner.start(hub, "fix", hub.comment(number, "/maf fix"), host=True).passed
    assert_fixed(hub, broken)
    (artifact,) = runner.uploads.iterdir()
    assert verified_events({}, public_key, artifact)[0]["isolation"]["mechanism"] == "bubblewrap"
