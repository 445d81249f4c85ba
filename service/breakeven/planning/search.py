"""Chooses the best of a search's candidates, and sizes only the profiles that can be among them."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from breakeven.budget import OverBudgetError
from breakeven.capacity.latency.roofline import is_unscored_guess
from breakeven.capacity.profile import MeasuredCurve
from breakeven.codes import Code
from breakeven.cost.billing.prices import Quote
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.answer import fleet_option
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors
from breakeven.cost.plans import HostedPlan, Plan
from breakeven.cost.work import holding_back
from breakeven.errors import InvalidError
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.candidates import SearchCandidates
from breakeven.planning.descriptions import titles_of
from breakeven.planning.names import claim_name, default_name
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.values import Notice

_Plan = TypeVar("_Plan", bound=Plan)
_Asked = TypeVar("_Asked", AskedFleet, AskedApi)

_ALIKE_BEFORE_OTHERS = 2
"""A family's best and its runner-up show how close it is. A third would crowd out other families."""
_BUDGET_HELD_BACK = 0.25
"""This share of the remaining budget is kept for the bills and analyses of the shortlist."""

_NO_PROFILE_SERVES = Notice(
    code=Code.NO_SETUP_FOUND,
    detail="No stored profile gives a fleet for these workloads. Ask for estimated setups always, to try "
    "those that were not measured.",
    field="search.estimates",
)


@dataclass(frozen=True)
class Shortlist:
    plans: list[Plan]
    warnings: list[Notice]


@dataclass(frozen=True)
class _Ranked(Generic[_Plan]):
    """A candidate in the ranking. Until it is sized, it has no plan and its cost is a lower bound."""

    cost: float
    price: Hashable
    family: Hashable
    plan: _Plan | None = None
    is_measured: bool = False
    is_unscored_guess: bool = False


def shortlist(builder: PlanBuilder, found: SearchCandidates, taken: Iterable[str]) -> Shortlist:
    """The best `limit` of each kind that the question does not list already, named apart from `taken`."""
    question, search = builder.question, _Search(builder, found.limit)
    estimated: list[AskedFleet] = []
    warnings: list[Notice] = []
    if found.estimated:
        longest = max(workload.input_tokens + workload.output_tokens for workload in builder.mix.workloads)
        estimated, warnings = found.estimated.fleets(longest)
    listed_fleets = {(o.profile, o.hardware) for o in question.self_hosted if o.terms.scaling == "fixed"}
    listed_prices = {option.price for option in question.hosted}
    stored = [o for o in found.self_hosted if (o.profile, o.hardware) not in listed_fleets]
    fleets = search.fleets([*stored, *estimated])
    if stored and not fleets and not found.estimated:
        warnings.append(_NO_PROFILE_SERVES)
    hosts = search.hosts([option for option in found.hosted if option.price not in listed_prices])
    names = set(taken)
    chosen: list[FleetPlan | HostedPlan] = [*fleets, *hosts]
    return Shortlist(
        [_named(plan, claim_name(plan.name, names)) for plan in chosen], warnings + search.warnings()
    )


class _Search:
    def __init__(self, builder: PlanBuilder, limit: int) -> None:
        self._builder, self._limit = builder, limit
        self._left_out: Counter[Notice] = Counter()
        self._failures: dict[str, list[Notice]] = {}

    def hosts(self, candidates: Sequence[AskedApi]) -> list[HostedPlan]:
        entries = [
            _Ranked(_cost(option), asked.price, asked.price.provider, option)
            for asked in candidates
            if self._can_exchange(asked.price) and (option := self._working(self._builder.hosted, asked))
        ]
        return [entry.plan for entry in _best(entries, self._limit) if entry.plan]

    def fleets(self, candidates: Sequence[AskedFleet]) -> list[FleetPlan]:
        """Rank by lower bounds, and size the cheapest unsized setup in the shortlist, until there is none.

        Sizing only raises a cost, so that is the shortlist that sizing every candidate would give.
        """
        unsized: dict[ReplicaSetup, list[AskedFleet]] = {}
        for asked in candidates:
            if self._can_exchange(asked.hardware):
                unsized.setdefault(ReplicaSetup.of(asked), []).append(asked)
        entries = {setup: self._bounded(setup, options) for setup, options in unsized.items()}

        def best() -> list[_Ranked[FleetPlan]]:
            ranked = [entry for each in entries.values() for entry in each]
            return _with_a_scored_fleet(_with_a_measured_fleet(_best(ranked, self._limit), ranked), ranked)

        budget = self._builder.budget
        with suppress(OverBudgetError), holding_back(budget, _BUDGET_HELD_BACK * budget.remaining):
            while bound := next((entry for entry in best() if entry.plan is None), None):
                setup = next(setup for setup in unsized if any(entry is bound for entry in entries[setup]))
                entries[setup] = self._sized(unsized[setup])
                del unsized[setup]
        if any(entry.plan is None for entry in best()):
            least = min(entry.cost for setup in unsized for entry in entries[setup])
            detail = (
                f"None of them costs under {math.floor(least):,} a month, but sizing them all takes too much "
                "simulation for one request. Give fewer workloads, a lower limit, or filters."
            )
            self._left_out[Notice(code=Code.SEARCH_CUT_SHORT, detail=detail)] = sum(
                map(len, unsized.values())
            )
            entries = {setup: each for setup, each in entries.items() if setup not in unsized}
        return [entry.plan for entry in best() if entry.plan]

    def _bounded(self, setup: ReplicaSetup, options: Sequence[AskedFleet]) -> list[_Ranked[FleetPlan]]:
        try:
            costs = self._builder.lowest_costs(setup, options)
        except InvalidError:
            # With no cost they are sized first, and that reports the fault.
            costs = [0.0] * len(options)
        return [_fleet_entry(asked, cost) for asked, cost in zip(options, costs, strict=True)]

    def _sized(self, options: Sequence[AskedFleet]) -> list[_Ranked[FleetPlan]]:
        working = (self._working(self._builder.self_hosted, asked) for asked in options)
        return [_fleet_entry(option.asked, _cost(option), option) for option in working if option]

    def _can_exchange(self, quote: Quote) -> bool:
        known = self._builder.question.exchange_rate(quote) is not None
        if not known:
            detail = f"Their prices are in {quote.currency}: give its exchange rate."
            self._left_out[Notice(code=Code.NO_EXCHANGE_RATE, detail=detail, field="exchange_rates")] += 1
        return known

    def _working(self, build: Callable[[_Asked], _Plan], asked: _Asked) -> _Plan | None:
        """Build the option. Those that cannot serve are kept by their reason."""
        named = dataclasses.replace(asked, name=default_name(asked))
        try:
            option = build(named)
            if not option.reasons:
                return option
            reason = option.reasons[0]
        except InvalidError as error:
            reason = Notice(code=Code.SEARCH_LEFT_OUT, detail=str(error))
        title = titles_of(named, self._builder.question.model_names)[0]
        example = replace(reason, code=Code.SEARCH_LEFT_OUT, detail=f"One is {title}: {reason.detail}")
        self._failures.setdefault(reason.code, []).append(example)
        return None

    def warnings(self) -> list[Notice]:
        """Say how many candidates were left out for each cause, with the nearest miss as an example."""
        nearest = {
            min(alike, key=lambda why: why.minimum or math.inf): len(alike)
            for alike in self._failures.values()
        }
        return [
            Notice(code=why.code, detail=f"The search left out {count} of its candidates. {why.detail}")
            for why, count in (self._left_out | Counter(nearest)).items()
        ]


def _named(plan: Plan, name: str) -> Plan:
    return dataclasses.replace(plan, asked=plan.asked and dataclasses.replace(plan.asked, name=name))


def _cost(option: Plan) -> float:
    return float(option.costs(Factors())[0])


def _fleet_entry(asked: AskedFleet, cost: float, option: FleetPlan | None = None) -> _Ranked[FleetPlan]:
    profile, server = asked.profile, asked.hardware
    family = (profile.accelerator and (profile.accelerator.id or profile.accelerator), server.billing)
    is_measured = isinstance(profile.curve, MeasuredCurve)
    return _Ranked(cost, server.id or server, family, option, is_measured, is_unscored_guess(profile))


def _with_a_measured_fleet(
    best: list[_Ranked[FleetPlan]], entries: Sequence[_Ranked[FleetPlan]]
) -> list[_Ranked[FleetPlan]]:
    """Guesses never crowd out the cheapest measured fleet: it takes the last place.

    Where there is only one place, a guess keeps it if it is cheaper even at the top of its band.
    """
    measured = min((entry for entry in entries if entry.is_measured), key=lambda e: e.cost, default=None)
    if measured is None or any(entry is measured for entry in best):
        return best
    if len(best) == 1 and _highest_cost(best[0]) < measured.cost:
        return best
    return sorted([*best[:-1], measured], key=lambda entry: entry.cost)


def _with_a_scored_fleet(
    best: list[_Ranked[FleetPlan]], entries: Sequence[_Ranked[FleetPlan]]
) -> list[_Ranked[FleetPlan]]:
    """Guesses whose error is unknown never fill a list of two or more: the cheapest other fleet ends it."""
    scored = min(
        (entry for entry in entries if not entry.is_unscored_guess), key=lambda e: e.cost, default=None
    )
    if scored is None or len(best) == 1 or not all(entry.is_unscored_guess for entry in best):
        return best
    return sorted([*best[:-1], scored], key=lambda entry: entry.cost)


def _highest_cost(entry: _Ranked[FleetPlan]) -> float:
    """The top of its band, or its lower bound until it is sized."""
    band = fleet_option(entry.plan).monthly_cost_range if entry.plan else None
    return float(band.high) if band else entry.cost


def _best(entries: Sequence[_Ranked[_Plan]], limit: int) -> list[_Ranked[_Plan]]:
    """Cheapest first, but a second use of one price, or a third of one family, waits for the others."""
    by_cost = sorted(entries, key=lambda entry: entry.cost)
    prices: Counter[Hashable] = Counter()
    families: Counter[Hashable] = Counter()
    ranks = []
    for entry in by_cost:
        ranks.append((prices[entry.price], families[entry.family] // _ALIKE_BEFORE_OTHERS))
        families[entry.family] += not prices[entry.price]
        prices[entry.price] += 1
    chosen = sorted(range(len(by_cost)), key=ranks.__getitem__)[:limit]
    return [by_cost[index] for index in sorted(chosen)]
