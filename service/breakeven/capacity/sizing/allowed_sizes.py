"""The batch sizes that a question may choose among, and what formulas alone say of them."""

from collections.abc import Iterable

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.values import MAX_BATCH_SIZE

_MOST_SHOWN = 32
"""Each size that an answer shows costs a few runs."""


class AllowedSizes:
    """Every whole size, or the listed ones, up to the lowest ceiling. There are none if no request fits."""

    def __init__(self, replica: Replica, constraints: Constraints) -> None:
        self._replica, self._max_utilization = replica, constraints.max_utilization
        ceilings = dict(replica.ceilings)
        if replica.timing.measured_up_to and not constraints.extrapolate:
            ceilings["measured_range"] = replica.timing.measured_up_to
        self.ceiling_name, self.ceiling = min(ceilings.items(), key=lambda ceiling: ceiling[1])
        self._sizes = np.arange(1, self.ceiling + 1)
        shown: list[int] = [2**power for power in range(self.ceiling.bit_length())]
        if listed := constraints.batch_sizes:
            self._sizes = np.intersect1d(self._sizes, listed)
            shown = self._sizes.tolist()
            self.ceiling_name = "batch_sizes" if max(listed) < self.ceiling else self.ceiling_name
        self.all: list[int] = self._sizes.tolist()
        self.shown = [shown[at] for at in _evenly_spaced(len(shown), _MOST_SHOWN)]
        """The sizes that an answer lists as candidates."""

    @cached_property
    def capacities(self) -> Floats:
        return self._replica.batching.capacities[self._sizes - 1]

    @property
    def of_most_capacity(self) -> int:
        """Of several sizes that tie, this is the largest, whose queue is shortest."""
        return self.all[int(np.flatnonzero(self.capacities >= self.capacities.max() * (1 - 1e-9))[-1])]

    @cached_property
    def gaining_capacity(self) -> list[int]:
        """The sizes that have more capacity than every smaller one."""
        gains = self.capacities[1:] > np.maximum.accumulate(self.capacities)[:-1] * (1 + 1e-9)
        sizes: list[int] = self._sizes[np.r_[True, gains]].tolist()
        return sizes

    def carrying(self, rate: float, up_to: int = MAX_BATCH_SIZE) -> list[int]:
        """The sizes that have the capacity for this rate, within `max_utilization`."""
        can_carry = self._max_utilization * self.capacities >= rate * (1 - 1e-9)
        sizes: list[int] = self._sizes[can_carry & (self._sizes <= up_to)].tolist()
        return sizes

    def last_within(self, times_ms: Floats, limit_ms: float) -> int | None:
        """The size before the first whose time is over the limit, given a time for every size from 1."""
        within = np.logical_and.accumulate(times_ms[self._sizes - 1] <= limit_ms * (1 + 1e-9))
        return self.all[within.sum() - 1] if within[0] else None


def _evenly_spaced(count: int, most: int) -> Iterable[int]:
    return range(count) if count <= most else (round(at * (count - 1) / (most - 1)) for at in range(most))
