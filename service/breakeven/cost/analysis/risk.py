"""Each option's chance of being cheapest, and its range of cost, when the inputs are uncertain.

Each draw varies the throughput of each profile, by one factor for all the options that share it. That
factor is lognormal, and falls between 1 / (1 + `relative_error`) and 1 + `relative_error` in nine draws of
ten. A profile with no error band is taken as exact.

The draws are Sobol' points, which cover the ranges more evenly than random ones, and they are the same
every time.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.cost.analysis.projection import CELLS_PER_MONTH, Forecast, PlanProjection
from breakeven.cost.analysis.tabulated import tabulated
from breakeven.cost.analysis.terms import TRENDS, Horizon, Uncertainty
from breakeven.cost.billing.money import cents
from breakeven.cost.comparison import CostSpread, OptionRisk, Risk
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factor, Factors
from breakeven.cost.plans import Plan
from breakeven.cost.work import CELLS_PER_UNIT

DRAWS = 4096
"""A power of two, as Sobol' points need, that keeps a chance within one point in a hundred."""

_BAND_IN_DEVIATIONS = float(ndtri(0.95))
"""A profile's band holds 90% of its errors."""
_TIED_WITHIN, _FLOAT_ERROR = 0.005, 1e-11
"""Costs tie when they differ by less than half a cent, or by no more than this share."""


class RiskAnalysis:
    """Prices every option under the same draws. `errors` has each option's relative error, by name."""

    def __init__(
        self,
        terms: Uncertainty,
        plans: Sequence[Plan],
        errors: Mapping[str, float | None],
        budget: Budget,
        draws: int = DRAWS,
    ) -> None:
        self._draws = draws
        self._plans, self._budget = [plan for plan in plans if not plan.reasons], budget
        ranges = {name: span for name in terms.__struct_fields__ if (span := getattr(terms, name))}
        profiles: dict[str, Hashable] = {
            plan.name: plan.asked.profile
            for plan in self._plans
            if isinstance(plan, FleetPlan) and errors[plan.name]
        }
        inputs = [*ranges, *dict.fromkeys(profiles.values())]
        shares = dict(zip(inputs, _stratified(len(inputs), self._draws), strict=True))
        drawn = {
            name: float(span.low) + float(span.high - span.low) * shares[name]
            for name, span in ranges.items()
        }
        self._trends = {name: drawn.pop(name) for name in TRENDS if name in drawn}
        self._factors = Factors(**drawn)
        self._throughputs = {
            name: _throughput(errors[name] or 0, shares[profile]) for name, profile in profiles.items()
        }

    def of_one_month(self, *, is_job: bool = False) -> Risk:
        """A job's cost includes what is paid once, and a month's does not."""
        self._budget.spend(len(self._plans) * self._draws * CELLS_PER_MONTH / CELLS_PER_UNIT)
        once = self._factors.extra_costs if is_job else 0
        return self._summary(
            [
                plan.costs_once_signed(self._drawn_for(plan)) + float(plan.one_off_cost) * once
                for plan in self._plans
            ]
        )

    def over(self, horizon: Horizon, projections: Sequence[PlanProjection]) -> Risk:
        """The first contract is signed for the stated traffic, before anything is drawn."""
        stated, drawn = Forecast.of(horizon, Factors()), Forecast.of(horizon, self._factors, self._trends)
        costs = []
        self._budget.require(
            len(projections) * horizon.months * self._draws * CELLS_PER_MONTH / CELLS_PER_UNIT
        )
        for projection in projections:
            self._budget.spend(horizon.months * self._draws * CELLS_PER_MONTH / CELLS_PER_UNIT)
            moves = projection.plan.commitment_terms and projection.start < horizon.months
            signed = (
                projection.months[projection.start].units(stated.month(projection.start))[0] if moves else 0
            )
            forecast = drawn.with_throughput(self._throughputs.get(projection.plan.name, 1.0))
            quick = {plan: tabulated(plan) for plan in set(projection.months)}
            quick_projection = replace(projection, months=tuple(quick[plan] for plan in projection.months))
            costs.append(quick_projection.npv(horizon, forecast, at_least=signed))
        return self._summary(costs)

    def _drawn_for(self, plan: Plan) -> Factors:
        return replace(self._factors, throughput=self._throughputs.get(plan.name, 1.0))

    def _summary(self, by_plan: Sequence[Floats]) -> Risk:
        if not by_plan:
            return Risk(draws=self._draws, options=())
        costs = np.array([np.broadcast_to(each, self._draws) for each in by_plan])
        best = costs.min(axis=0)
        wins = costs <= best + _TIED_WITHIN + np.abs(best) * _FLOAT_ERROR
        chances = (wins / wins.sum(axis=0)).mean(axis=1)
        spreads = np.quantile(costs, [0.1, 0.5, 0.9], axis=1, method="inverted_cdf").T.tolist()
        losses = np.quantile(costs - best, 0.9, axis=1, method="inverted_cdf").tolist()
        options = (
            OptionRisk(
                option=plan.name,
                chance_cheapest=round(float(chance), 4),
                cost=CostSpread(p10=cents(low), p50=cents(middle), p90=cents(high)),
                loss_p90=cents(loss),
            )
            for plan, chance, (low, middle, high), loss in zip(
                self._plans, chances, spreads, losses, strict=True
            )
        )
        return Risk(draws=self._draws, options=tuple(options))


@lru_cache(maxsize=16)
def _stratified(inputs: int, draws: int) -> Floats:
    """A row of shares for each input: the middles of equal strata, paired as Sobol' points are."""
    # SciPy's statistics take about half a second to import, which every start of the service would pay.
    from scipy.stats import qmc

    points = qmc.Sobol(inputs, rng=np.random.default_rng(0)).random(draws).T
    shares: Floats = (np.floor(points * draws) + 0.5) / draws
    return shares


def _throughput(error: float, shares: Floats) -> Factor:
    """A lognormal factor, which falls between 1 / (1 + error) and 1 + error in nine draws of ten."""
    factors: Floats = (1 + error) ** (ndtri(shares) / _BAND_IN_DEVIATIONS)
    return factors
