import difflib
import random

import pytest

from maf_ci.tools.hunks import patched, sections_of
from tests.support import write
from tests.tools.secrets import AWS_KEY

FIRST = "--- a/a.py\n+++ b/a.py\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
SECOND = "--- a/src/b.py\n+++ b/src/b.py\n@@ -1 +1 @@\n-two\n+2\n"


def rename(old, new):
    return f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"


def test_several_files_are_patched_together(bench):
    assert "would apply" in bench.call("patch.apply", diff=FIRST + SECOND, dryRun=True)
    assert bench.read("src/b.py") == b"two\n"
    bench.call("patch.apply", diff=FIRST + SECOND)
    assert (bench.read("a.py"), bench.read("src/b.py")) == (b"one\n2\nthree\n", b"2\n")


def test_one_bad_hunk_changes_nothing(bench):
    assert "does not apply" in bench.fails("patch.apply", diff=FIRST + SECOND.replace("-two", "-six"))
    assert bench.read("a.py") == b"one\ntwo\nthree\n"


@pytest.mark.parametrize("counts", ["-1 +1", "-1,9 +1,9"])
def test_miscounted_hunks_lose_no_line(bench, counts):
    bench.call("patch.apply", diff=f"--- a/src/b.py\n+++ b/src/b.py\n@@ {counts} @@\n-two\n+2\n+3\n")
    assert bench.read("src/b.py") == b"2\n3\n"


def test_names_without_a_prefix_take_strip_zero(bench):
    bench.call("patch.apply", diff=SECOND.replace("a/src", "src").replace("b/src", "src"), strip=0)
    assert bench.read("src/b.py") == b"2\n"


def test_files_are_created_deleted_and_made_executable(bench):
    created = "diff --git a/n/x b/n/x\nnew file mode 100755\n--- /dev/null\n+++ b/n/x\n@@ -0,0 +1 @@\n+x\n"
    deleted = (
        "diff --git a/src/b.py b/src/b.py\ndeleted file mode 100644\n--- a/src/b.py\n+++ /dev/null\n@@ -1 +0,0 @@\n"
    )
    bench.call("patch.apply", diff=f"{created}{deleted}-two\n")
    assert (bench.root / "n/x").stat().st_mode & 0o777 == 0o755
    assert not (bench.root / "src/b.py").exists()


def test_a_rename_moves_the_real_bytes(bench):
    real = b"\xef\xbb\xbfcaf\xe9\r\nkey = '%s'" % AWS_KEY.encode()
    write(bench.root, {"old": real})
    bench.call("patch.apply", diff=rename("old", "new"))
    assert bench.read("new") == real
    assert not (bench.root / "old").exists()


@pytest.mark.parametrize(
    ("diff", "refusal"),
    [
        (rename(".env", "public"), "Deny: builtin:env-files"),
        (rename("a.py", ".github/workflows/x.yml"), "Deny: builtin:workflows"),
        ("diff --git a/.env b/public\ncopy from .env\ncopy to public\n", "Deny: builtin:env-files"),
        ('--- /dev/null\n+++ "b/\\056maf/x"\n@@ -0,0 +1 @@\n+x\n', "Deny: builtin:maf-dir"),
        ("--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n", "outside the repository"),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+.env\n", "symbolic link"),
        ("just words", "BadInput"),
    ],
)
def test_a_patch_is_no_way_round_the_policy(bench, diff, refusal):
    assert refusal in bench.fails("patch.apply", diff=diff)
    assert bench.worktree.snapshot() == bench.worktree.start_tree


TWICE = "a\nx\nb\n\nc\nx\nd\n"


@pytest.mark.parametrize(
    ("hunks", "result"),
    [
        ("@@\n c\n-x\n+y\n", "a\nx\nb\n\nc\ny\nd\n"),
        (" c\n-x\n+y\n", "a\nx\nb\n\nc\ny\nd\n"),
        ("@@ ... @@\n-b\n+y\n", "a\nx\ny\n\nc\nx\nd\n"),
        ("@@ -90,1 +90,7 @@ def f():\n-x\n+y\n b  \n\nc\n-x\n```\n", "a\ny\nb\n\nc\nd\n"),
        ("@@ -6 +6 @@\n-x\n+y\n", "a\nx\nb\n\nc\ny\nd\n"),
        ("@@\n-c\n+C\n@@\n-x\n+y\n", "a\nx\nb\n\nC\ny\nd\n"),
        ("@@\n-d\n+D\n@@\n-a\n+A\n", "A\nx\nb\n\nc\nx\nD\n"),
        ("@@ -1,0 +2 @@\n+y\n", "a\ny\nx\nb\n\nc\nx\nd\n"),
        ("@@\n-a\n+A\n-- \n2.39.5\n\n", "A\nx\nb\n\nc\nx\nd\n"),
        ("@@\n-d\n+d\n\\ No newline at end of file\n", TWICE[:-1]),
        ("@@\n-a\n+A\n--- a/f\n+++ b/f\n@@\n-A\n+B\n", "B\nx\nb\n\nc\nx\nd\n"),
    ],
)
def test_a_diff_that_can_mean_one_thing_applies(bench, hunks, result):
    write(bench.root, {"f": TWICE})
    bench.call("patch.apply", diff=f"```diff\n--- a/f\n+++ b/f\n{hunks}")
    assert bench.read("f").decode() == result


@pytest.mark.parametrize(
    ("hunks", "refusal"),
    [
        ("@@\n-x\n+y\n", "both line 2 and line 6"),
        ("@@ -5 +5 @@\n-x\n+y\n", "both line 2 and line 6"),
        ("@@\n+y\n", "where its lines go"),
        ("@@\n-a\n+A\n@@\n-a\n+B\n", "same lines"),
        ("@@\n c\n-z\n d\n", "nearest match is at line 5:\nc\nx\nd"),
    ],
)
def test_a_diff_that_could_mean_two_things_or_none_is_refused(bench, hunks, refusal):
    write(bench.root, {"f": TWICE})
    assert refusal in bench.fails("patch.apply", diff=f"--- a/f\n+++ b/f\n{hunks}")
    assert bench.read("f").decode() == TWICE


def test_names_without_a_prefix_need_no_strip(bench):
    bench.call("patch.apply", diff="--- src/b.py\n+++ src/b.py\n@@\n-two\n+2\n--- /dev/null\n+++ src/c.py\n@@\n+c\n")
    assert (bench.read("src/b.py"), bench.read("src/c.py")) == (b"2\n", b"c\n")


def test_an_empty_line_of_a_new_file_needs_no_sign(bench):
    bench.call("patch.apply", diff="--- /dev/null\n+++ b/new.py\n@@ -0,0 +1,3 @@\n+one\n\n+two\n\n")
    assert bench.read("new.py") == b"one\n\ntwo\n"


def test_a_deletion_must_show_all_that_it_deletes(bench):
    bench.fails("patch.apply", diff="--- a/a.py\n+++ /dev/null\n@@\n-one\n")
    assert bench.read("a.py") == b"one\ntwo\nthree\n"


def test_an_exact_diff_means_what_it_says_however_alike_the_lines():
    chance = random.Random(1)
    for _ in range(500):
        old, new = (chance.choices(["x\n", "y\n", "\n", "-- z\n"], k=chance.randrange(15)) for _ in range(2))
        diff = "".join(difflib.unified_diff(old, new, "a/f", "b/f", n=chance.randrange(4)))
        for section in sections_of(diff):
            assert patched("f", old, section.hunks) == new, diff
