"""A language model's size, summed over its layers. Biases and draft layers are left out."""

import math
from collections.abc import Iterator

from breakeven.errors import InvalidError
from breakeven.readers.files.fields import Fields
from breakeven.readers.models import feed_forward, mixers
from breakeven.readers.models.shape import Block, BlockKind, Footprint, Matrix, Shape

# Each spelling of a layer's kind: in layer_types, in Nemotron's pattern, and in MiniMax's attn_type_list.
_KINDS = {
    **dict.fromkeys(("full_attention", "attention", "indexed_attention", "*", "1"), "full"),
    **dict.fromkeys(("deepseek_sparse_attention", "hybrid"), "full"),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "M", "0"), "recurrent"),
    **dict.fromkeys(("moe", "E"), "experts"),
    **dict.fromkeys(("mlp", "-"), "dense"),
}


_FEED_FORWARD = ("mlp", "feed_forward", "block_sparse_moe", "mixer", "ffn")
_THREE_MATRICES = {
    "gate_proj gate_up_proj w1": 1 / 3,
    "up_proj gate_up_proj w3": 1 / 3,
    "down_proj w2": 1 / 3,
}
_TWO_MATRICES = {"up_proj fc1 c_fc": 1 / 2, "down_proj fc2 c_proj": 1 / 2}

# For each kind of block: its names, and its matrices' names with their usual shares of its parameters.
_MODULES: dict[BlockKind, tuple[tuple[str, ...], dict[str, float]]] = {
    "attention": (
        ("self_attn", "attn", "mixer"),
        {"q_proj qkv_proj": 0.4, "k_proj qkv_proj": 0.1, "v_proj qkv_proj": 0.1, "o_proj": 0.4},
    ),
    "latent_attention": (
        ("self_attn",),
        {"q_a_proj": 0.06, "q_b_proj": 0.2, "kv_a_proj_with_mqa": 0.02, "kv_b_proj": 0.09, "o_proj": 0.63},
    ),
    "recurrence": (
        ("linear_attn", "mixer", "mamba"),
        {"in_proj in_proj_qkvz in_proj_qkv": 0.45, "in_proj in_proj_qkvz in_proj_z": 0.27, "out_proj": 0.28},
    ),
    "dense": (("mlp", "feed_forward", "mixer", "ffn"), _THREE_MATRICES),
    "experts": (tuple(f"{block}.experts.0" for block in _FEED_FORWARD), _THREE_MATRICES),
    "experts_beside_dense": (("moe.experts.0",), _THREE_MATRICES),
    "shared_expert": (
        tuple(f"{block}.shared_expert{plural}" for block in _FEED_FORWARD for plural in ("", "s")),
        _THREE_MATRICES,
    ),
}
_NAS_WIDTH_STEP = 256


def measure(shape: Shape, *, tied: bool) -> tuple[Footprint, list[Matrix]]:
    """The whole, and the matrices that could be quantized. `tied`: the output layer reuses the embeddings."""
    blocks = [
        (index, block) for index, kind in enumerate(_kinds(shape)) for block in _layer(shape, index, kind)
    ]
    footprints = (block.footprint for _, block in blocks)
    whole = Footprint(*map(sum, zip(_embeddings(shape, tied), *footprints, strict=True)))
    matrices = [matrix for index, block in blocks for matrix in _matrices(shape, index, block)]
    if not tied:
        matrices.append(Matrix(None, ("lm_head",), shape.vocabulary * shape.hidden))
    return whole, matrices


def _matrices(shape: Shape, index: int, block: Block) -> Iterator[Matrix]:
    if block.kind:
        prefixes, shares = _MODULES[block.kind]
        if shares is _THREE_MATRICES and shape.config.flag("gated_mlp") is False:
            shares = _TWO_MATRICES
        for spellings, share in shares.items():
            names = tuple(f"{prefix}.{name}" for prefix in prefixes for name in spellings.split())
            yield Matrix(index, names, int(share * block.footprint.parameters))


def _embeddings(shape: Shape, tied: bool) -> Footprint:
    hidden = shape.hidden
    table = shape.vocabulary * (shape.count("word_embed_proj_dim") or hidden)
    positions = (shape.context or 0) * hidden if shape.config.flag("learned_positions") else 0
    # Small Gemma models look up a further embedding for each layer.
    extra = shape.layers * shape.count("hidden_size_per_layer_input")
    per_layer = extra * (shape.count("vocab_size_per_layer_input") + 3 * hidden)
    return Footprint(table * (1 if tied else 2) + positions + per_layer + hidden)


def _layer(shape: Shape, index: int, kind: str) -> Iterator[Block]:
    """A mixer and a feed-forward block, each with a norm. Nemotron-H has only one of them to a layer."""
    if shape.family == "nemotron-nas":
        yield from _searched_layer(shape, index)
        return
    if kind == "recurrent" or shape.family == "falcon_h1":
        # Kimi gives its recurrent layers the names of attention.
        yield Block("attention" if shape.family == "kimi_linear" else "recurrence", mixers.recurrence(shape))
    if kind in ("full", "sliding"):
        attention = mixers.attention(shape, index, sliding=kind == "sliding")
        yield Block("latent_attention" if shape.count("kv_lora_rank") else "attention", attention)
    is_pair = shape.family != "nemotron_h"
    if shape.family == "longcat_flash":
        yield Block("dense", feed_forward.dense(shape, index))
        yield from feed_forward.experts(shape) if index % 2 == 0 else ()
    elif kind == "experts" or (is_pair and feed_forward.has_experts(shape, index)):
        yield from feed_forward.experts(shape)
    elif kind == "dense" or is_pair:
        yield Block("dense", feed_forward.dense(shape, index))
    yield Block(None, Footprint(shape.hidden * (1 + is_pair)))


def _searched_layer(shape: Shape, index: int) -> Iterator[Block]:
    """A layer that an architecture search has thinned: either half may be left out, or be one matrix."""
    listed, hidden = shape.per_layer("block_configs"), shape.hidden
    if not listed:
        raise InvalidError("block_configs is missing: send the whole config.json")
    attention, ffn = (Fields(listed[index]).object(half) for half in ("attention", "ffn"))
    for half in attention, ffn:
        if half.flag("no_op"):
            continue
        yield Block(None, Footprint(hidden))
        if half.flag("replace_with_linear"):
            yield Block("dense", Footprint(hidden * hidden))
        elif half is attention:
            kv_heads = max(1, shape.heads // (half.integer("n_heads_in_group") or 1))
            cache = 2 * kv_heads * shape.head_dim
            yield Block("attention", Footprint(hidden * (2 * hidden + cache), full_cache=cache))
        else:
            width = math.ceil(int(2 * half.required("ffn_mult") * hidden / 3) / _NAS_WIDTH_STEP)
            yield Block("dense", Footprint(3 * hidden * width * _NAS_WIDTH_STEP))


def _kinds(shape: Shape) -> list[str]:
    listed = shape.config.text("hybrid_override_pattern") or shape.per_layer(
        "layer_types", "layers_block_type", "attn_type_list"
    )
    if not listed:
        return [_patterned_kind(shape, index) for index in range(shape.layers)]
    if any(str(kind) not in _KINDS for kind in listed):
        raise InvalidError("has layers of a kind that is not known here")
    return [_KINDS[str(kind)] for kind in listed]


def _patterned_kind(shape: Shape, index: int) -> str:
    if shape.family in ("nemotron_h", "granitemoehybrid", "minimax_m1", "minimax_text_01"):
        raise InvalidError("does not list the kinds of its layers: send the whole config.json")
    if shape.family == "kimi_linear":
        attending = shape.config.array("linear_attn_config.full_attn_layers")  # These count from 1.
        return "full" if not attending or index + 1 in attending else "recurrent"
    if sliding := shape.per_layer("hybrid_layer_pattern"):
        return "sliding" if sliding[index] else "full"
    if shape.family == "jamba":
        attends = index % shape.size("attn_layer_period") == shape.count("attn_layer_offset")
        return "full" if attends else "recurrent"
    if interval := shape.count("full_attention_interval"):
        return "recurrent" if (index + (shape.family != "minimax")) % interval else "full"
    if not shape.config.flag("windowed") or index < shape.count("max_window_layers"):
        return "full"
    spelled = shape.config.get("sliding_window_pattern")  # EXAONE writes "LLLG"
    period = len(spelled) if isinstance(spelled, str) else shape.count("sliding_window_pattern")
    return "full" if period and (index + 1) % period == 0 else "sliding"
