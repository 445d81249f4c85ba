import json

import pytest

from breakeven.errors import InvalidError
from tests.readers.saved_files import imported

MONDAY, HOUR, DAY = 1776038400, 3600, 86400
FIELDS = "num_model_requests,input_tokens,output_tokens,input_cached_tokens,input_cache_write_tokens"


def export(rows, period=DAY):
    lines = (f"{MONDAY + n * period},{MONDAY + (n + 1) * period},key_secret,{cells}" for n, cells in rows)
    return "\n".join([f"start_time,end_time,api_key_id,{FIELDS}", *lines])


ROWS = [(0, "10.0,1000.0,200.0,400.0,0.0"), (0, "20,5000,400,0,80"), (1, "10,2000,200,0,0"), (3, ",,,,")]


def test_an_openai_export_gives_means_per_request_and_counts_idle_days():
    reading = imported("workloads", export(ROWS))
    [item] = reading.items
    assert (item.requests_per_s, item.peak_factor) == pytest.approx((40 / (4 * DAY), 3))
    assert (item.input_tokens, item.output_tokens) == (200, 20)
    assert (item.cache_read_tokens, item.cache_write_tokens) == (10, 2)
    assert (reading.format, item.trace, reading.skipped) == ("openai-usage", None, ())
    assert item.assumed == ("input_tokens_cv", "output_tokens_cv", "hourly_shape")
    assert "secret" not in repr(reading)


def test_a_page_of_the_usage_api_reads_like_the_export():
    def results(day):
        rows = (cells.split(",") for n, cells in ROWS[:3] if n == day)
        return [dict(zip(FIELDS.split(","), map(float, cells), strict=True)) for cells in rows]

    starts = {day: MONDAY + day * DAY for day in (0, 1, 3)}
    data = [{"start_time": s, "end_time": s + DAY, "results": results(day)} for day, s in starts.items()]
    page = json.dumps({"object": "page", "data": data}, indent=2)
    assert imported("workloads", page).items == imported("workloads", export(ROWS)).items


def test_overlapping_exports_count_each_row_once():
    parts = imported("workloads", export(ROWS[:3]), export(ROWS[2:]))
    assert parts.items == imported("workloads", export(ROWS)).items


def test_a_week_of_hours_gives_a_shape_that_starts_on_monday():
    counts = {hour: 5 if hour % 168 == 33 else 1 for hour in range(100, 268)}
    [item] = imported("workloads", export([(h, f"{n},90,9,0,0") for h, n in counts.items()], HOUR)).items
    assert item.hourly_rates == pytest.approx([(5 if h == 33 else 1) / HOUR for h in range(168)], rel=1e-5)
    assert item.peak_factor == pytest.approx(1)


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("Total input tokens,Total output tokens", "3000000,600000"),
        ("Avg input tokens,Avg output tokens", "500,100"),
        ("Input tokens (millions),Output tokens (millions)", "3,0.6"),
    ],
)
def test_a_plain_table_of_periods_may_hold_totals_or_means(titles, cells):
    [item] = imported(
        "workloads", f"Month,Requests,{titles}\nJan 2026,6000,{cells}\nFeb 2026,6000,{cells}"
    ).items
    assert (item.input_tokens, item.output_tokens) == pytest.approx((500, 100))
    assert (item.requests_per_s, item.peak_factor) == pytest.approx((12000 / (59 * DAY), 59 / 56))


def test_means_under_a_bare_title_are_not_taken_for_totals():
    with pytest.raises(InvalidError, match="under one token a request"):
        imported("workloads", "date,requests,input_tokens,output_tokens\n2026-04-13,6000,500,100\n")


@pytest.mark.parametrize(
    ("title", "times", "period"), [("Day", (1, 2), DAY), ("Hour", (MONDAY, MONDAY + HOUR), HOUR)]
)
def test_periods_may_be_numbered_or_in_unix_time(title, times, period):
    [item] = imported(
        "workloads", f"{title},Requests,ISL,OSL\n" + "".join(f"{t},6,90,9\n" for t in times)
    ).items
    assert item.requests_per_s == pytest.approx(6 / period)


def test_openais_earlier_activity_export_is_read():
    header = "aggregation_timestamp,n_requests,n_context_tokens_total,n_generated_tokens_total"
    rows = "".join(f"{1776038400 + 300 * n},600,60000,12000,3000\n" for n in range(3))
    [item] = imported("workloads", f"{header},n_cached_context_tokens_total\n{rows}").items
    assert (item.input_tokens, item.output_tokens, item.cache_read_tokens) == (100, 20, 5)
    assert item.requests_per_s == pytest.approx(2)


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("RPS,Mean input tokens,Mean output tokens", "2.125,1000,200"),
        ("Requests (per second),Input tokens (avg),Output tokens (avg)", "2.125,1000,200"),
        ("Requests/min,Total input tokens,Total output tokens", "127.5,7650000,1530000"),
        ("Requests,Input tokens (in millions),Output tokens ('000)", "7650,7.65,1530"),
    ],
)
def test_a_period_may_give_a_rate_or_scaled_totals(titles, cells):
    [item] = imported("workloads", f"Time,{titles}\n10:00,{cells}\n11:00,{cells}\n").items
    assert (item.requests_per_s, item.input_tokens, item.output_tokens) == pytest.approx((2.125, 1000, 200))


@pytest.mark.parametrize(
    ("titles", "cause"),
    [
        ("RPS,Input tokens,Output tokens", "`Mean` or `Total`"),
        ("Requests,Input (chars),Output (chars)", "unknown unit"),
    ],
)
def test_periods_that_do_not_say_enough_are_not_read_as_single_requests(titles, cause):
    with pytest.raises(InvalidError, match=cause):
        imported("workloads", f"Time,{titles}\n" + "".join(f"{h}:00,5,1000,200\n" for h in (10, 11, 12)))


@pytest.mark.parametrize(("last", "is_doubted"), [("12:00", True), ("12:01", False)])
def test_evenly_spaced_rows_with_no_count_may_be_periods(last, is_doubted):
    reading = imported("workloads", f"Time,Input,Output\n10:00,9,9\n11:00,9,9\n{last},9,9\n")
    assert ("rows_read_as_requests" in {warning.code for warning in reading.warnings}) == is_doubted
