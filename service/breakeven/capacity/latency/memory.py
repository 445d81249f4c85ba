"""How many requests fit in a replica's KV cache."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from breakeven.capacity.latency import weights
from breakeven.capacity.latency.reached import ReachedLoad, reached_loads
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.runtime import GIB, runtime_gib
from breakeven.capacity.profile import Accelerator, Model, Profile
from breakeven.capacity.topology import topology_of
from breakeven.codes import Code
from breakeven.values import Notice

_TIGHT_ALLOWANCES = 2
"""With less than this many of the runtime's allowance left, an error in it is half of the cache or more."""

_PLAUSIBLE_OVER, _PLAUSIBLE_UNDER = 1.5, 3
"""How many times over or under the estimate a stated capacity may be. Memory can be withheld on purpose."""

_MOST_GPUS_LOGGED = 4
"""The runtime's allowance comes from logs on up to this many GPUs."""

_SPREAD_DEVIATIONS = 2
"""Room kept for varying lengths: a full batch then fits about 98 times in 100."""

_UNLIMITED = 10**10

_LAYERS_UNKNOWN = Notice(
    code=Code.MEMORY_NOT_CHECKED,
    detail="The engine's count of tokens in its KV cache misleads if the model has sliding-window or "
    "recurrent layers. Give the model, so that this can be checked.",
    field="profile.model",
)


@dataclass(frozen=True, kw_only=True)
class KvBudget:
    """A replica's KV cache, in tokens held by every layer, which is how vLLM counts it.

    A request of L tokens, input and output together, takes
    `full × L + sliding × min(L, window) + fixed` out of `capacity_tokens`.
    """

    capacity_tokens: int
    """Zero when the weights leave no room."""
    full: float = 1
    sliding: float = 0
    window: int = 0
    fixed: float = 0
    ranks: int = 1
    """Each data-parallel rank has an equal part of the capacity, and a request runs on one of them."""
    warnings: tuple[Notice, ...] = ()

    def footprint(self, tokens: float) -> float:
        """What one request of this many tokens takes out of `capacity_tokens`."""
        return self.full * tokens + self.sliding * min(tokens, self.window) + self.fixed

    def capacity_for(self, tokens: float) -> float:
        """The least `capacity_tokens` in which a request of this many tokens can run."""
        return self.ranks * self.footprint(tokens)

    def holds(self, tokens: float) -> bool:
        """Whether a request of this many tokens can run, even if only alone."""
        return self.capacity_tokens > 0 and self.capacity_for(tokens) <= self.capacity_tokens

    def held_by(self, load: ReachedLoad) -> float:
        """What a run kept in the cache: its decoding requests, each half way through its answer."""
        return load.decoding * self.footprint(load.input_tokens + load.output_tokens / 2)

    def max_sequences(self, request: MeanRequest, input_cv: float = 0, output_cv: float = 0) -> int:
        """The largest n with n × mean + 2 × √n × deviation ≤ capacity, or 0 if a mean request does not fit.

        For gamma lengths, the bias towards long answers multiplies their mean and their variance alike.
        """
        prompt, output = request.input_tokens, request.output_tokens
        if not self.holds(prompt + output):
            return 0
        bias = request.running_length_bias(output_cv)
        tokens = prompt + output * bias
        deviation = math.hypot(prompt * input_cv, output * output_cv * math.sqrt(bias))
        mean = self.footprint(tokens)
        if mean == 0:
            return _UNLIMITED
        room = _SPREAD_DEVIATIONS * (self.footprint(tokens + deviation) - mean)
        root = 2 * self.capacity_tokens / (room + math.sqrt(room**2 + 4 * mean * self.capacity_tokens))
        count = root**2 if room else self.capacity_tokens / mean
        return max(1, int(min(count * (1 + 1e-12), _UNLIMITED)))


def kv_budget(profile: Profile, request: MeanRequest | None = None) -> KvBudget | None:
    """The stated capacity, or else the estimate, raised to what the profile's runs show. None if unknown.

    Give the request to learn how many like it those runs vouch for, and which of SGLang's pools it fills.
    """
    if stated := _stated_budget(profile, request):
        return stated
    estimate = estimated_budget(profile)
    return estimate and _raised_to_runs(estimate, reached_loads(profile), request)


def estimated_budget(profile: Profile) -> KvBudget | None:
    """Memory × utilization − runtime − weights, over the decode GPUs."""
    model, accelerator = profile.model, profile.accelerator
    if model is None or accelerator is None:
        return None
    usable_bytes = usable_gib(profile, model, accelerator) * GIB
    free_bytes = max(0, usable_bytes - weights.loaded_weight_bytes(profile, model))
    if free_bytes and not topology_of(profile).has_known_pools:
        return None
    free_gib = free_bytes / GIB / profile.decode_gpus
    warnings = precision_warnings(profile) + _runtime_warnings(profile, model, accelerator, free_gib)
    return replace(_budget_of_bytes(profile, model, free_bytes), warnings=warnings)


def usable_gib(profile: Profile, model: Model, accelerator: Accelerator) -> float:
    """The memory of a replica's decode GPUs, after the utilization limit and the runtime's share."""
    allowed = accelerator.memory_gib * profile.gpu_memory_utilization
    return profile.decode_gpus * max(0, allowed - runtime_gib(profile, model, accelerator))


def context_warnings(profile: Profile, tokens: float) -> tuple[Notice, ...]:
    limit = profile.model and profile.model.max_context_tokens
    if not limit or tokens <= limit:
        return ()
    detail = (
        f"A request of {tokens:,.0f} tokens is longer than the model's context of {limit:,}. "
        "The engine will refuse it unless the context is extended."
    )
    return (Notice(code=Code.CONTEXT_TOO_LONG, detail=detail),)


def precision_warnings(profile: Profile) -> tuple[Notice, ...]:
    if profile.weight_precision or (profile.model and profile.model.weight_precision):
        return ()
    detail = "The weights are taken as 16-bit. If they are quantized, give their precision in the profile."
    return (Notice(code=Code.WEIGHT_PRECISION_ASSUMED, detail=detail, field="profile.weight_precision"),)


def kv_copies(model: Model, gpus: int) -> float:
    """Tensor parallelism splits the cache by KV head, so GPUs beyond the heads hold copies."""
    if model.latent_attention:
        return gpus
    return max(1, gpus / model.kv_heads) if model.kv_heads else 1


def kv_scale(profile: Profile) -> float:
    """KV bytes at the profile's precision over KV bytes at 16 bits."""
    return weights.BYTES_PER_VALUE[profile.kv_precision] / 2


def _token_bytes(model: Model, profile: Profile) -> float:
    return (model.kv_bytes_per_token + model.sliding_kv_bytes_per_token) * kv_scale(profile)


def _stated_budget(profile: Profile, request: MeanRequest | None) -> KvBudget | None:
    """An engine's count of tokens outranks its bytes, since it knows how the cache is split and packed.

    The exception is vLLM's count for a model with sliding or recurrent layers, whose meaning has changed
    between versions. Bytes become tokens only if the model, and the GPUs that decode, are known.
    """
    model, tokens, gib = profile.model, profile.kv_capacity_tokens, profile.kv_capacity_gib
    if tokens and profile.engine_family == "sglang":
        return _fullest_pool(profile, tokens, request)
    if gib and model and (_is_hybrid(model) or not tokens) and topology_of(profile).has_known_pools:
        budget = _budget_of_bytes(profile, model, gib * GIB * profile.decode_gpus)
        return replace(budget, warnings=_excess_warnings(profile, gib))
    if tokens is None:
        return None
    if model is None or not _token_bytes(model, profile):
        doubts = (_LAYERS_UNKNOWN,) if gib and model is None else ()
        return KvBudget(capacity_tokens=tokens, ranks=profile.data_parallel_ranks, warnings=doubts)
    warnings = _excess_warnings(profile, gib) if gib else _token_count_warnings(profile, tokens)
    return replace(_budget(profile, model, tokens), warnings=warnings)


def _is_hybrid(model: Model) -> bool:
    return bool(model.sliding_kv_bytes_per_token or model.recurrent_state_bytes)


def _fullest_pool(profile: Profile, tokens: int, request: MeanRequest | None) -> KvBudget:
    """SGLang's pools are fixed and lend nothing, so the one that holds the fewest requests is the limit.

    `tokens` is the pool of the full-attention layers. That of recurrent state limits `max_batch_size`.
    """
    model, ranks = profile.model, profile.data_parallel_ranks
    warnings = _token_count_warnings(profile, tokens) if model and not _is_hybrid(model) else ()
    full = KvBudget(capacity_tokens=tokens, ranks=ranks, warnings=warnings)
    if not (request and profile.kv_sliding_tokens and model and model.sliding_window):
        return full
    sliding = KvBudget(
        capacity_tokens=profile.kv_sliding_tokens, full=0, sliding=1, window=model.sliding_window, ranks=ranks
    )
    return min(full, sliding, key=lambda pool: pool.max_sequences(request))


def _budget_of_bytes(profile: Profile, model: Model, cache_bytes: float) -> KvBudget:
    copies = kv_copies(model, profile.gpus_per_rank)
    return _budget(profile, model, int(cache_bytes / copies / max(1, _token_bytes(model, profile))))


def _budget(profile: Profile, model: Model, capacity_tokens: int) -> KvBudget:
    """Share a token out among the kinds of layer. A model with no attention is counted in bytes."""
    unit = max(1, _token_bytes(model, profile))
    # Recurrent state is split over the GPUs, and never copied.
    copies = kv_copies(model, profile.gpus_per_rank)
    return KvBudget(
        capacity_tokens=capacity_tokens,
        full=model.kv_bytes_per_token * kv_scale(profile) / unit,
        sliding=model.sliding_kv_bytes_per_token * kv_scale(profile) / unit,
        window=model.sliding_window or 0,
        fixed=model.recurrent_state_bytes / copies / unit,
        ranks=profile.data_parallel_ranks,
    )


def _raised_to_runs(
    estimate: KvBudget, loads: Sequence[ReachedLoad], request: MeanRequest | None
) -> KvBudget:
    """A cache is at least as large as what a run kept in it.

    A run's requests were on average half way through their answers, while a budget sets whole requests
    aside. So where the estimate denies a run's load, as many requests fit as would fill that much half way.
    """
    whole = [(load, estimate.footprint(load.input_tokens + load.output_tokens)) for load in loads]
    denied = [(load, each) for load, each in whole if load.decoding * each > estimate.capacity_tokens]
    if not denied:
        return estimate
    held = max(estimate.held_by(load) for load, _ in denied)
    if request:
        prompt, output = request.input_tokens, request.output_tokens
        held *= estimate.footprint(prompt + output) / estimate.footprint(prompt + output / 2)
    capacity = math.ceil(max(held, *(estimate.ranks * each for _, each in denied)))
    if capacity <= estimate.capacity_tokens:
        return estimate
    warnings = tuple(warning for warning in estimate.warnings if warning.code != Code.MEMORY_TIGHT)
    return replace(estimate, capacity_tokens=capacity, warnings=warnings)


def _runtime_warnings(
    profile: Profile, model: Model, accelerator: Accelerator, free_gib: float
) -> tuple[Notice, ...]:
    allowance, found = runtime_gib(profile, model, accelerator), {}
    if 0 < free_gib < _TIGHT_ALLOWANCES * allowance:
        found[Code.MEMORY_TIGHT] = (
            f"Only {free_gib:.1f} GiB a GPU is left for the KV cache, after an estimated {allowance:.1f} "
            "GiB for the runtime. Far fewer requests may fit, or the engine may not start. Use more GPUs "
            "or narrower weights, or give the KV cache's size in GiB from the engine's start-up log."
        )
    if profile.decode_gpus > (_MOST_GPUS_LOGGED if model.vocabulary_size else 2):
        found[Code.KV_CAPACITY_ESTIMATED] = (
            f"KV capacity allows {allowance:.1f} GiB a GPU for the runtime, and a replica of many GPUs can "
            "take several more. Give the KV cache's size in GiB from the engine's start-up log."
        )
    return tuple(
        Notice(code=code, detail=detail, field="profile.kv_capacity_gib") for code, detail in found.items()
    )


def _token_count_warnings(profile: Profile, tokens: int) -> tuple[Notice, ...]:
    estimate = estimated_budget(profile)
    if estimate is None or tokens / _PLAUSIBLE_OVER <= estimate.capacity_tokens <= tokens * _PLAUSIBLE_UNDER:
        return ()
    detail = (
        f"The KV cache is given as {tokens:,} tokens, but these GPUs have room for about "
        f"{estimate.capacity_tokens:,}. For a model with sliding-window or recurrent layers, the count that "
        "an engine logs means something else: give the cache's size in GiB instead. Otherwise check the "
        "number of GPUs, and the precision of the weights and of the cache."
    )
    return (Notice(code=Code.KV_CAPACITY_IMPLAUSIBLE, detail=detail, field="profile.kv_capacity_tokens"),)


def _excess_warnings(profile: Profile, gib: float) -> tuple[Notice, ...]:
    if profile.accelerator is None or gib < profile.accelerator.memory_gib:
        return ()
    detail = (
        f"The KV cache is given as {gib:g} GiB, but one GPU has only {profile.accelerator.memory_gib:g} "
        "GiB. Give the KV memory of one GPU, and not of the whole replica."
    )
    return (Notice(code=Code.KV_CAPACITY_IMPLAUSIBLE, detail=detail, field="profile.kv_capacity_gib"),)
