"""An xlsx workbook as sheets."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import IO, Any

from breakeven.errors import BreakevenError, InvalidError, TooLargeError
from breakeven.readers.files.allowance import Allowance, Allowances
from breakeven.readers.files.sheets import Exact, Grid, NumberedRow, RowBlock

_MAX_PARTS = 1000
_MAX_SHEETS = 100
_BLOCK_ROWS = 4096
_PIECE_BYTES = 2**20
_CURRENCY = re.compile(r'\[\$([^-\]]+)|"\s*([A-Z]{3}|[A-Z]{1,2}\$)\s*"|(?<!\[)([$€£¥₹₩])')
# A cell that does not state its reference stays, since the cells after it are placed by counting.
_EMPTY_CELLS = re.compile(rb'(?:<c r="[^<>]{0,200}?(?:/>|></c>))++')
_EMPTY_ROW = re.compile(rb"(?:<row\b[^<>]{0,400}?(?:/>|></row>)\s*+)++")

warnings.filterwarnings("ignore", module="openpyxl")  # it would print cells to the log


def is_zip(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def unpacked_size(data: bytes) -> int:
    """The sum of the parts' declared sizes. zipfile never reads more than a part declares."""
    if data.count(b"PK\x01\x02") > _MAX_PARTS:
        raise TooLargeError(f"the workbook has over {_MAX_PARTS:,} parts: save the table as CSV")
    try:
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise _damaged() from error


def read_sheets(data: bytes, prefix: str, allowances: Allowances) -> list[Grid]:
    """The visible sheets. A formula gives the value that was saved with it."""
    try:
        filled = _without_empty_cells(zipfile.ZipFile(io.BytesIO(data)), allowances.workbook_tags)
        return list(_sheets(filled, prefix, allowances))
    except (BreakevenError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib, XML or its own checks raise
        raise _damaged() from error


def _damaged() -> InvalidError:
    return InvalidError("the workbook is damaged: save it again as xlsx or CSV")


def _without_empty_cells(archive: zipfile.ZipFile, tags: Allowance) -> io.BytesIO:
    """A checked copy of the workbook. openpyxl would keep hundreds of bytes for each empty row."""
    if "xl/workbook.xml" not in archive.namelist():
        raise InvalidError("the zip file is not an xlsx workbook: send the files in it, or save it as xlsx")
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as filled:
        for part in {part.filename: part for part in archive.infolist()}.values():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _damaged()
            with archive.open(part) as file:
                is_sheet = part.filename.startswith("xl/worksheets/")
                content = b"".join(_filled_rows(file, tags)) if is_sheet else file.read(part.file_size)
            if b"<!DOCTYPE" in content.replace(b"\0", b""):
                raise _damaged()
            if "calcChain" not in part.filename:
                tags.spend(_cost_in_tags(part.filename, content))
            filled.writestr(part.filename, content)
    return copy


def _filled_rows(sheet: IO[bytes], tags: Allowance) -> Iterator[bytes]:
    """A sheet's XML in pieces, less its empty cells and rows. The few that straddle two pieces stay."""
    while piece := sheet.read(_PIECE_BYTES):
        tags.spend(0)  # This stops the work if the caller has left.
        yield _EMPTY_ROW.sub(b"", _EMPTY_CELLS.sub(b"", piece))


def _cost_in_tags(name: str, content: bytes) -> int:
    """Rows, styles and the like become an object for each tag, at several times the cost of a cell."""
    weight = 1 if name.startswith(("xl/worksheets/", "xl/sharedStrings", "xl/media/")) else 8
    return weight * (content.count(b"<") + content.count(b"/>")) + 3 * content.count(b"row ")


def _sheets(file: io.BytesIO, prefix: str, allowances: Allowances) -> Iterator[Grid]:
    from openpyxl import load_workbook  # only when needed: it is slow to import

    book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    if len(book.worksheets) > _MAX_SHEETS:
        raise TooLargeError(f"the workbook has over {_MAX_SHEETS} sheets")
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()
        lines: list[NumberedRow] = []
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = [_text(cell) for cell in row]
            allowances.workbook_cells.spend(len(texts) + 1)
            allowances.utf8_bytes.spend(sum(map(len, texts)))  # a shared string may fill any number of cells
            if any(texts):
                lines.append((number, texts))
        blocks = [RowBlock(lines=lines[n : n + _BLOCK_ROWS]) for n in range(0, len(lines), _BLOCK_ROWS)]
        yield Grid(f"{prefix}sheet {sheet.title[:31]!r}, ", None, blocks.__iter__, "row", sheet.title)


def _text(cell: Any) -> str:
    """What the cell shows, at full precision: a number keeps the currency or percent sign of its format."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, date | time):
        return Exact(value.isoformat())
    if isinstance(value, timedelta):
        return Exact(f"{value.total_seconds()} s")
    digits, style = f"{value:.15g}" if isinstance(value, float) else str(value), cell.number_format[:100]
    if re.search(r'(?<!["\\_])%(?!")', style):
        return Exact(f"{Decimal(digits).scaleb(2):f}%")
    currency = _CURRENCY.search(style)
    return Exact(f"{digits} {''.join(currency.groups(''))}" if currency else digits)
