"""What the person who started a run gets to see of it."""

import json

import pytest

from maf_ci.report.markdown import status_comment
from maf_ci.report.progress import waiting_line
from maf_ci.security.redaction import Redactor
from maf_ci.workspace import pulse
from tests.engine.rig import project, run
from tests.support import run_maf
from tests.tools.secrets import AWS_KEY, KEY_LINES, PRIVATE_KEY


def test_the_question_of_a_model_that_stops_reaches_the_comment(tmp_path):
    words = "I looked at both. " * 300 + "Which helper: total or discount?"
    result = run(project(tmp_path), coder=[{"text": words}])
    assert (result.outcome, result.finished.explanation) == ("not-fixed", words)
    assert "Which helper: total or discount?" in status_comment(result.record)


def test_a_dry_run_prints_its_whole_plan_on_stdout(tmp_path):
    nodes = [
        {"id": "find", "description": "Locate add.\n" + "Look well. " * 30 + "Cite it.", "agentRole": "researcher"},
        {"id": "mend", "description": "Mend it.", "agentRole": "coder", "dependencies": ["find"]},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"nodes": nodes}))
    shown = run_maf("run", "--plan", tmp_path / "plan.json", "--dry-run", cwd=project(tmp_path)).stdout
    assert "find (researcher)\n    Locate add.\n" in shown
    assert "Cite it.\nmend (coder) after find\n    Mend it.\n" in shown


def test_a_long_setup_or_check_shows_its_latest_line(tmp_path, monkeypatch):
    monkeypatch.setattr(pulse, "_PAUSES", (0.1,) * 1000)
    checks = [{"name": "slow", "run": "echo first; cat .env; sleep 1"}]
    repo = project(tmp_path, {".env": "COLOUR=a-very-private-one\n"}, setup="echo fetching; sleep 1", checks=checks)
    heard = []
    run(repo, on_waiting=heard.append)
    shown = {(one.name, one.latest_line) for one in heard}
    assert {("setup", "fetching"), ("slow", "[REDACTED:denied-file]")} <= shown
    assert waiting_line(pulse.Waiting("setup", 75.2, "fetching")) == "… setup, 1 min 15 s: fetching"


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("one\n\x1b[31mtwo\x1b[0m\x07\n\n", "two"),
        ("10%\r20%\r", "20%"),
        ("collected\ntests/test_a.py ..F", "tests/test_a.py ..F"),
        (f"one\nkey {AWS_KEY[:15]}", "one"),
        (f"key {AWS_KEY}\n", "key [REDACTED:aws-access-key]"),
        (PRIVATE_KEY[: PRIVATE_KEY.index(KEY_LINES[4])], "[REDACTED:private-key"),
        ("", ""),
    ],
)
def test_the_latest_line_is_plain_text_and_holds_no_part_of_a_secret(output, shown):
    line = pulse.latest_line(output.encode(), Redactor().text)
    assert line == shown or (shown.startswith("[") and line.startswith(shown))
