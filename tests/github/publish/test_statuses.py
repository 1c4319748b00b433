import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.github.jobs import BROKEN, act, finish, review_finding, start
from tests.support import CLEAN_REVIEW, write_script


@pytest.mark.parametrize("ending", ["not-fixed", "error"])
def test_a_run_that_could_not_help_is_neither_left_pending_nor_red(hub, monkeypatch, ending):
    if ending == "error":
        monkeypatch.setattr("maf_ci.engine.runs.closing.Closer.finish", lambda _: 1 / 0)
    ran = act(hub, hub.comment(hub.open_pull(BROKEN), "/maf fix"), coder=[{"text": "CANNOT FIX: no."}])
    assert ran.outputs["outcome"] == ending and [status["state"] for status in hub.statuses] == ["pending", "success"]
    assert hub.statuses[-1]["description"].startswith(("Not fixed", "Could not finish"))


@pytest.mark.parametrize(
    ("before", "states", "said"),
    [
        (None, ["success"], "scanners ran alone"),
        ("success", ["success"], "parent commit"),
        ("required", ["pending", "failure"], "Blocked by 1 finding"),
        ("error", ["pending", "failure"], "Blocked by 1 finding"),
    ],
)
def test_mafs_own_commit_is_reviewed_unless_that_is_known_or_unwanted(hub, before, states, said):
    number = hub.open_pull({**BROKEN, "notes.txt": "unsafe\n"})
    if before == "required":
        hub.required_checks["main"] = ["maf/review"]
    elif before:
        hub.statuses.append({"sha": hub.tip("feature"), "context": "maf/review", "state": before})
    env = start(hub, hub.comment(number, "/maf fix"), security=[CLEAN_REVIEW])

    def object_once_pushed(request):
        if "/statuses/" in request.path and request.json["context"] == "maf/fix":
            write_script(Path(env["INPUT_SCRIPT"]), security=[review_finding(("notes.txt", 1))])

    hub.fault = object_once_pushed
    ran = finish(env)

    commit = hub.tip("feature")
    assert ran.ending == (0, "fixed") and ran.outputs["artifact"] == hub.artifacts[0]["name"]
    assert hub.states(commit, "maf/review") == states and said in hub.status(commit, "maf/review")["description"]
    assert len(hub.artifacts) == len(states) and "have not run" not in hub.bot_comments()[0]


def test_the_last_step_settles_what_a_killed_run_left_pending(github):
    hub = github(checks=[{"name": "slow", "run": "sleep 5"}])
    env = {**os.environ, **start(hub, hub.comment(hub.open_pull(BROKEN), "/maf fix"))}
    with subprocess.Popen([sys.executable, "-m", "maf_ci", "action"], env=env, stdout=subprocess.PIPE) as action:
        assert any(b"harness" in line for line in action.stdout)
        action.kill()
    assert hub.states(hub.tip("feature"), "maf/run") == ["pending"]

    saved = re.search(r"pending<<end\n(.*)", Path(env["GITHUB_STATE"]).read_text())[1]
    for run_id, states in (("1", ["pending"]), (env["GITHUB_RUN_ID"], ["pending", "success"])):
        after = {**env, "STATE_pending": saved, "GITHUB_RUN_ID": run_id}
        subprocess.run([sys.executable, "-m", "maf_ci.github.after"], env=after, check=True)
        assert hub.states(hub.tip("feature"), "maf/run") == states
