"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from maf_ci.backends.calls import by_wire_name, native_call, wire_name
from maf_ci.backends.http import HttpBackend, Json
from maf_ci.core.chat import Message, ModelRequest, Turn

if TYPE_CHECKING:
    from anthropic import Anthropic
    from httpx2 import Response

_CACHED = {"cache_control": {"type": "ephemeral"}}
STOPS: dict[str, Literal["length", "refusal"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class AnthropicBackend(HttpBackend["Anthropic"]):
    def connect(self) -> "Anthropic":
        from anthropic import Anthropic

        # Given a key, the client looks for no other credential.
        return Anthropic(api_key=self.key or "none", base_url=self.url.rstrip("/").removesuffix("/v1"), max_retries=0)

    def post(self, client: "Anthropic", body: bytes, timeout: float) -> "Response":
        from anthropic import APIStatusError
        from httpx2 import Response

        try:
            response = client.post(
                "/v1/messages",
                cast_to=Response,
                content=body,
                options={"timeout": timeout, "follow_redirects": False},
                stream=True,
            )
        except APIStatusError as error:
            return error.response
        assert isinstance(response, Response)
        return response

    def encode(self, request: ModelRequest) -> Json:
        body: Json = {"model": self.choice.model, "max_tokens": request.max_output_tokens}
        if request.tools:
            body["tools"] = [
                {"name": name, "description": tool.description, "input_schema": tool.input_schema}
                for name, tool in by_wire_name(request.tools).items()
            ]
        if request.system:
            body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
        body["messages"] = _encoded(request.messages)
        # The last mark writes the cache. The one before reads it, however many blocks the turn between added.
        for message in [message for message in body["messages"] if message["role"] == "user"][-2:]:
            message["content"][-1].update(_CACHED)
        return body

    def decode(self, reply: Json, request: ModelRequest) -> Turn:
        blocks = reply["content"]
        usage = reply.get("usage") or {}
        read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
        fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
        return Turn(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            calls=tuple(
                native_call(request, block["id"], block["name"], block.get("input"))
                for block in blocks
                if block["type"] == "tool_use"
            ),
            reasoning=tuple(block for block in blocks if block["type"] in ("thinking", "redacted_thinking")),
            stop=STOPS.get(reply.get("stop_reason") or "", "end"),
            usage=self.usage(fresh + read + written, read, output, cache_writes=written),
        )


def _encoded(messages: Sequence[Message]) -> list[Json]:
    """The results of parallel calls must share one message."""
    encoded: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not encoded or encoded[-1]["role"] != role:
            encoded.append({"role": role, "content": []})
        encoded[-1]["content"] += _blocks(message)
    return encoded


def _blocks(message: Message) -> list[Json]:
    # The API refuses blank text.
    text = message.text if message.text.strip() else "" if message.calls else "(empty)"
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": text}]
    return [
        *message.reasoning,
        *([{"type": "text", "text": text}] if text else []),
        *({"type": "tool_use", "id": c.id, "name": wire_name(c.tool), "input": c.input} for c in message.calls),
    ]
