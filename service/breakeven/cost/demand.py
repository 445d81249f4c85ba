"""How many replicas the workloads need in each hour, at any multiple of today's volume.

Arrays have one column for each multiple, called a scale, and one row for each hour of the period.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breakeven.capacity.workload import Workload
from breakeven.values import HOURS_PER_WEEK

Floats = NDArray[np.float64]

ROUNDING_NOISE = 1e-9
"""A need this little above a whole number of replicas is noise, and takes no further replica."""


_FLOAT_ERROR = 1e-11
_PASSES_PER_DEADLINE = 12


def waiting_hours(workload: Workload) -> int:
    """The whole hours that work may wait. Waiting more than a week gains nothing, as weeks repeat."""
    if workload.kind != "offline" or workload.deadline_hours is None:
        return 0
    return min(int(workload.deadline_hours), HOURS_PER_WEEK)


@dataclass(frozen=True)
class _Deadline:
    """The deferred work that may wait this many hours or fewer, summed over two periods.

    Earliest-deadline-first meets every deadline exactly when each span of hours has room for the work
    that both arrives and falls due in it. Spans longer than the period add nothing to a check of the
    period as a whole. Callers fix the tightest span until none is short, which takes a few passes.
    """

    wait: int
    arrived: Floats
    """Replica-hours that have arrived by each hour."""
    due: Floats
    """Replica-hours that are due `wait` hours after each hour."""

    @classmethod
    def of(cls, load: Floats, waits: Sequence[int], wait: int) -> "_Deadline":
        length = 2 * load.shape[1] + 1 - wait
        arrived, due = np.zeros(length), np.zeros(length)
        for pool, own_wait in enumerate(waits):
            if 0 < own_wait <= wait:
                running = np.cumsum(np.concatenate([[0], load[pool], load[pool]]))
                arrived += running[:length]
                due += running[wait - own_wait :][:length]
        return cls(wait, arrived, due)

    def tightest(self, scale: Floats, idle: Floats) -> tuple[Floats, Floats, Floats]:
        """The span most short of room: its work at today's volume, its idle replica-hours, its hours."""
        columns, length = np.arange(len(scale)), len(self.due)
        room = np.cumsum(np.concatenate([np.zeros_like(idle[:1]), idle, idle]), axis=0)
        backlog = np.outer(self.arrived, scale) - room[:length]
        lowest = np.minimum.accumulate(backlog)
        last = (np.outer(self.due, scale) - room[self.wait :] - lowest).argmax(axis=0)
        first, end = (backlog == lowest[last, columns]).argmax(axis=0), last + self.wait
        return (
            self.due[last] - self.arrived[first],
            room[end, columns] - room[first, columns],
            1.0 * end - first,
        )


class Demand:
    """The pools' loads over the shortest period that repeats: an hour, a day or a week.

    An immediate pool serves each hour's traffic in that hour. A deferred pool's work may wait.
    """

    def __init__(self, workloads: Sequence[Workload], safe_rates: Sequence[float]) -> None:
        week = np.array([w.hourly_rates for w in workloads]) / np.array(safe_rates)[:, None]
        self.period = next(p for p in (1, 24, HOURS_PER_WEEK) if (week == np.roll(week, p, axis=1)).all())
        self.load: Floats = week[:, : self.period]
        """Busy replicas, by pool and hour."""
        self.peak_load: Floats = self.load * np.array([w.peak_factor for w in workloads])[:, None]
        self.waits = [waiting_hours(workload) for workload in workloads]
        self.immediate = [pool for pool, wait in enumerate(self.waits) if not wait]
        self.deferred = [pool for pool, wait in enumerate(self.waits) if wait]
        self._deadlines = [
            _Deadline.of(self.load, self.waits, wait) for wait in set(self.waits) if 0 < wait < self.period
        ]
        self._deferred_work = float(self.load[self.deferred].sum())
        self.cells = self.period * (len(self.immediate) + 1 + _PASSES_PER_DEADLINE * len(self._deadlines))
        """The array cells that one scale takes, as a measure of work."""

    def pool_replicas(self, pool: int, scale: Floats) -> Floats:
        """⌈rate × peak_factor / safe rate⌉ for an immediate pool, hour by hour."""
        need: Floats = np.outer(self.peak_load[pool], scale * (1 - ROUNDING_NOISE))
        return np.ceil(need, out=need)

    def immediate_replicas(self, scale: Floats) -> Floats:
        replicas = np.zeros((self.period, len(scale)))
        for pool in self.immediate:
            replicas += self.pool_replicas(pool, scale)
        return replicas

    def replicas(self, scale: Floats) -> Floats:
        """The fewest replicas, kept all month, that serve every peak and meet every deadline."""
        hourly = self.immediate_replicas(scale)
        peak: Floats = hourly.max(axis=0)
        if not self.deferred:
            return peak
        scale = scale * (1 - ROUNDING_NOISE)
        short = scale * self._deferred_work - (peak - hourly).sum(axis=0)
        replicas: Floats = peak + np.maximum(np.ceil(short / self.period), 0)
        for deadline in self._deadlines:
            late = np.arange(len(scale))
            while late.size:
                work, room, hours = deadline.tightest(scale[late], replicas[late] - hourly[:, late])
                misses = scale[late] * work > room * (1 + _FLOAT_ERROR)
                more = np.ceil((scale[late] * work - room) / hours)[misses]
                late = late[misses]
                # Past 2^53, adding a few replicas leaves a float as it was.
                replicas[late] = np.maximum(replicas[late] + more, np.nextafter(replicas[late], np.inf))
        return replicas

    def deferred_scale(self, idle: Floats) -> Floats:
        """The largest scale of the deferred work that these idle replicas finish in time."""
        if not self.deferred:
            return np.full(idle.shape[1], np.inf)
        fits: Floats = idle.sum(axis=0) / self._deferred_work
        for deadline in self._deadlines:
            late = np.flatnonzero(fits)
            while late.size:
                work, room, _ = deadline.tightest(fits[late], idle[:, late])
                misses = fits[late] * work > room * (1 + _FLOAT_ERROR)
                late = late[misses]
                fits[late] = room[misses] / work[misses]
        return fits

    def crossings(self, low: float, high: float, first: int = 0, step: int = 1) -> Floats:
        """The scales from low to high at which an immediate pool's need in some hour is first + k × step."""
        loads = self.distinct_loads()
        lowest = np.ceil((low * loads - first) / step)
        counts = np.maximum(np.floor((high * loads - first) / step) - lowest + 1, 0).astype(np.int64)
        k = np.arange(counts.sum()) + np.repeat(lowest - (np.cumsum(counts) - counts), counts)
        scales: Floats = (first + k * step) / np.repeat(loads, counts)
        return scales

    def distinct_loads(self) -> Floats:
        loads = np.unique(self.peak_load[self.immediate])
        return loads[loads > 0]
