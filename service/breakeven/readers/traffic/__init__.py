"""Traffic logs and usage exports, to one workload or to one for each model and team."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from breakeven.catalog.records import WorkloadRecord
from breakeven.codes import Code
from breakeven.readers import pages
from breakeven.readers.files.header import Header
from breakeven.readers.files.table import Table
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.formats import Formats
from breakeven.readers.options import WorkloadOptions
from breakeven.readers.reading import ModelUsage, Reading, UnknownFormatError
from breakeven.readers.traffic import json_log, rows
from breakeven.readers.traffic.groups import BATCH_WORK, Group, group_warnings, groups_of, usage_of
from breakeven.readers.traffic.layout import TOKEN_FIELDS, Layout
from breakeven.readers.traffic.log import Log, LogReader, LogTable
from breakeven.readers.traffic.summary import (
    Span,
    TrafficSummary,
    in_time_order,
    log_warnings,
    span_of,
    summarise,
)
from breakeven.readers.upload import Upload
from breakeven.values import Notice, some_of

_FORMATS = Formats[Header, Layout](f"{__name__}.formats", "a traffic log")
_MANY_SKIPPED = 0.05  # of the rows that were used
_LOWEST_RATE = 1e-7  # that a workload may have, in requests a second
# A log always states these, if only by replacing them: it has one rate, and a trace or none.
_ALWAYS_STATED = frozenset(("requests_per_month", "total_requests", "peak_factor", "trace"))
_STATED_BY_A_TRACE = frozenset(("arrival_cv", "input_tokens_cv", "output_tokens_cv"))


def read(uploads: Sequence[Upload[WorkloadOptions]]) -> Reading:
    options = uploads[0].options
    reader = LogReader(options)
    if not (logs := list(_logs(uploads, reader))):
        return Reading(format="table", items=(), skipped=reader.skips.listed())
    log = rows.merged(logs)
    warnings = [*reader.warnings, *_reader_warnings(reader, len(log.arrays["time"]), len(uploads), options)]
    log = in_time_order(rows.without_repeated_requests(log, warnings))
    span = span_of(log)
    if options.last_days:
        log, span = rows.last_days(log, span, options.last_days)
    if span.period and pages.may_leave_gaps(uploads):
        span = dataclasses.replace(span, watched=len(np.unique(log.arrays["time"])) * span.period)
    groups = groups_of(log.arrays, reader.origins.listed, options.group_by)
    summaries, usage = _summaries(log, span, groups, options)
    workloads = [summary.workload for summary in summaries]
    warnings += log_warnings(log.arrays, span, has_shape=workloads[0].hourly_shape is not None)
    warnings += (warning for summary in summaries for warning in summary.warnings)
    warnings += (*group_warnings(groups, options.group_by), *_trend_warnings(summaries))
    stated = _ALWAYS_STATED | {f"{name}_tokens" for name in TOKEN_FIELDS if name in log.arrays}
    return Reading(
        format=log.format,
        items=tuple(workloads),
        skipped=reader.skips.listed(),
        warnings=tuple(dict.fromkeys(warnings)),
        traces=tuple(summary.trace for summary in summaries if summary.trace),
        usage=tuple(usage),
        stated_defaults={
            str(each.id): stated | (_STATED_BY_A_TRACE if each.trace else set()) for each in workloads
        },
        placeholders=frozenset(("name", "source", "current_price")),
    )


def _logs(uploads: Sequence[Upload], reader: LogReader) -> Iterator[Log]:
    for number, upload in enumerate(uploads):
        if upload.utf8 and any(upload.utf8 == earlier.utf8 for earlier in uploads[:number]):
            reader.skips.add(upload.where, "it repeats an earlier file")
            continue
        yield from filter(None, map(reader.read, _tables(upload, reader)))


def _tables(upload: Upload, reader: LogReader) -> list[Iterator[LogTable]]:
    """Each of the file's tables, in consecutive parts."""
    sources: list[Iterable[Table]]
    if upload.is_json:
        sources = [json_log.tables(upload, reader.skips, reader.slow_cells)]
    else:
        found = upload.tables(_is_known)
        sources = [
            json_log.tables_with_objects(upload, table) if json_log.holds_usage_objects(table) else [table]
            for table in found or upload.tables(json_log.may_hold_objects) or upload.turned_tables(_is_known)
        ]
    recognised = (_recognised(parts, reader) for parts in sources)
    tables = [chain([first], parts) for parts in recognised if (first := next(parts, None))]
    if not tables:
        raise UnknownFormatError(f"{upload.where} {_FORMATS.refusal(upload)}")
    return list(tables)


def _is_known(header: Header) -> bool:
    return _FORMATS.read(header) is not None


def _recognised(parts: Iterable[Table], reader: LogReader) -> Iterator[LogTable]:
    """Nothing, unless the first part is in a known format."""
    known: dict[tuple[TableColumn, ...], tuple[str, Layout] | None] = {}
    for number, table in enumerate(parts):
        if (columns := tuple(table.header)) not in known:
            known[columns] = _FORMATS.read(table.header)
        if found := known[columns]:
            yield LogTable(table, *found)
        elif number == 0:
            return
        else:
            lines = next(table.sheet.blocks()).line_numbers
            reader.skips.add(f"{table.sheet.where(lines[0])} to {lines[-1]}", "no times or no token counts")


def _summaries(
    log: Log, span: Span, groups: Sequence[Group], options: WorkloadOptions
) -> tuple[list[TrafficSummary], list[ModelUsage]]:
    summaries, usage = [], []
    for group in groups:
        arrays = group.rows(log.arrays) if options.group_by else log.arrays
        summary = summarise(arrays, span)
        workload = _labelled(summary.workload, group, options)
        summaries.append(dataclasses.replace(summary, workload=workload))
        for each in usage_of(group, arrays, workload.id if options.group_by else None):
            usage.append(replace(each, provider=options.provider or each.provider))
    return summaries, usage


def _labelled(workload: WorkloadRecord, group: Group, options: WorkloadOptions) -> WorkloadRecord:
    """Under an id that later imports will share, a name must hold no figures, since they leave it
    as it is."""
    if not options.group_by:
        return replace(workload, name="Imported traffic") if options.id else workload
    return replace(
        workload,
        id=group.id,
        name=", ".join(group.names)[:300],
        team=group.shared.team,
        requests_per_s=max(workload.mean_rate, _LOWEST_RATE),
        **(BATCH_WORK if group.shared.tier == "batch" else {}),
    )


def _reader_warnings(reader: LogReader, used: int, files: int, options: WorkloadOptions) -> Iterator[Notice]:
    if reader.skips.count > max(_MANY_SKIPPED * used, files - 1):
        detail = f"{reader.skips.count:,} rows were skipped and {used:,} used, so the rate may be too low."
        yield Notice(code=Code.MANY_SKIPPED, detail=detail)
    if reader.unread_titles:
        titles = ", ".join(repr(title[-80:]) for title in list(reader.unread_titles)[:20])
        detail = (
            f"These fields count tokens, and were not read: {titles}. Unless they are part of the input or "
            "the output, add them to it. If they are billed at other rates, the bill will differ."
        )
        yield Notice(code=Code.TOKEN_FIELDS_NOT_READ, detail=detail)
    unused = {
        "input_tokens": options.input_tokens and not reader.has_derived_counts,
        "output_tokens": options.output_tokens,
    }
    for name in filter(unused.get, unused):
        detail = (
            f"The {name.replace('_', ' ')} that you gave are not used. The file's own counts give the mean."
        )
        yield Notice(code=Code.OPTION_NOT_USED, detail=detail, field=name)


def _trend_warnings(summaries: Sequence[TrafficSummary]) -> Iterator[Notice]:
    trends = [
        f"{each.workload.name}: {each.trend.description}" if len(summaries) > 1 else each.trend.description
        for each in summaries
        if each.trend
    ]
    if trends:
        detail = (
            f"The traffic has a trend ({some_of(trends)}). The rate is the mean, and the peak factor leaves "
            "the trend out. Read only the last days for today's rate, and put the growth in the "
            "comparison's horizon."
        )
        yield Notice(code=Code.TRAFFIC_TREND, detail=detail, field="last_days")
