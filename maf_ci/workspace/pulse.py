"""Tells a waiting person that a long command is still going, and what it last printed."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat

from maf_ci.core.text import one_line, printable, shorten

_PAUSES = (5.0, 5.0, 10.0, 10.0)
_LATER_PAUSE = 30.0
_KEPT_BYTES = 1 << 16
_LINE_CHARS = 140
_TEST_DOTS = re.compile(r"(?:\S+\.py )?[.sxFEX]*")


@dataclass(frozen=True)
class Waiting:
    """A command that has not ended yet. It is shown, and never recorded."""

    name: str
    seconds: float
    latest_line: str
    """Redacted, and one line of plain text. Empty if it has printed none."""


class Pulse:
    """Follows one piece of work at a time. It is silent until someone listens."""

    def __init__(self) -> None:
        self.listener: Callable[[Waiting], None] | None = None
        self._output = b""
        self._is_following = False

    @contextmanager
    def during(self, name: str, conceal: Callable[[str], str]) -> Iterator[None]:
        """`conceal` hides the secrets in what the block's commands print. A block inside another adds nothing."""
        if not self.listener or self._is_following:
            yield
            return
        self._output, self._is_following = b"", True
        over = threading.Event()
        beating = threading.Thread(target=self._beat, args=(self.listener, name, conceal, over), daemon=True)
        beating.start()
        try:
            yield
        finally:
            over.set()
            beating.join()
            self._is_following = False

    def hear(self, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_BYTES:]

    def _beat(
        self, listener: Callable[[Waiting], None], name: str, conceal: Callable[[str], str], over: threading.Event
    ) -> None:
        began = time.monotonic()
        for pause in chain(_PAUSES, repeat(_LATER_PAUSE)):
            if over.wait(pause):
                return
            listener(Waiting(name, time.monotonic() - began, latest_line(self._output, conceal)))


def latest_line(output: bytes, conceal: Callable[[str], str]) -> str:
    """Only whole lines count, since half of a secret would not be recognised. A row of test dots holds none."""
    *lines, unfinished = printable(output.decode(errors="replace")).split("\n")
    if len(output) >= _KEPT_BYTES:
        lines = lines[1:]
    if _TEST_DOTS.fullmatch(unfinished):
        lines.append(unfinished)
    # The earlier lines show whether this one is part of a key.
    last = conceal("\n".join(lines)).rstrip().rpartition("\n")[2]
    return shorten(one_line(last), _LINE_CHARS)
