"""Joins capacity to cost: sizes each profile for the workloads, and makes plans that can be billed."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

import msgspec
import numpy as np

from breakeven.budget import Budget, OverBudgetError
from breakeven.codes import Code
from breakeven.cost.analysis.projection import compounded
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.prices import OwnedHardware
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.demand import SizedPools
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet, Pooling
from breakeven.cost.option import Factors, WorkloadMix
from breakeven.cost.plans import HostedPlan
from breakeven.cost.work import holding_back
from breakeven.errors import InvalidError
from breakeven.planning.capacities import HELPERS, Capacities, Size, Sizings
from breakeven.planning.checks import checked_exchange_rate
from breakeven.planning.names import workload_names
from breakeven.planning.question import Question
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.values import Notice

Purpose = Literal["answer", "costs", "lowest costs"]
"""What a builder's plans are for. Costs alone take less simulation, and lower bounds on them take none."""

_BUDGET_FOR_SHARING = 0.35
"""The share of a request's budget that may go on finding out whether shared replicas are cheaper."""

_SEPARATE_MAY_WIN_WITHIN = 2
"""Separate pools are sized ahead of need only if their best case is within this multiple of sharing's."""
_SIZINGS_SAMPLED = 4

_SHARING_NOT_PRICED = Notice(
    code=Code.CUT_SHORT,
    detail="Sizing shared replicas as well takes too long for one request, so each workload has its own. "
    "Sharing may be cheaper: ask for it by name, on a shortlist of the options.",
    field="pooling",
)


class PlanBuilder:
    """Makes the plans for one question's workloads. Those that share a setup are sized once."""

    def __init__(
        self,
        question: Question,
        budget: Budget,
        whole: "PlanBuilder | None" = None,
        *,
        purpose: Purpose = "answer",
    ) -> None:
        """`whole` is the builder whose sizings and budget for sharing this one uses, as a `part` does."""
        self._purpose = purpose
        self.question, self.budget = question, budget
        self.mix = WorkloadMix(
            question.workloads,
            workload_names(question.workloads),
            question.as_of,
            is_part=whole is not None and len(question.workloads) < len(whole.question.workloads),
        )
        self._whole: PlanBuilder = whole._whole if whole else self
        self._parts = {tuple(range(len(question.workloads))): self}
        self._sized: dict[ReplicaSetup, SizedPools] = {}
        self._best_cases: dict[ReplicaSetup, SizedPools | None] = {}
        self.capacities: Capacities = whole.capacities if whole else Capacities(budget)
        self._work_for_sharing = _BUDGET_FOR_SHARING * budget.limit

    def part(self, indexes: tuple[int, ...]) -> "PlanBuilder":
        """The builder for some of the workloads, under the names that they have among all."""
        if indexes not in self._parts:
            mix = self.mix
            some = (msgspec.structs.replace(mix.workloads[i], id=None, name=mix.names[i]) for i in indexes)
            self._parts[indexes] = PlanBuilder(
                replace(self.question, workloads=tuple(some)), self.budget, self, purpose=self._purpose
            )
        return self._parts[indexes]

    def bill(self, asked: AskedApi) -> HostedBill:
        exchange_rate = checked_exchange_rate(self.question, asked.price, "price")
        return HostedBill(asked, self.mix, exchange_rate, self.budget)

    def hosted(self, asked: AskedApi) -> HostedPlan:
        bill = self.bill(asked)
        return HostedPlan(asked=asked, moved=bill, obstacles=bill.reasons)

    def self_hosted(self, asked: AskedFleet) -> FleetPlan:
        """With `pooling` of `best`, it shares replicas only if that is cheaper than keeping them apart."""
        ways = self._poolings(asked)
        if len(ways) == 1:
            return self._sized_plan(ways[0])
        separate, shared = ways
        # Sizing is the slow part, so a way whose best case cannot win is never sized.
        least_shared, together = self._least_ranking_cost(shared), None
        if apart := self._apart_if_within(separate, least_shared):
            return apart
        self.prepare(asked)
        with suppress(OverBudgetError), self._within_budget_for_sharing(asked):
            least_shared = max(least_shared, self._cost_of_busiest_hour(shared))
        if apart := self._apart_if_within(separate, least_shared):
            return apart
        with suppress(OverBudgetError), self._within_budget_for_sharing(asked):
            together = self._sized_plan(shared)
        if together is None:
            return replace(self._sized_plan(separate), warnings=[_SHARING_NOT_PRICED])
        return self._apart_if_within(separate, self._ranking_cost(together)) or together

    def _apart_if_within(self, separate: AskedFleet, cost: float) -> FleetPlan | None:
        """Separate pools, if they cost no more than this.

        Each workload that is sized raises a fixed fleet's lower bound, so they are sized a few at a time.
        """
        if self._least_ranking_cost(separate) > cost:
            return None
        setup, sized = self._setup(separate), 0
        if separate.terms.scaling == "fixed" and self._purpose != "lowest costs":
            waiting = list(setup.heaviest_first(self.mix, self.capacities).items())
            while waiting := [each for each in waiting if each[0] not in self.capacities.sized]:
                hoped_for = self.on(setup.hoped_for_pools(self.mix, self.budget, self.capacities), separate)
                if self._ranking_cost(hoped_for) > cost:
                    return None
                next_few = dict(waiting[: max(1, sized)])
                self.capacities.get_all(next_few)
                sized += len(next_few)
        apart = self._sized_plan(separate)
        return apart if self._ranking_cost(apart) <= cost else None

    def prepare(self, asked: AskedFleet) -> None:
        """Start, on other cores, the sizings that `self_hosted` is likely to need first."""
        if not self.capacities.gains_from_helpers:
            return
        ways = self._poolings(asked)
        with suppress(InvalidError):  # It is raised again when the option is priced.
            sizings = [self._sizings(way) for way in ways]
            if len(ways) > 1:
                least_separate, least_shared = map(self._least_ranking_cost, ways)
                busiest_hour = dict(islice(sizings[1].items(), 1))
                alone = self._setup(ways[0]).heaviest_first(self.mix, self.capacities)
                may_be_apart = least_separate <= _SEPARATE_MAY_WIN_WITHIN * least_shared
                heaviest = dict(islice(alone.items(), HELPERS + 1))
                sizings = [busiest_hour, heaviest if may_be_apart else sizings[1]]
            for each in sizings:
                self.capacities.start(each)

    def refuse_if_too_many(self, fleets: Sequence[AskedFleet]) -> None:
        """Size a few workloads of these fleets, and raise at once if the rest would pass the budget."""
        sizings: dict[Hashable, Size] = {}
        needed: set[Hashable] = set()
        for asked in fleets:
            with suppress(InvalidError):
                alone = self._sizings(_pooled(asked, "separate"))
                sizings |= alone
                # Shared replicas take fewer sizings, but never less work than two workloads by themselves.
                needed.update(islice(alone, None if asked.terms.pooling == "separate" else 2))
        if len(needed) > 2 * _SIZINGS_SAMPLED:
            with suppress(InvalidError):
                self.capacities.sample(sizings, len(needed), _SIZINGS_SAMPLED)

    def _setup(self, asked: AskedFleet) -> ReplicaSetup:
        """A fixed fleet of rented servers costs what its peak needs, if no work waits for the other hours.

        Static batches must also fill in the quiet hours, so all of theirs are sized.
        """
        only_the_peak = (
            self._purpose == "costs"
            and (asked.terms.scaling, asked.profile.batching) == ("fixed", "continuous")
            and not isinstance(asked.hardware, OwnedHardware)
            and not any(workload.volume.wait_hours for workload in self.mix.workloads)
        )
        if not only_the_peak:
            return ReplicaSetup.of(asked)
        grows = self.question.horizon and self.question.horizon.traffic_growth_per_year
        return replace(
            ReplicaSetup.of(asked), exactness="the peak's load" if grows else "the peak's replicas"
        )

    def _sizings(self, asked: AskedFleet) -> Sizings:
        return self._setup(asked).sizings(self.mix, self.capacities)

    def lowest_cost(self, asked: AskedFleet, throughput: float = 1) -> float:
        """A lower bound on a fixed fleet's monthly cost, at this share of its speed. It simulates nothing."""
        bounds = map(self._best_case, self._poolings(asked))
        return min(
            float(bound.costs(Factors(throughput=throughput))[0]) if bound else 0.0 for bound in bounds
        )

    def known_pools(self, asked: AskedFleet) -> SizedPools | None:
        """Its pools if they have been sized, or else their best case. None if they cannot serve."""
        setup = ReplicaSetup.of(self._poolings(asked)[0])
        pools = self._sized.get(setup) or self._best_pools(setup)
        return pools if pools and pools.demand else None

    def busiest_load(self, asked: AskedFleet) -> float | None:
        return ReplicaSetup.of(asked).busiest_load(self.mix, self.budget, self.capacities)

    def _poolings(self, asked: AskedFleet) -> list[AskedFleet]:
        """The option in each way of pooling that is to be priced."""
        if asked.terms.pooling != "best":
            return [asked]
        ways: tuple[Pooling, ...] = ("separate", "shared") if len(self.mix.workloads) > 1 else ("separate",)
        return [_pooled(asked, way) for way in ways]

    def _sized_plan(self, asked: AskedFleet) -> FleetPlan:
        if (setup := self._setup(asked)) not in self._sized:
            pools = setup.hoped_for_pools if self._purpose == "lowest costs" else setup.pools
            self._sized[setup] = pools(self.mix, self.budget, self.capacities)
        return self.on(self._sized[setup], asked)

    @contextmanager
    def _within_budget_for_sharing(self, asked: AskedFleet) -> Iterator[None]:
        """Nobody asked for this sizing, so it may take only a part of the budget.

        A search keeps its own part back for the bills, so its sizings need no limit on their sum.
        """
        budget, before, whole = self.budget, self.budget.spent, self._whole
        allowed = min(np.inf if asked.found_by_search else whole._work_for_sharing, budget.remaining / 2)
        try:
            with holding_back(budget, budget.remaining - allowed):
                yield
        finally:
            whole._work_for_sharing -= budget.spent - before

    def _best_case(self, asked: AskedFleet) -> FleetPlan | None:
        plan = self.on(pools, asked) if (pools := self._best_pools(ReplicaSetup.of(asked))) else None
        return plan if plan and plan.fleet else None

    def _best_pools(self, setup: ReplicaSetup) -> SizedPools | None:
        if setup not in self._best_cases:
            self._best_cases[setup] = setup.best_case(self.mix, self.capacities)
        return self._best_cases[setup]

    def _least_ranking_cost(self, asked: AskedFleet) -> float:
        """That of its best case, which only a fixed fleet has."""
        bound = self._best_case(asked) if asked.terms.scaling == "fixed" else None
        return self._ranking_cost(bound) if bound and not bound.reasons else 0

    def _cost_of_busiest_hour(self, shared: AskedFleet) -> float:
        """A closer bound on a fixed fleet with shared replicas, which takes one sizing."""
        if shared.terms.scaling != "fixed":
            return 0
        pools = ReplicaSetup.of(shared).busiest_hour_alone(self.mix, self.budget, self.capacities)
        return self._ranking_cost(self.on(pools, shared))

    def _ranking_cost(self, plan: FleetPlan) -> float:
        """A month's cost to the cent or, where traffic grows or shrinks, its mean over the horizon."""
        volume, horizon = np.ones(1), self.question.horizon
        if horizon and horizon.traffic_growth_per_year:
            volume = compounded(float(horizon.traffic_growth_per_year), horizon.months)[:-1, 0]
        return np.inf if plan.reasons else round(float(plan.costs(Factors(volume=volume)).mean()), 2)

    def on(self, pools: SizedPools, asked: AskedFleet) -> FleetPlan:
        """The option, on pools that are already sized."""
        own = checked_exchange_rate(self.question, asked.hardware, "hardware")
        peak = checked_exchange_rate(self.question, asked.peak_hardware or asked.hardware, "peak_hardware")
        overflow_to = self.bill(asked.overflow_to) if asked.overflow_to else None
        return FleetPlan.of(asked, pools, (own, peak), overflow_to, self.budget)


def _pooled(asked: AskedFleet, pooling: Pooling) -> AskedFleet:
    return replace(asked, terms=msgspec.structs.replace(asked.terms, pooling=pooling))
