"""Looking through the catalog for every way to run a model."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace as with_fields
from datetime import date
from functools import reduce
from operator import add

from msgspec.structs import replace

from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Profile
from breakeven.catalog.collections import (
    ACCELERATORS,
    HARDWARE_PRICES,
    HOSTED_PRICES,
    MODELS,
    PROFILES,
    Collection,
    V,
)
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.comparison import Option
from breakeven.errors import InvalidError
from breakeven.planning.candidates import (
    EarlierWinner,
    ModelRecords,
    Search,
    SearchCandidates,
    needs_estimates,
)
from breakeven.planning.estimated_setups import GPU_COUNTS
from breakeven.planning.machines import contending_servers, servers_for
from breakeven.store import reads
from breakeven.usecases.resolver import Resolver
from breakeven.values import split_reference

_FIELD = "search.model"
_PAGE = 1000
_MAX_POINTS = 100_000
"""This limits what one search loads into memory and fits. A profile counts for at least `_LEAST_POINTS`."""
_LEAST_POINTS = 50


async def search(
    resolver: Resolver, wanted: Search, last_day: date, earlier_winner: Option | None, *, is_offline: bool
) -> SearchCandidates:
    """Look up each model's profiles, the servers that could run it, and its hosts.

    A host's offer must still be sold on `last_day`, which prices the horizon's last month.
    `is_offline` says whether all of the work is.
    """
    found = [await resolver.get(MODELS, reference, field) for reference, field in wanted.models.items()]
    priced = await _servers_by_accelerator(resolver, wanted, is_offline)
    models = {model.id: model for model in found}.values()
    records = [await _records(resolver, wanted, model, priced, last_day) for model in models]
    candidates = reduce(add, [each.candidates() for each in records])
    if not (earlier_winner and earlier_winner.found_by_search):
        return candidates
    servers = await _server_of(resolver, earlier_winner, wanted, is_offline)
    gpus = [
        gpu
        for gpu_id in servers
        if earlier_winner.basis == "estimated" and (gpu := await _accelerator(resolver, gpu_id, ()))
    ]
    among = reduce(
        add, [with_fields(each, servers=servers, to_estimate=gpus).candidates() for each in records]
    )
    return with_fields(candidates, earlier_winner=EarlierWinner(earlier_winner.name, among))


async def _server_of(
    resolver: Resolver, option: Option, wanted: Search, is_offline: bool
) -> dict[str, list[Hardware]]:
    """A fleet's server as it is now priced, by the id of its accelerator, if the search still allows it."""
    price_id, pinned = _target(option.price), resolver.pinned.get(HARDWARE_PRICES.name)
    if option.kind != "self_hosted" or price_id is None or (pinned is not None and price_id not in pinned):
        return {}
    try:
        server = await resolver.hardware(price_id, _FIELD)
    except InvalidError:
        return {}  # It has been retired, or has ended.
    gpu_id = server.accelerator.id if isinstance(server.accelerator, Accelerator) else None
    is_allowed = wanted.allows_accelerator(gpu_id) and wanted.allows_server(server, is_offline=is_offline)
    return {gpu_id: [server]} if gpu_id and is_allowed else {}


async def _records(
    resolver: Resolver, wanted: Search, model: Model, priced: Mapping[str, list[Hardware]], last_day: date
) -> ModelRecords:
    named = [
        await resolver.get(ACCELERATORS, reference, f"search.accelerators[{index}]")
        for index, reference in enumerate(wanted.accelerators or ())
    ]
    profiles = await _profiles_of(resolver, str(model.id))
    if (twin := _target(model.shares_profiles_with)) and twin != model.id:
        profiles += [_as_profile_of(model, profile) for profile in await _profiles_of(resolver, twin)]
    is_estimating = needs_estimates(wanted, profiles, priced)
    servers = {
        gpu_id: [await resolver.hardware(resolver.note(HARDWARE_PRICES, server), _FIELD) for server in usable]
        for gpu_id, each in priced.items()
        if (usable := _usable(each, _replica_sizes(gpu_id, profiles, is_estimating)))
    }
    to_estimate = [
        gpu for gpu_id in servers if is_estimating and (gpu := await _accelerator(resolver, gpu_id, named))
    ]
    prices = [
        resolver.note(HOSTED_PRICES, price)
        async for price in _linked(resolver, HOSTED_PRICES, "model", str(model.id))
        if price.is_sold_on(last_day)
    ]
    records = ModelRecords(
        search=wanted,
        model=model,
        day=resolver.day,
        profiles=profiles,
        servers=servers,
        to_estimate=to_estimate,
        prices=prices,
    )
    resolver.warnings.extend(records.warnings())
    return records


async def _profiles_of(resolver: Resolver, model_id: str) -> list[Profile]:
    profiles, points = [], 0
    async for record in _linked(resolver, PROFILES, "model", model_id):
        points += max(
            _LEAST_POINTS, len(record.curve.points) if isinstance(record.curve, MeasuredCurve) else 0
        )
        if points > _MAX_POINTS:
            detail = (
                f"the profiles of {model_id} are too many to search, at over {_MAX_POINTS:,} points or "
                f"{_MAX_POINTS // _LEAST_POINTS:,} profiles: retire some, or list the options yourself"
            )
            raise InvalidError(detail, field=_FIELD)
        profiles.append(await resolver.profile(resolver.note(PROFILES, record), _FIELD))
    return profiles


def _as_profile_of(model: Model, profile: Profile) -> Profile:
    """Another model's measurements, without the name and the checkpoint that belong to that model."""
    return replace(profile, model=model, name=None, checkpoint=None)


def _replica_sizes(gpu_id: str, profiles: Sequence[Profile], is_estimating: bool) -> set[int]:
    stored = {each.gpus for each in profiles if each.accelerator and each.accelerator.id == gpu_id}
    return stored.union(GPU_COUNTS) if is_estimating else stored


def _usable(servers: Sequence[Hardware], replica_sizes: set[int]) -> list[Hardware]:
    """Those that some replica would be tried on. Only they are among the records that an answer rests on."""
    tried = {server.id for gpus in replica_sizes for server in servers_for(gpus, servers)}
    return [server for server in servers if server.id in tried]


async def _servers_by_accelerator(
    resolver: Resolver, wanted: Search, is_offline: bool
) -> dict[str, list[Hardware]]:
    """The servers that pass the filters and could win. The rest are dropped as they are read."""
    servers: dict[str, list[Hardware]] = {}
    async for server in _in_force(resolver, HARDWARE_PRICES, reads.Filter()):
        gpu_id = _target(server.accelerator)
        if (
            gpu_id
            and wanted.allows_accelerator(gpu_id)
            and wanted.allows_server(server, is_offline=is_offline)
        ):
            alike = servers.setdefault(gpu_id, [])
            alike.append(server)
            if len(alike) % _PAGE == 0:
                servers[gpu_id] = contending_servers(alike)
    return {gpu_id: contending_servers(each) for gpu_id, each in servers.items()}


async def _accelerator(resolver: Resolver, gpu_id: str, named: Sequence[Accelerator]) -> Accelerator | None:
    """The version that the search names, or else today's, which may have figures that a price's lacks."""
    if given := next((gpu for gpu in named if gpu.id == gpu_id), None):
        return given
    try:
        return await resolver.get(ACCELERATORS, gpu_id, _FIELD)
    except InvalidError:
        return None  # It has been retired.


async def _linked(resolver: Resolver, collection: Collection[V], field: str, target: str) -> AsyncIterator[V]:
    """The records whose `field` refers to `target`."""
    async for value in _in_force(resolver, collection, reads.Filter({field: target})):
        if _target(getattr(value, field)) == target:
            yield value


async def _in_force(resolver: Resolver, collection: Collection[V], wanted: reads.Filter) -> AsyncIterator[V]:
    """At least the records that `wanted` matches. A saved scenario searches only what it pinned."""
    if (pinned := resolver.pinned.get(collection.name)) is not None:
        for record_id in pinned:
            yield await resolver.get(collection, record_id, _FIELD)
        return
    after: str | None = ""
    while after is not None:
        page = await reads.page(await resolver.connect(), collection, wanted, resolver.day, after, _PAGE)
        for value in page.items:
            yield value
        after = page.last


def _target(link: object) -> str | None:
    """The id that a field refers to. None for a value that is given inline."""
    return split_reference(link)[0] if isinstance(link, str) else None
