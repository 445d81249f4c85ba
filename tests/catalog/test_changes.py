import pytest
from msgspec.structs import replace

from breakeven.catalog.causes import causes
from breakeven.catalog.changes import changes
from breakeven.catalog.requests import ComparisonRequest
from breakeven.values import RecordVersion
from tests.cost.cases import api, ask, decoded, load, money, ours


def answer(version, *hosted):
    records = (RecordVersion(collection="hosted-prices", id="p", version=version),)
    found = ask(load(1), self_hosted=[ours()], hosted=hosted)
    options = tuple(replace(option, price=f"p@{version}") for option in found.options)
    return replace(found, options=options, records=records)


def test_the_same_answer_has_no_changes():
    assert changes(answer(1, api()), answer(1, api())) == ()


def test_a_price_cut_is_traced_from_the_winner_to_the_record():
    found = changes(answer(1, api()), answer(2, api(input_per_million=0.5)))
    assert [(c.code, c.option, c.line, c.difference, c.before_label, c.after_label) for c in found] == [
        ("cheapest", None, None, None, "ours", "api"),
        ("monthly_cost", "api", None, money("-788.40"), None, None),
        ("unit_price", "api", "input_tokens", money("-0.5"), None, None),
        ("break_even", "ours", None, None, None, "api"),
        ("record", None, None, None, "p@1", "p@2"),
    ]


def test_options_and_lines_that_come_and_go_are_listed():
    found = changes(answer(1, api(), api("old")), answer(1, api(per_1k_requests=1), api("new")))
    assert [(c.code, c.option, c.before, c.after) for c in found] == [
        ("monthly_cost", "api", 1971, 4599),
        ("line_added", "api", None, 2628),
        ("option_removed", "old", 1971, None),
        ("option_added", "new", None, 1971),
        ("break_even", "ours", money("0.740741"), money("0.31746")),  # 1,460 over 1,971, and over 4,599
    ]


def test_a_cost_that_becomes_unknown_has_no_difference():
    [change] = changes(answer(1, api()), answer(1, api(max_context_tokens=10)))
    assert (change.before, change.after, change.difference) == (1971, None, None)


def saved(**terms):
    request = {"workloads": [load(1)], "self_hosted": [ours()], "hosted": [api()]} | terms
    workloads = request.pop("workloads")
    return ask(*workloads, **request), decoded(request | {"workloads": workloads}, ComparisonRequest)


def between(before, after):
    return changes(before[0], after[0], before[1], after[1])


def test_a_new_trend_is_named_with_the_winner_and_the_payback_that_it_changes():
    falling = saved(horizon={"months": 24, "hosted_price_change_per_year": -0.6})
    winner, npv, payback, given = between(saved(horizon={"months": 24}), falling)
    assert (winner.code, winner.before_label, winner.after_label) == ("horizon_cheapest", "ours", "api")
    assert (npv.code, npv.option, npv.before) == ("npv", "api", 24 * 1971)
    assert (payback.code, payback.before, payback.after, payback.after_label) == (
        "payback_month",
        1,
        None,
        "api",
    )
    assert (given.field, given.before, given.after) == (
        "horizon.hosted_price_change_per_year",
        0,
        money("-0.6"),
    )


def test_a_rise_is_told_with_its_unit_and_its_share():
    rise, price, *_ = between(saved(), saved(hosted=[api(output_per_million=6)]))
    assert rise.detail == "api: the cost went from 1,971.00 to 2,365.20 USD a month: +394.20 (+20.0%)."
    assert (price.code, price.unit) == ("unit_price", answer(1, api()).options[1].lines[1].unit)


def test_another_currency_is_no_price_cut():
    found = between(saved(), saved(currency="EUR", exchange_rates={"USD": 0.5}))
    assert [change.code for change in found] == ["monthly_cost", "monthly_cost", "currency", "input"]
    assert {change.difference for change in found} == {None}


def test_a_new_day_and_a_new_shape_are_one_change_each():
    later = saved(as_of="2026-07-01", workloads=[load(1, hourly_shape=[2] * 24)])
    day, shape = between(saved(workloads=[load(1, hourly_shape=[1] * 24)]), later)
    assert (day.code, day.after_label, shape.field) == ("as_of", "2026-07-01", "workloads[0].hourly_shape")


def causes_between(before, after):
    return [cause.detail for cause in causes(before[0], after[0], between(before, after))]


@pytest.mark.parametrize("names", [("chat", "tags", "mail"), (None, None, None)])
def test_removing_a_workload_is_one_edit_wherever_it_stood(names):
    loads = [load(rate, name=name) for rate, name in zip((1, 2, 3), names, strict=True)]
    removed = "The workload chat" if names[0] else "Workload 1"
    assert causes_between(saved(workloads=loads), saved(workloads=loads[1:])) == [f"{removed} was removed."]


def test_a_new_order_is_no_edit_and_an_edit_names_its_owner():
    before = saved(hosted=[api("a"), api("b")])
    assert causes_between(before, saved(hosted=[api("b"), api("a")])) == []
    assert causes_between(before, saved(hosted=[api("b", discount=0.5), api("a")])) == [
        "The input discount of the option b went from 0 to 0.5."
    ]


def test_an_unnamed_workload_that_is_edited_while_another_goes_is_matched_by_likeness():
    before = saved(workloads=[load(1, peak_factor=2), load(2)])
    assert causes_between(before, saved(workloads=[load(3)])) == [
        "Workload 1 was removed.",
        "The input requests_per_s of workload 1 went from 2.0 to 3.0.",
    ]


def test_the_edit_that_moves_a_bill_most_comes_first():
    before = saved(hosted=[api("a"), api("b")])
    found = causes_between(before, saved(hosted=[api("a", discount=0.1), api("b", discount=0.5)]))
    assert ["option b" in found[0], "option a" in found[1]] == [True, True]
