import math
import random
from decimal import ROUND_HALF_UP, Decimal, localcontext

import msgspec
import pytest

from breakeven.budget import Budget
from breakeven.cost.comparison import Comparison
from breakeven.errors import InvalidError, UnavailableError
from breakeven.planning.replica_setup import ReplicaSetup
from breakeven.schemas import encode
from tests.cost.cases import (
    PRICE,
    PROFILE,
    SERVER,
    STEP_PROFILE,
    api,
    ask,
    codes,
    costs,
    load,
    money,
    ours,
    staff,
)

A100, H100 = {"id": "a100", "memory_gib": 80}, {"id": "h100", "memory_gib": 80}
RESERVED = SERVER | {"billing": "reserved"}
TIERS = [{"above_input_tokens": 100 * n} | PRICE for n in range(1, 17)]


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({}, "hosted"),
        ({"self_hosted": [ours(name="api")], "hosted": [api()]}, "hosted[0].name"),
        ({"self_hosted": [ours(scaling="overflow")], "hosted": [api()]}, "self_hosted[0].overflow_to"),
        ({"self_hosted": [ours(overflow_to="api")], "hosted": [api()]}, "self_hosted[0].overflow_to"),
        (
            {"self_hosted": [ours(), ours(name="b", scaling="overflow", overflow_to="ours")]},
            "self_hosted[1].overflow_to",
        ),
        ({"self_hosted": [ours(scaling="autoscale", hardware=RESERVED)]}, "self_hosted[0].scaling"),
        ({"self_hosted": [ours(hardware=SERVER | {"currency": "EUR"})]}, "self_hosted[0].hardware.currency"),
        (
            {
                "self_hosted": [
                    ours(profile=PROFILE | {"accelerator": A100}, hardware=SERVER | {"accelerator": H100})
                ]
            },
            "self_hosted[0].hardware.accelerator",
        ),
        ({"hosted": [api()], "currency": "EUR"}, "hosted[0].price.currency"),
        ({"hosted": [api()], "exchange_rates": {"USD": 2}}, "exchange_rates"),
        ({"hosted": [api(valid_from="2026-06-02")]}, "hosted[0].price.valid_from"),
        ({"hosted": [api(valid_to="2026-06-01")]}, "hosted[0].price.valid_to"),
    ],
)
def test_a_senseless_question_is_refused_with_its_field(terms, field):
    with pytest.raises(InvalidError) as refusal:
        ask(load(1), **terms)
    assert refusal.value.field == field


def test_an_answer_with_too_many_lines_is_refused():
    with pytest.raises(InvalidError, match="10,000 lines") as refusal:
        ask(*[load(1, input_tokens_cv=1)] * 10, hosted=[api(str(n), tiers=TIERS) for n in range(40)])
    assert refusal.value.field == "workloads"


def work_of(*workloads, **terms):
    budget = Budget()
    ask(*workloads, budget=budget, **terms)
    return budget.spent


def test_a_horizon_that_is_over_the_budget_is_named():
    terms = {"self_hosted": [ours()], "hosted": [api()]}
    with pytest.raises(InvalidError) as refusal:
        ask(load(1), budget=Budget(work_of(load(1), **terms) + 200), **terms, horizon={"months": 120})
    assert refusal.value.field == "horizon"


def test_sizing_that_is_over_the_budget_names_the_fleets():
    with pytest.raises(InvalidError, match="fewer profiles") as refusal:
        ask(load(9, slo={"ttft_ms": 150}), self_hosted=[ours(profile=STEP_PROFILE)], budget=Budget(100))
    assert refusal.value.field == "self_hosted"


def test_the_work_counted_does_not_depend_on_earlier_requests():
    workload, fleet = load(9, input_tokens=617, slo={"ttft_ms": 150}), ours(profile=STEP_PROFILE)
    assert work_of(workload, self_hosted=[fleet]) == work_of(workload, self_hosted=[fleet]) > 1000


def test_a_comparison_stops_when_its_caller_has_left():
    budget = Budget()
    budget.cancel()
    with pytest.raises(UnavailableError):
        ask(load(1), hosted=[api()], budget=budget)


def test_unnamed_options_get_names_that_are_unique_and_survive_a_new_version():
    stored = {"price": PRICE | {"id": "acme-m", "version": 3}}
    fleet = ours(name=None, profile=PROFILE | {"id": "m"}, hardware=SERVER | {"provider": "Acme"})
    answer = ask(
        load(1), self_hosted=[fleet, fleet | {"scaling": "autoscale"}], hosted=[stored, api("acme-m")]
    )
    assert list(costs(answer)) == [
        "m on Acme on-demand servers",
        "m on Acme on-demand servers, autoscale",
        "acme-m (2)",
        "acme-m",
    ]


def test_prices_are_exchanged_and_the_rates_used_are_pinned():
    fleet = ours(hardware=SERVER | {"currency": "EUR"}, extra_costs=staff(100))
    rates = {"EUR": 0.85, "USD": 0.8, "JPY": 0.005}
    answer = ask(load(1), self_hosted=[fleet], hosted=[api()], currency="GBP", exchange_rates=rates)
    assert costs(answer) == {"ours": 1241 + 100, "api": money("1576.80")}
    assert answer.exchange_rates == {"EUR": money("0.85"), "USD": money("0.8")}


def test_each_line_shows_its_source_and_an_old_price_is_flagged():
    dated = {"id": "p", "version": 2, "source": "A quote", "valid_from": "2024-01-01"}
    old, checked = ask(load(1), hosted=[api(**dated), api("b", **dated, source_date="2026-05-01")]).options
    assert {(line.price, line.source, str(line.source_date)) for line in old.lines} == {
        ("p@2", "A quote", "2024-01-01")
    }
    assert (codes(old.warnings), codes(checked.warnings)) == ({"stale_price"}, set())


@pytest.mark.parametrize(("hosted", "differ"), [({"model": "m@4"}, False), ({"provider_model": "big"}, True)])
def test_different_models_are_flagged(hosted, differ):
    model = {"id": "m", "version": 1, "parameters": 10**9, "kv_bytes_per_token": 1000}
    answer = ask(load(1), self_hosted=[ours(profile=PROFILE | {"model": model})], hosted=[api(**hosted)])
    assert ("different_models" in codes(answer.warnings)) == differ


@pytest.mark.parametrize(
    ("old", "subject"),
    [(1, "a"), (2, "a and b"), (3, "a and 2 more"), (4, "Every self-hosted option")],
)
def test_a_shared_warning_is_given_once_with_a_short_subject(old, subject):
    stale = SERVER | {"valid_from": "2020-01-01"}
    fleets = [ours(name=name, hardware=stale if n < old else SERVER) for n, name in enumerate("abcd")]
    warnings = ask(load(1), self_hosted=fleets, hosted=[api()]).warnings
    assert [w.detail.partition(":")[0] for w in warnings if w.code == "stale_price"] == [subject]


def test_the_chart_passes_through_what_comparisons_give():
    terms = {"self_hosted": [ours(extra_costs=staff(50_000))], "hosted": [api()]}
    answer = ask(load(1.5), **terms)
    rates = answer.chart.requests_per_s
    assert list(rates) == sorted(set(rates))
    assert rates[-1] > answer.break_even[0].cheaper_at[0].from_requests_per_s
    for index in 0, rates.index(1.5), len(rates) - 1:
        drawn = {series.option: series.monthly_costs[index] for series in answer.chart.series}
        assert drawn == pytest.approx(costs(ask(load(rates[index]), **terms)), abs=money("0.011"))


def test_options_that_differ_only_in_hardware_or_scaling_are_sized_once(monkeypatch):
    calls, size = [], ReplicaSetup.capacity
    monkeypatch.setattr(
        ReplicaSetup, "capacity", lambda *args, **more: calls.append(1) or size(*args, **more)
    )
    dearer = ours(name="dearer", hardware=SERVER | {"price_per_hour": 3}, scaling="autoscale")
    ask(load(3), load(1), self_hosted=[ours(), dearer], horizon={"months": 24}, sensitivity={})
    assert len(calls) == 2


def extreme_question(rng):
    def pick(*values):
        return rng.choice(values)

    def price():
        return pick(0, 1e-30, 1e-6, 1 / 3, 2, 1e12)

    workloads = [
        {
            "requests_per_s": pick(1e-7, 0.3, 40, 1e6),
            "input_tokens": pick(1, 900.5, 1e7),
            "output_tokens": pick(1, 70, 1e6),
            "input_tokens_cv": pick(0, 1e-300, 1e-5, 20),
            "peak_factor": pick(1, 10_000),
            "kind": pick("interactive", "offline"),
            "deadline_hours": pick(None, 0.01, 1, 23, 8760),
            "hourly_shape": pick(None, [pick(0, 5e-324, 1e-9, 1, 1e12) for _ in range(pick(23, 167))] + [1]),
        }
        for _ in range(pick(1, 1, 2, 3))
    ]
    scaling = pick("fixed", "autoscale", "overflow")
    hardware = {"billing": pick("on_demand", "spot"), "price_per_hour": price()}
    if scaling != "autoscale":
        owned = {"billing": "owned", "purchase_price": price(), "life_months": pick(1, 7, 600)}
        owned |= {"power_kw": pick(0, 10_000), "energy_price_per_kwh": price()}
        reserved = RESERVED | {"upfront_price": price(), "term_months": pick(1, 600)}
        hardware = pick(hardware, owned, reserved)
    curve = PROFILE["curve"] | {"single_request_tokens_per_s": pick(1e-3, 200, 1e8, 1e8)}
    fleet = ours(
        profile=PROFILE | {"curve": curve, "gpus": pick(1, 3, 1024), "max_batch_size": pick(1, 16)},
        hardware=hardware | {"gpus": pick(1, 8, 1024), "currency": "EUR"},
        scaling=scaling,
        overflow_to="api" if scaling == "overflow" else None,
        spare_replicas=pick(0, 1, 10_000),
        scale_up_minutes=pick(0, 1440),
        extra_costs=staff(price()),
    )
    tiers = pick([], [{"above_input_tokens": pick(1, 10**8)} | PRICE])
    hosted = [api(name, pick(0, 0, 1), input_per_million=price(), tiers=tiers) for name in ("api", "other")]
    trends = "traffic_growth_per_year", "hosted_price_change_per_year", "hardware_price_change_per_year"
    return workloads, {
        "self_hosted": [fleet],
        "hosted": hosted,
        "exchange_rates": {"EUR": pick(1e-9, 1.1, 1e9)},
        "horizon": pick(None, {"months": pick(1, 120)} | {trend: pick(-0.99, 0, 10) for trend in trends}),
        "sensitivity": pick(None, None, {"change": pick(0.001, 0.95)}),
    }


def numbers(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [number for item in value for number in numbers(item)]
    return [value] if isinstance(value, float | Decimal) else []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_extreme_inputs_give_finite_answers_that_add_up(seed):
    workloads, terms = extreme_question(random.Random(seed))
    answer = ask(*workloads, **terms)
    assert all(map(math.isfinite, numbers(msgspec.to_builtins(answer, builtin_types=[Decimal]))))
    assert msgspec.json.decode(encode(answer), type=Comparison) == answer
    with localcontext(prec=200, rounding=ROUND_HALF_UP):
        for option in answer.options:
            assert option.reasons or option.monthly_cost == sum(line.amount for line in option.lines)
            assert all(line.amount == round(line.quantity * line.unit_price, 2) >= 0 for line in option.lines)
    for entry in answer.break_even:
        ends = [
            end for i in entry.cheaper_at for end in (i.from_requests_per_s, i.to_requests_per_s or math.inf)
        ]
        assert ends == sorted(ends)


@pytest.mark.parametrize(
    ("hardware", "is_stale"),
    [
        (SERVER, True),
        (SERVER | {"billing": "reserved"}, True),
        (SERVER | {"billing": "reserved", "term_months": 12}, True),
        (SERVER | {"billing": "reserved", "term_months": 13}, False),
        ({"billing": "owned", "gpus": 1, "purchase_price": 30_000, "life_months": 6}, False),
    ],
)
def test_a_signed_rate_and_a_bought_server_are_never_stale(hardware, is_stale):
    """The comparison is a year after the price starts, to the day."""
    [option] = ask(load(1), self_hosted=[ours(hardware=hardware | {"valid_from": "2025-06-01"})]).options
    assert ("stale_price" in codes(option.warnings)) == is_stale
