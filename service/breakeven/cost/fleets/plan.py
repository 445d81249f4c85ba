"""A self-hosted option once it is sized: a fleet that can be billed at any volume and prices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.codes import Code
from breakeven.cost.billing.commitments import CommitmentTerms
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.money import cents, to_decimal, total
from breakeven.cost.comparison import Line
from breakeven.cost.fleets.demand import SizedPools
from breakeven.cost.fleets.fleet import Conditions, Fleet, FleetUsage
from breakeven.cost.fleets.kinds import fleet_for
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factor, Factors
from breakeven.cost.plans import Plan
from breakeven.cost.work import WORK_PER_LINE
from breakeven.values import MAX_REPLICAS, Notice


@dataclass(frozen=True, kw_only=True, eq=False)
class FleetPlan(Plan):
    """In its methods, `held` fixes the servers of `hardware`, and `paid` is the factor on their price.

    Without them it holds the servers that suit the factors, at the factors' hardware prices.
    """

    asked: AskedFleet
    sized: SizedPools
    fleet: Fleet | None
    """A plan that cannot serve today has one too, if it can at some other volume."""
    overflow_to: HostedBill | None
    budget: Budget
    warnings: Sequence[Notice] = ()
    """About how it was chosen."""

    @classmethod
    def of(
        cls,
        asked: AskedFleet,
        sized: SizedPools,
        exchange_rates: tuple[Decimal, Decimal],
        overflow_to: HostedBill | None,
        budget: Budget,
    ) -> "FleetPlan":
        """The exchange rates are those of `hardware` and of `peak_hardware`."""
        obstacles, fleet = [*sized.reasons, *_overflow_reasons(overflow_to)], None
        if sized.demand and not obstacles:
            hosted_costs = overflow_to.workload_costs if overflow_to else None
            fleet = fleet_for(asked, sized.demand, exchange_rates, hosted_costs)
            obstacles += fleet.reasons()
            fleet = fleet if fleet.least_scale < np.inf else None
            obstacles += _size_reasons(fleet)
        return cls(
            asked=asked, obstacles=obstacles, sized=sized, fleet=fleet, overflow_to=overflow_to, budget=budget
        )

    @property
    def sized_fleet(self) -> Fleet:
        assert self.fleet is not None, "only a plan without reasons is priced"
        return self.fleet

    @property
    def is_sized_for_today(self) -> bool:
        """Whether its pools would be sized otherwise at another volume.

        Some safe rates hold only near today's load. And work that may wait joins a shared pool, or fills
        its idle replicas, by which of the two needs fewer replicas today.
        """
        workloads = self.sized.mix.workloads
        some_may_wait = any(workload.volume.wait_hours for workload in workloads)
        may_join = self.asked.terms.pooling == "shared" and len(workloads) > 1 and some_may_wait
        return may_join or not all(pool.capacity.holds_at_any_volume for pool in self.sized.pools)

    @property
    def depends_on_volume(self) -> bool:
        """Whether its costs at other volumes are approximate."""
        return self.is_sized_for_today or bool(self.fleet and self.fleet.least_scale)

    @property
    def line_count(self) -> int:
        sent_away = self.overflow_to.line_count if self.overflow_to else 0
        return self._server_line_count + sent_away + super().line_count

    @property
    def commitment_terms(self) -> CommitmentTerms | None:
        return self.sized_fleet.servers.commitment_terms

    @property
    def least_volume(self) -> float:
        return self.sized_fleet.least_scale

    def units(self, factors: Factors) -> Floats:
        """The servers of `hardware` that it would hold, with spares. A blend's rented peak is left out."""
        return self.sized_fleet.groups(*_for_fleet(factors)) * self.sized_fleet.group.servers

    def servers(self, factors: Factors, held: float | None = None) -> int:
        """All the servers that run in the busiest hour."""
        units = self.units(factors)[0] if held is None else held
        rented = self.usage(factors, units).rented if self.asked.peak_hardware else None
        return int(units + (rented.servers[0] if rented else 0))

    def lines(self, factors: Factors) -> list[Line]:
        return self.lines_for(self.usage(factors), factors)

    def lines_for(self, usage: FleetUsage, factors: Factors, paid: Decimal | None = None) -> list[Line]:
        self.budget.spend(self._server_line_count * WORK_PER_LINE)
        fleet, market = self.sized_fleet, to_decimal(float(factors.hardware_prices))
        used = usage.server_hours[0], usage.starts[0], usage.busy_hours[0]
        lines = fleet.servers.lines(*used, market if paid is None else paid)
        if fleet.peak_servers and (rented := usage.rented):
            used = rented.server_hours[0], rented.starts[0], rented.busy_hours[0]
            lines += _labelled("Peak", fleet.peak_servers.lines(*used, market))
        if self.overflow_to:
            sent = usage.sent[:, 0] * factors.throughput
            lines += _labelled("Overflow", self.overflow_to.lines_for(sent, float(factors.hosted_prices)))
        return lines + super().lines(factors)

    def moved_costs(self, factors: Factors, held: Factor | None = None, paid: Factor | None = None) -> Floats:
        scale, at = _for_fleet(factors)
        if held is None and paid is None:
            return self.sized_fleet.costs(scale, at)
        return self.sized_fleet.cost_of(self.usage(factors, held), at, paid)

    def cash_costs(self, factors: Factors, held: Floats, rent: Floats) -> Floats:
        return self.moved_costs(factors, held, paid=0) + rent + self.other_costs(factors)

    def cash_cost(self, factors: Factors, held: float, rent: Decimal) -> Decimal:
        return total(self.lines_for(self.usage(factors, held), factors, paid=Decimal(0))) + cents(rent)

    @property
    def _server_line_count(self) -> int:
        kinds = (self.fleet.servers, self.fleet.peak_servers) if self.fleet else ()
        return sum(len(kind.charges) for kind in kinds if kind)

    def usage(self, factors: Factors, held: Factor | None = None) -> FleetUsage:
        fleet, (scale, at) = self.sized_fleet, _for_fleet(factors)
        groups = fleet.groups(scale, at) if held is None else held / fleet.group.servers
        scale, groups, *_ = np.broadcast_arrays(scale, groups, *at)
        return fleet.usage(scale, groups, at)


def _overflow_reasons(target: HostedBill | None) -> Iterator[Notice]:
    if target and target.reasons:
        detail = "The API that it overflows to cannot take the excess. Choose another, or scale otherwise."
        yield Notice(code=Code.OVERFLOW_UNAVAILABLE, detail=detail)


def _size_reasons(fleet: Fleet | None) -> Iterator[Notice]:
    if fleet and fleet.demand.replicas_today > MAX_REPLICAS:
        detail = f"The peak needs more than {MAX_REPLICAS:,} replicas. Use a faster profile, or less traffic."
        yield Notice(code=Code.OVERLOADED, detail=detail)


def _for_fleet(factors: Factors) -> tuple[Floats, Conditions]:
    """A fleet's safe rates are fixed, so replicas that are k times as fast are priced as 1/k of the traffic.

    Each unit of that smaller traffic stands for k real ones, and so costs k times as much to send away.
    """
    scale = np.atleast_1d(np.divide(factors.volume, factors.throughput))
    hosted = factors.hosted_prices * factors.throughput
    return scale, Conditions(factors.hardware_prices, hosted, factors.throughput)


def _labelled(part: str, lines: list[Line]) -> list[Line]:
    return [replace(line, code=f"{part.lower()}_{line.code}", name=f"{part}: {line.name}") for line in lines]
