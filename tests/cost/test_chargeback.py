import random

import pytest

from breakeven.budget import Budget
from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.chargeback import bill_parts
from breakeven.planning.compare import compare
from tests.cost.cases import (
    LENGTHS,
    PRICE,
    SERVER,
    api,
    ask,
    decoded,
    hours,
    load,
    money,
    ours,
    question,
    random_fleet,
    random_workloads,
    staff,
)

RESERVED = {"billing": "reserved", "gpus": 1, "price_per_hour": 1.2, "term_months": 12}
SEARCH, SUPPORT = load(0.75, name="search", team="web"), load(0.25, name="support", team="care")


def parts(answer, index=0):
    return {
        workload.team or workload.name if workload else cost_type: amount
        for cost_type, workload, amount, _ in bill_parts(answer.options[index], answer.workloads)
    }


def with_todays_bill(*workloads, **terms):
    asked = question(*workloads, **terms)
    current_prices = dict.fromkeys(range(len(workloads)), decoded(PRICE, HostedPrice))
    return compare(type(asked)(**vars(asked) | {"current_prices": current_prices}), Budget())


def test_a_fleet_is_shared_by_the_capacity_used_and_the_rest_belongs_to_nobody():
    answer = ask(SEARCH, SUPPORT, self_hosted=[ours(extra_costs=staff(500))])
    assert parts(answer) == {"web": 1095, "care": 365, "idle": 1460, "common": 500}


def test_longer_answers_use_more_of_a_shared_fleet():
    """Half as many requests of twice the length fill as much."""
    long = load(0.25, team="care", output_tokens=100)
    found = parts(ask(load(0.5, team="web"), long, self_hosted=[ours(pooling="shared")]))
    assert float(found["web"]) == pytest.approx(float(found["care"]), rel=0.02)


def test_a_workload_pays_for_its_own_overflow():
    """One server takes 1 a second of 1.25, and the API takes the rest for a quarter of 1,971."""
    answer = ask(
        load(1.25, team="web"), self_hosted=[ours(scaling="overflow", overflow_to="api")], hosted=[api()]
    )
    assert parts(answer) == {"web": 1460 + money("492.75")}


def test_a_workload_that_stays_pays_its_current_price():
    answer = with_todays_bill(SEARCH, SUPPORT, self_hosted=[ours(serves=["search"])])
    assert parts(answer) == {"web": 1095, "care": money("492.75"), "idle": 365}
    assert parts(answer, 1) == {"web": money("1478.25"), "care": money("492.75")}


def test_a_shortfall_is_a_common_cost():
    answer = ask(SEARCH, SUPPORT, hosted=[api() | {"minimum_spend_per_month": 2000}])
    assert parts(answer) == {"web": money("1478.25"), "care": money("492.75"), "common": 29}


def test_provisioned_units_are_shared_like_a_fleet():
    """A request a second is 39,000 tokens a minute, which is half of the one unit."""
    units = {"price_per_unit_month": 1000, "tokens_per_minute": 78_000}
    answer = ask(SEARCH, SUPPORT, hosted=[api(provisioned=units) | {"provisioning": "peak"}])
    assert parts(answer) == {"web": 375, "care": 125, "idle": 500}


def test_no_cent_is_lost_to_thirds():
    server = SERVER | {"gpus": 3, "price_per_hour": 1}
    answer = ask(*(load(1, team=team) for team in "abc"), self_hosted=[ours(hardware=server)])
    assert sorted(parts(answer).values()) == [money("243.33"), money("243.33"), money("243.34")]


def test_an_option_that_cannot_serve_has_no_parts():
    assert parts(ask(SEARCH, hosted=[api(max_context_tokens=10)])) == {}


def charges(answer):
    return {
        each.team: (each.today, each.under_winner, each.difference, each.moves)
        for each in answer.verdict.teams
    }


def test_idle_and_common_costs_are_charged_to_what_moves_in_proportion_to_its_cost():
    """One server and staff cost 1,500. Search uses three times as much of it as support."""
    ads = load(0.1, name="ads", team="web")
    fleet = ours(
        serves=["search", "support"], pooling="shared", hardware=SERVER | {"gpus": 2}, extra_costs=staff(40)
    )
    answer = with_todays_bill(SEARCH, SUPPORT, ads, self_hosted=[fleet])
    assert charges(answer) == {
        "web": (money("1675.35"), money("1322.10"), money("-353.25"), ("search",)),
        "care": (money("492.75"), 375, money("-117.75"), ("support",)),
    }
    assert "if search and support move to it and ads stays." in answer.verdict.summary


def test_nothing_moves_when_todays_bill_wins_and_there_is_no_today_without_one():
    dear = api(token_multiplier=2)
    assert charges(with_todays_bill(SUPPORT, hosted=[dear])) == {
        "care": (money("492.75"), money("492.75"), 0, ())
    }
    assert charges(ask(load(1), hosted=[dear])) == {None: (None, 3942, None, ("workload 1",))}


def test_a_minimum_spend_on_a_free_api_is_charged_by_requests():
    free = api(input_per_million=0, output_per_million=0) | {"minimum_spend_per_month": 100}
    assert [each.under_winner for each in ask(SEARCH, SUPPORT, hosted=[free]).verdict.teams] == [75, 25]


def assert_parts_add_up(answer):
    for index, option in enumerate(answer.options):
        amounts = parts(answer, index).values()
        assert sum(amounts) == option.monthly_cost, option.name
        assert all(amount >= 0 and amount == round(amount, 2) for amount in amounts)
        found = bill_parts(option, answer.workloads)
        assert sum(part.charged_amount for part in found if part.workload) == option.monthly_cost
        for part in found:
            stays = part.workload and option.serves and part.workload.name not in option.serves
            assert part.charged_amount == part.amount if stays else part.workload or not part.charged_amount


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_of_any_option_add_up_to_its_bill(seed):
    rng = random.Random(seed)
    workloads = [each | {"name": f"w{index}"} for index, each in enumerate(random_workloads(rng))]
    units = {"price_per_unit_month": 260.01, "tokens_per_minute": 9000, "output_weight": 8}
    fleets = [random_fleet(rng, scaling) for scaling in ("fixed", "autoscale", "overflow")]
    fleets += [
        ours(hardware=RESERVED, scaling="blend", peak_hardware=SERVER, overflow_to="api"),
        ours(serves=["w0"], spare_servers=1),
        *([ours(pooling="shared")] if seed < 2 else []),
    ]
    hosted = [
        api(),
        api("peak", provisioned=units) | {"provisioning": "peak", "extra_costs": staff(99.99)},
        api("spill", provisioned=units) | {"provisioning": "spillover", "serves": ["w0"]},
        api("floor") | {"minimum_spend_per_month": 9000},
    ]
    fleets = [fleet | {"name": f"fleet {index}"} for index, fleet in enumerate(fleets)]
    assert_parts_add_up(with_todays_bill(*workloads, self_hosted=fleets, hosted=hosted))


def test_the_parts_of_a_job_and_of_a_serverless_fleet_add_up():
    job = LENGTHS | {"total_requests": 100_000, "deadline_hours": 7, "kind": "offline"}
    assert_parts_add_up(ask(job, self_hosted=[ours(), ours(name="kept", hardware=RESERVED)], hosted=[api()]))
    by_day = load(0.1, hourly_shape=hours(9, 10, 11))
    assert_parts_add_up(ask(by_day, self_hosted=[ours(scaling="serverless", cold_start_s=30)]))
