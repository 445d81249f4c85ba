import hashlib
import json
import random
import statistics
import struct
from datetime import UTC, datetime, timedelta, timezone

import pytest

from breakeven.errors import InvalidError
from breakeven.readers.traffic import summary
from tests.readers.saved_files import imported, xlsx

START = datetime(2026, 4, 13, 11, 59, 58, tzinfo=UTC)  # a Monday
REQUESTS = [(0, 100, 10), (0.5, 2000, 20), (2.25, 300, 60), (8, 1200, 30)]
DIGEST = hashlib.sha256(
    struct.pack("<4d8i", 0, 500, 2250, 8000, 100, 2000, 300, 1200, 10, 20, 60, 30)
).hexdigest()


def at(seconds):
    return START + timedelta(seconds=seconds)


def table(header="time_s,input_tokens,output_tokens", row="{s},{i},{o}", requests=REQUESTS):
    rows = (
        row.format(s=s, ms=round(s * 1000), t=at(s), unix=at(s).timestamp(), i=i, o=o) for s, i, o in requests
    )
    return "\n".join([header, *rows]) + "\n"


def workload(*files, **options):
    [item] = imported("workloads", *files, **options).items
    return item


def codes(file):
    return [warning.code for warning in imported("workloads", file).warnings]


def test_a_log_gives_its_rate_lengths_and_burstiness():
    reading = imported("workloads", table())
    [item], [trace] = reading.items, reading.traces
    assert (item.requests_per_s, item.input_tokens, item.output_tokens) == (pytest.approx(3 / 8), 900, 30)
    assert item.input_tokens_cv == pytest.approx(statistics.pstdev([100, 2000, 300, 1200]) / 900)
    assert item.output_tokens_cv == pytest.approx(statistics.pstdev([10, 20, 60, 30]) / 30)
    assert item.arrival_cv == pytest.approx(statistics.pstdev([0.5, 1.75, 5.75]) / (8 / 3))
    assert (item.trace.sha256, item.trace.request_count, item.trace.duration_s) == (DIGEST, 4, 8)
    assert (trace.at_ms.tolist(), item.hourly_shape) == ([0, 500, 2250, 8000], None)


@pytest.mark.parametrize(
    ("format", "header", "row"),
    [
        ("azure", "TIMESTAMP,ContextTokens,GeneratedTokens", "{t:%Y-%m-%d %H:%M:%S.%f}0,{i},{o}"),
        ("burstgpt", "Timestamp,Model,Request tokens,Response tokens,Log Type", "{s},m,{i},{o},API log"),
        ("mooncake", "", '{{"timestamp": {ms}, "input_length": {i}, "output_length": {o}, "hash_ids": [0]}}'),
        ("table", "at_ms,input_tokens,output_tokens", "{ms},{i},{o}"),
        ("table", "Time,Tokens in,Tokens out\nms,tokens,tokens", "{ms},{i},{o}"),
        ("table", "time,input,output", "{s} s,{i}.0,{o} tokens"),
        ("table", "created,prompt_tokens,completion_tokens,prompt", '{unix},{i},{o},"a,\nb"'),
        ("table", "Time;Input tokens;Output tokens", "{t:%d.%m.%Y %H:%M:%S,%f};{i:,};{o}"),
        ("table", '"Start Time","ISL","OSL"', '"{t:%m/%d/%Y %I:%M:%S.%f %p}","{i:,}","{o}"'),
        ("table", "Date\tTime\tInput\tOutput", "{t:%d %b %Y}\t{t:%H:%M:%S.%f}\t{i}\t{o}"),
        ("table", "Date,Time (s),Input,Output", "{t:%FT%T.%fZ},1.5,{i},{o}"),
        (
            "table",
            "",
            '{{"created": {unix}, "usage": {{"prompt_tokens": {i}, "completion_tokens": {o}}}}}',
        ),
    ],
)
def test_the_same_requests_give_the_same_trace_in_any_format(format, header, row):
    reading = imported("workloads", table(header, row))
    assert (reading.format, reading.traces[0].sha256, reading.skipped) == (format, DIGEST, ())


def test_a_workbook_and_excels_serial_numbers_give_the_same_trace():
    header = ["Time", "Input tokens", "Output tokens"]
    typed = [[at(s).replace(tzinfo=None), i, o] for s, i, o in REQUESTS]
    serial = [[46125 + (43198 + s) / 86400, i, o] for s, i, o in REQUESTS]
    for rows in typed, serial:
        assert workload(xlsx(Notes=[["Draft"]], Log=[header, *rows])).trace.sha256 == DIGEST


def test_a_long_log_reads_as_the_standard_library_reads_each_row():
    generator = random.Random(2)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, -420, 330)]
    seconds = sorted(generator.sample(range(10**8), 3000))
    rows = [(s, generator.randint(1, 10**6), generator.randint(1, 999)) for s in seconds]
    lines = [f"{at(s / 1000).astimezone(generator.choice(zones)).isoformat()},{i},{o}" for s, i, o in rows]
    generator.shuffle(lines)
    [trace] = imported("workloads", "\n".join(["timestamp,isl,osl", *lines])).traces
    got = zip(trace.at_ms.tolist(), trace.input_tokens.tolist(), trace.output_tokens.tolist(), strict=True)
    assert list(got) == [(s - seconds[0], i, o) for s, i, o in rows]


def test_neither_the_order_of_rows_nor_of_files_changes_the_workload():
    rows = [(n // 4, 100 + n, 10 + n) for n in range(20)]
    whole = workload(table(requests=rows))
    assert workload(table(requests=rows[::-1])) == whole
    assert workload(table(requests=rows[1::2]), table(requests=rows[::2]), table(requests=rows[::2])) == whole


def test_bad_rows_are_skipped_with_their_lines_wherever_they_are():
    good = [(n, 100, 10) for n in range(2000)]
    bad = "3000,5,0\n3001,,4\n3002,secret,4\n3003,-5,4\n3004,5.5,4\nTotal,9,9\n2026-04-13 10:00,5,4\n"
    reading = imported("workloads", table(requests=good) + bad)
    assert reading.items[0].trace.request_count == 2000
    assert sorted(each.where for each in reading.skipped) == [f"line {n}" for n in range(2002, 2009)]
    assert "secret" not in repr(reading)


def test_a_cut_last_line_of_json_is_skipped():
    lines = table("", '{{"time_s": {s}, "isl": {i}, "osl": {o}}}') + '{"time_s": 9, "is'
    reading = imported("workloads", lines)
    assert (reading.traces[0].sha256, [each.where for each in reading.skipped]) == (DIGEST, ["line 6"])


def test_the_peak_factor_is_the_busiest_minute_over_the_mean():
    steady, burst = [(s, 9, 9) for s in range(0, 601, 10)], [(125.5, 9, 9)] * 12
    assert workload(table(requests=steady + burst)).peak_factor == pytest.approx((18 / 60) / (72 / 600))


def cycle(days):
    """From Monday noon, a request every 10 minutes, or every 150 s from 14:00 to 15:00 UTC."""
    seconds = [s for s in range(0, int(days * 86400), 150) if s % 600 == 0 or s % 86400 // 3600 == 2]
    return table("timestamp,isl,osl", "{unix},{i},{o}", [(s + 2, 9, 9) for s in seconds])


@pytest.mark.parametrize(("days", "hours"), [(1, 24), (1.5, 24), (7, 168)])
def test_a_day_or_more_gives_an_hourly_shape_however_often_each_hour_was_seen(days, hours):
    item = workload(cycle(days))
    expected = [(4 if hour % 24 == 14 else 1) * 24 / 27 for hour in range(hours)]
    assert item.hourly_shape == pytest.approx(expected, rel=0.03)
    assert item.arrival_cv < 0.02
    assert max(item.hourly_rates) * item.peak_factor == pytest.approx(1 / 60, rel=1e-4)


def test_less_than_a_day_gives_no_hourly_shape():
    assert workload(cycle(0.98)).hourly_shape is None
    assert "under_a_day" in codes(cycle(0.98))


@pytest.mark.parametrize(
    ("titles", "cells", "input_tokens"),
    [
        ("prompt_tokens,cached_tokens,cache_write_tokens", "1000,600,100", 1000),
        ("prompt_tokens,cache_read_input_tokens,cache_creation_input_tokens", "1000,600,100", 1000),
        ("input_tokens,cache_read_input_tokens,cache_creation_input_tokens", "1000,600,100", 1700),
        ("input_tokens,cache_read_tokens,cache_write_tokens", "300,600,100", 1000),
    ],
)
def test_cached_tokens_end_up_inside_the_input(titles, cells, input_tokens):
    item = workload(table(f"time_s,output_tokens,reasoning_tokens,{titles}", "{s},50,20," + cells))
    got = item.input_tokens, item.cache_read_tokens, item.cache_write_tokens, item.reasoning_tokens
    assert got == (input_tokens, 600, 100, 20)


def test_times_with_no_unit_are_asked_about_when_milliseconds_are_as_likely():
    file = table("timestamp,isl,osl", requests=[(n * 2000, 9, 9) for n in range(100)])
    with pytest.raises(InvalidError, match="time_unit"):
        workload(file)
    assert workload(file, time_unit="ms").requests_per_s == pytest.approx(0.5)
    assert "time_unit_assumed" in codes(table("timestamp,isl,osl"))


def test_an_ambiguous_date_stops_the_import():
    file = "time,isl,osl\n03/04/2026 10:00:01,9,9\n04/04/2026 10:00:01,9,9\n"
    with pytest.raises(InvalidError, match=r"date_order.*line 2"):
        workload(file)
    assert workload(file, date_order="dmy").trace.duration_s == 86400


def test_times_rounded_to_minutes_give_no_false_bursts():
    item = workload(table("time,isl,osl", "{t:%F %H:%M},{i},{o}", [(s + 2, 9, 9) for s in range(600)]))
    assert (item.requests_per_s, item.peak_factor, item.arrival_cv) == pytest.approx((1, 1, 1))
    assert item.trace is None


def test_a_mistyped_year_is_pointed_out():
    rows = [(s, 9, 9) for s in (*range(50), 86400 * 365)]
    assert "long_gap" in codes(table("time,isl,osl", "{t},{i},{o}", rows))


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (table(requests=REQUESTS[:1]), "two or more times"),
        ("date,isl,osl\n2026-04-13,9,9\n2026-04-14,9,9\n", "`requests` column"),
        ("time,isl,osl\n23:59:58,9,9\n00:00:01,9,9\n", "midnight"),
        (json.dumps([{"isl": 1, "osl": 2}]), "no column for the time"),
    ],
)
def test_a_log_that_gives_no_rate_is_refused(file, cause):
    with pytest.raises(InvalidError, match=cause):
        workload(file)


def test_files_on_different_clocks_are_refused():
    with pytest.raises(InvalidError, match="different clocks"):
        workload(table(), table("time,isl,osl", "{t},{i},{o}"))


def test_a_log_too_long_for_a_trace_gives_figures_from_all_rows_and_its_busiest_stretch(monkeypatch):
    monkeypatch.setattr(summary, "MAX_REQUESTS", 3)
    rows = [(0, 100, 1), (10, 100, 1), (20.5, 400, 2), (21, 500, 3), (22, 600, 4), (50, 100, 1)]
    reading = imported("workloads", table(requests=rows[:4]), table(requests=rows[4:]))
    [item], [trace] = reading.items, reading.traces
    assert (item.requests_per_s, item.input_tokens) == pytest.approx((5 / 50, 300))
    assert (trace.at_ms.tolist(), trace.input_tokens.tolist()) == ([0, 500, 1500], [400, 500, 600])
    assert (item.trace.request_count, item.trace.duration_s) == (3, 1.5)
    assert "trace_shortened" in [warning.code for warning in reading.warnings]


@pytest.mark.parametrize(
    ("spelling", "hours_ahead"),
    [
        ("%d/%b/%Y:%H:%M:%S +0200", 2),
        ("%a %b %d %H:%M:%S UTC %Y", 0),
        ("%a %b %d %Y %H:%M:%S GMT+0200 (Central European Summer Time)", 2),
        ("%Y-%m-%d %H:%M:%S CEST", 2),
        ("%m/%d/%Y %I:%M:%S %p PDT", -7),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y%m%d%H%M%S", 0),
    ],
)
def test_the_times_of_other_programs_read_as_iso_8601_does(spelling, hours_ahead):
    def log_in(spelling, hours_ahead):
        moments = (at(n * n * 61 + 3600 * hours_ahead) for n in range(50))
        return "timestamp,input,output\n" + "".join(f"{each:{spelling}},100,10\n" for each in moments)

    expected = workload(log_in("%Y-%m-%dT%H:%M:%SZ", 0))
    assert expected.hourly_shape
    assert workload(log_in(spelling, hours_ahead)) == expected


@pytest.mark.parametrize(
    "header",
    [
        "Zeitstempel,Eingabe-Tokens,Ausgabe-Tokens",
        "Horodatage,Jetons en entrée,Jetons en sortie",
        "@timestamp,gen_ai.usage.input_tokens,gen_ai.usage.output_tokens",
        "startTime,usage.prompt_tokens,usage.completion_tokens",
    ],
)
def test_titles_may_be_foreign_or_flattened_from_json(header):
    assert imported("workloads", table(header, "{unix},{i},{o}")).traces[0].sha256 == DIGEST


def test_flattened_usage_keeps_each_providers_way_of_counting_cached_tokens():
    titles = "ts,usage.input_tokens,usage.output_tokens,usage."
    anthropic = workload(table(titles + "cache_read_input_tokens", "{unix},{i},{o},50"))
    openai = workload(table(titles + "input_tokens_details.cached_tokens", "{unix},{i},{o},50"))
    assert (anthropic.input_tokens, anthropic.cache_read_tokens) == (950, 50)
    assert (openai.input_tokens, openai.cache_read_tokens) == (900, 50)
