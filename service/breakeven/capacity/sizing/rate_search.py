"""The highest rate at which one replica meets an SLO, at one batch size and in one size of fleet.

Only the rates of a fixed grid are simulated, and the answer is interpolated between two of them. The grid
does not depend on the SLO or on the volume, so a looser SLO cannot give a lower rate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from scipy.special import gammaincinv

from breakeven.capacity.simulation.outcome import Metric, SloCheck
from breakeven.capacity.simulation.simulator import Load, Simulator

SAFETY_MARGIN = 1.02
"""A safe rate stays this far inside the rate at which its run just met the SLO: 2 to 5 standard errors."""

COARSE_STRIDE = 16
_FINEST_STRIDE = 2
_GRID_POINTS_A_DOUBLING = 64
"""So rates a coarse stride apart differ by 19%, and those the finest stride apart by 2%."""

_HIGHEST_UTILIZATION = 0.99
"""Closer to capacity, no run of bounded length shows how long the queue gets."""

_STILL_STABLE = 1 - 1e-8
"""At capacity the queue has no steady state, so a `max_utilization` of 1 stops just short of it."""

_IDLE_UTILIZATION = 0.0005
"""Requests then meet more rarely than the highest percentile that an SLO can name."""

_STRAIGHT_ENOUGH = 1.0
"""Over a rise in the excess of up to this much, a straight line finds its zero to within about 0.5%."""

_STEEP_SLOTS = 4
"""With this many slots the excess mostly rises too fast for a coarse stride, so a search starts at half of
one. It starts at a quarter when the slots of several replicas are pooled."""

_GUESS_CORRECTION = 1.08
"""A batch that is not full is quicker, and a short wait may meet the SLO, so a first guess runs low."""

_FURTHEST_LEAP = 2
"""A leap is at most this many times as long as all those before it."""

_NEAR_MISS = 0.2
"""A rough run with more excess than this is not worth repeating in full."""

_ROUGH_RATE_ERROR, _ROUGH_EXCESS_ERROR = 0.01, 0.01
"""A rough search's standard errors, in 16 samples. The second counts where load hardly moves the excess."""


class RateAtSize(NamedTuple):
    """The safe rate of one replica at a batch size, which is 0 if no rate meets the SLO."""

    batch_size: int
    rate: float
    limited_by: Metric | None = None
    """The limit of the SLO that sets the rate. It is None when `max_utilization` does."""
    usual_peak: int = 0
    """When the SLO sets the rate, every batch size from this one up has about the same rate."""
    rough_error: float = 0
    """The relative standard error that a rough search has here."""
    ample_size: float = math.inf
    """When the SLO sets the rate, the run just above it shows no need for a larger batch size than this."""

    @property
    def is_level(self) -> bool:
        """Whether the batch so seldom holds a request back that no larger one serves more."""
        return 0 < self.usual_peak < self.batch_size or self.ample_size <= self.batch_size


@dataclass(frozen=True)
class RateGrid:
    """The rates to try, by index. The ends are the least and the most that a replica may be given."""

    least: float
    most: float

    @property
    def first(self) -> int:
        return math.floor(self._index(self.least) / COARSE_STRIDE) * COARSE_STRIDE

    @property
    def last(self) -> int:
        return math.ceil(self._index(self.most) / COARSE_STRIDE) * COARSE_STRIDE

    def rate(self, index: int) -> float:
        return max(self.least, min(self.most, math.exp2(index / _GRID_POINTS_A_DOUBLING)))

    def nearest(self, rate: float, stride: int) -> int:
        """The multiple of the stride that is nearest to this rate."""
        if rate >= self.most:
            return math.ceil(self._index(self.most) / stride) * stride
        return round(self._index(max(rate, self.least)) / stride) * stride

    def _index(self, rate: float) -> float:
        return _GRID_POINTS_A_DOUBLING * math.log2(rate)


class Bracket(NamedTuple):
    """Two indices a stride apart, of which the lower meets the SLO. One is None at an end of the grid."""

    met: int | None
    missed: int | None
    stride: int


Checker = Callable[[int], SloCheck]


class RateSearch:
    """Rough runs find the two rates on either side of the SLO, and full runs settle the answer."""

    def __init__(self, simulator: Simulator, max_utilization: float, most_rate: float = math.inf) -> None:
        self._simulator, self._slo = simulator, simulator.replica.slo
        self.most_rate = most_rate
        """Above this rate, a replica would get fewer cache hits than the simulator's does."""
        self.max_utilization = min(max_utilization, _STILL_STABLE)
        self._highest_found = 0.0

    @property
    def idle_rate(self) -> float:
        """A rate at which nearly every request runs alone."""
        return _IDLE_UTILIZATION * self._simulator.capacity(1)

    def allowed_rate(self, size: int) -> float:
        return min(self.most_rate, self.max_utilization * self._simulator.capacity(size))

    def highest(
        self, size: int, replicas: int, *, rough: bool = False, below: float = math.inf
    ) -> RateAtSize:
        allowed = min(below, self.allowed_rate(size))
        if self._slo is None:
            return RateAtSize(size, allowed)
        most = self._with_margin(size, allowed)
        grid = RateGrid(min(self.idle_rate, most / 2), most)

        def checker(rough: bool) -> Checker:
            return lambda index: self._simulator.check(Load(size, grid.rate(index), replicas), rough=rough)

        check = checker(rough=True)
        bracket = self._rough_bracket(size, replicas, grid, check)
        ends = [end for end in (bracket.met, bracket.missed) if end is not None]
        if (not rough or bracket.met is None) and check(ends[0]).excess < _NEAR_MISS:
            # If full runs put the answer outside the bracket, it is most likely past the nearer end.
            start = ends[-1] if _crossing(check(ends[0]), check(ends[-1]))[0] > 1 / 2 else ends[0]
            check = checker(rough=False)
            bracket = find_bracket(grid, check, start, bracket.stride)

        if bracket.missed is None:
            self._highest_found = max(self._highest_found, min(allowed, most))
            return RateAtSize(size, min(allowed, most), rough_error=_ROUGH_RATE_ERROR)
        if bracket.met is None:
            return RateAtSize(size, 0, check(bracket.missed).tightest)
        found = _interpolate(
            size, *((grid.rate(index), check(index)) for index in (bracket.met, bracket.missed))
        )
        self._highest_found = max(self._highest_found, found.rate)
        return found._replace(rate=min(allowed, found.rate / SAFETY_MARGIN))

    def is_safe(self, load: Load) -> bool:
        """Whether one full run at this rate, with the margin, meets the SLO."""
        if load.rate > self.allowed_rate(load.batch_size):
            return False
        tried = load._replace(rate=self._with_margin(load.batch_size, load.rate))
        return self._simulator.check(tried).met

    def _with_margin(self, size: int, rate: float) -> float:
        return min(rate * SAFETY_MARGIN, _HIGHEST_UTILIZATION * self._simulator.capacity(size))

    def _rough_bracket(self, size: int, replicas: int, grid: RateGrid, check: Checker) -> Bracket:
        """Start where the SLO's share of Poisson arrivals would find every slot taken. Any start will do."""
        assert self._slo is not None
        slots = size * self._simulator.replica.balancer.replicas_in_a_run(replicas)
        busy_share = _busy_share(slots, self._slo.percentile)
        guess = min(
            busy_share * self._simulator.capacity(size) * _GUESS_CORRECTION, self._highest_found or math.inf
        )
        stride = COARSE_STRIDE // (4 if slots > size else 2 if size >= _STEEP_SLOTS else 1)
        return find_bracket(grid, check, grid.nearest(guess, stride), stride)


@lru_cache(maxsize=4096)
def _busy_share(slots: int, percentile: float) -> float:
    """The utilization at which this percentile of Poisson arrivals would just find a free slot."""
    return float(gammaincinv(slots, 1 - percentile / 100)) / slots


def find_bracket(grid: RateGrid, check: Checker, start: int, stride: int) -> Bracket:
    """Leap from the start until the SLO's verdict changes, then narrow the gap until it is small enough.

    Each rate that is tried is near where a straight line through two others meets the SLO.
    """
    first, last, at, leap = grid.first, grid.last, start, stride
    rising = check(start).met
    while at != (last if rising else first):
        before, at = at, min(last, at + leap) if rising else max(first, at - leap)
        if check(at).met != rising:
            break
        left = (_crossing(check(before), check(at))[0] - 1) * leap
        furthest = _FURTHEST_LEAP * abs(at - start)
        leap = stride * math.ceil(min(left, furthest) / stride) if left > 0 else abs(at - start)
    else:
        return Bracket(at, None, stride) if rising else Bracket(None, at, stride)

    met, missed = min(before, at), max(before, at)
    while missed - met > stride or (
        missed - met > _FINEST_STRIDE and _rise(check(met), check(missed)) > _STRAIGHT_ENOUGH
    ):
        if missed - met <= stride:
            stride //= 2
            continue
        strides = (missed - met) // stride
        share = min(max(_crossing(check(met), check(missed))[0], 1 / 4), 3 / 4)
        middle = met + max(1, min(strides - 1, round(share * strides))) * stride
        met, missed = (middle, missed) if check(middle).met else (met, middle)
    return Bracket(met, missed, stride)


def _crossing(start: SloCheck, other: SloCheck) -> tuple[float, Metric | None]:
    """Where the verdict at the start changes, on straight lines to the other check, and the limit that
    changes it. The start is at 0 and the other at 1. It is infinite if the lines never get there."""
    crossings: list[tuple[float, Metric | None]] = []
    for metric, excess in (other if start.met else start).excesses.items():
        begin = start.excesses.get(metric, 0)
        change = (excess if start.met else other.excesses.get(metric, 0)) - begin
        if start.met or begin > 0:
            is_closing = change > 0 if start.met else change < 0
            crossings.append((-begin / change if is_closing else math.inf, metric))
    return (min if start.met else max)(crossings, default=(math.inf, None))


def _rise(met: SloCheck, missed: SloCheck) -> float:
    """The largest rise in the excess of any limit that is missed."""
    return max(
        excess - met.excesses.get(metric, 0) for metric, excess in missed.excesses.items() if excess > 0
    )


def _interpolate(size: int, lower: tuple[float, SloCheck], higher: tuple[float, SloCheck]) -> RateAtSize:
    """The first rate at which the excess of some limit reaches 0, on a straight line in the rate's
    logarithm."""
    (met_rate, met), (missed_rate, missed) = lower, higher
    share, metric = _crossing(met, missed)
    width = math.log(missed_rate / met_rate)
    error = max(_ROUGH_RATE_ERROR, _ROUGH_EXCESS_ERROR * width / _rise(met, missed))
    rate = met_rate * math.exp(share * width)
    return RateAtSize(size, rate, metric, missed.usual_peak, error, missed.ample_size)
