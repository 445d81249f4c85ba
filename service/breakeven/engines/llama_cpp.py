"""llama.cpp's server. `llama-server --help` lists its arguments."""

import math

from breakeven.capacity.profile import Precision
from breakeven.engines.launch import Launch, Options, options, placeholder

RELEASE = "b9222"
KV_CACHE_TYPES: dict[Precision, str] = {"int8": "q8_0", "int4": "q4_0"}

METRICS = None
"""It counts tokens and not requests, so its metrics tell neither a rate nor a length."""

_MOST_SLOTS = 256
"""LLAMA_MAX_SEQ in its source. It refuses to start with more."""

_LONGEST_EMBEDDING_STEP = 8192
"""Encoders take no longer prompts, and a decoder's are split. Its buffers grow with the step."""


def batch_arguments(launch: Launch) -> list[str] | None:
    """The slots share one cache. Without `--kv-unified`, each would need room for the longest request.

    An encoder refuses a prompt that is longer than the physical batch, which defaults to 512.
    """
    slots = launch.requests_per_rank
    if slots > _MOST_SLOTS:
        return None
    embedding_step = launch.embeds and min(launch.context_tokens or math.inf, _LONGEST_EMBEDDING_STEP)
    return options(
        {
            "--parallel": slots,
            "--kv-unified": True,
            "--ctx-size": launch.cache_tokens,
            "--batch-size": embedding_step or launch.step_tokens_per_rank,
            "--ubatch-size": embedding_step,
        }
    )


def serve_arguments(launch: Launch) -> list[str] | None:
    cache_type = KV_CACHE_TYPES.get(launch.profile.kv_precision)
    settings: Options = {
        "--model": launch.profile.checkpoint or placeholder("gguf"),
        "--gpu-layers": "all",
        "--tensor-split": ",".join("1" * launch.profile.gpus),
        "--cache-type-k": cache_type,
        "--cache-type-v": cache_type,
        "--no-cache-prompt": not launch.profile.prefix_caching,
        "--metrics": True,
        "--embeddings": launch.embeds,
    }
    batch = batch_arguments(launch)
    return batch and ["llama-server", *options(settings), *batch]
