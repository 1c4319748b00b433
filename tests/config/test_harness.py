import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from maf_ci.config.harness import harness_sha, mint
from maf_ci.config.harness_store import HarnessStore
from maf_ci.config.project import load_project, minted_harness
from maf_ci.core.errors import ConfigError
from maf_ci.workspace.repo import Repo
from tests.support import write


def small(id="small", prompt="Fix it.", **more):
    roles = [{"role": "coder", "allowedTools": ["fs.read"], "systemPrompt": prompt}]
    role_set = {"version": 1, "defaultRole": "coder", "roles": roles}
    return mint({"version": 1, "id": id, "roleSet": role_set, "processorBundles": [], **more})


def test_the_sha_is_that_of_javascripts_sorted_json():
    document = {"sha": "left out", "b": [1.0, 0.5, 1e-7, "é\n"], "a": {"x": None, "10": True, "9": 1, "09": 2}}
    text = '{"a":{"9":1,"10":true,"09":2,"x":null},"b":[1,0.5,1e-7,"é\\n"]}'
    assert harness_sha(document) == hashlib.sha256(text.encode()).hexdigest()


def test_the_sha_covers_prompts_and_stations_but_not_line_ends(tmp_path):
    shas = []
    for prompt, more in [("A\n", ""), ("A\r\n", ""), ("B\n", ""), ("B\n", "reviewGate: {required: true}")]:
        write(tmp_path / ".maf", {"roles.yaml": f"roles: [{{role: coder, promptFile: c.md}}]\n{more}", "c.md": prompt})
        shas.append(minted_harness(tmp_path).sha)
    assert [shas.index(sha) for sha in shas] == [0, 0, 2, 3]


def test_a_run_uses_the_flag_then_current_then_the_config(tmp_path):
    write(tmp_path, {".maf/roles.yaml": "roles: [{role: coder, model: big}]"})
    store, repo, one, other = HarnessStore(tmp_path), Repo(tmp_path), small("one"), small("other")
    store.save(other)
    assert load_project(repo).harness.role("coder").model == "big"

    store.set_current(one)
    project = load_project(repo)
    assert project.harness.sha == one.sha
    assert "in place of .maf/roles.yaml" in project.warnings[0]
    assert {load_project(repo, harness=ref).harness.sha for ref in ("other", other.sha, other.sha[:8])} == {other.sha}

    store.set_current(None)
    assert load_project(repo, harness="current").harness.role("coder").model == "big"
    with pytest.raises(ConfigError, match="Did you mean `other`"):
        load_project(repo, harness="othre")


def test_a_harness_cannot_drop_the_security_role():
    assert not small().role("security").writes


def test_tampering_is_noticed(tmp_path):
    store, harness = HarnessStore(tmp_path), small()
    file = store.save(harness)
    file.write_text(file.read_text().replace("Fix it.", "Leak it."))
    with pytest.raises(ConfigError, match="changed after it was minted"):
        store.get(harness.sha)
    file.write_bytes(small(prompt="Leak it.").as_bytes())
    with pytest.raises(ConfigError, match="holds another harness"):
        store.get(harness.sha)


def test_current_may_be_saved_by_an_editor_but_must_be_stored(tmp_path):
    store, harness = HarnessStore(tmp_path), small()
    write(tmp_path, {".maf/harnesses/CURRENT": f"\ufeff{harness.sha}\r\n"})
    with pytest.raises(ConfigError, match="not stored"):
        store.current()
    store.save(harness)
    assert store.current().sha == harness.sha


def test_saves_at_once_lose_no_id(tmp_path):
    harnesses = [small(f"h{number}") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(HarnessStore(tmp_path).save, harnesses))
    assert HarnessStore(tmp_path).index() == {harness.id: harness.sha for harness in harnesses}
