"""Configs with the dimensions that the models' makers publish."""

import json

from breakeven.readers.dispatch import read as read_files
from breakeven.readers.options import ModelOptions


def read(*configs, **options):
    return read_files("models", [json.dumps(each).encode() for each in configs], ModelOptions(**options))


def model(*configs, **options):
    [only] = read(*configs, **options).items
    return only


def config(model_type, layers, hidden, heads, kv_heads, width, vocabulary, **more):
    return {
        "model_type": model_type,
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": width,
        "vocab_size": vocabulary,
        "torch_dtype": "bfloat16",
    } | more


LLAMA = config("llama", 32, 4096, 32, 8, 14336, 128256, max_position_embeddings=131072)
MIXTRAL = config("mixtral", 32, 4096, 32, 8, 14336, 32000, num_local_experts=8, num_experts_per_tok=2)
DEEPSEEK = config("deepseek_v3", 61, 7168, 128, 128, 18432, 129280) | {
    "first_k_dense_replace": 3,
    "kv_lora_rank": 512,
    "moe_intermediate_size": 2048,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "q_lora_rank": 1536,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}
GEMMA_3 = {
    "model_type": "gemma3",
    "text_config": config("gemma3_text", 62, 5376, 32, 16, 21504, 262208, head_dim=128, sliding_window=1024),
    "vision_config": {"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27},
}
GEMMA_4 = config("gemma4_text", 30, 2816, 16, 8, 2112, 262144) | {
    "attention_k_eq_v": True,
    "enable_moe_block": True,
    "layer_types": (["sliding_attention"] * 5 + ["full_attention"]) * 5,
    "moe_intermediate_size": 704,
    "num_experts": 128,
    "num_global_key_value_heads": 2,
    "sliding_window": 1024,
    "top_k_experts": 8,
}
QWEN_NEXT = config("qwen3_next", 48, 2048, 16, 2, 5120, 151936, head_dim=256) | {
    "linear_key_head_dim": 128,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_value_head_dim": 128,
    "moe_intermediate_size": 512,
    "num_experts": 512,
    "num_experts_per_tok": 10,
    "shared_expert_intermediate_size": 512,
}
NEMOTRON = config("nemotron_h", 52, 2688, 32, 2, 1856, 131072, head_dim=128) | {
    "hybrid_override_pattern": "M" * 23 + "E" * 23 + "*" * 6,
    "mamba_head_dim": 64,
    "mamba_num_heads": 64,
    "mamba_ssm_cache_dtype": "float32",
    "moe_shared_expert_intermediate_size": 3712,
    "n_groups": 8,
    "n_routed_experts": 128,
    "num_experts_per_tok": 6,
    "ssm_state_size": 128,
}
MAVERICK = config("llama4_text", 48, 5120, 40, 8, 8192, 202048, head_dim=128) | {
    "interleave_moe_layer_step": 2,
    "intermediate_size_mlp": 16384,
    "num_experts_per_tok": 1,
    "num_local_experts": 128,
}
JAMBA = config("jamba", 32, 4096, 32, 8, 14336, 65536, num_experts=16, num_experts_per_tok=2) | {
    "attn_layer_offset": 4,
    "attn_layer_period": 8,
    "expert_layer_offset": 1,
    "expert_layer_period": 2,
    "mamba_d_state": 16,
    "mamba_dt_rank": 256,
    "mamba_expand": 2,
}
MINIMAX = config("minimax_text_01", 80, 6144, 64, 8, 9216, 200064, head_dim=128) | {
    "attn_type_list": ([0] * 7 + [1]) * 10,
    "num_experts_per_tok": 2,
    "num_local_experts": 32,
}
GPT_2 = {
    "model_type": "gpt2",
    "n_embd": 768,
    "n_head": 12,
    "n_layer": 12,
    "n_positions": 1024,
    "vocab_size": 50257,
}
GLM = config("chatglm", None, 4096, 32, None, None, None) | {
    "ffn_hidden_size": 13696,
    "kv_channels": 128,
    "multi_query_attention": True,
    "multi_query_group_num": 2,
    "num_layers": 40,
    "padded_vocab_size": 151552,
}
LONGCAT = {"model_type": "longcat_flash", "vocab_size": 131072, "hidden_size": 6144, "num_layers": 28}
LONGCAT |= {"num_attention_heads": 64, "q_lora_rank": 1536, "kv_lora_rank": 512, "v_head_dim": 128}
LONGCAT |= {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "ffn_hidden_size": 12288, "moe_topk": 12}
LONGCAT |= {"n_routed_experts": 512, "zero_expert_num": 256, "expert_ffn_hidden_size": 2048}
STEP = {"model_type": "step3p5", "vocab_size": 128896, "hidden_size": 4096, "num_hidden_layers": 45}
STEP |= {"intermediate_size": 11264, "num_attention_heads": 64, "num_attention_groups": 8, "head_dim": 128}
STEP |= {"moe_num_experts": 288, "moe_top_k": 8, "moe_intermediate_size": 1280, "share_expert_dim": 1280}
STEP |= {"moe_layers_enum": ",".join(map(str, range(3, 45))), "sliding_window": 512}
STEP |= {"layer_types": ["full_attention", *["sliding_attention"] * 3] * 12}
STEP |= {"attention_other_setting": {"num_attention_heads": 96, "num_attention_groups": 8, "head_dim": 128}}
