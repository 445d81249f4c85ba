"""Rows under a header, with cells read as text, numbers and dates."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import islice

from propcache.api import cached_property

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files import dates, numerals
from breakeven.readers.files.allowance import Allowances
from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.header import Header
from breakeven.readers.files.numerals import Mark, Quantity
from breakeven.readers.files.sheets import Exact, Grid, NumberedRow, RowBlock, cell_array
from breakeven.readers.files.titles import TableColumn, key
from breakeven.readers.options import ReadingOptions
from breakeven.readers.reading import AmbiguousError

MAX_ROWS = 200_000
COUNT = {"": 1, "x": 1}
"""The units of a count. Elsewhere, as in `0.1x` for a price, the sign makes a ratio of the number."""
_MAX_TEXT = 4000  # twice what any field holds
_EVIDENCE_CELLS = 20_000
_BLANKS = frozenset(("", "-", "--", "–", "—", "n/a", "#n/a", "na", "n.a.", "nan", "null", "none", "\\n"))
# Under these titles, NA is North America or Namibia. Elsewhere it is how R writes a missing value.
_PLACES = frozenset(("region", "location", "zone", "country", "geo", "geography", "area", "market"))
_TOTALS = frozenset(("total", "totals", "grandtotal", "subtotal", "sum", "summe", "gesamt", "average"))
RULE = re.compile(r"[-=:+_ ]*|```\w*")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\u00ad\u200b\u200e\u200f\u2060]")
_SAFE_TO_QUOTE = re.compile(r"[-+0-9.,:/' $€£%]{1,32}")


class Table:
    """Iterating gives the data rows. Empty rows, comments, rules and repeats of the header are left out."""

    def __init__(
        self,
        sheet: Grid,
        header_row: NumberedRow,
        options: ReadingOptions,
        date_reader: dates.DateReader,
        allowances: Allowances,
    ) -> None:
        self._allowances = allowances
        self.sheet = sheet
        self.header_line, titles = header_row
        self.first_line = self.header_line
        """Where the header starts, which is a line higher if it has two rows."""
        self.header = Header(titles)
        self._titles, self._keys = set(titles), _keys(titles)
        self.options = options
        self.date_reader = date_reader
        self._marks: dict[tuple[int, bool], set[Mark]] = {}
        self._expected: dict[TableColumn, tuple[float, float]] = {}
        self._orders: dict[int, set[dates.Order]] = {}

    @property
    def where(self) -> str:
        return self.sheet.where(self.header_line)

    @property
    def titles_above(self) -> list[str]:
        """The text of each row above the header."""
        return self.titles_below(-1)

    def titles_below(self, earlier_line: int) -> list[str]:
        """The text of each row between that line and the header."""
        return [
            " ".join(cells).strip()
            for line, cells in self.sheet.top
            if earlier_line < line < self.first_line and not RULE.fullmatch("".join(cells))
        ]

    def __iter__(self) -> Iterator["Row"]:
        for count, row in enumerate(self.rows(self.sheet.rows()), 1):
            if count > MAX_ROWS:
                raise TooLargeError(f"{self.where}: the table has over {MAX_ROWS:,} rows: split it")
            self._allowances.table_cells.spend(len(row.cells))
            yield row

    def filled_down(self, columns: Iterable[TableColumn | None]) -> Iterator["Row"]:
        """The rows, in which leading blank cells of these columns repeat the row above, as if merged."""
        mergeable = {column.index for column in columns if column and self.sheet.row_name != "record"}
        above: list[str] = []
        for row in self:
            blanks = next(index for index, cell in enumerate(row.cells) if cell)
            lead = [cell if index in mergeable else "" for index, cell in enumerate(above[:blanks])]
            above = lead + row.cells[len(lead) :]
            yield Row(self, row.line, above)

    def rows(self, lines: Iterable[NumberedRow]) -> Iterator["Row"]:
        """The data rows among some of the sheet's lines."""
        for line, cells in lines:
            self._allowances.budget.stop_if_cancelled()
            is_comment = cells[0].startswith("#") and (cells[0][1:2] in " #" or not any(cells[1:]))
            if line <= self.header_line or (is_comment and cells[0] != "#") or self._is_header(line, cells):
                continue
            if not RULE.fullmatch("".join(cells)):
                yield Row(self, line, cells)

    def _is_header(self, line: int, cells: list[str]) -> bool:
        """Whether the row repeats the header. A different header is refused: its rows would be misread."""
        if any(cell[:1].isdigit() and cell not in self._titles for cell in cells):
            return False
        keys = _keys(cells)
        if keys != self._keys and len(self._keys.keys() & keys) > 1:
            raise InvalidError(f"{self.sheet.where(line)} starts a table with other columns: send it apart")
        return keys == self._keys

    def column_blocks(self, columns: Sequence[TableColumn]) -> Iterator["ColumnBlock"]:
        """The same rows column by column, for tables of any length."""
        indexes = [column.index for column in columns]
        for block in self.sheet.blocks():
            self._allowances.budget.stop_if_cancelled()
            lines = block.line_numbers
            if lines[0] > self.header_line and (cells := block.columns(self.header.width, indexes)):
                yield ColumnBlock(self, block, lines, cells)
            elif rows := list(self.rows(block.rows())):
                texts = (["?" if row.is_too_wide else row.cell(column) for row in rows] for column in columns)
                yield ColumnBlock(self, block, [row.line for row in rows], list(map(cell_array, texts)))

    def decimal_mark(self, column: TableColumn, *, whole: bool = False) -> Mark | None:
        """The mark that the options give, or else that the column shows, or else the whole table."""
        if self.options.decimal_mark:
            return self.options.decimal_mark
        if (column.index, whole) not in self._marks:
            rows = islice(self.rows(self.sheet.rows()), _EVIDENCE_CELLS)
            self._marks[column.index, whole] = _marks_shown((row.cell(column) for row in rows), whole=whole)
        marks = self._marks[column.index, whole] or self._marks_anywhere
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def _marks_anywhere(self) -> set[Mark]:
        return _marks_shown(self._first_cells())

    def expect(self, column: TableColumn, low: float, high: float) -> None:
        """Give the range of a column's numbers. It settles 1,234 when nothing else in the table does."""
        self._expected[column] = low, high

    @cached_property
    def expected_mark(self) -> Mark | None:
        """The one mark that keeps the columns within their expected ranges."""
        marks: set[Mark] = set()
        for row in islice(self.rows(self.sheet.rows()), _EVIDENCE_CELLS // max(1, len(self._expected))):
            for column, (low, high) in self._expected.items():
                found = {} if type(cell := row.cell(column)) is Exact else numerals.readings(cell)
                fitting = [mark for mark, each in found.items() if low <= each.value <= high]
                marks.update(fitting if len(fitting) == 1 else ())
        return marks.pop() if len(marks) == 1 else None

    def date_order(self, column: TableColumn) -> dates.Order | None:
        """The order that the options give, or else that the column shows, or else the whole table."""
        if self.options.date_order:
            return self.options.date_order
        if column.index not in self._orders:
            starts: set[str] = set()
            for batch in self.column_blocks([column]):
                cells = set(batch.columns[0].astype("S11").tolist())
                starts.update(cell.decode(errors="replace").strip() for cell in cells)
                if len(starts) > _EVIDENCE_CELLS:
                    break
            self._orders[column.index] = _orders_shown(starts)
        orders = self._orders[column.index] or self._orders_anywhere
        return next(iter(orders)) if len(orders) == 1 else None

    @cached_property
    def _orders_anywhere(self) -> set[dates.Order]:
        return _orders_shown(self._first_cells())

    def _first_cells(self) -> Iterator[str]:
        return islice((cell for row in self.rows(self.sheet.rows()) for cell in row.cells), _EVIDENCE_CELLS)


@dataclass(frozen=True)
class ColumnBlock:
    """Some columns of consecutive rows, unchecked: ask `rows` about any cell that does not read."""

    table: Table
    block: RowBlock
    lines: Sequence[int]
    columns: list[Cells]

    def rows(self, lines: Container[int]) -> Iterator["Row"]:
        """The data rows among these lines."""
        return self.table.rows(self.block.rows(lines))


def _keys(titles: Sequence[str]) -> dict[str, int]:
    return {key(title): index for index, title in enumerate(titles) if title}


def _marks_shown(cells: Iterable[str], *, whole: bool = False) -> set[Mark]:
    """The decimal marks that the cells prove, by being readable with only one of them.

    If no cell proves one and the numbers must be `whole`, the marks that make them whole count.
    """
    needed: set[Mark] = set()
    suggested: set[Mark] = set()
    for cell in cells:
        if type(cell) is not Exact and ("," in cell or "." in cell):
            found = numerals.readings(cell)
            if len(found) == 1:
                needed.update(found)
            elif whole and len(wholes := _whole_readings(found)) == 1:
                suggested.update(wholes)
    return needed or suggested


def _whole_readings(found: dict[Mark, Quantity]) -> list[Mark]:
    return [mark for mark, each in found.items() if each.value == each.value.to_integral_value()]


def _orders_shown(cells: Iterable[str]) -> set[dates.Order]:
    orders: set[dates.Order] = set()
    for cell in cells:
        if start := re.match(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}", cell):
            found = dates.numeric_readings(start[0])
            if len(found) == 1:
                orders.update(found)
    return orders


@dataclass(slots=True)
class Row:
    """Each reader of a cell gives None for a blank cell or for no column, and raises InvalidError for a
    bad one. The message names the column; `where` gives the rest. It never quotes words from a cell."""

    table: Table
    line: int
    cells: list[str]

    @property
    def where(self) -> str:
        return self.table.sheet.where(self.line)

    @property
    def is_too_wide(self) -> bool:
        return any(self.cells[self.table.header.width :])

    def cell(self, column: TableColumn) -> str:
        """The cell's raw text, with no cleaning and no checks."""
        return self.cells[column.index] if column.index < len(self.cells) else ""

    def text(self, column: TableColumn | None) -> str | None:
        if column is None:
            return None
        if self.is_too_wide:
            raise InvalidError("has more cells than the header: quote any cell that holds the delimiter")
        first = self.cells[0] or next(filter(None, self.cells), "")
        if first[:1].isalpha() and len(first) < 16 and key(first) in _TOTALS:
            raise InvalidError("sums up other rows")
        cell = self.cell(column)
        if type(cell) is not Exact and not (cell.isascii() and cell.isprintable() and "  " not in cell):
            cell = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", cell[:_MAX_TEXT])).split())
        if len(cell) > 4 and cell.startswith("**") and cell.endswith("**"):  # bold, in Markdown
            cell = cell[2:-2]
        is_place = cell == "NA" and not _PLACES.isdisjoint(column.words)
        return None if len(cell) < 5 and cell.lower() in _BLANKS and not is_place else str(cell)

    def quantity(self, column: TableColumn | None, *, whole: bool = False) -> Quantity | None:
        """A number, with any unit typed beside it. `whole` says that 1,024 cannot be a fraction."""
        if column is None or (text := self.text(column)) is None:
            return None
        found = numerals.readings(text)
        if not found:
            raise _unreadable(column, text, "a number")
        if type(self.cell(column)) is Exact or len(found) == 1 or found["point"] == found["comma"]:
            return found.get("point") or found["comma"]
        if mark := self.table.decimal_mark(column, whole=whole):
            return found[mark]
        if whole and len(wholes := _whole_readings(found)) == 1:
            return found[wholes[0]]
        if (whole or "." in text or text.startswith(("$", "£"))) and self.table.sheet.delimiter in (",", "|"):
            return found["point"]  # where a point groups thousands, programs put semicolons between cells
        if mark := self.table.expected_mark:
            return found[mark]
        point, comma = (f"{found[each].value.normalize():f}" for each in ("point", "comma"))
        raise AmbiguousError(
            f"{self.where}, {column.label}: give the decimal mark as point to read {point}, or comma to read "
            f"{comma}",
            field="decimal_mark",
        )

    def number(
        self, column: TableColumn | None, units: Mapping[str, float] | None = None, *, whole: bool = False
    ) -> float | None:
        """A finite number. `units` gives a factor for the `key` of each unit that the cell may hold,
        with "" for none; by default it may hold none."""
        if column is None or (quantity := self.quantity(column, whole=whole)) is None:
            return None
        factor = (units or {"": 1}).get(key(quantity.unit))
        if factor is None:
            raise InvalidError(f"{column.label} has {'an unknown' if quantity.unit else 'no'} unit")
        if quantity.value.adjusted() > 30:
            raise InvalidError(f"{column.label} is out of range")
        return float(quantity.value * Decimal(str(factor)))

    def integer(self, column: TableColumn | None, units: Mapping[str, float] | None = None) -> int | None:
        """A count, which may be written `×4` or `4x`."""
        if column is None or (number := self.number(column, {**COUNT, **(units or {})}, whole=True)) is None:
            return None
        if not number.is_integer():
            raise _unreadable(column, self.cell(column), "a whole number")
        return int(number)

    def day(self, column: TableColumn | None) -> date | None:
        """A date, less any time of day; also from Excel's serial numbers and Unix time."""
        if column is None or (text := self.text(column)) is None:
            return None
        if re.fullmatch(r"[0-9]{5,13}(?:[.,][0-9]+)?", text) and (
            day := dates.from_number(float(text.replace(",", ".")))
        ):
            return day
        return self._date(column, self.table.date_reader.split_clock(text)[0])

    def moment(self, column: TableColumn) -> tuple[date | None, float]:
        """A date, unless there is only a time, and the seconds from its midnight, in UTC by default."""
        before, seconds = self.table.date_reader.split_clock(self.text(column) or "")
        if seconds is not None and not before.strip():
            return None, seconds
        return self._date(column, before), seconds or 0

    def _date(self, column: TableColumn, text: str) -> date:
        found = self.table.date_reader.readings(text)
        if not found:
            raise _unreadable(column, self.cell(column), "a date")
        if len(found) == 1 or found["dmy"] == found["mdy"]:
            return next(iter(found.values()))
        if order := self.table.date_order(column):
            return found[order]
        if text.count(".") >= 2:
            return found["dmy"]  # no common locale puts the month first with points
        raise AmbiguousError(
            f"{self.where}, {column.label}: give the order of dates as day first (dmy) to read "
            f"{found['dmy']}, or month first (mdy) to read {found['mdy']}",
            field="date_order",
        )


def _unreadable(column: TableColumn, text: str, wanted: str) -> InvalidError:
    shown = f": {text}" if _SAFE_TO_QUOTE.fullmatch(text) else ""
    return InvalidError(f"{column.label} is not {wanted}{shown}")
