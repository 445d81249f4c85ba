"""The architectures whose sizes are known, and what their configs leave unsaid.

Each maps a `model_type` to defaults, in the keys of a config. They are those of its class in Hugging Face
transformers (or else of its own code), with four keys of ours for what a class fixes in code:

- `gated_mlp`: false if a feed-forward block has two matrices, not three.
- `learned_positions`: a table of position embeddings.
- `windowed`: with no `layer_types`, all layers use `sliding_window`, except every `sliding_window_pattern`th.
- `attn_output_gate`: the query projection is doubled, to gate the output.
"""

Defaults = dict[str, object]

_TIED: Defaults = {"tie_word_embeddings": True}
_UNGATED: Defaults = {"gated_mlp": False}
_WINDOWED: Defaults = {"windowed": True}
_GPT2 = _TIED | _UNGATED | {"learned_positions": True}
_QWEN = _WINDOWED | {"use_sliding_window": False}
_GEMMA = _TIED | {"head_dim": 256, "vocab_size": 256_000}
_GATED_DELTA: Defaults = {"attn_output_gate": True, "full_attention_interval": 4}
_LLAMA_LIKE = (
    "llama",
    "granite",
    "granitemoe",
    "granitemoeshared",
    "olmo",
    "olmo2",
    "olmoe",
    "stablelm",
    "glm",
    "glm4",
    "glm4_moe",
    "glm4v_text",
    "glm4v_moe_text",
    "glm_moe_dsa",
    "deepseek_v2",
    "deepseek_v3",
    "deepseek_v32",
    "kimi_k2",
    "mistral4",
    "minimax_m2",
    "minimax_m3",
    "minimax_m3_vl",
    "mimo_v2_flash",
    "deepseek_v4",
    "nemotron-nas",
    "seed_oss",
    "hunyuan_v1_dense",
    "qwen3_vl_text",
    "qwen3_vl_moe_text",
)

FAMILIES: dict[str, Defaults] = {
    **{name: {} for name in _LLAMA_LIKE},
    **dict.fromkeys(("mixtral", "ministral", "ministral3", "phi3", "phimoe"), _WINDOWED),
    **dict.fromkeys(("qwen2", "qwen3", "qwen2_vl", "qwen2_vl_text", "qwen2_5_vl", "qwen2_5_vl_text"), _QWEN),
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"), _GATED_DELTA),
    **dict.fromkeys(("gpt_neox", "gptj", "phi", "nemotron", "apertus", "arcee"), _UNGATED),
    **dict.fromkeys(("gpt2", "opt"), _GPT2),
    **dict.fromkeys(("bloom", "mpt"), _TIED | _UNGATED),
    **dict.fromkeys(("cohere", "ernie4_5", "smollm3"), _TIED),
    "chatglm": {},
    "cohere2": _TIED | _WINDOWED | {"sliding_window": 4096, "sliding_window_pattern": 4},
    "ernie4_5_moe": _TIED | {"moe_layer_start_index": 1, "moe_num_shared_experts": 2},
    "exaone4": _WINDOWED | {"sliding_window_pattern": 4},
    "falcon": _TIED | _UNGATED | {"multi_query": True},
    "falcon_h1": {},
    "gemma": _GEMMA,
    "gemma2": _GEMMA | _WINDOWED | {"sliding_window": 4096, "sliding_window_pattern": 2},
    "gemma3_text": _GEMMA
    | _WINDOWED
    | {
        "max_position_embeddings": 131_072,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "vocab_size": 262_208,
    },
    "gemma4_text": _GEMMA | _WINDOWED | {"global_head_dim": 512, "sliding_window_pattern": 6},
    "glm4_moe_lite": {"first_k_dense_replace": 1},
    "gpt_bigcode": _GPT2 | {"multi_query": True},
    "gpt_oss": _WINDOWED | {"sliding_window_pattern": 2},
    "granitemoehybrid": {},
    "jamba": {},
    "kimi_linear": {"mamba_ssm_dtype": "float32"},
    "llama4_text": _WINDOWED
    | {"attention_chunk_size": 8192, "n_shared_experts": 1, "sliding_window_pattern": 4},
    "longcat_flash": {"zero_expert_num": 256},
    "minimax": {"full_attention_interval": 2},
    "minimax_m1": {},
    "minimax_text_01": {},
    "mistral": _WINDOWED | {"sliding_window": 4096},
    "nemotron_h": _UNGATED,
    "olmo3": _WINDOWED | {"sliding_window": 4096, "sliding_window_pattern": 4},
    "qwen2_moe": {},
    "qwen3_moe": {},
    "step3p5": {"head_dim": 128, "first_k_dense_replace": 3},
    "starcoder2": _TIED | _UNGATED | _WINDOWED,
}
