"""The ways in which work ends early without anything being broken."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from maf_ci.core.verdicts import ApprovalRequest


class NodeFailed(Exception):
    """This node cannot succeed. Nodes that do not depend on it go on."""


class Halt(Exception):
    """No more model work in this run. What was changed is still checked, gated and attested."""


class NeedsApproval(Exception):
    def __init__(self, request: ApprovalRequest) -> None:
        super().__init__(request.reason)
        self.request = request


@contextmanager
def stop_signals(*, interrupt: bool) -> Iterator[None]:
    """Makes SIGINT and SIGTERM both raise KeyboardInterrupt, or holds both off until a block inside does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.default_int_handler if interrupt else _Held()
    earlier = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        if interrupt and any(isinstance(previous, _Held) and previous.came for previous in earlier.values()):
            raise KeyboardInterrupt
        yield
    finally:
        for number, previous in earlier.items():
            # Once the work is over, nothing may cut its sealing short. Child processes inherit only SIG_IGN.
            signal.signal(number, signal.SIG_IGN if isinstance(previous, _Held) else previous)


class _Held:
    """Remembers a signal that came just before the work began."""

    came = False

    def __call__(self, *_: object) -> None:
        self.came = True
