"""What an API bills for some workloads, and what the answer says about it."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.codes import Code
from breakeven.cost.billing.limits import rate_limit_warnings, refusals, slo_limits, workload_warnings
from breakeven.cost.billing.money import Charge, label, per_1k_requests, staleness_warnings, to_decimal, total
from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.billing.provisioning import Units
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.billing.tokens import token_charges
from breakeven.cost.comparison import Line, Option, SloStatus
from breakeven.cost.option import CostSegments, Factor, Factors, WorkloadMix
from breakeven.cost.output_length import with_output_times
from breakeven.cost.work import WORK_PER_LINE
from breakeven.values import Notice, split_reference


class HostedBill:
    """Today's charges by the token are found once, and then multiplied.

    Provisioned units take the place of some of them, and a minimum spend puts a floor under the bill.
    """

    def __init__(self, asked: AskedApi, mix: WorkloadMix, exchange_rate: Decimal, budget: Budget) -> None:
        self.asked, self._mix, self._budget = asked, mix, budget
        self._workloads = [with_output_times(each, asked.terms.output_multiplier) for each in mix.workloads]
        self._charges = [
            list(token_charges(asked, workload, workload_name, exchange_rate))
            for workload, workload_name in zip(self._workloads, mix.names, strict=True)
        ]
        self.is_proportional = asked.terms.is_by_the_token
        self.line_count = sum(map(len, self._charges)) + (0 if self.is_proportional else 2)
        budget.spend(self.line_count * WORK_PER_LINE)
        self.workload_costs: Floats = np.array(
            [sum(float(charge.unit_price) * quantity for charge, quantity in each) for each in self._charges]
        )
        self.cost_per_scale = float(self.workload_costs.sum())
        """The monthly cost of today's volume by the token, which is the slope of a proportional bill."""
        self._minimum = asked.terms.minimum_spend_per_month

        sold = None if asked.terms.provisioning == "none" else asked.price.provisioned
        self.term_months = sold.term_months if sold else None
        list_price = sold.price_per_unit_month * exchange_rate if sold else Decimal(0)
        self._unit_charge = Charge(
            code="provisioned_units",
            name="Provisioned throughput",
            unit="unit-months",
            unit_price=list_price * (1 - asked.terms.discount),
            list_price=list_price,
            quote=asked.price,
        )
        self.unit_cost = float(self._unit_charge.unit_price)
        self._units = (
            Units(asked, self._workloads, mix.peak_rates, self.workload_costs, self.unit_cost)
            if sold
            else None
        )
        self.reasons = [
            reason
            for index, workload in enumerate(self._workloads)
            for reason in mix.about(index, refusals(asked, workload))
        ]

    def units(self, factors: Factors, held_units: Factor = 0) -> Floats:
        """The provisioned units that it buys. Those that are held were signed for, and cannot be given up."""
        scale = np.atleast_1d(factors.volume).astype(float)
        return self._units.count(scale, held_units) if self._units else np.zeros_like(scale)

    def costs(self, factors: Factors, held_units: Factor = 0, paid: Factor | None = None) -> Floats:
        """With `paid`, it runs exactly the units that it holds, at that multiple of today's unit price."""
        scale = np.atleast_1d(factors.volume)
        if self._units is None:
            used = self.cost_per_scale * scale * factors.hosted_prices
        else:
            units = self.units(factors, held_units) if paid is None else np.atleast_1d(held_units)
            used = self.unit_cost * units * (factors.hosted_prices if paid is None else paid)
            used = used + self._units.token_cost(scale, units) * factors.hosted_prices
        costs: Floats = np.maximum(used, float(self._minimum))
        return costs

    @staticmethod
    def rough_costs(each_alone: Sequence["HostedBill"], sets: NDArray[np.bool_]) -> Floats:
        """What each set of workloads costs, from the bills of each alone. By the token, it is exact."""
        units = [bill._units for bill in each_alone if bill._units]
        used = (
            Units.rough_costs(units, sets) if units else sets @ [bill.cost_per_scale for bill in each_alone]
        )
        costs: Floats = np.maximum(used, float(each_alone[0]._minimum))
        return costs

    def cost_bounds(self) -> tuple[float, float, float]:
        """A slope, a floor and a ceiling: at every scale, cost − slope × scale lies between the two."""
        if self._units is None:
            return self.cost_per_scale, 0, float(self._minimum)
        return self._units.slope, 0, max(self._units.most_lost_to_rounding, float(self._minimum))

    def segments(self, low: float, high: float) -> CostSegments:
        whole = np.array([float(low)]), np.array([float(high)]), np.zeros(1)
        start, end, units = self._units.segments(low, high) if self._units else whole
        start_cost, end_cost = self._usage_cost(start, units), self._usage_cost(end, units)
        minimum = float(self._minimum)
        # The cost never falls, so it passes the minimum inside one segment at the most.
        for index in np.flatnonzero((start_cost < minimum) & (minimum < end_cost))[:1]:
            passes = np.interp(minimum, (start_cost[index], end_cost[index]), (start[index], end[index]))
            start, start_cost = np.insert(start, index + 1, passes), np.insert(start_cost, index + 1, minimum)
            end, end_cost = np.insert(end, index, passes), np.insert(end_cost, index, minimum)
        return CostSegments(start, end, np.maximum(start_cost, minimum), np.maximum(end_cost, minimum))

    def segment_count(self, low: float, high: float) -> float:
        """About the most segments between these scales, without finding them."""
        return 1 + (self._units.segment_count(low, high) if self._units else 1)

    def _usage_cost(self, scale: Floats, units: Floats) -> Floats:
        return self._units.cost(scale, units) if self._units else self.cost_per_scale * scale

    def lines(self, factors: Factors, held_units: float = 0, paid: float | None = None) -> list[Line]:
        scale, price_factor = float(factors.volume), float(factors.hosted_prices)
        if self._units is None:
            lines = self.lines_for([scale] * len(self._charges), price_factor)
        else:
            units = float(self.units(factors, held_units)[0] if paid is None else held_units)
            unit_factor = to_decimal(price_factor if paid is None else paid)
            lines = [self._unit_charge.line(units, unit_factor)] if units else []
            lines += self.lines_for(self._units.token_scales(scale, units), price_factor)
        if self._minimum and (shortfall := self._minimum - total(lines)) > 0:
            name = "Shortfall on the minimum spend"
            lines.append(Charge(code="shortfall", name=name, unit="months", unit_price=shortfall).line(1))
        return lines

    def lines_for(self, scales: Iterable[float], price_factor: float) -> list[Line]:
        """Bill a multiple of each workload by the token."""
        self._budget.spend(self.line_count * WORK_PER_LINE)
        factor = to_decimal(price_factor)
        return [
            charge.line(quantity * scale, factor)
            for charges, scale in zip(self._charges, scales, strict=True)
            for charge, quantity in charges
            if scale > 0
        ]

    def slo_status(self, indexes: Iterable[int]) -> SloStatus:
        """Met only if these workloads have limits, and the price gives the latencies to check them all."""
        workloads = [self._workloads[index] for index in indexes]
        latencies = [latency for workload in workloads for _, _, latency in slo_limits(self.asked, workload)]
        return "met" if latencies and None not in latencies else "unknown"

    def warnings(self, indexes: Iterable[int], peak_rates: Floats) -> list[Notice]:
        """Warn about sending these workloads, at these peak rates by workload and hour."""
        mix = self._mix
        warnings = staleness_warnings(self.asked.price, mix.as_of)
        warnings += _withdrawal_warnings(self.asked.price, mix.as_of)
        for index in indexes:
            warnings += mix.about(index, workload_warnings(self.asked, self._workloads[index]))
        return warnings + rate_limit_warnings(self.asked, self._workloads, peak_rates)

    def _shares_of(self, units: int) -> dict[str, float] | None:
        if self._units is None or not units:
            return None
        shares = self._units.used_shares(units)
        return {name: float(f"{share:.9g}") for name, share in zip(self._mix.names, shares, strict=True)}

    def summary(self) -> Option:
        price, mix = self.asked.price, self._mix
        every_workload = range(len(mix.workloads))
        # The rate limits are those of the service by the token, and do not hold what runs on units.
        units = int(self.units(Factors())[0])
        by_token = self._units.token_rates(units) if self._units else mix.peak_rates
        warnings = self.warnings(every_workload, by_token)
        throttled = any(warning.code == Code.RATE_LIMIT_EXCEEDED for warning in warnings)
        slo_status: SloStatus = "unknown" if throttled else self.slo_status(every_workload)
        lines = [] if self.reasons else self.lines(Factors())
        cost = None if self.reasons else total(lines)
        return Option(
            name=self.asked.name,
            kind="hosted",
            monthly_cost=cost,
            cost_per_1k_requests=None if cost is None else per_1k_requests(cost, mix.requests_per_s),
            slo_status="missed" if self.reasons else slo_status,
            provisioned_units=units if self._units else None,
            provisioned_shares=self._shares_of(units),
            provider=price.provider,
            model=split_reference(price.model)[0] if price.model else price.provider_model,
            price=label(price),
            lines=tuple(lines),
            reasons=tuple(self.reasons),
            warnings=tuple(warnings),
        )


def _withdrawal_warnings(price: HostedPrice, as_of: date) -> list[Notice]:
    """A withdrawn offer still bills, so that old usage has a price, but nobody should plan on it."""
    if price.withdrawn_on is None:
        return []
    # The option may be a fleet, which leaves some workloads at this price, so the message names the model.
    model = price.provider_model or price.name or "the API's model"
    if price.is_sold_on(as_of):
        detail = f"The provider withdraws {model} on {price.withdrawn_on}. Price its successor too."
        return [Notice(code=Code.DEPRECATED_MODEL, detail=detail)]
    detail = f"The provider withdrew {model} on {price.withdrawn_on}. Plan with an offer that is still sold."
    return [Notice(code=Code.OFFER_WITHDRAWN, detail=detail)]
