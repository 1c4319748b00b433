"""Each kind of conflict, below the level of a run."""

import pytest

from maf_ci.core.events import SideChosen
from maf_ci.core.record import RunRecord
from maf_ci.engine.judge.merging.dropped import dropped_work
from maf_ci.engine.judge.merging.unresolved import unresolved
from maf_ci.engine.runtime.merge import Base, Merge
from maf_ci.workspace.git.merges import merge_commits
from maf_ci.workspace.repo import Repo
from tests.merges import both_tips, change, diverge
from tests.support import git, make_repo

LONG = "".join(f"line {number}\n" for number in range(12))


class Case:
    def __init__(self, tmp_path, start, branch, base):
        self.root = diverge(make_repo(tmp_path / "repo", start), branch, base)
        self.repo = repo = Repo(self.root, direct=True)
        tips = both_tips(self.root)
        by_git = merge_commits(repo.git, repo.paths(), *tips)
        self.merge = Merge.of(repo, Base(*tips, repo.history.merge_base(*tips), "main"), by_git, ())

    def resolve(self, files, keeping=()):
        """The conflicts left open, and what was dropped, with "?" before what a person must accept."""
        git(self.root, "read-tree", "--reset", "-u", self.merge.tree)
        tree = self.repo.resolve(change(self.root, files, "Resolve"), "tree")
        record = RunRecord([SideChosen(path=path, side="branch") for path in keeping])
        still_open = list(unresolved(self.repo, self.merge, tree, record))
        dropped = dropped_work(self.repo, self.merge, tree)
        return still_open or [f"{'? ' if one.needs_a_person else ''}{one.what}" for one in dropped]


def test_what_both_sides_added_must_both_survive(tmp_path):
    case = Case(tmp_path, {"a": "ann\n"}, {"a": "ann\nbob\n", "new": "one\n"}, {"a": "ann\ncat\n", "new": "two\n"})
    both = {"a": "ann\nbob\ncat\n", "new": "two\none\n"}
    assert case.resolve({}) == ["a", "new"]
    assert case.resolve(both) == []
    assert case.resolve({**both, "a": "ann\nbob, cat\n"}) == []
    assert case.resolve({**both, "a": "ann\nbob\n"}) == ["? leaves out 1 line that the base wrote"]
    assert case.resolve({**both, "new": "two\n"}) == ["? leaves out 1 line that the branch wrote"]
    assert case.resolve({**both, "copy": "<<<<<<< branch\n"}) == ["copy"]


def test_a_line_that_both_sides_replaced_forces_a_choice_which_is_reported(tmp_path):
    def files(number, tail=LONG):
        return {"a": f"version = {number}\n{tail}", "test_a.py": f"assert version == {number}\n"}

    case = Case(tmp_path, files(1), files(2), files(3, LONG.replace("line 9\n", "")))
    of_branch = "leaves out 1 line that the branch wrote"
    assert case.resolve(files(3, LONG.replace("line 9\n", ""))) == [of_branch, f"? {of_branch}"]
    # Taking the branch's whole file also undoes what git had merged.
    assert case.resolve(files(2))[0] == "? leaves out 1 line that the base wrote"


def test_undoing_a_side_in_a_file_that_had_no_conflict_is_seen(tmp_path):
    case = Case(tmp_path, {"a": "old\n", "b": "unsafe\nrest\n"}, {"a": "new\n"}, {"b": "rest\n"})
    assert case.resolve({"b": "unsafe\nrest\n"}) == ["? keeps 1 line that the base removed"]
    assert case.resolve({"a": None}) == ["? leaves out 1 line that the branch wrote"]


@pytest.mark.parametrize(("path", "asks"), [("a", ""), ("test_a.py", "? ")])
def test_a_file_that_one_side_changed_and_the_other_deleted_takes_a_decision(tmp_path, path, asks):
    case = Case(tmp_path, {path: "1\n"}, {path: "2\n"}, {path: None})
    assert case.resolve({}) == [path]
    assert case.resolve({}, keeping=[path]) == ["keeps this file, which the base deleted"]
    assert case.resolve({path: None}) == [f"{asks}deletes this file, which the branch changed"]


def test_a_file_that_both_sides_renamed_keeps_one_name(tmp_path):
    case = Case(tmp_path, {"old": LONG}, {"old": None, "a": LONG}, {"old": None, "b": LONG})
    assert case.resolve({}) == ["a", "b"]
    assert case.resolve({"a": None}) == []
    assert case.resolve({"a": None, "b": None})[0] == "? deletes this file of the branch's"


def test_a_file_that_both_sides_renamed_and_changed_must_hold_both_changes(tmp_path):
    case = Case(tmp_path, {"old": LONG}, {"old": None, "a": f"{LONG}bob\n"}, {"old": None, "b": f"{LONG}cat\n"})
    assert case.resolve({"b": None}) == ["a"]
    assert case.resolve({"a": f"{LONG}bob\ncat\n", "b": None}) == []
    assert case.resolve({"a": f"{LONG}bob\n", "b": None}) == ["? leaves out 1 line that the base wrote"]


def test_a_conflict_in_a_renamed_file_is_found_under_its_new_name(tmp_path):
    case = Case(tmp_path, {"old": LONG}, {"old": f"{LONG}bob\n"}, {"old": None, "new": f"{LONG}cat\n"})
    assert case.resolve({}) == ["new"]
    assert case.resolve({"new": f"{LONG}bob\ncat\n"}) == []
    assert case.resolve({"new": f"{LONG}cat\n"}) == ["? leaves out 1 line that the branch wrote"]


def test_a_file_in_the_way_of_a_folder_cannot_stay_under_gits_name_for_it(tmp_path):
    case = Case(tmp_path, {"keep": ""}, {"a": "file\n"}, {"a/inner": "folder\n"})
    assert case.resolve({}, keeping=["a~branch"]) == ["a~branch"]
    assert case.resolve({"a~branch": None, "a/moved": "file\n"}) == []
    assert case.resolve({"a~branch": None}) == ["? deletes this file of the branch's"]


@pytest.mark.parametrize("header", ["\0", "version https://git-lfs.github.com/spec/v1\noid "])
def test_the_choice_between_two_binary_files_is_a_persons(tmp_path, header):
    case = Case(tmp_path, *({"a": f"{header}{number}\n"} for number in range(3)))
    assert case.resolve({}) == ["a"]
    assert case.resolve({"a": f"{header}2\n"}) == [
        "? holds the base's version of a binary file that both sides changed"
    ]


def test_two_modes_for_one_new_file_take_a_decision(tmp_path):
    def executable(repo):
        (repo / "run").write_text("go\n")
        (repo / "run").chmod(0o755)

    case = Case(tmp_path, {"keep": ""}, executable, {"run": "go\n"})
    assert case.resolve({}) == ["run"]
    assert case.resolve({}, keeping=["run"]) == ["leaves out the base's version"]
