import numpy as np
import pytest
from msgspec.structs import replace

from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Point, Profile, RooflineCurve
from tests.capacity.closed_loop import at, closed_loop_latency_ms, read
from tests.capacity.queueing import estimate, timing, traffic

GPU = Accelerator(memory_gib=8000, bandwidth_gb_per_s=3350, bf16_tflops=989)
MODEL = Model(parameters=8 * 10**9, kv_bytes_per_token=131_072, layers=32)
# These runs hardly slow down with the load, so a fit finds prompts and KV reads nearly free.
POINTS = tuple(
    Point(input_tokens=500, output_tokens=200, concurrency=n, ttft_ms=20 + n / 10, tpot_ms=7 + n / 200)
    for n in (1, 4, 16, 64)
)
MEASURED = Profile(curve=MeasuredCurve(points=POINTS), model=MODEL, accelerator=GPU)
ESTIMATED = replace(MEASURED, curve=RooflineCurve())


@pytest.mark.parametrize("chunk", [None, 8192])
@pytest.mark.parametrize("prompt", [600, 4000, 120_000])
def test_the_first_token_is_put_off_at_least_as_much_as_the_rooflines(prompt, chunk):
    def growth_ms(profile):
        profile = replace(profile, max_batched_tokens=chunk)
        return read(profile, 1, prompt, 200).ttft_ms - read(profile, 1, 500, 200).ttft_ms

    assert growth_ms(ESTIMATED) * (1 - 1e-9) <= growth_ms(MEASURED) < 1.3 * growth_ms(ESTIMATED)


@pytest.mark.parametrize(("prompt", "answer"), [(50_000, 200), (500, 100_000), (100, 100_000)])
def test_no_step_reads_its_cache_faster_than_the_gpu_can(prompt, answer):
    cache_bytes = 16 * (prompt + answer / 2) * 131_072
    assert read(MEASURED, 16, prompt, answer).tpot_ms > cache_bytes / 3350e6


@pytest.mark.parametrize("layout", [{}, {"topology": "disaggregated"}, {"batching": "static"}])
def test_no_replica_computes_more_prompts_than_its_gpu_can(layout):
    flops = 2 * 7 * 10**9 * 100_000 + 2 * 4096 * 32 * 100_000**2
    got, _ = estimate(replace(MEASURED, **layout), traffic(1e-3, 100_000, 10), batch_size=32)
    assert got.capacity_requests_per_s < 989e12 / flops


def test_its_steps_reproduce_its_curve():
    speed = timing(MEASURED, 3000, 30)
    assert closed_loop_latency_ms(speed.step_costs(8), 8, 3000, 30) == pytest.approx(
        at(speed.latency_ms, 8), rel=0.01
    )


def test_the_measured_lengths_are_left_as_they_were_measured():
    latencies = timing(MEASURED, 500, 200).latency_ms(np.array([1.0, 64]))
    assert latencies == pytest.approx([20.1 + 199 * 7.005, 26.4 + 199 * 7.32], rel=0.002)
