"""The blocks that work on each token alone: one wide layer, or routed experts."""

import re
from collections.abc import Iterator

from breakeven.errors import InvalidError
from breakeven.readers.models.shape import Block, Footprint, Shape

EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts")
_EXPERTS_PER_TOKEN = (
    "num_experts_per_tok",
    "num_experts_per_token",
    "top_k_experts",
    "moe_k",
    "moe_topk",
    "moe_top_k",
)
EXPERT_WIDTH = ("moe_intermediate_size", "expert_intermediate_size", "expert_ffn_hidden_size")
_WIDTH = ("intermediate_size", "ffn_hidden_size", "ffn_dim", "n_inner")


def _matrices(shape: Shape) -> int:
    return 2 if shape.config.flag("gated_mlp") is False else 3


def dense(shape: Shape, index: int) -> Footprint:
    """Two or three matrices of hidden size × width."""
    if shape.family == "granitemoehybrid":
        width = shape.size("shared_intermediate_size")
    elif _matrices(shape) == 3:
        width = shape.count("intermediate_size_mlp", "dense_intermediate_size") or shape.size(*_WIDTH)
    else:
        width = shape.count(*_WIDTH) or (shape.count("expansion_ratio") or 4) * shape.hidden
    if shape.config.flag("use_double_wide_mlp") and index >= shape.layers - shape.count(
        "num_kv_shared_layers"
    ):
        width *= 2
    return Footprint(_matrices(shape) * shape.hidden * width)


def experts_per_token(shape: Shape) -> int:
    """LongCat also routes to experts that have no weights. They are taken to get an even share."""
    count = shape.size(*EXPERTS)
    return max(1, round(shape.size(*_EXPERTS_PER_TOKEN) * count / (count + shape.count("zero_expert_num"))))


def experts(shape: Shape) -> Iterator[Block]:
    """Routed experts, their router, and any shared expert, which every token passes through."""
    hidden, count, chosen = shape.hidden, shape.size(*EXPERTS), experts_per_token(shape)
    if chosen > count:
        raise InvalidError(f"routes a token to {chosen} of {count} experts")
    width = shape.count(*EXPERT_WIDTH) or shape.size(*_WIDTH)
    shared = shape.count(
        "shared_expert_intermediate_size",
        "moe_shared_expert_intermediate_size",
        "shared_intermediate_size",
        "share_expert_dim",
        "share_expert_dims",
    ) or width * shape.count("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
    if keeps_dense := shape.config.flag(
        "enable_moe_block"
    ):  # Gemma 4 keeps its dense block beside the experts
        shared = shape.size(*_WIDTH)
    latent = shape.count("moe_latent_size", "routed_expert_hidden_size")
    expert = _matrices(shape) * (latent or hidden) * width
    routed = Footprint(count * expert, idle_parameters=(count - chosen) * expert)
    yield Block("experts_beside_dense" if keeps_dense else "experts", routed)
    yield Block("dense" if keeps_dense else "shared_expert", Footprint(hidden * _matrices(shape) * shared))
    yield Block(None, Footprint(hidden * (count + shape.count("zero_expert_num") + 2 * latent)))


def has_experts(shape: Shape, index: int) -> bool:
    config = shape.config
    if shape.count(*EXPERTS) < 2 or config.flag("enable_moe_block") is False:
        return False
    if kinds := shape.per_layer("mlp_layer_types"):
        return kinds[index] != "dense"
    if (listed := config.get("moe_layers_enum")) is not None:  # Step writes "3,4,5", or a list.
        return str(index) in re.findall("[0-9]+", str(listed))
    if config.array("moe_layers"):
        return index in config.array("moe_layers")
    if isinstance(config.get("moe_layer_freq"), list):
        return shape.per_layer("moe_layer_freq")[index : index + 1] != [0]
    period = shape.count("expert_layer_period", "moe_layer_freq") or 1
    step = shape.count("decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval") or 1
    return (
        index >= shape.count("first_k_dense_replace", "moe_layer_start_index", "num_dense_layers")
        and index % period == shape.count("expert_layer_offset")
        and (index + 1) % step == 0
        and index not in config.array("mlp_only_layers")
    )
