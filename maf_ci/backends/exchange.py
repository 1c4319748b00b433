"""One request to a model's server, bounded as a whole in time and in size.

The vendors' clients time each read, so a server that trickles headers or padding could hold one for ever.
"""

import codecs
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# A stream spends some 300 bytes on each token.
MAX_REPLY_BYTES = 128 * 2**20
_CURRENT: ContextVar["Exchange"] = ContextVar("exchange")


class OutOfTime(Exception):
    """The deadline passed before the whole reply had come."""


class TooLarge(Exception):
    """The reply is larger than any model writes."""


class Exchange:
    """Runs a client's call, and keeps what the server has sent so far."""

    def __init__(self, deadline: float) -> None:
        self.status: int | None = None
        """None until the headers have come."""
        self.headers: Mapping[str, str] = {}
        self.body = bytearray()
        self.broken_by: Exception | None = None
        """What stopped the body midway. The clients wrap it, each in its own way."""
        self._deadline = deadline
        self._watching = ExitStack()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def run(self, call: Callable[[], T]) -> T:
        """Waits for the call until the deadline. One that is still running then stops at its next read."""
        outcome: Future[T] = Future()

        def settle() -> None:
            _CURRENT.set(self)
            try:
                with self._watching:
                    result = call()
                outcome.set_result(result)
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=settle, daemon=True).start()
        if not wait([outcome], self.seconds_left).done:
            raise OutOfTime
        return outcome.result()

    def watch(self, response: Any) -> None:
        """Notes a response's status and headers, and bounds the reading of its body."""
        self.status, self.headers = response.status_code, response.headers
        read = response.iter_bytes
        # Every way of reading a body, an error's included, goes through this method.
        response.iter_bytes = lambda *size, **named: self._bounded(read(*size, **named))
        # That is a cycle, which would keep the whole request in memory until the collector next runs.
        self._watching.callback(delattr, response, "iter_bytes")

    def _bounded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        self.body.clear()
        try:
            for chunk in chunks:
                if not self.body:
                    # A stream of events may begin with a BOM, and the clients would lose its first event.
                    chunk = chunk.removeprefix(codecs.BOM_UTF8)
                self.body += chunk
                if len(self.body) > MAX_REPLY_BYTES:
                    raise TooLarge
                if not self.seconds_left:
                    raise OutOfTime
                yield chunk
        except Exception as error:
            self.broken_by = error
            raise


def connection_options() -> dict[str, Any]:
    """For the HTTP client under a vendor's client. It follows no redirect, which could take the key along."""
    return {"follow_redirects": False, "event_hooks": {"response": [_report_to_exchange]}}


def _report_to_exchange(response: Any) -> None:
    _CURRENT.get().watch(response)
