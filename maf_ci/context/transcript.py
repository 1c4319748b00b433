"""A conversation that stays inside the model's window, and loses nothing."""

import json
from collections.abc import Callable, Iterable
from operator import itemgetter

from maf_ci.checks.describe import clip
from maf_ci.config.context import LcmSettings
from maf_ci.context.archive import MessageArchive, spelled_out
from maf_ci.context.summaries import Numbered, Summaries
from maf_ci.core.chat import Message, estimate_tokens
from maf_ci.core.errors import ConfigError

_MIN_ROOM = 600
_FRAMING_TOKENS = 12
_MAX_LOOKUP_CHARS = 16_000


class Transcript:
    """The first message, a summary of old turns, and the fresh tail. Between compressions it only grows at its end."""

    def __init__(self, settings: LcmSettings, reserved_tokens: int, summarise: Callable[[str], str | None]) -> None:
        self._settings = settings
        self._room = settings.window_tokens - reserved_tokens
        if self._room < _MIN_ROOM and settings.mode != "off":
            raise ConfigError(
                f"A window of {settings.window_tokens} tokens leaves no room for a conversation: "
                f"the system prompt, the tools and the reply need {reserved_tokens}.",
                "Raise lcm.windowTokens.",
            )
        self._archive = MessageArchive()
        self._summaries = Summaries(settings, summarise)
        self._turns: list[Numbered] = []
        self._tokens = 0
        self._settled = 0
        """The size that the last compression reached."""
        self.compressions = 0
        self.is_shortened = False
        """Whether the archive holds anything that the model no longer sees."""

    def append(self, message: Message) -> None:
        turn = (self._archive.add(message), message)
        if message.role == "tool" and self._settings.mode != "off":
            turn = _shortened(turn, self._room // 4)
            self.is_shortened |= turn[1] is not message
        self._turns.append(turn)
        self._tokens += tokens_of(turn[1])

    def messages(self) -> tuple[Message, ...]:
        if self._settings.mode != "off" and self._tokens > self._trigger():
            self._compress()
        return self._view()

    def replace(self, messages: Iterable[Message]) -> None:
        """Replaces the visible messages with a processor's. Removed ones stay in the archive, and can be expanded."""
        kept = list(messages)
        self.is_shortened |= list(map(spelled_out, kept)) != list(map(spelled_out, self._view()))
        if kept[1:2] == [self._summaries.message]:
            del kept[1]
        else:
            self._summaries.clear()
        numbers = {spelled_out(message): number for number, message in self._turns}
        self._turns = [(numbers.get(spelled_out(each)) or self._archive.add(each), each) for each in kept]
        self._tokens = sum(map(tokens_of, self._view()))

    def narrow(self, room: int) -> None:
        """For a model whose window is smaller than configured."""
        self._room = min(self._room, max(_MIN_ROOM, room))
        self._settled = min(self._settled, self._room)

    def shrink(self) -> bool:
        """The window has proved smaller than configured. False when nothing more can be given up."""
        before = self._tokens
        if self._settings.mode == "off" or before <= _MIN_ROOM:
            return False
        self._room = max(_MIN_ROOM, min(self._room, before) * 2 // 3)
        self._compress()
        return self._tokens < before

    def expand(self, query: str) -> str:
        # Short enough that the answer is not itself shortened.
        return self._archive.look_up(query, max(200, min(_MAX_LOOKUP_CHARS, self._room - 400)))

    def _view(self) -> tuple[Message, ...]:
        messages = tuple(map(itemgetter(1), self._turns))
        summary = self._summaries.message
        return (*messages[:1], summary, *messages[1:]) if summary else messages

    def _trigger(self) -> float:
        """The size at which to compress.

        It rises after a compression, so that a large first message does not cause one on every turn.
        """
        return max(self._room * self._settings.context_threshold, (self._settled + self._room) / 2)

    def _compress(self) -> None:
        first, *rest = self._turns
        first = _shortened(first, self._room * (2 if rest else 3) // 4)
        free = self._room - tokens_of(first[1])
        old, fresh = self._split(rest, free)
        self._summaries.absorb(old, limit=4 * (free // 6), reading_limit=3 * self._room)
        self._turns = [first, *fresh]
        self._settled = self._tokens = sum(map(tokens_of, self._view()))
        self.compressions += 1
        self.is_shortened = True

    def _split(self, turns: list[Numbered], free: int) -> tuple[list[Numbered], list[Numbered]]:
        """Cuts only before a message that is not a tool's, so that calls stay with their results."""
        starts = [index for index, (_, message) in enumerate(turns) if message.role != "tool"] or [0]
        cut = starts.pop()
        # The model has not read the newest results yet: they are shortened before they are summarised.
        newest = turns[cut:]
        if _size(newest) > free // 2:
            newest = [_shortened(turn, free // 2 // len(newest)) for turn in newest]
        if _size(newest) > free * 2 // 3:
            return turns, []
        left, end = free * self._settings.context_threshold / 3 - _size(newest), cut
        for start in reversed(starts):
            left -= _size(turns[start:cut])
            if left < 0 or len(turns) - start > self._settings.fresh_tail_count:
                break
            cut = start
        return turns[:cut], turns[cut:end] + newest


def tokens_of(message: Message) -> int:
    reasoning = json.dumps(message.reasoning) if message.reasoning else ""
    return estimate_tokens(spelled_out(message) + reasoning) + _FRAMING_TOKENS * (1 + len(message.calls))


def _size(turns: Iterable[Numbered]) -> int:
    return sum(tokens_of(message) for _, message in turns)


def _shortened(turn: Numbered, tokens: int) -> Numbered:
    number, message = turn
    if len(message.text) <= 4 * tokens:
        return turn
    note = f'\n[Shortened. lcm.expand "#{number}" returns all of it.]'
    text = clip(message.text, max(80, 4 * tokens - len(note))) + note
    return number, message.model_copy(update={"text": text})
