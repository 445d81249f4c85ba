"""Turns references into values, and keeps a note of every version that was used."""

from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date
from typing import Any, TypeVar

from cachetools import LRUCache
from msgspec.structs import asdict, replace
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Trace, TracedWorkload, Workload
from breakeven.catalog.collections import (
    ACCELERATORS,
    HARDWARE_PRICES,
    HOSTED_PRICES,
    MODELS,
    PROFILES,
    WORKLOADS,
    Collection,
    V,
)
from breakeven.catalog.overrides import WorkloadOverrides, overridden
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.codes import Code
from breakeven.cost.billing.prices import Hardware, Quote
from breakeven.errors import InvalidError
from breakeven.store import reads, traces
from breakeven.store.database import Database
from breakeven.store.remembered import RememberedReads
from breakeven.store.timelines import change_days
from breakeven.usecases.unknown_ids import absence
from breakeven.values import MAX_REQUESTS, Notice, RecordVersion, split_reference

_Q = TypeVar("_Q", bound=Quote)
_Connect = Callable[[], Awaitable[AsyncConnection]]

Pins = Mapping[str, Mapping[str, tuple[int, ...]]]
"""The collections whose versions are fixed, each with the versions that its bare ids stand for.

A price has several when it changes within the horizon.
"""

_TRACE_CACHE_BYTES = 64 * 2**20
"""Two of the longest traces, which take 32 MB each."""
_loaded_traces: LRUCache[str, Trace] = LRUCache(
    _TRACE_CACHE_BYTES,
    getsizeof=lambda trace: trace.at_ms.nbytes + trace.input_tokens.nbytes + trace.output_tokens.nbytes,
)
_MAX_TRACED_REQUESTS = 2 * MAX_REQUESTS


def pins_of(records: Sequence[RecordVersion], collections: Iterable[str]) -> Pins:
    """Fix these collections at these records."""
    pins: dict[str, dict[str, tuple[int, ...]]] = {name: {} for name in collections}
    for record in records:
        if (versions := pins.get(record.collection)) is not None:
            versions[record.id] = (*versions.get(record.id, ()), record.version)
    return pins


class Resolver:
    """A bare id stands for its entry in `pins`, or else for the version in force on `day`."""

    def __init__(
        self,
        connect: _Connect,
        day: date,
        pins: Pins | None = None,
        remembered: RememberedReads | None = None,
    ) -> None:
        """Given `remembered`, it reads each record there, and not in the snapshot of `connect`."""
        self._remembered = remembered
        self.connect = connect
        self.day = day
        self.pinned = pins or {}
        self.warnings: list[Notice] = []
        self._found: dict[tuple[str, str], Any] = {}
        self._other_entries: set[tuple[str, str, int]] = set()
        self._traces: dict[str, Trace] = {}

    @property
    def records(self) -> tuple[RecordVersion, ...]:
        """Every version that was used."""
        return self._versions(self._found)

    @property
    def pins(self) -> tuple[RecordVersion, ...]:
        """What the bare ids stood for."""
        return self._versions(key for key in self._found if "@" not in key[1])

    def _versions(self, keys: Iterable[tuple[str, str]]) -> tuple[RecordVersion, ...]:
        used = {(key[0], self._found[key].id, self._found[key].version) for key in keys}
        used |= self._other_entries
        return tuple(RecordVersion(collection=c, id=i, version=v) for c, i, v in sorted(used))

    def note(self, collection: Collection[V], value: V) -> V:
        """Count a record that was found by other means as used."""
        self._found[collection.name, str(value.id)] = value
        return value

    def keep_pinned(self, collection: Collection[V], value: V) -> V:
        """Count an entry as used and pin it, though its id does not stand for it on `day`."""
        self._other_entries.add((collection.name, str(value.id), value.version or 0))
        return value

    async def get(self, collection: Collection[V], given: str | V, field: str) -> V:
        if not isinstance(given, str):
            return given
        if (collection.name, given) not in self._found:
            self._found[collection.name, given] = await self._find(collection, given, field)
        value: V = self._found[collection.name, given]
        return value

    async def _find(self, collection: Collection[V], reference: str, field: str) -> V:
        record_id, version = split_reference(reference)
        if version is None and (pinned := await self.entries_in(self.pinned, collection, record_id)):
            return pinned[0]
        found = await self._read(collection, record_id, version)
        if found is None:
            raise await absence(InvalidError, await self.connect(), collection, reference, self.day, field)
        if found.is_withdrawn:
            detail = f"{reference} was withdrawn as a mistake. Name {record_id} for the price in force."
            self.warnings.append(Notice(code=Code.PRICE_WITHDRAWN, detail=detail))
        return found.value

    async def _read(
        self, collection: Collection[V], record_id: str, version: int | None
    ) -> reads.Stored[V] | None:
        return await reads.find(
            self._remembered or await self.connect(), collection, record_id, version, self.day
        )

    async def entries_in(self, pins: Pins, collection: Collection[V], record_id: str) -> list[V]:
        """The versions that an id is fixed at, in the order in which they take effect."""
        versions = pins.get(collection.name, {}).get(record_id, ())
        found = [await self._read(collection, record_id, version) for version in versions]
        return sorted((each.value for each in found if each), key=lambda v: collection.first_day(v, self.day))

    async def timelines(self, prices: Collection[_Q], days: Sequence[date]) -> dict[str, list[_Q]]:
        """For each price used by its bare id that changes by the last of these days: its entries on them."""
        firsts = {ref: v for (name, ref), v in self._found.items() if name == prices.name and "@" not in ref}
        pinned = self.pinned.get(prices.name, {})
        found = {ref: await self.entries_in(self.pinned, prices, ref) for ref in firsts if ref in pinned}
        if free := [ref for ref in firsts if ref not in pinned]:
            changing = await change_days(await self.connect(), prices, free, self.day, days[-1])
            for ref, changes in changing.items():
                first_felt = sorted({days[bisect_left(days, day)] for day in changes})
                found[ref] = await self._entries_on(prices, firsts[ref], first_felt)
        return {
            ref: [self.keep_pinned(prices, each) for each in entries]
            for ref, entries in found.items()
            if entries
        }

    async def _entries_on(self, prices: Collection[_Q], first: _Q, days: Sequence[date]) -> list[_Q]:
        entries = [first]
        for day in days:
            found = await reads.find(await self.connect(), prices, str(first.id), None, day)
            if found is None:
                entries[-1] = replace(entries[-1], valid_to=min(entries[-1].valid_to or day, day))
            elif found.value.version != entries[-1].version:
                entries.append(found.value)
        return entries

    async def pin(self, collection: Collection[V], value: V) -> V:
        """Fix each of a value's references at the version that it now stands for.

        A workload's current price must exist too, but it is left to follow its timeline.
        """
        for field, target in collection.links.items():
            if isinstance(reference := getattr(value, field), str):
                linked = await self.get(target, reference, field)
                value = replace(value, **{field: f"{linked.id}@{linked.version}"})
        if isinstance(value, WorkloadRecord) and isinstance(price := value.current_price, str):
            record_id, version = split_reference(price)
            if version or await reads.last_version(await self.connect(), HOSTED_PRICES, record_id) is None:
                await self.get(HOSTED_PRICES, price, "current_price")
        return value

    async def profile(self, given: str | ProfileRecord, field: str) -> Profile:
        record = await self.get(PROFILES, given, field)
        model = await self.get(MODELS, record.model, f"{field}.model") if record.model else None
        accelerator = None
        if record.accelerator:
            accelerator = await self.get(ACCELERATORS, record.accelerator, f"{field}.accelerator")
        return record.resolved(model, accelerator)

    async def hardware(self, given: str | Hardware, field: str) -> Hardware:
        hardware: Hardware = await self.get(HARDWARE_PRICES, given, field)
        if hardware.accelerator is None:
            return hardware
        accelerator = await self.get(ACCELERATORS, hardware.accelerator, f"{field}.accelerator")
        return replace(hardware, accelerator=accelerator)

    async def workload(
        self, given: str | WorkloadRecord, field: str, overrides: WorkloadOverrides | None = None
    ) -> Workload:
        workload = overridden(await self.get(WORKLOADS, given, field), overrides).without_price()
        if workload.trace is None:
            return workload
        trace = await self.trace(workload.trace.sha256, f"{field}.trace")
        return TracedWorkload(**asdict(workload), requests=trace)

    async def trace(self, sha256: str, field: str) -> Trace:
        trace = self._traces.get(sha256) or _loaded_traces.get(sha256)
        trace = trace or await traces.load(await self.connect(), sha256)
        if trace is None:
            detail = "no such trace is stored: import its file without dry_run, or leave this field out"
            raise InvalidError(detail, field=field)
        self._traces[sha256] = _loaded_traces[sha256] = trace
        if sum(len(used.at_ms) for used in self._traces.values()) > _MAX_TRACED_REQUESTS:
            detail = f"the traces hold over {_MAX_TRACED_REQUESTS:,} requests together: use shorter ones"
            raise InvalidError(detail, field=field)
        return trace


@asynccontextmanager
async def resolving(database: Database, day: date, pins: Pins | None = None) -> AsyncIterator[Resolver]:
    """Resolve in one snapshot, so that an import is seen whole or not at all."""
    async with _snapshot_on_demand(database) as connect:
        yield Resolver(connect, day, pins)


@asynccontextmanager
async def resolving_one_by_one(database: Database, day: date) -> AsyncIterator[Resolver]:
    """Read each record as it now stands, which mostly takes one round trip for them all.

    This suits a question that names one record of each kind, since no import changes two of those together.
    """
    async with _snapshot_on_demand(database) as connect:
        yield Resolver(connect, day, remembered=RememberedReads(database))


@asynccontextmanager
async def _snapshot_on_demand(database: Database) -> AsyncIterator[_Connect]:
    """The snapshot is opened only if something is looked up in it."""
    async with AsyncExitStack() as stack:
        opened: list[AsyncConnection] = []

        async def connect() -> AsyncConnection:
            if not opened:
                opened.append(await stack.enter_async_context(database.snapshot()))
            return opened[0]

        yield connect
