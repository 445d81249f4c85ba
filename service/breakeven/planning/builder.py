"""Joins capacity to cost: sizes each profile for the workloads, and makes plans that can be billed."""

from collections.abc import Sequence

from breakeven.budget import Budget
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.demand import SizedPools
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors, WorkloadMix
from breakeven.cost.plans import HostedPlan
from breakeven.planning.checks import checked_exchange_rate
from breakeven.planning.names import workload_names
from breakeven.planning.question import Question
from breakeven.planning.replica_setup import ReplicaSetup


class PlanBuilder:
    """Makes the plans for one question's workloads. Those that share a setup are sized once."""

    def __init__(self, question: Question, budget: Budget, *, is_part: bool = False) -> None:
        self.question, self.budget = question, budget
        self.mix = WorkloadMix(
            question.workloads, workload_names(question.workloads), question.as_of, is_part
        )
        self._sized: dict[ReplicaSetup, SizedPools] = {}

    def bill(self, asked: AskedApi) -> HostedBill:
        exchange_rate = checked_exchange_rate(self.question, asked.price, "price")
        return HostedBill(asked, self.mix, exchange_rate, self.budget)

    def hosted(self, asked: AskedApi) -> HostedPlan:
        bill = self.bill(asked)
        return HostedPlan(asked=asked, moved=bill, obstacles=bill.reasons)

    def self_hosted(self, asked: AskedFleet) -> FleetPlan:
        if (setup := ReplicaSetup.of(asked)) not in self._sized:
            self._sized[setup] = setup.pools(self.mix, self.budget)
        return self._on(self._sized[setup], asked)

    def lowest_costs(self, setup: ReplicaSetup, options: Sequence[AskedFleet]) -> list[float]:
        """A lower bound on the monthly cost of each fixed fleet with this setup. It simulates nothing."""
        if (pools := setup.best_case(self.mix, self.budget)) is None:
            return [0.0] * len(options)
        bounds = (self._on(pools, asked) for asked in options)
        return [float(bound.costs(Factors())[0]) if bound.fleet else 0.0 for bound in bounds]

    def _on(self, pools: SizedPools, asked: AskedFleet) -> FleetPlan:
        own = checked_exchange_rate(self.question, asked.hardware, "hardware")
        peak = checked_exchange_rate(self.question, asked.peak_hardware or asked.hardware, "peak_hardware")
        overflow_to = self.bill(asked.overflow_to) if asked.overflow_to else None
        return FleetPlan.of(asked, pools, (own, peak), overflow_to, self.budget)
