"""The limit on one request's computing, and the way to stop it when its caller leaves."""

from threading import Event
from typing import NoReturn

from breakeven.errors import BreakevenError, UnavailableError

MAX_WORK = 80_000_000
"""Several seconds on one core. The unit of work is the time that it takes to simulate one request."""

_TOO_MUCH = "this is too much to compute in one request"


class OverBudgetError(BreakevenError):
    """A computation needs more work than one request may take. Its caller says what to cut."""


class Budget:
    """Counts work and never reads a clock, so that an answer does not depend on the machine's speed.

    Work that is answered from a cache is counted too, so that it does not depend on earlier requests either.
    """

    def __init__(self, limit: float = MAX_WORK, cancelled: Event | None = None) -> None:
        self.limit = limit
        self.spent = 0.0
        self._cancelled = cancelled or Event()

    @property
    def remaining(self) -> float:
        return self.limit - self.spent

    def spend(self, work: float) -> None:
        """Call this before each piece of work. It raises if the work must not be done."""
        self.require(work)
        self.spent += work

    def require(self, work: float) -> None:
        """Raise if this much more could not be spent. It refuses a long task before its first step."""
        self.stop_if_cancelled()
        if work > self.remaining:
            raise OverBudgetError(_TOO_MUCH)

    def apart(self) -> "Budget":
        """What is left, for work that is charged to this budget later. The two are cancelled together."""
        return Budget(self.remaining, self._cancelled)

    def run_out(self) -> NoReturn:
        self.spent = max(self.spent, self.limit)
        raise OverBudgetError(_TOO_MUCH)

    def stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise UnavailableError("the caller left before its answer was ready")

    def cancel(self) -> None:
        """Make the next `spend` raise. Any thread may call this."""
        self._cancelled.set()
