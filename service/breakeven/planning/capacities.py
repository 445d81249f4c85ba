"""A comparison's sizings: each done once, and on other cores ahead of need where that is known.

Equal questions still get equal answers. A sizing depends only on its key, and its work is charged to the
budget when its result is first asked for, whichever thread did it and whenever. One that was started but is
never asked for costs the request nothing.
"""

import os
import random
import statistics
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from breakeven.budget import Budget, OverBudgetError
from breakeven.capacity.safe_rates import PoolCapacity
from breakeven.errors import BreakevenError

Size = Callable[[Budget], PoolCapacity]
Sizings = Mapping[Hashable, Size]

HELPERS = min((os.cpu_count() or 1) - 1, 3)
"""The threads that all of a worker's requests share. A sizing can hold 100 MB, so there are few."""

_WORK_WORTH_A_THREAD = 300_000
"""A smaller sizing is mostly Python, which holds the GIL, and so gains nothing on another core."""
_FEWEST_SAMPLES = 3

_helpers = ThreadPoolExecutor(max(HELPERS, 1), thread_name_prefix="sizing")


class _Outcome(NamedTuple):
    found: PoolCapacity | BreakevenError
    work: float


class Capacities:
    """What one comparison has worked out. Only the comparison's own thread may call it."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.sized: dict[Hashable, PoolCapacity] = {}
        self.most_rates: dict[Hashable, float] = {}
        self._work: dict[Hashable, float] = {}
        self._started: dict[Hashable, tuple[Size, Future[_Outcome]]] = {}

    @property
    def gains_from_helpers(self) -> bool:
        return HELPERS > 0 and (
            not self._work or statistics.fmean(self._work.values()) > _WORK_WORTH_A_THREAD
        )

    def start(self, sizings: Sizings) -> None:
        """Begin those that are likely to be needed, in this order, on any core that is free."""
        for key, size in sizings.items() if self.gains_from_helpers else ():
            if key not in self.sized and key not in self._started:
                self._started[key] = size, _helpers.submit(_outcome, size, self._budget.apart())

    def get(self, key: Hashable, size: Size) -> PoolCapacity:
        if key not in self.sized:
            outcome = self._finished(key)
            # One that ran out ahead of need may have had less of the budget than there is now.
            if outcome is None or (outcome.work < self._budget.remaining and _ran_out(outcome)):
                outcome = _outcome(size, self._budget.apart())
            if _ran_out(outcome) or outcome.work > self._budget.remaining:
                self._budget.run_out()
            self._budget.spend(outcome.work)
            if isinstance(outcome.found, BreakevenError):
                raise outcome.found
            self.sized[key], self._work[key] = outcome.found, outcome.work
        return self.sized[key]

    def get_all(self, sizings: Sizings) -> None:
        """Do them in a shuffled order, so that the first few show whether the budget is enough for all."""
        self.sample(sizings, len(sizings))

    def sample(self, sizings: Sizings, needed: int, most: int | None = None) -> None:
        """Do up to `most` of them, and give up as soon as it is plain that `needed` would take too long."""
        keys = random.Random(0).sample(list(sizings), min(most or len(sizings), len(sizings)))
        needed -= sum(key in self.sized for key in sizings)
        keys = [key for key in keys if key not in self.sized]
        if len(keys) > 1:
            self.start({key: sizings[key] for key in keys})
        for done, key in enumerate(keys, 1):
            self.get(key, sizings[key])
            if done >= _FEWEST_SAMPLES:
                work = [self._work[each] for each in keys[:done]]
                least_mean = statistics.fmean(work) - 2 * statistics.stdev(work) / done**0.5
                self._budget.require(least_mean * (needed - done))

    def close(self) -> None:
        """Drop what was started and has not been asked for."""
        for _, future in self._started.values():
            future.cancel()
        self._started.clear()

    def _finished(self, key: Hashable) -> _Outcome | None:
        """None if no helper has taken it up. While one is at it, this thread does those that are next."""
        if key not in self._started or (future := self._started.pop(key)[1]).cancel():
            return None
        for other, (size, waiting) in list(self._started.items()):
            if future.done():
                break
            if waiting.cancel():
                done: Future[_Outcome] = Future()
                done.set_result(_outcome(size, self._budget.apart()))
                self._started[other] = size, done
        return future.result()


def _outcome(size: Size, budget: Budget) -> _Outcome:
    try:
        return _Outcome(size(budget), budget.spent)
    except OverBudgetError as error:
        return _Outcome(error.with_traceback(None), budget.limit)
    except BreakevenError as error:
        return _Outcome(error.with_traceback(None), budget.spent)


def _ran_out(outcome: _Outcome) -> bool:
    return isinstance(outcome.found, OverBudgetError)
