import random
import re

import pytest
from markdown_it import MarkdownIt

from maf_ci.attest.conditions import Problem
from maf_ci.attest.history import Commit
from maf_ci.attest.verdicts import CommitVerdict, RangeVerdict
from maf_ci.core.chat import BackendInfo
from maf_ci.core.record import RunRecord
from maf_ci.report import escape
from maf_ci.report.markdown import finding_comment, range_comment, status_comment
from maf_ci.report.mermaid import plan_graph
from tests.attest.runs import make_record, tool_call
from tests.report.hostile import ATTACK, hostile_record

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_HTML = r"<details( open)?><summary>[\w (),]+</summary>|</details>|</?sub>"


def inline_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def assert_inert(markdown):
    for token in (*PARSER.parse(markdown), *inline_tokens(markdown)):
        assert token.type not in ("link_open", "image")
        if token.type.startswith("html"):
            assert re.fullmatch(OWN_HTML, token.content.strip())
        if token.type == "text":
            assert not re.search(r"@octocat|#12|://|www\.|/maf", token.content)
    assert not re.search(r"^\s*::|##\[|<!--|`{80}", markdown, re.MULTILINE)


def test_a_finished_run_reads_from_the_outcome_down():
    record = make_record(extra=[tool_call("fs.delete", "Deny", reason="Never delete.")])
    comment = status_comment(record, delivery="Pushed to `pr`.", links={"report": "https://example.com/a (1)"})
    assert comment.startswith("### ✅ Fixed\n")
    expected = [
        "`add` subtracted. It now adds.",
        "Pushed to `pr`.",
        "| tests | ❌ 1 failure | ✅ passed (1 test) |",
        'n0["Fix the tests (coder, succeeded)"]',
        "No findings (secrets, review).",
        "| coder | `fs.delete calc.py` | Never delete. (`no-delete`) |",
        "maf verify --range origin/HEAD..cccccccccccc",
        "1,200 tokens in, 80 out · cost $0.0123",
        "[report](https://example.com/a%20%281%29)",
    ]
    assert sorted(expected, key=comment.index) == expected
    assert "scripted" in status_comment(make_record(model=BackendInfo(adapter="scripted", scripted=True)))


def test_a_run_in_progress_claims_nothing():
    events = make_record().events
    comments = [status_comment(RunRecord(events[:end])) for end in range(1, len(events))]
    assert all(comment.startswith("### ⏳ Working") and "maf verify" not in comment for comment in comments)
    assert re.findall(r"coder, (\w+)", "".join(comments[2:4] + comments[-1:])) == ["waiting", "running", "succeeded"]


def test_foreign_text_stays_text_everywhere():
    record = hostile_record(many=2)
    commit = Commit("a" * 40, "b" * 40, (), ATTACK, (), True, "a@example.com")
    verdict = RangeVerdict((CommitVerdict(commit, "unverified", (Problem("commit", ATTACK, ATTACK),)),))
    for markdown in (status_comment(record), finding_comment(record.findings[0]), range_comment(verdict)):
        assert_inert(markdown)
    assert sum(token.type == "heading_open" for token in PARSER.parse(status_comment(record))) == 1
    for line in plan_graph(record).splitlines()[1:]:
        assert re.fullmatch(r' +(n\d\["[^"<>&#`\[\]]*"\]|n0 --> n1)', line)


def test_escaped_text_renders_as_it_was_written():
    pieces = [*"`*_[]()<>!|\\~#&-+=.: $", "1", "a", "``", "<b>", "&amp;", "@octocat", "](x)", "---"]
    rng = random.Random(2)
    for _ in range(1500):
        written = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        tokens = PARSER.parse(escape.text(written))
        assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}, written
        shown = "".join(child.content for token in tokens for child in token.children or ())
        assert re.sub(r"[\u200b ]", "", shown) == written.replace(" ", "")
        cells = [escape.prose(written), escape.code(written)]
        assert_inert(f"{escape.prose(written)}\n\n{escape.table(['a', 'b'], [cells])}")


def test_a_suggestion_is_exact():
    exact = "```\n@decorator  # 12\n::x"
    assert PARSER.parse(escape.fence(exact, "suggestion"))[0].content == f"{exact}\n"


@pytest.mark.parametrize(("text", "limit"), [("<😀>" * 200, 64_000), ("`" * 600, 64_000), (ATTACK, 2000)])
def test_a_huge_run_fits_and_keeps_its_outcome(text, limit):
    comment = status_comment(hostile_record(text, many=300), max_chars=limit)
    assert len(comment.encode("utf-16-le")) // 2 <= limit
    assert comment.startswith("### ✋ Needs approval")
    assert comment.endswith("</sub>")
    assert_inert(comment)
    if limit > 2000:
        assert "Only the start is shown" in comment
        assert "`/maf approve a1`" in comment
