"""llama.cpp's server."""

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options, placeholder

KV_CACHE_TYPES: dict[Precision, str] = {"int8": "q8_0", "int4": "q4_0"}

METRICS = None
"""It counts tokens and not requests, so its metrics tell neither a rate nor a length."""

_MOST_SLOTS = 256
"""LLAMA_MAX_SEQ in its source. It refuses to start with more."""


def batch_arguments(launch: Launch) -> list[str] | None:
    """Its context is shared among the slots.

    It refuses to embed a prompt that is longer than its physical batch, which defaults to 512.
    """
    slots = launch.requests_per_rank
    if slots > _MOST_SLOTS:
        return None
    return options(
        {
            "--parallel": slots,
            "--ctx-size": slots * launch.context_tokens,
            "--batch-size": launch.context_tokens if launch.embeds else launch.step_tokens_per_rank,
            "--ubatch-size": launch.embeds and launch.context_tokens,
        }
    )


def serve_arguments(launch: Launch) -> list[str] | None:
    cache_type = KV_CACHE_TYPES.get(launch.profile.kv_precision)
    settings: Options = {
        "--model": launch.profile.checkpoint or placeholder("gguf"),
        "--cache-type-k": cache_type,
        "--cache-type-v": cache_type,
        "--embeddings": launch.embeds,
    }
    batch = batch_arguments(launch)
    return batch and ["llama-server", *options(settings), *batch]
