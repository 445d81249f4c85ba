"""Looks up everything that a comparison refers to, with the prices announced for its horizon."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace as with_fields
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from breakeven.capacity.profile import Profile
from breakeven.catalog.collections import (
    COLLECTIONS,
    HARDWARE_PRICES,
    HOSTED_PRICES,
    MODELS,
    PROFILES,
    WORKLOADS,
    Collection,
    V,
)
from breakeven.catalog.price_overrides import overridden_price, overridden_timeline
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.catalog.requests import ComparisonRequest, HostedChoice, SelfHostedChoice
from breakeven.catalog.scenario import Scenario
from breakeven.codes import Code
from breakeven.cost.billing.prices import Hardware, HostedPrice, Quote
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.errors import InvalidError
from breakeven.planning.checks import within
from breakeven.planning.question import Question
from breakeven.planning.timelines import Timelines, month_days
from breakeven.store import reads
from breakeven.usecases.resolver import Resolver, pins_of
from breakeven.usecases.search import search
from breakeven.values import Notice, split_reference

_Q = TypeVar("_Q", bound=Quote)


class QuestionResolver:
    """`before` is a scenario that is being priced again. A record that it used may have ended since."""

    def __init__(self, resolver: Resolver, before: Scenario | None) -> None:
        self._resolver, self._before = resolver, before
        self._used_before = pins_of(before.pins if before else (), COLLECTIONS)
        self._gone: dict[str, str] = {}
        self._fixed: dict[str, Quote] = {}
        """By the request's field, the prices that follow no timeline."""
        self._overridden: dict[str, tuple[Quote, Struct]] = {}
        """By the request's field, the other prices that have overrides, as they are stored."""

    async def question(self, request: ComparisonRequest) -> Question:
        resolver, workloads, current_prices = self._resolver, [], {}
        for index, given in enumerate(request.workloads):
            path = f"workloads[{index}]"
            record = await self._workload(given, path)
            workloads.append(await resolver.workload(record, path, request.workload_overrides))
            if price := record.current_price:
                current_prices[index] = await self._current_price(price, path)
        self_hosted = [await self._fleet(c, f"self_hosted[{i}]") for i, c in enumerate(request.self_hosted)]
        hosted = [await self._host(choice, f"hosted[{i}]") for i, choice in enumerate(request.hosted)]
        is_offline = all(workload.volume.is_offline for workload in workloads)
        recurs = all(workload.volume.period == "month" for workload in workloads)
        last_day = month_days(resolver.day, request.horizon.months if request.horizon and recurs else 1)[-1]
        wanted = request.search
        winner = self._before.result.winner if self._before else None
        found = await search(resolver, wanted, last_day, winner, is_offline=is_offline) if wanted else None
        prices = [each.price for each in (*hosted, *(found.hosted if found else ()))]
        return Question(
            terms=request,
            as_of=resolver.day,
            workloads=tuple(workloads),
            self_hosted=tuple(self_hosted),
            hosted=tuple(hosted),
            found=found,
            current_prices=current_prices,
            timelines=await self._timelines(request.horizon.months) if request.horizon else Timelines(),
            gone=dict(self._gone_when_pinned()) | self._gone,
            model_names=await self._model_names(prices),
        )

    async def _model_names(self, prices: Sequence[HostedPrice]) -> dict[str, str]:
        """A name changes no figure, so these models are not among the records that the answer rests on."""
        resolver, names = self._resolver, {}
        for model_id in {split_reference(price.model)[0] for price in prices if price.model}:
            found = await reads.find(await resolver.connect(), MODELS, model_id, None, resolver.day)
            if found and found.value.name:
                names[model_id] = found.value.name
        return names

    async def _workload(self, given: str | WorkloadRecord, path: str) -> WorkloadRecord:
        """Every option's bill rests on a workload, so a retired one is kept as it was."""
        workload, has_ended = await self._standing_or_last(WORKLOADS, given, path)
        if has_ended:
            detail = f"The workload {given} is retired, and is priced as it last was. Replace or remove it."
            self._resolver.warnings.append(Notice(code=Code.RECORD_RETIRED, detail=detail, field=path))
        return workload

    async def _profile(self, given: str | ProfileRecord, field: str) -> Profile:
        record, has_ended = await self._standing_or_last(PROFILES, given, field)
        if has_ended:
            self._gone[field] = f"The profile {given} is retired."
        return await self._resolver.profile(record, field)

    async def _standing_or_last(
        self, collection: Collection[V], given: str | V, field: str
    ) -> tuple[V, bool]:
        """The record and False, or the last version that the scenario pinned and True if it has ended."""
        resolver = self._resolver
        try:
            return await resolver.get(collection, given, field), False
        except InvalidError:
            entries = await resolver.entries_in(self._used_before, collection, str(given))
            begun = [each for each in entries if collection.first_day(each, resolver.day) <= resolver.day]
            if not begun:
                raise
            return resolver.keep_pinned(collection, begun[-1]), True

    async def _current_price(self, given: str | HostedPrice, path: str) -> HostedPrice:
        """A workload is still being paid for when its price ends, so it keeps the last one."""
        price = await self._price(HOSTED_PRICES, given, path, "current_price")
        if cause := self._gone.pop(path, None):
            detail = f"{cause} Today's bill uses its last entry: give the workload a price that is in force."
            warning = Notice(code=Code.STALE_PRICE, detail=detail, field=f"{path}.current_price")
            self._resolver.warnings.append(warning)
        return price

    async def _fleet(self, choice: SelfHostedChoice, path: str) -> AskedFleet:
        peak, peak_overrides = choice.peak_hardware, choice.peak_hardware_overrides
        if peak_overrides and peak is None:
            detail = "name the server whose figures these replace"
            raise InvalidError(detail, field=f"{path}.peak_hardware_overrides")
        return AskedFleet(
            profile=await self._profile(choice.profile, f"{path}.profile"),
            hardware=await self._hardware(choice.hardware, path, "hardware", choice.hardware_overrides),
            peak_hardware=None
            if peak is None
            else await self._hardware(peak, path, "peak_hardware", peak_overrides),
            terms=choice,
        )

    async def _hardware(
        self, given: str | Hardware, path: str, name: str, overrides: Struct | None
    ) -> Hardware:
        price = await self._price(HARDWARE_PRICES, given, path, name, overrides)
        return await self._resolver.hardware(price, f"{path}.{name}")

    async def _host(self, choice: HostedChoice, path: str) -> AskedApi:
        price = await self._price(HOSTED_PRICES, choice.price, path, "price", choice.price_overrides)
        if price.model and not (price.max_context_tokens or price.max_input_tokens):
            with suppress(InvalidError):  # A price may name a model that is not stored, or is retired.
                model_id = split_reference(price.model)[0]
                price = price.held_to(await self._resolver.get(MODELS, model_id, f"{path}.price.model"))
        with within(path):
            return AskedApi(price=price, terms=choice)

    async def _price(
        self, prices: Collection[_Q], given: str | _Q, path: str, name: str, overrides: Struct | None = None
    ) -> _Q:
        field = f"{path}.{name}"
        stored = await self._stored_price(prices, given, path, field)
        earlier = await self._typed_against(prices, given, overrides) if overrides else None
        if earlier and earlier.currency != stored.currency:
            self._gone[path] = (
                f"The {prices.noun} {given} is now in {stored.currency}, and the figures that replace its "
                f"own were typed in {earlier.currency}."
            )
            stored = replace(self._resolver.keep_pinned(prices, earlier), valid_to=None)
        price = overridden_price(stored, overrides, f"{field}_overrides")
        if not isinstance(given, str) or "@" in given:
            self._fixed[field] = price
        elif overrides:
            self._overridden[field] = stored, overrides
        return price

    async def _typed_against(self, prices: Collection[_Q], given: str | _Q, overrides: Struct) -> _Q | None:
        """The entry that the scenario laid these same figures over, if it did."""
        if self._before is None or not isinstance(given, str):
            return None
        typed: list[tuple[object, object]] = []
        for host in self._before.request.hosted:
            typed.append((host.price, host.price_overrides))
        for fleet in self._before.request.self_hosted:
            typed.append((fleet.hardware, fleet.hardware_overrides))
            typed.append((fleet.peak_hardware, fleet.peak_hardware_overrides))
        entries = await self._resolver.entries_in(self._used_before, prices, given)
        return entries[0] if entries and (given, overrides) in typed else None

    async def _stored_price(self, prices: Collection[_Q], given: str | _Q, path: str, field: str) -> _Q:
        """A price that has ended is returned as if it had not, so that its option keeps its name."""
        resolver = self._resolver
        price, has_ended = await self._standing_or_last(prices, given, field)
        if has_ended:
            self._gone[path] = f"The {prices.noun} {given} is not in force on {resolver.day}."
            return replace(price, valid_to=None)
        if self._before and price.valid_to and price.valid_to <= resolver.day:
            self._gone[path] = f"The {prices.noun} ended on {price.valid_to}."
            return replace(price, valid_to=None)
        return price

    def _gone_when_pinned(self) -> Iterator[tuple[str, str]]:
        """A pin finds a retired record as it was, so an option that was gone then must stay so."""
        options = self._before.result.options if self._before else ()
        for reason in (reason for option in options for reason in option.reasons):
            if reason.code == Code.OPTION_GONE and reason.field:
                if reason.field.endswith(".profile"):
                    if PROFILES.name in self._resolver.pinned:
                        yield reason.field, "Its profile was retired when the scenario was saved."
                elif HOSTED_PRICES.name in self._resolver.pinned:
                    yield reason.field, "Its price was not in force when the scenario was saved."

    async def _timelines(self, months: int) -> Timelines:
        resolver, days = self._resolver, month_days(self._resolver.day, months)
        servers = await resolver.timelines(HARDWARE_PRICES, days)
        timelines = Timelines(
            hosted=await resolver.timelines(HOSTED_PRICES, days),
            hardware={
                record_id: [await resolver.hardware(entry, "horizon") for entry in entries]
                for record_id, entries in servers.items()
            },
        )
        overridden = {
            field: overridden_timeline(timelines.entries(stored, field), overrides, f"{field}_overrides")
            for field, (stored, overrides) in self._overridden.items()
        }
        return with_fields(
            timelines, by_field={field: [price] for field, price in self._fixed.items()} | overridden
        )
