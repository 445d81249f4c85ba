"""Picks the searches that suit a profile's kind of batching."""

from breakeven.capacity.simulation.simulator import Simulator
from breakeven.capacity.sizing.allowed_sizes import AllowedSizes
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.continuous import ContinuousSizeSearch
from breakeven.capacity.sizing.fleet_search import FleetSearch
from breakeven.capacity.sizing.rate_search import RateSearch
from breakeven.capacity.sizing.size_search import SizeSearch
from breakeven.capacity.sizing.static import StaticRateSearch, StaticSizeSearch

_SEARCHES: dict[str, tuple[type[RateSearch], type[SizeSearch]]] = {
    "continuous": (RateSearch, ContinuousSizeSearch),
    "static": (StaticRateSearch, StaticSizeSearch),
}


def size_search_for(simulator: Simulator, constraints: Constraints) -> SizeSearch:
    rate_search, size_search = _SEARCHES[simulator.replica.profile.batching]
    replica, rates = simulator.replica, rate_search(simulator, constraints.max_utilization)
    return size_search(simulator, rates, AllowedSizes(replica, constraints), FleetSearch(replica, rates))
