"""Chooses the best of a search's candidates, and sizes only the profiles that can be among them.

The cheapest fleet and the cheapest API always come first. To keep the rest of the shortlist varied,
it takes at most two APIs from one provider, at most two fleets with the same accelerator and billing,
and one profile for each server. It exceeds those only when nothing else is left.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from breakeven.budget import OverBudgetError
from breakeven.capacity.latency.roofline import is_unscored_guess, roofline
from breakeven.capacity.profile import MeasuredCurve
from breakeven.codes import Code
from breakeven.cost.billing.money import label
from breakeven.cost.billing.prices import Quote
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors
from breakeven.cost.plans import Asked, Plan
from breakeven.cost.work import holding_back
from breakeven.errors import InvalidError
from breakeven.planning.candidates import EarlierWinner, SearchCandidates
from breakeven.planning.capacities import HELPERS
from breakeven.planning.descriptions import titles_of
from breakeven.planning.machines import offer_of
from breakeven.planning.moves import with_terms
from breakeven.planning.names import claim_name, default_name
from breakeven.planning.planner import Planner
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.values import Notice, split_reference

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
class _Ranked(Generic[_Asked]):
    """A candidate in the ranking. Until it is sized, it has no plan and its cost is a lower bound."""

    cost: float
    asked: _Asked
    price: Hashable
    family: Hashable
    plan: Plan | None = None
    is_measured: bool = False
    doubt: float = 0
    """What is added to the bill of a guess on a GPU that was never scored, to rank it at its range's top."""

    @property
    def billed_cost(self) -> float:
        return round(self.cost - self.doubt, 4)

    @property
    def model_id(self) -> str | None:
        if isinstance(self.asked, AskedApi):
            return self.asked.price.model and split_reference(self.asked.price.model)[0]
        return self.asked.profile.model.id if self.asked.profile.model else None


def shortlist(planner: Planner, found: SearchCandidates) -> Shortlist:
    """The best `limit` of each kind that the question does not list already, under names of their own."""
    question, search = planner.question, _Search(planner, found.limit)
    # A setup that may leave workloads behind need hold only the shortest of them.
    lengths = [workload.input_tokens + workload.output_tokens for workload in question.workloads]
    request_tokens = min(lengths) if search.chooses_workloads else max(lengths)
    estimates = [each.fleets(request_tokens) for each in found.estimated]
    warnings = [warning for _, some in estimates for warning in some]
    listed = {_goods(o) for o in question.self_hosted if o.terms.scaling == "fixed"}
    listed.update(map(_goods, question.hosted))
    stored = [option for option in found.self_hosted if _goods(option) not in listed]
    fleets = search.fleets([*stored, *(fleet for some, _ in estimates for fleet in some)])
    if stored and not fleets and not found.estimated:
        warnings.append(NO_PROFILE_SERVES)
    hosts = search.hosts([option for option in found.hosted if _goods(option) not in listed])
    names = {plan.name for plan in planner.plans}
    plans = [*fleets, *hosts]
    if (earlier := found.earlier_winner) and earlier.name not in names.union(plan.name for plan in plans):
        plans += search.priced_again(earlier, request_tokens)
    return Shortlist(
        [_named(plan, claim_name(plan.name, names)) for plan in plans], warnings + search.warnings()
    )


class _Search:
    """Candidates are ranked by their whole bill, with the workloads that stay."""

    def __init__(self, planner: Planner, limit: int) -> None:
        self._planner, self._question, self._limit = planner, planner.question, limit
        self.chooses_workloads = len(self._question.workloads) > 1 and bool(self._question.current_prices)
        self._sized_setups: set[ReplicaSetup] = set()
        self._left_out: Counter[Notice] = Counter()
        self._failures: dict[str, list[Notice]] = {}

    def hosts(self, candidates: Sequence[AskedApi]) -> list[Plan]:
        entries = [
            _Ranked(_cost(plan), asked, asked.price, asked.price.provider, plan)
            for asked in map(self._free_to_choose, candidates)
            if self._can_exchange(asked.price) and (plan := self._working(asked))
        ]
        return [entry.plan for entry in _with_each_model(_best(entries, self._limit), entries) if entry.plan]

    def fleets(self, candidates: Sequence[AskedFleet]) -> list[Plan]:
        """Rank by lower bounds, and size the cheapest unsized setup in the shortlist, until there is none.

        Sizing only raises a cost, so that is the shortlist that sizing every candidate would give.
        """
        by_setup: dict[ReplicaSetup, list[AskedFleet]] = {}
        for asked in map(self._free_to_choose, candidates):
            if self._can_exchange(asked.hardware):
                by_setup.setdefault(ReplicaSetup.of(asked), []).append(asked)
        entries = {setup: self._bounded(options) for setup, options in by_setup.items()}

        def best() -> list[_Ranked[AskedFleet]]:
            ranked = _without_doubtful_bargains([entry for each in entries.values() for entry in each])
            return _with_each_model(_with_a_measured_fleet(_best(ranked, self._limit), ranked), ranked)

        budget = self._planner.budget
        with suppress(OverBudgetError), holding_back(budget, _BUDGET_HELD_BACK * budget.remaining):
            while bound := next((entry for entry in best() if entry.plan is None), None):
                setup = ReplicaSetup.of(bound.asked)
                # Until the winner is known, any guess may be a bargain that the answer has to mention.
                if best()[0].plan and (raised := self._at_top_of_range(bound)):
                    entries[setup] = [raised if entry is bound else entry for entry in entries[setup]]
                else:
                    self._look_ahead(best())
                    entries[setup] = self._refined(setup, entries[setup], bound)
        if any(entry.plan is None for entry in best()):
            unsized = [entry.cost for each in entries.values() for entry in each if entry.plan is None]
            detail = (
                f"None of them costs under {math.floor(min(unsized)):,} a month, but sizing them all takes "
                "too much simulation for one request. Give fewer workloads, a lower limit, or filters."
            )
            # If a fleet that was sized beats them all, only runners-up are missing.
            could_win = not any(entry.plan and entry.cost <= min(unsized) for entry in best())
            code = Code.SEARCH_CUT_SHORT if could_win else Code.SEARCH_LEFT_OUT
            self._left_out[Notice(code=code, detail=detail)] = len(unsized)
            entries = {setup: [entry for entry in each if entry.plan] for setup, each in entries.items()}
        chosen = sorted(best(), key=lambda entry: entry.billed_cost)
        for entry in (entry for each in entries.values() for entry in each):
            if entry.plan and entry.billed_cost < chosen[0].billed_cost and entry.doubt:
                self._leave_out(entry.plan.asked or entry.asked, _doubtful(entry))
        return [entry.plan for entry in chosen if entry.plan]

    def priced_again(self, winner: EarlierWinner, request_tokens: float) -> list[Plan]:
        """Its plan, with reasons if it can no longer serve. There is none if it is no longer a candidate."""
        among = winner.among
        estimated = (fleet for each in among.estimated for fleet in each.fleets(request_tokens)[0])
        candidates: list[Asked] = [
            *map(self._free_to_choose, among.hosted),
            *map(self._free_to_choose, (*among.self_hosted, *estimated)),
        ]
        for asked in candidates:
            if default_name(asked) == winner.name:
                with suppress(InvalidError):
                    return [self._planner.plan(dataclasses.replace(asked, name=winner.name))]
        return []

    def _look_ahead(self, shortlist: Sequence[_Ranked[AskedFleet]]) -> None:
        """Give each core one of the setups that are next in line, though some may not be needed after all."""
        if self._planner.builder.capacities.gains_from_helpers:
            waiting = {ReplicaSetup.of(entry.asked): entry.asked for entry in shortlist if entry.plan is None}
            self._planner.prepare(list(waiting.values())[: HELPERS + 1])

    def _free_to_choose(self, asked: _Asked) -> _Asked:
        return with_terms(asked, serves="best") if self.chooses_workloads else asked

    def _at_top_of_range(self, bound: _Ranked[AskedFleet]) -> _Ranked[AskedFleet] | None:
        """A higher bound for a guess that is ranked by the top of its range, which may save sizing it."""
        profile = bound.asked.profile
        guess = roofline(profile) if is_unscored_guess(profile) else None
        if guess is None or bound.doubt or not bound.cost or bound.asked.terms.serves is not None:
            return None
        top = self._planner.builder.lowest_cost(bound.asked, throughput=1 / (1 + guess.relative_error))
        return dataclasses.replace(bound, cost=top, doubt=top - bound.cost) if top > bound.cost else None

    def _refined(
        self, setup: ReplicaSetup, entries: list[_Ranked[AskedFleet]], bound: _Ranked[AskedFleet]
    ) -> list[_Ranked[AskedFleet]]:
        """One setup's entries, after the next step towards the cost of `bound`.

        Each server may suit another set of workloads, which takes sizing of its own. So where sets are
        chosen, the bounds are first raised by sizing each workload alone, and then one server is priced.
        """
        priced, waiting = [e for e in entries if e.plan], [e.asked for e in entries if e.plan is None]
        if not (self.chooses_workloads and bound.cost):
            return priced + self._sized(waiting)
        if setup not in self._sized_setups:
            self._sized_setups.add(setup)
            self._planner.moves.size_each_alone(bound.asked)
            return priced + self._bounded(waiting)
        return [entry for entry in entries if entry is not bound] + self._sized([bound.asked])

    def _bounded(self, options: Sequence[AskedFleet]) -> list[_Ranked[AskedFleet]]:
        try:
            return [_fleet_entry(asked, self._planner.moves.lowest_cost(asked)) for asked in options]
        except InvalidError:
            # With no cost they are sized first, and that reports the fault.
            return [_fleet_entry(asked, 0) for asked in options]

    def _sized(self, options: Sequence[AskedFleet]) -> list[_Ranked[AskedFleet]]:
        return [_fleet_entry(asked, _cost(plan), plan) for asked in options if (plan := self._working(asked))]

    def _can_exchange(self, quote: Quote) -> bool:
        known = self._question.exchange_rate(quote) is not None
        if not known:
            detail = f"Their prices are in {quote.currency}: give its exchange rate."
            self._left_out[Notice(code=Code.NO_EXCHANGE_RATE, detail=detail, field="exchange_rates")] += 1
        return known

    def _working(self, asked: Asked) -> Plan | None:
        """Build the option. Those that cannot serve are kept by their reason."""
        named = dataclasses.replace(asked, name=default_name(asked))
        try:
            option = self._planner.plan(named)
            if not option.reasons:
                return option
            reason = option.reasons[0]
        except InvalidError as error:
            reason = Notice(code=Code.SEARCH_LEFT_OUT, detail=str(error))
        self._leave_out(named, reason)
        return None

    def _leave_out(self, asked: AskedFleet | AskedApi, reason: Notice) -> None:
        title = titles_of(asked, self._question.model_names)[0]
        example = replace(reason, code=Code.SEARCH_LEFT_OUT, detail=f"One is {title}: {reason.detail}")
        self._failures.setdefault(reason.code, []).append(example)

    def warnings(self) -> list[Notice]:
        """Say how many candidates were left out for each cause, with the nearest miss as an example."""
        nearest = {
            min(alike, key=lambda why: why.minimum or math.inf): len(alike)
            for alike in self._failures.values()
        }
        return [
            Notice(
                code=why.code,
                detail=f"The search left out {count} of its candidates. {why.detail}",
                field=why.field,
            )
            for why, count in (self._left_out | Counter(nearest)).items()
        ]


def _goods(asked: Asked) -> Hashable:
    """What an option buys. A stored price goes by its id and version, since its figures may be overridden."""
    if isinstance(asked, AskedApi):
        return label(asked.price) or asked.price
    return asked.profile, label(asked.hardware) or asked.hardware


def _named(plan: Plan, name: str) -> Plan:
    return dataclasses.replace(plan, asked=plan.asked and dataclasses.replace(plan.asked, name=name))


def _cost(option: Plan) -> float:
    return float(option.costs(Factors())[0])


def _fleet_entry(asked: AskedFleet, cost: float, option: Plan | None = None) -> _Ranked[AskedFleet]:
    profile, server = asked.profile, asked.hardware
    family = (profile.accelerator and (profile.accelerator.id or profile.accelerator), server.billing)
    is_measured = isinstance(profile.curve, MeasuredCurve)
    doubt = max(_top_of_range(option) - cost, 0) if option and is_unscored_guess(profile) else 0
    return _Ranked(cost + doubt, asked, offer_of(server), family, option, is_measured, doubt)


def _doubtful(entry: _Ranked[AskedFleet]) -> Notice:
    detail = (
        f"It may cost {entry.billed_cost:,.0f} a month, but estimates were never checked on its GPU, so it "
        f"is ranked at the top of its range, {entry.cost:,.0f}. Measure it, or search for that GPU alone."
    )
    return Notice(code=Code.ROOFLINE_ESTIMATE, detail=detail, minimum=entry.billed_cost)


def _with_a_measured_fleet(
    best: list[_Ranked[AskedFleet]], entries: Sequence[_Ranked[AskedFleet]]
) -> list[_Ranked[AskedFleet]]:
    """Guesses never crowd out the cheapest measured fleet: it takes the last place.

    Where there is only one place, a guess keeps it if it is cheaper even at the top of its band.
    """
    measured = min((entry for entry in entries if entry.is_measured), key=lambda e: e.cost, default=None)
    if measured is None or any(entry is measured for entry in best):
        return best
    if len(best) == 1 and (_top_of_range(best[0].plan) if best[0].plan else best[0].cost) < measured.cost:
        return best
    return sorted([*best[:-1], measured], key=lambda entry: entry.cost)


def _with_each_model(
    best: list[_Ranked[_Asked]], entries: Sequence[_Ranked[_Asked]]
) -> list[_Ranked[_Asked]]:
    """Each model's cheapest takes the place of the dearest runner-up, or else lengthens the list."""
    firsts: dict[str | None, _Ranked[_Asked]] = {}
    for entry in sorted(entries, key=lambda entry: entry.cost):
        firsts.setdefault(entry.model_id, entry)
    missing = [first for first in firsts.values() if all(entry is not first for entry in best)]
    if len(firsts) == 1 or not missing:
        return best
    measured = next((entry for entry in best if entry.is_measured), None)
    runners_up = [entry for entry in best if entry is not firsts[entry.model_id] and entry is not measured]
    dropped = {id(entry) for entry in runners_up[-len(missing) :]}
    kept = [entry for entry in best if id(entry) not in dropped]
    return sorted(kept + missing, key=lambda entry: entry.cost)


def _without_doubtful_bargains(entries: Sequence[_Ranked[AskedFleet]]) -> list[_Ranked[AskedFleet]]:
    """Drop the guesses that lost first place by the top of their range, but would show a lower cost.

    The answer's winner is the option with the lowest bill, so listing them would give them the win back.
    """
    first = min(entries, key=lambda entry: entry.cost, default=None)
    return [entry for entry in entries if first and entry.billed_cost >= first.billed_cost]


def _top_of_range(plan: Plan) -> float:
    """Its cost if its replicas are as much slower as the profile's error allows."""
    error = plan.sized.relative_error if isinstance(plan, FleetPlan) else None
    return float(plan.costs(Factors(throughput=1 / (1 + (error or 0))))[0])


def _best(entries: Sequence[_Ranked[_Asked]], limit: int) -> list[_Ranked[_Asked]]:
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
