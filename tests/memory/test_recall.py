import json
import shutil
import sqlite3
import time

import pytest

from maf_ci.core import events as ev
from maf_ci.core.errors import MafError
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from maf_ci.memory import upkeep
from maf_ci.memory.archive import SETTLED, entry_of
from maf_ci.memory.cues import cue_for
from maf_ci.memory.index import FILE_NAME, POSTINGS_READ
from maf_ci.memory.lessons import score
from maf_ci.memory.library import Library
from maf_ci.memory.model import DAY, Cue
from tests.memory.logs import called, cue, events, memory_of, red, store_run


def found(memory, asked, topic=None):
    return [one for one in memory.scopes.search(asked) if topic in (None, one.memory.topic)]


def test_the_same_failure_outranks_the_same_test_then_the_same_file_and_nothing_else_comes(tmp_path):
    store_run(tmp_path, "same", check=red(message="assert 7 == 12"))
    store_run(tmp_path, "test", check=red(message="TypeError: unsupported operand"))
    store_run(tmp_path, "file", check=red("test_divide", "ZeroDivisionError"))
    store_run(tmp_path, "other", check=red("test_login", "KeyError: 'user'", "test_auth.py"), path="auth.py")

    recalled = found(memory_of(tmp_path), cue())

    assert [(one.memory.run_id, one.matched) for one in recalled[:2]] == [("same", "failure"), ("test", "test")]
    assert [one.memory.run_id for one in recalled] == ["same", "test", "file"]


def test_a_task_is_found_by_its_words_in_any_form(tmp_path):
    store_run(tmp_path, "dates", task="Make parseDates accept time zones")
    store_run(tmp_path, "retry", task="Retry the upload when it times out")
    assert [one.memory.run_id for one in found(memory_of(tmp_path), cue_for("parsing a DATE with a zone"))] == ["dates"]


def test_each_tier_adds_to_the_one_before(tmp_path):
    store_run(tmp_path, "one")
    line, account, whole = map(found(memory_of(tmp_path), cue())[0].memory.text, range(3))
    assert line == "Tried in vain for: tests: test_calc.py::test_add: assert -1 == 5"
    assert account == f"{line}\nChanged: calc.py. Why it failed: The checks still fail."
    assert whole.startswith(account) and whole.endswith("+a * b")


def test_a_repeated_attempt_is_one_memory_and_outlives_the_pruning_of_either_run(tmp_path):
    store_run(tmp_path, "old", days_ago=2)
    store_run(tmp_path, "new", tried=["a * b", "a / b"])
    memory = memory_of(tmp_path)

    def attempts():
        return {(one.memory.detail[-5:], one.memory.run_id, one.seen) for one in found(memory, cue(), "attempt")}

    assert attempts() == {("a * b", "new", 2), ("a / b", "new", 1)}
    upkeep.prune(memory.library, ["new"])
    assert attempts() == {("a * b", "old", 1)}


def test_an_old_match_is_found_beneath_many_newer_runs(tmp_path):
    store_run(tmp_path, "wanted", days_ago=30)
    memory = memory_of(tmp_path)
    for number in range(POSTINGS_READ + 20):
        check = red(f"test_case_{number}")
        store_run(tmp_path, f"run-{number}", check=check)
    assert found(memory, cue())[0].memory.run_id == "wanted"


def test_memories_expire_unless_they_are_met_again(tmp_path):
    store_run(tmp_path, "old", days_ago=100)
    assert not found(memory_of(tmp_path), cue())
    assert found(memory_of(tmp_path, expire_days=101), cue())
    assert memory_of(tmp_path).expired() == ["old"]
    store_run(tmp_path, "new")
    assert found(memory_of(tmp_path), cue(), "attempt")[0].seen == 2


def test_a_note_lasts_until_its_own_time_and_replaces_its_twin(tmp_path, monkeypatch):
    memory = memory_of(tmp_path)
    memory.scopes.note("Money is kept in integer cents", "project", days=1)
    memory.scopes.note("money is kept in  integer cents", "project", ["calc.py"])
    brief = memory.scopes.note("The staging ledger is frozen", "project", ["calc.py"], days=5)
    assert [one.seen for one in found(memory, Cue(files=("calc.py",)))] == [1, 1]

    later = time.time() + 1000 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    (left,) = found(memory, Cue(files=("calc.py",)))
    assert (left.memory.kind, left.memory.title) == ("semantic", "money is kept in  integer cents")
    assert memory.expired() == [brief]


def test_the_detector_flags_repeats_and_flaky_tests_only(tmp_path):
    store_run(tmp_path, "once", check=red("test_once"))
    for number in range(3):
        store_run(tmp_path, f"again-{number}", check=red(message=f"assert {number} == 5 at /tmp/run{number}/x"))
    store_run(tmp_path, "flake", tried=(), check=red("test_clock"), flaky=("tests: test_calc.py::test_clock",))

    patterns = memory_of(tmp_path).patterns()

    assert [(one.memory.topic, one.seen) for one in patterns] == [("repeat", 3), ("flaky", 1)]
    assert patterns[1].memory.title == "Flaky: tests: test_calc.py::test_clock"


def graded(value):
    return ev.StationReported(node="fix", station="evaluation", summary="", data={"score": value})


@pytest.mark.parametrize(
    ("fields", "expected", "harvested"),
    [
        ({"tried": ()}, 1, True),
        ({"tried": ["x"]}, 0.85, True),
        ({"tried": ["x", "y"]}, 0.7, False),
        ({"tried": (), "more": [called("fs.write", ".env", "Deny")]}, 0.95, True),
        ({"tried": (), "more": [graded(0.1), graded(0.6)]}, 0.6, False),
        ({"tried": (), "outcome": "blocked"}, 1, False),
    ],
)
def test_only_accepted_runs_that_score_well_become_blueprints(tmp_path, fields, expected, harvested):
    fields = {"task": "Add a verbose flag", "fix": "verbose", **fields}
    store_run(tmp_path, "one", **fields)
    assert score(RunRecord(events("one", **fields))) == expected
    assert bool(found(memory_of(tmp_path), cue_for("add a quiet flag"), "blueprint")) == harvested


def test_blueprints_reach_the_user_scope_and_become_global_after_two_projects(tmp_path):
    def finish(project):
        record = RunRecord(events(f"run-{project}", task="Add a verbose flag", tried=["PRIVATE"], fix="x"))
        sharing = memory_of(tmp_path / project, scopes=["project", "user", "global"])
        sharing.scopes.remember(entry_of(record, "+PRIVATE", graph=False), SETTLED)

    def elsewhere(*scopes):
        return found(memory_of(tmp_path / "third", scopes=scopes), cue_for("Add a verbose flag"))

    finish("first")
    assert [(one.scope, one.memory.topic) for one in elsewhere("user")] == [("user", "blueprint")]
    assert "PRIVATE" not in elsewhere("user")[0].memory.text(2)
    assert not elsewhere("project", "global")
    finish("second")
    assert [one.scope for one in elsewhere("global")] == ["global"]
    assert len(elsewhere("user", "global")) == 1


def test_the_index_follows_the_logs(tmp_path):
    memory, warnings = memory_of(tmp_path), []
    store_run(tmp_path, "one", outcome="needs-approval")
    assert len(found(memory, cue())) == 1
    store_run(tmp_path, "one", fix="a + b")
    assert {one.memory.topic for one in found(memory, cue())} == {"attempt", "fix"}

    (tmp_path / ".maf/memory" / FILE_NAME).write_bytes(b"not a database" * 100)
    store_run(tmp_path, "broken")
    Store(tmp_path / ".maf").events("broken").write_text("{}\n")
    for _ in range(2):
        assert len(found(memory_of(tmp_path, warnings), cue())) == 2
    assert len(warnings) == 1 and "broken" in warnings[0]

    shutil.rmtree(tmp_path / ".maf/runs/one")
    assert not found(memory, cue())


def test_a_run_reads_the_newest_logs_that_it_has_time_for_and_waits_briefly(tmp_path):
    for number in range(3):
        store_run(tmp_path, f"run-{number}", check=red(f"test_{number}"))
    hurried = Library(memory_of(tmp_path).library.archive, 90, patience=0)
    assert hurried.read(lambda index: list(index.stamps())) == ["run-2"]

    holder = sqlite3.connect(tmp_path / ".maf/memory" / FILE_NAME)
    holder.execute("BEGIN EXCLUSIVE")
    with pytest.raises(MafError, match="locked"):
        hurried.search(cue())
    holder.close()
    assert hurried.read(lambda index: list(index.stamps())) == ["run-1", "run-2"]


def test_an_entry_of_a_newer_version_is_left_out_and_never_pruned(tmp_path):
    folder, warnings = tmp_path / ".maf/memory/entries", []
    folder.mkdir(parents=True)
    (folder / "next.json").write_text(json.dumps({"version": 2, "id": "next", "at": 1}))
    assert memory_of(tmp_path, warnings).expired() == []
    assert "newer maf" in warnings[0]


def test_a_missing_model_costs_only_the_embeddings(tmp_path):
    store_run(tmp_path, "one")
    warnings = []
    assert found(memory_of(tmp_path, warnings, embeddings=str(tmp_path / "absent")), cue())
    assert "without embeddings" in warnings[0]


@pytest.mark.stacks
def test_embeddings_find_what_shares_no_word(tmp_path, hub_settings):
    tasks = {
        "auth": "Users cannot sign in after changing their password",
        "csv": "Export the invoices as a spreadsheet",
    }
    for run_id, task in tasks.items():
        store_run(tmp_path, run_id, task=task, check=red(run_id, "", f"{run_id}.py"), path=f"{run_id}.py")
    asked = cue_for("login is broken following a credential reset")
    memory = memory_of(tmp_path, embeddings="Xenova/all-MiniLM-L6-v2")

    assert not found(memory_of(tmp_path), asked)
    assert [(one.memory.run_id, one.matched) for one in found(memory, asked)] == [("auth", "meaning")]
    upkeep.prune(memory.library, ["auth"])
    assert not found(memory, asked)
