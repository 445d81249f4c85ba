"""Grids of cells, read in blocks so that a large file is never in memory as cells."""

import csv
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from propcache.api import cached_property

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files import cell_arrays
from breakeven.readers.files.cell_arrays import Cells

MAX_COLUMNS = 16_384  # Excel's limit
_MAX_ROW_BYTES = 4 * 2**20
_FIRST_BLOCK_BYTES = 2**13  # it holds the header, so it is read row by row
_BLOCK_BYTES = 2**19
TOP_ROWS = 100
MAX_TYPED_COLUMNS = 100
_END = "\0"  # never in decoded text
_THOUSANDTHS = re.compile(r"[0-9]{1,3}\.[0-9]{3}")

csv.field_size_limit(2 * _MAX_ROW_BYTES)  # logs hold whole prompts

NumberedRow = tuple[int, list[str]]
"""A row's line number, and its cells."""


class Exact(str):
    """A typed number or date, from a workbook or JSON. It has a decimal point, or is in ISO 8601."""

    __slots__ = ()


def cell_array(cells: Sequence[str]) -> Cells:
    """An array cannot mark a cell as Exact, so an exact 1.234 becomes 1.2340, which reads only one way."""
    if Exact in set(map(type, cells)):
        cells = [
            cell + "0" if type(cell) is Exact and _THOUSANDTHS.fullmatch(cell) else cell for cell in cells
        ]
    return cell_arrays.from_texts(cells)


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows, as parsed `lines` or else as `text` with no quotes in it."""

    first_line: int = 1
    text: str = ""
    delimiter: str = ","
    lines: Sequence[NumberedRow] = ()

    @cached_property
    def line_numbers(self) -> Sequence[int]:
        if self.lines:
            return [number for number, _ in self.lines]
        return range(self.first_line, self.first_line + self.text.count("\n"))

    def rows(self, only: Container[int] | None = None) -> Iterator[NumberedRow]:
        """The rows that are not empty, with their cells stripped; `only` picks them by line number."""
        for number, row in self.lines or enumerate(self.text.split("\n"), self.first_line):
            if not row or (only is not None and number not in only):
                continue
            if isinstance(row, str) and row.endswith(self.delimiter * MAX_TYPED_COLUMNS):
                row = row.rstrip(self.delimiter)  # A spreadsheet may pad each row out to its last column.
            cells = row.split(self.delimiter) if isinstance(row, str) else row
            if len(cells) > MAX_COLUMNS:
                raise TooLargeError(f"line {number} has over {MAX_COLUMNS:,} columns")
            if "".join(cells).strip():
                yield number, [cell if type(cell) is Exact else cell.strip() for cell in cells]

    def columns(self, width: int, wanted: Sequence[int]) -> list[Cells] | None:
        """The wanted columns as arrays of unstripped cells, or None unless every row has `width` cells."""
        if not self.lines:
            return cell_arrays.split(self.text.encode(), self.delimiter, width, wanted)
        if {len(cells) for _, cells in self.lines} != {width}:
            return None
        return [cell_array([cells[index] for _, cells in self.lines]) for index in wanted]


@dataclass(frozen=True)
class Grid:
    """A workbook's sheet, or a text split at one delimiter. `prefix` starts every place in it."""

    prefix: str
    delimiter: str | None
    blocks: Callable[[], Iterator[RowBlock]]
    row_name: str = "line"
    name: str | None = None

    def where(self, line: int) -> str:
        """Line 0 is the header of JSON records, which is on no one line."""
        return f"{self.prefix}{self.row_name} {line}" if line else f"{self.prefix}the JSON"

    def rows(self) -> Iterator[NumberedRow]:
        for block in self.blocks():
            yield from block.rows()

    @cached_property
    def top(self) -> list[NumberedRow]:
        """The first rows, among which a header is looked for."""
        rows: list[NumberedRow] = []
        for block in islice(self.blocks(), 4):
            rows += islice(block.rows(), TOP_ROWS - len(rows))
            if len(rows) == TOP_ROWS:
                break
        return rows

    def with_rows(self, rows: Sequence[NumberedRow]) -> "Grid":
        return replace(self, blocks=[RowBlock(lines=rows)].__iter__)

    def transposed(self) -> "Grid":
        """Swap rows and columns. The result is empty if the sheet is too large to have been typed."""
        rows = [cells for _, cells in self.top]
        is_small = 0 < len(rows) < TOP_ROWS and max(map(len, rows)) <= MAX_TYPED_COLUMNS
        columns = map(list, zip_longest(*rows, fillvalue=""))
        blocks = [RowBlock(lines=list(enumerate(columns, 1)))] if is_small else []
        return Grid(self.prefix, self.delimiter, blocks.__iter__, "column", self.name)


def text_sheet(utf8: bytes, prefix: str, delimiter: str, start: int) -> Grid:
    return Grid(prefix, delimiter, lambda: _blocks(utf8, prefix, delimiter, start))


def _blocks(utf8: bytes, prefix: str, delimiter: str, start: int) -> Iterator[RowBlock]:
    line, size = 1 + utf8.count(b"\n", 0, start), _FIRST_BLOCK_BYTES
    while start < len(utf8):
        end = utf8.find(b"\n", start + size) + 1 or len(utf8)
        if end - start > _MAX_ROW_BYTES + _BLOCK_BYTES:
            raise TooLargeError(
                f"{prefix}near line {line}: a row is over {_MAX_ROW_BYTES >> 20} MiB, or a quote is open"
            )
        lines = utf8[start:end] if utf8.endswith(b"\n", 0, end) else utf8[start:end] + b"\n"
        if unquoted := cell_arrays.without_needless_quotes(lines, delimiter):
            block = RowBlock(line, unquoted.decode(), delimiter)
            yield block
            start, line, size = end, line + len(block.line_numbers), _BLOCK_BYTES
            continue
        rows, unfinished = _quoted_rows(lines.decode(), delimiter, line)
        if unfinished and end == len(utf8) and not rows:
            raise InvalidError(f"{prefix}line {line}: a quote is never closed")
        if rows:
            yield RowBlock(lines=rows)
        left = len(unfinished.encode()) - (not utf8.endswith(b"\n", 0, end)) if unfinished else 0
        start, line = end - left, line + lines.count(b"\n") - unfinished.count("\n")
        size = _BLOCK_BYTES if rows else 2 * size


def _quoted_rows(text: str, delimiter: str, first_line: int) -> tuple[list[NumberedRow], str]:
    """The whole rows of the text, and what is left if it ends inside quotes."""
    lines = [line + "\n" for line in text.split("\n")]
    lines[-1] = _END
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, read = [], 0
    for cells in reader:
        rows.append((first_line + read, cells))
        read = reader.line_num
    last_line, _ = rows.pop()
    return rows, "".join(lines[last_line - first_line : -1])
