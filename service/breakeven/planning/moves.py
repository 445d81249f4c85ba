"""Decides which workloads an option takes over, when its `serves` is `best`."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec
import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.profile import MeasuredCurve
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
from breakeven.planning.names import moved_workloads
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.planning.subsets import CheapestSet, RoughCosts, Sets, likely_sets

_Asked = TypeVar("_Asked", bound=Asked)

_MOST_SETS_PRICED = 64
_WORK_FOR_ANY_CHOICE = 200_000
"""About 50 ms, which a choice may take however little its workloads took to size."""
_EMBEDDING_WORDS = re.compile("embed|rerank", re.IGNORECASE)


class Moves:
    """Sets are compared by a month's total at today's volume and prices."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder, self._question = builder, builder.question
        self._last_bounded: tuple[object, dict[int, SizedPools], RoughDemand | None] = None, {}, None
        """A search asks about one setup on many servers in a row, and its demand is the same on them all."""

    def decided(self, asked: Asked) -> Asked:
        """The option with the names of the best workloads in place of `best`."""
        if asked.terms.serves != "best":
            return asked
        names = tuple(self._builder.mix.names[index] for index in self._best(asked))
        return with_terms(asked, serves=names)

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
            work = "embeddings" if own_kind else "generated text"
            raise InvalidError(
                f"its model is for {work}, and none of the workloads that may move is", field="serves"
            )
        return allowed

    def _best(self, asked: Asked) -> Sequence[int]:
        """If no set can be served, it gives one whose reasons say why."""
        allowed, must_move = self._allowed(asked), self._must_move(asked)
        if len(allowed) == 1 or must_move >= set(allowed):
            return allowed
        budget, start = self._builder.budget, self._builder.budget.spent
        plans = {index: plan for index in allowed if not (plan := self._plan(asked, [index])).reasons}
        if not plans or not must_move <= plans.keys():
            return sorted(must_move) or allowed
        indexes, alone = np.array(list(plans)), np.array([_moved_cost(plan) for plan in plans.values()])
        todays_costs = self._todays_costs[indexes]
        sizes, rough = _rough_costs(asked, plans.values())
        sets = self._sets(asked, list(plans), sizes, rough)
        choice = CheapestSet(sets, todays_costs, rough(sets), alone)
        if isinstance(asked, AskedFleet) and asked.terms.pooling == "best":
            # Separate pools take no more simulation, and give a total that sharing must beat.
            apart = with_terms(asked, pooling="separate")
            moved = sets[np.argmin(_rough_costs(apart, plans.values())[1](sets) + ~sets @ todays_costs)]
            choice.offer(moved, _moved_cost(self._plan(apart, indexes[moved].tolist())))
        most_spent = np.inf
        for _ in range(_MOST_SETS_PRICED):
            if (moved := choice.next_to_price()) is None or budget.spent > most_spent:
                break
            choice.learn(moved, _moved_cost(self._plan(asked, indexes[moved].tolist())))
            # After one set it has done about the work of moving them all, and it may do as much again.
            most_spent = min(most_spent, start + 2 * max(budget.spent - start, _WORK_FOR_ANY_CHOICE))
        return list(plans) if choice.best is None else indexes[choice.best].tolist()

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
