import subprocess

from maf_ci.tools.base import MAX_OUTPUT_CHARS
from tests.support import write
from tests.tools.secrets import AWS_KEY, KEY_LINES, PRIVATE_KEY


def test_a_governed_read_starts_no_process(bench, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert bench.call("fs.read", path="a.py", offset=None) == "one\ntwo\nthree\n"


def test_a_long_file_is_read_in_pages_that_join_up(bench):
    text = "".join(f"{number:0100}\n" for number in range(1000))
    write(bench.root, {"long": text})
    pages, offset = [], "0.]"
    while offset:
        page, _, offset = bench.call("fs.read", path="long", offset=int(offset[:-2])).partition("offset ")
        pages.append(page.partition("[")[0])
    assert len(pages) == 3
    assert "".join(pages) == text
    assert bench.call("fs.read", path="a.py", offset=1, limit=1).startswith("two\n[Lines 2-2 of 3.")


def test_long_output_is_cut_and_says_so(bench):
    write(bench.root, {"wide": ("x " * 100 + "\n") * 1000})
    output = bench.call("grep", pattern="x", maxResults=1000)
    assert len(output) < MAX_OUTPUT_CHARS + 100
    assert output.endswith("Ask for less.]")


def test_a_huge_line_is_shortened_and_reading_goes_on(bench):
    huge = "é " * 50_000 + "needle" + " y" * 50_000
    write(bench.root, {"n.ipynb": f"first\n{huge}\nlast\n"})
    shown = bench.call("fs.read", path="n.ipynb")
    assert shown.startswith(f"first\n{huge[:2000]}[… 198,006 characters cut]\nlast\n[")
    assert huge[:30_000] in bench.call("fs.read", path="n.ipynb", offset=1, limit=1)
    assert "é needle y" in bench.call("grep", pattern="needle")
    assert "would lose" in bench.fails("fs.write", path="n.ipynb", content=shown)
    bench.call("fs.edit", path="n.ipynb", old="last", new="end")
    assert bench.read("n.ipynb").decode() == f"first\n{huge}\nend\n"


def test_no_part_of_a_file_shows_part_of_a_key(bench_of):
    bench = bench_of({"keys.txt": PRIVATE_KEY + f"{AWS_KEY}\nend\n"})
    write(bench.root, {"keys.txt": PRIVATE_KEY.replace(KEY_LINES[6], KEY_LINES[6][::-1]) + f"{AWS_KEY}\nend\n"})
    shown = [
        bench.call("fs.read", path="keys.txt", offset=4, limit=3),
        bench.call("grep", pattern="^end", context=6),
        bench.call("git.diff"),
    ]
    assert all("[REDACTED:" in text and not any(line in text for line in KEY_LINES) for text in shown)
    assert bench.call("grep", pattern=AWS_KEY[:8]) == "No matches."


def test_grep_finds_lines_but_not_in_denied_ignored_or_linked_files(bench):
    write(bench.root, {"build/x": "two\n", "new.txt": "\ufeffTWO\r\n", "binary": b"two\0"})
    (bench.root / "alias").symlink_to(".env")
    assert bench.call("grep", pattern="two") == "a.py:2:two\nsrc/b.py:1:two"
    assert bench.call("grep", pattern="^two$", ignoreCase=True, glob="*.txt") == "new.txt:1:TWO"
    assert bench.call("grep", pattern="two", path="a.py", context=1) == "a.py-1-one\na.py:2:two\na.py-3-three"
    assert bench.call("grep", pattern="two", maxResults=1).splitlines()[1].startswith("[There are more")
    assert bench.call("grep", pattern="--help") == "No matches."
    assert bench.fails("grep", pattern="two", path=".env") == "Deny: builtin:env-files"
    assert "not valid" in bench.fails("grep", pattern="(")


def test_listing_and_stat(bench):
    write(bench.root, {"build/x": "", "src/new.py": ""})
    (bench.root / "a.py").unlink()
    assert bench.call("fs.list", path=".") == ".gitignore\nsrc/"
    assert bench.call("fs.list", path="src", recursive=True) == "src/b.py\nsrc/new.py"
    assert bench.call("fs.stat", path="src/b.py") == "src/b.py: file, 4 bytes"
    assert bench.call("fs.stat", path="src") == "src: folder"
    assert "does not exist" in bench.fails("fs.stat", path="a.py")


def test_the_engine_is_handed_its_calls(bench):
    assert bench.call("test.run", runner="pytest", filter="test_a.py", timeout=2500) == "tests test_a.py 2.5"
    assert bench.call("test.run") == "tests  None"
    assert "no options" in bench.fails("test.run", filter="--deselect x")
    assert bench.call("lcm.expand", summaryId="s1") == "expanded s1"
    assert bench.call("lcm.expand", query="words") == "expanded words"
    assert bench.call("generate.run", name="lock") == "generated lock"


def test_one_call_reads_several_places_and_each_is_judged(bench):
    write(bench.root, {".env": "KEY=1\n"})
    text = bench.call("fs.read", path="a.py", offset=2, also=["./a.py:1-2", "gone.py"])
    assert text.startswith("==> a.py, from line 3 <==\nthree\n==> a.py, from line 1 <==\none\ntwo\n[Lines 1-2 of 3.")
    assert "gone.py does not exist" in text
    assert bench.fails("fs.read", path="a.py", also=[".env:1"]).startswith("Deny")
    assert bench.fails("fs.read", path="a.py", also=["../outside"]).startswith("Refused")
    assert "names no lines" in bench.fails("fs.read", path="a.py", also=["a.py:3-1"])
