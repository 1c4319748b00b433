"""A command is one file and one line of the table."""

import pytest

from maf_ci.github import commands
from maf_ci.github.commands.table import COMMANDS
from maf_ci.github.event.request import Verb
from tests.github.jobs import BROKEN, act
from tests.support import write

ECHO = """
from maf_ci.github.publish.replies import reply

def answer(asked, runner, api, status, store):
    reply(api, asked, f"You said: {asked.argument}")
    runner.output("outcome", "done")
    return 0
"""


@pytest.fixture
def echo(tmp_path, monkeypatch):
    write(tmp_path / "more", {"echo.py": ECHO})
    monkeypatch.setattr(commands, "__path__", [*commands.__path__, str(tmp_path / "more")])
    monkeypatch.setitem(COMMANDS, "echo", Verb("Says it back", argument="<words>"))


def test_a_new_command_is_answered_listed_and_closed_to_strangers(hub, echo):
    number = hub.open_pull(BROKEN)
    assert act(hub, hub.comment(number, "/maf echo hello")).ending == (0, "done")
    act(hub, hub.comment(number, "/maf help"))
    said, helped = hub.bot_comments()
    assert said.endswith("You said: hello") and "| `/maf echo <words>` | Says it back |" in helped

    assert act(hub, hub.comment(number, "/maf echo hello", "stranger")).ending == (1, "blocked")
    assert act(hub, hub.pull_event(number, actor="stranger"), command="echo").ending == (1, "blocked")


def test_a_workflows_own_command_is_not_taken_from_a_comment(hub):
    assert act(hub, hub.comment(1, "/maf goldens")).ending == (0, "skipped")
    assert "no command `goldens`" in hub.bot_comments()[0]


def test_an_unknown_input_is_told_the_known_ones(hub):
    ran = act(hub, hub.event("schedule"), command="mend")
    assert ran.ending == (2, "error")
    assert "auto, fix, run, ask, review, prove, verify, doctor, goldens, evolve." in ran.log
