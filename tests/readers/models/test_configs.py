import pytest

from breakeven.errors import InvalidError
from tests.readers.models import configs
from tests.readers.models.configs import LLAMA, config, model, read

# Published parameter counts. Cache bytes are layers × KV heads × head size × (key, value) × 2 bytes.
SIZES = {
    "llama": (LLAMA, 8.03e9, 32 * 8 * 128 * 4, 0),
    "mixtral": (configs.MIXTRAL, 46.7e9, 32 * 8 * 128 * 4, 0),
    "mistral": (config("mistral", 32, 4096, 32, 8, 14336, 32000), 7.24e9, 0, 32 * 8 * 128 * 4),
    "gemma 2": (config("gemma2", 42, 3584, 16, 8, 14336, 256000), 9.24e9, *[21 * 8 * 256 * 4] * 2),
    "gemma 3": (configs.GEMMA_3, 27.43e9, 10 * 16 * 128 * 4, 52 * 16 * 128 * 4),
    "gemma 4": (configs.GEMMA_4, 25.2e9, 5 * 2 * 512 * 4, 25 * 8 * 256 * 4),
    "deepseek": (configs.DEEPSEEK, 671e9, 61 * (512 + 64) * 2, 0),
    "qwen3-next": (configs.QWEN_NEXT, 79.7e9, 12 * 2 * 256 * 4, 0),
    "nemotron": (configs.NEMOTRON, 31.6e9, 6 * 2 * 128 * 4, 0),
    "llama 4": (configs.MAVERICK, 400e9, 12 * 8 * 128 * 4, 36 * 8 * 128 * 4),
    "jamba": (configs.JAMBA, 51.6e9, 4 * 8 * 128 * 4, 0),
    "minimax": (configs.MINIMAX, 456e9, 10 * 8 * 128 * 4, 0),
    "longcat": (configs.LONGCAT, 560e9, 56 * (512 + 64) * 2, 0),
    "step": (configs.STEP, 196.81e9, 12 * 8 * 128 * 4, 33 * 8 * 128 * 4),
    "gpt-2": (configs.GPT_2, 124.4e6, 12 * 768 * 4, 0),
    "glm-4": (configs.GLM, 9.4e9, 40 * 2 * 128 * 4, 0),
    "phi-2": (config("phi", 32, 2560, 32, None, 10240, 51200), 2.78e9, 32 * 2560 * 4, 0),
    "falcon 7b": (config("falcon", 32, 4544, 71, None, None, 65024, num_kv_heads=71), 6.92e9, 32 * 64 * 4, 0),
}


@pytest.mark.parametrize("name", SIZES)
def test_sizes_match_the_published_ones(name):
    file, parameters, full, sliding = SIZES[name]
    got = model(file)
    assert (got.kv_bytes_per_token, got.sliding_kv_bytes_per_token) == (full, sliding)
    assert got.parameters == pytest.approx(parameters, rel=0.003)


@pytest.mark.parametrize(
    ("file", "active", "experts", "chosen"),
    [(configs.MIXTRAL, 12.9e9, 8, 2), (configs.DEEPSEEK, 37.5e9, 256, 8)],
)
def test_only_chosen_experts_are_active(file, active, experts, chosen):
    got = model(file)
    assert (got.active_parameters, got.experts) == (pytest.approx(active, rel=0.003), experts)
    assert got.experts_per_token == chosen


def test_a_dense_model_states_its_heads_layers_and_context():
    got = model(LLAMA)
    assert (got.kv_heads, got.layers, got.max_context_tokens) == (8, 32, 131072)
    assert (got.active_parameters, got.experts, got.latent_attention) == (None, None, False)
    assert read(LLAMA).warnings == ()


def test_a_sparse_indexer_adds_its_key_to_the_latent_cache():
    got = model(configs.DEEPSEEK | {"model_type": "deepseek_v32", "index_head_dim": 128, "index_n_heads": 64})
    assert (got.min_compute_capability, model(configs.DEEPSEEK).min_compute_capability) == (9, None)
    assert (got.latent_attention, got.kv_bytes_per_token) == (True, 61 * (512 + 64 + 128) * 2)


def test_recurrent_state_is_counted_at_its_stated_width():
    assert model(configs.QWEN_NEXT).recurrent_state_bytes == 36 * 32 * 128 * 128 * 2
    assert model(configs.NEMOTRON).recurrent_state_bytes == 23 * 64 * 64 * 128 * 4


@pytest.mark.parametrize(
    ("changes", "sliding_layers"),
    [
        ({"model_type": "qwen2", "sliding_window": 4096}, 0),
        (
            {
                "model_type": "qwen2",
                "sliding_window": 4096,
                "use_sliding_window": True,
                "max_window_layers": 20,
            },
            12,
        ),
        ({"model_type": "mistral", "sliding_window": None}, 0),
        ({"model_type": "phi3", "sliding_window": 262144}, 0),
        ({"model_type": "unheard_of", "sliding_window": 4096, "use_sliding_window": False}, 0),
    ],
)
def test_a_window_counts_only_where_it_is_in_use(changes, sliding_layers):
    got = model(LLAMA | changes)
    assert (got.sliding_kv_bytes_per_token, got.kv_bytes_per_token) == (
        4096 * sliding_layers,
        4096 * (32 - sliding_layers),
    )


def test_yarn_stretches_the_context():
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
    assert (
        model(LLAMA | {"max_position_embeddings": 40960, "rope_scaling": yarn}).max_context_tokens == 131072
    )


def groups(*widths):
    return {"config_groups": {f"g{n}": {"weights": {"type": "int", "num_bits": n}} for n in widths}}


@pytest.mark.parametrize(
    ("quantization", "precision"),
    [
        ({"quant_method": "fp8"}, "fp8"),
        ({"quant_method": "mxfp4"}, "mxfp4"),
        ({"quant_method": "awq", "bits": 4}, "int4"),
        ({"quant_method": "gptq", "bits": 8}, "int8"),
        ({"quant_method": "gptq", "bits": 3}, None),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "int4"),
        ({"quant_algo": "NVFP4"}, "nvfp4"),
        (groups(4), "int4"),
        (groups(4, 8), None),
    ],
)
def test_quantisation_sets_the_weights_precision_and_not_the_cache(quantization, precision):
    reading = read(LLAMA | {"quantization_config": quantization})
    assert (reading.items[0].weight_precision, reading.items[0].kv_bytes_per_token) == (precision, 131072)
    assert [w.code for w in reading.warnings] == ([] if precision else ["weight_precision_unknown"])


def test_a_quantisation_file_beside_the_config_is_heeded():
    assert model({"quantization": {"quant_algo": "FP8"}}, LLAMA).weight_precision == "fp8"


def test_32_bit_weights_are_not_taken_as_the_serving_precision():
    assert model(LLAMA | {"torch_dtype": "float32"}).weight_precision is None


@pytest.mark.parametrize(
    "unread",
    [
        {"expert_width": 512},
        {"n_query_groups": 4},
        {"mlp_ratio": 2.5},
        {"d_ff": 9000},
        {"d_kv": 32},
        {"n_routed": 64},
        {"sliding_window": 4096},
        {"sparse_layer_list": "3,4,5"},
        {"ffn_config": {"moe_num_experts": 16}},
    ],
)
def test_an_unknown_architecture_is_never_sized_without_a_number_that_it_states(unread):
    harmless = {"model_type": "unheard_of", "attention_dropout": 0.1, "num_nextn_predict_layers": 1}
    assert model(LLAMA | harmless).parameters == model(LLAMA).parameters
    with pytest.raises(InvalidError, match=f"may depend on {next(iter(unread))}"):
        model(LLAMA | harmless | unread)


def test_a_model_that_is_given_an_id_is_named_by_it():
    assert read(LLAMA, id="our-chat").items[0].name == "our-chat"


def test_an_unknown_architecture_is_warned_of_and_takes_a_given_count():
    reading = read(configs.MIXTRAL | {"model_type": "unheard_of"}, parameters=93_400_000_000)
    assert [warning.code for warning in reading.warnings] == ["unknown_architecture"]
    assert reading.items[0].parameters == 93_400_000_000
    assert reading.items[0].active_parameters == pytest.approx(2 * 12.9e9, rel=0.003)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (LLAMA | {"model_type": "unheard_of", "compress_ratios": [4]}, "PUT /v1/models"),
        (LLAMA | {"layer_types": ["conv"] * 32}, "layers of a kind"),
        (LLAMA | {"layer_types": ["linear_attention"] * 32}, "recurrent layers"),
        (LLAMA | {"layer_types": ["full_attention"]}, "1 entries for 32 layers"),
        (LLAMA | {"model_type": "bert"}, "not a decoder-only"),
        (LLAMA | {"vocab_size": None}, "vocab_size is missing"),
        (LLAMA | {"num_hidden_layers": 10**9}, "num_hidden_layers is over"),
        ({"name": "x"}, "send a Hugging Face config"),
    ],
)
def test_a_config_that_cannot_be_sized_is_refused_with_its_cause(file, cause):
    with pytest.raises(InvalidError, match=cause):
        read(file)


def quantized(file=LLAMA, **quantization):
    return model(file | {"quantization_config": {"quant_algo": "NVFP4"} | quantization})


EMBEDDINGS = 2 * 128_256 * 4096
ATTENTION = 4096 * (2 * 4096 + 2 * 1024)


@pytest.mark.parametrize(
    ("key", "entries", "attention_layers"),
    [
        ("ignore", ["lm_head"], 0),
        ("ignore", ["lm_head", "model.layers.*.self_attn*"], 32),
        ("exclude_modules", ["model.language_model.layers.3.self_attn*", "mtp.layers.0*"], 1),
        ("ignore", ["re:.*self_attn.*"], 32),
        ("ignore", [r"re:model\.layers\.(0|31)\.self_attn\..*"], 2),
        ("ignored_layers", [f"model.layers.7.self_attn.{name}_proj" for name in "qkvo"], 1),
        ("modules_to_not_convert", ["self_attn", "gate"], 32),
        ("ignore", ["vision_tower.encoder.layers.0.self_attn.q_proj", "re:(.*)*(.*)*(.*)*(.*)*x"], 0),
    ],
)
def test_what_a_quantizer_leaves_out_stays_at_16_bits(key, entries, attention_layers):
    got = quantized(**{key: entries})
    assert got.unquantized_parameters == pytest.approx(EMBEDDINGS + attention_layers * ATTENTION, rel=0.001)


def test_only_the_routed_experts_are_quantized_when_all_else_is_left_out():
    ignore = ["re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|gate_up|down)_proj.*"]
    got = quantized(configs.DEEPSEEK, ignore=ignore)
    assert got.parameters - got.unquantized_parameters == pytest.approx(58 * 256 * 3 * 7168 * 2048)


def test_mixed_formats_and_small_groups_give_the_checkpoint_its_own_size():
    feed_forward = 32 * 3 * 4096 * 14_336
    layers = {
        "model.layers.*.mlp": {"quant_algo": "NVFP4"},
        "model.layers.*.self_attn": {"quant_algo": "FP8"},
    }
    mixed = quantized(quant_algo="MIXED_PRECISION", quantized_layers=layers)
    assert mixed.weight_precision == "nvfp4"
    expected = 2 * EMBEDDINGS + 32 * ATTENTION + 0.5625 * feed_forward
    assert mixed.checkpoint_bytes == pytest.approx(expected, rel=0.001)
    grouped = quantized(quant_algo=None, quant_method="gptq", bits=4, group_size=32)
    expected = 2 * EMBEDDINGS + (0.5 + 2.5 / 32) * (32 * ATTENTION + feed_forward)
    assert grouped.checkpoint_bytes == pytest.approx(expected, rel=0.001)


def test_a_list_of_too_many_kinds_of_module_is_refused():
    with pytest.raises(InvalidError, match="over 500 kinds of module"):
        quantized(ignore=[f"module_{n}" for n in range(501)])


def test_sliding_layers_may_have_their_own_heads_and_narrower_values():
    file = config("mimo_v2_flash", 3, 4096, 64, 4, 16384, 1000, head_dim=192, v_head_dim=128)
    got = model(
        file | {"hybrid_layer_pattern": [0, 1, 1], "sliding_window": 128, "swa_num_key_value_heads": 8}
    )
    assert (got.kv_bytes_per_token, got.sliding_kv_bytes_per_token) == (4 * 320 * 2, 2 * 8 * 320 * 2)


def test_compressed_attention_caches_one_vector_for_several_tokens():
    ranks = {"q_lora_rank": 1024, "o_lora_rank": 1024, "o_groups": 8, "index_head_dim": 128}
    file = config("deepseek_v4", 3, 4096, 64, 1, 2048, 1000, head_dim=512, sliding_window=128, **ranks)
    got = model(file | {"compress_ratios": [0, 4, 128]})
    assert (got.kv_bytes_per_token, got.sliding_kv_bytes_per_token) == (2 * (640 // 4 + 4), 3 * 512 * 2)


def test_kimi_lists_the_layers_that_attend_from_one():
    linear = {"full_attn_layers": [4, 61], "head_dim": 128, "num_heads": 32}
    got = model(configs.DEEPSEEK | {"model_type": "kimi_linear", "linear_attn_config": linear})
    assert (got.kv_bytes_per_token, got.recurrent_state_bytes) == (2 * 576 * 2, 59 * 32 * 128 * 128 * 4)


def test_a_thinned_layer_has_only_the_halves_that_it_lists():
    whole = {"attention": {"n_heads_in_group": 4}, "ffn": {"ffn_mult": 5.25}}
    thinned = {"attention": {"no_op": True}, "ffn": {"ffn_mult": 1.5}}
    got = model(config("nemotron-nas", 2, 4096, 32, None, None, 128_256, block_configs=[whole, thinned]))
    assert (got.kv_bytes_per_token, got.kv_heads) == (8 * 128 * 4, 8)
    assert got.parameters == pytest.approx(EMBEDDINGS + ATTENTION + 3 * 4096 * (14_336 + 4096), rel=1e-4)
