"""An option once it is sized: what moves to it, what stays at its current price, and its extra costs.

An option has three forms. `AskedFleet` and `AskedApi` are what was asked, a `Plan` is what was sized, and
an `Option` is what is answered. Every plan bills all of the workloads, so the totals of any two compare.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.cost.billing.commitments import CommitmentTerms
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.money import Charge, cents, to_decimal, total
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.comparison import Line
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factor, Factors
from breakeven.cost.terms import ExtraCost, OptionTerms
from breakeven.values import Notice

TODAY = "today"
"""The name of the option in which nothing moves."""

Asked = AskedFleet | AskedApi


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """By itself this is today's bill, with every workload at its current price. Its subclasses move some."""

    asked: Asked | None = None
    staying: Sequence[HostedBill] = ()
    obstacles: Sequence[Notice] = ()
    """Why it cannot serve the workloads that move."""
    gone: Notice | None = None
    """Why the option is not on offer any more."""

    @property
    def name(self) -> str:
        return self.asked.name if self.asked else TODAY

    @cached_property
    def terms(self) -> OptionTerms:
        return self.asked.terms if self.asked else OptionTerms()

    @property
    def reasons(self) -> Sequence[Notice]:
        """A plan with none can be billed at any volume and prices."""
        return [self.gone] if self.gone else self.obstacles

    @cached_property
    def monthly_extras(self) -> list[ExtraCost]:
        return [extra for extra in self.terms.extra_costs if extra.is_monthly]

    @property
    def line_count(self) -> int:
        """The most lines that its bill can have."""
        return sum(part.line_count for part in self.staying) + len(self.monthly_extras)

    @cached_property
    def staying_cost(self) -> float:
        """For a month of the workloads that stay, at today's volume."""
        return sum(part.cost_per_scale for part in self.staying)

    @cached_property
    def extra_cost(self) -> float:
        return float(sum(extra.per_month for extra in self.monthly_extras))

    @property
    def one_off_cost(self) -> Decimal:
        return sum((cents(extra.once) for extra in self.terms.extra_costs), cents(0))

    @property
    def commitment_terms(self) -> CommitmentTerms | None:
        """None if it commits to nothing."""
        return None

    @property
    def least_volume(self) -> float:
        """Below this multiple of today's traffic, it misses the SLO."""
        return 0

    def units(self, factors: Factors) -> Floats:
        """The units that it would commit to, if it held none."""
        return np.zeros(1)

    def servers(self, factors: Factors, held: float | None = None) -> int | None:
        return None

    def lines(self, factors: Factors) -> list[Line]:
        """A month's bill."""
        lines = [line for part in self.staying for line in part.lines(factors)]
        for extra in self.monthly_extras:
            charge = Charge(code="extra_cost", name=extra.name, unit="month", unit_price=extra.per_month)
            lines.append(charge.line(1, to_decimal(float(factors.extra_costs))))
        return lines

    def costs(self, factors: Factors) -> Floats:
        """The monthly cost before rounding to cents, for many factors at once."""
        return self.moved_costs(factors) + self.other_costs(factors)

    def moved_costs(self, factors: Factors, held: Factor | None = None, paid: Factor | None = None) -> Floats:
        """Of the workloads that move. `held` fixes the units, and `paid` is the factor on their price."""
        return np.zeros(1)

    def other_costs(self, factors: Factors) -> Floats:
        """Of the workloads that stay, and of the extras."""
        staying = self.staying_cost * factors.volume * factors.hosted_prices
        return np.atleast_1d(staying + self.extra_cost * factors.extra_costs)

    def costs_once_signed(self, factors: Factors) -> Floats:
        """The costs when it has signed for today's traffic, and so may grow but not shrink."""
        held = np.maximum(self.units(factors), self.units(Factors())) if self.commitment_terms else None
        return self.moved_costs(factors, held) + self.other_costs(factors)

    def cash_costs(self, factors: Factors, held: Floats, rent: Floats) -> Floats:
        """A month's cash when it is committed to these units, for which `rent` is due in all."""
        return self.costs(factors)

    def cash_cost(self, factors: Factors, held: float, rent: Decimal) -> Decimal:
        """The same for one month, to the cent."""
        return total(self.lines(factors))


@dataclass(frozen=True, kw_only=True, eq=False)
class HostedPlan(Plan):
    asked: AskedApi
    moved: HostedBill

    @property
    def line_count(self) -> int:
        return self.moved.line_count + super().line_count

    @cached_property
    def commitment_terms(self) -> CommitmentTerms | None:
        if self.asked.terms.provisioning == "none":
            return None
        return CommitmentTerms(months=self.moved.term_months, rent=to_decimal(self.moved.unit_cost))

    def units(self, factors: Factors) -> Floats:
        return self.moved.units(factors)

    def lines(self, factors: Factors) -> list[Line]:
        return self.moved.lines(factors) + super().lines(factors)

    def moved_costs(self, factors: Factors, held: Factor | None = None, paid: Factor | None = None) -> Floats:
        return self.moved.costs(factors, 0 if held is None else held, paid)

    def cash_costs(self, factors: Factors, held: Floats, rent: Floats) -> Floats:
        return self.moved.costs(factors, held, self._paid(held, rent)) + self.other_costs(factors)

    def cash_cost(self, factors: Factors, held: float, rent: Decimal) -> Decimal:
        paid = self._paid(np.array(held), np.array(float(rent)))
        moved = self.moved.lines(factors, held, None if paid is None else float(paid))
        return total(moved + super().lines(factors))

    def _paid(self, held: Floats, rent: Floats) -> Floats | None:
        """The rent as a multiple of this price's. A unit with no set term has no fixed price either."""
        if self.moved.term_months is None or not self.moved.unit_cost:
            return None
        paid: Floats = rent / (np.maximum(held, 1) * self.moved.unit_cost)
        return paid
