"""One uploaded file, and the ways to look at it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers import decoding, documents, workbook
from breakeven.readers.documents import Document
from breakeven.readers.header import Header, join_rows
from breakeven.readers.reading import ImportOptions
from breakeven.readers.sheets import Sheet, split_text
from breakeven.readers.table import Table
from breakeven.values import MAX_REQUESTS, MAX_UPLOAD_BYTES

MAX_FILES = 1000
_MAX_LINES = 3 * MAX_REQUESTS
_MAX_WIDE_TEXT_BYTES = 16 * 2**20


class Upload:
    """Each view is worked out when first asked for, and is empty if the file is of another kind."""

    def __init__(self, data: bytes, options: ImportOptions | None = None, prefix: str = "") -> None:
        """`data` is unpacked. `prefix` starts every place in the file: "file 2, ", or "" for the only one."""
        self.prefix = prefix
        self._options = options or ImportOptions()
        self._workbook = data if workbook.is_zip(data) else None
        self.utf8 = b"" if self._workbook else decoding.to_utf8(data)
        """Valid UTF-8 with `\\n` line ends. Searching it is the cheapest test of a format."""
        if self.utf8.count(b"\n") > _MAX_LINES:
            raise TooLargeError(f"the file has over {_MAX_LINES:,} lines: split it")
        self._documents: dict[bool, list[Document]] = {}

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
    def is_json(self) -> bool:
        return documents.is_json(self.utf8)

    def documents(self, *, exact: bool = False) -> list[Document]:
        """Each top-level JSON value, or each item of a top-level array. `exact` makes floats Decimals."""
        if self.is_json and exact not in self._documents:
            documents.check_size(self.utf8)
            self._documents.clear()
            self._documents[exact] = documents.parse(self.text, self.prefix, exact=exact)
        return self._documents.get(exact, [])

    @cached_property
    def _sheets(self) -> list[Sheet]:
        if self._workbook:
            return workbook.read_sheets(self._workbook, self.prefix, MAX_UPLOAD_BYTES)
        return [] if self.is_json else split_text(self.utf8, self.prefix)

    @property
    def sheets(self) -> list[Sheet]:
        """For layouts with no single header: a workbook's sheets, or text at its likeliest delimiter."""
        return self._sheets if self._workbook else self._sheets[:1]

    def tables(self, is_header: Callable[[Header], bool]) -> list[Table]:
        """From each sheet that has one, the table under the first row that passes as a header."""
        found = [table for sheet in self._sheets if (table := self._table(sheet, is_header))]
        return found if self._workbook else found[:1]

    def _table(self, sheet: Sheet, is_header: Callable[[Header], bool]) -> Table | None:
        top = sheet.top
        for (line, titles), (next_line, below) in zip(top, [*top[1:], (0, [])], strict=False):
            if (joined := join_rows(titles, below)) and is_header(Header(joined)):
                return Table(sheet, (next_line, joined), self._options)
            if len(titles) > 1 and is_header(Header(titles)):
                return Table(sheet, (line, titles), self._options)
        return None


def open_uploads(files: Sequence[bytes], options: ImportOptions) -> list[Upload]:
    """Unpack and decode the files of one import, which share its size limit."""
    if not files:
        raise InvalidError("send a file, as the body or as multipart `files`")
    if len(files) > MAX_FILES:
        raise TooLargeError(f"an import takes at most {MAX_FILES:,} files")
    return list(_open(files, options))


def _open(files: Sequence[bytes], options: ImportOptions) -> Iterator[Upload]:
    room = MAX_UPLOAD_BYTES
    for number, file in enumerate(files, 1):
        prefix = f"file {number}, " if len(files) > 1 else ""
        try:
            data = decoding.unpack(file, room)
            upload = Upload(data, options, prefix)
            if not workbook.is_zip(data) and not re.search(rb"\S", upload.utf8):
                raise InvalidError("the file is empty")
            room -= workbook.unpacked_size(data) if workbook.is_zip(data) else len(data)
        except InvalidError as error:
            raise InvalidError(f"file {number}: {error}" if prefix else str(error)) from error
        if room < 0:
            raise decoding.too_large()
        yield upload
