"""What a fleet uses and costs at any multiple of today's volume.

Bills, charts, projections and break-even all ask the same fleet, so they cannot disagree. Fleets
work in floats over many scales at once. Only their usage goes into a bill, which is in Decimal.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from breakeven.cost.demand import ROUNDING_NOISE, Demand, Floats
from breakeven.cost.hardware import Block, HardwareCharge
from breakeven.values import HOURS_PER_MONTH, HOURS_PER_WEEK

Factor = float | Floats

_CHUNK_CELLS = 100_000
# At this many blocks, rounding up to whole ones is lost in the noise.
_VAST_BLOCKS = 1e11
_BISECTIONS = 40
_ALMOST_ZERO = 1e-40


class Usage(NamedTuple):
    """What a month takes, for each scale."""

    server_hours: Floats
    starts: Floats
    busy_hours: Floats
    sent: Floats
    """By pool: the scale of its traffic that goes to the hosted option."""


class Pieces(NamedTuple):
    """Straight lines of cost against scale. The cost at a scale is the lowest piece that covers it."""

    start: Floats
    end: Floats
    start_cost: Floats
    end_cost: Floats


class Envelope(NamedTuple):
    """At every scale, cost − slope × scale lies between floor and ceiling."""

    slope: float
    floor: float
    ceiling: float


@dataclass
class Fleet(ABC):
    demand: Demand
    block: Block
    spares: int
    charges: Sequence[HardwareCharge]
    hosted_costs: Floats = field(default_factory=lambda: np.empty(0))
    """By pool: the monthly cost of sending all of today's traffic to the overflow option."""

    @abstractmethod
    def usage(self, scale: Floats, blocks: Floats) -> Usage: ...

    @abstractmethod
    def pieces(self, low: float, high: float) -> Pieces:
        """The exact cost between two scales."""

    @abstractmethod
    def pieces_work(self, low: float, high: float) -> tuple[float, float]:
        """Roughly how many pieces lie between two scales, and the array cells that each takes."""

    @property
    def work(self) -> float:
        """The array cells that the cost at one scale takes."""
        return self.demand.cells

    def blocks(self, scale: Floats, hardware: Factor = 1.0, hosted: Factor = 1.0) -> Floats:
        """The blocks to run in the busiest hour, with prices at these multiples of today's."""
        return self.blocks_for(self.in_chunks(self.demand.replicas, scale))

    def costs(self, scale: Floats, hardware: Factor = 1.0, hosted: Factor = 1.0) -> Floats:
        usage = self.usage(*np.broadcast_arrays(scale, self.blocks(scale, hardware, hosted)))
        return self.cost(usage, hardware, hosted)

    def cost(self, usage: Usage, hardware: Factor = 1.0, hosted: Factor = 1.0) -> Floats:
        market, steady = self._unit_prices @ np.array(usage[:3])
        cost: Floats = market * hardware + steady
        return cost + self.hosted_costs @ usage.sent * hosted if self.hosted_costs.size else cost

    @cached_property
    def _unit_prices(self) -> Floats:
        """For a server-hour, a start and a busy hour: what moves with hardware prices, and what does not."""
        prices = np.zeros((2, 3))
        for c in self.charges:
            per_unit = np.array([c.per_server_hour, c.per_start, c.per_busy_hour])
            prices[0 if c.follows_market else 1] += float(c.unit_price) * per_unit
        return prices

    @cached_property
    def scale_per_block(self) -> float:
        """The volume that fills one more block at the peak, in a large fleet."""
        vast = _VAST_BLOCKS * self.block.replicas / float(self.demand.load.max())
        return vast * self.block.replicas / float(self.demand.replicas(np.array([vast]))[0])

    def envelope(self) -> Envelope:
        """Bound the cost by that of a fleet with fractional replicas, plus what rounding up can add.

        Each pool rounds up by less than a replica, and their sum by less than a block. Rounding can
        also add or save starts, at most in every other hour. Unless deferred work fills it, the hour
        that saves a start is paid for.
        """
        vast = _VAST_BLOCKS * self.scale_per_block * (1 + self.spares)
        slope = float(self.costs(np.array([vast]))[0]) / vast
        hour, start, busy = self._unit_prices.sum(axis=0) * HOURS_PER_MONTH * self.block.servers
        rounding = (len(self.demand.load) + self.block.replicas - 1) / self.block.replicas
        starts = start * (rounding / 2 + bool(self.demand.deferred))
        spares = hour * self.spares / self.block.replicas
        saved = starts if self.demand.deferred else max(start - hour, 0) * rounding / 2
        return Envelope(slope, spares - saved, spares + starts + rounding * (hour + busy))

    def blocks_for(self, replicas: Floats) -> Floats:
        return np.ceil((replicas + self.spares) / self.block.replicas)

    def room(self, blocks: Floats) -> Floats:
        """The replicas that these blocks hold, beside the spares."""
        return blocks * self.block.replicas - self.spares

    def in_chunks(self, compute: Callable[..., Floats], *columns: Floats) -> Floats:
        """Compute over a few scales at a time, to keep the hourly arrays small."""
        size = max(_CHUNK_CELLS // self.demand.cells, 1)
        starts = range(0, max(len(columns[0]), 1), size)
        return np.concatenate([compute(*(c[i : i + size] for c in columns)) for i in starts], axis=-1)

    def busy_hours(self, served: Floats) -> Floats:
        """Server-hours at the safe load, given the scale of each pool that the fleet serves."""
        replicas: Floats = self.demand.load.mean(axis=1) @ served
        return replicas * (HOURS_PER_MONTH * self.block.servers / self.block.replicas)

    def _serving_all(self, scale: Floats, mean_blocks: Floats, starts_per_hour: Floats) -> Usage:
        served = np.broadcast_to(scale, (len(self.demand.load), len(scale)))
        servers = HOURS_PER_MONTH * self.block.servers
        return Usage(
            mean_blocks * servers, starts_per_hour * servers, self.busy_hours(served), np.zeros_like(served)
        )


def segments(low: float, high: float, edges: Floats) -> tuple[Floats, Floats]:
    """Cut the range at the edges, taking those that differ only by noise as one."""
    edges = np.sort(np.concatenate([[low, high], edges[(edges > low) & (edges < high)]]))
    edges = edges[np.append(True, edges[1:] > edges[:-1] * (1 + 4 * ROUNDING_NOISE))]
    return edges[:-1], edges[1:]


def just_above(start: Floats, end: Floats) -> Floats:
    """The first scale of each segment that is clear of the segment before it."""
    return np.minimum(np.where(start > 0, start * (1 + 2 * ROUNDING_NOISE), end * _ALMOST_ZERO), end)


class FixedFleet(Fleet):
    """Enough servers for the peak, all month."""

    def usage(self, scale: Floats, blocks: Floats) -> Usage:
        return self._serving_all(scale, blocks, np.zeros_like(blocks))

    def highest_scales(self, blocks: Floats) -> Floats:
        """The most traffic that each number of blocks serves."""
        room: Floats = np.maximum(self.room(blocks), 0)
        per_replica = self.scale_per_block / self.block.replicas * (1 - ROUNDING_NOISE)
        low, high = np.maximum(room - len(self.demand.load), 0) * per_replica, room * per_replica
        if len(self.demand.load) == 1:
            return high
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            fits = self.in_chunks(self.demand.replicas, middle) <= room
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        return low

    def pieces(self, low: float, high: float) -> Pieces:
        fewest, most = self.blocks(np.array([low, high]))
        blocks = np.arange(fewest, most + 1)
        end = np.clip(self.highest_scales(blocks), low, high)
        start = np.append(low, end[:-1])
        end[-1] = high
        return Pieces(start, end, self.cost(self.usage(start, blocks)), self.cost(self.usage(end, blocks)))

    def pieces_work(self, low: float, high: float) -> tuple[float, float]:
        pools = len(self.demand.load)
        return (high - low) / self.scale_per_block + pools, 1 if pools == 1 else _BISECTIONS * self.work


class AutoscaledFleet(Fleet):
    """Each hour's servers, and the time that each takes to start.

    Deferred work takes the free places on those servers. The rest runs on servers that are started
    for it, filled with replicas, and stopped when it is done.
    """

    def blocks(self, scale: Floats, hardware: Factor = 1.0, hosted: Factor = 1.0) -> Floats:
        def peak(scale: Floats) -> Floats:
            hourly, fits = self._hourly_blocks(scale)
            added = np.ceil(np.outer(self._deferred_blocks, remainder(scale, fits)) * (1 - ROUNDING_NOISE))
            most: Floats = (hourly + added).max(axis=0)
            return most

        return self.in_chunks(peak, scale)

    def costs(self, scale: Floats, hardware: Factor = 1.0, hosted: Factor = 1.0) -> Floats:
        return self.cost(self._usage(scale, *self.in_chunks(self._immediate_usage, scale)), hardware, hosted)

    def usage(self, scale: Floats, blocks: Floats) -> Usage:
        return self._usage(scale, *self.in_chunks(self._immediate_usage, scale))

    def _hourly_blocks(self, scale: Floats) -> tuple[Floats, Floats]:
        """The blocks that the immediate pools take, and the scale of deferred work that fits beside them."""
        replicas = self.demand.immediate_replicas(scale)
        hourly = self.blocks_for(replicas)
        idle = self.room(hourly) - replicas if self.demand.deferred else hourly
        return hourly, self.demand.deferred_scale(idle)

    def _immediate_usage(self, scale: Floats) -> Floats:
        hourly, fits = self._hourly_blocks(scale)
        return np.array([hourly.mean(axis=0), _mean_rise(hourly), fits])

    def _usage(self, scale: Floats, mean_blocks: Floats, starts: Floats, fits: Floats) -> Usage:
        rest = remainder(scale, fits)
        return self._serving_all(
            scale,
            mean_blocks + rest * self._deferred_blocks.mean(),
            starts + rest * _mean_rise(self._deferred_blocks) + (rest > 0) * self._runs_per_hour,
        )

    @cached_property
    def _deferred_blocks(self) -> Floats:
        """Today's deferred work, in blocks, with each hour's arrivals spread up to their deadline."""
        demand = self.demand
        spread = np.zeros(demand.period)
        for pool in demand.deferred:
            hours = min(demand.waits[pool] + 1, demand.period)
            spread += np.convolve(np.tile(demand.load[pool], 2), np.ones(hours) / hours)[demand.period :][
                : demand.period
            ]
        return spread / self.block.replicas

    @cached_property
    def _runs_per_hour(self) -> float:
        """How often a server must start for deferred work, however little of it there is."""
        if not self.demand.deferred:
            return 0
        wait = min(self.demand.waits[pool] for pool in self.demand.deferred)
        arrivals = np.resize(self.demand.load[self.demand.deferred].sum(axis=0), HOURS_PER_WEEK)
        runs, covered_to = 0, 0
        for hour in np.flatnonzero(arrivals).tolist():
            if hour >= covered_to:
                runs, covered_to = runs + 1, hour + wait
        return runs / len(arrivals)

    @property
    def _replicas_between_steps(self) -> int:
        """With one pool, only the replica that opens a block changes the cost."""
        return self.block.replicas if len(self.demand.load) == 1 else 1

    def pieces(self, low: float, high: float) -> Pieces:
        crossings = self.demand.crossings(low, high, -self.spares, self._replicas_between_steps)
        start, end = segments(low, high, crossings)
        immediate = self.in_chunks(self._immediate_usage, (start + end) / 2)
        if self.demand.deferred:
            kink = np.clip(immediate[2], start, end)
            start, end, immediate = np.append(start, kink), np.append(kink, end), np.tile(immediate, 2)
        start_cost = self.cost(self._usage(just_above(start, end), *immediate))
        return Pieces(start, end, start_cost, self.cost(self._usage(end, *immediate)))

    def pieces_work(self, low: float, high: float) -> tuple[float, float]:
        loads = self.demand.distinct_loads()
        return (high - low) * float(loads.sum()) / self._replicas_between_steps + len(loads) + 1, self.work


def remainder(scale: Floats, fits: Floats) -> Floats:
    """The scale of deferred work that is left when `fits` of it has been done."""
    return np.where(scale * (1 - ROUNDING_NOISE) > fits, scale - fits, 0)


def _mean_rise(hourly: Floats) -> Floats:
    """The mean increase from one hour to the next, around the period."""
    rise: Floats = (np.abs(np.diff(hourly, axis=0)).sum(axis=0) + np.abs(hourly[0] - hourly[-1])) / 2
    return rise / len(hourly)
