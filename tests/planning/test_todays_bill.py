"""A replica serves 1 request a second for 1,460 a month.
That rate costs 1,971 at PRICE, and 985.50 at HALF."""

import pytest

from breakeven.errors import InvalidError
from tests.cost.cases import PRICE, SERVER, api, codes, costs, load, money, ours, staff
from tests.planning.todays_bill import ask_billed, named

HALF = {"input_per_million": 0.5, "output_per_million": 1.5}
DEAR = load(1, name="dear", team="care", current_price=PRICE)
CHEAP = load(1, name="cheap", current_price=HALF)


def test_every_option_saves_against_the_sum_of_the_current_bills():
    answer = ask_billed(DEAR, CHEAP, self_hosted=[ours(), ours(name="part", serves=["dear"])])
    assert costs(answer) == {"ours": 2920, "part": money("2445.50"), "today": money("2956.50")}
    assert [option.monthly_saving for option in answer.options] == [money("36.50"), 511, 0]
    assert [(each.name, each.team) for each in answer.workloads] == [("dear", "care"), ("cheap", None)]


def test_a_partial_move_bills_what_stays_under_its_own_name():
    unnamed = {key: value for key, value in CHEAP.items() if key != "name"}
    [part, _] = ask_billed(DEAR, unnamed, self_hosted=[ours(serves=["workload 2"])]).options
    assert {line.workload for line in part.lines} == {None, "dear"}
    assert (part.serves, [pool.workload for pool in part.pools]) == (("workload 2",), ["workload 2"])
    assert sum(line.amount for line in part.lines) == part.monthly_cost == 1460 + 1971
    assert float(part.cost_per_million_tokens) == pytest.approx(3431 / (2 * 2.628 * 650))


def test_a_hosted_option_can_move_some_workloads_and_have_extra_costs():
    gateway = api(discount=0.75) | {"serves": ["dear"], "extra_costs": staff(100)}
    assert costs(ask_billed(DEAR, CHEAP, hosted=[gateway]))["api"] == money("492.75") + money("985.50") + 100


def test_a_partial_move_needs_prices_only_for_what_stays():
    [part] = ask_billed(load(1, name="new"), CHEAP, self_hosted=[ours(serves=["new"])]).options
    assert (part.monthly_cost, part.monthly_saving) == (money("2445.50"), None)


def test_overflow_takes_only_the_workloads_that_moved():
    fleet = ours(serves=["dear"], scaling="overflow", overflow_to="api")
    answer = ask_billed(DEAR | {"requests_per_s": 1.5}, CHEAP, self_hosted=[fleet], hosted=[api()])
    assert costs(answer)["ours"] == 1460 + 2 * money("985.50")


def test_break_even_of_a_partial_move_rests_on_the_moved_workload_alone():
    [pair] = ask_billed(DEAR, CHEAP, self_hosted=[ours(serves=["dear"])]).break_even
    assert pair.cheaper_at[0].from_requests_per_s == pytest.approx(2 * 1460 / 1971)


def test_a_tie_goes_to_staying():
    assert ask_billed(DEAR, hosted=[api()]).cheapest == "today"


def test_todays_bill_keeps_its_cost_when_it_misses_the_slo():
    slow = DEAR | {"slo": {"ttft_ms": 100}, "current_price": PRICE | {"ttft_ms": 900}}
    [today] = ask_billed(slow).options
    assert (today.monthly_cost, today.slo_status, today.reasons) == (1971, "missed", ())
    assert "slo_unreachable" in codes(today.warnings)


def test_a_move_pays_todays_bill_until_it_starts_and_its_one_off_costs_at_once():
    fleet = ours(starts_in_month=3, extra_costs=[{"name": "move", "once": 2000}, *staff(11)])
    answer = ask_billed(DEAR, self_hosted=[fleet], horizon={"months": 8})
    flow = named(answer.horizon.options, "ours")
    assert [month.cash_cost for month in flow.months[:4]] == [3971, 1971, 1471, 1471]
    assert [month.servers for month in flow.months[:3]] == [None, None, 1]
    assert (costs(answer)["ours"], answer.horizon.payback[0].payback_month) == (1471, 6)


def test_waiting_to_move_is_no_payback():
    owned = {"billing": "owned", "gpus": 1, "purchase_price": 9000, "life_months": 48}
    answer = ask_billed(DEAR, self_hosted=[ours(hardware=owned, starts_in_month=4)], horizon={"months": 12})
    assert answer.horizon.payback[0].payback_month == 3 + 5  # 9,000 / 1,971 = 4.6


def test_a_term_runs_from_the_move():
    fleet = ours(hardware=SERVER | {"billing": "reserved", "term_months": 12}, starts_in_month=4)
    answer = ask_billed(DEAR, self_hosted=[fleet], horizon={"months": 12})
    assert answer.horizon.options[0].remaining_commitment == 3 * 1460


@pytest.mark.parametrize(
    ("workloads", "terms", "field", "cure"),
    [
        ([DEAR], {"self_hosted": [ours(serves=["deer"])]}, "self_hosted[0].serves[0]", "'dear'"),
        ([DEAR, load(1)], {"hosted": [api() | {"serves": ["dear"]}]}, "hosted[0].serves", "current price"),
        (
            [load(1)],
            {"self_hosted": [ours(starts_in_month=2)]},
            "self_hosted[0].starts_in_month",
            "current price",
        ),
        ([DEAR], {"hosted": [api("today")]}, "hosted[0].name", "today's bill"),
        (
            [load(1, current_price=PRICE | {"currency": "EUR"})],
            {},
            "workloads[0].current_price.currency",
            "exchange rate",
        ),
        (
            [load(1), {"total_requests": 9, "deadline_hours": 2, "input_tokens": 5, "output_tokens": 5}],
            {"hosted": [api()]},
            "workloads[1].total_requests",
            "on its own",
        ),
        (
            [load(1)],
            {
                "self_hosted": [ours(scaling="overflow", overflow_to="api")],
                "hosted": [api() | {"minimum_spend_per_month": 5}],
            },
            "self_hosted[0].overflow_to",
            "minimum spend",
        ),
        (
            [DEAR],
            {"uncertainty": {"traffic_growth_per_year": {"low": 0, "high": 1}}},
            "uncertainty.traffic_growth_per_year",
            "add a horizon",
        ),
    ],
)
def test_a_question_that_makes_no_sense_names_the_field_and_the_cure(workloads, terms, field, cure):
    with pytest.raises(InvalidError, match=cure) as refusal:
        ask_billed(*workloads, **terms)
    assert refusal.value.field == field


def test_each_workload_has_its_share_of_the_provisioned_units():
    """Each sends 39,000 tokens a minute, which fills one of the five units that must be bought."""
    units = api(provisioned={"price_per_unit_month": 100, "tokens_per_minute": 39_000, "min_units": 5})
    [host, _] = ask_billed(DEAR, CHEAP, hosted=[units | {"provisioning": "peak"}]).options
    assert host.provisioned_shares == {"dear": 0.2, "cheap": 0.2}


def test_a_warning_about_todays_bill_names_its_workload_though_no_other_has_that_price():
    cached = load(1, name="search", cache_read_tokens=100, current_price=PRICE | {"input_per_million": 7})
    [today] = ask_billed(DEAR, cached).options
    [warning] = [each for each in today.warnings if each.code == "no_cache_price"]
    assert warning.detail.startswith("For search: ")


def test_an_option_that_starts_after_the_horizon_does_not_win_it():
    answer = ask_billed(DEAR, self_hosted=[ours(starts_in_month=7)], horizon={"months": 6})
    assert (answer.cheapest, answer.horizon.cheapest) == ("ours", "today")
    [warning] = [each for each in answer.warnings if each.code == "winner_changes_over_horizon"]
    assert "starts after" in warning.detail


@pytest.mark.parametrize(("rate", "is_known"), [(0.01, True), (0.0102, False)])
def test_todays_bill_leaves_out_unpriced_workloads_only_under_a_hundredth_of_the_tokens(rate, is_known):
    workloads = load(1, name="paid", current_price=PRICE), load(rate, name="stray")
    answer = ask_billed(*workloads, hosted=[api(discount=0.5)])
    assert costs(answer).get("today") == (1971 if is_known else None)
    [warning] = [each for each in answer.warnings if "stray" in each.detail]
    assert (warning.code == "todays_bill_incomplete", warning.severity == "note") == (not is_known, is_known)


def test_a_tiny_unpriced_workload_may_stay_behind():
    workloads = load(1, name="paid", current_price=PRICE), load(0.001, name="stray")
    fleet = ours(serves=["paid"], starts_in_month=2)
    answer = ask_billed(*workloads, self_hosted=[fleet], horizon={"months": 2})
    assert [month.cash_cost for month in answer.horizon.options[0].months] == [1971, 1460]
