"""Tool calls as APIs carry them."""

import functools
import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from maf_ci.core.chat import ModelRequest, ToolCall, ToolSpec, Turn
from maf_ci.core.errors import ConfigError

CUT_OFF = "The reply reached the output limit inside this call. Send a smaller call."
_LOG_DEPTH = 20


@functools.lru_cache(maxsize=256)
def wire_name(tool: str) -> str:
    """APIs allow no dot in a tool's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", tool)[:64] or "unnamed"


def by_wire_name(tools: Sequence[ToolSpec]) -> dict[str, ToolSpec]:
    named: dict[str, ToolSpec] = {}
    for tool in tools:
        first = named.setdefault(wire_name(tool.id), tool)
        if first.id != tool.id:
            raise ConfigError(f"A model cannot tell the tools {first.id} and {tool.id} apart.", "Rename one.")
    return named


def function_specs(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [
        {"type": "function", "function": {"name": name, "description": t.description, "parameters": t.input_schema}}
        for name, t in by_wire_name(tools).items()
    ]


def read_json(text: str | bytes) -> Any:
    """Raises ValueError for all that the log could not store: NaN, infinity, lone surrogates, deep nesting."""
    value = from_json(text, allow_inf_nan=False)
    # Parse it again as the log would: nested some levels deep, and refusing the infinity that 1e999 became.
    from_json("[" * _LOG_DEPTH + json.dumps(value, allow_nan=False) + "]" * _LOG_DEPTH)
    return value


def native_call(request: ModelRequest, call_id: str, name: str, arguments: object) -> ToolCall:
    offered = by_wire_name(request.tools).get(name)
    # A tool that was not offered gets its id back too, so that the refusal is recorded under it.
    tool = offered.id if offered else name if "." in name else name.replace("_", ".", 1)
    try:
        value = read_json(arguments) if isinstance(arguments, str) and arguments.strip() else arguments or {}
    except ValueError as error:
        return ToolCall(id=call_id, tool=tool, malformed=f"The arguments are not valid JSON: {error}.")
    if not isinstance(value, dict):
        return ToolCall(id=call_id, tool=tool, malformed="The arguments must be one JSON object.")
    return ToolCall(id=call_id, tool=tool, input=value)


def settle_calls(turn: Turn, request: ModelRequest) -> Turn:
    """Gives each call an id of its own, and keeps a call that was cut off or refused from running."""
    calls: dict[str, ToolCall] = {}
    for at, call in enumerate(() if turn.stop == "refusal" else turn.calls):
        if not call.id or call.id in calls:
            call = call.model_copy(update={"id": f"call_{len(request.messages)}_{at}"})
        if turn.stop == "length" and at == len(turn.calls) - 1:
            call = ToolCall(id=call.id, tool=call.tool, malformed=CUT_OFF)
        calls[call.id] = call
    return turn.model_copy(update={"calls": tuple(calls.values())})
