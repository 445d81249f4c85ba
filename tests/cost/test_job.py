"""One-off jobs. A replica serves 3,600 requests in an hour, for 2."""

import math

import pytest

from breakeven.errors import InvalidError
from tests.cost.cases import LENGTHS, SERVER, amounts, api, ask, codes, costs, ours, staff

RESERVED = SERVER | {"billing": "reserved"}


def one_off(replica_hours, deadline_hours=10):
    return LENGTHS | {"total_requests": 3600 * replica_hours, "deadline_hours": deadline_hours}


def run(job, **terms):
    return ask(job, self_hosted=[ours(**{"scale_up_minutes": 0} | terms)], hosted=[api()]).options[0]


@pytest.mark.parametrize("scaling", ["fixed", "autoscale", "serverless", "overflow"])
def test_rented_servers_are_paid_only_while_the_job_runs(scaling):
    option = run(one_off(45), scaling=scaling, overflow_to="api" if scaling == "overflow" else None)
    assert (option.replicas, option.servers, option.job_hours, option.monthly_cost) == (5, 5, 9, 90)
    assert option.fleet_utilization == 1


def test_the_time_to_start_is_paid_and_comes_out_of_the_deadline():
    option = run(one_off(48), scale_up_minutes=60)
    assert (option.replicas, option.job_hours) == (6, 9)
    assert amounts(option) == {"server_hours": 96, "scale_up": 12}


def test_every_place_on_a_server_works_except_the_spares():
    option = run(one_off(14), hardware=SERVER | {"gpus": 8, "price_per_hour": 16}, spare_replicas=1)
    assert (option.replicas, option.servers, option.job_hours, option.monthly_cost) == (2, 1, 2, 32)


def test_reserved_servers_cost_their_month():
    option = run(one_off(45), hardware=RESERVED, scale_up_minutes=30)
    assert (option.job_hours, amounts(option)) == (9.5, {"server_hours": 5 * 1460})
    assert option.fleet_utilization == pytest.approx(9 / 730, abs=1e-6)


def test_an_owned_server_draws_full_power_only_while_it_works():
    owned = {"billing": "owned", "gpus": 1, "purchase_price": 3600, "life_months": 36}
    option = run(one_off(45), hardware=owned | {"power_kw": 2, "energy_price_per_kwh": 0.5})
    assert amounts(option) == {"depreciation": 500, "energy": 45}


def test_a_deadline_that_passes_while_servers_start_is_a_reason():
    option = run(one_off(1, deadline_hours=0.5), scale_up_minutes=30)
    assert (option.monthly_cost, codes(option.reasons)) == (None, {"deadline_missed"})


def test_break_even_is_the_size_of_job_that_pays_for_the_setup():
    """The API charges 2.70 for a replica-hour's work, so 35 takes 50 of them to earn back."""
    fleet = ours(scale_up_minutes=0, extra_costs=staff(35))
    [entry] = ask(one_off(20), self_hosted=[fleet], hosted=[api()]).break_even
    [interval] = entry.cheaper_at
    assert interval.from_requests_per_s * 730 == pytest.approx(50)
    assert interval.to_requests_per_s is None


@pytest.mark.parametrize("hardware", [SERVER | {"gpus": 4, "price_per_hour": 8}, RESERVED])
def test_break_even_agrees_with_jobs_of_other_sizes(hardware):
    options = {
        "self_hosted": [ours(hardware=hardware, spare_replicas=1, scale_up_minutes=90)],
        "hosted": [api()],
    }
    deadline = 700 if hardware is RESERVED else 10
    [entry] = ask(one_off(20, deadline), **options).break_even
    winners = set()
    for replica_hours in (1.37**power for power in range(36)):
        there = costs(ask(one_off(replica_hours, deadline), **options))
        inside = any(
            each.from_requests_per_s < replica_hours / 730 < (each.to_requests_per_s or math.inf)
            for each in entry.cheaper_at
        )
        assert inside == (there["ours"] < there["api"])
        winners.add(inside)
    assert winners == {True, False}


def test_the_horizon_and_sensitivity_run_the_job_once():
    horizon = {"months": 13, "traffic_growth_per_year": 1}
    fleet = ours(scale_up_minutes=0)
    answer = ask(one_off(45), self_hosted=[fleet], horizon=horizon, sensitivity={"change": 0.5})
    last = answer.horizon.options[0].months[-1]
    assert (last.servers, last.cash_cost) == (0, 0)
    [swing] = next(each for each in answer.sensitivity if each.input == "throughput").options
    assert (swing.low_monthly_cost, swing.high_monthly_cost) == (180, 60)


def test_a_job_is_refused_on_a_blend():
    with pytest.raises(InvalidError, match="one kind of server"):
        run(one_off(45), scaling="blend", peak_hardware=SERVER)
