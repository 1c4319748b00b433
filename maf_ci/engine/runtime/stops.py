"""The ways in which work ends early."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from maf_ci.core.errors import MafError
from maf_ci.core.verdicts import ApprovalRequest, ReasonKind


class NodeFailed(Exception):
    """This node cannot succeed. Nodes that do not depend on it go on."""

    failure: Literal["", "checks", "gave-up", "asked"] = ""


class ChecksStillFail(NodeFailed):
    """The node's last attempt left the checks red."""

    failure = "checks"


class GaveUp(NodeFailed):
    """The model says that its task cannot be done honestly. The message is its own account."""

    failure = "gave-up"


class AskedBack(NodeFailed):
    """The model needs a person's decision. The message is its question."""

    failure = "asked"


class Halt(Exception):
    """No more model work in this run. What was changed is still checked, gated and attested."""

    kind: ReasonKind = "halted"


class BudgetSpent(Halt):
    """The run's money, tokens or time ran out."""

    def __init__(self, kind: Literal["cost-spent", "tokens-spent", "time-spent"], message: str) -> None:
        super().__init__(message)
        self.kind = kind


class CannotMerge(Halt):
    """The branch needs its base merged, and maf cannot do that."""

    kind = "cannot-merge"


class NeedsApproval(Exception):
    """Nobody is there to answer, so the run ends and can be resumed with the answer."""

    def __init__(self, request: ApprovalRequest) -> None:
        super().__init__(request.reason)
        self.request = request


class ReviewFailed(MafError):
    """There is no verdict on the diff, and asking again in this run would not bring one."""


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
