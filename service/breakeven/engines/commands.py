"""An answer as lines for a shell: the batch size in each engine's flags, and the commands that start and
measure a replica. Arguments are quoted here, and nowhere else."""

import bisect
import math
import shlex
from collections.abc import Sequence

import numpy as np
from scipy.special import gammainccinv

from breakeven.capacity.estimates import EngineFlags, Estimate
from breakeven.capacity.latency.memory import kv_budget, kv_scale
from breakeven.capacity.latency.weights import weight_precision
from breakeven.capacity.profile import Profile
from breakeven.capacity.simulation.sampling import TypicalSampler
from breakeven.capacity.simulation.traffic import traffic_of
from breakeven.capacity.topology import topology_of
from breakeven.capacity.workload import Workload
from breakeven.engines import ENGINES, llama_cpp, sglang, triton, trtllm, vllm
from breakeven.engines.launch import Launch, Options, options
from breakeven.values import Versioned

_PORT = 8001
"""Engines default to 8000, where this service may be listening."""

_RARE = 0.001
"""Prompts and answers longer than all but this share are left for the engine to refuse."""
_CONTEXT_STEP = 1024


def serve_command(profile: Profile, workloads: Sequence[Workload], batch_size: int) -> str | None:
    """A line for the profile's own engine, and for vLLM if it names none.

    None where no one line does it: for static batches, separate prefill servers, another engine, or a
    narrow KV cache for which no flag is known.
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
        "--workload": _stored_id(workload),
    }
    if not _stored_id(workload):
        settings |= {
            "--input-tokens": round(workload.input_tokens),
            "--output-tokens": round(workload.output_tokens),
            "--input-tokens-cv": workload.input_tokens_cv or None,
            "--output-tokens-cv": workload.output_tokens_cv or None,
            "--cache-read-tokens": workload.cache_read_tokens or None,
        }
    return shlex.join(["breakeven", "measure", f"http://localhost:{_PORT}/v1", *options(settings)])


def _stored_id(record: Versioned | None) -> str | None:
    return record.id if record and record.version else None


def _launch(profile: Profile, workloads: Sequence[Workload], batch_size: int) -> Launch:
    return Launch(
        profile=profile,
        batch_size=batch_size,
        context_tokens=_context_tokens(profile, workloads),
        embeds=all(workload.request_shape.is_embedding for workload in workloads),
    )


def _context_tokens(profile: Profile, workloads: Sequence[Workload]) -> int:
    """Room for the longest requests. An engine does not start with more than its model or cache holds."""
    traffics = [traffic_of(workload, TypicalSampler()) for workload in workloads]
    longest = max(t.longest_input(_RARE) + float(t.longest_outputs(np.array([_RARE]))[0]) for t in traffics)
    tokens = _CONTEXT_STEP * math.ceil((longest + 1) / _CONTEXT_STEP)
    if profile.model and profile.model.max_context_tokens:
        tokens = min(tokens, profile.model.max_context_tokens)
    if budget := kv_budget(profile):
        capacity = float(budget.capacity_tokens)
        tokens = bisect.bisect_right(range(1, tokens + 1), capacity, key=budget.capacity_for)
    return max(1, tokens)


def _window_ms(workload: Workload, chosen: Estimate, max_wait_ms: float | None) -> float:
    """Triton needs a limit on the wait. If none is given, it is the time in which 99% of batches fill, when
    arrivals are Poisson."""
    if max_wait_ms is not None or chosen.batch_size == 1:
        return max_wait_ms or 0
    return 1000 * float(gammainccinv(chosen.batch_size - 1, 0.01)) * chosen.replicas / workload.peak_rate
