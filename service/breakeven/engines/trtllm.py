"""TensorRT-LLM."""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options
from breakeven.engines.metrics import Metrics

KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8"}

METRICS = Metrics(
    prefix="trtllm_",
    requests="request_success_total",
    served='finished_reason!~"error|abort|cancelled"',
    cached_tokens=("prompt_cached_tokens_total",),
    running="num_requests_running",
    waiting="num_requests_waiting",
    tpot=("time_per_output_token_seconds",),
)
"""From `tensorrt_llm/metrics/collector.py`. The gauges exist only with `enable_iter_perf_stats`."""


def batch_arguments(launch: Launch) -> list[str]:
    return options(
        {
            "--max_batch_size": launch.requests_per_rank,
            "--enable_chunked_prefill": launch.step_tokens_per_rank is not None,
            "--max_num_tokens": launch.step_tokens_per_rank,
        }
    )


def serve_arguments(launch: Launch) -> list[str]:
    """Without chunked prefill, a step must have room for the longest prompt beside the running requests."""
    profile = launch.profile
    checkpoint, _ = launch.checkpoint(can_quantize=False)
    settings: Options = {
        "--tp_size": profile.gpus,
        "--enable_attention_dp": profile.data_parallel_ranks > 1,
        "--kv_cache_dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--max_seq_len": launch.context_tokens,
        "--max_num_tokens": profile.max_batched_tokens is None and launch.context_tokens + launch.batch_size,
    }
    return ["trtllm-serve", checkpoint, *options(settings), *batch_arguments(launch)]
