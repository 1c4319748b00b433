import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from maf_ci.cli.commands.scan import command
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.security.settings import OTHER_KEYS
from tests.security.samples import token
from tests.support import commit, git, make_repo, run_maf, write, write_script

LEAK = f"key = {token()}\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"old.txt": LEAK, "clean.txt": "a\n", ".gitignore": "ignored/\n"})


def scan(directory, *arguments):
    result = CliRunner().invoke(
        command, ["-d", str(directory), *map(str, arguments)], standalone_mode=False, catch_exceptions=False
    )
    return result.return_value, result.stdout


def files(directory, *arguments):
    status, output = scan(directory, "--format", "json", *arguments)
    found = [finding["file"] for finding in json.loads(output)["findings"]]
    assert status == bool(found)
    return found


def test_paths(repo):
    write(repo, {"sub/new.txt": LEAK, "ignored/a.txt": LEAK})
    (repo / "link").symlink_to("old.txt")
    (repo / "clean.txt").unlink()
    assert files(repo) == ["old.txt", "sub/new.txt"]
    assert files(repo / "sub") == files(repo, "sub", "sub/new.txt") == ["sub/new.txt"]
    assert files(repo, "ignored") == files(repo, "ignored/a.txt") == ["ignored/a.txt"]


def test_a_folder_without_git(tmp_path):
    write(tmp_path, {"a/b.txt": LEAK})
    os.mkfifo(tmp_path / "pipe")
    assert files(tmp_path) == ["a/b.txt"]


def test_staged_reads_the_index(repo):
    write(repo, {"staged.txt": LEAK, "clean.txt": "b\n"})
    git(repo, "add", ".")
    write(repo, {"staged.txt": "gone\n", "clean.txt": LEAK})
    assert files(repo, "--staged") == ["staged.txt"]
    assert files(repo, "--staged", "clean.txt") == []


def test_staged_before_the_first_commit(tmp_path):
    git(tmp_path, "init", "-q")
    write(tmp_path, {"a.txt": LEAK})
    git(tmp_path, "add", ".")
    assert files(tmp_path, "--staged") == ["a.txt"]


def test_as_a_git_hook_it_sees_what_commit_all_stages(repo):
    write(repo, {".git/hooks/pre-commit": f"#!/bin/sh\nexec '{sys.executable}' -m maf_ci scan --staged\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    write(repo, {"clean.txt": LEAK})
    with pytest.raises(AssertionError, match=r"clean\.txt:1: critical secret"):
        git(repo, "commit", "-am", "Leak")


def test_base_counts_the_branchs_work_committed_or_not(repo):
    git(repo, "branch", "topic")
    commit(repo, {"old.txt": "cleaned on main\n"})
    git(repo, "checkout", "-q", "topic")
    commit(repo, {"committed.txt": LEAK})
    write(repo, {"untracked.txt": LEAK, "clean.txt": LEAK})
    before = git(repo, "status", "--porcelain")
    assert files(repo, "--base", "main") == ["clean.txt", "committed.txt", "untracked.txt"]
    assert git(repo, "status", "--porcelain") == before


def test_pre_commit_reads_a_change_or_else_the_whole_file(repo, monkeypatch):
    assert files(repo, "--pre-commit", "old.txt") == ["old.txt"]
    write(repo, {"old.txt": LEAK + "more\n"})
    git(repo, "add", ".")
    assert files(repo, "--pre-commit", "old.txt") == []
    commit(repo, {"new.txt": LEAK})
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~")
    assert files(repo, "--pre-commit", "old.txt", "new.txt") == ["new.txt"]


def test_text_shows_no_secret_and_obeys_no_file_name(repo):
    write(repo, {"::error::\x1b[2J\n::warning::a": LEAK})
    status, output = scan(repo)
    assert status == 1
    assert "old.txt:1: critical secret" in output
    assert "2 findings, 2 blocking" in output
    assert not any(part in f"\n{output}" for part in (token(), "\x1b", "\n::"))


def test_only_threshold_and_config(repo):
    write(repo, {"a.py": "eval(a)\n", "old.txt": ""})
    assert files(repo, "--only", "Secrets") == []
    assert files(repo, "--only", "bidi,ruff") == ["a.py"]
    write(repo, {".maf/config.yaml": "\ufeffgate:\r\n  threshold: Critical\r\n"})
    assert (scan(repo)[0], scan(repo, "--threshold", "high")[0]) == (0, 1)


def test_a_misspelt_gate_is_refused_and_a_fault_elsewhere_does_not_stop_a_commit(repo):
    assert {field.alias for field in Settings.model_fields.values()} >= OTHER_KEYS
    write(repo, {".maf/config.yaml": "checks: 3\nsandbox:\ngate: {exclude: [old.txt]}\n"})
    assert files(repo) == []
    for config, message in (("gaet: {threshold: low}", "gaet"), ("gate: {treshold: low}", "gate.treshold")):
        write(repo, {".maf/config.yaml": config})
        with pytest.raises(ConfigError, match=message):
            scan(repo)


def test_the_baseline_accepts_todays_findings_only(repo):
    assert scan(repo, "--update-baseline", "--accept-secret", "old.txt")[0] == 0
    write(repo, {"old.txt": f"moved\n{LEAK}", "new.txt": LEAK})
    assert files(repo) == ["new.txt"]


def test_sarif_keeps_a_fingerprint_when_the_line_moves(repo):
    def result():
        [only] = json.loads(scan(repo, "--format", "sarif")[1])["runs"][0]["results"]
        return only["partialFingerprints"]["maf/v1"], only["locations"][0]["physicalLocation"]["region"]["startLine"]

    fingerprint, _ = result()
    write(repo, {"old.txt": f"\n\n{LEAK}"})
    assert result() == (fingerprint, 3)


def test_a_plug_in_sees_the_index(repo):
    ruff = Path(sys.executable).with_name("ruff")
    scanner = {"name": "imports", "run": f"{ruff} check --select F401 --output-format sarif ."}
    write(repo, {".maf/config.yaml": json.dumps({"gate": {"scanners": [scanner]}}), "a.py": "import os\n"})
    git(repo, "add", ".")
    write(repo, {"a.py": ""})
    assert files(repo, "--staged", "--only", "imports") == ["a.py"]


def test_a_scan_without_one_of_its_scanners_is_no_pass(tmp_path):
    config = {"gate": {"scanners": [{"name": "mine", "run": "true"}]}}
    write(tmp_path, {".maf/config.yaml": json.dumps(config), "a.txt": "a\n"})
    status, output = scan(tmp_path)
    assert (status, "mine did not run" in output) == (3, True)
    assert scan(tmp_path, "--only", "secrets")[0] == 0


def test_review_adds_the_security_roles_findings(repo, tmp_path):
    finding = {"severity": "high", "category": "auth", "file": "clean.txt", "line": 1, "rationale": "Open door."}
    script = write_script(tmp_path / "script.json", security=[{"text": json.dumps({"findings": [finding]})}])
    write(repo, {"clean.txt": "admin = anyone\n"})
    git(repo, "add", ".")
    assert files(repo, "--staged", "--review", "-a", "scripted", "--script", script) == ["clean.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "does not exist"),
        (["--base", "nowhere"], "names no commit"),
        (["--base", ""], "names no commit"),
        (["--staged", "--base", "main"], "Pass one"),
        (["--only", "secret"], "Choose from: secrets"),
        (["--review"], "--staged or --base"),
    ],
)
def test_bad_usage(repo, arguments, message):
    with pytest.raises(ConfigError, match=message):
        scan(repo, *arguments)


def test_starts_without_the_heavy_libraries(repo):
    done = run_maf("scan", "--staged", "--json", cwd=repo, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, json.loads(done.stdout)) == (0, {"findings": []})
    assert "re2" in imported
    assert not imported & {"yaml", "rich", "cryptography", "pathspec", "maf_ci.engine", "maf_ci.workspace.sandbox"}
