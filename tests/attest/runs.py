"""Records of runs over real commits, for the tests of everything that reads a record."""

from dataclasses import dataclass
from pathlib import Path

from maf_ci.attest.bundle import write_bundle
from maf_ci.attest.notes import attach_note
from maf_ci.core import events as ev
from maf_ci.core.chat import BackendInfo, ToolCall, ToolResult, Turn, Usage
from maf_ci.core.ids import new_run_id
from maf_ci.core.plan import Plan, PlanNode
from maf_ci.core.record import RunRecord
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.store import Store
from maf_ci.core.verdicts import Decision
from maf_ci.workspace.repo import Repo
from tests.support import FIXED_CALC, git, write

RED = CheckResult(
    name="tests",
    command="pytest",
    status="failed",
    exit_code=1,
    failures=(Failure(kind="test", message="assert -1 == 5", test_id="test_calc.py::test_add"),),
)
GREEN = CheckResult(name="tests", command="pytest", status="passed", exit_code=0, passed_tests=("test_add",))
MODEL = BackendInfo(adapter="openai", model="small-1")
SANDBOXED = ev.Isolation(mechanism="bwrap", filesystem=True, processes=True, network="deny")


def tool_call(tool, verdict="Allow", path="calc.py", output="ok", reason=""):
    return ev.ToolCalled(
        node="fix",
        role="coder",
        call=ToolCall(id="1", tool=tool, input={"path": path}),
        paths=(path,),
        decision=Decision(verdict=verdict, rule_id="no-delete" if verdict == "Deny" else "", reason=reason),
        result=ToolResult(output=output, ok=verdict == "Allow"),
    )


def make_record(
    *, parent="a" * 40, tree="b" * 40, started=(), finished=(), before=(RED,), after=(GREEN,), extra=(), model=MODEL
):
    start = {
        "run_id": new_run_id(),
        "command": "fix",
        "parent": parent,
        "harness_id": "default",
        "harness_sha": "1" * 64,
        "policy_digest": "2" * 64,
        "config_digest": "3" * 64,
        "isolation": SANDBOXED,
        "toolchain": {"python": "3.11"},
    }
    end = {
        "outcome": "fixed",
        "reason": "The checks pass.",
        "explanation": "`add` subtracted. It now adds.",
        "commit": "c" * 40,
        "tree": tree,
        "changed_files": ("calc.py",),
    }
    usage = Usage(model_calls=1, input_tokens=1200, output_tokens=80, cost_usd=0.0123)
    plan = Plan(nodes=(PlanNode(id="fix", description="Fix the tests", agent_role="coder"),))
    events = [
        ev.RunStarted(**{**start, **dict(started)}),
        ev.ChecksRan(stage="before", results=before, tree="0" * 40),
        ev.Planned(plan=plan, source="failures"),
        ev.NodeStarted(node="fix", role="coder"),
        ev.ContextCompiled(node="fix", text="the private brief", digest="4" * 64),
        ev.ModelReplied(node="fix", role="coder", backend=model, turn=Turn(usage=usage), duration_ms=900),
        tool_call("fs.edit"),
        ev.NodeFinished(node="fix", status="succeeded"),
        ev.ChecksRan(stage="after", results=after, tree=tree),
        ev.GateRan(stages=("secrets", "review"), tree=tree),
        *extra,
        ev.RunFinished(**{**end, **dict(finished)}),
    ]
    return RunRecord([event.model_copy(update={"at": 1.8e9 + index}) for index, event in enumerate(events)])


def store_run(store, record, patch, signer):
    log = store.events(record.run_id)
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("".join(event.model_dump_json() + "\n" for event in record.events))
    return write_bundle(store, record, patch, signer)


@dataclass
class Attested:
    run_id: str
    commit: str
    bundle: Path


def attested_commit(root, signer, files=None, *, note=True, started=(), finished=(), **record_options):
    """Commits as the bot on the current branch, and signs for it."""
    repo, run_id = Repo(root), new_run_id()
    write(root, files := files or {"calc.py": FIXED_CALC})
    git(root, "add", *files)
    parent, tree = git(root, "rev-parse", "HEAD"), git(root, "write-tree")
    commit = repo.commit(tree, parent, f"Fix the tests\n\nMaf-Run: {run_id}\n")
    git(root, "update-ref", "HEAD", commit)
    record = make_record(
        parent=parent,
        tree=tree,
        started={"run_id": run_id, **dict(started)},
        finished={"commit": commit, **dict(finished)},
        **record_options,
    )
    bundle = store_run(Store(root.parent / "state"), record, repo.patch(parent, tree), signer)
    if note:
        attach_note(repo, commit, bundle)
    return Attested(run_id, commit, bundle)
