"""`vllm bench serve` and `vllm bench sweep serve`: JSON, JSON Lines, an array or summary.csv."""

import hashlib
import json
import math
import re

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import (
    BenchmarkRun,
    BenchmarkSetup,
    Runs,
    each_run,
    gamma_cv,
    json_runs,
    ranks_above_one,
)
from breakeven.readers.benchmarks.tails import optional, spread_of, tail_at
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files import numerals
from breakeven.readers.files.fields import Fields, keyword
from breakeven.readers.files.table import Row
from breakeven.readers.files.titles import words
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload
from breakeven.values import MAX_BATCH_SIZE

_KEYS = ("completed", "total_input_tokens", "request_throughput")
_TOTAL_SPEEDS = ("total_token_throughput", "total_throughput")
# Other backends name only an API, which any server may offer.
_ENGINES = ("vllm", "sglang", "tgi", "tensorrt-llm", "lmdeploy", "deepspeed-mii")
# Server flags that a sweep may vary, beyond those that a profile has a field for.
_OTHER_FLAGS = (
    "async_scheduling",
    "attention_backend",
    "block_size",
    "compilation_config",
    "enable_chunked_prefill",
    "enable_expert_parallel",
    "enforce_eager",
    "gpu_memory_utilization",
    "max_model_len",
    "speculative_config",
)


def read(upload: Upload) -> Runs:
    tables = upload.tables(lambda header: all(map(header.has, (*_KEYS, "request_rate", "max_concurrency"))))
    rows = ((row.where, row) for table in tables for row in table)
    return json_runs(upload, _is_result, run) or each_run(rows, _from_row)


def _is_result(result: Fields) -> bool:
    has_tokens = any(key in result for key in ("total_input_tokens", *_TOTAL_SPEEDS))
    return ("completed" in result and "request_throughput" in result and has_tokens) or _is_offline(result)


def _is_offline(result: Fields) -> bool:
    return all(key in result for key in ("elapsed_time", "total_num_tokens")) or (
        "avg_latency" in result and "latencies" in result
    )


def _from_row(where: str, row: Row) -> BenchmarkRun:
    cells: dict[str, object] = {}
    for column in row.table.header:
        text = row.text(column)
        is_number = any(not each.unit for each in numerals.readings(text or "").values())
        for title in column.title, column.title.partition("(")[0]:  # a unit may be part of the key, or added
            cells["_".join(words(title))] = row.number(column) if is_number else text
    return run(where, Fields(cells))


def run(where: str, result: Fields, setup: BenchmarkSetup | None = None) -> BenchmarkRun:
    """One result of vLLM's client, or of a fork of it such as SGLang's.

    `max_concurrency` is the cap that was set. `max_concurrent_requests` counts every request that
    touched the busiest second, and is no concurrency.
    """
    if _is_offline(result):
        raise InvalidError("an offline benchmark has no load level: use `vllm bench serve`")
    if result.get("ramp_up_strategy") or result.get("request_rate") == "trace":
        raise InvalidError("its rate changed during the run: measure each load in a run of its own")
    completed = result.required("completed")
    input_total, output_total = _total_tokens(result, completed) if completed else (0, 0)
    rate = result.number("request_rate", infinite=True)
    recounted = result.number("total_output_tokens_retokenized")
    return BenchmarkRun(
        where=where,
        setup=setup or setup_of(result),
        input_tokens=input_total and input_total / completed,
        output_tokens=output_total and output_total / completed,
        concurrency=result.integer("max_concurrency") or None,
        requests_per_s=None if rate == math.inf else rate,
        arrival_cv=gamma_cv(result.number("burstiness", infinite=True)),
        latency_ms=result.number("mean_e2el_ms", "mean_e2e_latency_ms"),
        ttft_ms=result.number("mean_ttft_ms"),
        tpot_ms=result.number("mean_tpot_ms"),
        output_tokens_per_s=result.number("output_throughput"),
        finished_per_s=result.number("request_throughput"),
        input_tokens_cv=spread_of(result.get("input_lens")),
        output_tokens_cv=spread_of(result.get("output_lens")),
        cache_read_tokens=(optional(result.number, "cache_report.total_cached_tokens") or 0)
        / (completed or 1),
        tails={
            "ttft_ms": tail_at(result, "{}_ttft_ms"),
            "tpot_ms": tail_at(result, "{}_tpot_ms"),
            "latency_ms": tail_at(result, "{}_e2el_ms", "{}_e2e_latency_ms"),
        },
        recounted_output_tokens=recounted and recounted / (completed or 1),
        infer_load=True,
        completed=completed,
        failed=result.number("failed") or max(0, (result.number("num_prompts") or 0) - completed),
    )


def _total_tokens(result: Fields, completed: float) -> tuple[float | None, float | None]:
    """The input and output tokens of all requests. Where a total is missing, it is a throughput × the time.

    A benchmark of embeddings or reranking reports nothing at all about output.
    """
    rate, output_speed = result.number("request_throughput"), result.number("output_throughput")
    duration = result.number("duration") or (completed / rate if rate else None)
    input_speed, total_speed = result.number("input_throughput"), result.number(*_TOTAL_SPEEDS)
    if input_speed is None and total_speed is not None:
        input_speed = total_speed - (output_speed or 0)
    input, output = result.number("total_input_tokens"), result.number("total_output_tokens")
    if output == 0 and not re.search("embed|rerank|pool|classif", result.text("backend") or ""):
        raise InvalidError("its requests generated no tokens: check the server's log and run it again")
    if output is None and output_speed is None and result.get("mean_tpot_ms", "mean_ttft_ms") is None:
        output = 0
    if input is None and duration and input_speed is not None:
        input = input_speed * duration
    if output is None and duration and output_speed is not None:
        output = output_speed * duration
    return input, output


def setup_of(result: Fields) -> BenchmarkSetup:
    """The client knows nothing of the server but what `--metadata` or a sweep's parameters add.

    vLLM applies its limits to each data-parallel rank.
    """
    backend, quantization = keyword(result.text("backend") or ""), result.text("quantization")
    gpus = result.integer("gpus", "num_gpus", "gpu_count")
    tensor = result.integer("tensor_parallel_size", "tp", "tp_size")
    pipeline = result.integer("pipeline_parallel_size", "pp", "pp_size") or 1
    data = result.integer("data_parallel_size", "dp", "dp_size") or 1
    flags = {name: str(result.get(name)) for name in _OTHER_FLAGS if result.get(name) is not None}
    if pipeline * data > 1:
        flags["parallel"] = f"{pipeline} {data}"
    variant = [f"flags {hashlib.sha256(json.dumps(flags).encode()).hexdigest()[:6]}"] if flags else []
    if quantization and not precision_in(quantization):
        variant.append("quantised")
    return BenchmarkSetup(
        model=result.text("model_id", "model"),
        accelerator=next(
            (x for x in map(result.get, ("accelerator", "gpu", "gpu_type")) if _is_name(x)), None
        ),
        gpus=gpus or (tensor * pipeline * data if tensor else None),
        engine=result.text("engine", "framework") or (backend if backend in _ENGINES else None),
        prefix_caching=result.flag("enable_prefix_caching"),
        weight_precision=precision_in(quantization),
        kv_precision=precision_in(result.text("kv_cache_dtype")),
        max_batch_size=min(data * (result.integer("max_num_seqs") or 0), MAX_BATCH_SIZE) or None,
        max_batched_tokens=data * (result.integer("max_num_batched_tokens") or 0) or None,
        data_parallel_ranks=ranks_above_one(data),
        variant=" ".join(variant) or None,
    )


def _is_name(value: object) -> bool:
    """`gpu=0` names a device, and `gpu=H100` a kind."""
    return isinstance(value, str) and any(map(str.isalpha, value))


FORMAT = Format("vllm", "vLLM's JSON", read)
