"""GuideLLM's benchmarks.json, from version 0.2 on."""

from collections.abc import Callable
from functools import partial

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import (
    BenchmarkRun,
    BenchmarkSetup,
    Runs,
    check_count,
    each_run,
    json_records,
)
from breakeven.readers.benchmarks.tails import Tail, optional, spread, tail
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload

_ARRIVAL_CV = {"constant": 0, "poisson": 1}


def read(upload: Upload) -> Runs:
    reports = json_records(upload, lambda report: isinstance(report.get("benchmarks"), list))
    check_count(sum(len(report.array("benchmarks")) for _, report in reports))
    benchmarks = [
        (f"{where}, benchmark {number}" if len(reports) > 1 else f"{upload.prefix}benchmark {number}", pair)
        for where, report in reports
        for number, pair in enumerate(((report, Fields(each)) for each in report.array("benchmarks")), 1)
    ]
    is_guidellm = any("metrics" in each or "request_gen_rate" in each for _, (_, each) in benchmarks)
    return each_run(benchmarks, _from_report) if is_guidellm else []


def _from_report(where: str, entry: tuple[Fields, Fields]) -> BenchmarkRun:
    report, benchmark = entry
    if "metrics" not in benchmark:
        raise InvalidError("has no metrics, as before GuideLLM 0.2: run it again with a later version")
    totals = benchmark.object("request_totals", "metrics.request_totals")
    return run(
        where,
        benchmark.object("config.strategy", "args.strategy"),
        benchmark.text("worker.backend_model", "config.backend.model") or report.text("args.model"),
        totals.number,
        lambda metric, statistic: benchmark.number(
            f"metrics.{metric}.successful.{statistic}", f"metrics.{metric}.successful.percentiles.{statistic}"
        ),
    )


def run(
    where: str,
    strategy: Fields,
    model: str | None,
    count: Callable[[str], float | None],
    figure: Callable[[str, str], float | None],
) -> BenchmarkRun:
    """One benchmark. `count` takes a status, and `figure` the names in JSON of a metric and a statistic.

    `time_per_output_token_ms` may include the first token, so TPOT is `inter_token_latency_ms`.
    """
    kind = (strategy.text("type_") or "").lower()
    caps = {
        "synchronous": 1,
        "concurrent": strategy.integer("streams"),
        "throughput": strategy.integer("max_concurrency"),
    }
    if kind not in caps and kind not in _ARRIVAL_CV:
        raise InvalidError("its strategy holds no steady load: use concurrent, constant, poisson or sweep")
    if (completed := count("successful")) is None:
        raise InvalidError("has no count of successful requests")

    def mean(metric: str) -> float | None:
        return figure(metric, "mean")

    def cv(metric: str) -> float | None:
        return spread(optional(partial(figure, metric), "std_dev"), mean(metric))

    def percentiles(metric: str, milliseconds: float = 1) -> Tail:
        return tail(partial(figure, metric), milliseconds)

    latency_s = mean("request_latency")
    return BenchmarkRun(
        where=where,
        setup=BenchmarkSetup(model=model),
        input_tokens=mean("prompt_token_count"),
        output_tokens=mean("output_token_count"),
        concurrency=caps.get(kind),
        requests_per_s=strategy.number("rate") if kind in _ARRIVAL_CV else None,
        arrival_cv=_ARRIVAL_CV.get(kind, 1),
        latency_ms=latency_s and 1000 * latency_s,
        ttft_ms=mean("time_to_first_token_ms"),
        tpot_ms=mean("inter_token_latency_ms"),
        output_tokens_per_s=mean("output_tokens_per_second"),
        finished_per_s=optional(mean, "requests_per_second"),
        input_tokens_cv=cv("prompt_token_count"),
        output_tokens_cv=cv("output_token_count"),
        tails={
            "ttft_ms": percentiles("time_to_first_token_ms"),
            "tpot_ms": percentiles("inter_token_latency_ms"),
            "latency_ms": percentiles("request_latency", 1000),
        },
        infer_load=True,
        completed=completed,
        failed=count("errored") or 0,
        unfinished=count("incomplete") or 0,
    )


FORMAT = Format("guidellm-json", "GuideLLM's report", read)
