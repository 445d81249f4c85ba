"""What the answer says about a fleet, at today's volume and prices."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from msgspec.structs import asdict, replace

from breakeven.arrays import Floats
from breakeven.capacity.conversations import about_routing, routing_for
from breakeven.capacity.mix import place_in
from breakeven.capacity.profile import weakest
from breakeven.codes import Code
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.money import label, total
from breakeven.cost.comparison import CostRange, Option, Pool
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.hardware import hardware_warnings
from breakeven.cost.fleets.headroom import about_idle_places, gains_from_more_replicas, highest_peaks
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.sized import warnings_of
from breakeven.cost.fleets.warnings import fleet_warnings
from breakeven.cost.option import Factors
from breakeven.values import Notice


def fleet_option(plan: FleetPlan) -> Option:
    asked, terms = plan.asked, plan.asked.terms
    profile, hardware = asked.profile, asked.hardware
    option = Option(
        name=plan.name,
        kind="self_hosted",
        monthly_cost=None,
        cost_per_1k_requests=None,
        slo_status="missed",
        basis=weakest(pool.capacity.basis for pool in plan.sized.pools),
        relative_error=plan.sized.relative_error,
        scaling=terms.scaling,
        routing=routing_for(terms.routing, plan.sized.mix.workloads),
        pooling=terms.pooling,
        billing=hardware.billing,
        overflow_to=terms.overflow_to,
        provider=hardware.provider,
        model=(profile.model.id or profile.model.name) if profile.model else None,
        profile=label(profile),
        price=label(hardware),
        peak_price=label(asked.peak_hardware) if asked.peak_hardware else None,
        reasons=tuple(plan.reasons),
        warnings=tuple(dict.fromkeys(_warnings(plan))),
    )
    return option if plan.reasons else _with_fleet(option, plan)


def _with_fleet(option: Option, plan: FleetPlan) -> Option:
    fleet, terms = plan.sized_fleet, plan.asked.terms
    groups = fleet.groups(TODAY)
    usage, units = fleet.usage(TODAY, groups), float(groups[0]) * fleet.group.servers
    lines, room = plan.lines_for(usage, Factors()), fleet.working_places(groups, usage)
    utilization = min(fleet.utilization(usage), 1)
    servers, base, peak = plan.servers(Factors(), units), plan.asked.hardware, plan.asked.peak_hardware
    pools = _pools(fleet, room, usage.sent[:, 0], utilization)
    option = replace(
        option,
        monthly_cost=total(lines),
        monthly_cost_range=_cost_range(plan, total(lines)),
        slo_status="met",
        batch_size=max(pools, key=lambda pool: pool.replicas).batch_size,
        replicas=min(int(fleet.demand.replicas(TODAY)[0]), room),
        spare_replicas=terms.spare_replicas,
        spare_servers=terms.spare_servers,
        servers=servers,
        gpus=int(units) * base.gpus + (servers - int(units)) * (peak or base).gpus,
        job_hours=fleet.hours_to_finish(groups),
        fleet_utilization=round(utilization, 6),
        pools=tuple(pools),
        lines=tuple(lines),
        warnings=(*option.warnings, *fleet_warnings(fleet, plan.asked)),
    )
    running = (option.replicas or 0) + fleet.spares
    advice = about_routing(plan.asked.profile, fleet.demand.mix.workloads, terms.routing, running)
    option = replace(option, warnings=(*option.warnings, *advice))
    if fleet.demand.mix.workloads[0].volume.period == "month":  # A job works on every replica that it has.
        option = _with_headroom(option, plan, running, room)
    option = fleet.described(option)
    return _with_overflow(option, fleet, plan.overflow_to, groups) if plan.overflow_to else option


def _with_headroom(option: Option, plan: FleetPlan, running: int, room: int) -> Option:
    """`running` counts the spares, and `room` leaves them out."""
    fleet, asked = plan.sized_fleet, plan.asked
    whole, one_lost = highest_peaks(fleet.demand, running)
    if gains_from_more_replicas(asked.profile, fleet.demand.mix.workloads, asked.terms.routing):
        option = replace(
            option, warnings=(*option.warnings, *about_idle_places(running, room + fleet.spares))
        )
    return replace(option, max_requests_per_s=whole, max_requests_per_s_one_lost=one_lost)


def _cost_range(plan: FleetPlan, cost: Decimal) -> CostRange | None:
    """The costs with the safe rates multiplied, and divided, by 1 + the profile's error."""
    if (error := plan.sized.relative_error) is None:
        return None
    costs = cost, *(total(plan.lines(Factors(throughput=each))) for each in (1 + error, 1 / (1 + error)))
    return CostRange(low=min(costs), high=max(costs))


def _pools(fleet: Fleet, room: int, sent: Floats, utilization: float) -> list[Pool]:
    """One entry for each workload. Those that share replicas each show all of them."""
    demand, pools, loads = fleet.demand, {}, {}
    for pool, sized in zip(demand.pools, demand.sized, strict=True):
        capacity, safe_rates = sized.capacity, pool.safe_rates
        replicas = min(int(safe_rates.replicas_for(pool.sizing_rate)), room)
        each = safe_rates.served_by(replicas or 1) / (replicas or 1)
        # Replicas that cannot take the whole peak run at their safe rate.
        rate = min(pool.sizing_rate / (replicas or 1), float(each))
        batch_size, hit_shares = capacity.batch_size or 1, capacity.cache_hit_shares
        if sent[pool.members].any():
            batch_size, hit_shares = (
                capacity.batch_size_at_safe_rate or 1,
                capacity.cache_hit_shares_at_safe_rate,
            )
        speeds = sized.latencies(batch_size, rate, replicas) if replicas else [None] * len(sized.members)
        for member, speed in zip(sized.members, speeds, strict=True):
            index = member.index
            place = 0 if len(sized.members) == 1 else place_in(sized.workload, member.workload)
            loads[index] = pool.busy_replicas(TODAY)[0] * member.load_share * max(1 - sent[index], 0)
            pools[index] = Pool(
                workload=demand.mix.names[index],
                batch_size=batch_size,
                replicas=replicas,
                safe_requests_per_s=float(each) if pool.is_curved else pool.large_fleet_rate,
                fills_idle_hours=bool(pool.wait_hours),
                overflow_share=float(f"{sent[index]:.9g}"),
                basis=capacity.basis,
                cache_hit_share=hit_shares[place] if hit_shares and place is not None else None,
                **(asdict(speed) if speed else {}),
            )
    per_load = utilization / (sum(loads.values()) or 1)
    return [replace(pools[i], capacity_share=float(f"{loads[i] * per_load:.9g}")) for i in sorted(pools)]


def _with_overflow(option: Option, fleet: Fleet, target: HostedBill, groups: Floats) -> Option:
    """Add what the hosted option's latency and limits mean for the traffic that it takes."""
    mix, sending = fleet.demand.mix, [index for index, pool in enumerate(option.pools) if pool.overflow_share]
    if not sending:
        return option
    excess = np.zeros_like(mix.peak_rates)
    excess[sending] = (mix.peak_rates * fleet.most_sent_by_hour(groups))[sending]
    with_slo = [index for index in sending if mix.workloads[index].slo]
    return replace(
        option,
        slo_status=target.slo_status(with_slo) if with_slo else "met",
        warnings=(*option.warnings, *target.warnings(sending, excess)),
    )


def _warnings(plan: FleetPlan) -> Iterator[Notice]:
    asked, mix = plan.asked, plan.sized.mix
    for hardware in filter(None, (asked.hardware, asked.peak_hardware)):
        yield from hardware_warnings(asked.profile, hardware, mix.as_of)
    yield from warnings_of(mix, plan.sized.pools)
    yield from plan.warnings
    if plan.is_sized_for_today:
        detail = (
            "The safe rate was found for today's volume, so the figures for other volumes are "
            "approximate. Compare again at the volume that matters."
        )
        yield Notice(code=Code.SAFE_RATE_DEPENDS_ON_VOLUME, detail=detail)
