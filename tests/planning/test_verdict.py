"""A server costs 1,460 a month and serves 1 request a second, for which the API charges 1,971."""

import dataclasses
import random

import pytest

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate
from breakeven.capacity.profile import Profile
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import HostedPrice
from breakeven.planning.compare import compare
from tests.cost.cases import (
    LENGTHS,
    PRICE,
    SERVER,
    STEP_PROFILE,
    api,
    ask,
    codes,
    decoded,
    load,
    money,
    ours,
    question,
    staff,
)

RESERVED = SERVER | {"billing": "reserved", "term_months": 12, "upfront_price": 1200}
JOB = LENGTHS | {"total_requests": 36_000, "deadline_hours": 20}


def with_todays_bill(*workloads, **terms):
    prices = dict.fromkeys(range(len(workloads)), decoded(PRICE, HostedPrice))
    return compare(dataclasses.replace(question(*workloads, **terms), current_prices=prices), Budget())


def test_a_month_is_set_against_the_best_of_the_other_kind():
    verdict = ask(
        load(0.8), self_hosted=[ours(), ours(name="twin")], hosted=[api("dear", token_multiplier=2), api()]
    ).verdict
    assert (verdict.option, verdict.period, verdict.cost, verdict.baseline) == ("ours", "month", 1460, "api")
    assert (verdict.saving, verdict.commitment, verdict.confidence) == (money("116.80"), 0, "clear")
    assert verdict.break_even_requests_per_s == pytest.approx(1460 / 1971)
    assert verdict.ranking == ("ours", "twin", "api", "dear")
    assert verdict.summary == (
        "ours is cheapest, at 1,460 USD a month. That is 116.80 USD (7%) less than api. "
        "No staff is counted: the saving would pay for 116.80 USD a month of it."
    )


def test_staff_is_paid_from_the_lead_over_the_best_api_and_not_over_todays_bill():
    verdict = with_todays_bill(load(1), self_hosted=[ours()], hosted=[api(discount=0.2)]).verdict
    assert (verdict.baseline, verdict.saving) == ("today", 511)
    assert "its lead over api would pay for 116.80 USD a month" in verdict.summary
    assert (
        "staff" not in ask(load(1), self_hosted=[ours(extra_costs=staff(0))], hosted=[api()]).verdict.summary
    )


def test_a_tie_goes_to_todays_bill():
    verdict = with_todays_bill(load(1), hosted=[api()]).verdict
    assert (verdict.option, verdict.baseline, verdict.saving) == ("today", "api", 0)
    assert verdict.break_even_requests_per_s is None


def test_two_options_of_one_kind_break_even_too():
    """The discount saves 985.50 for each request a second, and staff costs 500."""
    verdict = with_todays_bill(load(1), hosted=[api(discount=0.5) | {"extra_costs": staff(500)}]).verdict
    assert verdict.break_even_requests_per_s == pytest.approx(500 / 985.5, rel=1e-3)


def test_it_says_why_no_fleet_can_serve():
    impossible = load(1, slo={"latency_ms": 10})
    answer = ask(impossible, self_hosted=[ours()], hosted=[api()])
    reason = answer.options[0].reasons[0].detail
    assert (answer.verdict.option, answer.verdict.baseline, answer.verdict.saving) == ("api", None, None)
    assert answer.verdict.summary.endswith(f"No fleet can serve this traffic. ours: {reason}")
    nothing = ask(impossible, self_hosted=[ours()], horizon={"months": 3}).verdict
    assert (nothing.option, nothing.cost, reason in nothing.summary) == (None, None, True)


def test_a_horizon_has_its_own_break_even():
    """Over 12 months of falling prices the API costs 1,971 × Σ 0.5^(m/12) for each request a second."""
    horizon = {"months": 12, "hosted_price_change_per_year": -0.5}
    verdict = ask(
        load(0.9),
        self_hosted=[ours(hardware=SERVER | {"price_per_hour": 1.5})],
        hosted=[api()],
        horizon=horizon,
    ).verdict
    assert (verdict.option, verdict.period, verdict.cost) == ("ours", "horizon", 12 * 1095)
    assert verdict.break_even_requests_per_s == pytest.approx(1, rel=1e-3)  # A second server is needed.
    verdict = ask(
        load(0.5),
        self_hosted=[ours(hardware=SERVER | {"price_per_hour": 1.5})],
        hosted=[api()],
        horizon=horizon,
    ).verdict
    at_one = 1971 * sum(0.5 ** (month / 12) for month in range(12))
    assert (verdict.option, verdict.break_even_requests_per_s) == (
        "api",
        pytest.approx(12 * 1095 / at_one, rel=1e-3),
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_flat_horizon_breaks_even_where_a_month_does(seed):
    rng = random.Random(seed)
    traffic, options = (
        load(rng.uniform(0.1, 6)),
        {"self_hosted": [ours()], "hosted": [api(discount=rng.choice([0, 0.1, 0.2]))]},
    )
    month, year = ask(traffic, **options).verdict, ask(traffic, **options, horizon={"months": 12}).verdict
    assert (year.option, year.saving) == (month.option, 12 * month.saving)
    assert year.break_even_requests_per_s == pytest.approx(month.break_even_requests_per_s, rel=1e-3)


def test_the_commitment_is_what_is_paid_ahead_and_the_rent_of_the_term():
    owned = {"billing": "owned", "gpus": 1, "purchase_price": 30_000, "life_months": 36}
    answer = ask(load(1.5), self_hosted=[ours(hardware=RESERVED), ours(name="bought", hardware=owned)])
    assert [option.commitment for option in answer.options] == [2 * (1200 + 12 * 1460), 60_000]
    assert "signing commits you to 60,000 USD" in answer.verdict.summary


def test_a_later_start_signs_for_the_traffic_of_that_month():
    late, horizon = ours(hardware=RESERVED, starts_in_month=13), {"months": 24, "traffic_growth_per_year": 2}
    assert (
        with_todays_bill(load(0.9), self_hosted=[late], horizon=horizon).options[0].commitment == 3 * 18_720
    )


def test_the_summary_calls_a_workload_by_its_own_name_unless_another_has_it_too():
    names = {"w-1": "gpt, Search", "w-2": "twin", "w-3": "twin", "w-4": "Legal"}
    workloads = [load(1, id=record_id, name=name) for record_id, name in names.items()]
    answer = with_todays_bill(*workloads, hosted=[api(discount=0.5) | {"serves": ["w-1", "w-2", "w-3"]}])
    assert 'if "gpt, Search", w-2 and w-3 move to it and Legal stays.' in answer.verdict.summary


def test_a_job_is_paid_once_whatever_the_horizon():
    """It takes 10 server-hours at 2, or 27 at the API."""
    fleet = ours(scale_up_minutes=0, extra_costs=[{"name": "setup", "once": 5}])
    horizon = {"months": 12, "traffic_growth_per_year": 1, "discount_rate_per_year": 0.1}
    answer = ask(JOB, self_hosted=[fleet], hosted=[api()], horizon=horizon, uncertainty={}, sensitivity={})
    verdict, flow = answer.verdict, answer.horizon.options[0]
    assert (verdict.option, verdict.period, verdict.cost, verdict.saving) == ("ours", "job", 25, 2)
    assert verdict.break_even_requests_per_s * 2_628_000 == pytest.approx(36_000 * 5 / 7, rel=1e-3)
    assert ([month.cash_cost for month in flow.months], flow.npv) == ([25] + [0] * 11, 25)
    assert answer.uncertainty.options[1].cost.p50 == 27


def test_a_jobs_risk_and_sensitivity_count_what_is_paid_once_as_its_verdict_does():
    """The fleet's bill of 20 is the lower, but with 8 for the setup it loses to the API's 27."""
    fleet = ours(scale_up_minutes=0, extra_costs=[{"name": "setup", "once": 8}])
    answer = ask(JOB, self_hosted=[fleet], hosted=[api()], uncertainty={}, sensitivity={"change": 0.2})
    assert (answer.cheapest, answer.verdict.option) == ("ours", "api")
    risks = [(each.cost.p50, each.chance_cheapest) for each in answer.uncertainty.options]
    assert risks == [(28, 0), (27, 1)]
    inputs = {each.input: each for each in answer.sensitivity}
    prices, setup = inputs["hosted_prices"], inputs["extra_costs"]
    assert (prices.low_cheapest, prices.high_cheapest, prices.flip_below) == ("api", "ours", None)
    assert prices.flip_above.factor == pytest.approx(28 / 27, abs=0.005)
    assert setup.flip_below.factor == pytest.approx(7 / 8, abs=0.005)
    assert (setup.low_cheapest, setup.high_cheapest) == ("ours", "api")
    assert {"hosted_prices", "extra_costs"} <= set(answer.verdict.sensitive_to)


@pytest.mark.parametrize(
    ("share", "confidence"), [(0.5, "clear"), (0.99, "close"), (1.01, "close"), (3, "clear")]
)
def test_it_is_close_only_when_the_ranges_overlap(share, confidence):
    latencies = {1: 500, 2: 540, 4: 560, 8: 700, 16: 820, 32: 1300}
    points = [LENGTHS | {"concurrency": n, "latency_ms": ms} for n, ms in latencies.items()]
    fleet = ours(profile={"curve": {"type": "measured", "points": points}})
    [alone] = ask(load(500), self_hosted=[fleet]).options
    rival = api(token_multiplier=round(float(alone.monthly_cost) * share / (500 * 1971), 6))
    answer = ask(load(500), self_hosted=[fleet], hosted=[rival])
    assert answer.verdict.confidence == confidence
    assert ("too_close_to_call" in codes(answer.warnings)) == (confidence == "close")


def test_it_names_the_inputs_that_could_change_the_winner():
    options = {"self_hosted": [ours()], "hosted": [api()]}
    assert ask(load(0.9), **options).verdict.sensitive_to is None
    assert ask(load(0.9), **options, sensitivity={"change": 0.05}).verdict.sensitive_to == ()
    assert "volume" in ask(load(0.9), **options, sensitivity={}).verdict.sensitive_to


def test_the_slo_status_is_about_the_workloads_that_move():
    strict, easy = load(1, name="strict", slo={"latency_ms": 5000}), load(1, name="easy")
    fleets = [ours(name=name, serves=[name]) for name in ("strict", "easy")]
    answer = with_todays_bill(strict, easy, self_hosted=fleets)
    assert [option.slo_status for option in answer.options] == ["met", "none", "unknown"]


def test_a_pool_has_the_latencies_that_an_estimate_of_it_gives():
    chat = load(30, output_tokens_cv=0.5, slo={"percentile": 99, "ttft_ms": 500})
    fleet = ours(profile=STEP_PROFILE, hardware=SERVER | {"gpus": 4}, max_utilization=0.9)
    [option] = ask(chat, self_hosted=[fleet]).options
    [pool] = option.pools
    alone, _ = estimate(
        decoded(STEP_PROFILE, Profile),
        decoded(chat, Workload),
        Constraints(),
        Budget(),
        pool.batch_size,
        pool.replicas,
    )
    assert (pool.percentile, option.gpus) == (99, 4 * option.servers)
    assert (pool.ttft_ms, pool.tpot_ms, pool.latency_ms) == (
        alone.ttft_ms.p99,
        alone.tpot_ms.p99,
        alone.latency_ms.p99,
    )


def test_workloads_that_share_replicas_each_have_their_own_latencies():
    short, long = load(5, slo={"percentile": 90, "ttft_ms": 900}), load(2, output_tokens=500)
    [option] = ask(
        short, long, self_hosted=[ours(profile=STEP_PROFILE, pooling="shared", max_utilization=0.9)]
    ).options
    assert [pool.percentile for pool in option.pools] == [90, 95]
    assert option.pools[1].latency_ms > 5 * option.pools[0].latency_ms


def test_a_given_name_is_the_title_and_a_models_own_name_comes_before_a_hosts_id():
    def price(host_id, provider):
        return {"price": PRICE | {"model": "m", "provider_model": host_id, "provider": provider}}

    hosts = [
        price("x/m", "one"),
        price("m-fast", "two"),
        price("m-slow", "two"),
        price("x/m", "three") | {"name": "Mine"},
    ]
    asked = dataclasses.replace(question(load(1), hosted=hosts), model_names={"m": "Model M"})
    titles = [option.title for option in compare(asked, Budget()).options]
    assert titles == ["Model M at one", "m-fast at two", "m-slow at two", "Mine"]
