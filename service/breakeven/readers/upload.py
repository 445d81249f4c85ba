"""One uploaded file, and the ways to look at it."""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Generic

from propcache.api import cached_property
from typing_extensions import TypeVar  # The standard library's takes a default only from Python 3.13.

from breakeven.budget import Budget
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files import decoding, documents, page_layout, records, terminal, workbook
from breakeven.readers.files.allowance import Allowances
from breakeven.readers.files.dates import DateReader
from breakeven.readers.files.delimiters import split_text
from breakeven.readers.files.documents import Document
from breakeven.readers.files.header import Header, join_rows
from breakeven.readers.files.sheets import Grid, NumberedRow
from breakeven.readers.files.table import Table
from breakeven.readers.options import ReadingOptions

MAX_FILES = 1000
_MAX_TITLES = 4000  # the cells of a sheet among which its header must lie
_MAX_WIDE_TEXT_BYTES = 16 * 2**20


Options = TypeVar("Options", bound=ReadingOptions, default=ReadingOptions, covariant=True)
_Given = TypeVar("_Given", bound=ReadingOptions)


class Upload(Generic[Options]):
    """Each view is worked out when first asked for, and is empty if the file is of another kind."""

    def __init__(
        self,
        data: bytes,
        options: Options,
        prefix: str = "",
        allowances: Allowances | None = None,
    ) -> None:
        """`prefix` starts every place in the file: "file 2, ", or "" for the only one."""
        self.prefix = prefix
        self.options = options
        self.allowances = allowances = allowances or Allowances()
        self._date_reader = DateReader(allowances.dates_in_words)
        self._documents: dict[bool, list[Document]] = {}
        # The mark goes first, so that the rest of a large file may pass as ASCII and need no decoding.
        data = decoding.unpack(data, allowances.bytes).removeprefix(codecs.BOM_UTF8)
        self._workbook = data if workbook.is_zip(data) else None
        self.utf8 = b"" if self._workbook else decoding.to_utf8(data, allowances.utf8_bytes)
        """Valid UTF-8 with `\\n` line ends. Searching it is the cheapest test of a format."""
        allowances.lines.spend(self.utf8.count(b"\n"))
        if self._workbook:
            allowances.bytes.spend(workbook.unpacked_size(data) - len(data))

    @property
    def is_empty(self) -> bool:
        return not self._workbook and not re.search(rb"\S", self.utf8)

    @property
    def where(self) -> str:
        return self.prefix.removesuffix(", ") or "the file"

    @cached_property
    def text(self) -> str:
        if len(self.utf8) <= _MAX_WIDE_TEXT_BYTES or self.utf8.isascii():
            return self.utf8.decode()
        # One emoji would make the whole string four bytes a character. Only prompts hold them.
        return self.utf8.translate(bytes(range(0xF0)) + b"\xff" * 16).decode(errors="ignore")

    @cached_property
    def printed(self) -> bytes:
        """For formats that are a program's printed output: the text as a terminal shows it."""
        return terminal.as_shown(self.utf8)

    @cached_property
    def is_json(self) -> bool:
        return documents.is_json(self.utf8)

    def documents(self, *, exact: bool = False) -> list[Document]:
        """Each top-level JSON value, or each item of a top-level array. `exact` makes floats Decimals."""
        if self.is_json and exact not in self._documents:
            self.allowances.json_values.spend(0 if self._documents else documents.estimate_values(self.utf8))
            self._documents.clear()
            self._documents[exact] = documents.parse(self.text, self.prefix, exact=exact)
        return self._documents.get(exact, [])

    @cached_property
    def _sheets(self) -> list[Grid]:
        if self._workbook:
            return workbook.read_sheets(self._workbook, self.prefix, self.allowances)
        if self.is_json:
            parsed = next(iter(self._documents.values()), None) or self.documents()
            return records.grids([document.value for document in parsed], self.prefix)
        return split_text(self.utf8, self.prefix)

    @property
    def sheets(self) -> list[Grid]:
        """For layouts with no single header: a workbook's sheets, or text at its likeliest delimiter."""
        return self._sheets if self._workbook else self._sheets[:1]

    def tables(self, is_header: Callable[[Header], bool]) -> list[Table]:
        """The table under the first row that passes as a header, from each named sheet or list that has one.

        Sheets with no name are other readings of the same text, of which only the first that fits counts.
        """
        found = (table for sheet in self._sheets if (table := self._find_table(sheet, is_header)))
        first = next(found, None)
        if first is None or first.sheet.name is None:
            return [first] if first else []
        others = [table for table in found if table.sheet.name is not None]
        if others and self.is_json and sum(bool(sheet.name) for sheet in self._sheets) > records.MAX_LISTS:
            raise TooLargeError(f"{self.where} has over {records.MAX_LISTS} lists: send its records as one")
        return [first, *others]

    def typed_tables(self, is_header: Callable[[Header], bool]) -> list[Table]:
        """Tables as people lay them out: several on a page, or else with their titles down the side."""

        def starts_a_table(cells: list[str]) -> bool:
            self.allowances.titles.spend(len(cells))
            return is_header(Header(cells))

        tables = []
        for first in self.tables(is_header):
            parts = page_layout.upright_parts(first.sheet, first.first_line, starts_a_table)
            tables += [first] if len(parts) == 1 else self._tables_in(parts, is_header)
        return tables or self.turned_tables(is_header)

    def turned_tables(self, is_header: Callable[[Header], bool]) -> list[Table]:
        """Lists of keys and values, and other tables whose titles run down the side."""
        found = (self._tables_in(page_layout.turned_parts(sheet), is_header) for sheet in self._sheets)
        return list(chain.from_iterable(islice(filter(None, found), None if self._workbook else 1)))

    def _tables_in(self, parts: Iterable[Grid], is_header: Callable[[Header], bool]) -> list[Table]:
        return [table for part in parts if (table := self._find_table(part, is_header))]

    def table_under(self, sheet: Grid, header_row: NumberedRow) -> Table:
        """For a format that finds its own header."""
        return Table(sheet, header_row, self.options, self._date_reader, self.allowances)

    def _find_table(self, sheet: Grid, is_header: Callable[[Header], bool]) -> Table | None:
        top, seen = sheet.top, 0
        for (line, titles), (next_line, below) in zip(top, [*top[1:], (0, [])], strict=False):
            filled = sum(map(bool, titles))
            seen += filled
            if seen > _MAX_TITLES:
                break
            self.allowances.titles.spend(filled + 5)
            if (joined := join_rows(titles, below)) and is_header(Header(joined)):
                table = self.table_under(sheet, (next_line, joined))
                table.first_line = line
                return table
            if len(titles) > 1 and is_header(Header(titles)):
                return self.table_under(sheet, (line, titles))
        return None


def open_uploads(
    files: Sequence[bytes], options: _Given, budget: Budget | None = None
) -> list[Upload[_Given]]:
    """Unpack and decode the files of one import, which share its size limit."""
    if not files:
        raise InvalidError("send a file, as the body or as multipart `files`")
    if len(files) > MAX_FILES:
        raise TooLargeError(f"an import takes at most {MAX_FILES:,} files")
    uploads, allowances = [], Allowances(budget)
    for number, file in enumerate(files, 1):
        prefix = f"file {number}, " if len(files) > 1 else ""
        try:
            upload = Upload(file, options, prefix, allowances)
        except InvalidError as error:
            raise InvalidError(f"file {number}: {error}" if prefix else str(error)) from error
        if upload.is_empty:
            raise InvalidError(f"{upload.where} is empty")
        uploads.append(upload)
    return uploads
