import pytest

from maf_ci.core.errors import GitError
from maf_ci.workspace.conflict_text import MarkedText, Versions, gains_markers
from maf_ci.workspace.git.merges import merge_commits
from maf_ci.workspace.repo import Repo
from tests.merges import both_tips, diverge
from tests.support import git, make_repo, write


def merged(root):
    repo = Repo(root, direct=True)
    return merge_commits(repo.git, repo.paths(), *both_tips(root))


def marked(ancestor, branch, base, before="", after="", end="\n"):
    hunk = f"<<<<<<< branch{end}{branch}||||||| 0123456789ab{end}{ancestor}======={end}{base}>>>>>>> base{end}"
    return MarkedText.parse(
        before + hunk + after, Versions(*(before + one + after for one in (ancestor, branch, base)))
    )


def test_no_driver_setting_or_attribute_of_the_repository_sways_the_merge(tmp_path):
    root = diverge(
        make_repo(tmp_path / "r", {"a": "1\n", "b": "1\n"}), {"a": "2\n", "b": "2\n"}, {"a": "3\n", "b": "3\n"}
    )
    plain = merged(root)
    git(root, "config", "merge.own.driver", f"touch {tmp_path}/ran")
    git(root, "config", "merge.conflictStyle", "merge")
    git(root, "config", "core.abbrev", "20")
    write(root, {".gitattributes": "a merge=own\n", ".git/info/attributes": "b merge=union\n"})

    assert merged(root) == plain and not (tmp_path / "ran").exists()
    ancestor = git(root, "rev-parse", "main~")[:12]
    assert git(root, "show", f"{plain.tree}:a") == f"<<<<<<< branch\n2\n||||||| {ancestor}\n1\n=======\n3\n>>>>>>> base"


def test_a_clone_that_lacks_a_sides_file_says_what_a_merge_needs(tmp_path):
    root = diverge(make_repo(tmp_path, {"a": "1\n"}), {"a": "2\n"}, {"a": "3\n"})
    blob = git(root, "rev-parse", "main:a")
    (root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(GitError, match="no --filter"):
        merged(root)


@pytest.mark.parametrize(
    ("ancestor", "branch", "base", "final"),
    [
        ("", "b\n", "c\n", "b\nc\n"),
        ("", "b\n", "c\n", "c\nb\n"),
        ("a\n", "b\n", "c\n", "c\n"),
        ("one\ntwo\n", "ONE\ntwo\n", "one\nTWO\n", "ONE\nTWO\n"),
        ("one\ntwo\n", "two\n", "one\nTWO\n", "TWO\n"),
        ("", "f {\nb\n}\n", "g {\nc\n}\n", "f {\nb\n}\ng {\nc\n}\n"),
        ("Title\n=======\n", "Title\n=======\nb\n", "Heading\n=======\n", "Heading\n=======\nb\n"),
    ],
)
def test_a_resolution_from_the_sides_own_lines_is_nobodys_writing(ancestor, branch, base, final):
    text = marked(ancestor, branch, base, "top\n", "end\n")
    assert text.nearest_plain(f"top\n{final}end\n") == f"top\n{final}end\n"
    assert text.nearest_plain(f"new\ntop\n{final}end\n") == f"top\n{final}end\n"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("left", ["=======", "<<<<<<< HEAD", "||||||| abc", ">>>>>>>", "  # <<<<<<< branch"])
def test_any_marker_that_is_left_is_found(left, end):
    text = marked("", f"b{end}", f"c{end}", end=end)
    assert text.favouring_base() == f"c{end}"
    assert text.has_markers_left(f"b{end}{left}{end}c{end}")
    assert not text.has_markers_left(f"b{end}========{end}c{end}")


def test_a_file_that_always_showed_a_conflict_may_go_on_showing_it():
    guide = "<<<<<<< branch\nx\n||||||| y\n=======\nz\n>>>>>>> base\n"
    text = marked("", "b\n", "c\n", before=guide)
    assert [hunk.branch for hunk in text.hunks] == [("b\n",)]
    assert not text.has_markers_left(f"{guide}b\nc\n")
    assert text.has_markers_left(f"{guide}b\n=======\nc\n")
    assert gains_markers("", guide) and not gains_markers(guide, f"{guide}more\n")
