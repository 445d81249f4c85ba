"""What tells one server's runs from another's, and what a file says of its server."""

import pytest
from pytest import approx  # noqa: PT013

from tests.readers.benchmarks import samples
from tests.readers.benchmarks.samples import aiperf, codes, console, llama_table, point, read, sglang, vllm


def block(concurrency=4, input_tokens=200):
    """A run whose throughput fits its concurrency."""
    text = console(f"Maximum request concurrency: {concurrency}").replace("8000", str(40 * input_tokens))
    return text.replace("202.00", f"{50.5 * concurrency:.2f}")


def sizes(page):
    return sorted(len(profile.curve.points) for profile in read(page).items)


def test_letter_case_and_separators_in_names_do_not_split_a_sweep():
    rows = "".join(f"{name},{n},9,9,20\n" for n, name in enumerate(["my llama", "My_Llama", "my llama"], 1))
    [profile] = read("Model,Users,ISL,OSL,TPOT (ms)\n" + rows).items
    assert (profile.name, len(profile.curve.points)) == ("my llama", 3)


@pytest.mark.parametrize(
    ("first", "second", "load"),
    [
        ("### Server A", "### Server B", 8),
        ("**2x H100**", "**2x A100**", 8),
        ("vLLM:", "SGLang:", 8),
        ("## Before the upgrade", "## After the upgrade", 4),
    ],
)
def test_headings_that_name_servers_or_repeat_a_load_give_a_profile_each(first, second, load):
    assert sizes(f"{first}\n```\n{block()}```\n\n{second}\n```\n{block(load, 210)}```\n") == [1, 1]


@pytest.mark.parametrize(
    ("first", "second"),
    [("## Concurrency 4", "## Concurrency 8"), ("# H100, c=4", "# H100, c=8"), ("4 users:", "8 users:")],
)
def test_headings_that_name_loads_keep_a_sweep_whole(first, second):
    reading = read(f"{first}\n{block(4)}\n{second}\n{block(8)}")
    assert (len(reading.items), reading.warnings) == (1, ())


def test_sweeps_under_nested_headings_follow_the_outer_one():
    page = "".join(
        f"## Server {name}\n" + "".join(f"### c={n}\n{block(n, length)}" for n in (4, 8))
        for name, length in (("A", 200), ("B", 210))
    )
    assert sizes(page) == [2, 2]


def test_headings_that_leave_a_doubt_give_one_profile_and_a_warning():
    reading = read(f"## Short prompts\n{block()}\n## Long prompts\n{block(4, 2000)}")
    assert (len(reading.items), codes(reading)) == (1, ["several_setups"])


def test_plain_tables_under_two_servers_headings_stay_apart():
    table = "| Users | ISL | OSL | TPOT (ms) |\n|-|-|-|-|\n| 1 | 9 | 9 | {} |\n| 2 | 9 | 9 | 30 |\n\n"
    assert sizes(f"# L4\n{table.format(25)}# H100\n{table.format(9)}") == [2, 2]


def test_a_llama_table_goes_whole_to_a_new_setup_if_any_shape_repeats():
    header, rule, row = llama_table(0.5, 1600).splitlines()
    other_shape = row.replace("|     80 |", "|     40 |")
    assert sizes("\n".join([llama_table(), header, rule, other_shape, row, ""])) == [1, 2]


def test_sglang_runs_with_whole_experts_are_another_setup():
    found = read(sglang(tp_size=8, ep_size=8), sglang(tp_size=8, ep_size=1) | {"mean_ttft_ms": 77}).items
    assert len({profile.id for profile in found}) == 2
    assert sorted(profile.expert_parallel for profile in found) == [False, True]


def test_llama_tables_with_other_settings_are_other_setups():
    tables = llama_table(), llama_table().replace("|     80 |", "|     40 |")
    page = "main: n_kv_max = 9, flash_attn = 1\n{}\nmain: n_kv_max = 99, flash_attn = {}\n{}"
    assert sizes(page.format(tables[0], 0, tables[1])) == [1, 1]
    assert sizes(page.format(tables[0], 1, tables[1])) == [2]


@pytest.mark.parametrize(
    "file",
    [
        vllm(tensor_parallel_size=2, data_parallel_size=4, max_num_seqs=64, max_num_batched_tokens=1000),
        sglang(dp_size=4, max_running_requests=64, chunked_prefill_size=1000),
        sglang(
            tp_size=8,
            dp_size=4,
            enable_dp_attention=True,
            max_running_requests=256,
            chunked_prefill_size=1000,
        ),
        sglang(tp_size=8, dp_size=1, attn_dp_size=4, max_running_requests=256, chunked_prefill_size=1000),
        "Users,ISL,OSL,TPOT (ms),TP,DP,max_num_seqs,max_num_batched_tokens\n4,9,9,20,2,4,64,1000\n",
    ],
)
def test_limits_are_totals_over_the_data_parallel_ranks(file):
    [got] = read(file).items
    assert (got.gpus, got.data_parallel_ranks, got.max_batch_size, got.max_batched_tokens) == (
        8,
        4,
        256,
        4000,
    )


@pytest.mark.parametrize(
    "file",
    [
        sglang(prefill=[{"tp_size": 1}] * 2, decode=[{"tp_size": 4}]),
        samples.inferencex(disagg=True, num_prefill_gpu=2, num_decode_gpu=4, tput_per_gpu=602 / 6),
        "Users,ISL,OSL,TPOT (ms),GPUs,Prefill GPUs\n4,9,9,20,6,2\n",
    ],
)
def test_a_disaggregated_run_keeps_its_prefill_gpus_unless_an_option_overrides_the_layout(file):
    [got] = read(file).items
    assert (got.topology, got.gpus, got.prefill_gpus) == ("disaggregated", 6, 2)
    assert read(file, topology="colocated").items[0].prefill_gpus is None


def test_trtllm_bench_gives_its_setup_and_one_point_for_each_report():
    second = samples.TRTLLM_BENCH.replace("202.0000", "404.0000")
    [got] = read(samples.TRTLLM_BENCH + second).items
    assert (got.gpus, got.max_batch_size, got.weight_precision, got.kv_precision) == (2, 64, "bf16", "fp8")
    assert [(p.concurrency, p.output_tokens_per_s) for p in got.curve.points] == [(4, 202), (8, 404)]


def test_a_block_with_no_totals_takes_its_lengths_from_its_throughputs():
    lines = [line for line in console().splitlines() if not line.lower().startswith("total")]
    got = point("\n".join([*lines[:2], "Total token throughput (tok/s): 602.00", *lines[2:], ""]))
    assert (got.input_tokens, got.output_tokens) == approx((200, 101))


EMBEDDING = {"completed": 40, "total_input_tokens": 8000, "request_throughput": 80, "mean_e2el_ms": 50}


@pytest.mark.parametrize(
    "file",
    [
        EMBEDDING,
        EMBEDDING | {"backend": "sglang-embedding", "total_output_tokens": 0, "mean_tpot_ms": 0},
        "== Serving Benchmark Result ==\nSuccessful requests: 40\nTotal input tokens: 8000\n"
        "Request throughput (req/s): 80.00\nMean E2EL (ms): 50.00\n",
        {
            "input_config": aiperf()["input_config"],
            "request_latency": {"unit": "ms", "avg": 50},
            "input_sequence_length": {"unit": "tokens", "avg": 200},
        },
        "Users,Input tokens,Output tokens,Latency (ms)\n4,200,0,50\n",
        "Users,Input tokens,Output tokens,Throughput (req/s)\n4,200,0,80\n",
    ],
)
def test_a_request_with_no_output_has_one_time_and_no_tpot(file):
    got = point(file)
    assert (got.concurrency, got.input_tokens, got.output_tokens) == (4, 200, 0)
    assert (got.latency_ms, got.ttft_ms, got.tpot_ms, got.output_tokens_per_s) == (50, 50, None, None)
