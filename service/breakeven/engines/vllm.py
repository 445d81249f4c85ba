"""vLLM. Its arguments are defined in `vllm/engine/arg_utils.py`. It exports metrics by default."""

import math

from breakeven.capacity.latency.runtime import SMALL_STEP_TOKENS, default_step_tokens
from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options
from breakeven.engines.metrics import Metrics

RELEASE = "0.36.0"
MEMORY_SHARE = 0.92
"""DEFAULT_GPU_MEMORY_UTILIZATION in its source. Where it can measure what is free, it takes even more."""
KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8"}

METRICS = Metrics(
    prefix="vllm:",
    requests="request_success_total",
    served='finished_reason!~"error|abort"',
    cached_tokens=("prompt_tokens_cached_total", "prefix_cache_hits_total"),
    running="num_requests_running",
    waiting="num_requests_waiting",
    tpot=("request_time_per_output_token_seconds",),
    input_lengths="request_prompt_tokens",
    output_lengths="request_generation_tokens",
)
"""From `vllm/v1/metrics/loggers.py`. Each data-parallel rank has series of its own, told by `engine`."""


def batch_arguments(launch: Launch) -> list[str]:
    step_tokens = _step_tokens(launch)
    return options(
        {
            "--max-num-seqs": launch.requests_per_rank,
            "--enable-chunked-prefill": step_tokens is not None and not launch.embeds,
            "--max-num-batched-tokens": step_tokens,
        }
    )


def _step_tokens(launch: Launch) -> int | None:
    """The size of a step, or None where vLLM must choose it in order to start."""
    stated, gpu = launch.step_tokens_per_rank, launch.profile.accelerator
    default = default_step_tokens(gpu) if gpu else SMALL_STEP_TOKENS
    if launch.embeds and stated and stated < (launch.context_tokens or math.inf):
        stated = None  # An encoder cannot split a prompt over steps, so its step must hold the context.
    if gpu and stated == default == SMALL_STEP_TOKENS:
        stated = None  # It raises this default for a model that needs more, as Gemma 4 does for a video.
    if stated is None and launch.requests_per_rank > default:
        return launch.requests_per_rank  # It refuses a step of fewer tokens than requests.
    return stated


def serve_arguments(launch: Launch) -> list[str]:
    """For embeddings it turns prefix caching on by itself, if the model can use it."""
    profile = launch.profile
    checkpoint, quantizes = launch.checkpoint(can_quantize=True)
    settings: Options = {
        "--tensor-parallel-size": profile.gpus_per_rank,
        "--data-parallel-size": profile.data_parallel_ranks > 1 and profile.data_parallel_ranks,
        "--enable-expert-parallel": profile.expert_parallel,
        "--quantization": quantizes and "fp8_per_tensor",
        "--kv-cache-dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--gpu-memory-utilization": profile.gpu_memory_utilization,
        "--max-model-len": launch.context_tokens or "auto",
        "--enable-prefix-caching": profile.prefix_caching and not launch.embeds,
        "--no-enable-prefix-caching": not profile.prefix_caching,
        "--enable-prompt-tokens-details": not launch.embeds,
        "--runner": launch.embeds and "pooling",
    }
    return ["vllm", "serve", checkpoint, *options(settings), *batch_arguments(launch)]
