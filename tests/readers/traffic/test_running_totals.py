import json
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
        ("requests,input_tokens_total,output_tokens_total", [5000 + 400 * n for n in range(14)]),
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
