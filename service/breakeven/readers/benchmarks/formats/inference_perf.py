"""inference-perf's stage_N_lifecycle_metrics.json. Times are in seconds."""

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun, Runs, derived_tpot, json_runs
from breakeven.readers.benchmarks.table_checks import is_near
from breakeven.readers.benchmarks.tails import optional, tail_at
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload

_AGREEMENT = 1.1  # A mean of ratios differs this little from the ratio of the means.


def read(upload: Upload) -> Runs:
    return json_runs(upload, lambda report: "load_summary" in report and "successes" in report, _run)


def _run(where: str, report: Fields) -> BenchmarkRun:
    """TPOT is the larger of the reported one and the one that the other means give: each may be too low.

    Some versions count empty chunks as tokens in the first. The second uses the client's recount of the text.
    """
    load, served = report.object("load_summary"), report.object("successes")
    rate, concurrency = load.number("requested_rate"), load.integer("concurrency")
    if rate is None and concurrency is None:
        raise InvalidError("a summary pools all the stages: send the stage_N_lifecycle_metrics.json files")
    completed = served.required("count")
    if not completed:
        return BenchmarkRun(where=where, completed=0)
    # The server's own count, where it is given, is better than the client's tokenising of the text.
    tokens = served.required("output_tokens.mean", "output_len.mean")
    latency_ms = 1000 * served.required("latency.request_latency.mean", "request_latency.mean")
    ttft_ms = 1000 * (served.number("latency.time_to_first_token.mean") or 0)
    reported_ms = 1000 * (optional(served.number, "latency.time_per_output_token.mean") or 0)
    tpot_ms = derived_tpot(latency_ms, ttft_ms, tokens)
    tpot_ms = tpot_ms if tpot_ms is None else max(tpot_ms, reported_ms)
    times = {"ttft_ms": "time_to_first_token", "latency_ms": "request_latency"}
    if tpot_ms and is_near(reported_ms, tpot_ms, _AGREEMENT):
        times["tpot_ms"] = "time_per_output_token"
    return BenchmarkRun(
        where=where,
        input_tokens=served.number("prompt_tokens.mean", "prompt_len.mean"),
        output_tokens=tokens,
        recounted_output_tokens=served.number("output_len.mean"),
        concurrency=concurrency,
        # A stage at fixed concurrency hands all its requests over at once, and calls that its rate.
        requests_per_s=None if concurrency else rate,
        latency_ms=latency_ms,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        tails={
            time: tail_at(served, f"latency.{name}.{{}}", f"{name}.{{}}", milliseconds=1000)
            for time, name in times.items()
        },
        output_tokens_per_s=tokens * (served.number("throughput.requests_per_sec") or 0),
        completed=completed,
        failed=report.number("failures.count") or 0,
    )


FORMAT = Format("inference-perf", "inference-perf's stages", read)
