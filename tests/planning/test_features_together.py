"""Several features in one comparison, against arithmetic by hand. A replica serves 1 request a second."""

import math

import pytest

from tests.cost.cases import LENGTHS, PRICE, SERVER, api, ask, costs, hours, load, ours
from tests.planning.todays_bill import ask_billed, named


def cash(answer, name):
    return [float(month.cash_cost) for month in named(answer.horizon.options, name).months]


def test_a_job_and_its_bill_today_are_each_paid_once():
    """A million requests cost 750 euros, less half in a batch. The servers have 29.5 hours to work."""
    job = LENGTHS | {"name": "backfill", "total_requests": 900_000, "deadline_hours": 30}
    job["current_price"] = PRICE | {"batch_discount": 0.5, "currency": "EUR"}
    fleet = ours(serves=["backfill"], starts_in_month=2, scale_up_minutes=30, spare_servers=1)
    horizon = {"months": 13, "traffic_growth_per_year": 1}
    answer = ask_billed(job, self_hosted=[fleet], horizon=horizon, exchange_rates={"EUR": 1.2})

    working = math.ceil(900_000 / 3600 / 29.5)
    rent = 2 * (working + 1) * (0.5 + 900_000 / 3600 / working)
    assert cash(answer, "ours") == pytest.approx([rent, *[0] * 12], abs=0.011)
    assert cash(answer, "today") == pytest.approx([0.9 * 750 * 0.5 * 1.2, *[0] * 12])


def test_units_are_signed_at_the_move_and_keep_their_price_under_a_minimum_spend():
    """A request a second is 600 + 4 × 50 weighted tokens, which fills 4.8 units."""
    sold = {"price_per_unit_month": 200, "tokens_per_minute": 10_000, "output_weight": 4, "term_months": 24}
    host = api(provisioned=sold | {"unit_step": 2}, discount=0.1)
    host |= {"provisioning": "peak", "starts_in_month": 4, "minimum_spend_per_month": 1500}
    horizon = {"months": 18, "traffic_growth_per_year": 0.8, "hosted_price_change_per_year": -0.25}
    answer = ask_billed(load(1, current_price=PRICE), hosted=[host], horizon=horizon)
    expected, units, rent, owed = [], 0, 0, 0
    for gone in range(18):
        volume, price = 1.8 ** (gone / 12), 0.75 ** (gone / 12)
        if gone >= 3:
            added = 2 * math.ceil(4.8 * volume / 2) - units
            units, rent = units + added, rent + added * 180 * price
            owed += added * 180 * price * (gone + 24 - 18)
        expected.append(max(rent, 1500) if units else 1971 * volume * price)
    assert cash(answer, "api") == pytest.approx(expected, abs=0.011)
    assert float(named(answer.horizon.options, "api").remaining_commitment) == pytest.approx(owed, abs=0.01)


def test_a_blend_keeps_its_base_while_the_traffic_falls_and_sends_away_what_is_not_worth_a_server():
    """The day runs at 3.5 a second and the night at 1.4. Sending 1 a second for an hour costs 2.70."""
    shape = [1.4 + 2.1 * busy for busy in hours(*range(8))]
    base = SERVER | {"billing": "reserved", "price_per_hour": 1.1, "term_months": 24}
    fleet = ours(hardware=base, scaling="blend", peak_hardware=SERVER, overflow_to="api", scale_up_minutes=0)
    horizon = {"months": 13, "traffic_growth_per_year": -0.6}
    answer = ask(load(2.1, hourly_shape=shape), self_hosted=[fleet], hosted=[api()], horizon=horizon)

    def month(volume, base):
        def hour(rate):
            return min(2 * rented + 2.7 * max(rate * volume - base - rented, 0) for rented in range(5))

        return 730 * (1.1 * base + sum(map(hour, shape)) / 24)

    best = min(range(5), key=lambda base: month(1, base))
    assert answer.options[0].base_servers == best
    expected = [month(0.4 ** (gone / 12), best) for gone in range(13)]
    assert cash(answer, "ours") == pytest.approx(expected, abs=0.021)


def test_an_overflow_is_billed_for_the_output_of_the_host_that_takes_it():
    """Twice the output halves a replica's rate, so two servers keep 1 of the 3 requests a second."""
    workload = load(3, reasoning_tokens=30, max_output_tokens=50)
    fleet = ours(output_multiplier=2, scaling="overflow", overflow_to="api", base_servers=2)
    answer = ask(workload, self_hosted=[fleet], hosted=[api() | {"output_multiplier": 3}])
    each = 2.628 * (600 + 3 * 150)
    assert list(map(float, costs(answer).values())) == pytest.approx([2920 + 2 * each, 3 * each], abs=0.02)
