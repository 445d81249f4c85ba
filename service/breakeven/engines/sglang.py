"""SGLang. With data-parallel attention it takes totals, which it divides among the ranks itself."""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options

KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8_e4m3"}

_PAGE_TOKENS = 64
"""SGLang wants a chunk of whole pages, and its attention kernels use pages of up to this size."""


def batch_arguments(launch: Launch) -> list[str]:
    profile, tokens = launch.profile, launch.step_tokens_per_rank
    ranks = profile.data_parallel_ranks if profile.data_parallel_attention else 1
    return options(
        {
            "--max-running-requests": launch.requests_per_rank * ranks,
            "--chunked-prefill-size": tokens and (tokens - tokens % _PAGE_TOKENS or tokens) * ranks,
        }
    )


def serve_arguments(launch: Launch) -> list[str]:
    profile, ranks = launch.profile, launch.profile.data_parallel_ranks
    checkpoint, quantizes = launch.checkpoint(can_quantize=True)
    settings: Options = {
        "--model-path": checkpoint,
        "--tp-size": profile.gpus if profile.data_parallel_attention else profile.gpus_per_rank,
        "--dp-size": ranks > 1 and ranks,
        "--enable-dp-attention": ranks > 1 and profile.data_parallel_attention,
        "--quantization": quantizes and "fp8",
        "--kv-cache-dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--context-length": launch.context_tokens,
        "--disable-radix-cache": not profile.prefix_caching,
        "--is-embedding": launch.embeds,
    }
    return ["python", "-m", "sglang.launch_server", *options(settings), *batch_arguments(launch)]
