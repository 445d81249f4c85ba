"""One replica of these fleets safely serves exactly 1 request a second."""

import pytest

from tests.cost.cases import SERVER, ask, codes, hours, job, load, ours


def headroom(*workloads, **terms):
    [option] = ask(*workloads, self_hosted=[ours(**terms)]).options
    return option.max_requests_per_s, option.max_requests_per_s_one_lost


@pytest.mark.parametrize(("spares", "expected"), [(0, (3, 2)), (1, (4, 3))])
def test_a_fleet_counts_its_spares(spares, expected):
    assert headroom(load(2.5), spare_replicas=spares) == pytest.approx(expected)


def test_the_tightest_pool_sets_the_headroom():
    """Three replicas hold 1.6 and 0.3 until the first is 2, and two only until it is 1."""
    assert headroom(load(1.6), load(0.3)) == pytest.approx((1.9 * 2 / 1.6, 1.9 / 1.6), rel=1e-3)


def test_workloads_that_peak_at_different_hours_do_not_add_up():
    day, night = (load(1.5 / 24, hourly_shape=hours(hour)) for hour in (12, 0))
    assert headroom(day, night) == pytest.approx((2, 1), rel=1e-3)


def test_work_that_may_wait_counts_at_its_steady_rate():
    assert headroom(job(1.5, 24, hourly_shape=hours(3))) == pytest.approx((2, 1))


@pytest.mark.parametrize(("rate", "places"), [(2.5, 4), (3.5, None)])
def test_idle_gpus_that_would_hold_a_replica_are_pointed_out(rate, places):
    """Each server has two GPUs to spare, which hold nothing."""
    curve = {"type": "step_model", "base_ms": 5}
    fleet = ours(profile={"curve": curve, "max_batch_size": 1, "gpus": 3}, hardware=SERVER | {"gpus": 8})
    [option] = ask(load(rate), self_hosted=[fleet]).options
    assert ("room_for_more_replicas" in codes(option.warnings)) == bool(places)
    assert {each.maximum for each in option.warnings if each.field == "replicas"} == {places} - {None}
