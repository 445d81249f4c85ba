"""Makes each option's plan, at today's prices and at those of each month of the horizon."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import product
from typing import Any, TypeVar

import msgspec
from propcache.api import cached_property

from breakeven.budget import Budget
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.cost.analysis.projection import PlanProjection
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.prices import HostedPrice, Quote, Server
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.plans import TODAY, Asked, HostedPlan, Plan
from breakeven.errors import InvalidError
from breakeven.planning.builder import PlanBuilder, Purpose
from breakeven.planning.checks import within
from breakeven.planning.descriptions import titles_of
from breakeven.planning.moves import Moves
from breakeven.planning.names import moved_workloads
from breakeven.planning.question import Question
from breakeven.planning.timelines import last_begun, month_days
from breakeven.values import Notice

_Q = TypeVar("_Q", bound=Quote)
_Asked = TypeVar("_Asked", AskedFleet, AskedApi)
_Prices = Mapping[str, Quote]
"""By the request's field, as in `hosted[0].price`."""


class Planner:
    """Options that move the same workloads share a builder, and so their sizing."""

    def __init__(self, question: Question, budget: Budget, builder: PlanBuilder | None = None) -> None:
        self.question, self.budget = question, budget
        self.builder = builder or PlanBuilder(question, budget)
        self.moves = Moves(self.builder)
        self.plans: list[Plan] = []
        self.warnings: dict[Notice, None] = {}
        """About the prices of later months, each once. They are known when `projections` is."""
        self._staying: dict[tuple[tuple[int, ...], HostedPrice], HostedBill] = {}

    def add(self, asked: Asked | None) -> None:
        """None stands for today's bill."""
        with within(asked.field if asked else "workloads"):
            self.plans.append(self.plan(asked))

    def plan(self, asked: Asked | None) -> Plan:
        """At today's prices. The best workloads are chosen once, for every month and analysis."""
        asked, warnings = self.moves.decided(asked) if asked else (None, [])
        plan = self._plan(asked, self._prices(asked))
        return (
            replace(plan, warnings=[*plan.warnings, *warnings])
            if warnings and isinstance(plan, FleetPlan)
            else plan
        )

    def add_found(self, found: Sequence[Plan]) -> None:
        """Add what a search built. Fleets come before hosts, and today's bill comes last."""
        self.plans += found
        self.plans.sort(key=lambda plan: (FleetPlan, HostedPlan, Plan).index(type(plan)))

    def prepare(self, options: Iterable[Asked | None]) -> None:
        """Start sizing these options on other cores. One that chooses its workloads sizes each by itself."""
        for asked in options:
            if isinstance(asked, AskedFleet):
                with suppress(InvalidError):  # It is raised again when the option is priced.
                    if asked.terms.serves == "best":
                        self.moves.prepare(asked)
                    else:
                        self.builder.part(self._moved(asked)).prepare(asked)

    def resized(self, variants: Sequence[tuple[Workload, ...]], names: Collection[str]) -> list["Planner"]:
        """The options with these names, with their fleets sized again for each set of workloads."""
        options = [plan.asked for plan in self.plans if plan.name in names]
        planners = [self._for_workloads(workloads, "costs") for workloads in variants]
        for planner in planners:
            planner.prepare(options)
        for planner, asked in product(planners, options):
            planner.add(asked)
        return planners

    def at_best(self, workloads: tuple[Workload, ...]) -> "Planner":
        """The options at the least that they could cost for these workloads, which takes no simulation.

        A fleet that sleeps is left out, since its cost rests on its latency too.
        """
        planner = self._for_workloads(workloads, "lowest costs")
        for plan in self.plans:
            if not (isinstance(plan.asked, AskedFleet) and plan.asked.terms.scaling == "serverless"):
                planner.add(plan.asked)
        return planner

    def _for_workloads(self, workloads: tuple[Workload, ...], purpose: Purpose) -> "Planner":
        question = replace(self.question, workloads=workloads)
        return Planner(
            question, self.budget, PlanBuilder(question, self.budget, self.builder, purpose=purpose)
        )

    @cached_property
    def currencies(self) -> set[str]:
        """Of every price that was used."""
        timelines = self.question.timelines
        prices = (each for plan in self.plans for each in self._prices(plan.asked).items())
        return {entry.currency for field, quote in prices for entry in timelines.entries(quote, field)}

    @cached_property
    def projections(self) -> list[PlanProjection]:
        """Over the horizon, for the plans that have a cost."""
        horizon = self.question.horizon
        days = month_days(self.question.as_of, horizon.months if horizon else 0)
        starts = max((plan.terms.starts_in_month - 1 for plan in self.plans), default=0)
        waiting = list(self._by_month(self._plan(None, self._prices(None)), days[:starts])) if starts else []
        projections = []
        for plan in self.plans:
            if not plan.reasons:
                start = plan.terms.starts_in_month - 1
                months = *waiting[:start], *self._by_month(plan, days[start:])
                projections.append(PlanProjection(plan, months))
        return projections

    def _by_month(self, plan: Plan, days: Sequence[date]) -> Iterator[Plan]:
        """A plan is made again only when one of its prices changes."""
        asked = plan.asked
        prices = first = self._prices(asked)
        for day in days:
            later = {field: self._price_on(day, field, quote) for field, quote in first.items()}
            if later != prices:
                plan, prices = self._repriced(asked, later, day) or plan, later
            yield plan

    def _price_on(self, day: date, field: str, quote: _Q) -> _Q:
        entries = self.question.timelines.entries(quote, field)
        newest = last_begun(entries, day)
        entry = last_begun([each for each in entries if _goods(each) == _goods(quote)], day)
        if newest is not entry:
            self._warn(quote, f"is for another kind of server from {newest.valid_from}")
        elif entry.valid_to and entry.valid_to <= day:
            self._warn(quote, f"ends on {entry.valid_to}")
        if entry.version == quote.version:
            return quote
        # A builder takes only prices that are in force on as_of.
        return msgspec.structs.replace(entry, valid_from=None, valid_to=None)

    def _repriced(self, asked: Asked | None, prices: _Prices, day: date) -> Plan | None:
        try:
            plan = self._plan(asked, prices)
            if not plan.reasons:
                return plan
            cause = plan.reasons[0].detail
        except InvalidError as error:
            cause = f"{error.detail[:1].upper()}{error.detail[1:]}."
        name = titles_of(asked, self.question.model_names)[0]
        detail = f"{name} cannot use the prices in force on {day}, so it keeps the ones before. {cause}"
        self.warnings[Notice(code=Code.PRICE_ENDS_WITHIN_HORIZON, detail=detail)] = None
        return None

    def _warn(self, quote: Quote, change: str) -> None:
        subject = f"The price {name}" if (name := quote.id or quote.name) else "A price given inline"
        detail = f"{subject} {change}, within the horizon. Later months keep its last entry: get a new quote."
        self.warnings[Notice(code=Code.PRICE_ENDS_WITHIN_HORIZON, detail=detail)] = None

    def _prices(self, asked: Asked | None) -> dict[str, Quote]:
        """Every price that the option's bill rests on."""
        moved = self._moved(asked)
        current = self.question.current_prices.items()
        prices: dict[str, Quote] = {_current(index): price for index, price in current if index not in moved}
        for each in _with_overflow(asked):
            prices |= {f"{each.field}.{name}": getattr(each, name) for name in _price_fields(each)}
        return prices

    def _moved(self, asked: Asked | None) -> tuple[int, ...]:
        return moved_workloads(self.question.workloads, asked.terms.serves) if asked else ()

    def _plan(self, asked: Asked | None, prices: _Prices) -> Plan:
        moved = self._moved(asked)
        staying = self._at_current_prices(moved, prices)
        if asked is None:
            return Plan(staying=staying)
        builder, gone = self.builder.part(moved), self._why_gone(asked)
        if isinstance(asked, AskedApi):
            return replace(builder.hosted(_at(prices, asked)), staying=staying, gone=gone)
        asked = replace(_at(prices, asked), overflow_to=asked.overflow_to and _at(prices, asked.overflow_to))
        return replace(builder.self_hosted(asked), staying=staying, gone=gone)

    def _why_gone(self, asked: Asked) -> Notice | None:
        for field in f"{asked.field}.profile", *(each.field for each in _with_overflow(asked)):
            if cause := self.question.gone.get(field):
                detail = f"{cause} Give the option another, or remove it."
                return Notice(code=Code.OPTION_GONE, detail=detail, field=field)
        return None

    def _at_current_prices(self, moved: Sequence[int], prices: _Prices) -> list[HostedBill]:
        """One bill for the workloads that stay at each price, since they share its rate limits."""
        by_price: dict[HostedPrice, tuple[int, ...]] = {}
        for index, workload in enumerate(self.question.workloads):
            if index not in moved and isinstance(price := prices.get(_current(index)), HostedPrice):
                billed = as_billed_today(price, workload)
                by_price[billed] = (*by_price.get(billed, ()), index)
        for price, indexes in by_price.items():
            if (indexes, price) not in self._staying:
                asked = AskedApi(price, HostedTerms(), name=TODAY)
                self._staying[indexes, price] = self.builder.part(indexes).bill(asked)
        return [self._staying[indexes, price] for price, indexes in by_price.items()]


def _current(index: int) -> str:
    return f"workloads[{index}].current_price"


def _with_overflow(asked: Asked | None) -> list[Asked]:
    """The option, and the one that it overflows to."""
    return [each for each in (asked, asked.overflow_to if isinstance(asked, AskedFleet) else None) if each]


def _price_fields(asked: Asked) -> list[str]:
    return [name for name in ("price", "hardware", "peak_hardware") if getattr(asked, name, None)]


def _at(prices: _Prices, asked: _Asked) -> _Asked:
    """What was asked, with these prices in place of its own."""
    own: dict[str, Any] = {name: prices[f"{asked.field}.{name}"] for name in _price_fields(asked)}
    return replace(asked, **own)


def _goods(entry: Quote) -> tuple[str, int] | None:
    """A later entry can take over from the first only if the servers of the two are interchangeable."""
    return (entry.billing, entry.gpus) if isinstance(entry, Server) else None
