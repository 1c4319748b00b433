import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maf_ci.backends.fenced import extract_calls, flatten
from maf_ci.core.chat import ToolCall, Turn
from tests.backends.rig import ASK, answered

CALL = '{"toolName": "fs.read", "input": {"path": "a"}}'
AWKWARD = st.lists(st.sampled_from(["```", "```tool_call", "\n", "\r\n", "}", '"', "\\", "é", "\u2028", " ", CALL]))


@pytest.mark.parametrize(
    "text",
    [
        f"```tool_call\n{CALL}\n```",
        f"```tool_call\r\n{CALL}\r\n```\r\n",
        f"  ``` Tool_Call \n\n{CALL}\n  ```",
        f"````tool_call\n{CALL}\n````",
        f"```tool_call\n{CALL}```",
        f"```tool_call\n{CALL}",
        f"```tool_call {CALL}```",
        f"```tool_call {CALL}\n```",
        '```tool_call\n{\n  "toolName": "fs.read",\n  "input": {"path": "a"}\n}\n```',
    ],
)
def test_a_call_is_read_as_models_write_it(text):
    turn = extract_calls(Turn(text=f"First this.\n{text}"))
    assert (turn.text, turn.calls) == ("First this.", (ToolCall(id="", tool="fs.read", input={"path": "a"}),))


def test_a_fence_may_open_at_the_end_of_a_sentence():
    turn = extract_calls(Turn(text=f"I will read it: ```tool_call\n{CALL}\n```"))
    assert (turn.text, len(turn.calls)) == ("I will read it:", 1)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("{'toolName': 1}", "line 1 column 2"),
        ("", "not valid JSON"),
        ('{"name": "fs.read"}', 'string "toolName"'),
        ('["fs.read"]', 'string "toolName"'),
        ('{"toolName": "fs.read", "path": "a"}', 'under "input"'),
        ('{"toolName": "fs.read", "input": "a"}', 'under "input"'),
    ],
)
def test_a_bad_block_is_kept_with_its_reason_beside_a_good_one(body, reason):
    bad, good = extract_calls(Turn(text=f"```tool_call\n{body}\n```\n```tool_call\n{CALL}\n```")).calls
    assert reason in bad.malformed
    assert (bad.input, good.malformed) == ({}, "")


@pytest.mark.parametrize(
    "text", [f"````markdown\n```tool_call\n{CALL}\n```\n````", f"```json\n{CALL}\n```", "I use ```tool_call``` blocks."]
)
def test_a_quoted_block_is_not_a_call(text):
    assert extract_calls(Turn(text=text)) == Turn(text=text)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(AWKWARD.map("".join))
def test_any_text_survives_as_an_argument_and_stays_text_as_a_result(text):
    turn = Turn(calls=(ToolCall(id="", tool="fs.write", input={"content": text}),))
    _, assistant, result = flatten(answered(ASK, turn, text)).messages
    assert extract_calls(Turn(text=assistant.text)).calls == turn.calls
    assert extract_calls(Turn(text=result.text)).calls == ()


def test_the_results_of_one_reply_share_a_message():
    turn = Turn(calls=tuple(ToolCall(id=id, tool="fs.read") for id in "ab"))
    plain = flatten(answered(ASK, turn))
    assert [message.role for message in plain.messages] == ["user", "assistant", "user"]
    assert plain.messages[2].text.count("tool_result fs.read") == 2
    assert (plain.tools, plain.system) == ((), flatten(ASK).system)
    assert "Reads a file." in plain.system


@pytest.mark.parametrize("value", ["1e999", "NaN", '"\\ud800"', "[" * 197 + "]" * 197], ids=lambda value: value[:8])
def test_what_the_log_could_not_hold_is_malformed(value):
    [call] = extract_calls(Turn(text=f'```tool_call\n{{"toolName": "a", "input": {{"b": {value}}}}}\n```')).calls
    assert (call.input, "not valid JSON" in call.malformed) == ({}, True)
