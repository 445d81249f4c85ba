import pytest
from msgspec.structs import replace

from breakeven.capacity.curves import summarize
from breakeven.capacity.latency.roofline import roofline
from breakeven.capacity.profile import Accelerator, Model, Profile, RooflineCurve
from breakeven.errors import InvalidError
from tests.capacity.closed_loop import at, closed_loop_latency_ms, codes, read
from tests.capacity.queueing import timing

H100 = Accelerator(
    relative_error=0.4, memory_gib=80, bandwidth_gb_per_s=3350, bf16_tflops=989, fp8_tflops=1979
)
LLAMA_70B = Model(parameters=70_600_000_000, kv_bytes_per_token=327_680, kv_heads=8, layers=80)
DENSE = Profile(curve=RooflineCurve(), model=LLAMA_70B, accelerator=H100, gpus=2, weight_precision="fp8")


def costs(profile, prompt=1000):
    return timing(profile, prompt, 100).step_costs(4096)


@pytest.mark.parametrize(("n", "tpot_ms"), [(4, 17.41), (16, 19.74), (64, 28.77)])
def test_a_public_benchmark_falls_well_inside_the_band(n, tpot_ms):
    """Llama 70B on two H100s under vLLM, from SemiAnalysis InferenceX."""
    point = read(replace(DENSE, kv_precision="fp8"), n, 922, 922)
    assert point.tpot_ms == pytest.approx(tpot_ms, rel=point.relative_error / 2)
    assert point.basis == "estimated"


def test_no_step_beats_the_data_sheet():
    found = costs(DENSE)
    assert found.base_ms[1] > 70.6e9 / (2 * 3350e6)
    assert found.per_prompt_token_ms > 2 * 70.6e9 / (2 * 1979e9)
    assert found.per_context_token_ms > 327_680 / (2 * 3350e6)


def test_a_mixture_reads_more_experts_as_the_batch_grows():
    model = replace(LLAMA_70B, active_parameters=7_000_000_000, experts=64, experts_per_token=4)
    mixture, dense = costs(replace(DENSE, model=model)).base_ms, costs(DENSE).base_ms
    assert dense[1] == dense[4096]
    assert mixture[1] < 0.6 * dense[1] < mixture[32] < mixture[4096] < 1.3 * dense[1]


def test_sliding_layers_read_only_their_window():
    model = replace(LLAMA_70B, kv_bytes_per_token=0, sliding_kv_bytes_per_token=327_680, sliding_window=1000)
    sliding, full = costs(replace(DENSE, model=model), 9950), costs(DENSE, 9950)
    assert sliding.per_context_token_ms == pytest.approx(full.per_context_token_ms / 10)


def test_weights_that_the_gpu_must_widen_read_faster_but_compute_no_faster():
    narrow, wide = (costs(replace(DENSE, weight_precision=kind)) for kind in ("int4", "bf16"))
    assert narrow.base_ms[1] < wide.base_ms[1] / 2
    assert narrow.per_prompt_token_ms == wide.per_prompt_token_ms


def test_its_steps_reproduce_its_curve():
    speed = timing(DENSE, 300, 30)
    assert closed_loop_latency_ms(speed.step_costs(8), 8, 300, 30) == pytest.approx(at(speed.latency_ms, 8))
    assert "roofline_estimate" in codes(speed)


@pytest.mark.parametrize("lacking", [{"model": None}, {"accelerator": Accelerator(memory_gib=80)}])
def test_it_says_what_it_needs(lacking):
    with pytest.raises(InvalidError, match="a model, and an accelerator with bandwidth_gb_per_s"):
        timing(replace(DENSE, **lacking), 100, 100)
    with pytest.raises(InvalidError, match="a roofline needs"):
        summarize(replace(DENSE, **lacking))


def test_the_uncached_tail_costs_the_whole_prompt_less_the_cached_part():
    limits = roofline(DENSE)
    whole, cached = (tokens * limits.per_prompt_token_ms(tokens) for tokens in (60_000, 54_000))
    assert 6000 * limits.per_prompt_token_ms(60_000, 54_000) == pytest.approx(whole - cached)


def test_cards_on_pcie_pay_for_their_all_reduce():
    """On 8 cards a token sends 80 layers × 2 × 8,192 × 2 bytes × 14 / 8, at 70% of 32 GB/s."""
    eight = replace(DENSE, gpus=8, model=replace(LLAMA_70B, hidden_size=8192))
    cards, linked = (replace(eight, accelerator=replace(H100, link_gb_per_s=link)) for link in (32, 450))
    extra_ms = costs(cards).per_prompt_token_ms - costs(linked).per_prompt_token_ms
    assert extra_ms == pytest.approx(4_587_520 / 22.4e6)
    assert (
        costs(replace(cards, gpus=1)).per_prompt_token_ms
        == costs(replace(linked, gpus=1)).per_prompt_token_ms
    )


def test_a_time_factor_scales_every_latency():
    slowed = replace(DENSE, curve=RooflineCurve(time_factor=1.5))
    for n in 1, 32:
        assert read(slowed, n).latency_ms == pytest.approx(1.5 * read(DENSE, n).latency_ms)


def test_an_accelerators_factor_and_a_curves_factor_multiply():
    slowed = replace(DENSE, curve=RooflineCurve(time_factor=1.5), accelerator=replace(H100, time_factor=2))
    assert read(slowed, 16).latency_ms == pytest.approx(3 * read(DENSE, 16).latency_ms)


def test_narrow_weights_do_not_lift_attention_past_the_16_bit_peak():
    gpu = replace(H100, fp4_tflops=9000)
    narrow, wide = (
        roofline(replace(DENSE, accelerator=gpu, weight_precision=kind)) for kind in ("fp4", "bf16")
    )
    assert narrow.attention_ms == pytest.approx(0.55 * wide.attention_ms)


def test_an_accelerator_that_was_never_scored_has_a_wider_band():
    scored, other = DENSE, replace(DENSE, accelerator=replace(H100, relative_error=None))
    assert read(scored, 4).relative_error < read(other, 4).relative_error
