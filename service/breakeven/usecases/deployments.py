"""A running fleet's status, its usage, its autoscaler, and the records that are learned from it."""

import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from breakeven import schemas
from breakeven.capacity.curves import summarize
from breakeven.catalog.collections import DEPLOYMENTS, PROFILES, WORKLOADS
from breakeven.catalog.deployment import Deployment
from breakeven.catalog.records import WorkloadRecord
from breakeven.deployments.answers import DeploymentStatus, Learned, UsageRow
from breakeven.deployments.autoscaler import Cluster, ScaledObject, scaled_object
from breakeven.deployments.history import DEFAULT_SPAN, Period
from breakeven.deployments.points import fitted_profile
from breakeven.deployments.status import status_and_usage
from breakeven.errors import InvalidError
from breakeven.store import observations, reads
from breakeven.store.writes import Ledger
from breakeven.usecases.context import Context
from breakeven.usecases.provenance import assumed_of_traffic, with_provenance
from breakeven.usecases.resolver import resolving
from breakeven.usecases.running_fleets import find_deployment, running_fleet
from breakeven.usecases.writing import writing

MAX_REPORTED = 100
_LAST_START_S = 20
"""No further deployment is computed once a report is this old."""


async def status(context: Context, deployment_id: str, period: Period) -> DeploymentStatus:
    async with context.turn():
        async with resolving(context.database, context.today) as resolver:
            fleet = await running_fleet(resolver, await find_deployment(resolver, deployment_id), period)
        answer, _ = await context.compute(partial(status_and_usage, fleet))
    return with_provenance(answer, context, resolver, assumed_of_traffic("workload", fleet.workload))


async def usage(context: Context, references: Sequence[str], period: Period) -> list[UsageRow]:
    """With no references, every deployment. One that fails is refused if it was asked for alone, and
    otherwise gets one row that says why, so that it hides none of the others."""
    rows: list[UsageRow] = []
    async for deployment in reported(context, references):
        try:
            rows += await _usage_of(context, deployment, period)
        except InvalidError as error:
            if len(references) == 1:
                raise
            rows.append(UsageRow(deployment=str(deployment.id), day=period.start.date(), summary=str(error)))
    return rows


async def reported(context: Context, references: Sequence[str]) -> AsyncIterator[Deployment]:
    """Each deployment that a report covers, for as long as there is time to start on another."""
    last_start = time.monotonic() + _LAST_START_S
    for deployment in {each.id: each for each in await _named(context, references)}.values():
        if time.monotonic() > last_start:
            raise InvalidError("name one or a few: together they take too long", field="deployment")
        yield deployment


async def _named(context: Context, references: Sequence[str]) -> Sequence[Deployment]:
    async with resolving(context.database, context.today) as resolver:
        if references:
            return [await resolver.get(DEPLOYMENTS, reference, "deployment") for reference in references]
        every = reads.Filter({}, [])
        found = await reads.page(
            await resolver.connect(), DEPLOYMENTS, every, context.today, "", MAX_REPORTED
        )
    if found.last:
        raise InvalidError("name one or a few: there are too many to report at once", field="deployment")
    return found.items


async def _usage_of(context: Context, deployment: Deployment, period: Period) -> list[UsageRow]:
    async with context.turn():
        async with resolving(context.database, context.today) as resolver:
            fleet = await running_fleet(resolver, deployment, period)
        return (await context.compute(partial(status_and_usage, fleet)))[1] if fleet.history.days else []


async def autoscaler(
    context: Context, deployment_id: str, period: Period | None, cluster: Cluster
) -> ScaledObject:
    """With no period, it goes by the 30 days that were observed last, however long ago."""
    async with context.turn():
        async with resolving(context.database, context.today) as resolver:
            deployment, connection = await find_deployment(resolver, deployment_id), await resolver.connect()
            if period is None and (
                last := await observations.latest_windows(connection, deployment_id, None, 1)
            ):
                period = Period(last[0].end - DEFAULT_SPAN, last[0].end)
            fleet = await running_fleet(resolver, deployment, period)
            names = await observations.names_found(connection, deployment_id)
        return await context.compute(partial(scaled_object, fleet, names, cluster))


async def learn(context: Context, deployment_id: str, period: Period) -> Learned:
    """Store the fitted profile and the observed workload under the deployment's id, both or neither."""
    async with context.turn():
        async with resolving(context.database, context.today) as resolver:
            deployment = await find_deployment(resolver, deployment_id)
            fleet = await running_fleet(resolver, deployment, period)
            stated = await resolver.pin(PROFILES, await resolver.get(PROFILES, deployment.profile, "profile"))
        if not fleet.history.sums.requests:
            detail = "no request was observed in this period: run `breakeven observe`, or ask for other days"
            raise InvalidError(detail, field="from")
        fitted = fitted_profile(fleet)
        fit = await context.pool.run(summarize, fitted)
    first, last = fleet.history.days[0].day, fleet.history.days[-1].day
    source = f"Observed on deployment {deployment_id} from {first} to {last}"
    origin: dict[str, Any] = {
        "id": deployment_id,
        "name": deployment.name,
        "source": source,
        "source_date": last,
        "notes": None,
    }
    profile = replace(
        stated, id=deployment_id, gpus=fitted.gpus, prefix_caching=fitted.prefix_caching, fit=fit
    )
    if fitted.curve != stated.curve:
        profile = replace(profile, curve=fitted.curve, **origin)
    workload = WorkloadRecord(**asdict(fleet.workload) | origin)
    for record in replace(profile, fit=None), workload:
        schemas.check(record)
    async with writing(context) as connection:
        profiles = await Ledger(connection, PROFILES, context.author).lock([deployment_id])
        workloads = await Ledger(connection, WORKLOADS, context.author).lock([deployment_id])
        [profile] = await profiles.put_changed([profile], context.today)
        [workload] = await workloads.put_changed([workload], context.today)
        await profiles.flush()
        await workloads.flush()
    return Learned(profile=profile, workload=workload)
