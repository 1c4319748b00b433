"""One reply, in each provider's format."""

import json
from dataclasses import dataclass

USAGE = (100, 40, 10)


class Events(str):
    """A server-sent event stream."""

    @classmethod
    def of(cls, *events):
        named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        return cls("".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True)))


@dataclass
class Reply:
    text: str
    calls: list
    stop: str
    usage: tuple
    cost: float | None

    @classmethod
    def of(cls, reply, request, number):
        text, calls = reply.get("text", ""), []
        for at, call in enumerate(reply.get("calls", ())):
            arguments = call.get("input", {})
            if request.tools or reply.get("native"):
                calls.append((f"call_{number}x{at}", call["tool"].replace(".", "_"), arguments))
            else:
                text += f'\n```tool_call\n{{"toolName": "{call["tool"]}", "input": {_as_text(arguments)}}}\n```'
        return cls(text, calls, reply.get("stop", ""), reply.get("usage", USAGE), reply.get("cost"))


def renderer(path):
    routes = {
        "/chat/completions": _chat,
        "/v1/messages": _messages,
        "/api/chat": _ollama,
        "/responses": _responses,
        ":streamGenerateContent": _gemini,
    }
    return next((render for ending, render in routes.items() if path.split("?")[0].endswith(ending)), None)


def error(path, status, message):
    if path == "/api/chat":
        return {"error": message}
    return {"type": "error", "error": {"code": status, "type": "test_error", "message": message}}


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(reply, request):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
            for id, name, arguments in reply.calls
        ]
    ordinary = "tool_calls" if reply.calls else "stop"
    finish = {"length": "length", "refusal": "content_filter"}.get(reply.stop, ordinary)
    total, cached, output = reply.usage
    usage = {"prompt_tokens": total, "completion_tokens": output, "total_tokens": total + output}
    usage["prompt_tokens_details"] = {"cached_tokens": cached}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage if reply.cost is None else {**usage, "cost": reply.cost},
    }


def _messages(reply, request):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in reply.calls]
    stop = {"length": "max_tokens", "refusal": "refusal"}.get(reply.stop, "tool_use" if reply.calls else "end_turn")
    total, cached, output = reply.usage
    usage = {"input_tokens": total - cached, "cache_read_input_tokens": cached, "output_tokens": output}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.body["model"], "usage": usage}
    if not request.body.get("stream"):
        return {**message, "content": blocks, "stop_reason": stop}
    events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": _as_text(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}}
    return Events.of(*events, ending, {"type": "message_stop"})


def _ollama(reply, request):
    calls = [{"function": {"name": name, "arguments": arguments}} for _, name, arguments in reply.calls]
    return {
        "model": request.body["model"],
        "message": {"role": "assistant", "content": reply.text, "tool_calls": calls},
        "done": True,
        "done_reason": "length" if reply.stop == "length" else "stop",
        "prompt_eval_count": reply.usage[0],
        "eval_count": reply.usage[2],
    }


def _responses(reply, _):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    items = [message] if reply.text else []
    for id, name, arguments in reply.calls:
        if isinstance(arguments, str):
            items.append({"type": "custom_tool_call", "call_id": id, "name": name, "input": arguments})
        else:
            items.append({"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)})
    total, cached, output = reply.usage
    usage = {"input_tokens": total, "output_tokens": output, "total_tokens": total + output}
    usage["input_tokens_details"] = {"cached_tokens": cached}
    return Events.of(
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
    )


def _gemini(reply, _):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in reply.calls]
    finish = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(reply.stop, "STOP")
    total, cached, output = reply.usage
    usage = {"promptTokenCount": total, "cachedContentTokenCount": cached, "candidatesTokenCount": output}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    return Events.of({"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": total + output}})
