"""A merge that an earlier maf attested with git 2.39, opened by today's code and merged again by today's git."""

import subprocess
from pathlib import Path

from maf_ci.attest.merge_gate import verify_range
from maf_ci.core.events import SideChosen
from maf_ci.core.store import Store
from maf_ci.workspace.repo import Repo
from tests.support import git

SAMPLE = Path(__file__).with_name("v1-merge")


def test_its_log_opens_and_its_commit_passes_the_gate(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main")
    history = (SAMPLE / "history.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=tmp_path, input=history, check=True)
    store = Store(SAMPLE / "maf")
    record = store.record(*store.run_ids())

    verdict = verify_range(Repo(tmp_path), "main", record.finished.commit)

    assert verdict.passed and verdict.commits[-1].status == "verified"
    assert (record.merge.conflicts, record.last(SideChosen).side) == (("answer.txt", "logo.png"), "base")
