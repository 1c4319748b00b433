"""Remembers very many short texts by their hashes, and finds them again in other text."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from maf_ci.security.literals import MIN_LENGTH

PIECE_LENGTH = 48
"""A longer text is remembered in pieces of this length, so that a part of it is recognised too."""
_BYTES_PER_SLOT = 16
_SLOTS_PER_BUCKET = 16
_MIN_SLOTS = 1 << 16


class Telltales:
    """A compact set of texts. It takes about their own size in memory, a tenth of what a `set` would."""

    def __init__(self, expected_bytes: int) -> None:
        self._slots = max(expected_bytes // _BYTES_PER_SLOT, _MIN_SLOTS)
        self._buckets = self._slots // _SLOTS_PER_BUCKET
        self._hashes: dict[int, array[int]] = defaultdict(lambda: array("q"))

    @cached_property
    def _lengths(self) -> "array[int]":
        """The slot of a text's first characters has one bit set for each length that is worth trying there."""
        return array("Q", [0]) * self._slots

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def __contains__(self, piece: str) -> bool:
        fingerprint = hash(piece)
        return fingerprint in self._hashes.get(fingerprint % self._buckets, ())

    def add(self, text: str) -> None:
        """Text that is too short, or is only punctuation, would match ordinary output and is left out."""
        if len(text) > PIECE_LENGTH:
            for start in range(0, len(text) - PIECE_LENGTH, PIECE_LENGTH):
                self.add(text[start : start + PIECE_LENGTH])
            self.add(text[-PIECE_LENGTH:])
        elif len(text) >= MIN_LENGTH and any(map(str.isalnum, text)):
            self._lengths[hash(text[:MIN_LENGTH]) % self._slots] |= 1 << len(text)
            fingerprint = hash(text)
            bucket = self._hashes[fingerprint % self._buckets]
            if fingerprint not in bucket:
                bucket.append(fingerprint)

    def places(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and the end of the longest remembered text at each position, from left to right."""
        for start in range(len(text) - MIN_LENGTH + 1):
            lengths = self._lengths[hash(text[start : start + MIN_LENGTH]) % self._slots]
            while lengths:
                length = lengths.bit_length() - 1
                lengths -= 1 << length
                if start + length <= len(text) and text[start : start + length] in self:
                    yield start, start + length
                    break
