"""An option's monthly bill, shared out among the workloads to the cent."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple

from breakeven.cost.billing.money import EXACT, cents
from breakeven.cost.comparison import Option, WorkloadTotals

CostType = Literal["workload", "idle", "common"]

_COMMON_LINES = frozenset({"extra_cost", "shortfall"})
"""Any other line without a workload pays for capacity: servers, or provisioned units."""


class BillPart(NamedTuple):
    cost_type: CostType
    workload: WorkloadTotals | None
    amount: Decimal


def bill_parts(option: Option, workloads: Sequence[WorkloadTotals]) -> Iterator[BillPart]:
    """A workload pays its own lines, and for the capacity that it uses. The parts add up to the bill."""
    if option.monthly_cost is None:
        return
    own = {workload.name: cents(0) for workload in workloads}
    capacity = common = cents(0)
    for line in option.lines:
        if line.workload is not None:
            own[line.workload] = EXACT.add(own[line.workload], line.amount)
        elif line.code in _COMMON_LINES:
            common = EXACT.add(common, line.amount)
        else:
            capacity = EXACT.add(capacity, line.amount)
    shares = {pool.workload: pool.capacity_share for pool in option.pools} or option.provisioned_shares or {}
    weights = [Fraction(str(shares.get(workload.name, 0))) for workload in workloads]
    *used, idle = _apportioned(capacity, [*weights, max(1 - sum(weights, Fraction(0)), Fraction(0))])
    for workload, amount in zip(workloads, used, strict=True):
        yield BillPart("workload", workload, EXACT.add(own[workload.name], amount))
    if idle:
        yield BillPart("idle", None, idle)
    if common:
        yield BillPart("common", None, common)


def _apportioned(amount: Decimal, weights: Sequence[Fraction]) -> list[Decimal]:
    """Hamilton's method: round each part down to the cent, and give the rest to the largest remainders."""
    all_cents, all_weight = int(amount.scaleb(2, EXACT)), sum(weights, Fraction(0))
    exact = [all_cents * weight / all_weight for weight in weights]
    parts = [int(part) for part in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: parts[index] - exact[index])
    for index in by_remainder[: all_cents - sum(parts)]:
        parts[index] += 1
    return [Decimal(part).scaleb(-2, EXACT) for part in parts]
