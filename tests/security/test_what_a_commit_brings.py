"""Merges, moved code and reformatted code, none of which brings a finding."""

import json
import subprocess
import sys

import pytest

from maf_ci.config.gate import GateSettings
from maf_ci.core.errors import ConfigError
from maf_ci.security import edits
from maf_ci.security.gate import Scanners
from maf_ci.security.redaction import Redactor
from maf_ci.security.source import FileEdit, FileVersion
from tests.security.samples import token
from tests.security.test_scan_command import files, scan
from tests.support import commit, git, make_repo, write

SHELL = 'import subprocess\n\n\ndef run(name):\n    subprocess.run(f"ls {name}", shell=True)\n'
FILLER = "".join(f"line {number}\n" for number in range(20))


def leak(seed):
    return f"key = {token(seed)}\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"shared.txt": FILLER})


def branch(repo, name, changes):
    git(repo, "checkout", "-q", "-b", name, "main")
    commit(repo, changes)


def stops(repo, *command):
    with pytest.raises(AssertionError):
        git(repo, *command)


def stage(repo, changes):
    write(repo, changes)
    git(repo, "add", "-A")


def test_a_merge_brings_only_what_no_parent_has(repo):
    branch(repo, "one", {"shared.txt": leak(1) + FILLER, "one.txt": leak(2)})
    branch(repo, "two", {"two.txt": leak(3)})
    branch(repo, "ours", {"shared.txt": FILLER + leak(1)})
    git(repo, "merge", "--no-commit", "one", "two")
    assert files(repo, "--staged") == []
    stage(repo, {"one.txt": leak(2) + leak(4), "copy.txt": leak(3) + FILLER})
    assert files(repo, "--staged") == ["copy.txt", "one.txt"]


def test_a_merge_with_no_conflict_passes_its_hook_in_a_linked_worktree(repo, tmp_path):
    branch(repo, "one", {"one.txt": leak(1)})
    branch(repo, "ours", {"ours.txt": "a\n"})
    hook = f"#!/bin/sh\n'{sys.executable}' -m maf_ci scan --staged >'{tmp_path}/report'\n"
    write(repo, {".git/hooks/pre-merge-commit": hook})
    (repo / ".git/hooks/pre-merge-commit").chmod(0o755)
    git(repo, "worktree", "add", "-q", "-b", "linked", tmp_path / "linked", "ours")
    git(tmp_path / "linked", "merge", "--no-edit", "one")
    assert (tmp_path / "report").read_text().startswith("0 findings")


@pytest.mark.parametrize("command", ["merge", "cherry-pick", "rebase"])
def test_a_resolved_conflict_in_a_linked_worktree(repo, tmp_path, command):
    branch(repo, "theirs", {"shared.txt": leak(1), "theirs.txt": leak(2)})
    branch(repo, "ours", {"shared.txt": leak(3), "ours.txt": leak(4)})
    linked = tmp_path / "linked"
    git(repo, "worktree", "add", "-q", "-b", "linked", linked, "ours")
    stops(linked, command, "theirs")
    with pytest.raises(ConfigError, match="unresolved conflict"):
        scan(linked, "--staged")
    stage(linked, {"shared.txt": leak(1) + leak(3)})
    # pre-commit names the files that differ from either parent.
    assert files(linked, "--pre-commit", "shared.txt", "theirs.txt", "ours.txt") == []
    stage(linked, {"shared.txt": leak(1) + leak(3) + leak(5)})
    assert files(linked, "--pre-commit", "shared.txt", "theirs.txt", "ours.txt") == ["shared.txt"]


def test_a_merge_reads_no_file_that_it_takes_as_it_is(repo, monkeypatch):
    monkeypatch.setattr(edits, "MAX_FILE_BYTES", 1000)
    branch(repo, "theirs", {"large.txt": "a" * 2000})
    branch(repo, "ours", {"ours.txt": "a\n"})
    git(repo, "merge", "--no-commit", "theirs")
    stage(repo, {"new.txt": leak(1)})
    assert files(repo, "--staged") == ["new.txt"]


def test_a_scan_since_the_base_while_the_base_is_being_merged(repo):
    branch(repo, "ours", {"ours.txt": leak(1)})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"main.txt": leak(2)})
    git(repo, "checkout", "-q", "ours")
    git(repo, "merge", "--no-commit", "main")
    assert files(repo, "--base", "main") == ["ours.txt"]


def test_a_revert_brings_back_what_was_removed(repo):
    commit(repo, {"a.txt": leak(1)})
    commit(repo, {"a.txt": "clean\n"})
    git(repo, "revert", "--no-commit", "HEAD")
    assert files(repo, "--staged") == ["a.txt"]


def test_code_that_moves_to_another_file_is_not_new_but_a_copy_is(repo):
    commit(repo, {"a.py": SHELL + "b = 1\n" * 40, "gone.txt": leak(1) + FILLER})
    (repo / "gone.txt").unlink()
    stage(repo, {"a.py": "b = 1\n" * 40, "b.py": SHELL.replace('"', "'"), "c.txt": leak(1)})
    assert files(repo, "--staged") == files(repo, "--pre-commit", "b.py", "c.txt") == []
    stage(repo, {"d.txt": leak(1)})
    assert files(repo, "--staged") == ["d.txt"]


def brought(*changes, by_model=False):
    batch = [FileEdit(FileVersion(path, new.encode()), FileVersion(path, old.encode())) for path, old, new in changes]
    findings = Scanners(GateSettings(), Redactor(), by_model=by_model).scan([edits.Comparison([batch])]).findings
    return sorted({finding.file for finding in findings if finding.reaches("high")})


def test_a_model_may_move_code_but_no_secret_and_nothing_out_of_the_tests():
    moves = [("a.py", SHELL, ""), ("b.py", "", SHELL), ("a.txt", leak(1), ""), ("public.txt", "", leak(1))]
    moves += [("tests/a.py", "eval(a)\n", ""), ("c.py", "", "eval(a)\n")]
    assert brought(*moves, by_model=True) == ["c.py", "public.txt"]


def test_a_persons_migration_may_build_its_sql():
    changes = [(path, "", 'run(f"DELETE FROM {table} WHERE a = 1")\n') for path in ("a/migrations/b.py", "a/views.py")]
    assert brought(*changes) == ["a/views.py"]
    assert brought(*changes, by_model=True) == ["a/migrations/b.py", "a/views.py"]


def test_a_persons_bundle_is_known_by_its_long_lines():
    changes = [("bundle.js", "", "a=1;" * 2000 + "eval(a)\n"), ("source.js", "", "a=1;\n" * 2000 + "eval(a)\n")]
    assert brought(*changes) == ["source.js"]
    assert brought(*changes, by_model=True) == ["bundle.js", "source.js"]


def test_a_secret_that_leaves_an_encrypted_file_is_new():
    vault = FileEdit(FileVersion("vault", b"", filtered=True), FileVersion("vault", leak(1).encode(), filtered=True))
    change = edits.Comparison([[vault, FileEdit(FileVersion("plain", leak(1).encode()))]])
    assert [finding.file for finding in Scanners(GateSettings(), Redactor()).scan([change]).findings] == ["plain"]


WORKFLOW = "on: issues\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: {}\n"
TITLE = "${{ github.event.issue.title }}"
# A file, a reformatted copy of it, and a copy in which the flagged code has changed.
LAYOUTS = {
    "wrapped.py": (
        "import subprocess\né = subprocess.run(F'ls {a}', shell = True)\n",
        'import subprocess\né = subprocess.run(\n    f"ls {a}",  # why\n    shell=True,\n)\n',
        'import subprocess\né = subprocess.run(\n    f"rm {a}",\n    shell=True,\n)\n',
    ),
    "split.py": (
        "q = 'SELECT a FROM t WHERE b = \\'%s\\'' % b\n",
        'q = (\n    "SELECT a FROM t "\n    "WHERE b = \'%s\'" % (b)\n)\n',
        'q = "SELECT a FROM t WHERE b = %s" % b\n',
    ),
    "keyword.py": (
        "import requests\nrequests.get(\n    a,\n    verify=False,\n    timeout=1,\n)\n",
        "import requests\nrequests.get(a, verify=False, timeout=1)\n",
        "import requests\nrequests.get(b, verify=False, timeout=1)\n",
    ),
    "name.py": ("eval(a + 'b')\n", 'eval(a + "b")\n', "eval(a + b)\n"),
    "arrow.js": (
        "eval(a.map(b => b + 'c', {'d': 1}))\n",
        'eval(\n  a.map((b) => b + "c", { d: 1 }),\n);\n',
        'eval(a.map((b) => b + "e", { d: 1 }));\n',
    ),
    "page.vue": (
        "<script>eval(a + 'b')</script>\n",
        '<script>\neval(\n  a + "b",\n);\n</script>\n',
        "<script>eval(c + 'b')</script>\n",
    ),
    "config.go": (
        "package a\nvar c = tls.Config{InsecureSkipVerify: true}\n",
        "package a\nvar c = tls.Config{\n\tInsecureSkipVerify: true,\n}\n",
        "package a\nvar c = tls.Config{InsecureSkipVerify: true}\nvar d = tls.Config{InsecureSkipVerify: true}\n",
    ),
    ".github/workflows/a.yml": (
        WORKFLOW.format(f"'echo {TITLE}'"),
        WORKFLOW.format(f"|\n          echo {TITLE}"),
        WORKFLOW.format(f"curl {TITLE}"),
    ),
}


@pytest.mark.parametrize("by_model", [False, True])
def test_reformatting_brings_nothing(by_model):
    assert brought(*((path, old, new) for path, (old, new, _) in LAYOUTS.items()), by_model=by_model) == []


def test_editing_flagged_code_brings_a_finding():
    assert brought(*((path, old, new) for path, (old, _, new) in LAYOUTS.items())) == sorted(LAYOUTS)


def test_a_comment_still_counts_when_a_formatter_wraps_its_call():
    old = "import subprocess\nsubprocess.run(a, shell=True)  # noqa: S602\n"
    new = "import subprocess\nsubprocess.run(\n    a, shell=True\n)  # noqa: S602\n"
    assert brought(("a.py", old, new), ("b.py", old, new.replace("  # noqa: S602", ""))) == ["b.py"]


def test_the_baseline_survives_a_formatter(repo):
    write(repo, {"a.py": SHELL})
    assert scan(repo, "--update-baseline")[0] == 0
    subprocess.run([sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=30", repo], check=True)
    assert (repo / "a.py").read_text() != SHELL
    assert files(repo) == []


def test_the_baseline_takes_a_secret_only_by_name(repo):
    write(repo, {"a.py": SHELL, "sub/b.txt": leak(1) + leak(2), "sub/c.txt": leak(3)})
    assert scan(repo, "--update-baseline")[0] == 1
    assert len(json.loads((repo / ".maf/baseline.json").read_text())["fingerprints"]) == 1
    assert scan(repo, "--update-baseline", "--accept-secret", "sub/b.txt:2")[0] == 1
    assert files(repo) == ["sub/b.txt", "sub/c.txt"]
    with pytest.raises(ConfigError, match=r"no secret at a\.py"):
        scan(repo, "--update-baseline", "--accept-secret", "sub/c.txt", "--accept-secret", "a.py")
    assert scan(repo / "sub", "--update-baseline", "--accept-secret", "c.txt", "--accept-secret", "./b.txt")[0] == 0
    assert files(repo) == []
