"""The HTTP adapters against a loopback server."""

import base64
import gc
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate

import pytest

from maf_ci.backends.calls import CUT_OFF
from maf_ci.core.chat import Message, ToolSpec
from maf_ci.core.errors import BackendError, ConfigError, ContextOverflow, TransportError
from tests.backends.rig import ASK, HTTP, KEY, READ, answered
from tests.backends.server import ModelServer
from tests.engine.rig import DONE, FIX, project
from tests.support import CLEAN_REVIEW, call

every_adapter = pytest.mark.parametrize("adapter", HTTP)
READING = call("fs.read", path="a.py")
TWO_CALLS = {"text": "Looking.", "calls": [*READING["calls"], *call("fs.read", path="b.py")["calls"]]}


def chat(message, finish="stop", **fields):
    return {"body": {"choices": [{"message": message, "finish_reason": finish}], **fields}}


def failure_of(model, request=ASK, /, **settings):
    with pytest.raises(BackendError) as caught:
        model.backend(**settings).complete(request)
    return caught.value


def test_a_request_is_freed_without_waiting_for_the_collector(rig):
    def responses():
        return {id(one) for one in gc.get_objects() if type(one).__name__ == "Response"}

    backend = rig("openai", [{"text": "Done."}]).backend(model="m")
    gc.disable()
    try:
        earlier = responses()
        assert backend.complete(ASK).text == "Done."
        assert responses() <= earlier
    finally:
        gc.enable()


@every_adapter
def test_parallel_calls_are_each_answered_and_the_prefix_stays_the_same(adapter, rig):
    model = rig(adapter, [TWO_CALLS, READING, {"text": "Done."}])
    backend = model.backend(model="m")
    turn = backend.complete(ASK)
    assert [(one.tool, one.input["path"]) for one in turn.calls] == [("fs.read", "a.py"), ("fs.read", "b.py")]
    assert len({one.id for one in turn.calls}) == 2
    second = answered(ASK, turn)
    assert backend.complete(answered(second, backend.complete(second))).text == "Done."
    assert [model.requests[1].text.count(one.id) for one in turn.calls] == [2, 2]
    mark = ', "cache_control": {"type": "ephemeral"}'
    sent = [json.dumps(request.body["messages"]).replace(mark, "")[:-1] for request in model.requests]
    assert sent[1].startswith(sent[0])
    assert sent[2].startswith(sent[1])
    assert [request.tools for request in model.requests] == [["fs_read"]] * 3


@pytest.mark.parametrize(
    ("status", "message", "kind", "words"),
    [
        (401, "No.", BackendError, "_API_KEY"),
        (402, "No.", BackendError, "Add credit"),
        (429, "insufficient_quota", BackendError, "Add credit"),
        (404, "No.", BackendError, "retired"),
        (400, "The model `old` has been decommissioned", BackendError, "--model"),
        (400, "Bad field", BackendError, "Bad field"),
        (400, "prompt is too long: 250000 tokens", ContextOverflow, "less to read"),
        (400, "This model's maximum context length is 8192 tokens", ContextOverflow, "less to read"),
        (413, "Too big", ContextOverflow, "less to read"),
        (408, "Slow", TransportError, "408"),
        (429, "Too many input tokens; the context window is not at fault", TransportError, "429"),
        (529, "Overloaded", TransportError, "Overloaded"),
    ],
)
def test_failures_are_told_apart_in_one_attempt(status, message, kind, words, rig):
    model = rig("openai", lambda _: {"status": status, "error": message})
    error = failure_of(model, model="m")
    assert (type(error), len(model.requests)) == (kind, 1)
    assert words in str(error)


@every_adapter
def test_retry_after_is_read_as_seconds_or_as_a_date(adapter, rig):
    values = ["7", formatdate(time.time() + 1000, usegmt=True), formatdate(0, usegmt=True), "soon", "-1"]
    model = rig(adapter, [{"status": 429, "headers": {"Retry-After": value}} for value in values])
    assert [failure_of(model).retry_after for _ in values] == [7, pytest.approx(1000, abs=300), 0, None, None]


@pytest.mark.parametrize(
    ("adapter", "error"),
    [
        # anthropic/_error_classes.py
        ("anthropic", {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
        ("anthropic", {"type": "rate_limit_error", "details": {"error_code": "contract_spend_limit_reached"}}),
        ("openai", {"code": "project_spend_limit_exceeded"}),
        ("openai", {"code": "organization_usage_limit_exceeded"}),
    ],
)
def test_a_spending_limit_is_no_rate_limit(adapter, error, rig):
    failure = failure_of(rig(adapter, [{"status": 429, "body": {"error": {"message": "No.", **error}}}]))
    assert (type(failure), "spending limit" in failure.remedy) == (BackendError, True)


def test_a_wait_in_milliseconds_comes_first(rig):
    # openai/_base_client.py, `_retry_hint`
    headers = [{"retry-after-ms": "30500"}, {"retry-after-ms": "1500", "Retry-After": "2"}]
    model = rig("azure", [{"status": 429, "headers": each} for each in headers])
    assert [failure_of(model).retry_after for _ in headers] == [30.5, 1.5]


@pytest.mark.parametrize(
    ("adapter", "body", "kind"),
    [
        ("openrouter", {"error": {"code": 502, "message": "Provider fell over"}}, TransportError),
        ("openrouter", {"error": {"code": 402, "message": "No credit"}}, BackendError),
        ("openrouter", {"choices": [{"message": {"content": "Half"}, "error": {"code": 429}}]}, TransportError),
        ("openrouter", {"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]}, TransportError),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}, TransportError),
        ("anthropic", {"type": "error", "error": {"type": "authentication_error", "message": "No"}}, BackendError),
        ("ollama", {"error": "the runner stopped"}, TransportError),
        ("openai", {"choices": []}, TransportError),
        ("openai", "<html>A proxy's page</html>", TransportError),
        ("openai", "[" * 100_000, TransportError),
        ("openai", {"choices": [{"message": {"content": 5}}]}, BackendError),
        ("openai", {"choices": [{"message": {}}], "usage": {"prompt_tokens": -9}}, BackendError),
        ("openai", {}, BackendError),
        ("anthropic", {"content": [7]}, BackendError),
        ("ollama", {"message": None}, BackendError),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_200_that_holds_no_reply_is_a_failure(adapter, body, kind, rig):
    assert type(failure_of(rig(adapter, [{"body": body}]))) is kind


@every_adapter
def test_padding_does_not_keep_a_call_alive(adapter, rig):
    assert "timed out" in str(failure_of(rig(adapter, [{"hang": "padding"}]), replace(ASK, timeout_seconds=0.1)))


def test_an_endless_reply_is_refused(rig, monkeypatch):
    monkeypatch.setattr("maf_ci.backends.exchange.MAX_REPLY_BYTES", 1000)
    assert "sent over" in str(failure_of(rig("openai", [{"text": "x" * 2000}])))


@every_adapter
def test_a_stopped_server_is_named(adapter, rig):
    model = rig(adapter, [])
    model.server.__exit__()
    error = failure_of(model)
    assert isinstance(error, TransportError)
    assert f"cannot reach {model.url}" in str(error)


def test_a_key_that_the_server_echoes_is_not_shown_even_in_part(rig):
    assert KEY[:9] not in str(failure_of(rig("openai", [{"status": 401, "error": "x" * 590 + KEY}])))


@every_adapter
def test_a_call_cut_off_at_the_limit_cannot_run(adapter, rig):
    turn = rig(adapter, [{**TWO_CALLS, "stop": "length"}]).backend().complete(ASK)
    assert (turn.stop, [one.malformed for one in turn.calls]) == ("length", ["", CUT_OFF])


@pytest.mark.parametrize(
    ("adapter", "reply"),
    [
        ("anthropic", {**READING, "stop": "refusal"}),
        ("openai", {**READING, "stop": "refusal"}),
        ("openai", chat({"content": None, "refusal": "I will not."})),
    ],
)
def test_a_refusal_carries_no_calls(adapter, reply, rig):
    turn = rig(adapter, [reply]).backend().complete(ASK)
    assert (turn.stop, turn.calls) == ("refusal", ())


@pytest.mark.parametrize("adapter", ["openai", "anthropic"])
def test_an_empty_reply_goes_back_as_text_that_the_api_accepts(adapter, rig):
    model = rig(adapter, [{}, {}])
    turn = model.backend().complete(ASK)
    assert (turn.text, turn.calls) == ("", ())
    model.backend().complete(replace(ASK, messages=(*ASK.messages, turn.as_message(), Message(role="user", text="?"))))
    assert "(empty)" in model.requests[1].text


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a":' * 5000], ids=len)
def test_unreadable_arguments_make_a_malformed_call(arguments, rig):
    (one,) = rig("openai", [{"calls": [{"tool": "fs.read", "input": arguments}]}]).backend().complete(ASK).calls
    assert (one.tool, one.input, bool(one.malformed)) == ("fs.read", {}, True)


def test_names_map_back_to_tool_ids(rig):
    own = ToolSpec(id="my_tools.look_up", description="", input_schema={})
    model = rig("openai", [{"calls": [{"tool": own.id}, {"tool": "fs.delete"}]}])
    turn = model.backend().complete(replace(ASK, tools=(own,)))
    assert [one.tool for one in turn.calls] == [own.id, "fs.delete"]
    with pytest.raises(ConfigError, match="apart"):
        model.backend().complete(replace(ASK, tools=(READ, READ.model_copy(update={"id": "fs_read"}))))


def test_anthropic_gets_hidden_thinking_back_and_has_its_prefix_marked(rig):
    hidden = {"type": "redacted_thinking", "data": "d"}
    uses = [{"type": "tool_use", "id": id, "name": "fs_read", "input": {}} for id in "ab"]
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 100,
        "output_tokens": 5,
    }
    model = rig("anthropic", [{"body": {"content": [hidden, *uses], "usage": usage}}, {}])
    backend = model.backend(model="claude-sonnet-4-5")
    turn = backend.complete(ASK)
    assert (turn.usage.input_tokens, turn.usage.cached_tokens) == (1110, 1000)
    assert turn.usage.cost_usd == pytest.approx((10 * 3 + 1000 * 0.3 + 100 * 3.75 + 5 * 15) / 1e6)
    backend.complete(answered(ASK, turn))
    body = model.requests[1].body
    first, assistant, results = (message["content"] for message in body["messages"])
    assert assistant == [hidden, *uses]
    assert [block["tool_use_id"] for block in results] == ["a", "b"]
    assert ["cache_control" in block for block in (*body["system"], *first, *results)] == [True, True, False, True]


def test_encrypted_thinking_survives_the_engines_redaction(rig, tmp_path):
    thought = {"type": "redacted_thinking", "data": base64.b64encode(random.Random(1).randbytes(3000)).decode()}
    use = {"type": "tool_use", "id": "a", "name": "fs_write", "input": FIX["calls"][0]["input"]}
    model = rig("anthropic", [{"body": {"content": [thought, use]}}, DONE, CLEAN_REVIEW])
    assert model.fix(project(tmp_path)).outcome == "fixed"
    assert model.requests[1].body["messages"][1]["content"] == [thought, use]


def test_openrouter_gets_its_reasoning_back_and_its_cost_is_taken_as_reported(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "another-vendor")
    one = {"id": "a", "type": "function", "function": {"name": "fs_read", "arguments": "{}"}, "extra_content": {"s": 1}}
    message = {"role": "assistant", "content": None, "tool_calls": [one], "reasoning_details": [{"data": "d"}]}
    model = rig("openrouter", [chat(message, usage={"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}), {}])
    turn = model.backend().complete(ASK)
    assert (turn.usage.cost_usd, turn.usage.cost_estimated) == (0.25, False)
    model.backend().complete(answered(ASK, turn))
    system, _, assistant, result = model.requests[1].body["messages"]
    assert assistant == message
    assert all("cache_control" in marked["content"][0] for marked in (system, result))
    assert "another-vendor" not in model.requests[1].headers.values()


def test_ollama_is_told_not_to_truncate_and_gets_its_thinking_back(rig):
    model = rig("ollama", [{"body": {"message": {"content": "A", "thinking": "Hm."}}}, {}])
    backend = model.backend(context_tokens=9000)
    backend.complete(answered(ASK, backend.complete(ASK)))
    body = model.requests[1].body
    assert (body["truncate"], body["shift"], body["options"]["num_ctx"]) == (False, False, 9000)
    assert body["messages"][-1]["thinking"] == "Hm."


def test_the_output_limit_takes_the_name_that_the_server_asks_for(rig):
    model = rig("openai", [{"status": 400, "error": "Use 'max_completion_tokens' instead."}, {}, {}])
    backend = model.backend()
    backend.complete(ASK)
    backend.complete(ASK)
    assert [request.body.get("max_completion_tokens") for request in model.requests] == [None, 8192, 8192]


@every_adapter
def test_a_model_without_tools_gets_the_fenced_protocol_and_the_user_is_told(adapter, rig):
    model = rig(adapter, lambda asked: {"status": 400, "error": "m does not support tools"} if asked.tools else READING)
    backend = model.backend()
    turn = backend.complete(ASK)
    assert backend.complete(answered(ASK, turn)).calls[0].input == {"path": "a.py"}
    assert [bool(request.tools) for request in model.requests] == [True, False, False]
    assert "fenced" in backend.warnings[0]
    assert "toolProtocol: fenced" in str(failure_of(model, tool_protocol="native"))
    assert model.backend(tool_protocol="fenced").complete(ASK).calls[0].tool == "fs.read"
    assert len(model.requests) == 5


def test_cost_is_unknown_unless_listed_or_configured(rig):
    model = rig("openai", lambda _: {"text": "A", "usage": (1000, 0, 100)})
    unknown = model.backend(model="house-model")
    assert (unknown.complete(ASK).usage.cost_usd, unknown.info.output_usd_per_mtok) == (None, None)
    priced = model.backend(model="house-model", prices={"house-model": {"inputUsdPerMtok": 2, "outputUsdPerMtok": 30}})
    usage = priced.complete(ASK).usage
    assert (usage.cost_usd, usage.cost_estimated, priced.info.output_usd_per_mtok) == (pytest.approx(0.005), True, 30)


def test_a_given_price_counts_cached_tokens_at_their_own_rate(rig):
    model = rig("openai", lambda _: {"text": "A", "usage": (1000, 800, 0)})
    price = {"inputUsdPerMtok": 2, "outputUsdPerMtok": 30, "cacheReadUsdPerMtok": 0.5}
    usage = model.backend(model="house-model", prices={"house-model": price}).complete(ASK).usage
    assert usage.cost_usd == pytest.approx((200 * 2 + 800 * 0.5) / 1e6)


def test_a_server_that_counts_nothing_is_not_free(rig):
    usage = rig("openai", [chat({"content": "x" * 400})]).backend().complete(ASK).usage
    assert (usage.output_tokens, usage.input_tokens > 0, usage.cost_usd > 0) == (100, True, True)


def test_one_backend_serves_several_threads(rig):
    backend = rig("openai", lambda request: {"text": request.body["messages"][-1]["content"]}).backend()
    texts = [f"text {number}" for number in range(16)]
    requests = [replace(ASK, messages=(Message(role="user", text=text),)) for text in texts]
    with ThreadPoolExecutor(8) as pool:
        assert [turn.text for turn in pool.map(backend.complete, requests)] == texts


@every_adapter
def test_a_redirect_takes_neither_the_key_nor_the_prompt_elsewhere(adapter, rig):
    with ModelServer([{"text": "Done."}]) as other:
        model = rig(adapter, lambda asked: {"status": 307, "headers": {"Location": other.url + asked.path}})
        assert "answered 307" in failure_of(model, model="m").cause
    assert other.requests == []
