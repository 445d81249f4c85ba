"""Looks up a deployment, everything that it refers to, and its windows."""

from datetime import UTC, date, datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from breakeven.catalog.collections import (
    DEPLOYMENTS,
    HARDWARE_PRICES,
    HOSTED_PRICES,
    SCENARIOS,
    Collection,
)
from breakeven.catalog.deployment import Deployment, PlannedOption
from breakeven.codes import Code
from breakeven.cost.billing.prices import Quote
from breakeven.cost.fleets.hardware import check_hardware
from breakeven.deployments.fleet import PriceHistory, RunningFleet
from breakeven.deployments.history import History, Period
from breakeven.errors import InvalidError, NotFoundError
from breakeven.store import observations, reads
from breakeven.store.timelines import change_days
from breakeven.usecases.resolver import Resolver
from breakeven.usecases.unknown_ids import absence

_Q = TypeVar("_Q", bound=Quote)


async def find_deployment(resolver: Resolver, deployment_id: str) -> Deployment:
    """The deployment that a path names."""
    connection = await resolver.connect()
    found = await reads.find(connection, DEPLOYMENTS, deployment_id, None, resolver.day)
    if found is None:
        raise await absence(NotFoundError, connection, DEPLOYMENTS, deployment_id, resolver.day)
    return resolver.note(DEPLOYMENTS, found.value)


async def running_fleet(resolver: Resolver, deployment: Deployment, period: Period | None) -> RunningFleet:
    """With no period, no window is read."""
    profile = await resolver.profile(deployment.profile, "profile")
    workload = await resolver.workload(deployment.workload, "workload")
    if period:
        history = await observations.history(await resolver.connect(), str(deployment.id), period, workload)
    else:
        midnight = datetime.combine(resolver.day, datetime.min.time(), UTC)
        history = History(period=Period(midnight, midnight + timedelta(1)), hours_of_week={})
    days = [each.day for each in history.days] or [resolver.day]
    servers = await _price_history(resolver, HARDWARE_PRICES, deployment.hardware, days, "hardware")
    hardware = [(day, await resolver.hardware(entry, "hardware")) for day, entry in servers.entries]
    instead_of = None
    if deployment.instead_of is not None:
        instead_of = await _price_history(resolver, HOSTED_PRICES, deployment.instead_of, days, "instead_of")
    return RunningFleet(
        deployment=deployment,
        stated_profile=profile,
        stated_workload=workload,
        hardware=PriceHistory(hardware),
        instead_of=instead_of,
        history=history,
    )


async def _price_history(
    resolver: Resolver, prices: Collection[_Q], given: str | _Q, days: list[date], field: str
) -> PriceHistory[_Q]:
    """The entries that apply on these days, or the first after them if none had begun."""
    entries: list[tuple[date, _Q]] = []
    if isinstance(given, str) and "@" not in given:
        connection = await resolver.connect()
        changes = await change_days(connection, prices, [given], date.min, date.max)
        starts = sorted(set(changes.get(given, ())))

        async def add_entry_of(day: date) -> bool:
            if found := await reads.find(connection, prices, given, None, day):
                entries.append((day, resolver.keep_pinned(prices, found.value)))
            return found is not None

        for day in reversed([day for day in starts if day <= days[0]]):
            if await add_entry_of(day):
                break
        for day in (day for day in starts if day > days[0]):
            if entries and day > days[-1]:
                break
            await add_entry_of(day)
    return PriceHistory(entries or [(days[0], await resolver.get(prices, given, field))])


async def check_references(resolver: Resolver, deployment: Deployment) -> None:
    """Refuse a deployment whose records do not exist, or do not fit together."""
    fleet = await running_fleet(resolver, deployment, None)
    check_hardware(fleet.stated_profile, fleet.hardware.latest)
    if fleet.instead_of:
        fleet.exchange_rate(fleet.instead_of.latest)


async def checked_plan(resolver: Resolver, plan: PlannedOption) -> PlannedOption:
    """A plan is what the invoices are held against, so it is fixed at one version of its scenario."""
    scenario = await resolver.get(SCENARIOS, plan.scenario, "plan.scenario")
    fleets = [option.name for option in scenario.result.options if option.kind == "self_hosted"]
    if plan.option not in fleets:
        cure = f"use {', '.join(fleets)}" if fleets else "name a scenario that has one"
        detail = f"is not a self-hosted option of scenario '{plan.scenario}': {cure}"
        raise InvalidError(detail, field="plan.option", code=Code.NOT_A_CHOICE, choices=fleets)
    return replace(plan, scenario=f"{scenario.id}@{scenario.version}")
