"""The tables of AIPerf and GenAI-Perf: a run's summary, saved or printed, or `genai-perf analyze`'s
report."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.formats.aiperf_json import METRICS, Summary, run
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, each_run
from breakeven.readers.benchmarks.tails import Tail, tail
from breakeven.readers.files.header import Header
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn, key
from breakeven.readers.formats import Format
from breakeven.readers.options import ProfileOptions
from breakeven.readers.upload import Upload

_NAMES = {key(tag): name for name, metric in METRICS.items() for tag in metric.tags}
_MAX_LINES = 2000  # the metrics come first, and then readings for each GPU
_LABEL_TITLES = ("metric", "statistic")
_JSON_EXPORTS = "the run's profile_export_aiperf.json or *_genai_perf.json"
_ANALYZED_SPEED = "Avg. Output Token Throughput"
_ANALYZED_TIMES = {
    "ttft_ms": "Time To First Token",
    "tpot_ms": "Inter Token Latency",
    "latency_ms": "Request Latency",
}


def read(upload: Upload[ProfileOptions]) -> Runs:
    summaries = [(table, list(_metrics(upload, table))) for table in upload.tables(_is_summary)]
    reports = upload.tables(lambda header: header.has("Config Name") and header.has(_ANALYZED_SPEED))
    # A second table, of GPU readings, has a title in its first column too.
    rows = (row for table in reports for row in takewhile(lambda row: "GPU" not in row.cells, table))
    found = ((table.where, metrics) for table, metrics in summaries if metrics)
    runs = each_run(found, partial(_from_summary, upload.options))
    return runs or each_run(((row.where, row) for row in rows), _from_report)


def _is_summary(header: Header) -> bool:
    return header.has(*_LABEL_TITLES) and header.has("avg", "Value")


def _metrics(upload: Upload, first: Table) -> Iterator[tuple[str, str, Row]]:
    """The name, unit and row of each wanted metric, in the first table and in those under it."""
    table = first
    labelled: list[tuple[str, Row]] = []
    last_line = 0
    for line, cells in islice(first.sheet.rows(), _MAX_LINES):
        row = Row(table, line, cells)
        if not set(_LABEL_TITLES).isdisjoint(map(key, cells[:50])) and _is_summary(Header(cells)):
            table = upload.table_under(first.sheet, (line, cells))
        elif (column := table.header.find(*_LABEL_TITLES)) and (label := row.cell(column)):
            if sum(map(bool, cells)) > 1:
                labelled.append((label, row))
                last_line = line
            elif labelled and column.index and line == last_line + 1:
                # A narrow terminal wraps a label over the next lines. A notice in a box stands apart.
                labelled[-1] = f"{labelled[-1][0]} {label}", labelled[-1][1]
                last_line = line
    for label, row in labelled:
        if name := _NAMES.get(key(label.partition("(")[0])):
            yield name, TableColumn(0, label[:200]).unit, row


def _from_summary(options: ProfileOptions, where: str, metrics: list[tuple[str, str, Row]]) -> BenchmarkRun:
    """The summary does not say what load it was measured at."""
    summaries: dict[str, Summary] = {}
    for name, unit, row in metrics:
        column = row.table.header.find("avg", "Value")
        if column and "…" in row.cell(column):
            raise InvalidError(f"the terminal cut the figures of this table short: send {_JSON_EXPORTS}")
        if (mean := row.number(column)) is None:
            continue
        first = summaries.setdefault(name, Summary(mean, unit, partial(_statistic, row)))
        if (first.mean, first.unit) != (mean, unit):
            raise InvalidError("holds several runs and no load for each: send their JSON files")
    measured = run(where, summaries)
    if options.concurrency is None:
        speed, length = measured.output_tokens_per_s, measured.output_tokens
        finished_per_s = speed / length if speed and length else measured.finished_per_s
        in_flight = (finished_per_s or 0) * (measured.latency_ms or 0) / 1000
        hint = f" (about {in_flight:.1f} requests were in flight)" if in_flight else ""
        raise InvalidError(
            "a summary table of AIPerf or GenAI-Perf does not state its load: "
            f"add the parameter concurrency{hint}, or send {_JSON_EXPORTS}"
        )
    return measured


def _statistic(row: Row, name: str) -> float | None:
    return row.number(row.table.header.find(name))


def _from_report(where: str, row: Row) -> BenchmarkRun:
    """The report's times are 99th percentiles, so only its throughput is a mean."""
    find = row.table.header.find
    speed, rate = row.number(find(_ANALYZED_SPEED)), row.number(find("Request Throughput"))
    model = re.fullmatch(r"(.+)_run_config_\d+", row.text(find("Config Name")) or "", re.IGNORECASE)
    return BenchmarkRun(
        where=where,
        setup=BenchmarkSetup(model=model[1] if model else None),
        input_tokens=row.number(find("ISL"), whole=True),
        output_tokens=speed / rate if speed and rate else None,
        concurrency=row.integer(find("Concurrency")),
        requests_per_s=row.number(find("Request Rate")),
        arrival_cv=0,
        tails={name: _p99(row, title) for name, title in _ANALYZED_TIMES.items()},
        output_tokens_per_s=speed,
    )


def _p99(row: Row, title: str) -> Tail:
    return tail(lambda statistic: _statistic(row, f"{statistic} {title} (ms)"))


FORMAT = Format("aiperf-csv", "AIPerf's or GenAI-Perf's export", read)
