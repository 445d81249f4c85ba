"""What a running fleet cost on each observed day, what an API would have, and what each token cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from breakeven.capacity.safe_rates import SafeRates
from breakeven.capacity.simulation.replica import Replica
from breakeven.cost.billing.money import EXACT, cents, shown, to_decimal
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today, token_charges
from breakeven.cost.fleets.servers import Servers
from breakeven.deployments.answers import RateCard
from breakeven.deployments.fleet import RunningFleet
from breakeven.deployments.history import ObservedDay, Stretch, Sums, workload_of
from breakeven.values import HOURS_PER_MONTH, SECONDS_PER_MONTH


class DayBill(NamedTuple):
    cost: Decimal
    idle_cost: Decimal
    hosted_cost: Decimal | None


def day_bills(fleet: RunningFleet, safe_rates: SafeRates | None) -> list[DayBill]:
    """One for each observed day. With no safe rates, no server is idle."""
    days = fleet.history.days
    stretches: dict[date, list[Stretch]] = defaultdict(list)
    for stretch in fleet.history.stretches:
        stretches[stretch.day].append(stretch)
    extras_per_hour = float(sum(extra.per_month for extra in fleet.deployment.extra_costs)) / HOURS_PER_MONTH
    servers = [_server_costs(fleet, each.day, stretches[each.day], safe_rates) for each in days]
    costs = (paid + extras_per_hour * each.sums.hours for (paid, _), each in zip(servers, days, strict=True))
    idle = (paid - needed for paid, needed in servers)
    hosted = _in_cents(_hosted_cost(fleet, each) for each in days) if fleet.instead_of else [None] * len(days)
    return [DayBill(*amounts) for amounts in zip(_in_cents(costs), _in_cents(idle), hosted, strict=True)]


def _in_cents(amounts: Iterable[float]) -> Iterator[Decimal]:
    """The running total is rounded, and not each day, so that the days add up to the period's bill."""
    totals = (cents(to_decimal(total)) for total in accumulate(amounts, initial=0.0))
    return (EXACT.subtract(after, before) for before, after in pairwise(totals))


def _server_costs(
    fleet: RunningFleet, day: date, stretches: list[Stretch], safe_rates: SafeRates | None
) -> tuple[float, float]:
    """What the day's servers cost, and what the part of them cost that its traffic fills at the safe load."""
    hardware = fleet.hardware.on(day)
    servers = Servers(fleet.stated_profile, hardware, fleet.exchange_rate(hardware), Decimal(0))
    group, least = servers.group, fleet.deployment.servers or 0
    paid = np.array([max(least, group.servers_for(each.replicas)) for each in stretches])
    running = np.array([each.replicas for each in stretches], dtype=float)
    if safe_rates:
        rates = [each.requests / each.seconds for each in stretches]
        running = np.minimum(safe_rates.replicas_used_by(rates), paid * group.replicas / group.servers)
    hours = np.array([each.seconds for each in stretches]) / 3600
    paid_hours, busy_hours = paid @ hours, running @ hours * group.servers / group.replicas
    whole, needed = servers.cost(np.array([paid_hours, busy_hours]), np.zeros(2), np.full(2, busy_hours), 1.0)
    return float(whole), float(min(whole, needed))


def _hosted_cost(fleet: RunningFleet, observed: ObservedDay) -> float:
    if not (fleet.instead_of and observed.sums.requests):
        return 0
    workload, price = workload_of(observed.sums, fleet.stated_workload), fleet.instead_of.on(observed.day)
    api = AskedApi(price=as_billed_today(price, workload), terms=HostedTerms())
    charges = token_charges(api, workload, "", fleet.exchange_rate(price))
    monthly = sum(float(charge.unit_price) * quantity for charge, quantity in charges)
    return monthly * observed.sums.requests / (workload.mean_rate * SECONDS_PER_MONTH)


def rate_card(cost: Decimal, sums: Sums, replica: Replica, batch: int) -> RateCard:
    """Share the cost by the time that each token takes of the engine's steps, with this many running.

    An output token takes its share of a step. Every token of a prompt is read again in each step of its
    answer, and that is all that a cached one costs. The others are also computed once.
    """
    step, steps = replica.batching.step_costs, max(0, sums.mean_output_tokens - 1)
    base_ms = float(step.base_ms[batch]) / batch
    cached_ms = step.per_context_token_ms * steps
    input_ms = cached_ms + step.per_prompt_token_ms + step.pool_prefill_ms / replica.request.prompt_tokens
    output_ms = base_ms + step.per_decode_token_ms + step.per_context_token_ms * steps / 2
    if not sums.output_tokens:  # An embedding's one step is all spent on its prompt.
        share_ms = base_ms / sums.mean_input_tokens
        input_ms, cached_ms, output_ms = input_ms + share_ms, cached_ms + share_ms, 0
    fresh_tokens = sums.input_tokens - sums.cache_read_tokens
    total_ms = fresh_tokens * input_ms + sums.cache_read_tokens * cached_ms + sums.output_tokens * output_ms

    def per_million(ms: float) -> Decimal:
        return shown(cost * to_decimal(1e6 * ms / total_ms))

    return RateCard(
        input_per_million=per_million(input_ms),
        cache_read_per_million=per_million(cached_ms),
        output_per_million=per_million(output_ms),
    )


def unit_cost(cost: Decimal, units: float) -> Decimal | None:
    return shown(EXACT.divide(cost, to_decimal(units))) if units else None
