"""What a self-hosted option's owner should know about the way in which it is run."""

from collections.abc import Iterator

import numpy as np

from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.codes import Code
from breakeven.cost.billing.prices import SpotHardware
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.hardware import ServerGroup
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.values import Notice


def fleet_warnings(fleet: Fleet, asked: AskedFleet) -> Iterator[Notice]:
    yield from _about_batch_sizes(fleet)
    yield from _about_spot(fleet, asked)
    yield from _about_cold_starts(fleet)


def _about_batch_sizes(fleet: Fleet) -> Iterator[Notice]:
    """A pool that gives up replicas off the peak may load the rest harder than the peak does."""
    demand = fleet.demand
    if not (fleet.stops_servers or fleet.peak_servers) and len(demand.pools) == 1:
        return
    for index in demand.immediate:
        pool, sized = demand.pools[index], demand.sized[index]
        size, fullest = sized.capacity.batch_size or 1, sized.capacity.batch_size_at_safe_rate or 1
        each = pool.peak_rates / np.maximum(pool.hourly_replicas(TODAY)[:, 0], 1)
        if fullest > size and each.max() > each[pool.peak_rates.argmax()] * (1 + ROUNDING_NOISE):
            detail = (
                f"A batch size of {size} suits the busiest hour. Some other hours run fewer, fuller "
                f"replicas, which need up to {fullest}. Change the size along with the replicas."
            )
            yield from sized.about(demand.mix, [Notice(code=Code.BATCH_SIZE_VARIES, detail=detail)])


def _about_spot(fleet: Fleet, asked: AskedFleet) -> Iterator[Notice]:
    has_slo = any(workload.slo for workload in fleet.demand.mix.workloads)
    spot = [each for each in (asked.hardware, asked.peak_hardware) if isinstance(each, SpotHardware)]
    if has_slo and any(fleet.spares < ServerGroup.of(asked.profile, each).replicas for each in spot):
        detail = (
            "A spot server can be taken back at any time, and the SLO is then missed until another starts. "
            "Keep at least one spare server."
        )
        yield Notice(code=Code.SPOT_WITHOUT_SPARE, detail=detail, field="spare_servers")


def _about_cold_starts(fleet: Fleet) -> Iterator[Notice]:
    if fleet.least_scale:
        detail = (
            f"Below {100 * fleet.least_scale:.3g}% of today's traffic, cold starts would break the SLO. "
            "The chart, the horizon and the risk price such traffic all the same."
        )
        yield Notice(code=Code.SAFE_RATE_DEPENDS_ON_VOLUME, detail=detail)
