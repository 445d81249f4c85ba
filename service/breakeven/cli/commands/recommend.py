"""`breakeven recommend`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from breakeven.cli.client import Service, service_options
from breakeven.cli.flags import (
    BATCHING,
    LOADING,
    given,
    is_whole,
    request_from,
    request_options,
    with_overrides,
    workload_from,
)
from breakeven.cli.printing import command_line, money, notices, paragraph, small_print, table
from breakeven.wording import count, figure

if TYPE_CHECKING:
    from breakeven.capacity.estimates import Candidate, Recommendation, Recommended

_TIMES = {
    "ttft_ms": "TTFT",
    "first_answer_ms": "First answer",
    "tpot_ms": "TPOT",
    "stall_ms": "Longest stall",
    "queue_ms": "Queueing",
    "latency_ms": "Latency",
    "task_latency_ms": "An agent's task",
}


@click.command()
@click.option("--profile", metavar="ID", help="The profile to size.")
@click.option("--hardware", metavar="ID", help="A hardware price, to show costs.")
@click.option("--replicas", type=int, help="Keep the fleet at this size.")
@LOADING
@BATCHING
@click.option("--workload", metavar="ID", help="A stored workload. The flags below change it.")
@request_options
@service_options
def recommend(url: str, key: str | None, as_json: bool, details: bool, **flags: Any) -> None:
    """Choose a batch size and a number of replicas."""
    from breakeven.capacity.estimates import Recommendation

    fields = {field: flags[field] for field in ("profile", "hardware", "replicas", "as_of", "workload")}
    request = request_from(flags["request"]) | given(**fields) | (LOADING | BATCHING).given(flags)
    spelled = workload_from(flags)
    if flags["workload"] or (request.get("workload") and not is_whole(spelled)):
        request = with_overrides(request, spelled)
    else:
        request |= given(workload=spelled)
    service = Service(url, key, as_json)
    reply = service.send("POST", "/v1/recommendations", request)
    service.show(reply, Recommendation, lambda answer: _print(answer, details))


def _print(answer: "Recommendation", details: bool) -> None:
    best = answer.recommended
    for sentence in _verdict(best) if best else ["No batch size works."]:
        paragraph(sentence)
    for notice in answer.warnings:
        if notice.code == "room_for_more_replicas":
            paragraph(notice.detail)
    if answer.engine_flags:
        paragraph(f"vLLM flags: {answer.engine_flags.vllm}")
    command_line("To serve one replica", answer.serve_command)
    notices("Why", answer.reasons)
    if answer.candidates:
        chosen_size = best.batch_size if best else None
        percentile = next((c.at_percentile.percentile for c in answer.candidates if c.at_percentile), 95)
        times = (f"p{percentile:g} {name} ms" for name in ("TTFT", "TPOT", "total"))
        columns = "Batch", "Replicas", "Tokens/s", *times, "Cost/1k", "SLO"
        table(columns, [_row(candidate, chosen_size) for candidate in answer.candidates], text_columns=0)
    if best and details:
        spreads = [(name, spread) for field, name in _TIMES.items() if (spread := getattr(best, field))]
        rows = [[name, *map(figure, (s.mean, s.p50, s.p95, s.p99))] for name, s in spreads]
        table([f"Time in ms ({best.tail_basis} tails)", "Mean", "p50", "p95", "p99"], rows)
    small_print(answer.warnings, answer.assumptions, details)


def _verdict(best: "Recommended") -> Iterator[str]:
    fleet = count(best.replicas, "replica")
    yield f"Run batch size {best.batch_size} on {fleet} (limited by {best.limited_by}; {best.basis})."
    if (band := best.replicas_range) and band.low != band.high:
        yield f"Within the profile's error, it needs {band.low:,} to {band.high:,} replicas."
    if best.job_hours is not None:
        yield f"The job takes {figure(best.job_hours)} hours."
    else:
        yield (
            f"That safely serves a peak of {figure(best.max_requests_per_s)} requests a second, or "
            f"{figure(best.max_requests_per_s_one_lost)} with a replica down. "
            f"Yours is {figure(best.requests_per_s)}."
        )
    if best.cache_hit_share is not None:
        yield f"It finds {best.cache_hit_share:.0%} of the cache read tokens in its cache."
    if best.monthly_cost is not None:
        period, servers = (
            "a month" if best.job_hours is None else "for the job",
            count(best.servers or 0, "server"),
        )
        yield f"It costs {best.currency} {money(best.monthly_cost)} {period}, on {servers}."
    if best.cost_per_1k_requests is not None:
        yield f"That is {best.currency} {figure(best.cost_per_1k_requests)} a thousand requests."


def _row(candidate: "Candidate", chosen_size: int | None) -> list[object]:
    verdict = {True: "met", False: "missed", None: None}[candidate.meets_slo]
    at = candidate.at_percentile
    return [
        f"{'> ' if candidate.batch_size == chosen_size else ''}{candidate.batch_size}",
        f"{candidate.replicas:,}",
        figure(candidate.output_tokens_per_s or None),
        *map(figure, (at.ttft_ms, at.tpot_ms, at.latency_ms) if at else [None] * 3),
        figure(candidate.cost_per_1k_requests),
        verdict if candidate.stable else "overloaded",
    ]
