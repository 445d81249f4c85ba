"""The JSON summaries of NVIDIA's AIPerf and of GenAI-Perf, which it succeeds."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, Runs, gamma_cv, json_runs
from breakeven.readers.benchmarks.tails import optional, spread, tail
from breakeven.readers.files.dates import MILLISECONDS
from breakeven.readers.files.fields import Fields
from breakeven.readers.files.titles import key
from breakeven.readers.formats import Format
from breakeven.readers.upload import Upload

_TOKENS = {"": 1, "tokens": 1}
_COUNT = {"": 1, "count": 1, "requests": 1}
_OF_OUTPUT = ("output_tokens", "output_tokens_per_s", "ttft_ms", "tpot_ms")


class _Metric(NamedTuple):
    tags: tuple[str, ...]
    units: Mapping[str, float]


METRICS = {
    "input_tokens": _Metric(("input_sequence_length", "num_input_token", "isl"), _TOKENS),
    "output_tokens": _Metric(("output_sequence_length", "num_output_token", "osl"), _TOKENS),
    "latency_ms": _Metric(("request_latency",), MILLISECONDS),
    "ttft_ms": _Metric(("time_to_first_token", "ttft"), MILLISECONDS),
    "tpot_ms": _Metric(("inter_token_latency",), MILLISECONDS),
    "output_tokens_per_s": _Metric(("output_token_throughput",), {"tokenspersec": 1, "persec": 1}),
    "finished_per_s": _Metric(("request_throughput",), {"requestspersec": 1, "persec": 1}),
    "cache_read_tokens": _Metric(("usage_prompt_cache_read_tokens",), _TOKENS),
    "completed": _Metric(("request_count",), _COUNT),
    "failed": _Metric(("error_request_count",), _COUNT),
}
"""For each field of a run: the tools' tags for it, and a factor for each unit."""


def read(upload: Upload) -> Runs:
    return json_runs(upload, _is_export, _from_export)


def _is_export(export: Fields) -> bool:
    metrics = Fields(export.get("records")) or export
    has_mean = any(
        metrics.get(f"{tag}.avg") is not None for tag in ("request_latency", "error_request_count")
    )
    return has_mean or "input_config" in export


class Summary(NamedTuple):
    """One metric over a run's requests."""

    mean: float
    unit: str
    statistic: Callable[[str], float | None]
    """Takes a name such as `std` or `p99`."""


def run(where: str, summaries: Mapping[str, Summary]) -> BenchmarkRun:
    """A run with no load yet, from some of the METRICS.

    These tools' inter-token latency is each request's mean, so it is TPOT, percentiles and all.
    """
    factors = {}
    figures: dict[str, Any] = {"completed": 0} if "failed" in summaries else {}
    for name, summary in summaries.items():
        if (factor := METRICS[name].units.get(key(summary.unit))) is None:
            raise InvalidError(f"{METRICS[name].tags[0]} has {'an unknown' if summary.unit else 'no'} unit")
        figures[name], factors[name] = summary.mean * factor, factor

    def cv(name: str) -> float | None:
        return spread(optional(each.statistic, "std"), each.mean) if (each := summaries.get(name)) else None

    times = summaries.keys() & {"ttft_ms", "tpot_ms", "latency_ms"}
    return BenchmarkRun(
        where=where,
        **figures,
        input_tokens_cv=cv("input_tokens"),
        output_tokens_cv=cv("output_tokens"),
        tails={name: tail(summaries[name].statistic, factors[name]) for name in times},
    )


def _from_export(where: str, export: Fields) -> BenchmarkRun:
    if export.flag("was_cancelled") or export.flag("is_complete") is False:
        raise InvalidError("the run was stopped before its end: run it again")
    metrics, config = export.object("records") or export, export.object("input_config")
    found = {name: metrics.object(*metric.tags) for name, metric in METRICS.items()}
    summaries = {
        name: Summary(each.required("avg"), each.text("unit") or "", each.number)
        for name, each in found.items()
        if each
    }
    measured = run(where, summaries)
    endpoint = str(config.get("endpoint.type", "endpoint_type") or "")
    if summaries.keys().isdisjoint(_OF_OUTPUT) and not re.search("chat|completion|generate", endpoint):
        measured = replace(measured, output_tokens=0)  # embeddings or rankings
    load, default_pattern = _load(config)
    pattern = load.text("type", "arrival_pattern", "request_rate_mode") or default_pattern
    if "fixed_schedule" in (pattern, default_pattern, *load.values) or load.get("rate_series"):
        raise InvalidError("its rate changed during the run: measure each load in a run of its own")
    smoothness = load.number("smoothness", "arrival_smoothness") if pattern == "gamma" else 1
    return replace(
        measured,
        setup=BenchmarkSetup(model=_model(config)),
        concurrency=load.integer("concurrency"),
        requests_per_s=load.number("rate", "request_rate"),
        arrival_cv=0 if pattern == "constant" else gamma_cv(smoothness),
        infer_load=True,
    )


def _load(config: Fields) -> tuple[Fields, str]:
    """Where this version keeps its load, and how it spaces requests unless told."""
    if "phases" in config:
        phases = [phase for phase in map(Fields, config.array("phases")) if not _is_warm_up(phase)]
        if len(phases) != 1:
            raise InvalidError("pools several phases: measure each load in a run of its own")
        return phases[0], "poisson"
    if config.get("loadgen", "endpoint.model_names") is not None:
        return config.object("loadgen"), "fixed_schedule" if config.flag(
            "input.fixed_schedule"
        ) else "poisson"
    return config.object("perf_analyzer.stimulus") or config, "constant"


def _is_warm_up(phase: Fields) -> bool:
    return bool(phase.flag("exclude_from_results")) or phase.text("kind", "name") == "warmup"


def _model(config: Fields) -> str | None:
    """None for a run that spread its requests over several models."""
    names = config.get("models.items", "endpoint.model_names", "model_names", "model")
    if isinstance(names, list):
        names = names[0] if len(names) == 1 else None
    return names if isinstance(names, str) else Fields(names).text("name")


FORMAT = Format("aiperf-json", "AIPerf's or GenAI-Perf's export", read)
