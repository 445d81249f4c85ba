"""An export of totals, from its import to the comparison: typical traffic, at the spend that it states."""

import random

import pytest

from breakeven.capacity.long_requests import share_too_long
from breakeven.catalog.overrides import WorkloadOverrides, overridden
from breakeven.catalog.records import WorkloadRecord
from breakeven.readers.traffic.typical import with_typical_lengths, within_limits
from tests.readers.saved_files import imported
from tests.readers.traffic.test_todays_bill import MONDAY, price

HEAD = "date,team,model,requests,total input tokens,total output tokens,spend\n"
RATES = {"provider": "acme", "input_per_million": 2, "output_per_million": 10}


def totals(hours, counts):
    rows = (
        f"{MONDAY + 3600 * hours * n},{count},{90 * count},{9 * count}\n" for n, count in enumerate(counts)
    )
    [workload] = imported(
        "workloads", "date,requests,total input tokens,total output tokens\n" + "".join(rows)
    ).items
    return workload


@pytest.mark.parametrize(
    ("hours", "counts", "peak", "assumes_a_day"),
    [
        (24, [100, 100], 1.7, True),
        (24, [100, 300], 1.5 * 1.7, True),
        (6, [100, 100, 100, 100], 1.7, True),
        (6, [100, 100, 500, 100], 2.5, True),
        (1, [100] * 23 + [200], 200 * 24 / 2500, False),
    ],
)
def test_only_what_the_totals_hide_is_assumed(hours, counts, peak, assumes_a_day):
    workload = totals(hours, counts)
    assert workload.peak_rate / workload.mean_rate == pytest.approx(peak, rel=1e-5)
    assert (workload.input_tokens_cv, workload.output_tokens_cv) == (0.96, 0.77)
    assert ("hourly_shape" in workload.assumptions) == assumes_a_day


def test_a_peak_that_is_asked_for_replaces_the_assumed_day():
    workload = overridden(totals(24, [100, 100]), WorkloadOverrides(peak_factor=3))
    assert workload.peak_rate / workload.mean_rate == pytest.approx(3)


@pytest.mark.parametrize("seed", range(30))
def test_the_current_price_takes_the_lengths_that_are_assumed(seed):
    rng = random.Random(seed)
    prompt, answer = rng.choice([20, 3000, 100_000]), rng.choice([0, 1, 300, 20_000])
    limits = {
        "context": round((prompt + answer) * rng.choice([1, 1.1, 2, 50])),
        "prompt": round(prompt * rng.choice([1.2, 3, 50])),
        "answer": round(answer * rng.choice([1, 2, 50])) or 1,
    }
    fields = dict(
        zip(("max_context_tokens", "max_input_tokens", "max_output_tokens"), limits.values(), strict=True)
    )
    workload = with_typical_lengths(
        WorkloadRecord(requests_per_s=1, input_tokens=prompt, output_tokens=answer)
    )
    assert share_too_long(within_limits(workload, price("a", "b", **fields)), **limits) <= 0.0011


@pytest.fixture
def export(api, new_id):
    """Imports two like days, on which the stored price's model costs 3 a day at its list price."""
    tier = {"above_input_tokens": 1500, "input_per_million": 4, "output_per_million": 20}
    stored = RATES | {"provider_model": new_id, "tiers": [tier], "max_context_tokens": 4000}
    stored["valid_from"] = "2026-01-01"
    api.ok("PUT", f"/v1/hosted-prices/{new_id}", stored)

    def upload(*rows, group_by="&group_by=model,team"):
        text = HEAD + "".join(f"2026-12-{day},{row.format(new_id)}\n" for day in (14, 15) for row in rows)
        reply = api.post(f"/v1/imports/workloads?id={new_id}{group_by}", content=text)
        assert reply.is_success, reply.text
        return reply.json()

    return upload


def compared(api, reading, **more):
    request = {"workloads": [each["id"] for each in reading["items"]], "hosted": [{"price": RATES}]}
    return api.ok("POST", "/v1/comparisons", request | more)


def paid_a_day(api, reading):
    return pytest.approx(compared(api, reading)["options"][-1]["monthly_cost"] * 24 / 730, abs=0.002)


LISTED = "web,{},1000,1000000,100000,"


@pytest.mark.parametrize(
    ("rows", "group_by", "paid"),
    [
        ([LISTED], "model", 3),
        ([LISTED + "2.25"], "model", 2.25),
        ([LISTED + "2.25", LISTED + "0"], "model", 4.5),
        ([LISTED + "2.25", "law,our-own,10,5000,500,7"], "model,team", 9.25),
        ([LISTED, "web,our-own,10,5000,500,7"], "team", 10),
        (["web,,10,5000,0,7"], "", 7),
    ],
)
def test_todays_bill_is_what_was_paid(api, export, rows, group_by, paid):
    """An assumed spread would put a fifth of the prompts in the dearer tier, and moves none."""
    assert paid_a_day(api, export(*rows, group_by=group_by and f"&group_by={group_by}")) == paid


def test_an_import_follows_the_spend_but_keeps_what_the_user_said(api, export, new_id):
    assert export(LISTED + "3")["items"][0]["current_price"] == new_id
    reading = export(LISTED + "2.25")
    assert "75.0% of" in next(
        w["detail"] for w in reading["warnings"] if w["code"] == "price_scaled_to_spend"
    )
    assert paid_a_day(api, reading) == 2.25
    assert export(LISTED + "2.25")["changes"]["changed"] == []
    assert paid_a_day(api, export(LISTED)) == 2.25
    assert export(LISTED + "3")["items"][0]["current_price"] == new_id
    own = {"input_tokens_cv": 0.2, "max_input_tokens": 1400, "current_price": RATES}
    api.ok("PUT", f"/v1/workloads/{new_id}", reading["items"][0] | own)
    [again] = export(LISTED + "1")["items"]
    assert (again["input_tokens_cv"], again["max_input_tokens"]) == (0.2, 1400)
    assert (again["current_price"]["input_per_million"], again["assumed"]) == (
        2,
        ["output_tokens_cv", "hourly_shape"],
    )


def test_assumed_lengths_are_listed_and_rule_out_a_short_context(api, export):
    reading, short = export(LISTED), {"price": RATES | {"max_context_tokens": 2000}}
    answer = compared(api, reading, hosted=[short])
    assert [each["code"] for each in answer["options"][0]["reasons"]] == ["request_does_not_fit"]
    assert "request_does_not_fit" not in [each["code"] for each in answer["options"][1]["warnings"]]
    assert {"field": "workloads[0].input_tokens_cv", "value": 0.96} in answer["assumptions"]
    assert compared(api, reading, hosted=[short], workload_overrides={"input_tokens_cv": 0.1})["cheapest"]
