"""Grids of cells, read in blocks so that a large file is never in memory as cells."""

import csv
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers import cell_arrays
from breakeven.readers.cell_arrays import Cells

MAX_COLUMNS = 16_384  # Excel's limit
_MAX_ROW_BYTES = 4 * 2**20
_FIRST_BLOCK_BYTES = 2**13  # it holds the header, so it is read row by row
_BLOCK_BYTES = 2**19
_TOP_ROWS = 100
_MAX_SPACED_BYTES = 2**16
_MAX_TYPED_COLUMNS = 100
_END = "\0"  # never in decoded text
_DELIMITERS = ",;\t|"
_THOUSANDTHS = re.compile(r"[0-9]{1,3}\.[0-9]{3}")
_SEP_LINE = re.compile(rb'\s*+"?sep=([,;\t|])"?[,;\t ]*\n', re.IGNORECASE)

csv.field_size_limit(2 * _MAX_ROW_BYTES)  # logs hold whole prompts

Line = tuple[int, list[str]]
"""A row's line number, and its cells."""


class Exact(str):
    """A workbook's number or date, written by us: with a decimal point, or in ISO 8601."""

    __slots__ = ()


def cell_array(cells: Sequence[str]) -> Cells:
    """An array cannot mark a cell as Exact, so an exact 1.234 becomes 1.2340, which reads only one way."""
    if Exact in set(map(type, cells)):
        cells = [
            cell + "0" if type(cell) is Exact and _THOUSANDTHS.fullmatch(cell) else cell for cell in cells
        ]
    return cell_arrays.from_texts(cells)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as parsed `lines` or else as `text` with no quotes in it."""

    first_line: int = 1
    text: str = ""
    delimiter: str = ","
    lines: Sequence[Line] = ()

    @cached_property
    def line_numbers(self) -> Sequence[int]:
        if self.lines:
            return [number for number, _ in self.lines]
        return range(self.first_line, self.first_line + self.text.count("\n"))

    def rows(self, only: Container[int] | None = None) -> Iterator[Line]:
        """The rows that are not empty, with their cells stripped; `only` picks them by line number."""
        for number, row in self.lines or enumerate(self.text.split("\n"), self.first_line):
            if not row or (only is not None and number not in only):
                continue
            cells = row.split(self.delimiter) if isinstance(row, str) else row
            if len(cells) > MAX_COLUMNS:
                raise TooLargeError(f"line {number} has over {MAX_COLUMNS:,} columns")
            if "".join(cells).strip():
                yield number, [cell if type(cell) is Exact else cell.strip() for cell in cells]

    def columns(self, width: int, wanted: Sequence[int]) -> list[Cells] | None:
        """The wanted columns, unstripped, or None unless every row has `width` cells. The fast way."""
        if not self.lines:
            return cell_arrays.split(self.text.encode(), self.delimiter, width, wanted)
        if {len(cells) for _, cells in self.lines} != {width}:
            return None
        return [cell_array([cells[index] for _, cells in self.lines]) for index in wanted]


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a text split at one delimiter. `prefix` starts every place in it."""

    prefix: str
    delimiter: str | None
    blocks: Callable[[], Iterator[Block]]
    row_name: str = "line"
    name: str | None = None

    def where(self, line: int) -> str:
        return f"{self.prefix}{self.row_name} {line}"

    def rows(self) -> Iterator[Line]:
        for block in self.blocks():
            yield from block.rows()

    @cached_property
    def top(self) -> list[Line]:
        """The first rows, among which a header is looked for."""
        rows: list[Line] = []
        for block in islice(self.blocks(), 4):
            rows += islice(block.rows(), _TOP_ROWS - len(rows))
            if len(rows) == _TOP_ROWS:
                break
        return rows

    def transposed(self) -> "Sheet":
        """With columns for rows. Empty unless the sheet is small enough to have been typed that way."""
        rows = [cells for _, cells in self.top]
        is_small = 0 < len(rows) < _TOP_ROWS and max(map(len, rows)) <= _MAX_TYPED_COLUMNS
        columns = map(list, zip_longest(*rows, fillvalue=""))
        blocks = [Block(lines=list(enumerate(columns, 1)))] if is_small else []
        return Sheet(self.prefix, self.delimiter, blocks.__iter__, "column", self.name)


def split_text(utf8: bytes, prefix: str) -> list[Sheet]:
    """The ways to split a text into cells, the likeliest first."""
    if declared := _SEP_LINE.match(utf8):
        return [_text_sheet(utf8, prefix, declared[1].decode(), declared.end())]
    lines = re.sub(rb'"[^"]*"', b"", utf8[: 16 * _FIRST_BLOCK_BYTES]).split(b"\n")[:_TOP_ROWS]

    def likelihood(delimiter: str) -> tuple[int, bool]:
        """Lines that hold it; on a tie, commas are more likely to be inside numbers."""
        return sum(delimiter.encode() in line for line in lines), delimiter != ","

    found = [delimiter for delimiter in _DELIMITERS if likelihood(delimiter)[0]] or [","]
    sheets = [_text_sheet(utf8, prefix, each, 0) for each in sorted(found, key=likelihood, reverse=True)]
    return sheets + _split_at_spaces(utf8, prefix)


def _split_at_spaces(utf8: bytes, prefix: str) -> list[Sheet]:
    """A table as a terminal prints it. An empty cell would shift the rest, so all rows must be as wide."""
    if len(utf8) > _MAX_SPACED_BYTES or re.search(rb"[\t|;]|[^0-9],[^ ]|,[^0-9 ]", utf8):
        return []
    for gap in "  +", " +":
        rows = [re.split(gap, line.strip()) for line in utf8.decode().split("\n")]
        widths = {len(cells) for cells in rows} - {1}
        if len(widths) == 1 and max(widths) <= _MAX_TYPED_COLUMNS:
            return [Sheet(prefix, "|", [Block(lines=list(enumerate(rows, 1)))].__iter__)]
    return []


def _text_sheet(utf8: bytes, prefix: str, delimiter: str, start: int) -> Sheet:
    return Sheet(prefix, delimiter, lambda: _blocks(utf8, prefix, delimiter, start))


def _blocks(utf8: bytes, prefix: str, delimiter: str, start: int) -> Iterator[Block]:
    line, size = 1 + utf8.count(b"\n", 0, start), _FIRST_BLOCK_BYTES
    while start < len(utf8):
        end = utf8.find(b"\n", start + size) + 1 or len(utf8)
        if end - start > _MAX_ROW_BYTES + _BLOCK_BYTES:
            raise TooLargeError(
                f"{prefix}near line {line}: a row is over {_MAX_ROW_BYTES >> 20} MiB, or a quote is open"
            )
        lines = utf8[start:end] if utf8.endswith(b"\n", 0, end) else utf8[start:end] + b"\n"
        if unquoted := cell_arrays.without_needless_quotes(lines, delimiter):
            block = Block(line, unquoted.decode(), delimiter)
            yield block
            start, line, size = end, line + len(block.line_numbers), _BLOCK_BYTES
            continue
        rows, unfinished = _quoted_rows(lines.decode(), delimiter, line)
        if unfinished and end == len(utf8) and not rows:
            raise InvalidError(f"{prefix}line {line}: a quote is never closed")
        if rows:
            yield Block(lines=rows)
        left = len(unfinished.encode()) - (not utf8.endswith(b"\n", 0, end)) if unfinished else 0
        start, line = end - left, line + lines.count(b"\n") - unfinished.count("\n")
        size = _BLOCK_BYTES if rows else 2 * size


def _quoted_rows(text: str, delimiter: str, first_line: int) -> tuple[list[Line], str]:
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
