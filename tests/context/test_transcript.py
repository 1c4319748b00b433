import random

import pytest

from maf_ci.config.context import LcmSettings
from maf_ci.context.transcript import Transcript, tokens_of
from maf_ci.core.chat import Message, ToolCall
from maf_ci.core.errors import ConfigError


def start(summarise=lambda text: None, first="Fix the build.", reserved=1000, **settings):
    transcript = Transcript(LcmSettings(**{"window_tokens": 6000, **settings}), reserved, summarise)
    transcript.append(Message(role="user", text=first))
    return transcript


def turn(transcript, number, *outputs, tool="fs.read", **input):
    calls = [
        ToolCall(id=f"{number}-{n}", tool=tool, input=input or {"path": f"f{number}"}) for n in range(len(outputs))
    ]
    transcript.append(Message(role="assistant", calls=calls))
    for call, output in zip(calls, outputs, strict=True):
        transcript.append(Message(role="tool", text=output, call_id=call.id))
    return transcript.messages()


def fill(transcript, turns=40):
    return [turn(transcript, 100 + number, f"filler {number}\n" * 60) for number in range(turns)]


@pytest.mark.parametrize("mode", ["Upward", "Dolt"])
@pytest.mark.parametrize("operator", ["llm-map", "agentic-map"])
def test_any_conversation_fits_and_keeps_calls_with_results(mode, operator):
    generator = random.Random(3)

    def text():
        return "some words here\n" * generator.choice([0, 1, 5, 40, 400, 3000])

    transcript = start(lambda _: text(), first="Task\n" * 5000, mode=mode, operator=operator)
    for number in range(80):
        outputs = [text() for _ in range(generator.choice([1, 1, 3, 30]))]
        messages = turn(transcript, number, *outputs, content=text() if number % 9 == 0 else "")
        assert sum(map(tokens_of, messages)) <= 5000
        assert messages[0].text.startswith("Task")
        assert [c.id for m in messages for c in m.calls] == [m.call_id for m in messages if m.role == "tool"]


def test_between_rare_compressions_the_prefix_stays():
    transcript = start()
    views = fill(transcript, 200)
    broken = sum(after[: len(before)] != before for before, after in zip(views, views[1:], strict=False))  # noqa: RUF007
    assert 0 < broken == transcript.compressions <= 25
    assert views[-1][-1].text.startswith("filler 199")


def test_the_fresh_tail_is_bounded_by_its_count():
    transcript = start(fresh_tail_count=4)
    first_compressed = next(view for view in fill(transcript) if view[1].role == "user")
    assert [message.role for message in first_compressed[2:]] == ["assistant", "tool"] * 2


def test_the_model_reads_the_old_turns_and_its_summary_is_shown():
    asked = []
    transcript = start(lambda text: asked.append(text) or "The port is 8123.")
    turn(transcript, 1, "listening on 8123")
    assert "The port is 8123." in fill(transcript)[-1][1].text
    assert "listening on 8123" in asked[0]


def test_a_rolling_summary_sees_the_one_before_it():
    asked = []
    transcript = start(lambda text: asked.append(text) or f"summary {len(asked)}", operator="agentic-map")
    assert fill(transcript)[-1][1].text.endswith(f"\n\nsummary {len(asked)}")
    assert asked[1].startswith("summary 1")


def test_without_a_model_edits_and_failures_outlast_reads():
    transcript = start()
    turn(transcript, 1, "ok", tool="fs.edit", path="billing.py")
    turn(transcript, 2, "collected 3\nValueError: bad rate\ndone", tool="test.run")
    summary = fill(transcript, 300)[-1][1].text
    assert "fs.edit 'billing.py'" in summary
    assert "ValueError: bad rate" in summary


def test_dolt_leaves_cues_and_asks_no_model():
    transcript = start(lambda _: pytest.fail("asked"), mode="Dolt")
    turn(transcript, 1, "the content")
    summary = fill(transcript, 25)[-1][1].text
    assert "#2 called fs.read 'f1'" in summary
    assert "the content" in transcript.expand("#3")


def test_a_long_output_keeps_its_failure_and_pages_back_whole():
    output = "".join(f"ok {n}\n" for n in range(4000)) + "AssertionError: totals differ\n" + "more\n" * 4000
    transcript = start()
    shown = turn(transcript, 1, output)[-1].text
    assert "AssertionError: totals differ" in shown
    assert len(shown) <= 5000
    pages = [transcript.expand(f"#3:{page}") for page in range(1, 13)]
    assert "".join(page[3:].partition("\n[Page")[0] for page in pages if page[0] == "#") == f"tool: {output}"
    assert "ok 2345\n" in transcript.expand("OK 2345")


def test_a_search_finds_the_original_and_not_earlier_searches():
    transcript = start()
    turn(transcript, 1, "The vault code is marigold.")
    fill(transcript)
    turn(transcript, 2, transcript.expand("vault code"), tool="lcm.expand", query="vault code")
    assert transcript.expand("what was the vault code?").startswith("#3 tool: The vault code is marigold.")
    assert transcript.expand("vault").count("#") == 1


@pytest.mark.parametrize("query", ["", "zebra", "#0", "#99", "#1:7", "(["])
def test_a_query_without_an_answer_says_so(query):
    assert start().expand(query).startswith(("No earlier message", "There is no message", "Message #1 has"))


def test_shrinking_gives_up_more_each_time_and_then_says_no():
    transcript = start(first="Task\n" * 1000)
    sizes = [sum(map(tokens_of, fill(transcript)[-1]))]
    while transcript.shrink():
        sizes.append(sum(map(tokens_of, transcript.messages())))
    assert len(sizes) > 2
    assert sizes == sorted(set(sizes), reverse=True)


def test_what_a_processor_removes_can_be_expanded():
    transcript = start()
    *kept, _, _ = fill(transcript)[-1]
    transcript.replace(message.model_copy() for message in kept)
    assert transcript.messages() == tuple(kept)
    assert "filler 39" in transcript.expand("filler 39")
    assert transcript.expand("#82").startswith("There is no message")


def test_off_changes_nothing():
    transcript = start(mode="off")
    assert len(fill(transcript)[-1]) == 81
    assert not transcript.shrink()


def test_a_window_with_no_room_is_refused():
    with pytest.raises(ConfigError, match=r"lcm\.windowTokens"):
        start(reserved=5900)
