"""The rules of the real services, each through a fake that enforces it."""

import json
import threading
from dataclasses import replace

import pytest

from maf_ci.api import Extensions, Processor
from maf_ci.backends.select import Choice
from maf_ci.config.backends import BackendSettings
from maf_ci.core.chat import Message
from maf_ci.core.errors import BackendError, TransportError
from maf_ci.security.redaction import Redactor
from tests.backends.rig import ASK, HTTP, answered, choose, open_backend
from tests.backends.rules import WORKSPACE
from tests.engine.rig import DONE, FIX, finding, project
from tests.support import CLEAN_REVIEW, call, commit, make_repo, run_maf

READ = call("fs.read", path="calc.py")
THOUGHTFUL = {"thinking": "Hm.", "text": "Looking.", "calls": READ["calls"] * 2}
GEMINI_KEY = "AQ." + "Ab8RN6Kx3vT9qLm2Zp7Wc4Yd1Hf5Js0Ue-Gn_Bo6Ra8Vi3Xt7Q"


def kinds(blocks):
    return [block.get("type", block.get("role")) for block in blocks]


def test_a_server_that_asks_for_responses_gets_them_with_nothing_stored_and_its_reasoning_back(rig, tmp_path):
    model = rig("openai", [THOUGHTFUL, {**FIX, "thinking": "So."}, DONE, CLEAN_REVIEW], service="openai")
    assert model.fix(project(tmp_path)).outcome == "fixed"
    assert len(model.take_refusals()) == 1
    assert {(request.path, request.body["store"]) for request in model.requests} == {("/v1/responses", False)}
    items = model.requests[1].body["input"]
    assert kinds(items) == ["user", "reasoning", "message", *["function_call"] * 2, *["function_call_output"] * 2]
    assert (items[2]["phase"], items[2]["content"][0]["text"]) == ("commentary", "Looking.")
    assert model.requests[2].body["input"][: len(items)] == items


@pytest.mark.parametrize(
    ("url", "responses"),
    [(None, True), ("https://eu.api.openai.com/v1", True), ("https://api.openai.com.example.com/v1", False)],
)
def test_openai_itself_gets_responses_from_the_start(url, responses):
    assert open_backend(Choice("openai", "m", url)).dialect.responses is responses


@pytest.mark.parametrize("adapter", ["anthropic", "openrouter"])
def test_thinking_stays_behind_once_the_history_is_compressed(adapter, rig, tmp_path):
    reads = [{**call("fs.read", path="notes.txt"), "thinking": "Hm."}] * 8
    coder = iter([*reads, FIX, DONE, CLEAN_REVIEW])
    model = rig(adapter, lambda _: next(coder))
    repo = project(tmp_path, {"notes.txt": "Of no interest.\n" * 200}, lcm={"windowTokens": 12_000, "mode": "Dolt"})
    assert model.fix(repo).outcome == "fixed"
    thoughts = [request.text.count("Hm.") for request in model.requests[:9]]
    dropped = thoughts.index(0, 1)
    assert thoughts[: dropped + 2] == [*range(dropped), 0, 1]


class Reminder(Processor):
    name = "reminder"

    def before_model(self, step):
        return replace(step, history=(*step.history, Message(role="user", text="Be careful.")))


def test_thinking_stays_behind_when_a_processor_edits_the_history(rig, tmp_path):
    model = rig("anthropic", [THOUGHTFUL, {**FIX, "thinking": "So."}, DONE, CLEAN_REVIEW])
    repo = project(tmp_path, roles={"processorBundles": [{"name": "reminder"}]})
    assert model.fix(repo, extensions=Extensions(processors=[Reminder])).outcome == "fixed"
    assert ("Be careful." in model.requests[1].text, "Hm." in model.requests[1].text) == (True, False)


def test_thinking_that_was_redacted_stays_behind_and_later_thinking_goes_back(rig, tmp_path):
    secret = "ghp_" + "aB3dE5fG7hI9jK1lM2nO4pQ6rS8tU0vW1xYz"
    model = rig("anthropic", [{**READ, "thinking": f"Is it {secret}?"}, {**FIX, "thinking": "So."}, DONE, CLEAN_REVIEW])
    assert model.fix(project(tmp_path)).outcome == "fixed"
    said = [kinds(message["content"]) for message in model.requests[2].body["messages"][1::2]]
    assert said == [["tool_use"], ["thinking", "tool_use"]]


def test_thinking_that_the_server_refuses_is_dropped_once_and_for_all(rig):
    foreign = {"type": "thinking", "thinking": "Hm.", "signature": "of another account"}
    use = {"type": "tool_use", "id": "a", "name": "fs_read", "input": {}}
    model = rig("anthropic", [{"body": {"content": [foreign, use]}}, {**READ, "thinking": "So."}, DONE])
    backend, request = model.backend(), ASK
    for _ in range(3):
        request = answered(request, backend.complete(request))
    assert len(model.take_refusals()) == 1
    assert ("Hm." in model.requests[2].text, "So." in model.requests[2].text) == (False, True)


def test_blocks_go_back_in_the_order_that_they_came(rig):
    model = rig("anthropic", [THOUGHTFUL, DONE])
    backend = model.backend()
    backend.complete(answered(ASK, backend.complete(ASK)))
    blocks = model.requests[1].body["messages"][1]["content"]
    assert kinds(blocks) == ["thinking", "text", "thinking", "tool_use", "thinking", "tool_use"]


@pytest.mark.parametrize("adapter", ["anthropic", "openai"])
def test_a_model_gets_room_to_think_and_more_after_a_reply_is_cut_off(adapter, rig, tmp_path):
    long = {**FIX, "needs": 50_000}
    model = rig(adapter, [long, long, DONE, {**CLEAN_REVIEW, "needs": 20_000}])
    assert model.fix(project(tmp_path)).outcome == "fixed"
    assert [request.cap for request in model.requests] == [30_000, 60_000, 60_000, 30_000]
    assert all(request.streamed for request in model.requests)


def test_a_configured_cap_does_not_grow(rig, tmp_path):
    model = rig("openai", [{**FIX, "needs": 5000}, FIX, DONE, CLEAN_REVIEW])
    assert model.fix(project(tmp_path, maxOutputTokens=4000)).outcome == "fixed"
    assert {request.cap for request in model.requests} == {4000}


def test_a_server_with_a_small_window_gets_a_cap_that_fits(rig, tmp_path):
    model = rig("openai", [FIX, DONE, CLEAN_REVIEW], service="vllm")
    # Long enough that the prompt and the default cap do not both fit.
    guidance = {"AGENTS.md": "Keep each change small.\n" * 100}
    repo = project(tmp_path, guidance, lcm={"windowTokens": 200_000})
    assert model.fix(repo).outcome == "fixed"
    assert (len(model.take_refusals()), model.requests[0].cap) == (1, 16_384)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "max_tokens is too large: 32000. This model supports at most 8192 completion tokens."),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        (402, "This request requires more credits, or fewer max_tokens."),
        (429, "Request too large for m on tokens per min (TPM): Limit 10000, Requested 32100."),
    ],
)
def test_a_cap_that_the_service_refuses_is_lowered_and_remembered(status, message, rig):
    model = rig("openai", lambda asked: {"status": status, "error": message} if asked.cap > 8192 else DONE)
    backend = model.backend()
    for _ in range(2):
        assert backend.complete(replace(ASK, max_output_tokens=32_000)).text == DONE["text"]
    assert [request.cap for request in model.requests] == [32_000, 16_384, 8192, 8192]


def test_caps_that_parallel_calls_hold_do_not_make_the_budget_refuse_one(rig, tmp_path):
    nodes = [{"id": f"n{n}", "agentRole": "researcher", "description": "Look."} for n in range(3)]
    first, overlapped = threading.Lock(), threading.Event()

    def answer(request):
        if not request.tools:
            return {"text": json.dumps({"nodes": nodes})}
        # The first reply is slow, so that the other nodes ask the budget while its cap is held.
        if first.acquire(blocking=False):
            overlapped.wait(1)
        overlapped.set()
        return DONE

    model = rig("openai", answer)
    result = model.fix(project(tmp_path, budget={"maxTokens": 36_000}), command="run", instruction="Look around.")
    assert (result.finished.reason.count("ran out"), len(model.requests)) == (0, 4)
    assert min(request.cap for request in model.requests) >= 8192


@pytest.mark.parametrize(
    ("adapter", "field", "value"),
    [
        ("anthropic", "output_config", {"effort": "low"}),
        ("openai", "reasoning_effort", "minimal"),
        ("openrouter", "reasoning", {"effort": "minimal"}),
        ("azure", "reasoning", {"effort": "minimal"}),
        ("ollama", "think", "low"),
    ],
)
def test_effort_is_sent_only_when_it_is_set(adapter, field, value, rig):
    model = rig(adapter, [DONE, DONE])
    model.backend(effort="minimal").complete(ASK)
    model.backend().complete(ASK)
    assert [request.body.get(field) for request in model.requests] == [value, None]


def test_a_role_has_its_own_effort(rig, tmp_path):
    model = rig("openai", [FIX, DONE, CLEAN_REVIEW])
    model.fix(project(tmp_path, effort="low", roles={"roles": [{"role": "security", "effort": "high"}]}))
    assert [request.body["reasoning_effort"] for request in model.requests] == ["low", "low", "high"]


def test_a_key_that_spans_workspaces_is_told_what_it_lacks_and_then_works(rig, monkeypatch):
    model = rig("anthropic", [DONE, DONE], service="workspaces")
    with pytest.raises(BackendError, match="ANTHROPIC_WORKSPACE_ID"):
        model.backend().complete(ASK)
    assert len(model.take_refusals()) == 1
    assert model.backend(workspace_id=WORKSPACE).complete(ASK).text == DONE["text"]
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", WORKSPACE)
    assert model.backend().complete(ASK).text == DONE["text"]


@pytest.mark.parametrize("adapter", ["openai", "ollama"])
def test_a_call_or_a_finding_that_was_only_thought_counts_for_nothing(adapter, rig, tmp_path):
    drafted = '```tool_call\n{"toolName": "fs.write", "input": {"path": "draft.txt", "content": "x"}}\n```'
    coder = {**FIX, "text": f"<think>I could try\n{drafted}\nbut no.</think>"}
    review = {"text": f"Perhaps {finding()['text']}. No.\n</think>\n{CLEAN_REVIEW['text']}"}
    result = rig(adapter, [coder, DONE, review]).fix(project(tmp_path, toolProtocol="fenced"))
    assert (result.outcome, result.changed_files) == ("fixed", ["calc.py"])


def test_a_call_that_the_server_left_in_the_text_runs(rig, tmp_path):
    written = json.dumps({"name": "fs_write", "arguments": FIX["calls"][0]["input"]})
    model = rig("openai", [{"text": f"[TOOL_REQUEST]{written}[END_TOOL_REQUEST]"}, DONE, CLEAN_REVIEW])
    assert model.fix(project(tmp_path)).outcome == "fixed"


def test_a_call_in_the_text_that_cannot_be_read_moves_the_run_to_fenced_calls(rig, tmp_path):
    model = rig("openai", [{"text": "<tool_call>fs_write(calc.py)</tool_call>"}, FIX, DONE, CLEAN_REVIEW])
    assert model.fix(project(tmp_path)).outcome == "fixed"
    assert [bool(request.tools) for request in model.requests] == [True, False, False, False]


@pytest.mark.parametrize(("name", "refusals"), [("deepseek-v4-flash", 0), ("deepseek-v4-pro", 2)])
def test_reasoning_goes_back_when_it_is_empty_and_with_a_message_that_maf_wrote(name, refusals, rig, tmp_path):
    replies = [{**READ, "thinking": ""}, {"thinking": "Hm."}, {**FIX, "thinking": "So."}, DONE, CLEAN_REVIEW]
    model = rig("openai", replies, service="deepseek")
    assert model.fix(project(tmp_path), model=name).outcome == "fixed"
    assert len(model.take_refusals()) == refusals
    messages = [message for message in model.requests[3].body["messages"] if message["role"] == "assistant"]
    assert [message["reasoning_content"].strip() for message in messages] == ["", "", "So."]


@pytest.mark.parametrize("adapter", HTTP)
def test_slow_headers_do_not_keep_a_call_alive(adapter, rig):
    model = rig(adapter, [{"hang": "headers"}])
    backend = model.backend()
    backend.warm()
    # A call that waits for the server gets another error, once this has closed it.
    closer = threading.Timer(20, model.server.closing.set)
    closer.start()
    with pytest.raises(TransportError, match="timed out"):
        backend.complete(replace(ASK, timeout_seconds=0.5))
    assert not model.server.closing.is_set()
    closer.cancel()


def test_a_gemini_key_of_the_newer_form_is_known(tmp_path):
    assert GEMINI_KEY not in Redactor().text(f"the key {GEMINI_KEY} was used")
    repo = make_repo(tmp_path, {})
    commit(repo, {"settings.py": f'GEMINI_API_KEY = "{GEMINI_KEY}"\n'})
    assert run_maf("scan", "--only", "secrets", "settings.py", cwd=repo).returncode == 1
    assert choose(BackendSettings(), api_key=GEMINI_KEY).adapter == "gemini"


@pytest.mark.parametrize("adapter", [*HTTP, "azure"])
def test_text_that_is_not_unicode_is_still_sent(adapter, rig):
    model = rig(adapter, [DONE])
    model.backend().complete(replace(ASK, system="caf\udce9.py", messages=(Message(role="user", text="Fix it."),)))
    assert "caf?.py" in model.requests[0].text


@pytest.mark.backends
@pytest.mark.parametrize(
    ("adapter", "sent"),
    [("claude", '"effort": "low"'), ("codex", '"effort": "low"'), ("gemini", '"thinkingLevel": "LOW"')],
)
def test_an_agent_cli_passes_effort_on(adapter, sent, rig):
    model = rig(adapter, [DONE])
    model.backend(effort="low").complete(ASK)
    assert sent in json.dumps(model.requests[0].body)
