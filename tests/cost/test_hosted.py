import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from genai_prices import Usage
from genai_prices.types import ModelPrice, Tier, TieredPrices
from msgspec.structs import asdict

from breakeven.budget import Budget
from breakeven.capacity.workload import Trace, TracedWorkload
from breakeven.planning.compare import compare
from tests.cost.cases import amounts, api, ask, codes, job, load, money, question

LONG = {"above_input_tokens": 1000, "input_per_million": 2, "output_per_million": 9}


def monthly(requests, input_tokens, output_tokens, **more):
    return {
        "requests_per_month": requests,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
    } | more


def bill(workload, **terms):
    return ask(workload, hosted=[api(**terms)]).options[0]


def test_each_token_is_billed_in_one_class():
    workload = monthly(10**6, 1000, 200, cache_read_tokens=600, cache_write_tokens=100, reasoning_tokens=150)
    option = bill(workload, cache_read_per_million=0.1, cache_write_per_million=1.25, per_1k_requests=0.5)
    assert amounts(option) == {
        "input_tokens": 300,
        "cache_read_tokens": 60,
        "cache_write_tokens": 125,
        "output_tokens": 600,
        "requests": 500,
    }
    assert (option.monthly_cost, option.cost_per_1k_requests) == (1585, money("1.585"))


def test_a_missing_cache_rate_is_the_input_rate_and_a_free_one_is_free():
    workload = monthly(10**6, 1000, 1, cache_read_tokens=400)
    unknown, free = bill(workload), bill(workload, cache_read_per_million=0)
    assert (amounts(unknown)["cache_read_tokens"], amounts(free)["cache_read_tokens"]) == (400, 0)
    assert (codes(unknown.warnings), codes(free.warnings)) == ({"no_cache_price"}, set())


@pytest.mark.parametrize("seed", range(200))
def test_bills_agree_with_genai_prices(seed):
    rng = random.Random(seed)
    classes = ["input", "output", *rng.sample(["cache_read", "cache_write"], rng.randint(0, 2))]
    starts = sorted(rng.sample([32_000, 128_000, 200_000], rng.randint(0, 3)))
    rates = {c: [Decimal(rng.randint(1, 30_000)) / 1000 for _ in range(len(starts) + 1)] for c in classes}
    prompt = rng.choice([rng.randint(10, 300_000), *starts, *(start + 1 for start in starts)])
    read, written = rng.randint(0, prompt // 2), rng.randint(0, prompt // 2)
    output, requests = rng.randint(1, 5000), rng.randint(1, 10**6)

    reference = ModelPrice(
        **{
            f"{c}_mtok": TieredPrices(
                base=r[0], tiers=[Tier(s, p) for s, p in zip(starts, r[1:], strict=True)]
            )
            for c, r in rates.items()
        }
    )
    usage = Usage(
        input_tokens=prompt, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output
    )
    expected = reference.calc_price(usage)["total_price"] * requests

    def band(index):
        return {f"{c}_per_million": r[index] for c, r in rates.items()}

    tiers = [band(index) | {"above_input_tokens": start} for index, start in enumerate(starts, 1)]
    rng.shuffle(tiers)
    workload = monthly(requests, prompt, output, cache_read_tokens=read, cache_write_tokens=written)
    option = bill(workload, **band(0), tiers=tiers)
    assert abs(option.monthly_cost - expected) <= money("0.005") * len(option.lines)


def test_varying_lengths_cost_what_their_requests_cost_one_by_one():
    prompts = np.random.default_rng(0).gamma(shape=1 / 0.8**2, scale=900 * 0.8**2, size=400_000)
    each = np.where(prompts > 1000, 2 * prompts + 9 * 100, prompts + 3 * 100)
    option = bill(monthly(10**6, 900, 100, input_tokens_cv=0.8), tiers=[LONG])
    assert float(option.monthly_cost) == pytest.approx(each.mean(), rel=0.004)


def test_a_trace_is_priced_request_by_request():
    prompts, outputs = np.array([100, 1000, 1001, 1899], np.int32), np.array([10, 10, 100, 280], np.int32)
    asked = question(monthly(4 * 10**6, 1000, 100), hosted=[api(tiers=[LONG])])
    trace = Trace("a" * 64, np.arange(4.0), prompts, outputs)
    traced = TracedWorkload(**asdict(asked.workloads[0]), requests=trace)
    [option] = compare(replace(asked, workloads=(traced,)), Budget()).options
    assert option.monthly_cost == 1100 * 1 + 20 * 3 + 2900 * 2 + 380 * 9


def test_another_tokenizer_can_push_a_request_into_a_tier():
    workload = monthly(10**6, 800, 100)
    assert bill(workload, tiers=[LONG], token_multiplier=1.25).monthly_cost == 1000 + 125 * 3
    assert bill(workload, tiers=[LONG], token_multiplier=1.5).monthly_cost == 1200 * 2 + 150 * 9


@pytest.mark.parametrize(
    ("workload", "cost"),
    [(load(1), "1773.90"), (job(1, 23.9), "1773.90"), (job(1, None), "1773.90"), (job(1, 24), "1064.34")],
)
def test_the_batch_price_needs_a_day_and_the_discount_comes_on_top(workload, cost):
    assert bill(workload, batch_discount=0.4, discount=0.1).monthly_cost == money(cost)


def test_work_that_could_be_batched_says_why_it_is_not():
    assert codes(bill(job(1, 48)).warnings) == {"no_batch_price"}
    assert codes(ask(job(1, None), hosted=[api(batch_discount=0.5)]).warnings) == {"no_deadline"}


def test_half_a_cent_rounds_up():
    assert bill(monthly(1000, 1005, 5), output_per_million=1).monthly_cost == money("1.01") + money("0.01")


@pytest.mark.parametrize(
    ("limit", "exceeded"),
    [
        ({"max_requests_per_minute": 360}, False),
        ({"max_requests_per_minute": 359}, True),
        ({"max_tokens_per_minute": 360 * 650}, False),
        ({"max_tokens_per_minute": 360 * 650 - 1}, True),
    ],
)
def test_rate_limits_are_checked_at_the_peak_without_batch_work(limit, exceeded):
    chat = load(2, hourly_shape=[1, 3] * 12, peak_factor=2)
    answer = ask(chat, job(50, 24), hosted=[api(batch_discount=0.5, **limit)])
    assert ("rate_limit_exceeded" in codes(answer.warnings)) == exceeded


@pytest.mark.parametrize(
    ("slo", "latency", "status"),
    [
        (None, {"ttft_ms": 300}, "none"),
        ({"ttft_ms": 400}, {}, "unknown"),
        ({"ttft_ms": 400, "tpot_ms": 30}, {"ttft_ms": 300}, "unknown"),
        ({"ttft_ms": 400}, {"ttft_ms": 300}, "met"),
        ({"ttft_ms": 200, "tpot_ms": 30}, {"ttft_ms": 300}, "missed"),
        ({"latency_ms": 2 * (300 + 49 * 20)}, {"ttft_ms": 300, "tpot_ms": 20}, "met"),
        ({"latency_ms": 2 * (300 + 49 * 20) - 1}, {"ttft_ms": 300, "tpot_ms": 20}, "missed"),
    ],
)
def test_a_host_meets_an_slo_only_on_evidence(slo, latency, status):
    option = bill(load(1, slo=slo, kind="agent", steps=2), **latency)
    assert option.slo_status == status
    assert (option.monthly_cost is None) == bool(option.reasons) == (status == "missed")


@pytest.mark.parametrize(("latency_ms", "status"), [(1200, "missed"), (3270, "unknown"), (3280, "met")])
def test_a_host_must_meet_a_latency_limit_on_long_answers_too(latency_ms, status):
    """The p95 of exponential lengths is ln 20 times the mean: 300 + 20 × (149.8 − 1) = 3,276 ms."""
    workload = load(1, output_tokens_cv=1, slo={"latency_ms": latency_ms})
    assert bill(workload, ttft_ms=300, tpot_ms=20).slo_status == status


def test_requests_longer_than_the_context_are_not_served():
    assert codes(bill(load(1), max_context_tokens=649).reasons) == {"request_does_not_fit"}
    some = bill(load(1, input_tokens_cv=1), max_context_tokens=650)
    assert "36.8%" in some.reasons[0].detail  # exp(-1), as such lengths are exponential


@pytest.mark.parametrize(
    ("day", "code"), [("2001-01-01", "offer_withdrawn"), ("2999-01-01", "deprecated_model")]
)
def test_a_named_offer_bills_the_same_whenever_it_is_withdrawn_and_says_when(day, code):
    [plain] = ask(load(1), hosted=[api("x")]).options
    [option] = ask(
        load(1), hosted=[{"name": "x", "price": api("x")["price"] | {"withdrawn_on": day}}]
    ).options
    assert option.monthly_cost == plain.monthly_cost > 0
    [warning] = option.warnings
    assert (warning.code, day in warning.detail) == (code, True)
