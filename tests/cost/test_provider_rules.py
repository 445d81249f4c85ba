from datetime import UTC, datetime, time
from decimal import Decimal
from itertools import product

import numpy as np
import pytest
from genai_prices import Usage
from genai_prices.data import providers

from breakeven.capacity.lengths import lengths_with
from breakeven.capacity.workload import Workload
from breakeven.catalog.starter import starter_records
from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today, token_charges
from tests.cost.cases import PRICE, amounts, api, ask, codes, decoded, load
from tests.cost.test_hosted import LONG, bill, monthly

BATCH = {"kind": "offline", "deadline_hours": 24}
# Its batch rates are 50% off input and, once rounded, 48.6% off output. A price keeps the smaller saving.
UNEQUAL_BATCH_SAVINGS = {"doubleword_google-gemma-4-31b-it": 0.03}


def test_every_starter_price_costs_what_genai_prices_says_with_caching_batches_and_tiers():
    models = {(each.id, model.id): model for each in providers for model in each.models}
    prices = [
        price
        for price in starter_records()["hosted-prices"]
        if price.source.startswith("genai-prices") and price.output_per_million
    ]
    assert any(price.tiers and price.batch_cache_read_per_million for price in prices)
    for price in prices:
        model = models[price.provider, price.provider_model]
        hours = range(24) if "hour" in (price.notes or "") else [0]
        moments = [datetime.combine(price.valid_from, time(hour), UTC) for hour in hours]
        prompts = [20_000, *(tier.above_input_tokens + extra for tier in price.tiers for extra in (0, 1))]
        has_batch_rates = any(each.when == {"processing": "batch"} for each in model.price_variants or ())
        is_discount_from_litellm = price.batch_discount and not has_batch_rates
        for prompt, batched in product(prompts, [False] if is_discount_from_litellm else [False, True]):
            tokens = {"input_tokens": prompt, "output_tokens": 300, "cache_read_tokens": prompt // 2}
            tokens |= {"cache_write_tokens": 3000, "cache_write_1h_tokens": 1000}
            workload = Workload(requests_per_month=1, **tokens, **(BATCH if batched else {}))
            charges = token_charges(AskedApi(price, HostedTerms()), workload, "w", Decimal(1))
            ours = sum(float(charge.unit_price) * quantity for charge, quantity in charges)
            sets = (
                model.get_prices(moment, {"processing": "batch"} if batched else None) for moment in moments
            )
            theirs = max(each.calc_price(Usage(**tokens))["total_price"] for each in sets)
            too_high = UNEQUAL_BATCH_SAVINGS.get(price.id, 0) if batched else 0
            assert -1e-9 < ours / float(theirs) - 1 < too_high + 1e-9, (price.id, prompt, batched)


def test_a_batch_rate_for_cache_reads_takes_the_place_of_the_batch_discount():
    workload = monthly(10**6, 1000, 0, cache_read_tokens=800, **BATCH)
    rates = {"cache_read_per_million": 0.5, "batch_discount": 0.5, "batch_cache_read_per_million": 0.4}
    option = bill(workload, discount=0.1, **rates)
    assert amounts(option) == {"input_tokens": 90, "cache_read_tokens": 288}
    assert [(float(line.list_price), float(line.discount)) for line in option.lines] == [
        (1, 0.55),
        (0.5, 0.28),
    ]
    assert amounts(bill(workload | {"deadline_hours": 1}, **rates))["cache_read_tokens"] == 400


def test_a_tier_keeps_the_base_prices_ratios_for_the_rates_that_it_leaves_out():
    cached = {"cache_read_tokens": 1000, "cache_write_tokens": 500, "cache_write_1h_tokens": 500}
    base = {"cache_read_per_million": 0.1, "cache_write_per_million": 1.25, "cache_write_1h_per_million": 2}
    tier = LONG | {"cache_read_per_million": 0.2, "cache_write_per_million": 2.5}
    batch = {"batch_discount": 0.5, "batch_cache_read_per_million": 0.1}
    option = bill(monthly(10**6, 1500, 0, **cached, **BATCH), **base, **batch, tiers=[tier])
    assert amounts(option) == {"cache_read_tokens": 200, "cache_write_1h_tokens": 1000}


@pytest.mark.parametrize(
    ("rates", "cost"),
    [({}, 300), ({"cache_write_per_million": 2}, 600), ({"cache_write_1h_per_million": 3}, 900)],
)
def test_an_hour_long_write_falls_back_on_the_write_rate_and_then_the_input_rate(rates, cost):
    option = bill(monthly(10**6, 1000, 1, cache_write_tokens=500, cache_write_1h_tokens=300), **rates)
    assert amounts(option)["cache_write_1h_tokens"] == cost


@pytest.mark.parametrize(
    ("read", "written", "multiplier", "cost"),
    [(999, 0, 1, 2000), (1000, 0, 1, 1100), (900, 100, 1, 1290), (500, 100, 1, 2000), (500, 0, 2, 3100)],
)
def test_a_prefix_under_the_minimum_pays_the_input_rate(read, written, multiplier, cost):
    workload = monthly(10**6, 2000, 0, cache_read_tokens=read, cache_write_tokens=written)
    rates = {"cache_read_per_million": 0.1, "cache_write_per_million": 2, "min_cache_tokens": 1000}
    option = bill(workload, token_multiplier=multiplier, **rates)
    assert (option.monthly_cost, "prefix_too_short" in codes(option.warnings)) == (cost, cost == 2000)


def test_traffic_that_pays_a_price_today_may_average_under_its_minimum():
    price = decoded(PRICE | {"min_cache_tokens": 1000}, HostedPrice)
    workloads = (decoded(monthly(1, prompt, 1, cache_read_tokens=300), Workload) for prompt in (999, 1000))
    assert [as_billed_today(price, workload).min_cache_tokens for workload in workloads] == [1000, None]


def test_the_prompt_and_the_answer_may_have_limits_of_their_own():
    assert bill(load(1), max_input_tokens=600, max_output_tokens=50).reasons == ()
    for limit in {"max_input_tokens": 599}, {"max_output_tokens": 49}, {"max_output_tokens": 0}:
        assert codes(bill(load(1), max_context_tokens=10_000, **limit).reasons) == {"request_does_not_fit"}
    some = bill(load(1, input_tokens_cv=1), max_context_tokens=10_000, max_input_tokens=600)
    assert "36.8% of the requests: its longest prompt" in some.reasons[0].detail


@pytest.mark.parametrize(("counted", "limit", "exceeded"), [(1, 38_999, 1), (0, 9000, 0), (0, 8999, 1)])
def test_cache_reads_may_be_exempt_from_the_rate_limit(counted, limit, exceeded):
    rules = {"max_tokens_per_minute": limit, "cache_reads_count_towards_limits": bool(counted)}
    option = bill(load(1, cache_read_tokens=500), **rules)
    assert ("rate_limit_exceeded" in codes(option.warnings)) == exceeded


def test_a_job_takes_the_batch_price_or_else_must_fit_the_limits_before_its_deadline():
    job = {"total_requests": 1_440_000, "input_tokens": 100, "output_tokens": 0, "deadline_hours": 24}
    price = {"batch_discount": 0.5, "max_requests_per_minute": 1999}
    batched, urgent = (bill(job | {"deadline_hours": hours}, **price) for hours in (24, 12))
    assert (batched.monthly_cost, codes(batched.warnings)) == (72, set())
    assert (urgent.monthly_cost, codes(urgent.warnings)) == (144, {"rate_limit_exceeded"})


def test_an_agent_that_reads_the_cache_must_also_write_it():
    agent, rates = load(1, kind="agent", cache_read_tokens=500), {"cache_read_per_million": 0.1}
    charged = rates | {"cache_write_per_million": 1.25}
    assert codes(bill(agent, **charged).warnings) == {"cache_writes_left_out"}
    for workload, price in (agent, rates), (agent | {"cache_write_tokens": 50}, charged):
        assert bill(workload, **price).warnings == ()


def test_a_model_that_writes_more_pays_and_waits_for_more_output_alone():
    thinker = api(ttft_ms=100, tpot_ms=10) | {"output_multiplier": 3}
    workload = monthly(10**6, 1000, 100, reasoning_tokens=40)
    assert amounts(ask(workload, hosted=[thinker]).options[0]) == {"input_tokens": 1000, "output_tokens": 900}
    limited = (workload | {"slo": {"first_answer_ms": limit}} for limit in (1299, 1300))
    assert [ask(each, hosted=[thinker]).options[0].slo_status for each in limited] == ["missed", "met"]


@pytest.mark.parametrize(
    ("workload", "slo", "latency", "status"),
    [
        ({}, {"first_answer_ms": 300}, {"ttft_ms": 300}, "met"),
        ({"reasoning_tokens": 10}, {"first_answer_ms": 900}, {"ttft_ms": 300}, "unknown"),
        ({}, {"stall_ms": 100}, {"tpot_ms": 20}, "unknown"),
        ({}, {"stall_ms": 19}, {"tpot_ms": 20}, "missed"),
        ({"output_tokens": 0}, {"latency_ms": 300, "tpot_ms": 1, "stall_ms": 1}, {"ttft_ms": 300}, "met"),
    ],
)
def test_first_answers_and_stalls_are_met_only_on_evidence(workload, slo, latency, status):
    assert bill(load(1, slo=slo, **workload), **latency).slo_status == status


def test_a_limit_on_the_first_token_alone_is_warned_of_for_a_reasoning_model():
    option = bill(load(1, reasoning_tokens=40, slo={"ttft_ms": 500}), ttft_ms=300)
    assert (option.slo_status, codes(option.warnings)) == ("met", {"reasoning_delays_answer"})


@pytest.mark.parametrize("longest", [950, 1000, 1500, 4000, 10**6])
def test_bounded_prompts_cost_what_their_requests_cost_one_by_one(longest):
    prompts = lengths_with(900, 0.5, longest).exceeded_by((np.arange(20_000) + 0.5) / 20_000)
    each = np.where(prompts > 1000, 2 * prompts + 9 * 100, prompts + 3 * 100)
    workload = monthly(10**6, 900, 100, input_tokens_cv=0.5, max_input_tokens=longest)
    option = bill(workload, tiers=[LONG])
    assert float(option.monthly_cost) == pytest.approx(each.mean(), rel=0.001)
    assert bool(bill(workload, max_input_tokens=1500).reasons) == (longest > 1500)
