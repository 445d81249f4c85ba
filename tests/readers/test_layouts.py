"""The same figures read alike as JSON records, as keys and values, and among other tables on a page."""

import json

import msgspec
import pytest

from breakeven.errors import InvalidError, TooLargeError
from tests.readers.benchmarks import samples
from tests.readers.saved_files import imported

RECORDS = {
    "profiles": [
        {"users": n, "input_tokens": 300, "output_tokens": 80, "mean_ttft_ms": 40 + n, "tpot_ms": 10.125 + n}
        for n in (1, 16)
    ],
    "hosted-prices": [
        {"vendor": "Acme", "model": name, "input_usd_per_1m": 0.125 * n, "output_usd_per_1m": 1.5 * n}
        for n, name in enumerate(("small", "large"), 1)
    ],
    "hardware-prices": [
        {
            "cloud": "Acme",
            "gpu_type": "L40S",
            "num_gpus": n,
            "usd_per_gpu_hour": 1.125,
            "total_per_hour": 1.125 * n,
        }
        for n in (2, 4)
    ],
    "workloads": [
        {"start": f"2026-03-02T10:00:0{n}Z", "prompt_tokens": 90 * n, "output_tokens": n} for n in (1, 5)
    ],
}
LAYOUTS = {
    "a list": json.dumps,
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "under a key": lambda records: json.dumps({"count": 2, "entries": records}, indent=1),
    "under two keys": lambda records: json.dumps({"tags": [{"k": "v"}], "reply": {"rows": records}}),
    "keys and values": lambda records: "\n".join(
        "".join(f"{name}: {value}\n" for name, value in record.items()) for record in records
    ),
}
EVALSCOPE = """\
Benchmarking summary:
┌───────────────────────────┬──────────────┐
│ Metric                    │        Value │
├───────────────────────────┼──────────────┤
│ ── General ──             │              │
│ Concurrency               │ {users}      │
│ Request Rate (req/s)      │        -1.00 │
│ Total / Success / Failed  │ {outcomes}   │
│ ── Latency ──             │              │
│ Avg Latency (s)           │         2.00 │
│ Avg TTFT (ms)             │       100.00 │
│ Avg TPOT (ms)             │        19.00 │
│ Avg ITL (ms)              │        18.50 │
│ Avg Input Tokens          │       200.00 │
│ Avg Output Tokens         │       101.00 │
└───────────────────────────┴──────────────┘
Percentile results:
┌─────────────┬──────┬──────┐
│ Metric      │  50% │  99% │
├─────────────┼──────┼──────┤
│ Latency (s) │ 1.90 │ 3.10 │
└─────────────┴──────┴──────┘
"""


def as_csv(records):
    return "\n".join(",".join(map(str, cells)) for cells in (records[0], *map(dict.values, records)))


def sweep(*loads, length=500, slow=14):
    rows = "".join(f"| {load} | {length} | 50 | {slow + load} |\n" for load in loads)
    return f"| Users | ISL | OSL | TPOT (ms) |\n|-|-|-|-|\n{rows}"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("collection", RECORDS)
def test_records_read_as_the_same_rows_of_a_csv_file_do(collection, layout):
    records = RECORDS[collection]
    expected = imported(collection, as_csv(records)).items
    if (collection, layout) == ("workloads", "keys and values"):
        records = [{"month": "2026-04", "requests": 60, "total input tokens": 900, "total output tokens": 70}]
        expected = imported(collection, as_csv(records)).items
    reading = imported(collection, LAYOUTS[layout](records))
    assert (reading.items, reading.skipped) == (expected, ())


@pytest.mark.parametrize(("collection", "id"), [("hosted-prices", "model"), ("hardware-prices", "gpu_type")])
def test_prices_may_be_keyed_by_their_ids_or_stand_in_several_lists(collection, id):
    records = [record | {id: name} for record, name in zip(RECORDS[collection], ("L4", "A10"), strict=True)]
    first, second = ({each[id]: {k: v for k, v in each.items() if k != id}} for each in records)
    expected = imported(collection, as_csv(records)).items
    assert len(expected) == 2
    for feed in (
        first | second,
        {"version": 3, "prices": first | second},
        {"older": first, "newer": second},
        {"older": records[:1], "newer": records[1:]},
    ):
        assert imported(collection, json.dumps(feed)).items == expected


@pytest.mark.parametrize(
    ("caption", "billing"),
    [
        ("Spot", "spot"),
        ("L40S preemptible instances", "spot"),
        ("1-year reserved", "reserved"),
        ("We have no spot capacity", "on_demand"),
        ("On-demand and spot prices", "on_demand"),
    ],
)
def test_a_heading_or_a_key_says_how_the_prices_under_it_are_billed(caption, billing):
    records = RECORDS["hardware-prices"]
    for file in f"## {caption}\n\n{as_csv(records)}", json.dumps({caption: records}):
        assert [msgspec.to_builtins(each)["billing"] for each in imported("hardware-prices", file).items] == [
            billing
        ] * 2


def test_no_list_is_left_out_in_silence():
    feed = {f"group {n}": [RECORDS["hosted-prices"][0] | {"model": f"m{n}"}] for n in range(21)}
    with pytest.raises(TooLargeError, match="over 20 lists"):
        imported("hosted-prices", json.dumps(feed))


def test_each_list_of_runs_is_a_profile_that_its_key_names():
    feed = {"tuned": RECORDS["profiles"][:1], "stock": RECORDS["profiles"][1:]}
    names = sorted(each.name for each in imported("profiles", json.dumps(feed), gpus=1).items)
    assert names == ["1 GPU, stock", "1 GPU, tuned"]


def wide(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


@pytest.mark.parametrize("typed", [str.title, "{}.".format, wide])
def test_a_tools_keyword_is_known_however_it_is_typed(typed):
    entry = {"litellm_provider": typed("acme"), "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    [price] = imported("hosted-prices", json.dumps({"acme/m": entry})).items
    assert (price.provider, price.provider_model) == ("acme", "m")
    run = {"completed": 8, "total_input_tokens": 800, "total_output_tokens": 80, "request_throughput": 2}
    run |= {
        "max_concurrency": 2,
        "mean_e2el_ms": 1000,
        "request_rate": typed("inf"),
        "backend": typed("vllm"),
    }
    [profile] = imported("profiles", json.dumps(run)).items
    assert (profile.engine, profile.curve.points[0].concurrency) == ("vllm", 2)


@pytest.mark.parametrize("cell", [wide("3.25"), "$3.25 *", "3.25¹"])
def test_a_spend_may_have_wide_digits_or_a_footnote_mark(cell):
    export = (
        f"date,requests,input_tokens,output_tokens,spend\n2026-03-13,5,500,50,{cell}\n2026-03-14,5,500,50,1.5"
    )
    assert [usage.spend for usage in imported("workloads", export).usage] == [3.25 + 1.5]


def test_one_object_and_a_list_of_its_keys_and_values_are_one_row():
    record = RECORDS["profiles"][1]
    listed = [{"key": name, "value": value} for name, value in record.items()]
    assert samples.point(record) == samples.point(
        "".join(f"{value};{name}\n" for name, value in record.items()), decimal_mark="point"
    )
    assert samples.point(record) == samples.point(listed) == samples.point(list(record.items()))
    assert (
        samples.point(
            {"config": {"users": 16}, "metrics": {"latency_s": {"mean": 2, "p99": 3}}},
            input_tokens=9,
            output_tokens=9,
        ).latency_ms
        == 2000
    )


def test_the_fields_beside_a_list_hold_for_each_record():
    feed = {
        "name": "March",
        "currency": "EUR",
        "unit": "1M tokens",
        "models": [{"id": "m", "pricing": {"input": 1, "output": 3}}],
    }
    [price] = imported("hosted-prices", json.dumps(feed)).items
    assert (price.provider_model, price.name, price.currency, price.output_per_million) == (
        "m",
        None,
        "EUR",
        3,
    )


def test_an_object_leaves_its_role_to_its_own_fields():
    calls = [
        {
            "time": {"start": 1_772_400_000 + n, "end": 1_772_400_009},
            "input": {"tokens": 70},
            "output_tokens": 5,
        }
        for n in (0, 4)
    ]
    [got] = imported("workloads", json.dumps(calls)).items
    assert (got.requests_per_s, got.input_tokens) == (0.25, 70)


def test_evalscopes_boxes_are_one_sweep_without_the_runs_that_failed():
    outcomes = {1: "10 / 10 / 0", 4: "40 / 39 / 1", 64: "90 / 20 / 70"}
    reading = samples.read("".join(EVALSCOPE.format(users=n, outcomes=each) for n, each in outcomes.items()))
    [profile] = reading.items
    figures = [(p.concurrency, p.requests_per_s, p.tpot_ms, p.request_count) for p in profile.curve.points]
    assert figures == [(1, None, 19, 10), (4, None, 19, 39)]
    assert "70 of 90 requests failed" in reading.skipped[0].reason


@pytest.mark.parametrize(
    ("page", "sizes"),
    [
        (f"{sweep(1, 8)}\nThen we turned on eager mode.\n\n{sweep(2, 16)}", [2, 2]),
        (f"{sweep(1, 8)}The box at gpu7.example.com, next:\n{sweep(1, 8, slow=30)}", [2, 2]),
        (f"{sweep(1, 8)}\n{sweep(1, 8, slow=30)}", [2, 2]),
        (
            f"{sweep(1, 8)}\nAnother tool:\n| Batch size | ISL | OSL | Latency (s) |\n"
            "| 1 | 9 | 9 | 1 |\n| 4 | 9 | 9 | 2 |",
            [2, 2],
        ),
        (
            f"{sweep(1, 8)}\nand on CPU, slower\n{sweep(1, 8, slow=30)}".replace(" | ", ",").replace("|", ""),
            [2, 2],
        ),
        (f"With 500 input tokens:\n{sweep(1, 8)}\nWith 4000 input tokens:\n{sweep(1, 8, length=4000)}", [4]),
        (f"{sweep(1, 8)}\n{sweep(16, 32)}", [4]),
    ],
)
def test_each_table_on_a_page_is_a_profile_unless_it_only_continues_a_sweep(page, sizes):
    reading = samples.read(page)
    assert ([len(profile.curve.points) for profile in reading.items], reading.skipped) == (sizes, ())
    assert "example" not in repr(reading)


def test_a_heading_may_name_the_gpu_of_its_table():
    table = "| Provider | On-demand $/GPU-hr |\n|-|-|\n| Acme | {} |\n"
    page = f"# GPU prices\n\n## NVIDIA H100 SXM 80GB\n\n{table.format('$2.50 *')}"
    page += f"\n## L40S\n\nCheapest first.\n\n{table.format('$0.90¹')}"
    prices = imported("hardware-prices", page).items
    assert [(price.accelerator, str(price.price_per_hour)) for price in prices] == [
        ("h100-sxm", "2.5"),
        ("l40s", "0.9"),
    ]


@pytest.mark.parametrize(
    ("cell", "load"), [("×4", 4), ("x 4", 4), ("3x", 3), ("8†", 8), ("8 [1]", 8), ("3.2", 3), ("0.98", 1)]
)
def test_a_load_may_carry_a_sign_or_a_footnote_mark_or_be_a_mean(cell, load):
    assert samples.point(f"Concurrency,ISL,OSL,TPOT (ms)\n{cell},9,9,12.5*").concurrency == load


def test_a_multiple_of_another_price_is_no_price():
    with pytest.raises(InvalidError, match="unknown unit"):
        imported("hosted-prices", "Model,Input $/1M,Output $/1M,Cache read $/1M\nm,3,15,0.1x")


@pytest.mark.parametrize(
    ("collection", "table", "lacking"),
    [
        ("profiles", "ISL,OSL,TTFT (ms),TPOT (ms)\n9,9,20,10", "the load"),
        ("profiles", '[{"concurrency": 4, "ttft_ms": 20}]', "the latency or the speed"),
        ("workloads", "timestamp,words,output_tokens\n2026-03-02 10:00,9,9", "the input tokens"),
        ("hosted-prices", "Provider,Input $/1M,Output $/1M\nAcme,1,2", "the model"),
        ("hosted-prices", "Model,Reading $/1M,Output $/1M\nm,1,2", "the price of input"),
        ("hardware-prices", "Provider,Chip,Price per hour\nAcme,H100,2", "the GPU"),
    ],
)
def test_a_table_that_nearly_fits_is_told_what_it_lacks(collection, table, lacking):
    with pytest.raises(InvalidError, match=f"has no column for {lacking}: add one"):
        imported(collection, table)


@pytest.mark.parametrize("recounted", [0, 3900])
def test_a_run_that_returned_no_text_is_no_measurement(recounted):
    printed = samples.console().replace("3000", str(recounted))
    for file in samples.vllm(total_output_tokens_retokenized=recounted), printed:
        if recounted:
            assert samples.point(file).tpot_ms == 19
        else:
            with pytest.raises(InvalidError, match="returned no text"):
                samples.read(file)


def test_a_name_that_is_typed_as_a_number_is_text():
    [price] = imported(
        "hardware-prices", '[{"provider": 1.5, "gpu": "L4", "gpus": 1, "price_per_hour": 1}]'
    ).items
    assert price.provider == "1.5"


def test_a_price_beside_the_one_for_each_gpu_shows_that_it_is_the_servers():
    [price] = imported("hardware-prices", "GPU,GPUs,$/hr,$/GPU-hr\nH200,4,12.4,3.1").items
    assert str(price.price_per_hour) == "12.4"


def test_a_notice_in_a_box_under_aiperfs_table_is_no_part_of_it():
    notice = "\n╭── Token Count Warning ──╮\n"
    notice += "│ Counts differ (12 of 80) │\n╰─────────────────────────╯\nSee the log, too.\n"
    plain = samples.point(samples.BOXED_SUMMARY, concurrency=4)
    assert samples.point(samples.BOXED_SUMMARY + notice, concurrency=4) == plain
