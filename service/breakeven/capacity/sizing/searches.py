"""Sets up the searches for a question: for its kind of batching, and for the cache hits that it gets.

A busier replica keeps more conversations alive and so hits less, which lowers its safe rate. The two are
found together, by trying the hits of one rate after another.
"""

import math
from collections.abc import Callable

from breakeven.capacity.simulation.cache_hits import Simulators, fitting_over_alive
from breakeven.capacity.simulation.simulator import Simulator
from breakeven.capacity.sizing.allowed_sizes import AllowedSizes
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.continuous import ContinuousSizeSearch
from breakeven.capacity.sizing.fleet_search import FleetSearch
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN, RateSearch
from breakeven.capacity.sizing.size_search import SizeSearch
from breakeven.capacity.sizing.static import StaticRateSearch, StaticSizeSearch

_SEARCHES: dict[str, tuple[type[RateSearch], type[SizeSearch]]] = {
    "continuous": (RateSearch, ContinuousSizeSearch),
    "static": (StaticRateSearch, StaticSizeSearch),
}

_RATE_RESOLUTION = 1.01


def search_for_fleet(simulators: Simulators, constraints: Constraints, replicas: int | None) -> SizeSearch:
    """The search whose hits are those of the best size at its safe rate, on these replicas or the fewest.

    Unless routing is sticky, more replicas mean fewer hits, so the fleet grows until it is enough for them.
    """
    same_replica, count = simulators.with_all_hits.replica.balancer.chance_of_same_replica, replicas or 1
    while True:
        search = _at_the_safe_rate(simulators, constraints, count, lambda each: each.best.rate)
        needed = search.best.replicas if simulators.can_miss and search.sizes.all and not replicas else None
        if needed is None or same_replica(needed) >= same_replica(count):
            return search
        count = needed


def search_for_size(
    simulators: Simulators, constraints: Constraints, batch_size: int, replicas: int
) -> SizeSearch:
    """The search whose hits are those of this batch size at its safe rate, on these replicas."""

    def safe_rate(search: SizeSearch) -> float:
        safe_rates = search.fleets.around(search.replica.running_limit(batch_size), replicas)
        return float(safe_rates.served_by(replicas)) / replicas

    return _at_the_safe_rate(simulators, constraints, replicas, safe_rate, batch_size)


def _at_the_safe_rate(
    simulators: Simulators,
    constraints: Constraints,
    replicas: int,
    safe_rate: Callable[[SizeSearch], float],
    batch_size: int | None = None,
) -> SizeSearch:
    """Bisect for the rate that equals the safe rate at its own hits.

    With the hits of any rate, the lower of that rate and the safe rate can be served, and nothing above the
    higher can. So each trial moves both ends, and the search that is returned is safe at any resolution.
    """
    simulator = simulators.at(0, replicas)
    search = _size_search_for(simulator, constraints)
    if not (simulators.can_miss and search.sizes.all and (high := safe_rate(search))):
        return search
    # Up to this rate, nothing is evicted.
    low = most_rate = high * float(fitting_over_alive(simulator.replica, high * SAFETY_MARGIN).min())
    if most_rate > search.rates.allowed_rate(batch_size or search.sizes.of_most_capacity):
        return search  # No replica may be that busy, so a second search would only repeat this one.
    while high > low * _RATE_RESOLUTION > 0:
        rate = math.sqrt(low * high)
        tried = _size_search_for(simulators.at(rate * SAFETY_MARGIN, replicas), constraints)
        served, too_high = sorted((rate, safe_rate(tried) if tried.sizes.all else 0))
        high = min(high, too_high)
        if served > low:
            simulator, low, most_rate = tried.simulator, served, rate
    return _size_search_for(simulator, constraints, most_rate)


def _size_search_for(
    simulator: Simulator, constraints: Constraints, most_rate: float = math.inf
) -> SizeSearch:
    rate_search, size_search = _SEARCHES[simulator.replica.profile.batching]
    replica, rates = simulator.replica, rate_search(simulator, constraints.max_utilization, most_rate)
    return size_search(simulator, rates, AllowedSizes(replica, constraints), FleetSearch(replica, rates))
