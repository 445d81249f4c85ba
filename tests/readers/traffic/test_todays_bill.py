import json
from decimal import Decimal

import pytest
from pytest import approx  # noqa: PT013

from breakeven.catalog.starter import starter_records
from breakeven.cost.billing.prices import HostedPrice
from breakeven.errors import InvalidError
from breakeven.readers.traffic.bill import with_current_prices
from tests.readers.benchmarks.samples import as_csv, codes
from tests.readers.saved_files import imported

MONDAY, DAY = 1776038400, 86400


def price(provider, name, **fields):
    rates = {"input_per_million": Decimal(2), "output_per_million": Decimal(10)}
    return HostedPrice(id=f"{provider}_{name}", provider=provider, provider_model=name, **rates | fields)


PRICES = [
    price("openai", "gpt-9", batch_discount=Decimal("0.5"), cache_read_per_million=Decimal("0.2")),
    price("openai", "gpt-9-2026-01-01"),
    price("openai", "gpt-9-mini"),
    price("anthropic", "claude-sonnet-9-5"),
    price("aws", "anthropic.claude-sonnet-9-5-v1:0"),
    price("groq", "open-70b", model="open-70b"),
    price("together", "open-70b", model="open-70b"),
]


def billed(*files, **options):
    return with_current_prices(imported("workloads", *files, **options), PRICES)


def log(*rows):
    """Each row is a request's second and its other fields."""
    records = (
        {"ts": MONDAY + second, "prompt_tokens": 1000, "completion_tokens": 100} | each
        for second, each in rows
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def daily(counts):
    rows = ([MONDAY + day * DAY, count, 90 * count, 9 * count] for day, count in enumerate(counts))
    return as_csv(["date", "requests", "total input tokens", "total output tokens"], *rows)


@pytest.mark.parametrize(
    ("model", "price_id"),
    [
        ("claude-sonnet-4-20250514", "anthropic_claude-sonnet-4-0"),
        ("claude-sonnet-4-5-20250929", "anthropic_claude-sonnet-4-5"),
        ("claude-opus-4-1-20250805", "anthropic_claude-opus-4-1"),
        ("claude-3-5-haiku-20241022", "anthropic_claude-3-5-haiku-latest"),
        ("claude-3-5-haiku-latest", "anthropic_claude-3-5-haiku-latest"),
        ("gpt-5-2025-08-07", "openai_gpt-5"),
        ("text-embedding-3-small", "openai_text-embedding-3-small"),
    ],
)
def test_the_models_of_old_exports_have_starter_prices(model, price_id):
    export = log(*((second, {"model": model}) for second in range(3)))
    reading = imported("workloads", export, group_by="model")
    [workload] = with_current_prices(reading, starter_records()["hosted-prices"]).items
    assert workload.current_price == price_id


def test_each_model_team_and_batch_is_a_workload_over_the_whole_exports_span():
    rows = [
        (0, "proj_a", "gpt-9", False, 10),
        (3, "proj_a", "GPT-9", False, 30),
        (1, "proj_a", "gpt-9", True, 8),
    ]
    rows.append((2, "proj_b", "gpt-9-mini", False, 4))
    export = as_csv(
        ["start_time", "project_id", "model", "batch", "num_model_requests", "input_tokens", "output_tokens"],
        *([MONDAY + day * DAY, *labels, n, 90 * n, 9 * n] for day, *labels, n in rows),
    )
    reading = billed(export, group_by="model,team", id="now")
    got = {
        w.id: (w.team, w.current_price, w.kind, w.deadline_hours, w.requests_per_s * 4 * DAY)
        for w in reading.items
    }
    assert got == {
        "now-gpt-9_proj-a": ("proj_a", "openai_gpt-9", "interactive", None, approx(40)),
        "now-gpt-9_proj-a_batch": ("proj_a", "openai_gpt-9", "offline", 24, approx(8)),
        "now-gpt-9-mini_proj-b": ("proj_b", "openai_gpt-9-mini", "interactive", None, approx(4)),
    }
    whole = billed(export)
    assert (codes(reading), codes(whole)) == (
        ["few_requests"],
        [*codes(reading), "models_blended"],
    )
    assert (whole.items[0].current_price, whole.items[0].requests_per_s) == (None, approx(52 / 4 / DAY))


def test_a_name_as_people_mistype_it_or_a_missing_provider_does_not_split_a_group():
    names = [("Équipe A", "groq"), ("E\u0301quipe-a.", "Groq"), ("\x1b[1méquipe_a\x1b[0m", None)]
    rows = (
        (n, {"model": "open-70b", "team": team, "provider": seller}) for n, (team, seller) in enumerate(names)
    )
    [got] = billed(log(*rows), group_by="model,team").items
    assert (got.trace.request_count, got.current_price) == (3, "groq_open-70b")


def test_the_rates_of_a_logs_groups_add_up_to_its_own_however_their_requests_cluster():
    file = log((0, {"team": "a"}), (500, {"team": "b"}), (501, {"team": "b"}), (900, {"team": "c"}))
    rates = [each.requests_per_s for each in imported("workloads", file, group_by="team").items]
    assert rates == approx([1 / 1200, 2 / 1200, 1 / 1200])


@pytest.mark.parametrize(
    ("fields", "expected", "warning"),
    [
        ({"model": "gpt-9-2026-03-05"}, "openai_gpt-9", None),
        ({"model": "gpt-9-2026-01-01"}, "openai_gpt-9-2026-01-01", None),
        ({"model": "anthropic/claude-9.5-sonnet-20260301"}, "anthropic_claude-sonnet-9-5", None),
        (
            {"model": "us.anthropic.claude-sonnet-9-5-20260301-v1:0"},
            "aws_anthropic.claude-sonnet-9-5-v1:0",
            None,
        ),
        ({"model": "together_ai/open-70b"}, "together_open-70b", None),
        ({"model": "open-70b", "custom_llm_provider": "groq"}, "groq_open-70b", None),
        ({"model": "gpt-9", "custom_llm_provider": "azure"}, "openai_gpt-9", "price_basis_inferred"),
        ({"model": "gpt-9", "service_tier": "priority"}, "openai_gpt-9", "price_basis_inferred"),
        ({"model": "open-70b"}, None, "model_not_priced"),
        ({"model": "gpt-9-nano"}, None, "model_not_priced"),
        ({"model": "claude-sonnet-5-9"}, None, "model_not_priced"),
    ],
)
def test_a_model_gets_its_sellers_price_or_none(fields, expected, warning):
    reading = billed(log((0, fields), (1, fields)), group_by="model")
    assert reading.items[0].current_price == expected
    assert codes(reading)[2:] == ([warning] if warning else [])


@pytest.mark.parametrize(("factor", "disagrees"), [(1, False), (1.0004, False), (1.01, True), (0.8, True)])
@pytest.mark.parametrize(("tier", "paid"), [("default", 1), ("batch", 0.5)])
def test_a_stated_spend_is_checked_against_our_price_for_the_same_rows(factor, disagrees, tier, paid):
    """400 fresh tokens at 2, 600 cached at 0.2 and 100 out at 10 cost 0.00192."""
    row = {"model": "gpt-9", "cached_tokens": 600, "service_tier": tier}
    spent = row | {"spend": 0.00192 * paid * factor}
    reading = billed(log((0, spent), (1, row), (3, spent)), group_by="model")
    assert ("price_scaled_to_spend" in codes(reading)) == disagrees
    found = reading.items[0].current_price
    assert float(found.output_per_million) == approx(10 * factor) if disagrees else found == "openai_gpt-9"


def test_an_answer_that_a_gateway_replayed_for_nothing_is_no_model_call():
    replayed = {"cache_hit": "True", "spend": 0}
    reading = imported("workloads", log((0, {"spend": 1}), (1, replayed), (3, {"spend": 1})))
    assert (reading.items[0].trace.request_count, reading.skipped) == (2, ())


def test_anthropics_pages_take_their_requests_from_the_mean_prompt_and_count_idle_days():
    result = {"uncached_input_tokens": 1000, "cache_read_input_tokens": 8000, "output_tokens": 500}
    result |= {"cache_creation": {"ephemeral_5m_input_tokens": 600, "ephemeral_1h_input_tokens": 400}}
    result |= {"model": "claude-sonnet-9-5-20260301", "workspace_id": "wrkspc_1", "service_tier": "batch"}
    days = [
        {
            "starting_at": f"2026-04-1{n}T00:00:00Z",
            "ending_at": f"2026-04-1{n + 1}T00:00:00Z",
            "results": results,
        }
        for n, results in enumerate([[result], []])
    ]
    page = json.dumps({"data": days, "has_more": False})
    with pytest.raises(InvalidError, match=r"input_tokens: .*does not count requests"):
        billed(page)
    [got] = billed(page, input_tokens=2000, group_by="model,team").items
    assert (got.requests_per_s * 2 * DAY, got.output_tokens, got.cache_read_tokens) == approx((5, 100, 1600))
    assert (got.cache_write_tokens, got.cache_write_1h_tokens) == approx((200, 80))
    assert (got.team, got.kind, got.current_price) == ("wrkspc_1", "offline", "anthropic_claude-sonnet-9-5")


def test_litellms_daily_activity_is_split_by_model_and_by_its_keys_teams():
    def metrics(n):
        counts = {"prompt_tokens": 90 * n, "completion_tokens": 9 * n, "cache_read_input_tokens": 30 * n}
        return {"metrics": counts | {"successful_requests": n, "api_requests": n + 1}}

    keys = {"secret-hash": metrics(6) | {"metadata": {"team_id": "web"}}}
    day = metrics(10) | {"breakdown": {"models": {"gpt-9": metrics(10) | {"api_key_breakdown": keys}}}}
    page = json.dumps({"results": [day | {"date": date} for date in ("2026-04-13", "2026-04-14")]})
    reading = billed(page, group_by="model,team")
    got = [(w.team, w.requests_per_s * DAY, w.input_tokens, w.cache_read_tokens) for w in reading.items]
    assert got == [(None, approx(4), 90, 30), ("web", approx(6), 90, 30)]
    assert "secret" not in repr(reading)


def test_langfuses_other_steps_are_neither_requests_nor_faults():
    call = {"type": "GENERATION", "model": "gpt-9", "usageDetails": {"input": 90, "output": 9}}
    steps = [call, {"type": "SPAN", "usageDetails": {}}, call]
    data = [
        each | {"startTime": f"2026-04-13T10:00:0{n}Z", "projectId": "p1"} for n, each in enumerate(steps)
    ]
    reading = billed(json.dumps({"data": data}), group_by="team")
    [got] = reading.items
    assert (got.team, got.current_price, got.requests_per_s, reading.skipped) == (
        "p1",
        "openai_gpt-9",
        0.5,
        (),
    )


@pytest.mark.parametrize(("days", "per_day", "text"), [(90, 1.01, "+35.3%"), (14, 0.98, "-45.9%")])
def test_growth_is_reported_by_the_month_and_is_no_peak(days, per_day, text):
    """A month is 730 / 24 days: 1.01 and 0.98 to that power are 1.353 and 0.541."""
    reading = imported("workloads", daily([round(1e6 * per_day**day) for day in range(days)]))
    [trend] = [each.detail for each in reading.warnings if each.code == "traffic_trend"]
    assert f"{text} a month" in trend
    assert reading.items[0].peak_factor == approx(1, abs=0.001)


@pytest.mark.parametrize("weeks", [1, 2, 5])
def test_quiet_weekends_are_a_peak_and_no_trend(weeks):
    reading = imported("workloads", daily(([1200] * 5 + [500] * 2) * weeks))
    assert ("traffic_trend" in codes(reading), reading.items[0].peak_factor) == (False, approx(1.2))


def test_last_days_keeps_only_the_end():
    [periods] = imported("workloads", daily([900, 900, 10, 30]), last_days=2).items
    [requests] = imported("workloads", log((0, {}), (5 * DAY, {}), (5 * DAY + 2, {})), last_days=1).items
    assert (periods.requests_per_s * DAY, requests.requests_per_s) == approx((20, 0.5))
    with pytest.raises(InvalidError, match="last_days"):
        imported("workloads", daily([9, 9]), last_days=0.5)


def test_the_last_row_of_a_request_counts_also_across_files():
    rows = [
        (s, {"requestId": id, "completion_tokens": n})
        for s, id, n in [(0, "a", 1), (1, "a", 30), (2, "b", 5)]
    ]
    reading = imported("workloads", log(*rows), log((3, {"requestId": "b"}), (4, {}), (5, {})))
    assert reading.traces[0].output_tokens.tolist() == [30, 100, 100, 100]
    assert "repeated_request_ids" in codes(reading)


@pytest.mark.parametrize("name", ["id", "request_id"])
def test_row_numbers_that_start_again_in_each_file_are_no_repeats(name):
    files = (log(*((start + n, {name: n}) for n in range(3))) for start in (0, 10))
    assert imported("workloads", *files).items[0].trace.request_count == 6


def test_a_log_states_only_the_classes_of_tokens_that_it_has():
    reading = imported("workloads", log((0, {"cached_tokens": 0}), (1, {"cached_tokens": 0})), id="w")
    stated = reading.stated_fields(reading.items[0])
    assert {"cache_read_tokens", "input_tokens_cv", "requests_per_month"} <= stated
    assert stated.isdisjoint({"reasoning_tokens", "slo", "kind", "name", "hourly_shape", "team"})


@pytest.mark.parametrize(
    ("titles", "cells", "is_read"),
    [
        (["Cost"], ["$1.50"], True),
        (["Cost (US $)"], ["1.5"], True),
        (["Cost (EUR)", "Cost (USD)"], ["9", "1.5"], True),
        (["Cost", "Currency"], ["1.5", "usd"], True),
        (["Cost", "Currency"], ["1.5", "EUR"], False),
        (["Cost (EUR)"], ["1.5"], False),
        (["Cost (cents)"], ["150"], False),
        (["Cost"], ["€1.50"], False),
    ],
)
def test_a_spend_in_another_unit_is_never_taken_for_dollars(titles, cells, is_read):
    """A day's tokens cost 3 at the list price."""
    rows = ([MONDAY + day * DAY, "gpt-9", 1000, 10**6, 10**5, *cells] for day in range(2))
    head = ["date", "model", "requests", "total input tokens", "total output tokens", *titles]
    reading = billed(as_csv(head, *rows), group_by="model")
    found = reading.items[0].current_price
    assert found.input_per_million == 1 if is_read else found == "openai_gpt-9"
    assert codes(reading) == ["price_scaled_to_spend" if is_read else "spend_not_read"]
