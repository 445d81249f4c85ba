"""A deployment's windows: replacing them, and summing them in the database."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import (
    ColumnElement,
    DateTime,
    Double,
    Integer,
    Row,
    bindparam,
    case,
    cast,
    delete,
    func,
    literal,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, array, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.workload import Slo, Workload
from breakeven.deployments.history import (
    LOAD_STEPS_A_DOUBLING,
    Cell,
    History,
    ObservedDay,
    Period,
    Stretch,
    Sums,
)
from breakeven.deployments.windows import LONGEST_WINDOW_S, MetricNames, Observations, ShareRange, Window
from breakeven.store.tables import metric_names, windows

_LENGTH_STEP = 1.5
"""Lengths are grouped in steps of this ratio, with the period's mean in the middle of one."""
_CACHED_SHARE_STEP = 0.2
_DECIMALS = 9
"""PostgreSQL refuses a product that underflows, so figures are stored no finer than this."""
_EPOCH = date(1970, 1, 1)
_MONDAY_HOURS = 96
"""The hours from the epoch to the first Monday after it."""

_w = windows.c


async def replace_windows(connection: AsyncConnection, deployment: str, observed: Observations) -> int:
    """Store these windows in place of those that they overlap, and count the replaced ones.

    The caller holds the deployment's lock, so that no other writer can add an overlap.
    """
    rows = [_row(deployment, window, observed.slo) for window in observed.windows]
    names = windows.c.keys()
    recordset = func.jsonb_populate_recordset(literal_column("NULL::windows"), literal(rows, JSONB))
    new = recordset.table_valued(*names, name="new")
    replaced = await _delete_overlapped(connection, deployment, observed.windows)
    await connection.execute(insert(windows).from_select(names, select(new)))
    if observed.metric_names:
        cells = asdict(observed.metric_names)
        upsert = insert(metric_names).values(deployment=deployment, **cells)
        await connection.execute(upsert.on_conflict_do_update(metric_names.primary_key, set_=cells))
    return replaced


async def _delete_overlapped(connection: AsyncConnection, deployment: str, new: Sequence[Window]) -> int:
    """A stored window is overlapped if more of the new ones have begun by its end than have ended by its
    start. `width_bucket` counts both by bisection."""
    if not new:
        return 0
    new = sorted(new, key=lambda window: window.start)
    instants = ARRAY(DateTime(timezone=True))
    starts = bindparam("starts", [window.start for window in new], type_=instants)
    ends = bindparam("ends", [window.end for window in new], type_=instants)
    last_instant = _w.start + _w.seconds * literal(timedelta(seconds=1)) - timedelta(microseconds=1)
    begun_by_its_end = func.width_bucket(last_instant, starts)
    ended_by_its_start = func.width_bucket(_w.start, ends)
    overlapped = delete(windows).where(
        _w.deployment == deployment,
        _w.start > new[0].start - timedelta(seconds=LONGEST_WINDOW_S),
        _w.start < new[-1].end,
        begun_by_its_end > ended_by_its_start,
    )
    return (await connection.execute(overlapped)).rowcount


def _row(deployment: str, window: Window, slo: Slo | None) -> dict[str, Any]:
    cells = asdict(window)
    if missed := cells.pop("slo_missed_share"):
        cells |= {"least_missed_share": missed.low, "most_missed_share": missed.high}
        cells["slo_limits"] = _limits_of(slo)
    rounded = {name: round(cell, _DECIMALS) for name, cell in cells.items() if isinstance(cell, float)}
    return cells | rounded | {"deployment": deployment, "start": window.start.astimezone(UTC).isoformat()}


def _limits_of(slo: Slo | None) -> str:
    """A share that missed other limits than today's says nothing of today's, so each is kept with its own."""
    return " ".join(f"{limit or 0:g}" for limit in (slo.ttft_ms, slo.tpot_ms, slo.latency_ms)) if slo else ""


async def latest_windows(
    connection: AsyncConnection, deployment: str, before: datetime | None, limit: int
) -> list[Window]:
    query = select(windows).where(_w.deployment == deployment).order_by(_w.start.desc()).limit(limit)
    rows = await connection.execute(query.where(_w.start < before) if before else query)
    return [_window(row) for row in rows]


def _window(row: Row[*tuple[Any, ...]]) -> Window:
    cells = {name: getattr(row, name) for name in Window.__struct_fields__ if name in _w}
    if row.least_missed_share is not None:
        cells["slo_missed_share"] = ShareRange(low=row.least_missed_share, high=row.most_missed_share)
    return Window(**cells | {"start": row.start.astimezone(UTC)})


async def names_found(connection: AsyncConnection, deployment: str) -> MetricNames | None:
    query = select(metric_names).where(metric_names.c.deployment == deployment)
    row = (await connection.execute(query)).first()
    return msgspec.convert(row, MetricNames, from_attributes=True) if row else None


def _whole(value: ColumnElement[Any]) -> ColumnElement[int]:
    """The nearest whole number."""
    return cast(value, Integer)


def _number(name: str) -> ColumnElement[float]:
    return bindparam(name, type_=Double)


def _sum(value: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.coalesce(func.sum(value), 0)


def _timed(mean: ColumnElement[Any]) -> tuple[ColumnElement[Any], ColumnElement[Any]]:
    """A figure's sum over the requests of the windows that state it, and the number of those requests."""
    return _sum(_w.requests * mean), _sum(case((mean.is_not(None), _w.requests)))


def _squares(mean: ColumnElement[Any], cv: ColumnElement[Any]) -> ColumnElement[Any]:
    """A window that states no spread is taken to have the workload's."""
    spread = func.coalesce(cv, _number(f"stated_{cv.name}"))
    return _sum(_w.requests * mean * mean * (1 + spread * spread))


_IN_PERIOD = (_w.deployment == bindparam("id"), _w.start >= bindparam("from"), _w.start < bindparam("to"))
_UNIX_TIME = func.date_part("epoch", _w.start, type_=Double)
_DAY = _whole(func.floor(_UNIX_TIME / 86_400.0)).label("day")
_RATE = _w.requests / _w.seconds
_LOAD_STEP = case(
    (_w.requests > 0, _whole(func.ln(_RATE / _w.replicas) * (LOAD_STEPS_A_DOUBLING / math.log(2))))
).label("load_step")
_LATENCY = func.coalesce(
    _w.latency_ms, func.coalesce(_w.ttft_ms, _w.tpot_ms) + _w.tpot_ms * func.greatest(_w.output_tokens - 1, 0)
)
_HAS_TODAYS_SLO = _w.slo_limits == bindparam("limits")
_SUMS = (
    _sum(_w.seconds),
    _sum(_w.seconds * _w.replicas),
    _sum(_w.requests),
    *(_sum(_w.requests * tokens) for tokens in (_w.input_tokens, _w.output_tokens, _w.cache_read_tokens)),
    _squares(_w.input_tokens, _w.input_tokens_cv),
    _squares(_w.output_tokens, _w.output_tokens_cv),
    *_timed(_LATENCY),
    *_timed(_w.ttft_ms),
    *_timed(_w.tpot_ms),
    _sum(case((_HAS_TODAYS_SLO, _w.requests * _w.least_missed_share))),
    *_timed(case((_HAS_TODAYS_SLO, _w.most_missed_share))),
)
"""In the order of the fields of `Sums`."""

_BY_DAY = (
    select(_DAY, func.max(array([_RATE, _w.replicas])), *_SUMS)
    .where(*_IN_PERIOD)
    .group_by(_DAY)
    .order_by(_DAY)
)
# A mean a thousandth over a whole number of replicas is rounding, and pays for no further one.
_WHOLE_REPLICAS = _whole(func.ceil(func.greatest(_w.replicas - 0.001, func.least(_w.replicas, 1)))).label("n")
_STRETCHES = (
    select(_DAY, _WHOLE_REPLICAS, _sum(_w.seconds), _sum(_w.requests))
    .where(*_IN_PERIOD)
    .group_by(_DAY, _WHOLE_REPLICAS, _LOAD_STEP)
)
_HOUR_OF_WEEK = ((_whole(func.floor(_UNIX_TIME / 3600.0)) - _MONDAY_HOURS) % 168).label("hour")
_BY_HOUR = (
    select(_HOUR_OF_WEEK, _sum(_w.seconds), _sum(_w.requests)).where(*_IN_PERIOD).group_by(_HOUR_OF_WEEK)
)
_ANSWER = func.greatest(_w.output_tokens, 1, type_=Double)
_CELL = (
    _LOAD_STEP,
    (_w.start > bindparam("day_before_latest")).label("is_recent"),
    _whole(func.ln(_LATENCY / _ANSWER) / math.log(2)).label("speed_step"),
    _whole(func.ln(_w.input_tokens / _number("mean_input")) / math.log(_LENGTH_STEP)).label("input_step"),
    _whole(func.ln(_ANSWER / _number("mean_output")) / math.log(_LENGTH_STEP)).label("output_step"),
    _whole((_w.cache_read_tokens / _w.input_tokens - _number("cached_share")) / _CACHED_SHARE_STEP).label(
        "cache_step"
    ),
)
_CELLS = select(*_CELL, *_SUMS).where(*_IN_PERIOD, _w.requests > 0, _LATENCY.is_not(None)).group_by(*_CELL)
_LATEST = select(_w.start, _w.replicas).where(*_IN_PERIOD).order_by(_w.start.desc()).limit(1)


async def history(connection: AsyncConnection, deployment: str, period: Period, stated: Workload) -> History:
    """The sums of the windows that start in the period. `stated` gives the spreads that windows lack."""
    given: dict[str, Any] = {"id": deployment, "from": period.start, "to": period.end}
    given |= {"stated_input_tokens_cv": stated.input_tokens_cv, "limits": _limits_of(stated.slo)}
    given |= {"stated_output_tokens_cv": stated.output_tokens_cv}
    days = [
        ObservedDay(_EPOCH + timedelta(day), peak_rate, replicas, Sums(*sums))
        for day, (peak_rate, replicas), *sums in await connection.execute(_BY_DAY, given)
    ]
    if not days:
        return History(period=period, hours_of_week={})
    latest = (await connection.execute(_LATEST, given)).one()
    whole, cells = Sums.of(day.sums for day in days), []
    if whole.latency_requests:
        given |= {"mean_input": whole.mean_input_tokens, "mean_output": max(1, whole.mean_output_tokens)}
        given |= {"cached_share": whole.mean_cache_read_tokens / whole.mean_input_tokens}
        given |= {"day_before_latest": latest.start - timedelta(days=1)}
        for load_step, is_recent, _, prompt, answer, cached, *sums in await connection.execute(_CELLS, given):
            cells.append(Cell((prompt, answer, cached), load_step, is_recent, Sums(*sums)))
    stretches, hours = await connection.execute(_STRETCHES, given), await connection.execute(_BY_HOUR, given)
    return History(
        period=period,
        days=days,
        stretches=[Stretch(_EPOCH + timedelta(day), *rest) for day, *rest in stretches],
        # Before 1970, PostgreSQL's remainder is negative.
        hours_of_week={hour % 168: (seconds, requests) for hour, seconds, requests in hours},
        cells=cells,
        latest_replicas=latest.replicas,
    )
