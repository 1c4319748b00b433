"""Replaces secrets with markers and leaves every other byte alone."""

import functools
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from maf_ci.security.generic import GENERIC, with_generic
from maf_ci.security.literals import MIN_LENGTH, secret_variables, spellings
from maf_ci.security.secrets import Secret, find_secrets, is_placeholder, merged

T = TypeVar("T")

JOB_SECRET = "job-secret"
_MARKER = re.compile(r"\[REDACTED:[a-z0-9-]+(?:#[0-9a-f]{6})?\]")
_GUESSABLE = (JOB_SECRET, "url-password")
_TOO_LONG_TO_GUESS = 16
_SHORT_CHARS = 200
_CACHED_CHARS = 100_000
_LATER_LINE = re.compile(rb"\n(?: *\d+[\t:|])?(?:\+|-(?!----[A-Z]))?[ \t]*([^\r\n]*)")


class Redactor:
    """Stateless, so it is safe on any thread and gives a resumed run the same markers."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._literals = tuple({spelling for secret in secrets for spelling in spellings(secret)})
        # Events repeat the same few keys, roles and paths.
        self._short_text = functools.lru_cache(1024)(self._redacted)
        # A tool's result is redacted by the tool, for the model, and for the log.
        self._recent_text = functools.lru_cache(8)(self._redacted)
        self._key = functools.lru_cache(256, typed=True)(self._walk)

    @classmethod
    def for_environment(cls, extra: Sequence[str] = ()) -> "Redactor":
        return cls([*secret_variables(os.environ), *extra])

    def find(self, data: bytes) -> list[Secret]:
        """The known formats and the job's own secrets. Generic ones are less sure, and are left to the gate."""
        found = find_secrets(data)
        for literal in self._literals:
            start = data.find(literal)
            while start >= 0:
                found.append(Secret(start, start + len(literal), JOB_SECRET))
                start = data.find(literal, start + 1)
        return merged(found)

    def holds_secret(self, data: bytes) -> bool:
        """Whether `data` holds a real secret. Placeholders from manuals are redacted too, but do not count here."""
        return any(literal in data for literal in self._literals) or any(
            not is_placeholder(data[start:end]) for start, end, _ in find_secrets(data)
        )

    def count_own(self, data: bytes) -> int:
        """How often the job's own secrets occur, in any spelling."""
        return sum(map(data.count, self._literals))

    def text(self, text: str) -> str:
        if len(text) < _SHORT_CHARS:
            return self._short_text(text)
        return self._recent_text(text) if len(text) < _CACHED_CHARS else self._redacted(text)

    def _redacted(self, text: str) -> str:
        if len(text) < MIN_LENGTH and text.isascii():
            return text
        data = _encode(text)
        found = with_generic(self.find(data), data)
        if not found:
            return text
        pieces = list(_line_by_line(data, found))
        values = defaultdict(set)
        for start, end, kind in pieces:
            values[kind].add(data[start:end])
        parts, position = [], 0
        for start, end, kind in pieces:
            parts += [data[position:start], _marker(kind, data[start:end], tagged=len(values[kind]) > 1).encode()]
            position = end
        return _decode(b"".join([*parts, data[position:]]))

    def value(self, json_value: T) -> T:
        return cast(T, self._walk(json_value))

    def restore(self, text: str, original: str) -> str:
        """Puts back the secrets of `original` whose markers stand in `text`."""
        if "[REDACTED:" not in text:
            return text
        data = _encode(original)
        meanings: dict[str, set[str]] = defaultdict(set, {mark: {mark} for mark in _MARKER.findall(original)})
        for start, end, kind in _line_by_line(data, with_generic(self.find(data), data)):
            for tagged in (False, True):
                meanings[_marker(kind, data[start:end], tagged=tagged)].add(_decode(data[start:end]))

        def resolve(match: re.Match[str]) -> str:
            candidates = meanings[match[0]]
            if len(candidates) != 1:
                raise ValueError(
                    f"{match[0]} stands for {'several secrets' if candidates else 'no secret'} of this file, and a "
                    "marker is never written to one. Edit the text around the secret, or remove it."
                )
            return next(iter(candidates))

        return _MARKER.sub(resolve, text)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, int | float):
            return value
        if isinstance(value, list):
            return [self._walk(item) for item in value]
        if isinstance(value, tuple):
            return tuple(self._walk(item) for item in value)
        if isinstance(value, Mapping):
            # Most of an event's fields are empty.
            return {self._key(key): self._walk(item) if item else item for key, item in value.items()}
        return value


def _marker(kind: str, value: bytes, *, tagged: bool) -> str:
    """A tag tells secrets of one kind apart. A password gets none, since its digest would help to guess it."""
    is_guessable = kind in _GUESSABLE or (kind == GENERIC and len(value) < _TOO_LONG_TO_GUESS)
    if tagged and not is_guessable:
        return f"[REDACTED:{kind}#{hashlib.sha256(value).hexdigest()[:6]}]"
    return f"[REDACTED:{kind}]"


def _line_by_line(data: bytes, secrets: Iterable[Secret]) -> Iterator[Secret]:
    """A key gets a marker on each of its lines, so that line numbers, indentation and diffs stay true."""
    for start, end, kind in secrets:
        first_line = data[start:end].partition(b"\n")[0].rstrip(b"\r")
        yield Secret(start, start + len(first_line), kind)
        for line in _LATER_LINE.finditer(data, start, end):
            if line[1]:
                yield Secret(line.start(1), line.end(1), kind)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
