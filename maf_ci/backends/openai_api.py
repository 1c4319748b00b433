"""Chat completions: OpenAI, any compatible server, and OpenRouter."""

import json
from typing import TYPE_CHECKING

from maf_ci.backends.calls import function_specs, native_call, wire_name
from maf_ci.backends.http import HttpBackend, Json
from maf_ci.core.chat import Message, ModelRequest, Turn
from maf_ci.core.errors import BackendError, TransportError

if TYPE_CHECKING:
    from httpx2 import Response
    from openai import OpenAI

_REASONING_FIELDS = ("reasoning_details", "reasoning_content")
_CACHED = {"cache_control": {"type": "ephemeral"}}


class OpenAIBackend(HttpBackend["OpenAI"]):
    # Compatible servers ignore the newer name of the output limit, and OpenAI's models refuse the older.
    _wants_newer_limit = False

    def connect(self) -> "OpenAI":
        from openai import OpenAI

        return OpenAI(api_key=self.key or "none", base_url=self.url, max_retries=0)

    def post(self, client: "OpenAI", body: bytes, timeout: float) -> "Response":
        from httpx2 import Response
        from openai import APIStatusError

        try:
            response = client.post(
                "/chat/completions",
                cast_to=Response,
                content=body,
                options={"timeout": timeout, "follow_redirects": False},
                stream=True,
            )
        except APIStatusError as error:
            return error.response
        assert isinstance(response, Response)
        return response

    def send(self, request: ModelRequest) -> Turn:
        limit_name = self._limit_name()
        try:
            return super().send(request)
        except BackendError as error:
            if limit_name != "max_tokens" or "max_completion_tokens" not in error.cause:
                raise
        self._wants_newer_limit = True
        return super().send(request)

    def encode(self, request: ModelRequest) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        return {
            "model": self.choice.model,
            **({"tools": function_specs(request.tools)} if request.tools else {}),
            "messages": [*system, *map(_encoded, request.messages)],
            self._limit_name(): request.max_output_tokens,
        }

    def error_in(self, reply: Json) -> object:
        match reply:
            case {"choices": [{"error": error}, *_]} if error:
                return error
            case {"choices": [{"finish_reason": "error"}, *_]}:
                return reply.get("error") or "the model failed while generating"
        return reply.get("error")

    def decode(self, reply: Json, request: ModelRequest) -> Turn:
        if not reply["choices"]:
            raise TransportError(f"{self.choice.adapter} sent a reply with no choices.", "Try again later.")
        message, finish = reply["choices"][0]["message"], reply["choices"][0].get("finish_reason")
        calls = message.get("tool_calls") or ()
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        reasoning = {field: message[field] for field in _REASONING_FIELDS if message.get(field)}
        # Gemini's compatible endpoint signs its thoughts on each call.
        if extras := {call["id"]: call["extra_content"] for call in calls if "extra_content" in call}:
            reasoning["extra_content"] = extras
        usage = reply.get("usage") or {}
        details = usage.get("prompt_tokens_details") or {}
        refused = message.get("refusal") or finish == "content_filter"
        return Turn(
            text=text,
            calls=tuple(
                native_call(request, call.get("id") or "", call["function"]["name"], call["function"].get("arguments"))
                for call in calls
            ),
            reasoning=(reasoning,) if reasoning else (),
            stop="refusal" if refused else "length" if finish == "length" else "end",
            usage=self.usage(
                usage.get("prompt_tokens") or 0,
                details.get("cached_tokens") or 0,
                usage.get("completion_tokens") or 0,
                cache_writes=details.get("cache_write_tokens") or 0,
                cost=usage.get("cost"),
            ),
        )

    def _limit_name(self) -> str:
        newer = self._wants_newer_limit or self.url.startswith("https://api.openai.com/")
        return "max_completion_tokens" if newer else "max_tokens"


class OpenRouterBackend(OpenAIBackend):
    def connect(self) -> "OpenAI":
        client = super().connect()
        # The client reads these from the environment, where they describe an account with another vendor.
        client.organization = client.project = None
        return client

    def encode(self, request: ModelRequest) -> Json:
        body = super().encode(request)
        # Other vendors cache a repeated prefix unasked.
        if self.choice.model.startswith("anthropic/"):
            for message in (body["messages"][0], body["messages"][-1]):
                if isinstance(message["content"], str) and message["content"]:
                    message["content"] = [{"type": "text", "text": message["content"], **_CACHED}]
        if request.tools:
            # Otherwise a provider without tools may be given the request, and drop them.
            body["provider"] = {"require_parameters": True}
        return body


def _encoded(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    encoded: Json = {"role": message.role, "content": message.text or (None if message.calls else "(empty)")}
    for block in message.reasoning:
        encoded.update(block)
    extras = encoded.pop("extra_content", {})
    if message.calls:
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": wire_name(call.tool), "arguments": json.dumps(call.input, ensure_ascii=False)},
                **({"extra_content": extras[call.id]} if call.id in extras else {}),
            }
            for call in message.calls
        ]
    return encoded
