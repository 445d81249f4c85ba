"""The bill for an estimate's replicas, from the same fleets that a comparison prices."""

from collections.abc import Callable
from decimal import Decimal, localcontext
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.estimates import Estimate
from breakeven.capacity.profile import Profile
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates
from breakeven.cost.billing.money import EXACT, per_1k_requests, total
from breakeven.cost.billing.prices import Hardware, OwnedHardware
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.kinds import fleet_for
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.sized import Member, SizedPool
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.cost.option import WorkloadMix
from breakeven.values import HOURS_PER_MONTH

_E = TypeVar("_E", bound=Estimate)

_ONE_A_SECOND = SafeRates.constant(1)
_WITHOUT_START_TIME = FleetTerms(scale_up_minutes=Decimal(0))


class EstimateBills:
    """`safe_load` gives the safe rates at a batch size. That takes a search, so it is rarely asked."""

    def __init__(
        self, profile: Profile, hardware: Hardware, mix: WorkloadMix, safe_load: Callable[[int], SafeRates]
    ) -> None:
        self._asked = AskedFleet(profile, hardware, _WITHOUT_START_TIME)
        self._mix, self._safe_load = mix, safe_load
        self._fleets: dict[SafeRates, Fleet] = {}

    def added_to(self, estimate: _E) -> _E:
        hardware, capacity = self._asked.hardware, estimate.capacity_requests_per_s
        safe_rates, scale = self._load(estimate)
        fleet = self._fleet(safe_rates, estimate)
        groups = fleet.groups_for(np.array([estimate.replicas]))
        usage, servers = fleet.usage(scale, groups), int(groups[0]) * fleet.group.servers
        own_hours = fleet.group.server_hours(float(estimate.replicas))
        with localcontext(EXACT):
            cost = total(fleet.servers.lines(usage.server_hours[0], 0, min(usage.busy_hours[0], own_hours)))
            per_1k = per_1k_requests(cost, self._mix.requests_per_s)
            # The replicas' own share of their servers, as if the other places on them were as busy.
            when_full = total(fleet.servers.lines(own_hours, 0, own_hours))
        return replace(
            estimate,
            servers=servers,
            idle_gpus=servers * hardware.gpus - estimate.replicas * self._asked.profile.gpus,
            job_hours=fleet.hours_to_finish(groups, scale),
            currency=hardware.currency,
            monthly_cost=cost,
            cost_per_1k_requests=per_1k if estimate.stable and capacity else None,
            cost_per_1k_requests_at_capacity=per_1k_requests(when_full, capacity) if capacity else None,
        )

    def _load(self, estimate: Estimate) -> tuple[SafeRates, Floats]:
        """Safe rates, and a multiple of the traffic, that load the replicas as the estimate's are loaded.

        The load moves only a job's hours and an owned server's energy. Replicas that serve r requests a
        second are priced as replicas that serve 1, with 1/r of the traffic, so one fleet prices every size.
        """
        hardware = self._asked.hardware
        pays_for_energy = isinstance(hardware, OwnedHardware) and hardware.energy_price_per_kwh
        if pays_for_energy and estimate.stable and self._mix.workloads[0].volume.period == "month":
            return self._safe_load(estimate.batch_size), TODAY
        busy_replicas = estimate.replicas * (estimate.job_hours or HOURS_PER_MONTH) / HOURS_PER_MONTH
        return _ONE_A_SECOND, np.array([busy_replicas / self._mix.requests_per_s])

    def _fleet(self, safe_rates: SafeRates, estimate: Estimate) -> Fleet:
        if safe_rates not in self._fleets:
            [workload] = self._mix.workloads
            capacity = PoolCapacity(
                safe_rates=safe_rates, batch_size=None, basis=estimate.basis, relative_error=None
            )
            pool = SizedPool(
                workload,
                capacity,
                (Member(0, workload, workload.hourly_rates),),
                lambda: estimate,
                lambda *_: [estimate.at_percentile],
            )
            self._fleets[safe_rates] = fleet_for(self._asked, Demand(self._mix, [pool], Budget()))
        return self._fleets[safe_rates]
