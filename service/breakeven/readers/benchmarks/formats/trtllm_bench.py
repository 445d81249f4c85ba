"""TensorRT-LLM's `trtllm-bench throughput`: what it prints, or the file of its `--report_json`."""

import re
from collections.abc import Iterator

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, each_run, json_runs
from breakeven.readers.benchmarks.tails import PERCENTILES, tail_at
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format, Precedence
from breakeven.readers.upload import Upload
from breakeven.values import MAX_BATCH_SIZE

_TITLE = re.compile(rb"= (?:PERFORMANCE|LATENCY) OVERVIEW", re.IGNORECASE)
_SPEED = "performance.system_output_throughput_tok_s"
_TAILS = {
    "ttft": "streaming_metrics.ttft_percentiles",
    "tpot": "streaming_metrics.tpot_percentiles",
    "latency": "performance.request_latency_percentiles_ms",
}
# Each printed label, with the path that the same figure has in the report. `Total Latency` is the whole
# run's.
_PATHS = {
    "model": "engine.model",
    "dtype": "engine.dtype",
    "kv cache dtype": "engine.kv_cache_dtype",
    "quantization": "engine.quantization",
    "tp size": "world_info.tp_size",
    "pp size": "world_info.pp_size",
    "max runtime batch size": "world_info.max_batch_size",
    "max runtime tokens": "world_info.max_num_tokens",
    "number of requests": "request_info.num_requests",
    "average input length (tokens)": "request_info.avg_input_length",
    "average output length (tokens)": "request_info.avg_output_length",
    "token throughput (tokens/sec)": _SPEED,  # Early versions count only the output under this label.
    "total output throughput (tokens/sec)": _SPEED,
    "average request latency (ms)": "performance.avg_request_latency_ms",
    "average time-to-first-token [ttft] (ms)": "streaming_metrics.avg_ttft_ms",
    "average time-per-output-token [tpot] (ms)": "streaming_metrics.avg_tpot_ms",
    **{f"[{name}] p{each}": f"{path}.p{each}" for name, path in _TAILS.items() for each in PERCENTILES},
}
# A line may start with a job's rank or a log's bracketed tags. One with no end may have lost digits.
_FIGURE = re.compile(
    rf"^(?:[0-9]+: |\[[^\]\n]{{1,40}}\] ){{0,4}}[ \t]{{0,20}}({'|'.join(map(re.escape, _PATHS))})"
    r" {0,8}:[ \t]{0,60}(\S{1,300})[ \t]{0,60}(?:\n|(?<=\.[0-9]{4})\Z)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)


def read(upload: Upload) -> Runs:
    if _TITLE.search(upload.printed):
        return each_run(_printed_reports(upload), _run)
    if not upload.is_json or b'"world_info"' not in upload.utf8:
        return []
    return json_runs(upload, lambda report: "world_info" in report, _run)


def _printed_reports(upload: Upload) -> Iterator[tuple[str, Fields]]:
    """A report ends where one of its labels comes again, after its throughput."""
    figures: dict[str, str] = {}
    line, counted, where = 1, 0, upload.where
    text = upload.printed.decode("ascii", "ignore")
    for found in _FIGURE.finditer(text):
        path = _PATHS[found[1].lower()]
        if path in figures and _SPEED in figures:
            yield where, Fields(figures)
            figures = {}
        figures[path] = found[2]
        if path == _SPEED:
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            where = f"{upload.prefix}line {line}"
    yield where, Fields(figures)


def _run(where: str, report: Fields) -> BenchmarkRun:
    """The report leaves out the `--concurrency` that was set, so the load is the mean number in flight."""
    if report.get(_SPEED) is None:
        raise InvalidError("has no output throughput: send the whole report of `trtllm-bench throughput`")
    tensor, pipeline = report.integer("world_info.tp_size"), report.integer("world_info.pp_size")
    quantization = report.text("engine.quantization")
    is_unquantised = quantization is None and (
        "engine.quantization" in report or "quantization" in report.object("engine")
    )
    precision = precision_in(report.text("engine.dtype") if is_unquantised else quantization)
    return BenchmarkRun(
        where=where,
        setup=BenchmarkSetup(
            model=report.text("engine.model"),
            gpus=tensor * (pipeline or 1) if tensor else None,
            engine="tensorrt-llm",
            weight_precision=precision,
            kv_precision=precision_in(report.text("engine.kv_cache_dtype")),
            max_batch_size=min(report.integer("world_info.max_batch_size") or 0, MAX_BATCH_SIZE) or None,
            max_batched_tokens=report.integer("world_info.max_num_tokens") or None,
            variant="quantised" if quantization and not precision else None,
        ),
        input_tokens=report.number("request_info.avg_input_length"),
        output_tokens=report.number("request_info.avg_output_length"),
        latency_ms=report.number("performance.avg_request_latency_ms"),
        ttft_ms=report.number("streaming_metrics.avg_ttft_ms"),
        tpot_ms=report.number("streaming_metrics.avg_tpot_ms"),
        output_tokens_per_s=report.number(_SPEED),
        tails={f"{name}_ms": tail_at(report, f"{path}.{{}}") for name, path in _TAILS.items()},
        infer_load=True,
        completed=report.number("request_info.num_requests"),
    )


FORMAT = Format("trtllm-bench", "the report of trtllm-bench", read, Precedence.CONSOLE_LOG)
