"""A run that the first release stopped for an approval, taken up by today's code under that release's harness."""

import shutil
import subprocess
from pathlib import Path

from maf_ci.core.store import Store
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import resume
from tests.support import FIXED_CALC, git

SAMPLE = Path(__file__).with_name("v1-stopped")


def test_it_resumes_and_pays_for_no_turn_again(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main")
    history = (SAMPLE / "history.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=tmp_path, input=history, check=True)
    git(tmp_path, "reset", "-q", "--hard")
    shutil.copytree(SAMPLE / "maf", tmp_path / ".maf", dirs_exist_ok=True)
    store = Store(tmp_path / ".maf")
    [run_id] = store.run_ids()
    stopped = store.record(run_id)

    result = resume(RunRequest(directory=tmp_path, approvals={stopped.pending_approval.id: "maintainer"}), run_id)

    assert (result.outcome, result.usage.model_calls) == ("fixed", stopped.usage().model_calls)
    assert git(tmp_path, "show", f"{result.commit}:calc.py") == FIXED_CALC.strip()
