import difflib
import random

import pytest

from tests.support import write
from tests.tools.secrets import AWS_KEY, KEY_LINES, PRIVATE_KEY, database_url


def by_edit(bench, old, new, line, replacement):
    return bench.call("fs.edit", path="f", old=line, new=replacement)


def by_write(bench, old, new, line, replacement):
    return bench.call("fs.write", path="f", content=new)


def by_patch(bench, old, new, line, replacement):
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), "a/f", "b/f", lineterm="")
    return bench.call("patch.apply", diff="\n".join(lines))


@pytest.mark.parametrize(("change", "rounds"), [(by_edit, 120), (by_write, 120), (by_patch, 40)])
def test_a_change_to_one_line_keeps_every_other_byte(bench, change, rounds):
    chance = random.Random(7)
    bodies = [b"x = 1", b"caf\xe9", "café".encode(), b"\t\xff\xfe", b"", b"key = '%s'" % AWS_KEY.encode()]
    for _ in range(rounds):
        bom, ending = chance.choice([b"", b"\xef\xbb\xbf"]), chance.choice([b"\n", b"\r\n"])
        lines = [b"<%d> %s" % (number, chance.choice(bodies)) for number in range(chance.randint(2, 9))]
        last, mode = chance.choice([b"", ending]), chance.choice([0o644, 0o755, 0o600])
        write(bench.root, {"f": bom + ending.join(lines) + last})
        (bench.root / "f").chmod(mode)

        seen, at = bench.call("fs.read", path="f"), chance.randrange(len(lines))
        line = seen.split("\n")[at]
        replacement = f"{line} # changed\nadded"
        change(bench, seen, seen.replace(line, replacement), line, replacement)

        lines[at : at + 1] = [lines[at] + b" # changed", b"added"]
        assert AWS_KEY not in seen
        assert bench.read("f") == bom + ending.join(lines) + last
        assert (bench.root / "f").stat().st_mode & 0o777 == mode


def test_an_edit_is_the_same_as_replacing_the_text(bench):
    chance, applied = random.Random(3), 0
    write(bench.root, {"a.py": ""})
    for _ in range(600):
        text, old, new = (
            "".join(chance.choices("ab\n", k=chance.randint(*size))) for size in ((1, 12), (1, 5), (0, 5))
        )
        if old not in text or old == new:
            continue
        write(bench.root, {"a.py": text})
        once = text.find(old) == text.rfind(old)
        assert bench.attempt("fs.edit", path="a.py", old=old, new=new).ok == once
        assert bench.read("a.py").decode() == (text.replace(old, new) if once else text)
        applied += once
    assert applied > 50


def test_mixed_line_ends_stay_where_they_were(bench):
    write(bench.root, {"f": "a\r\nb\nc\r\nd\r\n"})
    bench.call("fs.write", path="f", content="A\nb\nc\nD\n")
    assert bench.read("f") == b"A\r\nb\nc\r\nD\r\n"


def test_line_ends_that_the_model_spells_out_are_written(bench):
    bench.call("fs.write", path="new/run.bat", content="a\r\nb\r\n")
    assert bench.read("new/run.bat") == b"a\r\nb\r\n"


def test_rewriting_a_file_keeps_its_secrets(bench):
    real = f"a = '{database_url('hunter2hunter')}'\nb = '{database_url('swordfish99')}'\n{PRIVATE_KEY}"
    write(bench.root, {"f": real})
    seen = bench.call("fs.read", path="f")
    assert "hunter2" not in seen and KEY_LINES[3] not in seen
    bench.call("fs.write", path="f", content=f"top\n{seen}bottom\n".replace("b = ", "c = "))
    assert bench.read("f").decode() == f"top\n{real}bottom\n".replace("b = ", "c = ")


def test_a_secret_can_be_removed_by_its_marker(bench):
    write(bench.root, {"f": f"key = '{AWS_KEY}'\n"})
    bench.call("fs.edit", path="f", old=bench.call("fs.read", path="f"), new="key = None\n")
    assert bench.read("f") == b"key = None\n"


def test_a_marker_is_never_written(bench):
    write(bench.root, {"f": f"key = '{AWS_KEY}'\n"})
    seen = bench.call("fs.read", path="f")
    assert "never written" in bench.fails("fs.write", path="copy", content=seen)
    assert "never written" in bench.fails("patch.apply", diff=f"--- /dev/null\n+++ b/copy\n@@ -0,0 +1 @@\n+{seen}")
    assert "part of" in bench.fails("fs.edit", path="f", old="'[RED", new="'")
    assert not (bench.root / "copy").exists()
    assert AWS_KEY.encode() in bench.read("f")


def test_an_edit_cannot_bring_a_secret_into_sight(bench):
    write(bench.root, {"f": f"{database_url('hunter2hunter')}\n"})
    marker = "[REDACTED:url-password]"
    assert "recognised" in bench.fails("fs.edit", path="f", old="postgres://app:", new="")
    assert "recognised" in bench.fails("fs.write", path="f", content=f"it is {marker}\n")
    assert "recognised" in bench.fails("fs.write", path="f", content=f"it is {marker}\r\n")
    bench.call("fs.edit", path="f", old="db.internal", new="db.example")
    assert bench.call("fs.read", path="f") == database_url(marker).replace("internal", "example") + "\n"


def test_a_failed_edit_says_how_to_correct_it(bench):
    assert "nearest match is at line 2:\ntwo" in bench.fails("fs.edit", path="a.py", old="  two", new="2")
    assert "lines 1 and 2" in bench.fails("fs.edit", path="a.py", old="o", new="0")
    assert "Did you mean `content`" in bench.fails("fs.write", path="a.py", contents="")


def test_a_file_that_may_be_written_but_not_read_reveals_nothing(bench_of):
    rules = """rules:
      - {id: w, priority: 2, predicate: {toolId: [fs.write, patch.apply]}, action: {kind: Allow}}
      - {id: r, priority: 1, predicate: {toolId: fs.read, pathGlob: f}, action: {kind: Deny}}"""
    bench = bench_of({".maf/policy.yaml": rules, "f": "pin 1234\n"})
    assert "withholds" in bench.fails("fs.edit", path="f", old=" pin", new="")
    assert "withholds" in bench.fails("patch.apply", diff="diff --git a/f b/g\nrename from f\nrename to g\n")


def test_deleting_a_folder_is_judged_file_by_file(bench):
    write(bench.root, {"src/deep/.env": "", "lib/deep/x": "", "lib/build/out": ""})
    assert bench.fails("fs.delete", path="src", recursive=True) == "Deny: builtin:env-files"
    assert "Pass `recursive`" in bench.fails("fs.delete", path="lib")
    assert "cannot be deleted" in bench.fails("fs.delete", path="src/..", recursive=True)
    bench.call("fs.delete", path="lib", recursive=True)
    assert not (bench.root / "lib/deep").exists()
    assert (bench.root / "lib/build/out").exists()


def test_deleting_a_link_spares_its_target(bench):
    (bench.root / "alias").symlink_to("src")
    bench.call("fs.delete", path="alias", recursive=True)
    assert not (bench.root / "alias").is_symlink()
    assert bench.read("src/b.py") == b"two\n"


def test_replace_all_changes_every_occurrence_and_no_other_byte(bench):
    write(bench.root, {"m.py": f"old = 1\r\nkey = '{AWS_KEY}'\nprint(old, old)\r\nend\r\n"})
    assert "`replaceAll`" in bench.fails("fs.edit", path="m.py", old="old", new="total")
    assert "in 3 places" in bench.call("fs.edit", path="m.py", old="old", new="old_total", replaceAll=True)
    assert bench.read("m.py").decode() == f"old_total = 1\r\nkey = '{AWS_KEY}'\nprint(old_total, old_total)\r\nend\r\n"
    assert "marker" in bench.fails("fs.edit", path="m.py", old="key", new="name", replaceAll=True)
    assert "limit" in bench.fails("fs.edit", path="m.py", old="total", new="x" * 4_000_000, replaceAll=True)


@pytest.mark.parametrize(
    ("old", "shown"),
    [
        ("def area(w, h):\n\treturn w*h\n", "line 4:\ndef area(w, h):\n    return w * h"),
        ("def area(w, hh):\n    return w * hh", "line 4:\ndef area(w, h):\n    return w * h"),
        ("    return w - h", "line 5:\n    return w * h"),
        ("import antigravity", "Read the file"),
    ],
)
def test_a_missed_edit_shows_the_nearest_match(bench, old, shown):
    write(bench.root, {"m.py": "def one():\n    pass\n\ndef area(w, h):\n    return w * h\n"})
    assert shown in bench.fails("fs.edit", path="m.py", old=old, new="x")
