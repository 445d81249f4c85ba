"""An option's monthly bill, shared out among the workloads and their teams to the cent."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple

from breakeven.cost.billing.money import EXACT, cents
from breakeven.cost.comparison import Option, TeamTotal, WorkloadTotals

CostType = Literal["workload", "idle", "common"]

_COMMON_LINES = frozenset({"extra_cost", "shortfall"})
"""Any other line without a workload pays for capacity: servers, or provisioned units."""


class BillPart(NamedTuple):
    cost_type: CostType
    workload: WorkloadTotals | None
    amount: Decimal
    charged_amount: Decimal
    """What its team is asked to pay, which is nothing for the idle and common parts."""


def bill_parts(option: Option, workloads: Sequence[WorkloadTotals]) -> list[BillPart]:
    """A workload pays its own lines, and for the capacity that it uses.

    The workloads that move are also charged the idle and common parts, in proportion to those amounts. The
    amounts add up to the bill, and so do the charges.
    """
    if option.monthly_cost is None:
        return []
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
    amounts = [EXACT.add(own[each.name], part) for each, part in zip(workloads, used, strict=True)]
    overheads = _apportioned(EXACT.add(idle, common), _overhead_weights(option, workloads, amounts))
    parts = [
        BillPart("workload", workload, amount, EXACT.add(amount, overhead))
        for workload, amount, overhead in zip(workloads, amounts, overheads, strict=True)
    ]
    nobodys = BillPart("idle", None, idle, cents(0)), BillPart("common", None, common, cents(0))
    return parts + [part for part in nobodys if part.amount]


def team_totals(
    winner: Option, today: Option | None, workloads: Sequence[WorkloadTotals]
) -> tuple[TeamTotal, ...]:
    """Teams are in the order of their first workloads. Those that name no team count as one."""
    charged, paid = _by_team(winner, workloads), _by_team(today, workloads) if today else {}
    return tuple(
        TeamTotal(
            team=team,
            workloads=(names := tuple(each.name for each in workloads if each.team == team)),
            moves=() if winner is today else tuple(name for name in names if _moves(winner, name)),
            today=paid.get(team),
            under_winner=amount,
            difference=EXACT.subtract(amount, paid[team]) if today else None,
        )
        for team, amount in charged.items()
    )


def _by_team(option: Option, workloads: Sequence[WorkloadTotals]) -> dict[str | None, Decimal]:
    totals: dict[str | None, Decimal] = {}
    for part in bill_parts(option, workloads):
        if workload := part.workload:
            totals[workload.team] = EXACT.add(totals.get(workload.team, cents(0)), part.charged_amount)
    return totals


def _moves(option: Option, workload: str) -> bool:
    return option.serves is None or workload in option.serves


def _overhead_weights(
    option: Option, workloads: Sequence[WorkloadTotals], amounts: Sequence[Decimal]
) -> list[Fraction]:
    """If what moves costs under a cent, as on a fleet that is nearly idle, it is weighed by its requests."""
    moving = [_moves(option, each.name) for each in workloads]
    by_cost = [Fraction(amount) * moves for amount, moves in zip(amounts, moving, strict=True)]
    by_requests = [Fraction(each.requests) * moves for each, moves in zip(workloads, moving, strict=True)]
    return by_cost if any(by_cost) else by_requests


def _apportioned(amount: Decimal, weights: Sequence[Fraction]) -> list[Decimal]:
    """Hamilton's method: round each part down to the cent, and give the rest to the largest remainders."""
    all_cents, all_weight = int(amount.scaleb(2, EXACT)), sum(weights, Fraction(0))
    exact = [all_cents * weight / all_weight for weight in weights]
    parts = [int(part) for part in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: parts[index] - exact[index])
    for index in by_remainder[: all_cents - sum(parts)]:
        parts[index] += 1
    return [Decimal(part).scaleb(-2, EXACT) for part in parts]
