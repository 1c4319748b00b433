"""Ollama's own chat API, the only one of its APIs that can be told not to truncate."""

from typing import TYPE_CHECKING

from maf_ci.backends.calls import function_specs, native_call, wire_name
from maf_ci.backends.http import HttpBackend, Json
from maf_ci.core.chat import Message, ModelRequest, Turn

if TYPE_CHECKING:
    import httpx

# The server's own default, 4,096 on small machines, barely holds the tools and a brief.
DEFAULT_CONTEXT_TOKENS = 32_768


class OllamaBackend(HttpBackend["httpx.Client"]):
    def context_tokens(self) -> int:
        return self.choice.context_tokens or DEFAULT_CONTEXT_TOKENS

    def connect(self) -> "httpx.Client":
        from ollama import Client

        headers = {"authorization": f"Bearer {self.key}"} if self.key else None
        # `Client.chat` cannot send `truncate` or `shift`, so requests go through its connection.
        connection: httpx.Client = Client(self.url.rstrip("/").removesuffix("/v1"), headers=headers)._client
        return connection

    def post(self, client: "httpx.Client", body: bytes, timeout: float) -> "httpx.Response":
        request = client.build_request("POST", "/api/chat", content=body, timeout=timeout)
        return client.send(request, stream=True, follow_redirects=False)

    def encode(self, request: ModelRequest) -> Json:
        tools = {call.id: call.tool for message in request.messages for call in message.calls}
        system = [{"role": "system", "content": request.system}] if request.system else []
        return {
            "model": self.choice.model,
            **({"tools": function_specs(request.tools)} if request.tools else {}),
            "messages": [*system, *(_encoded(message, tools) for message in request.messages)],
            "stream": False,
            # Without these the server drops the start of a long prompt, before or during the reply, and says nothing.
            "truncate": False,
            "shift": False,
            "options": {
                "num_ctx": self.context_tokens(),
                "num_predict": request.max_output_tokens,
            },
        }

    def decode(self, reply: Json, request: ModelRequest) -> Turn:
        message = reply["message"]
        unfinished = reply.get("done_reason") == "length" or reply.get("done") is False
        return Turn(
            text=message.get("content") or "",
            calls=tuple(
                native_call(request, call.get("id") or "", call["function"]["name"], call["function"].get("arguments"))
                for call in message.get("tool_calls") or ()
            ),
            reasoning=({"thinking": message["thinking"]},) if message.get("thinking") else (),
            stop="length" if unfinished else "end",
            usage=self.usage(reply.get("prompt_eval_count") or 0, 0, reply.get("eval_count") or 0),
        )


def _encoded(message: Message, tools: dict[str, str]) -> Json:
    encoded: Json = {"role": message.role, "content": message.text}
    for block in message.reasoning:
        encoded.update(block)
    if message.role == "tool":
        encoded.update(tool_name=wire_name(tools.get(message.call_id, "")), tool_call_id=message.call_id)
    if message.calls:
        encoded["tool_calls"] = [
            {"id": call.id, "function": {"name": wire_name(call.tool), "arguments": call.input}}
            for call in message.calls
        ]
    return encoded
