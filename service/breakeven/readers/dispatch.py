"""From the files of one import to the records of one collection."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from msgspec.structs import replace

from breakeven import schemas
from breakeven.budget import Budget
from breakeven.catalog.records import Importable
from breakeven.cost.billing.prices import Quote
from breakeven.errors import BreakevenError, InvalidError
from breakeven.readers import benchmarks, models, pages, prices, stored_records, traffic
from breakeven.readers.ids import make_id, prefixed
from breakeven.readers.options import (
    HardwarePriceOptions,
    HostedPriceOptions,
    ImportOptions,
    ModelOptions,
    ProfileOptions,
    WorkloadOptions,
)
from breakeven.readers.reading import MAX_SKIPPED, Reading, Skipped, Skips, UnknownFormatError
from breakeven.readers.upload import Upload, open_uploads
from breakeven.values import Record


class Reader(NamedTuple):
    options: type[ImportOptions]
    read: Callable[[Sequence[Upload[Any]]], Reading]


READERS: dict[Importable, Reader] = {
    "profiles": Reader(ProfileOptions, benchmarks.read),
    "hosted-prices": Reader(HostedPriceOptions, prices.read_hosted),
    "hardware-prices": Reader(HardwarePriceOptions, prices.read_hardware),
    "models": Reader(ModelOptions, models.read),
    "workloads": Reader(WorkloadOptions, traffic.read),
}
_MAX_MESSAGE = 500


def read(
    collection: Importable, files: Sequence[bytes], options: ImportOptions, budget: Budget | None = None
) -> Reading:
    """Read the files into records within the contract's bounds. Only a price's dated entries share an id.

    Raises InvalidError if nothing in them is usable, and TooLargeError past a limit.
    Cancelling the budget stops the reading.
    """
    uploads = open_uploads(files, options, budget)
    stored = stored_records.read(collection, uploads)
    missing_pages = pages.check(uploads, are_stored_records=stored is not None)
    try:
        reading = _valid_records(stored or READERS[collection].read(pages.without_empty(uploads)), options)
    except InvalidError as error:
        if not (advice := _suggest_collection(collection, uploads[0])):
            raise
        if isinstance(error, UnknownFormatError):
            raise InvalidError(advice) from error
        raise InvalidError(f"{error.detail}. Or perhaps {advice}", field=error.field) from error
    return replace(reading, warnings=(*reading.warnings, *missing_pages))


def _valid_records(reading: Reading, options: ImportOptions) -> Reading:
    skips = Skips()
    items: dict[object, Record] = {}
    reading = _with_ids_and_names(reading, options)
    for item in reading.items:
        with skips.at(f"record {item.id}"):
            schemas.check(item)
            identity = item.id, item.valid_from if isinstance(item, Quote) else None
            if items.setdefault(identity, item) != item:
                raise InvalidError("an earlier record has the same id and other figures")
    skipped = tuple(map(_printable, (*reading.skipped[: MAX_SKIPPED + 1], *skips.listed())))
    if not items:
        firsts = {each.reason: each.where for each in reversed(skipped[:3])}
        reasons = "; ".join(f"{where}: {reason}" for reason, where in reversed(firsts.items()))
        raise InvalidError(f"nothing in this {reading.format} file is usable: {reasons or 'it has no rows'}")
    return replace(reading, items=tuple(items.values()), skipped=skipped)


def _suggest_collection(collection: Importable, upload: Upload) -> str | None:
    """Advice to use another collection, if that one can read the file."""
    for other, reader in READERS.items():
        retry = copy(upload)  # It shares what has been parsed already.
        retry.options = reader.options(
            date_order=upload.options.date_order, decimal_mark=upload.options.decimal_mark
        )
        with suppress(BreakevenError):
            if other != collection and reader.read([retry]).items:
                return f"{upload.where} holds {other}, not {collection}: import it as {other}"
    return None


def _with_ids_and_names(reading: Reading, options: ImportOptions) -> Reading:
    """The reading with the options that every collection takes."""
    ids = [item.id or make_id(item.name or reading.format) for item in reading.items]
    several = len(set(ids)) > 1
    items, new_ids = [], dict[str | None, str]()
    for item, id in zip(reading.items, ids, strict=True):
        name = item.name
        if options.id:
            id = prefixed(options.id, id) if several else options.id
        if options.name:
            name = f"{options.name}: {name or id}"[:300] if several else options.name
        items.append(replace(item, id=id, name=name, source=options.source or item.source))
        if item.id:
            new_ids[item.id] = id
    placeholders = reading.placeholders - {name for name in ("name", "source") if getattr(options, name)}
    return replace(
        reading,
        items=tuple(items),
        usage=tuple(replace(each, workload_id=new_ids.get(each.workload_id)) for each in reading.usage),
        stated_defaults={new_ids.get(id, id): names for id, names in reading.stated_defaults.items()},
        placeholders=placeholders,
    )


def _printable(skipped: Skipped) -> Skipped:
    """Shorten the texts, and replace the lone surrogates that JSON escapes can spell."""
    where, reason = (
        text[:_MAX_MESSAGE].encode(errors="replace").decode() for text in (skipped.where, skipped.reason)
    )
    return Skipped(where=where, reason=reason)
