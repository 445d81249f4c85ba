"""Exports by period: their pages, whole months, and requests that only a mean prompt can tell."""

import json

import pytest

from breakeven.errors import InvalidError
from tests.readers.saved_files import imported

DAY = 86_400
CALLS = [{"timestamp": 1_772_409_600 + 2 * n, "input_tokens": 900, "output_tokens": 80} for n in range(8)]
ANTHROPIC = "usage_date_utc,model_version,usage_input_tokens_no_cache,usage_output_tokens\n" + "".join(
    f"2026-03-0{day},claude-haiku-4-5-20251001,{1000 * DAY},{50 * DAY}\n"
    f"2026-03-0{day},claude-opus-4-5,{60_000 * DAY},{900 * DAY}\n"
    for day in (2, 3)
)


def rate(*files, **options):
    reading = imported("workloads", *(json.dumps(file) for file in files), **options)
    return reading.items[0].requests_per_s, "pages_missing" in {warning.code for warning in reading.warnings}


def gateway_page(page, total, *parts):
    def metrics(n):
        return {"prompt_tokens": 700 * n, "completion_tokens": 70 * n, "successful_requests": n}

    days = [{"date": f"2026-03-0{day}", "metrics": metrics(n), "breakdown": {}} for day, n in parts]
    return {"results": days, "metadata": {"page": page, "total_pages": total, "has_more": page < total}}


def usage_page(days, *, has_more):
    used = {"num_model_requests": 2 * DAY, "input_tokens": 900 * DAY, "output_tokens": 80 * DAY}
    starts = (1_772_409_600 + day * DAY for day in days)
    buckets = [{"start_time": start, "end_time": start + DAY, "results": [used]} for start in starts]
    return {"object": "page", "data": buckets, "has_more": has_more}


def test_pages_that_are_cut_by_row_add_up_and_none_may_be_missing():
    first = gateway_page(1, 3, (4, DAY), (3, 400))
    second, third = gateway_page(2, 3, (3, DAY - 400), (2, 100)), gateway_page(3, 3, (2, DAY - 100))
    assert rate(third, first, second) == rate([first, second, third]) == (pytest.approx(1), False)
    with pytest.raises(InvalidError, match="lacks page 2 of 3"):
        rate(first, third)
    with pytest.raises(InvalidError, match="lacks pages 2, 3 of 3"):
        rate(first, first)


def test_pages_that_are_cut_by_time_give_the_rate_of_the_periods_that_were_sent():
    first, second = usage_page([0, 1], has_more=True), usage_page([2, 3], has_more=True)
    last = usage_page([4, 5], has_more=False)
    assert rate(first) == (pytest.approx(2), True)
    assert rate(first, second, last) == (pytest.approx(2), False)
    assert rate(first, last)[0] == pytest.approx(2)


@pytest.mark.parametrize(
    "about",
    [
        lambda page: {"pagination": {"currentPage": page, "totalPages": 3}},
        lambda page: {"meta": {"current_page": page, "last_page": 3}},
        lambda page: {"page": page, "has_more": page < 3},
        lambda page: {"pageInfo": {"pageNumber": page, "hasNextPage": page < 3, "lastPage": page == 3}},
        lambda page: {"total_pages": 3},
    ],
)
def test_pages_are_counted_however_the_api_numbers_them(about):
    pages = [{"results": gateway_page(n, 3, (n, DAY))["results"], **about(n)} for n in (1, 2, 3)]
    assert rate(*pages) == (pytest.approx(1), False)
    for sent in pages[:1], pages[::2], pages[2:]:
        with pytest.raises(InvalidError, match="the export lacks"):
            rate(*sent)


@pytest.mark.parametrize(
    "reply",
    [
        lambda rows, cursor: {"data": rows, "next_cursor": cursor},
        lambda rows, cursor: {"logs": rows} | ({"nextPageToken": cursor} if cursor else {}),
        lambda rows, cursor: {"value": rows} | ({"@odata.nextLink": cursor} if cursor else {}),
        lambda rows, cursor: {"results": rows, "next": cursor, "previous": "x"},
        lambda rows, cursor: {"data": rows, "meta": {"cursor": cursor}},
        lambda rows, cursor: {
            "data": rows,
            "meta": {"cursor": "x", "pagination": {"next_page": cursor or 0}},
        },
        lambda rows, cursor: {"data": rows, "_links": {"next": {"href": cursor}} if cursor else {}},
        lambda rows, cursor: {"data": rows, "response_metadata": {"next_cursor": cursor or ""}},
        lambda rows, cursor: {"result": {"calls": rows, "NextToken": cursor}},
        lambda rows, cursor: {"data": rows, "next_cursor": "always", "meta": {"has_more": bool(cursor)}},
    ],
)
def test_a_cursor_shows_that_the_last_page_is_missing(reply):
    first, last = reply(CALLS[::2], "abc"), reply(CALLS[1::2], None)
    with pytest.raises(InvalidError, match=r"lacks its last page.*send all its pages"):
        rate(first)
    assert rate(reply(CALLS, "abc"), reply([], None)) == (pytest.approx(0.5), False)
    assert rate(first, last) == rate(reply(CALLS, None)) == (pytest.approx(0.5), False)


def test_whole_periods_with_a_cursor_are_read_with_a_warning():
    assert rate({"data": usage_page([0, 1], has_more=True)["data"], "next_page": "x"}) == (
        pytest.approx(2),
        True,
    )


@pytest.mark.parametrize(
    "more", [{"next": "tools", "messages": [{"role": "user"}]}, {"metadata": {"page": 3, "total_pages": 12}}]
)
def test_a_logged_call_is_not_a_page(more):
    assert rate([call | more for call in CALLS]) == (pytest.approx(0.5), False)


def test_a_page_of_prices_is_counted_too():
    page = {
        "data": [{"model": "m", "input_per_million": 1, "output_per_million": 2}],
        "meta": {"page": 1, "totalPages": 40},
    }
    with pytest.raises(InvalidError, match=r"lacks pages 2, 3, .* of 40"):
        imported("hosted-prices", json.dumps(page))


@pytest.mark.parametrize(
    ("title", "cells", "days"),
    [
        ("month", ["2026-02"], 28),
        ("Period", ["Jan 2026"], 31),
        ("Month", ["2024-02-01"], 29),
        ("date", ["03/2026", "04/2026"], 61),
    ],
)
def test_a_month_lasts_as_long_as_that_month(title, cells, days):
    table = f"{title},requests,total input tokens,total output tokens\n"
    [got] = imported("workloads", table + "".join(f"{cell},5000,900000,70000\n" for cell in cells)).items
    assert got.requests_per_s == pytest.approx(5000 * len(cells) / (days * DAY))


def test_each_model_takes_its_own_mean_prompt():
    given = "Claude-Haiku-4.5=500, claude-opus-4-5=20000"
    haiku, opus = imported("workloads", ANTHROPIC, group_by="model", input_tokens=given).items
    assert (haiku.requests_per_s, haiku.input_tokens, haiku.output_tokens) == pytest.approx((2, 500, 25))
    assert (opus.requests_per_s, opus.input_tokens, opus.output_tokens) == pytest.approx((3, 20_000, 300))


@pytest.mark.parametrize("given", ["1200", "claude-haiku-4-5=1200"])
def test_one_figure_is_refused_for_several_models(given):
    with pytest.raises(InvalidError, match="claude-opus-4-5=") as refusal:
        imported("workloads", ANTHROPIC, group_by="model", input_tokens=given)
    assert refusal.value.field == "input_tokens"


@pytest.mark.parametrize(("tokens", "is_doubted"), [((9000, 21_000, 4900), False), ((900, 950, 880), True)])
def test_tokens_that_follow_the_count_of_requests_are_known_to_be_totals(tokens, is_doubted):
    rows = (
        f"2026-03-0{day},{n},{each},{each // 9}\n"
        for day, n, each in zip((2, 3, 4), (10, 20, 5), tokens, strict=True)
    )
    reading = imported("workloads", "date,requests,input tokens,output tokens\n" + "".join(rows))
    assert ("tokens_read_as_totals" in {warning.code for warning in reading.warnings}) == is_doubted
