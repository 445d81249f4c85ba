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
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors
from breakeven.cost.plans import HostedPlan, Plan
from breakeven.cost.work import holding_back
from breakeven.errors import InvalidError
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.candidates import SearchCandidates
from breakeven.planning.descriptions import titles_of
from breakeven.planning.machines import offer_of
from breakeven.planning.names import claim_name, default_name
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.values import Notice

_Plan = TypeVar("_Plan", bound=Plan)
_Asked = TypeVar("_Asked", AskedFleet, AskedApi)

_ALIKE_BEFORE_OTHERS = 2
"""A family's best and its runner-up show how close it is. A third would crowd out other families."""
_BUDGET_HELD_BACK = 0.25
"""This share of the remaining budget is kept for the bills and analyses of the shortlist."""

NO_PROFILE_SERVES = Notice(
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
    doubt: float = 0
    """What is added to the bill of a guess on a GPU that was never scored, to rank it at its range's top."""

    @property
    def billed_cost(self) -> float:
        return round(self.cost - self.doubt, 4)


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
        warnings.append(NO_PROFILE_SERVES)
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
        entries = {setup: self._bounded(options) for setup, options in unsized.items()}

        def best() -> list[_Ranked[FleetPlan]]:
            ranked = _without_doubtful_bargains([entry for each in entries.values() for entry in each])
            return _with_a_measured_fleet(_best(ranked, self._limit), ranked)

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
        chosen = sorted(best(), key=lambda entry: entry.billed_cost)
        for entry in (entry for each in entries.values() for entry in each):
            if entry.plan and entry.billed_cost < chosen[0].billed_cost and entry.doubt:
                self._leave_out(entry.plan.asked, _doubtful(entry))
        return [entry.plan for entry in chosen if entry.plan]

    def _bounded(self, options: Sequence[AskedFleet]) -> list[_Ranked[FleetPlan]]:
        try:
            return [_fleet_entry(asked, self._builder.lowest_cost(asked)) for asked in options]
        except InvalidError:
            # With no cost they are sized first, and that reports the fault.
            return [_fleet_entry(asked, 0) for asked in options]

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
        self._leave_out(named, reason)
        return None

    def _leave_out(self, asked: AskedFleet | AskedApi, reason: Notice) -> None:
        title = titles_of(asked, self._builder.question.model_names)[0]
        example = replace(reason, code=Code.SEARCH_LEFT_OUT, detail=f"One is {title}: {reason.detail}")
        self._failures.setdefault(reason.code, []).append(example)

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
    doubt = max(_top_of_range(option) - cost, 0) if option and is_unscored_guess(profile) else 0
    return _Ranked(cost + doubt, offer_of(server), family, option, is_measured, doubt)


def _doubtful(entry: _Ranked[FleetPlan]) -> Notice:
    detail = (
        f"It may cost {entry.billed_cost:,.0f} a month, but estimates were never checked on its GPU, so it "
        f"is ranked at the top of its range, {entry.cost:,.0f}. Measure it, or search for that GPU alone."
    )
    return Notice(code=Code.ROOFLINE_ESTIMATE, detail=detail, minimum=entry.billed_cost)


def _with_a_measured_fleet(
    best: list[_Ranked[FleetPlan]], entries: Sequence[_Ranked[FleetPlan]]
) -> list[_Ranked[FleetPlan]]:
    """Guesses never crowd out the cheapest measured fleet: it takes the last place.

    Where there is only one place, a guess keeps it if it is cheaper even at the top of its band.
    """
    measured = min((entry for entry in entries if entry.is_measured), key=lambda e: e.cost, default=None)
    if measured is None or any(entry is measured for entry in best):
        return best
    if len(best) == 1 and (_top_of_range(best[0].plan) if best[0].plan else best[0].cost) < measured.cost:
        return best
    return sorted([*best[:-1], measured], key=lambda entry: entry.cost)


def _without_doubtful_bargains(entries: Sequence[_Ranked[FleetPlan]]) -> list[_Ranked[FleetPlan]]:
    """Drop the guesses that lost first place by the top of their range, but would show a lower cost.

    The answer's winner is the option with the lowest bill, so listing them would give them the win back.
    """
    first = min(entries, key=lambda entry: entry.cost, default=None)
    return [entry for entry in entries if first and entry.billed_cost >= first.billed_cost]


def _top_of_range(plan: FleetPlan) -> float:
    """Its cost if its replicas are as much slower as the profile's error allows."""
    return float(plan.costs(Factors(throughput=1 / (1 + (plan.sized.relative_error or 0))))[0])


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
