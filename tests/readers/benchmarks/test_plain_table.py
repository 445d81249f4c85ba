import pytest
from msgspec.structs import replace

from breakeven.capacity.profile import Point
from breakeven.errors import InvalidError
from tests.readers.saved_files import imported, xlsx


def points(file, **options):
    [profile] = imported("profiles", file, **{"input_tokens": 100, "output_tokens": 300} | options).items
    return profile.curve.points


def test_our_own_field_names_are_read_as_they_are():
    fields = {"input_tokens": 99.5, "output_tokens": 30, "concurrency": 64, "requests_per_s": 2}
    fields |= {"arrival_cv": 0, "latency_ms": 900, "ttft_ms": 30, "tpot_ms": 30, "output_tokens_per_s": 60}
    assert points(",".join(fields) + "\n" + ",".join(map(str, fields.values()))) == (Point(**fields),)


@pytest.mark.parametrize(
    ("title", "cell", "field", "value"),
    [
        ("Latency (s)", "1,6", "latency_ms", 1600),
        ("Avg. E2E latency [ms]", "1 600", "latency_ms", 1600),
        ("mean_e2el_ms", "1600", "latency_ms", 1600),
        ("Response time in seconds", "1.6", "latency_ms", 1600),
        ("Service time (s)", "1.6", "latency_ms", 1600),
        ("Latency", "1.6 s", "latency_ms", 1600),
        ("Latency (ms/token)", "5", "tpot_ms", 5),
        ("Time per output token (ms)", "5", "tpot_ms", 5),
        ("ITL mean (s)", "0.005", "tpot_ms", 5),
        ("Tokens/s per user", "200", "tpot_ms", 5),
        ("Seconds per batch", "1.6", "latency_ms", 1600),
        ("Latenz (Sekunden)", "1,6", "latency_ms", 1600),
        ("Latency (s)", "1,625", "latency_ms", 1625),
        ("Latency (s)", "1.625", "latency_ms", 1625),
        ("Latency (ms)", "1.625", "latency_ms", 1625),
        ("TPOT (ms)", "12,125", "tpot_ms", 12.125),
        ("Tokens/min", "45000", "output_tokens_per_s", 750),
        ("Débit (jetons par seconde)", "750", "output_tokens_per_s", 750),
        ("Tokens/s", "750", "output_tokens_per_s", 750),
        ("Throughput (tokens/sec)", "750", "output_tokens_per_s", 750),
        ("Output token throughput (tok/s)", "750", "output_tokens_per_s", 750),
        ("tok/s/GPU", "375", "output_tokens_per_s", 750),
        ("Throughput (req/s)", "2.5", "output_tokens_per_s", 750),
    ],
)
def test_the_titles_that_people_type_are_read_in_their_units(title, cell, field, value):
    [point] = points(f"Batch size;{title}\n4;{cell}", gpus=2)
    assert point == Point(input_tokens=100, output_tokens=300, concurrency=4, **{field: value})


def test_percentiles_and_other_quantities_are_not_taken_for_means():
    header = (
        "Users,P99 latency (s),Latency (s),TTFT p50 (ms),Median TPOT (ms),Prefill tokens/s,Total tokens/s"
    )
    [point] = points(f"{header}\n4,9,1.6,70,8,9000,1000")
    [stacked] = points("Users,Latency (s),\n,p99,mean\n4,9,1.6")
    [by_row] = points("Statistic,Users,Latency (s)\np99,4,9\nmean,4,1.6")
    for each in point, stacked, by_row:
        means = replace(each, percentiles=None)
        assert means == Point(input_tokens=100, output_tokens=300, concurrency=4, latency_ms=1600)


@pytest.mark.parametrize("title", ["qps_target", "Target QPS", "Rate (offered)", "RPS target"])
def test_a_target_rate_is_the_offered_load(title):
    assert points(f"{title},avg_latency_sec\n2,0.7")[0].requests_per_s == 2


@pytest.mark.parametrize(
    ("title", "cell", "lengths"),
    [
        ("ISL/OSL", "1k/256", (1024, 256)),
        ("Input/Output tokens", "128", (128, 128)),
        ("input_output_len", "2,048", (2048, 2048)),
        ("Input and output length", "512 → 64", (512, 64)),
        ("Tokens (in/out)", "2,048 / 128", (2048, 128)),
        ("Prompt tokens / completion tokens", "(900, 100)", (900, 100)),
    ],
)
def test_one_column_may_hold_both_lengths(title, cell, lengths):
    [point] = points(f"Users;{title};TPOT (ms)\n4;{cell};20")
    assert (point.input_tokens, point.output_tokens) == lengths


def test_a_sum_of_both_lengths_is_not_taken_for_each():
    with pytest.raises(InvalidError, match="not a pair"):
        points("Users;Input + output tokens;TPOT (ms)\n4;1200;20")


def test_a_table_drawn_in_a_box_reads_like_any_other():
    boxed = "┌───────┬───────────┐\n│ Users │ TPOT (ms) │\n├───────┼───────────┤\n│ 4 │ 20 │\n└───┴────┘\n"
    assert points(boxed) == points("Users,TPOT (ms)\n4,20")


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("Users,p95 latency (ms)\n4,900", "is not a mean"),
        ("Users,Latency\n4,900", "time_unit"),
        ("Users,Time (s)\n4,900", "title it `Latency"),
        ("Users;Latency (ms)\n4;250,125", "decimal_mark"),
        ("Users;Tokens/s\n4;1,280", "decimal_mark"),
        ("Users,Throughput\n4,900", "Output tokens/s"),
        ("Users,Tokens/s/GPU\n4,900", "gpus"),
        ("Users,Latency (s),Mean latency (s)\n4,1,2", "keep one"),
        ("Users,Tokens/s\n1,80\n4,70\n16,50", "one user's speed"),
    ],
)
def test_a_table_that_does_not_say_enough_is_refused_with_the_cure(file, cause):
    with pytest.raises(InvalidError, match=cause):
        points(file)


def test_time_unit_settles_a_bare_title():
    assert points("Users,Latency\n4,1.6", time_unit="s")[0].latency_ms == 1600


@pytest.mark.parametrize(("speed", "kept"), [(750, 750), (187.5, None), (1000, None)])
def test_a_bare_speed_that_is_per_user_or_counts_input_is_left_out(speed, kept):
    assert points(f"Users,Latency (s),Tokens/s\n4,1.6,{speed}")[0].output_tokens_per_s == kept


def test_a_rate_beside_a_concurrency_is_a_result_and_alone_is_the_load():
    [closed], [open_loop] = points("Users,Req/s,Latency (s)\n4,2.5,1.6"), points("QPS,Latency (s)\n2.5,1.6")
    assert (closed.concurrency, closed.requests_per_s) == (4, None)
    assert (open_loop.concurrency, open_loop.requests_per_s) == (None, 2.5)


def test_each_setup_is_a_profile_and_merged_cells_carry_down():
    file = """Model,Hardware,Engine,Precision,ISL/OSL,Concurrency,TPOT (ms)
        A,2x H100,vLLM,FP8,1k/128,1,10
        ,,,,1k/128,8,12
        ,,SGLang,FP8,1k/128,1,9
        B,H100 x4,vLLM,BF16,1k/128,1,20"""
    items = imported("profiles", file).items
    got = {(p.gpus, p.engine.lower(), p.weight_precision, len(p.curve.points)) for p in items}
    assert got == {(2, "vllm", "fp8", 2), (2, "sglang", "fp8", 1), (4, "vllm", "bf16", 1)}
    assert {p.curve.points[0].input_tokens for p in items} == {1024}


def test_each_sheet_with_a_table_is_its_own_profile():
    header = ["Concurrency", "ISL", "OSL", "Latency (s)"]
    file = xlsx(Notes=[["Draft"]], Old=[header, [1, 9, 9, 2.125]], New=[["Run 2"], header, [1, 9, 9, 1.125]])
    got = {p.name: p.curve.points[0].latency_ms for p in imported("profiles", file).items}
    assert got == {"Old": 2125, "New": 1125}


@pytest.mark.parametrize(
    "file",
    [
        "Batchgröße;Eingabe-Tokens;Ausgabetokens;Latenz (s);Durchsatz (Tokens/s)\n16;1.024;256;3,2;1.280",
        "Taille de lot;Tokens d'entrée;Tokens de sortie;Latence (s);Débit (tokens/s)\n16;1 024;256;3,2;1 280",
        'Batch size,ISL,OSL,Latency (ms),Tokens/s\n16,"1,024",256,"3,200","1,280"',
        "Batch size  ISL   OSL  Latency (s)  Tokens/s\n16          1024  256  3.200        1280",
        "Batch size,16\nISL,1024\nOSL,256\nLatency (s),3.2\nTokens/s,1280",
        "Users,ISL,OSL,Latency (s),Tokens/s,Time (s),Duration\n16,1024,256,3.2,1280,60,61",
    ],
)
def test_one_run_reads_the_same_in_any_language_and_layout(file):
    lengths = {"input_tokens": 1024, "output_tokens": 256}
    assert points(file) == (Point(**lengths, concurrency=16, latency_ms=3200, output_tokens_per_s=1280),)


def test_a_load_may_be_given_per_minute():
    assert points("Requests/min,Latency (s)\n120,1.6")[0].requests_per_s == 2


def test_a_time_that_is_shared_out_over_the_batch_is_not_what_a_user_waits():
    def latencies(file):
        return [point.latency_ms for point in points(file)]

    assert latencies("Batch size,Latency per request (s),Batch time (s)\n1,2,2\n8,0.3,2.4") == [2000, 2400]
    assert latencies("Batch size,Latency (s),Tokens/s\n1,2,150\n4,0.55,545\n8,0.3,1000") == [None] * 3
    assert latencies("Batch size,Latency (s)\n1,9\n4,2.2\n8,2.4") == [9000, 2200, 2400]
    with pytest.raises(InvalidError, match="divided by the batch size"):
        points("Batch size,ms/token\n1,10\n4,2.8\n8,1.5")


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("Users,Input tokens,Output tokens,Latency (s)\n1,500,200,2\n8,4100,1600,2.4", "seem to be totals"),
        ("Users,Replicas,Tokens/s\n8,2,640", "several replicas"),
        ("Batch size,A100 tokens/s,H100 tokens/s\n1,50,100", "no column for the latency or the speed"),
    ],
)
def test_figures_that_are_not_of_one_request_on_one_replica_are_refused(file, cause):
    with pytest.raises(InvalidError, match=cause):
        points(file)


def test_parallel_sizes_multiply_and_unknown_columns_are_named():
    reading = imported("profiles", "Users,ISL,OSL,TP,PP,Draft model,TPOT (ms)\n1,9,9,4,2,tiny,10")
    assert reading.items[0].gpus == 8
    assert [(w.code, w.detail) for w in reading.warnings] == [
        ("columns_not_read", "Not read: 'Draft model'.")
    ]
