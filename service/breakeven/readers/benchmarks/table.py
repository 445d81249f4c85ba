"""A plain table of benchmark results, one run to a row, as CSV, TSV, Markdown or xlsx."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks import table_titles
from breakeven.readers.benchmarks.run import Run, Setup, check_count, each_run
from breakeven.readers.benchmarks.table_titles import MILLISECONDS, Title
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.header import Column, key
from breakeven.readers.reading import AmbiguousError, ImportOptions, Skipped
from breakeven.readers.table import Row, Table
from breakeven.readers.upload import Upload

FORMAT = "table"

_LENGTH_UNITS = {"": 1, "tokens": 1, "tok": 1, "k": 1024}
_SPEED_UNITS = dict.fromkeys(("", "tokpers", "tokenspers", "tokenspersec", "tpers", "tps"), 1) | {"k": 1000}
_RATE_UNITS = dict.fromkeys(("", "pers", "reqpers", "requestspers", "rps", "qps"), 1)
_NO_LIMIT = ("inf", "infinity", "∞", "unlimited", "max")
_MAY_BE_MERGED = ("model", "accelerator", "gpus", "engine", "weight_precision", "variant", "input", "output")
_SERVER = re.compile(r"([0-9]{1,4}) ?[xX×] ?(\w.*)|(.*[0-9 ])[x×] ?([0-9]{1,2})")
_BATCHING: dict[str, Literal["continuous", "static"]] = {"continuous": "continuous", "static": "static"}
_TOPOLOGIES: dict[str, Literal["colocated", "disaggregated"]] = {
    "colocated": "colocated",
    "disaggregated": "disaggregated",
}
_CLOSE = 1.25  # how far a throughput may stray from Little's law, by ramp-up and rounding


def read(upload: Upload, options: ImportOptions) -> list[Run | Skipped]:
    needs_load = options.concurrency is None
    tables = upload.tables(lambda header: table_titles.is_header(header, needs_load=needs_load))
    entries: list[Run | Skipped] = []
    for table in tables:
        sheet = table.sheet.name if len(tables) > 1 else None
        entries += _entries(table, sheet) or [Skipped(where=table.where, reason="has no rows under it")]
        check_count(len(entries))
    return entries


def _entries(table: Table, sheet: str | None) -> list[Run | Skipped]:
    titles = table_titles.by_role(table.header)
    others = [title for title in table_titles.titles(table.header) if not title.is_mean]
    if titles.keys().isdisjoint(("latency", "tpot", "speed", "gpu_speed", "user_speed", "achieved_rate")):
        return [Skipped(where=table.where, reason=_no_measure(titles, others))]
    rows = ((row.where, row) for row in _filled_down(table, titles))
    entries = each_run(rows, lambda where, row: _Cells(row, titles).run(where, sheet))
    runs = [entry for entry in entries if isinstance(entry, Run)]
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    if all(run.setup.max_batch_size == run.concurrency for run in runs):  # the server's cap followed the load
        runs = [replace(run, setup=replace(run.setup, max_batch_size=None)) for run in runs]
    if "speed" in titles and (meaning := _other_meaning(runs, titles["speed"].column, table.options)):
        where, reason = f"{table.where}, {titles['speed'].column.label}", f"seems to be {meaning}"
        skipped.insert(0, Skipped(where=where, reason=reason))
        runs = [replace(run, output_tokens_per_s=None) for run in runs]
    return [*skipped, *runs]


def _no_measure(titles: dict[str, Title], others: list[Title]) -> str:
    if unclear := titles.get("unclear_speed"):
        return (
            f"{unclear.column.label} may count requests, or input tokens too: "
            "title it `Output tokens/s` if that is what it holds"
        )
    return f"{others[0].column.label} is not a mean: add a column of mean latency, mean TPOT or tokens/s"


def _filled_down(table: Table, titles: dict[str, Title]) -> Iterator[Row]:
    """Blank cells at the start of a row repeat the row above, as merged cells do."""
    mergeable = {titles[role].column.index for role in _MAY_BE_MERGED if role in titles}
    above: list[str] = []
    for row in table:
        blanks = next(index for index, cell in enumerate(row.cells) if cell)
        lead = [cell if index in mergeable else "" for index, cell in enumerate(above[:blanks])]
        above = lead + row.cells[len(lead) :]
        yield Row(table, row.line, above)


def _other_meaning(runs: list[Run], column: Column, options: ImportOptions) -> str | None:
    """A bare `Tokens/s` is taken as one replica's output, unless the figures show otherwise.

    By Little's law, output tokens a second = concurrency × output tokens / latency.
    """
    if not {"output", "aggregate", "system", "replica"}.isdisjoint(column.words):
        return None
    verdicts, sweeps = [], defaultdict(list)
    for run in runs:
        input, output = run.input_tokens or options.input_tokens, run.output_tokens or options.output_tokens
        if not (run.concurrency and run.output_tokens_per_s and output) or run.requests_per_s:
            continue
        sweeps[run.setup, input, output].append((run.concurrency, run.output_tokens_per_s))
        latency = run.latency_ms or (run.tpot_ms and (run.ttft_ms or 0) + run.tpot_ms * (output - 1))
        if latency and run.concurrency > 1:
            share = run.output_tokens_per_s * latency / (1000 * run.concurrency * output)
            counts_input = share > _CLOSE and _is_near(share, 1 + (input or 0) / output, _CLOSE)
            is_one_users = share < 1 / _CLOSE and _is_near(share, 1 / run.concurrency, _CLOSE)
            verdicts.append("input" if counts_input else "user" if is_one_users else "")
    if set(verdicts) == {"input"}:
        return "input and output tokens together, so it was left out"
    series = [sorted(sweep) for sweep in sweeps.values() if max(sweep)[0] > min(sweep)[0]]
    falls = series and all(max(speed for _, speed in each) == each[0][1] > each[-1][1] for each in series)
    if set(verdicts) == {"user"} or (falls and not verdicts):
        return (
            "one user's speed, so it was left out: title it `Tokens/s per user`, or `Output tokens/s` if not"
        )
    return None


def _is_near(value: float, wanted: float, factor: float) -> bool:
    return wanted / factor <= value <= wanted * factor


class _Cells:
    """One row, by role."""

    def __init__(self, row: Row, titles: dict[str, Title]) -> None:
        self._row, self._titles = row, titles

    def run(self, where: str, sheet: str | None) -> Run:
        if key(self._text("statistic") or "mean") not in table_titles.MEAN:
            raise InvalidError("holds a statistic other than the mean")
        concurrency, batch_size = self._integer("concurrency"), self._integer("batch_size")
        offered = self._rate("offered_rate")
        if concurrency is None and offered is None:
            concurrency, batch_size = batch_size, None
        setup = self._setup(sheet, batch_size)
        input, output = self._lengths()
        latency, ttft, tpot = map(self._milliseconds, table_titles.TIMES)
        achieved, rate = self._rate("achieved_rate"), self._rate("rate")
        if rate and self._is_offered(rate, concurrency, latency):
            offered = rate
        speed = self._speed("speed")
        if speed is None and (gpu_speed := self._speed("gpu_speed")):
            if not (gpus := self._row.table.options.gpus or setup.gpus):
                raise InvalidError("its speed is per GPU: add a gpus column, or the parameter gpus")
            speed = gpu_speed * gpus
        if latency is None and tpot is None and (user_speed := self._speed("user_speed")):
            tpot = 1000 / user_speed
        if speed is None and achieved and (length := output or self._row.table.options.output_tokens):
            speed = achieved * length
        arrival_cv = self._row.number(self._column("arrival_cv"))
        return Run(
            where=where,
            setup=setup,
            input_tokens=input,
            output_tokens=output,
            concurrency=concurrency,
            requests_per_s=offered,
            arrival_cv=1 if arrival_cv is None else arrival_cv,
            latency_ms=latency,
            ttft_ms=ttft,
            tpot_ms=tpot,
            output_tokens_per_s=speed,
            kv_capacity_tokens=self._integer("kv_capacity_tokens"),
        )

    def _is_offered(self, rate: float, concurrency: int | None, latency_ms: float | None) -> bool:
        """Beside a concurrency, `Requests/s` is a result. Our own field name is an offered rate, unless
        it is just what that concurrency achieves."""
        if concurrency is None and self._row.table.options.concurrency is None:
            return self._text("offered_rate") is None
        if "offered_rate" in self._titles or self._titles["rate"].column.title.lower() != "requests_per_s":
            return False
        return not (latency_ms and concurrency and _is_near(rate * latency_ms / 1000, concurrency, 1.1))

    def _setup(self, sheet: str | None, batch_size: int | None) -> Setup:
        accelerator, gpus = self._text("accelerator"), None
        if server := _SERVER.fullmatch((self._text("gpus") or "")[:100]) or _SERVER.fullmatch(
            (accelerator or "")[:100]
        ):
            count, name, leading_name, trailing_count = server.groups("")
            accelerator, gpus = (name or leading_name).strip(), int(count or trailing_count)
        elif accelerator and len(accelerator) <= 2 and accelerator.isdecimal():
            gpus, accelerator = int(accelerator), None
        precision = self._text("weight_precision")
        known = precision_in(precision)
        variant = [self._text("variant") or sheet, None if known else precision and f"quantised {precision}"]
        return Setup(
            model=self._text("model"),
            accelerator=accelerator,
            gpus=gpus or self._integer("gpus"),
            engine=self._text("engine"),
            batching=_BATCHING.get(key(self._text("batching") or "")),
            topology=_TOPOLOGIES.get(key(self._text("topology") or "")),
            weight_precision=known,
            kv_precision=precision_in(self._text("kv_precision")),
            max_batch_size=self._integer("max_batch_size") or batch_size,
            max_batched_tokens=self._integer("max_batched_tokens"),
            variant=" ".join(part[:100] for part in variant if part) or None,
        )

    def _lengths(self) -> tuple[float | None, float | None]:
        if (column := self._column("lengths")) and (both := self._text("lengths")):
            pair = re.fullmatch(r"([0-9]{1,8})(k?) ?[/x:] ?([0-9]{1,8})(k?)", both.lower())
            if not pair:
                raise InvalidError(f"{column.label} is not a pair of lengths, such as 1024/256")
            return int(pair[1]) * _LENGTH_UNITS[pair[2]], int(pair[3]) * _LENGTH_UNITS[pair[4]]
        return self._length("input"), self._length("output")

    def _length(self, role: str) -> float | None:
        """No benchmark has a mean of 1.024 tokens."""
        return self._row.number(self._column(role), _LENGTH_UNITS, whole=len(self._text(role) or "") <= 5)

    def _milliseconds(self, role: str) -> float | None:
        title = self._titles.get(role)
        if title is None or (quantity := self._row.quantity(title.column)) is None:
            return None
        given = self._row.table.options.time_unit
        unit = title.milliseconds or (MILLISECONDS[given] if given else None)
        if unit is None and not quantity.unit:
            raise AmbiguousError(
                f"{title.column.label} does not say its unit: add (ms) or (s) to the title, "
                "or give time_unit=ms or time_unit=s",
                field="time_unit",
            )
        return self._row.number(title.column, MILLISECONDS | ({"": unit} if unit else {}))

    def _rate(self, role: str) -> float | None:
        if (self._text(role) or "").lower() in _NO_LIMIT:
            return None
        return self._row.number(self._column(role), _RATE_UNITS)

    def _speed(self, role: str) -> float | None:
        return self._row.number(self._column(role), _SPEED_UNITS)

    def _integer(self, role: str) -> int | None:
        return self._row.integer(self._column(role))

    def _text(self, role: str) -> str | None:
        return self._row.text(self._column(role))

    def _column(self, role: str) -> Column | None:
        return self._titles[role].column if role in self._titles else None
