"""Storing and listing a deployment's windows."""

from datetime import UTC, datetime, timedelta

from breakeven.catalog.collections import DEPLOYMENTS
from breakeven.deployments.windows import Observations, StoredObservations, WindowPage
from breakeven.errors import InvalidError
from breakeven.store import observations
from breakeven.store.writes import Ledger
from breakeven.usecases import records
from breakeven.usecases.context import Context
from breakeven.usecases.writing import writing

_CLOCK_SLACK = timedelta(days=1)


async def add(context: Context, deployment_id: str, observed: Observations) -> StoredObservations:
    """All of the windows are stored, or none."""
    await records.get(context, DEPLOYMENTS, deployment_id, context.today)
    latest = datetime.now(UTC) + _CLOCK_SLACK
    for index, window in enumerate(observed.windows):
        if window.start > latest:
            raise InvalidError("is in the future: check the clock", field=f"windows[{index}].start")
    async with writing(context) as connection:
        await Ledger(connection, DEPLOYMENTS, context.author).lock([deployment_id])
        replaced = await observations.replace_windows(connection, deployment_id, observed)
    return StoredObservations(stored=len(observed.windows), replaced=replaced)


async def latest(context: Context, deployment_id: str, before: datetime | None, limit: int) -> WindowPage:
    await records.get(context, DEPLOYMENTS, deployment_id, context.today)
    async with context.database.snapshot() as connection:
        found = await observations.latest_windows(connection, deployment_id, before, limit)
    return WindowPage(items=tuple(found))
