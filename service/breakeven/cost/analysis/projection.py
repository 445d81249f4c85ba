"""A plan over the horizon: what it commits to in each month, and the NPV of many futures at once.

Arrays have a row for each month, counted from 0, and a column for each future.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from itertools import groupby

import numpy as np

from breakeven.arrays import Floats
from breakeven.cost.analysis.terms import TRENDS, Horizon
from breakeven.cost.billing.commitments import CommitmentTerms
from breakeven.cost.option import Factor, Factors
from breakeven.cost.plans import HostedPlan, Plan

CELLS_PER_MONTH = 30
"""About this many passes over arrays go into one month of one future, beside a fleet's hourly arithmetic."""


@dataclass(frozen=True)
class Forecast:
    """Multiples of today's inputs. A last row beyond the months stands for the end of the horizon."""

    volume: Floats
    hosted_prices: Floats
    hardware_prices: Floats
    throughput: Floats
    extra_costs: Floats

    @classmethod
    def of(cls, horizon: Horizon, first: Factors, trends: Mapping[str, Floats] | None = None) -> "Forecast":
        """Start from `first`, and follow `trends` or else the horizon's own."""
        rates = ((trends or {}).get(name, float(getattr(horizon, name))) for name in TRENDS)
        growth, hosted, hardware = (compounded(rate, horizon.months) for rate in rates)
        moving = growth * first.volume, hosted * first.hosted_prices, hardware * first.hardware_prices
        return cls(*np.broadcast_arrays(*moving, first.throughput, first.extra_costs))

    @property
    def futures(self) -> int:
        return int(self.volume.shape[1])

    def with_throughput(self, throughput: Factor) -> "Forecast":
        volume, hosted, hardware, faster, extra = np.broadcast_arrays(
            self.volume, self.hosted_prices, self.hardware_prices, throughput, self.extra_costs
        )
        return Forecast(volume, hosted, hardware, faster, extra)

    def during(self, months: slice) -> Factors:
        """These months of every future, laid end to end."""
        others = {each.name: _laid_out(getattr(self, each.name)[months]) for each in fields(self)[1:]}
        return Factors(volume=self.volume[months].ravel(), **others)

    def month(self, month: int) -> Factors:
        """One month of the first future."""
        return Factors(**{each.name: float(getattr(self, each.name)[month, 0]) for each in fields(self)})


def compounded(rate_per_year: Factor, months: int) -> Floats:
    """(1 + rate) ^ (months gone / 12), so the first month's factor is 1."""
    factors: Floats = np.exp(np.outer(np.arange(months + 1) / 12, np.log1p(rate_per_year)))
    return factors


@dataclass(frozen=True)
class Commitment:
    """The units taken on in one month. They keep that month's price for their term."""

    month: int
    end: int
    """The first month after the term."""
    terms: CommitmentTerms
    units: Floats
    price: Floats
    """As a multiple of the contract's."""

    def book_value(self, month: int) -> Decimal:
        """Of one unit at the contract's price. It falls in a straight line from prepaid to resale."""
        terms = self.terms
        return terms.resale + (terms.prepaid - terms.resale) * (self.end - month) / (self.end - self.month)


@dataclass(frozen=True)
class PlanProjection:
    plan: Plan
    """The option after the move, at today's prices."""
    months: tuple[Plan, ...]
    """What runs in each month, at the prices in force then: today's bill, and from the move on the option."""

    @property
    def start(self) -> int:
        return self.plan.terms.starts_in_month - 1

    def periods(self) -> Iterator[tuple[Plan, slice]]:
        """The runs of months in which no price changes."""
        first = 0
        for plan, run in groupby(self.months):
            end = first + len(list(run))
            yield plan, slice(first, end)
            first = end

    def commitments(self, forecast: Forecast, at_least: float = 0) -> list[Commitment]:
        """Sign for whatever is missing in each month, and for `at_least` units in the month of the move."""
        signed: list[Commitment] = []
        held = np.zeros(forecast.futures)
        for plan, months in self.periods():
            if (contract := plan.commitment_terms) is None:
                continue
            wanted = _by_month(plan.units(forecast.during(months)), months, forecast)
            for month, units in enumerate(wanted, months.start):
                held = held - sum(each.units for each in signed if each.end == month)
                missing = np.maximum(np.maximum(units, at_least * (month == self.start)) - held, 0)
                if missing.any():
                    end = month + contract.months if contract.months else len(self.months)
                    signed.append(Commitment(month, end, contract, missing, self._market(forecast)[month]))
                    held = held + missing
        return signed

    def resale_factor(self, commitment: Commitment, month: int, forecast: Forecast) -> Floats:
        """What a unit is worth at the start of a month, as a multiple of its value at the contract's price.

        An owned server follows the price of a new one. A prepayment is worth what was paid.
        """
        bought, new = commitment.terms, self.months[month - 1].commitment_terms
        if not (bought.is_purchase and bought.prepaid and new):
            return commitment.price
        factor: Floats = forecast.hardware_prices[month] * float(new.prepaid / bought.prepaid)
        return factor

    def npv(self, horizon: Horizon, forecast: Forecast, at_least: float = 0) -> Floats:
        """The projection's `npv` before rounding to cents, for each future."""
        end = len(self.months)
        cash = np.zeros((end + 1, forecast.futures))
        cash[0] = float(self.plan.one_off_cost) * forecast.extra_costs[0]
        commitments = self.commitments(forecast, at_least)
        for each in commitments:
            last = min(each.end, end)
            cash[each.month] += each.units * each.price * float(each.terms.prepaid)
            worth = each.units * float(each.book_value(last)) * self.resale_factor(each, last, forecast)
            cash[last - 1 if each.end <= end else end] -= worth
        for plan, months in self.periods():
            factors = forecast.during(months)
            if plan.commitment_terms:
                costs = plan.cash_costs(factors, *_units_and_rent(commitments, months, forecast.futures))
            else:
                costs = plan.costs(factors)
            cash[months] += _by_month(costs, months, forecast)
        npv: Floats = (cash / compounded(float(horizon.discount_rate_per_year), end)).sum(axis=0)
        return npv

    def _market(self, forecast: Forecast) -> Floats:
        return forecast.hosted_prices if isinstance(self.plan, HostedPlan) else forecast.hardware_prices


def _laid_out(factors: Floats) -> Factor:
    """An input that was broadcast from one number stays one number, which saves arithmetic on it."""
    return factors.ravel() if any(factors.strides) else float(factors[0, 0])


def _by_month(values: Floats, months: slice, forecast: Forecast) -> Floats:
    count = months.stop - months.start
    return np.broadcast_to(values, count * forecast.futures).reshape(count, forecast.futures)


def _units_and_rent(commitments: Sequence[Commitment], months: slice, futures: int) -> tuple[Floats, Floats]:
    """What is under contract in these months, and the rent due on it, laid end to end."""
    units, rent = np.zeros((2, months.stop - months.start, futures))
    for each in commitments:
        term = slice(max(each.month - months.start, 0), max(each.end - months.start, 0))
        units[term] += each.units
        rent[term] += each.units * each.price * float(each.terms.rent)
    return units.ravel(), rent.ravel()
