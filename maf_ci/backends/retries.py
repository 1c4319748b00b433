"""Asks a model again after a time-out, a rate limit or a server's fault."""

import math
import random
import time
from collections.abc import Callable

from maf_ci.config.engine import Retry
from maf_ci.core.chat import Turn
from maf_ci.core.errors import TransportError

_LONGEST_WAIT_SECONDS = 120


def with_retries(
    send: Callable[[], Turn],
    retry: Retry,
    seconds_left: Callable[[], float] = lambda: math.inf,
    warn: Callable[[str], None] = lambda text: None,
) -> Turn:
    tries = 0
    while True:
        try:
            return send()
        except TransportError as error:
            backoff_ms = retry.backoff_ms * retry.backoff_factor**tries + random.uniform(0, retry.jitter_ms)
            wait = backoff_ms / 1000 if error.retry_after is None else error.retry_after
            tries += 1
            if tries >= retry.max_attempts or wait > min(_LONGEST_WAIT_SECONDS, seconds_left()):
                raise
            warn(f"{error.cause} Trying again in {wait:.1f} s.")
            time.sleep(wait)
