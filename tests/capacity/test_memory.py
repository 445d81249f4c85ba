import numpy as np
import pytest
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.latency.memory import kv_budget
from breakeven.capacity.latency.misfit import misfit
from breakeven.capacity.latency.request import mean_request
from breakeven.capacity.latency.runtime import GIB
from breakeven.capacity.profile import Accelerator, Model, Profile, StepModelCurve
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from tests.capacity.closed_loop import codes
from tests.capacity.queueing import stepped, traffic

LLAMA_8B = Model(parameters=8_030_261_248, kv_bytes_per_token=131_072, kv_heads=8)
QWEN_7B = Model(parameters=7_615_616_512, kv_bytes_per_token=57_344, kv_heads=4)
QWEN_14B_FP8 = Model(parameters=14_768_307_200, kv_bytes_per_token=163_840, weight_precision="fp8")
GPT_OSS_20B = Model(
    parameters=20_914_757_184,
    kv_bytes_per_token=24_576,
    sliding_kv_bytes_per_token=24_576,
    sliding_window=128,
    weight_precision="mxfp4",
)
ONE_GIB = Model(parameters=GIB // 2, kv_bytes_per_token=2**16, weight_precision="bf16")


def budget(model=None, gib=None, **fields):
    gpu = gib and Accelerator(memory_gib=gib)
    return kv_budget(Profile(curve=StepModelCurve(base_ms=10), model=model, accelerator=gpu, **fields))


def requests(prompt, output, batching="continuous"):
    return mean_request(stepped(10, batching=batching), prompt, output)


@pytest.mark.parametrize(
    ("model", "gib", "gpus", "utilization", "logged", "tolerance"),
    [
        (LLAMA_8B, 24, 1, 0.95, 56_800, 0.03),
        (LLAMA_8B, 40, 1, 0.95, 180_128, 0.01),
        (QWEN_7B, 80, 1, 0.5, 464_848, 0.01),
        (QWEN_7B, 80, 2, 0.5, 1_192_160, 0.01),
        (QWEN_14B_FP8, 24, 1, 0.86, 29_008, 0.05),
        (QWEN_14B_FP8, 40, 1, 0.9, 128_448, 0.01),
        (GPT_OSS_20B, 24, 1, 0.9, 155_344, 0.09),
        (GPT_OSS_20B, 40, 1, 0.9, 460_688, 0.06),
    ],
)
def test_capacity_is_what_vllm_logged_at_start_up(model, gib, gpus, utilization, logged, tolerance):
    found = budget(model, gib, gpus=gpus, gpu_memory_utilization=utilization)
    assert found.capacity_tokens == pytest.approx(logged, rel=tolerance)


def test_memory_is_unknown_without_both_a_model_and_an_accelerator():
    assert budget(LLAMA_8B) is None
    assert budget(gib=80) is None


def test_a_stated_capacity_wins():
    found = budget(LLAMA_8B, 1, kv_capacity_tokens=100_000)
    assert (found.capacity_tokens, found.max_sequences(requests(700, 300))) == (100_000, 100)
    assert found.max_sequences(requests(700, 301)) == 99


def test_kv_precision_is_independent_of_the_weights():
    wide, narrow = (budget(QWEN_14B_FP8, 80, kv_precision=kind).capacity_tokens for kind in ("bf16", "fp8"))
    assert narrow == pytest.approx(2 * wide, abs=1)


@pytest.mark.parametrize(
    ("attention", "copies"), [({"kv_heads": 8}, 1), ({"kv_heads": 2}, 4), ({"latent_attention": True}, 8)]
)
def test_gpus_beyond_the_kv_heads_hold_copies(attention, copies):
    found = budget(replace(ONE_GIB, **attention), 11.1, gpus=8, gpu_memory_utilization=1)
    assert found.capacity_tokens == pytest.approx((8 * 10 - 1) * GIB / 2**16 / copies, abs=1)


def test_sliding_layers_stop_growing_at_their_window():
    found = budget(GPT_OSS_20B, kv_capacity_tokens=100_000)
    assert found.max_sequences(requests(60, 40)) == 1000
    assert found.max_sequences(requests(7000, 872)) == 2 * 100_000 // (7872 + 128)


@pytest.mark.parametrize(("kv_bytes", "fits"), [(2**16, 9 * 1024 // (64 + 32)), (0, 9 * 1024 // 32)])
def test_recurrent_state_is_paid_once_a_sequence(kv_bytes, fits):
    model = replace(ONE_GIB, kv_bytes_per_token=kv_bytes, recurrent_state_bytes=32 * 2**20)
    assert budget(model, 11.101, gpu_memory_utilization=1).max_sequences(requests(1000, 24)) == fits


def test_weights_that_do_not_fit_say_how_many_gpus_would():
    model = Model(parameters=70 * GIB, kv_bytes_per_token=327_680)
    found = budget(model, 80)
    assert (found.capacity_tokens, found.max_sequences(requests(1, 1))) == (0, 0)
    reason = misfit(stepped(10, model=model, accelerator=Accelerator(memory_gib=80)), 2)
    assert "take 140.0 GiB" in reason.detail
    assert "at least 2 GPUs" in reason.detail
    assert budget(model, 80, gpus=2).capacity_tokens > 0


def test_a_request_longer_than_the_cache_does_not_fit():
    found = budget(kv_capacity_tokens=1000)
    assert found.max_sequences(requests(900, 100), output_cv=3) == 1
    assert found.max_sequences(requests(900, 101)) == 0


@pytest.mark.parametrize("batching", ["continuous", "static"])
def test_a_batch_of_varying_lengths_nearly_always_fits(batching):
    found = budget(kv_capacity_tokens=200_000, batching=batching)
    n = found.max_sequences(requests(1000, 1000, batching), input_cv=0.5, output_cv=1)
    random = np.random.default_rng(0)
    outputs = random.exponential(1000, 100_000)
    chance = outputs / outputs.sum() if batching == "continuous" else None  # long answers stay longer
    batches = random.gamma(4, 250, (4000, n)) + random.choice(outputs, (4000, n), p=chance)
    assert 0.96 < np.mean(batches.sum(axis=1) <= 200_000) < 0.995


def test_a_disaggregated_replica_has_no_estimate_unless_the_weights_do_not_fit():
    assert budget(LLAMA_8B, 80, gpus=4, topology="disaggregated") is None
    assert budget(LLAMA_8B, 4, gpus=2, topology="disaggregated").capacity_tokens == 0


def test_guesses_are_named():
    assert codes(budget(LLAMA_8B, 80)) == {"weight_precision_assumed"}
    assert codes(budget(LLAMA_8B, 80, weight_precision="bf16")) == set()
    assert codes(budget(QWEN_14B_FP8, 80, gpus=8)) == {"kv_capacity_estimated"}


H100_GIB = 79.65
SHAPED_8B = replace(LLAMA_8B, hidden_size=4096, vocabulary_size=128_256, layers=32, weight_precision="bf16")
SHAPED_70B = replace(SHAPED_8B, parameters=70_553_706_496, kv_bytes_per_token=327_680, hidden_size=8192)
SHAPED_QWEN = replace(QWEN_7B, hidden_size=3584, vocabulary_size=152_064, weight_precision="bf16")
MIXTRAL = replace(
    SHAPED_8B, parameters=46_702_792_704, active_parameters=12_879_925_248, vocabulary_size=32_000
)


@pytest.mark.parametrize(
    ("model", "fields", "logged"),
    [
        (SHAPED_8B, {}, 476_016),
        (SHAPED_8B, {"gpus": 4}, 2_209_792),
        (SHAPED_70B, {"gpus": 2, "weight_precision": "fp8"}, 244_304),
        (SHAPED_QWEN, {"gpus": 2}, 2_390_592),
        (MIXTRAL, {"gpus": 2}, 465_936),
    ],
)
def test_capacity_is_what_a_recent_vllm_logged_on_h100s(model, fields, logged):
    """From llm-d-incubation/llm-d-planner's runs of vLLM 0.19 (Apache-2.0)."""
    found = budget(model, H100_GIB, gpu_memory_utilization=0.95, **fields)
    assert found.capacity_tokens == pytest.approx(logged, rel=0.015)


def test_mxfp4_experts_are_padded_as_vllm_logged():
    shape = {"hidden_size": 2880, "active_parameters": 4_187_440_704, "unquantized_parameters": 1_804_459_584}
    model = replace(GPT_OSS_20B, experts=32, experts_per_token=4, **shape)
    assert budget(model, 40).capacity_tokens == pytest.approx(460_688, rel=0.01)


def test_an_a100_keeps_the_small_allowance_of_its_smaller_default_step():
    a100 = Accelerator(name="NVIDIA A100 80GB", memory_gib=80)
    found = kv_budget(stepped(10, model=SHAPED_QWEN, accelerator=a100, gpus=2, gpu_memory_utilization=0.5))
    assert found.capacity_tokens == pytest.approx(1_192_160, rel=0.01)


def test_a_lower_cap_on_sequences_leaves_more_for_the_cache_and_cuda_graphs_less():
    plain, capped, newer = (
        budget(SHAPED_8B, H100_GIB, **fields).capacity_tokens * 131_072 / GIB
        for fields in ({}, {"max_batch_size": 512}, {"engine": "vLLM 0.21.0"})
    )
    assert capped - plain == pytest.approx(512 * 128_256 * 15.5 / GIB, abs=0.001)
    assert plain - newer == pytest.approx(32 * 0.02, abs=0.001)


def test_less_than_twice_the_allowance_for_the_cache_is_tight():
    assert "memory_tight" in codes(budget(ONE_GIB, 1 + 1.1 + 2.1, gpu_memory_utilization=1))
    assert "memory_tight" not in codes(budget(ONE_GIB, 1 + 1.1 + 2.3, gpu_memory_utilization=1))


def test_unquantized_parameters_weigh_16_bits():
    model = replace(ONE_GIB, parameters=4 * GIB, unquantized_parameters=GIB, weight_precision="fp8")
    found = budget(model, 11.101, gpu_memory_utilization=1)
    assert found.capacity_tokens // 2**10 == (10 - 3 - 2) * 16


def test_a_logged_count_of_tokens_outranks_the_bytes():
    """With the cache split over four GPUs, it holds four times the tokens that the bytes would suggest."""
    found = budget(LLAMA_8B, 80, kv_capacity_gib=50, kv_capacity_tokens=1_638_400)
    assert (found.max_sequences(requests(15_000, 1384)), found.warnings) == (100, ())


@pytest.mark.parametrize(
    ("prompt", "fitting"), [(9900, 90_000 // 10_000), (1, 9000 // 101), (100, 9000 // 128)]
)
def test_sglangs_pools_lend_nothing_to_one_another(prompt, fitting):
    pools = {"kv_capacity_tokens": 90_000, "kv_sliding_tokens": 9000}
    profile = Profile(curve=StepModelCurve(base_ms=10), engine="SGLang", model=GPT_OSS_20B, **pools)
    request = requests(prompt, 100)
    assert kv_budget(profile, request).max_sequences(request) == fitting


def test_logged_bytes_outrank_vllms_count_of_tokens_for_a_model_with_sliding_layers():
    found = budget(GPT_OSS_20B, gpus=2, kv_capacity_gib=3, kv_capacity_tokens=10)
    assert found.max_sequences(requests(7000, 872)) == 6 * GIB // (24_576 * (7872 + 128))


def test_a_stated_capacity_far_from_what_the_gpu_allows_is_named():
    """An 80 GiB GPU has room for about 458,000 of this model's tokens."""
    for tokens, is_far in (400_000, False), (4_000_000, True), (100_000, True):
        assert ("kv_capacity_implausible" in codes(budget(LLAMA_8B, 80, kv_capacity_tokens=tokens))) == is_far
    assert "kv_capacity_implausible" in codes(budget(LLAMA_8B, 80, gpus=2, kv_capacity_gib=120))


def test_a_disaggregated_replica_has_the_memory_of_its_decode_gpus():
    split = budget(LLAMA_8B, 80, gpus=6, topology="disaggregated", prefill_gpus=4)
    assert split.capacity_tokens == budget(LLAMA_8B, 80, gpus=2).capacity_tokens


def test_the_prefill_gpus_must_hold_the_weights_too():
    pools = {"topology": "disaggregated", "gpus": 5, "prefill_gpus": 1}
    reason = misfit(stepped(10, model=SHAPED_70B, accelerator=Accelerator(memory_gib=80), **pools), 100)
    assert (reason.code, reason.field, reason.minimum) == ("weights_do_not_fit", "profile.prefill_gpus", 2)


def test_each_rank_holds_its_own_copy_of_a_dense_model():
    ranked, alone = budget(LLAMA_8B, 80, gpus=4, data_parallel_ranks=4), budget(LLAMA_8B, 80)
    assert ranked.capacity_tokens == pytest.approx(4 * alone.capacity_tokens, abs=4)


def test_a_request_must_fit_in_the_cache_of_one_rank():
    profile = stepped(10, gpus=4, data_parallel_ranks=4, kv_capacity_tokens=100_000)
    assert misfit(profile, 25_000) is None
    assert "a KV cache of at least 120,000 tokens" in misfit(profile, 30_000).detail
    assert misfit(replace(profile, kv_capacity_tokens=120_000), 30_000) is None


@pytest.mark.parametrize(
    ("engine", "gib", "takes_more"),
    [
        ("vLLM 0.16.0", 80, True),
        ("vLLM 0.17", 80, False),
        ("vLLM 0.12", 40, False),
        ("SGLang 0.5", 80, False),
    ],
)
def test_an_older_vllm_on_a_large_gpu_takes_more(engine, gib, takes_more):
    usual, named = (
        budget(SHAPED_8B, gib, engine=each).capacity_tokens for each in (engine.split()[0], engine)
    )
    assert usual - named == pytest.approx(takes_more * 3.4 * 2**30 / 131_072, abs=1)


@pytest.mark.parametrize(
    "change",
    [{"engine": "vllm 0.21"}, {"accelerator": Accelerator(name="H100", memory_gib=80)}],
)
def test_runs_are_not_shared_between_profiles_whose_names_give_them_other_memory(change):
    """Each change leaves less for the cache, which is what limits these requests of varied lengths."""
    a100 = Accelerator(name="A100", memory_gib=80)
    roomy = stepped(10, model=SHAPED_8B, accelerator=a100, gpu_memory_utilization=0.225)
    workload = traffic(4, 1500, output_tokens_cv=0.5, slo={"queue_ms": 50})

    def excess(profile):
        return Simulator(Replica(profile, workload), Budget()).check(Load(8, 4)).excess

    assert excess(roomy) < excess(replace(roomy, **change))
