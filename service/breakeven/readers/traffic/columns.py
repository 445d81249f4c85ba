"""A traffic table as arrays. Cells are read a column at a time; only a row that fails is read alone."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from math import nan

import numpy as np

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.header import Column
from breakeven.readers.reading import Skips
from breakeven.readers.sheets import Exact
from breakeven.readers.table import Batch, Row, Table
from breakeven.readers.traffic.layout import Clock, Layout
from breakeven.readers.traffic.times import Floats, read_clock_times, read_time

Arrays = dict[str, Floats]
"""By the name of a Layout's field, with `line`, and with a time's clock under `<field>_clock`."""

_Value = float | tuple[float, float]
"""An amount, or a time and its clock."""

_TIMES = ("time", "date", "end")
_AMOUNTS = ("count", "input", "output", "cache_read", "cache_write", "reasoning")
_SCALES = {"": 1, "tokens": 1, "tok": 1, "k": 1e3, "thousands": 1e3, "m": 1e6, "millions": 1e6}
_MAX_VALUE = 1e21
_MAX_SLOW_READS = 1_000_000  # at about 15 µs each
_MAX_REMEMBERED = 100_000
_PLAIN_NUMBERS = re.compile(r"[0-9. \n]*")
_COMMA_NUMBERS = re.compile(r"[0-9, \n]*")


class Effort:
    """Bounds the cells of one import that are read one by one."""

    def __init__(self) -> None:
        self._left = _MAX_SLOW_READS

    def spend(self, reads: int) -> None:
        self._left -= reads
        if self._left < 0:
            raise TooLargeError(
                "too many cells are unreadable or oddly spelled: use plain numbers and ISO 8601 times"
            )


class ColumnReader:
    def __init__(self, table: Table, layout: Layout, effort: Effort) -> None:
        self._table, self._layout, self._effort = table, layout, effort
        self._columns: dict[str, Column] = {
            field: column for field in _TIMES + _AMOUNTS if (column := getattr(layout, field))
        }
        self._readers = {field: self._reader(field) for field in self._columns}

    def read(self, skips: Skips) -> Iterator[Arrays]:
        """The rows that read, in batches. The others go to `skips`."""
        for batch in self._table.batches(list(self._columns.values())):
            arrays = self._arrays(batch)
            failed = ~(np.abs(list(arrays.values())).max(axis=0) < _MAX_VALUE)
            if failed.any():
                self._effort.spend(3 * int(failed.sum()))
                for row in batch.rows(set(arrays["line"][failed].astype(int).tolist())):
                    with skips.at(row.where):
                        self._explain(row)
                arrays = {field: array[~failed] for field, array in arrays.items()}
            yield arrays

    def _arrays(self, batch: Batch) -> Arrays:
        lines = batch.lines
        arrays = {
            "line": np.arange(lines.start, lines.stop, 1.0)
            if isinstance(lines, range)
            else np.array(lines, dtype=float)
        }
        for field, cells in zip(self._columns, batch.columns, strict=True):
            if field in _TIMES:
                arrays[field], arrays[f"{field}_clock"] = self._times(field, cells).T.copy()
            else:
                arrays[field] = np.fromiter(map(self._readers[field], cells), float, len(cells))
        return arrays

    def _times(self, field: str, cells: list[str]) -> Floats:
        def read(texts: list[str]) -> Floats:
            return np.array(list(map(self._readers[field], texts)), dtype=float)

        if ":" in cells[len(cells) // 2]:
            return read_clock_times(cells, read)
        if (numbers := self._plain_numbers(self._columns[field], cells)) is not None:
            return np.column_stack([numbers, np.full(len(cells), Clock.NUMBER)])
        return read(cells)

    def _plain_numbers(self, column: Column, cells: list[str]) -> Floats | None:
        """Times seldom repeat, so digits with a known decimal mark are converted directly."""
        joined, table = "\n".join(cells), self._table
        if "," in joined:
            if not _COMMA_NUMBERS.fullmatch(joined) or table.decimal_mark(column) != "comma":
                return None
            cells = [cell.replace(",", ".") for cell in cells]
        elif not _PLAIN_NUMBERS.fullmatch(joined):
            return None
        elif "." in joined and set(map(type, cells)) != {Exact}:
            is_usual = table.sheet.delimiter == "," and table.options.decimal_mark is None
            if not is_usual and table.decimal_mark(column) != "point":
                return None
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells] if "" in cells else cells, dtype=float)
        return None

    def _reader(self, field: str) -> Callable[[str], _Value]:
        """Reads a cell, or gives NaN. It remembers, since token counts repeat and so do hours."""
        column = self._columns[field]
        is_plain_count = field in _AMOUNTS and self._scale(column) == 1

        @lru_cache(_MAX_REMEMBERED, typed=self._table.sheet.delimiter is None)
        def read(text: str) -> _Value:
            if is_plain_count and len(text) < 16 and text.isascii() and text.isdigit():
                return float(text)
            self._effort.spend(1 + column.index // 500)
            cell = text if type(text) is Exact else text.strip()
            with suppress(InvalidError):
                return self._cell(Row(self._table, 0, ["0"] * column.index + [cell, ""]), field)
            return (nan, nan) if field in _TIMES else nan

        return read

    def _explain(self, row: Row) -> None:
        for field in self._columns:
            self._cell(row, field)
        raise InvalidError("holds a number or a time that is out of range")

    def _cell(self, row: Row, field: str) -> _Value:
        column = self._columns[field]
        if field in _TIMES:
            value: _Value | None = read_time(row, column)
        else:
            scale = self._scale(column)
            is_whole = scale == 1 and (field == "count" or self._layout.totals is not False)
            value = row.number(column, _SCALES | {"": scale}, whole=is_whole)
            if value is None and (self._layout.count or field not in ("input", "output")):
                value = 0  # an idle period, or a request that used no cache
        if value is None:
            raise InvalidError(f"{column.label} is empty")
        return value

    @staticmethod
    def _scale(column: Column) -> float:
        """From a title such as `Input tokens (millions)`."""
        return _SCALES.get(column.unit.lower(), 1)
