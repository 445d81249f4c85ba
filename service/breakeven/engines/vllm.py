"""vLLM."""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options

KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8"}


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
