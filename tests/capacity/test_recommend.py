import math
import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.profile import Accelerator, Model
from breakeven.capacity.simulate import simulate
from breakeven.capacity.simulation import simulator
from breakeven.capacity.simulation.player import Player
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.sampling import TypicalSampler
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN, RateSearch
from tests.capacity.queueing import (
    codes,
    estimate,
    measured,
    pool_capacity,
    power_law,
    recommend,
    stepped,
    traced,
    traffic,
)

STATIC = power_law(100, 0.6, batching="static", max_batch_size=64)
SERVER = stepped(8, 0.04, 0.0001, max_batch_size=256)


def choice(*question, **settings):
    best = recommend(*question, **settings).recommended
    return best.batch_size, best.replicas, best.limited_by


def worst_ratio(profile, workload, batch_size, replicas, max_wait_ms=None):
    """The SLO's percentile over its limit, in a long run on a seed that the search never sees."""
    fleet = {"batch_size": batch_size, "replicas": replicas, "max_wait_ms": max_wait_ms}
    run, slo = simulate(profile, workload, request_count=250_000, seed=99, **fleet), workload.slo
    parts = [part for part in ("latency_ms", "ttft_ms", "tpot_ms", "queue_ms") if getattr(slo, part)]
    return max(getattr(getattr(run, part), f"p{slo.percentile}") / getattr(slo, part) for part in parts)


def safe_rate(*question, **settings):
    return pool_capacity(*question, **settings).safe_rates.per_replica[-1]


@pytest.fixture
def runs(monkeypatch):
    played, play = [], Player.play
    monkeypatch.setattr(Player, "play", lambda *given: played.append(1) or play(*given))
    return played


@pytest.mark.parametrize(
    ("profile", "workload", "max_wait_ms"),
    [
        (SERVER, traffic(400, 1500, 150, {"ttft_ms": 180}, output_tokens_cv=0.7), None),
        (SERVER, traffic(900, 500, 300, {"latency_ms": 6000, "percentile": 99}), None),
        (SERVER, traffic(300, 2000, 60, {"tpot_ms": 25}, input_tokens_cv=1, output_tokens_cv=1), None),
        (SERVER, traffic(120, 1500, 150, {"ttft_ms": 300}, arrival_cv=3), None),
        (STATIC, traffic(200, slo={"latency_ms": 6000}), None),
        (STATIC, traffic(100, slo={"latency_ms": 8000}, output_tokens_cv=0.5), 100),
    ],
)
def test_a_recommendation_holds_and_wastes_little(profile, workload, max_wait_ms):
    best = recommend(profile, workload, max_wait_ms=max_wait_ms).recommended
    assert best.meets_slo
    assert worst_ratio(profile, workload, best.batch_size, best.replicas, max_wait_ms) <= 1.01
    fewer = math.floor(0.88 * best.replicas)
    for size in best.batch_size // 2 + 1, best.batch_size, 2 * best.batch_size:
        crowded = estimate(profile, workload, batch_size=size, replicas=fewer)[0].utilization > 0.9
        assert crowded or worst_ratio(profile, workload, size, fewer, max_wait_ms) > 1


def test_the_recommended_point_is_what_an_estimate_says():
    workload = traffic(400, 1500, 150, {"ttft_ms": 180})
    best = recommend(SERVER, workload).recommended
    again, _ = estimate(SERVER, workload, batch_size=best.batch_size, replicas=best.replicas)
    assert msgspec.structs.asdict(again).items() <= msgspec.structs.asdict(best).items()


def test_the_safe_rate_of_one_slot_is_where_md1_says():
    """A share ρ of requests waits at all, so p75 of the queue is zero up to ρ = 0.25."""
    workload = traffic(1, slo={"queue_ms": 0, "percentile": 75})
    assert 0.235 < safe_rate(stepped(10, max_batch_size=1), workload) < 0.25


@pytest.mark.parametrize("slo", [None, {"percentile": 99}, {"latency_ms": 1e6}])
def test_when_no_slo_binds_the_safe_rate_is_the_allowed_share_of_capacity(slo):
    workload = traffic(6, slo=slo)
    for batching in "continuous", "static":
        profile = stepped(10, max_batch_size=4, batching=batching)
        assert safe_rate(profile, workload, max_utilization=0.5) == 2
        assert recommend(profile, workload, max_utilization=0.5).recommended.replicas == 3


@pytest.mark.parametrize(
    ("profile", "slo", "settings", "size", "limited_by"),
    [
        (stepped(10, 0.5), {"tpot_ms": 28.6}, {}, 37, "tpot"),
        (stepped(10, 0.5), {"tpot_ms": 28.6}, {"batch_sizes": [64, 8, 32]}, 32, "tpot"),
        (stepped(10, 0.5), None, {"batch_sizes": [8, 32]}, 32, "batch_sizes"),
        (stepped(10, kv_capacity_tokens=7100), None, {}, 70, "memory"),
        (stepped(10, max_batch_size=21), None, {}, 21, "max_batch_size"),
        (stepped(10, max_batched_tokens=50), None, {}, 50, "max_batched_tokens"),
        (stepped(10), None, {}, 4096, "service_limit"),
        (power_law(50, 0), None, {}, 1, "throughput"),
        (measured({1: 1000, 4: 1100, 12: 1400}, 1), None, {}, 12, "measured_range"),
        (
            measured({1: 1000, 4: 1100, 12: 1400}, 1, max_batch_size=30),
            None,
            {"extrapolate": True},
            30,
            "max_batch_size",
        ),
    ],
)
def test_the_first_ceiling_decides(profile, slo, settings, size, limited_by):
    assert choice(profile, traffic(5, 1, slo=slo), **settings)[::2] == (size, limited_by)


def test_where_throughput_levels_off_the_smallest_size_that_reaches_it_wins():
    """Capacity goes as n / (n + 1), so 99% of that at 4,096 comes at 97."""
    assert choice(stepped(1, 1), traffic(1, 1))[::2] == (97, "throughput")


def test_where_the_slo_levels_off_the_batch_is_no_larger_than_it_gets():
    size, _, limited_by = choice(stepped(10, 0.05), traffic(100, 2000, slo={"ttft_ms": 200}))
    assert size < 20
    assert limited_by == "ttft"


@pytest.mark.parametrize("slo", [{"ttft_ms": 200}, {"queue_ms": 100}])
@pytest.mark.parametrize(
    "profile", [measured({1: 1000, 4: 1700, 8: 4000}), power_law(100, 0, max_batch_size=8)]
)
def test_slots_that_add_no_capacity_are_still_used_to_shorten_the_queue(profile, slo):
    workload = traffic(40, slo=slo)
    fewest = min(choice(profile, workload, batch_sizes=[size])[1] for size in range(1, 9))
    size, replicas, _ = choice(profile, workload)
    assert replicas == fewest < choice(profile, workload, batch_sizes=[4])[1]
    assert worst_ratio(profile, workload, size, replicas) <= 1.01


def test_shared_slots_stop_growing_once_the_slo_no_longer_binds():
    """At 90% of capacity, n slots shared by equal requests are all taken about 0.9ⁿ of the time or less.

    Once that is under 1%, more slots cannot shorten p99 TTFT.
    """
    safe = pool_capacity(power_law(100, 0), traffic(9, slo={"queue_ms": 2000}))
    assert safe.safe_rates.served_by(1) == pytest.approx(0.9, rel=0.01)
    assert safe.batch_size < 1.3 * math.log(0.01, 0.9)


@pytest.mark.parametrize("batching", ["continuous", "static"])
def test_a_fleet_exactly_at_capacity_is_never_recommended(batching):
    """One replica finishes 10 requests a second."""
    profile, workload = stepped(10, max_batch_size=10, batching=batching), traffic(20, kind="offline")
    got = recommend(profile, workload, max_utilization=1)
    assert got.recommended.replicas == 3
    assert all(each.stable for each in got.candidates)
    assert codes(recommend(profile, workload, max_utilization=1, replicas=2).reasons) == {"overloaded"}


@pytest.mark.parametrize(
    ("profile", "limit_ms"),
    [(measured({1: 1000, 4: 1330, 16: 3000}), 1255), (power_law(100, 0.3, max_batch_size=16), 3600)],
)
def test_a_narrow_spike_in_the_safe_rate_is_found(profile, limit_ms):
    workload = traffic(100, slo={"latency_ms": limit_ms})
    each = (recommend(profile, workload, batch_sizes=[size]).recommended for size in range(1, 11))
    highest = max(best.safe_requests_per_s for best in each)
    assert safe_rate(profile, workload) == pytest.approx(highest, rel=0.01)


def test_the_size_keeps_the_headroom_of_a_lightly_loaded_fleet():
    slo, spread = {"ttft_ms": 400, "tpot_ms": 25}, {"input_tokens_cv": 0.6, "output_tokens_cv": 0.7}
    best = recommend(SERVER, traffic(2, 1500, 150, slo, **spread), replicas=12).recommended
    assert best.batch_size == choice(SERVER, traffic(2, 1500, 150, slo, **spread))[0]
    assert best.batch_size == pytest.approx(choice(SERVER, traffic(50, 1500, 150, slo, **spread))[0], rel=0.1)
    for replicas, peak in (12, best.max_requests_per_s), (11, best.max_requests_per_s_one_lost):
        full, over = (traffic(peak * share, 1500, 150, slo, **spread) for share in (1, 1.1))
        assert worst_ratio(SERVER, full, best.batch_size, replicas) <= 1.01
        assert worst_ratio(SERVER, over, 256, replicas) > 1


@pytest.mark.parametrize("routing", ["round_robin", "least_loaded"])
def test_headroom_is_that_of_the_fleet_that_was_given(routing):
    """An evening balancer lets each of 10 replicas take more than the one that the peak needs could."""
    slo = {"queue_ms": 20, "tpot_ms": 15}
    alone, best = (
        recommend(SERVER, traffic(1, 500, 100, slo), replicas=count, routing=routing).recommended
        for count in (None, 10)
    )
    assert best.max_requests_per_s > 11 * alone.max_requests_per_s > 0 == alone.max_requests_per_s_one_lost
    for replicas, peak in (10, best.max_requests_per_s), (9, best.max_requests_per_s_one_lost):
        met = [
            estimate(SERVER, traffic(peak * share, 500, 100, slo), best.batch_size, replicas, routing=routing)
            for share in (1, 1.1)
        ]
        assert [answer.meets_slo for answer, _ in met] == [True, False]


def test_replicas_that_meet_the_slo_only_inside_the_margin_say_so():
    slo, fleet = {"ttft_ms": 180}, {"replicas": 4, "batch_sizes": [64]}
    safe = recommend(SERVER, traffic(1, 1500, 150, slo), **fleet).recommended.max_requests_per_s
    for share, warned in (0.999, False), (1.005, True):
        got = recommend(SERVER, traffic(safe * share, 1500, 150, slo), **fleet)
        assert got.recommended.meets_slo
        assert ("slo_at_risk" in codes(got.warnings)) == warned


def test_of_the_sizes_with_the_highest_rate_the_smallest_with_a_quick_first_token_wins():
    """Rough runs find the edge of the 2%, so the size is the smallest only to within a tenth."""
    profile, slo = stepped(10, 0.05, max_batch_size=128), {"ttft_ms": 400}
    best = recommend(profile, traffic(1, 2000, 100, slo)).recommended
    full = traffic(best.max_requests_per_s, 2000, 100, slo)
    smaller, chosen, largest = (
        estimate(profile, full, size)[0] for size in (int(0.9 * best.batch_size), best.batch_size, 128)
    )
    assert chosen.ttft_ms.p99 <= 1.1 * largest.ttft_ms.p99
    assert chosen.max_requests_per_s >= 0.98 * largest.max_requests_per_s
    is_slow = smaller.ttft_ms.p99 > 1.1 * largest.ttft_ms.p99
    assert is_slow or smaller.max_requests_per_s < 0.98 * largest.max_requests_per_s


def test_a_size_past_the_tpot_ceiling_is_allowed_if_it_meets_the_slo():
    """A full batch of 64 takes 42 ms a token, but at a lower load it is seldom over half full."""
    profile, workload = stepped(10, 0.5), traffic(50, 1, slo={"tpot_ms": 28.6})
    size, replicas, _ = choice(profile, workload, batch_sizes=[64])
    assert size == 64
    assert worst_ratio(profile, workload, size, replicas) <= 1


def test_near_the_floor_noise_does_not_multiply_the_fleet():
    """Answers are exponential, so an idle replica has a p95 of ln(20) × 1,000 = 2,996 ms."""
    profile = stepped(10, 0.05, max_batch_size=16)
    workload = traffic(3, 1000, slo={"latency_ms": 3130}, output_tokens_cv=1)
    got = recommend(profile, workload)
    size, replicas = got.recommended.batch_size, got.recommended.replicas
    assert "slo_near_floor" in codes(got.warnings)
    assert worst_ratio(profile, workload, size, replicas) <= 1.005
    assert worst_ratio(profile, workload, size, replicas // 2) > 1.005
    roomy = replace(workload, slo=replace(workload.slo, latency_ms=3500))
    assert "slo_near_floor" not in codes(recommend(profile, roomy).warnings)


@pytest.mark.parametrize("seed", range(6))
def test_any_typical_sample_finds_the_rate_that_erlang_gives(seed, monkeypatch):
    """With 8 slots of one second and exponential answers, Erlang C gives the share of requests that wait."""
    workload = traffic(1, output_tokens=1000, output_tokens_cv=1, slo={"queue_ms": 1, "percentile": 90})
    monkeypatch.setattr(simulator, "_shared_checks", {})  # Its key leaves out the sample.
    replica = Replica(stepped(1), workload, sampler=TypicalSampler(seed))
    rate = RateSearch(simulator.Simulator(replica, Budget()), 0.9).highest(8, 1).rate * SAFETY_MARGIN
    waiting = rate**8 / math.factorial(8) * 8 / (8 - rate)
    assert waiting / (waiting + sum(rate**k / math.factorial(k) for k in range(8))) == pytest.approx(
        0.1, rel=0.1
    )


def test_interactive_static_work_takes_the_smallest_size_and_offline_the_largest():
    needed = next(n for n in range(1, 65) if 0.9 * n**0.6 >= 5)
    assert choice(STATIC, traffic(5, slo={"latency_ms": 60_000})) == (needed, 1, "load")
    assert choice(STATIC, traffic(5, kind="offline")) == (64, 1, "max_batch_size")


def test_static_batches_must_also_fill_in_the_quietest_hour():
    slo, night = {"latency_ms": 9000}, (1,) * 4 + (8,) * 20
    cyclic = traffic(50 * 164 / 192, slo=slo, hourly_shape=night)
    flat, (size, replicas, _) = choice(STATIC, traffic(50, slo=slo)), choice(STATIC, cyclic)
    assert size < flat[0]
    assert worst_ratio(STATIC, traffic(50 / 8, slo=slo), size, replicas) <= 1.01
    assert worst_ratio(STATIC, traffic(50 / 8, slo=slo), *flat[:2]) > 1.5


def test_a_size_held_down_by_the_quietest_hour_is_limited_by_fill_time():
    profile = measured({1: 1000, 4: 1600, 16: 4000}, batching="static")
    workload = traffic(2, slo={"latency_ms": 9000}, hourly_shape=(50,) * 23 + (1,))
    assert choice(profile, workload) == (1, 3, "fill_time")


def test_a_load_between_what_one_slot_carries_and_what_fills_a_batch_gets_more_replicas():
    profile, workload = (
        stepped(10, batching="static", max_batch_size=200),
        traffic(0.6, slo={"latency_ms": 2500}),
    )
    assert choice(profile, workload) == (1, 2, "fill_time")
    assert not pool_capacity(profile, workload).holds_at_any_volume


def test_an_agents_slo_covers_all_its_steps():
    def replicas(**fields):
        return choice(SERVER, traffic(500, 1000, slo={"latency_ms": 12_000}, **fields))[1]

    assert replicas(kind="agent", steps=8) > 1.5 * replicas(kind="agent", steps=1) == 1.5 * replicas()


def test_bursts_need_more_replicas_and_clockwork_fewer():
    profile = stepped(10, max_batch_size=4)
    smooth, poisson, bursty = (traffic(3.4, slo={"queue_ms": 100}, arrival_cv=cv) for cv in (0, 1, 3))
    assert 1 == choice(profile, smooth)[1] < choice(profile, poisson)[1] < choice(profile, bursty)[1]
    assert pool_capacity(profile, poisson).holds_at_any_volume
    assert not pool_capacity(profile, bursty).holds_at_any_volume


def test_a_trace_is_sized_by_replaying_it():
    gaps_ms = np.random.default_rng(8).exponential(np.resize(np.repeat([10.0, 40.0], 2000), 40_000))
    workload = traced(np.cumsum(gaps_ms), 1500, [30, 270], slo={"ttft_ms": 200}, peak_factor=2.5)
    size, replicas, _ = choice(SERVER, workload)
    assert worst_ratio(SERVER, workload, size, replicas) <= 1.02
    assert worst_ratio(SERVER, workload, size, int(replicas * 0.85)) > 1
    assert abs(choice(SERVER, replace(workload, peak_factor=1.2))[1] - replicas) <= 1
    assert pool_capacity(SERVER, workload).safe_rates.replicas_for(workload.peak_rate) == replicas


def test_given_replicas_are_kept():
    assert choice(SERVER, traffic(5, slo={"ttft_ms": 500}), replicas=7)[1] == 7


@pytest.mark.parametrize(
    ("code", "cure", "profile", "workload", "settings"),
    [
        (
            "weights_do_not_fit",
            "at least 2 GPUs",
            stepped(
                10,
                model=Model(parameters=15 * 10**9, kv_bytes_per_token=9),
                accelerator=Accelerator(memory_gib=24),
            ),
            traffic(1, slo={"tpot_ms": 1}),
            {},
        ),
        ("request_does_not_fit", "at least 300", stepped(10, kv_capacity_tokens=299), traffic(1), {}),
        (
            "overloaded",
            "Use 6 replicas",
            stepped(10, kv_capacity_tokens=600),
            traffic(10, slo={"ttft_ms": 1e6}),
            {"replicas": 2},
        ),
        ("overloaded", "above 2", stepped(10, max_batch_size=2), traffic(1), {"batch_sizes": [8]}),
        ("overloaded", "1,000,000 replicas", stepped(10_000, max_batch_size=1), traffic(1e6), {}),
        ("slo_unreachable", "about 10 ms", stepped(10), traffic(1, slo={"tpot_ms": 9}), {}),
        ("slo_unreachable", "about 1,000 ms", stepped(10), traffic(1, slo={"latency_ms": 900}), {}),
        (
            "slo_unreachable",
            "over 3 steps",
            stepped(10),
            traffic(1, slo={"latency_ms": 2900}, kind="agent", steps=3),
            {},
        ),
        (
            "slo_unreachable",
            "Use 2 replicas",
            stepped(10, max_batch_size=1),
            traffic(0.6, slo={"latency_ms": 2500}),
            {"replicas": 1},
        ),
        (
            "slo_unreachable",
            "wait to fill a batch to 0",
            STATIC,
            traffic(0.1, slo={"latency_ms": 20_000}),
            {"batch_sizes": [16]},
        ),
    ],
)
def test_when_nothing_works_the_reason_has_a_cure(code, cure, profile, workload, settings):
    got = recommend(profile, workload, **settings)
    assert (got.recommended, codes(got.reasons)) == (None, {code})
    assert cure in got.reasons[0].detail
    if not settings:
        assert pool_capacity(profile, workload).reasons == got.reasons


def test_candidates_show_the_trade_off_and_the_knee():
    """A request costs 100 × (10 / n + 1) ms: doubling saves 12% at 32, and 7% at 64."""
    got = recommend(stepped(10, 1, max_batch_size=200), traffic(30, 1, slo={"tpot_ms": 60.5}))
    assert [each.batch_size for each in got.candidates] == [1, 2, 4, 8, 16, 32, 50, 64, 128]
    assert [each.throughput_gain for each in got.candidates[:2]] == [None, pytest.approx(11 / 6 - 1)]
    assert all(
        each.utilization <= 0.9 and each.replicas >= got.recommended.replicas for each in got.candidates
    )
    assert got.knee_batch_size == 64


def test_a_size_that_nothing_shows_to_fit_is_warned_of():
    assert "memory_not_checked" in codes(recommend(stepped(10), traffic(1)).warnings)
    assert not recommend(stepped(10, kv_capacity_tokens=9000), traffic(1)).warnings


def test_another_name_or_price_simulates_only_the_real_load_again(runs):
    profile, slo = stepped(8.5, 0.04, max_batch_size=256), {"ttft_ms": 150, "tpot_ms": 20}
    first = pool_capacity(profile, traffic(40, 1500, slo=slo))
    cold = len(runs)
    runs.clear()
    assert pool_capacity(replace(profile, name="a", notes="c"), traffic(40, 1500, slo=slo, name="b")) == first
    assert len(runs) < cold / 2


@pytest.mark.parametrize("field", ["input_tokens_cv", "output_tokens_cv", "arrival_cv", "cache_read_tokens"])
def test_a_cached_check_is_never_used_for_another_workload(field):
    profile, workload = replace(SERVER, prefix_caching=True), traffic(40, 1500, slo={"ttft_ms": 200})
    changed = replace(workload, **{field: 500 if field == "cache_read_tokens" else 0.5})
    assert safe_rate(profile, workload) != safe_rate(profile, changed)


def test_a_static_safe_rate_also_sizes_other_volumes():
    safe = pool_capacity(STATIC, traffic(0.5))
    assert (safe.batch_size, safe.batch_size_at_safe_rate, safe.holds_at_any_volume) == (1, 64, True)
    assert choice(STATIC, traffic(700))[1] == safe.safe_rates.replicas_for(700)


def test_a_window_lets_one_large_size_serve_a_trickle():
    workload = traffic(0.01, slo={"latency_ms": 3000})
    assert choice(STATIC, workload, batch_sizes=[32], max_wait_ms=500)[:2] == (32, 1)


def test_where_any_stall_misses_the_slo_requests_run_alone():
    workload = traffic(1, 50_000, 2, slo={"tpot_ms": 11.5, "percentile": 99.9})
    assert choice(stepped(10, 0.01, max_batch_size=8), workload)[0] == 1


def test_a_spent_budget_gives_a_rough_answer_that_says_so(monkeypatch):
    workload = traffic(300, 1500, slo={"ttft_ms": 190})
    careful = pool_capacity(SERVER, workload)
    monkeypatch.setattr(simulator, "_CAREFUL_WORK", 1)
    rough = pool_capacity(SERVER, workload)
    assert rough.safe_rates.per_replica == pytest.approx(careful.safe_rates.per_replica, rel=0.1)
    assert codes(rough.warnings) - codes(careful.warnings) == {"short_run"}


def test_a_trace_with_few_requests_in_its_tail_is_warned_of():
    for count, warned in (300, True), (500, False):
        workload = traced(np.arange(count) * 900.0, slo={"ttft_ms": 100})
        assert ("short_trace" in codes(recommend(SERVER, workload).warnings)) == warned


def test_threads_get_the_same_answers():
    questions = [traffic(50, 1500, slo={"ttft_ms": limit}) for limit in (171, 172, 171, 172)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda workload: recommend(SERVER, workload), questions))
    assert answers == [recommend(SERVER, workload) for workload in questions]


def extreme_question(seed):
    chance = random.Random(seed)

    def pick(low, high, usual):
        return chance.choice(
            [low, high, usual, usual, math.exp(chance.uniform(math.log(low or 1e-9), math.log(high)))]
        )

    def maybe(value):
        return chance.choice([value, None])

    profile = stepped(
        pick(1e-3, 1e6, 10),
        pick(0, 1e6, 0.05),
        pick(0, 1e6, 0),
        batching=chance.choice(["continuous", "static"]),
        max_batched_tokens=maybe(round(pick(1, 1e10, 512))),
        kv_capacity_tokens=maybe(round(pick(1, 1e10, 1e6))),
        max_batch_size=round(pick(1, 64, 8)),
    )
    workload = traffic(
        pick(1e-7, 1e6, 5),
        pick(1, 1e7, 200),
        pick(1, 1e6, 50),
        slo=maybe({chance.choice(["latency_ms", "ttft_ms", "tpot_ms"]): pick(1e-3, 1e9, 1e9)}),
        output_tokens_cv=chance.choice([0, 0, 0, 1, 20]),
        arrival_cv=chance.choice([0, 1, 1, 1, 20]),
        kind=chance.choice(["interactive", "agent", "offline"]),
        steps=round(pick(1, 1000, 2)),
    )
    return profile, workload, {"max_wait_ms": maybe(pick(0, 1e9, 50)), "max_utilization": pick(0.01, 1, 0.9)}


@pytest.mark.parametrize("seed", range(25))
def test_at_the_extremes_answers_are_finite_and_agree(seed):
    profile, workload, settings = extreme_question(seed)
    answer, safe = recommend(profile, workload, **settings), pool_capacity(profile, workload, **settings)
    assert answer.reasons == safe.reasons
    assert msgspec.json.decode(msgspec.json.encode(answer), type=type(answer)) == answer  # inf would be null
    if best := answer.recommended:
        assert (best.batch_size, best.replicas) == (
            safe.batch_size,
            safe.safe_rates.replicas_for(workload.peak_rate),
        )
        assert best.utilization <= settings["max_utilization"] * (1 + 1e-8)
        assert best.meets_slo is not False
