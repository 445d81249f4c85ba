"""A server costs 1,460 a month and serves 1 request a second. At a price of 1, that rate costs 1,971."""

import dataclasses
import random

import pytest

from breakeven.budget import Budget
from breakeven.errors import InvalidError
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.compare import compare
from breakeven.planning.moves import Moves
from tests.cost.cases import PRICE, STEP_PROFILE, api, codes, load, money, ours
from tests.planning.every_set import chosen_and_least, random_question
from tests.planning.test_estimated_setups import DAY, records
from tests.planning.todays_bill import ask_billed, billed_question, named

BEST = {"serves": "best"}
KINDS = (
    "api",
    "minimum spend",
    "peak units",
    "spillover",
    "fixed",
    "autoscale",
    "overflow",
    "blend",
    "serverless",
)


def paying(name, rate, price, **more):
    return load(rate, name=name, current_price={key: each * price for key, each in PRICE.items()}, **more)


VECTORS = paying("vectors", 0.2, 50, output_tokens=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_choice_is_within_two_percent_of_trying_every_set(kind, seed):
    pooling = "separate" if kind == "serverless" else ("best", "separate", "shared")[seed]
    chosen, least = chosen_and_least(random_question(random.Random(seed), kind, 5, pooling))
    assert least <= chosen <= 1.02 * least


def test_so_it_is_among_more_workloads_than_are_tried_in_every_way():
    chosen, least = chosen_and_least(random_question(random.Random(3), "fixed", 11, "separate"))
    assert least <= chosen <= 1.02 * least


STRICT_AND_LONG = (
    paying("strict", 1, 0.3, input_tokens=300, slo={"ttft_ms": 400}),
    paying("long", 15, 0.3, input_tokens=4000),
    paying("short", 2, 0.3),
)
SIMULATED = ours(profile=STEP_PROFILE, max_utilization=0.9, pooling="shared") | BEST


def test_a_strict_workload_stays_if_it_would_slow_the_others_on_shared_replicas():
    question = billed_question(*STRICT_AND_LONG, self_hosted=[SIMULATED])
    chosen, least = chosen_and_least(question)
    assert chosen == least
    assert compare(question, Budget()).options[0].serves == ("long", "short")


def test_a_choice_that_runs_out_of_budget_says_so(monkeypatch):
    monkeypatch.setattr("breakeven.planning.moves._BUDGET_FOR_CHOICES", 1e-9)
    [option, _] = ask_billed(*STRICT_AND_LONG, self_hosted=[SIMULATED]).options
    assert "cut_short" in codes(option.warnings)


def test_a_choice_with_no_budget_left_still_takes_a_set_that_was_sized_for_another_option(monkeypatch):
    """Apart, the three would need three servers. They fill one together, so it saves 3 × 591.30 − 1,460."""
    question = billed_question(
        *(paying(name, 0.3, 1) for name in "abc"), self_hosted=[ours(pooling="best") | BEST]
    )
    moves, [fleet] = Moves(PlanBuilder(question, Budget())), question.self_hosted
    assert moves.decided(fleet)[0].terms.serves == ("a", "b", "c")
    monkeypatch.setattr("breakeven.planning.moves._BUDGET_KEPT", 1)
    decided, warnings = moves.decided(fleet)
    assert (decided.terms.serves, warnings) == (("a", "b", "c"), [])


def test_a_cheap_workload_rides_along_only_if_there_is_room():
    dear, small, large = paying("dear", 0.6, 3), paying("small", 0.3, 0.1), paying("large", 0.7, 0.02)
    answer = ask_billed(dear, small, large, self_hosted=[ours(pooling="best") | BEST], horizon={"months": 3})
    option = named(answer.options, "ours")
    assert (option.serves, option.monthly_cost) == (("dear", "small"), 1460 + money("22.08") + money("5.52"))
    assert "if dear and small move to it and large stays" in answer.verdict.summary


def test_at_least_one_moves_even_at_a_loss():
    answer = ask_billed(paying("a", 1, 0.5), paying("b", 0.1, 0.5), hosted=[api() | BEST])
    assert (answer.options[0].serves, answer.verdict.option) == (("b",), "today")


def test_what_cannot_be_served_stays_and_what_has_no_price_moves():
    hurried, unpriced = paying("hurried", 1, 9, slo={"latency_ms": 1}), load(0.5, name="unpriced")
    option = ask_billed(hurried, unpriced, paying("cheap", 1, 0.01), self_hosted=[ours() | BEST]).options[0]
    assert option.serves == ("unpriced",)
    option = ask_billed(hurried, hurried | {"name": "twin"}, self_hosted=[ours() | BEST]).options[0]
    assert codes(option.reasons) == {"slo_unreachable"}


def test_a_model_takes_only_work_of_its_own_kind():
    hosts = [api() | BEST, api("embedder", output_per_million=0) | BEST]
    answer = ask_billed(paying("chat", 0.5, 9), VECTORS, self_hosted=[ours() | BEST], hosted=hosts)
    assert [option.serves for option in answer.options] == [("chat",), ("chat",), ("vectors",), None]


def searched(*workloads, models=("qwen3-32b",), **terms):
    found = [records(model, accelerators=["h200-sxm"], **terms).candidates() for model in models]
    question = billed_question(*workloads, as_of=str(DAY))
    return compare(dataclasses.replace(question, found=sum(found[1:], found[0])), Budget())


def test_found_options_move_what_pays_among_those_that_may_move():
    workloads = paying("dear", 20, 5), paying("kept", 20, 5), paying("thrifty", 500, 0.0001), VECTORS
    answer = searched(*workloads, serves=["dear", "thrifty", "vectors"], limit=2)
    assert {option.serves for option in answer.options if option.found_by_search} == {("dear",)}
    assert len(answer.options) == 5
    with pytest.raises(InvalidError) as refusal:
        searched(*workloads, serves=["dearest"])
    assert refusal.value.field == "search.serves[0]"


def test_each_models_cheapest_fleet_and_api_have_a_place_however_short_the_list():
    models, workloads = ("qwen3-32b", "llama-3.1-8b"), (paying("a", 20, 5), paying("b", 5, 2))
    together = searched(*workloads, models=models, limit=1).options
    apart = [option for model in models for option in searched(*workloads, models=[model], limit=1).options]
    assert len(together) == 5
    assert {(o.name, o.monthly_cost) for o in together} == {(o.name, o.monthly_cost) for o in apart}
