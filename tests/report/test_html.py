from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner

from maf_ci.attest.keys import load_signer
from maf_ci.cli.commands.report import command
from maf_ci.core import events as ev
from maf_ci.core.errors import ConfigError
from maf_ci.core.findings import Finding
from maf_ci.core.plan import Plan, PlanNode
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from maf_ci.report.dag import draw
from maf_ci.report.diff import MAX_LINES, lay_out
from maf_ci.report.html import render
from maf_ci.report.stored import render_stored
from tests.attest.runs import make_record, store_run, tool_call
from tests.report.hostile import ATTACK, hostile_record
from tests.support import make_repo

DIFF = """\
diff --git a/my calc.py b/my calc.py
--- a/my calc.py
+++ b/my calc.py
@@ -7,3 +7,3 @@
 def add(a, b):
--- a
+    return eval(a)
     pass
"""
EVAL = Finding(severity="high", category="eval", file="my calc.py", line=8, rationale="It runs its input.")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_markup_shows_as_text_and_the_page_loads_nothing():
    page = Page(render(hostile_record(many=2), DIFF.replace("eval(a)", ATTACK)))
    assert ATTACK in page.text
    assert not page.tags & {"script", "img", "link", "a", "iframe"}
    assert not {name for name in page.attributes if name in ("src", "href") or name.startswith("on")}


def test_hidden_characters_are_spelt_out():
    record = make_record(extra=[tool_call("fs.read", output="\x1b[31mred\x1b[0m \ud83d")])
    text = Page(render(record, DIFF.replace("eval", "\u202eeval")).encode().decode()).text
    assert "⟨U+202E⟩eval" in text
    assert "red ⟨U+D83D⟩" in text


def test_a_finding_stands_under_its_line_or_else_above_the_diff():
    elsewhere = EVAL.model_copy(update={"line": 90, "rationale": "Far away."})
    text = Page(render(make_record(extra=[ev.GateRan(findings=(EVAL, elsewhere), tree="b" * 40)]), DIFF)).text
    order = ["Far away.", "return eval(a)", "It runs its input.", "    pass"]
    assert sorted(order, key=text.index) == order


def test_lines_keep_their_numbers_and_a_long_diff_says_what_is_left_out():
    (file,) = lay_out(DIFF + "+more\n" * MAX_LINES, [])
    assert [(line.old, line.new) for line in file.lines[1:5]] == [(7, 7), (8, None), (None, 8), (9, 9)]
    assert (file.path, file.added, file.removed, file.left_out) == ("my calc.py", MAX_LINES + 1, 1, 5)


def test_a_node_stands_right_of_what_it_depends_on():
    needs = {"d": ("a", "c"), "c": ("a",), "b": ("a",), "a": ()}
    plan = Plan(nodes=[PlanNode(id=name, description=name, dependencies=needs[name]) for name in needs])
    boxes = {box.node.id: box for box in draw(make_record(extra=[ev.Planned(plan=plan, source="model")])).boxes}
    assert boxes["a"].x < boxes["b"].x == boxes["c"].x < boxes["d"].x
    assert boxes["b"].y != boxes["c"].y


def test_a_killed_run_has_a_page():
    assert "Not finished" in render(RunRecord(make_record().events[:1]), "")


def test_the_signature_is_checked_against_the_log_that_is_shown(tmp_path):
    store, record, signer = Store(tmp_path), make_record(), load_signer()
    store_run(store, record, DIFF.encode(), signer)
    assert "<b>verified</b>" in render_stored(store, record.run_id, [signer.key])
    assert "<b>unverified</b>" in render_stored(store, record.run_id, [])
    log = store.events(record.run_id)
    log.write_text(log.read_text().replace("subtracted", "multiplied"))
    assert "is not the log that was signed" in render_stored(store, record.run_id, [signer.key])
    store_run(store, record, b"", throwaway := load_signer(throwaway=True))
    assert "no gate can trust it" in render_stored(store, record.run_id, [throwaway.key])


def test_report_writes_the_latest_run(tmp_path):
    root = make_repo(tmp_path / "repo", {})

    def report(*args):
        return CliRunner().invoke(command, ["-d", str(root), *args], catch_exceptions=False).stdout

    with pytest.raises(ConfigError, match="no run"):
        report()
    store_run(Store(root / ".maf"), record := make_record(), DIFF.encode(), load_signer())
    assert "return eval(a)" in Path(report().strip()).read_text()
    assert report(record.run_id, "-o", "-").lstrip().startswith("<!doctype html>")
