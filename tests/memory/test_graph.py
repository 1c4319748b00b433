import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from maf_ci.core import events as ev
from maf_ci.core.errors import ConfigError
from maf_ci.core.store import Store
from maf_ci.core.verdicts import ApprovalRequest
from maf_ci.memory import graph, policy_memory
from maf_ci.memory.cues import cue_for
from maf_ci.memory.cypher import reading_only
from maf_ci.memory.database import Database, GraphError, Locked
from maf_ci.memory.evaluations import record_evolution_round, record_goldens
from maf_ci.memory.graph import Graph
from maf_ci.memory.policy_memory import GraphPolicyMemory
from tests.memory.logs import SHA, called, cue, events, memory_of, runs_in, store_run
from tests.support import write

EDGES = "MATCH (a:MemoryNode)-[e:MemoryEdge]->(b:MemoryNode) RETURN a.kind AS a, e.relation AS e, b.kind AS b"
WHOLE = "MATCH (a:MemoryNode)-[e:MemoryEdge]->(b:MemoryNode) RETURN a.*, e.*, b.id ORDER BY e.id"


@pytest.fixture(scope="module")
def database():
    with Database() as shared:
        yield shared


@pytest.fixture
def graph_of(database):
    return lambda root, warnings=None: Graph(memory_of(root, warnings).library.archive, database)


def set_aside(root):
    return sorted((root / ".maf").glob("memory.kuzu.old-*"))


def test_the_graph_has_mafs_shape_and_every_node_the_harness_sha(tmp_path, graph_of):
    request = ApprovalRequest(id="r1", reason="A lock file.")
    more = [
        called("fs.write", ".env", "Deny"),
        ev.ApprovalAsked(request=request),
        ev.ApprovalDecided(request_id="r1", approved=True, by="maintainer"),
        ev.StationReported(node="fix", station="evaluation", summary="Good.", data={"score": 0.9}),
    ]
    store_run(tmp_path, "one", fix="a + b", more=more, task="""it's "quoted" \\ $x é""")
    record_goldens(Store(tmp_path / ".maf"), SHA, {"sign": True, "slow": False}, "openai", "small")
    record_evolution_round(Store(tmp_path / ".maf"), SHA, "rejected")
    memory = graph_of(tmp_path)

    assert {" ".join(row.values()) for row in memory.query(EDGES)} >= {
        "Run PRODUCED Task",
        "Task PRODUCED ToolInvocation",
        "ToolInvocation PRODUCED PolicyEvent",
        "Task MODIFIED File",
        "Task CAUSED_FAILURE Failure",
        "CheckFailure RESOLVED_BY Run",
        "Run APPROVED_BY Approval",
        "Run ATTESTED_BY Attestation",
        "Task SCORED_BY StationReport",
        "Run SCORED_BY GoldenResult",
    }
    nodes = [row["n"] for row in memory.query("MATCH (n:MemoryNode) RETURN n")]
    assert set(nodes[0]) >= {"id", "kind", "label", "properties", "run_id", "created_at", "updated_at"}
    assert {json.loads(node["properties"])["harness_sha"] for node in nodes} == {SHA}
    labels = {(node["kind"], node["label"]) for node in nodes}
    assert {("Task", """it's "quoted" \\ $x é"""), ("EvolutionRound", "rejected"), ("File", "calc.py")} <= labels
    assert ("File", ".env") not in labels
    assert memory_of(tmp_path).library.read(lambda index: index.track_record("openai", "small")) == (1, 2)


def test_a_rebuild_in_bulk_equals_updates_run_by_run(tmp_path, graph_of):
    memory = graph_of(tmp_path)
    for number in range(3):
        store_run(tmp_path, f"run-{number}", more=[called("fs.read", "a")] * 110, outcome="error")
        memory.update()
    store_run(tmp_path, "run-1", more=[called("fs.read", "a")] * 110, fix="a + b")
    stepwise = memory.query(WHOLE)
    memory.update(rebuild=True)
    assert memory.query(WHOLE) == stepwise and len(stepwise) > 330
    assert not set_aside(tmp_path)


@pytest.mark.parametrize("damage", ["garbage", "cut", "folder", "missing"])
def test_a_damaged_graph_is_set_aside_and_rebuilt(tmp_path, graph_of, damage):
    store_run(tmp_path, "one")
    graph_of(tmp_path).update()
    path, warnings = tmp_path / ".maf/memory.kuzu", []
    left = {"garbage": b"garbage" * 5000, "cut": path.read_bytes()[:5000]}.get(damage, b"an older Kuzu's catalog")
    path.unlink()
    if damage == "folder":
        path.mkdir()
    if damage != "missing":
        (path / "catalog.kz" if damage == "folder" else path).write_bytes(left)

    assert runs_in(graph_of(tmp_path, warnings)) == ["one"]

    kept = [(old / "catalog.kz" if old.is_dir() else old).read_bytes() for old in set_aside(tmp_path)]
    assert kept == [left] * len(warnings) and len(warnings) == (damage != "missing")


def write_as_maf(database, path, run="6f1c"):
    new = not path.exists()
    path.parent.mkdir(exist_ok=True)
    database.open(path)
    if new:
        database.create_tables()
    database.run(
        "CREATE (t:MemoryNode {id: $run + 't', kind: 'Task', label: 'Migrate the billing schema', run_id: $run})"
        "-[:MemoryEdge {relation: 'CAUSED_FAILURE', weight: 1.0}]->"
        "(:MemoryNode {id: $run + 'f', kind: 'Failure', properties: $why, run_id: $run}), "
        "(t)-[:MemoryEdge {relation: 'MODIFIED'}]->"
        "(:MemoryNode {id: $run + 'p', kind: 'File', label: 'db/up.sql', run_id: $run})",
        {"run": run, "why": json.dumps({"message": "Deadlock with " + "ghp_" + "a1B2" * 9})},
    )
    database.close()


def test_what_maf_wrote_is_imported_kept_and_outlives_rebuilds(tmp_path, graph_of, database):
    path, warnings = tmp_path / ".maf/memory.kuzu", []
    write_as_maf(database, path)
    original = path.read_bytes()
    store_run(tmp_path, "one")
    memory = graph_of(tmp_path, warnings)

    assert runs_in(memory) == ["6f1c", "one"]
    assert [old.read_bytes() for old in set_aside(tmp_path)] == [original]
    assert "Imported: 3 nodes" in warnings[0]
    (recalled,) = memory_of(tmp_path).scopes.search(cue_for("migrate billing"))
    assert "Deadlock with [REDACTED" in recalled.memory.summary

    write_as_maf(database, path, "77aa")
    memory.update(rebuild=True)
    assert runs_in(memory) == ["6f1c", "77aa", "one"]
    with GraphPolicyMemory(memory_of(tmp_path).library.archive) as rules:
        assert rules.failure_count(["db/up.sql"]) == 2


def test_concurrent_writers_lose_nothing(tmp_path):
    def finish(number):
        store_run(tmp_path, f"run-{number}")
        return runs_in(memory_of(tmp_path))

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(finish, range(4)))
    assert all(f"run-{number}" in runs for number, runs in enumerate(seen))
    assert max(seen, key=len) == [f"run-{number}" for number in range(4)]
    assert not set_aside(tmp_path)


def test_a_graph_that_another_program_holds_is_waited_for_and_never_moved(tmp_path, graph_of, monkeypatch):
    store_run(tmp_path, "one")
    memory = graph_of(tmp_path)
    memory.update()
    store_run(tmp_path, "two")
    with Database() as other:
        other.open(tmp_path / ".maf/memory.kuzu")
        with monkeypatch.context() as patch, pytest.raises(Locked, match="Another program"):
            patch.setattr(graph, "LOCK_SECONDS", 0.1)
            runs_in(memory)
        release = threading.Timer(0.2, other.close)
        release.start()
        assert runs_in(memory) == ["one", "two"]
        release.join()
    assert not set_aside(tmp_path)


@pytest.mark.parametrize(
    "cypher",
    [
        "LOAD FROM 'notes.csv' RETURN *",
        "MATCH (n) WITH n load\nfrom 'notes.csv' RETURN *",
        "MATCH (n) WHERE 1=1LOAD FROM 'notes.csv' RETURN *",
        "MATCH (n) /* ' */ LOAD FROM 'notes.csv' RETURN * // '",
        "MATCH (n) // note\rLOAD FROM 'notes.csv' RETURN *",
        "WITH '\\\\' AS a LOAD FROM 'notes.csv' RETURN *",
        "WITH 1 AS `'` LOAD FROM 'notes.csv' RETURN `'`",
        "WITH 1 AS a CALL read_csv_serial('notes.csv') RETURN *",
        "RETURN 1; EXPORT DATABASE 'out'",
        "COPY (RETURN 1) TO 'out.csv'",
        "ATTACH 'other' AS o (dbtype kuzu)",
        "INSTALL json",
        "MATCH (n) DETACH DELETE n",
        "MATCH (n) SET n.kind = ''",
        "RETURN 'unclosed",
        "MATCH (n) WHERE n.label = $mistyped RETURN n",
        "RETURN 1" + " " * 20_000,
        "",
    ],
    ids=lambda cypher: cypher[:40],
)
def test_a_query_can_only_read_the_graph(cypher):
    with pytest.raises(ConfigError):
        reading_only(cypher, {})


def test_keywords_in_strings_names_and_comments_are_harmless(tmp_path, graph_of):
    cypher = "// load\nwith 'LOAD; it\\'s // set' AS payload, $p AS created_at /* call $q */ RETURN *;\r\n"
    assert graph_of(tmp_path).query(cypher, {"p": "' DELETE", "q": ""}) == [
        {"payload": "LOAD; it's // set", "created_at": "' DELETE"}
    ]
    with pytest.raises(ConfigError, match="Nothing"):
        graph_of(tmp_path).query("MATCH (n:Nothing) RETURN n")


def test_kuzu_itself_refuses_a_write_to_a_policys_copy(tmp_path, database):
    database.open(tmp_path / "copy")
    database.create_tables()
    with pytest.raises(GraphError, match=r"(?i)read.only"):
        database.run("CREATE (:MemoryNode {id: 'x'})", read_only=True)
    assert database.run("MATCH (n) RETURN n") == []
    database.close()


def test_a_policy_sees_live_events_and_waits_for_a_slow_query_once(tmp_path, monkeypatch):
    store_run(tmp_path, "past", path="src/calc.py")
    store_run(tmp_path, "live", tried=["stale"] * 3, path="src/calc.py", outcome="error")
    memory = memory_of(tmp_path)
    memory.update_graph()
    whole = events("live", path="src/calc.py", tried=["x"])
    live = whole[:3]
    wrote = "MATCH (n:MemoryNode {kind: 'ToolInvocation', label: 'fs.write', run_id: $runId}) RETURN n"
    endless = "UNWIND range(1, 99999) AS a UNWIND range(1, 99999) AS b RETURN sum(a % b)"

    with GraphPolicyMemory(memory.library.archive, "live", live) as rules:
        assert not rules.matches(wrote, {"runId": "live"})
        assert [rules.failure_count(paths) for paths in (["src/calc.py"], ["src/"], ["src"], [])] == [1, 1, 0, 1]
        live += whole[3:5]
        assert rules.matches(wrote, {"runId": "live"})
        with monkeypatch.context() as patch, pytest.raises(GraphError, match="did not finish"):
            patch.setattr(policy_memory, "QUERY_SECONDS", 0.1)
            rules.matches(endless, {})
        with pytest.raises(GraphError, match=r"in 0\.1 seconds"):
            rules.matches(endless, {})
        assert rules.failure_count(["src/calc.py"]) == 2


def test_a_copied_checkout_is_rebuilt_without_litter(tmp_path, graph_of):
    store_run(tmp_path, "one")
    graph_of(tmp_path).update()
    os.utime(tmp_path / ".maf/memory.kuzu", (0, 0))
    assert runs_in(graph_of(tmp_path)) == ["one"]
    assert not set_aside(tmp_path)


def test_an_entry_of_the_first_release_is_read_and_its_signatures_still_match(tmp_path, graph_of):
    sample = Path(__file__).with_name("samples") / "v1.entry.json"
    write(tmp_path, {".maf/memory/entries/sample.json": sample.read_bytes()})
    assert runs_in(graph_of(tmp_path)) == ["sample"]
    recalled = memory_of(tmp_path, expire_days=100_000).scopes.search(cue())
    assert {(one.memory.topic, one.matched) for one in recalled} == {
        (topic, "failure") for topic in ("attempt", "fix", "blueprint")
    }


def test_a_graph_grows_from_plain_to_compressed(tmp_path, graph_of):
    for count in (1, 60, 61):
        for number in range(count):
            store_run(tmp_path, f"run-{number:02}")
        assert runs_in(graph_of(tmp_path)) == [f"run-{number:02}" for number in range(count)]
