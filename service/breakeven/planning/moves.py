"""Decides which workloads an option takes over, when its `serves` is `best`."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import msgspec
import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.profile import MeasuredCurve
from breakeven.codes import Code
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today
from breakeven.cost.fleets.demand import SizedPools
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.rough import RoughDemand
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors
from breakeven.cost.plans import Asked, HostedPlan, Plan
from breakeven.errors import InvalidError
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.interference import load_factors
from breakeven.planning.names import moved_workloads
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.planning.subsets import CheapestSet, RoughCosts, Sets, likely_sets
from breakeven.values import Notice

_Asked = TypeVar("_Asked", bound=Asked)

_BUDGET_FOR_CHOICES = 0.3
"""The share of a request's budget that may go on simulating sets of workloads, beyond one set an option."""
_SHARE_IF_NAMED, _SHARE_IF_FOUND = 0.75, 0.3
"""What one option may take of what is left of that. A search has many, and the likeliest winners first."""
_BUDGET_KEPT = 0.4
"""Once only this share of the budget is left, a choice sizes no shared replicas that were not asked for."""
_EMBEDDING_WORDS = re.compile("embed|rerank", re.IGNORECASE)

_CUT_SHORT = Notice(
    code=Code.CUT_SHORT,
    detail="Sizing every likely set of workloads takes too long for one request, so moving others may be "
    "cheaper. Ask for this option by itself, or say which workloads move.",
    field="serves",
)


class Moves:
    """Sets are compared by a month's total at today's volume and prices."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder, self._question = builder, builder.question
        self._last_bounded: tuple[object, dict[int, SizedPools], RoughDemand | None] = None, {}, None
        """A search asks about one setup on many servers in a row, and its demand is the same on them all."""
        self._work_left = _BUDGET_FOR_CHOICES * builder.budget.limit
        self._sized_sets: dict[ReplicaSetup, set[tuple[int, ...]]] = {}
        """The sets that were sized on shared replicas. Pricing them on other servers takes no simulation."""

    def decided(self, asked: Asked) -> tuple[Asked, list[Notice]]:
        """The option with the names of the best workloads in place of `best`, and warnings on that choice."""
        if asked.terms.serves != "best":
            return asked, []
        indexes, is_sure = self._best(asked)
        names = tuple(self._builder.mix.names[index] for index in indexes)
        return with_terms(asked, serves=names), [] if is_sure else [_CUT_SHORT]

    def prepare(self, asked: AskedFleet) -> None:
        """Start sizing, on other cores, each workload that the option may take."""
        for index in self._allowed(asked):
            self._builder.part((index,)).prepare(asked)

    def size_each_alone(self, asked: AskedFleet) -> None:
        """`lowest_cost` is then close, for any option with this setup."""
        self._last_bounded = None, {}, None
        for index in self._allowed(asked):
            self._plan(asked, [index])

    def lowest_cost(self, asked: AskedFleet) -> float:
        """About the least that its whole bill can be, by the sizing so far. It simulates nothing."""
        if asked.terms.serves != "best":
            return self._builder.lowest_cost(asked)
        setup, allowed = ReplicaSetup.of(asked), self._allowed(asked)
        if self._last_bounded[0] != (setup, allowed):
            known = {
                index: each for index in allowed if (each := self._builder.part((index,)).known_pools(asked))
            }
            self._last_bounded = (
                (setup, allowed),
                known,
                _rough_demand(asked, known.values()) if known else None,
            )
        _, pools, demand = self._last_bounded
        if demand is None or not self._must_move(asked) <= pools.keys():
            return 0
        first = next(iter(pools))
        plan = self._builder.part((first,)).on(pools[first], asked)
        if plan.fleet is None:
            return 0
        rough = partial(demand.costs, plan.fleet)
        sets = self._sets(asked, list(pools), demand.peak_loads, rough)
        saved = sets @ self._todays_costs[list(pools)] - rough(sets)
        return float(self._todays_costs.sum() - saved.max()) + plan.extra_cost

    @cached_property
    def _todays_costs(self) -> Floats:
        """By workload. It is 0 for one with no price."""
        costs = np.zeros(len(self._question.workloads))
        for index, price in self._question.current_prices.items():
            billed = AskedApi(as_billed_today(price, self._question.workloads[index]), HostedTerms())
            costs[index] = self._builder.part((index,)).bill(billed).cost_per_scale
        return costs

    def _must_move(self, asked: Asked) -> set[int]:
        """Without today's bill, a search moves all that it may, and any other option what has no price."""
        if self._question.knows_todays_bill:
            return set()
        return {
            i for i in self._allowed(asked) if asked.found_by_search or i not in self._question.current_prices
        }

    def _allowed(self, asked: Asked) -> list[int]:
        """Where some workloads are embeddings and some are not, a model takes only its own kind.

        A workload with no price must move all the same, unless today's bill leaves it out as too small.
        """
        question = self._question
        listed = question.found.serves if asked.found_by_search and question.found else None
        kinds = [each.request_shape.is_embedding for each in question.workloads]
        own_kind = _makes_embeddings(asked) if len(set(kinds)) > 1 else kinds[0]
        allowed = [
            index
            for index in moved_workloads(question.workloads, listed)
            if (
                kinds[index] == own_kind
                if index in question.current_prices
                else not question.knows_todays_bill
            )
        ]
        if not allowed:
            own, other = ("embeddings", "generated text") if own_kind else ("generated text", "embeddings")
            detail = f"the model is for {own}, and what may move is all {other}; let other workloads move"
            raise InvalidError(detail, field="serves")
        return allowed

    def _best(self, asked: Asked) -> tuple[Sequence[int], bool]:
        """The best set, and whether all that could beat it were priced.

        If no set can be served, it gives one whose reasons say why. Separate pools are tried first, since
        they take no further simulation, and give a total that sharing must beat.
        """
        allowed, must_move = self._allowed(asked), self._must_move(asked)
        if len(allowed) == 1 or must_move >= set(allowed):
            return allowed, True
        alone = {index: plan for index in allowed if not (plan := self._plan(asked, [index])).reasons}
        if not alone or not must_move <= alone.keys():
            return sorted(must_move) or allowed, True
        choice = CheapestSet(self._todays_costs[list(alone)])
        if isinstance(asked, AskedApi) or asked.terms.pooling == "separate":
            self._try_sets(asked, alone, choice)
        else:
            if asked.terms.pooling == "best":
                self._try_sets(with_terms(asked, pooling="separate"), alone, choice)
            self._try_shared_sets(with_terms(asked, pooling="shared"), alone, choice)
        return list(alone if choice.best is None else compress(alone, choice.best)), choice.is_near_enough

    def _consider(
        self, asked: Asked, alone: Mapping[int, Plan], choice: CheapestSet
    ) -> tuple[Sets, RoughCosts]:
        sizes, rough = _rough_costs(asked, alone.values())
        sets, costs_alone = self._sets(asked, list(alone), sizes, rough), [*map(_moved_cost, alone.values())]
        choice.consider(sets, np.maximum(rough(sets), (sets * costs_alone).max(axis=1)))
        return sets, rough

    def _try_sets(self, asked: Asked, alone: Mapping[int, Plan], choice: CheapestSet) -> None:
        """Price the sets that could beat the choice's best, where that takes no simulation."""
        self._consider(asked, alone, choice)
        for moved in choice.worth_pricing():
            choice.learn(moved, _moved_cost(self._plan(asked, list(compress(alone, moved)))))

    def _try_shared_sets(self, asked: AskedFleet, alone: Mapping[int, Plan], choice: CheapestSet) -> None:
        """Each set takes a simulation of its own, so this stops when its share of the budget is spent.

        Where the mix changes by the hour, a set's busiest hour is sized first, which often rules it out.
        """
        sets, rough = self._consider(asked, alone, choice)
        pools = [plan.sized for plan in alone.values() if isinstance(plan, FleetPlan)]
        demand, slos = _rough_demand(asked, pools), [each.mix.workloads[0].slo for each in pools]
        stop_at = self._work_left * (1 - (_SHARE_IF_FOUND if asked.found_by_search else _SHARE_IF_NAMED))
        budget, probed, has_priced_one = self._builder.budget, set(), False
        for moved in choice.worth_pricing():
            is_spent = has_priced_one and self._work_left < stop_at
            if choice.best is not None and (is_spent or budget.remaining < _BUDGET_KEPT * budget.limit):
                self._try_sized_sets(asked, alone, choice)
                return
            indexes = tuple(compress(alone, moved))
            builder, before, excess = self._builder.part(indexes), budget.spent, 0.0
            if demand.mix_changes(moved) and moved.tobytes() not in probed and self._work_left >= stop_at:
                probed.add(moved.tobytes())
                if load := builder.busiest_load(asked):
                    excess = load / demand.busiest_load(moved) - 1
            else:
                choice.learn(moved, _moved_cost(plan := builder.self_hosted(asked)))
                excess = demand.excess_of(plan.sized.demand, moved) if plan.sized.demand else 0
                has_priced_one = True
                self._sized_sets.setdefault(ReplicaSetup.of(asked), set()).add(indexes)
            self._work_left -= budget.spent - before
            if excess > 0:
                choice.expect(
                    rough(sets * load_factors(sets, moved, excess, slos, demand.peak_loads)[:, None])
                )

    def _try_sized_sets(self, asked: AskedFleet, alone: Mapping[int, Plan], choice: CheapestSet) -> None:
        for indexes in sorted(self._sized_sets.get(ReplicaSetup.of(asked), ())):
            if self._must_move(asked) <= set(indexes) <= alone.keys():
                choice.learn(np.isin(list(alone), indexes), _moved_cost(self._plan(asked, indexes)))

    def _plan(self, asked: Asked, indexes: Sequence[int]) -> FleetPlan | HostedPlan:
        builder = self._builder.part(tuple(indexes))
        return builder.hosted(asked) if isinstance(asked, AskedApi) else builder.self_hosted(asked)

    def _sets(self, asked: Asked, indexes: list[int], sizes: Floats, rough: RoughCosts) -> Sets:
        must_move = self._must_move(asked)
        return likely_sets(
            self._todays_costs[indexes], sizes, np.array([i in must_move for i in indexes]), rough
        )


def with_terms(asked: _Asked, **changes: object) -> _Asked:
    terms: Any = msgspec.structs.replace(asked.terms, **changes)
    return dataclasses.replace(asked, terms=terms)


def _rough_demand(asked: AskedFleet, each_alone: Iterable[SizedPools]) -> RoughDemand:
    pools = [each.demand.pools[0] for each in each_alone if each.demand]
    return RoughDemand(pools, is_shared=asked.terms.pooling != "separate")


def _rough_costs(asked: Asked, each_alone: Collection[Plan]) -> tuple[Floats, RoughCosts]:
    """The workloads' sizes, and the rough costs of sets of them, from the plans that each move one."""
    if isinstance(asked, AskedApi):
        bills = [plan.moved for plan in each_alone if isinstance(plan, HostedPlan)]
        return np.array([bill.cost_bounds()[0] for bill in bills]), partial(HostedBill.rough_costs, bills)
    fleets = [plan for plan in each_alone if isinstance(plan, FleetPlan)]
    demand = _rough_demand(asked, (plan.sized for plan in fleets))
    hosted_costs = np.concatenate([plan.sized_fleet.hosted_costs for plan in fleets])
    sizes = demand.peak_loads if asked.terms.scaling == "fixed" else demand.mean_loads
    return sizes, partial(demand.costs, fleets[0].sized_fleet, hosted_costs=hosted_costs)


def _moved_cost(plan: Plan) -> float:
    """Without the extra costs, which are the same for every set."""
    return np.inf if plan.reasons else float(plan.costs(Factors())[0]) - plan.extra_cost


def _makes_embeddings(asked: Asked) -> bool:
    """No record says so outright. An API shows it by charging for no output, and a fleet by its runs."""
    if isinstance(asked, AskedApi):
        price = asked.price
        names, has_no_output = (
            [price.provider_model, price.model],
            bool(price.input_per_million) and not price.output_per_million,
        )
    else:
        model, curve = asked.profile.model, asked.profile.curve
        names = [model.id, model.name] if model else []
        points = curve.points if isinstance(curve, MeasuredCurve) else ()
        has_no_output = bool(points) and not any(point.output_tokens for point in points)
    return has_no_output or any(_EMBEDDING_WORDS.search(name or "") for name in names)
