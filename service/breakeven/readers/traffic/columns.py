"""A traffic table as arrays. Cells are read a column at a time; only a row that fails is read alone."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from math import nan

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.errors import InvalidError
from breakeven.readers.files import cell_arrays
from breakeven.readers.files.allowance import Allowance
from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.table import ColumnBlock, Row, Table
from breakeven.readers.files.titles import TableColumn, words
from breakeven.readers.reading import Skips
from breakeven.readers.traffic.layout import TIME_FIELDS, Arrays, Clock, Layout
from breakeven.readers.traffic.origins import Origins, counts_something, dollars, request_ids
from breakeven.readers.traffic.times import read_time, take_minutes
from breakeven.readers.traffic.titles import leaf, means_dollars
from breakeven.readers.traffic.token_classes import one_array_for_each_class

_Slot = tuple[str, int]
"""What a column holds, and its rank among the columns that hold that."""
_Value = float | tuple[float, float]
"""An amount, or a time and its clock."""
_Reader = Callable[[bytes], _Value]

_SCALES = {
    **dict.fromkeys(("", "tokens", "tok"), 1.0),
    **dict.fromkeys(("k", "thousand", "thousands", "000", "000s"), 1e3),
    **dict.fromkeys(("m", "mio", "million", "millions"), 1e6),
    **dict.fromkeys(("b", "bn", "billion", "billions"), 1e9),
}
_NO_SCALE = re.compile(
    "cum(ulative)?|running|in|tok(en)?s?|req(uests?)?|count|n|number|#|total|sum|mean|avg|average|per"
    "|(un|non)?cached?|non?|w|o|with(out)?|read|write|creation|hit|miss|5m|1h|reasoning|thinking"
)
_MAX_VALUE = 1e21
_EMPTY = -1e20  # stands for an empty cell, since NaN stands for an unreadable one
_MAX_REMEMBERED = 100_000
_MAX_DIGITS = 19  # fit in 64 bits


def slow_cell_allowance() -> Allowance:
    """The cells of one import that may be read one by one, at about 15 µs each."""
    refusal = "too many cells are unreadable or oddly spelled: use plain numbers and ISO 8601 times"
    return Allowance(1_000_000, refusal)


class ColumnReader:
    """Reads one table. Its arrays also have `line`, for line numbers, and `<field>_clock` for each time."""

    def __init__(
        self, table: Table, layout: Layout, slow_cells: Allowance, origins: Origins, file_number: int
    ) -> None:
        self._table, self._layout, self._slow_cells = table, layout, slow_cells
        self._origins, self._file_number = origins, file_number
        fields = (*TIME_FIELDS, "count")
        self._columns = {(field, 0): column for field in fields if (column := getattr(layout, field))}
        self._columns |= {
            (field, rank): column
            for field, columns in layout.tokens.items()
            for rank, column in enumerate(columns)
            if _is_needed((field, rank)) or _unit(column) in _SCALES
        }
        self._scales = {slot: self._scale(slot) for slot in self._columns if slot[0] not in TIME_FIELDS}
        self.filled_unread: dict[str, None] = {}
        """The titles of the layout's unread columns that turned out to hold a count."""
        self.has_unread_spend = False
        self.states_output = False
        """Whether any row has a figure for its output. A blank column is as good as none."""

    def read(self, skips: Skips) -> Iterator[Arrays]:
        """The rows that read, in batches. The others go to `skips`."""
        # Not kept on self: the cycle would hold the whole file until the next full garbage collection.
        readers = {slot: self._reader(slot) for slot in self._columns}
        layout = self._layout
        others = (
            *chain(*layout.labels.values()),
            layout.request_id,
            layout.spend,
            layout.currency,
            *layout.unread,
        )
        columns = list(dict.fromkeys(filter(None, (*self._columns.values(), *others))))
        for batch in self._table.column_blocks(columns):
            cells = dict(zip(columns, batch.columns, strict=True))
            arrays, failed = self._numbers(batch, cells, readers)
            if failed.any():
                for row in batch.rows(set(arrays["line"][failed].astype(int).tolist())):
                    self._slow_cells.spend(3 + len(row.cells) // 20)
                    with skips.at(row.where):
                        self._raise_for_bad_cell(row)
                arrays = {field: array[~failed] for field, array in arrays.items()}
                cells = {column: array[~failed] for column, array in cells.items()}
            if len(arrays["line"]):
                yield arrays | self._about(cells, len(arrays["line"]))

    def _numbers(
        self, batch: ColumnBlock, cells: Mapping[TableColumn, Cells], readers: Mapping[_Slot, _Reader]
    ) -> tuple[Arrays, NDArray[np.bool_]]:
        """The times, counts and tokens, and the rows in which one that is needed does not read."""
        lines = batch.lines
        is_range = isinstance(lines, range)
        arrays = {"line": np.arange(lines[0], lines[-1] + 1.0) if is_range else np.array(lines, dtype=float)}
        failed = np.zeros(len(lines), dtype=bool)
        tokens = {name: [np.full(len(lines), nan)] * len(each) for name, each in self._layout.tokens.items()}
        for slot, column in self._columns.items():
            field, rank = slot
            values = _plain_numbers(cells[column])
            others = np.flatnonzero(np.isnan(values))
            if field in TIME_FIELDS:
                clocks = arrays[f"{field}_clock"] = np.full(len(lines), Clock.NUMBER, dtype=np.int8)
                if len(others):
                    hours, minutes = take_minutes(cells[column][others])
                    values[others], kinds = _read_each(readers[slot], hours).T
                    clocks[others] = np.nan_to_num(kinds)
                    values[others] += minutes
            else:
                values *= self._scales[slot]
                values[others] = _read_each(readers[slot], cells[column][others])
            is_unreadable = ~(np.abs(values) < _MAX_VALUE)
            if _is_needed(slot):
                failed |= is_unreadable
            if field in tokens:
                tokens[field][rank] = np.where(is_unreadable | (values == _EMPTY), nan, values)
            else:
                arrays[field] = values
        self.states_output |= not np.isnan(tokens.get("output", [])).all()
        return arrays | one_array_for_each_class(self._layout, tokens), failed

    def _about(self, cells: Mapping[TableColumn, Cells], size: int) -> Arrays:
        """Each row's `origin`, and its `request_id` and `spend` if the table has them."""
        layout = self._layout
        labels = {name: [cells[column] for column in columns] for name, columns in layout.labels.items()}
        arrays: Arrays = {"origin": self._origins.numbers(labels, layout.seller, size)}
        if column := layout.request_id:
            is_named = leaf(column) != "id"
            arrays["request_id"] = request_ids(
                cells[column], is_named=is_named, file_number=self._file_number
            )
        if column := layout.spend:
            arrays["spend"] = self._spend(column, cells)
        for column in layout.unread:
            if column.title not in self.filled_unread and counts_something(cells[column]):
                self.filled_unread[column.title] = None
        return arrays

    def _spend(self, column: TableColumn, cells: Mapping[TableColumn, Cells]) -> Floats:
        """In US dollars. It is NaN where the title, the cell or a column of currencies names another unit."""
        has_comma = b"," in cells[column].tobytes() and self._table.decimal_mark(column) == "comma"
        amounts = dollars(cells[column], has_decimal_comma=has_comma)
        if not means_dollars(column.unit):
            amounts[:] = nan
        elif currency := self._layout.currency:
            units, which = np.unique(cells[currency], return_inverse=True)
            are_dollars = np.array([means_dollars(unit.decode(errors="replace")) for unit in units.tolist()])
            amounts[~are_dollars[which]] = nan
        self.has_unread_spend |= bool(re.search(b"[1-9]", cells[column][np.isnan(amounts)].tobytes()))
        return amounts

    def _reader(self, slot: _Slot) -> _Reader:
        """A function that reads a cell, or gives NaN. It caches, since token counts and hours repeat."""
        index, is_time = self._columns[slot].index, slot[0] in TIME_FIELDS

        @lru_cache(_MAX_REMEMBERED)
        def read(utf8: bytes) -> _Value:
            is_date = is_time and len(utf8) > len("999.999")
            self._slow_cells.spend((3 if is_date else 1) + index // 500)
            with suppress(InvalidError):
                return self._cell(Row(self._table, 0, ["0"] * index + [utf8.decode().strip()]), slot)
            return (nan, nan) if is_time else nan

        return read

    def _raise_for_bad_cell(self, row: Row) -> None:
        for slot in filter(_is_needed, self._columns):
            self._cell(row, slot)
        raise InvalidError("holds a number or a time that is out of range")

    def _cell(self, row: Row, slot: _Slot) -> _Value:
        column, field = self._columns[slot], slot[0]
        if field in TIME_FIELDS:
            if (time := read_time(row, column)) is None:
                raise InvalidError(f"{column.label} is empty")
            return time
        scale = self._scales[slot]
        is_sum = not self._layout.count_per if field == "count" else self._layout.totals is not False
        amount = row.number(column, _SCALES | {"": scale}, whole=is_sum and scale == 1)
        if amount is None:
            return 0 if field == "count" else _EMPTY  # an idle period, or a request that used no cache
        return amount

    def _scale(self, slot: _Slot) -> float:
        """The factor that a title such as `Input tokens (in millions)` gives its column."""
        column = self._columns[slot]
        if slot[0] == "count" and self._layout.count_per:
            return 1
        if _unit(column) not in _SCALES:
            raise InvalidError(f"{column.label} has an unknown unit: give plain counts, with no brackets")
        return _SCALES[_unit(column)]


def _is_needed(slot: _Slot) -> bool:
    """Whether a bad cell costs its row. A total, and a column that only stands in for another, do not."""
    field, rank = slot
    return rank == 0 and field != "total"


def _unit(column: TableColumn) -> str:
    return "".join(word for word in words(column.unit) if not _NO_SCALE.fullmatch(word))


def _read_each(reader: _Reader, cells: Cells) -> Floats:
    """A run of equal cells is read once."""
    starts = np.flatnonzero(np.append(len(cells) > 0, cells[1:] != cells[:-1]))
    values = np.array(list(map(reader, cells[starts].tolist())), dtype=float)
    return np.repeat(values, np.diff(starts, append=len(cells)), axis=0)


def _plain_numbers(cells: Cells) -> Floats:
    """Digits with at most one decimal mark, as numbers. NaN for the rest, and for the ambiguous 1,234."""
    size = len(cells)
    digits, marks = np.zeros(size, np.uint8), np.zeros(size, np.uint8)
    decimals, value = np.zeros(size, np.uint8), np.zeros(size, np.uint64)
    is_plain = np.ones(size, dtype=bool)
    for column in cell_arrays.characters(cells).T:
        character = column.copy()
        digit = character - ord("0")
        is_digit, is_mark = digit < 10, (character == ord(".")) | (character == ord(","))
        is_plain &= is_digit | is_mark | (character == 0) | ((character == ord(" ")) & (digits + marks == 0))
        if not is_plain.any():
            return np.full(size, nan)
        value *= is_digit * np.uint8(9) + np.uint8(1)
        value += digit * is_digit
        digits += is_digit
        marks += is_mark
        decimals += is_digit & (marks > 0)
    may_be_thousands = (decimals == 3) & (digits <= 6) & (value >= 1000)
    is_plain &= (digits > 0) & (digits <= _MAX_DIGITS) & (marks <= 1) & ~may_be_thousands
    return np.where(is_plain, value / 10.0**decimals if marks.any() else value, nan)
