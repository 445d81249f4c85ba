"""How many replicas the workloads need in each hour, at any multiple of today's volume.

Arrays have one column for each multiple, called a scale, and one row for each hour of the period.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from breakeven.capacity.workload import Workload

Floats = NDArray[np.float64]

ROUNDING_NOISE = 1e-9
"""A need this little above a whole number of replicas is noise, and takes no further replica."""

_HOURS_PER_WEEK = 168


def waiting_hours(workload: Workload) -> int:
    """The whole hours that work may wait. Waiting more than a week gains nothing, as weeks repeat."""
    if workload.kind != "offline" or workload.deadline_hours is None:
        return 0
    return min(int(workload.deadline_hours), _HOURS_PER_WEEK)


class Demand:
    """The pools' loads over the shortest period that repeats: an hour, a day or a week.

    A prompt pool serves each hour's traffic in that hour. A deferred pool's work may wait.
    """

    def __init__(self, workloads: Sequence[Workload], safe_rates: Sequence[float]) -> None:
        week = np.array([w.hourly_rates for w in workloads]) / np.array(safe_rates)[:, None]
        self.period = next(p for p in (1, 24, _HOURS_PER_WEEK) if (week == np.roll(week, p, axis=1)).all())
        self.load: Floats = week[:, : self.period]
        """Busy replicas, by pool and hour."""
        self.peak_load: Floats = self.load * np.array([w.peak_factor for w in workloads])[:, None]
        self.waits = [waiting_hours(workload) for workload in workloads]
        self.prompt = [pool for pool, wait in enumerate(self.waits) if not wait]
        self.deferred = [pool for pool, wait in enumerate(self.waits) if wait]
        self._starts, self._ends, self._due = self._windows()
        self.cells = self.period * (len(self.prompt) + 1) + len(self._due)
        """The array cells that one scale takes, as a measure of work."""

    def _windows(self) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
        """Find the spans of hours that can be tight, and the work that both arrives and falls due in each.

        Earliest-deadline-first meets every deadline exactly when each span has room for that work.
        Spans longer than the period add nothing to one check of the period as a whole.
        """
        if not self.deferred:
            return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
        starts, lengths = np.arange(self.period)[:, None], np.arange(self.period + 1)
        due = np.zeros((self.period, self.period + 1))
        for pool in self.deferred:
            arrived = np.concatenate([[0], np.cumsum(np.tile(self.load[pool], 2))])
            due += arrived[starts + np.maximum(lengths - self.waits[pool], 0)] - arrived[starts]
        without_last, without_first = due[:, :-1], np.roll(due, -1, axis=0)[:, :-1]
        start, length = np.nonzero((due[:, 1:] > without_last) & (due[:, 1:] > without_first))
        return (
            np.append(start, 0),
            np.append(start + length + 1, self.period),
            np.append(due[start, length + 1], self.load[self.deferred].sum()),
        )

    def _window_sums(self, hourly: Floats) -> Floats:
        running = np.cumsum(np.concatenate([np.zeros_like(hourly[:1]), hourly, hourly]), axis=0)
        sums: Floats = running[self._ends] - running[self._starts]
        return sums

    def pool_replicas(self, pool: int, scale: Floats) -> Floats:
        """⌈rate × peak_factor / safe rate⌉ for a prompt pool, hour by hour."""
        need: Floats = np.outer(self.peak_load[pool], scale * (1 - ROUNDING_NOISE))
        return np.ceil(need, out=need)

    def prompt_replicas(self, scale: Floats) -> Floats:
        replicas = np.zeros((self.period, len(scale)))
        for pool in self.prompt:
            replicas += self.pool_replicas(pool, scale)
        return replicas

    def replicas(self, scale: Floats) -> Floats:
        """The fewest replicas, kept all month, that serve every peak and meet every deadline."""
        hourly = self.prompt_replicas(scale)
        peak: Floats = hourly.max(axis=0)
        if not self.deferred:
            return peak
        short = np.outer(self._due, scale * (1 - ROUNDING_NOISE)) - self._window_sums(peak - hourly)
        more: Floats = np.ceil((short / (self._ends - self._starts)[:, None]).max(axis=0))
        return peak + np.maximum(more, 0)

    def deferred_scale(self, idle: Floats) -> Floats:
        """The largest scale of the deferred work that these idle replicas finish in time."""
        if not self.deferred:
            return np.full(idle.shape[1], np.inf)
        with np.errstate(over="ignore"):
            fits: Floats = (self._window_sums(idle) / self._due[:, None]).min(axis=0)
        return fits

    def crossings(self, low: float, high: float, first: int = 0, step: int = 1) -> Floats:
        """The scales from low to high at which a prompt pool's need in some hour is first + k × step."""
        loads = self.distinct_loads()
        lowest = np.ceil((low * loads - first) / step)
        counts = np.maximum(np.floor((high * loads - first) / step) - lowest + 1, 0).astype(np.int64)
        k = np.arange(counts.sum()) + np.repeat(lowest - (np.cumsum(counts) - counts), counts)
        scales: Floats = (first + k * step) / np.repeat(loads, counts)
        return scales

    def distinct_loads(self) -> Floats:
        loads = np.unique(self.peak_load[self.prompt])
        return loads[loads > 0]
