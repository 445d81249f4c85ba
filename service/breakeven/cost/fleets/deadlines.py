"""Fits offline work into idle replicas, so that it meets its deadlines.

Earliest-deadline-first meets every deadline exactly when each span of hours has room for the work that
both arrives and falls due in it. So we find the span that is most short of room, cure it, and repeat.
Spans longer than the period add nothing to a check of the period as a whole.
"""

from collections.abc import Sequence

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.pool import PoolDemand

_FLOAT_ERROR = 1e-11
"""Sums over two weeks of hours are right to this share, so a span that is short by less has room."""
_PASSES_PER_DEADLINE = 12
"""A typical number of passes over the hours to cure every span of one deadline. It only estimates work."""


class _Deadline:
    """Running totals, over two periods, of the requests that may wait this many hours or fewer."""

    def __init__(self, pools: Sequence[PoolDemand], wait_hours: int) -> None:
        self._wait_hours = wait_hours
        hours = 2 * len(pools[0].rates) + 1 - wait_hours
        # By pool and hour: what has arrived by that hour, and what is due `wait_hours` after it.
        self._arrived, self._due = np.zeros((2, len(pools), hours))
        for index, pool in enumerate(pools):
            if pool.wait_hours <= wait_hours:
                running = np.cumsum(np.concatenate([[0], pool.rates, pool.rates]))
                self._arrived[index] = running[:hours]
                self._due[index] = running[wait_hours - pool.wait_hours :][:hours]

    def tightest_span(self, weights: Floats, room: Floats) -> tuple[Floats, Floats, Floats]:
        """The span most short of room: its requests by pool, its idle replica-hours, and its hours."""
        rows = np.arange(len(room))
        backlog = weights.T @ self._arrived
        backlog -= room[:, : backlog.shape[1]]
        lowest = np.minimum.accumulate(backlog, axis=1)
        short = weights.T @ self._due
        short -= room[:, self._wait_hours :]
        short -= lowest
        last = short.argmax(axis=1)
        first, end = (backlog == lowest[rows, last][:, None]).argmax(axis=1), last + self._wait_hours
        requests = self._due[:, last] - self._arrived[:, first]
        return requests, room[rows, end] - room[rows, first], 1.0 * end - first


def _running_room(idle: Floats) -> Floats:
    """The idle replica-hours before each hour of two periods. Scales are rows, so that scans are quick."""
    period = len(idle)
    room = np.zeros((idle.shape[1], 2 * period + 1))
    np.cumsum(idle.T, axis=1, out=room[:, 1 : period + 1])
    np.add(room[:, 1 : period + 1], room[:, period, None], out=room[:, period + 1 :])
    return room


class DeferredWork:
    """The work of the pools that may wait. Requests are counted as today's hourly rates, summed."""

    def __init__(self, pools: Sequence[PoolDemand]) -> None:
        self.pools = pools
        self._period = len(pools[0].rates)
        self._requests = np.array([[pool.rates.sum()] for pool in pools])
        waits = sorted({pool.wait_hours for pool in pools})
        self._deadlines = [_Deadline(pools, wait) for wait in waits if wait < self._period]
        self.passes = _PASSES_PER_DEADLINE * len(self._deadlines)

    def busy_replicas(self, scale: Floats) -> Floats:
        """The replicas that the work keeps busy, on average."""
        return sum((pool.busy_replicas(scale) for pool in self.pools), np.zeros(len(scale)))

    def replicas_beside(self, taken: Floats, scale: Floats) -> Floats:
        """The fewest replicas that finish the work in time, when these are taken in each hour."""
        weights = self._weights(scale) * (1 - ROUNDING_NOISE)
        peak = taken.max(axis=0)
        short = (self._requests * weights).sum(axis=0) - (peak - taken).sum(axis=0)
        replicas: Floats = peak + np.maximum(np.ceil(short / self._period), 0)
        running = _running_room(replicas - taken)
        for deadline in self._deadlines:
            late = np.arange(len(scale))
            while late.size:
                requests, room, hours = deadline.tightest_span(weights[:, late], running[late])
                work = (requests * weights[:, late]).sum(axis=0)
                misses = work > room * (1 + _FLOAT_ERROR)
                late, more = late[misses], np.ceil((work - room) / hours)[misses]
                # Past 2^53, adding a few replicas leaves a float as it was.
                replicas[late] = np.maximum(replicas[late] + more, np.nextafter(replicas[late], np.inf))
                running[late] = _running_room(replicas[late] - taken[:, late])
        return replicas

    def scale_within(self, idle: Floats) -> Floats:
        """The largest scale of the work that these hourly idle replicas finish in time."""
        scale = self._scale_that_fills(idle.sum(axis=0), self._requests)
        running = _running_room(idle)
        for deadline in self._deadlines:
            late = np.flatnonzero(scale)
            while late.size:
                weights = self._weights(scale[late])
                requests, room, _ = deadline.tightest_span(weights, running[late])
                misses = (requests * weights).sum(axis=0) > room * (1 + _FLOAT_ERROR)
                late = late[misses]
                scale[late] = self._scale_that_fills(room[misses], requests[:, misses])
        return scale

    def _weights(self, scale: Floats) -> Floats:
        """By pool and scale: the replicas that each of today's requests a second takes."""
        return np.array([pool.replicas_used(scale) / pool.sizing_rate for pool in self.pools])

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        """Scales between which every weight is a straight line, and the weights there."""
        bends = np.unique(np.concatenate([[0], *(pool.bends for pool in self.pools)]))
        scales = np.append(bends, 2 * bends[-1] + 1)
        return scales, self._weights(scales)

    def _scale_that_fills(self, room: Floats, requests: Floats) -> Floats:
        """Solve Σ requests × weight(scale) = room, on the straight piece that holds the answer."""
        scales, weights = self._corners
        work = np.broadcast_to(np.dot(weights.T, requests), (len(scales), len(room)))
        piece, columns = (work[1:-1] < room).sum(axis=0), np.arange(len(room))
        start, end = work[piece, columns], work[piece + 1, columns]
        share = np.divide(room - start, end - start, out=np.zeros_like(room), where=end > start)
        scale: Floats = scales[piece] + share * np.diff(scales)[piece]
        return scale
