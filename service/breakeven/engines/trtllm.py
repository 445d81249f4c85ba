"""TensorRT-LLM. Its arguments are defined in `tensorrt_llm/commands/serve.py`."""

import json

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options
from breakeven.engines.metrics import Metrics

RELEASE = "main at 000f4ba"
KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8", "nvfp4": "nvfp4"}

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


_DEFAULT_STEP_TOKENS = 8192


def batch_arguments(launch: Launch) -> list[str]:
    return options(
        {
            "--max_batch_size": launch.requests_per_rank,
            "--enable_chunked_prefill": not launch.embeds,  # Or it refuses a prompt longer than a step.
            "--max_num_tokens": launch.step_tokens_per_rank,
        }
    )


def serve_arguments(launch: Launch) -> list[str] | None:
    """With data-parallel attention each GPU is a rank, so it cannot run ranks of several GPUs."""
    profile = launch.profile
    checkpoint, _ = launch.checkpoint(can_quantize=False)
    if launch.embeds:
        return _embedding_arguments(launch, checkpoint)
    if profile.data_parallel_ranks not in (1, profile.gpus):
        return None
    settings: Options = {
        "--tp_size": profile.gpus,
        "--ep_size": profile.expert_parallel and profile.gpus,
        "--enable_attention_dp": profile.data_parallel_ranks > 1,
        "--kv_cache_dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--max_seq_len": launch.context_tokens,
    }
    without_a_flag = {
        # Unpadded, only batches of 1 to 32, 64 and 128 run as CUDA graphs, and the rest are far slower.
        "cuda_graph_config.enable_padding": True,
        "cuda_graph_config.max_batch_size": launch.requests_per_rank,
        "kv_cache_config.enable_block_reuse": profile.prefix_caching,
        # These two export its metrics.
        "return_perf_metrics": True,
        "enable_iter_perf_stats": True,
    }
    arguments = ["trtllm-serve", checkpoint, *options(settings), *batch_arguments(launch)]
    for path, value in without_a_flag.items():
        arguments += ["--set", f"{path}={json.dumps(value)}"]
    return arguments


def _embedding_arguments(launch: Launch, checkpoint: str) -> list[str] | None:
    """That server runs on one GPU only. It computes a prompt in one step, which is thus its context."""
    if launch.profile.gpus > 1:
        return None
    step_tokens = max(launch.step_tokens_per_rank or _DEFAULT_STEP_TOKENS, launch.context_tokens or 0)
    settings: Options = {"--max_batch_size": launch.batch_size, "--max_num_tokens": step_tokens}
    return ["trtllm-serve", "embeddings", checkpoint, *options(settings)]
