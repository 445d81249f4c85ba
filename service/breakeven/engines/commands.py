"""An answer as lines for a shell: the batch size in each engine's flags, and the commands that start and
measure a replica. Arguments are quoted here, and nowhere else."""

import bisect
import math
import shlex
from collections.abc import Sequence

from scipy.special import gammainccinv

from breakeven.capacity.estimates import EngineFlags, Estimate
from breakeven.capacity.latency.memory import KvBudget, kv_budget, kv_scale
from breakeven.capacity.latency.weights import weight_precision
from breakeven.capacity.profile import Profile
from breakeven.capacity.topology import topology_of
from breakeven.capacity.workload import Workload
from breakeven.engines import ENGINES, llama_cpp, sglang, triton, trtllm, vllm
from breakeven.engines.launch import Launch, Options, options
from breakeven.values import Versioned

_PORT = 8001
"""Engines default to 8000, where this service may be listening."""

_CONTEXT_STEP = 1024
_CACHE_SHARE = 0.9
"""vLLM does not start unless its cache holds a whole context, and the cache's size is known only roughly."""
_SPARE_DEVIATIONS = 6
"""Where lengths are exponential, one request in a thousand is this many deviations above the mean."""
_LENGTH_FIELDS = (
    *("input_tokens", "input_tokens_cv", "max_input_tokens", "cache_read_tokens"),
    *("output_tokens", "output_tokens_cv", "max_output_tokens"),
)


def serve_command(profile: Profile, workloads: Sequence[Workload], batch_size: int) -> str | None:
    """A line for the profile's own engine, and for vLLM if it names none.

    None where no one line does it: for static batches, separate prefill servers, another engine, or a
    setup that the engine has no flags for.
    """
    engine = ENGINES.get(profile.engine_family or "vllm")
    if engine is None or profile.batching == "static" or not topology_of(profile).is_one_server:
        return None
    if kv_scale(profile) < 1 and profile.kv_precision not in engine.KV_CACHE_TYPES:
        return None
    arguments = engine.serve_arguments(_launch(profile, workloads, batch_size))
    return shlex.join([*arguments, "--port", str(_PORT)]) if arguments else None


def engine_flags(
    profile: Profile, workload: Workload, chosen: Estimate, max_wait_ms: float | None
) -> EngineFlags | None:
    """There are none for a disaggregated profile, whose prefill and decode servers each have their
    own settings."""
    if not topology_of(profile).is_one_server:
        return None
    launch = _launch(profile, [workload], chosen.batch_size)
    slots = llama_cpp.batch_arguments(launch)
    window_ms = _window_ms(workload, chosen, max_wait_ms) if profile.batching == "static" else None
    return EngineFlags(
        vllm=shlex.join(vllm.batch_arguments(launch)),
        sglang=shlex.join(sglang.batch_arguments(launch)),
        trtllm=shlex.join(trtllm.batch_arguments(launch)),
        llama_cpp=shlex.join(slots) if slots else None,
        triton=triton.config_lines(chosen.batch_size, window_ms),
    )


def measure_command(profile: Profile, workload: Workload, batch_size: int, profile_id: str) -> str:
    """Measure the server that `serve_command` starts, and store the result under this id."""
    settings: Options = {
        "--id": profile_id,
        "--gpus": profile.gpus,
        "--model": _stored_id(profile.model),
        "--accelerator": _stored_id(profile.accelerator),
        "--weight-precision": weight_precision(profile),
        "--kv-precision": profile.kv_precision != "bf16" and profile.kv_precision,
        "--max-batch-size": batch_size,
        "--max-batched-tokens": profile.max_batched_tokens,
        "--prefix-caching": profile.prefix_caching,
        "--gpu-memory-utilization": profile.gpu_memory_utilization,
        "--kv-capacity-tokens": profile.kv_capacity_tokens,
        "--kv-capacity-gib": profile.kv_capacity_gib,
        "--data-parallel-ranks": profile.data_parallel_ranks > 1 and profile.data_parallel_ranks,
        "--data-parallel-attention": profile.data_parallel_attention,
        "--expert-parallel": profile.expert_parallel,
        "--checkpoint": profile.checkpoint,
        "--workload": _stored_id(workload),
    }
    # A stored workload's lengths are spelled out too, since the question may have changed them.
    for field in _LENGTH_FIELDS:
        if (value := getattr(workload, field)) or field == "output_tokens":
            settings[f"--{field.replace('_', '-')}"] = value
    return shlex.join(["breakeven", "measure", f"http://localhost:{_PORT}/v1", *options(settings)])


def _stored_id(record: Versioned | None) -> str | None:
    return record.id if record and record.version else None


def _launch(profile: Profile, workloads: Sequence[Workload], batch_size: int) -> Launch:
    budget = kv_budget(profile)
    context_tokens = _context_tokens(profile, workloads, budget)
    cache_tokens = _cache_tokens(budget, batch_size) if budget else _room_for(workloads, batch_size)
    return Launch(
        profile=profile,
        batch_size=batch_size,
        context_tokens=context_tokens,
        cache_tokens=min(cache_tokens, batch_size * (context_tokens or cache_tokens)),
        embeds=all(workload.request_shape.is_embedding for workload in workloads),
    )


def _context_tokens(profile: Profile, workloads: Sequence[Workload], budget: KvBudget | None) -> int | None:
    """The least of the model's context, the longest request that the workloads allow, and what the cache
    holds. None if the first two are unknown, since an engine refuses more than the model's context."""
    model_context = (profile.model and profile.model.max_context_tokens) or math.inf
    longest = min(model_context, max(map(_longest_allowed, workloads)))
    if longest == math.inf:
        return None
    if budget is None:
        return int(longest)
    lengths = range(1, int(longest) + 1)
    held = bisect.bisect_right(lengths, _CACHE_SHARE * budget.capacity_tokens, key=budget.capacity_for)
    mean = math.ceil(max(workload.input_tokens + workload.output_tokens for workload in workloads))
    return max(held, min(mean, int(longest)))


def _longest_allowed(workload: Workload) -> float:
    """Its bounds, rounded up to leave room for a chat template. A spread is no bound."""
    output_tokens = 0 if workload.request_shape.is_embedding else workload.max_output_tokens
    if workload.max_input_tokens is None or output_tokens is None:
        return math.inf
    return _CONTEXT_STEP * ((workload.max_input_tokens + output_tokens) // _CONTEXT_STEP + 1)


def _cache_tokens(budget: KvBudget, slots: int) -> int:
    """The most tokens that the slots can hold together in the memory that was priced.

    Sliding layers keep at most a window for each slot, and recurrent layers a state for each.
    """

    def footprint(tokens: int) -> float:
        windows = min(tokens, slots * budget.window)
        return budget.full * tokens + budget.sliding * windows + budget.fixed * slots

    return max(1, bisect.bisect_right(range(1, 2**31), float(budget.capacity_tokens), key=footprint))


def _room_for(workloads: Sequence[Workload], slots: int) -> int:
    """Where memory is unknown: a full batch of mean requests, and room for their lengths to vary."""
    mean = max(workload.input_tokens + workload.output_tokens for workload in workloads)
    cv = max(1, *(max(workload.input_tokens_cv, workload.output_tokens_cv) for workload in workloads))
    return _CONTEXT_STEP * math.ceil(
        mean * (slots + _SPARE_DEVIATIONS * cv * math.sqrt(slots)) / _CONTEXT_STEP
    )


def _window_ms(workload: Workload, chosen: Estimate, max_wait_ms: float | None) -> float:
    """Triton needs a limit on the wait. If none is given, it is the time in which 99% of batches fill, when
    arrivals are Poisson."""
    if max_wait_ms is not None or chosen.batch_size == 1:
        return max_wait_ms or 0
    return 1000 * float(gammainccinv(chosen.batch_size - 1, 0.01)) * chosen.replicas / workload.peak_rate
