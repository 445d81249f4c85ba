"""The headroom against the true safe rate of made-up engines. `make bench` tries all of them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.deployments.drawn_engines import drawn_histories
from tests.deployments.fleets import ENGINES, arrivals, as_deployment, ramp, true_safe_rate, windows_of
from tests.deployments.plain import MONDAY, NOVEMBER, PLAIN, hours, window

HOUR = 3600
NAME = "dense, held by TPOT"
ENGINE = ENGINES[NAME]


@pytest.fixture(scope="module")
def safe():
    return true_safe_rate(NAME)


@pytest.fixture(scope="module")
def rising(safe):
    return ramp(ENGINE, 0.15 * safe, 0.8 * safe, 3 * HOUR)


def share_of_truth(status, safe):
    return status["max_requests_per_s"] / status["replicas"] / safe


def codes(status):
    return {warning["code"] for warning in status["warnings"]}


@pytest.mark.parametrize(
    "name",
    [
        NAME,
        "small cap",
        "long prompts",
        "tight TPOT on a flat curve",
        "experts that wake early",
        "steps that steepen",
    ],
)
def test_a_load_that_reached_four_fifths_of_the_truth_gives_a_headroom_just_under_it(status_of, name):
    engine, safe = ENGINES[name], true_safe_rate(name)
    windows = ramp(engine, 0.15 * safe, 0.8 * safe, HOUR * round(np.clip(12 / safe, 2, 8)))
    status = status_of({"windows": windows}, **as_deployment(engine))
    assert 0.8 <= share_of_truth(status, safe) <= 1.03
    assert (status["is_fitted"], status["basis"]) == (True, "extrapolated")


def test_a_tail_that_hardly_moves_with_load_is_not_followed_far_on_noisy_windows(status_of):
    """The fit puts this engine's p99 TPOT about a tenth too low, which makes its rate 44% too high."""
    engine, safe, histories = drawn_histories(90)
    assert (
        0.8 <= share_of_truth(status_of({"windows": histories[0.8]}, **as_deployment(engine)), safe) <= 1.03
    )


@pytest.mark.parametrize(
    ("seed", "highest"),
    [
        pytest.param(124, 0.95, id="a load was served, but its tail missed the SLO"),
        pytest.param(14, 1.1, id="steps steepen just past the heaviest load"),
        pytest.param(112, 0.45, id="the means and the tail are both too hopeful"),
    ],
)
def test_a_fit_that_is_too_hopeful_does_not_take_the_headroom_past_the_truth(status_of, seed, highest):
    engine, safe, histories = drawn_histories(seed)
    status = status_of({"windows": histories[highest]}, **as_deployment(engine))
    assert 0.8 <= share_of_truth(status, safe) <= 1.03


def test_a_limit_that_an_idle_replica_barely_meets_still_credits_a_light_load(status_of):
    """A step takes 20 ms, or 3% more with a prompt in it. The limit leaves no room for a slower tail."""
    engine = replace(
        ENGINE,
        decode_ms=lambda _: 20,
        per_prompt_token_ms=0.0004,
        per_context_token_ms=0,
        slo={"latency_ms": 12_000},
    )
    status = status_of({"windows": ramp(engine, 0.5, 2, 2 * HOUR)}, **as_deployment(engine))
    assert 2 * 0.5 <= status["max_requests_per_s"] <= 2 * engine.true_safe_rate()


def test_a_servers_own_ttft_is_learned_as_prefill_that_stalls_other_answers(api, new_id, status_of):
    name = "short prompts that stall answers"
    engine, safe = ENGINES[name], true_safe_rate(name)
    status = status_of({"windows": ramp(engine, 0.3 * safe, 0.8 * safe, 2 * HOUR)}, **as_deployment(engine))
    assert 0.8 <= share_of_truth(status, safe) <= 1.03
    api.ok("POST", f"/v1/deployments/{new_id}/learn?{NOVEMBER}")
    question = {"profile": new_id, "workload": new_id, "batch_sizes": [64], "extrapolate": True}
    recommended = api.ok("POST", "/v1/recommendations", question)["recommended"]
    assert recommended["safe_requests_per_s"] == pytest.approx(safe, rel=0.1)


def test_a_few_quick_windows_do_not_hide_all_the_heavier_loads(status_of):
    """Each load is seen for 20 minutes, and four of the lighter ones seem 15% quicker than the one before."""
    rates = [0.5 * 2 ** (step / 6) for step in range(18)]
    windows = [
        window(1200 * step, rate=rate, seconds=1200, latency_ms=(0.85 if 7 <= step <= 10 else 1) * 1000)
        for step, rate in enumerate(rates)
    ]
    status = status_of({"windows": windows}, batch_size=64)
    assert status["max_requests_per_s"] >= rates[-1]


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_a_load_that_never_varies_promises_little_more_than_itself(status_of, safe, share):
    status = status_of({"windows": ramp(ENGINE, share * safe, share * safe, HOUR)}, **as_deployment(ENGINE))
    assert share <= share_of_truth(status, safe) <= 1.5 * share
    assert "load_hardly_varied" in codes(status)


def test_identical_windows_promise_a_fifth_more_at_most(status_of):
    status = status_of(hours([0.5] * 48, ttft_ms=15, latency_ms=1005))
    assert status["max_requests_per_s"] == pytest.approx(0.6)


def test_embeddings_that_queued_still_get_a_status(status_of):
    status = status_of(hours([5] * 3, output_tokens=0, ttft_ms=9000, latency_ms=9000))
    assert status["max_requests_per_s"] <= 5


def test_a_fleet_that_was_overrun_is_not_credited_with_what_it_served(status_of, safe):
    for lowest in 0.3, 1.6:
        windows = ramp(ENGINE, lowest * safe, 1.6 * safe, HOUR)
        assert share_of_truth(status_of({"windows": windows}, **as_deployment(ENGINE)), safe) <= 1.03


@pytest.mark.parametrize("miscounted", [18, 24, 30, 35])
def test_an_incident_and_a_miscounted_window_do_not_move_the_headroom(status_of, safe, rising, miscounted):
    def on_another_day(window):
        return window | {"start": window["start"].replace("11-02", "11-01")}

    stalled = on_another_day(rising[20]) | {"ttft_ms": 200_000, "latency_ms": 210_000}
    windows = [*rising, stalled, on_another_day(rising[miscounted]) | {"replicas": 1}]
    assert 0.85 <= share_of_truth(status_of({"windows": windows}, **as_deployment(ENGINE)), safe) <= 1.03


def test_an_engine_that_has_slowed_is_not_credited_with_its_earlier_days(status_of, safe, rising):
    earlier = [w | {"start": w["start"].replace("11-02", f"11-0{day}")} for day in (1, 3, 5) for w in rising]
    assert "fleet_has_slowed" not in codes(status_of({"windows": earlier}, **as_deployment(ENGINE)))
    slower = replace(
        ENGINE, decode_ms=lambda running: 1.3 * ENGINE.decode_ms(running), per_prompt_token_ms=0.065
    )
    status = status_of(
        {"windows": ramp(slower, 0.15 * safe, 0.6 * safe, 2 * HOUR, after_s=120 * HOUR)},
        **as_deployment(ENGINE),
    )
    assert 0.8 <= share_of_truth(status, slower.true_safe_rate()) <= 1.03
    assert "fleet_has_slowed" in codes(status)


@pytest.mark.parametrize(
    "profile",
    [
        {"curve": {"type": "roofline"}, "model": "llama-3.1-8b", "accelerator": "h100-sxm"},
        "llama-3.3-70b-h100x4-vllm-fp8",
    ],
)
def test_a_stated_roofline_or_benchmark_gives_way_to_the_windows(status_of, safe, rising, profile):
    status = status_of({"windows": rising}, **as_deployment(ENGINE) | {"profile": profile})
    assert 0.8 <= share_of_truth(status, safe) <= 1.03


def test_lengths_that_change_with_the_hour_are_sized_at_their_mean(status_of):
    """Nights have long prompts and days short ones. The truth is that of the mean, with both mixed."""
    night, day = replace(ENGINE, input_tokens=3000), replace(ENGINE, input_tokens=1000)
    windows = ramp(night, 0.5, 1.5, 3 * HOUR) + ramp(day, 1.5, 5.5, 2 * HOUR, after_s=3 * HOUR)
    status = status_of({"windows": windows}, **as_deployment(ENGINE))
    mean = replace(ENGINE, input_tokens=round(status["input_tokens"]))
    assert 0.8 <= share_of_truth(status, mean.true_safe_rate()) <= 1.03


def test_requests_that_are_dealt_in_turn_are_fitted_as_such(status_of, safe):
    def served(times):
        return [ENGINE.serve(times[turn::4], turn) for turn in range(4)]

    times = arrivals(lambda at: 4 * safe * (0.15 + 0.7 * at / (2 * HOUR)), 2 * HOUR, 1)
    windows = windows_of(ENGINE, served(times), int(MONDAY.timestamp()), 2 * HOUR)
    most = status_of({"windows": windows}, **as_deployment(ENGINE), routing="round_robin")[
        "max_requests_per_s"
    ]
    for factor, is_met in (1 / 1.03, True), (1 / 0.8, False):
        played = served(arrivals(lambda _, rate=most * factor: rate, 1500, 2))
        assert ENGINE.meets_slo([each for replica in played for each in replica]) == is_met


def test_loads_at_which_the_histograms_prove_a_miss_are_not_called_safe(status_of, safe, rising):
    """Bursts that means do not show could do this. The proof lapses once the SLO is another."""
    missed = [{"low": 0.2 * (w["requests"] / 600 > 0.6 * safe), "high": 0.3} for w in rising]
    windows = [window | {"slo_missed_share": share} for window, share in zip(rising, missed, strict=True)]
    status = status_of({"windows": windows, "slo": ENGINE.slo}, **as_deployment(ENGINE))
    assert 0.5 <= share_of_truth(status, safe) <= 0.6
    status = status_of({"windows": windows, "slo": {"tpot_ms": 30}}, **as_deployment(ENGINE))
    assert (share_of_truth(status, safe) > 0.8, status["slo_missed_share"]) == (True, None)


@pytest.mark.parametrize("slowdown", [1, 2])
def test_drift_is_the_observed_latency_over_the_stated_profiles(status_of, slowdown):
    """An idle replica of PLAIN takes a second, and a request seldom finds its four slots taken."""
    status = status_of(hours([0.2, 0.3, 0.4], latency_ms=1000 * slowdown))
    assert status["latency_ratio"] == pytest.approx(slowdown, rel=0.01)
    assert ("times as long" in status["summary"]) == (slowdown > 1)


def test_static_batches_keep_the_stated_profile_slowed_by_the_drift(status_of):
    """A batch of one takes a second, and waits a quarter of that in an M/D/1 queue at a third of capacity."""
    profile = PLAIN["profile"] | {"batching": "static"}
    status = status_of(hours([1 / 3] * 3, latency_ms=2500), profile=profile, batch_size=1)
    assert (status["latency_ratio"], status["max_requests_per_s"]) == pytest.approx((2, 0.25), rel=0.02)


def test_observed_hits_are_not_discounted_by_a_larger_fleet_nor_after_learning(api, new_id, status_of):
    engine, safe = ENGINES["cached prompts"], true_safe_rate("cached prompts")
    pair = ramp(engine, 0.15 * safe, 0.8 * safe, 2 * HOUR)
    windows = [window | {"replicas": 20, "requests": 10 * window["requests"]} for window in pair]
    assert 0.8 <= share_of_truth(status_of({"windows": windows}, **as_deployment(engine)), safe) <= 1.03
    api.ok("POST", f"/v1/deployments/{new_id}/learn?{NOVEMBER}")
    question = {"profile": new_id, "workload": new_id, "batch_sizes": [96], "extrapolate": True}
    recommended = api.ok("POST", "/v1/recommendations", question)["recommended"]
    assert recommended["safe_requests_per_s"] == pytest.approx(safe, rel=0.15)
