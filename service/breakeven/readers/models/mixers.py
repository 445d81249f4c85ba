"""The blocks that mix tokens: attention, which caches each token, and recurrences, which keep a state."""

import math

from breakeven.errors import InvalidError
from breakeven.readers.files.fields import Fields
from breakeven.readers.models.shape import Footprint, Shape

_INDEXED_RATIO = 4
_STEP_SLIDING = "attention_other_setting"  # where Step describes its sliding-window layers


def attention(shape: Shape, index: int, *, sliding: bool) -> Footprint:
    """Caches 2 × KV heads × head size values a token: a key and a value."""
    if shape.count("kv_lora_rank"):
        return _latent_attention(shape, index)
    if shape.family == "deepseek_v4":
        return _compressed_attention(shape, index)
    config, hidden = shape.config, shape.hidden
    heads, head_dim, kv_heads, projections = shape.heads, shape.head_dim, shape.kv_heads, 2
    if sliding:
        heads = (
            shape.count(
                "swa_num_attention_heads",
                "num_sliding_attention_heads",
                f"{_STEP_SLIDING}.num_attention_heads",
            )
            or heads
        )
        head_dim = shape.count("swa_head_dim", f"{_STEP_SLIDING}.head_dim") or head_dim
        kv_heads = shape.count("swa_num_key_value_heads", f"{_STEP_SLIDING}.num_attention_groups") or kv_heads
    if shape.family == "gemma4_text" and not sliding:
        head_dim = shape.size("global_head_dim")
        if config.flag("attention_k_eq_v"):  # one projection, but keys and values still differ in the cache
            kv_heads, projections = shape.count("num_global_key_value_heads") or kv_heads, 1
    if layer := config.object(f"per_layer_config.{index:02}", f"per_layer_config.{index}"):
        head_dim = layer.integer("head_dim") or head_dim
        kv_heads = layer.integer("num_key_value_heads") or kv_heads
    value_dim = (sliding and shape.count("swa_v_head_dim")) or shape.count("v_head_dim") or head_dim
    queries = 2 if config.flag("attn_output_gate") else 1
    queries_and_output = hidden * heads * (queries * head_dim + value_dim)
    if index >= shape.layers - shape.count("num_kv_shared_layers"):
        return Footprint(queries_and_output)
    indexer = _block_indexer(shape, index)
    keys_and_values = hidden * kv_heads * (head_dim + value_dim * (projections - 1))
    parameters = queries_and_output + keys_and_values + indexer.parameters
    cache = kv_heads * (head_dim + value_dim) + indexer.full_cache
    return (
        Footprint(parameters, sliding_cache=cache)
        if sliding and shape.window
        else Footprint(parameters, full_cache=cache)
    )


def _block_indexer(shape: Shape, index: int) -> Footprint:
    """MiniMax M3 chooses the blocks to attend to by one more key for each token, which it also caches."""
    sparse = shape.config.object("sparse_attention_config")
    if not sparse.flag("use_sparse_attention") or sparse.array("sparse_attention_freq")[
        index : index + 1
    ] == [0]:
        return Footprint()
    width, heads = sparse.integer("sparse_index_dim") or 0, sparse.integer("sparse_num_index_heads") or 0
    return Footprint(shape.hidden * width * (heads + 1), full_cache=width)


def _compressed_attention(shape: Shape, index: int) -> Footprint:
    """DeepSeek V4 caches one vector for all heads: each token's within a window, and beyond it one for
    every `ratio` tokens. Layers of ratio 4 overlap their groups, and add an indexer with its own cache."""
    hidden, width, query_rank = shape.hidden, shape.head_dim, shape.size("q_lora_rank")
    all_heads, output_rank = shape.heads * width, shape.size("o_lora_rank")
    parameters = (hidden + all_heads) * query_rank + hidden * width
    parameters += (all_heads + shape.size("o_groups") * hidden) * output_rank
    ratios = shape.per_layer("compress_ratios")
    ratio = Fields({"compress_ratios": ratios[index] if ratios else None}).integer("compress_ratios")
    if ratio is None:
        raise InvalidError("compress_ratios is missing: send the whole config.json")
    if ratio == 0:
        return Footprint(parameters, sliding_cache=width)
    index_dim = shape.size("index_head_dim") if ratio == _INDEXED_RATIO else 0
    parameters += (4 if index_dim else 2) * hidden * (width + index_dim)
    parameters += (query_rank * index_dim + hidden * bool(index_dim)) * shape.count("index_n_heads")
    return Footprint(parameters, full_cache=math.ceil((width + index_dim) / ratio), sliding_cache=width)


def _latent_attention(shape: Shape, index: int) -> Footprint:
    """Caches one latent vector and one rotary key a token, for all heads, and any sparse indexer's key."""
    hidden, heads, query_rank = shape.hidden, shape.heads, shape.count("q_lora_rank")
    rank, plain, value = map(shape.size, ("kv_lora_rank", "qk_nope_head_dim", "v_head_dim"))
    rotary = shape.count("qk_rope_head_dim")
    query = heads * (plain + rotary)
    parameters = (hidden + query) * query_rank if query_rank else hidden * query
    parameters += hidden * (rank + rotary) + rank * heads * (plain + value) + heads * value * hidden
    if shape.config.flag("mla_use_output_gate"):
        parameters += hidden * heads * value
    index_dim, index_heads = shape.count("index_head_dim"), shape.count("index_n_heads")
    if shape.per_layer("indexer_types")[index : index + 1] == ["shared"]:
        index_dim = index_heads = 0
    parameters += query_rank * index_heads * index_dim + hidden * (index_dim + index_heads)
    return Footprint(parameters, full_cache=rank + rotary + index_dim)


def recurrence(shape: Shape) -> Footprint:
    """The state leaves out the short convolution's, which is a few percent of it."""
    if shape.family.startswith("qwen3"):
        return _gated_delta_net(shape)
    if shape.family.startswith("minimax"):
        width = shape.heads * shape.head_dim
        return Footprint(5 * shape.hidden * width, state=width * shape.head_dim)
    if shape.family == "kimi_linear":
        return _kimi_delta_attention(shape)
    if shape.family == "jamba":
        return _mamba(shape)
    if shape.family in ("nemotron_h", "granitemoehybrid", "falcon_h1"):
        return _mamba2(shape)
    raise InvalidError("has recurrent layers of a kind that is not known here")


def _gated_delta_net(shape: Shape) -> Footprint:
    key_dim, value_heads = shape.size("linear_key_head_dim"), shape.size("linear_num_value_heads")
    keys = shape.size("linear_num_key_heads") * key_dim
    values = value_heads * shape.size("linear_value_head_dim")
    convolution = (2 * keys + values) * shape.count("linear_conv_kernel_dim")
    return Footprint(
        shape.hidden * (2 * keys + 3 * values + 2 * value_heads) + convolution, state=key_dim * values
    )


def _kimi_delta_attention(shape: Shape) -> Footprint:
    """Queries, keys, values and the output, a low-rank decay, and a gate of low or full rank."""
    head_dim = shape.size("linear_attn_config.head_dim")
    hidden, width = shape.hidden, shape.size("linear_attn_config.num_heads") * head_dim
    low_rank = (hidden + width) * head_dim
    gate = hidden * width if shape.config.flag("linear_attn_config.use_full_rank_gate") else low_rank
    return Footprint(4 * hidden * width + low_rank + gate, state=width * head_dim)


def _mamba(shape: Shape) -> Footprint:
    inner, state = shape.size("mamba_expand") * shape.hidden, shape.size("mamba_d_state")
    return Footprint(
        inner * (3 * shape.hidden + 2 * shape.size("mamba_dt_rank") + 3 * state), state=inner * state
    )


def _mamba2(shape: Shape) -> Footprint:
    heads, state = (
        shape.size("mamba_num_heads", "mamba_n_heads"),
        shape.size("ssm_state_size", "mamba_d_state"),
    )
    inner = shape.count("mamba_d_ssm") or heads * shape.size("mamba_head_dim", "mamba_d_head")
    convolved = inner + 2 * shape.size("n_groups", "mamba_n_groups") * state
    convolution = convolved * (1 + shape.count("conv_kernel", "mamba_d_conv"))
    return Footprint(shape.hidden * (2 * inner + convolved + heads) + convolution, state=inner * state)
