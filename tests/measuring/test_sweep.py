import asyncio

import pytest

from breakeven.capacity.workload import Slo
from breakeven.measuring.sweep import LoadSweep
from tests.measuring.virtual import Engine, in_virtual_time, workload


def swept(engine, seconds=200, **fields):
    """The profile's points, the notes as one text, and the seconds taken."""

    async def work(generator):
        sweep = LoadSweep(generator, lambda step: None, prefix_caching=True)
        points = [run.point(sweep.cached_share) async for run in sweep.runs() if sweep.drift is None]
        return points, " ".join(sweep.notes)

    (points, notes), taken = in_virtual_time(engine, workload(**fields), seconds, work)
    return points, notes, taken


def loads(points):
    return [point.concurrency or round(point.requests_per_s, 2) for point in points]


def test_concurrency_doubles_until_throughput_is_flat_and_then_two_rates_are_offered():
    points, notes, _ = swept(Engine())
    assert (loads(points), notes) == ([1, 2, 4, 8, 16, 32, 4.0, 6.4], "")
    # Eight slots of one second: past them, latency is clients / 8, and throughput stays 8 × 11 tokens.
    assert [point.latency_ms for point in points[:6]] == pytest.approx([1000] * 4 + [2000, 4000], rel=0.01)
    speeds = [11, 22, 44, 88, 88, 88, 44, 70.4]
    assert [point.output_tokens_per_s for point in points] == pytest.approx(speeds, rel=0.01)
    assert [point.tpot_ms for point in points] == pytest.approx([90] * 8)
    light, heavy = (point.percentiles.ttft_ms for point in points[6:])
    assert light.p50 == pytest.approx(100)
    assert heavy.p95 > light.p95


def test_runs_at_a_rate_have_the_spread_of_the_lengths():
    point = swept(Engine(), input_tokens_cv=0.5, output_tokens_cv=0.8)[0][-1]
    figures = point.input_tokens, point.output_tokens, point.input_tokens_cv, point.output_tokens_cv
    assert figures == pytest.approx((50, 11, 0.5, 0.8), rel=0.03)


def test_the_doubling_stops_where_the_slo_is_far_gone():
    points, notes, _ = swept(Engine(), slo=Slo(ttft_ms=200))
    assert loads(points) == [1, 2, 4, 8, 16, 4.0, 6.4]
    assert "far gone" in notes


@pytest.mark.parametrize("seconds", [4, 9, 20, 45])
def test_the_time_limit_is_kept_and_no_point_is_cut_short(seconds):
    points, notes, taken = swept(Engine(slots=10**6), seconds)
    assert taken <= seconds + 0.11
    assert "--max-seconds" in notes
    assert [point.latency_ms for point in points] == pytest.approx([1000] * len(points))


def test_a_load_that_the_server_refuses_ends_the_doubling_and_is_left_out():
    points, notes, _ = swept(Engine(slots=100, refuses_above=20))
    assert loads(points)[:6] == [1, 2, 4, 8, 16, 8.0]
    assert "concurrency 32 is left out" in notes
    assert "HTTP 429" in notes


def test_short_answers_are_noted():
    points, notes, _ = swept(Engine(longest_answer=6), 60)
    assert points[0].output_tokens == 6
    assert "about 6 of 11 tokens" in notes


def finished_sweep(engine, announce=lambda step: None, stated=None, **fields):
    async def work(generator):
        sweep = LoadSweep(generator, announce, stated)
        return sweep, [run.point(sweep.cached_share) async for run in sweep.runs()]

    return in_virtual_time(engine, workload(**fields), 100, work)[0]


@pytest.mark.parametrize("caches", [True, False])
@pytest.mark.parametrize(
    "engine",
    [
        {"counts_cached": True},
        {"counts_cached": True, "context": 100},
        {"prefill_s_per_token": 2e-3, "context": 100},
        {"prefill_s_per_token": 1e-4},  # Only a longer prompt than the workload's takes long enough to tell.
    ],
)
def test_a_cache_is_found_by_its_count_or_by_timing_though_the_workload_has_no_hits(engine, caches):
    assert finished_sweep(Engine(caches=caches, **engine))[0].prefix_caching is caches


@pytest.mark.parametrize(
    ("engine", "stated", "cached_tokens", "note"),
    [
        (Engine(prefill_s_per_token=1e-4, caches=True), None, 20, ""),
        (Engine(prefill_s_per_token=1e-4), None, 0, "is its prefix cache off?"),
        (Engine(prefill_s_per_token=1e-4), True, 0, "is its prefix cache off?"),
        (Engine(), None, 0, "give --prefix-caching"),
        (Engine(), True, 20, ""),
    ],
)
def test_tokens_that_the_server_does_not_count_are_cached_only_if_it_has_a_cache(
    engine, stated, cached_tokens, note
):
    sweep, points = finished_sweep(engine, stated=stated, cache_read_tokens=20)
    assert points[0].cache_read_tokens == cached_tokens
    about_caching = " ".join(each for each in sweep.notes if "cache" in each)
    assert note in about_caching if note else not about_caching


@pytest.mark.parametrize(
    ("tpot_s", "drift", "words"), [(0.09, 0, None), (0.12, 0.3, "30% slower"), (0.07, 0.25, "25% faster")]
)
def test_the_first_load_is_repeated_at_the_end_to_show_drift(tpot_s, drift, words):
    """A request takes 1 second at the start, and 0.1 + 10 × TPOT at the end."""
    engine = Engine()

    def change_speed(step):
        if step == "Concurrency 1 again":
            engine.tpot_s = tpot_s

    sweep, points = finished_sweep(engine, change_speed, stated=True)
    assert (points[-1].concurrency, sweep.drift) == (1, pytest.approx(drift, abs=1e-6))
    assert words in " ".join(sweep.notes) if words else "at the end" not in " ".join(sweep.notes)


def test_a_run_that_something_else_slowed_is_made_again():
    async def work(generator):
        def disturb(step):
            generator.endpoint.tpot_s = 0.5 if step == "Concurrency 2" else 0.09

        return [run async for run in LoadSweep(generator, disturb).runs()]

    runs, _ = in_virtual_time(Engine(), workload(), 200, work)
    assert [run.latency_ms for run in runs[:4]] == pytest.approx([1000] * 4)


def test_the_last_run_is_kept_up_to_where_the_time_limit_cut_it():
    async def work(generator):
        def shorten(step):
            if step == "6.4 requests/s":
                asyncio.get_running_loop().call_later(
                    1, setattr, generator, "deadline", generator.deadline - 15
                )

        return [run async for run in LoadSweep(generator, shorten).runs()]

    runs, taken = in_virtual_time(Engine(), workload(), 200, work)
    assert taken <= 185
    assert (runs[-2].rate, runs[-2].unfinished) == (pytest.approx(6.4, rel=0.1), 0)
