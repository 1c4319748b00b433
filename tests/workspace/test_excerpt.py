"""The history that a model's shell is given."""

import pytest

from maf_ci.workspace.git import excerpt
from maf_ci.workspace.repo import Repo
from tests.support import commit, git

ODD = 'a "b"\\é.key'


def excerpt_of(root, folder, withheld=()):
    repo = Repo(root)
    head, refs = repo.resolve("HEAD"), repo.refs.packed()
    excerpt.make_excerpt(folder / ".git", repo.paths(), head, refs, lambda paths: set(withheld).intersection(paths))
    git(folder, "fsck", "--full")
    return git(folder, "cat-file", "--batch-all-objects", "--batch-check")


def with_a_merge(root, object_format="sha1"):
    root.mkdir()
    git(root, "init", "-q", "-b", "main", f"--object-format={object_format}")
    commit(root, {"a": "ancient\n"}, "First")
    commit(root, {"a": "old\n", "same": "hidden\n"}, "Second")
    git(root, "checkout", "-qb", "side")
    git(root, "rm", "-q", "same")
    commit(root, {}, "Side")
    git(root, "checkout", "-q", "main")
    commit(root, {"a": "new\n", f"keys/{ODD}": "hidden\n"}, "Third")
    git(root, "merge", "-q", "-m", "Merge", "side")
    return root


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_it_has_the_latest_commits_and_no_trace_of_a_withheld_file(tmp_path, monkeypatch, object_format):
    monkeypatch.setattr(excerpt, "COMMITS", 4)
    root = with_a_merge(tmp_path / "repo", object_format)
    hidden, ancient = git(root, "rev-parse", f"HEAD:keys/{ODD}", "HEAD~3:a").split()

    objects = excerpt_of(root, tmp_path / "whole")
    assert hidden in objects and ancient not in objects
    assert git(tmp_path / "whole", "rev-list", "HEAD") == git(root, "rev-list", "-4", "HEAD")

    objects = excerpt_of(root, tmp_path / "less", [f"keys/{ODD}"])
    assert hidden not in objects and ancient not in objects
    assert git(tmp_path / "less", "log", "--format=%s", "side") == "Side\nSecond"
    assert git(tmp_path / "less", "ls-files") == "a"


@pytest.mark.parametrize("withheld", [[], [f"keys/{ODD}"]])
def test_both_sides_of_a_merge_are_there_however_old_one_is(tmp_path, monkeypatch, withheld):
    monkeypatch.setattr(excerpt, "COMMITS", 2)
    excerpt_of(with_a_merge(tmp_path / "repo"), tmp_path / "less", withheld)
    assert git(tmp_path / "less", "show", "HEAD^1:a", "HEAD^2:a") == "new\nold"


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_gives_what_it_has(tmp_path, option):
    root = with_a_merge(tmp_path / "repo")
    git(root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, root.as_uri(), "clone")
    excerpt_of(tmp_path / "clone", tmp_path / "less", [f"keys/{ODD}"])
    assert git(tmp_path / "less", "show", "HEAD:a") == "new"
