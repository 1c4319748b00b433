import pytest

LABELS = "title=Préférences\ntotal=Sum\n".encode("cp1252")
SEEN = "title=Pr\ufffdf\ufffdrences\n"
RENAME = "diff --git a/f b/g\nrename from f\nrename to g\n"


def patch(added, header="--- a/f\n+++ b/f\n"):
    return {"diff": f"{header}@@ -1,2 +1,2 @@\n {SEEN}-total=Sum\n+total={added}\n"}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("fs.edit", {"path": "f", "old": "Sum", "new": "Résumé"}),
        ("fs.edit", {"path": "f", "old": "Sum", "new": "Pr\ufffdf"}),
        ("fs.write", {"path": "f", "content": f"{SEEN}total=Résumé\n"}),
        ("fs.write", {"path": "f", "content": f"{SEEN}total=Résumé\r\n"}),
        ("fs.write", {"path": "f", "content": f"\ufeff{SEEN}total=Sum\n"}),
        ("patch.apply", patch("Résumé")),
        ("patch.apply", patch("Résumé", f"{RENAME}--- a/f\n+++ b/g\n")),
    ],
)
def test_no_tool_adds_utf8_to_another_encoding(bench_of, tool, arguments):
    bench = bench_of({"f": LABELS})
    assert "encoding" in bench.fails(tool, **arguments)
    assert bench.read("f") == LABELS


def test_ascii_may_be_added_and_the_other_bytes_stay(bench_of):
    bench = bench_of({"f": LABELS})
    bench.call("patch.apply", **patch("R\\u00e9sum\\u00e9"))
    assert bench.read("f") == LABELS.replace(b"Sum", b"R\\u00e9sum\\u00e9")
    bench.call("fs.write", path="f", content=f"{SEEN}total=Sum\n".replace("\n", "\r\n"))
    assert bench.read("f") == LABELS.replace(b"\n", b"\r\n")


def test_a_file_may_be_written_anew_in_utf8(bench_of):
    bench = bench_of({"f": LABELS})
    bench.call("fs.write", path="f", content="title=Préférences\ntotal=Résumé\n")
    assert bench.read("f") == "title=Préférences\ntotal=Résumé\n".encode()


def test_no_line_is_patched_into_utf16(bench_of):
    wide = "one\n".encode("utf-16-be")
    bench = bench_of({"f": wide})
    assert "two encodings" in bench.fails("patch.apply", diff="--- a/f\n+++ b/f\n@@ -1,0 +2 @@\n+two\n")
    bench.call("patch.apply", diff=RENAME)
    assert bench.read("g") == wide
