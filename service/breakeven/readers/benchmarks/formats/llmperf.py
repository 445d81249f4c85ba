"""LLMPerf's *_summary.json, from github.com/ray-project/llmperf. Times are in seconds."""

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, derived_tpot, json_runs
from breakeven.readers.benchmarks.tails import optional, spread, tail_at
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.reading import Skipped
from breakeven.readers.upload import Upload


def read(upload: Upload) -> Runs:
    if (documents := upload.documents()) and "end_to_end_latency_s" in Fields(documents[0].value):
        reason = "LLMPerf's individual responses do not state their load: send the run's *_summary.json"
        return [Skipped(where=upload.where, reason=reason)]
    return json_runs(
        upload, lambda each: "num_concurrent_requests" in each and "mean_input_tokens" in each, _run
    )


def _run(where: str, summary: Fields) -> BenchmarkRun:
    """Its inter-token latency includes the wait for the first token, so TPOT comes from the other means.

    `mean_input_tokens` and `mean_output_tokens` are what was asked for, and the results what was served.
    """
    completed = summary.number("results_num_completed_requests")
    if completed is None:
        raise InvalidError("has no results_num_completed_requests: send LLMPerf's whole *_summary.json")
    if not completed:
        return BenchmarkRun(where=where, completed=0)
    input, output = (summary.required(f"results_number_{kind}_tokens_mean") for kind in ("input", "output"))
    latency_ms = 1000 * summary.required("results_end_to_end_latency_s_mean")
    ttft_ms = 1000 * (summary.number("results_ttft_s_mean") or 0)
    return BenchmarkRun(
        where=where,
        setup=BenchmarkSetup(model=summary.text("model")),
        input_tokens=input,
        output_tokens=output,
        concurrency=summary.integer("num_concurrent_requests"),
        latency_ms=latency_ms,
        ttft_ms=ttft_ms,
        tpot_ms=derived_tpot(latency_ms, ttft_ms, output),
        output_tokens_per_s=summary.number("results_mean_output_throughput_token_per_s"),
        input_tokens_cv=spread(optional(summary.number, "results_number_input_tokens_stddev"), input),
        output_tokens_cv=spread(optional(summary.number, "results_number_output_tokens_stddev"), output),
        tails={
            "ttft_ms": tail_at(summary, "results_ttft_s_quantiles_{}", milliseconds=1000),
            "latency_ms": tail_at(summary, "results_end_to_end_latency_s_quantiles_{}", milliseconds=1000),
        },
        completed=completed,
        failed=summary.number("results_number_errors") or 0,
    )


FORMAT = Format("llmperf", "LLMPerf's summary", read)
