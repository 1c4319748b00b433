"""Makes a sample of each stored format by real runs, with a scripted model on loopback.

python -m tests.formats.make tests/formats/v2
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute
from maf_ci.github.publish.memory import MEMORY_REF
from tests.backends.server import ModelServer
from tests.github import jobs
from tests.github.fake.hub import FakeGitHub
from tests.goldens.corpora import Ran, question
from tests.goldens.learner import BASE, Learner, prompt_edit
from tests.merges import diverge
from tests.support import CLEAN_REVIEW, call, commit, git, make_repo, write

WRITTEN_BY_PEOPLE = {
    ".maf/config.yaml": """\
adapter: openai
model: sample
checks:
  - {name: answer, run: grep -q 42 answer.txt}
budget: {maxTokens: 90000}
prices:
  sample: {inputUsdPerMtok: 1, outputUsdPerMtok: 2}
stations: {auditTrail: true}
""",
    ".maf/roles.yaml": f"""\
version: 1
roles:
  - {{role: researcher, systemPrompt: "{BASE}", maxToolIterations: 7}}
""",
    ".maf/policy.yaml": """\
version: 1
includeDefaults: true
rules:
  - id: notes
    predicate: {toolId: fs.write, pathGlob: notes.txt}
    action: {kind: Escalate, reason: A person reads the notes.}
""",
    ".maf/verify.yaml": "version: 1\nmodels: ['openai:sample']\nallowRebase: true\n",
    ".maf/plan.yaml": "nodes:\n  - {id: look, agentRole: researcher, description: Find the answer.}\n",
    ".maf/goldens/corpus.json": json.dumps([question(id, role="researcher") for id in ("easy", "hard")], indent=1),
    ".maf/script.json": json.dumps({"coder": [call("fs.read", path="answer.txt"), {"text": "Read it."}]}),
    ".maf/goldens/splits.json": '{"heldOut": []}\n',
}
ACCEPTED = {"old.py": "def run(text):\n    return eval(text)\n"}
FIX = call("fs.write", path="answer.txt", content="42\n")
DONE = {"text": "Corrected the answer."}
REBUILT = shutil.ignore_patterns(".*", "cache", "memory.kuzu*", "*.sqlite*", "graph.json", "*.lock")


def maf(repo, *args):
    ran = Ran(*args, "-d", repo)
    assert ran.status == 0, ran.text
    return ran


def fix(repo, *replies, base=None):
    with ModelServer(replies) as model:
        return execute(RunRequest(directory=repo, base=base, base_url=model.url_for("openai")))


def local_runs(repo, out):
    make_repo(repo, {"answer.txt": "41\n", **WRITTEN_BY_PEOPLE})
    maf(repo, "keygen")
    commit(repo, ACCEPTED)
    maf(repo, "scan", "--base", "HEAD~", "--update-baseline")
    commit(repo, {}, "Accept a finding")
    stopped = fix(repo, FIX, call("fs.write", path="notes.txt", content="It is 42.\n"), DONE, CLEAN_REVIEW)
    fixed = fix(repo, call("fs.read", path=".env"), FIX, DONE, CLEAN_REVIEW)
    assert (stopped.outcome, fixed.outcome) == ("needs-approval", "fixed")
    (out / "history.fast-export").write_bytes(subprocess.check_output(["git", "fast-export", "--all"], cwd=repo))
    maf(repo, "memory", "add", "The answer is always 42.", "--file", "answer.txt")
    maf(repo, "memory", "prune", stopped.run_id)
    with Learner([prompt_edit("Know hard.")]) as model:
        flags = ("--base-url", model.url_for("openai"), "--attempts", 1)
        maf(repo, "goldens", "run", *flags, "--record", repo / ".maf/goldens/recordings")
        maf(repo, "evolve", *flags, "--reruns", 1, "--rounds", 1)
    shutil.copytree(repo / ".maf", out / "maf", ignore=REBUILT)


def merge_run(repo, out):
    files = {"answer.txt": "42\n", "logo.png": b"\0", ".maf/config.yaml": WRITTEN_BY_PEOPLE[".maf/config.yaml"]}
    make_repo(repo, files)
    maf(repo, "keygen")
    commit(repo, {}, "Trust a key")
    diverge(repo, {"answer.txt": "42\nb\n", "logo.png": None}, {"answer.txt": "42\nc\n", "logo.png": b"\0\0"})
    both = call("fs.write", path="answer.txt", content="42\nb\nc\n")
    result = fix(repo, both, {"text": "KEEP base: logo.png"}, CLEAN_REVIEW, base="main")
    assert result.outcome == "fixed"
    out.mkdir()
    (out / "history.fast-export").write_bytes(subprocess.check_output(["git", "fast-export", "--all"], cwd=repo))
    shutil.copytree(repo / ".maf/runs", out / "maf/runs", ignore=REBUILT)


def action_runs(folder, out):
    folder.mkdir()
    files = jobs.main_files({".maf/goldens/corpus.json": json.dumps([question("easy")])}, memory={})
    with FakeGitHub(folder, files) as hub:
        jobs.act(hub, hub.comment(hub.open_pull(jobs.BROKEN), "/maf fix"), origin=hub.git_url)
        digest = git(hub.bare, "show", f"{MEMORY_REF}:{git(hub.bare, 'ls-tree', '--name-only', MEMORY_REF)}")
        jobs.act(hub, hub.event("schedule"), command="goldens", attempts=1, replies={"reviewer": [{"text": "easy"}]})
        trend = hub.artifact_files()["trend.json"]
    write(out, {"memory-digest.json": digest, "trend.json": trend, "key.pub": jobs.PUBLIC_KEY})


if __name__ == "__main__":
    (samples := Path(sys.argv[1]).resolve()).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        search = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=search, HOME=scratch)
        local_runs(Path(scratch, "repo"), samples)
        merge_run(Path(scratch, "merge"), samples / "merge")
        action_runs(Path(scratch, "github"), samples / "action")
