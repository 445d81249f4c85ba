import asyncio

import pytest

from breakeven.capacity.workload import Slo
from breakeven.measuring.sweep import LoadSweep
from tests.measuring.virtual import Engine, in_virtual_time, workload


def swept(engine, seconds=200, **fields):
    """The points, the notes as one text, and the seconds taken."""

    async def work(generator):
        sweep = LoadSweep(generator, lambda step: None)
        points = [run.point(generator.prompts.cached_share) async for run in sweep.runs()]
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


def test_short_answers_and_uncounted_cache_reads_are_noted():
    points, notes, _ = swept(Engine(longest_answer=6), 60, cache_read_tokens=20)
    assert (points[0].output_tokens, points[0].cache_read_tokens) == (6, 20)
    assert "about 6 of 11 tokens" in notes
    assert "does not count cached tokens" in notes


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
    assert taken == pytest.approx(185, abs=0.2)
    assert (runs[-1].rate, runs[-1].unfinished) == (pytest.approx(6.4, rel=0.1), 0)
