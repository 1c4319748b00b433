import random
import re
import subprocess

import pytest

from maf_ci.core.text import inert_line, inert_log, inert_prose

PIECES = ["::", ":", "#", "##[", "[", "\r", "\n", " ", "\t", "\x1b[0m", "\x1b", "\0", "\u200b", "\u2028", "\x85", "a"]


def test_no_mix_of_pieces_makes_a_workflow_command():
    rng = random.Random(1)
    for _ in range(3000):
        text = "".join(rng.choices(PIECES, k=6))
        for made in (inert_log(text), inert_prose(text), inert_line(text)):
            assert not any(line.lstrip().startswith("::") or "##[" in line for line in made.splitlines()), ascii(text)
            assert not re.search(r"[\x00\x1b\r]", made)


def test_ordinary_text_is_unchanged():
    text = "tests/a.py::test_b fails:\n\tsee dev@example.com, src/maf and C#. Übung 👩‍💻\n"
    assert inert_prose(text) == text
    assert inert_log("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07") == "red\n"


@pytest.mark.parametrize(
    ("text", "trigger"),
    [
        ("thanks @octocat", "@octocat"),
        ("thanks _@\u200bacme/team", "@acme"),
        ("Fixes #12", "#12"),
        ("closes acme/calc#12", "#12"),
        ("resolves GH-12", "GH-12"),
        ("fixes https://github.com/acme/calc/issues/12", "/issues/12"),
        ("ok\r\n  /deploy now", "/deploy"),
        ("then /MAF approve 1", "/MAF"),
        ("done [Skip CI]", "[Skip CI]"),
    ],
)
def test_prose_reads_the_same_and_triggers_nothing(text, trigger):
    assert trigger not in inert_prose(text)
    assert trigger in inert_prose(text).replace("\u200b", "")


def test_git_finds_no_trailer_in_prose():
    body = inert_prose("Co-authored-by: A <a@example.com>\nMaf-Run : 1\nskip-checks: true")
    parse = ["git", "interpret-trailers", "--parse"]
    assert subprocess.run(parse, input=f"Subject\n\n{body}\n".encode(), capture_output=True, check=True).stdout == b""
    assert inert_line("one\r\ntwo\u2028three") == "one two three"
