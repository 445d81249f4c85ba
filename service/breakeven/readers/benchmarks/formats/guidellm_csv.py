"""GuideLLM's CSV: one header row up to version 0.3 (also converted to JSON), and three from 0.4."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.formats.guidellm_json import run
from breakeven.readers.benchmarks.run import BenchmarkRun, Runs, each_run, json_records
from breakeven.readers.files import documents
from breakeven.readers.files.fields import Fields
from breakeven.readers.files.table import Row
from breakeven.readers.files.titles import key
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload

_FLAT_MARK = "successful request latency mean"
_STACKED_TITLES = {
    "request_latency": "Request Latency Successful Sec",
    "prompt_token_count": "Token Metrics Successful Input Tokens",
    "output_token_count": "Token Metrics Successful Output Tokens",
    "time_to_first_token_ms": "Time to First Token Successful ms",
    "inter_token_latency_ms": "Inter Token Latency Successful ms",
    "output_tokens_per_second": "Token Throughput Successful Output Tokens/Sec",
    "requests_per_second": "Server Throughput Successful Requests/Sec",
}
# One cell lists a metric's percentiles, in this order. The median has a column of its own.
_LISTED = ("min", "p0.1", "p1", "p5", "p10", "p25", "p75", "p90", "p95", "p99", "max")
_FLAT_LIST_TITLE = "[min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]"
_Cells = tuple[Callable[[str], object], Callable[[str], float | None]]
"""A row's cell under a title: as it stands, and as a number."""


def read(upload: Upload) -> Runs:
    records = json_records(upload, lambda record: _FLAT_MARK in record)
    rows = (row for table in upload.tables(lambda header: header.has(_FLAT_MARK)) for row in table)
    return (
        each_run(((where, (record.get, record.number)) for where, record in records), _from_flat)
        or each_run(((row.where, _cells(row)) for row in rows), _from_flat)
        or each_run(((row.where, _cells(row)) for row in _stacked_rows(upload)), _from_stacked)
    )


def _cells(row: Row) -> _Cells:
    find = row.table.header.find
    return lambda title: row.text(find(title)), lambda title: row.number(find(title))


def _stacked_rows(upload: Upload) -> Iterator[Row]:
    for sheet in upload.sheets:
        for index, (_, groups) in enumerate(sheet.top[:-2]):
            if "runinfo" in map(key, groups) and "requestcounts" in map(key, groups):
                (_, names), (line, units) = sheet.top[index + 1 : index + 3]
                titles = [
                    " ".join(parts).strip() for parts in zip_longest(groups, names, units, fillvalue="")
                ]
                rows = upload.table_under(sheet, (line, titles))
                yield from (_aligned(row) for row in rows if any(row.cells[1:]))
                break


def _aligned(row: Row) -> Row:
    """Some versions add columns to a row that has failed or unfinished requests, and not to the header."""
    header = row.table.header
    last = max(column.index for column in header)
    arguments = header.find("Runtime Info Arguments")
    in_place = row.cell(arguments).startswith("{") if arguments else len(row.cells) > last
    if any(row.cells[last + 1 :]) or not in_place:
        raise InvalidError(
            f"{row.where}: the row does not line up with the header, so its figures would be misread "
            "(some versions of GuideLLM write such rows): send the run's benchmarks.json"
        )
    return row


def _object(cell: object) -> Fields:
    """A cell that holds JSON."""
    if isinstance(cell, str) and cell.startswith("{"):
        return Fields(documents.parse(cell, "in a cell, ", exact=False)[0].value)
    return Fields(cell)


def _named_strategy(name: object) -> Fields:
    """From `constant@2.50`, `concurrent@8` or `throughput@unlimited`."""
    kind, _, level = str(name).partition("@")
    setting = {"concurrent": "streams", "throughput": "max_concurrency"}.get(kind.lower(), "rate")
    return Fields({"type_": kind, setting: level if re.fullmatch("[0-9.]+", level) else None})


def _figure(cells: _Cells, metric_title: str, statistic: str, list_title: str) -> float | None:
    cell, number = cells
    if statistic not in _LISTED:
        return number(f"{metric_title} {statistic.replace('_', ' ')}")
    listed = str(cell(f"{metric_title} {list_title}")).strip("[]").split(",")
    if len(listed) != len(_LISTED):
        return None
    return Fields({statistic: listed[_LISTED.index(statistic)]}).number(statistic)


def _from_flat(where: str, cells: _Cells) -> BenchmarkRun:
    cell, number = cells
    return run(
        where,
        _object(cell("args")).object("strategy") or _named_strategy(cell("name")),
        _object(cell("worker")).text("backend_model"),
        lambda status: number(f"{status} requests"),
        lambda metric, statistic: _figure(
            cells, f"successful {metric.replace('_', ' ')}", statistic, _FLAT_LIST_TITLE
        ),
    )


def _from_stacked(where: str, cells: _Cells) -> BenchmarkRun:
    cell, number = cells
    strategy = _named_strategy(cell("Benchmark Strategy"))
    # In 0.4 and 0.5 the cell names only the kind, and the profile lists each run's settings.
    listed = _object(cell("Run Info Profile")).array("completed_strategies")
    index = number("Run Info Run Index")
    if index is not None and 0 <= index < len(listed):
        full = Fields(listed[int(index)])
        strategy = full if full.text("type_") == strategy.text("type_") else strategy
    return run(
        where,
        strategy,
        _object(cell("Run Info Backend")).text("model"),
        lambda status: number(f"Request Counts {status}"),
        lambda metric, statistic: _figure(cells, _STACKED_TITLES[metric], statistic, "Percentiles"),
    )


FORMAT = Format("guidellm-csv", "GuideLLM's report", read)
