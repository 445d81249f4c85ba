"""The usable rows of traffic tables, as arrays on one clock."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files.table import Table
from breakeven.readers.files.titles import key
from breakeven.readers.options import WorkloadOptions
from breakeven.readers.reading import MAX_SKIPPED, Skips
from breakeven.readers.traffic import counters, running_sums
from breakeven.readers.traffic.columns import ColumnReader, slow_cell_allowance
from breakeven.readers.traffic.layout import TIME_FIELDS, TOKEN_FIELDS, Arrays, Clock, Layout
from breakeven.readers.traffic.mean_prompts import mean_prompts
from breakeven.readers.traffic.origins import Origins
from breakeven.readers.traffic.times import DAY, HOUR, convert_numbers
from breakeven.readers.traffic.token_classes import add_parts_that_stand_apart
from breakeven.values import MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS, Notice

ONE_PERIOD = "one period does not say how long it is: add an `end_time` column, or more periods"

_MONTH = re.compile(r"[0-9]{4}[-/][0-9]{1,2}|(?:[0-9]{1,2}[-/]|[^\W\d]{3,}\.?[- ])[0-9]{4}")
_MAX_COUNT = 1e15
_MAX_TIME = 9e15  # microseconds stay exact in a float


class LogTable(NamedTuple):
    """A table whose header a format has recognised."""

    table: Table
    format: str
    layout: Layout


@dataclass(frozen=True)
class Log:
    """`time` and `end` are whole microseconds. Tokens are a row's totals, under the names of TOKEN_FIELDS."""

    format: str
    clock: Clock
    arrays: Arrays


_SPEND_NOT_READ = Notice(
    code=Code.SPEND_NOT_READ,
    detail="Some of the spend is not an amount in US dollars, so today's bill does not follow it. "
    "Convert it, or give each workload the price that you pay.",
)


class LogReader:
    """Reads the tables of one import, which share their limits."""

    def __init__(self, options: WorkloadOptions) -> None:
        self._options = options
        self.skips = Skips()
        self.slow_cells = slow_cell_allowance()
        self.origins = Origins(self.slow_cells)
        self.warnings: list[Notice] = []
        self.unread_titles: dict[str, None] = {}
        self.has_derived_counts = False
        self._tables_read = 0

    def read(self, parts: Iterable[LogTable]) -> Log | None:
        """One log from the consecutive parts of one table."""
        batches: list[Arrays] = []
        layouts: list[Layout] = []
        formats, sums, states_output = set(), set[str](), False
        self._tables_read += 1
        for table, format, found in parts:
            formats.add(format)
            if not batches:
                sums = running_sums.titles_in(table, found)
            own_usage = running_sums.without_columns(found, sums)
            layouts.append(_choose_time_column(table, self._with_needed_labels(own_usage)))
            columns = ColumnReader(table, layouts[-1], self.slow_cells, self.origins, self._tables_read)
            batches += columns.read(self.skips)
            self.unread_titles |= columns.filled_unread
            states_output |= columns.states_output
            if columns.has_unread_spend:
                self.warnings.append(_SPEND_NOT_READ)
        if not batches:
            return None
        if len({(each.time.title, each.count is None, each.date is None) for each in layouts}) > 1:
            raise InvalidError(
                f"{table.sheet.prefix}the records change their layout: send one kind at a time"
            )
        tokens = {name: columns for each in reversed(layouts) for name, columns in each.tokens.items()}
        layout = replace(layouts[0], tokens=tokens)
        arrays = join(batches)
        clock = self._convert_times(arrays, layout)
        if "running_input" in arrays:
            arrays = selected(arrays, running_sums.advancing_rows(arrays.pop("running_input")))
        if (
            clock == Clock.CALENDAR
            and _names_months(table, layouts[-1])
            and (layout.count or self._options.input_tokens)
        ):
            arrays.setdefault("end", _ends_of_months(arrays["time"]))
        arrays, layout = counters.differenced(arrays, layout, self.warnings)
        if layout.count_per:
            arrays["count"] *= _periods(arrays) / layout.count_per
        may_lack_output = self._may_lack_output(arrays, table, states_output=states_output)
        self._total_tokens(arrays, layout)
        if layout.count is None and (counts := self._derived_counts(arrays, layout)) is not None:
            arrays["count"], self.has_derived_counts = counts, True
        usable = ~self._calls_no_model(arrays)
        for faulty, reason in _unusable_rows(arrays, may_lack_output):
            lines = arrays["line"][faulty & usable]
            listed = lines[: max(0, MAX_SKIPPED - self.skips.count)]
            for line in listed:
                self.skips.add(table.sheet.where(int(line)), reason)
            self.skips.count += len(lines) - len(listed)
            usable &= ~faulty
        del arrays["line"]
        return Log(common_format(formats), clock, selected(arrays, usable)) if usable.any() else None

    def _with_needed_labels(self, layout: Layout) -> Layout:
        """Teams and servers may be very many, so they are read only to group rows or tell counters apart."""
        if counters.is_marked(layout.input):
            return layout
        unneeded = {"server"} if "team" in (self._options.group_by or "") else {"server", "team"}
        labels = {name: columns for name, columns in layout.labels.items() if name not in unneeded}
        return replace(layout, labels=labels)

    def _derived_counts(self, arrays: Arrays, layout: Layout) -> Floats | None:
        """For periods with no count of requests: their input tokens over the given mean prompt."""
        given = self._options.input_tokens
        if given and (layout.is_by_period or not np.nan_to_num(arrays["time"] % HOUR).any()):
            prompts = mean_prompts(
                given, self.origins.listed, arrays, is_grouped=bool(self._options.group_by)
            )
            return arrays["input"] / prompts
        if layout.is_by_period:
            detail = "the export does not count requests: give the mean prompt, with its cached tokens"
            raise InvalidError(detail, field="input_tokens")
        return None

    def _may_lack_output(self, arrays: Arrays, table: Table, *, states_output: bool) -> NDArray[np.bool_]:
        """The rows that did not fail if they have no output: embeddings by name, or all if none has any."""
        by_name = self.origins.rows_where(arrays["origin"], lambda origin: origin.has_no_output)
        if states_output:
            return by_name | (not arrays["output"].any())
        is_whole = "total" in arrays and np.array_equal(arrays["total"], arrays["input"])
        if not (is_whole or self._options.output_tokens == 0 or by_name[arrays["input"] > 0].all()):
            raise InvalidError(
                f"{table.where} gives no output tokens: fill a column titled `output_tokens`, or set the "
                "output tokens to 0 if these are embeddings",
                field="output_tokens",
            )
        return np.ones(len(by_name), dtype=bool)

    def _calls_no_model(self, arrays: Arrays) -> NDArray[np.bool_]:
        """Rows that are no fault of the log: other steps of a trace, and answers that a gateway gave free."""
        is_step = self.origins.rows_where(arrays["origin"], lambda origin: origin.is_other_step)
        is_replayed = self.origins.rows_where(arrays["origin"], lambda origin: origin.is_replayed)
        is_step &= arrays["input"] == 0
        is_replayed &= arrays.get("spend", 1) == 0
        return is_step | is_replayed

    def _convert_times(self, arrays: Arrays, layout: Layout) -> Clock:
        """Put each column of times on the clock that most of it uses. Other times become NaN."""
        clocks: dict[str, Clock] = {}
        for name in TIME_FIELDS:
            if name not in arrays:
                continue
            times, kinds = arrays[name], arrays.pop(f"{name}_clock")
            if (bare := kinds == Clock.NUMBER).any():
                unit = None if name == "date" else self._options.time_unit
                column = replace(layout, time=getattr(layout, name) or layout.time)
                times[bare], kinds[bare] = convert_numbers(times[bare], column, unit, self.warnings)
            clocks[name] = Clock(int(np.bincount(kinds).argmax()))
            times[(kinds != clocks[name]) | (np.abs(times) > _MAX_TIME)] = np.nan
            np.rint(times, out=times)
        if "date" in arrays:
            days = arrays.pop("date") // DAY * DAY
            for name in "time", "end":
                if name in arrays and clocks[name] != Clock.CALENDAR:
                    arrays[name] += days
            return clocks["date"]
        if clocks["time"] == Clock.MIDNIGHT != layout.clock and (np.diff(arrays["time"]) < -DAY / 2).any():
            raise InvalidError(f"{layout.time.label} seems to pass midnight, and has no dates: add them")
        return clocks["time"]

    def _total_tokens(self, arrays: Arrays, layout: Layout) -> None:
        if layout.count and layout.totals is False:
            for name in arrays.keys() & TOKEN_FIELDS:
                arrays[name] *= arrays["count"]
        elif layout.count and layout.totals is None and not _shows_totals(arrays):
            detail = (
                f"Each row's tokens were read as totals over {layout.count.label}. "
                "If they are means, start their titles with `Mean`."
            )
            self.warnings.append(Notice(code=Code.TOKENS_READ_AS_TOTALS, detail=detail))
        self.warnings += add_parts_that_stand_apart(arrays, layout)


def _names_months(table: Table, layout: Layout) -> bool:
    """Whether the column of times holds whole months, such as `2026-11` or `Nov 2026`."""
    cells = [cell for row in islice(table, 20) if (cell := row.cell(layout.time))[-1:].isdigit()]
    return bool(cells) and (key(layout.time.title) == "month" or all(map(_MONTH.fullmatch, cells)))


def _ends_of_months(times: Floats) -> Floats:
    """The same moment a month later, in microseconds."""
    months = np.nan_to_num(times).astype(np.int64).astype("datetime64[us]").astype("datetime64[M]")
    lengths = (months + 1).astype("datetime64[us]") - months.astype("datetime64[us]")
    return np.asarray(times + lengths.astype(float))


def _shows_totals(arrays: Arrays) -> bool:
    """Whether the tokens must be totals: they are too many for one request, or rise with the requests."""
    is_busy = (arrays["count"] > 0) & (arrays["input"] > 0)
    tokens, counts = np.log(arrays["input"][is_busy]), np.log(arrays["count"][is_busy])
    if (arrays["input"] > MAX_INPUT_TOKENS).any():
        return True
    return bool(len(tokens) > 2 and (tokens - counts).std() < tokens.std() / 2)


def selected(arrays: Arrays, rows: NDArray[np.bool_]) -> Arrays:
    """Only these rows. The arrays given are let go one by one, to save memory."""
    return arrays if rows.all() else {name: arrays.pop(name)[rows] for name in list(arrays)}


def common_format(formats: set[str]) -> str:
    """A mixture of formats is reported as a plain table."""
    return min(formats) if len(formats) == 1 else "table"


def join(parts: list[Arrays]) -> Arrays:
    """Concatenate the parts, with zeros where one lacks an array. They are emptied, to save memory."""
    sizes = [len(part["time"]) for part in parts]
    types = {name: array.dtype for part in parts for name, array in part.items()}
    return {
        name: np.concatenate(
            [
                part.pop(name) if name in part else np.zeros(size, dtype)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        for name, dtype in types.items()
    }


def _choose_time_column(table: Table, layout: Layout) -> Layout:
    """Beside a date, `Time` may be the time of day, the whole timestamp, or how long the request took."""
    if layout.date is None:
        return layout
    cells = (row.cell(layout.time) for row in islice(table, 20))
    first = next((cell for cell in cells if cell[:1].isdigit()), "")
    before, seconds = table.date_reader.split_clock(first)
    if (seconds is not None and not before) or (layout.time.words[0] == "hour" and len(first) <= 4):
        return layout
    is_duration = layout.time.words[0] in ("time", "elapsed") and seconds is None
    is_duration &= len(first.replace(",", ".").partition(".")[0]) < 10
    return replace(layout, time=layout.date if is_duration else layout.time, date=None)


def _periods(arrays: Arrays) -> Floats | float:
    """How long each row lasts: until its end, or else the least step between two rows."""
    if "end" in arrays:
        return arrays["end"] - arrays["time"]
    steps = np.diff(np.unique(arrays["time"][~np.isnan(arrays["time"])]))
    if not len(steps):
        raise InvalidError(ONE_PERIOD)
    return float(steps.min())


def _cached(arrays: Arrays) -> Floats:
    return np.asarray(arrays.get("cache_read", 0) + arrays.get("cache_write", 0), dtype=float)


def _unusable_rows(
    arrays: Arrays, may_lack_output: NDArray[np.bool_]
) -> Iterable[tuple[NDArray[np.bool_], str]]:
    input, output, count = arrays["input"], arrays["output"], arrays.get("count", 1)
    yield np.isnan(arrays["time"]), "its time is not of the same kind as the others"
    if "end" in arrays:
        yield ~(arrays["end"] > arrays["time"]), "its period does not end after it starts"
    for name in "count", *TOKEN_FIELDS:
        if name in arrays:
            yield arrays[name] < 0, "a count is negative"
    if "count" in arrays:
        yield arrays["count"] > _MAX_COUNT, "its number of requests is out of range"
        yield (count == 0) & (input + output > 0), "it has tokens and no requests"
        has_too_few = (input < count) | ((output < count) & ~(may_lack_output & (output == 0)))
        yield has_too_few, "it has under one token a request: are they totals?"
    else:
        yield input == 0, "it has no input tokens"
        yield (output == 0) & ~may_lack_output, "it has no output tokens, so it failed"
        yield (input != np.rint(input)) | (output != np.rint(output)), "a token count is not whole"
    yield input > MAX_INPUT_TOKENS * count, f"a request has over {MAX_INPUT_TOKENS:,} input tokens"
    yield output > MAX_OUTPUT_TOKENS * count, f"a request has over {MAX_OUTPUT_TOKENS:,} output tokens"
    yield _cached(arrays) > input, "it has more cached tokens than input tokens"
    yield arrays.get("reasoning", 0) > output, "it has more reasoning tokens than output tokens"
