"""What an import would do to a collection, worked out from its records and what is stored already."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Generic, NamedTuple

from msgspec import Meta
from msgspec.structs import asdict, replace

from breakeven.catalog.collections import Collection, PriceCollection, V
from breakeven.catalog.records import WorkloadRecord
from breakeven.cost.billing.prices import Quote
from breakeven.errors import InvalidError
from breakeven.values import Id, Notice, Record, Value, Versioned, split_reference

Place = tuple[str, date]
"""An id, and a day on its timeline."""

_NO_STAMP = dict.fromkeys(Versioned.__struct_fields__)


class ImportChanges(Value, frozen=True, kw_only=True):
    """What an import did, or in a dry run would do. No id is in two lists."""

    added: tuple[Id, ...]
    changed: Annotated[tuple[Id, ...], Meta(description="These gained a version, or lost an entry.")]
    unchanged: tuple[Id, ...]
    withdrawn: Annotated[tuple[Id, ...], Meta(description="With sync, the ids that the files lack.")]


class Entry(NamedTuple):
    """A stored version that a sync may take back."""

    id: str
    version: int
    valid_from: date | None


@dataclass(frozen=True)
class Holdings(Generic[V]):
    """What a collection holds at the places that a writer is about to write to."""

    standing: Mapping[Place, V]
    retirements: Mapping[str, int]
    """The version that last retired each id, where one did."""

    def repeat_of(self, collection: Collection[V], value: V, today: date) -> V | None:
        """The stored version that already says what `value` says. None written before a retirement does."""
        record_id = str(value.id)
        stored = self.standing.get((record_id, collection.first_day(value, today)))
        if stored is None or (stored.version or 0) <= self.retirements.get(record_id, 0):
            return None
        return stored if collection.is_unchanged(stored, value) else None


@dataclass(frozen=True)
class Backdrop:
    """All that an import's plan depends on."""

    holdings: Holdings[Any]
    last_versions: Mapping[str, int]
    """Of the files' ids and those of the source. It is 0 for a new id."""
    live: Set[str]
    """The ids that have a value, now or from a later day."""
    inherited: Mapping[Place, Any]
    """The values that supply what the files do not state."""
    source_entries: Sequence[Entry] = ()
    """With sync, the source's entries."""

    def is_retired(self, record_id: str) -> bool:
        return record_id in self.holdings.retirements and record_id not in self.live


@dataclass(frozen=True)
class ImportPlan:
    backdrop: Backdrop
    items: Sequence[Record]
    """The records as they would stand. One that has no version is yet to be written."""
    withdrawals: Sequence[Entry]
    left_retired: Sequence[str]
    unusable: Sequence[tuple[Record, str]] = ()
    """Records that cannot be stored, each with the reason."""
    warnings: Sequence[Notice] = ()

    @property
    def changes(self) -> ImportChanges:
        in_files = {str(item.id) for item in self.items}
        written = {str(item.id) for item in self.items if item.version is None}
        shortened = {entry.id for entry in self.withdrawals}
        added = written.difference(self.backdrop.live)
        return ImportChanges(
            added=tuple(sorted(added)),
            changed=tuple(sorted((written | shortened & in_files) - added)),
            unchanged=tuple(sorted(in_files - written - shortened)),
            withdrawn=tuple(sorted(shortened - in_files)),
        )


def plan_import(
    collection: Collection[Any],
    items: Sequence[Record],
    stated_fields: Callable[[Record], frozenset[str]],
    backdrop: Backdrop,
    today: date,
    *,
    revive: bool,
    inferred_links: Sequence[str],
) -> ImportPlan:
    """Lay the items over what is stored. A retired id comes back with `revive`, or in its source's sync.

    The files state no version for `inferred_links`, so a newer version of what they name changes nothing.
    """
    of_source = {entry.id for entry in backdrop.source_entries}
    retired = {i for item in items if backdrop.is_retired(i := str(item.id))}
    left_retired = set() if revive else retired - of_source
    planned = []
    for item in items:
        if item.id in left_retired:
            continue
        place = str(item.id), collection.first_day(item, today)
        if stored := backdrop.holdings.standing.get(place):
            item = _with_stored_pins(item, stored, inferred_links)
        if stored := backdrop.inherited.get(place):
            item = _completed(collection, item, stated_fields(item), stored, today)
        planned.append(backdrop.holdings.repeat_of(collection, item, today) or item)
    withdrawals = list(_lacking(collection, items, planned, backdrop, today))
    return ImportPlan(backdrop, planned, withdrawals, sorted(left_retired))


def _completed(
    collection: Collection[Any],
    item: Record,
    stated: Set[str],
    stored: Any,
    today: date,
) -> Record:
    """The item, with the stored value of each field that its file does not state."""
    if isinstance(item, Quote):
        has_ended = stored.valid_to and stored.valid_to <= collection.first_day(item, today)
        return item.completed_from(replace(stored, valid_to=None) if has_ended else stored, stated)
    if isinstance(item, WorkloadRecord):
        from_file = item.fields_to_replace(stored, stated)
    else:
        from_file = {name: getattr(item, name) for name in stated}
    from_file["id"] = item.id
    try:
        return type(item)(**asdict(stored) | _NO_STAMP | from_file)
    except InvalidError as error:
        raise InvalidError(
            f"the file does not fit the fields that {collection.noun} '{item.id}' has and the file does not "
            f"state ({error}). Edit that record first, or import under another id",
            field="id",
        ) from error


def _with_stored_pins(item: Record, stored: Record, links: Sequence[str]) -> Record:
    """Where these links name the same records as the stored ones do, stay at the stored versions."""
    for name in links:
        new, old = getattr(item, name), getattr(stored, name)
        if (
            isinstance(new, str)
            and isinstance(old, str)
            and split_reference(new)[0] == split_reference(old)[0]
        ):
            item = replace(item, **{name: old})
    return item


def _lacking(
    collection: Collection[Any],
    items: Sequence[Record],
    planned: Sequence[Record],
    backdrop: Backdrop,
    today: date,
) -> Iterator[Entry]:
    """The source's entries that the files lack.

    An undated price says what holds from today, so it leaves the earlier entries of its id as history.
    """
    if not isinstance(collection, PriceCollection):
        in_files = {item.id for item in items}
        yield from (e for e in backdrop.source_entries if e.id in backdrop.live and e.id not in in_files)
        return
    kept = {(item.id, item.version) for item in planned}
    undated = {item.id for item in items if isinstance(item, Quote) and item.valid_from is None}
    for entry in backdrop.source_entries:
        is_history = entry.id in undated and (entry.valid_from or today) < today
        if (entry.id, entry.version) not in kept and not is_history:
            yield entry
