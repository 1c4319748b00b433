"""A clean filter hides nothing from a scan."""

import shutil

import pytest

from maf_ci.config.gate import GateSettings
from maf_ci.core.errors import ConfigError
from maf_ci.security import edits
from maf_ci.security.gate import Scanners
from maf_ci.security.redaction import Redactor
from maf_ci.security.targets import Target
from maf_ci.workspace.repo import Repo
from tests.support import commit, git, make_repo, write

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
LEAK = f"a,b\n1,{TOKEN}\n"


@pytest.fixture(params=["gzip", pytest.param("lfs", marks=pytest.mark.stacks)])
def repo(request, tmp_path):
    root = make_repo(tmp_path / "repo", {"plain.txt": ""})
    if request.param == "lfs":
        if not shutil.which("git-lfs"):
            pytest.skip("git-lfs is not installed")
        git(root, "lfs", "install", "--local")
    else:
        git(root, "config", "filter.gzip.clean", "gzip -n")
        git(root, "config", "filter.gzip.smudge", "gzip -dcf")
    commit(root, {".gitattributes": f"data/** filter={request.param}\n", "data/a.csv": "a,b\n"})
    return root


def found(comparisons):
    return [
        (one.file, one.line)
        for one in Scanners(GateSettings(), Redactor(), only={"secrets"}).scan(comparisons).findings
    ]


@pytest.mark.parametrize("change", [{"staged": True, "base": None}, {"staged": False, "base": "HEAD"}])
def test_the_hook_and_a_scan_of_a_change_find_a_filtered_secret(repo, change):
    write(repo, {"data/a.csv": LEAK, "data/new.csv": LEAK})
    git(repo, "add", "-A")
    assert TOKEN.encode() not in Repo(repo).read("", "data/a.csv")
    target = Target.locate(repo, [], pre_commit=False, **change)
    assert found(target.read(lambda _: True)) == [("data/a.csv", 2), ("data/new.csv", 2)]


def test_a_secret_that_was_there_before_is_not_new(repo):
    commit(repo, {"data/a.csv": LEAK})
    commit(repo, {"data/a.csv": f"{LEAK}2,3\n"})
    assert found([edits.between(Repo(repo), "HEAD~1", "HEAD", lambda _: True)]) == []


def test_a_large_binary_file_passes_and_a_large_text_file_is_refused(repo, monkeypatch):
    monkeypatch.setattr(edits, "MAX_FILE_BYTES", 1000)
    commit(repo, {"data/film": b"\0" * 2000})
    assert found([edits.between(Repo(repo), "HEAD~1", "HEAD", lambda _: True)]) == []
    commit(repo, {"data/a.csv": "a" * 2000})
    with pytest.raises(ConfigError, match=r"gate\.exclude"):
        found([edits.between(Repo(repo), "HEAD~1", "HEAD", lambda _: True)])


@pytest.mark.parametrize("attributes", ["", "*.csv filter=turn\n"])
def test_a_change_to_the_attributes_hides_neither_form(tmp_path, attributes):
    repo = make_repo(tmp_path / "repo", {".gitattributes": "" if attributes else "*.csv filter=turn\n"})
    commit(repo, {".gitattributes": attributes, "plain.csv": f"{TOKEN}\n", "turned.csv": f"{TOKEN[::-1]}\n"})
    git(repo, "config", "filter.turn.smudge", "rev")
    assert found([edits.between(Repo(repo), "HEAD~1", "HEAD", lambda _: True)]) == [("plain.csv", 1), ("turned.csv", 1)]
