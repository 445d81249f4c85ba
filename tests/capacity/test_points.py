"""Bad measurements, and plateaus."""

import pytest

from breakeven.capacity.curves import summarize
from breakeven.capacity.profile import Point
from breakeven.errors import InvalidError
from tests.capacity.closed_loop import LOADS, codes, measured, read, timed, true_latency_ms, true_point
from tests.capacity.queueing import timing

CLEAN = [true_point(n) for n in LOADS]
CAPPED = [true_point(n, cap=48) for n in (*LOADS, 128, 256)]
CAPACITY_PER_S = 48_000 / true_point(48).latency_ms


def at_rate(rate, **times):
    return Point(input_tokens=1000, output_tokens=200, requests_per_s=rate, **times)


def slow_start(n, extra_ms):
    point = true_point(n)
    return true_point(n, latency_ms=point.latency_ms + extra_ms, ttft_ms=point.ttft_ms + extra_ms)


def test_a_clean_sweep_has_no_warning_and_no_plateau():
    speed = timing(measured(CLEAN), 1000, 200)
    assert (speed.warnings, speed.plateau, speed.measured_up_to) == ((), None, 64)


def test_the_order_of_points_does_not_matter():
    assert read(measured(CAPPED[::-1]), 45) == read(measured(CAPPED), 45)


@pytest.mark.parametrize(
    "dropped", [["latency_ms"], ["tpot_ms"], ["latency_ms", "ttft_ms"], ["latency_ms", "ttft_ms", "tpot_ms"]]
)
def test_any_figure_that_implies_latency_gives_it(dropped):
    speed = 8 * 200 / true_point(8).latency_ms * 1000
    profile = measured([true_point(8, output_tokens_per_s=speed, **dict.fromkeys(dropped))])
    assert read(profile, 8).latency_ms == pytest.approx(true_point(8).latency_ms)


def test_a_cold_first_run_is_left_out():
    profile = measured([slow_start(1, 3000), *CLEAN[1:]])
    assert read(profile, 1).latency_ms == pytest.approx(CLEAN[0].latency_ms, rel=0.01)
    assert codes(summarize(profile)) == {"cold_first_run"}


def test_a_slightly_cold_first_run_does_not_set_ttft():
    profile = measured([slow_start(1, 150), *CLEAN[1:]])
    costs = timing(profile, 1000, 200).step_costs(1)
    assert 1000 * costs.per_prompt_token_ms + costs.first_token_delay_ms == pytest.approx(55, abs=5)
    assert "cold_first_run" in codes(summarize(profile))


def test_a_cold_repeat_is_left_out():
    profile = measured([slow_start(8, 900), *CLEAN])
    assert read(profile, 8).latency_ms == pytest.approx(true_point(8).latency_ms)
    assert codes(summarize(profile)) == {"cold_first_run"}


def test_repeats_give_their_median():
    repeats = [true_point(8, latency_ms=ms, ttft_ms=None, tpot_ms=None) for ms in (2300, 2400, 9000)]
    assert read(measured(repeats), 8).latency_ms == pytest.approx(2400)
    assert "repeats_disagree" in codes(summarize(measured(repeats)))
    assert codes(summarize(measured(CLEAN * 2))) == set()


def test_close_lengths_at_one_load_are_not_repeats():
    points = [true_point(n, prompt) for n in LOADS for prompt in (1000, 1100)]
    for point in points:
        found = read(measured(points), point.concurrency, point.input_tokens)
        assert found.latency_ms == pytest.approx(point.latency_ms, rel=1e-3)


def test_a_run_that_never_filled_its_concurrency_is_placed_at_its_real_load():
    real = true_point(128)
    short = true_point(128, concurrency=512, output_tokens_per_s=128 * 200 / real.latency_ms * 1000)
    speed = timing(measured([*CLEAN, short]), 1000, 200)
    assert (speed.measured_up_to, codes(speed)) == (128, {"short_benchmark"})


@pytest.mark.parametrize("wrong", [{"ttft_ms": 99_000}, {"tpot_ms": 900}, {"output_tokens_per_s": 50_000}])
def test_latency_is_believed_over_a_figure_that_contradicts_it(wrong):
    profile = measured([*CLEAN[:3], true_point(8, **wrong), *CLEAN[4:]])
    found, truth = read(profile, 8), true_point(8)
    assert (found.latency_ms, found.tpot_ms) == pytest.approx((truth.latency_ms, truth.tpot_ms))
    assert codes(summarize(profile)) == {"inconsistent_point"}


def test_a_single_point_has_no_band_and_says_so():
    profile = measured(CLEAN[:1])
    point, summary = read(profile, 16), summarize(profile)
    assert (point.basis, point.relative_error) == ("extrapolated", None)
    assert point.latency_ms > CLEAN[0].latency_ms
    assert (summary.leave_one_out_error, summary.exponent, codes(summary)) == (None, None, {"too_few_points"})


@pytest.mark.parametrize(
    ("profile", "code"),
    [
        (timed({1: 2000, 2: 2600, 4: 2200, 8: 2500}), "latency_not_rising"),
        (timed({1: 2000, 8: 2500, 64: 5000, 128: 14_000}), "throughput_falls"),
        (timed({1: 2000, 2: 3500, 4: 3600, 8: 7000, 16: 7100}), "poor_fit"),
        (timed({1: 2000, 8: 2500, 64: 5000}), "prefill_assumed"),
        (measured([true_point(1, latency_ms=None, ttft_ms=None)]), "ttft_missing"),
        (measured([*CLEAN, at_rate(2, output_tokens_per_s=400)]), "point_unusable"),
    ],
)
def test_a_doubtful_measurement_is_named(profile, code):
    assert code in codes(summarize(profile))


def test_points_that_tell_no_latency_are_refused():
    with pytest.raises(InvalidError, match=r"curve\.points.*2 requests/s.*with its latency"):
        summarize(measured([at_rate(2, output_tokens_per_s=400)]))


def test_a_rate_under_its_cap_is_placed_by_littles_law():
    point = Point(input_tokens=1000, output_tokens=200, requests_per_s=5, concurrency=500, latency_ms=3000)
    assert timing(measured([point]), 1000, 200).measured_up_to == 5 * 3 + 1


@pytest.mark.parametrize("dropped", [[], ["ttft_ms", "tpot_ms"]])
def test_a_plateau_between_two_loads_is_found(dropped):
    profile = measured(true_point(point.concurrency, cap=48, **dict.fromkeys(dropped)) for point in CAPPED)
    speed = timing(profile, 1000, 200)
    assert speed.plateau == speed.measured_up_to == pytest.approx(48, abs=1)
    assert "plateau_found" in codes(speed)
    for n in 40, 64, 100, 256, 1000:
        assert read(profile, n).latency_ms == pytest.approx(true_point(n, cap=48).latency_ms, rel=0.01)


def test_an_unchanged_tpot_puts_the_plateau_at_the_run_before():
    """A benchmark's first wave does not queue, so Little's law alone would say 34."""
    queued = true_point(64, cap=32)
    brief = true_point(64, cap=32, latency_ms=queued.latency_ms - 400, ttft_ms=queued.ttft_ms - 400)
    assert timing(measured([*CLEAN[:-1], brief]), 1000, 200).plateau == 32


def test_tpot_is_flat_past_the_plateau():
    assert read(measured(CAPPED), 1000).tpot_ms == pytest.approx(true_point(48).tpot_ms)


def test_a_flat_stretch_that_ends_is_no_plateau():
    assert timing(timed({1: 2000, 4: 2200, 8: 4400, 16: 4600, 32: 5000}), 1000, 200).plateau is None


def test_prompts_sent_in_one_wave_are_no_queue():
    waves = [true_point(n, 8000, 50, ttft_ms=30 + 140 * (n + 1), tpot_ms=None) for n in LOADS]
    assert timing(measured(waves), 8000, 50).plateau is None


def test_throughput_that_falls_past_the_plateau_is_kept():
    queued = true_point(512, cap=48)
    thrashing = true_point(512, cap=48, latency_ms=queued.latency_ms * 1.3, ttft_ms=None)
    assert read(measured([*CAPPED, thrashing]), 512).latency_ms == pytest.approx(thrashing.latency_ms)


def test_a_plateau_at_a_round_number_is_a_cap_and_any_other_is_memory():
    capped = measured(true_point(n, cap=32) for n in (*LOADS, 128))
    assert timing(capped, 4300, 200).plateau == 32
    assert timing(measured(CAPPED), 4300, 200).plateau == 12


def test_capacity_is_the_best_that_any_overloaded_run_reached():
    runs = [
        at_rate(rate, ttft_ms=1500 * rate, tpot_ms=20, output_tokens_per_s=speed)
        for rate, speed in ((20, 2100), (40, 2400), (80, 2400))
    ]
    profile = measured([at_rate(1, ttft_ms=70, tpot_ms=10), *runs])
    full = read(profile, timing(profile, 1000, 200).plateau)
    assert full.output_tokens_per_s == pytest.approx(2400)


def test_an_overloaded_run_tells_capacity_only():
    light = [at_rate(rate, latency_ms=ms, ttft_ms=70) for rate, ms in ((1, 2170), (4, 2530), (8, 3280))]
    times = {"ttft_ms": 60_000, "tpot_ms": true_point(48).tpot_ms}
    profile = measured([*light, at_rate(40, output_tokens_per_s=CAPACITY_PER_S * 200, **times)])
    speed = timing(profile, 1000, 200)
    assert speed.plateau == pytest.approx(48, abs=2)
    assert read(profile, 500).output_tokens_per_s == pytest.approx(CAPACITY_PER_S * 200)
    assert "overloaded_run" in codes(speed)


@pytest.mark.parametrize("times", [{"ttft_ms": 60_000, "tpot_ms": 20}, {"latency_ms": 64_000}])
def test_a_backlog_without_a_throughput_is_never_taken_for_capacity(times):
    light = [at_rate(rate, latency_ms=true_latency_ms(n)) for rate, n in ((1, 3), (4, 11), (8, 27))]
    speed = timing(measured([*light, at_rate(40, **times)]), 1000, 200)
    assert speed.measured_up_to == 27
    assert "rate_unconfirmed" in codes(speed)


def test_a_run_at_a_rate_below_capacity_is_not_a_fall_in_throughput():
    """Eight clients finish 4 requests a second. At a rate of 3, bursts keep more than eight in flight."""
    clients = [Point(input_tokens=1000, output_tokens=200, concurrency=n, latency_ms=2000) for n in (1, 8)]
    paced = at_rate(3, latency_ms=3000, output_tokens_per_s=600)
    assert "throughput_falls" not in codes(summarize(measured([*clients, paced])))
