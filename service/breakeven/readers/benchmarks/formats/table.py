"""A plain table of benchmark results, one run to a row, in text, xlsx or JSON. EvalScope's summary is one."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Literal

from msgspec.structs import replace

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks import table_titles
from breakeven.readers.benchmarks.run import (
    BenchmarkRun,
    BenchmarkSetup,
    KvMemory,
    Runs,
    check_count,
    each_run,
    ranks_above_one,
)
from breakeven.readers.benchmarks.table_checks import (
    CHECKED_FIELDS,
    has_total_lengths,
    is_near,
    other_meaning,
)
from breakeven.readers.benchmarks.table_titles import Title
from breakeven.readers.benchmarks.tails import optional, spread, tail
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.dates import MILLISECONDS
from breakeven.readers.files.table import COUNT, Row, Table
from breakeven.readers.files.titles import TableColumn, key
from breakeven.readers.formats import Format, Need, Precedence
from breakeven.readers.options import ProfileOptions
from breakeven.readers.reading import AmbiguousError, Skipped
from breakeven.readers.upload import Upload
from breakeven.values import MAX_BATCH_SIZE

_LENGTH_UNITS = {"": 1, "tokens": 1, "tok": 1, "k": 1024}
_SPEED_UNITS = dict.fromkeys(("", "tokpers", "tokenspers", "tokenspersec", "tpers", "tps"), 1) | {"k": 1000}
_RATE_UNITS = dict.fromkeys(("", "pers", "reqpers", "requestspers", "rps", "qps"), 1)
_NO_LIMIT = re.compile(r"inf|infinity|∞|unlimited|max|-1(?:[.,]0+)?", re.IGNORECASE)  # EvalScope writes -1.
_OUTCOMES = re.compile(r"[0-9]{1,9} ?/ ?([0-9]{1,9}) ?/ ?([0-9]{1,9})")  # in all, succeeded and failed
_MAY_BE_MERGED = (
    "model",
    "accelerator",
    "gpus",
    "tensor_parallel",
    "engine",
    "weight_precision",
    "variant",
    "input",
    "output",
)
_SERVER = re.compile(r"([0-9]{1,4}) ?[xX×] ?(\w.*)|(.*[0-9 ])[x×] ?([0-9]{1,2})")
_LENGTH = r"([0-9]{1,3}(?:[,.' ][0-9]{3})+|[0-9]{1,8})(k?)"
_ONE_LENGTH = re.compile(_LENGTH + r"(?:[.,]0)?(?: tok(?:ens)?)?")
_PAIR = re.compile(rf"\(?{_LENGTH}(?: in)?(?: ?(?:[/x×:+→-]|->) ?|, ){_LENGTH}(?: out)?\)?")
_BATCHING: dict[str, Literal["continuous", "static"]] = {"continuous": "continuous", "static": "static"}
_TOPOLOGIES: dict[str, Literal["colocated", "disaggregated"]] = {
    "colocated": "colocated",
    "disaggregated": "disaggregated",
}
# Tokens and milliseconds that no benchmark of a language model falls outside.
_PLAUSIBLE_RANGES = {
    "input": (10, 1e7),
    "output": (10, 1e6),
    "latency": (10, 999e3),
    "ttft": (1, 999e3),
    "tpot": (0.1, 9e3),
}


def read(upload: Upload[ProfileOptions]) -> Runs:
    is_header = partial(table_titles.is_header, needs_load=upload.options.concurrency is None)
    tables = upload.typed_tables(is_header)
    entries: Runs = []
    has_several_sheets = len({table.sheet.name for table in tables}) > 1
    for number, table in enumerate(tables, 1):
        found = _entries(table, table.sheet.name if has_several_sheets else None, upload.options)
        caption = "".join(table.titles_above[-1:])
        entries += (
            replace(each, table=number, caption=caption) if isinstance(each, BenchmarkRun) else each
            for each in found or [Skipped(where=table.where, reason="has no rows under it")]
        )
        check_count(len(entries))
    return entries


def _entries(table: Table, sheet: str | None, options: ProfileOptions) -> Runs:
    titles = table_titles.means(table.header)
    if titles.keys().isdisjoint(table_titles.MEASURES):
        return [Skipped(where=table.where, reason=_no_measure(table, titles))]
    _expect_plausible_ranges(table, titles)
    merged = (titles[role].column for role in _MAY_BE_MERGED if role in titles)
    rows = ((row.where, row) for row in table.filled_down(merged))
    statistics = table_titles.statistics(table.header)
    entries = each_run(rows, lambda where, row: _RunRow(row, titles, statistics, options).run(where, sheet))
    read = {title.column for title in titles.values() if title.role not in table_titles.UNCLEAR}
    read |= {title.column for title in statistics.values()}
    unread = tuple(column.title for column in table.header if column not in read)
    runs = [replace(entry, unread_columns=unread) for entry in entries if isinstance(entry, BenchmarkRun)]
    if has_total_lengths(runs):
        reason = (
            "the lengths grow in step with the load, so they seem to be totals: give those of one request"
        )
        return [Skipped(where=table.where, reason=reason)]
    skipped = [entry for entry in entries if isinstance(entry, Skipped)]
    if all(run.setup.max_batch_size == run.concurrency for run in runs):  # the server's cap followed the load
        runs = [replace(run, setup=replace(run.setup, max_batch_size=None)) for run in runs]
    for role, field in CHECKED_FIELDS.items():
        if role in titles and (meaning := other_meaning(runs, titles[role], options)):
            where = f"{table.where}, {titles[role].column.label}"
            skipped.insert(0, Skipped(where=where, reason=f"seems to be {meaning}"))
            runs = [replace(run, tails={**run.tails, field: {}}, **{field: None}) for run in runs]
    return [*skipped, *runs]


def _no_measure(table: Table, titles: dict[str, Title]) -> str:
    if unclear := titles.get("unclear_speed"):
        return (
            f"{unclear.column.label} may count requests, or input tokens too: "
            "title it `Output tokens/s` if that is what it holds"
        )
    for title in table_titles.titles(table.header):
        if title.role in table_titles.MEASURES:
            return f"{title.column.label} is not a mean: add a column of mean latency, mean TPOT or tokens/s"
    unclear = next(title for title in table_titles.titles(table.header) if title.role in table_titles.UNCLEAR)
    return f"{unclear.column.label} may be the whole run's: title it `Latency (s)` if it is one request's"


def _expect_plausible_ranges(table: Table, titles: dict[str, Title]) -> None:
    for role, (low, high) in _PLAUSIBLE_RANGES.items():
        if (title := titles.get(role)) and (unit := title.milliseconds if role in table_titles.TIMES else 1):
            table.expect(title.column, low / unit, high / unit)


class _RunRow:
    """Reads one row as a run, finding each cell by the role of its column."""

    def __init__(
        self,
        row: Row,
        titles: dict[str, Title],
        statistics: dict[tuple[str, str], Title],
        options: ProfileOptions,
    ) -> None:
        self._row, self._titles, self._statistics, self._options = row, titles, statistics, options

    def run(self, where: str, sheet: str | None) -> BenchmarkRun:
        if key(self._text("statistic") or "mean") not in table_titles.MEAN:
            raise InvalidError("holds a statistic other than the mean")
        if (self._integer("replicas") or 1) > 1:
            raise InvalidError("measures several replicas together: give the load and the speed of one")
        concurrency, batch_size = self._concurrency(), self._integer("batch_size")
        offered = self._rate("offered_rate")
        if concurrency is None and offered is None:
            concurrency, batch_size = batch_size, None
        served, failed = self._outcomes()
        setup = self._setup(sheet, batch_size)
        input, output = self._lengths()
        latency, ttft, tpot = map(self._milliseconds, table_titles.TIMES)
        achieved, rate = self._rate("achieved_rate"), self._rate("rate")
        if rate and self._is_offered(rate, concurrency, latency):
            offered = rate
        speed = self._speed("speed")
        if speed is None and (gpu_speed := self._speed("gpu_speed")):
            if not (gpus := self._options.gpus or setup.gpus):
                raise InvalidError("its speed is per GPU: add a gpus column, or the parameter gpus")
            speed = gpu_speed * gpus
        if latency is None and tpot is None and (user_speed := self._speed("user_speed")):
            tpot = 1000 / user_speed
        if speed is None and achieved and (length := output or self._options.output_tokens):
            speed = achieved * length
        arrival_cv = self._row.number(self._column("arrival_cv"))
        return BenchmarkRun(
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
            finished_per_s=achieved or (None if offered else rate),
            request_count=served,
            failed=failed or 0,
            input_tokens_cv=self._cv("input", input),
            output_tokens_cv=self._cv("output", output),
            cache_read_tokens=optional(self._length, "cache_read"),
            tails={f"{role}_ms": tail(partial(self._percentile, role)) for role in table_titles.TIMES},
            memory=KvMemory(kv_capacity_tokens=self._integer("kv_capacity_tokens")),
        )

    def _concurrency(self) -> float | None:
        """It may be a mean, such as 3.2."""
        if _NO_LIMIT.fullmatch(self._text("concurrency") or "") and self._text("offered_rate"):
            return None
        return self._row.number(self._column("concurrency"), COUNT, whole=True)

    def _outcomes(self) -> tuple[float | None, float | None]:
        """The requests that succeeded, and those that failed."""
        if counts := _OUTCOMES.fullmatch(self._text("outcomes") or ""):
            return int(counts[1]), int(counts[2])
        return optional(self._integer, "request_count"), optional(self._integer, "failed")

    def _cv(self, role: str, mean: float | None) -> float | None:
        if title := self._statistics.get((role, "std")):
            return spread(optional(lambda _: self._row.number(title.column), role), mean)
        return spread(optional(lambda name: self._row.number(self._column(name)), f"{role}_cv"), 1)

    def _percentile(self, role: str, statistic: str) -> float | None:
        """A percentile with no unit of its own has that of its mean."""
        if (title := self._statistics.get((role, statistic))) is None:
            return None
        of_mean = self._titles[role].milliseconds if role in self._titles else None
        unit = title.milliseconds or of_mean or MILLISECONDS.get(self._options.time_unit or "")
        return self._row.number(title.column, MILLISECONDS | ({"": unit} if unit else {}))

    def _is_offered(self, rate: float, concurrency: float | None, latency_ms: float | None) -> bool:
        """Beside a concurrency, `Requests/s` is a result. Our own field name is an offered rate, unless
        it is just what that concurrency achieves."""
        if concurrency is None and self._options.concurrency is None:
            return self._text("offered_rate") is None
        if "offered_rate" in self._titles or self._titles["rate"].column.title.lower() != "requests_per_s":
            return False
        return not (latency_ms and concurrency and is_near(rate * latency_ms / 1000, concurrency, 1.1))

    def _setup(self, sheet: str | None, batch_size: int | None) -> BenchmarkSetup:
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
        ranks, prefill_gpus = self._integer("data_parallel"), self._integer("prefill_gpus") or None
        variant += [
            f"DP{ranks}" if ranks_above_one(ranks) else None,
            f"prefill{prefill_gpus}" if prefill_gpus else None,
        ]
        topology = _TOPOLOGIES.get(key(self._text("topology") or ("disaggregated" if prefill_gpus else "")))
        return BenchmarkSetup(
            model=self._text("model"),
            accelerator=accelerator,
            gpus=gpus or self._integer("gpus") or self._parallel_gpus(),
            engine=self._text("engine"),
            batching=_BATCHING.get(key(self._text("batching") or "")),
            topology=topology,
            prefill_gpus=prefill_gpus,
            data_parallel_ranks=ranks_above_one(ranks),
            weight_precision=known,
            kv_precision=precision_in(self._text("kv_precision")),
            max_batch_size=self._over_all_ranks("max_batch_size", MAX_BATCH_SIZE) or batch_size,
            max_batched_tokens=self._over_all_ranks("max_batched_tokens"),
            variant=" ".join(part[:100] for part in variant if part) or None,
        )

    def _over_all_ranks(self, role: str, most: int = 10**10) -> int | None:
        """Under the name of vLLM's flag (`max_num_…`), a limit is that of one data-parallel rank."""
        limit, ranks = self._integer(role), self._integer("data_parallel") or 1
        is_per_rank = ranks > 1 and limit and "num" in self._titles[role].column.words
        return min(limit * ranks, most) if limit and is_per_rank else limit

    def _parallel_gpus(self) -> int | None:
        tensor, pipeline, data = map(self._integer, ("tensor_parallel", "pipeline_parallel", "data_parallel"))
        return tensor and tensor * (pipeline or 1) * (data or 1)

    def _lengths(self) -> tuple[float | None, float | None]:
        """One column may hold both lengths: as a pair, or as one number if they are equal."""
        column = self._column("lengths")
        if not column or {"input", "output"} <= self._titles.keys() or not (both := self._text("lengths")):
            return self._length("input"), self._length("output")
        if pair := _PAIR.fullmatch(both.lower()):
            input, output = (int(re.sub("[^0-9]", "", pair[n])) * _LENGTH_UNITS[pair[n + 1]] for n in (1, 3))
            return input, output
        if "+" in column.title or not _ONE_LENGTH.fullmatch(both.lower()):
            raise InvalidError(f"{column.label} is not a pair of lengths, such as 1024/256")
        return self._length("lengths"), self._length("lengths")

    def _length(self, role: str) -> float | None:
        """A short cell such as 1.024 is read as a whole number, since no mean length is that small."""
        return self._row.number(self._column(role), _LENGTH_UNITS, whole=len(self._text(role) or "") <= 5)

    def _milliseconds(self, role: str) -> float | None:
        title = self._titles.get(role)
        if title is None or (quantity := self._row.quantity(title.column)) is None:
            return None
        given = self._options.time_unit
        unit = title.milliseconds or (MILLISECONDS[given] if given else None)
        if unit is None and not quantity.unit:
            raise AmbiguousError(
                f"{title.column.label} does not say its unit: add (ms) or (s) to the title, or give the "
                "unit of times",
                field="time_unit",
            )
        return self._row.number(title.column, MILLISECONDS | ({"": unit} if unit else {}))

    def _rate(self, role: str) -> float | None:
        if _NO_LIMIT.fullmatch(self._text(role) or ""):
            return None
        return self._per_s(role, _RATE_UNITS)

    def _speed(self, role: str) -> float | None:
        return self._per_s(role, _SPEED_UNITS)

    def _per_s(self, role: str, units: Mapping[str, float]) -> float | None:
        if (title := self._titles.get(role)) is None:
            return None
        bare = {unit: units[unit] * title.per_s for unit in ("", "k") if unit in units}
        return self._row.number(title.column, {**units, **bare})

    def _integer(self, role: str) -> int | None:
        return self._row.integer(self._column(role))

    def _text(self, role: str) -> str | None:
        return self._row.text(self._column(role))

    def _column(self, role: str) -> TableColumn | None:
        return self._titles[role].column if role in self._titles else None


FORMAT = Format(
    "table",
    "a table with columns for a load (concurrency or requests_per_s) "
    "and a speed (latency_ms, tpot_ms or output_tokens_per_s)",
    read,
    Precedence.PLAIN_TABLE,
    [
        Need("the load", "Concurrency", table_titles.has_load),
        Need("the latency or the speed", "Mean latency (s)", table_titles.has_measure),
    ],
)
