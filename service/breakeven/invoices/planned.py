"""The servers that a plan pays for: as it was saved, in a month of its horizon, and at other traffic.

The saved bill is the plan. Other months and other traffic are sized again, and only their difference from
the first month, sized again too, is added to it. A later change to the model thus never shows as traffic.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import msgspec
from propcache.api import cached_property

from breakeven.budget import Budget
from breakeven.capacity.workload import Workload
from breakeven.cost.analysis.projection import Forecast
from breakeven.cost.billing.money import to_decimal
from breakeven.cost.comparison import Line, Option
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import Factors
from breakeven.deployments.history import LEAST_RATE, History, Sums, workload_of
from breakeven.errors import InvalidError
from breakeven.planning.names import moved_workloads, workload_names
from breakeven.planning.planner import Planner
from breakeven.planning.question import Question


class ServerBill(NamedTuple):
    """For a month of 730 hours. It counts the hours that servers take to start, and prepayments."""

    hours: Decimal
    cost: Decimal

    @classmethod
    def of(cls, lines: Sequence[Line]) -> "ServerBill":
        hours = (line.quantity for line in lines if line.unit == "server-hour")
        costs = (line.quantity * line.unit_price for line in lines if line.unit.startswith("server-"))
        return cls(sum(hours, Decimal(0)), sum(costs, Decimal(0)))


class PlannedMonth(NamedTuple):
    hours: Decimal
    """The server-hours in 730 hours."""
    price: Decimal
    """Of one server-hour."""


def check_is_rented(option: Option) -> None:
    """Refuse a plan that no monthly invoice for servers can be held against."""
    if option.billing == "owned":
        cause = (
            "is an owned fleet, which has no cloud invoice for its servers: see the usage report for its cost"
        )
    elif option.monthly_cost is None:
        cause = "has no cost, since it cannot serve its traffic: name another option"
    elif option.job_hours is not None:
        cause = "is a one-off job, which plans no month: name a plan for steady traffic"
    elif not ServerBill.of(option.lines).hours:
        cause = "rents no server: name another option"
    else:
        return
    raise InvalidError(f"its plan, {option.name!r}, {cause}", field="plan.option")


class FleetForecast:
    """`question` is the scenario's, with `option` as its only fleet."""

    def __init__(self, question: Question, option: Option, budget: Budget) -> None:
        self._question, self._option, self._budget = question, option, budget
        self._saved = ServerBill.of(option.lines)
        [self._asked] = self._question.self_hosted

    @property
    def gpus_per_server(self) -> int:
        return self._asked.hardware.gpus

    def has_begun(self, month_start: date) -> bool:
        return self._month_of(month_start) + 1 >= self._option.starts_in_month

    def planned(self, month_start: date) -> PlannedMonth:
        """Month 1 is the calendar month of the scenario's day. A month past the horizon is as its last."""
        price = self._saved.cost / self._saved.hours
        if not self.has_begun(month_start):
            return PlannedMonth(Decimal(0), price)
        if (month := self._month_of(month_start)) == 0 or (bill := self._bill_in(month)) is None:
            return PlannedMonth(self._saved.hours, price)
        return PlannedMonth(self._anchored(bill.hours), bill.cost / bill.hours if bill.hours else price)

    def needed(self, history: History) -> Decimal:
        """The server-hours in 730 hours, at the observed traffic. It raises if the plan cannot serve that."""
        question = replace(self._question, workloads=tuple(self._observed(history)))
        asked = replace(self._asked, profile=history.profile(self._asked.profile))
        [plan] = self._planner_for(question, asked).plans
        if plan.reasons:
            raise InvalidError(plan.reasons[0].detail)
        return self._anchored(ServerBill.of(plan.lines(Factors())).hours)

    def _month_of(self, month_start: date) -> int:
        as_of, horizon = self._question.as_of, self._question.horizon
        months = 12 * (month_start.year - as_of.year) + month_start.month - as_of.month
        return min(max(months, 0), horizon.months - 1) if horizon else 0

    def _anchored(self, hours: Decimal) -> Decimal:
        return max(Decimal(0), self._saved.hours + hours - self._first_month.hours)

    @cached_property
    def _first_month(self) -> ServerBill:
        """A fleet that the model no longer lets serve the plan's own traffic stays as it was saved."""
        [plan] = self._planner.plans
        return self._saved if plan.reasons else ServerBill.of(plan.lines(Factors()))

    @cached_property
    def _planner(self) -> Planner:
        return self._planner_for(self._question, self._asked)

    def _planner_for(self, question: Question, asked: AskedFleet) -> Planner:
        planner = Planner(question, self._budget)
        planner.add(asked)
        return planner

    def _bill_in(self, month: int) -> ServerBill | None:
        """Servers under contract are paid for at the contract's price, even once traffic has fallen."""
        if not (self._question.horizon and self._planner.projections):
            return None
        [projection] = self._planner.projections
        forecast = Forecast.of(self._question.horizon, Factors())
        plan, factors = projection.months[month], forecast.month(month)
        assert isinstance(plan, FleetPlan)
        if not plan.commitment_terms:
            return ServerBill.of(plan.lines(factors))
        held = [each for each in projection.commitments(forecast) if each.month <= month < each.end]
        usage = plan.usage(factors, float(sum(each.units[0] for each in held)))
        rest = ServerBill.of(plan.lines_for(usage, factors, paid=Decimal(0)))
        contracts = (
            (each.terms.rent + sum(each.terms.write_offs)) * to_decimal(each.units[0] * each.price[0])
            for each in held
        )
        return ServerBill(rest.hours, sum(contracts, rest.cost))

    def _observed(self, history: History) -> list[Workload]:
        """Engines do not tell workloads apart, so each keeps its planned share of the requests and tokens."""
        workloads = list(self._question.workloads)
        indexes = moved_workloads(workloads, self._option.serves)
        moved = [workloads[index] for index in indexes]
        names, sums = workload_names(workloads), history.sums
        seen = history.workload(moved[0])
        for index, workload, hits in zip(indexes, moved, _hits(moved, sums), strict=True):
            if not sums.requests:
                part = msgspec.structs.replace(workload, requests_per_s=LEAST_RATE, requests_per_month=None)
            elif len(moved) == 1:
                part = seen
            else:
                its_sums = sums._replace(
                    requests=sums.requests * _share(workload, moved),
                    input_tokens=sums.input_tokens * _share(workload, moved, "input_tokens"),
                    output_tokens=sums.output_tokens * _share(workload, moved, "output_tokens"),
                    cache_read_tokens=hits,
                )
                part = msgspec.structs.replace(
                    workload_of(its_sums, workload, seen.hourly_shape, seen.peak_factor),
                    input_tokens_cv=workload.input_tokens_cv,
                    output_tokens_cv=workload.output_tokens_cv,
                )
            workloads[index] = msgspec.structs.replace(part, id=None, name=names[index])
        return workloads


def _hits(moved: Sequence[Workload], seen: Sums) -> list[float]:
    """Each workload's part of the observed cache hits, which its prompts can always hold.

    The plan's own cache reads are filled first, and the hits beyond them are spread over the other input.
    """
    prompts = [seen.input_tokens * _share(each, moved, "input_tokens") for each in moved]
    reads = [n * each.cache_read_tokens / each.input_tokens for n, each in zip(prompts, moved, strict=True)]
    beyond = seen.cache_read_tokens - sum(reads)
    if beyond <= 0:
        return [read and read * seen.cache_read_tokens / sum(reads) for read in reads]
    share = beyond / max(beyond, sum(prompts) - sum(reads))
    return [read + share * (prompt - read) for read, prompt in zip(reads, prompts, strict=True)]


def _share(workload: Workload, among: Sequence[Workload], tokens: str | None = None) -> float:
    """Its planned share of the requests, or of input or output tokens if the plan has any."""
    if tokens and (whole := sum(each.mean_rate * getattr(each, tokens) for each in among)):
        return float(workload.mean_rate * getattr(workload, tokens) / whole)
    return workload.mean_rate / sum(each.mean_rate for each in among)
