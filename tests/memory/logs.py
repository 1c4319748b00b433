"""Stored runs, written as the engine writes them, for tests that need many."""

import time

from maf_ci.config.memory import MemorySettings
from maf_ci.core import events as ev
from maf_ci.core.chat import ToolCall, ToolResult
from maf_ci.core.plan import Plan, PlanNode
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.store import Store
from maf_ci.core.verdicts import Decision
from maf_ci.memory.cues import cue_for, symptoms_of
from maf_ci.memory.model import DAY
from maf_ci.memory.project import ProjectMemory

SHA = "ab" * 32


def red(test="test_add", message="assert -1 == 5", file="test_calc.py"):
    failure = Failure(kind="test", message=message, file=file, test_id=f"{file}::{test}")
    return CheckResult(name="tests", command="pytest", status="failed", failures=(failure,))


def cue(task="", **failure):
    return cue_for(task, symptoms_of([red(**failure)]))


def diff(path, line):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+{line}\n"


def called(tool, path, verdict="Allow"):
    outcome = {"decision": Decision(verdict=verdict), "result": ToolResult(output="", ok=verdict != "Deny")}
    return ev.ToolCalled(node="fix", role="coder", call=ToolCall(id="1", tool=tool), paths=(path,), **outcome)


def events(run_id, *, tried=("a * b",), fix=None, path="calc.py", task="", days_ago=0, check=None, more=(), **ending):
    check = check or red()
    digests = {"harness_id": "default", "harness_sha": SHA, "policy_digest": "", "config_digest": ""}
    plan = Plan(nodes=(PlanNode(id="fix", description=task or "Fix it", agent_role="coder"),))
    found = [
        ev.RunStarted(run_id=run_id, command="fix", instruction=task, parent="", isolation=ev.Isolation(), **digests),
        ev.ChecksRan(stage="before", results=(check,)),
        ev.Planned(plan=plan, source="model" if task else "failures"),
        *more,
    ]
    for number, line in enumerate(tried, 1):
        sent_back = {"verdict": "rolled-back", "reason": "The checks still fail.", "diff": diff(path, line)}
        found += [called("fs.write", path), ev.AttemptFinished(node="fix", attempt=number, **sent_back)]
    if fix:
        found.append(called("fs.write", path))
        label = f"tests: {check.failures[0].key}"
        ending = {"outcome": "fixed", "commit": "c" * 40, "changed_files": (path,), "fixed": (label,), **ending}
    found.append(ev.RunFinished(**{"outcome": "not-fixed", "reason": "Measured.", **ending}))
    at = round(time.time() - days_ago * DAY, 3)
    return [event.model_copy(update={"at": at}) for event in found]


def store_run(root, run_id, *, path="calc.py", fix=None, **fields):
    store = Store(root / ".maf")
    store.run_dir(run_id).mkdir(parents=True, exist_ok=True)
    lines = [event.model_dump_json() + "\n" for event in events(run_id, path=path, fix=fix, **fields)]
    store.events(run_id).write_text("".join(lines))
    if fix:
        store.patch(run_id).parent.mkdir(exist_ok=True)
        store.patch(run_id).write_text(diff(path, fix))


def memory_of(root, warnings=None, **settings):
    """Without a list for them, a warning fails the test."""

    def warn(text):
        assert warnings is not None, text
        warnings.append(text)

    return ProjectMemory(root, MemorySettings(**settings), warn)


def runs_in(memory):
    return [row["id"] for row in memory.query("MATCH (n:MemoryNode) RETURN DISTINCT n.run_id AS id ORDER BY id")]
