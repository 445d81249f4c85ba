import json
import math
import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import pytest

from breakeven.errors import InvalidError
from tests.readers.saved_files import imported

CALLS = [(1500, 90), (2400, 40), (700, 300), (5200, 75), (3100, 120), (900, 35)]
MEANS = tuple(sum(call[n] for call in CALLS) / len(CALLS) for n in (0, 1))
SUMS = list(zip(*(accumulate(column) for column in zip(*CALLS, strict=True)), strict=True))
START = datetime(2026, 3, 2, tzinfo=UTC)


def read(text, **options):
    reading = imported("workloads", text, **options)
    return *reading.items, {warning.code for warning in reading.warnings}


def rows(header, cells, seconds=lambda n: 7 * n * n):
    lines = (
        f"{START + timedelta(seconds=seconds(n))},{','.join(map(str, each))}\n"
        for n, each in enumerate(cells)
    )
    return f"time,{header}\n" + "".join(lines)


def events(copies=1):
    def usage(tokens, cached):
        return {"input_tokens": tokens[0], "cached_input_tokens": cached, "output_tokens": tokens[1]}

    return [
        json.dumps(
            {
                "ts": 1_772_400_000 + n * n + copy / 10,
                "session_usage": usage(sums, 50 * n),
                "usage": {"last": usage(own, 50 * (n > 0))},
            }
        )
        for n, (own, sums) in enumerate(zip(CALLS, SUMS, strict=True))
        for copy in range(copies)
    ]


@pytest.mark.parametrize(
    "log",
    [
        "\n".join(events()),
        "\n".join(reversed(events())),
        "\n".join(events(copies=2)),
        rows(
            "input_tokens,output_tokens,delta_input_tokens,delta_output_tokens",
            map(tuple.__add__, SUMS, CALLS),
        ),
        rows(
            "Cumulative input tokens,Cumulative output tokens,Input,Output", map(tuple.__add__, SUMS, CALLS)
        ),
        rows(
            "input_tokens,output_tokens,total_tokens",
            [(*own, sum(sums)) for own, sums in zip(CALLS, SUMS, strict=True)],
        ),
        rows("Input tokens (cumulative),Output tokens (cumulative)", SUMS),
    ],
)
def test_a_running_sum_is_not_a_calls_usage(log):
    got, codes = read(log)
    assert (got.input_tokens, got.output_tokens) == pytest.approx(MEANS)
    assert got.trace.request_count == len(CALLS)
    assert "token_fields_not_read" not in codes


def test_a_conversations_prompt_is_its_usage_although_it_sums_the_uncached_tokens():
    turns = [(sums[0], own[0], own[1]) for own, sums in zip(CALLS, SUMS, strict=True)]
    got, _ = read(rows("input_tokens,uncached_input_tokens,output_tokens", turns))
    assert got.input_tokens == sum(turn[0] for turn in turns) / len(turns)


@pytest.mark.parametrize("seed", range(12))
def test_counters_give_the_traffic_that_they_counted_through_resets_gaps_and_servers(seed):
    generator = random.Random(seed)
    lines, served, minutes = [], 0, 90
    for server in range(generator.randint(1, 3)):
        counter, reset, gap = (
            generator.choice([0, 10**6]),
            generator.randrange(20, 200),
            generator.randrange(2, 18),
        )
        for minute in range(minutes + 1):
            requests = generator.randint(40, 160) * (minute > 0)
            counter, served = (requests if minute == reset else counter + requests), served + requests
            cells = ",," if minute == gap else f"{counter},{counter * 900},{counter * 120}"
            lines.append((minute, server, f"{1_772_400_000 + 60 * minute},{cells}\n"))
    header = "time,vllm:request_success_total,vllm:prompt_tokens_total,vllm:generation_tokens_total\n"
    got, codes = read(header + "".join(line for *_, line in sorted(lines)))
    assert got.requests_per_s == pytest.approx(served / (60 * minutes))
    assert (got.input_tokens, got.output_tokens) == pytest.approx((900, 120))
    assert "running_totals_assumed" in codes


@pytest.mark.parametrize("label", ["instance", "Pod name", "team"])
def test_a_label_tells_counters_apart_whatever_their_order_and_times(label):
    readings = [
        (3600 * hour + lag, name, start + 3600 * rate * hour)
        for hour in range(25)
        for name, start, rate, lag in [("a", 10**7, 2, 0), ("b", 500, 3, 9), ("c", 10**5, 1, 0)]
    ]
    random.Random(0).shuffle(readings)
    header = f"{label},requests_total,prompt_tokens_total,output_tokens_total"
    got, _ = read(
        rows(header, [(name, n, 600 * n, 40 * n) for _, name, n in readings], lambda n: readings[n][0])
    )
    assert (got.requests_per_s, got.input_tokens) == pytest.approx((2 + 3 + 1, 600), rel=1e-3)


def test_requests_that_rise_with_the_counters_all_day_are_a_counter_too():
    cells = [(n, 600 * n, 40 * n) for n in range(900, 90_000, 900)]
    got, _ = read(rows("requests,prompt_tokens_total,output_tokens_total", cells, lambda n: 300 * n))
    assert got.requests_per_s == pytest.approx(3)


@pytest.mark.parametrize("row", [0, 3, 7])
@pytest.mark.parametrize("column", [0, 2])
def test_an_empty_cell_of_one_counter_is_a_gap_and_not_a_reset(row, column):
    cells = [[n, 600 * n, 40 * n] for n in range(100_000, 157_600, 7200)]
    cells[row][column] = ""
    got, _ = read(rows("requests_total,prompt_tokens_total,output_tokens_total", cells, lambda n: 3600 * n))
    assert (got.requests_per_s, got.input_tokens, got.output_tokens) == pytest.approx((2, 600, 40))


def test_two_readings_of_a_counter_give_the_traffic_between_them():
    cells = [(n, 600 * n, 40 * n) for n in (50_000, 57_200)]
    got, _ = read(rows("requests_total,prompt_tokens_total,output_tokens_total", cells, lambda n: 3600 * n))
    assert got.requests_per_s == pytest.approx(2)


def test_a_count_for_each_period_stays_as_it_is_beside_counters_of_tokens():
    counts = [360 + 10 * n for n in range(24)]
    cells = [
        (count, 500 * so_far, 50 * so_far) for count, so_far in zip(counts, accumulate(counts), strict=True)
    ]
    got, _ = read(rows("requests,prompt_tokens_total,output_tokens_total", cells, lambda n: 3600 * n))
    assert (got.input_tokens, got.requests_per_s) == pytest.approx((500, sum(counts[1:]) / (23 * 3600)))


@pytest.mark.parametrize(
    ("header", "counts"),
    [
        ("requests,total input tokens,total output tokens", [1000 * n for n in range(1, 15)]),
        (
            "requests,input_tokens_total,output_tokens_total",
            [5000 + 400 * (n + n % 2 * 3) for n in range(14)],
        ),
        ("requests_total,prompt_tokens_total,output_tokens_total", [8640] * 14),
        ("requests_total,prompt_tokens_total,output_tokens_total", [900, 950, 990, 1020, 1100, 300, 320] * 2),
    ],
)
def test_traffic_that_grows_holds_or_cycles_is_not_differenced(header, counts):
    got, _ = read(rows(header, [(n, 800 * n, 90 * n) for n in counts], lambda day: 86_400 * day))
    assert got.requests_per_s == pytest.approx(sum(counts) / (14 * 86_400))


def test_a_declared_running_total_that_wanders_is_refused():
    with pytest.raises(InvalidError, match="does not keep rising"):
        read(rows("cumulative input tokens,cumulative output tokens", CALLS))


@pytest.mark.parametrize(("readings", "days"), [(14, 1), (2, 1), (5, 7)])
def test_daily_figures_that_only_rise_are_refused_until_a_title_says_what_they_are(readings, days):
    counts = [50_000 + 8640 * days * n for n in range(readings)]

    def rate(header):
        cells = [(n, 800 * n, 90 * n) for n in counts]
        return read(rows(f"{header},output_tokens_total", cells, lambda n: 86_400 * days * n))[
            0
        ].requests_per_s

    with pytest.raises(InvalidError, match=r"running totals or traffic that grows.*`requests_total`"):
        rate("requests,input_tokens_total")
    assert rate("requests_total,input_tokens_total") == pytest.approx(0.1)
    assert rate("requests,Total input tokens") == pytest.approx(sum(counts) / (86_400 * days * readings))


def test_months_that_grow_are_periods():
    months = "".join(f"2026-0{n},{1000 * n},{800_000 * n},{90_000 * n}\n" for n in (1, 2, 3))
    got, _ = read("month,requests,input_tokens_total,output_tokens_total\n" + months)
    assert got.requests_per_s == pytest.approx(6000 / (90 * 86_400))


def fleet_readings(generator):
    """The time, server and count of each reading. Servers may be read in turn, or at once in any order."""
    servers, step = generator.choice([2, 3, 5, 12, 40]), generator.choice([60, 300, 3600, 86_400])
    rounds, lag = generator.choice([12, 25, 100]), generator.choice([0, 1, min(step, 3600) // servers])
    readings = []
    for server in range(servers):
        count, rate = generator.randrange(step, 100 * step), generator.uniform(0.5, 4)
        restart = generator.randrange(2 * rounds) if server == 0 else None
        for n in range(rounds):
            count = count * (n != restart) + round(rate * step * generator.uniform(0.5, 1.5))
            readings.append((step * n + lag * server, server, count))
    generator.shuffle(readings)
    return readings


@pytest.mark.parametrize(
    "readings",
    [
        *(fleet_readings(random.Random(seed)) for seed in range(12)),
        [(3600 * n + 5 * s, s, 10**6 * (s + 1) + 7200 * n) for n in range(2) for s in range(2)],
        # These rise in turn and then fall to little, as one counter that is often reset would.
        [(60 * n + 10 * s, s, 10**6 * (s + 1) + 120 * n) for n in range(30) for s in range(6)],
    ],
)
def test_counters_of_unnamed_servers_are_refused_until_a_column_names_them(readings):
    def table(title):
        cells = [(server, n, 600 * n, 40 * n) for _, server, n in readings]
        header = f"{title},requests_total,prompt_tokens_total,output_tokens_total"
        return rows(header, cells, lambda n: readings[n][0])

    with pytest.raises(InvalidError, match=r"several servers.*`instance` column"):
        read(table("unknown"))
    assert read(table("instance"))[0].input_tokens == pytest.approx(600)


@pytest.mark.parametrize("step", [60, 86_400])
def test_a_sum_of_counters_that_falls_when_one_server_restarts_is_refused(step):
    sums = [10**6 + 100 * n + (10**6 if n < 15 else 0) + 100 * (n % 15) for n in range(25)]
    cells = [(n, 600 * n, 40 * n) for n in sums]
    with pytest.raises(InvalidError, match="several servers"):
        read(rows("requests_total,prompt_tokens_total,output_tokens_total", cells, lambda n: step * n))


def plain_counts(generator):
    """The length of a period, and each one's requests, with a daily cycle, growth and noise."""
    step, days = generator.choice([300, 3600]), generator.choice([1, 3, 14])
    peak, growth, noise = generator.random(), generator.choice([1, 1.05]), generator.choice([0, 0.03, 0.3])
    levels = (
        growth**day * (1.5 + math.cos(math.tau * (day - peak)))
        for day in (second / 86_400 for second in range(0, days * 86_400, step))
    )
    return step, [round(1000 * level * generator.lognormvariate(0, noise)) for level in levels]


@pytest.mark.parametrize("seed", range(12))
def test_each_periods_usage_under_a_counters_title_is_not_taken_for_several_servers(seed):
    step, counts = plain_counts(random.Random(seed))
    cells = [(n, 800 * n, 90 * n) for n in counts]
    got, _ = read(rows("requests_total,prompt_tokens_total,output_tokens_total", cells, lambda n: step * n))
    assert got.requests_per_s == pytest.approx(sum(counts) / (step * len(counts)))


def test_conversations_that_grow_side_by_side_are_not_taken_for_several_servers():
    calls = [
        (start + 300 * turn, CALLS[(turn + start) % 6][1]) for turn in range(20) for start in (9001, 500)
    ]
    got, _ = read(rows("input_tokens_total,output_tokens_total", calls))
    assert got.input_tokens == pytest.approx(sum(call[0] for call in calls) / len(calls))
