"""How much more traffic a fleet can take as it is set up, and the replicas that it could add for nothing."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.conversations import counts_on_conversations, routing_for
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.sized import SizedPool
from breakeven.values import Notice, Routing

_SCALES_TRIED, _ROUNDS = 12, 4
"""Each round narrows the range of scales to an eleventh, so four find the highest to 1 part in 14,000."""


def highest_peaks(demand: Demand, replicas: int) -> tuple[float, float]:
    """The highest peak rate that these replicas safely serve, and the same with one of them lost.

    All the workloads grow together, and each pool keeps its batch size. Work that may wait counts at the
    lowest steady rate that meets its deadline.
    """
    as_set_up = demand.of([_at_its_batch_size(pool) for pool in demand.sized])
    workloads = zip(demand.mix.workloads, demand.mix.peak_rates, strict=True)
    hourly = (
        np.full_like(rates, each.peak_rate) if each.volume.wait_hours else rates for each, rates in workloads
    )
    peak_rate = float(np.sum(list(hourly), axis=0).max())
    whole, one_lost = (
        peak_rate * _highest_scale(as_set_up, count) for count in (replicas, max(0, replicas - 1))
    )
    return whole, one_lost


def gains_from_more_replicas(
    profile: Profile, workloads: Sequence[Workload], routing: Routing | None
) -> bool:
    """On more replicas static batches fill more slowly, and unless routing is sticky, caches are hit less."""
    hits_less = counts_on_conversations(profile, workloads) and routing_for(routing, workloads) != "sticky"
    return profile.batching == "continuous" and not hits_less


def about_idle_places(replicas: int, places: int) -> Iterator[Notice]:
    """The servers hold `places` replicas."""
    if places > replicas:
        detail = (
            f"The servers that you pay for hold {places:,} replicas, and not only {replicas:,}. Run all "
            f"{places:,}, for more headroom at the same rent."
        )
        yield Notice(code=Code.ROOM_FOR_MORE_REPLICAS, detail=detail, field="replicas", maximum=places)


def _at_its_batch_size(pool: SizedPool) -> SizedPool:
    safe_rates = pool.capacity.safe_rates_at_batch_size or pool.capacity.safe_rates
    return dataclasses.replace(pool, capacity=dataclasses.replace(pool.capacity, safe_rates=safe_rates))


def _highest_scale(demand: Demand, replicas: int) -> float:
    """The largest multiple of today's volume that these replicas serve, when they can change pools."""
    most = min(float(pool.safe_rates.served_by(replicas)) / pool.sizing_rate for pool in demand.pools)
    if len(demand.pools) == 1:
        return most
    least = 0.0
    for _ in range(_ROUNDS):
        scales: Floats = np.linspace(least, most, _SCALES_TRIED)
        served = max(1, int((demand.replicas(scales) <= replicas).sum()))
        least, most = float(scales[served - 1]), float(scales[min(served, _SCALES_TRIED - 1)])
    return least
