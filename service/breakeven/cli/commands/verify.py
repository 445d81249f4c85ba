"""`breakeven verify`."""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click
import msgspec

from breakeven.cli.client import Service, record_path, service_options
from breakeven.cli.flags import ROUTING, SLO, WORKLOAD
from breakeven.cli.load_testing import endpoint_options, load_test, target_of, workload_to_offer
from breakeven.cli.printing import paragraph, section, table
from breakeven.cli.replies import decode
from breakeven.values import MAX_BATCH_SIZE, MAX_REPLICAS
from breakeven.wording import count, figure

if TYPE_CHECKING:
    from breakeven.capacity.estimates import EstimateAnswer
    from breakeven.capacity.workload import Workload
    from breakeven.measuring.run import Run
    from breakeven.measuring.verification import Judgement

_PREDICTED_PERCENTILES = 50, 90, 95, 99


class _Figure(msgspec.Struct):
    """One row of the table, and of --json. A time that was cut short counts at what it had reached."""

    metric: str
    statistic: str
    predicted_ms: float | None
    measured_ms: float | None
    limit_ms: float | None


@click.command()
@endpoint_options(default_seconds=120)
@click.option("--profile", required=True, metavar="ID", help="The profile that makes the prediction.")
@click.option(
    "--replicas",
    type=click.IntRange(1, MAX_REPLICAS),
    default=1,
    help="The replicas behind the endpoint, which share the whole peak.",
)
@click.option("--one-replica", is_flag=True, help="The endpoint is just one of --replicas: offer its share.")
@click.option(
    "--batch-size", type=int, help="The engine's limit, for the prediction: the profile's by default."
)
@ROUTING
@click.option("--workload", metavar="ID", help="A stored workload. The flags below change it.")
@WORKLOAD
@SLO
@service_options
def verify(url: str, key: str | None, as_json: bool, **flags: Any) -> None:
    """Offer a workload's peak to ENDPOINT, and check its SLO.

    Exits with 0 if the SLO held, 3 if it did not, and 1 if the run cannot tell.
    """
    from breakeven.measuring.verification import check_enough_time, judge, offer_peak

    if flags["one_replica"] and flags["routing"] not in (None, "random", "sticky"):
        raise click.UsageError(
            "--one-replica gets a random share: leave out --routing, or test the whole fleet"
        )
    target = target_of(flags)
    service = Service(url, key, as_json)
    workload = workload_to_offer(service, flags)
    share_of = flags["replicas"] if flags["one_replica"] else 1
    check_enough_time(workload.peak_rate / share_of, flags["max_seconds"])
    predicted = _predict(service, workload, flags)
    seconds, latency_ms = flags["max_seconds"], predicted.latency_ms.p95 if predicted.latency_ms else 0
    offer = partial(
        offer_peak,
        share_of=share_of,
        predicted_latency_ms=latency_ms,
        cache_hit_share=predicted.cache_hit_share,
    )
    # A long wait for a first token is the overload that is being looked for, and not a failure.
    run = load_test(target, workload, seconds, first_token_s=seconds, work=offer)
    verdict, figures = judge(run, workload), list(_figures(run, workload, predicted))
    if as_json:
        click.echo(_as_json(verdict, run, figures, predicted))
    else:
        _print(verdict, run, figures, workload, predicted)
    sys.exit(int(verdict.outcome))


def _predict(service: Service, workload: "Workload", flags: dict[str, Any]) -> "EstimateAnswer":
    from breakeven.capacity.estimates import EstimateAnswer

    profile = service.get(record_path("profiles", flags["profile"])).json()
    if not flags["batch_size"] and profile["batching"] == "static":
        raise click.UsageError("a profile of static batches needs --batch-size")
    request = ROUTING.given(flags) | {
        "profile": flags["profile"],
        "workload": {
            name: value for name, value in msgspec.to_builtins(workload).items() if value is not None
        },
        "replicas": flags["replicas"],
        "batch_size": flags["batch_size"] or profile["max_batch_size"] or MAX_BATCH_SIZE,
    }
    return decode(service.send("POST", "/v1/estimates", request).content, EstimateAnswer)


def _figures(run: "Run", workload: "Workload", predicted: "EstimateAnswer") -> Iterator[_Figure]:
    """The mean and the SLO's percentile of the three usual times, and of any other that has a limit."""
    from breakeven.capacity.workload import Slo
    from breakeven.measuring.run import percentile
    from breakeven.measuring.verification import METRICS, measured_ms

    slo = workload.slo or Slo()
    for metric in METRICS:
        limit = getattr(slo, metric)
        if limit is None and metric not in ("ttft_ms", "tpot_ms", "latency_ms"):
            continue
        spread = (metric == "latency_ms" and predicted.task_latency_ms) or getattr(predicted, metric)
        times = measured_ms(run, workload, metric)
        yield _Figure(metric, "mean", spread and spread.mean, fmean(times) if times else None, None)
        name = f"p{slo.percentile:g}"
        tail = getattr(spread, name) if spread and slo.percentile in _PREDICTED_PERCENTILES else None
        yield _Figure(metric, name, tail, percentile(times, slo.percentile) if times else None, limit)


def _as_json(verdict: "Judgement", run: "Run", figures: list[_Figure], predicted: "EstimateAnswer") -> bytes:
    return msgspec.json.encode(
        {
            "outcome": verdict.outcome.name.lower(),
            "reason": verdict.reason,
            "requests_per_s": run.rate,
            "succeeded": len(run.succeeded),
            "failed": run.failures.total(),
            "unfinished": run.unfinished,
            "client_delay_ms": run.client_delay_ms,
            "predicted_meets_slo": predicted.meets_slo,
            "figures": figures,
        }
    )


def _print(
    verdict: "Judgement",
    run: "Run",
    figures: list[_Figure],
    workload: "Workload",
    predicted: "EstimateAnswer",
) -> None:
    from breakeven.measuring.verification import METRICS, SloOutcome

    has_limits = any(each.limit_ms is not None for each in figures)
    headline = {
        SloOutcome.HELD: "The SLO held" if has_limits else "No SLO is set, and the server kept up",
        SloOutcome.MISSED: "The SLO did not hold" if has_limits else "The server did not keep up",
        SloOutcome.UNKNOWN: "Cannot tell",
    }[verdict.outcome]
    paragraph(f"{headline}: {verdict.reason}.")
    rows = [
        (
            f"{METRICS[each.metric]}, {each.statistic}",
            *map(figure, (each.predicted_ms, each.measured_ms)),
            f"{each.predicted_ms / each.measured_ms - 1:+.0%}"
            if each.predicted_ms and each.measured_ms
            else None,
            figure(each.limit_ms),
        )
        for each in figures
    ]
    table(["Time in ms", "Predicted", "Measured", "Error", "Limit"], rows)
    section("Notes", list(_notes(run, workload, predicted)))


def _notes(run: "Run", workload: "Workload", predicted: "EstimateAnswer") -> Iterator[str]:
    yield (
        f"{count(len(run.exchanges), 'request')} were counted at {run.load}. "
        f"This client's own delay was {run.client_delay_ms:.1f} ms."
    )
    if run.failures:
        yield f"{run.failure_report()}."
    if run.unfinished:
        yield f"{run.unfinished:,} had not ended at the time limit, so the true times are higher."
    if workload.slo and len(run.exchanges) * (100 - workload.slo.percentile) < 100:
        yield f"So few requests say little of p{workload.slo.percentile:g}: raise --max-seconds."
    if not predicted.stable:
        yield f"The profile predicts an overload, at {predicted.utilization:.0%} of capacity."
    if predicted.basis in ("extrapolated", "estimated"):
        yield f"The prediction is {predicted.basis}: `breakeven measure` with this workload would firm it up."
