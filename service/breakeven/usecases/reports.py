"""Flat rows and workbooks from saved scenarios, as saved or under a dashboard's variables."""

import asyncio
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from cachetools import RRCache

from breakeven.catalog.collections import COLLECTIONS, SCENARIOS
from breakeven.catalog.report_formats import ReportFormat
from breakeven.catalog.reports import REPORTS, Subject, failed_result
from breakeven.catalog.scenario import Scenario
from breakeven.catalog.workbook.inputs import records_shown
from breakeven.catalog.workbook.sheets import workbook
from breakeven.errors import InvalidError
from breakeven.store import reads
from breakeven.usecases import records
from breakeven.usecases.comparing import recompute
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import resolving
from breakeven.usecases.unknown_ids import absence
from breakeven.values import split_reference

MAX_ROWS = 50_000
MAX_RECOMPUTED = 10
CACHE_BYTES = 64 * 2**20
_KEY_BYTES = 500
"""About what the cache spends on an entry, beside its rows."""
_LAST_START_S = 20
"""No further scenario is recomputed once the request is this old."""
_MANY_ROWS = 1000
"""Joining more rows than this would hold up the event loop."""


@dataclass(frozen=True)
class WhatIf:
    """A dashboard's variables. Any but the defaults makes a scenario be computed again, and not saved."""

    as_of: date | None = None
    traffic_factor: float = 1


AS_SAVED = WhatIf()


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which rows of a report are wanted."""

    references: Sequence[str]
    """With none, every scenario."""
    every_version: bool
    what_if: WhatIf
    offset: int
    limit: int | None
    """With none, a report of over MAX_ROWS is refused, since its reader would not know that it was cut."""


class SavedRows:
    """One worker's cache of the encoded rows of saved scenarios.

    It evicts at random. Dashboards read all scenarios in a cycle, so once they outgrew the cache, the least
    recently used entry would always be the next one wanted.
    """

    def __init__(self) -> None:
        self._cache: RRCache[tuple[str, ReportFormat, reads.Stamp], list[bytes]] = RRCache(
            CACHE_BYTES, getsizeof=_size_in_bytes
        )
        # Requests that miss together share the work, and only one of them at a time takes the interpreter.
        self._turn = asyncio.Lock()

    async def get(
        self, context: Context, report: str, format: ReportFormat, stamp: reads.Stamp
    ) -> list[bytes]:
        key = report, format, stamp
        if (rows := self._cache.get(key)) is not None:
            return rows
        async with self._turn:
            if (rows := self._cache.get(key)) is None:
                rows = await _encoded(report, format, _subject(stamp, await _saved(context, stamp)))
                if _size_in_bytes(rows) <= CACHE_BYTES:
                    self._cache[key] = rows
        return rows


def _size_in_bytes(rows: Sequence[bytes]) -> int:
    return _KEY_BYTES + sys.getsizeof(rows) + sum(map(sys.getsizeof, rows))


async def render(
    context: Context, saved_rows: SavedRows, report: str, format: ReportFormat, wanted: Selection
) -> bytes:
    """The wanted rows of a report. Scenarios past the end of the page are not read."""
    stamps = await _stamps(context, wanted.references, wanted.every_version)
    if wanted.what_if != AS_SAVED and len(stamps) > MAX_RECOMPUTED:
        detail = f"name one or a few: at most {MAX_RECOMPUTED} versions are recomputed at once"
        raise InvalidError(detail, field="scenario")
    is_alone = len(wanted.references) == len(stamps) == 1

    rows: list[bytes] = []
    to_skip, room = wanted.offset, wanted.limit or MAX_ROWS + 1
    last_start = time.monotonic() + _LAST_START_S
    for stamp in stamps:
        if wanted.what_if == AS_SAVED:
            found = await saved_rows.get(context, report, format, stamp)
        elif time.monotonic() > last_start:
            raise InvalidError(
                "name one or a few: together they take too long to recompute", field="scenario"
            )
        else:
            subject = await _recomputed(
                context, stamp, await _saved(context, stamp), wanted.what_if, is_alone
            )
            found = await _encoded(report, format, subject)
        rows += found[to_skip : to_skip + room - len(rows)]
        to_skip = max(to_skip - len(found), 0)
        if len(rows) == room:
            break
    if len(rows) > MAX_ROWS:
        detail = (
            f"name one or a few, or page with limit and offset: together they have over {MAX_ROWS:,} rows"
        )
        raise InvalidError(detail, field="scenario")
    if len(rows) > _MANY_ROWS:
        return await asyncio.to_thread(format.join, REPORTS[report].row, rows)
    return format.join(REPORTS[report].row, rows)


async def render_workbook(context: Context, reference: str, what_if: WhatIf) -> bytes:
    [stamp] = await _stamps(context, [reference], every_version=False)
    scenario = await _saved(context, stamp)
    subject = _subject(stamp, scenario)
    if what_if != AS_SAVED:
        subject = await _recomputed(context, stamp, scenario, what_if, is_alone=True)
    async with context.turn():
        async with resolving(context.database, subject.result.as_of) as resolver:
            inputs = {
                f"{COLLECTIONS[name].noun} {label}": await resolver.get(COLLECTIONS[name], label, "scenario")
                for name, label in records_shown(subject.result)
            }
        return await context.compute(
            lambda _: workbook(subject, scenario.request, inputs, what_if.traffic_factor)
        )


async def _stamps(context: Context, references: Sequence[str], every_version: bool) -> list[reads.Stamp]:
    """The versions that the references stand for, each once, in the order given."""
    if not references:
        return await reads.scenario_stamps(context.database, None, None, every_version)
    stamps: list[reads.Stamp] = []
    for reference in references:
        found = await reads.scenario_stamps(context.database, *split_reference(reference), every_version)
        if not found:
            async with context.database.snapshot() as connection:
                raise await absence(InvalidError, connection, SCENARIOS, reference, context.today, "scenario")
        stamps += found
    return list(dict.fromkeys(stamps))


async def _saved(context: Context, stamp: reads.Stamp) -> Scenario:
    scenario_id, version, _ = stamp
    scenario, _ = await records.get(context, SCENARIOS, f"{scenario_id}@{version}", context.today)
    return scenario


def _subject(stamp: reads.Stamp, scenario: Scenario) -> Subject:
    scenario_id, version, _ = stamp
    return Subject(id=scenario_id, version=version, name=scenario.request.name, result=scenario.result)


async def _recomputed(
    context: Context, stamp: reads.Stamp, scenario: Scenario, what_if: WhatIf, is_alone: bool
) -> Subject:
    """A failure is refused if the scenario was asked for alone. Otherwise it must not hide the others."""
    try:
        result = await recompute(context, scenario, what_if.as_of, what_if.traffic_factor)
    except InvalidError as error:
        if is_alone:
            detail = f"scenario '{scenario.id}' cannot be recomputed: {error}"
            raise InvalidError(detail, field="as_of" if what_if.as_of else "traffic_factor") from error
        as_of = what_if.as_of or scenario.result.as_of
        result = failed_result(scenario.result, as_of, what_if.traffic_factor, str(error))
    return replace(_subject(stamp, scenario), result=result)


async def _encoded(report: str, format: ReportFormat, subject: Subject) -> list[bytes]:
    return await asyncio.to_thread(lambda: format.encode(REPORTS[report].rows(subject)))
