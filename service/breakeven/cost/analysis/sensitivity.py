"""How far each input moves the costs, and the value at which it changes the winner.

A flip is the nearest value of an input at which another option is cheapest. Flips come from a scan that
also probes the break-even edges and the nearby server steps, so a very narrow change of winner between two
self-hosted options can be missed. An `slo` flip is found to about 4%, or less closely in a large
comparison, because each value tried sizes the fleets again.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cache, partial
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.budget import Budget, OverBudgetError
from breakeven.capacity.workload import LIMIT_NAMES, Workload
from breakeven.cost.analysis.projection import CELLS_PER_MONTH, Forecast, PlanProjection
from breakeven.cost.analysis.terms import Horizon, Sensitivity
from breakeven.cost.billing.money import cents, to_decimal, total
from breakeven.cost.comparison import BreakEven, Flip, InputSensitivity, Swing
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factors, MonthlyCosts, WorkloadMix, cheapest
from breakeven.cost.plans import Plan
from breakeven.cost.work import CELLS_PER_UNIT, allowance


class Choices(Hashable, Protocol):
    """A comparison's options."""

    @property
    def plans(self) -> Sequence[Plan]: ...

    @property
    def projections(self) -> Sequence[PlanProjection]:
        """Over the horizon, for the plans that have a cost."""

    def resized(
        self, variants: Sequence[tuple[Workload, ...]], names: Collection[str]
    ) -> Sequence["Choices"]:
        """The options with these names, with their fleets sized again for each set of workloads."""

    def at_best(self, workloads: tuple[Workload, ...]) -> "Choices":
        """The options at the least that they could cost for other workloads. Some fleets may be missing."""


_REACH = {"volume": 1000, "hosted_prices": 100, "hardware_prices": 100, "throughput": 10, "extra_costs": 100}
"""How many times up and down each input is searched: further than it could plausibly be wrong."""
_SCAN_BUDGET_SHARE = 1 / 60
_PASSES_PER_INPUT = 4
"""A scan goes down and up, and narrowing down on a change takes about as many probes again."""
_MIN_PROBES, _MAX_PROBES = 4, 256
"""For one direction of one input. The most keeps the probes near today's value under 1% apart."""
_CLOSE_UP = 8
"""Each round of narrowing, and each side's server steps, get one probe for this many of the scan's."""
_PRECISION, _FLIP_DIGITS = 1e-6, 7
"""A flip is found to this share of its value, and shown with enough digits to keep that."""
_CLEAR_LEAD, _FLOAT_ERROR = 0.02, 1e-11
"""A lead must survive rounding: by two cents for the lines of two bills, and by this share for floats."""

_SLO_REACH = 4
"""Each SLO that is tried sizes the fleets again, so its search is short."""
_SLO_BISECTIONS = 5
"""These narrow that reach to about 4%."""
_SLO_BUDGET_SHARE = 0.2
"""For the SLOs that are tried beyond the two that the answer shows."""


@dataclass(frozen=True)
class _Input:
    name: str
    value: float | None = None
    unit: str | None = None

    def flip(self, factor: float, winner: str | None) -> Flip:
        """Round away from today's value, so that a comparison at the figures shown has the new winner."""
        outwards = Context(prec=_FLIP_DIGITS, rounding=ROUND_FLOOR if factor < 1 else ROUND_CEILING)

        def rounded(figure: float) -> float:
            return float(outwards.plus(to_decimal(figure)))

        value = None if self.value is None else rounded(self.value * factor)
        return Flip(factor=rounded(factor), value=value, cheapest=winner)


class _Flips(NamedTuple):
    below: Flip | None = None
    above: Flip | None = None


@dataclass(frozen=True)
class _Ranking:
    """One way to pick a winner: by a month's cost, or by the NPV."""

    winner: str
    names: Sequence[str]
    costs: Callable[[Factors], list[Floats]]
    """Each option's, before rounding."""
    months: int
    probes: int

    def flip(self, moved: _Input, end: float, shown: float, hints: Floats) -> Flip | None:
        """Probe outwards from 1, most densely nearby, then narrow down on the first change of winner."""
        # Each probe is end ** exponent, so the exponents run from 0, which is today, to 1.
        hinted = np.unique(np.log(hints) / np.log(end))
        hinted = hinted[(hinted > 0) & (hinted < 1)][: self.probes]
        spread = np.linspace(0, 1, self.probes + 1)[1:] ** 2
        factors = end ** np.unique(np.concatenate([spread, hinted, [np.log(shown) / np.log(end)]]))
        held, flip = 1.0, None
        while (change := self._first_change(moved, factors)) is not None:
            index, winner = change
            held, flip = factors[index - 1] if index else held, moved.flip(factors[index], winner)
            if abs(factors[index] / held - 1) < _PRECISION:
                break
            factors = np.linspace(held, factors[index], max(self.probes // _CLOSE_UP, 2) + 1)[1:]
        return flip

    def _first_change(self, moved: _Input, factors: Floats) -> tuple[int, str] | None:
        each = self.costs(Factors(**{moved.name: factors}))
        costs = np.array([np.broadcast_to(row, factors.shape) for row in each])
        to_beat = costs[self.names.index(self.winner)] * (1 - _FLOAT_ERROR) - _CLEAR_LEAD * self.months
        changed = np.flatnonzero(costs.min(axis=0) < to_beat)
        return (int(changed[0]), self.names[int(costs[:, changed[0]].argmin())]) if changed.size else None


class SensitivityAnalysis:
    """Moves one input at a time, with the others held still."""

    def __init__(
        self,
        terms: Sensitivity,
        choices: Choices,
        winner: str | None,
        horizon: Horizon | None,
        horizon_winner: str | None,
        budget: Budget,
        *,
        is_job: bool,
    ) -> None:
        """A job's options are ranked with what they pay once, as they are in its verdict."""
        self._low, self._high, self._budget = float(1 - terms.change), float(1 + terms.change), budget
        self._choices, self._plans, self._horizon = choices, choices.plans, horizon
        self._winner, self._horizon_winner = winner, horizon_winner
        self._paid_once = {plan.name: plan.one_off_cost * is_job for plan in self._plans}
        self._priced = [plan for plan in self._plans if not plan.reasons]
        self._fleets = [plan.sized_fleet for plan in self._priced if isinstance(plan, FleetPlan)]
        names = [plan.name for plan in self._priced]
        self._by_month = self._by_npv = None
        if winner:
            self._by_month = _Ranking(winner, names, self._costs, 1, self._probes(1))
        if horizon and horizon_winner:
            npvs = partial(self._npvs, horizon, choices.projections)
            self._by_npv = _Ranking(horizon_winner, names, npvs, horizon.months, self._probes(horizon.months))

    def inputs(
        self, mix: WorkloadMix, break_even: Sequence[BreakEven]
    ) -> tuple[tuple[InputSensitivity, ...], list[str]]:
        """Analyse each input that the comparison has. Also name those that the budget did not reach."""
        analyses, found = dict(self._analyses(mix, break_even)), {}
        # An SLO takes most of the work, since it sizes the fleets again, so it goes last.
        for name in sorted(analyses, key=lambda name: name == "slo"):
            with suppress(OverBudgetError):
                found[name] = analyses[name]()
        return tuple(found[name] for name in analyses if name in found), [
            n for n in analyses if n not in found
        ]

    def _analyses(
        self, mix: WorkloadMix, break_even: Sequence[BreakEven]
    ) -> Iterator[tuple[str, Callable[[], InputSensitivity]]]:
        volume = _Input("volume", mix.requests_per_s, "requests_per_s")
        intervals = [interval for pair in break_even for interval in pair.cheaper_at]
        rates = [rate for each in intervals for rate in (each.from_requests_per_s, each.to_requests_per_s)]
        crossings = np.array([rate for rate in rates if rate]) / mix.requests_per_s

        # A scan can step over a narrow change of winner, so it also probes where the costs jump or cross.
        yield "volume", lambda: self._scanned(volume, np.append(self._steps, crossings))
        if any(plan.staying or not isinstance(plan, FleetPlan) for plan in self._priced):
            yield "hosted_prices", partial(self._scanned, _Input("hosted_prices"))
        if self._fleets:
            yield "hardware_prices", partial(self._scanned, _Input("hardware_prices"))
            yield "throughput", lambda: self._scanned(_Input("throughput"), 1 / self._steps)
        if limits := [limit for workload in mix.workloads for limit in _slo_limits(workload).items()]:
            unit, value = limits[0] if len(limits) == 1 else (None, None)
            yield "slo", partial(self._slo, _Input("slo", value, unit), mix.workloads)
        extra_costs = {plan.extra_cost for plan in self._priced} - {0}
        paid_once = any(
            plan.one_off_cost if self._horizon else self._paid_once[plan.name] for plan in self._priced
        )
        if extra_costs or paid_once:
            is_single = len(extra_costs) == 1 and not paid_once
            value, unit = (extra_costs.pop(), "per_month") if is_single else (None, None)
            yield "extra_costs", partial(self._scanned, _Input("extra_costs", value, unit))

    @cached_property
    def _steps(self) -> Floats:
        """The multiples of today's volume, near 1, at which a fleet takes another server."""
        nearby = self._probes(1) // _CLOSE_UP
        return np.concatenate([[], *(fleet.steps_near_today(nearby) for fleet in self._fleets)])

    def _probes(self, months: int) -> int:
        cells = sum(fleet.cells_per_scale for fleet in self._fleets) + 1
        cells += CELLS_PER_MONTH * len(self._priced) * (months > 1)
        probes = allowance(self._budget, _SCAN_BUDGET_SHARE) * CELLS_PER_UNIT / (cells * months)
        return int(np.clip(probes / (_PASSES_PER_INPUT * len(_REACH)), _MIN_PROBES, _MAX_PROBES))

    def _costs(self, factors: Factors) -> list[Floats]:
        return [
            _where_it_serves(plan, factors, plan.costs(factors))
            + float(self._paid_once[plan.name]) * factors.extra_costs
            for plan in self._priced
        ]

    def _as_ranked(self, bills: MonthlyCosts, extra_costs: float = 1) -> MonthlyCosts:
        """The bills, with a job's one-off costs at this multiple of their amount."""
        return {
            name: None if bill is None else bill + cents(self._paid_once[name] * to_decimal(extra_costs))
            for name, bill in bills.items()
        }

    def _npvs(
        self, horizon: Horizon, projections: Sequence[PlanProjection], factors: Factors
    ) -> list[Floats]:
        forecast = Forecast.of(horizon, factors)
        self._budget.spend(len(projections) * forecast.volume.size * CELLS_PER_MONTH / CELLS_PER_UNIT)
        return [
            _where_it_serves(projection.plan, factors, projection.npv(horizon, forecast))
            for projection in projections
        ]

    def _scanned(self, moved: _Input, edges: Floats | None = None) -> InputSensitivity:
        reach = max(_REACH[moved.name], 1 / self._low)
        hints = np.outer([] if edges is None else edges, [1 - _PRECISION / 2, 1 + _PRECISION / 2]).ravel()

        def flips(ranking: _Ranking | None) -> _Flips:
            if ranking is None:
                return _Flips()
            return _Flips(
                ranking.flip(moved, 1 / reach, self._low, hints),
                ranking.flip(moved, reach, self._high, hints),
            )

        return self._summary(
            moved,
            lambda factor: _monthly_costs(self._plans, Factors(**{moved.name: factor})),
            (flips(self._by_month), flips(self._by_npv)),
            (1 / reach, reach),
        )

    def _slo(self, moved: _Input, workloads: Sequence[Workload]) -> InputSensitivity:
        """Try the two SLOs that the answer shows. What they took says how many more can be afforded."""
        prices = _SloPrices(self._choices, workloads)
        spent = self._budget.spent
        prices.price_all(self._low, self._high)
        more_tries = int(allowance(self._budget, _SLO_BUDGET_SHARE) / max(self._budget.spent - spent, 1))
        ends = (min(1 / _SLO_REACH, self._low), _SLO_REACH) if more_tries else (self._low, self._high)
        bisections = min((more_tries - 1) // (2 if self._horizon else 1), _SLO_BISECTIONS)

        def flips(costs: Callable[[Choices], MonthlyCosts], winner: str | None) -> _Flips:
            winner_at = cache(partial(prices.cheapest, costs=cache(costs), incumbent=winner))

            def flip(shown: float, end: float) -> Flip | None:
                held, changed = (1.0, shown) if winner_at(shown) != winner else (shown, end)
                if winner_at(changed) == winner:
                    return None
                for _ in range(bisections):
                    middle = float(f"{(held * changed) ** 0.5:.3g}")
                    held, changed = (middle, changed) if winner_at(middle) == winner else (held, middle)
                return moved.flip(changed, winner_at(changed))

            return _Flips(flip(self._low, ends[0]), flip(self._high, ends[1]))

        @cache
        def months(choices: Choices) -> MonthlyCosts:
            return _monthly_costs(choices.plans, Factors())

        by_npv = (
            flips(partial(self._npvs_by_name, self._horizon), self._horizon_winner)
            if self._horizon
            else _Flips()
        )
        both = flips(lambda choices: self._as_ranked(months(choices)), self._winner), by_npv
        return self._summary(moved, lambda shown: months(prices.of_all[shown]), both, ends)

    def _npvs_by_name(self, horizon: Horizon, choices: Choices) -> MonthlyCosts:
        npvs = zip(choices.projections, self._npvs(horizon, choices.projections, Factors()), strict=True)
        unpriced: MonthlyCosts = dict.fromkeys(plan.name for plan in choices.plans)
        return {**unpriced, **{each.plan.name: cents(float(npv[0])) for each, npv in npvs}}

    def _summary(
        self,
        moved: _Input,
        costs_at: Callable[[float], MonthlyCosts],
        flips: tuple[_Flips, _Flips],
        searched: tuple[float, float],
    ) -> InputSensitivity:
        low, high = costs_at(self._low), costs_at(self._high)
        by_month, by_npv = flips

        def cheapest_at(factor: float, bills: MonthlyCosts) -> str | None:
            return cheapest(
                self._as_ranked(bills, factor if moved.name == "extra_costs" else 1), self._winner
            )

        return InputSensitivity(
            input=moved.name,
            unit=moved.unit,
            low_factor=self._low,
            high_factor=self._high,
            low_cheapest=cheapest_at(self._low, low),
            high_cheapest=cheapest_at(self._high, high),
            options=tuple(_swing(name, low[name], high[name]) for name in low),
            flip_below=by_month.below,
            flip_above=by_month.above,
            searched_from_factor=searched[0],
            searched_to_factor=searched[1],
            horizon_flip_below=by_npv.below,
            horizon_flip_above=by_npv.above,
        )


class _SloPrices:
    """The options under other SLOs, given as multiples of today's limits."""

    def __init__(self, today: Choices, workloads: Sequence[Workload]) -> None:
        self._today, self._workloads = today, workloads
        self._fleets = {plan.name for plan in today.plans if isinstance(plan, FleetPlan)}
        self.of_all = {1.0: today}

    def price_all(self, *factors: float) -> None:
        resized = self._today.resized([*map(self._under, factors)], [plan.name for plan in self._today.plans])
        self.of_all |= zip(factors, resized, strict=True)

    def cheapest(
        self, factor: float, costs: Callable[[Choices], MonthlyCosts], incumbent: str | None
    ) -> str | None:
        """Only a fleet that would win at its lower bound is sized, until the winner's cost is exact.

        A fleet costs at least its best case, and at least what it does under a looser SLO. It costs at most
        what it does under a tighter one, and if it wins even then, it needs no sizing.
        """
        if factor in self.of_all:
            return cheapest(costs(self.of_all[factor]), incumbent)
        hoped_for = costs(self._today.at_best(self._under(factor)))
        looser = [costs(choices) for other, choices in self.of_all.items() if other > factor]
        known: dict[str, Decimal | None] = {}
        for name in (plan.name for plan in self._today.plans):
            bounds = [
                hoped_for.get(name, Decimal(0)),
                *(each[name] for each in looser if name in self._fleets),
            ]
            known[name] = None if None in bounds else max(bound or Decimal(0) for bound in bounds)
        unsized = set(self._fleets)
        tighter = [costs(choices) for other, choices in self.of_all.items() if other < factor]
        while (first := cheapest(known, incumbent)) and first in unsized:
            if any(cheapest({**known, first: each[first]}, incumbent) == first for each in tighter):
                break
            [resized] = self._today.resized([self._under(factor)], [first])
            known[first] = costs(resized)[first]
            unsized.remove(first)
        return first

    def _under(self, factor: float) -> tuple[Workload, ...]:
        return tuple(_with_slo_times(workload, factor) for workload in self._workloads)


def _monthly_costs(plans: Sequence[Plan], factors: Factors) -> MonthlyCosts:
    return {
        plan.name: None if plan.reasons or factors.volume < plan.least_volume else total(plan.lines(factors))
        for plan in plans
    }


def _where_it_serves(plan: Plan, factors: Factors, costs: Floats) -> Floats:
    return np.where(factors.volume < plan.least_volume, np.inf, costs)


def _swing(name: str, low: Decimal | None, high: Decimal | None) -> Swing:
    swing = None if low is None or high is None else high - low
    return Swing(option=name, low_monthly_cost=low, high_monthly_cost=high, swing=swing)


def _slo_limits(workload: Workload) -> dict[str, float]:
    return {field: limit for field in LIMIT_NAMES if (limit := getattr(workload.slo, field, None))}


def _with_slo_times(workload: Workload, factor: float) -> Workload:
    limits = {field: limit * factor for field, limit in _slo_limits(workload).items()}
    return replace(workload, slo=replace(workload.slo, **limits)) if workload.slo else workload
