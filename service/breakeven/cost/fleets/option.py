"""A self-hosted option: its fleet, its bill, and what the answer says about it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.profile import weakest
from breakeven.codes import Code
from breakeven.cost.billing.hardware import commitment, hardware_lines
from breakeven.cost.billing.hosted import HostedOption
from breakeven.cost.billing.money import Charge, label, per_1k_requests, to_decimal, total
from breakeven.cost.comparison import CostRange, Line, Option, Pool
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.fleet import Conditions, Fleet, FleetUsage
from breakeven.cost.fleets.hardware import hardware_warnings
from breakeven.cost.fleets.kinds import fleet_kind
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.servers import Servers
from breakeven.cost.fleets.sized import SizedPool, reasons_of, warnings_of
from breakeven.cost.fleets.terms import SelfHosted
from breakeven.cost.fleets.warnings import fleet_warnings
from breakeven.cost.option import Factor, Factors, WorkloadMix
from breakeven.cost.work import WORK_PER_LINE
from breakeven.values import MAX_REPLICAS, Notice


class SizedPools:
    """What one profile can do for all of the workloads, whatever its hardware costs."""

    def __init__(self, mix: WorkloadMix, pools: Sequence[SizedPool], budget: Budget) -> None:
        self.mix, self.pools = mix, pools
        self.reasons = reasons_of(mix, pools)
        self.demand = None if self.reasons else Demand(mix, pools, budget)


class SelfHostedOption:
    """In its methods, `held_units` fixes the servers of `hardware`, and `paid` is the factor on their price.

    Without them it holds the servers that suit the factors, at the factors' hardware prices.
    """

    def __init__(
        self,
        name: str,
        given: SelfHosted,
        sized: SizedPools,
        exchange_rates: tuple[Decimal, Decimal],
        overflow_to: HostedOption | None,
        budget: Budget,
    ) -> None:
        """The exchange rates are those of `hardware` and of `peak_hardware`."""
        self.name, self.given = name, given
        self._sized, self._mix, self._overflow_to, self._budget = sized, sized.mix, overflow_to, budget
        terms, kind = given.terms, fleet_kind(given.terms, sized.mix.workloads)
        start_minutes = terms.scale_up_minutes if kind.stops_servers else Decimal(0)
        servers = Servers(given.profile, given.hardware, exchange_rates[0], start_minutes)
        peak = None
        if given.peak_hardware:
            peak = Servers(given.profile, given.peak_hardware, exchange_rates[1], terms.scale_up_minutes)
        self.commitment = commitment(given.hardware, exchange_rates[0])
        self.charges, self._peak_charges = servers.charges, peak.charges if peak else []
        self._extra_costs = [extra for extra in terms.extra_costs if extra.is_monthly]
        self.extra_cost = float(sum(extra.per_month for extra in self._extra_costs))
        self.depends_on_volume = self._is_sized_for_today
        self.reasons = [*sized.reasons, *self._overflow_reasons()]
        self.fleet: Fleet | None = None
        """An option that cannot serve today has one too, if it can at some other volume."""
        if sized.demand and not self.reasons:
            hosted_costs = overflow_to.workload_costs if overflow_to else np.empty(0)
            fleet = kind(sized.demand, terms, servers, peak, hosted_costs)
            self.depends_on_volume |= 0 < fleet.least_scale < np.inf
            self.reasons += fleet.reasons()
            self.fleet = fleet if fleet.least_scale < np.inf else None
            self.reasons += self._size_reasons()

    @property
    def sized_fleet(self) -> Fleet:
        assert self.fleet is not None, "only an option without reasons is priced"
        return self.fleet

    @property
    def line_count(self) -> int:
        return self._own_line_count + (self._overflow_to.line_count if self._overflow_to else 0)

    def units(self, factors: Factors) -> Floats:
        """The servers of `hardware` that it would hold, with spares.
        A blend's rented peak is not among them."""
        return self.sized_fleet.groups(*_for_fleet(factors)) * self.sized_fleet.group.servers

    def servers(self, factors: Factors, held_units: float | None = None) -> int:
        """All the servers that run in the busiest hour."""
        units = self.units(factors)[0] if held_units is None else held_units
        rented = self._usage(factors, units).rented if self._peak_charges else None
        return int(units + (rented.servers[0] if rented else 0))

    def costs(self, factors: Factors, held_units: Factor | None = None, paid: Factor | None = None) -> Floats:
        scale, at = _for_fleet(factors)
        if held_units is None and paid is None:
            cost = self.sized_fleet.costs(scale, at)
        else:
            cost = self.sized_fleet.cost_of(self._usage(factors, held_units), at, paid)
        return cost + self.extra_cost * factors.extra_costs

    def lines(
        self, factors: Factors, held_units: float | None = None, paid: float | None = None
    ) -> list[Line]:
        return self._lines(self._usage(factors, held_units), factors, paid)

    def summary(self) -> Option:
        profile, hardware, terms = self.given.profile, self.given.hardware, self.given.terms
        option = Option(
            name=self.name,
            kind="self_hosted",
            monthly_cost=None,
            cost_per_1k_requests=None,
            slo_status="missed",
            basis=weakest(pool.capacity.basis for pool in self._sized.pools),
            relative_error=self._relative_error,
            scaling=terms.scaling,
            routing=terms.routing,
            pooling=terms.pooling,
            billing=hardware.billing,
            overflow_to=terms.overflow_to,
            provider=hardware.provider,
            model=(profile.model.id or profile.model.name) if profile.model else None,
            profile=label(profile),
            price=label(hardware),
            peak_price=label(self.given.peak_hardware) if self.given.peak_hardware else None,
            reasons=tuple(self.reasons),
            warnings=tuple(dict.fromkeys(self._warnings())),
        )
        return option if self.reasons else self._with_fleet(option)

    @property
    def _own_line_count(self) -> int:
        return len(self.charges) + len(self._peak_charges) + len(self._extra_costs)

    @property
    def _is_sized_for_today(self) -> bool:
        """Whether work that may wait joins a shared mix is decided at today's volume, as some rates are."""
        workloads = self._mix.workloads
        some_may_wait = any(workload.volume.wait_hours for workload in workloads)
        may_join = self.given.terms.pooling == "shared" and len(workloads) > 1 and some_may_wait
        return may_join or not all(pool.capacity.holds_at_any_volume for pool in self._sized.pools)

    @cached_property
    def _relative_error(self) -> float | None:
        errors = (pool.capacity.relative_error for pool in self._sized.pools)
        return max((error for error in errors if error is not None), default=None)

    def _usage(self, factors: Factors, held_units: Factor | None) -> FleetUsage:
        fleet, (scale, at) = self.sized_fleet, _for_fleet(factors)
        groups = fleet.groups(scale, at) if held_units is None else held_units / fleet.group.servers
        scale, groups, *_ = np.broadcast_arrays(scale, groups, *at)
        return fleet.usage(scale, groups, at)

    def _lines(self, usage: FleetUsage, factors: Factors, paid: float | None = None) -> list[Line]:
        self._budget.spend(self._own_line_count * WORK_PER_LINE)
        market = to_decimal(float(factors.hardware_prices))
        used = usage.server_hours[0], usage.starts[0], usage.busy_hours[0]
        lines = hardware_lines(self.charges, *used, market if paid is None else to_decimal(paid))
        if rented := usage.rented:
            used = rented.server_hours[0], rented.starts[0], rented.busy_hours[0]
            lines += _labelled("Peak", hardware_lines(self._peak_charges, *used, market))
        if self._overflow_to:
            sent = usage.sent[:, 0] * factors.throughput
            lines += _labelled("Overflow", self._overflow_to.lines_for(sent, float(factors.hosted_prices)))
        for extra in self._extra_costs:
            charge = Charge(code="extra_cost", name=extra.name, unit="month", unit_price=extra.per_month)
            lines.append(charge.line(1, to_decimal(float(factors.extra_costs))))
        return lines

    def _with_fleet(self, option: Option) -> Option:
        fleet, terms = self.sized_fleet, self.given.terms
        groups = fleet.groups(TODAY)
        usage, units = fleet.usage(TODAY, groups), float(groups[0]) * fleet.group.servers
        lines, room = self._lines(usage, Factors()), fleet.working_places(groups, usage)
        utilization = min(fleet.utilization(usage), 1)
        pools = self._pools(room, usage.sent[:, 0], utilization)
        option = replace(
            option,
            monthly_cost=total(lines),
            monthly_cost_range=self._cost_range(total(lines)),
            cost_per_1k_requests=per_1k_requests(total(lines), self._mix.requests_per_s),
            slo_status="met",
            batch_size=max(pools, key=lambda pool: pool.replicas).batch_size,
            replicas=min(int(fleet.demand.replicas(TODAY)[0]), room),
            spare_replicas=terms.spare_replicas,
            spare_servers=terms.spare_servers,
            servers=self.servers(Factors(), units),
            fleet_utilization=round(utilization, 6),
            pools=tuple(pools),
            lines=tuple(lines),
            warnings=(*option.warnings, *fleet_warnings(fleet, self.given)),
        )
        option = fleet.described(option)
        return self._with_overflow(option, self._overflow_to, groups) if self._overflow_to else option

    def _cost_range(self, cost: Decimal) -> CostRange | None:
        """The costs with the safe rates multiplied, and divided, by 1 + the profile's error."""
        if self._relative_error is None:
            return None
        factor = 1 + self._relative_error
        costs = cost, *(total(self.lines(Factors(throughput=each))) for each in (factor, 1 / factor))
        return CostRange(low=min(costs), high=max(costs))

    def _pools(self, room: int, sent: Floats, utilization: float) -> list[Pool]:
        """One entry for each workload. Those that share replicas each show all of them."""
        demand, pools, loads = self.sized_fleet.demand, {}, {}
        for pool, sized in zip(demand.pools, demand.sized, strict=True):
            capacity, safe_rates = sized.capacity, pool.safe_rates
            replicas = min(int(safe_rates.replicas_for(pool.sizing_rate)), room)
            each = safe_rates.served_by(replicas or 1) / (replicas or 1)
            batch_size = capacity.batch_size_at_safe_rate if sent[pool.members].any() else capacity.batch_size
            for member in sized.members:
                index = member.index
                loads[index] = pool.busy_replicas(TODAY)[0] * member.load_share * max(1 - sent[index], 0)
                pools[index] = Pool(
                    workload=self._mix.names[index],
                    batch_size=batch_size or 1,
                    replicas=replicas,
                    safe_requests_per_s=float(each) if pool.is_curved else pool.large_fleet_rate,
                    fills_idle_hours=bool(pool.wait_hours),
                    overflow_share=float(f"{sent[index]:.9g}"),
                    basis=capacity.basis,
                )
        per_load = utilization / (sum(loads.values()) or 1)
        return [replace(pools[i], capacity_share=float(f"{loads[i] * per_load:.9g}")) for i in sorted(pools)]

    def _with_overflow(self, option: Option, target: HostedOption, groups: Floats) -> Option:
        """Add what the hosted option's latency and limits mean for the traffic that it takes."""
        sending = [index for index, pool in enumerate(option.pools) if pool.overflow_share]
        if not sending:
            return option
        shares_sent = self.sized_fleet.most_sent_by_hour(groups)
        excess = np.zeros_like(self._mix.peak_rates)
        excess[sending] = (self._mix.peak_rates * shares_sent)[sending]
        with_slo = [index for index in sending if self._mix.workloads[index].slo]
        return replace(
            option,
            slo_status=target.slo_status(with_slo) if with_slo else "met",
            warnings=(*option.warnings, *target.warnings(sending, excess)),
        )

    def _overflow_reasons(self) -> Iterator[Notice]:
        if (target := self._overflow_to) and target.reasons:
            detail = f"{target.name} cannot take the excess. Overflow to another option, or scale otherwise."
            yield Notice(code=Code.OVERFLOW_UNAVAILABLE, detail=detail)

    def _size_reasons(self) -> Iterator[Notice]:
        if self.fleet and self.fleet.demand.replicas_today > MAX_REPLICAS:
            detail = (
                f"The peak needs more than {MAX_REPLICAS:,} replicas. Use a faster profile, or less traffic."
            )
            yield Notice(code=Code.OVERLOADED, detail=detail)

    def _warnings(self) -> Iterator[Notice]:
        for hardware in filter(None, (self.given.hardware, self.given.peak_hardware)):
            yield from hardware_warnings(self.given.profile, hardware, self._mix.as_of)
        yield from warnings_of(self._mix, self._sized.pools)
        if not self._extra_costs:
            detail = "Nobody is paid to run the servers. Add staff under extra_costs."
            yield Notice(code=Code.STAFF_LEFT_OUT, detail=detail)
        if self._is_sized_for_today:
            detail = (
                "The safe rate was found for today's volume, so the figures for other volumes are "
                "approximate. Compare again at the volume that matters."
            )
            yield Notice(code=Code.SAFE_RATE_DEPENDS_ON_VOLUME, detail=detail)


def _for_fleet(factors: Factors) -> tuple[Floats, Conditions]:
    """Faster replicas are the same as less traffic, of which each unit costs more to send away."""
    scale = np.atleast_1d(np.divide(factors.volume, factors.throughput))
    hosted = factors.hosted_prices * factors.throughput
    return scale, Conditions(factors.hardware_prices, hosted, factors.throughput)


def _labelled(part: str, lines: list[Line]) -> list[Line]:
    return [replace(line, code=f"{part.lower()}_{line.code}", name=f"{part}: {line.name}") for line in lines]
