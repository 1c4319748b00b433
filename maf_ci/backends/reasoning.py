"""Decides which of a model's earlier reasoning may go back to it.

Anthropic ties each thinking block to the system prompt, tools and messages before it, and answers 400 if any of them
has changed. So a reply's reasoning is sealed with a digest of the reply and of all that came before. Whatever rewrites
either one breaks the seal, be it compression, a processor, redaction or a resumed run, and the reasoning stays behind.
"""

import hashlib
from collections.abc import Collection
from dataclasses import replace

from maf_ci.core.chat import Message, ModelRequest, Turn

_SEAL = "maf_seal"


class History:
    """A request without its stale reasoning. `refused` holds the fingerprints of what the server would not take."""

    def __init__(self, request: ModelRequest, model: str, refused: Collection[str]) -> None:
        self._model = model
        self._opening = (model, request.system, request.tools)
        self._kept: list[Message] = []
        self._digest = ""
        self._digested = 0
        for message in request.messages:
            if message.reasoning and (fingerprint(message) in refused or not self._holds(message)):
                message = message.model_copy(update={"reasoning": ()})
            self._kept.append(message)
        self.request = replace(request, messages=tuple(self._kept))

    def sealed(self, turn: Turn, *, with_history: bool) -> Turn:
        """The reply to this history. Without `with_history`, its reasoning lasts as long as the reply is unchanged."""
        if not turn.reasoning:
            return turn
        seal = {"type": _SEAL, "reply": _digest(self._model, _content(turn.as_message()))}
        if with_history:
            seal["history"] = self._so_far()
        return turn.model_copy(update={"reasoning": (*turn.reasoning, seal)})

    def _holds(self, message: Message) -> bool:
        if not is_sealed(message):
            return True
        *blocks, seal = message.reasoning
        reply = _digest(self._model, _content(message.model_copy(update={"reasoning": tuple(blocks)})))
        return seal.get("reply") == reply and ("history" not in seal or seal["history"] == self._so_far())

    def _so_far(self) -> str:
        """The digest of the messages kept until now. It is made on demand, since most histories hold no such seal."""
        self._digest = self._digest or _digest(*self._opening)
        for message in self._kept[self._digested :]:
            self._digest = _digest(self._digest, message.role, message.call_id, _content(message))
        self._digested = len(self._kept)
        return self._digest


def is_sealed(message: Message) -> bool:
    return bool(message.reasoning) and message.reasoning[-1].get("type") == _SEAL


def fingerprint(message: Message) -> str:
    return _digest(message.reasoning)


def _content(message: Message) -> tuple[object, ...]:
    return message.text, [(call.id, call.tool, call.input) for call in message.calls], message.reasoning


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]
