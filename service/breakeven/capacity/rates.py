"""The rates at which one replica meets an SLO at a given batch size, found by simulation."""

import hashlib
import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from breakeven.capacity.outcomes import Verdict
from breakeven.capacity.replica import Replica
from breakeven.capacity.workload import TracedWorkload
from breakeven.values import MAX_REPLICAS, Record

MARGIN = 1.015
"""A safe rate stays this far inside the rate at which its run missed: about one standard error."""

_HIGHEST_UTILIZATION = 0.99
"""Closer to capacity, no run of bounded length shows how long the queue gets."""

_STILL_STABLE = 1 - 1e-8
"""At capacity the queue has no steady state, so a `max_utilization` of 1 stops just past rounding error."""

_LADDER = (1, 0.87, 0.7, 0.5, 0.25, 0.06, 0.01, 0.001)
"""The shares of the highest allowed rate to try in turn: closest at the top, where most SLOs give way."""

_TRICKLE = 1e-13
"""The lowest rate over the most replicas."""

_TOLERANCE = 1.04
"""A search stops once a rate that meets and one that misses are within this ratio, and interpolates."""

_ROUGH_TOLERANCE = 1.1
_ROUGH_DISAGREEMENT = 0.2
"""A rough run with more excess than this is not worth repeating in full."""

_USUAL_SLOPE = 8.0
"""Of the excess against the rate's logarithm, near capacity."""

_REQUEST_BUDGET = 12_000_000
"""A second or two of simulation. Most questions take a fiftieth of it."""

_VERDICTS_KEPT = 1000
_UNNAMED = dict.fromkeys(Record.__struct_fields__)

_Excess = Callable[[float], float]
_Verdicts = dict[tuple[int, float, int, bool], Verdict]


class Edge(NamedTuple):
    """The highest safe rate at a batch size; 0 if there is none."""

    batch_size: int
    rate: float
    verdict: Verdict | None = None
    """Of the nearest run that missed the SLO; None when utilization sets the rate."""
    levelled: bool = False
    """True when a larger size is known to add nothing."""


def replicas_for(rate: float, safe_rate: float) -> int:
    """⌈rate / safe rate⌉, which rounding error does not push up."""
    return max(1, math.ceil(rate / safe_rate * (1 - 1e-9)))


class RateSearch:
    """Rough runs find the neighbourhood, and full runs on the same seed settle the rate.

    Verdicts are kept by content. Under Poisson traffic no run depends on the volume, so a question that
    differs only in volume is answered from them.
    """

    def __init__(self, replica: Replica, max_utilization: float, replicas: int | None) -> None:
        self.replica, self._replicas = replica, replicas
        self.max_utilization = min(max_utilization, _STILL_STABLE)
        self.peak = replica.workload.peak_rate
        self._verdicts = _verdicts_of(_digest(replica)) if replica.slo else {}
        self._asked: _Verdicts = {}
        self._requests = 0

    def allowed_rate(self, size: int) -> float:
        return self.max_utilization * self.replica.capacity(size)

    @property
    def is_spent(self) -> bool:
        return self._requests >= _REQUEST_BUDGET

    def verdict(self, size: int, rate: float, replicas: int | None = None, *, rough: bool = False) -> Verdict:
        """Unless `replicas` is given, the fleet is the one that would take the peak at this rate.

        Once the budget is spent, every run is rough. Kept verdicts are charged too, so that no answer
        depends on what was asked before.
        """
        key = (size, rate, replicas or self._fleet(rate), rough)
        if key not in self._asked:
            self._asked[key] = self.judge(*key[:3], rough=rough or self.is_spent)
            self._requests += self._asked[key].requests
        return self._asked[key]

    def judge(self, size: int, rate: float, replicas: int, *, rough: bool = False) -> Verdict:
        replica = self.replica
        assert replica.slo is not None
        key = (size, rate, 1 if replica.traffic.poisson else replicas, rough)
        if (found := self._verdicts.get(key)) is None:
            if len(self._verdicts) >= _VERDICTS_KEPT:
                self._verdicts.clear()
            found = replica.run(size, rate, replicas, rough=rough).against(replica.slo, replica.steps)
            self._verdicts[key] = found
        return found

    def highest(self, size: int) -> Edge:
        allowed = self.allowed_rate(size)
        if self.replica.slo is None:
            return Edge(size, allowed)
        top = min(allowed * MARGIN, _HIGHEST_UTILIZATION * self.replica.capacity(size))
        ladder = self._ladder(top)

        def rough(rate: float) -> float:
            return self.verdict(size, rate, rough=True).excess

        def full(rate: float) -> float:
            return self.verdict(size, rate).excess

        start = _first_met(
            rough, ladder, dips=self.replica.static and size > 1, waits=self.replica.max_wait_ms is None
        )
        if rough(start) > _ROUGH_DISAGREEMENT:
            return Edge(size, 0, self.verdict(size, start, rough=True))
        slope = _USUAL_SLOPE
        if rough(start) <= 0 and start < top:
            guess = _narrow(rough, start, min(rate for rate in ladder if rate > start), _ROUGH_TOLERANCE)
            start, slope = guess.crossing / MARGIN, guess.slope
        met, missed = _straddle(full, start, slope, ladder[-1], top)
        if missed is None:
            return Edge(size, min(allowed, top))
        if met is None:
            return Edge(size, 0, self.verdict(size, start))
        found = _narrow(full, met, missed, _TOLERANCE)
        rate = min(allowed, found.met, found.crossing / MARGIN)
        if self.replica.static and full(rate) > 0:  # batches fill too slowly just below
            rate = min(allowed, found.met)
        return Edge(size, rate, self.verdict(size, found.missed))

    def lowest(self, edge: Edge) -> float:
        """The rate below which static batches fill too slowly for the SLO; 0 if they never do.

        With a window, the worst rate is the one at which batches fill just as the window closes.
        """
        replica, size = self.replica, edge.batch_size
        if not replica.static or replica.slo is None or size == 1:
            return 0
        if not edge.rate:
            return math.inf
        fleet = self._fleet(edge.rate)

        def full(rate: float) -> float:
            return self.verdict(size, rate, fleet).excess

        just_fills = 1000 * size / replica.max_wait_ms if replica.max_wait_ms else math.inf
        suspects = (just_fills, just_fills * 0.7, just_fills * 0.4, edge.rate / 2, edge.rate / 16, _TRICKLE)
        for rate in sorted(suspects, reverse=True):
            if rate < edge.rate and full(rate) > 0:
                if full(edge.rate) > 0:
                    return edge.rate
                return min(edge.rate, _narrow(full, edge.rate, rate, _TOLERANCE).crossing * MARGIN)
        return 0

    def _fleet(self, rate: float) -> int:
        """The replicas that take the peak at this rate, cut to four bits so that close rates share a draw."""
        if self.replica.traffic.poisson:
            return 1
        needed = min(MAX_REPLICAS, replicas_for(self.peak, rate))
        spare_bits = max(0, needed.bit_length() - 4)
        return self._replicas or needed >> spare_bits << spare_bits

    def _ladder(self, top: float) -> list[float]:
        """Falling rates, down to one at which requests all but never meet."""
        floor = self.replica.capacity(1) / 2000
        if not self.replica.traffic.poisson:
            floor = min(floor, self.peak / 2000)  # only many replicas break up a burst
        return [top * share for share in _LADDER if top * share > floor] + [min(floor, top / 2000)]


def _first_met(excess: _Excess, ladder: list[float], *, dips: bool, waits: bool) -> float:
    """The first rate that meets the SLO, or else the one that comes closest.

    Static batches miss at both ends, and may meet it only in a dip between two rungs. When they wait
    until they are full, nothing below the dip is better.
    """
    for at, rate in enumerate(ladder):
        if excess(rate) <= 0:
            return rate
        if dips and waits and at and excess(rate) > excess(ladder[at - 1]):
            ladder = ladder[: at + 1]
            break
    at = min(range(len(ladder)), key=lambda index: excess(ladder[index]))
    high, best, low = ladder[max(0, at - 1)], ladder[at], ladder[min(len(ladder) - 1, at + 1)]
    for _ in range(3 if dips and excess(best) < 1 else 0):
        rates = (high, math.sqrt(high * best), best, math.sqrt(best * low), low)
        at = min((2, 1, 3), key=lambda index: excess(rates[index]))
        high, best, low = rates[at - 1 : at + 2]
        if excess(best) <= 0:
            break
    return best


def _straddle(
    excess: _Excess, start: float, slope: float, floor: float, top: float
) -> tuple[float | None, float | None]:
    """Stride to just past the expected crossing. Returns a rate that meets the SLO, and one that misses."""
    rate, rising = start, excess(start) <= 0
    stride = MARGIN * math.exp(min(0.1, abs(excess(start)) / slope))
    while rate != (top if rising else floor):
        before, rate = rate, min(top, rate * stride) if rising else max(floor, rate / stride)
        if (excess(rate) <= 0) != rising:
            return (before, rate) if rising else (rate, before)
        stride **= 2
    return (rate, None) if rising else (None, rate)


class _Bracket(NamedTuple):
    met: float
    crossing: float
    missed: float
    slope: float
    """Of the excess against the rate's logarithm."""


def _narrow(excess: _Excess, met: float, missed: float, tolerance: float) -> _Bracket:
    """Close in on the rate at which the excess is zero, by interpolation on a log scale."""
    while True:
        width, below, above = math.log(missed / met), max(-10, excess(met)), excess(missed)
        share = below / (below - above)
        if abs(width) <= math.log(tolerance):
            return _Bracket(met, met * math.exp(width * share), missed, (above - below) / width)
        end = min(0.5, max(0.25, 0.99 * math.log(tolerance) / abs(width)))
        rate = met * math.exp(width * min(1 - end, max(end, share)))
        met, missed = (rate, missed) if excess(rate) <= 0 else (met, rate)


@lru_cache(maxsize=128)
def _verdicts_of(digest: bytes) -> _Verdicts:
    """Threads may share the dict: a verdict follows from its key, so a race only repeats a run."""
    return {}


def _digest(replica: Replica) -> bytes:
    """All that a verdict depends on. Names, sources and the volume of traffic are left out."""
    profile, workload = replica.profile, replica.workload
    content = (
        replace(
            profile,
            **_UNNAMED,
            engine=None,
            model=profile.model and replace(profile.model, **_UNNAMED),
            accelerator=profile.accelerator and replace(profile.accelerator, **_UNNAMED),
        ),
        (workload.input_tokens, workload.input_tokens_cv, workload.cache_read_tokens),
        (workload.output_tokens, workload.output_tokens_cv, workload.arrival_cv),
        (replica.slo, replica.steps, replica.max_wait_ms, replica.traffic.peak_over_run_rate),
        workload.requests.sha256 if isinstance(workload, TracedWorkload) else None,
    )
    return hashlib.blake2b(msgspec.msgpack.encode(content, enc_hook=float)).digest()
