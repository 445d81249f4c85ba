"""A report's rows as JSON or as CSV. Each row is encoded on its own, so that it can be kept and reused."""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import astuple

from breakeven.schemas import encode
from breakeven.values import Value

# The first characters that make a spreadsheet read a cell as a formula, from OWASP's "CSV Injection".
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_CONTROL_STARTS = ("\t", "\r", "\n")
_NEEDS_QUOTES = re.compile('[,;\t"\r\n]')


class ReportFormat(NamedTuple):
    encode: Callable[[Iterable[Value]], list[bytes]]
    join: Callable[[type[Value], Sequence[bytes]], bytes]
    """Makes the whole document from encoded rows of this type."""


def _json_rows(rows: Iterable[Value]) -> list[bytes]:
    return [encode(row) for row in rows]


def _json_document(_: type[Value], rows: Sequence[bytes]) -> bytes:
    return b"".join([b"[", b",".join(rows), b"]"])


def _csv_rows(rows: Iterable[Value]) -> list[bytes]:
    return _csv_lines(map(_cell, astuple(row)) for row in rows)


def _csv_document(row_type: type[Value], rows: Sequence[bytes]) -> bytes:
    """RFC 4180 in UTF-8, with the byte order mark by which Excel knows the encoding."""
    return b"".join([codecs.BOM_UTF8, *_csv_lines([row_type.__struct_fields__]), *rows])


def _csv_lines(rows: Iterable[Iterable[object]]) -> list[bytes]:
    return [f"{','.join(map(_field, row))}\r\n".encode() for row in rows]


def _field(value: object) -> str:
    """Python's csv module cannot be told to quote a semicolon or a tab, at which some readers also split."""
    text = "" if value is None else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cell(value: object) -> object:
    if isinstance(value, str):
        is_formula = value.startswith(_CONTROL_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal | float):
        return f"{Decimal(str(value)):f}"
    return value


FORMATS = {"json": ReportFormat(_json_rows, _json_document), "csv": ReportFormat(_csv_rows, _csv_document)}
