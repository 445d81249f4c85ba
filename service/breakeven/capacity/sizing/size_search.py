"""What the searches for a continuous and for a static batch size have in common."""

import bisect
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from propcache.api import cached_property

from breakeven.capacity.safe_rates import ROUNDING_NOISE, SafeRates, replicas_for
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.allowed_sizes import AllowedSizes
from breakeven.capacity.sizing.fleet_search import FleetAtSize, FleetSearch
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN, RateSearch
from breakeven.values import MAX_REPLICAS

_SIZE_RESOLUTION = 1.03
"""Two sizes within this ratio have safe rates that differ by less than a run can tell."""

_MOST_FINALISTS = 6
"""Only this many sizes get full runs, however many the rough ones fail to tell apart."""

_FLEET_TOLERANCE = 1.12
"""A size that is only shown gets full runs if rough ones leave its fleet in doubt by more than this."""

_LEVEL_SHARE = 0.99
WELL_BEFORE = 0.75
"""Capacity has levelled off at 99% of its best, if that comes before three quarters of the best size.
Closer to it, the last 1% is worth the few more slots."""


@dataclass(frozen=True)
class Choice:
    batch_size: int
    replicas: int
    safe_rate: float
    """That of one replica at this batch size."""
    limited_by: str
    safe_rates: SafeRates
    """What fleets of each size serve, if the batch size may grow to `size_at_safe_rate` with the load."""
    size_at_safe_rate: int


class SizeSearch(ABC):
    """Finds the fewest replicas that any allowed batch size needs, and then the size to run on them."""

    def __init__(
        self, simulator: Simulator, rates: RateSearch, sizes: AllowedSizes, fleets: FleetSearch
    ) -> None:
        self.simulator, self.replica = simulator, simulator.replica
        self.rates, self.sizes, self.fleets = rates, sizes, fleets
        self.peak = self.replica.workload.peak_rate
        self._finalists: list[int] = []
        """The sizes that rough runs ranked highest, in order."""

    @cached_property
    def best(self) -> FleetAtSize:
        """The size with the highest safe rate, or one so near to it that the choice is the same."""
        if self.replica.slo is None:
            return self.fleets.exact(self._size_of_most_capacity)
        ranked = sorted(self._contenders(), key=lambda size: (-self.fleets.rough(size).rate, -size))
        self._finalists = ranked[:_MOST_FINALISTS]
        best = self.fleets.exact(self._likely_choice(self.fleets.rough(ranked[0])))
        for size in self._finalists:
            most = self.fleets.likely_rates(size, best).most
            if best.replicas is None or (most and replicas_for(self.peak, most) < best.replicas):
                best = max(best, self.fleets.exact(size), key=lambda fleet: fleet.rate)
        return best

    def _likely_choice(self, leader: FleetAtSize) -> int:
        """The size that gets full runs first. Others get them only if they could change the answer."""
        return leader.batch_size

    def choose(self, replicas: int | None = None) -> Choice | None:
        """A size that meets the SLO at its real load, on these replicas or else on the fewest."""
        if not self.sizes.all:
            return None
        while True:
            choice = (replicas and self._choose_on(replicas)) or self._choose_fewest()
            if choice is None or not self._take_better_size(choice):
                break
        if replicas is None or choice is None or choice.replicas == replicas:
            return choice
        is_enough = choice.replicas < replicas and self._serves(choice.batch_size, replicas)
        return self._choice(choice.batch_size, replicas, choice.limited_by) if is_enough else None

    def fits(self, size: int, replicas: int) -> bool:
        """Whether these replicas are enough for this size's safe rate. Rough runs settle clear cases."""
        if replicas_for(self.peak, self.rates.allowed_rate(size)) > replicas:
            return False
        least, most = self.fleets.likely_rates(size, self.best)
        if size in self.fleets.settled or least < self.peak / replicas <= most:
            return self.fleets.exact(size).fits(replicas)
        return self.peak / replicas <= least

    def replicas_for_slo(self, size: int, fewest: int) -> int | None:
        """The fleet that a size needs, given the fewest replicas that any size does."""
        if self.fits(size, fewest):
            return self._first_confirmed(size, fewest, rough=False)
        found = self.fleets.rough(size)
        if found.rate:
            least, most = self.fleets.likely_rates(size, self.best)
            if least and replicas_for(self.peak, least) > _FLEET_TOLERANCE * replicas_for(self.peak, most):
                found = self.fleets.exact(size)
        needed = self.fleets.settled.get(size, found).replicas
        return needed and self._first_confirmed(size, max(needed, fewest + 1), rough=True)

    def at_other_volumes(self, choice: Choice) -> Choice:
        """The choice with the very highest safe rates, which may save a replica only in a larger fleet."""
        leaders = map(self.fleets.exact, self._finalists[:1] if self.fleets.knows_every_fleet else ())
        return self._choice(choice.batch_size, choice.replicas, choice.limited_by, *leaders)

    def safe_rates_of_every_fleet(self, choice: Choice) -> SafeRates:
        """A choice's safe rates are known near its own fleet. An evening balancer lets them be extended."""
        found = self.fleets.every_fleet(choice.size_at_safe_rate)
        return found if found and found.replicas_for(self.peak) == choice.replicas else choice.safe_rates

    @abstractmethod
    def holds_at_any_volume(self) -> bool:
        """Whether the safe rates that were found for today's volume also size every other."""

    @abstractmethod
    def _contenders(self) -> Iterable[int]:
        """Sizes among which one has the highest safe rate, as far as rough runs can tell."""

    @abstractmethod
    def _choose_fewest(self) -> Choice | None: ...

    @abstractmethod
    def _choose_on(self, replicas: int) -> Choice | None: ...

    def _take_better_size(self, choice: Choice) -> bool:
        """Whether a size that rough runs ranked lower proves better, so that the choice is made again."""
        too_high = self._rate_that_overturns(choice)
        for size in self._finalists:
            if self.fleets.likely_rates(size, self.best).most > too_high:
                self.fleets.exact(size)
        settled = (fleet for size, fleet in self.fleets.settled.items() if self._rough_rate(size))
        better = max(settled, key=lambda fleet: fleet.rate, default=self.best)
        if better.rate <= self.best.rate:
            return False
        self.best = better
        return True

    def _rate_that_overturns(self, choice: Choice) -> float:
        """A size with a higher safe rate than this changes the choice, even if it saves no replica."""
        return math.inf

    def _serves(self, size: int, replicas: int, *, rough: bool = False) -> bool:
        """Whether the fleet meets the SLO at its real load."""
        if replicas_for(self.peak, self.rates.allowed_rate(size)) > replicas:
            return False
        load = Load(size, self.peak / replicas, replicas)
        return self.replica.slo is None or self.simulator.check(load, rough=rough).met

    def _first_confirmed(self, size: int, replicas: int, *, rough: bool = False) -> int | None:
        """The fewest replicas, from these up, that pass their own run. Only rarely does it take more."""
        too_few, enough = replicas - 1, replicas
        while enough <= MAX_REPLICAS and not self._serves(size, enough, rough=rough):
            too_few, enough = enough, enough + max(1, replicas // 50, enough - replicas)
        if enough > MAX_REPLICAS:
            return None
        between = range(too_few + 1, enough, max(1, enough // 50))
        at = bisect.bisect_left(between, True, key=lambda count: self._serves(size, count, rough=rough))
        return between[at] if at < len(between) else enough

    def _choice(self, size: int, replicas: int, limited_by: str, *others: FleetAtSize) -> Choice:
        """The choice gets the best size's safe rates if that needs these replicas too, and else its own."""
        own, load = self.fleets.exact(size), self.peak / replicas
        for fullest in sorted((self.best, own, *others), key=lambda fleet: -fleet.rate):
            if fullest.safe_rates and fullest.replicas == replicas:
                is_enough = own.rate * SAFETY_MARGIN >= fullest.rate * (1 - ROUNDING_NOISE)
                at_safe_rate = size if is_enough else fullest.batch_size
                return Choice(
                    size, replicas, max(own.rate, load), limited_by, fullest.safe_rates, at_safe_rate
                )
        return Choice(size, replicas, max(own.rate, load), limited_by, SafeRates.constant(load), size)

    @property
    def _size_of_most_capacity(self) -> int:
        return self.sizes.of_most_capacity

    def _levelled_size(self, replicas: int) -> int:
        """The best size, or a much smaller one that has nearly its rate and fits the same replicas."""
        best = self.best.found
        if self.replica.workload.volume.ends_sooner_if_faster:
            return best.batch_size
        sizes = self.sizes.carrying(max(_LEVEL_SHARE * best.rate, self.peak / replicas))
        size = next((size for size in sizes if size >= best.usual_peak), best.batch_size)
        return (
            size if size <= WELL_BEFORE * best.batch_size and self.fits(size, replicas) else best.batch_size
        )

    def _climb(self, sizes: list[int], ratio: float, seeds: Iterable[int] = ()) -> set[int]:
        """Try sizes that are this ratio apart, then halve the gaps on either side of the best so far.

        It returns the sizes that were worth a rough search.
        """
        rates: dict[int, float] = {}
        passed_over: set[int] = set()
        wanted = {*_geometric_sizes(sizes, ratio), *set(seeds).intersection(sizes)} if sizes else set()
        while wanted:
            for size in self._in_order_to_try(wanted):
                if self._can_beat(size, rates):
                    rates[size] = self._rough_rate(size)
                else:
                    passed_over.add(size)
            tried = sorted({*rates, *passed_over})
            peaks, wanted = self._peaks(rates), set()
            for low, high in pairwise(tried):
                between = sizes[bisect.bisect_right(sizes, low) : bisect.bisect_left(sizes, high)]
                if between and peaks & {low, high} and high > low * _SIZE_RESOLUTION:
                    wanted.add(between[len(between) // 2])
        return {size for size, rate in rates.items() if rate}

    def _peaks(self, rates: dict[int, float]) -> set[int]:
        """The sizes beside which a better one may lie."""
        return {max(rates, key=rates.__getitem__)}

    def _in_order_to_try(self, sizes: set[int]) -> list[int]:
        """The largest come first, since their rates rule out the sizes that lack the capacity."""
        return sorted(sizes, reverse=True)

    def _can_beat(self, size: int, rates: dict[int, float]) -> bool:
        return self.rates.allowed_rate(size) > _LEVEL_SHARE * max(rates.values(), default=0)

    def _rough_rate(self, size: int) -> float:
        return self.fleets.rough(size).rate


def _geometric_sizes(sizes: list[int], ratio: float) -> set[int]:
    """The first of the sizes, the last, and enough others to climb by about this ratio."""
    count = max(1, math.ceil(math.log(sizes[-1] / sizes[0], ratio)))
    wanted = (round(sizes[0] * (sizes[-1] / sizes[0]) ** (at / count)) for at in range(count + 1))
    return {sizes[bisect.bisect_left(sizes, size)] for size in wanted}
