"""A replica serves 1 request a second for 1,460 a month, and the API charges 1,971 for that."""

import math
import random
from statistics import NormalDist

import msgspec
import numpy as np
import pytest

from breakeven.budget import Budget
from breakeven.cost.analysis import risk
from breakeven.cost.analysis.terms import Uncertainty
from tests.cost.cases import (
    SERVER,
    api,
    ask,
    decoded,
    load,
    ours,
    planned,
    question,
    random_fleet,
    random_workloads,
)

RESERVED = SERVER | {"billing": "reserved", "term_months": 12}
UNITS = {"price_per_unit_month": 100, "tokens_per_minute": 3900}  # A tenth of a request a second.


def span(low, high):
    return {"low": low, "high": high}


def spread(option):
    return [float(cost) for cost in (option.cost.p10, option.cost.p50, option.cost.p90)]


def test_two_uncertain_prices_give_the_chance_that_geometry_does():
    """The API wins in the triangle hosted < hardware × 1,460 / 1,971 of the square."""
    both = {"hosted_prices": span(0.5, 1.5), "hardware_prices": span(0.5, 1.5)}
    own, host = ask(load(1), self_hosted=[ours()], hosted=[api()], uncertainty=both).uncertainty.options
    ratio = 1460 / 1971
    assert host.chance_cheapest == pytest.approx((1.5 - 0.5 / ratio) * (1.5 * ratio - 0.5) / 2, abs=0.005)
    assert own.chance_cheapest + host.chance_cheapest == pytest.approx(1, abs=2e-4)
    assert spread(host) == pytest.approx([1971 * 0.6, 1971, 1971 * 1.4], rel=1e-3)


def test_the_loss_is_against_the_best_option_of_the_same_draw():
    drawn = {"hosted_prices": span(0.5, 1.5)}
    own, host = ask(load(1), self_hosted=[ours()], hosted=[api()], uncertainty=drawn).uncertainty.options
    assert [float(own.loss_p90), float(host.loss_p90)] == pytest.approx([1460 - 1182.6, 2759.4 - 1460], abs=1)


def test_options_that_tie_share_the_chance():
    answer = ask(load(1), hosted=[api("a"), api("b")], uncertainty={"volume": span(0.5, 2)})
    assert [each.chance_cheapest for each in answer.uncertainty.options] == [0.5, 0.5]


def test_an_option_that_cannot_serve_takes_no_part():
    answer = ask(load(1), hosted=[api(max_context_tokens=10)], uncertainty={}, horizon={"months": 3})
    assert answer.uncertainty.options == ()


def test_a_range_that_runs_backwards_is_refused():
    with pytest.raises(msgspec.ValidationError, match=r"low: is above high .* swap them"):
        decoded({"volume": span(2, 1)}, Uncertainty)


@pytest.mark.parametrize("months", [None, 12])
def test_what_is_signed_grows_with_the_traffic_and_never_shrinks(months):
    units = api(provisioned=UNITS | {"term_months": 12}) | {"provisioning": "peak"}
    fleets = [ours(hardware=RESERVED), ours(name="rented")]
    terms = {"uncertainty": {"volume": span(0.25, 1.5)}, "horizon": months and {"months": months}}
    found = ask(load(4), self_hosted=fleets, hosted=[units], **terms).uncertainty.options
    reserved, rented, provisioned = ([cost / (months or 1) for cost in spread(each)] for each in found)
    assert reserved == [4 * 1460, 4 * 1460, 6 * 1460]
    assert rented == [2 * 1460, 4 * 1460, 6 * 1460]
    assert provisioned == pytest.approx([4000, 4000, 5500], abs=100)


def test_a_reservation_shrinks_when_its_term_ends():
    terms = {"uncertainty": {"volume": span(0.25, 0.25)}, "horizon": {"months": 24}}
    [own] = ask(load(4), self_hosted=[ours(hardware=RESERVED)], **terms).uncertainty.options
    assert own.cost.p50 == 12 * 1460 * (4 + 1)


def test_a_drawn_trend_takes_the_place_of_the_horizons():
    horizon = {"months": 24, "hosted_price_change_per_year": 5}
    drawn = {"hosted_price_change_per_year": span(-0.5, 0)}
    [host] = ask(load(1), hosted=[api()], horizon=horizon, uncertainty=drawn).uncertainty.options
    by_hand = [sum(1971 * (1 + trend) ** (m / 12) for m in range(24)) for trend in (-0.45, -0.25, -0.05)]
    assert spread(host) == pytest.approx(by_hand, rel=1e-3)


def test_options_on_one_profile_share_its_draw_of_throughput():
    asked = question(
        load(100), self_hosted=[ours(), ours(name="dearer", hardware=SERVER | {"price_per_hour": 2.02})]
    )
    planner = planned(asked)
    errors = {"ours": 0.3, "dearer": 0.3}
    own, _ = risk.RiskAnalysis(Uncertainty(), planner.plans, errors, Budget()).of_one_month().options
    slowest_tenth = 1.3 ** (NormalDist().inv_cdf(0.9) / NormalDist().inv_cdf(0.95))
    assert (own.chance_cheapest, own.cost.p90) == (1, 1460 * math.ceil(100 * slowest_tenth))


def random_terms(seed):
    rng = random.Random(seed)
    fleets = [
        random_fleet(rng, scaling) | {"name": scaling} for scaling in ("fixed", "autoscale", "overflow")
    ]
    fleets.append(
        fleets[2] | {"name": "reserved", "hardware": RESERVED | {"term_months": 5, "upfront_price": 900}}
    )
    blend = {
        "name": "blend",
        "scaling": "blend",
        "peak_hardware": SERVER,
        "overflow_to": rng.choice([None, "api"]),
    }
    fleets.append(ours(hardware=RESERVED | {"price_per_hour": 1.2}, **blend))
    horizon = {"months": 7, "traffic_growth_per_year": rng.choice([-0.7, 2]), "discount_rate_per_year": 0.1}
    horizon |= {"hosted_price_change_per_year": -0.3, "hardware_price_change_per_year": -0.2}
    return random_workloads(rng), {"self_hosted": fleets, "hosted": [api()], "horizon": horizon}


@pytest.mark.parametrize("seed", range(4))
def test_with_nothing_uncertain_every_draw_is_the_projections_npv(seed):
    workloads, terms = random_terms(seed)
    answer = ask(*workloads, uncertainty={}, **terms)
    for flow, drawn in zip(answer.horizon.options, answer.uncertainty.options, strict=True):
        assert spread(drawn) == pytest.approx([float(flow.npv)] * 3, abs=0.25)


@pytest.mark.parametrize("seed", [1, 3])
def test_grouping_alike_draws_moves_no_chance_by_a_point(seed, monkeypatch):
    workloads, terms = random_terms(seed)
    terms["uncertainty"] = dict.fromkeys(("volume", "hosted_prices", "hardware_prices"), span(0.5, 1.5))
    monkeypatch.setattr(risk, "DRAWS", 1024)
    day = [each | {"hourly_shape": [1] * 12 + [3] * 12} for each in workloads[:1]]
    grouped = ask(*day, **terms).uncertainty.options
    monkeypatch.setattr(risk, "tabulated", lambda plan: plan)
    for quick, exact in zip(grouped, ask(*day, **terms).uncertainty.options, strict=True):
        assert quick.chance_cheapest == pytest.approx(exact.chance_cheapest, abs=0.01)
        assert np.allclose(spread(quick), spread(exact), rtol=0.005)


def test_a_draw_of_throughput_does_not_move_the_idle_time_of_a_serverless_fleet():
    """Half of each day has 0.002 requests a second, each of which holds the server for 90.25 s."""
    workload = load(0.001, hourly_shape=[0] * 12 + [1] * 12)
    asked = question(workload, self_hosted=[ours(scaling="serverless")], horizon={"months": 3})
    planner = planned(asked)
    draws = risk.RiskAnalysis(Uncertainty(), planner.plans, {"ours": 0.5}, Budget())
    [option] = draws.over(asked.terms.horizon, planner.projections).options
    assert spread(option) == pytest.approx([3 * 730 * (1 - math.exp(-0.002 * 90.25))] * 3, rel=0.002)
