import os
import random

import pytest

from maf_ci.tools.paths import MAX_FILE_BYTES
from maf_ci.workspace.worktree import Worktree
from tests.support import git, write
from tests.tools.conftest import Bench


def test_no_spelling_of_a_path_reaches_outside_or_a_denied_file(bench, tmp_path):
    outside = tmp_path / "outside"
    write(outside, {"x": "OUTSIDE"})
    write(bench.root, {"src/.env": "DENIED", ".env": "DENIED"})
    links = {"out": outside, "file": outside / "x", "dangling": outside / "new", "loop": "loop", "env": ".env"}
    for name, target in {**links, "src/up": "..", "in": "src", "git": ".git"}.items():
        (bench.root / name).symlink_to(target)
    parts = [*links, "src", "up", "in", "git", ".git", ".env", "..", "..", ".", "", "x", "a.py", str(outside)]
    chance, served = random.Random(1), 0
    for round in range(1500):
        path = "/".join(chance.choices(parts, k=chance.randint(1, 5)))
        result = bench.attempt("fs.read", path=path)
        served += result.ok
        assert "OUTSIDE" not in result.output and "DENIED" not in result.output and "gitdir" not in result.output
        if round % 6 == 0:
            bench.attempt("fs.write", path=path, content="written")
    assert served > 10
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"x": "OUTSIDE"}
    assert bench.read(".env") == bench.read("src/.env") == b"DENIED"
    assert os.listdir(bench.root.parent) == [bench.root.name]


def test_paths_are_declared_resolved_and_as_named(bench):
    (bench.root / "alias").symlink_to("src")
    assert bench.prepare("fs.read", path="./src/../a.py").paths == ("a.py",)
    assert bench.prepare("fs.read", path=str(bench.context.root / "a.py")).paths == ("a.py",)
    assert bench.prepare("fs.read", path="alias/b.py").paths == ("src/b.py", "alias/b.py")
    assert bench.prepare("grep", pattern="x", path="src").paths == ("src/",)


def test_a_link_swapped_in_after_the_check_is_not_followed(bench, tmp_path):
    write(tmp_path, {"outside/b.py": "OUTSIDE"})
    calls = [
        bench.prepare("fs.read", path="src/b.py"),
        bench.prepare("fs.write", path="src/b.py", content="x"),
        bench.prepare("fs.delete", path="src/b.py"),
    ]
    (bench.root / "src").rename(bench.root / "moved")
    (bench.root / "src").symlink_to(tmp_path / "outside")
    assert [call.run().ok for call in calls] == [False] * 3
    assert (tmp_path / "outside/b.py").read_text() == "OUTSIDE"


def test_a_write_does_not_travel_through_a_hard_link(bench, tmp_path):
    os.link(bench.root / "a.py", bench.worktree.scratch / "twin")
    bench.call("fs.write", path="a.py", content="new")
    assert (bench.worktree.scratch / "twin").read_text() == "one\ntwo\nthree\n"


def test_input_is_frozen_once_prepared(bench):
    paths = ["a.py"]
    write(bench.root, {"a.py": "changed\n", ".env": "changed\n"})
    prepared = bench.prepare("git.add", paths=paths)
    paths.append(".env")
    assert prepared.run().output == "Staged a.py."


@pytest.mark.parametrize("name", ["with space.txt", "café/naïve.txt", "-rf", ":(top)x", "[id].tsx"])
def test_awkward_names_work_in_every_tool(bench, name):
    bench.call("fs.write", path=name, content="needle\n")
    bench.call("fs.edit", path=name, old="needle", new="pin")
    assert bench.call("grep", pattern="pin") == f"{name}:1:pin"
    assert "+pin" in bench.call("git.diff", path=name)
    assert bench.call("git.add", paths=[name]) == f"Staged {name}."
    bench.call("patch.apply", diff=f"--- a/{name}\t\n+++ b/{name}\t\n@@ -1 +1 @@\n-pin\n+nail\n")
    assert bench.read(name) == b"nail\n"
    bench.call("fs.delete", path=name)
    assert not (bench.root / name).exists()


def test_ignored_paths_cannot_be_changed(bench):
    write(bench.root, {"build/x": "old\n"})
    for tool, arguments in {
        "fs.write": {"path": "build/x", "content": ""},
        "fs.edit": {"path": "build/x", "old": "old", "new": "new"},
        "fs.delete": {"path": "build/x"},
        "patch.apply": {"diff": "--- a/build/x\n+++ b/build/x\n@@ -1 +1 @@\n-old\n+new\n"},
    }.items():
        assert "would go unreviewed" in bench.fails(tool, **arguments)
    assert bench.read("build/x") == b"old\n"


def test_a_submodule_cannot_be_changed(bench):
    repo = bench.worktree.repo
    git(repo.root, "update-index", "--add", "--cacheinfo", f"160000,{repo.resolve('HEAD')},vendor")
    git(repo.root, "commit", "-qm", "Add a submodule")
    with Worktree.create(repo, "HEAD", "other") as worktree:
        assert "submodule" in Bench(worktree).fails("fs.write", path="vendor/x.py", content="")


def test_what_is_not_a_small_text_file_is_named(bench):
    os.mkfifo(bench.root / "pipe")
    write(bench.root, {"image": b"\x89PNG\0", "huge": b""})
    os.truncate(bench.root / "huge", MAX_FILE_BYTES + 1)
    causes = {"pipe": "regular", "image": "binary", "huge": "limit", "src": "folder", "no": "exist", "a\0": "printable"}
    for path, cause in causes.items():
        assert cause in bench.fails("fs.read", path=path)
