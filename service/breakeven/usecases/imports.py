"""Reading users' files into the catalog, all or nothing."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields
from datetime import date
from functools import partial
from typing import Any, cast

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.budget import Budget
from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.curves import summarize
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.catalog.collections import HOSTED_PRICES, MODELS, Collection, PriceCollection, same_charges
from breakeven.catalog.import_plan import ImportChanges, ImportPlan, plan_import
from breakeven.catalog.records import Importable, ProfileRecord
from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice
from breakeven.errors import InvalidError, UnavailableError
from breakeven.readers.dispatch import read
from breakeven.readers.options import ImportOptions
from breakeven.readers.reading import MAX_SKIPPED, Reading, Skipped
from breakeven.readers.traffic.bill import with_current_prices
from breakeven.store import holdings, reads, traces
from breakeven.store.writes import Ledger
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import Resolver, resolving
from breakeven.usecases.writing import writing
from breakeven.values import Notice, Record


async def import_files(
    context: Context, collection: Collection[Any], files: Sequence[bytes], options: ImportOptions
) -> tuple[Reading, ImportChanges]:
    """Return what was read, with the items as they are stored or in a dry run would be, and what changed."""
    if options.sync and not options.source:
        detail = "sync needs it: name the source whose entries the files replace"
        raise InvalidError(detail, field="source")
    async with context.turn():
        reading = await context.compute(partial(read, cast(Importable, collection.name), files, options))
        if reading.usage:
            reading = await context.pool.run(with_current_prices, reading, await _hosted_prices(context))
        async with resolving(context.database, context.today) as resolver:
            if reading.model_names and getattr(options, "model", None) is None:
                reading = await _with_own_models(await resolver.connect(), reading, context.today)
            reading = await _pin_references(resolver, collection, reading, options)
            job = _Import(context, collection, reading, options)
            plan, profiles = await job.draft(await resolver.connect())
            superseded = await job.superseded(await resolver.connect(), plan) if options.dry_run else ()
        plan = await context.compute(partial(_with_fits, plan, profiles))
    job.check_withdrawals(plan)
    if options.dry_run:
        return _previewed(reading, with_fields(plan, warnings=(*plan.warnings, *superseded))), plan.changes
    if await context.has_hung_up():
        raise UnavailableError("the caller left before its import was stored")
    return await job.store(plan)


@dataclass(frozen=True)
class _Import:
    """The plan is made before any lock is taken, and made again only if another write came between."""

    context: Context
    collection: Collection[Any]
    reading: Reading
    options: ImportOptions

    @property
    def synced_source(self) -> str | None:
        return self.options.source if self.options.sync else None

    async def draft(self, connection: AsyncConnection) -> tuple[ImportPlan, dict[str, Profile]]:
        """Return the plan, and by id the profiles in it."""
        collection, items, today = self.collection, self.reading.items, self.context.today
        backdrop = await holdings.backdrop(connection, collection, items, today, self.synced_source)
        plan = await asyncio.to_thread(
            plan_import,
            collection,
            items,
            self.reading.stated_fields,
            backdrop,
            today,
            revive=self.options.revive,
            inferred_links=[name for name in collection.links if getattr(self.options, name, None) is None],
        )

        async def connect() -> AsyncConnection:
            return connection

        resolver = Resolver(connect, today)
        profiles = [item for item in plan.items if isinstance(item, ProfileRecord)]
        return plan, {str(item.id): await resolver.profile(item, "body") for item in profiles}

    def check_withdrawals(self, plan: ImportPlan) -> None:
        """A row that could not be read is not a row that was deleted."""
        skipped = (*self.reading.skipped, *_unusable(plan))
        if skipped and plan.withdrawals:
            raise InvalidError(
                f"would withdraw entries of {plan.withdrawals[0].id}, but some rows were skipped, and it "
                f"cannot tell whose they are ({skipped[0].where}: {skipped[0].reason}). "
                "Correct or delete those rows, or import without sync",
                field="sync",
            )

    async def store(self, plan: ImportPlan) -> tuple[Reading, ImportChanges]:
        async with writing(self.context) as connection:
            ledger = Ledger(connection, self.collection, self.context.author)
            ids = set(plan.backdrop.last_versions)
            if self.synced_source is not None:
                ids |= await ledger.lock_source(self.synced_source)
            await ledger.lock(ids)
            if ledger.last_versions != plan.backdrop.last_versions:
                plan = await asyncio.to_thread(_with_fits, *await self.draft(connection), Budget())
                plan = with_fields(plan, withdrawals=[e for e in plan.withdrawals if e.id in ids])
                self.check_withdrawals(plan)
            await self._save_traces(connection, plan.items)
            stored = await asyncio.to_thread(self._append, ledger, plan)
            await ledger.flush()
            superseded = await self.superseded(connection, plan)
        reading = _with_retired(self.reading, plan)
        skipped, warnings = (
            (*reading.skipped, *_unusable(plan)),
            (*reading.warnings, *plan.warnings, *superseded),
        )
        return replace(reading, items=tuple(stored), skipped=skipped, warnings=warnings), plan.changes

    async def _save_traces(self, connection: AsyncConnection, items: Sequence[Record]) -> None:
        in_files = {trace.sha256: trace for trace in self.reading.traces}
        for item in items:
            if not isinstance(item, Workload) or item.trace is None:
                continue
            if trace := in_files.get(item.trace.sha256):
                await traces.save(connection, trace)
            elif not await traces.is_stored(connection, item.trace.sha256):
                detail = (
                    f"{item.id} names a trace that is not stored: import its log, or leave this field out"
                )
                raise InvalidError(detail, field="trace")

    def _append(self, ledger: Ledger[Any], plan: ImportPlan) -> list[Record]:
        """Enter the plan in the ledger, and return its items as they will be stored."""
        collection, today = self.collection, self.context.today
        if not plan.items and (unusable := _unusable(plan)):
            raise InvalidError(f"no profile is usable. {unusable[0].where}: {unusable[0].reason}")
        for entry in plan.withdrawals:
            if isinstance(collection, PriceCollection):
                ledger.withdraw(entry.id, entry.version)
            else:
                ledger.retire(entry.id, today)
        stored = []
        for item in plan.items:
            for field in collection.missing_fields(item):
                detail = f"the file does not give it for {item.id}: give it with the import"
                raise InvalidError(detail, field=field)
            stored.append(
                item if item.version else ledger.put(str(item.id), collection.as_stored(item, today))
            )
        return stored

    async def superseded(self, connection: AsyncConnection, plan: ImportPlan) -> tuple[Notice, ...]:
        """Warn where the file's latest price is not today's, because the catalog has an entry dated later."""
        collection, today = self.collection, self.context.today
        if not isinstance(collection, PriceCollection):
            return ()
        latest = collection.latest_entries(plan.items, today)
        starts = {price_id: collection.first_day(price, today) for price_id, price in latest.items()}
        earlier = [(price_id, today) for price_id, start in starts.items() if start < today]
        in_force = await holdings.standing(connection, collection, earlier)
        withdrawn = {(entry.id, entry.version) for entry in plan.withdrawals}
        hidden = sorted(
            i
            for (i, _), price in in_force.items()
            if price.valid_from > starts[i]
            and (i, price.version) not in withdrawn
            and not same_charges(price, latest[i])
        )
        if not hidden:
            return ()
        detail = (
            f"A stored entry with a later date stays in force for {len(hidden):,} of these prices, such as "
            f"{hidden[0]}. To put the file's prices in force, import it again as in force from {today}."
        )
        return (Notice(code=Code.PRICE_SUPERSEDED, detail=detail, field="valid_from"),)


async def _hosted_prices(context: Context) -> list[HostedPrice]:
    """Every hosted price that is in force today."""
    async with context.database.snapshot() as connection:
        return await reads.in_force(connection, HOSTED_PRICES, context.today)


async def _with_own_models(connection: AsyncConnection, reading: Reading, today: date) -> Reading:
    """Link each price whose model's name is the id of a model in the catalog."""
    ids = {name: name.lower() for name in reading.model_names if name.isascii() and name.isprintable()}
    known = await holdings.standing(connection, MODELS, [(model_id, today) for model_id in set(ids.values())])
    links = {name: model_id for name, model_id in ids.items() if (model_id, today) in known}
    items = (
        replace(item, model=links[item.provider_model])
        if isinstance(item, HostedPrice) and item.provider_model in links
        else item
        for item in reading.items
    )
    return replace(reading, items=tuple(items))


async def _pin_references(
    resolver: Resolver, collection: Collection[Any], reading: Reading, options: ImportOptions
) -> Reading:
    """Pin the items' references. One that the user gave must exist; one that a reader found need not."""
    items = list(reading.items)
    warnings = list(reading.warnings)
    for field, target in collection.links.items():
        for reference in sorted({r for item in items if isinstance(r := getattr(item, field), str)}):
            try:
                await resolver.get(target, reference, field)
            except InvalidError as error:
                if getattr(options, field, None) is not None:
                    raise
                warnings.append(Notice(code=Code.LINK_DROPPED, detail=f"Imported without its {error}."))
                items = [replace(i, **{field: None}) if getattr(i, field) == reference else i for i in items]
    pinned = []
    for batch in holdings.batches(items):
        pinned += [await resolver.pin(collection, item) for item in batch]
        await asyncio.sleep(0)  # The references are known by now, so nothing else lets other requests in.
    return replace(reading, items=tuple(pinned), warnings=tuple(warnings))


def _with_fits(plan: ImportPlan, profiles: dict[str, Profile], budget: Budget) -> ImportPlan:
    """Summarize each new profile, doubt the implausible, and set aside those whose points give no curve."""
    if not profiles:
        return plan
    items, unusable, warnings = [], [], []
    for item in plan.items:
        budget.stop_if_cancelled()
        profile = profiles[str(item.id)]
        try:
            warnings += [
                replace(each, detail=f"{item.id}: {each.detail}") for each in setup_warnings(profile)
            ]
            items.append(item if item.version else replace(item, fit=summarize(profile)))
        except InvalidError as error:
            unusable.append((replace(item, fit=None), str(error)))
    return with_fields(plan, items=items, unusable=unusable, warnings=warnings)


def _unusable(plan: ImportPlan) -> list[Skipped]:
    return [Skipped(where=str(item.id), reason=reason) for item, reason in plan.unusable]


def _previewed(reading: Reading, plan: ImportPlan) -> Reading:
    """A dry run also shows the profiles that could not be stored."""
    reading = _with_retired(reading, plan)
    warnings = (
        Notice(code=Code.UNUSABLE_PROFILE, detail=f"{item.id} cannot be stored: {reason}")
        for item, reason in plan.unusable
    )
    items = (*plan.items, *(item for item, _ in plan.unusable))
    return replace(reading, items=items, warnings=(*reading.warnings, *plan.warnings, *warnings))


def _with_retired(reading: Reading, plan: ImportPlan) -> Reading:
    """Say which of the files' records stay retired."""
    if not (retired := plan.left_retired):
        return reading
    cure = "import with revive=true to bring it back"
    skipped = (Skipped(where=f"record {i}", reason=f"it is retired: {cure}") for i in retired[:MAX_SKIPPED])
    detail = f"Retired records were left out ({len(retired):,}), such as {retired[0]}: {cure}."
    warning = Notice(code=Code.RETIRED_RECORD_SKIPPED, detail=detail)
    return replace(reading, skipped=(*reading.skipped, *skipped), warnings=(*reading.warnings, warning))
