import itertools
import json

import msgspec
import pytest

from breakeven.errors import InvalidError, TooLargeError
from tests.readers.benchmarks.samples import (
    AIPERF_CSV,
    aiperf,
    codes,
    console,
    llama_table,
    point,
    points,
    read,
    sglang,
    vllm,
)

EIGHT = vllm(max_concurrency=8, output_throughput=404.0)


def test_files_make_one_profile_in_any_order():
    files = vllm(), EIGHT, vllm(request_rate=1, max_concurrency=None)
    readings = [read(*order).items for order in itertools.permutations(files)]
    assert all(items == readings[0] for items in readings)
    assert [p.concurrency for p in readings[0][0].curve.points] == [4, 8, None]


def test_the_id_does_not_change_as_runs_are_added():
    assert read(vllm()).items[0].id == read(vllm(), EIGHT).items[0].id == "tiny-chat"


def test_unrelated_runs_with_no_model_do_not_share_an_id():
    assert read(console()).items[0].id != read(console().replace("19.00", "18.00")).items[0].id


@pytest.mark.parametrize(
    "difference",
    [
        {"model_id": "acme/other"},
        {"framework": "sglang"},
        {"tensor-parallel-size": 2},
        {"max_num_seqs": 64},
        {"enforce_eager": True},
        {"gpu": "H200"},
    ],
)
def test_each_setup_is_a_profile_of_its_own(difference):
    lines = "\n".join(map(json.dumps, (vllm(), EIGHT | difference)))
    assert len({profile.id for profile in read(lines).items}) == 2


def test_options_never_merge_two_setups():
    reading = read(vllm(), EIGHT | {"model_id": "other"}, model="llama-3.1-8b")
    assert [(p.id, p.model) for p in reading.items] == [
        ("other", "llama-3.1-8b"),
        ("tiny-chat", "llama-3.1-8b"),
    ]
    assert codes(reading) == ["option_overrides_file"]


def test_a_run_counts_once_even_as_json_and_as_its_rounded_log():
    exact = vllm(mean_tpot_ms=19.0012)
    reading = read(console(), exact, exact)
    assert [p.tpot_ms for profile in reading.items for p in profile.curve.points] == [19.0012]
    assert [skip.reason for skip in reading.skipped] == ["repeats the run at file 2, line 1"] * 2


def test_repeats_are_kept_and_wide_disagreement_is_named():
    assert len(points(vllm(), vllm(mean_tpot_ms=19.5))) == 2
    assert codes(read(vllm(), vllm(mean_tpot_ms=9))) == ["runs_disagree"]


def test_what_nobody_says_stays_unknown():
    [profile] = read(vllm()).items
    assert (profile.gpus, profile.model, profile.accelerator, profile.engine) == (None,) * 4


def test_options_describe_the_profile():
    options = {
        "gpus": 8,
        "model": "ours@2",
        "accelerator": "l4",
        "engine": "tgi",
        "batching": "static",
        "topology": "disaggregated",
        "weight_precision": "int4",
        "kv_precision": "fp8",
        "kv_capacity_tokens": 9000,
        "max_batch_size": 32,
    }
    reading = read(sglang(), **options)
    assert {name: getattr(reading.items[0], name) for name in options} == options
    assert "gpus=8 replaces the stated 2." in [warning.detail for warning in reading.warnings]


def test_one_gpu_count_cannot_stand_for_several():
    with pytest.raises(InvalidError, match="gpus: leave it out"):
        read(vllm(tp="1"), vllm(tp="2"), gpus=2)


def test_concurrency_and_lengths_only_fill_gaps():
    assert point(vllm(), concurrency=9, input_tokens=5, output_tokens=5) == point(vllm())
    assert point(vllm(request_rate=2, max_concurrency=None), concurrency=9).concurrency is None
    assert point(aiperf(input_sequence_length=None), input_tokens=55).input_tokens == 55
    with pytest.raises(InvalidError, match="give the input tokens"):
        read(aiperf(input_sequence_length=None))


def test_a_concurrency_parameter_that_the_figures_rule_out_is_refused():
    with pytest.raises(InvalidError, match=r"4\.0 requests in flight, but its concurrency is 2"):
        read(AIPERF_CSV, concurrency=2)


@pytest.mark.parametrize(("cap", "code"), [(None, "load_inferred"), (64, "concurrency_not_reached")])
def test_a_burst_or_an_unreached_cap_is_placed_at_the_mean_in_flight(cap, code):
    reading = read(vllm(max_concurrency=cap, mean_e2el_ms=None))
    assert (reading.items[0].curve.points[0].concurrency, codes(reading)) == (4, [code])


def test_a_few_failures_are_warned_of_and_a_failed_run_is_skipped():
    reading = read(vllm(failed=2), vllm(completed=0), "notes")
    assert codes(reading) == ["failed_requests"]
    assert sorted(skip.where for skip in reading.skipped) == ["file 2, line 1", "file 3"]


def test_a_reply_in_one_piece_has_only_a_latency():
    got = point(vllm(mean_ttft_ms=2000, mean_tpot_ms=0, mean_e2el_ms=None))
    assert (got.latency_ms, got.ttft_ms, got.tpot_ms) == (2000, None, None)


@pytest.mark.parametrize(
    ("file", "model", "precision"),
    [
        (vllm(model_id="meta-llama/Llama-3.1-8B-Instruct"), "llama-3.1-8b", None),
        (vllm(model_id="nvidia/Llama-3.1-8B-Instruct-FP8"), "llama-3.1-8b", "fp8"),
        (vllm(model_id="acme/Qwen3-32B-KV-FP8"), "qwen3-32b", None),
        (vllm(model_id="Qwen/Qwen3-32B-AWQ"), "qwen3-32b", "int4"),
        (vllm(model_id="Qwen/Qwen3-32B-GPTQ"), None, None),
        (sglang(model_path="Qwen/Qwen3-32B", quantization="modelopt"), None, None),
        (vllm(model_id="acme/Qwen3-32B-lawyer"), None, None),
        ("# Qwen/Qwen3-32B\n" + llama_table(), None, None),
    ],
)
def test_a_model_is_linked_only_when_its_size_in_memory_is_certain(file, model, precision):
    [profile] = read(file).items
    assert (profile.model, profile.weight_precision) == (model, precision)


@pytest.mark.parametrize(
    "path",
    [
        "/home/secret/tiny-chat/",
        "C:\\secret\\tiny-chat",
        "s3://secret/tiny-chat?key=secret",
        "/secret/models--acme--tiny-chat/snapshots/0123abcd/",
    ],
)
def test_no_path_host_key_or_prompt_is_kept(path):
    result = sglang(model_path=path, api_key="secret", host="secret") | {"generated_texts": ["secret"]}
    reading = read(result, result | {"mean_ttft_ms": "secret"}, AIPERF_CSV, concurrency=4)
    assert "tiny-chat" in reading.items[-1].name
    assert b"secret" not in msgspec.json.encode(reading)


def test_too_many_points_for_a_profile_are_refused():
    with pytest.raises(TooLargeError):
        read([vllm(total_input_tokens=8000 + n) for n in range(2001)])
