"""vLLM."""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options
from breakeven.engines.metrics import Metrics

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
    return options(
        {
            "--max-num-seqs": launch.requests_per_rank,
            "--enable-chunked-prefill": launch.step_tokens_per_rank is not None,
            "--max-num-batched-tokens": launch.step_tokens_per_rank,
        }
    )


def serve_arguments(launch: Launch) -> list[str]:
    profile = launch.profile
    checkpoint, quantizes = launch.checkpoint(can_quantize=True)
    settings: Options = {
        "--tensor-parallel-size": profile.gpus_per_rank,
        "--data-parallel-size": profile.data_parallel_ranks > 1 and profile.data_parallel_ranks,
        "--quantization": quantizes and "fp8",
        "--kv-cache-dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--gpu-memory-utilization": profile.gpu_memory_utilization,
        "--max-model-len": launch.context_tokens,
        "--enable-prefix-caching": profile.prefix_caching,
        "--no-enable-prefix-caching": not profile.prefix_caching,
        "--runner": launch.embeds and "pooling",
    }
    return ["vllm", "serve", checkpoint, *options(settings), *batch_arguments(launch)]
