import pytest
from msgspec.structs import replace

from breakeven.capacity.calibration.plausibility import setup_warnings
from breakeven.capacity.latency.memory import kv_budget
from breakeven.capacity.latency.misfit import misfit
from breakeven.capacity.latency.request import mean_request
from breakeven.capacity.profile import Accelerator, Model, Point, Profile, RooflineCurve
from tests.capacity.closed_loop import measured, read

H100 = Accelerator(memory_gib=79.65, bandwidth_gb_per_s=3350, bf16_tflops=989, fp8_tflops=1979)
LLAMA_70B = Model(
    parameters=70_553_706_496,
    kv_bytes_per_token=327_680,
    kv_heads=8,
    attention_heads=64,
    layers=80,
    hidden_size=8192,
    vocabulary_size=128_256,
    weight_precision="bf16",
)


def sweep(times, prompt=1000, output=1000, **point):
    lengths = {"input_tokens": prompt, "output_tokens": output}
    return [Point(**lengths, concurrency=n, ttft_ms=a, tpot_ms=b, **point) for n, (a, b) in times.items()]


def on_h100s(points, gpus=2, **fields):
    return measured(points, model=LLAMA_70B, accelerator=H100, gpus=gpus, **fields)


def details(profile):
    return {warning.code: warning.detail for warning in setup_warnings(profile)}


def test_a_first_token_sooner_than_the_arithmetic_names_the_prefix_cache():
    """2 × 68.45e9 FLOPs × 8,000 tokens over 4 × 989e12 a second is 277 ms."""
    warm = {1: (600, 20), 2: (40, 21), 4: (50, 22)}
    detail = details(on_h100s(sweep(warm, 8000), 4))["faster_than_possible"]
    assert "2 of 3 runs" in detail
    assert "8,000 tokens take at least 277 ms, not 40" in detail
    assert "prefix cache" in detail
    assert details(on_h100s(sweep(warm, 8000, cache_read_tokens=7500), 4)) == {}


def test_a_step_sooner_than_the_weights_can_be_read_names_their_precision():
    """136.9 GB over 4 × 3,350 GB/s is 10.2 ms."""
    points = sweep({1: (200, 8), 2: (210, 9)})
    assert "at least 10.2 ms" in details(on_h100s(points, 4))["faster_than_possible"]
    assert details(on_h100s(points, 4, weight_precision="fp8")) == {}


REACHED_64 = sweep({4: (300, 25), 16: (400, 30), 64: (500, 40)})


def test_runs_that_reached_a_load_outrank_the_estimate_and_name_the_likely_setting():
    profile = on_h100s(REACHED_64)
    request = mean_request(profile, 1000, 1000)
    assert kv_budget(profile, request).max_sequences(request) == int(64 * 39_960 / 40_460)
    assert misfit(profile, 2000) is None
    assert "weights in fp8" in details(profile)["setup_contradicts_measurements"]
    assert details(replace(profile, weight_precision="fp8")) == {}


def test_runs_vouch_only_for_what_they_held_half_way_through_their_answers():
    profile = on_h100s(REACHED_64)
    request = mean_request(profile, 9000, 2)
    assert kv_budget(profile, request).max_sequences(request) == int(63.2 * 1500 / 9001)


def test_clients_that_queued_vouch_for_no_memory():
    queued = on_h100s(sweep({1: (300, 25), 64: (1_600_000, 26)}), gpu_memory_utilization=0.92)
    unmeasured = replace(queued, curve=RooflineCurve())
    assert kv_budget(queued).capacity_tokens == kv_budget(unmeasured).capacity_tokens > 0
    assert details(queued) == {}


def test_a_stated_capacity_is_kept_but_questioned():
    profile = on_h100s(REACHED_64, weight_precision="fp8", kv_capacity_gib=1)
    assert kv_budget(profile).capacity_tokens == 2 * 2**30 // 327_680
    assert "Check the profile's size of the KV cache" in details(profile)["setup_contradicts_measurements"]


@pytest.mark.parametrize(
    ("fields", "is_valid"),
    [
        ({"gpus": 3}, False),
        ({"gpus": 16}, True),
        ({"gpus": 128}, False),
        ({"gpus": 6, "data_parallel_ranks": 3}, True),
        ({"gpus": 4, "data_parallel_ranks": 3}, False),
        ({"gpus": 3, "engine": "llama.cpp"}, True),
    ],
)
def test_the_gpus_of_a_rank_must_divide_the_heads(fields, is_valid):
    profile = Profile(curve=RooflineCurve(), model=LLAMA_70B, accelerator=H100, **fields)
    assert ("parallelism_invalid" not in details(profile)) == is_valid


@pytest.mark.parametrize("slope", [0.02, 0.05, 0.1, 0.2])
def test_a_gpu_that_disagrees_with_the_runs_leaves_the_band_narrow(slope):
    points = sweep({n: (60 + 2 * n, 9 + slope * n) for n in (4, 8, 16, 32, 64)})
    mixture = replace(LLAMA_70B, parameters=671 * 10**9, active_parameters=37 * 10**9, experts=256)
    card = Accelerator(memory_gib=45, bandwidth_gb_per_s=864, bf16_tflops=362)
    named = measured(points, model=replace(mixture, experts_per_token=8), accelerator=card, gpus=8)
    plain, wrong = (read(profile, 24, 1000, 1000).relative_error for profile in (measured(points), named))
    assert wrong < 1.5 * plain
