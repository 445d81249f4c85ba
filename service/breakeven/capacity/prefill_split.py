"""How to share a disaggregated roofline's GPUs between prefill and decode, when its profile does not say."""

import numpy as np
from msgspec.structs import replace

from breakeven.capacity.curves import timing_of
from breakeven.capacity.latency.memory import kv_budget
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.profile import Profile, RooflineCurve
from breakeven.capacity.topology import topology_of
from breakeven.capacity.workload import Slo
from breakeven.values import MAX_BATCH_SIZE

_MOST_SPLITS = 32


def needs_a_split(profile: Profile) -> bool:
    return isinstance(profile.curve, RooflineCurve) and not topology_of(profile).has_known_pools


def with_prefill_split(profile: Profile, request: MeanRequest, slo: Slo | None = None) -> Profile:
    """The profile with the `prefill_gpus` that serve the most requests. A lone GPU does both jobs."""
    if not needs_a_split(profile):
        return profile
    if profile.gpus == 1:
        return replace(profile, topology="colocated")
    counts = np.unique(np.linspace(1, profile.gpus - 1, _MOST_SPLITS).round()).astype(int).tolist()
    splits = (replace(profile, prefill_gpus=count) for count in counts)
    return max(splits, key=lambda split: _requests_per_ms(split, request, slo))


def _requests_per_ms(split: Profile, request: MeanRequest, slo: Slo | None) -> float:
    """What the slower pool serves, with the largest batch that memory and the limit on TPOT allow."""
    prefill_pool = topology_of(split).prefill_pool
    prefill_memory, decode_memory = prefill_pool and kv_budget(prefill_pool), kv_budget(split)
    largest = min(
        split.max_batch_size or MAX_BATCH_SIZE,
        decode_memory.max_sequences(request) if decode_memory else MAX_BATCH_SIZE,
    )
    if not largest or (
        prefill_memory and not split.kv_capacity_tokens and not prefill_memory.holds(request.input_tokens)
    ):
        return 0
    timing, n = timing_of(split, request), np.geomspace(1, largest, 64)
    if slo and slo.tpot_ms and request.decode_steps:
        n = n[: max(1, np.count_nonzero(timing.decode_ms(n) / request.decode_steps <= slo.tpot_ms))]
    return min(float((n / timing.latency_ms(n)).max()), 1 / timing.step_costs(1).pool_prefill_ms)
