"""The findings and dismissals that maf keeps in a pull request's comments, as it first wrote them."""

import json
from pathlib import Path

from maf_ci.github.event.findings import read_ledger
from maf_ci.security.anchors import Anchors
from maf_ci.workspace.repo import Repo
from tests.github.fake.hub import FakeGitHub, account
from tests.github.jobs import job_for, main_files

SAMPLE = Path(__file__).with_name("comments") / "dismissal.json"


def test_they_are_read_and_still_name_the_same_code(tmp_path):
    with FakeGitHub(tmp_path, main_files()) as hub:
        number = hub.open_pull({"run.txt": "safe\nrisky\n"})
        posts = [hub.add_comment(number, one["body"], account(one["by"])) for one in json.loads(SAMPLE.read_bytes())]
        # The receipt names the command by its id.
        posts[2]["id"] = 1058
        job = job_for(hub, hub.pull_event(number))
        ledger = read_ledger(job.runner, job.api, job.discussion)

    assert [(one.known.id, one.state) for one in ledger.posted] == [("1d5cd58", "gone"), ("a113823", "dismissed")]
    [dismissal] = ledger.dismissals
    assert Anchors(Repo(hub.bare), "feature", job.runner.redactor).code_of(dismissal) == dismissal.code
