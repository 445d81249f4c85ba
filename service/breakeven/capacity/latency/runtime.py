"""The memory that an engine takes on each GPU, beside the weights and the KV cache.

This follows vLLM, which runs its largest step once at start-up and gives the cache what that leaves.
The constants come from its logs on H100s under version 0.19: see docs/accuracy.md.
"""

import re

from breakeven.capacity.latency import weights
from breakeven.capacity.profile import Accelerator, Model, Profile

GIB = 2**30

_SMALL_RUNTIME_GIB = 1.1
"""With vLLM's smaller defaults, nine logs on GPUs of 24 to 80 GiB show 0.8 to 1.2."""

_LARGE_GPU_GIB = 70
_LARGE_STEP_SEQUENCES, _LARGE_STEP_TOKENS, SMALL_STEP_TOKENS = 1024, 8192, 2048
"""From that much memory, and except on an A100, vLLM's server defaults to the large step."""
_LARGEST_GPU_GIB, _LARGEST_STEP_TOKENS = 160, 16_384
"""From that much memory, as on a B200, current releases default to a larger step still."""

_FIXED_GIB = 0.69
"""Libraries' workspaces take 0.25, and the driver hides 0.44 of an H100's memory from the engine."""
_BYTES_PER_LOGIT = 15.5
"""Sampling holds about four 32-bit copies of each sequence's logits: sorted, indexed and summed."""
_WHOLE_WIDTHS, _SPLIT_WIDTHS = 4, 8
"""A token's 16-bit activations in one layer, in hidden sizes: the residual stream, which each GPU holds
whole, and the feed-forward block, which the GPUs split."""
_EXCHANGE_GIB = 1.85
"""The buffers for all-reduce, whatever the number of GPUs beyond one."""
_EXPERT_WORKSPACE_GIB = 0.45
_GRAPH_GIB_PER_LAYER = 0.02
"""CUDA graphs took 1.05 GiB for 62 layers, and 1.82 for 80."""
_FIRST_VLLM_TO_DEDUCT_GRAPHS = (0, 21)
_FIRST_LEAN_VLLM, _OLDER_VLLM_GIB = (0, 17), 3.4
"""For Qwen3 14B on an H100, versions 0.15 and 0.16 took this much more than 0.17."""


def runtime_gib(profile: Profile, model: Model, accelerator: Accelerator) -> float:
    """Fixed + the larger of sampling and one layer's activations + exchange + experts + the version's own."""
    of_version = _version_gib(profile, model, accelerator)
    if model.vocabulary_size is None or not _takes_large_steps(accelerator):
        return _SMALL_RUNTIME_GIB + of_version
    ranks = profile.data_parallel_ranks
    sequences = profile.max_batch_size / ranks if profile.max_batch_size else _LARGE_STEP_SEQUENCES
    tokens = profile.max_batched_tokens / ranks if profile.max_batched_tokens else _LARGE_STEP_TOKENS
    sampling = sequences * model.vocabulary_size * _BYTES_PER_LOGIT
    widths = _WHOLE_WIDTHS + _SPLIT_WIDTHS / profile.gpus_per_rank
    activations = tokens * widths * weights.hidden_size(model) * 2
    return (
        _FIXED_GIB
        + max(sampling, activations) / GIB
        + _EXCHANGE_GIB * (profile.decode_gpus > 1)
        + _EXPERT_WORKSPACE_GIB * weights.is_mixture(model)
        + of_version
    )


def default_step_tokens(accelerator: Accelerator) -> int:
    """The `--max-num-batched-tokens` that vLLM's server takes on this GPU when it is given none."""
    if accelerator.memory_gib >= _LARGEST_GPU_GIB:
        return _LARGEST_STEP_TOKENS
    return _LARGE_STEP_TOKENS if _takes_large_steps(accelerator) else SMALL_STEP_TOKENS


def _takes_large_steps(accelerator: Accelerator) -> bool:
    is_a100 = "a100" in f"{accelerator.id} {accelerator.name}".lower()
    return accelerator.memory_gib >= _LARGE_GPU_GIB and not is_a100


def _version_gib(profile: Profile, model: Model, accelerator: Accelerator) -> float:
    """A newer vLLM deducts its CUDA graphs, and an older one needs more for its large step."""
    version = _vllm_version(profile)
    if version is None:
        return 0
    if version >= _FIRST_VLLM_TO_DEDUCT_GRAPHS:
        return _GRAPH_GIB_PER_LAYER * weights.layer_count(model)
    return _OLDER_VLLM_GIB if version < _FIRST_LEAN_VLLM and _takes_large_steps(accelerator) else 0


def _vllm_version(profile: Profile) -> tuple[int, int] | None:
    found = re.search(r"(\d+)\.(\d+)", profile.engine or "")
    return (int(found[1]), int(found[2])) if found and profile.engine_family == "vllm" else None
