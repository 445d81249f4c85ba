"""A JSON log as tables, a block of records at a time, so that it reads like a CSV one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import msgspec

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files import documents
from breakeven.readers.files.allowance import Allowance
from breakeven.readers.files.header import Header
from breakeven.readers.files.records import MAX_FIELDS, Record, RecordBlock, lists_in, paths_of
from breakeven.readers.files.sheets import Grid
from breakeven.readers.files.table import Table
from breakeven.readers.files.titles import key
from breakeven.readers.reading import Skips
from breakeven.readers.traffic.usage_pages import PAGE_FIELDS, rows_of
from breakeven.readers.upload import Upload

_BLOCK_BYTES = 2**19
_MAX_LINE_BYTES = 4 * 2**20
_BLOCK_RECORDS = 8192
# The nested fields that may be of use. Others, such as those of a prompt, never become titles.
_WANTED = re.compile(
    r"token|usage|metrics\.|cost|\.(?:model(?:_?version)?|(?:\w*request_?|response_?)?id|team_id|service_tier)$"
    r"|(?:^|\.)time(?:stamps?|s|ing)?\.|\.(?:timestamp|created(?:_at)?|createtime)$",
    re.IGNORECASE,
)
# Exports from a database write these objects as text.
_OBJECT_KEYS = ("metadata", "usage", "usagedetails", "usagemetadata")
_DECODER = msgspec.json.Decoder(Record)


def tables(upload: Upload, skips: Skips, slow_cells: Allowance) -> Iterator[Table]:
    """A table for each run of records, since a field may first appear anywhere in a log."""
    is_lines = _is_json_lines(upload.utf8)
    for numbers, records in _lines(upload, skips, slow_cells) if is_lines else _documents(upload):
        if not PAGE_FIELDS.isdisjoint(chain.from_iterable(records)):
            pairs = [(n, row) for n, each in zip(numbers, records, strict=True) for row in rows_of(each)]
            numbers, records = [n for n, _ in pairs], [row for _, row in pairs]
        if records:
            yield _table(
                upload,
                numbers,
                records,
                Grid(upload.prefix, None, [].__iter__, "line" if is_lines else "record"),
            )


def may_hold_objects(header: Header) -> bool:
    return any(key(column.title) in _OBJECT_KEYS for column in header)


def holds_usage_objects(table: Table) -> bool:
    """Whether, in its first rows, a cell holds a JSON object that counts tokens."""
    columns = [column for column in table.header if key(column.title) in _OBJECT_KEYS]
    cells = ((column, row.cell(column)) for row in table.rows(table.sheet.top) for column in columns)
    return any(
        cell[:1] == "{" and ("token" in cell or key(column.title) != "metadata") for column, cell in cells
    )


def tables_with_objects(upload: Upload, table: Table) -> Iterator[Table]:
    """A table some of whose cells hold JSON objects, with a column for each of their fields."""
    rows = table.rows(table.sheet.rows())
    while block := list(islice(rows, _BLOCK_RECORDS)):
        records = [{column.title: row.cell(column) for column in table.header} for row in block]
        yield _table(upload, [row.line for row in block], records, table.sheet)


def _table(upload: Upload, numbers: Sequence[int], records: Sequence[Record], place: Grid) -> Table:
    for field in list(islice(dict.fromkeys(chain.from_iterable(records)), MAX_FIELDS)):
        if key(field) in _OBJECT_KEYS:
            _parse_objects(records, field)
    paths = paths_of(records, _WANTED.search)
    block = RecordBlock(numbers=numbers, records=records, paths=paths)
    sheet = replace(place, blocks=[block].__iter__)
    return upload.table_under(sheet, (0, [".".join(path) for path in paths]))


def _parse_objects(records: Sequence[Record], field: str) -> None:
    for record in records:
        if type(text := record.get(field)) is str and text.startswith("{"):
            with suppress(msgspec.DecodeError, RecursionError, UnicodeEncodeError):
                record[field] = _DECODER.decode(text)


def _is_json_lines(utf8: bytes) -> bool:
    """Whether each of the first lines is one object."""
    lines = [line.strip() for line in utf8[:_MAX_LINE_BYTES].split(b"\n", 20)[:-1] if line.strip()]
    return len(lines) > 1 and all(line.startswith(b"{") and line.endswith(b"}") for line in lines[:2])


def _documents(upload: Upload) -> Iterator[tuple[Sequence[int], list[Record]]]:
    records = [each.value if isinstance(each.value, dict) else {} for each in upload.documents()]
    if len(records) == 1 and not any(isinstance(records[0].get(name), list) for name in PAGE_FIELDS):
        records = max((listed.records for listed in lists_in(records[0])), key=len, default=records)
    for start in range(0, len(records), _BLOCK_RECORDS):
        block = records[start : start + _BLOCK_RECORDS]
        yield range(start + 1, start + 1 + len(block)), block


def _lines(
    upload: Upload, skips: Skips, slow_cells: Allowance
) -> Iterator[tuple[Sequence[int], list[Record]]]:
    utf8, start, first = upload.utf8, 0, 1
    while start < len(utf8):
        end = utf8.find(b"\n", start + _BLOCK_BYTES) + 1 or len(utf8)
        if end - start > _MAX_LINE_BYTES + _BLOCK_BYTES:
            raise TooLargeError(
                f"{upload.prefix}near line {first}: a line is over {_MAX_LINE_BYTES >> 20} MiB"
            )
        lines = utf8[start:end].removesuffix(b"\n").split(b"\n")
        try:
            block = range(first, first + len(lines)), list(map(_DECODER.decode, lines))
        except (msgspec.DecodeError, RecursionError):
            yield _line_by_line(enumerate(lines, first), upload.prefix, skips, slow_cells)
        else:
            yield block
        start, first = end, first + len(lines)


def _line_by_line(
    lines: Iterable[tuple[int, bytes]], prefix: str, skips: Skips, slow_cells: Allowance
) -> tuple[list[int], list[Record]]:
    numbers, records = [], []
    for number, line in lines:
        if not line.strip():
            continue
        try:
            found = [_DECODER.decode(line)]
        except (msgspec.DecodeError, RecursionError):
            slow_cells.spend(3)
            try:
                found = [each.value for each in documents.parse(line.decode(), "", exact=False)]
            except InvalidError:
                skips.add(f"{prefix}line {number}", "the JSON is damaged or cut short")
                continue
        records += [record if isinstance(record, dict) else {} for record in found]
        numbers += [number] * len(found)
    return numbers, records
