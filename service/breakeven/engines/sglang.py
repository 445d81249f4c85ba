"""SGLang. Its arguments are defined in `sglang/srt/arg_groups/fields/`.

With data-parallel attention it takes totals, which it divides among the ranks itself.
"""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options
from breakeven.engines.metrics import Metrics

RELEASE = "1.0.1"
KV_CACHE_TYPES: dict[Precision, str] = {"fp8": "fp8_e4m3"}

METRICS = Metrics(
    prefix="sglang:",
    requests="num_requests_total",
    cached_tokens=("cached_tokens_total",),
    running="num_running_reqs",
    waiting="num_queue_reqs",
    tpot=("request_time_per_output_token_seconds",),
    input_lengths="prompt_tokens_histogram",
    output_lengths="generation_tokens_histogram",
    streamed='is_streaming!="false"',
    repeated_by=("tp_rank", "pp_rank", "moe_ep_rank", "priority"),
)
"""From `sglang/srt/observability/metrics_collector.py`.

An answer that is not streamed leaves the scheduler 50 tokens at a time, so its first token is timed late.
With data-parallel attention each `dp_rank` reports under another `tp_rank`, so rank 0 alone would miss the
others. The gauges by `priority` stand beside their total, which is the largest.
"""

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
    tensor_gpus = profile.gpus if profile.data_parallel_attention else profile.gpus_per_rank
    settings: Options = {
        "--model-path": checkpoint,
        "--tp-size": tensor_gpus,
        "--attn-dp-size" if profile.data_parallel_attention else "--dp-size": ranks > 1 and ranks,
        "--ep-size": profile.expert_parallel and tensor_gpus,
        "--quantization": quantizes and "fp8",
        "--kv-cache-dtype": KV_CACHE_TYPES.get(profile.kv_precision),
        "--context-length": launch.context_tokens,
        "--disable-radix-cache": not profile.prefix_caching,
        "--enable-cache-report": not launch.embeds,
        "--enable-metrics": True,
        "--is-embedding": launch.embeds,
    }
    return ["sglang", "serve", *options(settings), *batch_arguments(launch)]
