"""The replicas that one batch size needs, when a replica's safe rate may depend on how many there are."""

import bisect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from breakeven.capacity.safe_rates import SafeRates, replicas_for
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN, RateAtSize, RateSearch

_LEAP_WHEN_NOTHING_MEETS = 6
"""A fleet eight times as large may break up the bursts that this one cannot serve at any rate."""

_OWN_SHARE_OF_ERROR = 1 / 3
"""About this much of a rough rate's error is not shared with the sizes near it."""

_LIKE_SIZES = 1.3
"""Sizes within this ratio that one limit holds back gain the same from a larger fleet, to about 1%."""

_SMALL_GAIN = 1.035
"""A gain that is this small for one size is the same for any other, to about 1%."""

_NEXT_TO_NOTHING = 1e-20
"""`SafeRates` must rise with the fleet, so this stands for 0 in a fleet that meets the SLO at no rate."""


@dataclass(frozen=True)
class FleetAtSize:
    """What one batch size needs for the peak. When no fleet meets the SLO, there are no safe rates."""

    found: RateAtSize
    """Its rate is that of a replica in the fleet that the peak needs."""
    safe_rates: SafeRates | None
    replicas: int | None

    @classmethod
    def alike_in_any_fleet(cls, found: RateAtSize, peak: float) -> "FleetAtSize":
        if not found.rate:
            return cls(found, None, None)
        return cls(found, SafeRates.constant(found.rate), replicas_for(peak, found.rate))

    @property
    def batch_size(self) -> int:
        return self.found.batch_size

    @property
    def rate(self) -> float:
        return self.found.rate

    def fits(self, replicas: int) -> bool:
        return self.replicas is not None and self.replicas <= replicas


class LikelyRates(NamedTuple):
    least: float
    most: float


class FleetSearch:
    """Finds, and remembers, the fleet that each batch size needs for the peak."""

    def __init__(self, replica: Replica, rates: RateSearch, replicas: int | None = None) -> None:
        """With `replicas`, every rate is that of a replica in about so large a fleet, whatever the peak."""
        self._balancer, self._rates, self._peak = replica.balancer, rates, replica.workload.peak_rate
        self._highest = cache(rates.highest)
        self.are_alike = replica.slo is None or (
            replica.traffic.is_poisson and not replica.balancer.evens_the_load
        )
        """Whether a replica has the same safe rate in a fleet of any size."""
        self.knows_every_fleet = self.are_alike or replica.balancer.evens_the_load
        """If not, safe rates are found only for the fleets next to the one that the peak needs."""
        self.given_replicas = replicas
        self.only_fleet = 1 if self.are_alike else replicas and self._fleets_around(replicas)[-1]
        self.settled: dict[int, FleetAtSize] = {}
        """The sizes that have had full runs."""
        self._rough: dict[int, FleetAtSize] = {}
        self._simulated: dict[int, dict[int, RateAtSize]] = {}
        """The rough rates that runs have given, by batch size and then by fleet."""

    def rough(self, size: int) -> FleetAtSize:
        if size not in self._rough:
            self._rough[size] = self._search(size, rough=True)
        return self._rough[size]

    def exact(self, size: int) -> FleetAtSize:
        if size not in self.settled:
            self.settled[size] = self._search(size, rough=False)
        return self.settled[size]

    def likely_rates(self, size: int, settled: FleetAtSize) -> LikelyRates:
        """The range in which a full search would find the rate, going by a rough one.

        Rough runs play the same requests, so sizes with like rates share most of their error. A size that is
        already settled shows that part, and it is taken out.
        """
        if known := self.settled.get(size):
            return LikelyRates(known.rate, known.rate)
        rough, reference = self.rough(size).found, self.rough(settled.batch_size).rate
        rate, error = rough.rate, 2 * rough.rough_error
        if rough.limited_by and settled.rate and reference and abs(rate / reference - 1) < 2 * error:
            rate, error = rate * settled.rate / reference, error * _OWN_SHARE_OF_ERROR
        return LikelyRates(rate / (1 + error), min(rate * (1 + error), self._rates.allowed_rate(size)))

    def may_gain(self, size: int, settled: FleetAtSize, gains: Mapping[int, float]) -> bool:
        """Whether a size may serve some multiple of what a settled one does. `gains` has them by replicas.

        Each takes at most one full run, in the nearest simulated fleet, where a search would take several.
        """
        rough, reference = self.rough(size).found, self.rough(settled.batch_size).rate
        least_gains: dict[int, float] = {}
        for replicas, gain in sorted(gains.items(), key=lambda each: each[1]):
            if rough.rate * (1 + 2 * rough.rough_error) >= gain * reference:
                distances = {fleet: abs(fleet - replicas) for fleet in self._fleets_around(replicas)[::-1]}
                least_gains.setdefault(self.only_fleet or min(distances, key=distances.__getitem__), gain)
        for fleet, gain in least_gains.items():
            rate = self._highest(settled.batch_size, fleet, rough=False).rate
            if not rate or self._rates.is_safe(Load(size, gain * rate, fleet)):
                return True
        return False

    def around(self, size: int, replicas: int) -> SafeRates:
        """The safe rates of this fleet and of the one with a replica fewer. They may be 0.

        If a replica serves clearly more in the smaller simulated fleet, those between cannot count on that.
        """
        fleets = (1,) if self.are_alike else self._fleets_around(replicas)
        rates = [self._highest(size, each, rough=False).rate for each in fleets]
        return SafeRates(
            fleets, tuple(rates[-1] if rate > SAFETY_MARGIN * rates[-1] else rate for rate in rates)
        )

    def _fleets_around(self, replicas: int) -> tuple[int, ...]:
        """The largest simulated fleet that has fewer replicas, and the next."""
        fleets = fleet_sizes_up_to(self._balancer.largest_fleet)
        at = bisect.bisect_left(fleets, replicas)
        return tuple(fleets[max(0, at - 1) : at + 1])

    def every_fleet(self, size: int) -> SafeRates | None:
        """The safe rates of fleets of all sizes, under a balancer that evens the load."""
        if self.are_alike or not self._balancer.evens_the_load:
            return None
        return _every_fleet(
            partial(self._highest, size, rough=False), fleet_sizes_up_to(self._balancer.largest_fleet)
        )

    def _search(self, size: int, *, rough: bool) -> FleetAtSize:
        rate_in_fleet = (
            partial(self._rough_rate, size) if rough else partial(self._highest, size, rough=False)
        )
        if self.only_fleet:
            return FleetAtSize.alike_in_any_fleet(rate_in_fleet(self.only_fleet), self._peak)
        highest_found = max((fleet.rate for fleet in self._rough.values()), default=0)
        # A size seldom beats by much the rates that others have shown.
        guess = self._peak / min(self._rates.allowed_rate(size), highest_found or math.inf)
        if not rough and guess > 1:
            guess = self.rough(size).replicas or guess
        return _bracket_fleets(
            rate_in_fleet, fleet_sizes_up_to(self._balancer.largest_fleet), self._peak, guess
        )

    def _rough_rate(self, size: int, fleet: int) -> RateAtSize:
        """A size that was simulated in one fleet may take its gain in another from other sizes."""
        own = self._simulated.setdefault(size, {})
        for known_fleet, known in own.items():
            if known.limited_by and (gain := self._likely_gain(known, known_fleet, fleet)):
                return known._replace(rate=min(known.rate * gain, self._rates.allowed_rate(size)))
        own[fleet] = self._highest(size, fleet, rough=True)
        return own[fleet]

    def _likely_gain(self, known: RateAtSize, known_fleet: int, fleet: int) -> float | None:
        """That of the nearest size that has runs in both fleets, if it is small or the sizes are alike."""
        size = known.batch_size
        for other in sorted(self._simulated, key=lambda other: abs(other - size)):
            here, there = (self._simulated[other].get(each) for each in (known_fleet, fleet))
            if here and there and here.rate and here.limited_by and there.limited_by:
                gain = there.rate / here.rate
                is_near = 1 / _LIKE_SIZES <= other / size <= _LIKE_SIZES
                is_alike = is_near and here.limited_by == known.limited_by
                if is_alike or 1 / _SMALL_GAIN <= gain <= _SMALL_GAIN:
                    return gain
        return None


@cache
def fleet_sizes_up_to(largest: int) -> list[int]:
    """The fleets that are simulated: 1, 2, 3, 4, 6, 8, 12 and so on. Those between them are interpolated."""
    sizes = (1, *(factor << power for power in range(largest.bit_length()) for factor in (2, 3)))
    return [size for size in sizes if size <= largest]


def _every_fleet(rate_in_fleet: Callable[[int], RateAtSize], fleets: list[int]) -> SafeRates | None:
    """The safe rates of all the fleets, up to the first that `max_utilization` limits."""
    rates: dict[int, float] = {}
    for replicas in fleets:
        found = rate_in_fleet(replicas)
        if replicas * found.rate > max((count * rate for count, rate in rates.items()), default=0):
            rates[replicas] = found.rate
        elif not any(rate > _NEXT_TO_NOTHING for rate in rates.values()):
            rates[replicas] = _NEXT_TO_NOTHING
        if found.limited_by is None:
            break
    return SafeRates(tuple(rates), tuple(rates.values())) if max(rates.values()) > _NEXT_TO_NOTHING else None


def _bracket_fleets(
    rate_in_fleet: Callable[[int], RateAtSize], fleets: list[int], peak: float, guess: float
) -> FleetAtSize:
    """Find the two neighbouring fleets of which only the larger serves the peak, starting from a guess."""
    found: dict[int, RateAtSize] = {}
    short, enough = -1, len(fleets)
    at = bisect.bisect_left(fleets, guess)
    while enough - short > 1:
        at = max(short + 1, min(enough - 1, at))
        rate = (found.setdefault(at, rate_in_fleet(fleets[at]))).rate
        short, enough = (short, at) if rate and replicas_for(peak, rate) <= fleets[at] else (at, enough)
        at = bisect.bisect_left(fleets, peak / rate) if rate else at + _LEAP_WHEN_NOTHING_MEETS
    if short < 0 or enough == len(fleets):
        return FleetAtSize.alike_in_any_fleet(found[max(short, 0)], peak)
    rates = found[short].rate or _NEXT_TO_NOTHING, found[enough].rate
    safe_rates = SafeRates((fleets[short], fleets[enough]), rates)
    each = peak / float(safe_rates.replicas_used_by(peak))
    return FleetAtSize(found[enough]._replace(rate=each), safe_rates, int(safe_rates.replicas_for(peak)))
