"""What an answer rests on: its records, its assumptions and the release."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from breakeven import __version__
from breakeven.capacity.conversations import USUAL_THINK_TIME_S
from breakeven.capacity.estimates import EstimateAnswer
from breakeven.capacity.prefill_split import needs_a_split
from breakeven.capacity.profile import Profile
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.workload import TYPICAL, Workload
from breakeven.catalog.records import ProfileRecord
from breakeven.errors import InvalidError
from breakeven.schemas import field_path
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import Resolver
from breakeven.values import Answer, Assumption

_A = TypeVar("_A", bound=Answer | EstimateAnswer)

_MAY_BE_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")
"""In MessagePack, a float whose exponent is all ones. It is far quicker to find than `json` is to run."""


def with_provenance(
    answer: _A, context: Context, resolver: Resolver, assumptions: Iterable[Assumption]
) -> _A:
    try:
        # JSON has no infinity, and would pass one off as null.
        if _MAY_BE_NOT_FINITE.search(msgspec.msgpack.encode(answer)):
            json.dumps(msgspec.to_builtins(answer), allow_nan=False)
    except ValueError as error:
        raise InvalidError("these figures overflow together: check their units") from error
    return msgspec.structs.replace(
        answer,
        warnings=(*resolver.warnings, *answer.warnings),
        records=resolver.records,
        service_version=__version__,
        assumptions=tuple(assumed for assumed in assumptions if _is_listed(assumed, context)),
    )


def _is_listed(assumed: Assumption, context: Context) -> bool:
    """What the request states is no assumption, except a think time of 0, which is not taken at its word."""
    return not context.stated(assumed.field) or assumed.field.endswith(".think_time_s")


@cache
def _defaults(shape: type[Struct]) -> dict[str, Any]:
    return {field.name: field.default for field in msgspec.structs.fields(shape)}


def defaults_used(path: str, value: Struct, *fields: str) -> Iterator[Assumption]:
    """An assumption for each of these fields that holds its default."""
    for field in fields:
        held = getattr(value, field)
        if held == _defaults(type(value))[field]:
            shown = float(held) if isinstance(held, Decimal) else None if held == () else held
            yield Assumption(field=field_path(filter(None, (path, field))), value=shown)


def assumed_of_traffic(path: str, workload: Workload) -> Iterator[Assumption]:
    """How requests vary and arrive. A trace leaves none of that to be assumed."""
    for name in workload.assumptions:
        value = "a typical day, peaking at 1.7 times its mean" if name == "hourly_shape" else TYPICAL[name]
        yield Assumption(field=f"{path}.{name}", value=value)
    if workload.conversation_tokens and not workload.think_time_s:
        yield Assumption(field=f"{path}.think_time_s", value=USUAL_THINK_TIME_S)
    if workload.trace is None:
        yield from defaults_used(path, workload, "input_tokens_cv", "output_tokens_cv", "arrival_cv")


def assumed_of_workload(path: str, workload: Workload) -> Iterator[Assumption]:
    yield from assumed_of_traffic(path, workload)
    yield from defaults_used(path, workload, "hourly_shape", "peak_factor", "kind", "slo")
    if workload.kind == "agent":
        yield from defaults_used(path, workload, "steps")
    if workload.slo is not None:
        yield from defaults_used(f"{path}.slo", workload.slo, "percentile")


def assumed_of_profile(path: str, given: str | ProfileRecord, profile: Profile) -> Iterator[Assumption]:
    if isinstance(given, ProfileRecord):
        yield from defaults_used(path, profile, "gpus", "batching")
    if (
        profile.kv_capacity_tokens is None
        and profile.kv_capacity_gib is None
        and profile.model
        and profile.accelerator
    ):
        yield from defaults_used(path, profile, "kv_precision", "gpu_memory_utilization")


def assumed_split(path: str, profile: Profile, workload: Workload) -> Iterator[Assumption]:
    """The GPUs that were given to prefill, if the profile left that open."""
    if needs_a_split(profile):
        yield Assumption(field=f"{path}.prefill_gpus", value=Replica(profile, workload).profile.prefill_gpus)
