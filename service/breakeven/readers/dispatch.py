"""From the files of one import to the records of one collection."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from msgspec.structs import replace

from breakeven import schemas
from breakeven.catalog.records import Importable
from breakeven.cost.prices import Quote
from breakeven.errors import BreakevenError, InvalidError
from breakeven.readers.ids import make_id, prefixed
from breakeven.readers.reading import (
    MAX_SKIPPED,
    ImportOptions,
    Reading,
    Skipped,
    Skips,
    UnknownFormatError,
)
from breakeven.readers.upload import Upload, open_uploads
from breakeven.values import Record

_READERS: dict[Importable, tuple[str, str]] = {
    "profiles": ("benchmarks", "read"),
    "hosted-prices": ("prices", "read_hosted"),
    "hardware-prices": ("prices", "read_hardware"),
    "models": ("models", "read"),
    "workloads": ("traffic", "read"),
}
_MAX_MESSAGE = 500


def _reader(collection: Importable, uploads: Sequence[Upload], options: ImportOptions) -> Reading:
    package, name = _READERS[collection]
    reading: Reading = getattr(import_module(f"breakeven.readers.{package}"), name)(uploads, options)
    return reading


def read(collection: Importable, files: Sequence[bytes], options: ImportOptions) -> Reading:
    """Read the files into records within the contract's bounds. Only a price's dated entries share an id.

    Raises InvalidError if nothing in them is usable, and TooLargeError past a limit.
    """
    uploads = open_uploads(files, options)
    try:
        reading = _reader(collection, uploads, options)
    except UnknownFormatError:
        _refuse_if_misdirected(collection, uploads, options)
        raise
    skips = Skips()
    items: dict[object, Record] = {}
    for item in _identified(reading, options):
        with skips.at(f"record {item.id}"):
            schemas.check(item)
            identity = item.id, item.valid_from if isinstance(item, Quote) else None
            if items.setdefault(identity, item) != item:
                raise InvalidError("an earlier record has the same id and other figures")
    skipped = tuple(map(_printable, (*reading.skipped[: MAX_SKIPPED + 1], *skips.listed())))
    if not items:
        reasons = "; ".join(f"{each.where}: {each.reason}" for each in skipped[:3])
        raise InvalidError(f"nothing in this {reading.format} file is usable: {reasons or 'it has no rows'}")
    return replace(reading, items=tuple(items.values()), skipped=skipped)


def _refuse_if_misdirected(collection: Importable, uploads: Sequence[Upload], options: ImportOptions) -> None:
    for other in _READERS:
        reading = None
        with suppress(BreakevenError, ImportError, AttributeError):
            reading = _reader(other, uploads, options) if other != collection else None
        if reading and reading.items:
            raise InvalidError(
                f"this {reading.format} file holds {other}, not {collection}: send it to /v1/imports/{other}"
            )


def _identified(reading: Reading, options: ImportOptions) -> list[Record]:
    """The items with the options that every collection takes."""
    ids = [item.id or make_id(item.name or reading.format) for item in reading.items]
    several = len(set(ids)) > 1
    items = []
    for item, id in zip(reading.items, ids, strict=True):
        name = item.name
        if options.id:
            id = prefixed(options.id, id) if several else options.id
        if options.name:
            name = f"{options.name}: {name or id}"[:300] if several else options.name
        items.append(replace(item, id=id, name=name, source=options.source or item.source))
    return items


def _printable(skipped: Skipped) -> Skipped:
    """Short, and free of the lone surrogates that JSON escapes can spell."""
    where, reason = (
        text[:_MAX_MESSAGE].encode(errors="replace").decode() for text in (skipped.where, skipped.reason)
    )
    return Skipped(where=where, reason=reason)
