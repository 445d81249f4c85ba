"""One file of a FOCUS export as a table that DuckDB can scan, with its columns under FOCUS's names."""

import codecs
import csv
import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.allowance import Allowances
from breakeven.readers.files.decoding import to_utf8

MAX_ROWS = 20_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
"""Real exports shrink about twentyfold under gzip, so this leaves room above the largest upload."""

TAG_COLUMNS = "x_ProjectLabels", "x_SystemLabels", "x_Tags", "x_Labels", "Tags"
"""Google Cloud has the first four in place of Tags. Where two hold the same key, the later one counts."""

_NEEDED = [
    ("BillingAccountId",),
    ("BillingPeriodStart",),
    ("BillingCurrency",),
    ("ChargePeriodStart",),
    ("ChargePeriodEnd",),
    ("ChargeCategory",),
    ("EffectiveCost",),
    ("ServiceCategory", "ServiceName"),
    ("ConsumedQuantity", "PricingQuantity"),
    ("ConsumedUnit", "PricingUnit"),
    ("Tags", "ResourceId", *TAG_COLUMNS),
]
"""One column of each group must be there."""
_ONLY_TOGETHER = "CommitmentDiscountStatus", "CommitmentDiscountId"
_FEWEST_NEEDED_IN_FOCUS = 4
"""A header with fewer of the needed columns is some other table, and not an export that lost a column."""

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_HEAD_BYTES = 2**16
_PIECE_BYTES = 2**20
_LINE_OF_SPACES = re.compile(rb"\n[ \t]++(?![^\n])")
_DELIMITERS = ",;\t|"
_NOT_FOCUS = (
    "is not a FOCUS export: it has no header with columns such as BillingPeriodStart and EffectiveCost. "
    "Send the cloud's FOCUS export as CSV, gzipped CSV in UTF-8, or Parquet"
)


@dataclass(frozen=True)
class ExportFile:
    """The SQL names columns by their place, so nothing that a file holds becomes part of a query."""

    source: str
    """What follows FROM in a query. It takes the file's path as the parameter `$path`."""
    path: Path
    titles: list[str]
    types: list[str]
    delimiter: str | None = None

    def place(self, name: str) -> int | None:
        return next((place for place, title in enumerate(self.titles) if _plain(title) == _plain(name)), None)

    def has(self, name: str) -> bool:
        return self.place(name) is not None

    def column(self, *names: str) -> str:
        """The SQL for the first of these columns that the file has, or for a null."""
        return next((f"c{self.place(name)}" for name in names if self.has(name)), "NULL::VARCHAR")

    def type_of(self, name: str) -> str:
        place = self.place(name)
        return "VARCHAR" if place is None else self.types[place]


def open_file(connection: DuckDBPyConnection, path: Path) -> ExportFile:
    """Tell the file's format, and check that it has the needed columns."""
    with path.open("rb") as opened:
        mark = opened.read(len(_PARQUET))
    file = _parquet(connection, path) if mark == _PARQUET else _csv(path, is_packed=mark.startswith(_GZIP))
    missing = _missing(file.titles)
    if not _is_focus(file.titles):
        raise InvalidError(_NOT_FOCUS)
    if file.has(_ONLY_TOGETHER[0]) and not file.has(_ONLY_TOGETHER[1]):
        missing.append(_ONLY_TOGETHER[1])
    if missing:
        raise InvalidError(f"lacks {', '.join(missing)}: export it again with all of FOCUS's columns")
    return file


def _parquet(connection: DuckDBPyConnection, path: Path) -> ExportFile:
    table, parameters = "read_parquet($path, hive_partitioning = false)", {"path": str(path)}
    [(rows,)] = connection.execute("SELECT num_rows FROM parquet_file_metadata($path)", parameters).fetchall()
    if rows > MAX_ROWS:
        raise TooLargeError(f"has over {MAX_ROWS:,} rows: export it by day and not by hour")
    columns = connection.execute(f"DESCRIBE FROM {table}", parameters).fetchall()
    source = f"{table} AS export({', '.join(f'c{place}' for place in range(len(columns)))})"
    return ExportFile(source, path, [column[0] for column in columns], [column[1] for column in columns])


def _csv(path: Path, *, is_packed: bool) -> ExportFile:
    lines_above, delimiter, titles = _header(_checked_head(path) if is_packed else _cleaned_head(path))
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(titles)))
    source = (
        f"read_csv($path, auto_detect = false, columns = {{{columns}}}, header = true, skip = {lines_above}, "
        f"delim = '{delimiter}', quote = '\"', escape = '\"', nullstr = ['', 'NULL', 'null'], "
        f"compression = '{'gzip' if is_packed else 'none'}', hive_partitioning = false, "
        "buffer_size = 4194304)"
    )
    return ExportFile(source, path, titles, ["VARCHAR"] * len(titles), delimiter)


def _cleaned_head(plain: Path) -> bytes:
    """The start of the text, once the file has been rewritten as DuckDB takes it: in UTF-8, with one kind of
    line end and no line of only spaces. Gzip may be too large for that, and is as the cloud wrote it."""
    try:
        text = _LINE_OF_SPACES.sub(b"\n", to_utf8(plain.read_bytes(), Allowances().utf8_bytes))
    except InvalidError as error:
        raise InvalidError(_NOT_FOCUS) from error
    plain.write_bytes(text)
    return text[:_HEAD_BYTES]


def _checked_head(packed: Path) -> bytes:
    """The start of the text. All is unpacked, because DuckDB ignores gzip's checksum and sets no limit."""
    try:
        with gzip.open(packed) as file:
            head = file.read(_HEAD_BYTES)
            while file.read(_PIECE_BYTES):
                if file.tell() > MAX_UNPACKED_BYTES:
                    detail = (
                        f"unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB: export it by day and not by hour"
                    )
                    raise TooLargeError(detail)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidError("has gzip data that is damaged or cut short: download it again") from error
    return head


def _header(head: bytes) -> tuple[int, str, list[str]]:
    """The number of lines above the header, its delimiter and its titles."""
    for number, line in enumerate(head.removeprefix(codecs.BOM_UTF8).splitlines()):
        text = line.decode(errors="replace")
        delimiter = max(_DELIMITERS, key=text.count)
        if _is_focus(titles := next(csv.reader([text], delimiter=delimiter), [])):
            return number, delimiter, titles
    raise InvalidError(_NOT_FOCUS)


def _missing(titles: list[str]) -> list[str]:
    present = set(map(_plain, titles))
    return [names[0] for names in _NEEDED if present.isdisjoint(map(_plain, names))]


def _is_focus(titles: list[str]) -> bool:
    return len(titles) > 1 and len(_NEEDED) - len(_missing(titles)) >= _FEWEST_NEEDED_IN_FOCUS


def _plain(title: str) -> str:
    """Athena lowers the case of titles, other tools add underscores, and display names have spaces."""
    return re.sub(r"[\s_]", "", title).lower()
