"""A cap on what many runs cost together."""

import threading
from pathlib import Path

from maf_ci.core.errors import MafError


class CapReached(MafError):
    """The runs have together spent all that was allowed."""

    def __init__(self, limit: float) -> None:
        super().__init__(f"The cost cap of ${limit:g} is reached.", "Raise it, or run fewer goldens.")


class Spending:
    """Adds up what runs cost, and enforces a limit on the total."""

    def __init__(self, limit: float | None = None, *, strict: bool = True, ledger: Path | None = None) -> None:
        """A `strict` cap refuses a model of unknown price. Processes that name one `ledger` share the cap."""
        self.limit = limit
        self.strict = strict
        self._ledger = ledger
        self._spent = 0.0
        self._lock = threading.Lock()

    @property
    def spent(self) -> float:
        return sum(map(float, self._ledger.read_text().split())) if self._ledger else self._spent

    def left(self) -> float | None:
        """The dollars left, or None if there is no limit. Raises CapReached once nothing is left."""
        if self.limit is None:
            return None
        left = self.limit - self.spent
        if left <= 1e-9:
            raise CapReached(self.limit)
        return left

    def charge(self, cost_usd: float) -> None:
        with self._lock:
            self._spent += cost_usd
        if self._ledger and cost_usd:
            with self._ledger.open("a") as file:
                file.write(f"{cost_usd}\n")
