"""Why a request cannot run in a replica's memory even alone, and which changes would let it."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from breakeven.capacity.latency import memory, weights
from breakeven.capacity.latency.runtime import GIB
from breakeven.capacity.profile import MeasuredCurve, Precision, Profile
from breakeven.capacity.topology import topology_of
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.values import Notice

_GPU_COUNTS = tuple(2**power for power in range(11))
"""Tensor parallelism needs a count that divides the attention heads, which a power of two usually does."""

_NARROWER_WEIGHTS: tuple[Precision, ...] = ("fp8", "int4")


def misfit(profile: Profile, tokens: float) -> Notice | None:
    """Why the weights, or one request of this many tokens, do not fit. None if they do."""
    return _decode_misfit(profile, tokens) or _prefill_misfit(profile)


def _prefill_misfit(profile: Profile) -> Notice | None:
    """Separate prefill GPUs need their own copy of the weights, unless runs show that they had one."""
    model, gpu, pool = profile.model, profile.accelerator, topology_of(profile).prefill_pool
    if model is None or gpu is None or pool is None or isinstance(profile.curve, MeasuredCurve):
        return None
    weights_gib = weights.weight_bytes(model, weights.weight_precision(profile)) / GIB

    def usable_gib(count: int) -> float:
        return memory.usable_gib(replace(pool, gpus=count, data_parallel_ranks=1), model, gpu)

    if weights_gib < usable_gib(pool.gpus):
        return None
    least = next((count for count in _GPU_COUNTS if weights_gib < usable_gib(count)), None)
    cure = (
        f"Use at least {least:,} prefill GPUs, and add them to the replica's GPUs"
        if least
        else "Use larger GPUs"
    )
    detail = (
        f"The weights take {weights_gib:,.1f} GiB, and the prefill GPUs can use "
        f"{usable_gib(pool.gpus):,.1f}. {cure}."
    )
    return Notice(code=Code.WEIGHTS_DO_NOT_FIT, detail=detail, field="profile.prefill_gpus", minimum=least)


def _decode_misfit(profile: Profile, tokens: float) -> Notice | None:
    budget = memory.kv_budget(profile)
    if budget is None or budget.holds(tokens):
        return None
    is_in_tokens = budget.capacity_tokens == profile.kv_capacity_tokens
    if profile.kv_capacity_gib and profile.model and budget.capacity_tokens and not is_in_tokens:
        needed_gib = profile.kv_capacity_gib * budget.capacity_for(tokens) / budget.capacity_tokens
        least = math.ceil(100 * needed_gib) / 100
        cure = f"Give the engine more memory, for a KV cache of at least {least:,.2f} GiB a GPU"
    elif profile.kv_capacity_tokens:
        needed = math.ceil(budget.capacity_for(tokens))
        cure = f"Give the engine more memory, for a KV cache of at least {needed:,} tokens"
    else:
        cure = "Use " + (", or ".join(_changes_that_fit(profile, tokens)) or "GPUs with more memory")
    if budget.capacity_tokens <= 0 and profile.model and profile.accelerator:
        weights_gib = weights.loaded_weight_bytes(profile, profile.model) / GIB
        usable_gib = memory.usable_gib(profile, profile.model, profile.accelerator)
        detail = (
            f"The weights take {weights_gib:,.1f} GiB of the {usable_gib:,.1f} GiB that a replica can use, "
            f"which leaves no KV cache. {cure}."
        )
        return Notice(code=Code.WEIGHTS_DO_NOT_FIT, detail=detail, field="profile.gpus")
    split = f", split among {budget.ranks:,} ranks" if budget.ranks > 1 else ""
    detail = (
        f"A request of {tokens:,.0f} tokens does not fit in a KV cache of {budget.capacity_tokens:,} tokens"
        f"{split}. {cure}, or send shorter requests."
    )
    return Notice(code=Code.REQUEST_DOES_NOT_FIT, detail=detail, field="workload.input_tokens")


def refuse_misfit(profile: Profile, tokens: float, field: str = "profile") -> None:
    if reason := misfit(profile, tokens):
        raise InvalidError(f"{reason.code}: {reason.detail}", field=field)


def _changes_that_fit(profile: Profile, tokens: float) -> Iterator[str]:
    def fits(changed: Profile) -> bool:
        budget = memory.kv_budget(changed)
        return budget is None or budget.holds(tokens)

    counts = (profile.data_parallel_ranks * count + (profile.prefill_gpus or 0) for count in _GPU_COUNTS)
    if gpus := next((count for count in counts if fits(replace(profile, gpus=count))), None):
        yield f"at least {gpus:,} GPUs a replica"
    if narrower := next((p for p in _NARROWER_WEIGHTS if fits(replace(profile, weight_precision=p))), None):
        yield f"weights in {narrower}"
    if fits(replace(profile, kv_precision="fp8")):
        yield "a KV cache in fp8"
